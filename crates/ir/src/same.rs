//! Comparing shared data by its address first.
//!
//! After an edit, each stage of a model is compared with the one from before. They share most of
//! their names and shapes, and comparing addresses spares reading those from all over the heap. `Arc`
//! does that itself, but not for a slice or a string.

use std::sync::Arc;

/// Whether two shared values are equal.
#[inline]
pub(crate) fn same<T: Eq + ?Sized>(a: &Arc<T>, b: &Arc<T>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}
