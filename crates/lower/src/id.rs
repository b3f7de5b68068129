//! Typed positions, so that one kind of thing can't index the table of another.

/// Declares the key of a [`TiVec`](typed_index_collections::TiVec).
macro_rules! typed_id {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $visibility struct $name(usize);

        impl From<usize> for $name {
            fn from(position: usize) -> Self {
                Self(position)
            }
        }

        impl From<$name> for usize {
            fn from($name(position): $name) -> Self {
                position
            }
        }
    };
}

pub(crate) use typed_id;
