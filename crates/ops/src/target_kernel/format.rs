//! Formats: how a target kernel needs a tensor to be stored.

use tuck_ir::{Region, View};

/// A tensor stored densely, with its axes in some order and each padded at its end.
///
/// The padding holds arbitrary bytes. A kernel may read it, so long as its result doesn't depend on
/// what it finds, and may write anything to the padding of its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// The elements together with their padding, at offset 0. They leave no gap.
    pub padded: View,
    /// Just the elements, at offset 0.
    pub view: View,
    /// What the address of the first element is a multiple of, in bytes.
    pub alignment: usize,
}

impl Format {
    /// The format of a tensor of this `shape`, whose axes have the `stored` extents and lie in this
    /// `order`, outermost first.
    pub(crate) fn new(
        shape: &[usize],
        stored: &[usize],
        order: &[usize],
        alignment: usize,
    ) -> Self {
        let mut axes = vec![(0, 0); shape.len()];
        let mut stride = 1;
        for &axis in order.iter().rev() {
            axes[axis] = (stored[axis], stride as isize);
            stride *= stored[axis];
        }
        let padded = View::new(0, axes);
        Self { view: padded.region(&Region::whole(shape)), padded, alignment }
    }

    /// Whether a view has the strides of this format.
    pub fn has_strides_of(&self, view: &View) -> bool {
        self.view.axes() == view.axes()
    }

    /// Whether it takes more room than its elements do.
    pub fn is_padded(&self) -> bool {
        self.padded.elements() > self.view.elements()
    }
}
