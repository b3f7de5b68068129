//! How far a stream has got.
//!
//! A stream computes its rows in order, with one exception. A roll along the axis wraps round, so
//! its first rows need the very last ones of its operand. Those are computed ahead of their turn, as
//! a **tail**, since to get there in order would compute the whole value at once.

use std::ops::Range;

use super::recipe::{Halo, NodeTiling};

#[derive(Clone, Default)]
pub(super) struct Progress {
    /// How many rows have been computed, from the first on.
    pub(super) done: usize,
    /// How many of the last rows have been computed ahead of their turn.
    tail: usize,
    /// How many rows must have been computed by the end of this turn.
    pub(super) goal: usize,
    /// The rows that its readers need in this turn, while the goals are being set.
    pub(super) demand: Option<Range<usize>>,
}

impl Progress {
    /// Whether all of these rows have been computed.
    pub(super) fn has(&self, rows: &Range<usize>, tiling: NodeTiling) -> bool {
        rows.end <= self.done || rows.start >= tiling.extent - self.tail
    }

    /// The rows that this turn has still to compute in order.
    pub(super) fn rows_left(&self, tiling: NodeTiling) -> Range<usize> {
        self.done..self.goal.min(tiling.extent - self.tail)
    }

    /// Whether these rows are so far on that they belong in the tail.
    pub(super) fn is_far_ahead(&self, rows: &Range<usize>, tiling: NodeTiling, halo: Halo) -> bool {
        let start = rows.start / tiling.grain * tiling.grain;
        halo == Halo::Keep
            && rows.end >= tiling.extent - self.tail
            && start >= self.done + tiling.extent.div_ceil(2)
    }

    /// The rows of the next piece, if the stream must get the `wanted` ones.
    pub(super) fn next_piece(
        &self,
        wanted: &Range<usize>,
        tiling: NodeTiling,
        halo: Halo,
    ) -> Range<usize> {
        let NodeTiling { extent, grain, piece_rows, .. } = tiling;
        let tail_start = extent - self.tail;
        if self.is_far_ahead(wanted, tiling, halo) {
            return wanted.start / grain * grain..tail_start;
        }

        // What is left of the turn is divided evenly. A piece may be a quarter over its size,
        // rather than leave a sliver.
        let left = self.goal.max(wanted.end).min(tail_start) - self.done;
        let piece_count = match halo {
            Halo::Keep => (4 * left).div_ceil(5 * piece_rows),
            Halo::Recompute => 1,
        };
        // A piece is never the whole.
        let rows = left.div_ceil(piece_count).next_multiple_of(grain).min(extent - grain);
        self.done..tail_start.min(self.done + rows)
    }

    /// Records that the next piece has been computed.
    pub(super) fn add_piece(&mut self, rows: &Range<usize>, tiling: NodeTiling) {
        if rows.start == self.done {
            self.done = rows.end;
        } else {
            self.tail += rows.len();
        }
        if self.done + self.tail == tiling.extent {
            self.done = tiling.extent;
            self.tail = 0;
        }
    }
}
