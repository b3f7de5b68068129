//! Measuring how far rounding alone can move a result.
//!
//! Two correct implementations round differently, and some graphs magnify that far beyond any fixed
//! tolerance. Each module here evaluates the graph again with one kind of deliberate error. An
//! output that is off by no more than that error moves it is not evidence of a bug.

mod jitter;
mod nudge;
mod rough;

pub use jitter::evaluate_jittered;
pub use nudge::{evaluate_nudged, is_within_steps};
pub use rough::evaluate_roughly;
