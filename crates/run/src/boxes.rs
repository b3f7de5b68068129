//! Between a dense tensor and the box that it takes of a buffer at the bound.
//!
//! The caller sees dense, row-major bytes. The steps see the strides of the bound. The two are the
//! same unless an axis after the first is shorter than its bound, and then they differ only in
//! where each **row** starts: each stretch of elements that is contiguous in both.

use tuck_ir::{Type, View};

/// Where the rows of a dense tensor lie in its box.
pub(crate) struct BoxRows {
    row_bytes: usize,
    outer_axes: Vec<OuterAxis>,
}

/// An axis that counts rows.
struct OuterAxis {
    extent: usize,
    /// How many bytes apart its indices lie in the box.
    stride: usize,
}

impl BoxRows {
    /// The rows of a tensor of the static type `ty`, in a dense buffer of the shape `bound`.
    pub(crate) fn new(ty: &Type, bound: &[usize]) -> Self {
        let width = ty.dtype.bytes();
        // A row takes in the innermost axis that is short, and the full ones after it.
        let first_in_row = (0..ty.rank()).rfind(|&axis| ty.shape[axis] != bound[axis]).unwrap_or(0);
        let view = View::dense(bound);
        let outer_axis = |axis: usize| {
            let (_, stride) = view.axes()[axis];
            OuterAxis { extent: ty.shape[axis], stride: stride.unsigned_abs() * width }
        };
        Self {
            row_bytes: ty.shape[first_in_row..].iter().product::<usize>() * width,
            outer_axes: (0..first_in_row).map(outer_axis).collect(),
        }
    }

    fn count(&self) -> usize {
        if self.row_bytes == 0 {
            return 0;
        }
        self.outer_axes.iter().map(|axis| axis.extent).product()
    }

    /// The size of the dense tensor.
    pub(crate) fn dense_bytes(&self) -> usize {
        self.count() * self.row_bytes
    }

    /// Whether the box is just the start of the buffer.
    pub(crate) fn is_dense(&self) -> bool {
        self.count() <= 1
    }

    /// The byte of the buffer at which a row starts.
    fn start_of(&self, mut row: usize) -> usize {
        let mut start = 0;
        for &OuterAxis { extent, stride } in self.outer_axes.iter().rev() {
            start += row % extent * stride;
            row /= extent;
        }
        start
    }

    /// Moves a dense tensor from the start of a buffer into its box there. With a `filler`, the
    /// rest of the buffer gets that byte.
    pub(crate) fn spread(&self, buffer: &mut [u8], filler: Option<u8>) {
        let mut next_start = buffer.len();
        // No row moves down, so from the last to the first, none lands on one that is yet to move.
        for row in (0..self.count()).rev() {
            let from = row * self.row_bytes;
            let to = self.start_of(row);
            if to != from {
                buffer.copy_within(from..from + self.row_bytes, to);
            }
            if let Some(filler) = filler {
                buffer[to + self.row_bytes..next_start].fill(filler);
            }
            next_start = to;
        }
        if let Some(filler) = filler {
            buffer[..next_start].fill(filler);
        }
    }

    /// The dense tensor that lies in its box of a buffer.
    pub(crate) fn gather(&self, buffer: &[u8]) -> Vec<u8> {
        let mut dense = Vec::with_capacity(self.dense_bytes());
        for row in 0..self.count() {
            dense.extend_from_slice(&buffer[self.start_of(row)..][..self.row_bytes]);
        }
        dense
    }
}

#[cfg(test)]
mod tests {
    use tuck_ir::DType;

    use super::*;

    #[test]
    fn a_tensor_is_spread_into_its_box_and_gathered_again() {
        let rows = BoxRows::new(&Type::new(DType::U8, [2, 2, 2]), &[3, 3, 2]);
        let mut buffer: Vec<u8> = (1..=18).collect();
        rows.spread(&mut buffer, Some(0));
        assert_eq!(buffer, [1, 2, 3, 4, 0, 0, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(rows.gather(&buffer), [1, 2, 3, 4, 5, 6, 7, 8]);
    }

    #[test]
    fn a_box_that_is_short_only_in_its_first_long_axis_is_dense() {
        let is_dense =
            |shape: [usize; 3]| BoxRows::new(&Type::new(DType::F32, shape), &[4, 8, 2]).is_dense();
        assert!(is_dense([3, 8, 2]) && is_dense([1, 5, 2]) && is_dense([2, 0, 2]));
        assert!(!is_dense([2, 5, 2]));
    }
}
