//! Choosing the matches: repeats whose instances are nested in, or apart from, those of all the
//! others.
//!
//! The longest repeats are taken first. The first instance of each stands for its function, and is
//! searched further for shorter ones. The other instances are out of the search, since they will be
//! calls. So every match has at least two calls that are really written.

use rustc_hash::FxHashSet;
use tuck_config::options::Outline;
use tuck_ir::Value;
use tuck_ops::Oracle;

use super::repeats::RepeatStarts;
use super::sequence::{Sequence, Worth};

/// The deepest that matches are nested.
const MAX_HEIGHT: usize = 8;
/// Pricing a node takes this many times less effort than matching one.
const PRICES_PER_MATCH: u64 = 8;

/// Equal stretches that don't overlap.
pub(super) struct RepeatMatch {
    /// Where every instance starts, including those within the instances of other matches.
    pub(super) starts: Vec<usize>,
    pub(super) length: usize,
    /// The worth of one instance, less that of the matches in it.
    pub(super) worth: Worth,
    /// How deep matches are nested in it, counting itself.
    pub(super) height: usize,
}

impl RepeatMatch {
    /// The values of the instance that starts at this position.
    pub(super) fn instance_at(
        &self,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = Value> + Clone + use<> {
        (start..start + self.length).map(Value::at)
    }

    /// The positions of all the nodes of all the instances.
    fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        self.starts.iter().flat_map(|&start| start..start + self.length)
    }

    /// Sets the entry of a table for each node of each instance.
    fn fill<T: Copy>(&self, table: &mut [T], entry: T) {
        for &start in &self.starts {
            table[start..start + self.length].fill(entry);
        }
    }
}

/// The outcome of the choice.
pub(super) struct Matches {
    /// The matches to make functions of, the innermost first.
    pub(super) chosen: Vec<RepeatMatch>,
    /// The longest repeats that are worth too little, and that overlap no match.
    pub(super) below_threshold: Vec<RepeatMatch>,
}

/// Chooses among the repeats, of which `by_length` has those of one node first.
pub(super) fn matches(
    oracle: &dyn Oracle,
    sequence: &Sequence,
    by_length: &[Vec<RepeatStarts>],
    options: &Outline,
) -> Matches {
    let count = sequence.len();
    let mut nesting = MatchNesting {
        latest_ends: vec![count; count],
        enclosing: vec![None; count],
        taken: Vec::new(),
    };
    let mut below_threshold = Vec::new();
    let mut is_reported = vec![false; count];
    let mut effort = options.effort.saturating_mul(PRICES_PER_MATCH);

    for (index, repeats) in by_length.iter().enumerate().rev() {
        oracle.poll();
        let length = index + 1;
        for repeat in repeats {
            let starts = nesting.available(repeat, length);
            if starts.len() < 2 {
                continue;
            }
            let worth = sequence.worth(repeat[0], length);
            let found = RepeatMatch { starts, length, worth, height: 0 };
            if worth.get() <= options.threshold.0 {
                // Every part of a repeat is one too, so only the longest is reported.
                if !found.positions().any(|position| is_reported[position]) {
                    found.fill(&mut is_reported, true);
                    below_threshold.push(found);
                }
            } else if !options.copy_cost_pruning
                || beats_its_parts(sequence, repeat[0], length, &mut effort)
            {
                nesting.take(found);
            }
        }
    }

    let mut heights = vec![0; count];
    let mut chosen = worth_keeping(sequence, nesting.taken, options.threshold.0, &mut heights);
    if !options.nested {
        chosen = outermost(chosen, count);
    }
    chosen.sort_by_key(|found| (found.height, found.starts[0]));
    below_threshold.retain(|found| found.positions().all(|position| heights[position] == 0));
    Matches { chosen, below_threshold }
}

/// The matches that have been taken, and where that leaves room for shorter ones.
struct MatchNesting {
    /// For each position, where a stretch that starts there must end at the latest.
    latest_ends: Vec<usize>,
    /// For each position, the innermost first instance that holds it.
    enclosing: Vec<Option<FirstInstance>>,
    taken: Vec<RepeatMatch>,
}

/// The first instance of a match that has been taken.
#[derive(Clone, Copy)]
struct FirstInstance {
    /// The match's position in [`MatchNesting::taken`].
    of_match: usize,
    start: usize,
}

impl MatchNesting {
    /// The instances of a repeat that cross no match that has been taken, nor each other.
    fn available(&self, repeat: &[usize], length: usize) -> Vec<usize> {
        let mut starts: Vec<usize> = Vec::new();
        for &start in repeat {
            let is_after_previous =
                starts.last().is_none_or(|&previous| previous + length <= start);
            if is_after_previous && start + length <= self.latest_ends[start] {
                starts.push(start);
            }
        }
        starts
    }

    fn take(&mut self, found: RepeatMatch) {
        let length = found.length;
        let first = found.starts[0];
        let mut all_starts = Vec::new();
        for &start in &found.starts {
            match self.enclosing[start] {
                // What lies in the first instance of a match lies in all of its instances.
                Some(outer) => {
                    let offset = start - outer.start;
                    let outer_starts = &self.taken[outer.of_match].starts;
                    all_starts.extend(outer_starts.iter().map(|outer_start| outer_start + offset));
                }
                None => all_starts.push(start),
            }

            // Later stretches are no longer, so those that start further back can't reach this one.
            for end in &mut self.latest_ends[start.saturating_sub(length)..start] {
                *end = start.min(*end);
            }
            let latest_end_inside = if start == first { start + length } else { 0 };
            self.latest_ends[start..start + length].fill(latest_end_inside);
        }

        let instance = FirstInstance { of_match: self.taken.len(), start: first };
        self.enclosing[first..first + length].fill(Some(instance));
        all_starts.sort_unstable();
        self.taken.push(RepeatMatch { starts: all_starts, ..found });
    }
}

/// The matches that are still worth more than the threshold without the matches in them, the
/// shortest first. Each position of `heights` gets the height of the outermost one that holds it.
fn worth_keeping(
    sequence: &Sequence,
    longest_first: Vec<RepeatMatch>,
    threshold: f64,
    heights: &mut [usize],
) -> Vec<RepeatMatch> {
    let mut kept = Vec::new();
    for found in longest_first.into_iter().rev() {
        let instance = found.instance_at(found.starts[0]);
        let height_at = |value: Value| heights[value.index()];
        let own = instance.clone().filter(|&value| height_at(value) == 0);
        let worth: Worth = own.map(|value| sequence.letters[value].worth).sum();
        let height = 1 + instance.map(height_at).max().unwrap_or(0);
        if worth.get() > threshold && height <= MAX_HEIGHT {
            found.fill(heights, height);
            kept.push(RepeatMatch { worth, height, ..found });
        }
    }
    kept
}

/// The matches without those of their instances that lie in others.
fn outermost(shortest_first: Vec<RepeatMatch>, count: usize) -> Vec<RepeatMatch> {
    let mut is_covered = vec![false; count];
    let mut kept = Vec::new();
    for mut found in shortest_first.into_iter().rev() {
        found.starts.retain(|&start| !is_covered[start]);
        if found.starts.len() > 1 {
            found.fill(&mut is_covered, true);
            kept.push(RepeatMatch { height: 1, ..found });
        }
    }
    kept
}

/// Whether no part of a stretch gains more than all of it. A part that does is a repeat too, and
/// will be considered later. Once the `effort` is spent, a stretch is taken as it is.
fn beats_its_parts(sequence: &Sequence, start: usize, length: usize, effort: &mut u64) -> bool {
    let end = start + length;
    let mut gain_of_whole = None;
    for part_start in start..end {
        let Some(effort_left) = effort.checked_sub((end - part_start) as u64) else { break };
        *effort = effort_left;
        let gains = gains_of_prefixes(sequence, part_start, end);
        let whole = *gain_of_whole.get_or_insert(gains[gains.len() - 1]);
        // The sums are added in different orders, so a tie may be off by a rounding error.
        if gains.iter().any(|&gain| gain > whole + 1e-9 * whole.abs()) {
            return false;
        }
    }
    true
}

/// The gain of each stretch that starts at `start` and ends by `end`.
///
/// A call saves code, but copies its arguments and results. So the gain is
/// Σ worth · √(bytes that a node reads) − Σ √(bytes of each argument and result).
fn gains_of_prefixes(sequence: &Sequence, start: usize, end: usize) -> Vec<f64> {
    let graph = &sequence.graph;
    let bytes = |value: Value| graph[value].ty.bytes() as f64;
    let mut counted = FxHashSet::default();
    let mut gain = 0.0;
    let mut gains = Vec::with_capacity(end - start);
    for position in start..end {
        let value = Value::at(position);
        let letter = &sequence.letters[value];
        let operands = &graph[value].operands;
        let bytes_read: f64 = operands.iter().map(|&operand| bytes(operand)).sum();
        gain += letter.worth.get() * bytes_read.sqrt();
        // The node is a result until its last reader joins the stretch.
        if letter.last_read.is_some() {
            gain -= bytes(value).sqrt();
        }

        for &operand in operands.iter().filter(|&&operand| graph[operand].op.constant().is_none()) {
            let is_argument = operand.index() < start;
            if is_argument {
                if counted.insert(operand) {
                    gain -= bytes(operand).sqrt();
                }
            } else if sequence.letters[operand].last_read == Some(position)
                && counted.insert(operand)
            {
                gain += bytes(operand).sqrt();
            }
        }
        gains.push(gain);
    }
    gains
}
