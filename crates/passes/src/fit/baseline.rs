//! The baseline: a measured plan, and the live ranges of its values.
//!
//! Every estimate asks the baseline what is alive where, and every edit starts from its graph. That
//! graph is in schedule order, so a value's position is also the time at which it is computed.
//!
//! A view has no bytes of its own. It keeps alive those of its **root**, which is the value at the
//! start of its chain of views. Any other value is its own root.

use std::ops::Range;
use std::sync::Arc;

use tuck_config::Costs;
use tuck_ir::{
    Diagnostic, Graph, OpKind, Operands, Plan, Storage, StorageKind, Value, ValueMap, Variant,
};
use tuck_ops::{ChainKind, Checked, Meaning, Oracle};

use super::axes::{AxisSet, contiguous_axes};
use super::cost::{compute_time, memory_time};
use super::early_readers::with_early_readers;
use super::live_ranges::{LiveRanges, kept_inputs};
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
    /// For each time up to the end of the run, how many earlier nodes do work.
    steps_before: Vec<usize>,
    contiguous_axes: ValueMap<AxisSet>,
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

impl Baseline {
    /// The baseline of a candidate, which these decisions led to.
    pub(super) fn of(
        oracle: &dyn Oracle,
        lowered: &LoweredCandidate,
        notes: Vec<Diagnostic>,
        costs: Costs,
    ) -> Checked<Self> {
        let (shared_plan, live) = with_early_readers(oracle, &lowered.plan, live_bytes(lowered))?;
        let plan = &*shared_plan;
        let users = plan.graph.users();
        let ranges = LiveRanges::of(plan, &users, &kept_inputs(lowered));
        let meanings = cuttable_meanings(oracle, plan)?;
        let is_row_major = |value: Value| ranges.is_row_major[ranges.roots[value]];
        let contiguous_axes = contiguous_axes(plan, |value| &*meanings[value], is_row_major);
        Ok(Self {
            plan: shared_plan.clone(),
            users,
            live,
            notes,
            costs,
            meanings,
            contiguous_axes,
            steps_before: steps_before(plan),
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

    /// Whether a node's value can be loaded a second time. Rows that were received can't.
    pub(super) fn can_fetch_again(&self, value: Value) -> bool {
        self.is_fetch(value) && !self.meaning(value).receives()
    }

    /// The bytes of the arena that a value keeps alive. A broadcast keeps only those of its root.
    pub(super) fn bytes(&self, value: Value) -> usize {
        self.facts[value].held_bytes
    }

    /// The bytes that a value adds to the arena. A view adds none.
    pub(super) fn own_bytes(&self, value: Value) -> usize {
        if self.is_view(value) { 0 } else { self.bytes(value) }
    }

    /// Whether some step is a chain whose stages might split better apart. Those of an attention
    /// don't, since as one step they hold no scores.
    pub(super) fn has_separable_chains(&self) -> bool {
        let mut chains = self.meanings.iter().filter_map(|meaning| meaning.chain.as_ref());
        chains.any(|chain| !matches!(chain.kind, ChainKind::Attention(_)))
    }

    /// Whether a node puts an operand's bytes in a larger buffer, as a concat does, or as a write in
    /// place does that a concat then holds.
    pub(super) fn embeds_operand(&self, value: Value, position: usize) -> bool {
        let Storage { variant, buffer, .. } = &self.plan[value];
        let operand = self.graph()[value].operands[position];
        (*variant == Variant::Over(position) || variant.holds(position))
            && self.dense_bytes(*buffer) > self.dense_bytes(operand)
    }

    pub(super) fn is_piece(&self, value: Value) -> bool {
        matches!(self.graph()[value].op.kind(), OpKind::Piece(_))
    }

    pub(super) fn is_cut_or_join(&self, value: Value) -> bool {
        self.meaning(value).is_part() && !self.is_piece(value)
    }

    /// The positions, among the nodes that do work, of those from `first` to `last`.
    pub(super) fn steps_of(&self, first: Value, last: Value) -> Range<usize> {
        self.steps_before[first.index()]..self.steps_before[last.index() + 1]
    }

    /// The operand that a node adds to its sum and is the last to need, as with a residual. A sum in
    /// parts can start from that, and lie in its bytes.
    pub(super) fn addend_to_overwrite(&self, value: Value) -> Option<Value> {
        let meaning = self.meaning(value);
        if !self.is_in_arena(value) || !meaning.has_addends() {
            return None;
        }
        let is_free = |&(position, &operand): &(usize, &Value)| {
            self.is_in_arena(operand)
                && !self.outlives(operand, value)
                && meaning.overwrites(position)
        };
        let (_, &addend) = self.graph()[value].operands.iter().enumerate().find(is_free)?;
        Some(addend)
    }

    /// The bytes of a node's partial sums, if they are wider than its result and so can't lie in its
    /// place. Those of a quantized product are.
    pub(super) fn wide_sum_bytes(&self, value: Value) -> usize {
        let kernel = self.meaning(value).kernel.as_ref();
        let bytes = kernel.and_then(|it| Some(it.steps[it.summing_step()?].ty.bytes()));
        bytes.filter(|&bytes| bytes > self.bytes(value)).unwrap_or(0)
    }

    /// The bytes of the inputs that are read, or of the outputs. No edit can go below them.
    pub(super) fn port_bytes(&self) -> usize {
        let graph = self.graph();
        // A view may show only a part of an input, and the rest is then never alive.
        let is_read_whole = |input: Value| {
            let reads_all = |&user: &Value| self.meaning(user).flops > 0;
            self.users[input].iter().any(reads_all)
        };
        let inputs = graph.inputs().filter(|&(input, _)| is_read_whole(input));
        let inputs: usize = inputs.map(|(input, _)| self.bytes(input)).sum();

        // Outputs in one buffer may share their bytes.
        let mut largest_in_buffer = graph.table(0);
        for output in &graph.outputs {
            let largest = &mut largest_in_buffer[self.plan[output.value].buffer];
            *largest = self.bytes(output.value).max(*largest);
        }
        inputs.max(largest_in_buffer.iter().sum())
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

    /// Whether a range of this axis can be a few runs of memory. Only then can the value's bytes be
    /// taken or freed a piece at a time.
    pub(super) fn has_contiguous_pieces(&self, value: Value, axis: usize) -> bool {
        self.contiguous_axes[value].contains(axis)
    }

    /// Whether such a range is several runs, as some rows of an input image are: one for each colour.
    pub(super) fn is_striped(&self, value: Value, axis: usize) -> bool {
        self.ranges.is_row_major[self.root(value)]
            && self.graph()[value].ty.shape[..axis].iter().any(|&extent| extent > 1)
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
        self.steps().map(|step| compute_time(step, &self.costs)).sum()
    }

    /// The same, for one node.
    pub(super) fn compute_time_of(&self, value: Value) -> f64 {
        compute_time(self.meaning(value), &self.costs)
    }

    /// What each node that does work means.
    fn steps(&self) -> impl Iterator<Item = &Meaning> {
        let steps = self.graph().values().filter(|&value| self.does_work(value));
        steps.map(|step| self.meaning(step))
    }
}

/// The meanings of a plan's nodes. Pieces, and the nodes between them, get the index maps by which
/// they can be cut again.
fn cuttable_meanings(oracle: &dyn Oracle, plan: &Plan) -> Checked<ValueMap<Arc<Meaning>>> {
    let mut meanings = oracle.meanings(&plan.graph)?;
    if !plan.graph.has_pieces() {
        return Ok(meanings);
    }
    for (value, meaning) in meanings.iter_mut_enumerated() {
        // What goes to a weight or to remote memory is joined where it lies, along one axis.
        if meaning.is_part() && plan.kind(value) == StorageKind::Arena && !plan.is_update(value) {
            let index_map = meaning.second_index_map(oracle)?;
            Arc::make_mut(meaning).index_map = index_map;
        }
    }
    Ok(meanings)
}

fn steps_before(plan: &Plan) -> Vec<usize> {
    let mut counts = vec![0];
    for value in plan.graph.values() {
        counts.push(counts[value.index()] + usize::from(plan.does_work(value)));
    }
    counts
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
