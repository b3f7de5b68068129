//! A job for each kind of [`Computation`](tuck_step::Computation).
//!
//! A job's constructor makes every choice and every allocation. Running it then only loops.

mod block_product;
mod chain;
mod convolution;
mod direct;
mod indexed;
mod lines;
mod map;
mod matrices;
mod movement;
mod product;
mod quantized;
mod resize;
mod stencil;
mod unpool;
mod winograd;

pub(crate) use block_product::BlockProductJob;
pub(crate) use chain::chain_job;
pub(crate) use convolution::convolution_jobs;
pub(crate) use indexed::IndexedJob;
pub(crate) use lines::{RunningSumJob, SortJob};
pub(crate) use map::MapJob;
pub(crate) use movement::{CopyJob, FlatCopyJob, border_jobs};
pub(crate) use product::ProductJob;
pub(crate) use quantized::{BytePoolJob, quantized_matmul};
pub(crate) use resize::ResizeJob;
pub(crate) use stencil::StencilJob;
pub(crate) use unpool::UnpoolJob;
