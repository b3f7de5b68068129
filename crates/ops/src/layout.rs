//! What an op asks of layouts: those that it wants for its operands and its result, and how one
//! passes back through it.

use tuck_ir::{Type, View};

use crate::{IndexMap, Meaning};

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

/// Whether an operand holds one element for each index of one axis of a larger result.
fn is_bias(operand: &Type, result: &Type) -> bool {
    operand.shape.iter().filter(|&&extent| extent > 1).count() == 1
        && operand.elements() < result.elements()
}

impl Meaning {
    /// What each part of this step reads of its own operands, even where the step may not be split.
    pub fn local_index_map(&self) -> IndexMap {
        match (&self.kernel, self.primitive()) {
            (Some(kernel), _) => kernel.index_map(&self.operands, &self.result),
            (None, Some(primitive)) => {
                primitive.semantics().index_map(&self.operands, &self.result)
            }
            (None, None) => self.index_map.clone(),
        }
    }

    /// The layouts that the op wants for an operand.
    pub fn creators(&self, operand: usize) -> Vec<Creator> {
        if let Some(declared) = &self.layouts {
            return declared
                .creators
                .iter()
                .filter(|entry| entry.0 == operand)
                .map(|entry| entry.1.clone())
                .collect();
        }
        let data = || self.operands.iter().position(|ty| ty.shape == self.result.shape);
        Vec::from_iter(match &self.kernel {
            Some(_) if self.accumulates() => Some(Creator::new(Pattern::Readers, 0)),
            Some(_) if is_bias(&self.operands[operand], &self.result) => {
                data().map(|data| Creator::new(Pattern::Like(data), 0))
            }
            Some(_) => None,
            None => self
                .primitive()
                .and_then(|primitive| primitive.semantics().creator(&self.operands, operand)),
        })
    }

    /// How a layout of the result passes back to an operand, unless that is a dead end.
    pub fn unwinding(&self, operand: usize) -> Option<Unwinding> {
        let ty = &self.operands[operand];
        if let Some(declared) = &self.layouts {
            return declared.unwinds.contains(&operand).then_some(Unwinding::Same);
        }
        if self.is_view() {
            let view = self.view(&View::dense(&ty.shape))?;
            let is_same = view.is_dense() && view.elements() == ty.elements();
            return Some(if is_same { Unwinding::Same } else { Unwinding::Selects(view) });
        }
        if let Some(region) = self.held(operand) {
            return Some(Unwinding::Fills(View::dense(&self.result.shape).region(&region)));
        }
        let is_parallel = self.kernel.is_some() && !self.accumulates() || !self.reads(operand);
        (is_parallel && ty.elements() == self.result.elements()).then_some(Unwinding::Same)
    }
}
