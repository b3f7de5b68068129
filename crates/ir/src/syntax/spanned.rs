//! Places in a text.

use std::ops::Deref;

use crate::Span;

/// Something with its place in the text.
///
/// The place takes no part in equality. So an edit that only moves text leaves equal trees, and
/// nothing that was computed from them need run again.
#[derive(Clone, Debug, Eq)]
pub struct Spanned<T> {
    /// The thing.
    pub item: T,
    /// Its place.
    pub span: Span,
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.item == other.item
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}
