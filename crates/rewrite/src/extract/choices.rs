//! A finished e-graph as tables: its classes in rank order, each with the forms that it may take.

use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tuck_ir::{Graph, Type, Value, ValueMap, Variant};
use tuck_ops::{Meaning, OpCost, Oracle};
use typed_index_collections::TiVec;

use super::history::History;
use super::rank::ranked_classes;
use super::variants::{is_twin, variants_of};
use crate::egraph::{AddedBy, EGraph, Loaded, Term, TermFacts};
use crate::ids::{ClassId, FormId, TermId};
use crate::rules::RuleSet;

/// What some forms cost, or a change in that. The fields are compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FormCost {
    /// Ops that a rule which always wins has replaced.
    displaced: i64,
    /// The arithmetic, or what kernels declare in its place, in parts of an [`OpCost`].
    pub(super) work: i128,
    /// Views that change the order of the axes, where there are kernels to choose layouts for.
    conversions: i64,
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
            Self { work: term.meaning.cost().parts(), ops: 1, ..Self::default() }
        }
    }

    /// A copy costs one operation for each element.
    pub(super) fn of_copy(ty: &Type) -> Self {
        let work = OpCost::of_arithmetic(ty.elements() as u64).parts();
        Self { work, ops: 1, ..Self::default() }
    }

    pub(super) fn of_conversion() -> Self {
        Self { conversions: 1, ..Self::default() }
    }

    pub(super) fn is_displaced(self) -> bool {
        self.displaced > 0
    }

    pub(super) fn is_paid_by_runs(self) -> bool {
        self.ops > 0
    }
}

impl AddAssign for FormCost {
    fn add_assign(&mut self, other: Self) {
        self.displaced += other.displaced;
        self.work += other.work;
        self.conversions += other.conversions;
        self.ops += other.ops;
        self.static_ops += other.static_ops;
    }
}

impl SubAssign for FormCost {
    fn sub_assign(&mut self, other: Self) {
        self.displaced -= other.displaced;
        self.work -= other.work;
        self.conversions -= other.conversions;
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
    /// Whether it reads a later class, so that to choose it may close a cycle.
    pub(crate) reads_later: bool,
    pub(crate) added_by: AddedBy,
    pub(super) cost: FormCost,
    pub(super) term: TermId,
}

/// Forms that all give the same value.
pub(crate) struct Class {
    /// Oldest first, then the twins, and then any that read later classes. The first is neither.
    pub(crate) forms: TiVec<FormId, Form>,
    /// The values of the graph that it stands for, in order.
    pub(super) values: SmallVec<[Value; 1]>,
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
    pub(super) history: History,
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
        Self::gather(loaded, graph, rules, is_preferred, false)
    }

    /// The choices in the e-graph of `graph`, even those that read later classes.
    pub(crate) fn with_cycles(loaded: Loaded<'a>, graph: &'a Graph, rules: &'a RuleSet) -> Self {
        Self::gather(loaded, graph, rules, |_| true, true)
    }

    /// Whether some form is a kernel of the target's.
    pub(crate) fn has_kernels(&self) -> bool {
        let mut forms = self.classes.iter().flat_map(|class| &class.forms);
        forms.any(|form| form.meaning.target_kernel.is_some())
    }

    fn gather(
        loaded: Loaded<'a>,
        graph: &'a Graph,
        rules: &'a RuleSet,
        is_preferred: impl Fn(&Meaning) -> bool,
        keeps_cycles: bool,
    ) -> Self {
        let egraph = loaded.egraph;
        let oracle = egraph.analysis.oracle;
        let ranked: TiVec<ClassId, Id> = ranked_classes(&egraph, rules).into();
        let numbering = ClassNumbering {
            egraph: &egraph,
            ids: ranked.iter_enumerated().map(|(class, &id)| (id, class)).collect(),
        };
        let history = History::of(&egraph, rules, &|id| numbering.class(id));

        let effects = graph.values().filter(|&it| oracle.library().has_effects(&graph[it].op));
        let mut effects: Vec<ClassId> =
            effects.map(|it| numbering.class(loaded.classes[it])).collect();
        effects.sort_unstable();

        let mut classes = TiVec::<ClassId, Class>::with_capacity(ranked.len());
        for (class, &id) in ranked.iter_enumerated() {
            // What a form reads is computed before it, and no side effect may be brought forward.
            let next_effect = effects.get(effects.partition_point(|&effect| effect <= class));
            let may_read = |operand: ClassId| {
                let may_be_later = keeps_cycles && next_effect.is_none_or(|&it| operand < it);
                operand < class || (may_be_later && operand != class)
            };
            let mut forms = numbering.forms(id, may_read);
            let mut cyclic: Vec<Form> = forms.extract_if(.., |form| form.reads_later).collect();
            let twins: Vec<Form> = forms.extract_if(.., |form| form.is_twin).collect();
            retain_if_any(&mut forms, |form| is_preferred(&form.meaning));
            remove_displaced(&mut forms, &history.displaced);
            cyclic.retain(|form| !history.displaced.contains(&form.term));
            forms.extend(twins);
            forms.extend(cyclic);
            classes.push(Class { forms: forms.into(), values: SmallVec::new() });
        }

        let class_of: ValueMap<_> = loaded.classes.iter().map(|&id| numbering.class(id)).collect();
        for (value, &class) in class_of.iter_enumerated() {
            classes[class].values.push(value);
        }

        let mut roots: Vec<_> = graph.outputs.iter().map(|output| class_of[output.value]).collect();
        roots.extend(effects);
        Self { oracle, graph, rules, classes, class_of, roots, history }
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

    /// The forms of a class whose operands all pass a test, oldest first.
    fn forms(&self, id: Id, may_read: impl Fn(ClassId) -> bool) -> Vec<Form> {
        let class = self.class(id);
        let terms = &self.egraph[id].nodes;
        let is_usable = |term: &&Term| {
            (term.is_fresh() || is_twin(term, terms))
                && term.children.iter().all(|&child| may_read(self.class(child)))
        };
        let mut forms: Vec<Form> =
            terms.iter().filter(is_usable).map(|term| self.form(class, term, terms)).collect();
        forms.sort_by_key(|form| form.term);
        forms
    }

    fn form(&self, class: ClassId, term: &Term, siblings: &[Term]) -> Form {
        let facts = &self.egraph.analysis.terms[term.id];
        Form {
            meaning: facts.meaning.clone(),
            operands: term.children.iter().map(|&child| self.class(child)).collect(),
            variants: variants_of(term, siblings),
            is_twin: !term.is_fresh(),
            reads_later: term.children.iter().any(|&child| self.class(child) > class),
            added_by: facts.added_by,
            cost: FormCost::of(facts),
            term: term.id,
        }
    }
}

/// Removes the forms that a rule which always wins has replaced. If that would leave none, they
/// stay as a last resort.
fn remove_displaced(forms: &mut Vec<Form>, displaced: &FxHashSet<TermId>) {
    if !forms.iter().any(|form| displaced.contains(&form.term)) {
        return;
    }
    for form in forms.iter_mut() {
        // An op of the source that will be written out would bring the displaced term back.
        let is_written_out = form.meaning.inlined().is_some() && form.added_by.rule().is_none();
        form.cost.displaced = (displaced.contains(&form.term) || is_written_out).into();
    }
    retain_if_any(forms, |form| form.cost.displaced == 0);
}

/// Keeps the forms that pass a test, unless that would leave none.
fn retain_if_any(forms: &mut Vec<Form>, keeps: impl Fn(&Form) -> bool) {
    if forms.iter().any(&keeps) {
        forms.retain(keeps);
    }
}
