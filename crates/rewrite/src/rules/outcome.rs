//! What became of the rules in each segment, and the warnings that follow for the whole graph.

use rustc_hash::FxHashSet;
use tuck_ir::{Diagnostic, Name};

/// What running the rules on one segment came to.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Saturation {
    /// Every op that the e-graph held in the end.
    pub(super) ops: Vec<Name>,
    /// The rules whose replacement was well typed at some match.
    pub(super) well_typed: Vec<Name>,
    pub(super) ill_typed: Vec<IllTypedRule>,
    /// The warning that rewriting stopped at a limit.
    pub(super) stopped: Option<Diagnostic>,
    /// Whether some rule made a kernel that needs its tensors in another layout.
    pub(crate) has_conversions: bool,
}

/// A rule of the user's that matched in a segment, but whose replacement fitted nowhere there.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct IllTypedRule {
    pub(super) rule: Name,
    pub(super) warning: Diagnostic,
}

/// A warning for each rule that fitted in no segment, and one if rewriting stopped early in any.
pub(crate) fn rule_warnings<'a>(
    segments: impl Iterator<Item = &'a Saturation> + Clone,
) -> Vec<Diagnostic> {
    let mut needs_no_warning: FxHashSet<&Name> =
        segments.clone().flat_map(|segment| &segment.well_typed).collect();
    let mut warnings = Vec::new();
    for IllTypedRule { rule, warning } in segments.clone().flat_map(|it| &it.ill_typed) {
        if needs_no_warning.insert(rule) {
            warnings.push(warning.clone());
        }
    }
    warnings.extend(segments.filter_map(|segment| segment.stopped.clone()).take(1));
    warnings
}
