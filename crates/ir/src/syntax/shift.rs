//! Moving a tree to where its text now lies.

use super::{
    Binding, Block, Call, Each, ExprKind, Notes, Parameter, PlaceNote, Spanned, Statement,
    VariantNote,
};
use crate::{Name, Span, Type};

/// Something that holds spans. Each pattern here names every field, so that a new one can't be
/// overlooked.
pub(super) trait Shift {
    /// Adds `by` to every offset.
    fn shift(&mut self, _by: isize) {}
}

impl Shift for () {}
impl Shift for Name {}
impl Shift for Type {}

impl Shift for Span {
    fn shift(&mut self, by: isize) {
        *self = self.start.wrapping_add_signed(by)..self.end.wrapping_add_signed(by);
    }
}

impl<T: Shift> Shift for Spanned<T> {
    fn shift(&mut self, by: isize) {
        self.item.shift(by);
        self.span.shift(by);
    }
}

impl Shift for Binding {
    fn shift(&mut self, by: isize) {
        let Self { names, value } = self;
        names.shift(by);
        value.shift(by);
    }
}

impl<T: Shift> Shift for [T] {
    fn shift(&mut self, by: isize) {
        for item in self {
            item.shift(by);
        }
    }
}

impl<T: Shift> Shift for Vec<T> {
    fn shift(&mut self, by: isize) {
        self.as_mut_slice().shift(by);
    }
}

impl<T: Shift> Shift for Option<T> {
    fn shift(&mut self, by: isize) {
        self.as_mut_slice().shift(by);
    }
}

impl<T: Shift> Shift for Box<T> {
    fn shift(&mut self, by: isize) {
        T::shift(self, by);
    }
}

impl<A: Shift, B: Shift> Shift for (A, B) {
    fn shift(&mut self, by: isize) {
        let (first, second) = self;
        first.shift(by);
        second.shift(by);
    }
}

/// Shifts each of some variables.
macro_rules! shift {
    ($by:ident: $($part:ident),+) => {{ $($part.shift($by);)+ }};
}

impl Shift for Statement {
    fn shift(&mut self, by: isize) {
        let Self { extent, whole, names, ty, value, notes } = self;
        shift!(by: extent, whole, names, ty, value, notes);
    }
}

impl Shift for Parameter {
    fn shift(&mut self, by: isize) {
        let Self { name, notes, kind: _, ty: _ } = self;
        shift!(by: name, notes);
    }
}

impl Shift for Notes {
    fn shift(&mut self, by: isize) {
        let Self {
            variant,
            place,
            after,
            within,
            is_merged: _,
            is_remote: _,
            placement: _,
            sources: _,
            by: _,
        } = self;
        shift!(by: variant, place, after, within);
    }
}

impl Shift for VariantNote {
    fn shift(&mut self, by: isize) {
        let Self { word, operands, overlap: _ } = self;
        shift!(by: word, operands);
    }
}

impl Shift for PlaceNote {
    fn shift(&mut self, by: isize) {
        let Self { anchor, offset: _, strides: _ } = self;
        anchor.shift(by);
    }
}

impl Shift for ExprKind {
    fn shift(&mut self, by: isize) {
        match self {
            Self::Name(_) | Self::Rest(_) | Self::Literal(_) | Self::Tensor(_) => {}
            Self::List(items) => items.shift(by),
            Self::Each(each) => {
                let Each { item, list, filter, variable: _ } = &mut **each;
                shift!(by: item, list, filter);
            }
            Self::Call(Call { name, operands, attributes }) => {
                shift!(by: name, operands, attributes)
            }
            Self::Negate(operand) => operand.shift(by),
            Self::Infix(_, pair) | Self::Index(pair) => pair.shift(by),
            Self::Slice(list, bounds) => shift!(by: list, bounds),
            Self::If(parts) => parts.shift(by),
            Self::Fused(block) => {
                let Block { bindings, result } = &mut **block;
                shift!(by: bindings, result);
            }
            Self::Piece(whole, _, operands) => shift!(by: whole, operands),
        }
    }
}
