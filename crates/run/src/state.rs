//! The state of an executor: resetting it, setting it, and keeping it through a run that fails.
//!
//! State lies in the arena, where each run leaves it for the next, so a run that succeeds needs
//! nothing from here. One that fails halfway, as on an index out of range, may have overwritten some.
//! Small states are therefore copied aside before each run, and put back. Copying a large one would
//! cost more than updating it in place saves. If that is hit it is **lost**, and the executor
//! refuses to go on until it is reset or set.

use tuck_ir::{Diagnostic, Name, Plan, State, Value};
use tuck_ops::Checked;
use tuck_program::Program;

use crate::memory::RawBytes;
use crate::ports::PortTable;
use crate::strided_copy::{StridedCopy, run_copies};
use crate::tiles::Tiles;

/// The most bytes of state that are copied aside before a run.
const MAX_BACKUP_BYTES: usize = 256 << 10;

pub(crate) struct StateTable {
    slots: Vec<StateSlot>,
}

struct StateSlot {
    name: Name,
    /// The row-major bytes of its next value, which is an output. They are the host's copy if the
    /// state is spread over tiles.
    bytes: RawBytes,
    /// The copies from there to the tiles.
    scatters: Vec<StridedCopy>,
    /// Whether it is empty after a reset, so that its bytes don't matter.
    starts_empty: bool,
    /// The position of the first step that may overwrite the old value, if any does.
    at_risk_from: Option<usize>,
    backup: Option<Vec<u8>>,
    is_lost: bool,
}

impl StateTable {
    /// `steps` are the values that a run computes, in order. A new arena is all zeros, so it needs
    /// no reset.
    pub(crate) fn new(
        program: &Program,
        tiles: &Tiles,
        ports: &PortTable,
        steps: &[Value],
    ) -> Checked<Self> {
        let plan = &program.plan;
        let mut backup_room = MAX_BACKUP_BYTES;
        let mut slots = Vec::new();
        for state in plan.graph.states() {
            let old = &plan.graph[state.input];
            let bytes = ports.local_output(&plan.graph.outputs[state.position].name)?;
            let view = &plan[state.next].view;
            let gathers = tiles.gather(program, state.next, view, bytes, view.offset())?;

            let at_risk_from = first_risk(program, state, steps);
            let has_backup = at_risk_from.is_some() && bytes.length <= backup_room;
            if has_backup {
                backup_room -= bytes.length;
            }
            slots.push(StateSlot {
                name: old.name.clone(),
                bytes,
                scatters: gathers.into_iter().map(StridedCopy::reversed).collect(),
                starts_empty: state.starts_empty(&plan.graph),
                at_risk_from,
                backup: has_backup.then(|| vec![0; bytes.length]),
                is_lost: false,
            });
        }
        Ok(Self { slots })
    }

    /// Refuses to use state that a failed run has spoilt.
    pub(crate) fn check(&self) -> Checked<()> {
        let Some(lost) = self.slots.iter().find(|slot| slot.is_lost) else { return Ok(()) };
        let message = format!("the state `{}` was overwritten by a run that failed", lost.name);
        Err(Diagnostic::error("state", message).help("reset the state, or set it"))
    }

    /// # Safety
    /// The program's memory must be alive, and borrowed by nothing.
    pub(crate) unsafe fn reset(&mut self) {
        for slot in &mut self.slots {
            // The pages of a cache that has never been full are best left untouched.
            if !slot.starts_empty {
                // SAFETY: the caller vouches for the memory.
                unsafe { slot.write(|bytes| bytes.fill(0)) };
            }
            slot.is_lost = false;
        }
    }

    /// Lets `fill` write all the row-major bytes of a state.
    ///
    /// # Safety
    /// As for [`StateTable::reset`].
    pub(crate) unsafe fn set(&mut self, name: &str, fill: impl FnOnce(&mut [u8])) -> Checked<()> {
        let slot = self.slots.iter_mut().find(|slot| *slot.name == *name);
        let slot = slot.ok_or_else(|| Diagnostic::bug(format!("the state `{name}` is missing")))?;
        slot.is_lost = false;
        // SAFETY: the caller vouches for the memory.
        unsafe { slot.write(fill) };
        Ok(())
    }

    /// Copies aside what the coming run could spoil.
    ///
    /// # Safety
    /// As for [`StateTable::reset`].
    pub(crate) unsafe fn back_up(&mut self) {
        for slot in &mut self.slots {
            if let Some(backup) = &mut slot.backup {
                // SAFETY: the caller vouches for the memory.
                backup.copy_from_slice(unsafe { slot.bytes.as_slice() });
            }
        }
    }

    /// Undoes a run that failed in the step at this position.
    ///
    /// # Safety
    /// As for [`StateTable::reset`].
    pub(crate) unsafe fn restore(&mut self, failed_at: usize) {
        for slot in &mut self.slots {
            if slot.at_risk_from.is_none_or(|position| position > failed_at) {
                continue;
            }
            match &slot.backup {
                // SAFETY: the caller vouches for the memory.
                Some(backup) => unsafe { slot.write(|bytes| bytes.copy_from_slice(backup)) },
                None => slot.is_lost = true,
            }
        }
    }
}

impl StateSlot {
    /// # Safety
    /// The program's memory must be alive, and borrowed by nothing.
    unsafe fn write(&self, fill: impl FnOnce(&mut [u8])) {
        // SAFETY: the caller vouches for the memory, and the slice ends before the copies run.
        unsafe {
            fill(std::slice::from_raw_parts_mut(self.bytes.start, self.bytes.length));
            run_copies(&self.scatters);
        }
    }
}

/// The position of the first step that writes over a state's old value, or after which some of its
/// bytes are free for other values.
fn first_risk(program: &Program, state: State, steps: &[Value]) -> Option<usize> {
    let members = program.buffer_of(state.input)?.members();
    let freed = members.filter(|member| member.first.is_none()).filter_map(|member| member.last);
    let written = steps.iter().copied().find(|&step| overwrites(&program.plan, step, state.input));
    let first = freed.chain(written).min()?;
    Some(steps.partition_point(|&step| step < first))
}

/// Whether a step may write over a value. One that appends to it doesn't.
fn overwrites(plan: &Plan, step: Value, value: Value) -> bool {
    let holds_it = |(position, &operand): (usize, &Value)| {
        plan[step].variant.holds(position) && plan[operand].view == plan[value].view
    };
    plan.spans_meet(step, value) && !plan.graph[step].operands.iter().enumerate().any(holds_it)
}
