//! The few readers of each value that cutting needs to know of.

use tuck_ir::{Graph, Value, ValueMap};

#[derive(Clone, Copy, Default)]
pub(super) struct Readers {
    pub(super) first: Option<Value>,
    pub(super) last_but_one: Option<Value>,
    pub(super) last: Option<Value>,
}

impl Readers {
    pub(super) fn of(graph: &Graph) -> ValueMap<Self> {
        let mut table = graph.table(Self::default());
        for (reader, node) in graph.iter() {
            for &operand in &node.operands {
                let readers = &mut table[operand];
                if readers.last != Some(reader) {
                    readers.first.get_or_insert(reader);
                    readers.last_but_one = readers.last.replace(reader);
                }
            }
        }
        table
    }

    /// The reader, if there is just one.
    pub(super) fn only(self) -> Option<Value> {
        self.first.filter(|_| self.first == self.last)
    }
}
