//! Ops that work along whole axes.

use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{ArgSort, Binary, CumSum, Reduce, Reduction};

use super::arithmetic::{binary, order};
use super::index::{count, for_each_index, position};

/// The least and the greatest value of a type.
pub(super) fn limits(dtype: DType) -> (Scalar, Scalar) {
    match dtype.integer_range() {
        Some((least, greatest)) => (Scalar::Int(least), Scalar::Int(greatest)),
        None => (Scalar::Float(f64::NEG_INFINITY), Scalar::Float(f64::INFINITY)),
    }
}

pub(super) fn reduce(op: &Reduce, x: &Tensor, ty: Type) -> Tensor {
    let (combine, identity) = match op.by {
        Reduction::Sum | Reduction::Mean => (Binary::Add, Scalar::Int(0).cast(ty.dtype)),
        Reduction::Product => (Binary::Mul, Scalar::Int(1).cast(ty.dtype)),
        Reduction::Max => (Binary::Max, limits(ty.dtype).0),
        Reduction::Min => (Binary::Min, limits(ty.dtype).1),
    };
    let mut totals = vec![identity; ty.elements()];
    for_each_index(&x.ty().shape, |own, index| {
        let total = &mut totals[position(&ty.shape, index)];
        *total = binary(combine, *total, x.get(own));
    });
    let terms = Scalar::Int((x.ty().elements() / ty.elements()) as i128);
    Tensor::from_fn(ty, |i| {
        if op.by == Reduction::Mean { binary(Binary::Div, totals[i], terms) } else { totals[i] }
    })
}

/// The tensor whose every line along `axis` starts with `map` of the operand's line.
fn map_lines(
    x: &Tensor,
    axis: usize,
    ty: Type,
    map: impl Fn(Vec<Scalar>) -> Vec<Scalar>,
) -> Tensor {
    let (from, to, inner) = (x.ty().shape[axis], ty.shape[axis], count(&ty.shape[axis + 1..]));
    let mut result = vec![Scalar::Int(0); ty.elements()];
    for outer in 0..count(&ty.shape[..axis]) {
        for offset in 0..inner {
            let line = map((0..from).map(|i| x.get((outer * from + i) * inner + offset)).collect());
            (0..to).for_each(|i| result[(outer * to + i) * inner + offset] = line[i]);
        }
    }
    Tensor::from_fn(ty, |position| result[position])
}

pub(super) fn arg_sort(op: &ArgSort, x: &Tensor, ty: Type) -> Tensor {
    let ascending = |a: Scalar, b: Scalar| {
        order(a, b).unwrap_or_else(|| a.as_f64().is_nan().cmp(&b.as_f64().is_nan()))
    };
    map_lines(x, op.axis, ty, |line| {
        let mut indices: Vec<usize> = (0..line.len()).collect();
        if op.select_last_index {
            indices.reverse();
        }
        indices.sort_by(|&i, &j| {
            if op.largest { ascending(line[j], line[i]) } else { ascending(line[i], line[j]) }
        });
        indices.into_iter().map(|index| Scalar::Int(index as i128)).collect()
    })
}

pub(super) fn cum_sum(op: &CumSum, x: &Tensor, ty: Type) -> Tensor {
    let zero = Scalar::Int(0).cast(ty.dtype);
    map_lines(x, op.axis, ty, |mut line| {
        let mut sum = zero;
        for step in 0..line.len() {
            let i = if op.reverse { line.len() - 1 - step } else { step };
            let before = sum;
            sum = binary(Binary::Add, sum, line[i]);
            line[i] = if op.exclusive { before } else { sum };
        }
        line
    })
}
