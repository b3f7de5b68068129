//! The alias model, ordering, scheduling and liveness. This crate knows no op by name.

mod alias;
mod effects;
mod footprint;
mod order;
mod plain;
mod schedule;
mod updates;

pub use alias::{AliasModel, Refusal};
pub use footprint::{Footprint, Part, runs};
pub use plain::{Sharing, kept_inputs, plain};
pub use schedule::{Scheduling, fetches, schedule};
