//! Reordering the steps round the peak.
//!
//! What is alive after some steps depends only on which they are. So a search over sets of steps,
//! keeping the lowest peak that reaches each, is exact. Where there are too many sets it keeps the
//! most promising.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::Value;

use super::Steps;

/// A set of a window's steps.
type Set = u64;

const WINDOW: usize = Set::BITS as usize;
/// The most sets of one size that are kept.
const BEAM: usize = 512;

/// Bytes that the same steps of the window touch.
#[derive(Clone, Copy)]
struct Lump {
    touched_by: Set,
    is_born: bool,
    dies: bool,
    bytes: usize,
}

struct Window {
    /// For each step, those that it must follow, and the bytes that it touches.
    steps: Vec<(Set, Vec<Lump>)>,
    lumps: Vec<Lump>,
    live_on_entry: usize,
}

#[derive(Clone, Copy)]
struct State {
    done: Set,
    peak: usize,
    live: usize,
    /// The state that this came from, in the level before.
    parent: usize,
}

/// Improves `order` until its peak resists or `effort` runs out.
pub(super) fn lower_peak(steps: &Steps<'_>, order: &mut [Value], mut effort: u64, poll: &dyn Fn()) {
    while effort > 0 {
        poll();
        let (profile, lifetimes) =
            (steps.footprint.profile(order), steps.footprint.lifetimes(order));
        effort = effort.saturating_sub(order.len() as u64);
        let Some((at, &peak)) = profile.iter().enumerate().rev().max_by_key(|(_, live)| **live)
        else {
            return;
        };
        let mut starts = [WINDOW / 2, WINDOW / 8, WINDOW * 7 / 8]
            .map(|lead| at.saturating_sub(lead).min(order.len().saturating_sub(WINDOW)))
            .to_vec();
        starts.dedup();
        let improved = starts.into_iter().find_map(|start| {
            let range = start..order.len().min(start + WINDOW);
            Some((
                start,
                Window::new(steps, order, &range, &lifetimes).search(peak, &mut effort, poll)?,
            ))
        });
        let Some((start, better)) = improved else { return };
        let better: Vec<_> = better.into_iter().map(|index| order[start + index]).collect();
        order[start..start + better.len()].copy_from_slice(&better);
    }
}

impl Window {
    fn new(
        steps: &Steps<'_>,
        order: &[Value],
        range: &Range<usize>,
        lifetimes: &[Range<usize>],
    ) -> Self {
        let (members, parts) = (&order[range.clone()], &steps.footprint.parts);
        let mut touched_by: FxHashMap<usize, Set> = FxHashMap::default();
        for (index, &step) in members.iter().enumerate() {
            steps
                .footprint
                .touched(step)
                .for_each(|part| *touched_by.entry(part).or_default() |= 1 << index);
        }
        let is_born = |part: usize| lifetimes[part].start >= range.start && !parts[part].from_start;
        let mut lumps: FxHashMap<(Set, bool, bool), usize> = FxHashMap::default();
        for (&part, &set) in &touched_by {
            *lumps
                .entry((
                    set,
                    is_born(part),
                    lifetimes[part].end <= range.end && !parts[part].to_end,
                ))
                .or_default() += parts[part].bytes.len();
        }
        let lump = |((touched_by, is_born, dies), bytes)| Lump { touched_by, is_born, dies, bytes };
        let lumps: Vec<_> = lumps.into_iter().map(lump).collect();
        let step = |(index, step): (usize, &Value)| {
            // A step with a priority keeps its place among the others.
            let is_fixed = |step: &Value| steps.priorities[*step] != 0;
            let follows = |earlier: &Value| {
                steps.before[*step].binary_search(earlier).is_ok()
                    || is_fixed(earlier)
                    || is_fixed(step)
            };
            let before = (0..index)
                .filter(|&earlier| follows(&members[earlier]))
                .map(|earlier| 1 << earlier)
                .sum();
            (
                before,
                lumps.iter().filter(|lump| lump.touched_by >> index & 1 == 1).copied().collect(),
            )
        };
        // An output that no step touches, such as a fetched weight, is alive throughout.
        let is_idle =
            |part: usize| lifetimes[part].start < range.end && !touched_by.contains_key(&part);
        let on_entry = (0..parts.len())
            .filter(|&part| (!is_born(part) || is_idle(part)) && lifetimes[part].end > range.start);
        Self {
            steps: members.iter().enumerate().map(step).collect(),
            live_on_entry: on_entry.map(|part| parts[part].bytes.len()).sum(),
            lumps,
        }
    }

    /// A peak that no order is below. It spares the search where many steps are free and their
    /// order can't matter.
    ///
    /// Of any group of steps, one runs last. By then the group and all that it needs have begun,
    /// and that step and all that need it have not ended. The groups tried are each step, the steps
    /// that touch each lump, and all of them.
    fn floor(&self) -> usize {
        let members = |set: Set| (0..self.steps.len()).filter(move |index| set >> index & 1 == 1);
        let mut needs: Vec<Set> = Vec::new();
        for (index, (before, _)) in self.steps.iter().enumerate() {
            needs.push(members(*before).fold(1 << index, |all, earlier| all | needs[earlier]));
        }
        let needing = |index: usize| {
            (0..needs.len())
                .filter(|&later| needs[later] >> index & 1 == 1)
                .map(|later| 1 << later)
                .sum()
        };
        let needed_by: Vec<Set> = (0..needs.len()).map(needing).collect();
        let untouched = self.live_on_entry
            - self.lumps.iter().filter(|lump| !lump.is_born).map(|lump| lump.bytes).sum::<usize>();
        let of_group = |group: Set| {
            let begun = members(group).fold(0, |all, index| all | needs[index]);
            let alive = |last: usize| {
                let is_alive = |lump: &&Lump| {
                    (!lump.is_born || lump.touched_by & begun != 0)
                        && (!lump.dies || lump.touched_by & needed_by[last] != 0)
                };
                self.lumps.iter().filter(is_alive).map(|lump| lump.bytes).sum::<usize>()
            };
            members(group).filter(|&last| needed_by[last] & group == 1 << last).map(alive).min()
        };
        let groups = needs.iter().copied().chain(self.lumps.iter().map(|lump| lump.touched_by));
        untouched
            + groups
                .chain([needs.iter().fold(0, |all, own| all | own)])
                .filter_map(of_group)
                .max()
                .unwrap_or(0)
    }

    /// The order of the steps with the lowest peak found, if that is below `bound`.
    fn search(&self, bound: usize, effort: &mut u64, poll: &dyn Fn()) -> Option<Vec<usize>> {
        if self.floor() >= bound {
            return None;
        }
        let mut best: FxHashMap<Set, State> = FxHashMap::default();
        let mut levels = vec![vec![State {
            done: 0,
            peak: self.live_on_entry,
            live: self.live_on_entry,
            parent: 0,
        }]];
        for _ in 0..self.steps.len() {
            poll();
            for (parent, state) in levels.last()?.iter().enumerate() {
                for next in
                    self.successors(state, parent).into_iter().filter(|next| next.peak < bound)
                {
                    *effort = effort.saturating_sub(1);
                    let known = best.entry(next.done).or_insert(next);
                    *known = std::cmp::min_by_key(*known, next, |state| state.peak);
                }
            }
            let mut level: Vec<State> = best.drain().map(|(_, state)| state).collect();
            let promise = |state: &State| (state.live, state.peak, state.done);
            if level.len() > BEAM {
                level = level.select_nth_unstable_by_key(BEAM, promise).0.to_vec();
            }
            level.sort_unstable_by_key(promise);
            levels.push(level);
        }
        let (mut state, mut order) = (*levels.pop()?.first()?, Vec::new());
        while let Some(level) = levels.pop() {
            let parent = level[state.parent];
            order.push((state.done ^ parent.done).trailing_zeros() as usize);
            state = parent;
        }
        order.reverse();
        Some(order)
    }

    fn successors(&self, state: &State, parent: usize) -> Vec<State> {
        let mut successors = Vec::new();
        for (index, (before, lumps)) in self.steps.iter().enumerate() {
            let done = state.done | 1 << index;
            if done == state.done || before & !state.done != 0 {
                continue;
            }
            let bytes = |counts: &dyn Fn(&Lump) -> bool| {
                lumps.iter().filter(|lump| counts(lump)).map(|lump| lump.bytes).sum::<usize>()
            };
            let during =
                state.live + bytes(&|lump| lump.is_born && lump.touched_by & state.done == 0);
            let next = State {
                done,
                peak: state.peak.max(during),
                live: during - bytes(&|lump| lump.dies && lump.touched_by & !done == 0),
                parent,
            };
            // A step that raises neither the peak nor what is alive can only help by running now.
            if next.peak == state.peak && next.live <= state.live {
                return vec![next];
            }
            successors.push(next);
        }
        successors
    }
}
