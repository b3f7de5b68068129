//! Fusion: ops that can run as one kernel become one node.
//!
//! Groups grow backwards from their results. An op joins the group of its readers if they are all
//! in one, the group stays a kernel, and that neither repeats arithmetic nor keeps more tensors
//! alive together.
//!
//! A group should end at a narrow value, of 8 bits or of f16, and not at the wider floats on either
//! side of it. So each reader widens such a value for itself, and groups first stop there. Then
//! those that meet at one merge whole, or not at all.

use std::sync::Arc;

use tuck_ir::{
    Body, DType, Graph, Node, Op, OpKind, Operands, Origin, Plan, Provenance, StorageKind, Value,
    ValueMap,
};
use tuck_ops::{Checked, Kernel, Meaning, Oracle, prune, taken_names};
use tuck_plan::plain;

/// The most full-sized tensors that a kernel reads at once. Unfused, a chain needs no more.
const MAX_LARGE_OPERANDS: usize = 2;

/// Ops that will be one kernel.
#[derive(Clone, Default)]
struct Group {
    members: Operands,
    /// The steps of its members' kernels.
    steps: usize,
    /// The elements that it works through, which are more than its result's if it reduces.
    domain: usize,
    reduces: bool,
    accumulates: bool,
}

struct Fuser<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    /// The most members of a group.
    max_ops: usize,
    users: ValueMap<Operands>,
    meanings: ValueMap<Arc<Meaning>>,
    /// For each value, the result of its group.
    roots: Vec<Value>,
    /// For each result, its group.
    groups: Vec<Group>,
    /// For each value, the elements that a reduction on the way to it went through.
    reduced_from: Vec<usize>,
    /// For each value, whether it is a matmul or a conv, or could be in the epilogue of one.
    follows_head: Vec<bool>,
}

/// The graph with bodies written out, and then kernels of up to `max_ops` ops formed.
pub fn fuse(oracle: &dyn Oracle, graph: &Graph, max_ops: usize) -> Checked<Graph> {
    let (mut plan, max_ops) = (plain(oracle, graph)?, max_ops.min(Body::MAX_STEPS));
    if plan.graph.nodes.iter().any(|node| is_narrow(node.ty.dtype)) {
        plan = plain(oracle, &Fuser::new(oracle, &plan, max_ops)?.widened_for_each_reader())?;
    }
    let (mut fuser, returned) = (Fuser::new(oracle, &plan, max_ops)?, plan.graph.returned());
    let inner = plan.graph.values().rev().filter(|value| !returned[*value]);
    let (narrow, wide): (Vec<_>, Vec<_>) =
        inner.partition(|&value| is_narrow(plan.graph[value].ty.dtype));
    for value in wide.into_iter().chain(narrow) {
        let users = &fuser.users[value];
        if let Some(root) = users.first().map(|first| fuser.roots[*first])
            && users
                .iter()
                .all(|&user| fuser.roots[user] == root && fuser.reads_elementwise(user, value))
            && let Some(group) = fuser.joined(value, root)
        {
            let own = std::mem::take(&mut fuser.groups[value]);
            own.members.iter().for_each(|member| fuser.roots[*member] = root);
            fuser.groups[root] = group;
        }
    }
    Ok(prune(oracle, &fuser.finish()).graph)
}

fn is_narrow(dtype: DType) -> bool {
    dtype.is_byte() || dtype == DType::F16
}

/// Whether a value is floats that are an elementwise function of a narrower value, and of nothing
/// else as large.
fn widens(meaning: &Meaning) -> bool {
    let mut large = meaning.operands.iter().filter(|ty| ty.elements() == meaning.result.elements());
    meaning.kernel.as_ref().is_some_and(|kernel| kernel.head().is_none() && !kernel.reduces())
        && meaning.result.dtype.is_float()
        && large.next().is_some_and(|ty| is_narrow(ty.dtype) && ty.dtype != meaning.result.dtype)
        && large.next().is_none()
}

impl<'a> Fuser<'a> {
    fn new(oracle: &'a dyn Oracle, plan: &'a Plan, max_ops: usize) -> Checked<Self> {
        let (graph, meanings, users) =
            (&plan.graph, oracle.meanings(&plan.graph)?, plan.graph.users());
        let (mut groups, mut reduced_from, mut follows_head) =
            (Vec::new(), Vec::<usize>::new(), Vec::<bool>::new());
        for ((value, node), meaning) in graph.iter().zip(&meanings) {
            let alone = |kernel: &Kernel| Group {
                members: [value][..].into(),
                steps: kernel.steps.len(),
                domain: kernel.domain.iter().product(),
                reduces: kernel.reduces(),
                accumulates: meaning.accumulates(),
            };
            let group = meaning.kernel.as_ref().map(alone).unwrap_or_default();
            let is_formula = meaning.kernel.is_some() && !meaning.accumulates();
            let inherited = node
                .operands
                .iter()
                .filter(|&&operand| graph[operand].ty.shape == node.ty.shape)
                .map(|operand| reduced_from[*operand]);
            reduced_from.push(if is_formula {
                inherited.fold(group.domain, usize::max)
            } else {
                0
            });
            let leads = |operand: &Value| follows_head[*operand] && users[*operand].len() == 1;
            let is_link = is_formula && !group.reduces && !widens(meaning);
            follows_head.push(meaning.accumulates() || is_link && node.operands.iter().any(leads));
            groups.push(group);
        }
        let roots = graph.values().collect();
        Ok(Self {
            oracle,
            plan,
            max_ops,
            users,
            meanings,
            roots,
            groups,
            reduced_from,
            follows_head,
        })
    }

    fn is_fusable(&self, value: Value) -> bool {
        let meaning = &self.meanings[value];
        meaning.kernel.is_some()
            && !meaning.is_pinned
            && (self.plan.kind(value) == StorageKind::Arena || self.plan.is_update(value))
            && matches!(meaning.op.kind(), OpKind::Named { .. })
    }

    /// A matmul or a conv needs its operands in memory.
    fn reads_elementwise(&self, user: Value, value: Value) -> bool {
        let (node, kernel) = (&self.plan.graph[user], self.meanings[user].kernel.as_ref());
        let is_for_head =
            |position: usize| kernel.is_some_and(|kernel| kernel.head_reads(position));
        self.is_fusable(user)
            && !(0..node.operands.len())
                .any(|position| node.operands[position] == value && is_for_head(position))
    }

    /// The graph in which each reader that a widening could fuse with has a copy of its own.
    fn widened_for_each_reader(&self) -> Graph {
        let (source, mut graph, mut moved) =
            (&self.plan.graph, Graph::default(), Vec::<Value>::new());
        let (mut names, returned) = (taken_names(source), source.returned());
        for (reader, node) in source.iter() {
            let mut operands: Operands =
                node.operands.iter().map(|operand| moved[*operand]).collect();
            for &value in &node.operands {
                let (shared, users) = (moved[value], &self.users[value]);
                let fuses = |user: &Value| self.reads_elementwise(*user, value);
                // The first reader keeps the value, unless it is needed in memory.
                let keeps = || users[0] == reader && !returned[value] && users.iter().all(fuses);
                if widens(&self.meanings[value])
                    && self.is_fusable(value)
                    && operands.contains(&shared)
                    && fuses(&reader)
                    && !keeps()
                {
                    let (name, origin) = (
                        names.fresh(&source[value].name),
                        source[value].stood_for_by(Provenance::Fuse),
                    );
                    operands
                        .iter_mut()
                        .filter(|read| **read == shared)
                        .for_each(|read| *read = Value::at(graph.nodes.len()));
                    graph.nodes.push(Node { name, origin, ..graph[shared].clone() });
                }
            }
            moved.push(Value::at(graph.nodes.len()));
            graph.nodes.push(Node { operands, ..node.clone() });
        }
        graph.outputs =
            source.outputs.iter().map(|output| output.moved_to(moved[output.value])).collect();
        prune(self.oracle, &graph).graph
    }

    /// The one tensor that a value is an elementwise function of, and how many ops must join the
    /// group to reach it.
    fn source(&self, value: Value) -> (Value, usize) {
        let only_operand = |&value: &Value| {
            let mut operands = self.plan.graph[value]
                .operands
                .iter()
                .filter(|&&operand| self.plan.kind(operand) == StorageKind::Arena);
            let is_link = self.is_fusable(value)
                && !self.meanings[value].accumulates()
                && self.users[value].len() == 1;
            operands
                .next()
                .copied()
                .filter(|&first| is_link && operands.all(|&other| other == first))
        };
        std::iter::successors(Some(value), only_operand)
            .zip(0..Body::MAX_STEPS)
            .last()
            .unwrap_or((value, 0))
    }

    /// The group of `root` with that of `value`, if that is a kernel, and worth having.
    fn joined(&self, value: Value, root: Value) -> Option<Group> {
        let (graph, own, others) = (&self.plan.graph, &self.groups[value], &self.groups[root]);
        let members = others.members.iter().chain(&own.members).copied().collect();
        let mut group = Group {
            members,
            steps: own.steps + others.steps,
            domain: own.domain.max(others.domain),
            reduces: own.reduces || others.reduces,
            accumulates: own.accumulates || others.accumulates,
        };
        // An add does more good after its matmul, which then needs no buffer, than before a norm.
        if !self.is_fusable(value)
            || graph[value].origin.placement != graph[root].origin.placement
            || group.members.len() > self.max_ops
            || group.steps > Kernel::MAX_STEPS
            || group.reduces && self.follows_head[value]
        {
            return None;
        }
        // An elementwise op of the result's shape always keeps a kernel one. Of any other, the op
        // must be asked.
        if group.reduces || own.accumulates || graph[value].ty.shape != graph[root].ty.shape {
            let (op, operands) = self.carve(root, &group.members)?;
            let types: Vec<_> = operands.iter().map(|&operand| graph[operand].ty.clone()).collect();
            group.domain =
                self.oracle.shape(&op, &types).ok()?.kernel.as_ref()?.domain.iter().product();
        }
        // A smaller value would be computed again for each element that it is broadcast to, unless
        // it is a row's.
        let is_once =
            graph[value].ty.elements() == group.domain || self.reduced_from[value] == group.domain;
        (is_once && self.large_operands(&group) <= MAX_LARGE_OPERANDS).then_some(group)
    }

    /// How many full-sized tensors a group reads at once. A matmul's or a conv's own result counts
    /// as one. So do operands with one source, if the group has room for the ops between.
    fn large_operands(&self, group: &Group) -> usize {
        let (graph, mut large) = (&self.plan.graph, Operands::new());
        for &member in &group.members {
            let is_large = |operand: &Value| {
                graph[*operand].ty.elements() == group.domain
                    && self.plan.kind(*operand) == StorageKind::Arena
            };
            let outside = graph[member]
                .operands
                .iter()
                .copied()
                .filter(|operand| is_large(operand) && !group.members.contains(operand));
            large.extend(outside.filter(|&operand| self.reads_elementwise(member, operand)));
        }
        large.sort_unstable();
        large.dedup();
        let (sources, links): (Operands, Vec<usize>) =
            large.iter().map(|&operand| self.source(operand)).unzip();
        if group.members.len() + links.iter().sum::<usize>() <= self.max_ops {
            large = sources;
        }
        large.extend(
            group.members.iter().copied().filter(|member| self.meanings[*member].accumulates()),
        );
        large.sort_unstable();
        large.dedup();
        large.len()
    }

    fn carve(&self, root: Value, members: &[Value]) -> Option<(Op, Vec<Value>)> {
        Body::carve(&self.plan.graph, root, |value| members.contains(&value))
            .map(|(body, operands)| (OpKind::Fused(body).into(), operands))
    }

    fn finish(self) -> Graph {
        let mut graph = self.plan.graph.clone();
        for ((root, node), group) in
            self.plan.graph.iter().zip(&self.groups).filter(|(_, group)| group.members.len() > 1)
        {
            let Some((op, operands)) = self.carve(root, &group.members) else { continue };
            let sources = group
                .members
                .iter()
                .rev()
                .flat_map(|&member| self.plan.graph[member].known_as())
                .filter(|name| **name != node.name);
            let origin = Origin {
                sources: sources.cloned().collect(),
                by: node.origin.by.clone().or_else(|| Some(Provenance::Fuse)),
                placement: node.origin.placement,
            };
            graph.nodes[root] = Node { op, operands: operands.into(), origin, ..node.clone() };
        }
        graph
    }
}
