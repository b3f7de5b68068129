//! Matching patterns against the e-graph.
//!
//! Attributes lie inside a term, where egg's own patterns can't bind them, so the matcher is
//! tuck's. It goes through a pattern from left to right, and keeps every partial match that still
//! holds. It recurses only as deep as the pattern is.

use egg::Id;
use smallvec::SmallVec;
use tuck_ir::{Attr, Attribute, Name, Scalar, Tensor};

use super::pattern::{AttrPattern, OperandPattern, Pattern};
use super::rule::CompiledRule;
use super::variants::has_variant;
use crate::egraph::{EGraph, ENode, Term};

/// The most matches of one pattern in one class.
pub(super) const MAX_MATCHES: usize = 64;
/// How near a constant must be to a literal, relatively, in a rule that may change rounding.
const TOLERANCE: f64 = 1e-6;

/// What a variable stands for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Capture {
    Class(Id),
    Classes(Vec<Id>),
    Attr(Attr),
}

impl Capture {
    pub(super) fn classes(&self) -> &[Id] {
        match self {
            Self::Class(class) => std::slice::from_ref(class),
            Self::Classes(classes) => classes,
            Self::Attr(_) => &[],
        }
    }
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
    /// The terms that it went through, each before its operands.
    pub(super) nodes: Vec<ENode>,
    /// Those of them that are roots.
    pub(super) roots: SmallVec<[ENode; 1]>,
}

impl PatternMatch {
    pub(super) fn get(&self, variable: &Name) -> Option<&Capture> {
        let binding = self.bindings.iter().find(|binding| binding.variable == *variable)?;
        Some(&binding.capture)
    }

    /// The terms that it went through, but for its roots.
    pub(super) fn inner_nodes(&self) -> impl Iterator<Item = &ENode> {
        self.nodes.iter().filter(|node| !self.roots.contains(node))
    }

    /// Binds a variable, and fails if that stands for something else already.
    fn bind(&mut self, variable: &Name, capture: Capture) -> bool {
        if let Some(earlier) = self.get(variable) {
            return *earlier == capture;
        }
        self.bindings.push(Binding { variable: variable.clone(), capture });
        true
    }
}

/// A point at which a partial match went no further.
pub(super) struct Stop<'s> {
    pub(super) so_far: &'s PatternMatch,
    /// The op of the pattern that failed.
    pub(super) pattern: &'s Pattern,
    pub(super) cause: StopCause<'s>,
}

#[derive(Clone, Copy)]
pub(super) enum StopCause<'s> {
    /// This class has no such op.
    NoSuchOp(Id),
    /// This term has other attributes, or another count of operands.
    Signature(&'s Term),
    /// An operand is not this variable or constant.
    Operand(&'s OperandPattern),
    Variant,
    /// Nothing that is computed from this variable is the next root.
    NoOtherRoot {
        shared: &'s Name,
    },
}

pub(super) struct Matcher<'e, 'a> {
    pub(super) egraph: &'e EGraph<'a>,
    /// Whether a constant may differ from a literal by a rounding.
    pub(super) allows_rounding: bool,
    /// Whom to tell of each partial match that fails. While a pass runs, nobody listens.
    pub(super) on_stop: Option<&'e dyn Fn(Stop<'_>)>,
}

impl<'e, 'a> Matcher<'e, 'a> {
    pub(super) fn new(egraph: &'e EGraph<'a>, rule: &CompiledRule) -> Self {
        Self { egraph, allows_rounding: rule.rule.rounding, on_stop: None }
    }

    /// The ways in which a class can be one more root of a match.
    pub(super) fn match_root(
        &self,
        pattern: &Pattern,
        class: Id,
        so_far: &PatternMatch,
    ) -> Vec<PatternMatch> {
        let mut matches = self.match_class(pattern, self.egraph.find(class), so_far);
        for found in &mut matches {
            found.roots.push(found.nodes[so_far.nodes.len()]);
        }
        matches
    }

    pub(super) fn stop(&self, stop: Stop<'_>) {
        if let Some(listener) = self.on_stop {
            listener(stop);
        }
    }

    fn match_class(
        &self,
        pattern: &Pattern,
        class: Id,
        so_far: &PatternMatch,
    ) -> Vec<PatternMatch> {
        let mut terms = self.terms_with_op(pattern, class).peekable();
        if terms.peek().is_none() {
            self.stop(Stop { so_far, pattern, cause: StopCause::NoSuchOp(class) });
        }
        // Most terms fail the quick test. A listener wants to know how far even those get.
        let terms =
            terms.filter(|term| self.on_stop.is_some() || self.has_operand_ops(pattern, term));
        let matches = terms.flat_map(|term| self.match_term(pattern, class, term, so_far));
        matches.take(MAX_MATCHES).collect()
    }

    /// The terms of a class that have the op of a pattern.
    fn terms_with_op(&self, pattern: &Pattern, class: Id) -> impl Iterator<Item = &'e Term> {
        let op_name = self.egraph.analysis.op_name(&pattern.op);
        let wants_fresh = pattern.variant.is_none();
        self.egraph[class].iter().filter(move |term| {
            op_name.is_some()
                && term.op_name == op_name
                && term.is_matchable()
                && term.is_fresh() == wants_fresh
        })
    }

    /// Whether a term's operands have the ops that a pattern asks of them, up to its first rest.
    fn has_operand_ops(&self, pattern: &Pattern, term: &Term) -> bool {
        let leading = pattern.operands.iter().take_while(|operand| !operand.is_rest());
        leading.zip(&term.children).all(|(operand, &child)| match operand {
            OperandPattern::Op(inner) => self.terms_with_op(inner, child).next().is_some(),
            _ => true,
        })
    }

    fn match_term(
        &self,
        pattern: &Pattern,
        class: Id,
        term: &Term,
        so_far: &PatternMatch,
    ) -> Vec<PatternMatch> {
        let mut so_far = so_far.clone();
        so_far.nodes.push(ENode { class, term: term.id });
        let mut attributes = self.egraph.analysis.terms[term.id].meaning.op.attributes().iter();
        let rest_length = pattern.rest_length(term.children.len()).filter(|_| {
            attributes.all(|it| match_attribute_of(self.egraph, pattern, term, it, &mut so_far))
        });
        let Some(rest_length) = rest_length else {
            self.stop(Stop { so_far: &so_far, pattern, cause: StopCause::Signature(term) });
            return Vec::new();
        };

        let mut matches = vec![so_far];
        let mut children = term.children.iter().map(|&child| self.egraph.find(child));
        for operand in &pattern.operands {
            if matches.is_empty() {
                break;
            }
            let count = if operand.is_rest() { rest_length } else { 1 };
            let classes: Vec<Id> = children.by_ref().take(count).collect();
            let extend = |so_far| self.match_operand(pattern, operand, term, &classes, so_far);
            matches = matches.into_iter().flat_map(extend).take(MAX_MATCHES).collect();
        }

        matches.retain_mut(|found| {
            let variant = pattern.variant.as_ref();
            if variant.is_some_and(|note| !has_variant(self.egraph, term, note, found)) {
                self.stop(Stop { so_far: found, pattern, cause: StopCause::Variant });
                return false;
            }
            pattern.names.iter().all(|name| found.bind(name, Capture::Class(class)))
        });
        matches
    }

    /// Matches some operands of `term`. There is exactly one, unless `operand` is a rest.
    fn match_operand(
        &self,
        pattern: &Pattern,
        operand: &OperandPattern,
        term: &Term,
        classes: &[Id],
        mut so_far: PatternMatch,
    ) -> Vec<PatternMatch> {
        let holds = match operand {
            OperandPattern::Op(inner) => return self.match_class(inner, classes[0], &so_far),
            OperandPattern::Variable(name) => so_far.bind(name, Capture::Class(classes[0])),
            OperandPattern::Rest(name) => so_far.bind(name, Capture::Classes(classes.to_vec())),
            OperandPattern::Tensor(tensor) => self.constant(classes[0]) == Some(tensor),
            OperandPattern::Literal(literal) => {
                self.is_literal(classes[0], *literal) && self.acts_as_scalar(term, classes[0])
            }
        };
        if !holds {
            self.stop(Stop { so_far: &so_far, pattern, cause: StopCause::Operand(operand) });
            return Vec::new();
        }
        vec![so_far]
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

/// Matches one attribute of a term.
pub(super) fn match_attribute_of(
    egraph: &EGraph<'_>,
    pattern: &Pattern,
    term: &Term,
    attribute: &Attribute,
    so_far: &mut PatternMatch,
) -> bool {
    let Some(given) = pattern.attributes.iter().find(|given| given.name == attribute.name) else {
        return attribute.implied;
    };
    let wraps_at = match term.children.first() {
        Some(&first) if given.counts_axes => egraph[first].data.ty.rank(),
        _ => 0,
    };
    match_attribute(&given.value, &attribute.value, wraps_at, so_far)
}

/// Matches an attribute's value. A negative number in the pattern counts back from `wraps_at`,
/// which is the rank for an axis and 0 for anything else.
fn match_attribute(
    pattern: &AttrPattern,
    value: &Attr,
    wraps_at: usize,
    so_far: &mut PatternMatch,
) -> bool {
    match (pattern, value) {
        (AttrPattern::Variable(name), _) => so_far.bind(name, Capture::Attr(value.clone())),
        (AttrPattern::List(patterns), Attr::List(items)) if patterns.len() == items.len() => {
            let mut pairs = patterns.iter().zip(items.iter());
            pairs.all(|(pattern, item)| match_attribute(pattern, item, wraps_at, so_far))
        }
        (AttrPattern::List(_), _) => false,
        (AttrPattern::Value(Attr::Scalar(wanted)), Attr::Scalar(actual)) => {
            let mut wanted = wanted.as_f64();
            if wanted < 0.0 {
                wanted += wraps_at as f64;
            }
            wanted == actual.as_f64()
        }
        (AttrPattern::Value(wanted), _) => wanted == value,
    }
}
