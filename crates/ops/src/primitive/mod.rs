//! The ops written in Rust. Everything else is a body over these.
//!
//! A primitive is a struct of its attributes, declared with `primitive!`, and an impl of
//! `Semantics`. To add one, write those two, list it in `primitives!` below, and give it an entry
//! in `gradients.yaml`. Its doc comments are what the reference and the editor show.

#[macro_use]
mod declare;
mod assemble;
mod block_matmul;
mod code;
mod collective;
mod communication;
mod conv;
mod elementwise;
mod indexing;
mod lookup;
mod matmul;
mod memories;
mod offload;
mod pool;
mod reduce;
mod remote;
mod resize;
mod scratch;
mod semantics;
mod sliding;
mod update_slice;
mod views;
mod zero_points;

use std::sync::LazyLock;

pub use assemble::{Concat, Join, Pad, PadMode};
pub use block_matmul::BlockMatMul;
pub use code::{
    CodeEvict, CodeMemory, CodeMove, CodePlace, InternalCodeCopy, RemoteCodeLoad, SourceTiles,
};
pub use collective::{AllReduce, ReduceScatter, ReplicatedAllGather};
pub use communication::{Collective, Communication, Grouping, Operator};
pub use conv::{BIAS as CONV_BIAS, Conv, ConvTranspose, SCALES as CONV_SCALES};
pub use declare::PrimitiveDeclaration;
pub use elementwise::{Binary, Cast, Unary, Where};
pub use indexing::{
    Combine, Gather, GatherElements, GatherNd, ScatterElements, ScatterNd, index_from_start,
};
pub use lookup::Lookup;
pub use matmul::MatMul;
pub use memories::Move;
pub use offload::{Fetch, FetchRows, Receive, Spill};
pub use pool::{AveragePool, MaxPool, MaxPoolGradient};
pub use reduce::{ArgSort, CumSum, Reduce, Reduction};
pub use remote::{RemoteLoad, RemoteStore};
pub use resize::{Coordinates, Resize, ResizeMode, Rounding};
pub use scratch::Scratch;
use semantics::{FIX_ATTRIBUTES, FIX_DTYPES, FIX_SHAPES, Misfit, Typed, require, same_dtype};
pub(crate) use semantics::{KernelRole, PieceBounds, Semantics, no_result, product};
pub(crate) use sliding::FIRST_SPATIAL;
use tuck_ir::Op;
pub use update_slice::UpdateSlice;
pub use views::{Cut, Expand, Identity, Reshape, Slice, Transpose};

/// Makes the enum of all the primitives, and the list of their declarations.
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
    Unary, Binary, Where, Cast, Lookup,
    Reduce, ArgSort, CumSum,
    MatMul, BlockMatMul, Conv, ConvTranspose,
    MaxPool, MaxPoolGradient, AveragePool, Resize,
    Identity, Reshape, Transpose, Slice, Expand, Cut,
    Concat, Join, Pad, UpdateSlice,
    RemoteStore, RemoteLoad,
    Fetch, FetchRows, Receive, Spill, Move,
    Gather, GatherElements, GatherNd, ScatterElements, ScatterNd,
    AllReduce, ReduceScatter, ReplicatedAllGather,
    RemoteCodeLoad, InternalCodeCopy, CodeEvict,
    Scratch,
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
