//! Running the rules that are written in YAML.
//!
//! A rule's patterns are read once (`pattern`). In each round (`saturate`), they are matched
//! against the e-graph (`matcher`). Where a match meets the rule's conditions, its replacement is
//! built as a small graph (`rule`), which joins the class that was matched.

mod matcher;
mod pattern;
mod rule;
mod rule_set;
mod saturate;

pub use rule::check_rule;
pub(crate) use rule_set::RuleSet;
pub use rule_set::Rules;
pub(crate) use saturate::saturate;
