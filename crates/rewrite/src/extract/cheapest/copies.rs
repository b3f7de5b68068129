//! Foreseeing the copies that the formats of kernels will force.
//!
//! A transpose is free as a view, until a kernel wants its result dense. So a reader doesn't just
//! need a class: it may need it with certain strides. A view passes that need on to its operand, and
//! the first op that is no view either meets it or pays for a copy.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tuck_ir::{OpKind, View};

use crate::extract::choices::{Choices, Form, FormCost};
use crate::ids::ClassId;

/// That a class must be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Need {
    pub(super) class: ClassId,
    /// The strides that it must be had with, unless any will do.
    pub(super) strides: Option<Strides>,
}

/// The position of a view among those that have been wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Strides(usize);

/// How a form gives its result with the strides that are wanted.
pub(super) enum Supply {
    Directly,
    IfOperandHas(Need),
    ByCopy,
}

pub(super) struct Copies<'s, 'a> {
    choices: &'s Choices<'a>,
    /// Without kernels, strides are all left to `inplace`.
    has_kernels: bool,
    wanted: IndexSet<View, FxBuildHasher>,
}

impl<'s, 'a> Copies<'s, 'a> {
    pub(super) fn new(choices: &'s Choices<'a>) -> Self {
        Self { choices, has_kernels: choices.has_kernels(), wanted: IndexSet::default() }
    }

    /// What the outputs and the side effects need.
    pub(super) fn needs_of_roots(&mut self) -> Vec<Need> {
        let Choices { classes, roots, .. } = self.choices;
        let mut needs: Vec<_> = roots.iter().map(|&class| Need { class, strides: None }).collect();
        // An output is row-major.
        if self.has_kernels {
            for &class in roots {
                let shape = &classes[class].forms.raw[0].meaning.result.shape;
                needs.push(self.need(class, View::dense(shape)));
            }
        }
        needs
    }

    /// What a form costs. A conversion that forces no copy still slows its readers down, so of two
    /// selections with equal work, the one with fewer is cheaper.
    pub(super) fn cost_of(&self, form: &Form) -> FormCost {
        let mut cost = form.cost;
        if self.has_kernels && form.meaning.is_view() {
            let view = form.meaning.view(&View::dense(&form.meaning.operands[0].shape));
            if view.is_some_and(|view| !view.repeats() && !is_in_row_order(&view)) {
                cost += FormCost::of_conversion();
            }
        }
        cost
    }

    /// Adds what a form needs of its operands.
    pub(super) fn add_needs_of(&mut self, form: &Form, needs: &mut Vec<Need>) {
        for (position, &class) in form.operands.iter().enumerate() {
            needs.push(Need { class, strides: None });
            if let Some(format) = form.meaning.operand_format(position) {
                needs.push(self.need(class, format.view.clone()));
            }
        }
    }

    pub(super) fn supply(&mut self, form: &Form, Strides(wanted): Strides) -> Supply {
        let meaning = &form.meaning;
        let wanted = self.wanted[wanted].clone();
        let directly_if = |holds| if holds { Supply::Directly } else { Supply::ByCopy };
        if let Some(format) = meaning.result_format() {
            return directly_if(format.has_strides_of(&wanted));
        }
        if *meaning.op.kind() == OpKind::Input {
            return directly_if(wanted.is_dense());
        }
        // An op that will be written out may hide a transpose. Its body is another form of its
        // class, which is priced truly.
        if meaning.inlined().is_some() {
            return Supply::ByCopy;
        }

        if meaning.is_view() {
            let dense = View::dense(&meaning.operands[0].shape);
            let suits =
                |operand: &View| meaning.view(operand).is_some_and(|it| it.axes() == wanted.axes());
            let operand = meaning.operand_view(&wanted).or_else(|| Some(dense).filter(suits));
            return match operand {
                Some(operand) => Supply::IfOperandHas(self.need(form.operands[0], operand)),
                None => Supply::ByCopy,
            };
        }
        // tuck's own loops leave gaps for nothing, but to write the axes in another order than they
        // are read in is as dear as a copy.
        if is_in_row_order(&wanted) {
            return Supply::Directly;
        }
        let maps = meaning.kernel.as_ref().is_some_and(|it| it.head().is_none() && !it.reduces());
        match meaning.operands.iter().position(|operand| operand.shape == meaning.result.shape) {
            Some(position) if maps => {
                Supply::IfOperandHas(self.need(form.operands[position], wanted))
            }
            _ => Supply::ByCopy,
        }
    }

    fn need(&mut self, class: ClassId, view: View) -> Need {
        let (position, _) = self.wanted.insert_full(view);
        Need { class, strides: Some(Strides(position)) }
    }
}

/// Whether each axis lies within the one before it.
fn is_in_row_order(view: &View) -> bool {
    let long_axes = view.axes().iter().filter(|&&(extent, _)| extent > 1);
    long_axes.rev().is_sorted_by_key(|&(_, stride)| stride.abs())
}
