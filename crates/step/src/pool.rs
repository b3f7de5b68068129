//! Pools, and the gradient of a max pool. Their windows stay within one channel.

use tuck_ops::primitive::{AveragePool, MaxPool, MaxPoolGradient};

use crate::placed::Placed;
use crate::window::{WindowAttributes, WindowAxis};

/// How the taps of a window become one element.
#[derive(Clone, Copy)]
pub enum Pooling<'a> {
    /// The greatest of those inside the image, or NaN if one is.
    Max,
    /// The sum of those inside the image, over a count of taps.
    Mean {
        /// If taps on the padding count too, how much padding follows each spatial axis. A last
        /// window may overhang that, and those taps never count.
        counted_padding: Option<&'a [usize]>,
    },
}

/// A pool of an image.
pub struct Pool<'a, P> {
    /// Where it reads.
    pub image: &'a P,
    /// Where it writes.
    pub result: &'a P,
    /// The window along each spatial axis.
    pub window: Vec<WindowAxis>,
    /// What it does with each window.
    pub pooling: Pooling<'a>,
}

impl<'a, P: Placed> Pool<'a, P> {
    pub(crate) fn max(op: &MaxPool, image: &'a P, result: &'a P) -> Self {
        let MaxPool { kernel_shape: taps, strides, dilations, pads, .. } = op;
        let attributes = WindowAttributes { taps, strides, dilations, pads };
        let window = attributes.window(image.view(), &result.view().shape());
        Self { image, result, window, pooling: Pooling::Max }
    }

    pub(crate) fn average(op: &'a AveragePool, image: &'a P, result: &'a P) -> Self {
        let AveragePool { kernel_shape: taps, strides, dilations, pads, .. } = op;
        let attributes = WindowAttributes { taps, strides, dilations, pads };
        let window = attributes.window(image.view(), &result.view().shape());
        let counted_padding = op.count_include_pad.then(|| &pads[window.len()..]);
        Self { image, result, window, pooling: Pooling::Mean { counted_padding } }
    }
}

/// The gradient of a max pool. Each element of `upstream` is added to the result where its window
/// has its first greatest element, and the rest of the result is zero.
pub struct Unpool<'a, P> {
    /// The image that was pooled.
    pub image: &'a P,
    /// The gradient of the pool's result.
    pub upstream: &'a P,
    /// Where it writes. It has the image's shape.
    pub result: &'a P,
    /// The pool's window along each spatial axis.
    pub window: Vec<WindowAxis>,
}

impl<'a, P: Placed> Unpool<'a, P> {
    pub(crate) fn new(op: &MaxPoolGradient, image: &'a P, upstream: &'a P, result: &'a P) -> Self {
        let MaxPoolGradient { kernel_shape: taps, strides, dilations, pads, .. } = op;
        let attributes = WindowAttributes { taps, strides, dilations, pads };
        let window = attributes.window(image.view(), &upstream.view().shape());
        Self { image, upstream, result, window }
    }
}
