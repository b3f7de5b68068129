//! The loops that the executor runs.
//!
//! A [`Machine`] prepares an op once, as a [`Task`] over [`Place`]s in raw memory, and then runs it
//! with no allocation. Operands may have any strides, and weights are read where they lie. The only
//! scratch is a fixed workspace for each thread, and the results are the same for any number of
//! threads.
//!
//! The modules form layers. From the top:
//!
//! - `machine` runs tasks, with the help of the threads in `workers`.
//! - `task` asks `tuck_step` what a step computes, and makes a **job** of each computation.
//! - `jobs` has a module for each kind of job. Most cut their result into **tiles**, which the
//!   threads share.
//! - `formula` runs a fused kernel's elementwise ops and reductions, alone or as an epilogue.
//! - `grid` sees a tensor as a matrix, and finds a block of it as **patches**: small strided
//!   matrices.
//! - `simd` has the inner loops over patches. Nothing else knows about vectors.
//!
//! `docs/internals/executor.md` says which method each step takes, and what the words here mean.
//!
//! # Safety
//!
//! Every unsafe function here asks the same thing: the elements of the pointers, patches and grids
//! that it is given are readable, and writable where they are results. It writes no other byte,
//! and reads one only if it lies between two elements of one tensor. Each passes that one promise on
//! to the next, so their bodies don't repeat it.

#![allow(unsafe_op_in_unsafe_fn)]

mod collective;
mod decoding;
mod formula;
mod grid;
mod image;
mod job;
mod jobs;
mod lockstep;
mod machine;
mod patch;
mod place;
mod pointer;
mod ranges;
mod scalar;
mod simd;
mod task;
mod walk;
mod window;
mod workers;
mod workspace;

pub use collective::combine;
pub use machine::{BlockOrder, Machine};
pub use place::Place;
pub use simd::Simd;
pub use task::Task;
pub use workspace::WORKSPACE_BYTES;
