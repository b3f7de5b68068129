//! Foreseeing the copies that the formats of kernels will force.
//!
//! A transpose is free as a view, until a kernel wants its result dense. So a reader doesn't just
//! need a class: it may need it with certain strides. A view passes that need on to its operand, and
//! the first op that is no view either meets it or pays for a copy. An elementwise op can leave
//! any gaps, but to change the order of the axes is as dear for it as a copy. So it passes on the
//! need for that order.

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

/// The position of a [`Wanted`] among those that there have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Strides(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Wanted {
    view: View,
    /// Whether just these strides will do, and not any with the axes in the same order.
    is_exact: bool,
}

impl Wanted {
    fn exactly(view: View) -> Self {
        Self { view, is_exact: true }
    }

    fn is_met_by(&self, view: &View) -> bool {
        if self.is_exact {
            view.axes() == self.view.axes()
        } else {
            have_one_order(view, &self.view)
        }
    }
}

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
    wanted: IndexSet<Wanted, FxBuildHasher>,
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
                needs.push(self.need(class, Wanted::exactly(View::dense(shape))));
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
            if view.is_some_and(|view| !is_in_row_order(&view)) {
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
                needs.push(self.need(class, Wanted::exactly(format.view.clone())));
            }
        }
    }

    pub(super) fn supply(&mut self, form: &Form, Strides(wanted): Strides) -> Supply {
        let meaning = &form.meaning;
        let wanted = self.wanted[wanted].clone();
        let directly_if = |holds| if holds { Supply::Directly } else { Supply::ByCopy };
        if let Some(format) = meaning.result_format() {
            return directly_if(wanted.is_met_by(&format.view));
        }
        if *meaning.op.kind() == OpKind::Input {
            return directly_if(wanted.is_met_by(&View::dense(&meaning.result.shape)));
        }
        // An op that will be written out may hide a transpose. Its body is another form of its
        // class, which is priced truly.
        if meaning.inlined().is_some() {
            return Supply::ByCopy;
        }

        if meaning.is_view() {
            let dense = View::dense(&meaning.operands[0].shape);
            let suits =
                |operand: &View| meaning.view(operand).is_some_and(|it| wanted.is_met_by(&it));
            let operand = meaning.operand_view(&wanted.view).or_else(|| Some(dense).filter(suits));
            let Some(view) = operand else { return Supply::ByCopy };
            return Supply::IfOperandHas(self.need(form.operands[0], Wanted { view, ..wanted }));
        }

        let maps = meaning.kernel.as_ref().is_some_and(|it| it.head().is_none() && !it.reduces());
        match meaning.operands.iter().position(|operand| operand.shape == meaning.result.shape) {
            Some(position) if maps => {
                let order = Wanted { is_exact: false, ..wanted };
                Supply::IfOperandHas(self.need(form.operands[position], order))
            }
            _ => directly_if(is_in_row_order(&wanted.view)),
        }
    }

    fn need(&mut self, class: ClassId, wanted: Wanted) -> Need {
        let (position, _) = self.wanted.insert_full(wanted);
        Need { class, strides: Some(Strides(position)) }
    }
}

/// Whether each axis lies within the one before it.
fn is_in_row_order(view: &View) -> bool {
    have_one_order(view, &View::dense(&view.shape()))
}

/// Whether two views of one shape nest their axes alike. An axis with no stride may lie anywhere.
fn have_one_order(a: &View, b: &View) -> bool {
    let pairs = a.axes().iter().zip(b.axes()).map(|(&(_, a), &(_, b))| (a.abs(), b.abs()));
    let mut strides: Vec<_> = pairs.filter(|&(a, b)| a != 0 && b != 0).collect();
    strides.sort_unstable();
    strides.is_sorted_by_key(|&(_, b)| b)
}
