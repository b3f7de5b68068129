//! Moving bytes into the shapes that the loops of [`quads`](super::quads) read.

use std::array::from_fn;

use super::quads::{BLOCK_COLS, PANEL_LEAD, QUAD};
use super::typed::end_iteration;
use super::vector::{MAX_LANES, Vector};
use crate::patch::Patch;

/// At most a vector of adjacent outputs, for which each tap reads adjacent bytes.
///
/// A loop always reads and writes a whole vector of them. Segments run in order, so the next one
/// covers what the last has overrun.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    /// Where its bytes start, before a tap's offset is added.
    pub(crate) from: u32,
    /// Where its results start.
    pub(crate) to: u32,
}

/// What each tap reads for each of some outputs, in scratch that has room for their overruns.
#[derive(Clone, Copy)]
pub(crate) struct TapBytes<'a> {
    pub(crate) start: *const u8,
    /// The offset of each tap. The last quad is filled up with any that can be read.
    pub(crate) quads: &'a [[u32; QUAD]],
    pub(crate) segments: &'a [Segment],
}

/// Fills a row of a panel's blocks for each quad of taps, from the row `to` on.
#[inline(always)]
pub(super) unsafe fn interleave<V: Vector>(taps: &TapBytes<'_>, to: *mut f32) {
    let TapBytes { start, quads, segments } = *taps;
    for (quad, &offsets) in quads.iter().enumerate() {
        let row = to.add(quad * BLOCK_COLS);
        for segment in segments {
            let words = V::load_quads(start.add(segment.from as usize), offsets);
            let target = row.add(segment.to as usize);
            words.store(target);
            V::prefetch_near(target.wrapping_add(PANEL_LEAD));
        }
    }
}

/// Writes the greatest tap of each output, where all are u8. Segments have [`MAX_LANES`] outputs.
#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for each instruction set"
)]
pub(super) unsafe fn greatest_bytes<V>(taps: &TapBytes<'_>, to: *mut u8) {
    let TapBytes { start, quads, segments } = *taps;
    for segment in segments {
        let from = start.add(segment.from as usize);
        let mut greatest = [0; MAX_LANES];
        for offsets in quads {
            unrolled!(tap < QUAD => {
                let bytes = from.add(offsets[tap] as usize).cast::<[u8; MAX_LANES]>().read();
                greatest = from_fn(|lane| bytes[lane].max(greatest[lane]));
            });
            end_iteration();
        }
        to.add(segment.to as usize).cast::<[u8; MAX_LANES]>().write(greatest);
    }
}

/// Fills `to` from other bytes, whatever their strides. If one is u8 and the other i8, the sign bit
/// is flipped, which moves every value by 128.
#[inline(always)]
#[expect(
    clippy::extra_unused_type_parameters,
    reason = "the compiler vectorises it for each instruction set"
)]
pub(super) unsafe fn copy_bytes<V>(from: &Patch, to: &Patch) {
    let mut from = *from;
    let mut to = *to;
    let flip = if from.dtype() == to.dtype() { 0 } else { 0x80 };
    if to.cols == 1 || (to.row_stride == 1 && to.col_stride != 1) {
        from = from.transposed();
        to = to.transposed();
    }

    // A row goes in the largest chunks that it holds.
    match (from.col_stride, to.col_stride, to.cols) {
        (1, 1, 64..) => copy_rows::<64>(from, to, flip),
        (1, 1, 32..) => copy_rows::<32>(from, to, flip),
        (1, 1, 16..) => copy_rows::<16>(from, to, flip),
        (1, 1, 8..) => copy_rows::<8>(from, to, flip),
        (1, 1, 4..) => copy_rows::<4>(from, to, flip),
        (2, 1, 33..) => copy_every_other::<32>(from, to, flip),
        (2, 1, 17..) => copy_every_other::<16>(from, to, flip),
        (2, 1, 9..) => copy_every_other::<8>(from, to, flip),
        (2, 1, 5..) => copy_every_other::<4>(from, to, flip),
        _ => copy_one_by_one(from, to, flip),
    }
}

/// Copies contiguous rows of at least `N` bytes. The last chunk overlaps the one before it.
#[inline(always)]
unsafe fn copy_rows<const N: usize>(from: Patch, to: Patch, flip: u8) {
    let last = to.cols - N;
    for row in 0..to.rows {
        let source = from.byte_row(row);
        let target = to.byte_row(row);
        let mut col = 0;
        while col < last {
            copy_chunk::<N>(source.add(col), target.add(col), flip);
            col += N;
        }
        copy_chunk::<N>(source.add(last), target.add(last), flip);
    }
}

#[inline(always)]
unsafe fn copy_chunk<const N: usize>(from: *const u8, to: *mut u8, flip: u8) {
    store_chunk::<N>(from_fn(|col| *from.add(col)), to, flip);
}

/// Copies rows of over `N` bytes that lie 2 apart. It reads them in pairs, with the gaps.
#[inline(always)]
unsafe fn copy_every_other<const N: usize>(from: Patch, to: Patch, flip: u8) {
    let last = to.cols - N;
    for row in 0..to.rows {
        let source = from.byte_row(row);
        let target = to.byte_row(row);
        let mut col = 0;
        while col < last {
            copy_from_pairs::<N, 0>(source.add(2 * col), target.add(col), flip);
            col += N;
        }
        // The last byte has no gap after it, so here each is paired with the one before.
        copy_from_pairs::<N, 1>(source.add(2 * last - 1), target.add(last), flip);
    }
}

/// Copies one member of each of `N` pairs.
#[inline(always)]
unsafe fn copy_from_pairs<const N: usize, const MEMBER: usize>(
    from: *const u8,
    to: *mut u8,
    flip: u8,
) {
    let pair = |col: usize| u16::from_le(from.cast::<u16>().add(col).read_unaligned());
    store_chunk::<N>(from_fn(|col| (pair(col) >> (8 * MEMBER)) as u8), to, flip);
}

#[inline(always)]
unsafe fn store_chunk<const N: usize>(bytes: [u8; N], to: *mut u8, flip: u8) {
    // Written as a whole, a short array would be taken for one integer, and built by shifts.
    for (col, byte) in bytes.iter().enumerate() {
        *to.add(col) = byte ^ flip;
    }
    end_iteration();
}

#[inline(never)]
unsafe fn copy_one_by_one(from: Patch, to: Patch, flip: u8) {
    for row in 0..to.rows {
        let source = from.byte_row(row);
        let target = to.byte_row(row);
        for col in 0..to.cols as isize {
            *target.offset(col * to.col_stride) = *source.offset(col * from.col_stride) ^ flip;
        }
    }
}
