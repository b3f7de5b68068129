//! Collectives: the ops that communicate between replicas.

use std::fmt;

use tuck_ir::{Diagnostic, counted};

use crate::primitive::Operator;
use crate::{Checked, Direction, Exchange, Meaning, Primitive};

/// A division of the replicas into equal groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grouping {
    /// How far apart the members of a group are.
    pub stride: usize,
    /// How many members a group has.
    pub size: usize,
}

impl Grouping {
    /// A replica's position in its group.
    pub fn position(self, replica: usize) -> usize {
        replica / self.stride % self.size
    }

    /// The members of a replica's group, by position.
    pub fn members(self, replica: usize) -> impl Iterator<Item = usize> {
        (0..self.size).map(move |position| self.first(replica) + position * self.stride)
    }

    /// The first member of a replica's group.
    pub fn first(self, replica: usize) -> usize {
        replica - self.position(replica) * self.stride
    }

    /// Whether, among this many replicas, all the members of each group have the same `property`.
    pub fn keeps(self, replicas: usize, property: impl Fn(usize) -> usize) -> bool {
        (0..replicas).all(|replica| property(replica) == property(self.first(replica)))
    }

    /// Refuses a grouping that doesn't divide this many replicas.
    pub fn check(self, replicas: usize) -> Checked<()> {
        if self
            .stride
            .checked_mul(self.size)
            .is_some_and(|span| span > 0 && replicas.is_multiple_of(span))
        {
            return Ok(());
        }
        let replicas = counted(replicas, "replica");
        Err(Diagnostic::error("grouping", format!("groups of {self} don't divide {replicas}"))
            .help("make `stride` times `size` a divisor of the number of replicas, which `--replicas` sets"))
    }
}

impl fmt::Display for Grouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "size {} and stride {}", self.size, self.stride)
    }
}

/// What a collective does with the operands of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Communication {
    /// Every member gets their whole reduction.
    AllReduce(Operator),
    /// Each member gets its own chunk of their reduction.
    ReduceScatter(Operator),
    /// Every member gets them all, end to end.
    AllGather,
}

/// What an op communicates, and among which replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collective {
    /// What it does.
    pub communication: Communication,
    /// The replicas that do it together.
    pub grouping: Grouping,
}

impl Collective {
    /// How many elements each member answers for, given those of the operand.
    pub fn chunk(self, elements: usize) -> usize {
        match self.communication {
            Communication::AllGather => elements,
            _ => elements.div_ceil(self.grouping.size),
        }
    }

    /// How many elements each member sends, given those of the operand.
    pub fn sent(self, elements: usize) -> usize {
        let rounds = match self.communication {
            Communication::AllReduce(Operator::Local)
            | Communication::ReduceScatter(Operator::Local) => 0,
            Communication::ReduceScatter(_) | Communication::AllGather => 1,
            Communication::AllReduce(_) => 2,
        };
        rounds * (self.grouping.size - 1) * self.chunk(elements)
    }
}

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
        let sent = self.collective().map_or(0, |collective| match collective.communication {
            Communication::ReduceScatter(_) => {
                collective.sent(self.result.elements() * collective.grouping.size)
            }
            _ => collective.sent(self.operands[0].elements()),
        });
        sent * self.result.dtype.bytes()
    }

    /// Whether an exchange moves all of its first operand, or of a tensor like it.
    fn is_transfer(&self) -> bool {
        !self.operands.is_empty() && !matches!(self.primitive(), Some(Primitive::FetchRows(_)))
    }

    /// Which of the op's tensors may be shards. An op with no answer needs them all whole.
    pub fn sharding_indices(&self) -> Option<ShardingIndices> {
        let (operands, has_result) = match (self.collective(), self.exchange(), &self.kernel) {
            (Some(Collective { communication, .. }), ..) => match communication {
                Communication::AllReduce(_) => (vec![0], true),
                Communication::ReduceScatter(_) => (Vec::new(), true),
                Communication::AllGather => (vec![0], false),
            },
            (_, Some(Exchange { direction, .. }), _) if self.is_transfer() => {
                (vec![0], direction == Direction::Load || self.spills())
            }
            _ if matches!(self.primitive(), Some(Primitive::Identity(_))) => (vec![0], true),
            (.., Some(kernel)) if !kernel.reduces() && kernel.head().is_none() => {
                let is_whole =
                    |operand: &usize| self.operands[*operand].elements() == self.result.elements();
                ((0..self.operands.len()).filter(is_whole).collect(), true)
            }
            _ => return None,
        };
        Some(ShardingIndices { operands, has_result })
    }
}
