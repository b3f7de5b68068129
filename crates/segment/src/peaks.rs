//! Spending a search only on the segments that set the peak of the whole graph.

use std::cmp::Reverse;

use tuck_ops::Checked;

/// Searches segments from the highest peak down, until the rest are no higher than the highest peak
/// that a search has left.
///
/// `peaks` holds each segment's peak under its quick answer. `search` gives its peak after a
/// search.
pub fn search_highest_peaks(
    peaks: &[usize],
    mut search: impl FnMut(usize) -> Checked<usize>,
) -> Checked<()> {
    let mut highest_first: Vec<usize> = (0..peaks.len()).collect();
    highest_first.sort_by_key(|&segment| Reverse(peaks[segment]));

    // The whole graph's peak can't go below that of a segment which has had its search.
    let mut floor = 0;
    for segment in highest_first {
        if peaks[segment] <= floor {
            break;
        }
        floor = floor.max(search(segment)?);
    }
    Ok(())
}
