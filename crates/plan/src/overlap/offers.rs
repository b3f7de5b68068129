//! The ways in which one step could overlap an operand, each with its lead.
//!
//! Going forward, all that has been written by the end of a band must lie before the first byte
//! that the band reads. The lead is the least distance between the two starts at which that holds
//! for every band. Going backward it is the same, measured between the two ends.

use std::cmp::Reverse;

use tuck_ir::{Sweep, SweepDirection, Value, Variant};
use tuck_ops::{Along, Checked, Meaning, Window};

use super::buffers::{AxisOrder, Buffers};
use super::{MIN_SAVING, Overlapping};

/// An overlap that a step could have.
#[derive(Clone)]
pub(super) struct Offer {
    pub(super) step: Value,
    /// The position of the operand.
    pub(super) operand: usize,
    pub(super) lead: usize,
    pub(super) sweep: Sweep,
    /// The most bytes that the result and the operand can share.
    pub(super) saving: usize,
    /// What it needs of the result's buffer and the operand's.
    pub(super) orders: [AxisOrder; 2],
    /// How many of those differ from the present ones.
    reordered: usize,
}

/// How a compact value would lie along the axis of the bands.
struct BandedValue {
    order: AxisOrder,
    is_reordered: bool,
    extent: usize,
    /// In bytes.
    stride: usize,
    bytes: usize,
}

/// A node's offers, with those that change the least first.
pub(super) fn offers(
    buffers: &Buffers<'_>,
    step: Value,
    asked: Overlapping<'_>,
) -> Checked<Vec<Offer>> {
    let plan = buffers.plan;
    let node = &plan.graph[step];
    if plan[step].variant != Variant::Fresh || node.op.is_source() || !buffers.allocates(step) {
        return Ok(Vec::new());
    }
    let meaning = buffers.oracle.meaning(&plan.graph, step)?;
    if !meaning.may_overlap() {
        return Ok(Vec::new());
    }
    let meaning = meaning.bandable();

    let mut offers = Vec::new();
    for (position, &operand) in node.operands.iter().enumerate() {
        // Lowering may make a call's result a view of its argument, with other strides.
        let is_from_call = plan.graph[plan[operand].buffer].op.invocation().is_some();
        // If the op can write exactly over the operand, that was tried, or was turned off.
        let is_candidate = !meaning.overwrites(position)
            && meaning.declared_overlap().is_none_or(|declared| declared.operand == position)
            && !is_from_call
            && buffers.frees(step, operand)
            && plan.stands_alone(step, position)
            && !buffers.may_be_state(step, operand)
            && (asked.is_allowed)(node, position);
        if is_candidate {
            for sweep in meaning.sweeps() {
                offers.extend(offers_along(buffers, &meaning, step, position, sweep)?);
            }
        }
    }

    // A buffer whose last axis is outermost slows every step that uses it. That is worth it only
    // where no other axis comes near, as in a conv over one spatial axis.
    let is_slow = |offer: &Offer| offer.reordered > 0 && offer.sweep.axis + 1 == node.ty.rank();
    let quick_savings = offers.iter().filter(|offer| !is_slow(offer)).map(|offer| offer.saving);
    let best_quick_saving = quick_savings.max().unwrap_or(0);
    offers.retain(|offer| !is_slow(offer) || offer.saving > 2 * best_quick_saving);

    offers.sort_by_key(|offer| (offer.reordered, Reverse(offer.saving)));
    Ok(offers)
}

/// The offers for one operand and one sweep: with each buffer as it lies, or reordered.
fn offers_along(
    buffers: &Buffers<'_>,
    meaning: &Meaning,
    step: Value,
    position: usize,
    sweep: Sweep,
) -> Checked<Vec<Offer>> {
    let follower = meaning.index_map.follower(position, Along::Axis(sweep.axis));
    let Some((operand_axis, window)) = follower else { return Ok(Vec::new()) };
    let operands = ways_to_lie(buffers, buffers.plan.graph[step].operands[position], operand_axis)?;

    let mut offers = Vec::new();
    for result in ways_to_lie(buffers, step, sweep.axis)? {
        for operand in &operands {
            let Some(lead) = least_lead(&result, operand, &window, sweep) else { continue };
            let lead = lead.max(meaning.declared_overlap().map_or(0, |it| it.least_lead));
            let saving = result.bytes.saturating_sub(lead);
            if saving >= MIN_SAVING {
                let orders = [result.order.clone(), operand.order.clone()];
                let reordered =
                    usize::from(result.is_reordered) + usize::from(operand.is_reordered);
                offers.push(Offer {
                    step,
                    operand: position,
                    lead,
                    sweep,
                    saving,
                    orders,
                    reordered,
                });
            }
        }
    }
    Ok(offers)
}

/// A compact value as it lies, and with `axis` outermost.
fn ways_to_lie(buffers: &Buffers<'_>, value: Value, axis: usize) -> Checked<Vec<BandedValue>> {
    let ty = &buffers.plan.graph[value].ty;
    let bytes = ty.bytes();
    let (extent, present_stride) = buffers.plan[value].view.axes()[axis];
    let present_stride = present_stride.max(0) as usize * ty.dtype.bytes();
    let outermost_stride = bytes / extent.max(1);

    let mut ways = Vec::new();
    if present_stride > 0 {
        let order = buffers.present_order(value);
        ways.push(BandedValue {
            order,
            is_reordered: false,
            extent,
            stride: present_stride,
            bytes,
        });
    }
    if present_stride != outermost_stride
        && let Some(order) = buffers.order_with_outermost(value, axis)?
    {
        ways.push(BandedValue {
            order,
            is_reordered: true,
            extent,
            stride: outermost_stride,
            bytes,
        });
    }
    Ok(ways)
}

/// The least lead that is safe in each direction that the sweep allows. There is none if some band
/// reads only padding, since no op takes an empty image.
fn least_lead(
    result: &BandedValue,
    operand: &BandedValue,
    window: &Window,
    sweep: Sweep,
) -> Option<usize> {
    let mut forward = 0;
    let mut backward = 0;
    for band in sweep.ranges(result.extent) {
        let read = window.read(&band, operand.extent);
        if read.is_empty() {
            return None;
        }
        let written_from_start = result.bytes - (result.extent - band.end) * result.stride;
        let free_from_start = read.start * operand.stride;
        forward = forward.max(written_from_start.saturating_sub(free_from_start));

        let written_from_end = result.bytes - band.start * result.stride;
        let free_from_end = (operand.extent - read.end) * operand.stride;
        backward = backward.max(written_from_end.saturating_sub(free_from_end));
    }
    Some(match sweep.direction {
        SweepDirection::Either => forward.max(backward),
        SweepDirection::Forward => forward,
        SweepDirection::Backward => backward,
    })
}
