//! The executor of lowered programs.
//!
//! An [`Executor`] holds an arena of exactly the planned size for each tile, the weights, and a
//! fixed workspace for each thread. It doesn't know how its program was planned, and checks every
//! view against its buffer.
//!
//! An executor is one replica, and reaches the others through a [`Transport`]. [`Replicas`] runs
//! them all on threads.

mod collective;
mod custom;
mod exchange;
mod executor;
mod lazy;
mod memory;
mod offload;
mod poison;
mod remote;
mod replicas;
mod resolved;
mod shards;
mod step;
mod tiles;
mod transport;
mod weights;

pub use custom::{KernelCall, Kernels};
pub use executor::{Executor, Options};
pub use remote::Moved;
pub use replicas::Replicas;
pub use resolved::Resolved;
pub use transport::{Transport, is_knock_on, stopped};
pub use tuck_kernels::{BlockOrder, WORKSPACE_BYTES};
pub use weights::Weight;
