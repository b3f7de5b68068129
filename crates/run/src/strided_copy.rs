//! Copies between two strided views in memory, checked once and run many times.

use std::cmp::Reverse;
use std::mem::swap;

use tuck_ir::View;

use crate::memory::RawBytes;

/// One end of a copy.
pub(crate) struct CopyEnd {
    pub(crate) memory: RawBytes,
    pub(crate) view: View,
}

/// A copy of equal runs of bytes, from one strided place to another.
pub(crate) struct StridedCopy {
    /// The first run of the source.
    from: RawBytes,
    /// The first run of the destination.
    to: RawBytes,
    /// The axes along which the runs repeat, outermost first.
    axes: Vec<CopyAxis>,
}

/// An extent, and its stride in bytes at each end.
struct CopyAxis {
    extent: usize,
    from_stride: isize,
    to_stride: isize,
}

impl CopyEnd {
    fn is_inside_memory(&self, width: usize) -> bool {
        let span = self.view.span();
        span.start >= 0 && span.end as usize <= self.memory.length / width
    }

    fn first_run(&self, width: usize, length: usize) -> RawBytes {
        let start = self.memory.start.wrapping_offset(self.view.offset() * width as isize);
        RawBytes { start, length }
    }
}

impl StridedCopy {
    /// The copy between two views of one shape, if each stays inside its memory. The two must not
    /// overlap. `width` is the size of an element.
    pub(crate) fn new(from: &CopyEnd, to: &CopyEnd, width: usize) -> Option<Self> {
        if !from.is_inside_memory(width) || !to.is_inside_memory(width) {
            return None;
        }
        let mut axes = Vec::new();
        for (&(extent, from_stride), &(_, to_stride)) in from.view.axes().iter().zip(to.view.axes())
        {
            if extent > 1 {
                let from_stride = from_stride * width as isize;
                let to_stride = to_stride * width as isize;
                axes.push(CopyAxis { extent, from_stride, to_stride });
            }
        }
        axes.sort_by_key(|axis| Reverse(axis.from_stride.abs()));

        // The innermost axes that are contiguous at both ends become one run.
        let mut run = width;
        while let Some(axis) =
            axes.pop_if(|axis| axis.from_stride == run as isize && axis.to_stride == run as isize)
        {
            run *= axis.extent;
        }
        Some(Self { from: from.first_run(width, run), to: to.first_run(width, run), axes })
    }

    /// The copy in the other direction.
    pub(crate) fn reversed(mut self) -> Self {
        swap(&mut self.from, &mut self.to);
        for axis in &mut self.axes {
            swap(&mut axis.from_stride, &mut axis.to_stride);
        }
        self
    }
}

/// # Safety
/// The memory at both ends of each copy must be alive, and borrowed by nothing.
pub(crate) unsafe fn run_copies<'a>(copies: impl IntoIterator<Item = &'a StridedCopy>) {
    for copy in copies {
        // SAFETY: `StridedCopy::new` checked each view against its memory.
        unsafe { copy_runs(copy.from.start, copy.to.start, copy.from.length, &copy.axes) }
    }
}

/// # Safety
/// Every run must be valid at both ends.
unsafe fn copy_runs(from: *const u8, to: *mut u8, run: usize, axes: &[CopyAxis]) {
    // SAFETY: the caller vouches for every run.
    unsafe {
        let Some((axis, inner)) = axes.split_first() else {
            return from.copy_to_nonoverlapping(to, run);
        };
        for index in 0..axis.extent as isize {
            let from = from.offset(index * axis.from_stride);
            let to = to.offset(index * axis.to_stride);
            copy_runs(from, to, run, inner);
        }
    }
}
