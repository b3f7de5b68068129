//! The search for the ops that want a layout for a tensor, or for what is made of it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_ir::{Graph, Operands, Share, Value, ValueMap, View};
use tuck_ops::{Creator, Meaning, Unwinding};

use super::shares::{Shares, Unclaimed, elements, share, unwound};

/// The most values that one search visits. The nearest in the schedule come first.
pub(super) const MAX_VISITS: usize = 512;

/// An op that wants a layout, and the way back from it to the tensor.
#[derive(Clone)]
pub(super) struct Candidate {
    /// The op.
    pub(super) at: Value,
    /// Which of its operands.
    pub(super) operand: usize,
    pub(super) creator: Creator,
    /// The values that must have their layouts first.
    pub(super) needs: Vec<Value>,
    /// The steps that move elements, from the op back to the tensor.
    pub(super) path: Vec<(Value, Unwinding)>,
    /// The tensor's positions that it lays out.
    pub(super) cover: Vec<View>,
    pub(super) coverage: usize,
}

impl Candidate {
    /// The tensor's shares, given those of the op's operand.
    pub(super) fn unwind(&self, shares: Vec<Share>) -> Shares {
        self.path.iter().fold(shares, |shares, (_, step)| unwound(&shares, step))
    }
}

/// One way for the creator method to lay a tensor out: candidates that claim its elements in turn.
pub(super) type Proposal = Vec<Candidate>;

/// The values that a proposal waits for.
pub(super) fn needs(proposal: &Proposal) -> impl Iterator<Item = Value> {
    proposal.iter().flat_map(|candidate| candidate.needs.iter().copied())
}

/// What a search found.
#[derive(Clone, Default)]
pub(super) struct Found {
    /// The candidates, best first.
    pub(super) candidates: Vec<Candidate>,
    /// An op whose view changer could not be unwound, and the step that it stopped at.
    pub(super) stopped: Option<(Value, Value)>,
}

pub(super) fn search(
    graph: &Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    users: &ValueMap<Operands>,
    tensor: Value,
) -> Found {
    // Paths differ only in the steps that move elements, so the branches of elementwise ops meet
    // again.
    let (mut paths, mut found) = (vec![Vec::<(Value, Unwinding)>::new()], Found::default());
    let mut pending = BTreeSet::from([(tensor, 0)]);
    for _ in 0..MAX_VISITS {
        let Some((value, path)) = pending.pop_first() else { break };
        let whole = vec![share(0, View::dense(&[graph[value].ty.elements()]))];
        let covered = paths[path].iter().fold(whole, |shares, (_, step)| unwound(&shares, step));
        for &user in users[value].iter().filter(|_| elements(&covered) > 0) {
            let (meaning, operands) = (&meanings[user], &graph[user].operands);
            for operand in (0..operands.len()).filter(|&operand| operands[operand] == value) {
                for creator in meaning.creators(operand) {
                    if let (Some(_), Some((step, _))) =
                        (&creator.arrangement.changer, paths[path].first())
                    {
                        found.stopped.get_or_insert((user, *step));
                        continue;
                    }
                    found.candidates.push(Candidate {
                        at: user,
                        operand,
                        needs: creator.needs.iter().map(|&need| operands[need]).collect(),
                        creator,
                        path: paths[path].clone(),
                        cover: covered.iter().map(|share| share.elements.clone()).collect(),
                        coverage: elements(&covered),
                    });
                }
                match meaning.unwinding(operand) {
                    Some(Unwinding::Same) => drop(pending.insert((user, path))),
                    Some(step) => {
                        pending.insert((user, paths.len()));
                        paths.push([&[(user, step)], &paths[path][..]].concat());
                    }
                    None => {}
                }
            }
        }
    }
    found
        .candidates
        .sort_by_key(|found| (Reverse((found.creator.priority, found.coverage)), found.at));
    found
}

/// The alternatives, best first: each full cover of the leader's priority, or else one combination.
pub(super) fn proposals(ranked: &[Candidate], elements: usize) -> Vec<Proposal> {
    let Some(leader) = ranked.first() else { return Vec::new() };
    if leader.coverage == elements {
        let is_peer = |other: &&Candidate| {
            (other.creator.priority, other.coverage) == (leader.creator.priority, elements)
        };
        return ranked
            .iter()
            .take_while(is_peer)
            .map(|candidate| vec![candidate.clone()])
            .collect();
    }
    let mut unclaimed = Unclaimed::all(elements);
    let contributes = |candidate: &&Candidate| {
        let has_some = candidate.cover.iter().any(|view| unclaimed.count(view) > 0);
        unclaimed.claim(&candidate.cover, Vec::new());
        has_some
    };
    vec![ranked.iter().filter(contributes).cloned().collect()]
}
