//! Lowering the peak by reordering the steps round it.
//!
//! The search takes a **neighbourhood** of 64 consecutive steps, and leaves all others where they
//! are. What is live after some of those steps depends only on which they are, not on their order.
//! So dynamic programming over sets of steps, which keeps the lowest peak that reaches each set, is
//! exact. Where there are too many sets of one size, it keeps the most promising, as a beam search.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::Value;

use super::steps::StepGraph;
use crate::footprint::{PartId, PartMap};

/// A set of the steps of a neighbourhood, with one bit for each, in their present order.
type StepSet = u64;

/// The number of steps in a neighbourhood.
const WIDTH: usize = StepSet::BITS as usize;
/// The most sets of one size that are kept.
const MAX_BEAM: usize = 512;
/// The fewest that are kept, however little effort is left.
const MIN_BEAM: usize = 16;
/// About how many ways there are to extend one prefix.
const TYPICAL_EXTENSIONS: usize = 4;

/// How far a search has come.
pub(super) struct Work {
    pub(super) effort_left: u64,
    /// Whether its latest round covered every order of all the steps.
    pub(super) is_exhaustive: bool,
}

/// Improves `order` until its peak can't be lowered or `effort` runs out.
pub(super) fn lower_peak(
    steps: &StepGraph<'_>,
    order: &mut [Value],
    effort: u64,
    poll: &dyn Fn(),
) -> Work {
    let mut work = Work { effort_left: effort, is_exhaustive: false };
    while work.effort_left > 0 {
        poll();
        work.effort_left = work.effort_left.saturating_sub(order.len() as u64);
        work.is_exhaustive = order.len() <= WIDTH;
        if !lower_first_peak(steps, order, &mut work, poll) {
            break;
        }
    }
    work
}

/// Reorders the steps round the first position that reaches the peak, so that none of them does.
/// It says whether it could.
fn lower_first_peak(
    steps: &StepGraph<'_>,
    order: &mut [Value],
    work: &mut Work,
    poll: &dyn Fn(),
) -> bool {
    let profile = steps.footprint.profile(order);
    let Some(&peak) = profile.iter().max() else { return false };
    let peak_position = profile.iter().take_while(|&&live| live < peak).count();
    let live_ranges = steps.footprint.live_ranges(order);

    // The peak is tried in the middle of the neighbourhood, then near its start, then near its end.
    let last_start = order.len().saturating_sub(WIDTH);
    let leads = [WIDTH / 2, WIDTH / 8, WIDTH * 7 / 8];
    let mut starts = leads.map(|lead| peak_position.saturating_sub(lead).min(last_start)).to_vec();
    starts.dedup();

    for start in starts {
        let positions = start..order.len().min(start + WIDTH);
        let neighbourhood = Neighbourhood::new(steps, order, &positions, &live_ranges);
        if let Some(indices) = neighbourhood.search(peak, work, poll) {
            let reordered: Vec<Value> = indices.iter().map(|index| order[start + index]).collect();
            order[positions].copy_from_slice(&reordered);
            return true;
        }
    }
    false
}

/// How the steps of a neighbourhood use some bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Usage {
    touched_by: StepSet,
    /// Whether the first of those steps allocates the bytes. Otherwise they are live on entry.
    is_allocated: bool,
    /// Whether the last of those steps frees the bytes. Otherwise they are live on exit.
    is_freed: bool,
}

/// All the bytes that are used alike. The search need not tell them apart.
#[derive(Clone, Copy)]
struct Bundle {
    usage: Usage,
    bytes: usize,
}

/// A step of a neighbourhood.
struct LocalStep {
    /// The bytes that its result may share with an operand that it overlaps.
    shared: usize,
    predecessors: StepSet,
    successors: StepSet,
    /// The bytes that it touches.
    bundles: Vec<Bundle>,
}

/// Consecutive steps of an order, with all that the search needs to know of them.
struct Neighbourhood {
    steps: Vec<LocalStep>,
    bundles: Vec<Bundle>,
    live_on_entry: usize,
}

/// The best way that is known to run some of the steps first.
#[derive(Clone, Copy)]
struct Prefix {
    done: StepSet,
    /// The steps that could run next.
    ready: StepSet,
    peak: usize,
    /// The bytes that are live afterwards.
    live: usize,
    /// The prefix that this one extends, as a position among those that are one step shorter.
    parent: usize,
}

impl Prefix {
    /// The beam keeps the prefixes for which this is least. No two of a level have the same.
    fn promise(&self) -> (usize, usize, StepSet) {
        (self.live, self.peak, self.done)
    }
}

impl Neighbourhood {
    fn new(
        steps: &StepGraph<'_>,
        order: &[Value],
        positions: &Range<usize>,
        live_ranges: &PartMap<Range<usize>>,
    ) -> Self {
        let members = &order[positions.clone()];
        let parts = &steps.footprint.parts;
        let starts_later =
            |part: PartId| live_ranges[part].start >= positions.start && !parts[part].is_live_in;

        let mut touches: FxHashMap<PartId, StepSet> = FxHashMap::default();
        for (index, &step) in members.iter().enumerate() {
            for part in steps.footprint.touched(step) {
                *touches.entry(part).or_default() |= 1 << index;
            }
        }

        let mut bytes_by_usage: FxHashMap<Usage, usize> = FxHashMap::default();
        for (&part, &touched_by) in &touches {
            let is_freed = live_ranges[part].end <= positions.end && !parts[part].is_live_out;
            let usage = Usage { touched_by, is_allocated: starts_later(part), is_freed };
            *bytes_by_usage.entry(usage).or_default() += parts[part].bytes.len();
        }
        let bundles: Vec<Bundle> =
            bytes_by_usage.into_iter().map(|(usage, bytes)| Bundle { usage, bytes }).collect();

        let mut live_on_entry = 0;
        for (part, range) in live_ranges.iter_enumerated() {
            // An output that no step touches, such as a fetched weight, is live throughout.
            let is_untouched = || range.start < positions.end && !touches.contains_key(&part);
            if range.end > positions.start && (!starts_later(part) || is_untouched()) {
                live_on_entry += parts[part].bytes.len();
            }
        }

        let local_step = |index: usize| {
            let touched = bundles.iter().filter(|it| contains(it.usage.touched_by, index));
            let predecessors = local_predecessors(steps, members, index);
            let shared = steps.footprint.shared_bytes(members[index]);
            LocalStep { shared, predecessors, successors: 0, bundles: touched.copied().collect() }
        };
        let mut steps: Vec<LocalStep> = (0..members.len()).map(local_step).collect();
        for index in 0..steps.len() {
            for earlier in each_step(steps[index].predecessors) {
                steps[earlier].successors |= 1 << index;
            }
        }
        Self { steps, bundles, live_on_entry }
    }

    /// The order of the steps with the lowest peak found, if that is below `bound`.
    fn search(&self, bound: usize, work: &mut Work, poll: &dyn Fn()) -> Option<Vec<usize>> {
        if self.lower_bound() >= bound {
            return None;
        }

        // A search can't stop halfway, so the beam is only as wide as the effort can pay for.
        let affordable = work.effort_left as usize / (self.steps.len() * TYPICAL_EXTENSIONS);
        let beam = affordable.clamp(MIN_BEAM, MAX_BEAM);

        let live = self.live_on_entry;
        let ready = self.ready_among(StepSet::MAX >> (WIDTH - self.steps.len()), 0);
        // Level `n` holds the prefixes of `n` steps.
        let mut levels = vec![vec![Prefix { done: 0, ready, peak: live, live, parent: 0 }]];
        let mut positions: FxHashMap<StepSet, usize> = FxHashMap::default();
        let mut extensions = Vec::new();
        for length in 0..self.steps.len() {
            poll();
            let shorter = &levels[length];
            let mut level: Vec<Prefix> = Vec::new();
            positions.clear();
            for (position, prefix) in shorter.iter().enumerate() {
                self.list_extensions(prefix, position, &mut extensions);
                for longer in extensions.iter().filter(|longer| longer.peak < bound) {
                    work.effort_left = work.effort_left.saturating_sub(1);
                    let position = *positions.entry(longer.done).or_insert(level.len());
                    // Of equal ways to one set, the order of the level must not decide which stays.
                    let rank = |it: &Prefix| (it.peak, shorter[it.parent].promise());
                    match level.get_mut(position) {
                        None => level.push(*longer),
                        Some(best) if rank(longer) < rank(best) => *best = *longer,
                        Some(_) => {}
                    }
                }
            }

            if level.len() > beam {
                work.is_exhaustive = false;
                level.select_nth_unstable_by_key(beam, Prefix::promise);
                level.truncate(beam);
                level.shrink_to_fit();
            }
            for prefix in &mut level {
                let parent = &shorter[prefix.parent];
                let latest = &self.steps[(prefix.done ^ parent.done).trailing_zeros() as usize];
                prefix.ready |= self.ready_among(latest.successors, prefix.done);
            }
            levels.push(level);
        }
        trace_back(&levels)
    }

    /// Those of some steps whose predecessors are all `done`.
    fn ready_among(&self, steps: StepSet, done: StepSet) -> StepSet {
        let ready = each_step(steps).filter(|&index| self.steps[index].predecessors & !done == 0);
        ready.fold(0, |set, index| set | 1 << index)
    }

    /// Lists the prefixes that are worth trying after this one, which is at `position` in its
    /// level. The steps that they make ready are left out, since most won't stay in the beam.
    fn list_extensions(&self, prefix: &Prefix, position: usize, extensions: &mut Vec<Prefix>) {
        extensions.clear();
        for index in each_step(prefix.ready) {
            let done = prefix.done | 1 << index;
            let mut allocated = 0;
            let mut freed = 0;
            for Bundle { usage, bytes } in &self.steps[index].bundles {
                if usage.is_allocated && usage.touched_by & prefix.done == 0 {
                    allocated += bytes;
                }
                if usage.is_freed && usage.touched_by & !done == 0 {
                    freed += bytes;
                }
            }
            let during = prefix.live + allocated;
            let peak = prefix.peak.max(during.saturating_sub(self.steps[index].shared));
            let ready = prefix.ready & !done;
            let longer = Prefix { done, ready, peak, live: during - freed, parent: position };

            // A step that raises neither the peak nor what is live can only help by running now.
            if longer.peak == prefix.peak && longer.live <= prefix.live {
                extensions.clear();
                extensions.push(longer);
                return;
            }
            extensions.push(longer);
        }
    }

    /// A peak that no order is below. It spares the search where many steps are independent and
    /// their order can't matter.
    ///
    /// Of any group of steps, one runs last. By then the group and all its ancestors have begun,
    /// and that step and all its descendants have not ended, which keeps certain bytes live. The
    /// groups tried are each step with its ancestors, the steps that touch each bundle, and all.
    fn lower_bound(&self) -> usize {
        let ancestry = Ancestry::of(&self.steps);
        let touched = self.bundles.iter().filter(|it| !it.usage.is_allocated).map(|it| it.bytes);
        let untouched = self.live_on_entry - touched.sum::<usize>();

        let all = ancestry.ancestors.iter().fold(0, |all, ancestors| all | ancestors);
        let sharers = self.bundles.iter().map(|bundle| bundle.usage.touched_by);
        let groups = ancestry.ancestors.iter().copied().chain(sharers).chain([all]);
        let bounds = groups.filter_map(|group| self.least_live_at_last(group, &ancestry));
        untouched + bounds.max().unwrap_or(0)
    }

    /// The fewest bytes of the bundles that can be live while the last step of a group runs.
    fn least_live_at_last(&self, group: StepSet, ancestry: &Ancestry) -> Option<usize> {
        let begun = each_step(group).fold(0, |all, index| all | ancestry.ancestors[index]);
        let live_during = |last: usize| -> usize {
            let unfinished = ancestry.descendants[last];
            let is_live = |usage: Usage| {
                (!usage.is_allocated || usage.touched_by & begun != 0)
                    && (!usage.is_freed || usage.touched_by & unfinished != 0)
            };
            let live = self.bundles.iter().filter(|it| is_live(it.usage)).map(|it| it.bytes);
            live.sum::<usize>().saturating_sub(self.steps[last].shared)
        };
        let can_be_last = |&index: &usize| ancestry.descendants[index] & group == 1 << index;
        each_step(group).filter(can_be_last).map(live_during).min()
    }
}

/// For each step, those that must run before it and those that must run after. Both include itself.
struct Ancestry {
    ancestors: Vec<StepSet>,
    descendants: Vec<StepSet>,
}

impl Ancestry {
    fn of(steps: &[LocalStep]) -> Self {
        let mut ancestors: Vec<StepSet> = Vec::with_capacity(steps.len());
        let mut descendants: Vec<StepSet> = vec![0; steps.len()];
        for (index, step) in steps.iter().enumerate() {
            let own = each_step(step.predecessors).fold(1 << index, |all, it| all | ancestors[it]);
            ancestors.push(own);
            for ancestor in each_step(own) {
                descendants[ancestor] |= 1 << index;
            }
        }
        Self { ancestors, descendants }
    }
}

/// The members of a neighbourhood that the one at `index` must follow.
fn local_predecessors(steps: &StepGraph<'_>, members: &[Value], index: usize) -> StepSet {
    // A step with a priority keeps its place among the others.
    let is_fixed = |step: Value| steps.priorities[step] != 0;
    let step = members[index];
    let mut predecessors = 0;
    for (earlier_index, &earlier) in members[..index].iter().enumerate() {
        let is_needed = steps.predecessors[step].binary_search(&earlier).is_ok();
        if is_needed || is_fixed(earlier) || is_fixed(step) {
            predecessors |= 1 << earlier_index;
        }
    }
    predecessors
}

/// The order of the steps in the prefix that has them all, if the search got that far.
fn trace_back(levels: &[Vec<Prefix>]) -> Option<Vec<usize>> {
    let (last_level, shorter_levels) = levels.split_last()?;
    let mut prefix = *last_level.first()?;
    let mut order = Vec::with_capacity(shorter_levels.len());
    for level in shorter_levels.iter().rev() {
        let parent = level[prefix.parent];
        order.push((prefix.done ^ parent.done).trailing_zeros() as usize);
        prefix = parent;
    }
    order.reverse();
    Some(order)
}

fn contains(set: StepSet, index: usize) -> bool {
    set >> index & 1 == 1
}

/// The indices of the steps in a set, in rising order.
fn each_step(mut set: StepSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if set == 0 {
            return None;
        }
        let lowest = set.trailing_zeros() as usize;
        set &= set - 1;
        Some(lowest)
    })
}
