//! One rule, with its patterns read and its names checked.

use std::sync::Arc;

use tuck_config::{Rule, RulePattern};
use tuck_ir::{Diagnostic, Name, Op, Site};
use tuck_ops::language::Resolver;
use tuck_ops::{Checked, Library};

use super::pattern::{Pattern, ReadPattern, read_pattern};
use super::roots::{RootLink, link_roots};
use super::variants::check_variants;

/// Refuses a rule with an unknown op, attribute or function, or with a variable that some pattern
/// doesn't bind.
pub fn check_rule(library: &Library, rule: &Rule) -> Checked<()> {
    for pattern in &rule.patterns {
        check_with_pattern(library, rule, pattern)?;
    }
    check_variants(library, rule)?;

    let replacement = &rule.replacement;
    let mut lines = replacement.tree.parts().into_iter();
    if let Some(line) = lines.find(|line| Rule::asks_for_readers(line)) {
        return Err(Diagnostic::error("bad-rule", "only a condition can ask for `readers`")
            .at(replacement.site.within(&line.span), "here")
            .help("write one rule for each case, and test the readers in its `when:`"));
    }
    Ok(())
}

/// A rule that is ready to run.
pub(super) struct CompiledRule {
    pub(super) rule: Arc<Rule>,
    pub(super) patterns: Vec<CompiledPattern>,
    /// Whether some condition asks how many readers a value has.
    pub(super) counts_readers: bool,
}

/// One of a rule's patterns.
pub(super) struct CompiledPattern {
    pub(super) roots: Vec<Pattern>,
    /// How each root but the first is found from those before it.
    pub(super) links: Vec<RootLink>,
}

impl CompiledPattern {
    /// Every op in it.
    pub(super) fn ops(&self) -> impl Iterator<Item = &Pattern> {
        self.roots.iter().flat_map(Pattern::with_all_inner)
    }
}

impl CompiledRule {
    /// The rule must have passed [`check_rule`]. That takes far longer, and is done only once.
    pub(super) fn new(library: &Library, rule: &Arc<Rule>) -> Checked<Self> {
        let mut patterns = Vec::new();
        for pattern in &rule.patterns {
            let roots = read_pattern(library, pattern)?.roots;
            patterns.push(CompiledPattern { links: link_roots(&roots, pattern)?, roots });
        }
        Ok(Self { rule: rule.clone(), patterns, counts_readers: rule.counts_readers() })
    }
}

/// Checks one of a rule's patterns, and the rest of the rule against it.
fn check_with_pattern(library: &Library, rule: &Rule, pattern: &RulePattern) -> Checked<()> {
    let ReadPattern { roots, variables, ops } = read_pattern(library, pattern)?;

    // Any pattern may be the one that matches, so each must bind all that the rest reads.
    let mut resolver = Resolver::new(library, variables).of_pattern(&rule.name, &pattern.site);
    for condition in &rule.conditions {
        resolver.code(condition)?;
    }
    resolver.block(&rule.replacement.tree, &rule.replacement.site)?;

    for (name, site) in ops.into_iter().chain(resolver.into_calls()) {
        check_pure(library, &name, site)?;
    }
    link_roots(&roots, pattern).map(drop)
}

fn check_pure(library: &Library, op: &Name, site: Site) -> Checked<()> {
    if !library.has_effects(&Op::named(op, [])) {
        return Ok(());
    }
    let message = format!("`{op}` has side effects, so no rule may match or make it");
    Err(Diagnostic::error("bad-rule", message).at(site, "here").help("remove the rule"))
}
