//! The reference evaluator, which also folds constants.
//!
//! It works out of place, in plain loops over f64 and i128, and rounds each primitive's result to
//! its type. It uses no views, index maps or kernels, so it is an independent check on all three.
//!
//! - Evaluating: `primitive` computes one primitive, `evaluate` one op, and `replicas` a graph.
//! - Judging a result: `compare`, `change` and `slope` measure errors, and `noise` measures how
//!   much error rounding explains.
//! - Making tests: `draw` chooses inputs and weights for a graph, and `soundness` tests rewrite
//!   rules and op declarations on random instances.

mod change;
mod compare;
mod draw;
mod evaluate;
mod float;
mod noise;
mod primitive;
mod remote;
mod replicas;
mod shards;
mod sized;
mod slope;
mod soundness;
mod walk;

pub use change::Change;
pub use compare::{Comparison, Difference, compare, tolerance};
pub use draw::Drawer;
pub use evaluate::apply;
pub use noise::{evaluate_jittered, evaluate_nudged, evaluate_roughly, is_within_steps};
pub use replicas::{evaluate, evaluate_replicas};
pub use slope::{Slopes, compare_slopes};
pub use soundness::{RuleFault, test_gradient, test_op, test_rule};
