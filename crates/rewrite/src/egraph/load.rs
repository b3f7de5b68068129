//! Adding graphs to the e-graph: the one that a pass is given, bodies of ops, and replacements.

use std::sync::Arc;

use egg::Id;
use smallvec::SmallVec;
use tuck_ir::{Graph, Limit, OpKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Library, Meaning, Oracle};
use tuck_plan::{WeightReuse, may_be_lazy, repacked_weights};
use tuck_segment::Content;

use super::analysis::{AddedBy, ClassFacts, EGraph, GraphAnalysis, TermFacts, add_with_facts};
use super::clock::rebuild;
use super::log::ENode;
use super::term::{Children, Term};

/// What becomes of nodes that have the same op and the same operands.
#[derive(Clone, Copy)]
pub(crate) enum Duplicates {
    /// They are one class, and so are computed once.
    Merge,
    /// They stay apart, since an earlier pass may have chosen to rematerialise the value.
    Keep,
}

/// The e-graph of a graph.
pub(crate) struct Loaded<'a> {
    pub(crate) egraph: EGraph<'a>,
    /// The class of each value of the graph.
    pub(crate) classes: ValueMap<Id>,
}

/// Whether a new term may be taken for an equal one.
#[derive(Clone, Copy)]
enum Identity {
    /// It may.
    Shared,
    /// It may not, but later terms may be taken for it if it is the first of its kind.
    UniqueIfRepeated,
    /// It stays as it is written, and no rule matches it.
    Unique,
}

/// Loads a segment into a new e-graph.
///
/// An op's body joins the op's class as another form if it is not one kernel, or if the caller
/// `wants_body_of` that node.
pub(crate) fn load<'a>(
    oracle: &'a dyn Oracle,
    segment: &Content,
    duplicates: Duplicates,
    wants_body_of: impl Fn(Value) -> bool,
) -> Checked<Loaded<'a>> {
    let graph = segment.graph();
    let meanings = oracle.meanings(graph)?;
    let reuse = WeightReuse::of(graph, &meanings, segment.shared_weights());
    let is_updated = graph.updated();
    let readers = reader_counts(graph);
    let mut egraph = EGraph::new(GraphAnalysis::new(oracle));

    let mut classes = ValueMap::<Id>::with_capacity(graph.nodes.len());
    for (value, node) in graph.iter() {
        let identity = match duplicates {
            // Where an op lies is no part of its term, so a placed op equals no other.
            _ if node.origin.placement.is_some() => Identity::Unique,
            Duplicates::Merge => Identity::Shared,
            Duplicates::Keep => Identity::UniqueIfRepeated,
        };
        let meaning = meanings[value].clone();
        let children = children_of(graph, &classes, value);
        let class = add_term(
            &mut egraph,
            meaning,
            children,
            &Variant::Fresh,
            AddedBy::Source(value),
            identity,
            reuse.is_repacked(value),
        );
        egraph[class].data.is_reused |= reuse.is_reused(value);
        egraph[class].data.readers = readers[value].max(egraph[class].data.readers);
        egraph[class].data.is_static &= !is_updated[value];
        classes.push(class);
    }

    // Bodies come after all the nodes, so that each class's oldest form is the one as written.
    for (value, meaning) in meanings.iter_enumerated() {
        let Some(body) = meaning.body() else { continue };
        let class = classes[value];
        let may_be_opened = !meaning.is_part()
            && !meaning.is_sealed()
            && egraph[class].iter().all(Term::is_matchable);
        if meaning.inlined().is_some() || (may_be_opened && wants_body_of(value)) {
            let operands = children_of(graph, &classes, value);
            let added =
                add_graph(&mut egraph, body, &operands, &Variant::Fresh, AddedBy::Body(value))?;
            egraph.union(class, added.outputs[0]);
        }
    }

    rebuild(&mut egraph);
    Ok(Loaded { egraph, classes })
}

fn reader_counts(graph: &Graph) -> ValueMap<usize> {
    let users = graph.users();
    let is_returned = graph.returned();
    graph.values().map(|value| users[value].len() + usize::from(is_returned[value])).collect()
}

/// A graph that has been added to an e-graph.
pub(crate) struct Added {
    /// The class of each of its outputs.
    pub(crate) outputs: SmallVec<[Id; 1]>,
    /// Its ops, and those of the bodies that were added with them.
    pub(crate) nodes: Vec<ENode>,
}

/// Adds the nodes of a graph whose parameters are `operands`. The op of its first output is added
/// only in this `variant`.
///
/// A body that is not one kernel is added too, so this recurses as deep as ops are defined.
pub(crate) fn add_graph(
    egraph: &mut EGraph<'_>,
    graph: &Graph,
    operands: &[Id],
    variant: &Variant,
    added_by: AddedBy,
) -> Checked<Added> {
    let oracle = egraph.analysis.oracle;
    let meanings = graph.values().map(|value| oracle.meaning(graph, value));
    let meanings = meanings.collect::<Checked<ValueMap<_>>>()?;
    let is_repacked = repacked_weights(graph, &meanings);

    let mut nodes = Vec::new();
    let mut classes: ValueMap<Id> = operands.iter().copied().collect();
    for value in graph.values().skip(operands.len()) {
        let mut meaning = meanings[value].clone();
        let mut children = children_of(graph, &classes, value);
        let variant = if value == graph.outputs[0].value { variant } else { &Variant::Fresh };
        if *variant == Variant::Fresh
            && let Some(constant) = fold_scalar(egraph, &meaning, &children)
        {
            meaning = constant;
            children.clear();
        }

        let term = egraph.analysis.terms.next_key();
        let class = add_term(
            egraph,
            meaning.clone(),
            children.clone(),
            variant,
            added_by,
            Identity::Shared,
            is_repacked[value],
        );
        if !meaning.op.is_source() {
            nodes.push(ENode { class, term });
        }
        if let Some(body) = meaning.inlined() {
            let added = add_graph(egraph, body, &children, &Variant::Fresh, added_by)?;
            egraph.union(class, added.outputs[0]);
            nodes.extend(added.nodes);
        }
        classes.push(class);
    }
    let outputs = graph.outputs.iter().map(|output| classes[output.value]).collect();
    Ok(Added { outputs, nodes })
}

fn children_of(graph: &Graph, classes: &ValueMap<Id>, value: Value) -> Children {
    graph[value].operands.iter().map(|&operand| classes[operand]).collect()
}

/// The op as a constant, if it makes one element from constants. The conditions of rules can then
/// read its value.
fn fold_scalar(egraph: &EGraph<'_>, meaning: &Meaning, children: &[Id]) -> Option<Arc<Meaning>> {
    let is_cheap = meaning.flops <= Limit::FOLDING_WORK.most as u64;
    let may_fold = is_cheap && !meaning.is_pinned && !meaning.is_bounded();
    if meaning.result.elements() != 1 || !may_fold || children.is_empty() {
        return None;
    }

    let constant = |&child: &Id| egraph[child].data.constant.as_ref()?.constant().cloned();
    let operands = children.iter().map(constant).collect::<Option<Vec<_>>>()?;
    let oracle = egraph.analysis.oracle;
    let tensor = tuck_eval::apply(oracle, &meaning.op, &operands).ok()?;
    oracle.shape(&tensor.into(), &[]).ok()
}

/// Adds an op on some classes, or finds the class that has it.
fn add_term(
    egraph: &mut EGraph<'_>,
    meaning: Arc<Meaning>,
    children: Children,
    variant: &Variant,
    added_by: AddedBy,
    identity: Identity,
    is_repacked: bool,
) -> Id {
    let class_facts = facts_of_new_class(egraph, &meaning, &children, is_repacked);
    let is_never_shared = is_never_shared(egraph.analysis.oracle.library(), &meaning);
    let is_static = class_facts.is_static;
    let mut term = egraph.analysis.new_term(TermFacts { added_by, meaning, children, is_static });
    term.variant = variant.clone();

    let is_unique = match identity {
        _ if is_never_shared => true,
        Identity::Unique => true,
        Identity::UniqueIfRepeated => egraph.lookup(&mut term).is_some(),
        Identity::Shared => false,
    };
    if is_unique {
        term.unique = Some(term.id);
    }
    add_with_facts(egraph, term, class_facts)
}

/// The facts of a class that holds just the next term to be added.
fn facts_of_new_class(
    egraph: &EGraph<'_>,
    meaning: &Meaning,
    children: &[Id],
    is_repacked: bool,
) -> ClassFacts {
    let operands = || children.iter().map(|&child| &egraph[child].data);
    let is_view = meaning.is_view();
    let replaced_bytes = operands().filter(|it| !it.is_reused).map(|it| it.ty.bytes()).sum();
    let is_static = *meaning.op.kind() != OpKind::Input
        && operands().all(|operand| operand.is_static)
        && (is_view || meaning.op.is_source() || may_be_lazy(meaning, replaced_bytes, is_repacked));
    ClassFacts {
        ty: meaning.result.clone(),
        constant: meaning.op.constant().map(|_| meaning.op.clone()),
        is_static,
        is_reused: is_view && operands().any(|operand| operand.is_reused),
        readers: 1,
        oldest_term: egraph.analysis.terms.next_key(),
    }
}

/// Whether two nodes with this op must stay apart even on the same operands. Parameters and side
/// effects are not equal at all, and a transfer is repeated so as not to keep its result.
pub(crate) fn is_never_shared(library: &Library, meaning: &Meaning) -> bool {
    meaning.op.is_parameter()
        || meaning.fetches(0)
        || meaning.spills()
        || meaning.gathers_shards()
        || library.has_effects(&meaning.op)
}
