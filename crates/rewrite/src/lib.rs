//! The passes that choose among equal ways to compute a graph.
//!
//! Both work on one segment of the graph at a time, and go through the same three stages there:
//!
//! 1. `egraph`: the segment is loaded into an e-graph. A **class** there is a value, and each of its
//!    **forms** is one op that computes it from other classes.
//! 2. `rules`: the pass's rules add more forms to the classes.
//! 3. `extract`: one form is chosen for each class, which gives a graph again.
//!
//! They differ in what they choose. [`rewrite`] takes the forms that cost least.
//! [`inplace`] takes the forms, and the in-place variants of those, with the lowest peak.

mod chains;
mod egraph;
mod extract;
mod ids;
mod inplace;
mod prefixes;
mod rules;
mod share;
mod simplify;

pub use inplace::{
    InplaceTask, Inplaced, Inplacing, PlannedSegment, Refusals, check_priorities, inplace,
    unknown_values,
};
pub use rules::{NearMiss, Nearness, Rules, check_rule, near_misses};
pub use simplify::{RewriteTask, RewrittenSegment, rewrite};
use tuck_config::{Engine, Pass, Rule};
use tuck_ir::Diagnostic;
use tuck_ops::Library;

/// An error for each rule and each priority that names something that doesn't exist, in a pass and
/// in those nested in it.
pub fn check_pass(library: &Library, pass: &Pass) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for pass in pass.with_nested() {
        for rule in pass.rules() {
            errors.extend(check_rule(library, rule).err());
        }
        if let Engine::Inplace { priorities, rules, .. } = &pass.engine {
            errors.extend(
                rules.iter().filter(|rule| rule.place.is_some()).map(|it| placed_too_late(it)),
            );
            for priority in priorities.iter() {
                errors.extend(check_priorities(library, std::slice::from_ref(priority)).err());
            }
        }
    }
    errors
}

fn placed_too_late(rule: &Rule) -> Diagnostic {
    let message = format!("`{}` places its results, but is a rule of an `inplace` pass", rule.name);
    Diagnostic::error("bad-rule", message)
        .at(rule.site.field("place"), "here")
        .help("give the rule to a `rewrite` pass")
}
