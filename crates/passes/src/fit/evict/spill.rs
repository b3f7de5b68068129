//! Spilling a large value to remote memory for its late readers.
//!
//! The value is stored as soon as it is computed. Its early readers still read it in the arena, and
//! each late reader fetches a copy of its own.

use std::cmp::Reverse;
use std::ops::Range;

use tuck_ir::{Diagnostic, Size, Value, ValueMap};
use tuck_ops::{Checked, Editor, Oracle};

use crate::fit::baseline::Baseline;
use crate::fit::problem::Fitted;
use crate::fit::transfer;

/// A value is worth considering if it is larger than the target divided by this.
const TARGET_DIVISOR: usize = 8;

/// A value to spill, and the readers that fetch it.
#[derive(Clone, PartialEq)]
pub(in crate::fit) struct Spill {
    value: Value,
    /// In order. Each reads the value or a view of it.
    late_readers: Vec<Value>,
    /// The time that all the transfers take.
    pub(super) time: f64,
}

/// A spill for each large value that waits while more than `target` bytes are alive. They come from
/// the largest, as far as the spare time and the spare bytes of remote memory cover them.
pub(super) fn candidates(
    baseline: &Baseline,
    target: usize,
    mut spare_time: f64,
    mut spare_bytes: usize,
) -> Vec<Spill> {
    let mut candidates = Vec::new();
    for (value, readers) in readers_of_roots(baseline).iter_enumerated() {
        let is_large = baseline.bytes(value) > target / TARGET_DIVISOR;
        if is_large && !baseline.outlives_run(value) && !baseline.can_fetch_again(value) {
            candidates.extend(spill_of(baseline, value, readers, target));
        }
    }
    candidates.sort_by_key(|spill| Reverse(baseline.bytes(spill.value)));

    let mut covered = Vec::new();
    for spill in candidates {
        let bytes = baseline.bytes(spill.value);
        if spill.time <= spare_time && bytes <= spare_bytes {
            spare_time -= spill.time;
            spare_bytes -= bytes;
            covered.push(spill);
        }
    }
    covered
}

/// For each root, the nodes that read its bytes through any view, in order. A view has none.
fn readers_of_roots(baseline: &Baseline) -> ValueMap<Vec<Value>> {
    let graph = baseline.graph();
    let mut readers = graph.table(Vec::new());
    for (reader, node) in graph.iter().filter(|&(value, _)| !baseline.is_view(value)) {
        for &operand in &node.operands {
            let of_root = &mut readers[baseline.root(operand)];
            if of_root.last() != Some(&reader) {
                of_root.push(reader);
            }
        }
    }
    readers
}

/// Spills a value over the gap between readers that has the most steps above the `target`.
fn spill_of(baseline: &Baseline, value: Value, readers: &[Value], target: usize) -> Option<Spill> {
    let mut first_late = None;
    let mut most_crowded = 1;
    let mut gap_start = value.index() + 1;
    for (position, reader) in readers.iter().enumerate() {
        let crowded = crowded_steps(baseline, gap_start..reader.index(), target);
        // Of equal gaps the later is better, since fewer readers must then fetch.
        if crowded >= most_crowded {
            most_crowded = crowded;
            first_late = Some(position);
        }
        // The next gap includes this reader. If it is split, its pieces can take over the value's
        // bytes as they finish with them.
        gap_start = reader.index();
    }

    let late_readers = readers[first_late?..].to_vec();
    let transfers = 1 + late_readers.len();
    let time = (baseline.bytes(value) * transfers) as f64 * baseline.costs.remote_byte.get();
    Some(Spill { value, late_readers, time })
}

/// How many of the steps at these times compute with more than `target` bytes alive.
fn crowded_steps(baseline: &Baseline, times: Range<usize>, target: usize) -> usize {
    let is_crowded = |&step: &Value| {
        baseline.does_work(step)
            && baseline.meaning(step).exchange().is_none()
            && baseline.live[step] > target
    };
    times.map(Value::at).filter(is_crowded).count()
}

/// The baseline's graph with these spills.
pub(super) fn apply(oracle: &dyn Oracle, baseline: &Baseline, spills: &[Spill]) -> Checked<Fitted> {
    let graph = baseline.graph();
    let mut editor = Editor::new(oracle, graph);
    let mut remote_copies: ValueMap<Option<Value>> = graph.table(None);
    let mut to_store: Vec<Value> = Vec::new();

    for (value, node) in graph.iter() {
        // Parameters come first in a graph, so an input is stored only after the last of them.
        if !node.op.is_parameter() {
            for spilled in to_store.drain(..) {
                let local = editor.moved()[spilled];
                remote_copies[spilled] =
                    Some(transfer::spill(editor.builder(), &graph[spilled], local)?);
            }
        }

        let mut operands = editor.operands(value);
        for spill in spills.iter().filter(|spill| spill.late_readers.contains(&value)) {
            let Some(remote) = remote_copies[spill.value] else {
                return Err(Diagnostic::bug("a value is fetched before it is spilled"));
            };
            let copy = transfer::fetch(editor.builder(), &graph[spill.value], remote)?;
            for (new, &old) in operands.iter_mut().zip(&node.operands) {
                if baseline.root(old) == spill.value {
                    *new = transfer::repeat_views(editor.builder(), graph, spill.value, old, copy)?;
                }
            }
        }
        editor.keep_reading(value, &operands);

        if spills.iter().any(|spill| spill.value == value) {
            to_store.push(value);
        }
    }

    let notes = spills.iter().map(|spill| describe(baseline, spill)).collect();
    Ok(Fitted { graph: editor.finish_pruned().graph, notes })
}

fn describe(baseline: &Baseline, spill: &Spill) -> Diagnostic {
    let name = &baseline.graph()[spill.value].name;
    let reader = &baseline.graph()[spill.late_readers[0]].name;
    let size = Size(baseline.bytes(spill.value));
    let message = format!(
        "`{name}` is stored in remote memory and loaded again for `{reader}`, so that its {size} \
         needn't be kept until then"
    );
    Diagnostic::note("offload", message)
        .at_value(name, "spilled")
        .at_value(reader, "its late reader")
}
