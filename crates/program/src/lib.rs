//! The lowered Program, its text, and the checker that proves it safe.
//!
//! This crate doesn't know how a program was planned.

mod check;
mod code;
mod offload;
mod program;
mod remote;
mod reorder;
mod text;
mod traffic;

pub use check::{
    check, check_feedback, check_lifetimes, check_weights_are_remote, computes_region,
};
pub use code::CodeUse;
pub use offload::Offloaded;
pub use program::{Block, Buffer, Member, Program, Step};
pub use remote::RemoteUse;
pub use reorder::{Reorder, ReplicaSlice};
