//! Ops that work along whole axes.

use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{ArgSort, Binary, CumSum, Reduce, Reduction};

use super::arithmetic::{binary, order};
use super::index::{count, for_each_index, position};

/// The least value of a type, which is the identity of `max`.
pub(super) fn least(dtype: DType) -> Scalar {
    match dtype.integer_range() {
        Some((least, _)) => Scalar::Int(least),
        None => Scalar::Float(f64::NEG_INFINITY),
    }
}

/// The greatest value of a type, which is the identity of `min`.
fn greatest(dtype: DType) -> Scalar {
    match dtype.integer_range() {
        Some((_, greatest)) => Scalar::Int(greatest),
        None => Scalar::Float(f64::INFINITY),
    }
}

pub(super) fn reduce(op: &Reduce, x: &Tensor, ty: Type) -> Tensor {
    let (combine, identity) = match op.by {
        Reduction::Sum | Reduction::Mean => (Binary::Add, Scalar::Int(0).cast(ty.dtype)),
        Reduction::Product => (Binary::Mul, Scalar::Int(1).cast(ty.dtype)),
        Reduction::Max => (Binary::Max, least(ty.dtype)),
        Reduction::Min => (Binary::Min, greatest(ty.dtype)),
    };
    let mut totals = vec![identity; ty.elements()];
    for_each_index(&x.ty().shape, |own, index| {
        // A reduced axis has an extent of 1 in the result, so broadcasting finds the total.
        let total = &mut totals[position(&ty.shape, index)];
        *total = binary(combine, *total, x.get(own));
    });
    let terms = Scalar::Int((x.ty().elements() / ty.elements()) as i128);
    Tensor::from_fn(ty, |i| {
        if op.by == Reduction::Mean { binary(Binary::Div, totals[i], terms) } else { totals[i] }
    })
}

/// Applies `map` to each line of `x` along `axis`. Where the result's lines are shorter, they keep
/// the start of what `map` gives.
fn map_lines(
    x: &Tensor,
    axis: usize,
    ty: Type,
    map: impl Fn(Vec<Scalar>) -> Vec<Scalar>,
) -> Tensor {
    let old_length = x.ty().shape[axis];
    let new_length = ty.shape[axis];
    let stride = count(&ty.shape[axis + 1..]);
    let mut result = vec![Scalar::Int(0); ty.elements()];
    for outer in 0..count(&ty.shape[..axis]) {
        for offset in 0..stride {
            let line = (0..old_length).map(|i| x.get((outer * old_length + i) * stride + offset));
            let mapped = map(line.collect());
            for i in 0..new_length {
                result[(outer * new_length + i) * stride + offset] = mapped[i];
            }
        }
    }
    Tensor::from_fn(ty, |position| result[position])
}

pub(super) fn arg_sort(op: &ArgSort, x: &Tensor, ty: Type) -> Tensor {
    // NaN sorts after every number.
    let ascending = |a: Scalar, b: Scalar| {
        order(a, b).unwrap_or_else(|| a.as_f64().is_nan().cmp(&b.as_f64().is_nan()))
    };
    map_lines(x, op.axis, ty, |line| {
        let mut indices: Vec<usize> = (0..line.len()).collect();
        // The sort is stable, so this order breaks the ties.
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
