//! Running the rules that are written in YAML.
//!
//! A rule's patterns are read once (`pattern`). In each round (`saturate`), they are matched
//! against the e-graph (`matcher`). Where a match meets the rule's conditions, its replacement is
//! built as a small graph (`rule`), which joins the class that was matched.
//!
//! A segment is given only the rules that may match in it (`index`), and what became of them in all
//! the segments is summed up for the user (`outcome`).

mod index;
mod matcher;
mod outcome;
mod pattern;
mod rule;
mod rule_set;
mod saturate;
mod variants;

pub use index::Rules;
pub(crate) use index::{GraphOps, RuleIndex};
pub(crate) use outcome::{Saturation, rule_warnings};
pub use rule::check_rule;
pub(crate) use rule_set::{RuleSet, SegmentRules};
pub(crate) use saturate::saturate;
