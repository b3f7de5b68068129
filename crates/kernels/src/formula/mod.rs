//! Formulas: the fused kernel form as a small register program, run block by block.
//!
//! A register is a patch. Operands and results are used where they lie whenever their strides
//! allow, and a value that is the same along a row or everywhere is broadcast by a stride of 0.
//! Reductions run along the rows.

mod compile;
mod execute;

pub(crate) use compile::Epilogue;
use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Unary};

use crate::grid::Grid;

type Register = u8;

/// The type that registers hold values of `dtype` in.
fn lane(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::Bool) { DType::F32 } else { dtype }
}

enum Operation {
    /// The sums of a matmul or a conv.
    Head,
    Load(Box<Grid>),
    /// The word that holds a constant.
    Literal(u64),
    Unary(Unary),
    Binary(Binary),
    Where,
    Cast(DType),
}

struct Instruction {
    operation: Operation,
    /// The registers that it reads, of which the operation may need fewer.
    sources: [Register; 3],
    target: Register,
    lane: DType,
    /// Whether it has just one value for each row.
    is_per_row: bool,
}

/// A reduction of each row of a register.
struct Fold {
    op: Binary,
    identity: Scalar,
    is_mean: bool,
    source: Register,
    target: Register,
    lane: DType,
}

/// Instructions that run over the whole of some rows, for one reduction.
struct Pass {
    instructions: Box<[Instruction]>,
    fold: Fold,
}

/// A kernel bound to its operands and its result, all as grids of one size.
pub(crate) struct Formula {
    passes: Box<[Pass]>,
    /// What runs after every reduction. Only this writes the result, so the result may be an
    /// operand.
    finish: Box<[Instruction]>,
    answer: Register,
    result: Grid,
    /// Whether the result has just one column.
    is_reduced: bool,
    /// The most elements of a register.
    capacity: usize,
}
