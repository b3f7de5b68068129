//! The table of remote buffers that a graph's loads and stores imply.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, Name, Type, Value, counted};

use super::{OFFSET, RowAccess, refusal};
use crate::{Checked, Oracle};

/// Rows of one type in remote memory. They start as zeros, and last from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteBuffer {
    /// Its number.
    pub id: usize,
    /// The type of each row.
    pub row: Type,
    /// How many rows it has.
    pub rows: usize,
    /// The first op that reaches it.
    pub first: Name,
}

impl RemoteBuffer {
    /// The size of all its rows.
    pub fn bytes(&self) -> usize {
        self.row.bytes().saturating_mul(self.rows)
    }

    /// The row at an offset, if there is one.
    pub fn row_at(&self, offset: i64) -> Checked<usize> {
        if let Ok(row) = usize::try_from(offset)
            && row < self.rows
        {
            return Ok(row);
        }
        let rows = counted(self.rows, "row");
        let message =
            format!("the offset {offset} is out of range: remote buffer {} has {rows}", self.id);
        let help = "rows count from 0; declare more with `rows=` on a load or a store of the \
                    buffer";
        Err(refusal(message).help(help))
    }

    /// Refuses the op called `name` unless the `row` that it transfers has this buffer's type.
    fn check_row_type(&self, name: &Name, row: &Type) -> Checked<()> {
        if self.row == *row {
            return Ok(());
        }
        let message = format!("the rows of remote buffer {} are {}, not {row}", self.id, self.row);
        Err(refusal(message)
            .at_value(name, format!("this transfers {row}"))
            .at_value(&self.first, "the first access gives the rows their type")
            .help("reshape or cast the value, or use another buffer"))
    }
}

/// The row that a load or a store reaches, if that is known while compiling.
pub fn constant_row(graph: &Graph, access: Value) -> Option<i64> {
    let Some(&offset) = graph[access].operands.get(OFFSET) else { return Some(0) };
    graph[offset].op.constant().map(|offset| offset.get(0).as_int() as i64)
}

/// The remote buffers of a graph without calls, by number, provided that every access fits its
/// buffer.
pub fn remote_buffers(
    oracle: &dyn Oracle,
    graph: &Graph,
) -> Checked<BTreeMap<usize, RemoteBuffer>> {
    let mut buffers = BTreeMap::new();
    // For each buffer, the first op that says how many rows it has.
    let mut declared_by: BTreeMap<usize, &Name> = BTreeMap::new();
    let mut accesses = Vec::new();

    for (value, node) in graph.iter().filter(|(_, node)| oracle.library().has_effects(&node.op)) {
        let Some(access) = RowAccess::of(&*oracle.meaning(graph, value)?) else { continue };
        let name = &node.name;
        let id = access.buffer.ok_or_else(|| no_buffer(name))?;
        let row = &graph[node.operands[0]].ty;
        let new = || RemoteBuffer { id, row: row.clone(), rows: 1, first: name.clone() };
        let buffer = buffers.entry(id).or_insert_with(new);
        buffer.check_row_type(name, row)?;

        if let Some(rows) = access.rows {
            if let Some(earlier) = declared_by.get(&id)
                && buffer.rows != rows
            {
                let counts = format!("both {} and {rows} rows", buffer.rows);
                return Err(refusal(format!("remote buffer {id} is declared with {counts}"))
                    .at_value(name, "declared again here")
                    .at_value(earlier, "first here")
                    .help("keep one `rows=`"));
            }
            declared_by.entry(id).or_insert(name);
            buffer.rows = rows;
        }
        accesses.push((value, id));
    }

    // Offsets are checked last, since any op may be the one that declares the rows.
    for (value, id) in accesses {
        if let Some(offset) = constant_row(graph, value) {
            let name = &graph[value].name;
            buffers[&id].row_at(offset).map_err(|error| error.at_value(name, "here"))?;
        }
    }
    Ok(buffers)
}

fn no_buffer(name: &Name) -> Diagnostic {
    let help = "give it `buffer=`, or an offset that comes from a constant, so that one is \
                assigned";
    refusal(format!("`{name}` has no remote buffer")).at_value(name, "here").help(help)
}
