//! The loops behind tuck's primitive ops.
//!
//! A [`Machine`] prepares an op once, as a [`Task`] over [`Place`]s in raw memory, and then runs it
//! with no allocation. Operands may have any strides, and weights are read where they lie. The only
//! scratch is a fixed workspace for each thread, and the results are the same for any number of
//! threads.
//!
//! Work is cut into *patches*: small strided matrices. A grid maps a tensor to patches, a formula
//! computes the fused kernel form on them, and only the routines of `simd` know about vectors.
//!
//! # Safety
//!
//! Every unsafe function here asks the same thing: the elements of the pointers, patches and grids
//! that it is given are readable, and writable where they are results. It touches no other byte.
//! Each passes that one promise on to the next, so their bodies don't repeat it.

#![allow(unsafe_op_in_unsafe_fn)]

mod collective;
mod convolution;
mod formula;
mod grid;
mod indexed;
mod lines;
mod machine;
mod patch;
mod place;
mod product;
mod resize;
mod scalar;
mod simd;
mod stencil;
mod sweep;
mod task;
mod transfer;
mod unpool;
mod widened;
mod window;
mod workspace;
mod zeros;

pub use collective::combine;
pub use machine::{BlockOrder, Machine};
pub use place::Place;
pub use simd::Simd;
pub use task::Task;
pub use workspace::WORKSPACE_BYTES;
