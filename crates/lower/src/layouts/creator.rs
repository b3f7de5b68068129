//! The creator method: laying a tensor out as the ops that read it would like.
//!
//! `search` has found the ops, and grouped them into proposals. Here the first proposal that can be
//! met is turned into shares.

use tuck_ir::{Value, counted, listed};

use super::agenda::Agenda;
use super::mapper::Mapper;
use super::patterns::OpTensor;
use super::search::{BlockedCreator, CreatorCandidate, CreatorProposal, proposals, unwind_along};
use super::shares::{Shares, element_count};
use super::tensor::UninitialisedTensor;
use super::unclaimed::Unclaimed;

/// The most names that a note lists.
pub(super) const MAX_NAMED: usize = 4;

/// The layout that a method gives a tensor.
pub(super) struct ChosenLayout {
    pub(super) shares: Shares,
    /// How it came about, as a clause for the tensor's note.
    pub(super) clause: String,
}

/// The layout that its creators want for `value`, or the reason why there is none.
///
/// `value` is the tensor itself, or for a shard, the result of its all-gather. `awaited` is what
/// the tensor is still waiting for, if it was picked to end a deadlock.
pub(super) fn create(
    mapper: &mut Mapper<'_>,
    agenda: &Agenda<'_>,
    tensor: &UninitialisedTensor,
    value: Value,
    awaited: Option<Value>,
) -> Result<ChosenLayout, String> {
    // A note gives only the reason for which the best proposal failed.
    let mut first_failure = None;
    let mut to_try = &tensor.proposals;
    let without_needs;
    if let Some(awaited) = awaited {
        let awaited = mapper.name(awaited);
        first_failure = Some(format!("it waits for `{awaited}`, which waits for it in turn"));

        let mut candidates = tensor.creators.candidates.clone();
        candidates.retain(|candidate| candidate.needs.is_empty());
        without_needs = proposals(&candidates, mapper.ty(value).elements());
        to_try = &without_needs;
    }

    for proposal in to_try {
        match try_proposal(mapper, agenda, value, proposal) {
            Ok(mut chosen) => {
                if let Some(reason) = first_failure {
                    chosen.clause += &format!(" (the best is passed over, as {reason})");
                }
                return Ok(chosen);
            }
            Err(reason) => first_failure = first_failure.or(Some(reason)),
        }
    }

    Err(match (first_failure, tensor.creators.blocked) {
        (Some(reason), _) => reason,
        (None, Some(BlockedCreator { step, blocked_by })) => format!(
            "`{}` supplies a view changer, which can't be unwound through `{}`",
            mapper.name(step),
            mapper.name(blocked_by)
        ),
        (None, None) => "no op wants a layout for it".into(),
    })
}

/// Lets each candidate claim what is left of `value`, and lays the rest out linearly.
fn try_proposal(
    mapper: &mut Mapper<'_>,
    agenda: &Agenda<'_>,
    value: Value,
    proposal: &CreatorProposal,
) -> Result<ChosenLayout, String> {
    if let Some(need) = proposal.needs().find(|&need| !agenda.is_laid_out(need)) {
        let step = mapper.name(proposal.candidates[0].step);
        return Err(format!("`{step}` needs `{}`, which has no layout yet", mapper.name(need)));
    }

    let mut unclaimed = Unclaimed::all(mapper.ty(value).elements());
    let mut shares = Vec::new();
    let mut claims = Vec::new();
    for candidate in &proposal.candidates {
        let CreatorCandidate { step, operand, creator, path, cover, .. } = candidate;
        let name = mapper.name(*step);
        let wanted = mapper
            .arranged(*step, OpTensor::Operand(*operand), &creator.arrangement)
            .map_err(|reason| format!("for `{name}` {reason}"))?;

        let claimed = unclaimed.claim(cover, unwind_along(path, wanted));
        if !mapper.respects_placement(value, &claimed) {
            return Err(format!("`{name}` wants it on tiles that it may not use"));
        }
        claims.push(describe_claim(mapper, value, candidate, element_count(&claimed)));
        shares.extend(claimed);
    }

    let mut clause = abridged(claims);
    if !unclaimed.is_empty() {
        shares.extend(unclaimed.parts_of(&mapper.linear_from_first_tile(value)));
        clause += ", and the rest is linear";
    }
    Ok(ChosenLayout { shares, clause })
}

/// A clause such as "`y` lays 12 elements out through `t`".
fn describe_claim(
    mapper: &Mapper<'_>,
    value: Value,
    candidate: &CreatorCandidate,
    claimed: usize,
) -> String {
    let is_all = claimed == mapper.ty(value).elements();
    let what = if is_all { "it".into() } else { counted(claimed, "element") };
    let clause = format!("`{}` lays {what} out", mapper.name(candidate.step));
    if candidate.path.is_empty() {
        return clause;
    }
    let steps = candidate.path.iter().map(|step| format!("`{}`", mapper.name(step.value)));
    format!("{clause} through {}", abridged(steps.collect()))
}

/// The first few items, and how many more there are.
fn abridged(mut items: Vec<String>) -> String {
    if items.len() > MAX_NAMED {
        let more = items.len() - MAX_NAMED;
        items.truncate(MAX_NAMED);
        items.push(format!("and {more} more"));
    }
    listed(items)
}
