//! Memory beside pages that can't be touched, so that a read past a tensor faults even if its value
//! is dropped.

use std::ptr::null_mut;

use tuck_ir::{Tensor, Type, Variant, View};
use tuck_kernels::{Place, Simd};

use crate::harness::KernelCase;

/// A multiple of the size of a page, on any system.
const FENCE: usize = 1 << 16;

/// The end of a tensor that touches a fence.
#[derive(Clone, Copy, Debug)]
enum End {
    First,
    Last,
}

/// The dense elements of a tensor, between two fences.
struct FencedBuffer {
    mapping: *mut libc::c_void,
    mapped_bytes: usize,
    elements: *mut u8,
    ty: Type,
}

impl FencedBuffer {
    fn new(ty: &Type, end: End) -> Self {
        let bytes = ty.elements() * ty.dtype.bytes();
        let room = bytes.next_multiple_of(FENCE);
        let mapped_bytes = room + 2 * FENCE;
        let slack = match end {
            End::First => 0,
            End::Last => room - bytes,
        };

        // SAFETY: the mapping is new, and the part that is opened lies within it.
        unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
            let mapping = libc::mmap(null_mut(), mapped_bytes, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let inside = mapping.add(FENCE);
            assert_eq!(libc::mprotect(inside, room, libc::PROT_READ | libc::PROT_WRITE), 0);
            Self { mapping, mapped_bytes, elements: inside.add(slack).cast(), ty: ty.clone() }
        }
    }

    fn holding(tensor: &Tensor, end: End) -> Self {
        let mut buffer = Self::new(tensor.ty(), end);
        buffer.bytes().copy_from_slice(tensor.bytes());
        buffer
    }

    fn bytes(&mut self) -> &mut [u8] {
        let length = self.ty.elements() * self.ty.dtype.bytes();
        // SAFETY: they lie between the fences, and only this buffer has them.
        unsafe { std::slice::from_raw_parts_mut(self.elements, length) }
    }

    fn place(&self) -> Place {
        Place::new(self.elements, self.ty.dtype, View::dense(&self.ty.shape))
    }
}

impl Drop for FencedBuffer {
    fn drop(&mut self) {
        // SAFETY: no place outlives the run that it was made for.
        unsafe { libc::munmap(self.mapping, self.mapped_bytes) };
    }
}

/// Compares each instruction set with the reference evaluator, with fences at each end in turn.
pub(crate) fn check_between_fences(case: &KernelCase) {
    let expected = case.expected();
    for simd in Simd::available() {
        let mut machine = case.machine(simd, 1);
        for end in [End::First, End::Last] {
            let operands: Vec<_> =
                case.operands.iter().map(|it| FencedBuffer::holding(it, end)).collect();
            let places: Vec<_> = operands.iter().map(FencedBuffer::place).collect();
            let mut result = FencedBuffer::new(expected.ty(), end);

            let task = machine.prepare(&case.meaning, &Variant::Fresh, &places, &result.place());
            // SAFETY: each place is a buffer of its own.
            unsafe { machine.run(&task.unwrap()) }.unwrap();

            let actual = Tensor::from_bytes(expected.ty().clone(), result.bytes().to_vec());
            case.assert_close(&expected, &actual.unwrap(), &format!("{simd:?}, {end:?}"));
        }
    }
}
