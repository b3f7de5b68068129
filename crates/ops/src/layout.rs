//! What an op asks of layouts: those that it wants for its operands and its result, and how one
//! passes back through it.

use tuck_ir::View;

/// A rule that deals a tensor's elements out to tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each part of an operand lies on a tile whose part of the result reads it.
    Readers,
    /// Each element lies with its match in this operand, against which the tensor may be broadcast.
    Like(usize),
    /// In even boxes, cut along these axes only.
    Boxes(Vec<usize>),
    /// In runs that are multiples of this many elements, from the first tile on.
    Grains(usize),
    /// In as many equal runs as there are tiles here, each on its tile.
    Tiles(Vec<usize>),
}

/// How storage differs from the tensor that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewChanger {
    /// The tensor's row-major positions, in the shape and order of the storage.
    pub stored: View,
    /// Each tile's part is padded to a multiple of this many elements.
    pub multiple: usize,
}

/// A layout, before the machine is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrangement {
    /// How the storage is divided.
    pub pattern: Pattern,
    /// How that storage is permuted or padded, if it is.
    pub changer: Option<ViewChanger>,
}

impl From<Pattern> for Arrangement {
    fn from(pattern: Pattern) -> Self {
        Self { pattern, changer: None }
    }
}

/// An op's offer to lay out one of its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Creator {
    /// The layout.
    pub arrangement: Arrangement,
    /// Higher priorities come first.
    pub priority: i64,
    /// The operands that must have their layouts first.
    pub needs: Vec<usize>,
}

impl Creator {
    pub(crate) fn new(pattern: Pattern, priority: i64) -> Self {
        let needs = if let Pattern::Like(operand) = pattern { vec![operand] } else { Vec::new() };
        Self { arrangement: pattern.into(), priority, needs }
    }
}

/// A temporary that an op copies an operand through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staging {
    /// The operand.
    pub operand: usize,
    /// The temporary's layout.
    pub arrangement: Arrangement,
    /// It is skipped if the operand's last axis is already grouped in runs of one of these lengths.
    pub skipped_for: Vec<usize>,
}

/// What a YAML op says about layouts, with its conditions worked out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeclaredLayouts {
    /// The layouts that it wants, each with its operand.
    pub creators: Vec<(usize, Creator)>,
    /// The operands that take the layout of its result, element for element.
    pub unwinds: Vec<usize>,
    /// The layout of its result.
    pub result: Option<Arrangement>,
    /// Its temporary.
    pub staging: Option<Staging>,
}

/// How the elements of an operand match those of the result. Positions are row-major.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unwinding {
    /// Each position matches itself.
    Same,
    /// The result is these positions of the operand.
    Selects(View),
    /// The operand is these positions of the result.
    Fills(View),
}
