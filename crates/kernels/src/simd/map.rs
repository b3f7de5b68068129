//! Elementwise ops and reductions on patches of f32. Truth values are 0 and 1.
//!
//! An operand's rows are contiguous or broadcast, and a result's contiguous. They may be the same
//! elements.

use tuck_ops::primitive::{Binary, Unary};

use super::math;
use super::strip::WriteMode;
use super::vector::{AT_MOST, EQUAL, LESS, UNORDERED, Vector, lane_mask};
use crate::patch::Patch;

/// The vector of a patch that starts at an element.
#[inline(always)]
unsafe fn read<V: Vector>(patch: &Patch, row: usize, col: usize) -> V {
    if patch.col_stride == 0 {
        V::splat(patch.row(row).read_unaligned())
    } else {
        V::load(patch.row(row).add(col))
    }
}

/// As [`read`], for the end of a row.
#[inline(always)]
unsafe fn read_masked<V: Vector>(patch: &Patch, row: usize, col: usize, lanes: u32, fill: V) -> V {
    if patch.col_stride == 0 {
        read(patch, row, col)
    } else {
        V::load_masked(patch.row(row).add(col), lanes, fill)
    }
}

/// Sets each vector of a result to an expression, in which each operand's name stands for its
/// matching vector.
macro_rules! map {
    ($result:ident = |$($operand:ident),*| $value:expr) => {{
        let result = *$result;
        $(let $operand = *$operand;)*
        let whole = result.cols / V::LANES * V::LANES;
        let rest = lane_mask(0..result.cols % V::LANES);
        for row in 0..result.rows {
            let mut col = 0;
            while col < whole {
                $(let $operand = read::<V>(&$operand, row, col);)*
                $value.store(result.row(row).add(col));
                col += V::LANES;
            }
            if rest != 0 {
                $(let $operand = read_masked(&$operand, row, whole, rest, V::zero());)*
                $value.store_masked(result.row(row).add(whole), rest);
            }
        }
    }};
}

#[inline(always)]
pub(super) unsafe fn identity<V: Vector>(x: &Patch, result: &Patch) {
    map!(result = |x| x);
}

/// Applies `op` if it has a vector form, and gives whether it did.
#[inline(always)]
pub(super) unsafe fn unary<V: Vector>(op: Unary, x: &Patch, result: &Patch) -> bool {
    let zero = V::zero();
    let one = V::splat(1.0);
    match op {
        Unary::Abs => map!(result = |x| x.abs()),
        Unary::Neg => map!(result = |x| x.mul(V::splat(-1.0))),
        Unary::Relu => map!(result = |x| x.choose::<AT_MOST>(zero, zero, x)),
        // Zero and NaN fail the test, and stay as they are but for their sign.
        Unary::Sign => map!(result = |x| zero.choose::<LESS>(x.abs(), one.with_sign(x), x.abs())),
        Unary::Reciprocal => map!(result = |x| one.div(x)),
        Unary::Sqrt => map!(result = |x| x.sqrt()),
        Unary::Exp => map!(result = |x| math::exp(x)),
        Unary::Sigmoid => map!(result = |x| math::sigmoid(x)),
        Unary::Tanh => map!(result = |x| math::tanh(x)),
        Unary::Erf => map!(result = |x| math::erf(x)),
        Unary::IsNan => map!(result = |x| x.choose::<UNORDERED>(x, one, zero)),
        Unary::Not => map!(result = |x| one.sub(x)),
        _ => return false,
    }
    true
}

/// Applies `op` if it has a vector form, and gives whether it did.
#[inline(always)]
pub(super) unsafe fn binary<V: Vector>(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool {
    let zero = V::zero();
    let one = V::splat(1.0);
    // These two are the lesser comparisons, with their operands swapped.
    let (a, b) =
        if matches!(op, Binary::Greater | Binary::GreaterOrEqual) { (b, a) } else { (a, b) };
    match op {
        Binary::Add => map!(result = |a, b| a.add(b)),
        Binary::Sub => map!(result = |a, b| a.sub(b)),
        Binary::Mul | Binary::And => map!(result = |a, b| a.mul(b)),
        Binary::Div => map!(result = |a, b| a.div(b)),
        Binary::Max | Binary::Or => map!(result = |a, b| a.max(b)),
        Binary::Min => map!(result = |a, b| a.min(b)),
        Binary::Xor => map!(result = |a, b| a.sub(b).abs()),
        Binary::Equal => map!(result = |a, b| a.choose::<EQUAL>(b, one, zero)),
        Binary::Less | Binary::Greater => map!(result = |a, b| a.choose::<LESS>(b, one, zero)),
        Binary::LessOrEqual | Binary::GreaterOrEqual => {
            map!(result = |a, b| a.choose::<AT_MOST>(b, one, zero))
        }
        // Squares and cubes are common, in norms and in GELU.
        Binary::Pow if b.row_stride == 0 && b.col_stride == 0 && result.cols > 0 => {
            match b.origin.read::<f32>() {
                2.0 => map!(result = |a| a.mul(a)),
                3.0 => map!(result = |a| a.mul(a).mul(a)),
                _ => return false,
            }
        }
        _ => return false,
    }
    true
}

/// `a` where the condition holds, and otherwise `b`.
#[inline(always)]
pub(super) unsafe fn select<V: Vector>(condition: &Patch, a: &Patch, b: &Patch, result: &Patch) {
    map!(result = |condition, a, b| condition.choose::<EQUAL>(V::zero(), b, a));
}

/// One term of a weighted sum, and where it is read.
#[derive(Clone, Copy)]
pub(crate) struct WeightedOffset {
    pub(crate) offset: isize,
    pub(crate) weight: f64,
}

/// Writes a weighted sum of some rows of `x` to a result of one row. The offsets count rows.
#[inline(always)]
pub(super) unsafe fn blend_rows<V: Vector>(
    x: &Patch,
    rows: &[WeightedOffset],
    result: &Patch,
    mode: WriteMode,
) {
    let x = *x;
    let to = result.row(0);
    let length = result.cols;
    for col in (0..length).step_by(V::LANES) {
        let is_whole = col + V::LANES <= length;
        let lanes = lane_mask(0..V::LANES.min(length - col));
        macro_rules! load {
            ($row:expr) => {
                if is_whole {
                    V::load($row.add(col))
                } else {
                    V::load_masked($row.add(col), lanes, V::zero())
                }
            };
        }

        let mut sum = if mode == WriteMode::Accumulate { load!(to) } else { V::zero() };
        for &WeightedOffset { offset, weight } in rows {
            let row = x.row(0).wrapping_offset(offset * x.row_stride);
            sum = load!(row).mul_add(V::splat(weight as f32), sum);
        }
        if is_whole { sum.store(to.add(col)) } else { sum.store_masked(to.add(col), lanes) }
    }
}

/// Combines each row of `x` into an element of the column `result` if `op` has a vector form, and
/// gives whether it did.
#[inline(always)]
pub(super) unsafe fn reduce_rows<V: Vector>(op: Binary, x: &Patch, result: &Patch) -> bool {
    let x = *x;
    let result = *result;
    macro_rules! reduce {
        ($combine:ident, $identity:expr) => {
            for row in 0..x.rows {
                let identity = V::splat($identity);
                let line = x.row(row);
                let mut col = 0;

                // Several totals hide the latency, and shorten each chain of roundings.
                let mut totals = [identity; 4];
                while col + 4 * V::LANES <= x.cols {
                    unrolled!(n < 4 => {
                        totals[n] = totals[n].$combine(V::load(line.add(col + n * V::LANES)));
                    });
                    col += 4 * V::LANES;
                }

                let [a, b, c, d] = totals;
                let mut total = a.$combine(b).$combine(c.$combine(d));
                while col < x.cols {
                    let lanes = lane_mask(0..V::LANES.min(x.cols - col));
                    total = total.$combine(V::load_masked(line.add(col), lanes, identity));
                    col += V::LANES;
                }

                // Each round combines neighbouring lanes, until the first has them all.
                unrolled!(_round < V::LANES.ilog2() as usize => {
                    total = total.evens(total).$combine(total.odds(total));
                });
                *result.row(row) = total.to_array()[0];
            }
        };
    }

    match op {
        _ if !x.has_dense_rows() => return false,
        Binary::Add => reduce!(add, 0.0),
        Binary::Max => reduce!(max, f32::NEG_INFINITY),
        Binary::Min => reduce!(min, f32::INFINITY),
        _ => return false,
    }
    true
}
