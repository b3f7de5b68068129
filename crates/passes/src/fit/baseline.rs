//! The baseline: a measured plan without pieces, and the live ranges of its values.
//!
//! Every estimate asks the baseline what is alive where, and every edit starts from its graph. That
//! graph is in schedule order, so a value's position is also the time at which it is computed.
//!
//! A view has no bytes of its own. It keeps alive those of its **root**, which is the value at the
//! start of its chain of views. Any other value is its own root.

use std::sync::Arc;

use tuck_config::Costs;
use tuck_ir::{Diagnostic, Graph, OpKind, Operands, Plan, StorageKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Meaning, Oracle};

use super::cost::memory_time;
use super::problem::LoweredCandidate;

/// A measured plan, with what the estimates need to know of it.
pub(super) struct Baseline {
    pub(super) plan: Arc<Plan>,
    pub(super) users: ValueMap<Operands>,
    /// The bytes that are alive while each node runs, as measured.
    pub(super) live: ValueMap<usize>,
    /// The decisions that led to this graph.
    pub(super) notes: Vec<Diagnostic>,
    /// What things cost on the target.
    pub(super) costs: Costs,
    meanings: ValueMap<Arc<Meaning>>,
    ranges: LiveRanges,
    facts: ValueMap<NodeFacts>,
    /// For each time up to the end of the run, the bytes that earlier nodes leave alive. It counts
    /// values and not buffers, so it stays true when a split changes what is in place.
    carried: Vec<usize>,
}

/// What the estimates ask of a node millions of times.
struct NodeFacts {
    kind: StorageKind,
    does_work: bool,
    is_update: bool,
    dense_bytes: usize,
    held_bytes: usize,
}

impl NodeFacts {
    fn of(plan: &Plan, ranges: &LiveRanges, value: Value) -> Self {
        let kind = plan.kind(value);
        let dense_bytes = plan.graph[value].ty.bytes();
        let root_bytes = plan.graph[ranges.roots[value]].ty.bytes();
        Self {
            kind,
            does_work: plan.does_work(value),
            is_update: plan.is_update(value),
            dense_bytes,
            held_bytes: if kind == StorageKind::Arena { dense_bytes.min(root_bytes) } else { 0 },
        }
    }
}

/// How long each value is needed. A time equal to the number of nodes means the end of the run.
struct LiveRanges {
    roots: ValueMap<Value>,
    /// The time of the last node that reads each value itself.
    last_read: ValueMap<usize>,
    /// For each root, the time of the last node that reads it or a view of it.
    last_needed: ValueMap<usize>,
    /// For each root, whether the caller sees its bytes, which must then be in row-major order.
    is_row_major: ValueMap<bool>,
}

impl Baseline {
    /// The baseline of a candidate, which these decisions led to.
    pub(super) fn of(
        oracle: &dyn Oracle,
        lowered: &LoweredCandidate,
        notes: Vec<Diagnostic>,
        costs: Costs,
    ) -> Checked<Self> {
        let plan = &*lowered.plan;
        let users = plan.graph.users();
        let ranges = LiveRanges::of(lowered, &users);
        Ok(Self {
            plan: lowered.plan.clone(),
            users,
            live: live_bytes(lowered),
            notes,
            costs,
            meanings: oracle.meanings(&plan.graph)?,
            facts: plan.graph.values().map(|value| NodeFacts::of(plan, &ranges, value)).collect(),
            carried: ranges.carried_bytes(plan),
            ranges,
        })
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.plan.graph
    }

    pub(super) fn meaning(&self, value: Value) -> &Meaning {
        &self.meanings[value]
    }

    /// The value whose bytes this one is a view of, or else the value itself.
    pub(super) fn root(&self, value: Value) -> Value {
        self.ranges.roots[value]
    }

    pub(super) fn is_view(&self, value: Value) -> bool {
        self.root(value) != value
    }

    pub(super) fn is_in_arena(&self, value: Value) -> bool {
        self.facts[value].kind == StorageKind::Arena
    }

    pub(super) fn is_spilled(&self, value: Value) -> bool {
        self.facts[value].kind == StorageKind::Remote
    }

    pub(super) fn is_update(&self, value: Value) -> bool {
        self.facts[value].is_update
    }

    pub(super) fn does_work(&self, value: Value) -> bool {
        self.facts[value].does_work
    }

    /// The bytes of a value's type, wherever it lies.
    pub(super) fn dense_bytes(&self, value: Value) -> usize {
        self.facts[value].dense_bytes
    }

    /// Whether a value is a weight or is derived from weights, and no step writes it.
    pub(super) fn is_fixed_weight(&self, value: Value) -> bool {
        self.facts[value].kind == StorageKind::Weights && !self.is_update(value)
    }

    /// Whether a node loads its value into the arena from outside.
    pub(super) fn is_fetch(&self, value: Value) -> bool {
        self.meaning(value).fetches(0)
    }

    /// The bytes of the arena that a value keeps alive. A broadcast keeps only those of its root.
    pub(super) fn bytes(&self, value: Value) -> usize {
        self.facts[value].held_bytes
    }

    /// The bytes of the inputs that are read, or of the largest output. No edit can go below them.
    pub(super) fn port_bytes(&self) -> usize {
        let graph = self.graph();
        // A view may show only a part of an input, and the rest is then never alive.
        let is_read_whole = |input: Value| {
            let reads_all = |&user: &Value| self.meaning(user).flops > 0;
            self.users[input].iter().any(reads_all)
        };
        let inputs = graph.inputs().filter(|&(input, _)| is_read_whole(input));
        let inputs: usize = inputs.map(|(input, _)| self.bytes(input)).sum();
        let outputs = graph.outputs.iter().map(|output| self.bytes(output.value));
        outputs.fold(inputs, usize::max)
    }

    /// The most bytes that are alive at any node.
    pub(super) fn peak(&self) -> usize {
        self.live.iter().copied().max().unwrap_or(0)
    }

    /// The bytes that are alive just before a node runs.
    pub(super) fn carried_before(&self, node: Value) -> usize {
        self.carried[node.index()]
    }

    /// The bytes that are alive just after a node has run.
    pub(super) fn carried_after(&self, node: Value) -> usize {
        self.carried[node.index() + 1]
    }

    /// Whether the graph returns this very value.
    pub(super) fn is_output(&self, value: Value) -> bool {
        self.ranges.last_read[value] == self.graph().nodes.len()
    }

    /// Whether a later node than `node`, or the caller, reads this very value.
    pub(super) fn is_read_after(&self, value: Value, node: Value) -> bool {
        self.ranges.last_read[value] > node.index()
    }

    /// Whether every read of this very value is over before `node` runs.
    pub(super) fn is_dead_before(&self, value: Value, node: Value) -> bool {
        self.ranges.last_read[value] < node.index()
    }

    /// Whether a value's bytes are still needed after `node`, through any view.
    pub(super) fn outlives(&self, value: Value, node: Value) -> bool {
        self.ranges.last_needed[self.root(value)] > node.index()
    }

    /// Whether a value's bytes are still needed when the run is over.
    pub(super) fn outlives_run(&self, value: Value) -> bool {
        self.ranges.last_needed[self.root(value)] == self.graph().nodes.len()
    }

    /// Whether a range of this axis can be contiguous in memory. Only then can the value's bytes be
    /// taken or freed a piece at a time.
    pub(super) fn has_contiguous_pieces(&self, value: Value, axis: usize) -> bool {
        let shape = &self.graph()[value].ty.shape;
        let is_outermost = shape[..axis].iter().all(|&extent| extent == 1);
        // The planner can move another axis to the outside, unless the caller fixes the order. It
        // won't move the innermost one, which kernels need contiguous.
        let is_innermost = shape[axis + 1..].iter().all(|&extent| extent == 1);
        is_outermost || (!is_innermost && !self.ranges.is_row_major[self.root(value)])
    }

    /// Whether a concat after `node` holds the value in place, which settles the order of its axes.
    pub(super) fn is_concatenated_after(&self, value: Value, node: Value) -> bool {
        let holds_operands = |user: Value| matches!(self.plan[user].variant, Variant::Holds(_));
        self.users[value].iter().any(|&user| user > node && holds_operands(user))
    }

    /// The arithmetic of a run.
    pub(super) fn flops(&self) -> f64 {
        self.steps().map(|step| step.flops as f64).sum()
    }

    /// An estimate of the time of a run.
    pub(super) fn time(&self) -> f64 {
        let memory_time: f64 = self.steps().map(|step| memory_time(step, &self.costs)).sum();
        self.costs.least_run.get().max(self.compute_time() + memory_time)
    }

    /// The time of a run's arithmetic, and of its target kernels.
    pub(super) fn compute_time(&self) -> f64 {
        self.steps().map(|step| step.cost().as_f64()).sum()
    }

    /// What each node that does work means.
    fn steps(&self) -> impl Iterator<Item = &Meaning> {
        let steps = self.graph().values().filter(|&value| self.does_work(value));
        steps.map(|step| self.meaning(step))
    }
}

impl LiveRanges {
    fn of(lowered: &LoweredCandidate, users: &ValueMap<Operands>) -> Self {
        let plan = &*lowered.plan;
        let graph = &plan.graph;
        let end_of_run = graph.nodes.len();
        let returned = graph.returned();

        let mut ranges = Self {
            roots: graph.values().collect(),
            last_read: graph.table(0),
            last_needed: graph.table(0),
            is_row_major: graph.table(false),
        };
        for (value, node) in graph.iter() {
            if plan[value].variant == Variant::View {
                ranges.roots[value] = ranges.roots[node.operands[0]];
            }
            let last_user = users[value].last().copied().unwrap_or(value);
            let last_read = if returned[value] { end_of_run } else { last_user.index() };
            ranges.last_read[value] = last_read;

            let is_input = *node.op.kind() == OpKind::Input;
            let last_needed =
                if is_input && is_never_freed(lowered, value) { end_of_run } else { last_read };
            let root = ranges.roots[value];
            ranges.last_needed[root] = ranges.last_needed[root].max(last_needed);
            ranges.is_row_major[root] |= is_input || returned[value];
        }
        ranges
    }

    /// For each time, the bytes of the values that were computed before it and are still needed.
    fn carried_bytes(&self, plan: &Plan) -> Vec<usize> {
        let mut changes = vec![0i64; plan.graph.nodes.len() + 2];
        for (value, node) in plan.graph.iter() {
            if self.roots[value] == value && plan.kind(value) == StorageKind::Arena {
                let bytes = node.ty.bytes() as i64;
                changes[value.index() + 1] += bytes;
                changes[self.last_needed[value] + 1] -= bytes;
            }
        }

        let mut carried = Vec::with_capacity(changes.len());
        let mut total = 0;
        for change in changes {
            total += change;
            carried.push(total as usize);
        }
        carried
    }
}

/// Whether the program keeps all of a value's buffer, as it does for an input that the pipeline
/// lists under `keep`.
fn is_never_freed(lowered: &LoweredCandidate, value: Value) -> bool {
    let buffer = lowered.program.buffer_of(lowered.moved[value]);
    buffer.is_some_and(|buffer| buffer.members().all(|member| member.last.is_none()))
}

/// The bytes that the program has alive at each node of the plan. A step that lowering has added
/// counts towards the node after it.
fn live_bytes(lowered: &LoweredCandidate) -> ValueMap<usize> {
    let in_program = lowered.program.live_bytes();
    let mut live = ValueMap::new();
    let mut after_previous = 0;
    for value in lowered.plan.graph.values() {
        let own = lowered.moved[value].index();
        // Lowering may have moved an exchange ahead of the node before it.
        let steps = (after_previous.min(own)..=own).map(Value::at);
        live.push(steps.map(|step| in_program[step]).max().unwrap_or(0));
        after_previous = own + 1;
    }
    live
}
