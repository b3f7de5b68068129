//! A step with the addresses of its operands and its result.
//!
//! Addresses and strides are those of the bound, in every run. So a step is placed once, and is
//! then prepared for any sizes by taking the box at the origin of each place.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Name, Region, Type, Value, Variant, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_program::Program;

use crate::bands::SweptStep;
use crate::memory::misplaced;
use crate::ports::Memories;
use crate::remote::{FilePlace, RowFetch, Transfer};
use crate::step::{PreparedStep, StepRunner};

pub(crate) struct PlacedStep {
    /// The name of the step's result, for errors.
    name: Name,
    pub(crate) variant: Variant,
    places: StepPlaces,
}

enum StepPlaces {
    Local {
        operands: Vec<Place>,
        result: Place,
    },
    /// The step fetches or spills.
    Remote(Box<Transfer>),
}

impl PlacedStep {
    /// Finds the places of the step that computes a value, whose op has this `meaning`.
    pub(crate) fn new(
        program: &Program,
        memories: Memories<'_>,
        step: Value,
        meaning: &Meaning,
    ) -> Checked<Self> {
        let plan = &program.plan;
        let in_arena = memories.tiles.buffers_for_step(program, step);
        let place_of = |value: Value| {
            let node = &plan.graph[value];
            let view = &plan[value].view;
            if value == step {
                let buffer = memories.statics.writable(plan, value);
                buffer.unwrap_or_else(|| in_arena(value)).writable_place(node, view)
            } else {
                let buffer = memories.statics.readable(plan, value);
                let buffer = buffer.or_else(|| memories.offloaded.received(plan, value));
                buffer.unwrap_or_else(|| in_arena(value)).place(node, view)
            }
        };

        let node = &plan.graph[step];
        let variant = plan[step].variant.clone();
        if let Some(sweep) = variant.ordered_sweep()
            && meaning.target_kernel.is_none()
            && !meaning.can_sweep(sweep)
        {
            return Err(misplaced(node, "can't be computed in its bands"));
        }
        let places = if (meaning.fetches(0) && !meaning.receives()) || meaning.spills() {
            StepPlaces::Remote(memories.offloaded.transfer(plan, step, meaning, place_of)?.into())
        } else {
            let operands = node.operands.iter().map(|&it| place_of(it)).collect::<Checked<_>>()?;
            StepPlaces::Local { operands, result: place_of(step)? }
        };
        // The name is copied, since sharing each would keep the pages of the whole program
        // resident.
        Ok(Self { name: Name::from(&*node.name), variant, places })
    }

    /// Makes the step ready to run as `meaning`, which is what its op means at some sizes.
    pub(crate) fn prepare(
        &self,
        oracle: &dyn Oracle,
        runner: &StepRunner,
        meaning: Arc<Meaning>,
    ) -> Checked<PreparedStep> {
        let Self { name, variant, places } = self;
        let (operands, result) = match places {
            StepPlaces::Local { operands, result } => (operands, result),
            StepPlaces::Remote(transfer) => {
                return Ok(PreparedStep::transfer(name, transfer_at(transfer, &meaning)?));
            }
        };
        let with_types = operands.iter().zip(&meaning.operands);
        let operands: Vec<_> =
            with_types.map(|(place, ty)| local_box(place, ty)).collect::<Checked<_>>()?;
        let result = local_box(result, &meaning.result)?;

        // A target kernel is computed by its body, which reads all its operands before it writes.
        let Some(sweep) = variant.ordered_sweep().filter(|_| meaning.target_kernel.is_none())
        else {
            return runner.prepare(oracle, name, meaning, variant, operands, result);
        };
        // A small run may have only a part of the first band, which is safe in any order.
        if meaning.result.shape[sweep.axis] <= sweep.band || meaning.result.elements() == 0 {
            return runner.prepare(oracle, name, meaning, &Variant::Fresh, operands, result);
        }
        let swept = SweptStep {
            meaning: &meaning,
            sweep,
            overlapped: variant.operand(),
            operands: &operands,
            result: &result,
        };
        Ok(PreparedStep::bands(name, swept.tasks(oracle, &runner.machine)?))
    }
}

/// As much of a fetch or a spill as `meaning` moves.
fn transfer_at(transfer: &Transfer, meaning: &Meaning) -> Checked<Transfer> {
    match transfer {
        Transfer::Whole { direction, local, remote } => Ok(Transfer::Whole {
            direction: *direction,
            local: local_box(local, &meaning.result)?,
            remote: remote_box(remote, &meaning.result)?,
        }),
        Transfer::Rows(fetch) => Ok(Transfer::Rows(RowFetch {
            table: remote_box(&fetch.table, &meaning.operands[0])?,
            axis: fetch.axis,
            indices: local_box(&fetch.indices, &meaning.operands[1])?,
            result: local_box(&fetch.result, &meaning.result)?,
        })),
        Transfer::Nothing | Transfer::BufferRow { .. } => {
            Err(Diagnostic::bug("a step neither fetches nor spills"))
        }
    }
}

fn local_box(place: &Place, ty: &Type) -> Checked<Place> {
    Ok(place.through(box_of(place.view(), ty)?))
}

fn remote_box(place: &FilePlace, ty: &Type) -> Checked<FilePlace> {
    Ok(place.with_view(box_of(&place.view, ty)?))
}

/// The box at the origin of a view that has the shape of `ty`. The kernels check no bounds, so one
/// that is larger than the view must never reach them.
fn box_of(view: &View, ty: &Type) -> Checked<View> {
    let is_inside = |(&(bound, _), &extent): (&(usize, isize), &usize)| extent <= bound;
    if view.axes().len() != ty.rank() || !view.axes().iter().zip(ty.shape.iter()).all(is_inside) {
        return Err(Diagnostic::bug(format!("a value of the type {ty} is larger than its place")));
    }
    Ok(view.region(&Region::whole(&ty.shape)))
}
