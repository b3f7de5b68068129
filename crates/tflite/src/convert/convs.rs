//! The structure of the three kinds of conv, which is the same in floats and in integers.
//!
//! The format has an image's channels last, and tuck's ops have them second. So each op lies
//! between two transposes. Those are views, and cancel between one layer and the next.

use tuck_ir::Attr;
use tuck_ops::Checked;

use crate::conversion::{OpConversion, Operand};

/// The permutation that takes an image from the format's order of axes to tuck's.
pub(super) const CHANNELS_SECOND: &[usize] = &[0, 3, 1, 2];
/// The permutation that takes it back.
pub(super) const CHANNELS_LAST: &[usize] = &[0, 2, 3, 1];
/// The permutation that puts the last of four axes first.
const LAST_FIRST: &[usize] = &[3, 0, 1, 2];

/// A conv as the file has it, and what tuck's op needs to compute it.
pub(super) struct Conv<'m> {
    pub is_transposed: bool,
    pub image: Operand<'m>,
    pub weights: Operand<'m>,
    /// The order in which tuck's op takes the axes of those weights.
    pub weight_axes: &'static [usize],
    /// The position of the bias among the inputs. It may be left out.
    pub bias_input: usize,
    /// How many channels the result has.
    pub results: usize,
    /// The op's strides, padding and so on.
    pub attributes: Vec<(&'static str, Attr)>,
}

impl<'m> Conv<'m> {
    /// `CONV_2D`, whose weights are `[results, height, width, channels of a group]`.
    pub(super) fn plain(c: &OpConversion<'_, '_, 'm>) -> Checked<Self> {
        let image = c.input_of_rank(0, 4)?;
        let weights = c.input_of_rank(1, 4)?;
        let mut attributes = c.window(&image.ty, taps(&weights))?.attributes();
        let groups = image.ty.shape[3] / weights.ty.shape[3].max(1);
        attributes.push(("group", groups.into()));
        Ok(Self {
            is_transposed: false,
            results: weights.ty.shape[0],
            image,
            weights,
            weight_axes: CHANNELS_SECOND,
            bias_input: 2,
            attributes,
        })
    }

    /// `DEPTHWISE_CONV_2D`, whose weights are `[1, height, width, results]`.
    pub(super) fn depthwise(c: &OpConversion<'_, '_, 'm>) -> Checked<Self> {
        let image = c.input_of_rank(0, 4)?;
        let weights = c.input_of_rank(1, 4)?;
        let mut attributes = c.window(&image.ty, taps(&weights))?.attributes();
        attributes.push(("group", image.ty.shape[3].into()));
        Ok(Self {
            is_transposed: false,
            results: weights.ty.shape[3],
            image,
            weights,
            weight_axes: LAST_FIRST,
            bias_input: 2,
            attributes,
        })
    }

    /// `TRANSPOSE_CONV`, whose weights are `[results, height, width, channels]`.
    pub(super) fn transposed(c: &mut OpConversion<'_, '_, 'm>) -> Checked<Self> {
        let weights = c.input_of_rank(1, 4)?;
        let image = c.input_of_rank(2, 4)?;
        let attributes = c.transposed_window(&image.ty, taps(&weights))?;
        Ok(Self {
            is_transposed: true,
            results: weights.ty.shape[0],
            image,
            weights,
            weight_axes: LAST_FIRST,
            bias_input: 3,
            attributes,
        })
    }
}

/// The height and the width of a filter.
fn taps(weights: &Operand<'_>) -> [usize; 2] {
    [weights.ty.shape[1], weights.ty.shape[2]]
}
