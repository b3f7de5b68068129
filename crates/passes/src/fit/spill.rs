//! Storing a value in remote memory for its late readers, in place of keeping it until then.

use tuck_ir::{Diagnostic, Graph, Op, Size, Value, Variant};
use tuck_ops::{Builder, Checked, Oracle, prune};

use super::base::{Base, TIME_PER_TRANSFERRED_BYTE};
use super::fetch::{add, replay};
use super::growing;

/// Only a value of at least this part of the arena is worth it.
const MIN_SHARE: usize = 8;

/// A value, and the readers that fetch it.
#[derive(Clone)]
pub(super) struct Spill {
    value: Value,
    /// In order. Each reads the value or a view of it.
    readers: Vec<Value>,
    /// What the transfers take.
    pub(super) time: f64,
}

/// For each value that is no view, the nodes that read it or a view of it, in order.
fn readers(base: &Base) -> Vec<Vec<Value>> {
    let mut readers = vec![Vec::new(); base.graph().nodes.len()];
    for (reader, node) in
        base.graph().iter().filter(|(value, _)| base.plan[*value].variant != Variant::View)
    {
        for &operand in &node.operands {
            let readers = &mut readers[base.maker(operand)];
            readers.extend((readers.last() != Some(&reader)).then_some(reader));
        }
    }
    readers
}

/// Spills a value over its longest wait, of those during which more than `arena` is alive.
fn candidate(base: &Base, value: Value, readers: &[Value], arena: usize) -> Option<Spill> {
    let crowded_steps = |late: usize| {
        // The reader before counts too, since its pieces could then take the value's bytes as they
        // finish with them.
        let idle = late.checked_sub(1).map_or(value.index() + 1, |early| readers[early].index())
            ..readers[late].index();
        let is_crowded = |&step: &Value| {
            base.plan.does_work(step)
                && base.meaning(step).exchange().is_none()
                && base.live[step] > arena
        };
        idle.map(Value::at).filter(is_crowded).count()
    };
    let (_, late) = (0..readers.len())
        .map(|late| (crowded_steps(late), late))
        .filter(|wait| wait.0 > 0)
        .max()?;
    let time = (base.bytes(value) * (1 + readers.len() - late)) as f64 * TIME_PER_TRANSFERRED_BYTE;
    Some(Spill { value, readers: readers[late..].to_vec(), time })
}

/// The sets of spills to try, largest values first, within the time and the remote bytes that there
/// are to spare.
pub(super) fn batches(
    base: &Base,
    arena: usize,
    mut time: f64,
    mut room: usize,
) -> Vec<Vec<Spill>> {
    let (graph, readers) = (base.graph(), readers(base));
    let may_leave = |&value: &Value| {
        base.bytes(value) > arena / MIN_SHARE
            && base.last_held(value) < graph.nodes.len()
            && !base.meaning(value).fetches(0)
    };
    let spill = |value: Value| candidate(base, value, &readers[value], arena);
    let mut candidates: Vec<_> = graph.values().filter(may_leave).filter_map(spill).collect();
    candidates.sort_by_key(|candidate| std::cmp::Reverse(base.bytes(candidate.value)));
    candidates.retain(|candidate| {
        let is_covered = candidate.time <= time && base.bytes(candidate.value) <= room;
        if is_covered {
            (time, room) = (time - candidate.time, room - base.bytes(candidate.value));
        }
        is_covered
    });
    growing(&candidates)
}

/// The base with these spills, and a decision for each.
pub(super) fn apply(
    oracle: &dyn Oracle,
    base: &Base,
    batch: &[Spill],
) -> Checked<(Graph, Vec<Diagnostic>)> {
    let graph = base.graph();
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    let (mut stored, mut unstored) = (vec![None; graph.nodes.len()], Vec::<Value>::new());
    for (value, node) in graph.iter() {
        // Parameters come first, so an input waits for the last of them.
        for early in unstored.extract_if(.., |_| !node.op.is_parameter()) {
            stored[early] = Some(add(
                &mut builder,
                &graph[early],
                "spilled",
                &Op::named("spill", []),
                moved[early],
            )?);
        }
        let mut operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        for Spill { value: late, .. } in batch.iter().filter(|spill| spill.readers.contains(&value))
        {
            let spilled = stored[*late]
                .ok_or_else(|| Diagnostic::bug("a value is fetched before it is spilled"))?;
            let copy =
                add(&mut builder, &graph[*late], "fetched", &Op::named("fetch", []), spilled)?;
            for (position, &operand) in
                node.operands.iter().enumerate().filter(|(_, read)| base.maker(**read) == *late)
            {
                operands[position] = replay(&mut builder, graph, [*late, operand], copy)?;
            }
        }
        moved.push(builder.copy(node, &operands));
        unstored.extend(batch.iter().any(|spill| spill.value == value).then_some(value));
    }
    let describe = |spill: &Spill| {
        let (name, reader, size) = (
            &graph[spill.value].name,
            &graph[spill.readers[0]].name,
            Size(base.bytes(spill.value)),
        );
        let message = format!(
            "`{name}` is stored in remote memory and loaded again for `{reader}`, so that its {size} needn't be kept until then"
        );
        Diagnostic::note("offload", message)
            .at_value(name, "spilled")
            .at_value(reader, "its late reader")
    };
    Ok((
        prune(oracle, &builder.finish_like(graph, &moved)).graph,
        batch.iter().map(describe).collect(),
    ))
}
