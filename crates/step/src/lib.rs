//! What one step of a program computes, as data for the back ends.
//!
//! The executor and the C printer both start from an op and the places of its operands and its
//! result. [`describe`] turns those into a few [`Computation`]s: a product, a pool, a map, a copy
//! or an indexed access. It settles all that follows from the op alone, such as which element a tap
//! of a window reads, or how a matmul broadcasts. So a back end never looks at a conv's attributes,
//! and a new op that is one of these kinds needs no work in either.
//!
//! There are no loops here. The executor has megabytes of cache to plan for, and the C has a few
//! hundred bytes of stack, so each writes its own. The reference evaluator and the checker don't
//! use this crate, which lets them catch its mistakes.

mod chain;
mod computation;
mod indexed;
mod map;
mod movement;
mod placed;
mod pool;
mod product;
mod window;

pub use chain::{PlacedChain, PlacedStage};
pub use computation::{Computation, describe};
pub use indexed::IndexedAccess;
pub use map::{is_per_row, row_length, steps_to_compute};
pub use movement::{Border, needs_copy};
pub use placed::{Placed, StridedAxis};
pub use pool::{Pool, Pooling, Unpool};
pub use product::{
    BlockProduct, Convolution, FIRST_TAP_AXIS, MatrixProduct, Product, ProductKind, ZeroPoints,
};
pub use window::{FIRST_SPATIAL_AXIS, Phase, WindowAxis};
