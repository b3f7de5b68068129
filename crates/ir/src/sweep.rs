//! The order in which a step works when its result overlaps an operand.
//!
//! The result is cut into **bands** along one axis, and the bands are computed one after another.
//! Nothing is promised of the order within a band, so threads may share it.
//!
//! ```text
//!           ├─ lead ─┤
//! operand            [ 0 ][ 1 ][ 2 ][ 3 ]
//! result    [ 0 ][ 1 ][ 2 ][ 3 ]              each band lands on rows that are no longer needed
//! ```

use std::fmt;
use std::ops::Range;

/// The order of a step's bands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SweepDirection {
    /// The packer may choose. Until it has, the result and the operand share no byte.
    Either,
    /// From the first band to the last, so the result starts before its operand.
    Forward,
    /// From the last band to the first, so the result ends after its operand.
    Backward,
}

/// How a step goes through its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sweep {
    /// The axis of the result that is cut.
    pub axis: usize,
    /// How many indices of that axis a band has. The last band may have fewer.
    pub band: usize,
    /// Which band comes first.
    pub direction: SweepDirection,
}

impl Sweep {
    /// Whether the bands must run in a stated order.
    pub fn is_ordered(self) -> bool {
        self.direction != SweepDirection::Either
    }

    /// The indices of each band of an axis of this extent, in the order that they run.
    pub fn ranges(self, extent: usize) -> impl Iterator<Item = Range<usize>> {
        let count = extent.div_ceil(self.band);
        (0..count).map(move |turn| {
            let is_backward = self.direction == SweepDirection::Backward;
            let start = self.band * if is_backward { count - 1 - turn } else { turn };
            start..extent.min(start + self.band)
        })
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = match self.direction {
            SweepDirection::Either => "",
            SweepDirection::Forward => " forward",
            SweepDirection::Backward => " backward",
        };
        write!(f, "axis {} band {}{direction}", self.axis, self.band)
    }
}
