//! Gathers and scatters. A negative index counts from the end, and one out of range stops the run.

use tuck_ir::{Diagnostic, Type};

use super::{Binary, FIX_DTYPES, FIX_SHAPES, Misfit, Semantics, Typed, require};
use crate::{Along, Checked, Creator, IndexMap, Pattern, Reach};

/// The position that an index names along an axis.
#[inline]
pub fn index_from_start(index: i128, extent: usize) -> Checked<usize> {
    let from_start = if index < 0 { index + extent as i128 } else { index };
    usize::try_from(from_start)
        .ok()
        .filter(|&at| at < extent)
        .ok_or_else(|| out_of_range(index, extent))
}

#[cold]
fn out_of_range(index: i128, extent: usize) -> Diagnostic {
    let error = Diagnostic::error(
        "index",
        format!("the index {index} is out of range for an axis of extent {extent}"),
    );
    error.help(match extent.checked_sub(1) {
        Some(last) => format!("check the inputs: each index must be from -{extent} to {last}"),
        None => "an empty axis can't be indexed".into(),
    })
}

choices! {
    /// How a scatter combines an update with the element that is there. Updates apply in row-major
    /// order.
    Combine {
        Replace = "none",
        Add = "add",
        Mul = "mul",
        Max = "max",
        Min = "min",
    }
}

impl Combine {
    /// The op that meets an element with its update, unless the update replaces it.
    pub fn op(self) -> Option<Binary> {
        match self {
            Self::Replace => None,
            Self::Add => Some(Binary::Add),
            Self::Mul => Some(Binary::Mul),
            Self::Max => Some(Binary::Max),
            Self::Min => Some(Binary::Min),
        }
    }
}

primitive! {
    /// The slices of `x` along an axis that the indices name. The indices' axes take that one's
    /// place.
    Gather = "gather" ("x, indices") {
        /// The axis.
        axis: usize as Axis = "0",
    }
}

primitive! {
    /// For each index, the element of `x` at the same position but for one axis, where it is that
    /// index.
    GatherElements = "gather_elements" ("x, indices") {
        /// The axis.
        axis: usize as Axis = "0",
    }
}

primitive! {
    /// The slices of `x` that the rows of the indices name, each row an index into its leading
    /// axes.
    GatherNd = "gather_nd" ("x, indices") {
        /// How many leading axes the operand and the indices share.
        batch_dims: usize as Size = "0",
    }
}

primitive! {
    /// `x`, with updates at the positions that `gather_elements` would read.
    ScatterElements = "scatter_elements" ("x, indices, updates") {
        /// The axis.
        axis: usize as Axis = "0",
        /// How an update meets the element that is there.
        reduction: Combine as Text = "'none'",
    }
}

primitive! {
    /// `x`, with updates at the slices that `gather_nd` would read.
    ScatterNd = "scatter_nd" ("x, indices, updates") {
        /// How an update meets the element that is there.
        reduction: Combine as Text = "'none'",
    }
}

fn check_indices(indices: &Type) -> Result<(), Misfit> {
    require(
        indices.dtype.is_integer(),
        "the indices must be integers",
        "cast them, or write a literal as in `i64[2] {0, 3}`",
    )
}

fn elements_read(x: &Type, indices: &Type, axis: usize) -> Typed {
    check_indices(indices)?;
    let fits = indices.rank() == x.rank()
        && (0..x.rank()).all(|other| other == axis || indices.shape[other] <= x.shape[other]);
    require(
        fits,
        "the indices need the operand's rank, and must lie within it on the other axes",
        FIX_SHAPES,
    )?;
    Ok(indices.with_dtype(x.dtype))
}

fn slices_read(x: &Type, indices: &Type, batch: usize) -> Typed {
    check_indices(indices)?;
    let Some((&depth, rows)) = indices.shape.split_last() else {
        return Err(Misfit { why: "the indices need at least one axis".into(), fix: FIX_SHAPES });
    };
    let fits =
        batch <= rows.len() && batch + depth <= x.rank() && rows[..batch] == x.shape[..batch];
    require(
        fits,
        "a row of the indices is longer than the operand's rank, or their batch axes differ",
        FIX_SHAPES,
    )?;
    Ok(x.with_shape([rows, &x.shape[batch + depth..]].concat()))
}

fn check_updates(operands: &[Type], wanted: &Type, combine: Combine) -> Typed {
    require(operands[2] == *wanted, format_args!("the updates must be {wanted}"), FIX_SHAPES)?;
    require(
        combine == Combine::Replace || wanted.dtype != tuck_ir::DType::Bool,
        "it combines only numbers",
        FIX_DTYPES,
    )?;
    Ok(operands[0].clone())
}

fn following(axes: std::ops::Range<usize>) -> impl Iterator<Item = Reach> {
    axes.map(|axis| Reach::same(Along::Axis(axis)))
}

/// A table is too large to fetch for the few elements that are used, so what its op wants outranks
/// all else.
fn table(operand: usize, pattern: Pattern) -> Option<Creator> {
    (operand == 0).then(|| Creator::new(pattern, i64::MAX))
}

/// Boxes that keep the indexed axes whole, so that any index finds its element on one tile. Without
/// other axes there is no choice.
fn across(rank: usize, is_indexed: impl Fn(usize) -> bool) -> Pattern {
    let others: Vec<_> = (0..rank).filter(|&axis| !is_indexed(axis)).collect();
    Pattern::Boxes(if others.is_empty() { (0..rank).collect() } else { others })
}

impl Semantics for Gather {
    fn fetching_form(&self) -> Option<super::Primitive> {
        Some(super::Primitive::FetchRows(super::FetchRows { axis: self.axis }))
    }

    fn check(&mut self, operands: &[Type]) -> Typed {
        let (x, indices) = (&operands[0], &operands[1]);
        check_indices(indices)?;
        Ok(x.with_shape(
            [&x.shape[..self.axis], &indices.shape, &x.shape[self.axis + 1..]].concat(),
        ))
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let after = self.axis + operands[1].rank();
        let x =
            following(0..self.axis).chain([Reach::Whole]).chain(following(after..result.rank()));
        IndexMap::new(vec![x.collect(), following(self.axis..after).collect()], result)
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table(operand, Pattern::Readers)
    }
}

impl Semantics for GatherElements {
    fn check(&mut self, operands: &[Type]) -> Typed {
        elements_read(&operands[0], &operands[1], self.axis)
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::parallel(2, result, |_| false);
        map.operands[0][self.axis] = Reach::Whole;
        map
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table(operand, Pattern::Readers)
    }
}

impl Semantics for GatherNd {
    fn check(&mut self, operands: &[Type]) -> Typed {
        slices_read(&operands[0], &operands[1], self.batch_dims)
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let rows = operands[1].rank() - 1;
        let indexed = vec![Reach::Whole; operands[1].shape[rows]];
        let x = following(0..self.batch_dims).chain(indexed).chain(following(rows..result.rank()));
        IndexMap::new(vec![x.collect(), following(0..rows).chain([Reach::Whole]).collect()], result)
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table(operand, Pattern::Readers)
    }
}

impl Semantics for ScatterElements {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check_updates(
            operands,
            &elements_read(&operands[0], &operands[1], self.axis)?,
            self.reduction,
        )
    }

    fn updates(&self) -> bool {
        true
    }

    fn creator(&self, operands: &[Type], operand: usize) -> Option<Creator> {
        table(operand, across(operands[0].rank(), |axis| axis == self.axis))
    }
}

impl Semantics for ScatterNd {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check_updates(operands, &slices_read(&operands[0], &operands[1], 0)?, self.reduction)
    }

    /// Any row may land anywhere on the indexed axes, but each of the others is a scatter of its
    /// own.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let rows = operands[1].rank() - 1;
        let (depth, whole) =
            (operands[1].shape[rows], |count: usize| std::iter::repeat_n(Reach::Whole, count));
        let sliced =
            |leading: usize| whole(leading).chain(following(depth..result.rank())).collect();
        let mut map =
            IndexMap::new(vec![sliced(depth), whole(rows + 1).collect(), sliced(rows)], result);
        map.grains[..depth].fill(None);
        map
    }

    fn updates(&self) -> bool {
        true
    }

    fn creator(&self, operands: &[Type], operand: usize) -> Option<Creator> {
        table(operand, across(operands[0].rank(), |axis| Some(&axis) < operands[1].shape.last()))
    }
}
