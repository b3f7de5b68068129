//! Remote buffers: the table that a graph's loads and stores imply.

mod assign;

use std::collections::BTreeMap;

pub use assign::assign_remote_buffers;
use tuck_ir::{Diagnostic, Graph, Name, Type, Value, counted};

use crate::primitive::{RemoteLoad, RemoteStore};
use crate::{Checked, Meaning, Oracle, Primitive};

/// The buffer that an op names and the rows that it declares, each if it does, for an op that
/// transfers a row.
fn access(meaning: &Meaning) -> Option<(Option<usize>, Option<usize>)> {
    match *meaning.primitive()? {
        Primitive::RemoteStore(RemoteStore { buffer, rows })
        | Primitive::RemoteLoad(RemoteLoad { buffer, rows }) => {
            Some((usize::try_from(buffer).ok(), (rows > 0).then_some(rows)))
        }
        _ => None,
    }
}

/// The row that a load or a store reaches, if that is known while compiling.
pub fn constant_row(graph: &Graph, access: Value) -> Option<i64> {
    let Some(&offset) = graph[access].operands.get(1) else { return Some(0) };
    graph[offset].op.constant().map(|offset| offset.get(0).as_int() as i64)
}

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
        usize::try_from(offset).ok().filter(|&row| row < self.rows).ok_or_else(|| {
            let has = counted(self.rows, "row");
            refusal(format!(
                "the offset {offset} is out of range: remote buffer {} has {has}",
                self.id
            ))
            .help("rows count from 0; declare more with `rows=` on a load or a store of the buffer")
        })
    }
}

fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::misuse("remote-buffer", message)
}

/// The remote buffers of a graph without calls, by number, provided that every access fits its
/// buffer.
pub fn remote_buffers(
    oracle: &dyn Oracle,
    graph: &Graph,
) -> Checked<BTreeMap<usize, RemoteBuffer>> {
    let (mut buffers, mut declarers, mut accesses) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (value, node) in graph.iter().filter(|(_, node)| oracle.library().has_effects(&node.op)) {
        let Some((id, rows)) = access(&*oracle.meaning(graph, value)?) else { continue };
        let (name, row) = (&node.name, &graph[node.operands[0]].ty);
        let id = id.ok_or_else(|| {
            refusal(format!("`{name}` has no remote buffer"))
                .at_value(name, "here")
                .help("give it `buffer=`, or an offset that comes from a constant, so that one is assigned")
        })?;
        let buffer = buffers.entry(id).or_insert(RemoteBuffer {
            id,
            row: row.clone(),
            rows: 1,
            first: name.clone(),
        });
        if buffer.row != *row {
            return Err(refusal(format!(
                "the rows of remote buffer {id} are {}, not {row}",
                buffer.row
            ))
            .at_value(name, format!("this transfers {row}"))
            .at_value(&buffer.first, "the first access gives the rows their type")
            .help("reshape or cast the value, or use another buffer"));
        }
        if let Some(rows) = rows {
            let (earlier, declared) = *declarers.entry(id).or_insert((name, rows));
            if declared != rows {
                return Err(refusal(format!(
                    "remote buffer {id} is declared with both {declared} and {rows} rows"
                ))
                .at_value(name, "declared again here")
                .at_value(earlier, "first here")
                .help("keep one `rows=`"));
            }
            buffer.rows = rows;
        }
        accesses.push((value, id));
    }
    for (value, id) in accesses {
        if let Some(offset) = constant_row(graph, value) {
            buffers[&id]
                .row_at(offset)
                .map_err(|error| error.at_value(&graph[value].name, "here"))?;
        }
    }
    Ok(buffers)
}
