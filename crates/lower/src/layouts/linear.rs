//! Runs of consecutive elements: the linear mapping, and filling tiles with grains.

use std::ops::Range;

use tuck_ir::View;

use super::shares::{Shares, share};

/// Divides elements among at most `tiles`, at multiples of `grain`, in parts of about `least` or
/// more.
pub(super) fn parts(
    elements: usize,
    tiles: usize,
    grain: usize,
    least: usize,
) -> Vec<Range<usize>> {
    let grains = elements.div_ceil(grain);
    let worthwhile = (grains / least.div_ceil(grain)).max(1);
    let cap = grains.div_ceil(tiles).max(grains.div_ceil(worthwhile));
    let count = grains.div_ceil(cap.max(1));
    let start = |part: usize| {
        (grain * (part as u128 * grains as u128 / count as u128) as usize).min(elements)
    };
    (0..count).map(|part| start(part)..start(part + 1)).collect()
}

/// As many whole grains for each tile as fill the fewest, or even parts where the last grain is
/// short.
pub(super) fn filled(elements: usize, tiles: usize, grain: usize) -> Vec<Range<usize>> {
    if !elements.is_multiple_of(grain) {
        return parts(elements, tiles, grain, 1);
    }
    let each = (elements / grain).div_ceil(tiles) * grain;
    (0..elements).step_by(each.max(1)).map(|start| start..elements.min(start + each)).collect()
}

/// Each run on the next of the tiles.
pub(super) fn dealt(runs: Vec<Range<usize>>, tiles: impl Iterator<Item = usize>) -> Shares {
    runs.into_iter()
        .zip(tiles)
        .map(|(run, tile)| share(tile, View::new(run.start as isize, [(run.len(), 1)])))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_even_and_worth_a_tile() {
        assert_eq!(parts(100, 4, 2, 32), [0..32, 32..66, 66..100]);
        assert_eq!(parts(10, 4, 2, 32).len(), 1);
        assert_eq!(parts(64, 4, 2, 32), [0..32, 32..64]);
        assert!(parts(0, 4, 2, 32).is_empty());
    }

    #[test]
    fn grains_fill_tiles_from_the_first() {
        assert_eq!(filled(24, 4, 4), [0..8, 8..16, 16..24]);
        assert_eq!(filled(10, 4, 4), [0..4, 4..8, 8..10]);
    }
}
