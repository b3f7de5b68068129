//! Widening and rounding the floats of 16 bits, f16 and bf16. Everything else computes on f32.

use std::mem::MaybeUninit;

use tuck_ir::DType;

use super::copy::copy_words;
use super::typed::end_iteration;
use super::vector::{MAX_LANES, Vector, lane_mask};
use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::ranges::chunks;

/// The side of the squares that are widened on the stack, and then transposed.
const SQUARE: usize = 48;

/// How one of the two types is read and written, a whole vector at a time.
trait Half {
    unsafe fn load<V: Vector>(from: *const u16) -> V;
    /// It rounds to the nearest, and ties to even.
    unsafe fn store<V: Vector>(values: V, to: *mut u16);
}

struct F16;

impl Half for F16 {
    #[inline(always)]
    unsafe fn load<V: Vector>(from: *const u16) -> V {
        V::load_f16(from)
    }

    #[inline(always)]
    unsafe fn store<V: Vector>(values: V, to: *mut u16) {
        values.store_f16(to);
    }
}

/// A bf16 is the upper half of an f32.
struct Bf16;

impl Half for Bf16 {
    #[inline(always)]
    unsafe fn load<V: Vector>(from: *const u16) -> V {
        let mut bits = [0; MAX_LANES];
        for (lane, word) in bits[..V::LANES].iter_mut().enumerate() {
            *word = i32::from(from.add(lane).read_unaligned()) << 16;
        }
        V::of_integers(bits)
    }

    #[inline(always)]
    unsafe fn store<V: Vector>(values: V, to: *mut u16) {
        const QUIET_BIT: u32 = 1 << 22;
        for (lane, value) in values.to_array()[..V::LANES].iter().enumerate() {
            let bits = value.to_bits();
            let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
            // Rounded or cut short, a NaN could become a number.
            let kept = if value.is_nan() { bits | QUIET_BIT } else { rounded };
            to.add(lane).write_unaligned((kept >> 16) as u16);
        }
    }
}

/// Fills `to` from `from` if one is of halves, the other is of f32, and there is a loop for their
/// strides. It gives whether it did.
#[inline(always)]
pub(super) unsafe fn convert_halves<V: Vector>(from: &Patch, to: &Patch) -> bool {
    let mut from = *from;
    let mut to = *to;
    if to.col_stride != 1 {
        from = from.transposed();
        to = to.transposed();
    }

    let is_dense = from.col_stride == 1;
    match (from.dtype(), to.dtype()) {
        _ if to.col_stride != 1 || to.cols == 0 => return false,
        (DType::F16, DType::F32) if is_dense => widen::<V, F16>(from, to),
        (DType::BF16, DType::F32) if is_dense => widen::<V, Bf16>(from, to),
        (DType::F32, DType::F16) if is_dense => narrow::<V, F16>(from, to),
        (DType::F32, DType::BF16) if is_dense => narrow::<V, Bf16>(from, to),
        (_, DType::F32) if from.col_stride == 0 => widen_broadcast::<V>(from, to),
        (_, DType::F32) if from.row_stride == 1 => widen_transposed::<V>(from, to),
        _ => return false,
    }
    true
}

#[inline(always)]
fn half_row(patch: &Patch, row: usize) -> *mut u16 {
    patch.origin.address.cast::<u16>().wrapping_offset(row as isize * patch.row_stride)
}

#[inline(always)]
unsafe fn widen<V: Vector, H: Half>(from: Patch, to: Patch) {
    let whole = to.cols / V::LANES * V::LANES;
    let rest = to.cols - whole;
    for row in 0..to.rows {
        let source = half_row(&from, row);
        for col in (0..whole).step_by(V::LANES) {
            H::load::<V>(source.add(col)).store(to.row(row).add(col));
            end_iteration();
        }
        if rest > 0 {
            let mut last = [0; MAX_LANES];
            source.add(whole).cast::<u8>().copy_to(last.as_mut_ptr().cast(), 2 * rest);
            H::load::<V>(last.as_ptr()).store_masked(to.row(row).add(whole), lane_mask(0..rest));
        }
    }
}

#[inline(always)]
unsafe fn narrow<V: Vector, H: Half>(from: Patch, to: Patch) {
    let whole = to.cols / V::LANES * V::LANES;
    let rest = to.cols - whole;
    for row in 0..to.rows {
        let target = half_row(&to, row);
        for col in (0..whole).step_by(V::LANES) {
            H::store(V::load(from.row(row).add(col)), target.add(col));
            end_iteration();
        }
        if rest > 0 {
            let values = V::load_masked(from.row(row).add(whole), lane_mask(0..rest), V::zero());
            let mut last = [0; MAX_LANES];
            H::store(values, last.as_mut_ptr());
            target.add(whole).cast::<u8>().copy_from(last.as_ptr().cast(), 2 * rest);
        }
    }
}

/// Fills each row with one element, such as the bias of a plane.
#[inline(always)]
unsafe fn widen_broadcast<V: Vector>(from: Patch, to: Patch) {
    for row in 0..to.rows {
        let values = V::splat(from.at(row, 0).get().as_f64() as f32);
        for col in (0..to.cols).step_by(V::LANES) {
            values.store_masked(to.row(row).add(col), lane_mask(0..V::LANES.min(to.cols - col)));
        }
    }
}

/// Widens contiguous columns to contiguous rows.
#[inline(always)]
unsafe fn widen_transposed<V: Vector>(from: Patch, to: Patch) {
    let mut room = MaybeUninit::<[f32; SQUARE * SQUARE]>::uninit();
    let start = Pointer { address: room.as_mut_ptr().cast(), dtype: DType::F32 };
    for cols in chunks(0..to.cols, SQUARE) {
        for rows in chunks(0..to.rows, SQUARE) {
            let source = from.part(rows.clone(), cols.clone()).transposed();
            let square = Patch::new(start, (cols.len(), SQUARE as isize), (rows.len(), 1));
            match from.dtype() {
                DType::F16 => widen::<V, F16>(source, square),
                _ => widen::<V, Bf16>(source, square),
            }
            copy_words::<V>(&square.transposed(), &to.part(rows, cols.clone()));
        }
    }
}

/// Rounds f32 to the nearest of the type `half`, which it keeps as f32. The rows of `x` are
/// contiguous or broadcast, and it may be the result.
#[inline(always)]
pub(super) unsafe fn round_to_half<V: Vector>(half: DType, x: &Patch, result: &Patch) {
    match half {
        DType::F16 => round::<V, F16>(*x, *result),
        _ => round::<V, Bf16>(*x, *result),
    }
}

#[inline(always)]
unsafe fn round<V: Vector, H: Half>(x: Patch, result: Patch) {
    for row in 0..result.rows {
        for col in (0..result.cols).step_by(V::LANES) {
            let is_whole = col + V::LANES <= result.cols;
            let lanes = lane_mask(0..V::LANES.min(result.cols - col));
            let values = match x.col_stride {
                0 => V::splat(x.row(row).read_unaligned()),
                _ if is_whole => V::load(x.row(row).add(col)),
                _ => V::load_masked(x.row(row).add(col), lanes, V::zero()),
            };

            let mut halves = [0; MAX_LANES];
            H::store(values, halves.as_mut_ptr());
            let rounded = H::load::<V>(halves.as_ptr());
            let to = result.row(row).add(col);
            if is_whole { rounded.store(to) } else { rounded.store_masked(to, lanes) }
        }
    }
}
