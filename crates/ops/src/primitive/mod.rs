//! The ops written in Rust. Everything else is a body over these.
//!
//! A primitive is a struct of its attributes, declared with `primitive!`, and an impl of
//! `Semantics`.

#[macro_use]
mod declare;
mod assemble;
mod code;
mod collective;
mod elementwise;
mod indexing;
mod matmul;
mod offload;
mod reduce;
mod remote;
mod resize;
mod sliding;
mod views;
mod zero_points;

use std::ops::Range;
use std::sync::LazyLock;

pub use assemble::{Concat, Join, Pad, PadMode};
pub use code::{CodeEvict, CodeMemory, InternalCodeCopy, RemoteCodeLoad, SourceTiles};
pub use collective::{AllReduce, Operator, ReduceScatter, ReplicatedAllGather};
use declare::Encode;
pub use declare::PrimitiveDeclaration;
pub use elementwise::{Binary, Cast, Unary, Where};
pub use indexing::{
    Combine, Gather, GatherElements, GatherNd, ScatterElements, ScatterNd, index_from_start,
};
pub use matmul::MatMul;
pub use offload::{Fetch, FetchRows, Spill};
pub use reduce::{ArgSort, CumSum, Reduce, Reduction};
pub use remote::{RemoteLoad, RemoteStore};
pub use resize::{Coordinates, Resize, ResizeMode, Rounding};
pub use sliding::{AveragePool, Conv, ConvTranspose, MaxPool, MaxPoolGradient};
use tuck_ir::{Op, Region, TileSet, Type, View};
pub use views::{Cut, Expand, Identity, Reshape, Slice, Transpose};

use crate::{CodeMove, Collective, Creator, Exchange, IndexMap};

/// Why operands don't fit an op, and the fix.
pub(crate) struct Misfit {
    pub(crate) why: String,
    pub(crate) fix: &'static str,
}

type Typed = Result<Type, Misfit>;

const FIX_SHAPES: &str = "change the operands' shapes";
const FIX_ATTRIBUTES: &str = "change the attributes to suit the operands";
const FIX_DTYPES: &str = "convert an operand with `cast(x, to=…)`";

fn require(holds: bool, why: impl ToString, fix: &'static str) -> Result<(), Misfit> {
    if holds { Ok(()) } else { Err(Misfit { why: why.to_string(), fix }) }
}

fn same_dtype(operands: &[Type]) -> Result<(), Misfit> {
    require(
        operands.iter().all(|ty| ty.dtype == operands[0].dtype),
        "the element types differ",
        FIX_DTYPES,
    )
}

fn product(factors: impl IntoIterator<Item = usize>) -> u64 {
    factors.into_iter().fold(1, |product: u64, factor| product.saturating_mul(factor as u64))
}

/// The place of a primitive in the fused kernel form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Elementwise,
    Reduction,
    /// It may have an elementwise epilogue.
    Head,
    /// It runs on its own.
    Alone,
}

/// A part of a result, along one axis.
pub(crate) struct Part<'a> {
    /// The whole op's types.
    pub(crate) operands: &'a [Type],
    pub(crate) result: &'a Type,
    pub(crate) axis: usize,
    pub(crate) range: Range<usize>,
    /// What the part reads of the first operand, on the axis that follows this one.
    pub(crate) read: Range<usize>,
}

/// The questions that a primitive answers. Each default is the safe answer.
pub(crate) trait Semantics: Encode {
    /// The result's type. It also puts the attributes in normal form.
    fn check(&mut self, operands: &[Type]) -> Typed;

    fn role(&self) -> Role {
        Role::Alone
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        IndexMap::opaque(operands, result)
    }

    /// Changes the attributes so that the op gives `part` from just what the index map says that it
    /// reads.
    fn restrict(&mut self, _part: &Part<'_>) {}

    /// Whether a part of the op can leave out the operands that it reads nothing of.
    fn skips_empty_operands(&self) -> bool {
        false
    }

    fn flops(&self, _operands: &[Type], _result: &Type) -> u64 {
        0
    }

    fn is_view(&self) -> bool {
        false
    }

    fn view(&self, _operand: &View, _result: &[usize]) -> Option<View> {
        None
    }

    fn operand_view(&self, _result: &View, _operand: &[usize]) -> Option<View> {
        None
    }

    /// If the result contains its operands, the region that each is. They come in rising order, and
    /// don't meet.
    fn held(&self, _operands: &[Type]) -> Vec<Region> {
        Vec::new()
    }

    /// Whether the result is the first operand with some or all of its elements changed.
    fn updates(&self) -> bool {
        false
    }

    /// The op that gives the same result from a first operand in remote memory.
    fn fetching_form(&self) -> Option<Primitive> {
        None
    }

    fn reads(&self, _operand: usize) -> bool {
        true
    }

    /// The layout that the op wants for an operand. A kernel's follow from its index map instead.
    fn creator(&self, _operands: &[Type], _operand: usize) -> Option<Creator> {
        None
    }

    fn collective(&self) -> Option<Collective> {
        None
    }

    fn exchange(&self) -> Option<Exchange> {
        None
    }

    /// What the op does to code, when it is placed on these tiles.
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

macro_rules! primitives {
    ($($name:ident),* $(,)?) => {
        /// A primitive op, with its attributes in normal form.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Primitive {
            $($name($name),)*
        }

        impl Primitive {
            pub(crate) fn semantics(&self) -> &dyn Semantics {
                match self { $(Self::$name(op) => op,)* }
            }

            pub(crate) fn has_effects(&self) -> bool {
                match self { $(Self::$name(_) => $name::has_effects(),)* }
            }

            pub(crate) fn semantics_mut(&mut self) -> &mut dyn Semantics {
                match self { $(Self::$name(op) => op,)* }
            }
        }

        pub(crate) static PRIMITIVES: LazyLock<Vec<PrimitiveDeclaration>> =
            LazyLock::new(|| [$($name::declarations(),)*].into_iter().flatten().collect());
    };
}

primitives! {
    Unary, Binary, Where, Cast,
    Reduce, ArgSort, CumSum,
    MatMul, Conv, ConvTranspose, MaxPool, MaxPoolGradient, AveragePool, Resize,
    Identity, Reshape, Transpose, Slice, Expand, Cut,
    Concat, Join, Pad,
    RemoteStore, RemoteLoad,
    Fetch, FetchRows, Spill,
    Gather, GatherElements, GatherNd, ScatterElements, ScatterNd,
    AllReduce, ReduceScatter, ReplicatedAllGather,
    RemoteCodeLoad, InternalCodeCopy, CodeEvict,
}

/// The op that copies its operand.
pub fn copy() -> Op {
    Primitive::Identity(Identity {}).op()
}

impl Primitive {
    /// The op that this is.
    pub fn op(&self) -> Op {
        self.semantics().encode()
    }
}
