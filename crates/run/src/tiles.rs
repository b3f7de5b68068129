//! The simulator: an arena for each tile, and the copies that let a kernel see a spread value as
//! one.
//!
//! A buffer that lies in order on one tile is used where it is. For any other, a step gathers what
//! it reads onto the stage, runs there, and scatters what it writes. The next step reuses the
//! stage, so values live only on the tiles.

use std::ops::Range;

use memmap2::MmapRaw;
use tuck_ir::{Overlap, Value, View};
use tuck_ops::{Checked, Meaning};
use tuck_program::{Block, Buffer, Program};

use crate::memory::{Extent, allocate, misplaced};

/// What each buffer's place on the stage is a multiple of.
const ALIGNMENT: usize = 64;

/// The memory of the tiles.
pub(crate) struct Tiles {
    pub(crate) arenas: Vec<MmapRaw>,
    pub(crate) stage: Extent,
    _stage: MmapRaw,
}

/// The spread buffers that a step touches, each with its place on the stage, and the bytes that
/// they take there.
fn staged(program: &Program, step: Value) -> (Vec<(Value, Range<usize>)>, usize) {
    let (plan, mut places, mut end) = (&program.plan, Vec::new(), 0usize);
    for value in plan.graph[step].operands.iter().copied().chain([step]) {
        if let Some(Buffer { owner, layout, .. }) = spread(program, value)
            && places.iter().all(|(placed, _)| placed != owner)
        {
            let elements: usize =
                layout.shares().iter().map(|share| share.elements.elements()).sum();
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + elements * plan.graph[*owner].ty.dtype.bytes();
            places.push((*owner, start..end));
        }
    }
    (places, end)
}

/// The buffer of a value, unless it lies in order on one tile or outside the arena.
pub(crate) fn spread(program: &Program, value: Value) -> Option<&Buffer> {
    program.buffer_of(value).filter(|buffer| buffer.layout.sole_tile().is_none())
}

impl Tiles {
    pub(crate) fn new(program: &Program, steps: &[Value]) -> Checked<Self> {
        let arenas = program.tile_bytes().into_iter().map(|bytes| allocate(bytes, "the arena"));
        let arenas = arenas.collect::<Checked<Vec<_>>>()?;
        // Steps stride across a whole arena. If the advice is refused, they are merely a little
        // slower.
        #[cfg(target_os = "linux")]
        if let [only] = &arenas[..] {
            let _ = only.advise(memmap2::Advice::HugePage);
        }
        let stage = steps.iter().map(|&step| staged(program, step).1).max().unwrap_or(0);
        let memory = allocate(stage, "the simulator's stage")?;
        Ok(Self { arenas, stage: Extent::of(&memory, 0..stage), _stage: memory })
    }

    fn block(&self, block: Option<&Block>) -> Extent {
        block.map_or(Extent::EMPTY, |block| {
            Extent::of(&self.arenas[block.tile], block.offset..block.offset + block.bytes())
        })
    }

    /// The buffer of a value that is not spread.
    pub(crate) fn in_place(&self, program: &Program, value: Value) -> Extent {
        self.block(program.buffer_of(value).and_then(Buffer::sole_block))
    }

    /// Where a step finds the buffer of each value that it touches.
    pub(crate) fn seen_by<'a>(
        &'a self,
        program: &'a Program,
        step: Value,
    ) -> impl Fn(Value) -> Extent + 'a {
        let (places, _) = staged(program, step);
        move |value| match places.iter().find(|(owner, _)| *owner == program.plan[value].buffer) {
            Some((_, bytes)) => {
                Extent { start: self.stage.start.wrapping_add(bytes.start), bytes: bytes.len() }
            }
            None => self.in_place(program, value),
        }
    }

    /// The copies that come before a step, and those that come after it.
    pub(crate) fn around(
        &self,
        program: &Program,
        step: Value,
        meaning: &Meaning,
    ) -> Checked<[Vec<StridedCopy>; 2]> {
        let (plan, buffer) = (&program.plan, self.seen_by(program, step));
        let (mut gathers, mut scatters) = (Vec::new(), Vec::new());
        for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
            // An operand that is held may be read too, as by a pad that repeats its edge.
            if meaning.reads(position) {
                gathers.extend(self.gather(
                    program,
                    operand,
                    &plan[operand].view,
                    buffer(operand),
                    0,
                )?);
            }
        }
        if spread(program, step).is_some() {
            for region in meaning.written(&plan[step].variant) {
                let copies =
                    self.gather(program, step, &plan[step].view.region(&region), buffer(step), 0)?;
                scatters.extend(copies.into_iter().map(StridedCopy::reversed));
            }
        }
        Ok([gathers, scatters])
    }

    /// The copies that bring a view of a value's buffer, if that is spread, to an `image` of it
    /// from element `first`.
    pub(crate) fn gather(
        &self,
        program: &Program,
        value: Value,
        view: &View,
        image: Extent,
        first: isize,
    ) -> Checked<Vec<StridedCopy>> {
        let (Some(buffer), node) = (spread(program, value), &program.plan.graph[value]) else {
            return Ok(Vec::new());
        };
        let width = node.ty.dtype.bytes();
        let copy = |(tile, part): (usize, Overlap)| {
            let ends = [
                (self.block(buffer.block(tile)), part.other),
                (image, part.elements.shifted(-first)),
            ];
            StridedCopy::new(ends, width)
                .ok_or_else(|| misplaced(node, "reaches outside its buffer"))
        };
        buffer.layout.locate(&view.unbroadcast()).into_iter().map(copy).collect()
    }
}

/// A copy of equal runs of bytes, from one strided place to another.
pub(crate) struct StridedCopy {
    /// The first run of the source, and of the destination.
    ends: [Extent; 2],
    /// Each axis's extent, and its stride in bytes at each end.
    axes: Vec<(usize, [isize; 2])>,
}

impl StridedCopy {
    /// The copy between two views of one shape, if each stays inside its memory.
    fn new(ends: [(Extent, View); 2], width: usize) -> Option<Self> {
        let is_inside = |(memory, view): &(Extent, View)| {
            view.span().start >= 0 && view.span().end as usize <= memory.bytes / width
        };
        let (size, mut run) = (width as isize, width);
        let axes = ends[0].1.axes().iter().zip(ends[1].1.axes()).filter(|(from, _)| from.0 > 1);
        let mut axes: Vec<_> =
            axes.map(|(from, to)| (from.0, [from.1 * size, to.1 * size])).collect();
        axes.sort_by_key(|(_, strides)| std::cmp::Reverse(strides[0].abs()));
        while let Some((extent, _)) = axes.pop_if(|(_, strides)| *strides == [run as isize; 2]) {
            run *= extent;
        }
        let first_run = |(memory, view): (Extent, View)| Extent {
            start: memory.start.wrapping_offset(view.offset() * size),
            bytes: run,
        };
        ends.iter().all(is_inside).then(|| Self { ends: ends.map(first_run), axes })
    }

    pub(crate) fn reversed(mut self) -> Self {
        self.ends.reverse();
        self.axes.iter_mut().for_each(|(_, strides)| strides.reverse());
        self
    }

    /// # Safety
    /// The memory at both ends must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(&self) {
        // SAFETY: `new` checked each view against its memory, and one end is on a tile while the
        // other is not.
        unsafe { copy(self.ends[0].start, self.ends[1].start, self.ends[0].bytes, &self.axes) }
    }
}

unsafe fn copy(from: *const u8, to: *mut u8, run: usize, axes: &[(usize, [isize; 2])]) {
    // SAFETY: the caller vouches for every run.
    unsafe {
        match axes {
            [] => from.copy_to_nonoverlapping(to, run),
            [(extent, [read, write]), inner @ ..] => {
                for index in 0..*extent as isize {
                    copy(from.offset(index * read), to.offset(index * write), run, inner);
                }
            }
        }
    }
}
