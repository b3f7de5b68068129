//! The choices that make up a split.

use tuck_ir::{Op, Value};
use tuck_ops::Along;

use crate::fit::cost::Cost;

/// A stretch of consecutive nodes, and how it is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::fit) struct Split {
    pub(super) first: Value,
    pub(super) recipe: SplitRecipe,
}

impl Split {
    pub(super) fn nodes(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (self.first.index()..=self.recipe.last.index()).map(Value::at)
    }
}

/// What a split is expected to take.
#[derive(Clone, Copy, Debug)]
pub(super) struct SplitEstimate {
    /// The most bytes that are alive while the stretch runs, for two of the [`Outlook`]s.
    pub(super) peak_if_sliding: usize,
    pub(super) peak_if_rigid: usize,
    /// The least arena in which its results can be one buffer each, and not loose pieces. An operand
    /// that is freed in stripes leaves holes that only pieces fit.
    pub(super) arena_if_joined: usize,
    /// What cutting its largest piece along a second axis might save.
    pub(super) second_cut_saving: usize,
    pub(super) cost: Cost,
}

/// How to cut a stretch that ends at `last`, wherever it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SplitRecipe {
    pub(super) last: Value,
    /// The axis along which `last` is cut. The axes of the earlier nodes follow from it.
    pub(super) along: Along,
    /// About how large a piece is.
    pub(super) piece_bytes: usize,
    pub(super) halo: Halo,
}

impl SplitRecipe {
    /// The last node, and then each node before it.
    pub(super) fn nodes_backwards(&self) -> impl Iterator<Item = Value> + use<> {
        (0..=self.last.index()).rev().map(Value::at)
    }
}

/// What to do about the rows that two neighbouring pieces both read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halo {
    /// They stay alive from one turn to the next.
    Keep,
    /// Each turn computes all that it reads.
    Recompute,
}

/// How one node of a stretch is cut into pieces. A node without a tiling runs whole, before the
/// first turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct NodeTiling {
    pub(super) along: Along,
    /// How many rows that axis has.
    pub(super) extent: usize,
    /// Every cut must fall on a multiple of this.
    pub(super) grain: usize,
    /// How many rows a piece should have.
    pub(super) piece_rows: usize,
    /// Whether no later node of the stretch reads it. A sink does an even share of its rows in each
    /// turn, and any other node does what its readers need.
    pub(super) is_sink: bool,
}

impl NodeTiling {
    pub(super) fn piece_count(&self) -> usize {
        self.extent.div_ceil(self.piece_rows)
    }
}

/// A guess at how well a split will turn out.
///
/// As the turns go by, the stretch finishes with the rows of its operands, and fills those of its
/// results. A result **slides** if the packer lays its new rows over the finished ones, so that the
/// two together take little more than the larger.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::fit) enum Outlook {
    Sliding,
    /// No result slides.
    Rigid,
    /// Results slide, and the largest pieces are cut again.
    CutAgain,
}

/// How a split's pieces are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::fit) enum Buffers {
    /// A piece is written straight into the range that its reader reads, and its halo stays there.
    /// This takes fewer copies.
    Shared,
    /// Each piece, each halo and each joined range has a buffer of its own. This packs closer.
    Separate,
}

impl Buffers {
    /// The op that joins parts along an axis. Shared parts may lie in its result, and separate ones
    /// are copied there.
    pub(super) fn join(self, axis: usize) -> Op {
        let copy = self == Self::Separate;
        Op::named("join", [("axis", axis.into()), ("copy", copy.into())])
    }
}
