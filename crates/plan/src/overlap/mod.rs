//! Letting results overlap their operands, at the steps that set the peak.
//!
//! A conv can't write exactly over its operand, but it can write a little behind where it reads.
//! The result keeps a buffer of its own. Its variant allows the packer to put that buffer over the
//! operand, as long as it sticks out by the **lead**. So an overlap excludes no other variant, ties
//! no buffers together, and is chosen last, when the order of the steps is known.
//!
//! A lead is short only if the axis of the bands is outermost in both buffers, and a buffer has one
//! axis order for all the steps that use it. So each step has several `offers`, which need
//! different orders, and `select` finds offers that agree and give the lowest peak.
//!
//! Bands cost a little time, so a step that is below that peak anyway stays as it is.

mod buffers;
mod offers;
mod select;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tuck_ir::{Node, Plan, Value, Variant};
use tuck_ops::{Checked, Meaning, Oracle};

use self::buffers::Buffers;
use self::offers::{Offer, offers};
use self::select::{HighStep, select};

/// The fewest bytes that are worth running a step in bands for.
const MIN_SAVING: usize = 1024;
/// Overlaps must also lower the peak by one part in this many.
const MIN_SHARE_OF_PEAK: usize = 64;

/// What the choice of overlaps is told besides the plan.
#[derive(Clone, Copy)]
pub struct Overlapping<'a> {
    /// The inputs that must survive a run.
    pub kept: &'a [Value],
    /// Whether the user lets a node overlap the operand at this position.
    pub is_allowed: &'a dyn Fn(&Node, usize) -> bool,
}

/// Whether some plan could have an op's result overlap this operand.
pub fn may_take_overlap(meaning: &Meaning, operand: usize) -> bool {
    meaning.result.bytes() >= MIN_SAVING && meaning.may_overlap() && !meaning.overwrites(operand)
}

/// The bytes that would be live at each node of a plan, once it had [taken](take_overlaps) its
/// overlaps. The plan's nodes are in the order that they run.
pub fn overlapped_profile(
    oracle: &dyn Oracle,
    plan: &Plan,
    asked: Overlapping<'_>,
) -> Checked<Vec<usize>> {
    let buffers = Buffers::of(oracle, plan, asked.kept);
    let mut profile = buffers.profile();
    for offer in best_offers(&buffers, &profile, asked)? {
        profile[offer.step.index()] -= offer.saving;
    }
    Ok(profile)
}

/// Gives a plan the overlaps that lower its peak, and the axis orders that they need.
pub fn take_overlaps(oracle: &dyn Oracle, plan: &mut Plan, asked: Overlapping<'_>) -> Checked<()> {
    let buffers = Buffers::of(oracle, plan, asked.kept);
    let offers = best_offers(&buffers, &buffers.profile(), asked)?;

    let mut views = Vec::new();
    let mut earlier_readers = Vec::new();
    for offer in &offers {
        views.extend(offer.orders.iter().filter_map(|order| buffers.views_in(order)).flatten());
        earlier_readers.push(buffers.other_readers(offer.step, offer.operand));
    }

    for (value, view) in views {
        plan.storage[value].view = view;
    }
    for (offer, readers) in offers.into_iter().zip(earlier_readers) {
        let Offer { step, operand, lead, sweep, .. } = offer;
        let storage = &mut plan.storage[step];
        storage.variant = Variant::Overlaps { operand, lead, sweep };
        // The step must stay the last reader, whatever a later pass does to the order.
        storage.after.extend(readers);
        storage.after.sort_unstable();
        storage.after.dedup();
    }
    Ok(())
}

/// The offers to take, in the order of their steps.
fn best_offers(
    buffers: &Buffers<'_>,
    profile: &[usize],
    asked: Overlapping<'_>,
) -> Checked<Vec<Offer>> {
    let peak = profile.iter().copied().max().unwrap_or(0);
    let worthwhile_peak = peak.saturating_sub(MIN_SAVING.max(peak / MIN_SHARE_OF_PEAK));
    // Most often only the first few are looked at, so they are not all sorted.
    let by_height = |node: Value| (profile[node.index()], Reverse(node));
    let mut highest_first: BinaryHeap<_> = buffers.plan.graph.values().map(by_height).collect();

    // No choice of offers goes below the floor, so the nodes under it need not be asked for theirs.
    let mut floor = 0;
    let mut steps = Vec::new();
    while let Some((live, Reverse(node))) = highest_first.pop() {
        if live <= floor {
            break;
        }
        let offers = offers(buffers, node, asked)?;
        let most_saved = offers.iter().map(|offer| offer.saving).max().unwrap_or(0);
        floor = floor.max(live - most_saved);
        if floor > worthwhile_peak {
            return Ok(Vec::new());
        }
        steps.push(HighStep { node, live, offers });
    }
    steps.sort_by_key(|step| step.node);
    Ok(select(&steps, floor..=worthwhile_peak))
}
