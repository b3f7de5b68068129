//! Cutting a tensor into runs of consecutive elements, one for each tile.
//!
//! A **grain** is the number of elements that must stay together. Runs end at multiples of it.

use std::ops::Range;

use tuck_ir::View;

use super::shares::{Shares, share};

/// At most `tiles` even runs. There are fewer where a run would be well under `least` elements.
pub(super) fn even_runs(
    elements: usize,
    tiles: usize,
    grain: usize,
    least: usize,
) -> Vec<Range<usize>> {
    let grains = elements.div_ceil(grain);
    let worthwhile_runs = (grains / least.div_ceil(grain)).max(1);
    let longest_run = grains.div_ceil(tiles).max(grains.div_ceil(worthwhile_runs));
    // No more runs are made than that length needs.
    let count = grains.div_ceil(longest_run.max(1));

    let start = |run: usize| {
        let first_grain = (run as u128 * grains as u128 / count as u128) as usize;
        (first_grain * grain).min(elements)
    };
    (0..count).map(|run| start(run)..start(run + 1)).collect()
}

/// Runs that all have the same number of grains, but for the last. If the grain doesn't divide the
/// tensor, the runs are even instead.
pub(super) fn equal_runs(elements: usize, tiles: usize, grain: usize) -> Vec<Range<usize>> {
    if !elements.is_multiple_of(grain) {
        return even_runs(elements, tiles, grain, 1);
    }
    let length = (elements / grain).div_ceil(tiles) * grain;
    let starts = (0..elements).step_by(length.max(1));
    starts.map(|start| start..elements.min(start + length)).collect()
}

/// Puts each run on the next of the tiles.
pub(super) fn deal_runs(runs: Vec<Range<usize>>, tiles: impl Iterator<Item = usize>) -> Shares {
    let view_of = |run: Range<usize>| View::new(run.start as isize, [(run.len(), 1)]);
    runs.into_iter().zip(tiles).map(|(run, tile)| share(tile, view_of(run))).collect()
}

/// The tiles in turn for ever, after skipping some.
pub(super) fn round_robin(tiles: Range<usize>, skipped: usize) -> impl Iterator<Item = usize> {
    (skipped..).map(move |turn| tiles.start + turn % tiles.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_even_and_worth_a_tile() {
        assert_eq!(even_runs(100, 4, 2, 32), [0..32, 32..66, 66..100]);
        assert_eq!(even_runs(10, 4, 2, 32).len(), 1);
        assert_eq!(even_runs(64, 4, 2, 32), [0..32, 32..64]);
        assert!(even_runs(0, 4, 2, 32).is_empty());
    }

    #[test]
    fn grains_fill_tiles_from_the_first() {
        assert_eq!(equal_runs(24, 4, 4), [0..8, 8..16, 16..24]);
        assert_eq!(equal_runs(10, 4, 4), [0..4, 4..8, 8..10]);
    }
}
