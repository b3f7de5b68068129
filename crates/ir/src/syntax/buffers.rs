//! The lines that say where a program's buffers lie.

use std::fmt;
use std::ops::Range;

use super::spanned::Spanned;
use crate::{CodeSizes, Layout, Memory, Name, Share, listed};

/// A line at the head of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BufferLine {
    /// `tiles 4`. Without it there is one.
    Tiles(usize),
    /// `code 64 + 256 per step in 4096`. Without `in`, code memory has no limit.
    Code(CodeSizes),
    /// `memory sram size 65536 align 64`. Without any, there is one arena on each tile.
    Memory(Spanned<Memory>),
    /// `layout h, y { 0:32 on 0:3 by 32, 96:100 on 3 }`. A buffer without one lies on tile 0, in
    /// order.
    Layout(Vec<Spanned<Name>>, Vec<ShareRun>),
    /// `reorder w, g size 4 stride 1 { 0:32 on 0:2 by 32 }`: some shards, their grouping, and the
    /// layout of their whole.
    Reorder(Vec<Spanned<Name>>, GroupingNote, Vec<ShareRun>),
    /// `buffer h at 64 { 0:2048 live h to y }`, `buffer h at x + 64 { … }`,
    /// `buffer h in sram at 0 { … }`, or `buffer h on 0:2 at [64, 0] { … }`.
    Blocks(BlockLine),
}

impl BufferLine {
    /// The values that it names.
    pub fn names(&self) -> Vec<&Spanned<Name>> {
        match self {
            Self::Tiles(_) | Self::Code(_) | Self::Memory(_) => Vec::new(),
            Self::Layout(names, _) | Self::Reorder(names, ..) => names.iter().collect(),
            Self::Blocks(line) => {
                let mut names = vec![&line.name];
                names.extend(&line.anchor);
                for member in &line.members {
                    names.extend(&member.first);
                    names.extend(&member.last);
                }
                names
            }
        }
    }

    /// How many shares and members it stands for, over all its names and tiles.
    pub fn places(&self) -> usize {
        match self {
            Self::Tiles(_) | Self::Code(_) | Self::Memory(_) => 0,
            Self::Layout(names, runs) | Self::Reorder(names, _, runs) => {
                names.len().saturating_mul(runs.iter().map(|run| run.count).sum())
            }
            Self::Blocks(line) => line.tiles.len() * line.members.len().max(1),
        }
    }
}

/// `size 4 stride 1`: how the replicas are divided into groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupingNote {
    /// How many replicas a group has.
    pub size: usize,
    /// How far apart they are.
    pub stride: usize,
}

/// A buffer's bytes on some tiles, which are alike but for their offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLine {
    /// The value that the buffer is named after.
    pub name: Spanned<Name>,
    pub(super) tiles: Range<usize>,
    /// The memory that it lies in, unless that is the first.
    pub memory: Option<Spanned<Name>>,
    /// The buffer that its offsets are counted from, unless that is the start of the arena.
    pub anchor: Option<Spanned<Name>>,
    /// One for each tile, or one for all.
    pub(super) offsets: Vec<usize>,
    /// Its parts, each with a live range of its own.
    pub members: Vec<MemberLine>,
}

/// `0:2048 live h to y`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberLine {
    /// Its bytes, from the start of the buffer.
    pub bytes: Range<usize>,
    /// Its first step, or nothing for `start`: it is alive before the run.
    pub first: Option<Spanned<Name>>,
    /// Its last step, or nothing for `end`: it is alive after the run.
    pub last: Option<Spanned<Name>>,
}

impl BlockLine {
    /// Each tile, with the buffer's offset there from its anchor.
    pub fn offsets(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.tiles.clone().zip(self.offsets.iter().copied().cycle())
    }
}

/// Shares of one shape on consecutive tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShareRun {
    pub(super) first: Share,
    pub(super) count: usize,
    /// How far along the buffer each lies from the one before.
    pub(super) step: isize,
}

impl ShareRun {
    /// A layout's shares, folded.
    pub fn of(layout: &Layout) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for share in layout.shares() {
            if let Some(run) = runs.last_mut()
                && let Some(longer) = run.followed_by(share)
            {
                *run = longer;
            } else {
                runs.push(Self { first: share.clone(), count: 1, step: 0 });
            }
        }
        runs
    }

    /// This run with one more share, if that is the one that it would have next.
    fn followed_by(&self, share: &Share) -> Option<Self> {
        // The second share is what fixes the step.
        let step = match self.count {
            1 => share.elements.offset() - self.first.elements.offset(),
            _ => self.step,
        };
        let longer = Self { first: self.first.clone(), count: self.count + 1, step };
        (longer.share(self.count) == *share).then_some(longer)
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
                listed(axes.iter().map(|(_, stride)| stride))
            )?,
        }
        if *padding > 0 {
            write!(f, " pad {padding}")?;
        }
        write!(f, " on {tile}")?;
        if self.count > 1 {
            write!(f, ":{} by {}", tile + self.count, self.step)?;
        }
        Ok(())
    }
}
