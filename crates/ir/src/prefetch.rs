//! Bringing shared values into the processor's cache, before they are cloned.
//!
//! Cloning an `Arc` raises its count atomically, and so waits for each cache miss in turn. Plain
//! reads wait for many at once.

use std::hint::black_box;
use std::sync::Arc;

pub(crate) fn prefetch<'a, T: ?Sized + 'a>(shared: impl Iterator<Item = &'a Arc<T>>) {
    black_box(shared.map(Arc::strong_count).max());
}
