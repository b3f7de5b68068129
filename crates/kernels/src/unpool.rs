//! The gradient of a max pool, one channel at a time.

use tuck_ir::Scalar;
use tuck_ops::Checked;
use tuck_ops::primitive::MaxPoolGradient;

use crate::Place;
use crate::place::{Axis, Pointer, offset_of};
use crate::task::Job;
use crate::workspace::Workspace;

/// A tensor's channels, and the spatial axes of each.
struct Channels {
    origin: Pointer,
    outer: Vec<Axis>,
    spatial: Vec<Axis>,
}

impl Channels {
    fn new(place: &Place) -> Self {
        let (outer, spatial) = place.view.axes().split_at(2);
        Self { origin: place.origin(), outer: outer.into(), spatial: spatial.into() }
    }

    fn start(&self, channel: usize) -> Pointer {
        self.origin.offset(offset_of(&self.outer, channel))
    }
}

fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.0).product()
}

/// The greatest element of a window so far, and the element of the result that matches it.
type Winner = Option<(f64, Pointer)>;

pub(crate) struct Unpool {
    op: MaxPoolGradient,
    x: Channels,
    gradient: Channels,
    result: Channels,
}

impl Unpool {
    pub(crate) fn new(op: &MaxPoolGradient, x: &Place, gradient: &Place, result: &Place) -> Self {
        Self {
            op: op.clone(),
            x: Channels::new(x),
            gradient: Channels::new(gradient),
            result: Channels::new(result),
        }
    }

    /// Goes through a window's taps from `axis` on. `window` counts the windows of those axes in
    /// row-major order.
    unsafe fn search(
        &self,
        axis: usize,
        window: usize,
        x: Pointer,
        result: Pointer,
        winner: &mut Winner,
    ) {
        let Some(&(extent, stride)) = self.x.spatial.get(axis) else {
            let element = x.get().as_f64();
            if winner.is_none_or(|(most, _)| element > most || element.is_nan() && !most.is_nan()) {
                *winner = Some((element, result));
            }
            return;
        };
        let inner = count(&self.gradient.spatial[axis + 1..]);
        let (first, window) = (window / inner * self.op.strides[axis], window % inner);
        let taps = (0..self.op.kernel_shape[axis]).map(|tap| first + tap * self.op.dilations[axis]);
        for index in taps
            .filter_map(|tap| tap.checked_sub(self.op.pads[axis]))
            .take_while(|&index| index < extent)
        {
            let to = result.offset(index as isize * self.result.spatial[axis].1);
            self.search(axis + 1, window, x.offset(index as isize * stride), to, winner);
        }
    }
}

impl Job for Unpool {
    unsafe fn run(&self, _: &mut Workspace) -> Checked<()> {
        for channel in 0..count(&self.x.outer) {
            let [x, gradient, result] =
                [&self.x, &self.gradient, &self.result].map(|tensor| tensor.start(channel));
            for position in 0..count(&self.result.spatial) {
                result.offset(offset_of(&self.result.spatial, position)).set(Scalar::Float(0.0));
            }
            for window in 0..count(&self.gradient.spatial) {
                let mut winner = None;
                self.search(0, window, x, result, &mut winner);
                if let Some((_, sum)) = winner {
                    let part = gradient.offset(offset_of(&self.gradient.spatial, window)).get();
                    sum.set(Scalar::Float(sum.get().as_f64() + part.as_f64()));
                }
            }
        }
        Ok(())
    }
}
