//! Einstein sums, as views, sums and one matrix product for each operand after the first.

use std::collections::BTreeMap;

use tuck_ir::{Attr, DType, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::malformed;

/// What an axis is called. The order is that of an implicit result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis of the ellipsis, by its negative index.
    Broadcast(isize),
    Letter(char),
}

/// A value, and the label of each of its axes.
struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// The labels of one term, whose ellipsis stands for `hidden` axes.
fn parse(term: &str, hidden: usize) -> Option<Vec<Label>> {
    let letters = |text: &str| -> Option<Vec<_>> {
        text.chars()
            .map(|letter| letter.is_ascii_alphabetic().then_some(Label::Letter(letter)))
            .collect()
    };
    let Some((before, after)) = term.split_once("...") else { return letters(term) };
    Some(
        [
            letters(before)?,
            (-(hidden as isize)..0).map(Label::Broadcast).collect(),
            letters(after)?,
        ]
        .concat(),
    )
}

pub(super) fn einsum(call: &mut Call) -> Checked<Value> {
    let equation = call.text("equation")?.unwrap_or_default().replace(' ', "");
    let misfit = || malformed(format!("the equation `{equation}` doesn't suit its inputs"));
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let inputs = call.inputs()?;
    if left.split(',').count() != inputs.len() {
        return Err(misfit());
    }
    // Each label's extent, and how often it occurs.
    let (mut terms, mut axes) = (Vec::new(), BTreeMap::<Label, (usize, usize)>::new());
    for (text, value) in left.split(',').zip(inputs) {
        let shape = call.ty(value).shape;
        let labels = parse(text, (shape.len() + "...".len()).saturating_sub(text.len()));
        let labels = labels.filter(|labels| labels.len() == shape.len()).ok_or_else(misfit)?;
        for (&label, &extent) in labels.iter().zip(shape.iter()) {
            let (known, count) = axes.entry(label).or_insert((1, 0));
            (*known, *count) =
                (tuck_ir::broadcast(&[*known], &[extent]).ok_or_else(misfit)?[0], *count + 1);
        }
        terms.push(Term { value, labels });
    }
    let is_hidden = |label: &Label| matches!(label, Label::Broadcast(_));
    let result = match right {
        Some(right) => {
            parse(right, axes.keys().filter(|label| is_hidden(label)).count()).ok_or_else(misfit)?
        }
        None => axes
            .iter()
            .filter(|(label, axis)| is_hidden(label) || axis.1 == 1)
            .map(|(&label, _)| label)
            .collect(),
    };
    if (0..result.len()).any(|i| !axes.contains_key(&result[i]) || result[..i].contains(&result[i]))
    {
        return Err(misfit());
    }
    let extents = axes.into_iter().map(|(label, (extent, _))| (label, extent)).collect();
    Sum { call, extents }.contract(terms, &result)
}

struct Sum<'s, 'c, 'o, 'm> {
    call: &'s mut Call<'c, 'o, 'm>,
    extents: BTreeMap<Label, usize>,
}

impl Sum<'_, '_, '_, '_> {
    fn contract(&mut self, terms: Vec<Term>, result: &[Label]) -> Checked<Value> {
        let terms =
            terms.into_iter().map(|term| self.simplify(term)).collect::<Checked<Vec<_>>>()?;
        let mut last_use = BTreeMap::new();
        for (index, term) in terms.iter().enumerate() {
            last_use.extend(term.labels.iter().map(|&label| (label, index)));
        }
        let dtype = terms.first().map(|term| self.call.ty(term.value).dtype);
        let dtype = dtype.ok_or_else(|| malformed("it has no inputs"))?;
        let count = terms.len();
        let mut total: Option<Term> = None;
        for (index, term) in terms.into_iter().enumerate() {
            let is_needed = |label: &Label| result.contains(label) || last_use[label] > index;
            let is_shared =
                |label: &Label| total.as_ref().is_some_and(|total| total.labels.contains(label));
            // Only the last step of f16 is rounded.
            let rounded_to = (index + 1 == count).then_some(dtype);
            let is_kept = |label: &Label| is_needed(label) || is_shared(label);
            let term = self.sum(term, is_kept, count > 1)?;
            total = Some(match total {
                Some(total) => self.product(&total, &term, is_needed, rounded_to)?,
                None => term,
            });
        }
        self.arrange(&total.ok_or_else(|| malformed("it has no inputs"))?, result)
    }

    fn shape(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().map(|label| self.extents[label]).collect()
    }

    /// Drops the axes that broadcast, and takes the diagonal of each label that repeats.
    fn simplify(&mut self, term: Term) -> Checked<Term> {
        let shape = self.call.ty(term.value).shape;
        let whole = term
            .labels
            .iter()
            .zip(shape.iter())
            .filter(|(label, extent)| self.extents[label] == **extent);
        let mut labels: Vec<_> = whole.map(|(&label, _)| label).collect();
        let mut value = self.call.reshape(term.value, &self.shape(&labels))?;
        while let Some(second) =
            (0..labels.len()).find(|&axis| labels[..axis].contains(&labels[axis]))
        {
            let (label, extent) = (labels[second], self.extents[&labels[second]]);
            // A stable sort puts that label's axes last.
            let mut order: Vec<_> = (0..labels.len()).collect();
            order.sort_by_key(|&axis| labels[axis] == label);
            labels.sort_by_key(|other| *other == label);
            labels.pop();
            let merged = [self.shape(&labels[..labels.len() - 1]), vec![extent * extent]].concat();
            value = self.transpose(value, order)?;
            value = self.call.reshape(value, &merged)?;
            let bounds = [
                ("starts", 0),
                ("ends", extent * extent),
                ("axes", labels.len() - 1),
                ("steps", extent + 1),
            ];
            value = self.call.builder.call(
                "slice",
                &[value],
                bounds.map(|(name, n)| (name, Attr::from(vec![n]))),
            )?;
        }
        Ok(Term { value, labels })
    }

    fn sum(
        &mut self,
        mut term: Term,
        is_kept: impl Fn(&Label) -> bool,
        is_partial: bool,
    ) -> Checked<Term> {
        let axes: Vec<_> =
            (0..term.labels.len()).filter(|&axis| !is_kept(&term.labels[axis])).collect();
        if !axes.is_empty() {
            if is_partial {
                term.value = self.call.widened(term.value)?;
            }
            let attributes = [("axes", axes.into()), ("keepdims", false.into())];
            term.value = self.call.builder.call("reduce_sum", &[term.value], attributes)?;
            term.labels.retain(is_kept);
        }
        Ok(term)
    }

    fn product(
        &mut self,
        a: &Term,
        b: &Term,
        is_needed: impl Fn(&Label) -> bool,
        rounded_to: Option<DType>,
    ) -> Checked<Term> {
        let (shared, rows): (Vec<Label>, Vec<Label>) =
            a.labels.iter().partition(|label| b.labels.contains(label));
        let columns: Vec<_> =
            b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let (batch, summed): (Vec<_>, Vec<_>) = shared.into_iter().partition(is_needed);
        let operands = [
            self.matrices(a, &batch, &rows, &summed)?,
            self.matrices(b, &batch, &summed, &columns)?,
        ];
        let mut product = self.call.wide_matmul(operands)?;
        if let Some(dtype) = rounded_to {
            product = self.call.cast(product, dtype)?;
        }
        let labels = [batch, rows, columns].concat();
        Ok(Term { value: self.call.reshape(product, &self.shape(&labels))?, labels })
    }

    fn matrices(
        &mut self,
        term: &Term,
        batch: &[Label],
        rows: &[Label],
        columns: &[Label],
    ) -> Checked<Value> {
        let arranged = self.arrange(term, &[batch, rows, columns].concat())?;
        let sides = [rows, columns].map(|side| self.shape(side).into_iter().product());
        self.call.reshape(arranged, &[&self.shape(batch), &sides[..]].concat())
    }

    fn arrange(&mut self, term: &Term, labels: &[Label]) -> Checked<Value> {
        let order =
            labels.iter().filter_map(|label| term.labels.iter().position(|own| own == label));
        self.transpose(term.value, order.collect())
    }

    fn transpose(&mut self, value: Value, order: Vec<usize>) -> Checked<Value> {
        if order.is_sorted() {
            Ok(value)
        } else {
            self.call.op_with("transpose", value, "perm", order)
        }
    }
}
