//! The proof that a step whose result overlaps an operand reads no element after writing over it.
//!
//! Such a step promises to compute its bands in the stated order, and nothing of the order within a
//! band. So it is safe if no band reads a byte that it, or a band before it, writes.
//!
//! The bands that the back ends will run are only a claim. This shows that they make up the result,
//! and `regions` that each computes its part from what it reads. The lead is not looked at: only
//! the addresses count.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Name, Region, Sweep, SweepDirection, Value, Variant};
use tuck_ops::{Band, Checked, DeclaredOverlap, Meaning, Oracle, Read};

use super::Meanings;
use super::bytes::ByteSet;
use super::fault::{fault, require};
use super::regions::computes_region;
use crate::Program;

/// Whether this module proves that a step may share bytes with the operand at this position.
pub(super) fn is_swept(variant: &Variant, position: usize) -> bool {
    variant.ordered_sweep().is_some() && variant.operand() == position
}

pub(super) fn check(oracle: &dyn Oracle, program: &Program, meanings: &Meanings) -> Checked<()> {
    let plan = &program.plan;
    // Equal layers have one meaning, and so the same bands.
    let mut proved = FxHashMap::default();
    for (step, meaning) in meanings.iter_enumerated() {
        let Some(sweep) = plan[step].variant.ordered_sweep() else { continue };
        let name = &plan.graph[step].name;
        require(program.tiles == 1, name, "overlaps its operand, which takes a single tile")?;
        let bands = match proved.entry((Arc::as_ptr(meaning), sweep)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(proved_bands(oracle, meaning, sweep, name)?),
        };
        check_addresses(program, step, sweep, bands)?;
        if let Some(declared) = meaning.declared_overlap() {
            check_declared(program, step, sweep, declared)?;
        }
    }
    Ok(())
}

/// A target kernel may overlap only the operand that it names, and with at least its own lead.
fn check_declared(
    program: &Program,
    step: Value,
    sweep: Sweep,
    declared: DeclaredOverlap,
) -> Checked<()> {
    let plan = &program.plan;
    let name = &plan.graph[step].name;
    let is_named = plan[step].variant.operand() == declared.operand;
    require(is_named, name, "overlaps another operand than its kernel declares")?;

    let result = ByteSet::of_value(program, step)?;
    let operand = ByteSet::of_value(program, plan.graph[step].operands[declared.operand])?;
    let keeps_lead = result.spans().iter().zip(operand.spans()).all(|(result, operand)| {
        let lead = match sweep.direction {
            SweepDirection::Backward => result.bytes.end - operand.bytes.end,
            _ => operand.bytes.start - result.bytes.start,
        };
        usize::try_from(lead).is_ok_and(|lead| lead >= declared.least_lead)
    });
    let is_safe = declared.least_lead == 0 || keeps_lead || !result.meets(&operand);
    require(is_safe, name, "overlaps its operand with less than the lead that its kernel declares")
}

/// The bands of a step, once they are shown to compute all of it in the stated order.
fn proved_bands(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    sweep: Sweep,
    name: &Name,
) -> Checked<Vec<Band>> {
    require(meaning.can_sweep(sweep), name, "can't be computed in such bands")?;
    let bands = meaning.bands(oracle, sweep)?;

    let whole = Region::whole(&meaning.result.shape);
    let mut left = whole.range(sweep.axis);
    for band in &bands {
        let range = band.region.range(sweep.axis);
        let is_next = if sweep.direction == SweepDirection::Backward {
            std::mem::replace(&mut left.end, range.start) == range.end
        } else {
            std::mem::replace(&mut left.start, range.end) == range.start
        };
        let reads: Vec<Read> =
            band.reads.iter().map(|it| Read::Operand(it.operand, it.region.clone())).collect();
        let is_right = is_next
            && band.region == whole.clone().with(sweep.axis, range)
            && computes_region(meaning, &band.meaning, &band.region, &reads);
        require(is_right, name, "has a band that doesn't compute its part of the result")?;
    }
    require(left.is_empty(), name, "has bands that leave out a part of the result")?;
    Ok(bands)
}

fn check_addresses(program: &Program, step: Value, sweep: Sweep, bands: &[Band]) -> Checked<()> {
    let plan = &program.plan;
    let node = &plan.graph[step];
    let position = plan[step].variant.operand();
    let operand = node.operands[position];
    let bytes_of = |value: Value, region: &Region| {
        ByteSet::of_view(program, value, &plan[value].view.region(region))
    };

    let first = bands[0].region.range(sweep.axis);
    for band in bands {
        let range = band.region.range(sweep.axis);
        let so_far = first.start.min(range.start)..first.end.max(range.end);
        let written = bytes_of(step, &band.region.clone().with(sweep.axis, so_far))?;
        for read in band.reads.iter().filter(|read| read.operand == position) {
            if written.meets(&bytes_of(operand, &read.region)?) {
                let what = format!(
                    "overlaps `{}` by too much: it overwrites some of {} before its band {} has \
                     read that",
                    plan.graph[operand].name, read.region, band.region
                );
                return Err(fault(&node.name, what));
            }
        }
    }
    Ok(())
}
