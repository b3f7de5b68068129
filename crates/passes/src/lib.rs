//! The passes that are written in Rust and need no e-graph.
//!
//! Each is a plain function from a graph to a graph, except `outline`, which works on a plan. A
//! pass asks an [`Oracle`](tuck_ops::Oracle) what ops mean, and makes its changes through an
//! [`Editor`](tuck_ops::Editor). This crate knows nothing of salsa or of the text of a pipeline.
//!
//! | Job | Passes |
//! |---|---|
//! | Preparing a model as it is read | [`promote()`], [`quantized_ports`], [`narrow_integers`] |
//! | Simplifying | [`inline()`], [`select()`], [`fold()`], [`narrow()`], [`fuse()`] |
//! | Checking | [`legalize()`] |
//! | Training | [`add_loss`], [`autodiff()`], [`average_gradients`], [`add_optimiser`] |
//! | Saving memory for data | [`shard()`], [`fit()`] |
//! | Saving memory for code | [`outline()`] |

mod autodiff;
mod auxiliary;
mod declaration;
mod fit;
mod fold;
mod fuse;
mod inline;
mod integers;
mod legalize;
mod narrow;
mod outline;
mod pattern;
mod ports;
mod select;
mod shard;
mod training;

pub use autodiff::{Frozen, autodiff, autodiff_except, average_gradients, gradient_name};
pub use fit::{
    Fitted, Fitting, LoweredCandidate, Measure, Measurement, Planning, Price, Room, fit, run_time,
    step_time,
};
pub use fold::fold;
pub use fuse::{FuseTask, fuse};
pub use inline::{inline, unknown_functions};
pub use integers::narrow_integers;
pub use legalize::{is_allowed, legalize};
pub use narrow::narrow;
pub use outline::{Outlined, Outlining, outline};
pub use ports::quantized_ports;
pub use select::select;
pub use shard::{Sharded, shard};
pub use training::{
    LOSS, Promoting, Promotions, Start, add_loss, add_optimiser, check_formulas, promote,
    replaceable, statistic_name, statistics,
};
