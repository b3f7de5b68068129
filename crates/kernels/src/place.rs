//! Where a tensor's elements lie in memory.

use tuck_ir::{DType, Region, Scalar, View};
use tuck_step::{Placed, StridedAxis};

use crate::pointer::Pointer;
use crate::walk::offset_of;

/// A strided view of raw memory. It borrows nothing, and its elements need not be aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    buffer: Pointer,
    view: View,
}

impl Place {
    /// The elements that `view` picks from a buffer that starts at `buffer`.
    pub fn new(buffer: *mut u8, dtype: DType, view: View) -> Self {
        Self { buffer: Pointer { address: buffer, dtype }, view }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.buffer.dtype
    }

    /// Where the elements lie in their buffer.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The address of the element at index zero.
    pub fn address(&self) -> *mut u8 {
        self.origin().address
    }

    /// Another view of the same buffer.
    pub fn through(&self, view: View) -> Self {
        self.with_view(view)
    }

    /// A box of the elements.
    pub fn region(&self, region: &Region) -> Self {
        Placed::region(self, region)
    }

    /// The element at a row-major position.
    ///
    /// # Safety
    /// The position must be in range, and the elements readable.
    pub unsafe fn get(&self, position: usize) -> Scalar {
        self.at(position).get()
    }

    /// Writes the element at a row-major position, converted as by `cast`.
    ///
    /// # Safety
    /// The position must be in range, and the elements writable.
    pub unsafe fn set(&self, position: usize, value: Scalar) {
        self.at(position).set(value);
    }

    /// Fills `bytes` with the elements from a row-major position on, and with zeros past the last.
    ///
    /// # Safety
    /// The elements must be readable.
    pub unsafe fn read_run(&self, start: usize, bytes: &mut [u8]) {
        let mut filled = 0;
        self.for_each_contiguous(start, bytes.len(), |address, length| {
            address.copy_to_nonoverlapping(bytes[filled..][..length].as_mut_ptr(), length);
            filled += length;
        });
        bytes[filled..].fill(0);
    }

    /// Writes `bytes` to the elements from a row-major position on, and drops what lies past the
    /// last.
    ///
    /// # Safety
    /// The elements must be writable.
    pub unsafe fn write_run(&self, start: usize, bytes: &[u8]) {
        let mut written = 0;
        self.for_each_contiguous(start, bytes.len(), |address, length| {
            address.copy_from_nonoverlapping(bytes[written..][..length].as_ptr(), length);
            written += length;
        });
    }

    /// Goes through at most `bytes` of the elements from a row-major position on. `visit` gets the
    /// address and the size in bytes of each contiguous stretch.
    fn for_each_contiguous(
        &self,
        start: usize,
        bytes: usize,
        mut visit: impl FnMut(*mut u8, usize),
    ) {
        let width = self.dtype().bytes();
        let contiguous = self.contiguous_elements();
        let end = self.view.elements().min(start + bytes / width);

        let mut position = start;
        while position < end {
            let length = (contiguous - position % contiguous).min(end - position);
            visit(self.at(position).address, length * width);
            position += length;
        }
    }

    /// How many elements the last axes have, as far as those are dense.
    fn contiguous_elements(&self) -> usize {
        let mut elements = 1;
        for &(extent, stride) in self.axes().iter().rev() {
            if extent != 1 && stride != elements as isize {
                break;
            }
            elements *= extent;
        }
        elements
    }

    fn at(&self, position: usize) -> Pointer {
        self.origin().offset(offset_of(self.axes(), position))
    }

    /// The element at index zero.
    pub(crate) fn origin(&self) -> Pointer {
        self.buffer.offset(self.view.offset())
    }

    pub(crate) fn axes(&self) -> &[StridedAxis] {
        self.view.axes()
    }
}

impl Placed for Place {
    fn view(&self) -> &View {
        &self.view
    }

    fn with_view(&self, view: View) -> Self {
        Self { buffer: self.buffer, view }
    }

    fn has_same_origin(&self, other: &Self) -> bool {
        self.origin() == other.origin()
    }
}
