//! Matching patterns against the e-graph.
//!
//! Attributes lie inside a term, where egg's own patterns can't bind them, so the matcher is
//! tuck's. It goes through a pattern from left to right, and keeps every partial match that still
//! holds. It recurses only as deep as the pattern is.

use egg::Id;
use tuck_ir::{Attr, Name, Scalar, Tensor};

use super::pattern::{AttrPattern, OperandPattern, Pattern};
use super::variants::has_variant;
use crate::egraph::{EGraph, Term};
use crate::ids::TermId;

/// The most matches of one pattern in one class.
const MAX_MATCHES: usize = 64;
/// How near a constant must be to a literal, relatively, in a rule that may change rounding.
const TOLERANCE: f64 = 1e-6;

/// What a variable stands for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Capture {
    Class(Id),
    Classes(Vec<Id>),
    Attr(Attr),
}

#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub(super) variable: Name,
    pub(super) capture: Capture,
}

/// One way in which a pattern matches.
#[derive(Clone, Debug, Default)]
pub(super) struct PatternMatch {
    pub(super) bindings: Vec<Binding>,
    /// The terms that it went through, the root first.
    pub(super) terms: Vec<TermId>,
}

impl PatternMatch {
    /// The match with one more binding, unless the variable stands for something else already.
    fn bind(mut self, variable: &Name, capture: Capture) -> Option<Self> {
        match self.bindings.iter().find(|binding| binding.variable == *variable) {
            Some(earlier) if earlier.capture == capture => {}
            Some(_) => return None,
            None => self.bindings.push(Binding { variable: variable.clone(), capture }),
        }
        Some(self)
    }
}

pub(super) struct Matcher<'e, 'a> {
    pub(super) egraph: &'e EGraph<'a>,
    /// Whether a constant may differ from a literal by a rounding.
    pub(super) allows_rounding: bool,
}

impl Matcher<'_, '_> {
    /// The ways in which a pattern matches a class.
    pub(super) fn matches(&self, pattern: &Pattern, class: Id) -> Vec<PatternMatch> {
        self.match_class(pattern, class, &PatternMatch::default())
    }

    fn match_class(
        &self,
        pattern: &Pattern,
        class: Id,
        so_far: &PatternMatch,
    ) -> Vec<PatternMatch> {
        let Some(op_name) = self.egraph.analysis.op_name(&pattern.op) else { return Vec::new() };
        let has_op = |term: &&Term| {
            term.op_name == Some(op_name)
                && term.is_matchable()
                && term.is_fresh() == pattern.variant.is_none()
        };
        let terms = self.egraph[class].iter().filter(has_op);
        terms.flat_map(|term| self.match_term(pattern, term, so_far)).take(MAX_MATCHES).collect()
    }

    fn match_term(
        &self,
        pattern: &Pattern,
        term: &Term,
        so_far: &PatternMatch,
    ) -> Vec<PatternMatch> {
        let has_rest = pattern.has_rest();
        let single_operands = pattern.operands.len() - usize::from(has_rest);
        let rest_length = match term.children.len().checked_sub(single_operands) {
            Some(spare) if has_rest || spare == 0 => spare,
            _ => return Vec::new(),
        };

        let mut so_far = so_far.clone();
        so_far.terms.push(term.id);
        let mut matches = Vec::from_iter(self.match_attributes(pattern, term, so_far));

        let mut children = term.children.iter().map(|&child| self.egraph.find(child));
        for operand in &pattern.operands {
            if matches.is_empty() {
                break;
            }
            let count = if operand.is_rest() { rest_length } else { 1 };
            let classes: Vec<Id> = children.by_ref().take(count).collect();
            let extend = |so_far| self.match_operand(operand, term, &classes, so_far);
            matches = matches.into_iter().flat_map(extend).take(MAX_MATCHES).collect();
        }
        if let Some(note) = &pattern.variant {
            matches.retain(|found| has_variant(self.egraph, term, note, found));
        }
        matches
    }

    fn match_attributes(
        &self,
        pattern: &Pattern,
        term: &Term,
        mut so_far: PatternMatch,
    ) -> Option<PatternMatch> {
        for attribute in self.egraph.analysis.terms[term.id].meaning.op.attributes() {
            match pattern.attributes.iter().find(|given| given.name == attribute.name) {
                Some(given) => {
                    let wraps_at = match term.children.first() {
                        Some(&first) if given.counts_axes => self.rank(first),
                        _ => 0,
                    };
                    so_far = match_attribute(&given.value, &attribute.value, wraps_at, so_far)?;
                }
                None if attribute.implied => {}
                None => return None,
            }
        }
        Some(so_far)
    }

    /// Matches some operands of `term`. There is exactly one, unless the pattern is a rest.
    fn match_operand(
        &self,
        pattern: &OperandPattern,
        term: &Term,
        classes: &[Id],
        so_far: PatternMatch,
    ) -> Vec<PatternMatch> {
        let found = match pattern {
            OperandPattern::Op(inner) => return self.match_class(inner, classes[0], &so_far),
            OperandPattern::Variable(name) => so_far.bind(name, Capture::Class(classes[0])),
            OperandPattern::Rest(name) => so_far.bind(name, Capture::Classes(classes.to_vec())),
            OperandPattern::Tensor(tensor) => {
                (self.constant(classes[0]) == Some(tensor)).then_some(so_far)
            }
            OperandPattern::Literal(literal) => {
                let class = classes[0];
                let holds = self.is_literal(class, *literal) && self.acts_as_scalar(term, class);
                holds.then_some(so_far)
            }
        };
        Vec::from_iter(found)
    }

    /// Whether a class is a constant whose one element is this literal.
    fn is_literal(&self, class: Id, literal: Scalar) -> bool {
        let Some(tensor) = self.constant(class) else { return false };
        let dtype = tensor.ty().dtype;
        let Some(actual) = tensor.only() else { return false };
        let Some(wanted) = literal.literal_of(dtype) else { return false };

        let error = (actual.as_f64() - wanted.as_f64()).abs();
        let is_near = wanted.as_f64().is_finite() && error <= TOLERANCE * wanted.as_f64().abs();
        actual == wanted || (self.allows_rounding && dtype.is_float() && is_near)
    }

    /// Whether an operand of one element could be a scalar for all that `term` cares. It could not
    /// if it is what gives the result its rank.
    fn acts_as_scalar(&self, term: &Term, operand: Id) -> bool {
        let rank = self.rank(operand);
        let has_as_many_axes =
            |&other: &Id| self.egraph.find(other) != operand && self.rank(other) >= rank;
        rank == 0 || term.children.iter().any(has_as_many_axes)
    }

    fn constant(&self, class: Id) -> Option<&Tensor> {
        self.egraph[class].data.constant.as_ref()?.constant()
    }

    fn rank(&self, class: Id) -> usize {
        self.egraph[class].data.ty.rank()
    }
}

/// Matches an attribute's value. A negative number in the pattern counts back from `wraps_at`,
/// which is the rank for an axis and 0 for anything else.
fn match_attribute(
    pattern: &AttrPattern,
    value: &Attr,
    wraps_at: usize,
    mut so_far: PatternMatch,
) -> Option<PatternMatch> {
    match (pattern, value) {
        (AttrPattern::Variable(name), _) => so_far.bind(name, Capture::Attr(value.clone())),
        (AttrPattern::List(patterns), Attr::List(items)) if patterns.len() == items.len() => {
            for (pattern, item) in patterns.iter().zip(items.iter()) {
                so_far = match_attribute(pattern, item, wraps_at, so_far)?;
            }
            Some(so_far)
        }
        (AttrPattern::List(_), _) => None,
        (AttrPattern::Value(Attr::Scalar(wanted)), Attr::Scalar(actual)) => {
            let mut wanted = wanted.as_f64();
            if wanted < 0.0 {
                wanted += wraps_at as f64;
            }
            (wanted == actual.as_f64()).then_some(so_far)
        }
        (AttrPattern::Value(wanted), _) => (wanted == value).then_some(so_far),
    }
}
