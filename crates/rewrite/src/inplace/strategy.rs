//! The decisions that a trial starts from.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Variant};
use tuck_plan::Reordering;

use crate::extract::Selection;
use crate::ids::ClassId;

/// Everything that the search can change. The same strategy always gives the same plan.
///
/// It speaks of classes and not of values, since each trial numbers its values anew.
#[derive(Clone)]
pub(super) struct Strategy<'a> {
    /// The form of each class.
    pub(super) selection: Selection<'a>,
    /// Variants that are not tried.
    pub(super) banned: VariantSet,
    /// Variants that are tried before all others.
    pub(super) favoured: VariantSet,
    /// Whether a reader may be moved ahead of a write, so that the write can be in place.
    pub(super) reordering: Reordering,
    /// Why each twin that was given up on the way here could not have its variant.
    pub(super) refused_twins: BTreeMap<ClassId, Diagnostic>,
}

impl<'a> Strategy<'a> {
    /// The strategy that tries every variant, in the order of their priorities.
    pub(super) fn new(selection: Selection<'a>, reordering: Reordering) -> Self {
        Self {
            selection,
            banned: VariantSet::default(),
            favoured: VariantSet::default(),
            reordering,
            refused_twins: BTreeMap::new(),
        }
    }
}

/// Some variants of some classes.
#[derive(Clone, Default)]
pub(super) struct VariantSet {
    members: BTreeSet<(ClassId, Variant)>,
}

impl VariantSet {
    pub(super) fn contains(&self, class: ClassId, variant: &Variant) -> bool {
        !self.members.is_empty() && self.members.contains(&(class, variant.clone()))
    }

    pub(super) fn insert(&mut self, class: ClassId, variant: &Variant) {
        self.members.insert((class, variant.clone()));
    }

    pub(super) fn remove(&mut self, class: ClassId, variant: &Variant) {
        self.members.remove(&(class, variant.clone()));
    }
}
