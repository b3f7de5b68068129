//! Where a value came from: the values of the source that it stands for, and what made it.

use std::fmt;
use std::sync::Arc;

use crate::same::same;
use crate::{Name, Placement};

/// Where a value came from. The default is a value that the user wrote.
#[derive(Clone, Debug, Default, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "equality is that of the fields")]
pub struct Origin {
    /// The source values that it stands for, besides the one of its own name.
    pub sources: Arc<[Name]>,
    /// What made it, unless the user wrote it.
    pub by: Option<Provenance>,
    /// Where the program asks for it to lie. What is made in its stead inherits this.
    pub placement: Option<Placement>,
}

impl PartialEq for Origin {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let Self { sources, by, placement } = self;
        same(sources, &other.sources) && *by == other.by && *placement == other.placement
    }
}

impl Origin {
    /// A value that stands for no source value, and that may lie anywhere.
    pub fn made_by(provenance: Provenance) -> Self {
        Self { by: Some(provenance), ..Self::default() }
    }

    /// The origin of a value that replaces this one, under the same name.
    pub fn remade_by(&self, provenance: Provenance) -> Self {
        Self { by: Some(provenance), ..self.clone() }
    }

    /// The same origin, with this placement.
    pub fn placed(self, placement: Option<Placement>) -> Self {
        Self { placement, ..self }
    }
}

/// What made a value. The text of a graph gives it after `by`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Provenance {
    /// Constant folding.
    Fold,
    /// Fusion.
    Fuse,
    /// `narrow`, which computes a slice on its own.
    Narrow,
    /// Extraction from the e-graph, which found that several values of the source are equal.
    Sharing,
    /// `fit`, which computes a value in pieces.
    Split,
    /// `fit`, which computes a value a second time so as not to keep it.
    Recompute,
    /// `fit`, which moves a value to or from remote memory.
    Offload,
    /// The sharding of weights over replicas.
    Shard,
    /// The loss that training adds.
    Loss,
    /// Differentiation.
    Autodiff,
    /// The optimiser that training adds.
    Optimiser,
    /// Planning, which copies an update from the arena into its weight.
    Update,
    /// Lowering, which adds steps that are no part of the model's code.
    Lower,
    /// Something that has a name of its own: a rule, a custom engine, or an op or a function whose
    /// body was written out. No pass treats such a value specially, whatever the name is.
    Named(Name),
}

/// The word for each provenance that is built in.
static KEYWORDS: [(Provenance, &str); 13] = [
    (Provenance::Fold, "fold"),
    (Provenance::Fuse, "fuse"),
    (Provenance::Narrow, "narrow"),
    (Provenance::Sharing, "sharing"),
    (Provenance::Split, "split"),
    (Provenance::Recompute, "recompute"),
    (Provenance::Offload, "offload"),
    (Provenance::Shard, "shard"),
    (Provenance::Loss, "loss"),
    (Provenance::Autodiff, "autodiff"),
    (Provenance::Optimiser, "optimiser"),
    (Provenance::Update, "update"),
    (Provenance::Lower, "lower"),
];

impl Provenance {
    /// The built-in provenance that has this word, if there is one.
    pub fn from_keyword(word: &str) -> Option<Self> {
        let (provenance, _) = KEYWORDS.iter().find(|(_, keyword)| *keyword == word)?;
        Some(provenance.clone())
    }

    /// Its word, or its name.
    pub fn as_str(&self) -> &str {
        if let Self::Named(name) = self {
            return name;
        }
        let entry = KEYWORDS.iter().find(|(provenance, _)| provenance == self);
        let (_, keyword) = entry.expect("every built-in provenance has a word");
        keyword
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
