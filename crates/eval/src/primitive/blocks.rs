//! The product with a matrix of codes in blocks.

use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::BlockMatMul;

pub(super) fn block_matmul(op: &BlockMatMul, operands: &[Tensor], ty: Type) -> Tensor {
    let x: Vec<f64> = operands[0].iter().map(Scalar::as_f64).collect();
    let terms = operands[0].ty().shape[ty.rank() - 1];
    let columns = ty.shape[ty.rank() - 1];

    let mut sums = vec![0.0; ty.elements()];
    for column in 0..columns {
        let weights: Vec<f64> = (0..terms).map(|term| weight(op, operands, column, term)).collect();
        for (row, factors) in x.chunks(terms).enumerate() {
            sums[row * columns + column] = factors.iter().zip(&weights).map(|(a, b)| a * b).sum();
        }
    }
    Tensor::from_fn(ty, |position| Scalar::Float(sums[position]))
}

/// What one code stands for.
fn weight(op: &BlockMatMul, operands: &[Tensor], column: usize, term: usize) -> f64 {
    let block = term / op.block_size;
    let zero_point = match operands.get(3) {
        None => op.zero_point as f64,
        Some(floats) if floats.ty().dtype.is_float() => entry(floats, column, block).as_f64(),
        Some(packed) => code(op, packed, column, block),
    };
    let scale = entry(&operands[2], column, block).as_f64();
    (code(op, &operands[1], column, term) - zero_point) * scale
}

fn entry(matrix: &Tensor, row: usize, index: usize) -> Scalar {
    matrix.get(row * matrix.ty().shape[1] + index)
}

/// The code that has this index in a row of bytes.
fn code(op: &BlockMatMul, bytes: &Tensor, row: usize, index: usize) -> f64 {
    let byte = entry(bytes, row, index / op.codes_per_byte()).as_int();
    let values = 1 << op.bits;
    let unsigned = (byte >> (index % op.codes_per_byte() * op.bits)).rem_euclid(values);
    let is_negative = bytes.ty().dtype == DType::I8 && unsigned >= values / 2;
    (if is_negative { unsigned - values } else { unsigned }) as f64
}
