//! A saturated e-graph, indexed for extraction: its classes in rank order, each with the forms that
//! it may take.

use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tuck_ir::{Diagnostic, Graph, Value, Variant};
use tuck_ops::Meaning;

use crate::egraph::{EGraph, Maker};
use crate::saturate::{Application, RuleSet};

/// What a form costs. The fields are compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    pub(crate) flops: i128,
    pub(crate) ops: i64,
    /// Ops on weights alone, which no run pays for.
    derivations: i64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            flops: self.flops + other.flops,
            ops: self.ops + other.ops,
            derivations: self.derivations + other.derivations,
        };
    }
}

impl SubAssign for Cost {
    fn sub_assign(&mut self, other: Self) {
        *self += Self { flops: -other.flops, ops: -other.ops, derivations: -other.derivations };
    }
}

/// One way to compute a class, with the variants that the e-graph holds for it.
pub(crate) struct Form {
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) operands: SmallVec<[usize; 3]>,
    pub(crate) variants: SmallVec<[Variant; 2]>,
    pub(crate) cost: Cost,
    pub(crate) maker: Maker,
    birth: u32,
}

pub(crate) struct Class {
    /// Oldest first. Each reads only classes that come before this one.
    pub(crate) forms: Vec<Form>,
    /// The values of the graph that it stands for.
    pub(crate) sources: SmallVec<[Value; 1]>,
}

pub(crate) struct Choices<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) rules: &'a RuleSet<'a>,
    pub(crate) classes: Vec<Class>,
    pub(crate) class_of: Vec<usize>,
    /// The classes that must be computed: the outputs and the side effects.
    pub(crate) roots: Vec<usize>,
    /// Each match of a value of the graph, with its class. The form that it matched may be no
    /// choice any more.
    applications: Vec<(usize, Value, Application)>,
}

/// The classes in rank order. A class may read only those of lower rank, so no choice of forms has
/// a cycle.
///
/// A step of the graph ranks by its position. Any other class ranks just above the operands of its
/// first term, which keeps weights below every step, so that a rule may move one to an earlier op.
/// What a rule that always wins has made ranks as low as it can, so that a later step can't put it
/// out of reach.
fn ranked(egraph: &EGraph<'_>, rules: &RuleSet<'_>) -> Vec<((usize, usize), Id)> {
    let mut by_age: Vec<_> = egraph.classes().map(|class| (class.data.eldest, class.id)).collect();
    by_age.sort_unstable();
    let mut ranks: FxHashMap<Id, (usize, usize)> = FxHashMap::default();
    let births = &egraph.analysis.births;
    let above = |ranks: &FxHashMap<Id, (usize, usize)>, birth: u32| {
        let operands =
            births[birth as usize].children.iter().map(|&child| ranks[&egraph.find(child)]);
        operands.map(|rank| (rank.0, rank.1 + 1)).max()
    };
    for (eldest, class) in by_age {
        let (birth, above) = (&births[eldest as usize], above(&ranks, eldest));
        let rank = match (birth.maker, above) {
            (Maker::Source(value), Some(_)) if !birth.is_static => (value.index() + 1, 0),
            _ => above.unwrap_or_default(),
        };
        ranks.insert(class, rank);
    }
    let terms = egraph.classes().flat_map(|class| class.iter().map(|term| (term.birth, class.id)));
    let mut forced: Vec<_> = terms
        .filter(|term| matches!(births[term.0 as usize].maker, Maker::Rule(rule) if rules.always_wins(rule)))
        .collect();
    forced.sort_unstable();
    for (birth, class) in forced {
        ranks.insert(class, above(&ranks, birth).unwrap_or_default().min(ranks[&class]));
    }
    let mut ranked: Vec<_> = ranks.into_iter().map(|(class, rank)| (rank, class)).collect();
    ranked.sort_unstable();
    ranked
}

impl<'a> Choices<'a> {
    /// Indexes the e-graph of `graph`, leaving out forms that `admits` refuses.
    pub(crate) fn new(
        mut egraph: EGraph<'_>,
        graph: &'a Graph,
        ids: &[Id],
        rules: &'a RuleSet<'a>,
        admits: impl Fn(&Meaning) -> bool,
    ) -> Self {
        let applications = std::mem::take(&mut egraph.analysis.progress.applications);
        let births = &egraph.analysis.births;
        let ranked = ranked(&egraph, rules);
        let is_forced = |application: &&Application| {
            application.failure.is_none() && rules.always_wins(application.rule)
        };
        let displaced: FxHashSet<u32> =
            applications.iter().filter(is_forced).map(|it| it.matched).collect();
        let position: FxHashMap<Id, usize> =
            ranked.iter().enumerate().map(|(position, ranked)| (ranked.1, position)).collect();
        let index = |id: Id| position[&egraph.find(id)];
        let mut classes = Vec::with_capacity(ranked.len());
        for (own, &(_, id)) in ranked.iter().enumerate() {
            let terms = &egraph[id].nodes;
            let usable = terms.iter().filter(|term| {
                term.variant == Variant::Fresh
                    && term.children.iter().all(|&child| index(child) < own)
            });
            let form = |term: &crate::egraph::Term| {
                let birth = &births[term.birth as usize];
                let cost = match (birth.meaning.op.is_source(), birth.is_static) {
                    (true, _) => Cost::default(),
                    (_, true) => Cost { derivations: 1, ..Cost::default() },
                    _ => Cost { flops: birth.meaning.flops.into(), ops: 1, derivations: 0 },
                };
                let variants = terms
                    .iter()
                    .filter(|other| other.is_variant_of(term))
                    .map(|other| other.variant.clone());
                let operands = term.children.iter().map(|&child| index(child)).collect();
                Form {
                    meaning: birth.meaning.clone(),
                    operands,
                    variants: variants.collect(),
                    cost,
                    maker: birth.maker,
                    birth: term.birth,
                }
            };
            let mut forms: Vec<Form> = usable.map(form).collect();
            forms.sort_by_key(|form| form.birth);
            if forms.iter().any(|form| admits(&form.meaning)) {
                forms.retain(|form| admits(&form.meaning));
            }
            // An op of the source that will be written out gives way along with its body.
            let stays = |form: &Form| {
                !displaced.contains(&form.birth)
                    && (form.meaning.inlined().is_none() || matches!(form.maker, Maker::Rule(_)))
            };
            if forms.iter().any(|form| displaced.contains(&form.birth)) && forms.iter().any(stays) {
                forms.retain(stays);
            }
            classes.push(Class { forms, sources: SmallVec::new() });
        }
        let class_of: Vec<usize> = ids.iter().map(|&id| index(id)).collect();
        graph.values().for_each(|value| classes[class_of[value]].sources.push(value));
        let library = egraph.analysis.oracle.library();
        let effects = graph.values().filter(|&value| library.has_effects(&graph[value].op));
        let roots = graph
            .outputs
            .iter()
            .map(|output| output.value)
            .chain(effects)
            .map(|value| class_of[value])
            .collect();
        let of_value = |application: Application| match births[application.matched as usize].maker {
            Maker::Source(value) | Maker::Body(value) => {
                Some((index(application.class), value, application))
            }
            _ => None,
        };
        let applications = applications.into_iter().filter_map(of_value).collect();
        Self { graph, rules, classes, class_of, roots, applications }
    }

    /// A decision for each rule that matched a value of the graph and lost. `chosen` gives a
    /// class's form, if it is still computed, and `why` says what the chosen form is better at.
    pub(crate) fn lost_matches<'f>(
        &'f self,
        chosen: impl Fn(usize) -> Option<&'f Form>,
        why: &str,
    ) -> Vec<Diagnostic> {
        let mut seen = FxHashSet::default();
        let lost = |&(class, value, ref application): &(usize, Value, Application)| {
            let (form, rule) = (chosen(class)?, application.rule);
            let reason = match (&application.failure, form.maker) {
                (_, Maker::Rule(winner)) if winner == rule => return None,
                (Some(failure), _) => format!("its replacement is ill-typed there: {failure}"),
                (None, Maker::Rule(winner)) => {
                    format!("the form of `{}` {why}", self.rules.name(winner))
                }
                (None, _) if form.birth == application.matched => {
                    format!("the form as written {why}")
                }
                _ => return None,
            };
            let name = &self.graph[value].name;
            seen.insert((rule, value)).then(|| {
                Diagnostic::note(
                    "rule-lost",
                    format!("`{}` matched `{name}`, but lost: {reason}", self.rules.name(rule)),
                )
                .at_value(name, "the match")
                .at(self.rules.compiled[rule].rule.site.field("name"), "the rule")
            })
        };
        self.applications.iter().filter_map(lost).collect()
    }
}
