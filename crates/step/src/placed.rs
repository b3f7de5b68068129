//! What the description needs to know of a back end's memory.

use tuck_ir::{Region, View};

/// An axis of a view: its extent, and its stride in elements.
pub type StridedAxis = (usize, isize);

/// A view of a buffer. The executor finds the buffer by a pointer, and the C by an offset.
pub trait Placed: Clone {
    /// Where the elements lie in their buffer.
    fn view(&self) -> &View;

    /// Another view of the same buffer.
    fn with_view(&self, view: View) -> Self;

    /// Whether both have the element of index zero at the same address.
    fn has_same_origin(&self, other: &Self) -> bool;

    /// The elements from the same origin, along other axes.
    fn with_axes(&self, axes: impl IntoIterator<Item = StridedAxis>) -> Self {
        self.with_view(View::new(self.view().offset(), axes))
    }

    /// A box of the elements.
    fn region(&self, region: &Region) -> Self {
        self.with_view(self.view().region(region))
    }
}

/// A view on its own stands for a place in the one buffer that there is.
#[cfg(test)]
impl Placed for View {
    fn view(&self) -> &View {
        self
    }

    fn with_view(&self, view: View) -> Self {
        view
    }

    fn has_same_origin(&self, other: &Self) -> bool {
        self.offset() == other.offset()
    }
}
