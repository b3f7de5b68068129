//! The normal form of the two halves of an extent, `int(x / 2)` and `int((x + 1) / 2)`.
//!
//! They add up to `x`, so one sum can be written in several ways. In normal form at most one of the
//! two appears, and it is added. So what is left of an axis after its first half is its second half,
//! which is plainly monotone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Extent, Factor, Term};

impl Extent {
    /// The same sum, with each pair of halves in normal form.
    pub(super) fn with_halves_joined(mut self) -> Self {
        let wholes: BTreeSet<Self> = self.terms.iter().filter_map(halved).collect();
        for whole in wholes {
            let halves = [whole.clone(), &whole + 1]
                .map(|dividend| Factor::Quotient { dividend: Arc::new(dividend), divisor: 2 });
            let pairs = self.coefficient_of(&halves[0]).min(self.coefficient_of(&halves[1]));

            // So many pairs are taken out, and as many wholes put in. The count may be negative.
            let mut terms = self.terms;
            for half in halves {
                terms.extend(scaled(Self::of_factor(half), pairs.saturating_neg()));
            }
            terms.extend(scaled(whole, pairs));
            self = Self::collected(terms);
        }
        self
    }

    fn coefficient_of(&self, factor: &Factor) -> i64 {
        let term = self.terms.iter().find(|term| term.factors == std::slice::from_ref(factor));
        term.map_or(0, |term| term.coefficient)
    }
}

/// `x`, if the term is a multiple of one of its halves.
fn halved(term: &Term) -> Option<Extent> {
    let [Factor::Quotient { dividend, divisor: 2 }] = &term.factors[..] else { return None };
    Some(&**dividend - dividend.constant_term())
}

fn scaled(extent: Extent, by: i64) -> impl Iterator<Item = Term> {
    let scale = move |term: Term| Term { coefficient: term.coefficient.saturating_mul(by), ..term };
    extent.terms.into_iter().map(scale)
}
