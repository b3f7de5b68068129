//! Patches: the small strided matrices that loops work on.

use std::ops::Range;

use half::f16;
use tuck_ir::DType;

use crate::place::{Axis, Pointer};

/// A matrix in memory. Its strides count elements, and are 0 where it is broadcast.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub(crate) origin: Pointer,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) row_stride: isize,
    pub(crate) col_stride: isize,
}

impl Patch {
    #[inline(always)]
    pub(crate) fn new(origin: Pointer, (rows, row_stride): Axis, (cols, col_stride): Axis) -> Self {
        Self { origin, rows, cols, row_stride, col_stride }
    }

    /// One element, broadcast to any size.
    pub(crate) fn uniform(element: Pointer) -> Self {
        Self::new(element, (1, 0), (1, 0))
    }

    #[inline(always)]
    pub(crate) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize, col: usize) -> Pointer {
        self.origin.offset(row as isize * self.row_stride + col as isize * self.col_stride)
    }

    /// The start of a row of 4-byte elements.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> *mut f32 {
        self.origin.address.cast::<f32>().wrapping_offset(row as isize * self.row_stride)
    }

    #[inline(always)]
    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self {
            origin: self.at(rows.start, cols.start),
            rows: rows.len(),
            cols: cols.len(),
            ..*self
        }
    }

    #[inline(always)]
    pub(crate) fn transposed(&self) -> Self {
        Self::new(self.origin, (self.cols, self.col_stride), (self.rows, self.row_stride))
    }

    /// Whether each row is contiguous.
    pub(crate) fn has_dense_rows(&self) -> bool {
        self.col_stride == 1 || self.cols <= 1
    }

    /// Visits the row and the column of each element.
    #[inline(always)]
    pub(crate) fn each(&self, mut visit: impl FnMut(usize, usize)) {
        for row in 0..self.rows {
            for col in 0..self.cols {
                visit(row, col);
            }
        }
    }

    /// Fills the patch from `source` one element at a time, converting as `cast` does.
    pub(crate) unsafe fn assign(&self, source: &Self) {
        match (source.dtype(), self.dtype()) {
            (from, to) if from == to => match to.bytes() {
                1 => self.convert(source, |bits: u8| bits),
                2 => self.convert(source, |bits: u16| bits),
                4 => self.convert(source, |bits: u32| bits),
                _ => self.convert(source, |bits: u64| bits),
            },
            (DType::Bool, DType::F32) => self.convert(source, |x: u8| f32::from(u8::from(x != 0))),
            (DType::F32, DType::Bool) => self.convert(source, |x: f32| u8::from(x != 0.0)),
            (DType::F16, DType::F32) => self.convert(source, f16::to_f32),
            (DType::F32, DType::F16) => self.convert(source, f16::from_f32),
            (DType::F64, DType::F32) => self.convert(source, |x: f64| x as f32),
            (DType::U8, DType::F32) => self.convert(source, |x: u8| f32::from(x)),
            (DType::I8, DType::F32) => self.convert(source, |x: i8| f32::from(x)),
            _ => self.each(|row, col| self.at(row, col).set(source.at(row, col).get())),
        }
    }

    unsafe fn convert<From, To>(self, source: &Self, convert: impl Fn(From) -> To) {
        // The inner loop takes the shorter steps.
        let is_columnar = self.rows >= 8
            && source.row_stride.abs() + self.row_stride.abs()
                < source.col_stride.abs() + self.col_stride.abs();
        let (source, target) =
            if is_columnar { (source.transposed(), self.transposed()) } else { (*source, self) };
        for row in 0..target.rows {
            let (from, to) =
                (source.at(row, 0).address.cast::<From>(), target.at(row, 0).address.cast::<To>());
            for col in 0..target.cols as isize {
                let element = from.offset(col * source.col_stride).read_unaligned();
                to.offset(col * target.col_stride).write_unaligned(convert(element));
            }
        }
    }
}

/// A range in parts of at most `size`. An empty range has one part, so that an empty sum still has
/// a result.
#[inline(always)]
pub(crate) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let chunk = move |start: usize| start..range.end.min(start + size);
    std::iter::successors(Some(chunk(range.start)), move |last| {
        (last.end < range.end).then(|| chunk(last.end))
    })
}

/// The range, moved along by `by`.
#[inline(always)]
pub(crate) fn shifted(range: &Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
