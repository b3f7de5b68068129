//! Einstein sums, as views, sums and one matrix product for each operand after the first.
//!
//! The operands are multiplied from the left. Before each product, an axis that neither the other
//! operand nor anything later needs is summed away. The other axes fall into four groups, which
//! make a batched matrix product. In `bik,bkj->bij`, `b` is the batch, `i` the rows, `j` the
//! columns and `k` the axis that is summed.

use std::collections::BTreeMap;

use tuck_import::needs_static_size;
use tuck_ir::{Attr, DType, Extent, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::malformed;

const ELLIPSIS: &str = "...";

/// What an axis is called. Labels sort in the order that an implicit result has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AxisLabel {
    /// An axis of the ellipsis, counted from its end, so that the last is -1 in every operand.
    Ellipsis(isize),
    Letter(char),
}

impl AxisLabel {
    fn is_ellipsis(self) -> bool {
        matches!(self, Self::Ellipsis(_))
    }
}

/// A value, and the label of each of its axes.
struct Factor {
    value: Value,
    labels: Vec<AxisLabel>,
}

/// An equation, matched with a node's operands.
struct EinsumEquation {
    factors: Vec<Factor>,
    result: Vec<AxisLabel>,
    /// The extent of each label, after broadcasting.
    extents: BTreeMap<AxisLabel, Extent>,
}

pub(super) fn einsum(cx: &mut NodeConversion) -> Checked<Value> {
    let text = cx.text("equation")?.unwrap_or_default().replace(' ', "");
    let inputs = cx.all_inputs()?;
    let Some(EinsumEquation { factors, result, extents }) = parse_equation(cx, &text, inputs)
    else {
        return Err(malformed(format!("the equation `{text}` doesn't suit its inputs")));
    };
    Contraction { cx, extents }.contract(factors, &result)
}

fn parse_equation(cx: &NodeConversion, text: &str, inputs: Vec<Value>) -> Option<EinsumEquation> {
    let (left, right) = match text.split_once("->") {
        Some((left, right)) => (left, Some(right)),
        None => (text, None),
    };
    if left.split(',').count() != inputs.len() {
        return None;
    }
    let mut factors = Vec::new();
    let mut extents = BTreeMap::new();
    let mut occurrences: BTreeMap<AxisLabel, usize> = BTreeMap::new();
    for (term, value) in left.split(',').zip(inputs) {
        let shape = cx.ty(value).extents();
        let ellipsis_rank = (shape.len() + ELLIPSIS.len()).saturating_sub(term.len());
        let labels = parse_labels(term, ellipsis_rank).filter(|it| it.len() == shape.len())?;
        for (&label, extent) in labels.iter().zip(shape) {
            let known: &mut Extent = extents.entry(label).or_insert_with(|| extent.clone());
            if known.constant() == Some(1) {
                *known = extent;
            } else if *known != extent && extent.constant() != Some(1) {
                return None;
            }
            *occurrences.entry(label).or_default() += 1;
        }
        factors.push(Factor { value, labels });
    }

    let all_labels = extents.keys().copied();
    let result = match right {
        Some(term) => parse_labels(term, all_labels.filter(|it| it.is_ellipsis()).count())?,
        // An implicit result has the ellipsis, and each letter that occurs just once.
        None => all_labels.filter(|it| it.is_ellipsis() || occurrences[it] == 1).collect(),
    };
    let is_valid = result.iter().all(|it| extents.contains_key(it)) && repeated(&result).is_none();
    is_valid.then_some(EinsumEquation { factors, result, extents })
}

/// The labels of one term, in which an ellipsis stands for this many axes.
fn parse_labels(term: &str, ellipsis_rank: usize) -> Option<Vec<AxisLabel>> {
    let Some((before, after)) = term.split_once(ELLIPSIS) else { return parse_letters(term) };
    let mut labels = parse_letters(before)?;
    labels.extend((-(ellipsis_rank as isize)..0).map(AxisLabel::Ellipsis));
    labels.extend(parse_letters(after)?);
    Some(labels)
}

fn parse_letters(text: &str) -> Option<Vec<AxisLabel>> {
    let label = |letter: char| letter.is_ascii_alphabetic().then_some(AxisLabel::Letter(letter));
    text.chars().map(label).collect()
}

/// The first label to occur a second time.
fn repeated(labels: &[AxisLabel]) -> Option<AxisLabel> {
    let axis = (0..labels.len()).find(|&axis| labels[..axis].contains(&labels[axis]))?;
    Some(labels[axis])
}

/// Adds the ops of one equation.
struct Contraction<'a, 'c, 'o, 'm> {
    cx: &'a mut NodeConversion<'c, 'o, 'm>,
    extents: BTreeMap<AxisLabel, Extent>,
}

impl Contraction<'_, '_, '_, '_> {
    fn contract(&mut self, factors: Vec<Factor>, result: &[AxisLabel]) -> Checked<Value> {
        let simplified = factors.into_iter().map(|factor| self.simplify(factor));
        let factors: Vec<Factor> = simplified.collect::<Checked<_>>()?;
        let mut last_use = BTreeMap::new();
        for (index, factor) in factors.iter().enumerate() {
            last_use.extend(factor.labels.iter().map(|&label| (label, index)));
        }
        let no_inputs = || malformed("it has no inputs");
        let dtype = self.cx.ty(factors.first().ok_or_else(no_inputs)?.value).dtype;
        let count = factors.len();

        let mut total: Option<Factor> = None;
        for (index, mut factor) in factors.into_iter().enumerate() {
            let is_needed_later =
                |label: &AxisLabel| result.contains(label) || last_use[label] > index;
            let is_kept = |label: &AxisLabel| {
                is_needed_later(label) || total.as_ref().is_some_and(|it| it.labels.contains(label))
            };
            // Only the last step of f16 is rounded, and a sum before a product is not that.
            if count > 1 && !factor.labels.iter().all(is_kept) {
                factor.value = self.cx.widen(factor.value)?;
            }
            let factor = self.sum_others(factor, is_kept)?;
            let rounded_to = if index + 1 == count { Some(dtype) } else { None };
            total = Some(match total {
                Some(total) => self.multiply(&total, &factor, is_needed_later, rounded_to)?,
                None => factor,
            });
        }
        self.arrange(&total.ok_or_else(no_inputs)?, result)
    }

    fn shape(&self, labels: &[AxisLabel]) -> Vec<Extent> {
        labels.iter().map(|label| self.extents[label].clone()).collect()
    }

    /// Drops the axes that broadcast, and takes the diagonal of each label that repeats.
    fn simplify(&mut self, factor: Factor) -> Checked<Factor> {
        let shape = self.cx.ty(factor.value).extents();
        let mut labels = Vec::new();
        for (label, extent) in factor.labels.into_iter().zip(shape) {
            if self.extents[&label] == extent {
                labels.push(label);
            }
        }
        let value = self.cx.reshape_to(factor.value, &self.shape(&labels))?;
        let mut factor = Factor { value, labels };
        while let Some(label) = repeated(&factor.labels) {
            factor = self.diagonal(factor, label)?;
        }
        Ok(factor)
    }

    /// Merges two axes of this label into their diagonal, which is every `extent + 1`th element of
    /// the two flattened.
    fn diagonal(&mut self, factor: Factor, label: AxisLabel) -> Checked<Factor> {
        let Factor { value, mut labels } = factor;
        let extent = &self.extents[&label];
        if extent.is_bounded() {
            return Err(needs_static_size("the length of a diagonal", &extent.dimensions()));
        }
        let extent = extent.at_bound() as usize;
        // A stable sort puts that label's axes last.
        let mut order: Vec<usize> = (0..labels.len()).collect();
        order.sort_by_key(|&axis| labels[axis] == label);
        labels.sort_by_key(|other| *other == label);
        labels.pop();
        let last_axis = labels.len() - 1;
        let mut flattened = self.shape(&labels);
        flattened[last_axis] = (extent * extent).into();

        let value = self.transpose(value, &order)?;
        let value = self.cx.reshape_to(value, &flattened)?;
        let attributes = [
            ("starts", Attr::from(vec![0_usize])),
            ("ends", Attr::from(vec![extent * extent])),
            ("axes", Attr::from(vec![last_axis])),
            ("steps", Attr::from(vec![extent + 1])),
        ];
        let value = self.cx.builder.call("slice", &[value], attributes)?;
        Ok(Factor { value, labels })
    }

    /// Sums over the axes that are not kept.
    fn sum_others(
        &mut self,
        factor: Factor,
        is_kept: impl Fn(&AxisLabel) -> bool,
    ) -> Checked<Factor> {
        let Factor { mut value, mut labels } = factor;
        let axes: Vec<usize> = (0..labels.len()).filter(|&axis| !is_kept(&labels[axis])).collect();
        if !axes.is_empty() {
            let attributes = [("axes", axes.into()), ("keepdims", false.into())];
            value = self.cx.builder.call("reduce_sum", &[value], attributes)?;
            labels.retain(is_kept);
        }
        Ok(Factor { value, labels })
    }

    /// The product of two factors, summed over the labels that they share and nothing later needs.
    fn multiply(
        &mut self,
        a: &Factor,
        b: &Factor,
        is_needed_later: impl Fn(&AxisLabel) -> bool,
        rounded_to: Option<DType>,
    ) -> Checked<Factor> {
        let (shared, rows): (Vec<AxisLabel>, Vec<AxisLabel>) =
            a.labels.iter().partition(|label| b.labels.contains(label));
        let columns: Vec<AxisLabel> =
            b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let (batch, summed): (Vec<_>, Vec<_>) = shared.into_iter().partition(is_needed_later);

        let left = self.as_matrices(a, &batch, &rows, &summed)?;
        let right = self.as_matrices(b, &batch, &summed, &columns)?;
        let mut product = self.cx.wide_matmul(left, right)?;
        if let Some(dtype) = rounded_to {
            product = self.cx.cast(product, dtype)?;
        }
        let labels = [batch, rows, columns].concat();
        let value = self.cx.reshape_to(product, &self.shape(&labels))?;
        Ok(Factor { value, labels })
    }

    /// The factor with its `batch` axes first, and then one axis for each of the other two groups.
    fn as_matrices(
        &mut self,
        factor: &Factor,
        batch: &[AxisLabel],
        rows: &[AxisLabel],
        columns: &[AxisLabel],
    ) -> Checked<Value> {
        let arranged = self.arrange(factor, &[batch, rows, columns].concat())?;
        let mut shape = self.shape(batch);
        shape.push(self.shape(rows).iter().product());
        shape.push(self.shape(columns).iter().product());
        self.cx.reshape_to(arranged, &shape)
    }

    /// The factor with its axes in the order of these labels.
    fn arrange(&mut self, factor: &Factor, labels: &[AxisLabel]) -> Checked<Value> {
        let axis_of = |label: &AxisLabel| factor.labels.iter().position(|own| own == label);
        let order: Vec<usize> = labels.iter().filter_map(axis_of).collect();
        self.transpose(factor.value, &order)
    }

    fn transpose(&mut self, value: Value, order: &[usize]) -> Checked<Value> {
        if order.is_sorted() { Ok(value) } else { self.cx.transpose(value, order) }
    }
}
