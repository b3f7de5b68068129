//! The fixed scratch memory of one thread.

use std::mem::MaybeUninit;

use tuck_ir::DType;

use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::simd::{MAX_LANES, Routines};

/// The scratch memory of each thread, whatever the model.
pub const WORKSPACE_BYTES: usize = 2 << 20;

/// A formula names a register by a byte. With an entry for each, indexing needs no bounds check.
const REGISTERS: usize = 256;

/// The parts of a workspace, in order. Three are named for what a product keeps there, and other
/// jobs use those as they please.
#[derive(Clone, Copy)]
pub(crate) enum ScratchArea {
    /// The intermediates of a formula.
    Registers,
    /// A few rows of a product's left factor.
    Strip,
    /// A block of a product's right factor.
    Panel,
    /// The sums that an epilogue is yet to read.
    Tile,
    /// A copy of an operand, which lasts from one task to the next. No job uses it as scratch.
    Staging,
}

/// Where each area starts, in KiB, and then where the last ends.
const AREA_STARTS: [usize; 6] = [0, 384, 672, 1072, 1584, WORKSPACE_BYTES >> 10];

impl ScratchArea {
    const fn offset(self) -> usize {
        AREA_STARTS[self as usize] << 10
    }

    pub(crate) const fn bytes(self) -> usize {
        (AREA_STARTS[self as usize + 1] << 10) - self.offset()
    }

    /// The most rows that a [matrix](ThreadWorkspace::matrix) in this area can have.
    pub(crate) fn max_rows(self, dtype: DType, cols: usize) -> usize {
        self.bytes() / dtype.bytes() / pitch(cols)
    }
}

#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is reached through pointers")] [u8; 64]);

/// What one thread works with.
pub(crate) struct ThreadWorkspace {
    pub(crate) routines: &'static Routines,
    /// Where each register of the running formula lies. It may be in a tensor, to save a copy.
    pub(crate) registers: Box<[Patch; REGISTERS]>,
    /// It is left untouched, so that only the parts in use become resident.
    memory: Vec<MaybeUninit<CacheLine>>,
}

impl ThreadWorkspace {
    pub(crate) fn new(routines: &'static Routines) -> Self {
        let registers = Box::new([Patch::zero(DType::F32); REGISTERS]);
        let memory = Box::new_uninit_slice(WORKSPACE_BYTES / size_of::<CacheLine>()).into();
        Self { routines, registers, memory }
    }

    /// The start of an area, as elements of type `dtype`.
    pub(crate) fn start(&mut self, area: ScratchArea, dtype: DType) -> Pointer {
        let memory = self.memory.as_mut_ptr().cast::<u8>();
        Pointer { address: memory.wrapping_add(area.offset()), dtype }
    }

    /// The address of the staging area, which stays the same when the workspace moves.
    pub(crate) fn staging(&self) -> *mut u8 {
        self.memory.as_ptr().cast::<u8>().cast_mut().wrapping_add(ScratchArea::Staging.offset())
    }

    /// A matrix at the start of an area. Its rows are contiguous, and padded to whole vectors.
    pub(crate) fn matrix(
        &mut self,
        area: ScratchArea,
        dtype: DType,
        rows: usize,
        cols: usize,
    ) -> Patch {
        let pitch = pitch(cols);
        let bytes = rows * pitch * dtype.bytes();
        assert!(bytes <= area.bytes(), "a tile was planned larger than the workspace");
        Patch::new(self.start(area, dtype), (rows, pitch as isize), (cols, 1))
    }
}

/// How many elements apart the rows of a matrix lie. It is an odd number of vectors, so that a
/// column doesn't crowd into a few sets of the cache.
pub(crate) const fn pitch(cols: usize) -> usize {
    (cols.div_ceil(MAX_LANES) | 1) * MAX_LANES
}
