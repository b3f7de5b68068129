//! One replica's remote buffers, modelled as a map from rows to tensors.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Scalar, Tensor};
use tuck_ops::{
    Checked, Direction, Exchange, Meaning, Oracle, RemoteBuffer, Resource, remote_buffers,
};

use crate::evaluate::check_room;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowAddress {
    buffer: usize,
    row: usize,
}

pub(crate) struct RemoteRows {
    buffers: BTreeMap<usize, RemoteBuffer>,
    /// The rows that have been stored. All others hold zeros.
    stored: BTreeMap<RowAddress, Tensor>,
}

impl RemoteRows {
    pub(crate) fn new(oracle: &dyn Oracle, graph: &Graph) -> Checked<Self> {
        Ok(Self { buffers: remote_buffers(oracle, graph)?, stored: BTreeMap::new() })
    }

    /// Runs an op that loads or stores a row, and gives its result. Any other op gives `None`.
    pub(crate) fn transfer(
        &mut self,
        meaning: &Meaning,
        operands: &[Tensor],
    ) -> Checked<Option<Tensor>> {
        let Some(Exchange { direction, resource: Resource::Buffer(id) }) = meaning.exchange()
        else {
            return Ok(None);
        };
        let offset = operands.get(1).map_or(0, |offset| offset.get(0).as_int() as i64);
        let address = RowAddress { buffer: id, row: self.buffers[&id].row_at(offset)? };
        check_room(&meaning.result)?;
        let zeros = || Tensor::from_fn(meaning.result.clone(), |_| Scalar::Int(0));
        if direction == Direction::Load {
            return Ok(Some(self.stored.get(&address).cloned().unwrap_or_else(zeros)));
        }
        self.stored.insert(address, operands[0].clone());
        Ok(Some(zeros()))
    }
}
