//! Depthwise convolutions of bytes, on the four-way dot product of [`quads`](super::quads).
//!
//! A quad here is four adjacent bytes of a padded plane. Each lane has the quad of its own output,
//! and all lanes are multiplied by the same four weights.

use super::bytes::Segment;
use super::quads::QuadDot;
use super::vector::Vector;
use crate::patch::Patch;

/// A window with weights that slides over some padded planes, each on its own.
#[derive(Clone, Copy)]
pub(crate) struct QuadStencil<'a> {
    /// The first plane, in scratch that has room for overruns.
    pub(crate) start: *const u8,
    /// The offset of each quad, which is four adjacent bytes. Those that no tap reads weigh 0.
    pub(crate) quads: &'a [u32],
    /// For all the outputs of a segment, the taps of a quad must lie within
    /// [`SLIDING_BYTES`](super::SLIDING_BYTES).
    pub(crate) segments: &'a [Segment],
    /// How many bytes apart the planes lie.
    pub(crate) plane_stride: usize,
    /// A contiguous row of quads of i8 for each plane.
    pub(crate) weights: Patch,
    /// What to add to the sums of each plane.
    pub(crate) offsets: &'a [i32],
    /// A row for each plane, with room for a [`Segment`] to overrun.
    pub(crate) sums: Patch,
}

/// Sums a depthwise convolution. Each lane is one output.
#[inline(always)]
pub(super) unsafe fn depthwise_quads<D: QuadDot>(stencil: &QuadStencil<'_>) {
    // A 3 × 3 window has three quads, or six under a stride of 2. Their loops are unrolled.
    if let Ok(quads) = <[u32; 3]>::try_from(stencil.quads) {
        depthwise_planes::<D>(QuadStencil { quads: &quads, ..*stencil });
    } else if let Ok(quads) = <[u32; 6]>::try_from(stencil.quads) {
        depthwise_planes::<D>(QuadStencil { quads: &quads, ..*stencil });
    } else {
        depthwise_planes::<D>(*stencil);
    }
}

#[inline(always)]
unsafe fn depthwise_planes<D: QuadDot>(stencil: QuadStencil<'_>) {
    let (fours, rest) = stencil.segments.as_chunks::<4>();
    for plane in 0..stencil.sums.rows {
        for segments in fours {
            depthwise_segments::<D, 4>(&stencil, plane, segments);
        }
        for &segment in rest {
            depthwise_segments::<D, 1>(&stencil, plane, &[segment]);
        }
    }
}

/// Computes several segments together, which hides the latency.
#[inline(always)]
unsafe fn depthwise_segments<D: QuadDot, const COUNT: usize>(
    stencil: &QuadStencil<'_>,
    plane: usize,
    segments: &[Segment; COUNT],
) {
    let QuadStencil { start, quads, plane_stride, weights, offsets, sums, .. } = *stencil;
    let offset = D::Vector::splat_word(offsets.as_ptr().add(plane).cast());
    let start = start.add(plane * plane_stride);

    let mut totals = [offset; COUNT];
    for (quad, &quad_offset) in quads.iter().enumerate() {
        let factor = D::Vector::splat_word(weights.row(plane).add(quad));
        unrolled!(n < COUNT => {
            let bytes = D::Vector::load_sliding(start.add(quad_offset as usize).add(segments[n].from as usize));
            totals[n] = D::add_products(totals[n], bytes, factor);
        });
    }
    unrolled!(n < COUNT => { totals[n].store(sums.row(plane).add(segments[n].to as usize)) });
}
