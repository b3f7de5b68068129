//! The bytes of the tiles' arenas that a view reaches.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tuck_ir::{Diagnostic, Value, View};
use tuck_ops::Checked;

use super::fault::fault;
use super::strided::StridedBytes;
use crate::{Buffer, Program};

/// A strided box of one tile's arena.
#[derive(Clone)]
pub(super) struct TileBox {
    pub(super) tile: usize,
    pub(super) bytes: StridedBytes,
}

/// Consecutive bytes of one tile's arena.
#[derive(Clone)]
pub(super) struct TileSpan {
    pub(super) tile: usize,
    pub(super) bytes: Range<i64>,
}

/// A span on each of some tiles, most often one.
pub(super) type TileSpans = SmallVec<[TileSpan; 1]>;

/// Some bytes, on any number of tiles.
pub(super) struct ByteSet {
    /// In the order of their tiles.
    boxes: SmallVec<[TileBox; 1]>,
}

impl ByteSet {
    pub(super) fn new(mut boxes: Vec<TileBox>) -> Self {
        boxes.sort_by_key(|it| it.tile);
        Self { boxes: boxes.into() }
    }

    /// The bytes of a value of the arena.
    pub(super) fn of_value(program: &Program, value: Value) -> Checked<Self> {
        Self::of_view(program, value, &program.plan[value].view)
    }

    /// The bytes of a view of the buffer that holds `value`. It refuses one that leaves the buffer.
    pub(super) fn of_view(program: &Program, value: Value, view: &View) -> Checked<Self> {
        Self::in_buffer(program, program.buffer_of(value), value, view)
    }

    /// The same, for a caller that has looked for the value's buffer already.
    pub(super) fn in_buffer(
        program: &Program,
        buffer: Option<&Buffer>,
        value: Value,
        view: &View,
    ) -> Checked<Self> {
        let graph = &program.plan.graph;
        let name = &graph[value].name;
        let Some(buffer) = buffer else {
            return Err(fault(name, "has no buffer in the arena"));
        };
        let outside =
            || -> Diagnostic { fault(name, "lies outside its buffer, or is not aligned") };
        let width = graph[value].ty.dtype.bytes();

        if let Some(tile) = buffer.layout.sole_tile() {
            let only = box_in_block(buffer, tile, view, width).ok_or_else(outside)?;
            return Ok(Self { boxes: smallvec![only] });
        }

        // A layout counts in the owner's elements, and leaves out any that lie past the buffer.
        let view = view.unbroadcast();
        let parts = buffer.layout.locate(&view);
        let found: usize = parts.iter().map(|(_, part)| part.other.elements()).sum();
        if found != view.elements() || width != graph[buffer.owner].ty.dtype.bytes() {
            return Err(outside());
        }

        let mut boxes = Vec::with_capacity(parts.len());
        for (tile, part) in parts {
            boxes.push(box_in_block(buffer, tile, &part.other, width).ok_or_else(outside)?);
        }
        Ok(Self::new(boxes))
    }

    pub(super) fn boxes(&self) -> &[TileBox] {
        &self.boxes
    }

    /// Whether two sets have a byte in common.
    pub(super) fn meets(&self, other: &Self) -> bool {
        other.boxes.iter().any(|it| self.meets_box(it))
    }

    fn meets_box(&self, other: &TileBox) -> bool {
        let first = self.boxes.partition_point(|own| own.tile < other.tile);
        let mut on_tile = self.boxes[first..].iter().take_while(|own| own.tile == other.tile);
        on_tile.any(|own| own.bytes.meets(&other.bytes))
    }

    /// On each tile, the lowest byte to the highest.
    pub(super) fn spans(&self) -> TileSpans {
        let mut spans = TileSpans::new();
        for TileBox { tile, bytes } in &self.boxes {
            let span = bytes.span();
            match spans.last_mut() {
                Some(last) if last.tile == *tile => {
                    last.bytes = last.bytes.start.min(span.start)..last.bytes.end.max(span.end);
                }
                _ => spans.push(TileSpan { tile: *tile, bytes: span }),
            }
        }
        spans
    }
}

/// The bytes of some `slots` of a buffer on a tile, unless they leave its block or are misaligned.
fn box_in_block(buffer: &Buffer, tile: usize, slots: &View, width: usize) -> Option<TileBox> {
    let block = buffer.block(tile)?;
    let bytes = StridedBytes::new(block.offset, slots, width);

    let span = bytes.span();
    let block_start = block.offset as i64;
    let is_inside = span.start >= block_start && span.end <= block_start + block.bytes() as i64;
    let is_aligned = block_start % width as i64 == 0;
    let is_sound = span.is_empty() || (is_inside && is_aligned);
    is_sound.then_some(TileBox { tile, bytes })
}
