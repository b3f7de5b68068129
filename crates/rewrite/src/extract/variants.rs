//! The variants of a class, as extraction sees them.
//!
//! Most are of an op that the class also has in its fresh form, and can be given up at no cost but
//! bytes. A **twin** is a variant that a rule made without that, so it is a form of its own, which
//! can be taken only where its variant holds.

use smallvec::SmallVec;
use tuck_ir::Variant;

use crate::egraph::Term;

/// Whether a term is a twin, among the terms of its class.
pub(super) fn is_twin(term: &Term, siblings: &[Term]) -> bool {
    !term.is_fresh() && !siblings.iter().any(|it| it.is_fresh() && term.is_variant_of(it))
}

/// The variants that a fresh term may take, or that a twin must. Each holds at most one operand.
pub(super) fn variants_of(term: &Term, siblings: &[Term]) -> SmallVec<[Variant; 2]> {
    let terms = if term.is_fresh() { siblings } else { std::slice::from_ref(term) };
    let mut variants = SmallVec::<[Variant; 2]>::new();
    for other in terms.iter().filter(|other| other.is_variant_of(term)) {
        match &other.variant {
            Variant::Holds(held) => {
                variants.extend(held.iter().map(|&position| Variant::Holds(vec![position])));
            }
            variant => variants.push(variant.clone()),
        }
    }
    variants.sort_unstable();
    variants.dedup();
    variants
}
