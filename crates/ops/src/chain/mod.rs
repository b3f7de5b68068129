//! Chains: fused ops of several **stages**, each of which would be a step on its own.
//!
//! Each stage but the last hands its result to the next, and to nothing else. That value is a
//! **link**. A back end makes a link a block at a time in its own scratch, and uses each block up
//! before it makes the next. So a link takes no room in the arena, and none of its elements is
//! computed twice. The first stage is the **producer**, and the last is the **consumer**:
//!
//! ```text
//! fused { max_pool(relu(conv(x, w)), kernel_shape=[2, 2]) }
//!         └─consumer─┘ └──producer──┘
//! ```
//!
//! A stage is an ordinary [`Meaning`], so a chain's index map and its pieces follow from those of
//! its stages.
//!
//! - `stages` divides a body into stages, with `softmax` for the middle one of an attention.
//! - `kind` says which stages a back end can run as a chain.
//! - `cuts` composes the stages' index maps, and restricts a chain to a piece.
//! - `find` and `join` make chains out of the nodes of a graph, with `heads` for grouped attention.

mod cuts;
mod find;
mod heads;
mod join;
mod kind;
mod softmax;
mod stages;

pub use find::ChainFinder;
pub use join::{JoinedChain, join_chain};
pub use kind::ChainKind;
pub use softmax::SoftmaxGuard;

use crate::Meaning;

/// A fused op of several stages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// How its stages fit together.
    pub kind: ChainKind,
    /// The producer, the softmax if this is an attention, and the consumer.
    pub stages: Vec<Stage>,
}

/// One stage of a chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    /// It is one kernel, or a pool.
    pub meaning: Meaning,
    /// Where each of its operands comes from.
    pub sources: Vec<StageSource>,
}

/// What an operand of a stage is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageSource {
    /// This operand of the chain, which no other stage reads.
    Operand(usize),
    /// The result of the stage before.
    Link,
}

impl Chain {
    /// The first stage.
    pub fn producer(&self) -> &Stage {
        &self.stages[0]
    }

    /// The last stage.
    pub fn consumer(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    /// The operand that holds an attention's queries. A row of the result is written only when the
    /// same row of that operand has been read for the last time.
    pub(crate) fn queries(&self) -> Option<usize> {
        let ChainKind::Attention(_) = self.kind else { return None };
        let producer = self.producer();
        match producer.sources[producer.meaning.data_operand()?] {
            StageSource::Operand(position) => Some(position),
            StageSource::Link => None,
        }
    }
}

impl Stage {
    /// The position of the link among the stage's operands. The producer has none.
    pub fn link(&self) -> Option<usize> {
        self.sources.iter().position(|&source| source == StageSource::Link)
    }
}
