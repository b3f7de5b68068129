//! From a graph to a plan: where each value lies, and in which order the nodes run.
//!
//! - [`plain`] makes the simplest plan of a graph, in which nothing is in place.
//! - An [`AliasModel`] adds in-place variants to that plan, and refuses those that are unsafe.
//! - A [`Footprint`] says which bytes are live at each node.
//! - [`schedule`] orders the nodes so that the most bytes live at once, the **peak**, is low.
//! - [`take_overlaps`] lets the results at the peak lie over most of an operand.
//! - A [`PlanJoiner`] makes one plan from those of the segments of a graph.
//! - [`settle_states`] puts each state's next value in the bytes of its old one.
//!
//! Which variants to try, and in what order, is decided in `tuck_rewrite`. Nothing here depends on
//! the name of an op.

mod alias;
mod effects;
mod footprint;
mod intersection;
mod join;
mod lazy;
mod order;
mod overlap;
mod plain;
mod runs;
mod schedule;
mod state;
mod updates;

pub use alias::{AliasModel, Refusal, Remap, with_outermost};
pub use footprint::{BufferPart, Footprint, PartId, PartMap, kept_inputs};
pub use join::{Arrivals, Crossings, PlanJoiner, tie_sharing};
pub use lazy::{WeightReuse, may_be_lazy, repacked_weights};
pub use order::Reordering;
pub use overlap::{Overlapping, may_take_overlap, overlapped_profile, take_overlaps};
pub use plain::{plain, plain_segment};
pub use runs::{MAX_RUNS, runs};
pub use schedule::{
    Orders, Reordered, Schedule, ScheduleTask, ScheduledSegment, Scheduling, fetches,
    orders_as_low, schedule, schedule_by_segments,
};
pub use state::settle_states;
