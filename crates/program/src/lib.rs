//! The lowered [`Program`], its text, and the checker that proves it safe.
//!
//! A program is a plan whose every byte has an address. This crate defines it, reads and prints it,
//! and measures the memory, the code and the traffic that it needs. [`check()`] proves that it
//! computes its graph.
//!
//! This crate doesn't know how a program was planned.

mod buffer;
mod check;
mod code;
mod images;
mod kernel_needs;
mod memory_use;
mod offload;
mod overlap;
mod program;
mod receipts;
mod remote;
mod reorder;
mod stored_sizes;
mod text;
mod traffic;

pub use buffer::{Block, Buffer, Member};
pub use check::{
    check, check_capacities, check_feedback, check_lifetimes, check_weights_are_remote,
    computes_region,
};
pub use code::CodeUse;
pub use images::{Image, Images, PlacedRemoteBuffer};
pub use kernel_needs::KernelNeeds;
pub use memory_use::LivePeak;
pub use offload::Offloaded;
pub use program::{Program, Step, TileSlots};
pub use receipts::{Receipt, receipts};
pub use remote::RemoteUse;
pub use reorder::{Reorder, ReplicaSlice};
pub use stored_sizes::StoredSize;
