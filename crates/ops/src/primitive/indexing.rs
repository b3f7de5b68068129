//! Gathers and scatters. A negative index counts from the end, and one out of range stops the run.

use std::ops::Range;

use tuck_ir::{DType, Diagnostic, Type};

use super::{
    Binary, FIX_DTYPES, FIX_SHAPES, FetchRows, Misfit, Primitive, Semantics, Typed, require,
};
use crate::{Along, Checked, Creator, IndexMap, Pattern, Reach};

/// The position that an index names along an axis.
#[inline]
pub fn index_from_start(index: i128, extent: usize) -> Checked<usize> {
    let from_start = if index < 0 { index + extent as i128 } else { index };
    match usize::try_from(from_start) {
        Ok(position) if position < extent => Ok(position),
        _ => Err(out_of_range(index, extent)),
    }
}

/// Kernels check every index, so the error is made out of line.
#[cold]
fn out_of_range(index: i128, extent: usize) -> Diagnostic {
    let message = format!("the index {index} is out of range for an axis of extent {extent}");
    let help = match extent.checked_sub(1) {
        Some(last) => format!("check the inputs: each index must be from -{extent} to {last}"),
        None => "an empty axis can't be indexed".into(),
    };
    Diagnostic::error("index", message).help(help)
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

/// The type of what `gather_elements` reads.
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

/// The type of what `gather_nd` reads. Each row of the indices points into `depth` axes of `x`.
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

/// The type of a scatter, whose updates must have the type that the matching gather would give.
fn check_updates(operands: &[Type], wanted: &Type, combine: Combine) -> Typed {
    require(operands[2] == *wanted, format_args!("the updates must be {wanted}"), FIX_SHAPES)?;
    let can_combine = combine == Combine::Replace || wanted.dtype != DType::Bool;
    require(can_combine, "it combines only numbers", FIX_DTYPES)?;
    Ok(operands[0].clone())
}

/// Axes of an operand that follow these axes of the result, index for index.
fn following(axes: Range<usize>) -> impl Iterator<Item = Reach> {
    axes.map(|axis| Reach::same(Along::Axis(axis)))
}

/// This many axes of an operand that are read whole.
fn whole(axes: usize) -> impl Iterator<Item = Reach> {
    std::iter::repeat_n(Reach::Whole, axes)
}

/// The layout for the table, which is the first operand. A table is too large to move between tiles
/// for the few elements that are used, so this outranks what any other op wants.
fn table_layout(operand: usize, pattern: Pattern) -> Option<Creator> {
    (operand == 0).then(|| Creator::new(pattern, i64::MAX))
}

/// Boxes that keep the indexed axes whole, so that any index finds its element on one tile. If all
/// the axes are indexed, they have to be cut after all.
fn boxes_across(rank: usize, is_indexed: impl Fn(usize) -> bool) -> Pattern {
    let others: Vec<_> = (0..rank).filter(|&axis| !is_indexed(axis)).collect();
    Pattern::Boxes(if others.is_empty() { (0..rank).collect() } else { others })
}

impl Semantics for Gather {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let indices = &operands[1];
        check_indices(indices)?;
        let shape = [&x.shape[..self.axis], &indices.shape, &x.shape[self.axis + 1..]].concat();
        Ok(x.with_shape(shape))
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        // In the result, the axes of the indices run from `axis` up to here.
        let after = self.axis + operands[1].rank();
        let x = following(0..self.axis).chain(whole(1)).chain(following(after..result.rank()));
        let indices = following(self.axis..after);
        IndexMap::new(vec![x.collect(), indices.collect()], result)
    }

    fn fetching_form(&self) -> Option<Primitive> {
        Some(Primitive::FetchRows(FetchRows { axis: self.axis }))
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table_layout(operand, Pattern::Readers)
    }
}

impl Semantics for GatherElements {
    fn check(&mut self, operands: &[Type]) -> Typed {
        elements_read(&operands[0], &operands[1], self.axis)
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        let mut map = IndexMap::pointwise(2, result);
        map.operands[0][self.axis] = Reach::Whole;
        map
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table_layout(operand, Pattern::Readers)
    }
}

impl Semantics for GatherNd {
    fn check(&mut self, operands: &[Type]) -> Typed {
        slices_read(&operands[0], &operands[1], self.batch_dims)
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let row_axes = operands[1].rank() - 1;
        let depth = operands[1].shape[row_axes];
        let x = following(0..self.batch_dims)
            .chain(whole(depth))
            .chain(following(row_axes..result.rank()));
        let indices = following(0..row_axes).chain(whole(1));
        IndexMap::new(vec![x.collect(), indices.collect()], result)
    }

    fn creator(&self, _: &[Type], operand: usize) -> Option<Creator> {
        table_layout(operand, Pattern::Readers)
    }
}

impl Semantics for ScatterElements {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let wanted = elements_read(&operands[0], &operands[1], self.axis)?;
        check_updates(operands, &wanted, self.reduction)
    }

    fn updates(&self) -> bool {
        true
    }

    fn creator(&self, operands: &[Type], operand: usize) -> Option<Creator> {
        table_layout(operand, boxes_across(operands[0].rank(), |axis| axis == self.axis))
    }
}

impl Semantics for ScatterNd {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let wanted = slices_read(&operands[0], &operands[1], 0)?;
        check_updates(operands, &wanted, self.reduction)
    }

    /// Any row may land anywhere on the indexed axes, so only the other axes can be cut.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let row_axes = operands[1].rank() - 1;
        let depth = operands[1].shape[row_axes];
        let slice_axes = || following(depth..result.rank());
        let x = whole(depth).chain(slice_axes()).collect();
        let indices = whole(row_axes + 1).collect();
        let updates = whole(row_axes).chain(slice_axes()).collect();

        let mut map = IndexMap::new(vec![x, indices, updates], result);
        map.grains[..depth].fill(None);
        map
    }

    fn updates(&self) -> bool {
        true
    }

    fn creator(&self, operands: &[Type], operand: usize) -> Option<Creator> {
        let depth = operands[1].shape.last().copied().unwrap_or(0);
        table_layout(operand, boxes_across(operands[0].rank(), |axis| axis < depth))
    }
}
