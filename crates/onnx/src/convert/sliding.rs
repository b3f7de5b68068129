//! Convolutions and pools, whose padding ONNX can leave implicit.

use tuck_ir::{Attr, Diagnostic, Scalar, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::malformed;

/// A window along one spatial axis. The numbers are wide enough that no attribute can overflow
/// them.
#[derive(Clone, Copy)]
struct Axis {
    extent: i128,
    stride: i128,
    dilation: i128,
    /// The distance from the first tap to just past the last.
    span: i128,
}

impl Axis {
    /// The padding that gives one window for each stride. It is negative where those leave elements
    /// over.
    fn shortfall(self) -> i128 {
        (self.extent - 1).div_euclid(self.stride) * self.stride + self.span - self.extent
    }
}

fn disputed(what: &str) -> Diagnostic {
    unsupported(format_args!("{what}, on which runtimes differ"))
}

/// Takes an attribute that has `count` entries, each `default` if it is left out.
fn list(call: &mut Call, name: &str, count: usize, default: i64) -> Checked<Vec<i128>> {
    match call.ints(name)?.filter(|list| !list.is_empty()).unwrap_or_else(|| vec![default; count]) {
        list if list.len() == count => Ok(list.into_iter().map(i128::from).collect()),
        list => Err(malformed(format!("`{name}` is {list:?}, but needs {count} entries"))),
    }
}

fn set(call: &mut Call, name: &str, list: &[i128]) {
    call.set(name, list.iter().copied().map(Scalar::Int).collect::<Attr>());
}

/// Passes the strides and dilations on, and gives the geometry of each spatial axis.
fn axes(call: &mut Call, kernel: &[i128]) -> Checked<Vec<Axis>> {
    let x = call.input_type(0)?;
    if x.rank() != kernel.len() + 2 {
        return Err(malformed(format!("a window of {kernel:?} doesn't suit {x}")));
    }
    let (strides, dilations) =
        (list(call, "strides", kernel.len(), 1)?, list(call, "dilations", kernel.len(), 1)?);
    if [kernel, &strides, &dilations].concat().iter().any(|&step| step < 1) {
        return Err(malformed("the window, strides and dilations must be positive"));
    }
    set(call, "strides", &strides);
    set(call, "dilations", &dilations);
    let axis = |i: usize| Axis {
        extent: x.shape[i + 2] as i128,
        stride: strides[i],
        dilation: dilations[i],
        span: (kernel[i] - 1) * dilations[i] + 1,
    };
    Ok((0..kernel.len()).map(axis).collect())
}

/// The axes of a convolution whose weight is the input at this position.
fn conv_axes(call: &mut Call, weight: usize) -> Checked<Vec<Axis>> {
    let w = call.input_type(weight)?;
    let kernel: Vec<_> = w.shape.iter().skip(2).map(|&extent| extent as i64).collect();
    if let Some(declared) = call.ints("kernel_shape")?.filter(|declared| *declared != kernel) {
        return Err(malformed(format!("`kernel_shape` is {declared:?}, but the weight is {w}")));
    }
    axes(call, &kernel.into_iter().map(i128::from).collect::<Vec<_>>())
}

#[derive(Clone, Copy, PartialEq)]
enum AutoPad {
    Explicit,
    Valid,
    SameUpper,
    SameLower,
}

impl AutoPad {
    fn take(call: &mut Call) -> Checked<Self> {
        match call.text("auto_pad")?.as_deref() {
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

    /// The part of an axis's padding that comes before it.
    fn before(self, total: i128) -> i128 {
        (total.max(0) + i128::from(self != Self::SameUpper)) / 2
    }

    /// The explicit pads, which are zeros in the other modes.
    fn pads(self, call: &mut Call, axes: usize) -> Checked<Vec<i128>> {
        let pads = list(call, "pads", 2 * axes, 0)?;
        match self == Self::Explicit || pads.iter().all(|&pad| pad == 0) {
            true => Ok(pads),
            false => Err(malformed("it has both `pads` and `auto_pad`")),
        }
    }
}

fn set_pads(call: &mut Call, axes: &[Axis]) -> Checked<AutoPad> {
    let mode = AutoPad::take(call)?;
    let mut pads = mode.pads(call, axes.len())?;
    for (i, axis) in axes.iter().enumerate().filter(|_| mode.is_same()) {
        let total = axis.shortfall().max(0);
        (pads[i], pads[i + axes.len()]) = (mode.before(total), total - mode.before(total));
    }
    set(call, "pads", &pads);
    Ok(mode)
}

pub(super) fn conv(call: &mut Call, weight: usize) -> Checked<Value> {
    let axes = conv_axes(call, weight)?;
    set_pads(call, &axes)?;
    call.declared()
}

pub(super) fn pool(call: &mut Call) -> Checked<Value> {
    let kernel = list(call, "kernel_shape", call.input_type(0)?.rank().saturating_sub(2), 0)?;
    set(call, "kernel_shape", &kernel);
    let axes = axes(call, &kernel)?;
    let mode = set_pads(call, &axes)?;
    if mode.is_same() && axes.iter().any(|&axis| axis.shortfall() < -1) {
        return Err(disputed("`auto_pad` with strides well beyond the window"));
    }
    // `SAME` padding fixes the number of windows by itself.
    let is_ceil = call.flag("ceil_mode")? && !mode.is_same();
    if is_ceil && mode != AutoPad::Explicit && axes.iter().any(|axis| axis.stride > 1) {
        return Err(disputed("`ceil_mode` with `auto_pad=VALID`"));
    }
    call.set("ceil_mode", is_ceil);
    if call.flag("count_include_pad")? {
        if is_ceil && axes.iter().any(|axis| axis.dilation > 1) {
            return Err(disputed("`count_include_pad` with both `ceil_mode` and dilations"));
        }
        call.set("count_include_pad", true);
    }
    if call.result() == 1 {
        return super::forwarding(call, "max_pool_indices");
    }
    // This bears only on the indices.
    call.ignore(&["storage_order"]);
    call.declared()
}

/// Every way of giving the result's size comes down to pads, of which a negative one extends it.
pub(super) fn conv_transpose(call: &mut Call) -> Checked<Value> {
    let (axes, mode) = (conv_axes(call, 1)?, AutoPad::take(call)?);
    let count = axes.len();
    let (mut pads, extra) = (mode.pads(call, count)?, list(call, "output_padding", count, 0)?);
    let wanted: Option<Vec<i128>> = match call.ints("output_shape")? {
        // Some exporters put the batch and the channels first.
        Some(shape) if [count, count + 2].contains(&shape.len()) => {
            Some(shape[shape.len() - count..].iter().map(|&extent| extent.into()).collect())
        }
        Some(_) => return Err(malformed("`output_shape` needs one entry for each spatial axis")),
        None => mode.is_same().then(|| axes.iter().map(|axis| axis.extent * axis.stride).collect()),
    };
    for (i, &Axis { extent, stride, span, .. }) in axes.iter().enumerate() {
        if let Some(wanted) = &wanted {
            let total = (extent - 1) * stride + span + extra[i] - wanted[i];
            if mode.is_same() && total < 0 {
                return Err(disputed("`auto_pad` with strides beyond the window"));
            }
            (pads[i], pads[i + count]) = (mode.before(total), total - mode.before(total));
        }
        pads[i + count] -= extra[i];
    }
    set(call, "pads", &pads);
    call.declared()
}
