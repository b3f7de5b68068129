//! The variants that are offered to the alias model, and their order.

use std::cmp::Reverse;

use tuck_ir::{StorageKind, Value, ValueMap, Variant};
use tuck_plan::AliasModel;

use super::priorities::Priorities;
use super::strategy::Strategy;
use crate::ids::{ClassId, FormId};

/// A variant to offer to the alias model.
pub(super) struct VariantOffer {
    pub(super) value: Value,
    pub(super) class: ClassId,
    pub(super) variant: Variant,
    /// Whether its form can't be had without it.
    pub(super) is_twin: bool,
    is_favoured: bool,
    priority: i64,
    /// The size of the result.
    bytes: usize,
}

impl VariantOffer {
    /// Whether its priority forbids it.
    pub(super) fn is_turned_off(&self) -> bool {
        self.priority <= 0
    }

    /// Whether it is allowed, and its node has no variant yet that rules it out.
    pub(super) fn is_open(&self, model: &AliasModel<'_>) -> bool {
        let has_room = matches!(
            (&model.plan()[self.value].variant, &self.variant),
            (Variant::Fresh, _) | (Variant::Holds(_), Variant::Holds(_))
        );
        has_room && !self.is_turned_off()
    }
}

/// The variants of a strategy's forms, in the order that they are tried. `classes` has the class of
/// each value of the model.
pub(super) fn ranked_offers(
    model: &AliasModel<'_>,
    strategy: &Strategy<'_>,
    classes: &ValueMap<Option<ClassId>>,
    priorities: &Priorities<'_>,
) -> Vec<VariantOffer> {
    let selection = &strategy.selection;
    let mut offers = Vec::new();
    for (value, &class) in classes.iter_enumerated() {
        let Some(class) = class else { continue };
        let form = selection.form(class);
        // A twin is offered even so, since only a refusal makes it give way.
        if model.plan().kind(value) != StorageKind::Arena && !form.is_twin {
            continue;
        }
        let oldest = &selection.choices.classes[class].forms[FormId::from(0)];
        let twin_of = form.is_twin.then_some(&oldest.meaning.op);
        for variant in &form.variants {
            offers.push(VariantOffer {
                value,
                class,
                variant: variant.clone(),
                is_twin: form.is_twin,
                is_favoured: strategy.favoured.contains(class, variant),
                priority: priorities.of(model, value, variant, twin_of),
                bytes: form.meaning.result.bytes(),
            });
        }
    }

    // Larger results go first, since they save the most where two variants exclude each other.
    let rank = |it: &VariantOffer| {
        (Reverse((it.is_twin, it.is_favoured, it.priority, it.bytes)), it.value)
    };
    offers.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.variant.cmp(&b.variant)));
    offers
}
