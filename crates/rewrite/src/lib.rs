//! Rules and variants in an e-graph.
//!
//! A graph is loaded into an e-graph, and rules add equal forms to its classes. Two extractors then choose
//! one node for each class: [`rewrite`] for the least arithmetic, and [`inplace`] for the lowest peak.

mod choices;
mod egraph;
mod inplace;
mod pattern;
mod rule;
mod saturate;
mod selection;
mod simplify;

pub use inplace::{Inplacing, check_priorities, inplace, unknown_values};
pub use rule::check_rule;
pub use saturate::Rules;
pub use simplify::rewrite;
