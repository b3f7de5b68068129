//! What an op declares about layouts, once it has been read.

use tuck_ir::Site;

use crate::code::Code;

/// How a declared layout divides a tensor among tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Division {
    /// As the operand at this position is divided.
    Like(usize),
    /// Into boxes, along these axes.
    Split(Code),
    /// Into runs that are multiples of this many elements.
    Grain(Code),
    /// Into one equal run for each of these tiles.
    Tiles(Code),
}

/// A declared layout, and when it applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LayoutRule {
    /// The mapping that declares it.
    pub site: Site,
    /// Its condition.
    pub when: Option<Code>,
    /// How it divides the storage.
    pub division: Division,
    /// The shape that `order` permutes.
    pub shape: Option<Code>,
    /// The order of the storage's axes.
    pub order: Option<Code>,
    /// What each tile's part is padded to a multiple of.
    pub pad_to: Option<Code>,
}

impl LayoutRule {
    fn codes(&self) -> impl Iterator<Item = &Code> {
        let division = match &self.division {
            Division::Like(_) => None,
            Division::Split(code) | Division::Grain(code) | Division::Tiles(code) => Some(code),
        };
        [&self.when, &self.shape, &self.order, &self.pad_to].into_iter().flatten().chain(division)
    }
}

/// An operand that inherits the layout that is wanted for the op's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnwindRule {
    /// The operand's position.
    pub input: usize,
    /// The condition under which it does.
    pub when: Option<Code>,
}

/// A layout that is wanted for an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Want {
    /// The operand.
    pub input: usize,
    /// The layout.
    pub layout: LayoutRule,
    /// Its priority.
    pub priority: Option<Code>,
    /// The operands that must have their layouts first.
    pub needs: Vec<usize>,
}

/// A temporary tensor that an operand is copied into before the op reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StagingRule {
    /// The operand that is copied through it.
    pub input: usize,
    /// Its layout.
    pub layout: LayoutRule,
    /// When it is skipped, which reads [`StagingRule::RUN`].
    pub unless: Option<Code>,
}

impl StagingRule {
    /// The name of the length of the runs that the operand's last axis is stored in.
    pub const RUN: &str = "run";
}

/// All that an op declares about layouts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpLayouts {
    /// What it wants for its operands.
    pub wants: Vec<Want>,
    /// The operands that inherit a layout from the result.
    pub unwinds: Vec<UnwindRule>,
    /// The layouts of its result, of which the first that applies is taken.
    pub result: Vec<LayoutRule>,
    /// Its temporary.
    pub staging: Option<StagingRule>,
}

impl OpLayouts {
    /// Every expression that reads only the op's inputs and attributes.
    pub fn codes(&self) -> impl Iterator<Item = &Code> {
        let wanted = self.wants.iter().map(|want| &want.layout);
        let staged = self.staging.iter().map(|staging| &staging.layout);
        let in_layouts = wanted.chain(&self.result).chain(staged).flat_map(LayoutRule::codes);
        let priorities = self.wants.iter().flat_map(|want| &want.priority);
        let conditions = self.unwinds.iter().flat_map(|unwind| &unwind.when);
        in_layouts.chain(priorities).chain(conditions)
    }
}
