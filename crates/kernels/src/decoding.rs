//! Turning the 8-bit codes of a convolution's weights into the floats that they stand for.

use tuck_step::Product;

use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;

/// The zero point and the scale of each filter.
#[derive(Debug)]
pub(crate) struct Decoding {
    /// One for each filter, or one for all.
    zero_points: Box<[i16]>,
    first_scale: Pointer,
    scale_stride: isize,
    filters: usize,
}

impl Decoding {
    /// There is none unless the product has scales.
    pub(crate) fn of(product: &Product<'_, Place>) -> Option<Self> {
        let scales = product.scales.as_ref()?;
        let (filters, scale_stride) = scales.axes()[1];
        let zero_points = product.zero_points.as_ref()?.left.clone();
        Some(Self { zero_points, first_scale: scales.origin(), scale_stride, filters })
    }

    /// Decodes contiguous rows of codes that have been widened to f32. There is a row for each plane
    /// of the result, from `first_plane` on.
    pub(crate) unsafe fn apply(&self, first_plane: usize, codes: &Patch) {
        for row in 0..codes.rows {
            let filter = (first_plane + row) % self.filters;
            let zero = f32::from(self.zero_points[filter % self.zero_points.len()]);
            let scale = self.first_scale.offset(filter as isize * self.scale_stride);
            let scale = scale.get().as_f64() as f32;
            for code in std::slice::from_raw_parts_mut(codes.row(row), codes.cols) {
                *code = (*code - zero) * scale;
            }
        }
    }
}
