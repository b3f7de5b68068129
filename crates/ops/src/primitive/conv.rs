//! Convolutions, plain and transposed.

use tuck_ir::Type;

use super::sliding::{FIRST_SPATIAL, MAX_FILTER, NO_PADS, ONES, Overhang, SlidingWindow};
use super::{
    FIX_ATTRIBUTES, FIX_SHAPES, KernelRole, Misfit, PieceBounds, Semantics, Typed, product,
    require, zero_points,
};
use crate::{Along, IndexMap, Reach, Window};

/// The axis of the channels, in the operand and in the result.
const CHANNELS: usize = 1;
/// The position of `bias` among the operands of a convolution.
pub const BIAS: usize = 2;
/// The position of `scales` among the operands of a convolution.
pub const SCALES: usize = 3;

primitive! {
    /// The convolution of `x[N, C, …]` with `w[M, C / group, …]`, plus `bias[M]`.
    /// With `scales[M]`, `w` has 8-bit codes, and each filter is `(code - zero_point) * scale`.
    Conv = "conv" ("x, w, bias?, scales?") {
        /// The step along each spatial axis.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// The zeros before each spatial axis, then those after each.
        pads: Vec<usize> as Sizes = NO_PADS,
        /// How many groups the channels form.
        group: usize as Size = "1",
        /// If given, `x` and `w` are 8-bit, and the bias and the result are i32. It has what to
        /// subtract from `x`, then from `w`: one number, or one for each result channel. With
        /// `scales`, only `w` is 8-bit, the first number is 0, and the result is f32.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether the operands may be any mix of f16, bf16 and f32, which gives f32, or of signed
        /// integers, which gives i64.
        wide: bool as Bool = "false",
    }
}

primitive! {
    /// The transposed convolution of `x[N, C, …]` with `w[C, M / group, …]`, plus `bias[M]`.
    /// With `scales[M]`, `w` has 8-bit codes, and each filter is `(code - zero_point) * scale`.
    ConvTranspose = "conv_transpose" ("x, w, bias?, scales?") {
        /// The step along each spatial axis of the result.
        strides: Vec<usize> as Sizes = ONES,
        /// The spacing of the window's taps.
        dilations: Vec<usize> as Sizes = ONES,
        /// What is cropped before each spatial axis of the result, then after each. A negative one
        /// extends it.
        pads: Vec<i64> as Ints = NO_PADS,
        /// How many groups the channels form.
        group: usize as Size = "1",
        /// If given, `x` and `w` are 8-bit, and the bias and the result are i32. It has what to
        /// subtract from `x`, then from `w`: one number, or one for each result channel. With
        /// `scales`, only `w` is 8-bit, the first number is 0, and the result is f32.
        zero_points: Vec<i64> as Ints = "[]",
        /// Whether the operands may be any mix of f16, bf16 and f32, which gives f32, or of signed
        /// integers, which gives i64.
        wide: bool as Bool = "false",
    }
}

/// Checks what both convolutions ask of the weight before its axes can be read.
fn check_weight(x: &Type, w: &Type, group: usize) -> Result<(), Misfit> {
    let have_one_rank = x.rank() > FIRST_SPATIAL && w.rank() == x.rank();
    let why = "the operand and the weight need the same rank, of at least 3";
    require(have_one_rank, why, FIX_SHAPES)?;
    let is_divided = group > 0 && w.shape[0].is_multiple_of(group);
    require(is_divided, "`group` must divide the weight's first axis", FIX_ATTRIBUTES)
}

/// Checks the operand and the bias against the channels that the weight `takes` and `gives`.
fn check_channels(operands: &[Type], takes: usize, gives: usize) -> Result<(), Misfit> {
    let has = operands[0].shape[CHANNELS];
    let why = format_args!("the operand has {has} channels, but the weight takes {takes}");
    require(has == takes, why, FIX_SHAPES)?;
    let fits = |position: usize| operands.get(position).is_none_or(|it| *it.shape == [gives]);
    require(fits(BIAS), "the bias needs one element for each result channel", FIX_SHAPES)?;
    require(fits(SCALES), "`scales` needs one element for each result channel", FIX_SHAPES)
}

/// The window whose extents are the spatial axes of the weight.
fn filter<'a>(w: &'a Type, strides: &'a [usize], dilations: &'a [usize]) -> SlidingWindow<'a> {
    SlidingWindow { extents: &w.shape[FIRST_SPATIAL..], max_extent: MAX_FILTER, strides, dilations }
}

/// The map of a convolution, from how it reads its operand and the first two axes of its weight.
fn conv_map(
    operands: &[Type],
    result: &Type,
    x: Vec<Reach>,
    w_channels: [Reach; 2],
    group: usize,
) -> IndexMap {
    let mut w = w_channels.to_vec();
    w.resize(result.rank(), Reach::Whole);
    let by_channel = vec![Reach::same(Along::Axis(CHANNELS))];
    let mut map = IndexMap::new(vec![x, w, by_channel.clone(), by_channel], result);
    map.operands.truncate(operands.len());

    // With groups, the channels that are summed differ from one result channel to the next. And an
    // f16 result would be rounded after each part of its sum. Nor can `scales` be given without the bias,
    // which only one part may add.
    if group == 1 && !result.dtype.is_half() && operands.len() <= SCALES {
        map.sum = Some(operands[0].shape[CHANNELS]);
    }
    map
}

impl Conv {
    fn window<'a>(&'a self, w: &'a Type) -> SlidingWindow<'a> {
        filter(w, &self.strides, &self.dilations)
    }
}

impl Semantics for Conv {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let w = &operands[1];
        check_weight(x, w, self.group)?;
        let channels = w.shape[0];
        check_channels(operands, w.shape[1].saturating_mul(self.group), channels)?;
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, channels)?;

        let mut shape = self.window(w).slid_over(x, &self.pads, Overhang::Dropped)?;
        shape[CHANNELS] = channels;
        Ok(Type::new(dtype, shape))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let w = &operands[1];
        let filters = Reach::same(Along::Axis(CHANNELS));
        let mut x = self.window(w).reaches(&self.pads);
        if self.group == 1 {
            let summed = Reach::same(Along::Sum);
            x[CHANNELS] = summed;
            return conv_map(operands, result, x, [filters, summed], self.group);
        }

        // A piece takes whole groups, and reads only their channels.
        let filters_per_group = (w.shape[0] / self.group).max(1);
        x[CHANNELS] = Reach::blocks(CHANNELS, w.shape[1], filters_per_group);
        let mut map = conv_map(operands, result, x, [filters, Reach::Whole], self.group);
        map.grains[CHANNELS] = Some(filters_per_group);
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        self.pads = self.window(&piece.operands[1]).pads_of_piece(&self.pads, piece);
        zero_points::restrict(&mut self.zero_points, CHANNELS, piece);
        if piece.axis == CHANNELS && self.group > 1 {
            let filters_per_group = piece.result.shape[CHANNELS] / self.group;
            self.group = piece.range.len() / filters_per_group;
        }
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let one_filter = operands[1].shape[1..].iter().copied();
        product([2, result.elements()].into_iter().chain(one_filter))
    }
}

impl ConvTranspose {
    fn window<'a>(&'a self, w: &'a Type) -> SlidingWindow<'a> {
        filter(w, &self.strides, &self.dilations)
    }

    /// The result's extent on a spatial axis before it is cropped, given the operand's.
    fn uncropped(&self, w: &Type, spatial: usize, extent: usize) -> i64 {
        (extent as i64 - 1) * self.strides[spatial] as i64 + self.window(w).span(spatial) as i64
    }

    /// How a spatial axis of the operand is read.
    ///
    /// Its index `j` adds to the results from `j * stride - pad` on, for a span. Solved for `j`,
    /// result `i` reads from `(i + pad - span + 1) / stride`, rounded up, to `(i + pad) / stride`.
    fn reach(&self, w: &Type, spatial: usize) -> Reach {
        let stride = self.strides[spatial] as i64;
        let pad = self.pads[spatial];
        let span = self.window(w).span(spatial) as i64;
        let along = Along::Axis(FIRST_SPATIAL + spatial);
        Reach::Window(Window { along, mul: 1, div: stride, low: pad - span + stride, high: pad })
    }
}

impl Semantics for ConvTranspose {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        let w = &operands[1];
        check_weight(x, w, self.group)?;
        let channels = w.shape[1].saturating_mul(self.group);
        check_channels(operands, w.shape[0], channels)?;
        let dtype = zero_points::check(&mut self.zero_points, &mut self.wide, operands, channels)?;
        self.window(w).check(x, self.pads.iter().map(|pad| pad.unsigned_abs()))?;

        let (before, after) = self.pads.split_at(self.strides.len());
        let mut shape = vec![x.shape[0], channels];
        for (spatial, &extent) in x.shape[FIRST_SPATIAL..].iter().enumerate() {
            let cropped = self.uncropped(w, spatial, extent) - before[spatial] - after[spatial];
            require(cropped >= 0, "the pads crop more than there is", FIX_ATTRIBUTES)?;
            shape.push(cropped as usize);
        }
        Ok(Type::new(dtype, shape))
    }

    fn role(&self) -> KernelRole {
        KernelRole::Head
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        // With groups, the channels are not cut at all.
        let is_grouped = self.group != 1;
        let channels = |along| if is_grouped { Reach::Whole } else { Reach::same(along) };

        let mut x = vec![Reach::same(Along::Axis(0)), channels(Along::Sum)];
        x.extend((0..self.strides.len()).map(|spatial| self.reach(&operands[1], spatial)));
        let w_channels = [channels(Along::Sum), channels(Along::Axis(CHANNELS))];
        let mut map = conv_map(operands, result, x, w_channels, self.group);
        if is_grouped {
            map.grains[CHANNELS] = None;
        }
        map
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        zero_points::restrict(&mut self.zero_points, CHANNELS, piece);
        let Some(spatial) = piece.axis.checked_sub(FIRST_SPATIAL) else { return };

        // What the piece reads gives more results than it needs, and the pads crop the rest.
        let first_given = (piece.read.start * self.strides[spatial]) as i64 - self.pads[spatial];
        let given = self.uncropped(&piece.operands[1], spatial, piece.read.len());
        let before = piece.range.start as i64 - first_given;
        self.pads[spatial] = before;
        self.pads[spatial + self.strides.len()] = given - before - piece.range.len() as i64;
    }

    fn flops(&self, operands: &[Type], result: &Type) -> u64 {
        let w = &operands[1].shape;
        let taps = w[FIRST_SPATIAL..].iter().copied();
        let if_unstrided =
            product([2, result.elements(), w[0] / self.group].into_iter().chain(taps));
        // For any one result, only one tap in each stride meets an element of the operand.
        if_unstrided / product(self.strides.iter().copied())
    }
}
