//! Declaring the rows of remote buffers from the offsets that reach them.
//!
//! A `.tuck` program says how many rows a buffer has, so that a wrong offset is caught. A file that
//! PopART wrote has no place to say it.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Graph, Op, Value};

use super::{OFFSET, RowAccess};
use crate::{Checked, Oracle};

/// What the constant offsets of one buffer need.
struct NeededRows {
    first_access: Value,
    rows: usize,
}

/// Gives each numbered buffer whose rows nothing declares as many as its constant offsets reach.
/// The graph must have no calls.
pub fn declare_remote_rows(oracle: &dyn Oracle, graph: &mut Graph) -> Checked<()> {
    let mut needs = BTreeMap::new();
    let mut declared = BTreeSet::new();
    for (value, _) in graph.iter().filter(|(_, node)| oracle.library().has_effects(&node.op)) {
        let Some(access) = RowAccess::of(&*oracle.meaning(graph, value)?) else { continue };
        let Some(id) = access.buffer else { continue };
        if access.rows.is_some() {
            declared.insert(id);
        }
        let need = needs.entry(id).or_insert(NeededRows { first_access: value, rows: 1 });
        need.rows = need.rows.max(rows_reached(oracle, graph, value)?);
    }

    for (id, NeededRows { first_access, rows }) in needs {
        if rows > 1 && !declared.contains(&id) {
            let attributes = [("buffer", id.into()), ("rows", rows.into())];
            let op = Op::named(&graph[first_access].op.label(), attributes);
            let meaning = oracle.shape(&op, &graph.operand_types(first_access))?;
            graph.nodes[first_access].op = meaning.op.clone();
        }
    }
    Ok(())
}

/// How many rows an access needs. It is 0 if its offset is not a constant, or a view of one.
fn rows_reached(oracle: &dyn Oracle, graph: &Graph, access: Value) -> Checked<usize> {
    let Some(mut offset) = graph[access].operands.get(OFFSET).copied() else { return Ok(0) };
    let elements = graph[offset].ty.elements();
    while oracle.meaning(graph, offset)?.is_view() {
        offset = graph[offset].operands[0];
    }
    // A view of part of a table would have to be evaluated.
    let constant = graph[offset].op.constant().filter(|it| it.ty().elements() == elements);
    let Some(constant) = constant else { return Ok(0) };
    // A pair is `[start, size]`.
    let size = if elements == 2 { constant.get(1).as_int().max(1) } else { 1 };
    Ok(usize::try_from(constant.get(0).as_int() + size).unwrap_or(0))
}
