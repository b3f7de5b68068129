//! The memory that values lie in, and the check that a view stays inside it.

use std::ops::Range;
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use tuck_files::Mapping;
use tuck_ir::{Diagnostic, Node, Size, Tensor, View};
use tuck_kernels::Place;
use tuck_ops::Checked;

/// A multiple of every system's page size. Memory is given back in whole grains.
const GRAIN: usize = 64 << 10;

/// Zeroed memory that starts on a page, and takes no room until it is touched.
pub(crate) fn allocate(bytes: usize, purpose: &str) -> Checked<MmapRaw> {
    MmapMut::map_anon(bytes).map(MmapRaw::from).map_err(|cause| {
        Diagnostic::error(
            "out-of-memory",
            format!("can't allocate {} for {purpose}: {cause}", Size(bytes)),
        )
        .help("free some memory, or plan for less with a smaller budget")
    })
}

/// The bytes of one value that lies outside the arena.
pub(crate) enum Block {
    /// These bytes of a mapped file.
    Mapped(Arc<Mapping>, Range<usize>),
    Tensor(Tensor),
    /// Memory that a lazy weight was computed into, or a weight of zeros.
    Derived(MmapRaw),
    /// The executor's own copy of a weight that is updated.
    Updated(MmapRaw),
}

impl Block {
    pub(crate) fn extent(&self) -> Extent {
        match self {
            Self::Mapped(file, bytes) => Extent::of(file.memory(), bytes.clone()),
            Self::Tensor(tensor) => {
                Extent { start: tensor.bytes().as_ptr().cast_mut(), bytes: tensor.bytes().len() }
            }
            Self::Derived(memory) | Self::Updated(memory) => Extent::of(memory, 0..memory.len()),
        }
    }

    /// The bytes of the weight `node` in memory that may be written, so that no update reaches a
    /// file.
    pub(crate) fn private(self, node: &Node) -> Checked<Self> {
        if let Self::Derived(memory) = self {
            return Ok(Self::Updated(memory));
        }
        let (source, memory) =
            (self.extent(), allocate(node.ty.bytes(), &format!("the weight `{}`", node.name))?);
        // SAFETY: the new memory is apart from the old, and has room for every byte of the weight.
        unsafe {
            memory
                .as_mut_ptr()
                .copy_from_nonoverlapping(source.start, source.bytes.min(memory.len()))
        };
        self.evict();
        Ok(Self::Updated(memory))
    }

    /// Gives back the pages of a mapped weight, which are read again if they are needed.
    pub(crate) fn evict(&self) {
        if let Self::Mapped(file, bytes) = self {
            let file = file.memory();
            release(
                file,
                bytes.start / GRAIN * GRAIN..bytes.end.next_multiple_of(GRAIN).min(file.len()),
            );
        }
    }

    /// Gives back the pages of a derived weight that lie below byte `end`, whose values are lost.
    pub(crate) fn discard_below(&self, end: usize) {
        if let Self::Derived(memory) = self {
            release(memory, 0..end.min(memory.len()) / GRAIN * GRAIN);
        }
    }
}

#[cfg(unix)]
fn release(memory: &MmapRaw, bytes: Range<usize>) {
    if !bytes.is_empty() {
        // SAFETY: nothing borrows the bytes. If the advice is refused, they merely stay resident.
        let _ = unsafe {
            memory.unchecked_advise_range(
                memmap2::UncheckedAdvice::DontNeed,
                bytes.start,
                bytes.len(),
            )
        };
    }
}

#[cfg(not(unix))]
fn release(_: &MmapRaw, _: Range<usize>) {}

/// The bytes of one buffer.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) start: *mut u8,
    pub(crate) bytes: usize,
}

// SAFETY: an extent is only an address and a length. Each use of them is unsafe.
unsafe impl Send for Extent {}
// SAFETY: as above.
unsafe impl Sync for Extent {}

impl Extent {
    /// The extent of a value that has no elements.
    pub(crate) const EMPTY: Self = Self { start: std::ptr::dangling_mut(), bytes: 0 };

    pub(crate) fn of(memory: &MmapRaw, bytes: Range<usize>) -> Self {
        Self { start: memory.as_mut_ptr().wrapping_add(bytes.start), bytes: bytes.len() }
    }

    /// The elements of `node`, if its view has its shape and stays inside this buffer.
    pub(crate) fn place(self, node: &Node, view: &View) -> Checked<Place> {
        if node.ty.check_size().is_err() || view.shape() != *node.ty.shape {
            return Err(misplaced(node, "has a view of another shape"));
        }
        if node.ty.elements() == 0 {
            return Ok(Place::new(self.start, node.ty.dtype, View::dense(&node.ty.shape)));
        }
        // Wider than `View::span`, so that no stride can overflow it.
        let reaches =
            view.axes().iter().map(|&(extent, stride)| stride as i128 * (extent as i128 - 1));
        let origin = view.offset() as i128;
        let (low, high) = reaches
            .fold((origin, origin), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        if low < 0 || high >= (self.bytes / node.ty.dtype.bytes()) as i128 {
            return Err(misplaced(node, "reaches outside its buffer"));
        }
        Ok(Place::new(self.start, node.ty.dtype, view.clone()))
    }

    /// As [`Extent::place`], for elements that are written.
    pub(crate) fn target(self, node: &Node, view: &View) -> Checked<Place> {
        let place = self.place(node, view)?;
        if view.repeats() {
            Err(misplaced(node, "is written through a view that repeats elements"))
        } else {
            Ok(place)
        }
    }

    /// The bytes of `node`, which must be row-major.
    pub(crate) fn dense(self, node: &Node, view: &View) -> Checked<Self> {
        self.place(node, view)?;
        if !view.is_dense() {
            return Err(misplaced(node, "is an input or an output, but is not row-major"));
        }
        let skipped = view.span().start as usize * node.ty.dtype.bytes();
        Ok(Self { start: self.start.wrapping_add(skipped), bytes: node.ty.bytes() })
    }
}

/// The fault of a program that puts `node` where it can't be.
pub(crate) fn misplaced(node: &Node, why: &str) -> Diagnostic {
    Diagnostic::bug(format!("`{}` {why}", node.name)).at_value(&node.name, "this value")
}
