//! The attributes that PopART may put on a node of any operator.
//!
//! They say where and when the node runs, and never what it computes. PopART has others, such as
//! `__output_type` and `__execution_phase`, that can change a result. Those are not listed here, so
//! they stay among the node's own attributes and are refused.

use tuck_ir::{Attr, Placement, TileSet};
use tuck_ops::Checked;

use crate::attributes::Attributes;

const DEVICE: &str = "__ipu_number";
const TILE_SET: &str = "__tile_set";
const PRIORITY: &str = "__schedule_priority";

/// Those that tuck follows, and then the hints about choices that tuck makes for itself.
pub(crate) const ANNOTATIONS: [&str; 16] = [
    DEVICE,
    TILE_SET,
    PRIORITY,
    "__available_memory",
    "__debug_info_id",
    "__enable_conv_dithering",
    "__exclude_patterns",
    "__inplace_op_names",
    "__inplace_op_priorities",
    "__outline",
    "__output_tensor_location",
    "__partials_type",
    "__recompute_output_in_backward_pass",
    "__serialize_matmul_factor",
    "__serialize_matmul_mode",
    "__serialize_matmul_precision",
];

/// Where and when a node asks to run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Annotations {
    pub placement: Option<Placement>,
    /// A positive one asks to run early, and a negative one late.
    pub priority: Option<f64>,
}

impl Annotations {
    /// Reads them from all the attributes of a node.
    pub(crate) fn of(attributes: &Attributes) -> Checked<Self> {
        let device = read(attributes, DEVICE, "a device's number", |attr| {
            usize::try_from(attr.as_int()?).ok()
        })?;
        let tiles = read(attributes, TILE_SET, "0 or 1", |attr| match attr.as_int()? {
            0 => Some(TileSet::Compute),
            1 => Some(TileSet::Io),
            _ => None,
        })?;
        let priority = read(attributes, PRIORITY, "a number", |attr| {
            Some(attr.as_scalar()?.as_f64()).filter(|number| !number.is_nan())
        })?;

        let is_placed = device.is_some() || tiles == Some(TileSet::Io);
        let placement = Placement { device: device.unwrap_or(0), tiles: tiles.unwrap_or_default() };
        Ok(Self { placement: is_placed.then_some(placement), priority })
    }
}

/// `expected` says in words what `convert` accepts.
fn read<T>(
    attributes: &Attributes,
    name: &str,
    expected: &str,
    convert: impl Fn(&Attr) -> Option<T>,
) -> Checked<Option<T>> {
    attributes.get(name).map(|attribute| attribute.read(name, expected, convert)).transpose()
}
