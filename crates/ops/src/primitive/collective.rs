//! Ops that communicate within groups of replicas.

use tuck_ir::{DType, Type};

use super::communication::{Collective, Communication, Grouping, Operator};
use super::{FIX_ATTRIBUTES, FIX_DTYPES, Misfit, Semantics, Typed, product, require};

/// By default, a group holds every replica that its stride reaches.
const WHOLE_GROUP: &str = "max(1, int(replicas() / max(1, stride)))";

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

fn check_dtype(x: &Type) -> Result<(), Misfit> {
    let is_data =
        matches!(x.dtype, DType::F32 | DType::F16 | DType::BF16 | DType::I32 | DType::U32);
    require(is_data, "a collective carries f32, f16, bf16, i32 or u32", FIX_DTYPES)
}

/// The stride in normal form. All strides are the same to a group of one.
fn normal_stride(stride: usize, size: usize) -> usize {
    if size == 1 { 1 } else { stride }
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
        self.stride = normal_stride(self.stride, self.size);
        check_dtype(&operands[0])?;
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
        let x = &operands[0];
        self.stride = normal_stride(self.stride, self.size);
        // Taking a replica's own shard only moves elements, so any type will do.
        let only_moves = self.sharded && self.op == Operator::Local;
        if !only_moves {
            check_dtype(x)?;
        }

        let shard = x.sharded(self.size);
        if !self.sharded {
            let is_plain = operands.len() == 1 && self.slots == 0;
            require(is_plain, "only a shard has a link or slots", FIX_ATTRIBUTES)?;
            return Ok(shard.with_shape(shard.shape.clone()));
        }
        let has_room = self.slots == 0 || self.slots >= shard.elements();
        require(has_room, "the shards have too few slots", FIX_ATTRIBUTES)?;
        let mut padded = shard.clone();
        padded.shape = [self.slots.max(shard.elements())].into();
        Ok(padded)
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

impl ReplicatedAllGather {
    /// The whole that shards like `x` give. They are only moved, so any element type will do.
    fn check_shard(&self, x: &Type) -> Typed {
        let whole = x.whole();
        let is_meta_shape = *self.shape == *whole.shape;
        require(is_meta_shape, "shards are gathered in their meta-shape", "leave `shape` out")?;
        require(
            whole.elements().div_ceil(self.size) <= x.elements(),
            format_args!("groups of size {} have too few shards to make up the whole", self.size),
            "correct the type, or the number of replicas, which `--replicas` sets",
        )?;
        Ok(whole)
    }
}

impl Semantics for ReplicatedAllGather {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        self.stride = normal_stride(self.stride, self.size);
        if x.is_shard() {
            return self.check_shard(x);
        }

        check_dtype(x)?;
        let fix = "give `x` a meta-shape, as in `f32[3] of [2, 3]`";
        require(operands.len() == 1, "only a shard has a link", fix)?;
        let Self { shape, size, .. } = &*self;
        let chunk = x.elements();
        let fits = product(shape.iter().copied()).div_ceil(*size as u64) == chunk as u64;
        let why =
            format_args!("{shape:?} is not {size} chunks of {chunk} elements, less their padding");
        require(fits, why, FIX_ATTRIBUTES)?;
        Ok(x.with_shape(shape.clone()))
    }

    fn reads(&self, operand: usize) -> bool {
        operand == 0
    }

    fn collective(&self) -> Option<Collective> {
        collective(Communication::AllGather, self.stride, self.size)
    }
}
