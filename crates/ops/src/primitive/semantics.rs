//! The questions that a primitive answers, and the helpers that its answers share.

use std::ops::Range;

use tuck_ir::{DType, Region, TileSet, Type, View};

use super::declare::Encode;
use super::{CodeMove, Collective, Primitive};
use crate::{Creator, Exchange, IndexMap};

/// The questions that a primitive answers. Each default is the safe answer.
pub(crate) trait Semantics: Encode {
    /// The result's type, or why the operands don't fit. It also puts the attributes in normal
    /// form. The other methods may assume that this one has succeeded.
    fn check(&mut self, operands: &[Type]) -> Typed;

    /// Which kind of step the op can be in a fused kernel.
    fn role(&self) -> KernelRole {
        KernelRole::Alone
    }

    /// What each region of the result reads. Elementwise ops and reductions needn't say, since
    /// their kernel does.
    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        IndexMap::opaque(operands, result)
    }

    /// Changes the attributes so that the op gives a piece of its result, from just the regions
    /// that the index map says that piece reads.
    fn restrict(&mut self, _piece: &PieceBounds<'_>) {}

    /// Whether a piece of the op can leave out the operands that it reads nothing of.
    fn skips_empty_operands(&self) -> bool {
        false
    }

    /// The arithmetic operations that it takes.
    fn flops(&self, _operands: &[Type], _result: &Type) -> u64 {
        0
    }

    /// Whether the result is its operand's elements, so that for some strides it needs no work.
    fn is_view(&self) -> bool {
        false
    }

    /// The view of a result of this shape, given the operand's, if strides can describe it.
    fn view(&self, _operand: &View, _result: &[usize]) -> Option<View> {
        None
    }

    /// The inverse of [`Semantics::view`], for a view that keeps every element once.
    fn operand_view(&self, _result: &View, _operand: &[usize]) -> Option<View> {
        None
    }

    /// If the result contains its operands, the region that each is. They come in rising order, and
    /// don't overlap.
    fn held(&self, _operands: &[Type]) -> Vec<Region> {
        Vec::new()
    }

    /// Whether the result is the first operand with some or all of its elements changed, so that it
    /// can be written over that operand.
    fn updates(&self) -> bool {
        false
    }

    /// The op that gives the same result from a first operand in remote memory.
    fn fetching_form(&self) -> Option<Primitive> {
        None
    }

    /// Whether it reads this operand's elements, and doesn't just take its type or its storage.
    fn reads(&self, _operand: usize) -> bool {
        true
    }

    /// The layout that the op wants for an operand. A kernel's follow from its index map instead.
    fn creator(&self, _operands: &[Type], _operand: usize) -> Option<Creator> {
        None
    }

    /// What it communicates between replicas.
    fn collective(&self) -> Option<Collective> {
        None
    }

    /// What it transfers to or from remote memory.
    fn exchange(&self) -> Option<Exchange> {
        None
    }

    /// What it does to code, when it is placed on these tiles.
    fn code_move(&self, _tiles: TileSet) -> Option<CodeMove> {
        None
    }

    /// Whether the op may not be merged, dropped or reordered, whatever its attributes.
    fn has_effects() -> bool
    where
        Self: Sized,
    {
        false
    }
}

/// The place of a primitive in a fused kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KernelRole {
    Elementwise,
    Reduction,
    /// It comes first, and may have an elementwise epilogue.
    Head,
    /// It can't be fused, and runs on its own.
    Alone,
}

/// Where a piece lies in the op that it is cut from.
pub(crate) struct PieceBounds<'a> {
    /// The whole op's operands.
    pub(crate) operands: &'a [Type],
    /// The whole op's result.
    pub(crate) result: &'a Type,
    /// The axis of the result that is cut.
    pub(crate) axis: usize,
    /// The piece's indices on that axis.
    pub(crate) range: Range<usize>,
    /// What the piece reads of the first operand, on the axis that follows the cut one.
    pub(crate) read: Range<usize>,
}

/// Why operands don't fit an op, and the fix.
pub(crate) struct Misfit {
    pub(crate) why: String,
    pub(crate) fix: &'static str,
}

/// The type of a result, or why there is none.
pub(super) type Typed = Result<Type, Misfit>;

pub(super) const FIX_SHAPES: &str = "change the operands' shapes";
pub(super) const FIX_ATTRIBUTES: &str = "change the attributes to suit the operands";
pub(super) const FIX_DTYPES: &str = "convert an operand with `cast(x, to=…)`";

/// Refuses the operands unless a condition holds. `why` is formatted only if it doesn't.
pub(super) fn require(holds: bool, why: impl ToString, fix: &'static str) -> Result<(), Misfit> {
    if holds { Ok(()) } else { Err(Misfit { why: why.to_string(), fix }) }
}

pub(super) fn same_dtype(operands: &[Type]) -> Result<(), Misfit> {
    let are_same = operands.iter().all(|ty| ty.dtype == operands[0].dtype);
    require(are_same, "the element types differ", FIX_DTYPES)
}

/// The type of an op that only has a side effect.
pub(crate) fn no_result() -> Type {
    Type::new(DType::Bool, [0])
}

/// A product that saturates, for counts that have not been checked against a limit yet.
pub(crate) fn product(factors: impl IntoIterator<Item = usize>) -> u64 {
    factors.into_iter().fold(1, |product: u64, factor| product.saturating_mul(factor as u64))
}
