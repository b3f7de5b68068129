//! Dequantizing, scaling and quantizing in one loop. It rounds just as the separate ops would:
//!
//! ```text
//! value = (cast(x, to=f32) - zero_point) * scale + shift      unless x is f32 already
//! byte  = cast(round(value / step) + step_zero_point)         if the result is bytes
//! ```

use tuck_ir::{DType, Scalar};

use super::vector::{UNORDERED, Vector, lane_mask};
use crate::patch::Patch;

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
pub(super) const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// The operands have rows that are contiguous or broadcast, and the result contiguous ones.
#[derive(Clone, Copy)]
pub(crate) struct Requantization {
    /// Of i32, u8, i8 or f32.
    pub(crate) x: Patch,
    /// That of `x`. It is 0 unless `x` is bytes.
    pub(crate) zero_point: f32,
    pub(crate) scale: Patch,
    pub(crate) shift: Patch,
    /// There is one if the result is bytes, and not f32.
    pub(crate) quantization: Option<Quantization>,
    pub(crate) result: Patch,
}

/// How floats become bytes.
#[derive(Clone, Copy)]
pub(crate) struct Quantization {
    pub(crate) step: f32,
    pub(crate) zero_point: f32,
}

impl Quantization {
    /// Whether the loops in vectors are exact for it.
    pub(crate) fn is_ordinary(self) -> bool {
        let is_small_integer = f32::from(self.zero_point as i16) == self.zero_point;
        (1e-20..1e20).contains(&self.step) && is_small_integer
    }
}

/// An ordinary [`Quantization`] to one type, in vectors.
#[derive(Clone, Copy)]
pub(super) struct Quantizer<V> {
    step: V,
    reciprocal: V,
    /// [`ROUNDER`], plus the zero point if that is even.
    rounder: V,
    /// The zero point, if it is odd.
    odd_zero_point: Option<V>,
    /// What the least byte stands for.
    least: V,
    /// What the greatest does.
    greatest: V,
    /// What the byte 0 stands for, unless that is the least.
    nought: Option<V>,
}

impl<V: Vector> Quantizer<V> {
    #[inline(always)]
    pub(super) unsafe fn new(
        Quantization { step, zero_point }: Quantization,
        dtype: DType,
    ) -> Self {
        let least = if dtype == DType::I8 { -128.0 } else { 0.0 };
        let is_odd = zero_point as i32 % 2 != 0;
        Self {
            step: V::splat(step),
            reciprocal: V::splat(1.0 / step),
            rounder: V::splat(if is_odd { ROUNDER } else { ROUNDER + zero_point }),
            odd_zero_point: if is_odd { Some(V::splat(zero_point)) } else { None },
            least: V::splat((least - zero_point) * step),
            greatest: V::splat((least + 255.0 - zero_point) * step),
            nought: if dtype == DType::I8 { Some(V::splat(-zero_point * step)) } else { None },
        }
    }

    /// Makes each lane [`ROUNDER`] plus its quantized value, which is then its low byte.
    #[inline(always)]
    pub(super) unsafe fn apply<const N: usize>(self, values: &mut [V; N]) {
        // NaN must become the byte 0. Otherwise the clamp makes it the least.
        if let Some(nought) = self.nought {
            unrolled!(n < N => { values[n] = values[n].choose::<UNORDERED>(values[n], nought, values[n]) });
        }
        // Quantizing keeps the order, so it may saturate first. All that follows is then finite.
        unrolled!(n < N => { values[n] = values[n].greater(self.least).lesser(self.greatest) });
        unrolled!(n < N => { values[n] = self.in_steps(values[n]).add(self.rounder) });
        // Added any sooner, an odd zero point would send ties the other way.
        if let Some(zero_point) = self.odd_zero_point {
            unrolled!(n < N => { values[n] = values[n].add(zero_point) });
        }
    }

    #[inline(always)]
    unsafe fn in_steps(self, value: V) -> V {
        if !V::HAS_FUSED_MUL_ADD {
            return value.div(self.step);
        }
        // One correction by the exact remainder gives the very float that a division would.
        let estimate = value.mul(self.reciprocal);
        let remainder = estimate.mul_add(V::zero().sub(self.step), value);
        remainder.mul_add(self.reciprocal, estimate)
    }
}

// The types of `x` as constants, since a generic parameter can't be an enum.
const F32: u8 = 0;
const I32: u8 = 1;
const U8: u8 = 2;
const I8: u8 = 3;

#[inline(always)]
pub(super) unsafe fn requantize<V: Vector>(work: &Requantization) {
    // A reduction may have empty rows, which have no first element to read.
    if work.result.cols == 0 {
        return;
    }
    if work.quantization.is_some_and(|quantization| !quantization.is_ordinary()) {
        return one_by_one(work);
    }
    match work.x.dtype() {
        DType::F32 => by_result::<V, F32>(*work),
        DType::I32 => by_result::<V, I32>(*work),
        DType::U8 => by_result::<V, U8>(*work),
        _ => by_result::<V, I8>(*work),
    }
}

#[inline(always)]
unsafe fn by_result<V: Vector, const X: u8>(work: Requantization) {
    match work.quantization {
        None => rows::<V, X>(work, None),
        Some(it) => rows::<V, X>(work, Some(Quantizer::new(it, work.result.dtype()))),
    }
}

#[inline(always)]
unsafe fn rows<V: Vector, const X: u8>(work: Requantization, quantizer: Option<Quantizer<V>>) {
    let Requantization { x, scale, shift, result, .. } = work;
    let zero_point = V::splat(work.zero_point);

    for row in 0..result.rows {
        let row = RowWork::<V, X> {
            x: Row::of(&x, row),
            zero_point,
            scale: Row::of(&scale, row),
            shift: Row::of(&shift, row),
            quantizer,
            result: result.at(row, 0).address,
        };

        // Four vectors at a time hide the latency, and share each branch.
        let mut col = 0;
        while col + 4 * V::LANES <= result.cols {
            row.compute::<4>(col, V::LANES);
            col += 4 * V::LANES;
        }
        while col + V::LANES <= result.cols {
            row.compute::<1>(col, V::LANES);
            col += V::LANES;
        }
        if col < result.cols {
            row.compute::<1>(col, result.cols % V::LANES);
        }
    }
}

/// One row of a [`Requantization`].
#[derive(Clone, Copy)]
struct RowWork<V, const X: u8> {
    x: Row<V, X>,
    zero_point: V,
    scale: Row<V, F32>,
    shift: Row<V, F32>,
    quantizer: Option<Quantizer<V>>,
    result: *mut u8,
}

impl<V: Vector, const X: u8> RowWork<V, X> {
    /// Computes `N` vectors from a column on, each of `count` elements.
    #[inline(always)]
    unsafe fn compute<const N: usize>(self, col: usize, count: usize) {
        let mut values = self.x.read::<N>(col, count);
        if X == U8 || X == I8 {
            unrolled!(n < N => { values[n] = values[n].sub(self.zero_point) });
        }
        if X != F32 {
            let scales = self.scale.read::<N>(col, count);
            unrolled!(n < N => { values[n] = values[n].mul(scales[n]) });
            let shifts = self.shift.read::<N>(col, count);
            unrolled!(n < N => { values[n] = values[n].add(shifts[n]) });
        }

        if let Some(quantizer) = self.quantizer {
            quantizer.apply(&mut values);
            unrolled!(n < N => { values[n].store_low_bytes(self.result.add(col + n * V::LANES), count) });
            return;
        }
        unrolled!(n < N => {
            let to = self.result.cast::<f32>().add(col + n * V::LANES);
            if count == V::LANES {
                values[n].store(to);
            } else {
                values[n].store_masked(to, lane_mask(0..count));
            }
        });
    }
}

/// One row of an operand of the type `T`, which is read as f32.
#[derive(Clone, Copy)]
struct Row<V, const T: u8> {
    start: *const u8,
    is_broadcast: bool,
    /// Its first element, in every lane.
    first: V,
}

impl<V: Vector, const T: u8> Row<V, T> {
    #[inline(always)]
    unsafe fn of(patch: &Patch, row: usize) -> Self {
        let bytes = if T == F32 || T == I32 { 4 } else { 1 };
        let start = patch.origin.address.offset(row as isize * patch.row_stride * bytes);
        let first = match T {
            F32 => start.cast::<f32>().read_unaligned(),
            I32 => start.cast::<i32>().read_unaligned() as f32,
            U8 => start.read().into(),
            _ => start.cast::<i8>().read().into(),
        };
        Self { start, is_broadcast: patch.col_stride == 0, first: V::splat(first) }
    }

    /// `N` vectors from a column on, each of `count` elements.
    #[inline(always)]
    unsafe fn read<const N: usize>(self, col: usize, count: usize) -> [V; N] {
        let mut values = [self.first; N];
        if !self.is_broadcast {
            unrolled!(n < N => { values[n] = self.load(col + n * V::LANES, count) });
        }
        values
    }

    #[inline(always)]
    unsafe fn load(self, col: usize, count: usize) -> V {
        let words = self.start.cast::<f32>().wrapping_add(col);
        let lanes = match T {
            U8 => V::load_bytes::<false>(self.start.add(col), count),
            I8 => V::load_bytes::<true>(self.start.add(col), count),
            _ if count == V::LANES => V::load(words),
            _ => V::load_masked(words, lane_mask(0..count), V::zero()),
        };
        if T == F32 { lanes } else { lanes.integers_to_floats() }
    }
}

/// The slow way, for a quantization that is not ordinary.
#[cold]
unsafe fn one_by_one(work: &Requantization) {
    let Requantization { x, zero_point, scale, shift, quantization, result } = *work;
    result.for_each_index(|row, col| {
        let float = |patch: Patch| patch.at(row, col).get().as_f64() as f32;
        let mut value = (float(x) - zero_point) * float(scale) + float(shift);
        if let Some(Quantization { step, zero_point }) = quantization {
            value = (value / step).round_ties_even() + zero_point;
        }
        result.at(row, col).set(Scalar::Float(value.into()));
    });
}
