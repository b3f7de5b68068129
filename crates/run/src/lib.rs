//! The executor of lowered programs.
//!
//! An [`Executor`] holds an arena of exactly the planned size for each tile, the weights, and a fixed workspace for each
//! thread. It doesn't know how its program was planned, and checks every view against its buffer.

mod custom;
mod exchange;
mod executor;
mod lazy;
mod memory;
mod offload;
mod poison;
mod remote;
mod step;
mod tiles;
mod weights;

pub use custom::{KernelCall, Kernels};
pub use executor::{Executor, Options};
pub use remote::Moved;
pub use tuck_kernels::WORKSPACE_BYTES;
pub use weights::Weight;
