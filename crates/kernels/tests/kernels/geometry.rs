//! Random windows and convolutions, as the text of their shapes and attributes.

use std::ops::RangeInclusive;

use fastrand::Rng;
use tuck_ir::listed;

/// A window over one to three axes.
pub(crate) struct RandomWindow {
    /// The image's spatial extents.
    pub(crate) image: String,
    pub(crate) taps: String,
    pub(crate) attributes: String,
}

impl RandomWindow {
    pub(crate) fn draw(rng: &mut Rng, least_pad: i64) -> Self {
        let rank = [1, 2, 2, 2, 3][rng.usize(..5)];
        let greatest_extent = [70, 22, 6][rank - 1];
        let mut list = |count: usize, range: RangeInclusive<i64>| {
            listed((0..count).map(|_| rng.i64(range.clone())))
        };

        let strides = list(rank, 1..=3);
        let dilations = list(rank, 1..=2);
        let pads = list(2 * rank, least_pad..=2);
        Self {
            image: list(rank, 5..=greatest_extent),
            taps: list(rank, 1..=3),
            attributes: format!("strides=[{strides}], dilations=[{dilations}], pads=[{pads}]"),
        }
    }
}

/// A convolution with a random window.
pub(crate) struct RandomConvolution {
    pub(crate) op: &'static str,
    /// The image's shape, without its batch.
    pub(crate) image: String,
    /// The shape of the weights.
    pub(crate) weights: String,
    /// The channels of the result.
    pub(crate) results: usize,
    pub(crate) attributes: String,
}

impl RandomConvolution {
    /// Successive rounds take each kind of grouping, both forward and transposed.
    pub(crate) fn draw(rng: &mut Rng, round: usize) -> Self {
        let is_transposed = round.is_multiple_of(3);
        let least_pad = if is_transposed { -2 } else { 0 };
        let RandomWindow { image, taps, attributes } = RandomWindow::draw(rng, least_pad);

        // The groups, and then the channels that each has in the image and in the result.
        let [groups, from, to] = [[1, 3, 9], [2, 2, 3], [11, 1, 1], [2, 1, 2]][round % 4];
        let channels = groups * from;
        let results = groups * to;
        let filters = if is_transposed { [channels, to] } else { [results, from] };
        Self {
            op: if is_transposed { "conv_transpose" } else { "conv" },
            image: format!("{channels}, {image}"),
            weights: format!("{}, {taps}", listed(filters)),
            results,
            attributes: format!("group={groups}, {attributes}"),
        }
    }
}
