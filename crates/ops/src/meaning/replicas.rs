//! What an op sends between replicas, and which of its tensors may be shards.

use tuck_ir::Op;

use super::Meaning;
use crate::primitive::{Operator, ReduceScatter};
use crate::{Collective, Communication, Direction, Primitive};

/// The tensors of one op that must be sharded together, if any of them is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardingIndices {
    /// The operands among them.
    pub operands: Vec<usize>,
    /// Whether the result is among them.
    pub has_result: bool,
}

impl Meaning {
    /// What the op communicates, if it is a collective.
    pub fn collective(&self) -> Option<Collective> {
        self.primitive()?.semantics().collective()
    }

    /// The bytes that each replica sends to others for this op.
    pub fn sent_bytes(&self) -> usize {
        let Some(collective) = self.collective() else { return 0 };
        let elements = match collective.communication {
            // The chunks may be padded, and the padding is sent too.
            Communication::ReduceScatter(_) => self.result.elements() * collective.grouping.size,
            _ => self.operands[0].elements(),
        };
        collective.sent(elements) * self.result.dtype.bytes()
    }

    /// Which of the op's tensors may be shards. An op with no answer needs them all whole.
    pub fn sharding_indices(&self) -> Option<ShardingIndices> {
        let first_operand = |has_result| ShardingIndices { operands: vec![0], has_result };
        if let Some(collective) = self.collective() {
            return Some(match collective.communication {
                Communication::AllReduce(_) => first_operand(true),
                Communication::AllGather => first_operand(false),
                Communication::ReduceScatter(_) => {
                    ShardingIndices { operands: Vec::new(), has_result: true }
                }
            });
        }
        if let Some(exchange) = self.exchange()
            && self.is_transfer()
        {
            // A store into a row of a remote buffer has no result to speak of.
            return Some(first_operand(exchange.direction == Direction::Load || self.spills()));
        }
        if matches!(self.primitive(), Some(Primitive::Identity(_))) {
            return Some(first_operand(true));
        }

        let kernel = self.kernel.as_ref()?;
        if kernel.reduces() || kernel.head().is_some() {
            return None;
        }
        let is_full_size =
            |&operand: &usize| self.operands[operand].elements() == self.result.elements();
        let operands = (0..self.operands.len()).filter(is_full_size).collect();
        Some(ShardingIndices { operands, has_result: true })
    }

    /// Whether an exchange moves all of its first operand, or of a tensor like it.
    fn is_transfer(&self) -> bool {
        !self.operands.is_empty() && !matches!(self.primitive(), Some(Primitive::FetchRows(_)))
    }

    /// The collective, if the op makes shards of a whole or a whole of shards.
    pub fn reordering(&self) -> Option<Collective> {
        self.collective().filter(|_| self.result.is_shard() != self.operands[0].is_shard())
    }

    /// Whether the op only takes its replica's own shard of a whole, and so needs no other replica.
    pub fn takes_shard(&self) -> bool {
        self.reordering()
            .is_some_and(|own| own.communication == Communication::ReduceScatter(Operator::Local))
    }

    /// Whether the op makes a whole of shards.
    pub fn gathers_shards(&self) -> bool {
        self.reordering().is_some_and(|own| own.communication == Communication::AllGather)
    }

    /// The op that does the same for shards of this length.
    pub fn for_slots(&self, slots: usize) -> Op {
        match self.primitive() {
            Some(Primitive::ReduceScatter(op)) => {
                Primitive::ReduceScatter(ReduceScatter { slots, ..op.clone() }).op()
            }
            _ => self.op.clone(),
        }
    }

    /// Whether two meanings of one op do the same to each element. A body that asks for a size may
    /// not.
    pub fn has_formula_of(&self, other: &Self) -> bool {
        let formula = |meaning: &Self| {
            let steps = meaning.kernel.iter().flat_map(|kernel| &kernel.steps);
            steps.map(|step| (step.work.clone(), step.operands.clone())).collect::<Vec<_>>()
        };
        formula(self) == formula(other)
    }
}
