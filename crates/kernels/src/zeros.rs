//! The zero points of a product's 8-bit operands.

/// An operand's zero points, which repeat along its rows or its columns. A single one serves them
/// all.
#[derive(Clone, Copy)]
pub(crate) struct Zeros<'a> {
    all: &'a [i16],
    first: usize,
}

impl Zeros<'_> {
    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> i16 {
        if let [only] = self.all { *only } else { self.all[(self.first + index) % self.all.len()] }
    }
}

/// Those of the left operand's rows, and of the right one's columns.
#[derive(Clone)]
pub(crate) struct ZeroPoints {
    left: Box<[i16]>,
    right: Box<[i16]>,
}

impl ZeroPoints {
    /// From a matmul's attribute, unless that is empty.
    pub(crate) fn of_matmul(attribute: &[i64]) -> Option<Self> {
        let (&first, second) = attribute.split_first()?;
        Some(Self {
            left: [first as i16].into(),
            right: second.iter().map(|&zero| zero as i16).collect(),
        })
    }

    /// From a conv's, whose weight is the left operand of its product.
    pub(crate) fn of_conv(attribute: &[i64]) -> Option<Self> {
        Self::of_matmul(attribute).map(|Self { left, right }| Self { left: right, right: left })
    }

    pub(crate) fn rows_from(&self, first: usize) -> Zeros<'_> {
        Zeros { all: &self.left, first }
    }

    pub(crate) fn cols_from(&self, first: usize) -> Zeros<'_> {
        Zeros { all: &self.right, first }
    }
}
