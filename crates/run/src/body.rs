//! Running a target kernel by its body, since the target's own code is not here to run.
//!
//! Each op of the body is a step of its own. What lies between them is no part of the plan, so it
//! lies in a workspace outside the arena. The result is copied to its place last of all. Every
//! operand has been read by then, so the result may overlap them in any way.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::MmapRaw;
use tuck_ir::{Graph, Name, Op, Tensor, ValueMap, Variant, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Oracle, inline};

use crate::memory::allocate;
use crate::step::{PreparedStep, StepRunner};

/// What each value's offset in the workspace is a multiple of.
const ALIGNMENT: usize = 64;

/// The memory for the values within bodies. Steps run one at a time, so they can all share it.
#[derive(Default)]
pub(crate) struct BodyWorkspace {
    newest: Mutex<Option<Arc<MmapRaw>>>,
}

impl BodyWorkspace {
    fn newest(&self) -> MutexGuard<'_, Option<Arc<MmapRaw>>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Memory of at least this size. Steps that were prepared on a smaller one keep that.
    fn with_room_for(&self, bytes: usize) -> Checked<Arc<MmapRaw>> {
        let mut newest = self.newest();
        if let Some(memory) = newest.as_ref().filter(|memory| memory.len() >= bytes) {
            return Ok(memory.clone());
        }
        let memory = allocate(bytes.next_power_of_two(), "the body of a kernel")?;
        Ok(newest.insert(Arc::new(memory)).clone())
    }
}

/// The steps of a body, on fixed memory.
pub(crate) struct PreparedBody {
    pub(crate) steps: Vec<PreparedStep>,
    // The steps point into these two.
    _workspace: Arc<MmapRaw>,
    _constants: Vec<Tensor>,
}

impl StepRunner {
    /// Prepares the steps that compute `body` from these operands, for the value called `name`.
    pub(crate) fn prepare_body(
        &self,
        oracle: &dyn Oracle,
        name: &Name,
        body: &Graph,
        operands: Vec<Place>,
        result: Place,
    ) -> Checked<PreparedBody> {
        let body = inline(oracle, body)?.graph;
        let inner = || body.iter().skip(operands.len());
        let room = |bytes: usize| bytes.next_multiple_of(ALIGNMENT);
        let bytes = inner().map(|(_, node)| room(node.ty.bytes())).sum();
        let workspace = self.body_workspace.with_room_for(bytes)?;

        let mut places: ValueMap<Place> = operands.iter().cloned().collect();
        let mut steps = Vec::new();
        let mut constants = Vec::new();
        let mut free = workspace.as_mut_ptr();
        for (value, node) in inner() {
            let dense = |start| Place::new(start, node.ty.dtype, View::dense(&node.ty.shape));
            if let Some(tensor) = node.op.constant() {
                places.push(dense(tensor.bytes().as_ptr().cast_mut()));
                constants.push(tensor.clone());
                continue;
            }

            let meaning = oracle.meaning(&body, value)?;
            let reads: Vec<Place> = node.operands.iter().map(|&it| places[it].clone()).collect();
            // The result must be a copy, since it may be about to overwrite what it is a view of.
            let may_be_view = meaning.primitive().is_some() && value != body.outputs[0].value;
            if may_be_view && let Some(view) = reads.first().and_then(|it| meaning.view(it.view()))
            {
                places.push(reads[0].through(view));
                continue;
            }

            let place = dense(free);
            free = free.wrapping_add(room(node.ty.bytes()));
            if meaning.body().is_some() && meaning.target_kernel.is_some() {
                // This body's values fill the shared workspace, so the inner body needs its own.
                self.body_workspace.newest().take();
            }
            steps.push(self.prepare(
                oracle,
                name,
                meaning,
                &Variant::Fresh,
                reads,
                place.clone(),
            )?);
            places.push(place);
        }

        let last = body.outputs[0].value;
        let copy = oracle.shape(&Op::named("identity", []), &[body[last].ty.clone()])?;
        let from = vec![places[last].clone()];
        steps.push(self.prepare(oracle, name, copy, &Variant::Fresh, from, result)?);
        Ok(PreparedBody { steps, _workspace: workspace, _constants: constants })
    }
}
