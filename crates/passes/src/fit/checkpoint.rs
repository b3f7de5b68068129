//! Checkpointing: many values wait over one point of the schedule, as a training step's do for
//! their gradients.
//!
//! Some of the values before that **turn** are kept. Any other is computed again, once, when a node
//! after the turn first needs it. Which to keep is a local search over a model of the live bytes.
//! It starts from keeping all that wait, and from keeping only those that cross a few narrow
//! places.

use tuck_ir::{Diagnostic, Size, StorageKind, Value, Variant, counted};

use super::base::{Base, TIME_PER_BYTE};
use super::recompute::{Recomputation, Rerun};

/// With fewer waiting values than this, each is better judged alone.
const MIN_WAITING: usize = 4;
/// The numbers of segments that a search may start from.
const SEGMENTS: [usize; 9] = [2, 3, 4, 6, 8, 12, 16, 32, 64];
/// The most nodes that one search's trials take together.
const MAX_SIMULATED: usize = 20_000_000;

/// What a choice of kept values comes to. Less is better, by the first field that differs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Score {
    /// The arithmetic beyond the allowance.
    overrun: f64,
    /// The squares of each node's bytes over the target. Unlike the peak, it shows each small gain.
    excess: f64,
    time: f64,
}

/// The values that wait over the turn.
struct Turn<'a> {
    base: &'a Base,
    at: usize,
    /// Those that could be computed again, from the cheapest for its size.
    waiting: Vec<Value>,
    /// For each value that is no view, the last node up to the turn that reads it or a view of it.
    last_early_read: Vec<usize>,
}

/// The checkpoints that come nearest to each target within `flops`, if waiting values hold much of
/// `arena`.
pub(super) fn choices(
    base: &Base,
    arena: usize,
    targets: &[usize],
    flops: f64,
) -> Vec<Recomputation> {
    let turn = Turn::of(base);
    if turn.waiting.len() < MIN_WAITING || turn.bytes(turn.waiting.iter().copied()) < arena / 2 {
        return Vec::new();
    }
    let mut found: Vec<_> = targets.iter().map(|&target| turn.search(target, flops)).collect();
    found.dedup();
    found
        .iter()
        .filter_map(|kept| turn.recomputation(kept))
        .filter(|choice| choice.flops <= flops)
        .collect()
}

/// The running totals of what each range adds to the positions in it.
fn totals(length: usize, ranges: impl Iterator<Item = (usize, usize, f64)>) -> Vec<f64> {
    let mut totals = vec![0.0; length + 2];
    for (start, end, amount) in ranges.filter(|range| range.0 < range.1) {
        totals[start] += amount;
        totals[end] -= amount;
    }
    (1..totals.len()).for_each(|at| totals[at] += totals[at - 1]);
    totals
}

impl<'a> Turn<'a> {
    /// The turn is where most bytes wait longest, which needn't be the peak.
    fn of(base: &'a Base) -> Self {
        let (graph, count) = (base.graph(), base.graph().nodes.len());
        let (mut last_read, mut waits) = (Vec::from_iter(0..count), Vec::new());
        for (reader, made) in
            graph.values().flat_map(|reader| reads(base, reader).map(move |made| (reader, made)))
        {
            let since = std::mem::replace(&mut last_read[made], reader.index());
            waits.push((
                since,
                reader.index(),
                (base.bytes(made) * (reader.index() - since)) as f64,
            ));
        }
        let weights = totals(count, waits.into_iter());
        let at = (0..count).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
        let mut last_early_read = Vec::from_iter(0..count);
        for reader in graph.values().take(at + 1) {
            reads(base, reader).for_each(|made| last_early_read[made] = reader.index());
        }
        let mut turn = Self { base, at, waiting: Vec::new(), last_early_read };
        let waits = |&value: &Value| {
            turn.may_repeat(value) && base.last_held(value) > at && base.bytes(value) > 0
        };
        let mut waiting: Vec<_> = graph.values().filter(waits).collect();
        let price = |value: Value| base.meaning(value).flops as f64 / base.bytes(value) as f64;
        waiting.sort_by(|&a, &b| price(a).total_cmp(&price(b)));
        turn.waiting = waiting;
        turn
    }

    fn bytes(&self, values: impl Iterator<Item = Value>) -> usize {
        values.map(|value| self.base.bytes(value)).sum()
    }

    /// Whether this is a value before the turn that has bytes of its own, which it needn't keep.
    fn may_repeat(&self, value: Value) -> bool {
        let (base, meaning) = (self.base, self.base.meaning(value));
        value.index() <= self.at
            && base.maker(value) == value
            && base.plan.kind(value) == StorageKind::Arena
            && !base.graph()[value].op.is_source()
            && base.last_held(value) < base.graph().nodes.len()
            && (meaning.is_repeatable() || meaning.fetches(0))
    }

    /// For each value, whether it is kept.
    fn search(&self, target: usize, flops: f64) -> Vec<bool> {
        let score = |kept: &[bool]| self.score(kept, target, flops);
        let mut trials = MAX_SIMULATED / self.base.graph().nodes.len();
        let mut starts: Vec<_> =
            SEGMENTS.map(|count| self.segments(count)).map(|kept| (score(&kept), kept)).into();
        starts
            .sort_by(|a, b| a.0.excess.total_cmp(&b.0.excess).then(a.0.time.total_cmp(&b.0.time)));
        let all = self.segments(1);
        starts.truncate(2);
        starts.push((score(&all), all));
        for (best, kept) in &mut starts {
            // Keep the dearest values that there is room for, drop the cheapest that are in the
            // way, and keep again.
            let (dearest, cheapest) =
                (self.waiting.iter().rev().map(|value| (value, true)), self.waiting.iter());
            for (value, keep) in
                dearest.clone().chain(cheapest.map(|value| (value, false))).chain(dearest)
            {
                if kept[*value] == keep || trials == 0 {
                    continue;
                }
                (kept[*value], trials) = (keep, trials - 1);
                match score(kept) {
                    tried if tried < *best => *best = tried,
                    _ => kept[*value] = !keep,
                }
            }
        }
        let better = |a: (Score, Vec<bool>), b: (Score, Vec<bool>)| if b.0 < a.0 { b } else { a };
        starts.into_iter().reduce(better).map_or_else(Vec::new, |(_, kept)| kept)
    }

    /// Keeps what crosses between segments that have about equal waiting bytes, and all that waits
    /// in the last.
    fn segments(&self, count: usize) -> Vec<bool> {
        let (base, length) = (self.base, self.base.graph().nodes.len());
        let early = || base.graph().values().filter(|&value| self.may_repeat(value));
        let span = |value: Value, end: usize| (value.index(), end, base.bytes(value) as f64);
        let crossing =
            totals(length, early().map(|value| span(value, self.last_early_read[value])));
        let waited = totals(length, self.waiting.iter().map(|&value| span(value, length)));
        let size = waited[self.at] / count as f64;
        let narrowest = |segment: usize| {
            let [low, high] = [-0.4, 0.4].map(|off| {
                waited[..self.at].partition_point(|&bytes| bytes < (segment as f64 + off) * size)
            });
            (low..=high).min_by(|&a, &b| crossing[a].total_cmp(&crossing[b]))
        };
        let cuts: Vec<_> = (1..count).filter_map(narrowest).collect();
        let mut kept = vec![false; length];
        for value in early() {
            kept[value] = match cuts.iter().find(|&&cut| cut >= value.index()) {
                Some(&cut) => cut < self.last_early_read[value],
                None => base.last_held(value) > self.at,
            };
        }
        kept
    }

    /// What must run again, and before which nodes.
    fn reruns(&self, kept: &[bool]) -> Vec<Rerun> {
        let (base, graph) = (self.base, self.base.graph());
        let (mut is_rerun, mut pending, mut reruns) =
            (vec![false; kept.len()], Vec::new(), Vec::new());
        for reader in
            graph.values().skip(self.at + 1).filter(|&value| base.maker(value).index() > self.at)
        {
            let mut ops = Vec::new();
            pending.extend_from_slice(&graph[reader].operands);
            while let Some(value) = pending.pop() {
                let made = base.maker(value);
                if !kept[made] && !is_rerun[value] && self.may_repeat(made) {
                    is_rerun[value] = true;
                    ops.push(value);
                    pending.extend_from_slice(&graph[value].operands);
                }
            }
            ops.sort_unstable();
            reruns.extend((!ops.is_empty()).then(|| Rerun { reader, replaced: ops.clone(), ops }));
        }
        reruns
    }

    fn score(&self, kept: &[bool], target: usize, allowance: f64) -> Score {
        let (base, reruns) = (self.base, self.reruns(kept));
        // Each step's value and its last reader, and for each value its latest step.
        let (mut steps, mut latest) = (Vec::<(Value, usize)>::new(), vec![0; kept.len()]);
        let (mut ends, mut next) = (Vec::new(), reruns.iter().peekable());
        for node in base.graph().values() {
            let again =
                next.next_if(|rerun| rerun.reader == node).map_or(&[][..], |rerun| &rerun.ops);
            for &value in again.iter().chain([&node]).filter(|&&value| base.maker(value) == value) {
                let now = steps.len();
                reads(base, value).for_each(|made| steps[latest[made]].1 = now);
                steps.push((
                    value,
                    if base.last_held(value) == kept.len() { usize::MAX } else { now },
                ));
                latest[value] = now;
            }
            ends.push(steps.len());
        }
        let lives = steps.iter().enumerate().map(|(first, &(value, last))| {
            let is_over = matches!(base.plan[value].variant, Variant::Over(_));
            (first + usize::from(is_over), last.min(steps.len()) + 1, base.bytes(value) as f64)
        });
        let live = totals(steps.len(), lives);
        let over = |ends: &[usize]| {
            live[ends[0]..ends[1]].iter().fold(0.0, |most, bytes| (bytes - target as f64).max(most))
        };
        let again = || {
            reruns.iter().flat_map(|rerun| &rerun.ops).copied().filter(|&op| base.maker(op) == op)
        };
        let flops = self.flops(again());
        Score {
            overrun: (flops - allowance).max(0.0),
            excess: ends.windows(2).map(|ends| over(ends).powi(2)).sum(),
            time: flops + self.bytes(again()) as f64 * TIME_PER_BYTE,
        }
    }

    fn flops(&self, ops: impl Iterator<Item = Value>) -> f64 {
        ops.map(|op| self.base.meaning(op).flops as f64).sum()
    }

    /// Nothing if every waiting value is kept.
    fn recomputation(&self, kept: &[bool]) -> Option<Recomputation> {
        let (graph, reruns) = (self.base.graph(), self.reruns(kept));
        let mut dropped: Vec<_> =
            self.waiting.iter().copied().filter(|value| !kept[*value]).collect();
        dropped.sort_unstable();
        let message = format!(
            "{} of the {} that wait over `{}` are computed again for their late readers, so that {} needn't be kept",
            dropped.len(),
            counted(self.waiting.len(), "value"),
            graph.nodes.raw[self.at].name,
            Size(self.bytes(dropped.iter().copied()))
        );
        let label =
            |note: Diagnostic, &value: &Value| note.at_value(&graph[value].name, "computed twice");
        let note = dropped.iter().fold(Diagnostic::note("checkpoint", message), label);
        let flops = self.flops(reruns.iter().flat_map(|rerun| rerun.ops.iter().copied()));
        (!reruns.is_empty()).then(|| Recomputation { reruns, flops, notes: vec![note] })
    }
}

/// The values in the arena whose bytes a node needs. A view needs none.
fn reads(base: &Base, reader: Value) -> impl Iterator<Item = Value> {
    let operands =
        base.graph()[reader].operands.iter().filter(move |_| base.maker(reader) == reader);
    operands
        .filter(|&&operand| base.plan.kind(operand) == StorageKind::Arena)
        .map(|&operand| base.maker(operand))
}
