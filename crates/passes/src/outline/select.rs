//! Choosing the matches: repeats whose instances are nested in, or apart from, those of all the
//! others.
//!
//! The longest are taken first. The first instance of each stands for its function, and is searched
//! further; the others are gone. So every match has two calls that are really written.

use rustc_hash::FxHashSet;
use tuck_config::options::Outline;
use tuck_ir::Value;
use tuck_ops::Oracle;

use super::repeats::Repeat;
use super::steps::{Steps, Worth};

/// The deepest that matches are nested.
const MAX_HEIGHT: usize = 8;
/// Pricing a node is this much cheaper than matching one.
const PRICES_PER_MATCH: u64 = 8;

pub(super) struct Match {
    /// Where every instance starts, those within the instances of other matches included.
    pub(super) starts: Vec<usize>,
    pub(super) length: usize,
    /// The worth of one instance, less that of the matches in it.
    pub(super) worth: Worth,
    /// How deep matches are nested in it, counting itself.
    pub(super) height: usize,
}

impl Match {
    fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        self.starts.iter().flat_map(|&start| start..start + self.length)
    }
}

/// The matches to keep, the innermost first, and the longest repeats that fall short of the
/// threshold.
pub(super) fn matches(
    oracle: &dyn Oracle,
    steps: &Steps,
    by_length: &[Vec<Repeat>],
    options: &Outline,
) -> (Vec<Match>, Vec<Match>) {
    let count = steps.all.len();
    let mut search =
        Search { ends: vec![count; count], owners: vec![None; count], chosen: Vec::new() };
    let (mut cheap, mut is_noted) = (Vec::new(), vec![false; count]);
    let mut effort = options.effort.saturating_mul(PRICES_PER_MATCH);
    for (index, repeats) in by_length.iter().enumerate().rev() {
        oracle.poll();
        let length = index + 1;
        for repeat in repeats {
            let (starts, worth) =
                (search.available(repeat, length), steps.worth(repeat[0], length));
            if starts.len() < 2 {
                continue;
            }
            let found = Match { starts, length, worth, height: 0 };
            if worth.get() <= options.threshold.0 {
                if !found.positions().any(|position| is_noted[position]) {
                    found.positions().for_each(|position| is_noted[position] = true);
                    cheap.push(found);
                }
            } else if !options.copy_cost_pruning
                || is_its_best_part(steps, repeat[0], length, &mut effort)
            {
                search.take(found);
            }
        }
    }
    let (mut kept, heights) = worth_keeping(steps, search.chosen, options);
    if !options.nested {
        kept = outermost(kept, count);
    }
    kept.sort_by_key(|found| (found.height, found.starts[0]));
    cheap.retain(|found| found.positions().all(|position| heights[position] == 0));
    (kept, cheap)
}

struct Search {
    /// For each position, where a stretch that starts there must end at the latest.
    ends: Vec<usize>,
    /// For each position, the innermost match whose first instance holds it, and where that starts.
    owners: Vec<Option<(usize, usize)>>,
    chosen: Vec<Match>,
}

impl Search {
    /// The instances that cross no chosen one, nor each other.
    fn available(&self, repeat: &Repeat, length: usize) -> Vec<usize> {
        let mut starts: Vec<usize> = Vec::new();
        for &start in repeat {
            if start + length <= self.ends[start]
                && starts.last().is_none_or(|&last| last + length <= start)
            {
                starts.push(start);
            }
        }
        starts
    }

    fn take(&mut self, found: Match) {
        let (length, first) = (found.length, found.starts[0]);
        let mut starts = Vec::new();
        for &start in &found.starts {
            match self.owners[start] {
                Some((outer, base)) => {
                    starts.extend(self.chosen[outer].starts.iter().map(|at| at + start - base))
                }
                None => starts.push(start),
            }
            // Later stretches are no longer, so those that start further back can't reach this one.
            self.ends[start.saturating_sub(length)..start]
                .iter_mut()
                .for_each(|end| *end = start.min(*end));
            self.ends[start..start + length].fill(if start == first { start + length } else { 0 });
        }
        self.owners[first..first + length].fill(Some((self.chosen.len(), first)));
        starts.sort_unstable();
        self.chosen.push(Match { starts, ..found });
    }
}

/// The matches whose own worth exceeds the threshold, the shortest first, and the height that each
/// position is under.
fn worth_keeping(steps: &Steps, chosen: Vec<Match>, options: &Outline) -> (Vec<Match>, Vec<usize>) {
    let (mut kept, mut heights) = (Vec::new(), vec![0; steps.all.len()]);
    for found in chosen.into_iter().rev() {
        let instance = found.starts[0]..found.starts[0] + found.length;
        let own = instance.clone().filter(|&position| heights[position] == 0);
        let worth: Worth = own.map(|position| steps.all[position].worth).sum();
        let height = 1 + heights[instance].iter().copied().max().unwrap_or(0);
        if worth.get() > options.threshold.0 && height <= MAX_HEIGHT {
            found.positions().for_each(|position| heights[position] = height);
            kept.push(Match { worth, height, ..found });
        }
    }
    (kept, heights)
}

/// The matches without their instances that lie in others.
fn outermost(kept: Vec<Match>, count: usize) -> Vec<Match> {
    let mut is_taken = vec![false; count];
    let outside = |mut found: Match| {
        found.starts.retain(|&start| !is_taken[start]);
        (found.starts.len() > 1).then(|| {
            found.positions().for_each(|position| is_taken[position] = true);
            Match { height: 1, ..found }
        })
    };
    kept.into_iter().rev().filter_map(outside).collect()
}

/// Whether no part of a stretch gains more than all of it. A part that does is a repeat too, and
/// has its own turn.
///
/// The gain is Σ worth·√(bytes that a node reads) − Σ √(bytes of each argument and result). Once
/// the `effort` is spent, a stretch is taken as it is.
fn is_its_best_part(steps: &Steps, start: usize, length: usize, effort: &mut u64) -> bool {
    let end = start + length;
    let mut whole = None;
    for from in start..end {
        let Some(left) = effort.checked_sub((end - from) as u64) else { break };
        *effort = left;
        let gains = gains(steps, from, end);
        let whole = *whole.get_or_insert(gains[gains.len() - 1]);
        // The sums are added in different orders, so a tie may be off by a rounding error.
        if gains.iter().any(|&gain| gain > whole + 1e-9 * whole.abs()) {
            return false;
        }
    }
    true
}

/// The gain of each stretch that starts at `start` and ends by `end`.
fn gains(steps: &Steps, start: usize, end: usize) -> Vec<f64> {
    let (graph, mut gain, mut read) = (&steps.graph, 0.0, FxHashSet::default());
    let bytes = |value: Value| graph[value].ty.bytes() as f64;
    let longer = |position: usize| {
        let (step, operands) = (&steps.all[position], &graph.nodes.raw[position].operands);
        gain +=
            step.worth.get() * operands.iter().map(|&operand| bytes(operand)).sum::<f64>().sqrt();
        gain -= step.last_read.map_or(0.0, |_| bytes(Value::at(position)).sqrt());
        for &operand in operands.iter().filter(|&&operand| graph[operand].op.constant().is_none()) {
            if operand.index() < start {
                gain -= if read.insert(operand) { bytes(operand).sqrt() } else { 0.0 };
            } else if steps.all[operand].last_read == Some(position) && read.insert(operand) {
                gain += bytes(operand).sqrt();
            }
        }
        gain
    };
    (start..end).map(longer).collect()
}
