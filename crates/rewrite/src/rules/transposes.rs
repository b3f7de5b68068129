//! Carrying a layout from one kernel to the next.
//!
//! A rule that selects a kernel wraps it in transposes, and says nothing of the ops between two
//! kernels. Once some rule has done that, two more rewrites run beside the pass's own:
//!
//! ```text
//! transpose(transpose(x, p), q)   =>   x, or one transpose of it
//! f(transpose(a, p), b)           =>   transpose(f(a, transpose(b, inverse of p)), p)
//! ```
//!
//! Then each value has a class for each layout, and extraction decides where the layout changes.
//! The second rewrite is for any elementwise `f`, which is why it can't be a rule in YAML. Ops with
//! axes among their attributes have theirs in `rules/layouts`.

use egg::{Applier, Id, PatternAst, Rewrite, Subst, Symbol};
use tuck_ir::{Op, Type, Variant};
use tuck_ops::{Builder, Checked, Kernel, Meaning, Primitive};

use crate::egraph::{
    AddedBy, ClassSearch, EGraph, ENode, GraphAnalysis, MatchKey, Move, Term, add_graph,
};
use crate::ids::TermId;

/// Both rewrites. They add nothing to an e-graph that has over `max_terms` terms.
pub(super) fn transpose_rewrite<'a>(max_terms: usize) -> Option<Rewrite<Term, GraphAnalysis<'a>>> {
    let search = ClassSearch::AllIf(|egraph| egraph.analysis.log.has_conversions);
    Rewrite::new("transposes", search, MoveTransposes { max_terms }).ok()
}

/// Whether the ops that a rule made are a kernel that needs another layout than its neighbours may
/// have: it comes with other steps, or it declares one.
pub(super) fn converts_layout(egraph: &EGraph<'_>, made: &[ENode]) -> bool {
    let facts = made.iter().map(|node| &egraph.analysis.terms[node.term]);
    let mut steps = facts.filter(|facts| !facts.is_static).map(|facts| &facts.meaning);
    let is_one_of_several = steps.clone().count() > 1;
    steps.any(|step| {
        let has_own_format = step.result_format().is_some_and(|format| !format.view.is_dense());
        step.is_external() && (is_one_of_several || has_own_format)
    })
}

struct MoveTransposes {
    max_terms: usize,
}

/// A term that is a transpose.
struct Transposed {
    term: TermId,
    operand: Id,
    perm: Vec<usize>,
}

impl Applier<Term, GraphAnalysis<'_>> for MoveTransposes {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        if egraph.total_size() > self.max_terms {
            return Vec::new();
        }
        // Classes come in the order of the graph, so one round takes a layout down a whole chain.
        let mut equals = cancel_transposes(egraph, class);
        equals.extend(move_elementwise_ops(egraph, class));
        equals.retain(|&equal| egraph.union(class, equal));
        equals
    }
}

/// Makes one transpose, or none, of each two in a class.
fn cancel_transposes(egraph: &mut EGraph<'_>, class: Id) -> Vec<Id> {
    let mut equals = Vec::new();
    for outer in transposes_in(egraph, class) {
        for inner in transposes_in(egraph, outer.operand) {
            if is_first_try(egraph, outer.term, inner.term) {
                let perm: Vec<usize> = outer.perm.iter().map(|&axis| inner.perm[axis]).collect();
                equals.extend(add_transpose(egraph, inner.operand, &perm).ok());
            }
        }
    }
    equals
}

/// Computes each elementwise op of a class in each layout that one of its operands has.
fn move_elementwise_ops(egraph: &mut EGraph<'_>, class: Id) -> Vec<Id> {
    let is_movable = |term: &&Term| {
        let facts = &egraph.analysis.terms[term.id];
        let is_original = facts.added_by != AddedBy::Layout;
        is_plain(term) && is_original && !facts.is_static && is_elementwise(&facts.meaning)
    };
    let terms: Vec<Term> = egraph[class].iter().filter(is_movable).cloned().collect();
    let rank = egraph[class].data.ty.rank();

    let mut equals = Vec::new();
    for term in &terms {
        for &operand in &term.children {
            if egraph[operand].data.is_static {
                continue;
            }
            for Transposed { term: inner, perm, .. } in transposes_in(egraph, operand) {
                if perm.len() == rank && is_first_try(egraph, term.id, inner) {
                    equals.extend(move_op(egraph, class, term, &perm).ok().flatten());
                }
            }
        }
    }
    equals
}

/// Adds the op of a term under a transpose by `perm`, if it means the same there.
fn move_op(egraph: &mut EGraph<'_>, class: Id, term: &Term, perm: &[usize]) -> Checked<Option<Id>> {
    let mut inverse = vec![0; perm.len()];
    for (axis, &old_axis) in perm.iter().enumerate() {
        inverse[old_axis] = axis;
    }
    let mut operands = Vec::new();
    for &operand in &term.children {
        operands.push(in_other_order(egraph, operand, &inverse)?);
    }

    // A body may look at its operands' shapes, and compute something else on other ones.
    let meaning = egraph.analysis.terms[term.id].meaning.clone();
    let types: Vec<Type> = operands.iter().map(|&it| egraph[it].data.ty.clone()).collect();
    let moved = egraph.analysis.oracle.shape(&meaning.op, &types)?;
    let shape = inverse.iter().map(|&axis| meaning.result.shape[axis]);
    let has_same_steps = moved.kernel.iter().zip(&meaning.kernel).any(|(a, b)| compute_alike(a, b));
    if !has_same_steps || !moved.result.shape.iter().copied().eq(shape) {
        return Ok(None);
    }

    let to = add_op(egraph, &meaning.op, &operands)?;
    let readers = egraph[class].data.readers.max(egraph[to.class].data.readers);
    egraph[to.class].data.readers = readers;
    egraph.analysis.note_made_from(&[to], term.id);
    egraph.analysis.log.moves.push(Move { from: ENode { class, term: term.id }, to });
    add_transpose(egraph, to.class, perm).map(Some)
}

/// An operand of an elementwise op, transposed so that it broadcasts as before.
fn in_other_order(egraph: &mut EGraph<'_>, mut operand: Id, perm: &[usize]) -> Checked<Id> {
    let ty = egraph[operand].data.ty.clone();
    if ty.elements() == 1 {
        return Ok(operand);
    }
    if ty.rank() < perm.len() {
        let shape = [&vec![1; perm.len() - ty.rank()], &ty.shape[..]].concat();
        operand =
            add_op(egraph, &Op::named("reshape", [("shape", shape.into())]), &[operand])?.class;
    }
    let is_undone = |it: &Transposed| perm.iter().map(|&axis| it.perm[axis]).is_sorted();
    let undone = transposes_in(egraph, operand).into_iter().filter(is_undone);
    let mut classes: Vec<Id> = undone.map(|transposed| transposed.operand).collect();
    classes.dedup();
    match classes[..] {
        [only] => Ok(only),
        // Two rules may each have a kernel for the operand. A transpose cancels with both of theirs,
        // which puts the kernels in one class, so that the op can read either.
        _ => add_transpose(egraph, operand, perm),
    }
}

fn is_plain(term: &Term) -> bool {
    term.is_fresh() && term.is_matchable()
}

fn is_elementwise(meaning: &Meaning) -> bool {
    let has_shard = meaning.operands.iter().any(Type::is_shard);
    let maps = |kernel: &Kernel| kernel.head().is_none() && !kernel.reduces();
    meaning.kernel.as_ref().is_some_and(maps)
        && !has_shard
        && !meaning.is_bounded()
        && !meaning.is_sealed()
        && !meaning.is_part()
}

fn compute_alike(a: &Kernel, b: &Kernel) -> bool {
    let mut pairs = a.steps.iter().zip(&b.steps);
    a.steps.len() == b.steps.len()
        && pairs
            .all(|(a, b)| a.work == b.work && a.operands == b.operands && a.ty.dtype == b.ty.dtype)
}

fn is_first_try(egraph: &mut EGraph<'_>, outer: TermId, inner: TermId) -> bool {
    egraph.analysis.log.tried.insert(MatchKey { rule: None, pattern: 0, terms: vec![outer, inner] })
}

fn transposes_in(egraph: &EGraph<'_>, class: Id) -> Vec<Transposed> {
    let mut transposes = Vec::new();
    for term in egraph[class].iter().filter(|term| is_plain(term)) {
        let meaning = &egraph.analysis.terms[term.id].meaning;
        if let Some(Primitive::Transpose(transpose)) = meaning.primitive()
            && !meaning.is_part()
        {
            let operand = egraph.find(term.children[0]);
            transposes.push(Transposed { term: term.id, operand, perm: transpose.perm.clone() });
        }
    }
    transposes
}

fn add_transpose(egraph: &mut EGraph<'_>, operand: Id, perm: &[usize]) -> Checked<Id> {
    if perm.is_sorted() {
        return Ok(operand);
    }
    let op = Op::named("transpose", [("perm", perm.iter().copied().collect())]);
    Ok(add_op(egraph, &op, &[operand])?.class)
}

fn add_op(egraph: &mut EGraph<'_>, op: &Op, operands: &[Id]) -> Checked<ENode> {
    let name = "x".into();
    let mut builder = Builder::new(egraph.analysis.oracle);
    let mut parameters = Vec::new();
    for &operand in operands {
        parameters.push(builder.input(&name, egraph[operand].data.ty.clone()));
    }
    let result = builder.add(op, &parameters)?;
    let graph = builder.finish([(name, result)]);
    let term = egraph.analysis.terms.next_key();
    let added = add_graph(egraph, &graph, operands, &Variant::Fresh, AddedBy::Layout)?;
    Ok(ENode { class: added.outputs[0], term })
}
