//! Following every view of a buffer when the buffer's elements move.
//!
//! A view that fills its buffer numbers the positions there in a mixed radix, with one **digit**
//! for each axis. A move gives each digit a new stride. When a 4 × 6 matrix moves into the right of
//! a 4 × 10 one, position `6·row + column` becomes `4 + 10·row + column`.
//!
//! Another view of the buffer can follow if stepping along its axes never carries from one digit
//! into the next. The transpose of the matrix can. Its 24 elements as one axis can't, since they
//! are no longer evenly spaced.

use smallvec::SmallVec;
use tuck_ir::View;

/// One digit of a position in the old buffer.
#[derive(Clone, Copy)]
struct Digit {
    old_stride: isize,
    radix: isize,
    new_stride: isize,
}

impl Digit {
    /// This digit of a position, or of a distance.
    fn of(&self, position: isize) -> isize {
        position / self.old_stride % self.radix
    }

    /// Whether some index of the view takes this digit below 0 or up to its radix.
    fn carries_in(&self, view: &View) -> bool {
        let mut lowest = self.of(view.offset());
        let mut highest = lowest;
        for &(extent, stride) in view.axes() {
            let reach = self.of(stride) * (extent as isize - 1);
            lowest += reach.min(0);
            highest += reach.max(0);
        }
        lowest < 0 || highest >= self.radix
    }
}

/// The map from the positions of an old buffer to those of a new one.
pub struct Remap {
    /// Finest first.
    digits: SmallVec<[Digit; 4]>,
    /// Where position 0 goes.
    origin: isize,
}

impl Remap {
    /// The map that takes `old`, which fills its buffer, to `new`, which has the same shape.
    pub fn new(old: &View, new: &View) -> Self {
        let mut digits = SmallVec::<[Digit; 4]>::new();
        let mut origin = new.offset();
        for (&(extent, old_stride), &(_, new_stride)) in old.axes().iter().zip(new.axes()) {
            if extent <= 1 {
                continue;
            }
            let radix = extent as isize;
            // On a reversed axis, the digit 0 is the last index.
            if old_stride < 0 {
                origin += new_stride * (radix - 1);
            }
            let new_stride = new_stride * old_stride.signum();
            digits.push(Digit { old_stride: old_stride.abs(), radix, new_stride });
        }

        // Two digits that stay evenly spaced become one, so that a view may run across them.
        digits.sort_by_key(|digit| digit.old_stride);
        digits.dedup_by(|coarse, fine| {
            let merges = coarse.new_stride == fine.new_stride * fine.radix;
            if merges {
                fine.radix *= coarse.radix;
            }
            merges
        });
        Self { digits, origin }
    }

    /// The view of the same elements after the move, if strides can describe them.
    pub fn apply(&self, view: &View) -> Option<View> {
        if self.digits.iter().any(|digit| digit.carries_in(view)) {
            return None;
        }
        let offset = self.origin + self.new_distance(view.offset());
        let axes = view.axes().iter().map(|&(extent, stride)| (extent, self.new_distance(stride)));
        Some(View::new(offset, axes))
    }

    fn new_distance(&self, old_distance: isize) -> isize {
        self.digits.iter().map(|digit| digit.of(old_distance) * digit.new_stride).sum()
    }
}

#[cfg(test)]
mod tests {
    use tuck_ir::Region;

    use super::*;

    #[test]
    fn views_follow_a_move_into_a_concat_unless_they_merge_axes() {
        let alone = View::dense(&[4, 6]);
        let inside = View::dense(&[4, 10]).region(&Region(vec![0..4, 4..10]));
        let remap = Remap::new(&alone, &inside);
        assert_eq!(remap.apply(&alone.permuted(&[1, 0])), Some(inside.permuted(&[1, 0])));
        assert_eq!(remap.apply(&alone.stepped(1, 5, 3, -2)), Some(inside.stepped(1, 5, 3, -2)));
        assert_eq!(remap.apply(&View::dense(&[24])), None);
    }
}
