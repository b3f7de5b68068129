//! Choosing offers that agree on the axis order of every buffer, for the lowest peak.
//!
//! To reach a given peak, each step above it must take an offer that saves enough. Steps that share
//! a buffer are close together, so backtracking in the order of the steps soon finds offers that
//! agree. A higher peak only asks less, so the lowest that can be reached is found by bisection.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tuck_ir::Value;

use super::buffers::AxisOrder;
use super::offers::Offer;

/// The peak may be one part in this many above the least, so that no buffer is reordered for less.
const TOLERANCE: usize = 256;
/// How many offers the backtracking may try for each step.
const TRIES_PER_STEP: usize = 256;

/// A node that may be above the peak.
pub(super) struct HighStep {
    pub(super) node: Value,
    /// The bytes that are live there with no overlap.
    pub(super) live: usize,
    /// The most welcome first.
    pub(super) offers: Vec<Offer>,
}

/// The offers that give the lowest of these peaks, or none if even the highest is out of reach.
pub(super) fn select(steps: &[HighStep], peaks: RangeInclusive<usize>) -> Vec<Offer> {
    let reach = |peak: usize| agreeing_offers(steps, peak + peak / TOLERANCE);
    if let Some(offers) = reach(*peaks.start()) {
        return offers;
    }

    let mut candidates = Vec::new();
    for step in steps {
        candidates.push(step.live);
        candidates.extend(step.offers.iter().map(|offer| step.live - offer.saving));
    }
    candidates.retain(|peak| peaks.contains(peak));
    candidates.sort_unstable();
    candidates.dedup();
    let lowest = candidates.partition_point(|&peak| reach(peak).is_none());
    candidates.get(lowest).and_then(|&peak| reach(peak)).unwrap_or_default()
}

/// An offer for each step above `peak` that brings it down to that.
fn agreeing_offers(steps: &[HighStep], peak: usize) -> Option<Vec<Offer>> {
    let steps: Vec<&HighStep> = steps.iter().filter(|step| step.live > peak).collect();
    let mut promised = PromisedOrders::default();
    // The position of the offer that each of the first steps has taken.
    let mut taken: Vec<usize> = Vec::new();
    let mut first_untried = 0;
    let mut tries_left = TRIES_PER_STEP * steps.len();

    while let Some(step) = steps.get(taken.len()) {
        tries_left = tries_left.checked_sub(1)?;
        let suits = |offer: &Offer| step.live - offer.saving <= peak && promised.allow(offer);
        if let Some(position) =
            (first_untried..step.offers.len()).find(|&at| suits(&step.offers[at]))
        {
            promised.add(&step.offers[position]);
            taken.push(position);
            first_untried = 0;
        } else {
            let position = taken.pop()?;
            promised.remove(&steps[taken.len()].offers[position]);
            first_untried = position + 1;
        }
    }
    Some(steps.iter().zip(taken).map(|(step, position)| step.offers[position].clone()).collect())
}

/// The axis orders that the offers so far rely on.
#[derive(Default)]
struct PromisedOrders<'a> {
    /// For each buffer, its order once for each of those offers.
    by_buffer: FxHashMap<Value, Vec<&'a AxisOrder>>,
}

impl<'a> PromisedOrders<'a> {
    fn allow(&self, offer: &Offer) -> bool {
        offer.orders.iter().all(|order| {
            let promised = self.by_buffer.get(&order.buffer).and_then(|orders| orders.last());
            promised.is_none_or(|&promised| promised == order)
        })
    }

    fn add(&mut self, offer: &'a Offer) {
        for order in &offer.orders {
            self.by_buffer.entry(order.buffer).or_default().push(order);
        }
    }

    fn remove(&mut self, offer: &Offer) {
        for order in &offer.orders {
            self.by_buffer.entry(order.buffer).or_default().pop();
        }
    }
}
