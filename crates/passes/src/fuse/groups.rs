//! Growing the groups of ops that become kernels.

use tuck_ir::{Body, Graph, Node, Op, OpKind, Operands, Origin, Provenance, Value, ValueMap};
use tuck_ops::{Editor, Kernel, Meaning, Oracle};

use super::analysis::Fusability;

/// The most full-sized tensors that a kernel reads at once. Unfused, a run of ops needs no more.
const MAX_LARGE_OPERANDS: usize = 2;

/// Ops that will be one kernel. The group is known by its **root**, which computes its result.
#[derive(Default)]
struct FusionGroup {
    /// The root first.
    members: Operands,
    /// The steps of its members' kernels.
    steps: usize,
    /// How many elements it works through. If it reduces, that is more than its result has.
    domain: usize,
    reduces: bool,
    /// Whether it has a matmul or a conv, which is the kernel's **head**.
    has_head: bool,
}

impl FusionGroup {
    /// The group of one op. It is empty if the op is no kernel.
    fn alone(value: Value, meaning: &Meaning) -> Self {
        let Some(kernel) = &meaning.kernel else { return Self::default() };
        Self {
            members: Operands::from_slice(&[value]),
            steps: kernel.steps.len(),
            domain: kernel.domain.iter().product(),
            reduces: kernel.reduces(),
            has_head: meaning.accumulates(),
        }
    }

    fn union(&self, other: &Self) -> Self {
        Self {
            members: self.members.iter().chain(&other.members).copied().collect(),
            steps: self.steps + other.steps,
            domain: self.domain.max(other.domain),
            reduces: self.reduces || other.reduces,
            has_head: self.has_head || other.has_head,
        }
    }
}

/// A group as one op.
struct FusedOp {
    op: Op,
    operands: Vec<Value>,
}

/// A run of fusable ops that each read one tensor, and have one reader.
struct UnaryRun {
    /// The tensor that the run starts from.
    source: Value,
    length: usize,
}

/// The groups so far. At first each op is in one of its own.
pub(super) struct Fuser<'a> {
    oracle: &'a dyn Oracle,
    fusability: &'a Fusability<'a>,
    /// The most members of a group.
    max_ops: usize,
    /// For each value, the root of its group.
    roots: ValueMap<Value>,
    /// For each root, its group.
    groups: ValueMap<FusionGroup>,
    /// For each value, the most elements that a reduction on the way to it went through.
    reduced_from: ValueMap<usize>,
    /// For each value, whether it is a head, or could be in the epilogue of one.
    follows_head: ValueMap<bool>,
}

impl<'a> Fuser<'a> {
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        fusability: &'a Fusability<'a>,
        max_ops: usize,
    ) -> Self {
        let graph = fusability.graph();
        let mut groups = ValueMap::new();
        let mut reduced_from = graph.table(0);
        let mut follows_head = graph.table(false);
        for (value, node) in graph.iter() {
            let meaning = &fusability.meanings[value];
            let group = FusionGroup::alone(value, meaning);
            if group.has_head {
                follows_head[value] = true;
            } else if meaning.kernel.is_some() {
                let of_same_shape = node
                    .operands
                    .iter()
                    .filter(|&&operand| graph[operand].ty.shape == node.ty.shape);
                let inherited = of_same_shape.map(|&operand| reduced_from[operand]);
                reduced_from[value] = inherited.fold(group.domain, usize::max);

                let ends_epilogue = group.reduces || fusability.widens(value);
                let leads_here = |&operand: &Value| {
                    follows_head[operand] && fusability.users[operand].len() == 1
                };
                follows_head[value] = !ends_epilogue && node.operands.iter().any(leads_here);
            }
            groups.push(group);
        }
        let roots = graph.values().collect();
        Self { oracle, fusability, max_ops, roots, groups, reduced_from, follows_head }
    }

    /// Merges the group whose root is `value` into that of its readers, if that is possible and
    /// worth it.
    pub(super) fn try_to_join_readers(&mut self, value: Value) {
        let users = &self.fusability.users[value];
        let Some(&first_user) = users.first() else { return };
        let root = self.roots[first_user];
        let can_take_it = |&user: &Value| {
            self.roots[user] == root && self.fusability.reads_elementwise(user, value)
        };
        if !users.iter().all(can_take_it) {
            return;
        }
        let Some(merged) = self.merged(value, root) else { return };
        for member in std::mem::take(&mut self.groups[value]).members {
            self.roots[member] = root;
        }
        self.groups[root] = merged;
    }

    /// The group of `root` together with that of `value`, if that is a kernel worth having.
    fn merged(&self, value: Value, root: Value) -> Option<FusionGroup> {
        let graph = self.fusability.graph();
        if !self.fusability.is_fusable(value)
            || graph[value].origin.placement != graph[root].origin.placement
        {
            return None;
        }
        let mut group = self.groups[root].union(&self.groups[value]);
        if group.members.len() > self.max_ops || group.steps > Kernel::MAX_STEPS {
            return None;
        }
        // An add does more good after its matmul, which then needs no buffer, than before a norm.
        if group.reduces && self.follows_head[value] {
            return None;
        }

        // An elementwise op of the result's shape always leaves a kernel one. For any other, the
        // fused op must be asked.
        if group.reduces
            || self.groups[value].has_head
            || graph[value].ty.shape != graph[root].ty.shape
        {
            group.domain = self.domain_as_kernel(root, &group.members)?;
        }
        // A smaller value would be computed again for each element that it is broadcast to, unless
        // it is computed once for each row of a reduction.
        let is_computed_once =
            graph[value].ty.elements() == group.domain || self.reduced_from[value] == group.domain;
        (is_computed_once && self.count_large_operands(&group) <= MAX_LARGE_OPERANDS)
            .then_some(group)
    }

    /// How many elements these ops work through as one kernel, if they are one.
    fn domain_as_kernel(&self, root: Value, members: &[Value]) -> Option<usize> {
        let graph = self.fusability.graph();
        let FusedOp { op, operands } = self.fused_op(root, members)?;
        let types: Vec<_> = operands.iter().map(|&operand| graph[operand].ty.clone()).collect();
        let meaning = self.oracle.shape(&op, &types).ok()?;
        Some(meaning.kernel.as_ref()?.domain.iter().product())
    }

    /// How many full-sized tensors a group reads at once.
    fn count_large_operands(&self, group: &FusionGroup) -> usize {
        let fusability = self.fusability;
        let graph = fusability.graph();
        let mut large = Operands::new();
        for &member in &group.members {
            for &operand in &graph[member].operands {
                if graph[operand].ty.elements() == group.domain
                    && fusability.is_in_arena(operand)
                    && !group.members.contains(&operand)
                    && fusability.reads_elementwise(member, operand)
                {
                    large.push(operand);
                }
            }
        }
        large.sort_unstable();
        large.dedup();

        // Operands with the same source count as one, if the ops between have room to join too.
        let mut sources = Operands::new();
        let mut size_with_runs = group.members.len();
        for &operand in &large {
            let run = self.run_to(operand);
            sources.push(run.source);
            size_with_runs += run.length;
        }
        if size_with_runs <= self.max_ops {
            large = sources;
        }

        // A head's result counts too, since it would otherwise be an operand in memory.
        large.extend(
            group
                .members
                .iter()
                .copied()
                .filter(|&member| fusability.meanings[member].accumulates()),
        );
        large.sort_unstable();
        large.dedup();
        large.len()
    }

    /// The longest run that ends at this value, and that one kernel could hold.
    fn run_to(&self, value: Value) -> UnaryRun {
        let mut run = UnaryRun { source: value, length: 0 };
        while run.length + 1 < Body::MAX_STEPS
            && let Some(operand) = self.only_operand(run.source)
        {
            run = UnaryRun { source: operand, length: run.length + 1 };
        }
        run
    }

    /// The one tensor of the arena that a node reads, if the node could be a part of such a run.
    fn only_operand(&self, value: Value) -> Option<Value> {
        let fusability = self.fusability;
        let is_in_run = fusability.is_fusable(value)
            && !fusability.meanings[value].accumulates()
            && fusability.users[value].len() == 1;
        if !is_in_run {
            return None;
        }
        let operands = fusability.graph()[value].operands.iter().copied();
        let mut in_arena = operands.filter(|&operand| fusability.is_in_arena(operand));
        let first = in_arena.next()?;
        in_arena.all(|other| other == first).then_some(first)
    }

    fn fused_op(&self, root: Value, members: &[Value]) -> Option<FusedOp> {
        let (body, operands) =
            Body::carve(self.fusability.graph(), root, |value| members.contains(&value))?;
        Some(FusedOp { op: OpKind::Fused(body).into(), operands })
    }

    /// The graph with one node for each group.
    pub(super) fn finish(self) -> Graph {
        let graph = self.fusability.graph();
        let mut editor = Editor::new(self.oracle, graph);
        for (value, node) in graph.iter() {
            let members = &self.groups[value].members;
            if members.len() > 1
                && let Some(FusedOp { op, operands }) = self.fused_op(value, members)
            {
                let origin = fused_origin(graph, node, members);
                let operands = editor.moved().all(&operands);
                editor.replace(value, &Node { op, origin, ..node.clone() }, &operands);
            } else {
                // The other members of a group lose their readers, and are pruned.
                editor.keep(value);
            }
        }
        editor.finish_pruned().graph
    }
}

/// The origin of a fused node, which answers to the names of all its members.
fn fused_origin(graph: &Graph, root: &Node, members: &[Value]) -> Origin {
    let names = members.iter().rev().flat_map(|&member| graph[member].known_as());
    Origin {
        sources: names.filter(|&name| *name != root.name).cloned().collect(),
        by: root.origin.by.clone().or(Some(Provenance::Fuse)),
        placement: root.origin.placement,
    }
}
