//! The rewrites that add the variants which ops offer.
//!
//! A variant is a term like any other. `add(a, b) over a` reads the classes of `a` and `b`, and
//! lies in the class of `add(a, b)`, since both give the same value. The `proposals` query says
//! which variants an op has on given types, and each of its answers becomes one rewrite:
//!
//! ```text
//! add(a: f32[8], b: f32[8])   =>   add(a, b) over a,  add(a, b) over b
//! ```

use std::sync::Arc;

use egg::{Applier, Id, PatternAst, Rewrite, Subst, Symbol};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tuck_ir::Variant;
use tuck_ops::{Meaning, Proposal};

use super::analysis::{EGraph, GraphAnalysis, add_with_facts};
use super::clock::rebuild;
use super::runner::ClassSearch;
use super::term::Term;

/// Adds every variant that the op of some term proposes, and says whether any was new.
pub(crate) fn add_variants(egraph: &mut EGraph<'_>) -> bool {
    let mut has_changed = false;
    // A variant proposes none of its own, so each rewrite need run only once.
    for rewrite in variant_rewrites(egraph) {
        let matches = rewrite.search(egraph);
        has_changed |= !rewrite.apply(egraph, &matches).is_empty();
    }
    rebuild(egraph);
    has_changed
}

/// One op on operands of some types, and the classes that have it.
struct Signature {
    meaning: Arc<Meaning>,
    classes: Vec<Id>,
}

/// A rewrite for each signature in the e-graph that has variants.
fn variant_rewrites<'a>(egraph: &EGraph<'a>) -> Vec<Rewrite<Term, GraphAnalysis<'a>>> {
    // The oracle gives one signature the same meaning each time, so its address will do as a key.
    let mut signatures = IndexMap::<*const Meaning, Signature, FxBuildHasher>::default();
    for class in egraph.classes() {
        for term in class.iter().filter(|term| term.is_fresh() && !term.children.is_empty()) {
            let meaning = &egraph.analysis.terms[term.id].meaning;
            let new = || Signature { meaning: meaning.clone(), classes: Vec::new() };
            signatures.entry(Arc::as_ptr(meaning)).or_insert_with(new).classes.push(class.id);
        }
    }

    let mut rewrites = Vec::new();
    for Signature { meaning, classes } in signatures.into_values() {
        let proposals = egraph.analysis.oracle.proposals(&meaning);
        if !proposals.is_empty() {
            let applier = AddVariants { meaning, proposals };
            rewrites.extend(Rewrite::new("variants", ClassSearch::These(classes), applier).ok());
        }
    }
    rewrites
}

/// Adds the variants of the terms that have one signature.
struct AddVariants {
    meaning: Arc<Meaning>,
    proposals: Arc<[Proposal]>,
}

impl AddVariants {
    /// The variants of a term.
    ///
    /// One of them holds every operand that can be held, and extraction may take just some of
    /// those. A term for each would take quadratic space in a long concat.
    fn variants_of(&self, term: &Term) -> Vec<Variant> {
        let mut variants = Vec::new();
        let mut held = Vec::new();
        let mut first_positions = FxHashMap::default();
        for Proposal { variant, .. } in self.proposals.iter() {
            // `mul(x, x)` gets one variant that writes over `x`, not two.
            let position = variant.operand();
            if *first_positions.entry(term.children[position]).or_insert(position) != position {
                continue;
            }
            match variant {
                Variant::Holds(_) => held.push(position),
                _ => variants.push(variant.clone()),
            }
        }
        if !held.is_empty() {
            variants.push(Variant::Holds(held));
        }
        variants
    }
}

impl Applier<Term, GraphAnalysis<'_>> for AddVariants {
    fn apply_one(
        &self,
        egraph: &mut EGraph<'_>,
        class: Id,
        _: &Subst,
        _: Option<&PatternAst<Term>>,
        _: Symbol,
    ) -> Vec<Id> {
        let mut added = Vec::new();
        for term in egraph[class].iter().filter(|term| term.is_fresh()) {
            if Arc::ptr_eq(&egraph.analysis.terms[term.id].meaning, &self.meaning) {
                added.extend(self.variants_of(term).into_iter().map(|it| term.in_variant(it)));
            }
        }

        let mut changed = Vec::new();
        for term in added {
            let facts = egraph[class].data.clone();
            let own_class = add_with_facts(egraph, term, facts);
            if egraph.union(class, own_class) {
                changed.push(class);
            }
        }
        changed
    }
}
