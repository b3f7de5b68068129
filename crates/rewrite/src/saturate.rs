//! Running rules in egg, within counted limits.

use std::sync::Arc;
use std::time::Duration;

use egg::{
    Applier, Id, PatternAst, Rewrite, Runner, SearchMatches, Searcher, SimpleScheduler, StopReason,
    Subst, Symbol, Var,
};
use rustc_hash::FxHashSet;
use tuck_config::Rule;
use tuck_ir::{Diagnostic, Limit, Name, Op, Variant};
use tuck_ops::{Checked, Library};

use crate::egraph::{Context, EGraph, Maker, Term, add_graph, add_variant};
use crate::pattern::{Match, Matcher};
use crate::rule::Compiled;

/// Room for the forms of a small graph.
const BASE_NODES: usize = 2_000;

/// A pass's rules, and how far they may run.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The rules.
    pub rules: &'a [Rule],
    /// Whether those that change rounding take part.
    pub rounding: bool,
    /// The most rounds of matching.
    pub rounds: usize,
    /// The most forms for each node of the graph.
    pub growth: usize,
}

/// A match that met its conditions.
pub(crate) struct Application {
    pub(crate) rule: usize,
    pub(crate) class: Id,
    /// The birth of the term that it matched.
    pub(crate) matched: u32,
    /// Why its replacement couldn't be used.
    pub(crate) failure: Option<String>,
}

/// What the rules have done so far.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) applications: Vec<Application>,
    /// Each match is tried once.
    tried: FxHashSet<(usize, usize, Vec<u32>)>,
    /// The rules whose replacement was well typed at some match.
    fitted: FxHashSet<usize>,
    node_limit: usize,
}

/// A pass's rules, compiled.
pub(crate) struct RuleSet<'a> {
    pub(crate) compiled: Vec<Arc<Compiled>>,
    limits: Rules<'a>,
}

impl<'a> RuleSet<'a> {
    pub(crate) fn new(library: &Library, limits: Rules<'a>) -> Checked<Self> {
        let allowed = limits.rules.iter().filter(|rule| limits.rounding || !rule.rounding);
        Ok(Self {
            compiled: allowed
                .map(|rule| Compiled::new(library, rule).map(Arc::new))
                .collect::<Checked<_>>()?,
            limits,
        })
    }

    pub(crate) fn name(&self, rule: usize) -> &Name {
        &self.compiled[rule].rule.name
    }

    pub(crate) fn always_wins(&self, rule: usize) -> bool {
        self.compiled[rule].rule.always
    }

    /// Whether some pattern names one of the ops that this one is made of.
    pub(crate) fn mentions(&self, op: &Op) -> bool {
        op.names().iter().any(|name| {
            self.compiled
                .iter()
                .flat_map(|rule| &rule.matched_ops)
                .any(|matched| **matched == **name)
        })
    }

    /// Runs the rules until they add nothing, and warns of those that didn't work as meant.
    pub(crate) fn saturate<'o>(&self, egraph: EGraph<'o>) -> (EGraph<'o>, Vec<Diagnostic>) {
        let (egraph, unsaturated) = self.run_within_limits(egraph);
        let mut warnings = self.never_fitted(&egraph.analysis.progress);
        warnings.extend(unsaturated);
        (egraph, warnings)
    }

    /// A warning for each of the user's rules that matched, but whose replacement fitted nowhere.
    fn never_fitted(&self, progress: &Progress) -> Vec<Diagnostic> {
        let mut settled = progress.fitted.clone();
        let warning = |application: &Application| {
            let rule = &self.compiled[application.rule].rule;
            let failure = application.failure.as_ref()?;
            if rule.is_built_in() || !settled.insert(application.rule) {
                return None;
            }
            let message = format!(
                "the rule `{}` was skipped, since its replacement is ill-typed at every match: \
                 {failure}",
                rule.name
            );
            let warning = Diagnostic::warning("rule-skipped", message)
                .at(rule.replacement.site.clone(), "the replacement")
                .help("correct the replacement, or rule these matches out with `when:`");
            Some(warning)
        };
        progress.applications.iter().filter_map(warning).collect()
    }

    /// If a limit stops the rules before they have added all they can, a warning says which grew.
    fn run_within_limits<'o>(&self, mut egraph: EGraph<'o>) -> (EGraph<'o>, Option<Diagnostic>) {
        let asked =
            BASE_NODES.saturating_add(egraph.total_size().saturating_mul(self.limits.growth));
        let node_limit = asked.min(egraph.total_size() + Limit::FORMS.most);
        egraph.analysis.progress.node_limit = node_limit;
        let rewrite = |(index, rule): (usize, &Arc<Compiled>)| {
            let roots =
                Holding(Some(rule.patterns.iter().map(|pattern| pattern.op.clone()).collect()));
            Rewrite::new(&*rule.rule.name, roots, Run { index, rule: rule.clone() }).ok()
        };
        let rewrites: Vec<_> = self.compiled.iter().enumerate().filter_map(rewrite).collect();
        let (egraph, stop) = run(egraph, &rewrites, self.limits.rounds, node_limit);
        let limit = match stop {
            Some(StopReason::IterationLimit(rounds)) => format!("{rounds} rounds"),
            Some(StopReason::NodeLimit(_)) if node_limit < asked => {
                format!("the limit of {}", Limit::FORMS)
            }
            Some(StopReason::NodeLimit(_)) => format!("its limit of {node_limit} forms"),
            _ => return (egraph, None),
        };
        // The rule that is still growing is the one that made most of the latest terms.
        let births = &egraph.analysis.births;
        let made = |rule: usize, from: usize| {
            births[from..].iter().filter(|birth| birth.maker == Maker::Rule(rule)).count()
        };
        let first =
            births.iter().position(|birth| matches!(birth.maker, Maker::Rule(_))).unwrap_or(0);
        let warning = (0..self.compiled.len())
            .max_by_key(|&rule| made(rule, first.midpoint(births.len())))
            .filter(|&rule| made(rule, 0) > 0)
            .map(|rule| {
                Diagnostic::warning(
                    "unsaturated",
                    format!(
                        "rewriting stopped at {limit}: `{}` kept growing, and made {} forms",
                        self.name(rule),
                        made(rule, 0)
                    ),
                )
                .at(self.compiled[rule].rule.site.field("name"), "this rule")
                .help("give it a `when:` that its own result doesn't meet, or raise the pass's `rounds` or `growth`")
            });
        (egraph, warning)
    }
}

fn run<'o>(
    egraph: EGraph<'o>,
    rewrites: &[Rewrite<Term, Context<'o>>],
    rounds: usize,
    nodes: usize,
) -> (EGraph<'o>, Option<StopReason>) {
    let runner = Runner::<_, _, ()>::new(Context::new(egraph.analysis.oracle))
        .with_egraph(egraph)
        .with_scheduler(SimpleScheduler);
    let runner = runner
        .with_iter_limit(rounds)
        .with_node_limit(nodes)
        .with_time_limit(Duration::MAX)
        .run(rewrites);
    (runner.egraph, runner.stop_reason)
}

/// The search for the classes that hold one of these ops, or without any, for every class.
struct Holding(Option<Vec<Name>>);

impl Searcher<Term, Context<'_>> for Holding {
    fn search_eclass_with_limit(
        &self,
        _: &EGraph<'_>,
        eclass: Id,
        _: usize,
    ) -> Option<SearchMatches<'_, Term>> {
        Some(SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn search_with_limit(&self, egraph: &EGraph<'_>, limit: usize) -> Vec<SearchMatches<'_, Term>> {
        let holders = |op: &Name| egraph.classes_for_op(&egraph.analysis.head(op)?);
        let mut classes: Vec<Id> = match &self.0 {
            Some(ops) => ops.iter().filter_map(holders).flatten().collect(),
            None => egraph.classes().map(|class| class.id).collect(),
        };
        classes.sort_unstable();
        classes.dedup();
        classes
            .into_iter()
            .filter_map(|class| self.search_eclass_with_limit(egraph, class, limit))
            .collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

/// One YAML rule, applied to a class that holds the root op of one of its patterns.
struct Run {
    index: usize,
    rule: Arc<Compiled>,
}

impl Applier<Term, Context<'_>> for Run {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        egraph.analysis.oracle.poll();
        let mut changed = Vec::new();
        for (which, pattern) in self.rule.patterns.iter().enumerate() {
            for found in (Matcher { egraph, is_lenient: self.rule.rule.rounding }).matches(
                pattern,
                class,
                &Match::default(),
            ) {
                let is_full = egraph.total_size() > egraph.analysis.progress.node_limit;
                if is_full
                    || !egraph.analysis.progress.tried.insert((
                        self.index,
                        which,
                        found.terms.clone(),
                    ))
                {
                    continue;
                }
                let Some(replacement) = self.rule.replacement(egraph, class, &found).transpose()
                else {
                    continue;
                };
                let made = replacement.and_then(|(graph, operands)| {
                    add_graph(egraph, &graph, &operands, Maker::Rule(self.index))
                });
                if made.is_ok() {
                    egraph.analysis.progress.fitted.insert(self.index);
                }
                if made.as_ref().is_ok_and(|&made| egraph.union(class, made)) {
                    changed.push(class);
                } else if made.is_ok() && !self.rule.rule.always {
                    continue;
                }
                let failure = made.err().map(|error| error.message);
                egraph.analysis.progress.applications.push(Application {
                    rule: self.index,
                    class,
                    matched: found.terms[0],
                    failure,
                });
            }
        }
        changed
    }
}

/// The rewrite that puts each variant that an op proposes beside that op.
struct Propose;

impl Applier<Term, Context<'_>> for Propose {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        let mut changed = Vec::new();
        for term in egraph[class].nodes.clone().iter().filter(|term| term.variant == Variant::Fresh)
        {
            let context = &egraph.analysis;
            let (mut offered, proposals) = (
                FxHashSet::default(),
                context.oracle.proposals(&context.births[term.birth as usize].meaning),
            );
            // A value that is read twice is offered only the first time.
            for proposal in proposals
                .iter()
                .filter(|proposal| offered.insert(term.children[proposal.variant.operand()]))
            {
                changed.extend(
                    add_variant(egraph, class, term, proposal.variant.clone()).then_some(class),
                );
            }
        }
        changed
    }
}

/// Adds every proposed variant.
pub(crate) fn propose(egraph: EGraph<'_>) -> EGraph<'_> {
    run(egraph, Rewrite::new("propose", Holding(None), Propose).ok().as_slice(), 1, usize::MAX).0
}
