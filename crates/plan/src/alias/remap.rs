//! Moving a whole buffer's elements, and following them with every view of it.

use smallvec::SmallVec;
use tuck_ir::View;

/// One digit of a position in the old buffer, and what a unit of it moves in the new one.
#[derive(Clone, Copy)]
struct Digit {
    unit: isize,
    radix: isize,
    new_stride: isize,
}

/// The map that takes one view, which fills its buffer, to another of the same shape.
pub(super) struct Remap {
    /// Finest first.
    digits: SmallVec<[Digit; 4]>,
    origin: isize,
}

impl Remap {
    pub(super) fn new(old: &View, new: &View) -> Self {
        let (mut digits, mut origin) = (SmallVec::<[Digit; 4]>::new(), new.offset());
        for (&(extent, stride), &(_, new_stride)) in
            old.axes().iter().zip(new.axes()).filter(|(old, _)| old.0 > 1)
        {
            let radix = extent as isize;
            origin += if stride < 0 { new_stride * (radix - 1) } else { 0 };
            digits.push(Digit {
                unit: stride.abs(),
                radix,
                new_stride: new_stride * stride.signum(),
            });
        }
        digits.sort_by_key(|digit| digit.unit);
        digits.dedup_by(|coarse, fine| {
            let is_even = coarse.new_stride == fine.new_stride * fine.radix;
            fine.radix *= if is_even { coarse.radix } else { 1 };
            is_even
        });
        Self { digits, origin }
    }

    /// The view of the same elements after the move, unless an axis would carry from one digit to
    /// the next.
    pub(super) fn apply(&self, view: &View) -> Option<View> {
        let value_of = |digit: &Digit, position: isize| position / digit.unit % digit.radix;
        let moved = |position: isize| {
            self.digits
                .iter()
                .map(|digit| value_of(digit, position) * digit.new_stride)
                .sum::<isize>()
        };
        for digit in &self.digits {
            let first = value_of(digit, view.offset());
            let reaches = view
                .axes()
                .iter()
                .map(|&(extent, stride)| value_of(digit, stride) * (extent as isize - 1));
            let (low, high) = reaches.fold((first, first), |(low, high), reach| {
                (low + reach.min(0), high + reach.max(0))
            });
            if low < 0 || high >= digit.radix {
                return None;
            }
        }
        Some(View::new(
            self.origin + moved(view.offset()),
            view.axes().iter().map(|&(extent, stride)| (extent, moved(stride))),
        ))
    }
}

#[cfg(test)]
mod tests {
    use tuck_ir::Region;

    use super::*;

    #[test]
    fn views_follow_a_move_into_a_concat_unless_they_merge_axes() {
        let (part, inside) =
            (View::dense(&[4, 6]), View::dense(&[4, 10]).region(&Region(vec![0..4, 4..10])));
        let remap = Remap::new(&part, &inside);
        assert_eq!(remap.apply(&part.permuted(&[1, 0])), Some(inside.permuted(&[1, 0])));
        assert_eq!(remap.apply(&part.stepped(1, 5, 3, -2)), Some(inside.stepped(1, 5, 3, -2)));
        assert_eq!(remap.apply(&View::dense(&[24])), None);
    }
}
