//! The e-graph's language.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use egg::{Id, Language};
use smallvec::SmallVec;
use tuck_ir::Variant;

use crate::ids::{OpId, OpNameId, TermId};

/// The classes that a term reads.
pub(crate) type Children = SmallVec<[Id; 3]>;

/// An e-node: an op, in one of its variants, on some classes.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    /// Where its facts are. This takes no part in equality. A built-in variant shares the facts of
    /// its fresh term.
    pub(crate) id: TermId,
    /// What egg indexes classes by. Constants, parameters and fused ops have no name.
    pub(crate) op_name: Option<OpNameId>,
    pub(super) op: OpId,
    /// Set to its own id in a term that must never merge with an equal one.
    pub(super) unique: Option<TermId>,
    pub(crate) variant: Variant,
    pub(crate) children: Children,
}

/// The fields by which terms are compared. Their order is that in which a class lists its terms.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct TermKey<'a> {
    op_name: Option<OpNameId>,
    op: OpId,
    unique: Option<TermId>,
    variant: &'a Variant,
    children: &'a [Id],
}

impl Term {
    /// Whether a rule may match it. A rule's form would merge a unique term with its equals.
    pub(crate) fn is_matchable(&self) -> bool {
        self.unique.is_none()
    }

    /// Whether it writes a buffer of its own, and so is no in-place variant of another term.
    pub(crate) fn is_fresh(&self) -> bool {
        self.variant == Variant::Fresh
    }

    /// Whether this is a variant of the op that another term applies, on the same classes.
    pub(crate) fn is_variant_of(&self, other: &Self) -> bool {
        !self.is_fresh()
            && self.op == other.op
            && self.unique == other.unique
            && self.children == other.children
    }

    /// This term in another variant.
    pub(super) fn in_variant(&self, variant: Variant) -> Self {
        Self { variant, ..self.clone() }
    }

    fn key(&self) -> TermKey<'_> {
        TermKey {
            op_name: self.op_name,
            op: self.op,
            unique: self.unique,
            variant: &self.variant,
            children: &self.children,
        }
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Term {}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Language for Term {
    type Discriminant = Option<OpNameId>;

    fn discriminant(&self) -> Self::Discriminant {
        self.op_name
    }

    fn matches(&self, other: &Self) -> bool {
        self.op_name == other.op_name
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}
