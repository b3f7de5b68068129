//! The geometry of a window that slides over an image of `[batch, height, width, channels]`.
//!
//! The format gives no amounts of padding. `VALID` has none, and `SAME` has just enough for one
//! window at every stride. Of an odd amount, the larger part comes after the image.

use tuck_ir::{Attr, Type};
use tuck_ops::Checked;

use super::OpConversion;
use crate::errors::malformed;

/// The attributes of a conv or a pool. The height comes before the width.
pub(crate) struct Window {
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    /// The padding before each axis, and then after each.
    pub pads: Vec<usize>,
}

impl Window {
    pub(crate) fn attributes(self) -> Vec<(&'static str, Attr)> {
        vec![
            ("strides", self.strides.into()),
            ("dilations", self.dilations.into()),
            ("pads", self.pads.into()),
        ]
    }
}

impl OpConversion<'_, '_, '_> {
    /// The operator's window over an image of this type, with `kernel` taps along each axis.
    pub(crate) fn window(&self, image: &Type, kernel: [usize; 2]) -> Checked<Window> {
        let [_, height, width, _] = image.shape[..] else {
            return Err(malformed(format!("its image is {image}, and needs 4 axes")));
        };
        let strides = vec![self.size("stride_h")?, self.size("stride_w")?];
        let dilation = |name| self.operator.options.get(name).map_or(Ok(1), |_| self.size(name));
        let dilations = vec![dilation("dilation_h_factor")?, dilation("dilation_w_factor")?];

        let mut pads = vec![0; 4];
        if &*self.text("padding")? == "SAME" {
            for (axis, extent) in [height, width].into_iter().enumerate() {
                let windows = extent.div_ceil(strides[axis]);
                let last_start = windows.saturating_sub(1) * strides[axis];
                let reach = kernel[axis].saturating_sub(1).saturating_mul(dilations[axis]);
                let total = reach.saturating_add(last_start + 1).saturating_sub(extent);
                pads[axis] = total / 2;
                pads[axis + 2] = total - total / 2;
            }
        }
        Ok(Window { strides, dilations, pads })
    }

    /// The `strides` and `pads` of the `conv_transpose` that a `TRANSPOSE_CONV` is, for an image of
    /// this type. The operator's first input is the shape of its result.
    pub(crate) fn transposed_window(
        &mut self,
        image: &Type,
        kernel: [usize; 2],
    ) -> Checked<Vec<(&'static str, Attr)>> {
        let result = image.with_shape(self.static_sizes(0, "output_shape")?);
        // It is the gradient of a conv over the result, so it crops what that conv would pad.
        let forward = self.window(&result, kernel)?;
        let mut crops: Vec<i64> = forward.pads.iter().map(|&pad| pad as i64).collect();
        for axis in 0..2 {
            let steps = image.shape[axis + 1] as i64 - 1;
            let reached = steps.saturating_mul(forward.strides[axis] as i64);
            let uncropped = reached.saturating_add(kernel[axis] as i64);
            crops[axis + 2] = uncropped - crops[axis] - result.shape[axis + 1] as i64;
        }
        Ok(vec![("strides", forward.strides.into()), ("pads", crops.into())])
    }
}
