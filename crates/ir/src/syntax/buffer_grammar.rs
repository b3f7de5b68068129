//! The grammar of the lines that say where a program's buffers lie.

use std::ops::Range;

use super::buffers::{BlockLine, BufferLine, GroupingNote, MemberLine, ShareRun};
use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::spanned::Spanned;
use crate::{CodeSizes, Limit, Memory, Name, Share, View};

/// The most elements that a share can have or reach over, which keeps arithmetic on it from
/// overflowing.
const MAX_ELEMENTS: usize = 1 << 48;
/// The most that a target can ask its buffers to be aligned to.
const MAX_ALIGNMENT: usize = 1 << 20;

/// A share's elements as they are written, before they are known to be few enough for a [`View`].
struct WrittenElements {
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl WrittenElements {
    /// Whether `count` shares of this shape, each `step` after the last, are within the limit.
    fn are_few_enough(&self, count: usize, step: isize) -> bool {
        let mut elements: usize = 1;
        let mut reach = count.saturating_mul(step.unsigned_abs());
        for (&extent, stride) in self.shape.iter().zip(&self.strides) {
            elements = elements.saturating_mul(extent.max(1));
            reach = reach.saturating_add(extent.saturating_mul(stride.unsigned_abs()));
        }
        elements.saturating_add(reach) <= MAX_ELEMENTS
    }
}

impl Cursor<'_> {
    /// Takes such a line, if one is next.
    pub(super) fn buffer_line(&mut self) -> Parsed<Option<BufferLine>> {
        // None of these words is a keyword. In a definition, no number or name would follow it.
        let number_follows = matches!(self.ahead(1).kind, TokenKind::Int(_));
        let name_follows = self.is_name_ahead(1);
        let line = if number_follows && self.eat("tiles") {
            let start = self.start();
            let count = self.count()?;
            self.check_tiles(start, &(0..count))?;
            BufferLine::Tiles(count)
        } else if number_follows && self.eat("code") {
            BufferLine::Code(self.code_sizes()?)
        } else if name_follows && self.eat("memory") {
            BufferLine::Memory(self.memory()?)
        } else if name_follows && self.eat("layout") {
            BufferLine::Layout(self.names()?, self.share_runs()?)
        } else if name_follows && self.eat("reorder") {
            BufferLine::Reorder(self.names()?, self.grouping()?, self.share_runs()?)
        } else if name_follows && self.eat("buffer") {
            BufferLine::Blocks(self.blocks()?)
        } else {
            return Ok(None);
        };
        Ok(Some(line))
    }

    /// `64 + 256 per step in 4096`
    fn code_sizes(&mut self) -> Parsed<CodeSizes> {
        let per_graph = self.count()?;
        self.expect("+")?;
        let per_step = self.count()?;
        self.expect("per")?;
        self.expect("step")?;
        let memory = if self.eat_continuing("in") { Some(self.count()?) } else { None };
        Ok(CodeSizes { per_graph, per_step, memory })
    }

    /// `sram size 65536 align 64`, or `input.x align 4 caller`.
    fn memory(&mut self) -> Parsed<Spanned<Memory>> {
        let Spanned { item: name, span } = self.name()?;
        let capacity = if self.eat("size") { Some(self.count()?) } else { None };
        self.expect("align")?;
        let start = self.start();
        let alignment = self.count()?;
        if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
            let error = self.error(&self.span_since(start), "this is no alignment");
            return Err(error.help("give a power of two, up to 1048576"));
        }
        let is_callers = self.eat_continuing(Memory::CALLER);
        Ok(Spanned { item: Memory { name, capacity, alignment, is_callers }, span })
    }

    /// `size 4 stride 1`
    fn grouping(&mut self) -> Parsed<GroupingNote> {
        self.expect("size")?;
        let size = self.count()?;
        self.expect("stride")?;
        let stride = self.count()?;
        Ok(GroupingNote { size, stride })
    }

    /// `3`, or `0:4`.
    fn tiles(&mut self) -> Parsed<Range<usize>> {
        let start = self.start();
        let tiles = if self.is_ahead(1, ":") {
            self.range()?
        } else {
            let tile = self.count()?;
            tile..tile + 1
        };
        self.check_tiles(start, &tiles)?;
        Ok(tiles)
    }

    /// `start` is where the tiles are written.
    fn check_tiles(&self, start: usize, tiles: &Range<usize>) -> Parsed<()> {
        let span = self.span_since(start);
        Limit::TILES.check(tiles.end, "this").map_err(|error| self.placed(&span, error))?;
        if tiles.is_empty() {
            return Err(self.error(&span, "these are no tiles").help("give at least one"));
        }
        Ok(())
    }

    fn share_runs(&mut self) -> Parsed<Vec<ShareRun>> {
        self.delimited(["{", "}"], Self::share_run)
    }

    /// `0:32 pad 4 on 0:3 by 32`
    fn share_run(&mut self) -> Parsed<ShareRun> {
        let start = self.start();
        let written = self.share_elements()?;
        if written.shape.len() != written.strides.len() {
            let message = "this share's strides don't match its shape";
            return Err(self
                .error(&self.span_since(start), message)
                .help("give one for each axis"));
        }

        let padding = if self.eat("pad") { self.count()? } else { 0 };
        self.expect("on")?;
        let tiles = self.tiles()?;
        let step = if self.eat("by") { self.signed()? } else { 0 };
        if !written.are_few_enough(tiles.len(), step) {
            let error = self.error(&self.span_since(start), "this share is too large");
            return Err(error.help("keep it within its buffer"));
        }

        let axes = written.shape.into_iter().zip(written.strides);
        let elements = View::new(written.offset as isize, axes);
        let first = Share { tile: tiles.start, elements, padding };
        Ok(ShareRun { first, count: tiles.len(), step })
    }

    /// `0:32`, or `8 + [4, 2] strides [16, 1]`.
    fn share_elements(&mut self) -> Parsed<WrittenElements> {
        if self.is_ahead(1, ":") {
            let range = self.range()?;
            let shape = vec![range.len()];
            return Ok(WrittenElements { offset: range.start, shape, strides: vec![1] });
        }
        let offset = self.count()?;
        self.expect("+")?;
        let shape = self.counts()?;
        self.expect("strides")?;
        let strides = self.strides()?;
        Ok(WrittenElements { offset, shape, strides })
    }

    /// `h at x + 64 { … }` or `h on 0:2 at [64, 0] { … }`, after `buffer`.
    fn blocks(&mut self) -> Parsed<BlockLine> {
        let name = self.name()?;
        let memory = if self.eat("in") { Some(self.name()?) } else { None };
        let tiles = if memory.is_none() && self.eat("on") { self.tiles()? } else { 0..1 };
        self.expect("at")?;

        let anchor = if self.is_name_ahead(0) { Some(self.name()?) } else { None };
        let has_offsets = anchor.is_none() || self.eat("+");
        let offsets = if has_offsets { self.offsets(tiles.len())? } else { vec![0] };
        let members = self.delimited(["{", "}"], Self::member)?;
        Ok(BlockLine { name, tiles, memory, anchor, offsets, members })
    }

    /// `64` for all of so many tiles, or `[64, 0]` with an offset for each.
    fn offsets(&mut self, tiles: usize) -> Parsed<Vec<usize>> {
        let start = self.start();
        let is_list = self.is("[");
        let offsets = if is_list { self.counts()? } else { vec![self.count()?] };
        if is_list && offsets.len() != tiles {
            let error = self.error(&self.span_since(start), "the offsets don't match the tiles");
            return Err(error.help("give one for each tile"));
        }
        Ok(offsets)
    }

    /// `0:2048 live h to y`. The members of a split value are folded into loops too.
    fn member(&mut self) -> Parsed<MemberLine> {
        if self.is_at_loop() {
            self.unroll()?;
        }
        let bytes = self.range()?;
        self.expect("live")?;
        let first = self.step_or("start")?;
        self.expect("to")?;
        let last = self.step_or("end")?;
        Ok(MemberLine { bytes, first, last })
    }

    /// The name of a step, or nothing for the word that stands for an end of the run.
    fn step_or(&mut self, word: &str) -> Parsed<Option<Spanned<Name>>> {
        if self.eat(word) { Ok(None) } else { self.name().map(Some) }
    }
}
