//! Patches: the small strided matrices that inner loops work on.

use std::ops::Range;

use half::{bf16, f16};
use tuck_ir::DType;
use tuck_step::StridedAxis;

use crate::pointer::Pointer;

/// A loop down the columns of fewer rows is too short to repay its setup.
const MIN_ROWS_TO_TRANSPOSE: usize = 8;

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
    pub(crate) fn new(
        origin: Pointer,
        (rows, row_stride): StridedAxis,
        (cols, col_stride): StridedAxis,
    ) -> Self {
        Self { origin, rows, cols, row_stride, col_stride }
    }

    /// One element, broadcast to any size. A loop takes its size from its result, so an operand's
    /// own doesn't matter.
    pub(crate) fn uniform(element: Pointer) -> Self {
        Self::new(element, (1, 0), (1, 0))
    }

    /// Zero, broadcast to any size.
    pub(crate) fn zero(dtype: DType) -> Self {
        static ZERO: u64 = 0;
        Self::uniform(Pointer::to_word(&ZERO, dtype))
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

    /// The start of a row of bytes.
    #[inline(always)]
    pub(crate) fn byte_row(&self, row: usize) -> *mut u8 {
        self.origin.address.wrapping_offset(row as isize * self.row_stride)
    }

    #[inline(always)]
    pub(crate) fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let origin = self.at(rows.start, cols.start);
        Self { origin, rows: rows.len(), cols: cols.len(), ..*self }
    }

    /// The patch that lies some elements further on.
    #[inline(always)]
    pub(crate) fn shifted(&self, elements: isize) -> Self {
        Self { origin: self.origin.offset(elements), ..*self }
    }

    #[inline(always)]
    pub(crate) fn transposed(&self) -> Self {
        Self::new(self.origin, (self.cols, self.col_stride), (self.rows, self.row_stride))
    }

    /// A patch of 4-byte elements over about the same bytes as these contiguous rows. It is only
    /// good for fetching them into the cache.
    pub(crate) fn in_words(&self) -> Self {
        let bytes = self.dtype().bytes();
        let rows = (self.rows, self.row_stride * bytes as isize / 4);
        let cols = ((self.cols * bytes).div_ceil(4), 1);
        Self::new(Pointer { dtype: DType::F32, ..self.origin }, rows, cols)
    }

    /// Whether each row is contiguous.
    pub(crate) fn has_dense_rows(&self) -> bool {
        self.col_stride == 1 || self.cols <= 1
    }

    /// Visits the row and the column of each element.
    #[inline(always)]
    pub(crate) fn for_each_index(&self, mut visit: impl FnMut(usize, usize)) {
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
            // The common conversions have loops of their own, and the rest go through a `Scalar`.
            (DType::Bool, DType::F32) => self.convert(source, |x: u8| f32::from(u8::from(x != 0))),
            (DType::F32, DType::Bool) => self.convert(source, |x: f32| u8::from(x != 0.0)),
            (DType::F16, DType::F32) => self.convert(source, f16::to_f32),
            (DType::F32, DType::F16) => self.convert(source, f16::from_f32),
            (DType::BF16, DType::F32) => self.convert(source, bf16::to_f32),
            (DType::F32, DType::BF16) => self.convert(source, bf16::from_f32),
            (DType::F64, DType::F32) => self.convert(source, |x: f64| x as f32),
            (DType::U8, DType::F32) => self.convert(source, |x: u8| f32::from(x)),
            (DType::I8, DType::F32) => self.convert(source, |x: i8| f32::from(x)),
            _ => self.for_each_index(|row, col| self.at(row, col).set(source.at(row, col).get())),
        }
    }

    unsafe fn convert<From, To>(self, source: &Self, convert: impl Fn(From) -> To) {
        let mut source = *source;
        let mut target = self;

        // The inner loop takes the shorter steps.
        let down = source.row_stride.abs() + target.row_stride.abs();
        let across = source.col_stride.abs() + target.col_stride.abs();
        if target.rows >= MIN_ROWS_TO_TRANSPOSE && down < across {
            source = source.transposed();
            target = target.transposed();
        }

        for row in 0..target.rows {
            let from = source.at(row, 0).address.cast::<From>();
            let to = target.at(row, 0).address.cast::<To>();
            for col in 0..target.cols as isize {
                let element = from.offset(col * source.col_stride).read_unaligned();
                to.offset(col * target.col_stride).write_unaligned(convert(element));
            }
        }
    }
}
