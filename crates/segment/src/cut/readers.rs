//! The few readers of each value that cutting needs to know of.

use tuck_ir::{Value, ValueMap};

use crate::digest::Digest;

#[derive(Clone, Copy, Default)]
pub(super) struct Readers {
    pub(super) first: Option<Value>,
    pub(super) last_but_one: Option<Value>,
    pub(super) last: Option<Value>,
}

impl Readers {
    pub(super) fn of(digest: &Digest) -> ValueMap<Self> {
        let graph = digest.graph();
        let mut table = graph.table(Self::default());
        for reader in graph.values() {
            for &operand in digest.operands(reader) {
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
