//! Chains, as the computations of their stages.
//!
//! A link lies nowhere. So that a stage can be described like any step, its link gets a
//! **stand-in**: a dense place of the link's shape. A back end may take extents and strides from
//! that, but neither its address nor its element type, which are the result's.

use tuck_ir::{DType, Diagnostic, Type, Variant, View};
use tuck_ops::{Chain, ChainKind, Checked, Meaning, Stage, StageSource};

use crate::computation::{Computation, describe};
use crate::placed::Placed;

/// A chain on places. The softmax of an attention needs no description beyond its kind.
pub struct PlacedChain<'a, P> {
    /// How the stages fit together.
    pub kind: ChainKind,
    /// The first stage. Its result is a stand-in.
    pub producer: PlacedStage<'a, P>,
    /// The last stage. Its data is a stand-in.
    pub consumer: PlacedStage<'a, P>,
}

/// A stage on places.
pub struct PlacedStage<'a, P> {
    meaning: &'a Meaning,
    operands: Vec<P>,
    /// Where it writes.
    pub result: P,
}

impl<'a, P: Placed> PlacedChain<'a, P> {
    pub(crate) fn new(chain: &'a Chain, operands: &[P], result: &P) -> Self {
        let dense = View::dense(&chain.producer().meaning.result.shape);
        let link = result.with_axes(dense.axes().iter().copied());
        let place = |source: &StageSource| match *source {
            StageSource::Operand(position) => operands[position].clone(),
            StageSource::Link => link.clone(),
        };
        let placed = |stage: &'a Stage, result: &P| PlacedStage {
            meaning: &stage.meaning,
            operands: stage.sources.iter().map(place).collect(),
            result: result.clone(),
        };
        Self {
            kind: chain.kind,
            producer: placed(chain.producer(), &link),
            consumer: placed(chain.consumer(), result),
        }
    }

    /// The element type of what the producer makes. A back end holds it as f32, but must round it
    /// to this type first: that is where a masked score of f16 becomes `-inf`.
    pub fn link_dtype(&self) -> DType {
        self.producer.meaning.result.dtype
    }

    /// The type of what the producer makes.
    pub fn link_type(&self) -> &Type {
        &self.producer.meaning.result
    }

    /// The error for stages that don't suit the chain's kind.
    pub fn malformed(&self) -> Diagnostic {
        Diagnostic::bug(format!("a chain has the wrong stages for {:?}", self.kind))
    }
}

impl<P: Placed> PlacedStage<'_, P> {
    /// What the stage would compute on its own: a map, a product or a pool.
    pub fn computation(&self) -> Checked<Computation<'_, P>> {
        let mut described = describe(self.meaning, &Variant::Fresh, &self.operands, &self.result)?;
        described.pop().ok_or_else(|| Diagnostic::bug("a stage of a chain is empty"))
    }
}
