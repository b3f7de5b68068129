//! Checkpointing: choosing what to keep where many values are alive across one point.
//!
//! In a training step, each activation of the forward pass waits for the backward pass. The point
//! that most such bytes wait across is the **pivot**. Of the values before it, some are kept as
//! checkpoints. Any other is dropped, and is computed again, once, when a node after the pivot
//! first needs it.
//!
//! The checkpoints are chosen by a local search, which scores each choice by simulating its live
//! bytes. The search starts from keeping everything, and from the classic scheme: cut the forward
//! pass into segments at its narrow places, and keep only what crosses a cut.

use std::ops::Range;

use tuck_ir::{Diagnostic, Size, Value, ValueMap, Variant, counted};
use tuck_ops::Oracle;

use super::Eviction;
use super::rerun::{Recomputation, Rerun};
use crate::fit::baseline::Baseline;
use crate::fit::context::{Context, SearchLimit};

/// With fewer waiting values than this, each is better judged alone.
const MIN_WAITING: usize = 4;
/// A value waits long if it is alive for more steps than this.
const LONG_WAIT: usize = 16;
/// The numbers of segments that are scored as starts for the local search.
const SEGMENT_COUNTS: [usize; 9] = [2, 3, 4, 6, 8, 12, 16, 32, 64];
/// How many of those starts are then improved.
const SEGMENTED_STARTS: usize = 2;
/// How far a cut may move to find a narrow place, as a fraction of a segment.
const CUT_SLACK: f64 = 0.4;
/// The most nodes that the trials of one search simulate together.
const MAX_SIMULATED: usize = 20_000_000;

/// For each value, whether it is kept as a checkpoint.
type Kept = ValueMap<bool>;

/// The checkpoints that a search has chosen.
pub(in crate::fit) struct CheckpointChoice {
    pub(in crate::fit) eviction: Eviction,
    /// The most bytes that are expected to be alive with them.
    pub(in crate::fit) peak: usize,
}

/// How good a choice of checkpoints is. Less is better, by the first field that differs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Score {
    /// The arithmetic beyond what there is to spare.
    excess_flops: f64,
    /// The sum, over all nodes, of the squared bytes above the target. Unlike the peak, it shows
    /// each small gain.
    excess_bytes: f64,
    time: f64,
}

/// A choice of checkpoints, and its score.
struct Scored {
    kept: Kept,
    score: Score,
}

/// A baseline's pivot, and the values that wait across it.
pub(in crate::fit) struct Checkpointing<'a> {
    context: &'a Context<'a>,
    baseline: &'a Baseline,
    /// The most arithmetic that reruns may add.
    spare_flops: f64,
    pivot: Value,
    /// The waiting values that could be dropped, from the cheapest to compute for its size.
    waiting: Vec<Value>,
    /// For each root, the last node up to the pivot that reads its bytes, or else the root itself.
    last_early_reader: ValueMap<Value>,
}

impl<'a> Checkpointing<'a> {
    pub(super) fn of(context: &'a Context<'a>, baseline: &'a Baseline, spare_flops: f64) -> Self {
        let graph = baseline.graph();
        let pivot = find_pivot(baseline);
        let mut last_early_reader: ValueMap<Value> = graph.values().collect();
        for reader in graph.values().take_while(|&reader| reader <= pivot) {
            for root in roots_read(baseline, reader) {
                last_early_reader[root] = reader;
            }
        }
        let problem =
            Self { context, baseline, spare_flops, pivot, waiting: Vec::new(), last_early_reader };

        let waits = |&value: &Value| baseline.outlives(value, pivot) && baseline.bytes(value) > 0;
        let mut waiting: Vec<Value> = problem.droppable().filter(waits).collect();
        let flops_per_byte =
            |value: Value| baseline.meaning(value).flops as f64 / baseline.bytes(value) as f64;
        waiting.sort_by(|&a, &b| flops_per_byte(a).total_cmp(&flops_per_byte(b)));
        Self { waiting, ..problem }
    }

    /// Whether several values wait, and take at least half of an `arena` of this size.
    pub(super) fn could_lower(&self, arena: usize) -> bool {
        let bytes = self.total_bytes(&self.waiting);
        let waits_long = |&value: &Value| {
            let last_reader = self.baseline.users[value].last().copied().unwrap_or(value);
            self.baseline.steps_of(value, last_reader).len() > LONG_WAIT
        };
        // Where far more waits than the arena holds, and only briefly, splits have dealt with it.
        let is_split_away = bytes > arena + arena / 2 && !self.waiting.iter().any(waits_long);
        self.waiting.len() >= MIN_WAITING && bytes >= arena / 2 && !is_split_away
    }

    /// The checkpoints that come nearest to a `target` of live bytes. There are none if they would
    /// drop nothing, or add too much arithmetic.
    pub(in crate::fit) fn choose(&self, target: usize) -> Option<CheckpointChoice> {
        let recomputation = self.recomputation(&self.search(target))?;
        if recomputation.flops > self.spare_flops {
            return None;
        }
        let live = Simulation::of(self.baseline, &recomputation.reruns).live_bytes();
        let peak = live.into_iter().fold(0.0, f64::max) as usize;
        Some(CheckpointChoice { eviction: Eviction::Recompute(recomputation), peak })
    }

    /// Whether this is a value up to the pivot that has bytes of its own, and can be made again.
    fn may_drop(&self, value: Value) -> bool {
        let baseline = self.baseline;
        value <= self.pivot
            && !baseline.is_view(value)
            && baseline.is_in_arena(value)
            && !baseline.graph()[value].op.is_source()
            && !baseline.outlives_run(value)
            && (baseline.meaning(value).is_repeatable() || baseline.can_fetch_again(value))
    }

    fn droppable(&self) -> impl Iterator<Item = Value> {
        self.baseline.graph().values().filter(|&value| self.may_drop(value))
    }

    fn total_bytes(&self, values: &[Value]) -> usize {
        values.iter().map(|&value| self.baseline.bytes(value)).sum()
    }

    /// The best checkpoints that improving a few starts leads to.
    fn search(&self, target: usize) -> Kept {
        let start_with = |segment_count: usize| {
            let kept = self.between_segments(segment_count);
            Scored { score: self.score(&kept, target), kept }
        };
        // Starts are ranked without their arithmetic, which keeping more values can still lower.
        let mut starts = Vec::from(SEGMENT_COUNTS.map(start_with));
        starts.sort_by(|a, b| {
            let by_bytes = a.score.excess_bytes.total_cmp(&b.score.excess_bytes);
            by_bytes.then(a.score.time.total_cmp(&b.score.time))
        });
        starts.truncate(SEGMENTED_STARTS);
        // With one segment, everything that waits is kept.
        starts.push(start_with(1));

        let mut trials_left = MAX_SIMULATED / self.baseline.graph().nodes.len();
        for start in &mut starts {
            self.improve(start, target, &mut trials_left);
        }
        let better =
            |best: Scored, other: Scored| if other.score < best.score { other } else { best };
        starts.into_iter().reduce(better).expect("there is a start with one segment").kept
    }

    /// Keeps the dearest values that there is room for, then drops the cheapest that are in the
    /// way, and then fills the room that this has made. Each change stays if it lowers the score.
    fn improve(&self, choice: &mut Scored, target: usize, trials_left: &mut usize) {
        let keep_dearest = self.waiting.iter().rev().map(|&value| (value, true));
        let drop_cheapest = self.waiting.iter().map(|&value| (value, false));
        for (value, is_kept) in keep_dearest.clone().chain(drop_cheapest).chain(keep_dearest) {
            if choice.kept[value] == is_kept {
                continue;
            }
            if *trials_left == 0 {
                self.context.cut_short_by(SearchLimit::CheckpointTrials);
                return;
            }
            self.context.oracle.poll();
            *trials_left -= 1;
            choice.kept[value] = is_kept;
            let score = self.score(&choice.kept, target);
            if score < choice.score {
                choice.score = score;
            } else {
                choice.kept[value] = !is_kept;
            }
        }
    }

    /// Keeps what crosses from one segment to the next. In the last segment it keeps all that
    /// waits, since that would be needed again at once.
    fn between_segments(&self, segment_count: usize) -> Kept {
        let cuts = self.cuts(segment_count);
        let mut kept = self.baseline.graph().table(false);
        for value in self.droppable() {
            kept[value] = match cuts.iter().find(|&&cut| cut >= value) {
                Some(&next_cut) => self.last_early_reader[value] > next_cut,
                None => self.baseline.outlives(value, self.pivot),
            };
        }
        kept
    }

    /// The last node of each segment but the final one. Segments have about equal waiting bytes,
    /// and end where few bytes would cross.
    fn cuts(&self, segment_count: usize) -> Vec<Value> {
        let baseline = self.baseline;
        let end = baseline.graph().nodes.len();
        let mut crossing = Timeline::new(end);
        for value in self.droppable() {
            let last_reader = self.last_early_reader[value];
            crossing.add(value.index()..last_reader.index(), baseline.bytes(value) as f64);
        }
        let mut waiting_so_far = Timeline::new(end);
        for &value in &self.waiting {
            waiting_so_far.add(value.index()..end, baseline.bytes(value) as f64);
        }
        let crossing = crossing.totals();
        let waiting_so_far = waiting_so_far.totals();

        let pivot = self.pivot.index();
        let segment_bytes = waiting_so_far[pivot] / segment_count as f64;
        let time_after = |segments: f64| {
            waiting_so_far[..pivot].partition_point(|&bytes| bytes < segments * segment_bytes)
        };
        let narrowest_near = |segment: usize| {
            let earliest = time_after(segment as f64 - CUT_SLACK);
            let latest = time_after(segment as f64 + CUT_SLACK);
            (earliest..=latest).min_by(|&a, &b| crossing[a].total_cmp(&crossing[b]))
        };
        (1..segment_count).filter_map(narrowest_near).map(Value::at).collect()
    }

    /// What must run again before each node after the pivot, in the order of those nodes.
    fn reruns(&self, kept: &Kept) -> Vec<Rerun> {
        let baseline = self.baseline;
        let graph = baseline.graph();
        let mut is_rerun = graph.table(false);
        let mut worklist = Vec::new();
        let mut reruns = Vec::new();

        // A late view of an early value needs no bytes. It is taken again for its own reader.
        let late = graph.values().skip(self.pivot.index() + 1);
        for reader in late.filter(|&value| baseline.root(value) > self.pivot) {
            let mut ops = Vec::new();
            worklist.extend_from_slice(&graph[reader].operands);
            while let Some(value) = worklist.pop() {
                let root = baseline.root(value);
                if !kept[root] && !is_rerun[value] && self.may_drop(root) {
                    is_rerun[value] = true;
                    ops.push(value);
                    worklist.extend_from_slice(&graph[value].operands);
                }
            }
            if !ops.is_empty() {
                ops.sort_unstable();
                reruns.push(Rerun { reader, replaced: ops.clone(), ops });
            }
        }
        reruns
    }

    fn score(&self, kept: &Kept, target: usize) -> Score {
        let baseline = self.baseline;
        let reruns = self.reruns(kept);
        let mut flops = 0.0;
        let mut compute_time = 0.0;
        let mut bytes = 0;
        for &op in reruns.iter().flat_map(|rerun| &rerun.ops) {
            if !baseline.is_view(op) {
                flops += baseline.meaning(op).flops as f64;
                compute_time += baseline.compute_time_of(op);
                bytes += baseline.bytes(op);
            }
        }
        Score {
            excess_flops: (flops - self.spare_flops).max(0.0),
            excess_bytes: Simulation::of(baseline, &reruns).excess_over(target),
            time: compute_time + bytes as f64 * baseline.costs.byte.get(),
        }
    }

    /// The edit that a choice of checkpoints asks for. There is none if nothing runs again.
    fn recomputation(&self, kept: &Kept) -> Option<Recomputation> {
        let reruns = self.reruns(kept);
        if reruns.is_empty() {
            return None;
        }
        let ops = reruns.iter().flat_map(|rerun| &rerun.ops);
        let flops = ops.clone().map(|&op| self.baseline.meaning(op).flops as f64).sum();
        let time = ops.map(|&op| self.baseline.compute_time_of(op)).sum();
        Some(Recomputation {
            reruns,
            norms: Vec::new(),
            flops,
            time,
            notes: vec![self.describe(kept)],
        })
    }

    fn describe(&self, kept: &Kept) -> Diagnostic {
        let graph = self.baseline.graph();
        let mut dropped = self.waiting.clone();
        dropped.retain(|&value| !kept[value]);
        dropped.sort_unstable();

        let message = format!(
            "{} of the {} that are alive across `{}` are computed again for their late readers, so \
             that {} needn't be kept",
            dropped.len(),
            counted(self.waiting.len(), "value"),
            graph[self.pivot].name,
            Size(self.total_bytes(&dropped))
        );
        let mut note = Diagnostic::note("checkpoint", message);
        for value in dropped {
            note = note.at_value(&graph[value].name, "computed twice");
        }
        note
    }
}

/// The node that most bytes wait longest across. It needn't be the peak, which may be one large op.
fn find_pivot(baseline: &Baseline) -> Value {
    let graph = baseline.graph();
    let mut latest_use: ValueMap<Value> = graph.values().collect();
    let mut waits = Timeline::new(graph.nodes.len());
    for reader in graph.values() {
        for root in roots_read(baseline, reader) {
            let wait = latest_use[root].index()..reader.index();
            let weight = baseline.bytes(root) * wait.len();
            waits.add(wait, weight as f64);
            latest_use[root] = reader;
        }
    }
    let waits = waits.totals();
    let heaviest = (0..graph.nodes.len()).max_by(|&a, &b| waits[a].total_cmp(&waits[b]));
    Value::at(heaviest.unwrap_or(0))
}

/// The roots in the arena whose bytes a node needs. A view needs none.
fn roots_read(baseline: &Baseline, reader: Value) -> impl Iterator<Item = Value> {
    let operands: &[Value] =
        if baseline.is_view(reader) { &[] } else { &baseline.graph()[reader].operands };
    let in_arena = operands.iter().filter(|&&operand| baseline.is_in_arena(operand));
    in_arena.map(|&operand| baseline.root(operand))
}

/// The live ranges that a baseline would have with some reruns, found without editing its graph.
struct Simulation<'a> {
    baseline: &'a Baseline,
    /// Each computation of a root, in the order that they run. Times are positions in this list.
    steps: Vec<SimulatedStep>,
    /// For each node of the baseline, the time at which it and the reruns before it are over.
    node_ends: Vec<usize>,
}

struct SimulatedStep {
    value: Value,
    /// The time of the last step that reads this computation of the value.
    last_read: usize,
}

impl<'a> Simulation<'a> {
    fn of(baseline: &'a Baseline, reruns: &[Rerun]) -> Self {
        let graph = baseline.graph();
        let mut steps: Vec<SimulatedStep> = Vec::new();
        let mut node_ends = Vec::new();
        let mut latest_step = graph.table(0usize);
        let mut reruns = reruns.iter().peekable();

        for node in graph.values() {
            let rerun = reruns.next_if(|rerun| rerun.reader == node);
            let again = rerun.map_or(&[][..], |rerun| &rerun.ops);
            for &value in again.iter().chain([&node]) {
                if baseline.is_view(value) {
                    continue;
                }
                let now = steps.len();
                for root in roots_read(baseline, value) {
                    // An output stays alive to the end of the run, whoever reads it on the way.
                    let read = &mut steps[latest_step[root]];
                    read.last_read = read.last_read.max(now);
                }
                let last_read = if baseline.outlives_run(value) { usize::MAX } else { now };
                steps.push(SimulatedStep { value, last_read });
                latest_step[value] = now;
            }
            node_ends.push(steps.len());
        }
        Self { baseline, steps, node_ends }
    }

    /// The bytes that are alive at each time.
    fn live_bytes(&self) -> Vec<f64> {
        let end = self.steps.len();
        let mut live = Timeline::new(end);
        for (time, step) in self.steps.iter().enumerate() {
            // While a step writes over its operand, the operand's bytes count for both.
            let is_in_place = matches!(self.baseline.plan[step.value].variant, Variant::Over(_));
            let first = if is_in_place { time + 1 } else { time };
            live.add(first..step.last_read.min(end) + 1, self.baseline.bytes(step.value) as f64);
        }
        live.totals()
    }

    /// The sum, over all nodes, of the squared bytes by which each exceeds the target. A node's
    /// reruns count as a part of it, so that every choice is summed over the same nodes.
    fn excess_over(&self, target: usize) -> f64 {
        let live = self.live_bytes();
        let mut sum = 0.0;
        for ends in self.node_ends.windows(2) {
            let excesses = live[ends[0]..ends[1]].iter().map(|bytes| bytes - target as f64);
            sum += excesses.fold(0.0, f64::max).powi(2);
        }
        sum
    }
}

/// Adds up amounts that each last for a range of times, in constant time for each.
struct Timeline {
    /// How the total changes at each time.
    changes: Vec<f64>,
}

impl Timeline {
    /// A timeline whose ranges may include any time up to `last`.
    fn new(last: usize) -> Self {
        Self { changes: vec![0.0; last + 2] }
    }

    fn add(&mut self, times: Range<usize>, amount: f64) {
        if !times.is_empty() {
            self.changes[times.start] += amount;
            self.changes[times.end] -= amount;
        }
    }

    /// The total at each time.
    fn totals(self) -> Vec<f64> {
        let mut totals = self.changes;
        for time in 1..totals.len() {
            totals[time] += totals[time - 1];
        }
        totals
    }
}
