//! Formats: how a target kernel needs a tensor to be stored.

use std::cmp::Reverse;

use tuck_ir::{Region, View};

use crate::{Meaning, ViewChanger};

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
    /// The axes, outermost first.
    order: Vec<usize>,
    /// What each axis is padded to a multiple of.
    multiples: Vec<usize>,
}

/// The formats that one step needs.
#[derive(Clone, Debug)]
pub struct StepFormats {
    /// Those of its operands. Any strides will do for one that has none.
    pub operands: Vec<Option<Format>>,
    /// That of its result.
    pub result: Option<Format>,
}

impl Format {
    /// The format of a tensor of this `shape`, whose axes lie in this `order`, outermost first, and
    /// are padded to these `multiples`.
    pub(crate) fn new(
        shape: &[usize],
        order: Vec<usize>,
        multiples: Vec<usize>,
        alignment: usize,
    ) -> Self {
        let mut axes = vec![(0, 0); shape.len()];
        let mut stride: usize = 1;
        for &axis in order.iter().rev() {
            let extent = shape[axis].next_multiple_of(multiples[axis]);
            axes[axis] = (extent, stride as isize);
            stride *= extent;
        }
        let padded = View::new(0, axes);
        Self { view: padded.region(&Region::whole(shape)), padded, alignment, order, multiples }
    }

    /// The format in which a layout stores a tensor on one tile, if strides can describe it.
    fn of_layout(changer: &ViewChanger, shape: &[usize]) -> Option<Self> {
        // Each stored axis has its stride among the tensor's row-major positions. Sorting by those
        // puts the axes back in the tensor's own order.
        let positions = changer.stored.axes();
        let mut unpermuted: Vec<usize> = (0..positions.len()).collect();
        unpermuted.sort_by_key(|&axis| Reverse(positions[axis].1));
        let view = View::dense(&changer.stored.shape()).permuted(&unpermuted).reshaped(shape)?;

        let mut order: Vec<usize> = (0..shape.len()).collect();
        order.sort_by_key(|&axis| Reverse(view.axes()[axis].1));
        let padded = View::dense(&[view.elements().next_multiple_of(changer.multiple)]);
        Some(Self { padded, view, alignment: 1, order, multiples: vec![1; shape.len()] })
    }

    /// The strides of a tensor of another shape that is stored in the same way, if its rank is the
    /// same.
    pub fn view_for(&self, shape: &[usize]) -> Option<View> {
        self.restyled(shape, self.multiples.clone())
    }

    /// As [`Format::view_for`], but with no padding.
    pub fn unpadded_view_for(&self, shape: &[usize]) -> Option<View> {
        self.restyled(shape, vec![1; shape.len()])
    }

    fn restyled(&self, shape: &[usize], multiples: Vec<usize>) -> Option<View> {
        let has_rank = shape.len() == self.order.len();
        has_rank.then(|| Self::new(shape, self.order.clone(), multiples, 1).view)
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

impl Meaning {
    /// The formats that the op needs on a machine of this many tiles, if it needs any.
    ///
    /// One tile leaves an op's `layouts` nothing to divide. What remains of each is its order and
    /// its padding, and those are a format.
    pub fn formats(&self, tiles: usize) -> Option<StepFormats> {
        let layouts = self.layouts.as_ref().filter(|_| tiles == 1);
        if self.target_kernel.is_none() && layouts.is_none() {
            return None;
        }
        let format = |declared: Option<&Format>, operand: Option<usize>| {
            let ty = operand.map_or(&self.result, |operand| &self.operands[operand]);
            let changer = layouts.and_then(|_| self.declared_changer(operand));
            declared.cloned().or_else(|| Format::of_layout(changer?, &ty.shape))
        };
        let operands = (0..self.operands.len()).map(|it| format(self.operand_format(it), Some(it)));
        Some(StepFormats {
            operands: operands.collect(),
            result: format(self.result_format(), None),
        })
    }

    /// Whether the op's `layouts` order some tensor in a way that only tiles can store.
    pub fn has_layout_beyond_strides(&self) -> bool {
        let operands = self.operands.iter().enumerate().map(|(position, ty)| (Some(position), ty));
        operands.chain([(None, &self.result)]).any(|(tensor, ty)| {
            let changer = self.declared_changer(tensor);
            changer.is_some_and(|changer| Format::of_layout(changer, &ty.shape).is_none())
        })
    }

    /// How the op's `layouts` store an operand, or with `None` its result.
    fn declared_changer(&self, operand: Option<usize>) -> Option<&ViewChanger> {
        let layouts = self.layouts.as_ref()?;
        let Some(operand) = operand else { return layouts.result.as_ref()?.changer.as_ref() };

        let row = self.operands[operand].shape.last().copied().unwrap_or(1);
        if let Some(staging) = &layouts.staging
            && staging.operand == operand
            && !staging.skipped_for.contains(&row)
        {
            return staging.arrangement.changer.as_ref();
        }
        // Of equal priorities the first wins, and `max_by_key` gives the last.
        let wants = layouts.creators.iter().rev().filter(|(wanted_for, _)| *wanted_for == operand);
        let (_, creator) = wants.max_by_key(|(_, creator)| creator.priority)?;
        creator.arrangement.changer.as_ref()
    }
}
