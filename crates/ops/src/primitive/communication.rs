//! What a collective does, and how the replicas are grouped for it.

use std::fmt;

use tuck_ir::{Diagnostic, counted};

use super::Binary;
use crate::Checked;

choices! {
    /// How a collective combines the elements of a group's members.
    Operator {
        Add = "add",
        /// The sum over the group's size. Integers round towards zero.
        Mean = "mean",
        Mul = "mul",
        /// NaN if any element is.
        Min = "min",
        /// NaN if any element is.
        Max = "max",
        /// 1 if no element is 0, and otherwise 0.
        LogicalAnd = "logical_and",
        /// 0 if every element is 0, and otherwise 1.
        LogicalOr = "logical_or",
        /// The sum of the squares.
        SquareAdd = "square_add",
        /// Each member keeps its own element.
        Local = "local",
    }
}

impl Operator {
    /// The op that combines two members' terms, if any are combined.
    pub fn op(self) -> Option<Binary> {
        match self {
            Self::Add | Self::Mean | Self::SquareAdd => Some(Binary::Add),
            Self::Mul => Some(Binary::Mul),
            Self::Min => Some(Binary::Min),
            Self::Max => Some(Binary::Max),
            Self::LogicalAnd => Some(Binary::And),
            Self::LogicalOr => Some(Binary::Or),
            Self::Local => None,
        }
    }

    /// Whether its terms are truth values.
    pub fn is_logical(self) -> bool {
        matches!(self, Self::LogicalAnd | Self::LogicalOr)
    }
}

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
        // The groups interleave within blocks of this many consecutive replicas.
        let block = self.stride.checked_mul(self.size);
        if block.is_some_and(|block| block > 0 && replicas.is_multiple_of(block)) {
            return Ok(());
        }
        let message = format!("groups of {self} don't divide {}", counted(replicas, "replica"));
        let help = "make `stride` times `size` a divisor of the number of replicas, \
                    which `--replicas` sets";
        Err(Diagnostic::error("grouping", message).help(help))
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
            // It is a reduce-scatter, and then an all-gather.
            Communication::AllReduce(_) => 2,
        };
        rounds * (self.grouping.size - 1) * self.chunk(elements)
    }
}
