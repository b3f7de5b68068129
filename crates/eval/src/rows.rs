//! The rows of remote buffers, as a map.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Scalar, Tensor};
use tuck_ops::{
    Checked, Direction, Exchange, Meaning, Oracle, RemoteBuffer, Resource, remote_buffers,
};

use crate::evaluate::check_room;

pub(crate) struct Rows {
    buffers: BTreeMap<usize, RemoteBuffer>,
    /// By buffer and row. The others are zeros.
    stored: BTreeMap<(usize, usize), Tensor>,
}

impl Rows {
    pub(crate) fn new(oracle: &dyn Oracle, graph: &Graph) -> Checked<Self> {
        Ok(Self { buffers: remote_buffers(oracle, graph)?, stored: BTreeMap::new() })
    }

    /// The result of an op that transfers a row. Any other op has none here.
    pub(crate) fn exchange(
        &mut self,
        meaning: &Meaning,
        operands: &[Tensor],
    ) -> Checked<Option<Tensor>> {
        let Some(Exchange { direction, resource: Resource::Buffer(id) }) = meaning.exchange()
        else {
            return Ok(None);
        };
        let row = self.buffers[&id]
            .row_at(operands.get(1).map_or(0, |offset| offset.get(0).as_int() as i64))?;
        check_room(&meaning.result)?;
        let zeros = || Tensor::from_fn(meaning.result.clone(), |_| Scalar::Int(0));
        if direction == Direction::Load {
            return Ok(Some(self.stored.get(&(id, row)).cloned().unwrap_or_else(zeros)));
        }
        self.stored.insert((id, row), operands[0].clone());
        Ok(Some(zeros()))
    }
}
