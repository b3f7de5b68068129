//! How much the generated loops may keep on the stack.

/// What products take with their usual tiles, and a little for their callers.
const BYTES_FOR_TILES: usize = 20 << 10;

/// What the stack has room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StackRoom {
    /// Tiles of a product, which are several times faster on a processor with vectors and caches.
    Tiles,
    /// Little more than the loops' indices.
    Scalars,
}

impl StackRoom {
    /// The room in a target's `stack`. One that gives none has plenty.
    pub(crate) fn of(stack: Option<usize>) -> Self {
        if stack.is_some_and(|bytes| bytes < BYTES_FOR_TILES) { Self::Scalars } else { Self::Tiles }
    }

    /// The macros `TILE` and `COLUMNS`, which size what is on the stack.
    pub(crate) fn macros(self) -> &'static str {
        match self {
            Self::Tiles => include_str!("support/tiles.c"),
            Self::Scalars => "#define TILE 4\n#define COLUMNS(type) 8\n",
        }
    }
}
