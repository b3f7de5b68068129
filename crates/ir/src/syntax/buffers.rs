//! The lines that say where a program's buffers lie.

use std::fmt;
use std::ops::Range;

use super::Spanned;
use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use crate::{CodeSizes, Layout, Limit, Name, Share, Span, View, listed};

/// The most elements that a share can have or reach over, which keeps arithmetic on it from
/// overflowing.
const MAX_ELEMENTS: usize = 1 << 48;

/// A line at the head of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BufferLine {
    /// `tiles 4`. Without it there is one.
    Tiles(usize),
    /// `code 64 + 256 per step in 4096`. Without `in`, code memory has no limit.
    Code(CodeSizes),
    /// `layout h, y { 0:32 on 0:3 by 32, 96:100 on 3 }`. A buffer without one lies on tile 0, in
    /// order.
    Layout(Vec<Spanned<Name>>, Vec<ShareRun>),
    /// `reorder w, g size 4 stride 1 { 0:32 on 0:2 by 32 }`: some shards, their grouping, and the
    /// layout of their whole.
    Reorder(Vec<Spanned<Name>>, [usize; 2], Vec<ShareRun>),
    /// `buffer h at 64 { 0:2048 live h to y }`, or `buffer h on 0:2 at [64, 0] { … }`.
    Blocks(BlockLine),
}

impl BufferLine {
    /// The values that it names.
    pub fn names(&self) -> Vec<&Spanned<Name>> {
        match self {
            Self::Tiles(_) | Self::Code(_) => Vec::new(),
            Self::Layout(names, _) | Self::Reorder(names, ..) => names.iter().collect(),
            Self::Blocks(BlockLine { name, members, .. }) => std::iter::once(name)
                .chain(members.iter().flat_map(|(_, steps)| steps).flatten())
                .collect(),
        }
    }

    /// How many shares and members it stands for, over all its names and tiles.
    pub fn places(&self) -> usize {
        match self {
            Self::Tiles(_) | Self::Code(_) => 0,
            Self::Layout(names, runs) | Self::Reorder(names, _, runs) => {
                names.len().saturating_mul(runs.iter().map(|run| run.count).sum())
            }
            Self::Blocks(line) => line.tiles.len() * line.members.len().max(1),
        }
    }
}

/// A buffer's bytes on some tiles, which are alike but for their offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLine {
    /// The value that the buffer is named after.
    pub name: Spanned<Name>,
    tiles: Range<usize>,
    /// One for each tile, or one for all.
    offsets: Vec<usize>,
    /// The members: their bytes, and the first and last steps of each. No name stands for an end of
    /// the run.
    pub members: Vec<(Span, [Option<Spanned<Name>>; 2])>,
}

impl BlockLine {
    /// Each tile, with the buffer's first byte in its arena.
    pub fn offsets(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.tiles.clone().zip(self.offsets.iter().copied().cycle())
    }
}

/// Shares of one shape on consecutive tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShareRun {
    first: Share,
    count: usize,
    /// How far along the buffer each lies from the one before.
    step: isize,
}

impl ShareRun {
    /// A layout's shares, folded.
    pub fn of(layout: &Layout) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for share in layout.shares() {
            if let Some(run) = runs.last_mut() {
                let step =
                    (share.elements.offset() - run.first.elements.offset()) / run.count as isize;
                let longer = Self { first: run.first.clone(), count: run.count + 1, step };
                if (run.count == 1 || step == run.step) && longer.share(run.count) == *share {
                    *run = longer;
                    continue;
                }
            }
            runs.push(Self { first: share.clone(), count: 1, step: 0 });
        }
        runs
    }

    /// The shares, written out.
    pub fn shares(&self) -> impl Iterator<Item = Share> + '_ {
        (0..self.count).map(|index| self.share(index))
    }

    fn share(&self, index: usize) -> Share {
        let elements = self.first.elements.shifted(self.step * index as isize);
        Share { tile: self.first.tile + index, elements, padding: self.first.padding }
    }
}

impl fmt::Display for ShareRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Share { tile, elements, padding } = &self.first;
        write!(f, "{}", elements.offset())?;
        match elements.axes() {
            [_] if elements.is_dense() => write!(f, ":{}", elements.span().end)?,
            axes => write!(
                f,
                " + [{}] strides [{}]",
                listed(elements.shape()),
                listed(axes.iter().map(|axis| axis.1))
            )?,
        }
        if *padding > 0 {
            write!(f, " pad {padding}")?;
        }
        write!(f, " on {tile}")?;
        if self.count > 1 { write!(f, ":{} by {}", tile + self.count, self.step) } else { Ok(()) }
    }
}

impl Cursor<'_> {
    pub(super) fn buffer_line(&mut self) -> Parsed<Option<BufferLine>> {
        let is_counted = matches!(self.ahead(1).kind, TokenKind::Int(_));
        Ok(Some(if is_counted && self.eat("tiles") {
            let start = self.start();
            let count = self.count()?;
            BufferLine::Tiles(self.some_tiles(start, 0..count)?.end)
        } else if is_counted && self.eat("code") {
            BufferLine::Code(self.code_sizes()?)
        } else if self.is_name_ahead(1) && self.eat("layout") {
            BufferLine::Layout(self.names()?, self.delimited(["{", "}"], Self::share_run)?)
        } else if self.is_name_ahead(1) && self.eat("reorder") {
            let names = self.names()?;
            let mut count = |word| self.expect(word).and_then(|()| self.count());
            let grouping = [count("size")?, count("stride")?];
            BufferLine::Reorder(names, grouping, self.delimited(["{", "}"], Self::share_run)?)
        } else if self.is_name_ahead(1) && self.eat("buffer") {
            BufferLine::Blocks(self.blocks()?)
        } else {
            return Ok(None);
        }))
    }

    fn code_sizes(&mut self) -> Parsed<CodeSizes> {
        let per_graph = self.count()?;
        self.expect("+")?;
        let per_step = self.count()?;
        self.expect("per")?;
        self.expect("step")?;
        Ok(CodeSizes {
            per_graph,
            per_step,
            memory: self.eat_continuing("in").then(|| self.count()).transpose()?,
        })
    }

    fn require(&self, start: usize, holds: bool, otherwise: &str, help: &str) -> Parsed<()> {
        if holds {
            Ok(())
        } else {
            Err(self.error(&self.since(start, ()).span, otherwise).help(help))
        }
    }

    fn some_tiles(&self, start: usize, tiles: Range<usize>) -> Parsed<Range<usize>> {
        Limit::TILES
            .check(tiles.end, "this")
            .map_err(|error| self.placed(&self.since(start, ()).span, error))?;
        self.require(start, !tiles.is_empty(), "these are no tiles", "give at least one")
            .map(|()| tiles)
    }

    /// `3`, or `0:4`.
    fn tiles(&mut self) -> Parsed<Range<usize>> {
        let start = self.start();
        let tiles = if self.is_ahead(1, ":") {
            self.range()?
        } else {
            self.count().map(|tile| tile..tile + 1)?
        };
        self.some_tiles(start, tiles)
    }

    fn share_run(&mut self) -> Parsed<ShareRun> {
        let start = self.start();
        let (offset, shape, strides) = if self.is_ahead(1, ":") {
            self.range().map(|range| (range.start, vec![range.len()], vec![1]))?
        } else {
            let offset = self.count()?;
            self.expect("+")?;
            let shape = self.delimited(["[", "]"], Self::count)?;
            self.expect("strides")?;
            (offset, shape, self.delimited(["[", "]"], Self::signed)?)
        };
        self.require(
            start,
            shape.len() == strides.len(),
            "this share's strides don't match its shape",
            "give one for each axis",
        )?;
        let padding = if self.eat("pad") { self.count()? } else { 0 };
        self.expect("on")?;
        let tiles = self.tiles()?;
        let step = if self.eat("by") { self.signed()? } else { 0 };
        let axes = || shape.iter().copied().zip(strides.iter().copied());
        let reaches = axes()
            .chain([(tiles.len(), step)])
            .map(|(extent, stride)| extent.saturating_mul(stride.unsigned_abs()));
        let elements =
            shape.iter().fold(1, |all: usize, &extent| all.saturating_mul(extent.max(1)));
        let is_small = reaches.fold(elements, usize::saturating_add) <= MAX_ELEMENTS;
        self.require(start, is_small, "this share is too large", "keep it within its buffer")?;
        let first =
            Share { tile: tiles.start, elements: View::new(offset as isize, axes()), padding };
        Ok(ShareRun { first, count: tiles.len(), step })
    }

    fn blocks(&mut self) -> Parsed<BlockLine> {
        let name = self.name()?;
        let tiles = if self.eat("on") { self.tiles()? } else { 0..1 };
        self.expect("at")?;
        let start = self.start();
        let is_list = self.is("[");
        let offsets =
            if is_list { self.delimited(["[", "]"], Self::count)? } else { vec![self.count()?] };
        self.require(
            start,
            !is_list || offsets.len() == tiles.len(),
            "the offsets don't match the tiles",
            "give one for each tile",
        )?;
        let members = self.delimited(["{", "}"], |cursor| {
            if cursor.is_at_loop() {
                cursor.unroll()?;
            }
            let bytes = cursor.range()?;
            let mut step = |word: &str, edge: &str| {
                cursor.expect(word)?;
                if cursor.eat(edge) { Ok(None) } else { cursor.name().map(Some) }
            };
            Ok((bytes, [step("live", "start")?, step("to", "end")?]))
        })?;
        Ok(BlockLine { name, tiles, offsets, members })
    }
}
