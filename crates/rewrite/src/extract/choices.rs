//! A finished e-graph as tables: its classes in rank order, each with the forms that it may take.

use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tuck_ir::{Graph, Value, ValueMap, Variant};
use tuck_ops::{Meaning, Oracle};
use typed_index_collections::TiVec;

use super::rank::ranked_classes;
use super::variants::{is_twin, variants_of};
use crate::egraph::{AddedBy, Application, EGraph, Loaded, Term, TermFacts};
use crate::ids::{ClassId, FormId, TermId};
use crate::rules::RuleSet;

/// What some forms cost, or a change in that. The fields are compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FormCost {
    pub(super) flops: i128,
    ops: i64,
    /// Ops on weights alone, which no run pays for.
    static_ops: i64,
}

impl FormCost {
    fn of(term: &TermFacts) -> Self {
        if term.meaning.op.is_source() {
            Self::default()
        } else if term.is_static {
            Self { static_ops: 1, ..Self::default() }
        } else {
            Self { flops: term.meaning.flops.into(), ops: 1, static_ops: 0 }
        }
    }
}

impl AddAssign for FormCost {
    fn add_assign(&mut self, other: Self) {
        self.flops += other.flops;
        self.ops += other.ops;
        self.static_ops += other.static_ops;
    }
}

impl SubAssign for FormCost {
    fn sub_assign(&mut self, other: Self) {
        self.flops -= other.flops;
        self.ops -= other.ops;
        self.static_ops -= other.static_ops;
    }
}

/// One way to compute a class.
pub(crate) struct Form {
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) operands: SmallVec<[ClassId; 3]>,
    /// The in-place variants that the e-graph holds for it.
    pub(crate) variants: SmallVec<[Variant; 2]>,
    /// Whether it may be taken only with all of those variants.
    pub(crate) is_twin: bool,
    pub(crate) added_by: AddedBy,
    pub(super) cost: FormCost,
    pub(super) term: TermId,
}

/// Forms that all give the same value.
pub(crate) struct Class {
    /// Oldest first, and twins last. At least one is no twin. Each reads only classes that come before this one.
    pub(crate) forms: TiVec<FormId, Form>,
    /// The values of the graph that it stands for, in order.
    pub(super) values: SmallVec<[Value; 1]>,
}

/// A match of a rule at a node of the graph, or in its body.
pub(super) struct SourceMatch {
    pub(super) value: Value,
    pub(super) class: ClassId,
    pub(super) application: Application,
}

/// All the graphs that an e-graph holds.
pub(crate) struct Choices<'a> {
    pub(super) oracle: &'a dyn Oracle,
    /// The graph that was loaded.
    pub(super) graph: &'a Graph,
    pub(super) rules: &'a RuleSet,
    pub(crate) classes: TiVec<ClassId, Class>,
    pub(super) class_of: ValueMap<ClassId>,
    /// The classes that must be computed: the outputs and the side effects.
    pub(super) roots: Vec<ClassId>,
    pub(super) matches: Vec<SourceMatch>,
}

impl<'a> Choices<'a> {
    /// The choices in the e-graph of `graph`. A class that has a form that `is_preferred` keeps no
    /// others.
    pub(crate) fn new(
        loaded: Loaded<'a>,
        graph: &'a Graph,
        rules: &'a RuleSet,
        is_preferred: impl Fn(&Meaning) -> bool,
    ) -> Self {
        let mut egraph = loaded.egraph;
        let applications = std::mem::take(&mut egraph.analysis.log.applications);
        let displaced = displaced_terms(&applications, rules);
        let ranked: TiVec<ClassId, Id> = ranked_classes(&egraph, rules).into();
        let numbering = ClassNumbering {
            egraph: &egraph,
            ids: ranked.iter_enumerated().map(|(class, &id)| (id, class)).collect(),
        };

        let mut classes = TiVec::<ClassId, Class>::with_capacity(ranked.len());
        for &id in &ranked {
            let mut forms = numbering.forms(id);
            let twins: Vec<Form> = forms.extract_if(.., |form| form.is_twin).collect();
            retain_if_any(&mut forms, |form| is_preferred(&form.meaning));
            remove_displaced(&mut forms, &displaced);
            forms.extend(twins);
            classes.push(Class { forms: forms.into(), values: SmallVec::new() });
        }

        let class_of: ValueMap<_> = loaded.classes.iter().map(|&id| numbering.class(id)).collect();
        for (value, &class) in class_of.iter_enumerated() {
            classes[class].values.push(value);
        }

        let oracle = egraph.analysis.oracle;
        let outputs = graph.outputs.iter().map(|output| output.value);
        let effects = graph.values().filter(|&it| oracle.library().has_effects(&graph[it].op));
        let roots = outputs.chain(effects).map(|value| class_of[value]).collect();

        let mut matches = Vec::new();
        for application in applications {
            if let Some(value) = egraph.analysis.terms[application.matched].added_by.value() {
                let class = numbering.class(application.class);
                matches.push(SourceMatch { value, class, application });
            }
        }
        Self { oracle, graph, rules, classes, class_of, roots, matches }
    }
}

/// Takes egg's ids of classes to their positions in rank order.
struct ClassNumbering<'e, 'a> {
    egraph: &'e EGraph<'a>,
    ids: FxHashMap<Id, ClassId>,
}

impl ClassNumbering<'_, '_> {
    fn class(&self, id: Id) -> ClassId {
        self.ids[&self.egraph.find(id)]
    }

    /// The forms of a class that read only classes of lower rank, oldest first.
    fn forms(&self, id: Id) -> Vec<Form> {
        let class = self.class(id);
        let terms = &self.egraph[id].nodes;
        let is_usable = |term: &&Term| {
            (term.is_fresh() || is_twin(term, terms))
                && term.children.iter().all(|&child| self.class(child) < class)
        };
        let mut forms: Vec<Form> =
            terms.iter().filter(is_usable).map(|term| self.form(term, terms)).collect();
        forms.sort_by_key(|form| form.term);
        forms
    }

    fn form(&self, term: &Term, siblings: &[Term]) -> Form {
        let facts = &self.egraph.analysis.terms[term.id];
        Form {
            meaning: facts.meaning.clone(),
            operands: term.children.iter().map(|&child| self.class(child)).collect(),
            variants: variants_of(term, siblings),
            is_twin: !term.is_fresh(),
            added_by: facts.added_by,
            cost: FormCost::of(facts),
            term: term.id,
        }
    }
}

/// The terms that were replaced by a rule that always wins.
fn displaced_terms(applications: &[Application], rules: &RuleSet) -> FxHashSet<TermId> {
    let is_forced = |it: &&Application| it.failure.is_none() && rules.always_wins(it.rule);
    applications.iter().filter(is_forced).map(|application| application.matched).collect()
}

fn remove_displaced(forms: &mut Vec<Form>, displaced: &FxHashSet<TermId>) {
    if !forms.iter().any(|form| displaced.contains(&form.term)) {
        return;
    }
    retain_if_any(forms, |form| {
        // An op of the source that will be written out would bring the displaced term back.
        let is_written_out = form.meaning.inlined().is_some() && form.added_by.rule().is_none();
        !displaced.contains(&form.term) && !is_written_out
    });
}

/// Keeps the forms that pass a test, unless that would leave none.
fn retain_if_any(forms: &mut Vec<Form>, keeps: impl Fn(&Form) -> bool) {
    if forms.iter().any(&keeps) {
        forms.retain(keeps);
    }
}
