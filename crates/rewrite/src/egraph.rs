//! The e-graph's language and analysis, and the way in from a graph.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use egg::{Analysis, DidMerge, Id, Language};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tuck_ir::{Graph, Limit, Name, Op, OpKind, Type, Value, Variant};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_plan::Sharing;

pub(crate) type EGraph<'a> = egg::EGraph<Term, Context<'a>>;
pub(crate) type Children = SmallVec<[Id; 3]>;

/// An e-node: an op, in one of its variants, on some classes.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    /// The op's name as a number, which egg indexes classes by. It is 0 for an op without one.
    head: u32,
    /// The op's position in [`Context::ops`].
    pub(crate) op: u32,
    /// Not 0 in a node that must never merge with another.
    serial: u32,
    pub(crate) variant: Variant,
    pub(crate) children: Children,
    /// Its position in [`Context::births`], which takes no part in equality.
    pub(crate) birth: u32,
}

impl Term {
    fn key(&self) -> (u32, u32, u32, &Variant, &[Id]) {
        (self.head, self.op, self.serial, &self.variant, &self.children)
    }

    /// Whether a rule may match it. A rule's form would merge a deliberate duplicate with its
    /// original.
    pub(crate) fn is_matchable(&self) -> bool {
        self.serial == 0 && self.variant == Variant::Fresh
    }

    /// Whether this is one of the variants of a fresh term.
    pub(crate) fn is_variant_of(&self, fresh: &Self) -> bool {
        self.variant != Variant::Fresh && self.birth == fresh.birth
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Term {}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Language for Term {
    type Discriminant = u32;

    fn discriminant(&self) -> u32 {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        self.head == other.head
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

/// What put a term in the e-graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Maker {
    /// It is this node of the graph.
    Source(Value),
    /// It is part of the body of this node.
    Body(Value),
    /// The rule at this position made it.
    Rule(usize),
}

/// What is known of a term.
pub(crate) struct Birth {
    pub(crate) maker: Maker,
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) children: Children,
    /// Whether it can be computed before any run.
    pub(crate) is_static: bool,
}

/// What is known of a class.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub(crate) ty: Type,
    pub(crate) constant: Option<Op>,
    pub(crate) is_static: bool,
    /// Whether deriving a weight from it would hold that weight twice.
    is_shared: bool,
    /// The birth of its first term.
    pub(crate) eldest: u32,
}

/// The analysis, and the tables that terms refer to.
pub(crate) struct Context<'a> {
    pub(crate) oracle: &'a dyn Oracle,
    pub(crate) ops: IndexSet<Op, FxBuildHasher>,
    pub(crate) births: Vec<Birth>,
    heads: FxHashMap<Name, u32>,
    pub(crate) progress: crate::saturate::Progress,
    /// The facts of the term being added.
    pending: Option<Facts>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(oracle: &'a dyn Oracle) -> Self {
        Self {
            oracle,
            ops: IndexSet::default(),
            births: Vec::new(),
            heads: FxHashMap::default(),
            progress: Default::default(),
            pending: None,
        }
    }

    pub(crate) fn head(&self, name: &str) -> Option<u32> {
        self.heads.get(name).copied()
    }
}

impl Analysis<Term> for Context<'_> {
    type Data = Facts;

    fn make(egraph: &mut egg::EGraph<Term, Self>, _: &Term, id: Id) -> Facts {
        egraph.analysis.pending.take().unwrap_or_else(|| egraph[id].data.clone())
    }

    fn merge(&mut self, kept: &mut Facts, other: Facts) -> DidMerge {
        debug_assert_eq!(kept.ty, other.ty, "only forms of one type are ever joined");
        kept.constant = kept.constant.take().or(other.constant);
        kept.is_static |= other.is_static;
        kept.is_shared |= other.is_shared;
        kept.eldest = kept.eldest.min(other.eldest);
        // No fact of a class depends on its operands once it is made.
        DidMerge(false, false)
    }
}

/// Whether a new term may be taken for an equal one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Identity {
    Shared,
    /// It stays apart from an equal term.
    Unique,
    /// It stays as it is written, and no rule matches it. An op that is placed on tiles is.
    Sealed,
}

/// Adds an op on some classes, or finds the class that has it.
fn add(
    egraph: &mut EGraph<'_>,
    meaning: Arc<Meaning>,
    children: Children,
    maker: Maker,
    identity: Identity,
) -> Id {
    let operands = || children.iter().map(|&child| &egraph[child].data);
    let is_view = meaning.is_view();
    let replaced = operands().filter(|facts| !facts.is_shared).map(|facts| facts.ty.bytes()).sum();
    let is_static = *meaning.op.kind() != OpKind::Input
        && operands().all(|facts| facts.is_static)
        && (is_view || meaning.op.is_source() || Sharing::may_derive(&meaning, replaced));
    let facts = Facts {
        ty: meaning.result.clone(),
        constant: meaning.op.constant().map(|_| meaning.op.clone()),
        is_static,
        is_shared: is_view && operands().any(|facts| facts.is_shared),
        eldest: egraph.analysis.births.len() as u32,
    };
    let context = &mut egraph.analysis;
    let next_head = context.heads.len() as u32 + 1;
    let head = match meaning.op.kind() {
        OpKind::Named { name, .. } => *context.heads.entry(name.clone()).or_insert(next_head),
        _ => 0,
    };
    let (op, birth) =
        (context.ops.insert_full(meaning.op.clone()).0 as u32, context.births.len() as u32);
    let mut term = Term { head, op, serial: 0, variant: Variant::Fresh, children, birth };
    let is_alone = meaning.op.is_parameter()
        || meaning.fetches(0)
        || meaning.spills()
        || meaning.gathers_shards()
        || context.oracle.library().has_effects(&meaning.op);
    if is_alone
        || identity == Identity::Sealed
        || identity == Identity::Unique && egraph.lookup(&mut term).is_some()
    {
        term.serial = birth + 1;
    }
    egraph.analysis.births.push(Birth {
        maker,
        meaning,
        children: term.children.clone(),
        is_static,
    });
    egraph.analysis.pending = Some(facts);
    let class = egraph.add(term);
    egraph.analysis.pending = None;
    class
}

/// Adds a variant of a term to its class.
///
/// It names that term and doesn't list the operands again, or a concat would take the square of its
/// parts.
pub(crate) fn add_variant(
    egraph: &mut EGraph<'_>,
    class: Id,
    term: &Term,
    variant: Variant,
) -> bool {
    egraph.analysis.pending = Some(egraph[class].data.clone());
    let added =
        egraph.add(Term { variant, serial: term.birth + 1, children: Children::new(), ..*term });
    egraph.analysis.pending = None;
    egraph.union(class, added)
}

/// Adds the nodes of a graph whose parameters are `operands`, and gives the class of its one
/// output.
///
/// A body that is not one kernel is written out too, so this recurses as deep as ops are defined.
pub(crate) fn add_graph(
    egraph: &mut EGraph<'_>,
    graph: &Graph,
    operands: &[Id],
    maker: Maker,
) -> Checked<Id> {
    let mut classes = operands.to_vec();
    for (value, node) in graph.iter().skip(operands.len()) {
        let children: Children = node.operands.iter().map(|operand| classes[*operand]).collect();
        let meaning = folded(egraph, egraph.analysis.oracle.meaning(graph, value)?, &children);
        let children = if meaning.op.is_source() { Children::new() } else { children };
        let class = add(egraph, meaning.clone(), children.clone(), maker, Identity::Shared);
        if let Some(body) = meaning.inlined() {
            let inner = add_graph(egraph, body, &children, maker)?;
            egraph.union(class, inner);
        }
        classes.push(class);
    }
    Ok(classes[graph.outputs[0].value])
}

/// The op as a constant, if it makes one element from constants. Conditions can then read its
/// value.
fn folded(egraph: &EGraph<'_>, meaning: Arc<Meaning>, children: &[Id]) -> Arc<Meaning> {
    let oracle = egraph.analysis.oracle;
    let constant = |&child: &Id| egraph[child].data.constant.as_ref()?.constant().cloned();
    let operands: Option<Vec<_>> = children.iter().map(constant).collect();
    let is_small =
        meaning.result.elements() == 1 && meaning.flops <= Limit::FOLDING_WORK.most as u64;
    let operands =
        operands.filter(|operands| !operands.is_empty() && !meaning.is_pinned && is_small);
    let tensor =
        operands.and_then(|operands| tuck_eval::apply(oracle, &meaning.op, &operands).ok());
    tensor.and_then(|tensor| oracle.shape(&tensor.into(), &[]).ok()).unwrap_or(meaning)
}

/// The e-graph of a graph, and each value's class.
///
/// Equal nodes merge if they may `share`. A body that is not one kernel, or that `opens`, joins its
/// op's class.
pub(crate) fn load<'a>(
    oracle: &'a dyn Oracle,
    graph: &Graph,
    share: bool,
    opens: impl Fn(&Op) -> bool,
) -> Checked<(EGraph<'a>, Vec<Id>)> {
    let (mut egraph, mut classes) =
        (EGraph::new(Context::new(oracle)), Vec::<Id>::with_capacity(graph.nodes.len()));
    let meanings = oracle.meanings(graph)?;
    let (sharing, updated) = (Sharing::of(graph, &meanings), graph.updated());
    let children = |classes: &[Id], value: Value| {
        graph[value].operands.iter().map(|operand| classes[*operand]).collect::<Children>()
    };
    for (value, meaning) in graph.values().zip(&meanings) {
        let identity = match graph[value].origin.placement {
            Some(_) => Identity::Sealed,
            None if share => Identity::Shared,
            None => Identity::Unique,
        };
        let class = add(
            &mut egraph,
            meaning.clone(),
            children(&classes, value),
            Maker::Source(value),
            identity,
        );
        egraph[class].data.is_shared |= sharing.is_shared(value);
        egraph[class].data.is_static &= !updated[value];
        classes.push(class);
    }
    for (value, meaning) in graph.values().zip(&meanings) {
        let may_open = !meaning.is_part()
            && !meaning.is_pinned
            && egraph[classes[value]].iter().all(Term::is_matchable);
        if let Some(body) =
            meaning.inlined().or(meaning.body().filter(|_| may_open && opens(&meaning.op)))
        {
            let inner =
                add_graph(&mut egraph, body, &children(&classes, value), Maker::Body(value))?;
            egraph.union(classes[value], inner);
        }
    }
    egraph.rebuild();
    Ok((egraph, classes))
}
