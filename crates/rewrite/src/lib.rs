//! Rules and variants in an e-graph.
//!
//! A graph is loaded into an e-graph, and rules add equal forms to its classes. Two extractors then
//! choose one node for each class: [`rewrite`] for the least arithmetic, and [`inplace`] for the
//! lowest peak.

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
use tuck_config::{Engine, Pass};
use tuck_ir::Diagnostic;
use tuck_ops::Library;

/// A refusal for each rule and each priority, of a pass or of one nested in it, that names what
/// doesn't exist.
pub fn check_pass(library: &Library, pass: &Pass) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for pass in pass.with_nested() {
        errors.extend(pass.rules().iter().filter_map(|rule| check_rule(library, rule).err()));
        if let Engine::Inplace { priorities, .. } = &pass.engine {
            errors.extend(
                priorities
                    .chunks(1)
                    .filter_map(|priority| check_priorities(library, priority).err()),
            );
        }
    }
    errors
}
