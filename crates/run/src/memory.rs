//! The memory that values lie in, and the check that a view stays inside it.

use std::ops::Range;
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use tuck_files::Mapping;
use tuck_ir::{Diagnostic, Node, Size, Tensor, View};
use tuck_kernels::Place;
use tuck_ops::Checked;

/// A multiple of every system's page size. Memory is given back in whole multiples of this.
const RELEASE_GRANULE: usize = 64 << 10;

/// Zeroed memory that starts on a page, and takes no room until it is touched.
pub(crate) fn allocate(bytes: usize, purpose: &str) -> Checked<MmapRaw> {
    MmapMut::map_anon(bytes).map(MmapRaw::from).map_err(|cause| {
        let message = format!("can't allocate {} for {purpose}: {cause}", Size(bytes));
        Diagnostic::error("out-of-memory", message)
            .help("free some memory, or plan for less with a smaller budget")
    })
}

/// Zeroed memory for all of a weight.
pub(crate) fn allocate_weight(weight: &Node) -> Checked<MmapRaw> {
    allocate(weight.ty.bytes(), &format!("the weight `{}`", weight.name))
}

/// The bytes of one weight or constant, which lie outside the arena.
pub(crate) enum StaticBuffer {
    Mapped {
        file: Arc<Mapping>,
        bytes: Range<usize>,
    },
    Tensor(Tensor),
    /// Memory that a lazy weight was computed into, or a weight of zeros.
    Derived(MmapRaw),
    /// The executor's own copy of a weight that is updated.
    Updated(MmapRaw),
}

impl StaticBuffer {
    pub(crate) fn raw(&self) -> RawBytes {
        match self {
            Self::Mapped { file, bytes } => RawBytes::of(file.memory(), bytes.clone()),
            Self::Tensor(tensor) => {
                let bytes = tensor.bytes();
                RawBytes { start: bytes.as_ptr().cast_mut(), length: bytes.len() }
            }
            Self::Derived(memory) | Self::Updated(memory) => RawBytes::of(memory, 0..memory.len()),
        }
    }

    /// The same values in memory that may be written, so that no update reaches a user's file.
    pub(crate) fn into_updatable(self, weight: &Node) -> Checked<Self> {
        if let Self::Derived(memory) = self {
            return Ok(Self::Updated(memory));
        }
        let source = self.raw();
        let memory = allocate_weight(weight)?;
        let length = source.length.min(memory.len());
        // SAFETY: the new memory is apart from the old, and each has `length` bytes.
        unsafe { memory.as_mut_ptr().copy_from_nonoverlapping(source.start, length) };
        self.evict();
        Ok(Self::Updated(memory))
    }

    /// Gives back the pages of a mapped weight, which are read again if they are needed.
    pub(crate) fn evict(&self) {
        if let Self::Mapped { file, bytes } = self {
            // Rounding outwards does a neighbour no harm, since its pages come back too.
            let memory = file.memory();
            let start = bytes.start / RELEASE_GRANULE * RELEASE_GRANULE;
            let end = bytes.end.next_multiple_of(RELEASE_GRANULE).min(memory.len());
            release(memory, start..end);
        }
    }

    /// Gives back the pages of a derived weight that lie below byte `end`, whose values are lost.
    pub(crate) fn discard_below(&self, end: usize) {
        if let Self::Derived(memory) = self {
            let end = end.min(memory.len()) / RELEASE_GRANULE * RELEASE_GRANULE;
            release(memory, 0..end);
        }
    }
}

#[cfg(unix)]
fn release(memory: &MmapRaw, bytes: Range<usize>) {
    use memmap2::UncheckedAdvice::DontNeed;
    if !bytes.is_empty() {
        // SAFETY: nothing borrows the bytes. If the advice is refused, they merely stay resident.
        _ = unsafe { memory.unchecked_advise_range(DontNeed, bytes.start, bytes.len()) };
    }
}

#[cfg(not(unix))]
fn release(_: &MmapRaw, _: Range<usize>) {}

/// The bytes of one buffer, with no lifetime. Buffers overlap in the arena, so they can't be
/// slices.
#[derive(Clone, Copy)]
pub(crate) struct RawBytes {
    pub(crate) start: *mut u8,
    pub(crate) length: usize,
}

// SAFETY: it is only an address and a length. Each use of them is unsafe.
unsafe impl Send for RawBytes {}
// SAFETY: as above.
unsafe impl Sync for RawBytes {}

impl RawBytes {
    /// The bytes of a value that has no elements.
    pub(crate) const EMPTY: Self = Self { start: std::ptr::dangling_mut(), length: 0 };

    pub(crate) fn of(memory: &MmapRaw, bytes: Range<usize>) -> Self {
        Self { start: memory.as_mut_ptr().wrapping_add(bytes.start), length: bytes.len() }
    }

    /// # Safety
    /// The memory must stay alive, and nothing may write it, for as long as the slice is used.
    pub(crate) unsafe fn as_slice<'a>(self) -> &'a [u8] {
        // SAFETY: the caller vouches for the memory.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// The elements of `node`, if its view has its shape and stays inside this buffer.
    pub(crate) fn place(self, node: &Node, view: &View) -> Checked<Place> {
        check_view(node, view, self.length)?;
        // The strides of a view with no elements have not been checked, so they are dropped.
        let view = if node.ty.elements() == 0 { View::dense(&node.ty.shape) } else { view.clone() };
        Ok(Place::new(self.start, node.ty.dtype, view))
    }

    /// As [`RawBytes::place`], for elements that are written.
    pub(crate) fn writable_place(self, node: &Node, view: &View) -> Checked<Place> {
        let place = self.place(node, view)?;
        if view.repeats() {
            return Err(misplaced(node, "is written through a view that repeats elements"));
        }
        Ok(place)
    }

    /// Just the bytes of `node`, which must be row-major.
    pub(crate) fn dense(self, node: &Node, view: &View) -> Checked<Self> {
        check_view(node, view, self.length)?;
        if !view.is_dense() {
            return Err(misplaced(node, "is an input or an output, but is not row-major"));
        }
        let skipped = view.span().start as usize * node.ty.dtype.bytes();
        Ok(Self { start: self.start.wrapping_add(skipped), length: node.ty.bytes() })
    }
}

/// Checks that a view has the shape of `node`, and stays inside a buffer of this size.
pub(crate) fn check_view(node: &Node, view: &View, buffer_bytes: usize) -> Checked<()> {
    if node.ty.check_size().is_err() || view.shape() != *node.ty.shape {
        return Err(misplaced(node, "has a view of another shape"));
    }
    if node.ty.elements() == 0 {
        return Ok(());
    }
    // This is `View::span` in a wider type, so that no stride can overflow it.
    let mut lowest = view.offset() as i128;
    let mut highest = lowest;
    for &(extent, stride) in view.axes() {
        let reach = stride as i128 * (extent as i128 - 1);
        lowest += reach.min(0);
        highest += reach.max(0);
    }
    let buffer_elements = buffer_bytes / node.ty.dtype.bytes();
    if lowest < 0 || highest >= buffer_elements as i128 {
        return Err(misplaced(node, "reaches outside its buffer"));
    }
    Ok(())
}

/// The fault of a program that puts `node` where it can't be.
pub(crate) fn misplaced(node: &Node, why: &str) -> Diagnostic {
    Diagnostic::bug(format!("`{}` {why}", node.name)).at_value(&node.name, "this value")
}
