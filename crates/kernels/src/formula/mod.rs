//! Formulas: a fused kernel as a small register program, run block by block.
//!
//! A register is a patch. Operands and results are used where they lie whenever their strides
//! allow, and a value that is the same along a row or everywhere is broadcast by a stride of 0.
//!
//! Reductions run along the rows, and each takes a pass of its own. A softmax is:
//!
//! ```text
//! pass 1:  r0 = load x                          r1 = max of each row of r0
//! pass 2:  r2 = sub r0, r1;  r3 = exp r2        r4 = sum of each row of r3
//! final:   r5 = div r3, r4
//! ```
//!
//! If a row is too long for a register, it goes through in parts, and each pass computes again what
//! it needs of the earlier ones.

mod bytes;
mod compile;
mod conversions;
mod execute;
mod simple;

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Lookup, Unary};

use self::bytes::ByteFormula;
use self::conversions::Conversion;
use self::simple::SimpleFormula;
use crate::grid::Grid;

/// A kernel bound to its operands and its result, all as grids of one size.
pub(crate) struct Formula {
    passes: Box<[ReductionPass]>,
    /// What runs after every reduction. Only this writes the result, so the result may be an
    /// operand.
    final_pass: Box<[Instruction]>,
    /// The register that holds the result's elements after that.
    answer: Register,
    result: Grid,
    /// What the result has in each row.
    result_width: RowWidth,
    /// The most elements of a register.
    capacity: usize,
    /// The same work as one pass, if it has that form.
    simple: Option<SimpleFormula>,
    /// The same, for the epilogue of a product of bytes.
    bytes: Option<Box<ByteFormula>>,
}

type Register = u8;

/// The type that registers hold values of `dtype` in. A bool is 0 or 1.
fn compute_type(dtype: DType) -> DType {
    if dtype.is_half() || dtype == DType::Bool { DType::F32 } else { dtype }
}

/// How many distinct elements a value has in each row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowWidth {
    /// One for each column.
    Full,
    /// Just one, as a reduction has.
    Single,
}

struct Instruction {
    opcode: Opcode,
    /// The registers that it reads, of which the opcode may need fewer.
    sources: [Register; 3],
    target: Register,
    /// The compute type of the target.
    dtype: DType,
    width: RowWidth,
}

enum Opcode {
    /// The sums of a matmul or a conv, or the windows of a pool.
    Head,
    Load(Box<Grid>),
    /// The word that holds a constant.
    Literal(u64),
    Unary(Unary),
    Binary(Binary),
    Where,
    Lookup(Box<Lookup>),
    /// A cast to this type, which may be narrower than the register's.
    Cast(DType),
    /// Several steps that dequantize or quantize.
    Convert(Box<Conversion>),
}

/// Instructions that run over the whole of some rows, and the reduction that they feed.
struct ReductionPass {
    instructions: Box<[Instruction]>,
    reduction: RowReduction,
}

/// A reduction of each row of a register.
struct RowReduction {
    op: Binary,
    identity: Scalar,
    /// Whether the total is divided by the length of the row.
    is_mean: bool,
    source: Register,
    target: Register,
    /// The compute type of the target.
    dtype: DType,
}
