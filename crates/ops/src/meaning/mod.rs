//! An op applied to operand types: the answers to everything that a pass may ask.
//!
//! This file says what the op is. The other questions are grouped by who asks them: the in-place
//! pass about `variants` and `bands`, lowering about `layouts` and `transfers`, and sharding about `replicas`.

mod bands;
mod layouts;
mod replicas;
mod transfers;
mod variants;

use std::sync::Arc;

pub(crate) use bands::MAX_BANDS;
pub use bands::{Band, BandRead};
pub use replicas::ShardingIndices;
use tuck_ir::{Graph, Op, OpKind, Region, Type, Variant};

use crate::{Chain, DeclaredLayouts, Derivation, IndexMap, Kernel, Primitive, TargetKernel};

/// What an op is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// A parameter or a constant.
    Source,
    /// A primitive, with its attributes.
    Primitive(Primitive),
    /// A graph whose parameters are the operands, and whose one output is the result.
    Body(Arc<Graph>),
    /// Only what it declares is known.
    Opaque,
    /// A result of the function that the op names, which is planned on its own.
    Call,
}

/// A variant that an op offers. A `Holds` names just one operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// The variant.
    pub variant: Variant,
    /// Its priority, where the op declares one.
    pub priority: Option<i64>,
    /// Whether it runs nothing, although it counts as a write.
    pub is_idle: bool,
}

/// What an op means on operands of given types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meaning {
    /// The op, in normal form.
    pub op: Op,
    /// The operands' types.
    pub operands: Vec<Type>,
    /// The result's type.
    pub result: Type,
    /// What the op is made of. A piece is defined by the op that computes just that piece.
    pub definition: Definition,
    /// The op as one fused kernel, if it is one and tuck's own loops run it.
    pub kernel: Option<Kernel>,
    /// What the target's own code needs, if that runs the op instead.
    pub target_kernel: Option<Box<TargetKernel>>,
    /// The op as a chain of stages, if it is no kernel but is still one step.
    pub chain: Option<Arc<Chain>>,
    /// What each part of the work reads.
    pub index_map: IndexMap,
    /// The arithmetic operations that it takes.
    pub flops: u64,
    /// How many primitives it expands to.
    pub size: usize,
    /// How many results a call has, of which this is one. It is 0 for an op that only has a side
    /// effect.
    pub outputs: usize,
    /// Whether no pass may replace it by its body, or by its value.
    pub is_pinned: bool,
    /// The variants that it declares, unless they follow from its definition.
    pub variants: Option<Vec<Proposal>>,
    /// The layouts that it declares, unless they follow from its definition.
    pub layouts: Option<Box<DeclaredLayouts>>,
    /// For a piece, how it follows from its whole.
    pub derivation: Option<Arc<Derivation>>,
    /// Where each operand lies in the result, if the result contains them.
    pub(crate) held: Vec<Region>,
    /// For a piece, its [`Meaning::local_op`].
    pub(crate) op_of_piece: Option<Op>,
}

impl Meaning {
    /// The safe answers, for a definition that says no more.
    pub(crate) fn plain(op: Op, operands: &[Type], result: Type, definition: Definition) -> Self {
        let index_map = IndexMap::opaque(operands, &result);
        Self {
            op,
            operands: operands.into(),
            result,
            definition,
            kernel: None,
            chain: None,
            target_kernel: None,
            index_map,
            flops: 0,
            size: 1,
            outputs: 1,
            is_pinned: false,
            variants: None,
            layouts: None,
            derivation: None,
            held: Vec::new(),
            op_of_piece: None,
        }
    }

    /// The meaning of a parameter or a constant.
    pub(crate) fn source(op: &Op, ty: &Type) -> Self {
        Self::plain(op.clone(), &[], ty.clone(), Definition::Source)
    }

    /// The op itself, or for a piece of a primitive, the primitive that computes just that piece.
    pub fn local_op(&self) -> &Op {
        self.op_of_piece.as_ref().unwrap_or(&self.op)
    }

    /// The primitive, if the op is one. Attributes that are bounded have their values at the bound.
    pub fn primitive(&self) -> Option<&Primitive> {
        match &self.definition {
            Definition::Primitive(primitive) => Some(primitive),
            _ => None,
        }
    }

    /// The body, if the op has one.
    pub fn body(&self) -> Option<&Graph> {
        match &self.definition {
            Definition::Body(body) => Some(body),
            _ => None,
        }
    }

    /// The body, if it is not one step and so must be written out before the op is planned.
    pub fn inlined(&self) -> Option<&Graph> {
        let is_one_step =
            self.kernel.is_some() || self.chain.is_some() || self.target_kernel.is_some();
        self.body().filter(|_| !is_one_step)
    }

    /// Whether tuck has no way to compute the op by itself.
    pub fn is_opaque(&self) -> bool {
        matches!(self.definition, Definition::Opaque)
    }

    /// Whether the op's result follows from its operands alone, by work that tuck can do at any
    /// time.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.definition, Definition::Opaque | Definition::Call)
            && !self.is_pinned
            && (self.collective().is_none() || self.takes_shard())
            && self.exchange().is_none()
            && self.moves_to().is_none()
            && !self.primitive().is_some_and(Primitive::has_effects)
    }

    /// Whether the op reads this operand's elements, and doesn't just take its type or its storage.
    pub fn reads(&self, operand: usize) -> bool {
        self.primitive().is_none_or(|primitive| primitive.semantics().reads(operand))
    }

    /// Whether the op makes, takes or reassembles pieces, so that its elements remain those of
    /// another value.
    pub fn is_part(&self) -> bool {
        matches!(self.op.kind(), OpKind::Piece(_))
            || matches!(self.primitive(), Some(Primitive::Cut(_) | Primitive::Join(_)))
    }

    /// Whether the op sums products into its result, as a matmul or a conv does.
    pub fn accumulates(&self) -> bool {
        match &self.chain {
            Some(chain) => chain.stages.iter().any(|stage| stage.meaning.accumulates()),
            None => self.kernel.as_ref().is_some_and(|kernel| kernel.head().is_some()),
        }
    }
}
