//! Typed positions, so that one kind of thing can't index the table of another.

/// Declares keys for a [`TiVec`](typed_index_collections::TiVec), each as `struct Name;`.
#[macro_export]
macro_rules! typed_id {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $visibility struct $name(u32);

        impl From<usize> for $name {
            #[inline]
            fn from(position: usize) -> Self {
                // The `Limit`s keep every table far below 2^32 entries.
                Self(position as u32)
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from($name(position): $name) -> Self {
                position as usize
            }
        }
    )*};
}
