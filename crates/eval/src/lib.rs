//! The reference evaluator, which also folds constants.
//!
//! It works out of place, in plain loops over f64 and i128, and rounds each primitive's result to
//! its type. It uses no views, index maps or kernels, so it is an independent check on all three.

mod change;
mod compare;
mod draw;
mod evaluate;
mod jitter;
mod primitive;
mod replicas;
mod rows;
mod shards;
mod slope;
mod soundness;
mod steps;

pub use change::Change;
pub use compare::{Comparison, Difference, compare, tolerance};
pub use draw::Drawer;
pub use evaluate::apply;
pub use jitter::evaluate_jittered;
pub use replicas::{evaluate, evaluate_nudged, evaluate_replicas, evaluate_roughly};
pub use slope::{Slopes, compare_slopes};
pub use soundness::{RuleFault, test_gradient, test_op, test_rule};
pub use steps::is_within_steps;
