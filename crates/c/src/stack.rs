//! How much the generated loops may keep on the stack.

use crate::EmitOptions;

/// What products take with their usual tiles, and a little for their callers.
const BYTES_FOR_TILES: usize = 20 << 10;
/// The same with the widest vectors, whose tiles are larger.
const BYTES_FOR_VECTORS: usize = 96 << 10;

/// What the stack has room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StackRoom {
    /// The tiles of loops that are written in vectors, on a target that has those.
    Vectors,
    /// Tiles of a product, which are several times faster on a processor with caches.
    Tiles,
    /// Little more than the loops' indices.
    Scalars,
}

impl StackRoom {
    /// The room in a target's `stack`. One that gives none has plenty.
    pub(crate) fn of(options: &EmitOptions) -> Self {
        match options.stack.unwrap_or(usize::MAX) {
            BYTES_FOR_VECTORS.. if options.has_vectors => Self::Vectors,
            BYTES_FOR_TILES.. => Self::Tiles,
            _ => Self::Scalars,
        }
    }

    /// The macros `TILE` and `COLUMNS`, which size what is on the stack, and those of vectors.
    pub(crate) fn macros(self) -> &'static str {
        match self {
            Self::Vectors => {
                concat!(include_str!("support/vectors/macros.c"), include_str!("support/tiles.c"))
            }
            Self::Tiles => include_str!("support/tiles.c"),
            Self::Scalars => "#define TILE 4\n#define COLUMNS(type) 8\n",
        }
    }
}
