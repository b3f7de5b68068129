//! Demand: which rows of a value its readers need in a typical turn.
//!
//! Rows are counted in real numbers here, since the typical turn is an average. Their positions are
//! those of the first turn, so a value that must run ahead of the last node has rows above 0.

use std::ops::Range;

use tuck_ir::Value;
use tuck_ops::Window;

use super::profile::Front;

/// What the nodes of a stretch need of an earlier value.
#[derive(Clone)]
pub(super) struct OperandDemand {
    /// `None` if they need all of it at once.
    pub(super) rows: Option<DemandedRows>,
    /// The last node of a turn that needs those rows.
    pub(super) last_reader: Value,
}

/// The rows of a value that its readers need for one of their pieces.
#[derive(Clone)]
pub(super) struct DemandedRows {
    pub(super) axis: usize,
    pub(super) needed: Range<f64>,
    /// The most of those rows that one reader takes at once.
    pub(super) window: f64,
    /// How many rows further on the next piece is.
    pub(super) advance: f64,
    /// How many rows they move on over all the turns.
    pub(super) travel: f64,
    /// Whether they are needed in only a turn or two, as the rows that a roll wraps round are.
    pub(super) is_brief: bool,
}

impl OperandDemand {
    /// What two readers need together. If they cut the value along different axes, that is all.
    pub(super) fn union(self, other: Self) -> Self {
        let rows = match (self.rows, other.rows) {
            (Some(a), Some(b)) if a.axis == b.axis => Some(a.union(b)),
            _ => None,
        };
        Self { rows, last_reader: self.last_reader.max(other.last_reader) }
    }
}

impl DemandedRows {
    /// An even share of an axis in each turn.
    pub(super) fn evenly(axis: usize, extent: f64, pace: f64) -> Self {
        let advance = pace * extent;
        Self {
            axis,
            needed: 0.0..advance,
            window: advance,
            advance,
            travel: extent,
            is_brief: false,
        }
    }

    fn union(self, other: Self) -> Self {
        if self.is_brief != other.is_brief {
            return if self.is_brief { other } else { self };
        }
        // The faster reader draws away from the slower one.
        let drift = (self.travel - other.travel).abs();
        let end = self.needed.end.max(other.needed.end) + drift;
        Self {
            needed: self.needed.start.min(other.needed.start)..end,
            window: self.window.max(other.window),
            advance: self.advance.min(other.advance),
            travel: self.travel.min(other.travel),
            ..self
        }
    }

    /// The rows that must exist for these, if pieces start and end on multiples of `grain`.
    pub(super) fn in_grains(self, grain: usize) -> Self {
        /// Rounding must not take a row that is on a grain past it.
        const SLACK: f64 = 1e-6;
        if grain == 1 {
            return self;
        }
        let grain = grain as f64;
        let start = (self.needed.start / grain + SLACK).floor() * grain;
        let mut end = (self.needed.end / grain - SLACK).ceil() * grain;
        // Unless one divides the other, some later piece straddles one more grain than the first.
        let ratio = self.advance.max(grain) / self.advance.min(grain);
        if (ratio - ratio.round()).abs() > SLACK {
            end += grain;
        }
        Self { needed: start..end, ..self }
    }

    /// Whether neighbouring pieces need some of the same rows.
    pub(super) fn has_halo(&self, grain: usize) -> bool {
        self.needed.end - self.needed.start > self.advance.max(grain as f64) + 0.5
    }

    /// The edge before which no row is needed any longer, on an axis of this extent.
    pub(super) fn front(&self, extent: usize) -> Front {
        Front { start: self.needed.start / extent as f64, speed: self.travel / extent as f64 }
    }

    /// The rows that a piece of these reads of an operand's axis. It is [`Window::read`] in real
    /// numbers.
    pub(super) fn reads(&self, axis: usize, window: Window) -> Self {
        let mul = window.mul as f64;
        let div = window.div as f64;
        let start = (self.needed.start * mul + window.low as f64) / div;
        let end = ((self.needed.end - 1.0) * mul + window.high as f64 + 1.0) / div;
        Self {
            axis,
            needed: start..end,
            window: end - start,
            advance: self.advance * mul / div,
            travel: self.travel * mul / div,
            is_brief: self.is_brief,
        }
    }
}
