//! Running the rules that are written in YAML.
//!
//! A rule's patterns are read once (`pattern`). In each round (`saturate`), they are matched
//! against the e-graph (`matcher`, and `roots` where there are several). Where a match meets the
//! rule's conditions, its `replacement` is built as a small graph, which joins the class that was
//! matched (`apply`). Rules that select kernels are helped by two rewrites of `transposes`.
//!
//! A segment is given only the rules that may match in it (`index`), and what became of them in all
//! the segments is summed up for the user (`outcome`). Why a rule didn't apply is worked out only
//! on demand (`near_miss`).

mod apply;
mod distant;
mod index;
mod matcher;
mod near_miss;
mod outcome;
mod pattern;
mod readers;
mod replacement;
mod roots;
mod rule;
mod rule_set;
mod saturate;
mod transposes;
mod variants;

pub use index::Rules;
pub(crate) use index::{GraphOps, RuleIndex};
pub use near_miss::{NearMiss, Nearness, near_misses};
pub(crate) use outcome::{Saturation, rule_warnings};
pub use rule::check_rule;
pub(crate) use rule_set::{RuleSet, SegmentRules};
pub(crate) use saturate::saturate;
