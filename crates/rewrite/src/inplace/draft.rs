//! A trial's plan while its variants are being decided.
//!
//! A **draft** starts as the plan of the chosen forms with nothing in place. It takes or declines
//! each variant, and keeps the reason for each one that it does without.

use std::cmp::Reverse;
use std::rc::Rc;

use tuck_ir::{Renumbering, Value, ValueMap, Variant};
use tuck_plan::{AliasModel, Refusal};

use super::bound::LowerBound;
use super::offers::VariantOffer;
use super::score::{TieBreak, least_cost};
use crate::ids::ClassId;

/// A variant that a node did not get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RefusedVariant {
    pub(super) value: Value,
    pub(super) variant: Variant,
    pub(super) reason: Refusal,
}

impl RefusedVariant {
    /// The same refusal in a plan whose nodes have moved.
    pub(super) fn renumbered(&self, moved: &Renumbering) -> Self {
        let reason = self.reason.renumbered(moved);
        Self { value: moved[self.value], variant: self.variant.clone(), reason }
    }
}

/// A plan whose variants are being decided.
///
/// It is still in the order of the source. Views are copies until they are accepted, which would
/// mislead a scheduler.
#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub(super) model: AliasModel<'a>,
    /// The class of each value. A node that planning added has none.
    pub(super) classes: Rc<ValueMap<Option<ClassId>>>,
    pub(super) refused: Vec<RefusedVariant>,
    /// How many of its forms are twins.
    pub(super) twins: usize,
    /// The bound from before any variant was decided.
    pub(super) bound: Rc<LowerBound>,
}

impl Draft<'_> {
    /// Takes a variant if it is allowed and safe, and says whether it did.
    pub(super) fn take(&mut self, offer: &VariantOffer) -> bool {
        let outcome = if offer.is_turned_off() {
            Err(Refusal::TurnedOff)
        } else {
            self.model.propose(offer.value, &offer.variant)
        };
        outcome.map_err(|reason| self.refuse(offer, reason)).is_ok()
    }

    /// Does without a variant. Such a plan lasts only if it is better, so that is the reason for
    /// the user.
    pub(super) fn decline(&mut self, offer: &VariantOffer) {
        let reason =
            if offer.is_turned_off() { Refusal::TurnedOff } else { Refusal::BetterWithout };
        self.refuse(offer, reason);
    }

    fn refuse(&mut self, offer: &VariantOffer, reason: Refusal) {
        let variant = offer.variant.clone();
        self.refused.push(RefusedVariant { value: offer.value, variant, reason });
    }

    /// The best that its tie-break can be, if it may yet take the `open` variants.
    pub(super) fn best_tie_break(&self, open: &[VariantOffer]) -> TieBreak {
        TieBreak { twins: Reverse(self.twins), cost: least_cost(&self.model, open) }
    }
}
