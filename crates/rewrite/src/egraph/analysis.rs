//! What is known of each term and each class.

use std::sync::Arc;

use egg::{Analysis, DidMerge, Id};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tuck_ir::{Name, Op, OpKind, Type, Value, Variant};
use tuck_ops::{Meaning, Oracle};
use typed_index_collections::TiVec;

use super::log::RuleLog;
use super::term::{Children, Term};
use crate::ids::{OpId, OpNameId, RuleId, TermId};

pub(crate) type EGraph<'a> = egg::EGraph<Term, GraphAnalysis<'a>>;

/// What put a term in the e-graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AddedBy {
    /// It is this node of the graph.
    Source(Value),
    /// It is part of the body of this node.
    Body(Value),
    /// It is part of a replacement of this rule.
    Rule(RuleId),
    /// It carries a layout from one kernel to the next.
    Layout,
    /// It is a chain, or a view that one needs.
    Chain,
}

impl AddedBy {
    /// The rule, if one added the term.
    pub(crate) fn rule(self) -> Option<RuleId> {
        match self {
            Self::Rule(rule) => Some(rule),
            Self::Source(_) | Self::Body(_) | Self::Layout | Self::Chain => None,
        }
    }

    /// The node of the graph that the term is, or is a part of.
    pub(crate) fn value(self) -> Option<Value> {
        match self {
            Self::Source(value) | Self::Body(value) => Some(value),
            Self::Rule(_) | Self::Layout | Self::Chain => None,
        }
    }
}

/// What is known of a term.
pub(crate) struct TermFacts {
    pub(crate) added_by: AddedBy,
    pub(crate) meaning: Arc<Meaning>,
    /// Its operands when it was added. Some of those classes may have been merged since.
    pub(crate) children: Children,
    /// Whether it can be computed from weights, before any run.
    pub(crate) is_static: bool,
}

/// What is known of a class.
#[derive(Clone, Debug)]
pub(crate) struct ClassFacts {
    pub(crate) ty: Type,
    /// The op that gives its value, if it is a constant.
    pub(crate) constant: Option<Op>,
    /// Whether some term of it is static.
    pub(crate) is_static: bool,
    /// Whether it has several readers, so that a lazy weight derived from it would not replace it.
    pub(super) is_reused: bool,
    /// How many ops of the graph read it, and one more if it is returned. It is at least 1.
    pub(crate) readers: usize,
    pub(crate) oldest_term: TermId,
}

/// egg's analysis, with the tables that terms refer to.
pub(crate) struct GraphAnalysis<'a> {
    pub(crate) oracle: &'a dyn Oracle,
    pub(crate) terms: TiVec<TermId, TermFacts>,
    pub(crate) log: RuleLog,
    ops: IndexSet<Op, FxBuildHasher>,
    op_names: FxHashMap<Name, OpNameId>,
    /// The facts of the term that is being added. See [`add_with_facts`].
    pending: Option<ClassFacts>,
}

impl<'a> GraphAnalysis<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle) -> Self {
        Self {
            oracle,
            terms: TiVec::new(),
            log: RuleLog::default(),
            ops: IndexSet::default(),
            op_names: FxHashMap::default(),
            pending: None,
        }
    }

    /// The number of an op's name, if some term has that op.
    pub(crate) fn op_name(&self, name: &str) -> Option<OpNameId> {
        self.op_names.get(name).copied()
    }

    /// The names of the ops that some term has, in no particular order.
    pub(crate) fn op_names(&self) -> impl Iterator<Item = &Name> {
        self.op_names.keys()
    }

    /// Records the facts of a new term, and gives the term. It is not in the e-graph yet.
    pub(super) fn new_term(&mut self, facts: TermFacts) -> Term {
        let op = &facts.meaning.op;
        let next_name = OpNameId::from(self.op_names.len());
        let op_name = match op.kind() {
            OpKind::Named { name, .. } => {
                Some(*self.op_names.entry(name.clone()).or_insert(next_name))
            }
            _ => None,
        };
        let (position, _) = self.ops.insert_full(op.clone());
        let children = facts.children.clone();
        let id = self.terms.push_and_get_key(facts);
        Term {
            id,
            op_name,
            op: OpId::from(position),
            unique: None,
            variant: Variant::Fresh,
            children,
        }
    }
}

/// Adds a term in a new class with these facts, or finds the class that has it.
///
/// egg asks the analysis for the facts, but gives it only the term. So they are left for it to
/// find.
pub(super) fn add_with_facts(egraph: &mut EGraph<'_>, term: Term, facts: ClassFacts) -> Id {
    egraph.analysis.pending = Some(facts);
    let class = egraph.add(term);
    egraph.analysis.pending = None;
    class
}

impl Analysis<Term> for GraphAnalysis<'_> {
    type Data = ClassFacts;

    fn make(egraph: &mut egg::EGraph<Term, Self>, _: &Term, class: Id) -> ClassFacts {
        // egg also asks again about old terms after a merge, whose facts stay as they were.
        egraph.analysis.pending.take().unwrap_or_else(|| egraph[class].data.clone())
    }

    fn merge(&mut self, kept: &mut ClassFacts, other: ClassFacts) -> DidMerge {
        debug_assert_eq!(kept.ty, other.ty, "only forms of one type are ever joined");
        kept.constant = kept.constant.take().or(other.constant);
        kept.is_static |= other.is_static;
        kept.is_reused |= other.is_reused;
        // One of the two is most often computed from the other, so a sum would count too many.
        kept.readers = kept.readers.max(other.readers);
        kept.oldest_term = kept.oldest_term.min(other.oldest_term);
        // No fact of a class depends on its operands once it is made, so no reader needs to know.
        DidMerge(false, false)
    }
}
