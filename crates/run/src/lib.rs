//! The executor of lowered programs.
//!
//! An [`Executor`] holds an arena of exactly the planned size for each tile, the weights, and a
//! fixed workspace for each thread. It doesn't know how its program was planned, and checks every
//! view against its buffer. All of that is done once, when it is made: each step becomes a kernel
//! on fixed addresses, so a run only goes down the list.
//!
//! With bounded dimensions, a run takes the box at the origin of each place. `sizing` settles the
//! sizes, `schedule` prepares the steps that they change, and `boxes` moves inputs and outputs.
//!
//! A value lies in one of three kinds of memory:
//!
//! | Memory | Holds | Module |
//! |---|---|---|
//! | The arenas | Inputs, outputs, state and all between | `tiles` |
//! | Static memory | Weights and constants, and the lazy weights derived from them | `statics` |
//! | Remote memory, in files | Spilled values, fetched weights and remote buffers | `remote` |
//!
//! An executor is one replica, and reaches the others through a [`Transport`]. [`Replicas`] runs
//! them all on threads.

mod bands;
mod body;
mod boxes;
mod collective;
mod custom;
mod executor;
mod memory;
mod offload;
mod pieces;
mod placed;
mod poison;
mod ports;
mod profile;
mod remote;
mod replicas;
mod resolved;
mod schedule;
mod shards;
mod shared;
mod sizing;
mod state;
mod statics;
mod step;
mod strided_copy;
mod tiles;
mod transport;
mod validate;
mod weights;

pub use custom::{KernelCall, Kernels};
pub use executor::{Executor, Options};
pub use profile::{StepProfile, StepWork};
pub use remote::Moved;
pub use replicas::Replicas;
pub use resolved::Resolved;
pub use shared::SharedWeights;
pub use transport::{Transport, is_knock_on, stopped};
pub use tuck_kernels::{BlockOrder, WORKSPACE_BYTES};
pub use weights::Weight;
