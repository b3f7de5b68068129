//! The arenas: one for each tile, of which a CPU has just one.
//!
//! A buffer that lies in order on one tile is used where it is. Any other is **spread**, and the
//! kernels can't address it. So a machine of many tiles is simulated: a step gathers the spread
//! values that it reads into a staging area, runs there, and scatters what it writes. The next step
//! reuses the staging area, so values live only on the tiles.

use std::ops::Range;

use memmap2::MmapRaw;
use tuck_ir::{Value, View};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_program::{Block, Buffer, Program};

use crate::memory::{RawBytes, allocate, misplaced};
use crate::strided_copy::{CopyEnd, StridedCopy};

/// What each buffer's offset in the staging area is a multiple of.
const STAGING_ALIGNMENT: usize = 64;

/// The memory of the tiles.
pub(crate) struct Tiles {
    arenas: Vec<MmapRaw>,
    staging: MmapRaw,
    staging_bytes: usize,
}

/// The copies from the tiles before a step, and back to them after it.
pub(crate) struct StagingCopies {
    pub(crate) gathers: Vec<StridedCopy>,
    pub(crate) scatters: Vec<StridedCopy>,
}

/// Where a spread buffer lies in the staging area during one step.
struct StagedBuffer {
    owner: Value,
    bytes: Range<usize>,
}

/// The buffer of a value, if it is spread.
pub(crate) fn spread_buffer(program: &Program, value: Value) -> Option<&Buffer> {
    program.buffer_of(value).filter(|buffer| is_spread(buffer))
}

fn is_spread(buffer: &Buffer) -> bool {
    buffer.layout.sole_tile().is_none()
}

/// Lays the spread buffers that a step touches one after another.
fn staged_buffers(program: &Program, step: Value) -> Vec<StagedBuffer> {
    let graph = &program.plan.graph;
    let mut staged: Vec<StagedBuffer> = Vec::new();
    let mut end = 0usize;
    for &value in graph[step].operands.iter().chain([&step]) {
        let Some(Buffer { owner, layout, .. }) = spread_buffer(program, value) else { continue };
        if staged.iter().any(|earlier| earlier.owner == *owner) {
            continue;
        }
        let elements: usize = layout.shares().iter().map(|share| share.elements.elements()).sum();
        let start = end.next_multiple_of(STAGING_ALIGNMENT);
        end = start + elements * graph[*owner].ty.dtype.bytes();
        staged.push(StagedBuffer { owner: *owner, bytes: start..end });
    }
    staged
}

impl Tiles {
    pub(crate) fn new(program: &Program, steps: &[Value]) -> Checked<Self> {
        let mut arenas = Vec::new();
        for bytes in program.tile_bytes() {
            arenas.push(allocate(bytes, "the arena")?);
        }
        // Steps stride across a whole arena, so large pages help. If the advice is refused, they
        // are merely a little slower.
        #[cfg(target_os = "linux")]
        if let [only] = &arenas[..] {
            _ = only.advise(memmap2::Advice::HugePage);
        }
        let staged = steps.iter().flat_map(|&step| staged_buffers(program, step));
        let staging_bytes = staged.map(|buffer| buffer.bytes.end).max().unwrap_or(0);
        let staging = allocate(staging_bytes, "the simulator's stage")?;
        Ok(Self { arenas, staging, staging_bytes })
    }

    /// Some bytes of one tile's arena.
    pub(crate) fn bytes(&self, tile: usize, bytes: Range<usize>) -> RawBytes {
        RawBytes::of(&self.arenas[tile], bytes)
    }

    /// All of the staging area.
    pub(crate) fn staging(&self) -> RawBytes {
        RawBytes::of(&self.staging, 0..self.staging_bytes)
    }

    fn block_bytes(&self, block: Option<&Block>) -> RawBytes {
        match block {
            Some(block) => self.bytes(block.tile, block.offset..block.offset + block.bytes()),
            None => RawBytes::EMPTY,
        }
    }

    /// The buffer of a value that is not spread.
    pub(crate) fn unspread_buffer(&self, program: &Program, value: Value) -> RawBytes {
        self.block_bytes(program.buffer_of(value).and_then(Buffer::sole_block))
    }

    /// Where a step finds the buffer of each value that it touches.
    pub(crate) fn buffers_for_step<'a>(
        &'a self,
        program: &'a Program,
        step: Value,
    ) -> impl Fn(Value) -> RawBytes + 'a {
        let staged = staged_buffers(program, step);
        move |value| {
            let owner = program.plan[value].buffer;
            match staged.iter().find(|buffer| buffer.owner == owner) {
                Some(buffer) => RawBytes::of(&self.staging, buffer.bytes.clone()),
                None => self.unspread_buffer(program, value),
            }
        }
    }

    /// The copies round each of the steps, or none at all if no buffer is spread.
    pub(crate) fn staging_copies(
        &self,
        oracle: &dyn Oracle,
        program: &Program,
        steps: &[Value],
    ) -> Checked<Vec<StagingCopies>> {
        let mut copies = Vec::new();
        if program.buffers.iter().any(is_spread) {
            for &step in steps {
                let meaning = oracle.meaning(&program.plan.graph, step)?;
                copies.push(self.copies_round(program, step, &meaning)?);
            }
        }
        Ok(copies)
    }

    fn copies_round(
        &self,
        program: &Program,
        step: Value,
        meaning: &Meaning,
    ) -> Checked<StagingCopies> {
        let plan = &program.plan;
        let buffer_of = self.buffers_for_step(program, step);
        let to_staging =
            |value, view: &View| self.gather(program, value, view, buffer_of(value), 0);

        let mut gathers = Vec::new();
        for (position, &operand) in plan.graph[step].operands.iter().enumerate() {
            // An operand that is held may be read too, as by a pad that repeats its edge.
            if meaning.reads(position) {
                gathers.extend(to_staging(operand, &plan[operand].view)?);
            }
        }
        let mut scatters = Vec::new();
        if spread_buffer(program, step).is_some() {
            for region in meaning.written(&plan[step].variant) {
                let copies = to_staging(step, &plan[step].view.region(&region))?;
                scatters.extend(copies.into_iter().map(StridedCopy::reversed));
            }
        }
        Ok(StagingCopies { gathers, scatters })
    }

    /// The copies that bring a view of a value's buffer from the tiles to an `image` of that
    /// buffer, which starts at its element `first`. There are none unless the buffer is spread.
    pub(crate) fn gather(
        &self,
        program: &Program,
        value: Value,
        view: &View,
        image: RawBytes,
        first: isize,
    ) -> Checked<Vec<StridedCopy>> {
        let Some(buffer) = spread_buffer(program, value) else { return Ok(Vec::new()) };
        let node = &program.plan.graph[value];
        let mut copies = Vec::new();
        // An element that a broadcast repeats is copied once.
        for (tile, overlap) in buffer.layout.locate(&view.unbroadcast()) {
            let on_tile =
                CopyEnd { memory: self.block_bytes(buffer.block(tile)), view: overlap.other };
            let in_image = CopyEnd { memory: image, view: overlap.elements.shifted(-first) };
            let copy = StridedCopy::new(&on_tile, &in_image, node.ty.dtype.bytes());
            copies.push(copy.ok_or_else(|| misplaced(node, "reaches outside its buffer"))?);
        }
        Ok(copies)
    }
}
