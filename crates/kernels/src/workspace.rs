//! The fixed scratch memory of one thread.

use std::mem::MaybeUninit;

use tuck_ir::DType;

use crate::patch::Patch;
use crate::place::Pointer;
use crate::simd::Routines;

/// The scratch memory of each thread, whatever the model.
pub const WORKSPACE_BYTES: usize = 2 << 20;

/// The lanes of the widest vector. Rows of scratch are padded to whole vectors.
pub(crate) const VECTOR: usize = 16;

/// The quarters of a workspace.
#[derive(Clone, Copy)]
pub(crate) enum Area {
    /// The intermediates of a formula.
    Registers,
    /// A few rows of a product's left operand.
    Strip,
    /// A part of a product's right operand.
    Panel,
    /// The sums that an epilogue is yet to read.
    Tile,
}

impl Area {
    pub(crate) const BYTES: usize = WORKSPACE_BYTES / 4;
}

#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached through pointers")] [u8; 64]);

/// What one thread works with.
pub(crate) struct Workspace {
    pub(crate) routines: &'static Routines,
    /// Where each register of the running formula lies. It may be in a tensor, to save a copy.
    pub(crate) registers: Box<[Patch; 256]>,
    /// It is left untouched, so that only the parts in use become resident.
    memory: Vec<MaybeUninit<CacheLine>>,
}

impl Workspace {
    pub(crate) fn new(routines: &'static Routines) -> Self {
        let registers = Box::new([Patch::uniform(Pointer::to_word(&0, DType::F32)); 256]);
        Self {
            routines,
            registers,
            memory: Box::new_uninit_slice(WORKSPACE_BYTES / size_of::<CacheLine>()).into(),
        }
    }

    /// The start of an area, as elements of type `dtype`.
    pub(crate) fn start(&mut self, area: Area, dtype: DType) -> Pointer {
        Pointer {
            address: self
                .memory
                .as_mut_ptr()
                .cast::<u8>()
                .wrapping_add(area as usize * Area::BYTES),
            dtype,
        }
    }

    /// A matrix at the start of an area. Its rows are an odd number of vectors apart, so that a
    /// column doesn't crowd into a few sets of the cache.
    pub(crate) fn matrix(&mut self, area: Area, dtype: DType, rows: usize, cols: usize) -> Patch {
        let pitch = Self::pitch(cols);
        assert!(
            rows * pitch * dtype.bytes() <= Area::BYTES,
            "a tile was planned larger than the workspace"
        );
        Patch::new(self.start(area, dtype), (rows, pitch as isize), (cols, 1))
    }

    /// The most rows that such a matrix can have.
    pub(crate) fn most_rows(dtype: DType, cols: usize) -> usize {
        Area::BYTES / dtype.bytes() / Self::pitch(cols)
    }

    fn pitch(cols: usize) -> usize {
        (cols.div_ceil(VECTOR) | 1) * VECTOR
    }
}
