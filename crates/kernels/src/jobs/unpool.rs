//! The gradient of a max pool, one plane at a time. It searches each window again for its first
//! greatest element, so the pool need not have recorded any.

use tuck_ir::Scalar;
use tuck_ops::Checked;
use tuck_step::{FIRST_SPATIAL_AXIS, StridedAxis, Unpool, WindowAxis};

use crate::job::SerialJob;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::walk::{count_positions, offset_of};
use crate::window::outputs_per_plane;
use crate::workspace::ThreadWorkspace;

pub(crate) struct UnpoolJob {
    window: Vec<WindowAxis>,
    image: PlaneStack,
    upstream: PlaneStack,
    result: PlaneStack,
}

/// A tensor as a sequence of planes.
struct PlaneStack {
    origin: Pointer,
    /// The batch and the channels.
    outer: Vec<StridedAxis>,
    spatial: Vec<StridedAxis>,
}

impl PlaneStack {
    fn new(place: &Place) -> Self {
        let (outer, spatial) = place.axes().split_at(FIRST_SPATIAL_AXIS);
        Self { origin: place.origin(), outer: outer.into(), spatial: spatial.into() }
    }

    fn start(&self, plane: usize) -> Pointer {
        self.origin.offset(offset_of(&self.outer, plane))
    }
}

/// The greatest element of a window so far.
#[derive(Clone, Copy)]
struct GreatestTap {
    element: f64,
    /// The element of the result that has the same index.
    gradient: Pointer,
}

impl GreatestTap {
    /// The pool gives NaN for a window that holds one, so the first NaN wins.
    fn loses_to(self, element: f64) -> bool {
        element > self.element || (element.is_nan() && !self.element.is_nan())
    }
}

impl UnpoolJob {
    pub(crate) fn new(unpool: Unpool<'_, Place>) -> Self {
        Self {
            window: unpool.window,
            image: PlaneStack::new(unpool.image),
            upstream: PlaneStack::new(unpool.upstream),
            result: PlaneStack::new(unpool.result),
        }
    }

    /// Goes through a window's taps along the spatial axes from `depth` on. `output` is the
    /// window's row-major position along those axes.
    unsafe fn search(
        &self,
        depth: usize,
        output: usize,
        image: Pointer,
        result: Pointer,
        greatest: &mut Option<GreatestTap>,
    ) {
        let Some(axis) = self.window.get(depth) else {
            let element = image.get().as_f64();
            if greatest.is_none_or(|greatest| greatest.loses_to(element)) {
                *greatest = Some(GreatestTap { element, gradient: result });
            }
            return;
        };

        let inner_outputs = outputs_per_plane(&self.window[depth + 1..]);
        let own_output = output / inner_outputs;
        let inner_output = output % inner_outputs;
        let (_, result_stride) = self.result.spatial[depth];
        for tap in 0..axis.taps {
            let index = axis.index(own_output, tap);
            if index >= axis.extent as isize {
                break;
            }
            if index >= 0 {
                let image = image.offset(index * axis.image_stride);
                let result = result.offset(index * result_stride);
                self.search(depth + 1, inner_output, image, result, greatest);
            }
        }
    }

    unsafe fn run_plane(&self, plane: usize) {
        let image = self.image.start(plane);
        let upstream = self.upstream.start(plane);
        let result = self.result.start(plane);

        for position in 0..count_positions(&self.result.spatial) {
            result.offset(offset_of(&self.result.spatial, position)).set(Scalar::Float(0.0));
        }

        for output in 0..outputs_per_plane(&self.window) {
            let mut greatest = None;
            self.search(0, output, image, result, &mut greatest);

            // Windows may overlap, and one that lies wholly on the padding has no greatest.
            if let Some(GreatestTap { gradient, .. }) = greatest {
                let term = upstream.offset(offset_of(&self.upstream.spatial, output)).get();
                gradient.set(Scalar::Float(gradient.get().as_f64() + term.as_f64()));
            }
        }
    }
}

impl SerialJob for UnpoolJob {
    unsafe fn run(&self, _: &mut ThreadWorkspace) -> Checked<()> {
        for plane in 0..count_positions(&self.image.outer) {
            self.run_plane(plane);
        }
        Ok(())
    }
}
