//! Fusion: ops that can run as one kernel become one node.
//!
//! Groups grow backwards from their results. An op joins the group of its readers if they are all in one,
//! the group stays a kernel, and that neither repeats arithmetic nor keeps more tensors alive together.

use std::sync::Arc;

use tuck_ir::{Body, Graph, Node, Op, OpKind, Operands, Origin, Plan, Value};
use tuck_ops::{Checked, Meaning, Oracle, prune};
use tuck_plan::plain;

/// The most full-sized tensors that a kernel reads at once. Unfused, a chain needs no more.
const MAX_LARGE_OPERANDS: usize = 2;

struct Fuser<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    users: &'a [Operands],
    meanings: Vec<Arc<Meaning>>,
    /// For each value, the result of its group.
    roots: Vec<Value>,
    /// For each group of several ops, its fused op and operands.
    fused: Vec<Option<(Arc<Meaning>, Vec<Value>)>>,
    /// For each value, the elements that a reduction on the way to it went through.
    reduced_from: Vec<usize>,
    /// For each value, whether it is a matmul or a conv, or could be in the epilogue of one.
    follows_head: Vec<bool>,
}

/// The graph with bodies written out, and then kernels of up to `max_ops` ops formed.
pub fn fuse(oracle: &dyn Oracle, graph: &Graph, max_ops: usize) -> Checked<Graph> {
    let plan = plain(oracle, graph)?;
    let (graph, meanings) = (&plan.graph, oracle.meanings(&plan.graph)?);
    let mut reduced_from: Vec<usize> = Vec::with_capacity(meanings.len());
    for (node, meaning) in graph.nodes.iter().zip(&meanings) {
        let inherited = node
            .operands
            .iter()
            .filter(|&&operand| graph[operand].ty.shape == node.ty.shape)
            .map(|operand| reduced_from[operand.index()]);
        let own = meaning
            .kernel
            .as_ref()
            .filter(|kernel| kernel.head().is_none())
            .map(|kernel| kernel.domain.iter().product::<usize>());
        reduced_from.push(own.map_or(0, |own| inherited.fold(own, usize::max)));
    }
    let (users, returned) = (graph.users(), graph.returned());
    let mut follows_head: Vec<bool> = Vec::with_capacity(meanings.len());
    for (node, meaning) in graph.nodes.iter().zip(&meanings) {
        let leads = |operand: &Value| follows_head[operand.index()] && users[operand.index()].len() == 1;
        let is_elementwise = meaning.kernel.as_ref().is_some_and(|kernel| !kernel.reduces());
        follows_head.push(meaning.accumulates() || is_elementwise && node.operands.iter().any(leads));
    }
    let mut fuser = Fuser {
        oracle,
        plan: &plan,
        users: &users,
        roots: graph.values().collect(),
        fused: vec![None; meanings.len()],
        meanings,
        reduced_from,
        follows_head,
    };
    for value in graph.values().rev().filter(|value| !returned[value.index()]) {
        if let Some(&first) = users[value.index()].first()
            && let root = fuser.roots[first.index()]
            && users[value.index()]
                .iter()
                .all(|&user| fuser.roots[user.index()] == root && fuser.reads_elementwise(user, value))
        {
            fuser.try_join(value, root, max_ops);
        }
    }
    Ok(prune(oracle, &fuser.finish()))
}

impl Fuser<'_> {
    fn is_fusable(&self, value: Value) -> bool {
        let meaning = &self.meanings[value.index()];
        meaning.kernel.is_some() && !self.plan.is_static(value) && matches!(meaning.op.kind(), OpKind::Named { .. })
    }

    /// A matmul or a conv needs its operands in memory.
    fn reads_elementwise(&self, user: Value, value: Value) -> bool {
        let (node, kernel) = (&self.plan.graph[user], self.meanings[user.index()].kernel.as_ref());
        let is_for_head = |position: usize| kernel.is_some_and(|kernel| kernel.head_reads(position));
        self.is_fusable(user)
            && !(0..node.operands.len()).any(|position| node.operands[position] == value && is_for_head(position))
    }

    /// The one tensor that a value is an elementwise function of. The ops between will join the group in turn.
    fn source(&self, value: Value) -> Value {
        let only_operand = |&value: &Value| {
            let mut operands = self.plan.graph[value].operands.iter().filter(|&&operand| !self.plan.is_static(operand));
            let is_link = self.is_fusable(value)
                && !self.meanings[value.index()].accumulates()
                && self.users[value.index()].len() == 1;
            operands.next().copied().filter(|&first| is_link && operands.all(|&other| other == first))
        };
        std::iter::successors(Some(value), only_operand).take(Body::MAX_STEPS).last().unwrap_or(value)
    }

    fn try_join(&mut self, value: Value, root: Value, max_ops: usize) -> Option<()> {
        let graph = &self.plan.graph;
        if !self.is_fusable(value) {
            return None;
        }
        let (body, operands) = Body::carve(graph, root, |other| other == value || self.roots[other.index()] == root)?;
        if body.steps().len() > max_ops {
            return None;
        }
        let types: Vec<_> = operands.iter().map(|&operand| graph[operand].ty.clone()).collect();
        let meaning = self.oracle.shape(&Op::from(OpKind::Fused(body)), &types).ok()?;
        // An add does more good after its matmul, which then needs no buffer, than before a norm.
        let kernel =
            meaning.kernel.as_ref().filter(|kernel| !(kernel.reduces() && self.follows_head[value.index()]))?;
        let domain: usize = kernel.domain.iter().product();
        let is_large = |&position: &usize| {
            types[position].elements() == domain
                && !self.plan.is_static(operands[position])
                && !kernel.head_reads(position)
        };
        let mut large: Vec<Value> =
            (0..operands.len()).filter(is_large).map(|position| self.source(operands[position])).collect();
        large.sort_unstable();
        large.dedup();
        // A smaller value would be computed again for each element that it is broadcast to, unless it is a row's.
        let is_once = graph[value].ty.elements() == domain || self.reduced_from[value.index()] == domain;
        (is_once && large.len() + usize::from(kernel.head().is_some()) <= MAX_LARGE_OPERANDS).then(|| {
            self.roots[value.index()] = root;
            self.fused[root.index()] = Some((meaning.clone(), operands));
        })
    }

    fn finish(self) -> Graph {
        let mut graph = self.plan.graph.clone();
        let mut sources = vec![Vec::new(); graph.nodes.len()];
        for (value, node) in self.plan.graph.iter() {
            let root = self.roots[value.index()];
            sources[root.index()].extend(node.known_as().skip(usize::from(root == value)).cloned());
        }
        for ((node, fused), sources) in graph.nodes.iter_mut().zip(self.fused).zip(sources) {
            if let Some((meaning, operands)) = fused {
                let origin =
                    Origin { sources: sources.into(), by: node.origin.by.take().or_else(|| Some("fuse".into())) };
                *node = Node { op: meaning.op.clone(), operands: operands.into(), origin, ..node.clone() };
            }
        }
        graph
    }
}
