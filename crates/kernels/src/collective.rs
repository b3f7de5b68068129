//! What a collective does on one replica: it moves runs of elements to and from messages, and
//! combines messages.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Operator};

use crate::Place;
use crate::place::{Pointer, offset_of};
use crate::scalar::binary;

impl Place {
    /// Fills `bytes` with the elements from a row-major position on, and with zeros past the last.
    ///
    /// # Safety
    /// The elements must be readable.
    pub unsafe fn read_run(&self, start: usize, bytes: &mut [u8]) {
        let end = self.stretches(start, bytes.len(), |address, at, length| {
            address.copy_to_nonoverlapping(bytes[at..][..length].as_mut_ptr(), length);
        });
        bytes[end..].fill(0);
    }

    /// Writes `bytes` to the elements from a row-major position on, and drops what lies past the
    /// last.
    ///
    /// # Safety
    /// The elements must be writable.
    pub unsafe fn write_run(&self, start: usize, bytes: &[u8]) {
        self.stretches(start, bytes.len(), |address, at, length| {
            address.copy_from_nonoverlapping(bytes[at..][..length].as_ptr(), length);
        });
    }

    /// Visits each contiguous stretch of a run, with its offset in the run and its length, in
    /// bytes. It gives their sum.
    fn stretches(
        &self,
        start: usize,
        bytes: usize,
        mut visit: impl FnMut(*mut u8, usize, usize),
    ) -> usize {
        let (axes, width) = (self.view.axes(), self.dtype().bytes());
        let grow = |run: usize, &(extent, stride): &(usize, isize)| {
            if extent == 1 || stride == run as isize { Ok(run * extent) } else { Err(run) }
        };
        let (Ok(contiguous) | Err(contiguous)) = axes.iter().rev().try_fold(1, grow);
        let (mut position, end) = (start, self.view.elements().min(start + bytes / width));
        while position < end {
            let length = (contiguous - position % contiguous).min(end - position);
            visit(
                self.origin().offset(offset_of(axes, position)).address,
                (position - start) * width,
                length * width,
            );
            position += length;
        }
        (position - start) * width
    }
}

/// Combines `blocks`, each as long as `result`, element by element and in their order. It rounds
/// once, at the end.
///
/// # Panics
///
/// If `result` is empty, or the operator is [`Operator::Local`], which combines nothing.
pub fn combine(operator: Operator, dtype: DType, blocks: &[u8], result: &mut [u8]) {
    let (length, width) = (result.len(), dtype.bytes());
    let step = operator.op().expect("a local collective combines nothing");
    let term = |bytes: &[u8]| {
        // SAFETY: the slice holds one element.
        let x = unsafe { Pointer { address: bytes[..width].as_ptr().cast_mut(), dtype }.get() };
        match operator {
            Operator::SquareAdd => binary(Binary::Mul, x, x),
            _ if operator.is_logical() => x.cast(DType::Bool),
            _ => x,
        }
    };
    let members = Scalar::Int((blocks.len() / length) as i128);
    for (index, element) in result.chunks_exact_mut(width).enumerate() {
        let mut terms = blocks.chunks_exact(length).map(|block| term(&block[index * width..]));
        let first = terms.next().unwrap_or(Scalar::Int(0));
        let total = terms.fold(first, |total, term| binary(step, total, term));
        let value =
            if operator == Operator::Mean { binary(Binary::Div, total, members) } else { total };
        // SAFETY: the chunk holds one element.
        unsafe { Pointer { address: element.as_mut_ptr(), dtype }.set(value) };
    }
}
