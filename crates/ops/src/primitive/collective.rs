//! Ops that communicate within groups of replicas.

use tuck_ir::{DType, Type};

use super::{Binary, FIX_ATTRIBUTES, FIX_DTYPES, Misfit, Semantics, Typed, product, require};
use crate::{Collective, Communication, Grouping};

/// By default, a group holds every replica that its stride reaches.
const WHOLE_GROUP: &str = "max(1, int(replicas() / max(1, stride)))";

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

primitive! {
    /// Combines `x` over a group of replicas, element by element, and gives every member the
    /// result.
    AllReduce = "all_reduce" ("x") {
        /// How to combine the elements.
        op: Operator as Text = "\"add\"",
        /// How far apart the replicas of a group are.
        stride: usize as Size = "1",
        /// How many replicas a group has.
        size: usize as Size = WHOLE_GROUP,
        /// Whether the result may be written over `x`.
        in_place: bool as Bool = "false",
    }
}

primitive! {
    /// Combines `x` over a group of replicas. Member `p` gets chunk `p` of the result, flattened
    /// and padded with zeros.
    ReduceScatter = "reduce_scatter" ("x, link?") {
        /// How to combine the elements.
        op: Operator as Text = "\"add\"",
        /// How far apart the replicas of a group are.
        stride: usize as Size = "1",
        /// How many replicas a group has.
        size: usize as Size = WHOLE_GROUP,
        /// Whether the result is a shard of `x`. It joins the linked group of `link`, which is not
        /// read.
        sharded: bool as Bool = "given(link)",
        /// The length of a shard whose reorder needs more than an even chunk, or else 0. `lower`
        /// sets it.
        slots: usize as Size = "0",
    }
}

primitive! {
    /// The `x` of every replica in a group, flattened and end to end. Shards give their whole, and
    /// join the linked group of `link`.
    ReplicatedAllGather = "replicated_all_gather" ("x, link?") {
        /// How far apart the replicas of a group are.
        stride: usize as Size = "1",
        /// How many replicas a group has.
        size: usize as Size = WHOLE_GROUP,
        /// The result's shape. It may leave out the padding that `reduce_scatter` adds.
        shape: Vec<usize> as Sizes = "if is_shard(x) then whole_shape(x) else [size * size(x)]",
    }
}

/// What every collective checks. A group of one has no stride to speak of, and shards of any type
/// can be `moved`.
fn check(x: &Type, stride: &mut usize, size: usize, moved: bool) -> Result<(), Misfit> {
    if size == 1 {
        *stride = 1;
    }
    let is_data = matches!(x.dtype, DType::F32 | DType::F16 | DType::I32 | DType::U32);
    require(is_data || moved, "a collective carries f32, f16, i32 or u32", FIX_DTYPES)
}

fn collective(communication: Communication, stride: usize, size: usize) -> Option<Collective> {
    Some(Collective { communication, grouping: Grouping { stride, size } })
}

/// Each member combines its own chunk.
fn flops(op: Operator, x: &Type, size: usize) -> u64 {
    if op == Operator::Local { 0 } else { product([size - 1, x.elements().div_ceil(size)]) }
}

impl Semantics for AllReduce {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check(&operands[0], &mut self.stride, self.size, false)?;
        Ok(operands[0].clone())
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        flops(self.op, &operands[0], self.size)
    }

    fn updates(&self) -> bool {
        self.in_place
    }

    fn collective(&self) -> Option<Collective> {
        collective(Communication::AllReduce(self.op), self.stride, self.size)
    }
}

impl Semantics for ReduceScatter {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check(
            &operands[0],
            &mut self.stride,
            self.size,
            self.sharded && self.op == Operator::Local,
        )?;
        let shard = operands[0].sharded(self.size);
        if !self.sharded {
            require(
                operands.len() == 1 && self.slots == 0,
                "only a shard has a link or slots",
                FIX_ATTRIBUTES,
            )?;
            return Ok(shard.with_shape(shard.shape.clone()));
        }
        require(
            self.slots == 0 || self.slots >= shard.elements(),
            "the shards have too few slots",
            FIX_ATTRIBUTES,
        )?;
        Ok(Type { shape: [self.slots.max(shard.elements())].into(), ..shard })
    }

    fn reads(&self, operand: usize) -> bool {
        operand == 0
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        flops(self.op, &operands[0], self.size)
    }

    fn collective(&self) -> Option<Collective> {
        collective(Communication::ReduceScatter(self.op), self.stride, self.size)
    }
}

impl Semantics for ReplicatedAllGather {
    fn check(&mut self, operands: &[Type]) -> Typed {
        check(&operands[0], &mut self.stride, self.size, operands[0].is_shard())?;
        let (chunk, size) = (operands[0].elements(), self.size);
        if operands[0].is_shard() {
            let whole = operands[0].whole();
            require(
                *self.shape == *whole.shape,
                "shards are gathered in their meta-shape",
                "leave `shape` out",
            )?;
            require(
                whole.elements().div_ceil(size) <= chunk,
                format_args!("groups of size {size} hold too few of its elements"),
                "correct the type, or the number of replicas, which `--replicas` sets",
            )?;
            return Ok(whole);
        }
        require(
            operands.len() == 1,
            "only a shard has a link",
            "give `x` a meta-shape, as in `f32[3] of [2, 3]`",
        )?;
        require(
            product(self.shape.iter().copied()).div_ceil(size as u64) == chunk as u64,
            format_args!(
                "{:?} is not {size} chunks of {chunk} elements, less their padding",
                self.shape
            ),
            FIX_ATTRIBUTES,
        )?;
        Ok(Type::new(operands[0].dtype, self.shape.clone()))
    }

    fn reads(&self, operand: usize) -> bool {
        operand == 0
    }

    fn collective(&self) -> Option<Collective> {
        collective(Communication::AllGather, self.stride, self.size)
    }
}
