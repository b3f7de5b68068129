//! Convolutions and pools. ONNX can leave their padding implicit, but tuck's ops can't.
//!
//! A list of pads has those before each spatial axis, and then those after each. Numbers here are
//! i128, so that no attribute can overflow them.

use tuck_import::needs_static_size;
use tuck_ir::{Attr, Diagnostic, Extent, Scalar, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};

/// The batch and the channels come before the spatial axes.
const FIRST_SPATIAL_AXIS: usize = 2;

/// How the window slides along one spatial axis.
#[derive(Clone, Copy)]
struct SpatialAxis {
    extent: i128,
    stride: i128,
    dilation: i128,
    /// The distance from the window's first tap to just past its last.
    span: i128,
}

impl SpatialAxis {
    /// The total padding of the `SAME` modes, which gives one window for each stride. It is
    /// negative where those windows leave elements over.
    fn same_padding(self) -> i128 {
        let last_window_start = (self.extent - 1).div_euclid(self.stride) * self.stride;
        last_window_start + self.span - self.extent
    }
}

#[derive(Clone, Copy, PartialEq)]
enum AutoPad {
    Explicit,
    Valid,
    SameUpper,
    SameLower,
}

impl AutoPad {
    fn take(cx: &mut NodeConversion) -> Checked<Self> {
        match cx.text("auto_pad")?.as_deref() {
            None | Some("" | "NOTSET") => Ok(Self::Explicit),
            Some("VALID") => Ok(Self::Valid),
            Some("SAME_UPPER") => Ok(Self::SameUpper),
            Some("SAME_LOWER") => Ok(Self::SameLower),
            Some(other) => Err(malformed(format!("`auto_pad` can't be {other}"))),
        }
    }

    fn is_same(self) -> bool {
        matches!(self, Self::SameUpper | Self::SameLower)
    }

    /// Takes the explicit pads, which must be zeros in the other modes.
    fn take_pads(self, cx: &mut NodeConversion, axis_count: usize) -> Checked<Vec<i128>> {
        let pads = take_list(cx, "pads", 2 * axis_count, 0)?;
        if self != Self::Explicit && pads.iter().any(|&pad| pad != 0) {
            return Err(malformed("it has both `pads` and `auto_pad`"));
        }
        Ok(pads)
    }

    /// Shares an axis's `total` padding between its two ends. An odd element goes after the axis
    /// for `SAME_UPPER`, and otherwise before it. A negative total goes after it.
    fn share_padding(self, pads: &mut [i128], axis: usize, total: i128) {
        let before = (total.max(0) + i128::from(self != Self::SameUpper)) / 2;
        pads[axis] = before;
        pads[axis + pads.len() / 2] = total - before;
    }
}

fn runtimes_differ(feature: &str) -> Diagnostic {
    unsupported(format_args!("{feature}, on which runtimes differ"))
}

/// Takes an attribute that has `count` entries. If it is left out, each is `default`.
fn take_list(
    cx: &mut NodeConversion,
    name: &str,
    count: usize,
    default: i64,
) -> Checked<Vec<i128>> {
    let given = cx.ints(name)?.filter(|list| !list.is_empty());
    let list = given.unwrap_or_else(|| vec![default; count]);
    if list.len() != count {
        return Err(malformed(format!("`{name}` is {list:?}, but needs {count} entries")));
    }
    Ok(list.into_iter().map(i128::from).collect())
}

fn set_list(cx: &mut NodeConversion, name: &str, list: &[i128]) {
    cx.set(name, list.iter().copied().map(Scalar::Int).collect::<Attr>());
}

/// Passes the strides and dilations on, and gives the geometry of each spatial axis.
fn spatial_axes(cx: &mut NodeConversion, kernel: &[i128]) -> Checked<Vec<SpatialAxis>> {
    let input = cx.input_type(0)?;
    if input.rank() != FIRST_SPATIAL_AXIS + kernel.len() {
        return Err(malformed(format!("a window of {kernel:?} doesn't suit {input}")));
    }
    let strides = take_list(cx, "strides", kernel.len(), 1)?;
    let dilations = take_list(cx, "dilations", kernel.len(), 1)?;
    if kernel.iter().chain(&strides).chain(&dilations).any(|&number| number < 1) {
        return Err(malformed("the window, strides and dilations must be positive"));
    }
    set_list(cx, "strides", &strides);
    set_list(cx, "dilations", &dilations);
    let geometry = |axis: usize| SpatialAxis {
        extent: input.shape[FIRST_SPATIAL_AXIS + axis] as i128,
        stride: strides[axis],
        dilation: dilations[axis],
        span: (kernel[axis] - 1) * dilations[axis] + 1,
    };
    Ok((0..kernel.len()).map(geometry).collect())
}

/// The spatial axes of a convolution, whose window is that of the weights at this input.
fn conv_axes(cx: &mut NodeConversion, weights_index: usize) -> Checked<Vec<SpatialAxis>> {
    let weights = cx.input_type(weights_index)?;
    if weights.is_bounded() {
        return Err(needs_static_size("the shape of its weights", &weights.dimensions()));
    }
    let extents = weights.shape.iter().skip(FIRST_SPATIAL_AXIS);
    let kernel: Vec<i64> = extents.map(|&extent| extent as i64).collect();
    if let Some(declared) = cx.ints("kernel_shape")?
        && declared != kernel
    {
        let message = format!("`kernel_shape` is {declared:?}, but the weight is {weights}");
        return Err(malformed(message));
    }
    let kernel: Vec<i128> = kernel.into_iter().map(i128::from).collect();
    spatial_axes(cx, &kernel)
}

/// Works out the pads of a conv or a pool.
fn set_pads(cx: &mut NodeConversion, axes: &[SpatialAxis], mode: AutoPad) -> Checked<()> {
    let mut pads = mode.take_pads(cx, axes.len())?;
    if mode.is_same() {
        if let Some(extent) = varying_padding(cx, axes)? {
            return Err(needs_static_size("the padding of `auto_pad`", &extent.dimensions()));
        }
        for (index, axis) in axes.iter().enumerate() {
            mode.share_padding(&mut pads, index, axis.same_padding().max(0));
        }
    }
    set_list(cx, "pads", &pads);
    Ok(())
}

pub(super) fn conv(cx: &mut NodeConversion) -> Checked<Value> {
    let axes = conv_axes(cx, 1)?;
    let mode = AutoPad::take(cx)?;
    if mode.is_same() && varying_padding(cx, &axes)?.is_some() {
        mode.take_pads(cx, axes.len())?;
        cx.map_input(0, |cx, x| padded_to_same(cx, x, &axes, mode))?;
    } else {
        set_pads(cx, &axes, mode)?;
    }
    cx.emit_declared()
}

/// The extent of a bounded axis whose `SAME` padding is not the same at every size, since the
/// strides leave more or less of it over.
fn varying_padding(cx: &NodeConversion, axes: &[SpatialAxis]) -> Checked<Option<Extent>> {
    let input = cx.input_type(0)?;
    let varying = |(index, axis): (usize, &SpatialAxis)| {
        let extent = input.bounded(FIRST_SPATIAL_AXIS + index)?;
        let whole_strides = (extent - extent.at_bound()).exact_div(&(axis.stride as i64).into());
        (axis.span > 1 && whole_strides.is_none()).then(|| extent.clone())
    };
    Ok(axes.iter().enumerate().find_map(varying))
}

/// The input of a conv with its `SAME` padding written out, which may then follow the sizes of a run.
fn padded_to_same(
    cx: &mut NodeConversion,
    x: Value,
    axes: &[SpatialAxis],
    mode: AutoPad,
) -> Checked<Value> {
    let ty = cx.ty(x);
    let mut pads = vec![Extent::default(); 2 * ty.rank()];
    for (position, axis) in (FIRST_SPATIAL_AXIS..).zip(axes) {
        let extent = ty.extent(position);
        let stride = axis.stride as i64;
        let last_window_start = &(&extent - 1).floor_div(stride) * stride;
        let total = &(&last_window_start + i64::try_from(axis.span).unwrap_or(i64::MAX)) - &extent;
        let Some(total) = total.greater(&Extent::default()) else {
            return Err(needs_static_size("the padding of `auto_pad`", &extent.dimensions()));
        };
        let before = (&total + i64::from(mode != AutoPad::SameUpper)).floor_div(2);
        pads[ty.rank() + position] = &total - &before;
        pads[position] = before;
    }
    cx.op_with("pad", x, "pads", pads)
}

pub(super) fn conv_with_weights_at(
    cx: &mut NodeConversion,
    weights_index: usize,
) -> Checked<Value> {
    let axes = conv_axes(cx, weights_index)?;
    let mode = AutoPad::take(cx)?;
    set_pads(cx, &axes, mode)?;
    cx.emit_declared()
}

pub(super) fn pool(cx: &mut NodeConversion) -> Checked<Value> {
    let axis_count = cx.input_type(0)?.rank().saturating_sub(FIRST_SPATIAL_AXIS);
    // The attribute is required. The default of 0 is refused, as a window that is not positive.
    let kernel = take_list(cx, "kernel_shape", axis_count, 0)?;
    set_list(cx, "kernel_shape", &kernel);
    let axes = spatial_axes(cx, &kernel)?;
    let mode = AutoPad::take(cx)?;
    set_pads(cx, &axes, mode)?;
    if mode.is_same() && axes.iter().any(|axis| axis.same_padding() < -1) {
        return Err(runtimes_differ("`auto_pad` with strides well beyond the window"));
    }
    // `SAME` padding fixes the number of windows by itself.
    let rounds_up = cx.flag("ceil_mode")? && !mode.is_same();
    if rounds_up && mode == AutoPad::Valid && axes.iter().any(|axis| axis.stride > 1) {
        return Err(runtimes_differ("`ceil_mode` with `auto_pad=VALID`"));
    }
    cx.set("ceil_mode", rounds_up);
    if cx.flag("count_include_pad")? {
        if rounds_up && axes.iter().any(|axis| axis.dilation > 1) {
            return Err(runtimes_differ("`count_include_pad` with both `ceil_mode` and dilations"));
        }
        cx.set("count_include_pad", true);
    }
    if cx.output_position() == 1 {
        return cx.emit("max_pool_indices");
    }
    // This bears only on the indices.
    cx.ignore(&["storage_order"]);
    cx.emit_declared()
}

/// Every way of giving the result's size comes down to pads, of which a negative one extends it.
pub(super) fn conv_transpose(cx: &mut NodeConversion) -> Checked<Value> {
    let axes = conv_axes(cx, 1)?;
    let mode = AutoPad::take(cx)?;
    let mut pads = mode.take_pads(cx, axes.len())?;
    let output_padding = take_list(cx, "output_padding", axes.len(), 0)?;
    let wanted_extents = transposed_extents(cx, &axes, mode)?;
    for (index, axis) in axes.iter().enumerate() {
        if let Some(wanted) = &wanted_extents {
            let unpadded = (axis.extent - 1) * axis.stride + axis.span + output_padding[index];
            let total = unpadded - wanted[index];
            if mode.is_same() && total < 0 {
                return Err(runtimes_differ("`auto_pad` with strides beyond the window"));
            }
            mode.share_padding(&mut pads, index, total);
        }
        pads[index + axes.len()] -= output_padding[index];
    }
    set_list(cx, "pads", &pads);
    cx.emit_declared()
}

/// The extent of the first spatial axis of the input that is bounded.
fn bounded_spatial_axis(cx: &NodeConversion) -> Checked<Option<Extent>> {
    let input = cx.input_type(0)?;
    Ok((FIRST_SPATIAL_AXIS..input.rank()).find_map(|axis| input.bounded(axis)).cloned())
}

/// The spatial extents of a transposed convolution's result, unless they follow from its pads.
fn transposed_extents(
    cx: &mut NodeConversion,
    axes: &[SpatialAxis],
    mode: AutoPad,
) -> Checked<Option<Vec<i128>>> {
    let output_shape = cx.ints("output_shape")?;
    if output_shape.is_some()
        && let Some(extent) = bounded_spatial_axis(cx)?
    {
        return Err(needs_static_size("the padding of `output_shape`", &extent.dimensions()));
    }
    let extents = match output_shape {
        // Some exporters put the batch and the channels first.
        Some(shape) if [axes.len(), FIRST_SPATIAL_AXIS + axes.len()].contains(&shape.len()) => {
            shape[shape.len() - axes.len()..].iter().map(|&extent| extent.into()).collect()
        }
        Some(_) => return Err(malformed("`output_shape` needs one entry for each spatial axis")),
        None if mode.is_same() => axes.iter().map(|axis| axis.extent * axis.stride).collect(),
        None => return Ok(None),
    };
    Ok(Some(extents))
}
