//! The search for a tensor's **creators**: the ops that want a layout for it.
//!
//! The op need not read the tensor itself. In `matmul(x, transpose(w))`, the matmul wants a layout
//! for the transpose, and undoing the transpose gives one for `w`. That is called **unwinding**. So
//! the search goes forward from the tensor, through every op that a layout can be unwound through.
//!
//! A creator that is found through a slice covers only a part of the tensor.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_ir::{Graph, Operands, Value, ValueMap, View};
use tuck_ops::{Creator, Meaning, Unwinding};
use typed_index_collections::TiVec;

use super::shares::{Shares, element_count, share, unwind};
use super::unclaimed::Unclaimed;

/// The most values that one search visits. The nearest in the schedule come first.
pub(super) const MAX_VISITS: usize = 512;

/// A step that moves elements, on the way from a tensor to a creator.
#[derive(Clone)]
pub(super) struct UnwindStep {
    pub(super) value: Value,
    unwinding: Unwinding,
}

/// The shares of a tensor, given those of the value at the other end of a path.
pub(super) fn unwind_along(path: &[UnwindStep], mut shares: Shares) -> Shares {
    for step in path {
        shares = unwind(&shares, &step.unwinding);
    }
    shares
}

/// An op that wants a layout, and the way back from it to the tensor.
#[derive(Clone)]
pub(super) struct CreatorCandidate {
    pub(super) step: Value,
    /// The position of the operand that it wants the layout for.
    pub(super) operand: usize,
    pub(super) creator: Creator,
    /// The values that must have their layouts first.
    pub(super) needs: Vec<Value>,
    /// From the op back to the tensor.
    pub(super) path: Vec<UnwindStep>,
    /// The tensor's positions that it lays out.
    pub(super) cover: Vec<View>,
    /// How many positions those are.
    coverage: usize,
}

/// One way to lay a tensor out: candidates that claim its elements in turn.
pub(super) struct CreatorProposal {
    pub(super) candidates: Vec<CreatorCandidate>,
}

impl CreatorProposal {
    /// The values that must have their layouts first.
    pub(super) fn needs(&self) -> impl Iterator<Item = Value> {
        self.candidates.iter().flat_map(|candidate| candidate.needs.iter().copied())
    }
}

/// An op that wants its operand stored permuted or padded, which can't be unwound through a step
/// that moves elements.
#[derive(Clone, Copy)]
pub(super) struct BlockedCreator {
    pub(super) step: Value,
    pub(super) blocked_by: Value,
}

/// What a search found.
#[derive(Default)]
pub(super) struct FoundCreators {
    /// Best first.
    pub(super) candidates: Vec<CreatorCandidate>,
    /// The first that had to be passed over.
    pub(super) blocked: Option<BlockedCreator>,
}

tuck_ir::typed_id! {
    /// A path back to the tensor.
    struct PathId;
}

/// A value that the search has reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Visit {
    value: Value,
    path: PathId,
}

struct CreatorSearch<'a> {
    graph: &'a Graph,
    meanings: &'a ValueMap<Arc<Meaning>>,
    paths: TiVec<PathId, Vec<UnwindStep>>,
    worklist: BTreeSet<Visit>,
    found: FoundCreators,
}

pub(super) fn find_creators(
    graph: &Graph,
    meanings: &ValueMap<Arc<Meaning>>,
    users: &ValueMap<Operands>,
    tensor: Value,
) -> FoundCreators {
    let mut paths: TiVec<PathId, Vec<UnwindStep>> = TiVec::new();
    let start = Visit { value: tensor, path: paths.push_and_get_key(Vec::new()) };
    let worklist = BTreeSet::from([start]);
    let mut search =
        CreatorSearch { graph, meanings, paths, worklist, found: FoundCreators::default() };

    for _ in 0..MAX_VISITS {
        let Some(visit) = search.worklist.pop_first() else { break };
        search.visit(visit, &users[visit.value]);
    }

    let mut found = search.found;
    found
        .candidates
        .sort_by_key(|it| (Reverse(it.creator.priority), Reverse(it.coverage), it.step));
    found
}

impl CreatorSearch<'_> {
    fn visit(&mut self, visit: Visit, users: &[Value]) {
        let graph = self.graph;
        // Unwinding any layout of the value shows which elements of the tensor reach it.
        let whole = vec![share(0, View::dense(&[graph[visit.value].ty.elements()]))];
        let covered = unwind_along(&self.paths[visit.path], whole);
        if element_count(&covered) == 0 {
            return;
        }

        for &user in users {
            for (position, &operand) in graph[user].operands.iter().enumerate() {
                if operand == visit.value {
                    self.add_candidates(user, position, visit.path, &covered);
                    self.continue_through(user, position, visit.path);
                }
            }
        }
    }

    fn add_candidates(&mut self, step: Value, operand: usize, path: PathId, covered: &Shares) {
        let path = &self.paths[path];
        let operands = &self.graph[step].operands;
        for creator in self.meanings[step].creators(operand) {
            if creator.arrangement.changer.is_some()
                && let Some(nearest) = path.first()
            {
                self.found
                    .blocked
                    .get_or_insert(BlockedCreator { step, blocked_by: nearest.value });
                continue;
            }
            self.found.candidates.push(CreatorCandidate {
                step,
                operand,
                needs: creator.needs.iter().map(|&position| operands[position]).collect(),
                creator,
                path: path.clone(),
                cover: covered.iter().map(|share| share.elements.clone()).collect(),
                coverage: element_count(covered),
            });
        }
    }

    fn continue_through(&mut self, step: Value, operand: usize, path: PathId) {
        let path = match self.meanings[step].unwinding(operand) {
            None => return,
            // An elementwise op adds nothing to the path, so branches that rejoin are one visit.
            Some(Unwinding::Same) => path,
            Some(unwinding) => {
                let mut longer = vec![UnwindStep { value: step, unwinding }];
                longer.extend_from_slice(&self.paths[path]);
                self.paths.push_and_get_key(longer)
            }
        };
        self.worklist.insert(Visit { value: step, path });
    }
}

/// The ways to lay out a tensor of this many elements from its `ranked` candidates, best first.
///
/// If the best candidate covers the whole tensor, then it and each of its equals is a proposal.
/// Otherwise there is one, which combines all the candidates that have something to add.
pub(super) fn proposals(ranked: &[CreatorCandidate], elements: usize) -> Vec<CreatorProposal> {
    let Some(best) = ranked.first() else { return Vec::new() };
    if best.coverage == elements {
        let equals = ranked.iter().take_while(|it| {
            it.creator.priority == best.creator.priority && it.coverage == elements
        });
        return equals.map(|it| CreatorProposal { candidates: vec![it.clone()] }).collect();
    }

    let mut unclaimed = Unclaimed::all(elements);
    let mut candidates = Vec::new();
    for candidate in ranked {
        if candidate.cover.iter().any(|view| unclaimed.count_in(view) > 0) {
            candidates.push(candidate.clone());
        }
        unclaimed.remove(&candidate.cover);
    }
    vec![CreatorProposal { candidates }]
}
