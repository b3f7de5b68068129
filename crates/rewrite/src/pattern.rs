//! Patterns, and matching them against the e-graph.
//!
//! Attributes lie inside a node, where egg's own patterns can't bind them, so the matcher is
//! tuck's.

use egg::Id;
use tuck_config::AttrType;
use tuck_ir::syntax::{Call, Expr, ExprKind};
use tuck_ir::{Attr, Diagnostic, Name, Scalar, Site, Span, Tensor};
use tuck_ops::language::Resolver;
use tuck_ops::{Checked, Library};

use crate::egraph::{EGraph, Term};

/// The most matches of one pattern in one class.
const MAX_MATCHES: usize = 64;
/// How near a constant must be to a literal, in a rule that may change rounding.
const NEAR: f64 = 1e-6;

/// What an operand must be.
#[derive(Clone, Debug)]
enum Operand {
    Variable(Name),
    Rest(Name),
    Literal(Scalar),
    Tensor(Tensor),
    Op(Pattern),
}

/// What an attribute must be.
#[derive(Clone, Debug)]
enum AttrPattern {
    Variable(Name),
    Value(Attr),
    List(Vec<AttrPattern>),
}

/// An op with patterns for its operands and attributes. Attributes that it leaves out must be at
/// their defaults.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub(crate) op: Name,
    operands: Vec<Operand>,
    attributes: Vec<(Name, AttrType, AttrPattern)>,
}

/// What a variable stands for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Bound {
    Class(Id),
    Classes(Vec<Id>),
    Attr(Attr),
}

/// One way in which a pattern matches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Match {
    pub(crate) bindings: Vec<(Name, Bound)>,
    /// The births of the terms that it went through, the root first.
    pub(crate) terms: Vec<u32>,
}

impl Match {
    fn bind(mut self, name: &Name, bound: Bound) -> Option<Self> {
        match self.bindings.iter().find(|binding| binding.0 == *name) {
            Some(earlier) => (earlier.1 == bound).then_some(self),
            None => {
                self.bindings.push((name.clone(), bound));
                Some(self)
            }
        }
    }
}

/// Turns syntax into patterns, noting the variables and what each stands for.
pub(crate) struct Reader<'a> {
    pub(crate) library: &'a Library,
    pub(crate) site: &'a Site,
    pub(crate) variables: Vec<(Name, &'static str)>,
    pub(crate) ops: Vec<(Name, Site)>,
}

impl Reader<'_> {
    fn error(
        &self,
        span: &Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic::error("bad-rule", message).at(self.site.within(span), "here").help(help)
    }

    fn variable(&mut self, name: &Name, kind: &'static str, span: &Span) -> Checked<Name> {
        match self.variables.iter().find(|known| known.0 == *name) {
            Some((_, other)) if *other != kind => Err(self.error(
                span,
                format!("`{name}` stands for both {other} and {kind}"),
                "use two variables",
            )),
            Some(_) => Ok(name.clone()),
            None => {
                self.variables.push((name.clone(), kind));
                Ok(name.clone())
            }
        }
    }

    pub(crate) fn root(&mut self, expr: &Expr) -> Checked<Pattern> {
        match &expr.item {
            ExprKind::Call(call) => self.call(call),
            _ => Err(self.error(
                &expr.span,
                "a pattern must start with an op",
                "write it as in `sub(a, neg(b))`",
            )),
        }
    }

    fn call(&mut self, call: &Call) -> Checked<Pattern> {
        Resolver::new(self.library, []).op(call, self.site)?;
        self.ops.push((call.name.item.clone(), self.site.within(&call.name.span)));
        let header = self.library.get(&call.name)?.header();
        let mut attributes = Vec::new();
        for slot in &header.attributes {
            match call.attributes.iter().find(|given| *given.0 == slot.name) {
                Some((_, expr)) => {
                    attributes.push((slot.name.clone(), slot.kind, self.attribute(expr)?))
                }
                None if slot.default.is_some() => {}
                None => {
                    let message = format!(
                        "`{}` always has `{}`, so this pattern can never match",
                        header.name, slot.name
                    );
                    return Err(self.error(
                        &call.name.span,
                        message,
                        format!("bind it to a variable, as in `{0}={0}`", slot.name),
                    ));
                }
            }
        }
        let operands: Vec<_> =
            call.operands.iter().map(|operand| self.operand(operand)).collect::<Checked<_>>()?;
        if operands.iter().filter(|operand| matches!(operand, Operand::Rest(_))).count() > 1 {
            return Err(self.error(
                &call.name.span,
                "two `...` in one call could divide its operands in many ways",
                "keep just one",
            ));
        }
        Ok(Pattern { op: call.name.item.clone(), operands, attributes })
    }

    fn operand(&mut self, expr: &Expr) -> Checked<Operand> {
        Ok(match &expr.item {
            ExprKind::Name(name) => {
                Operand::Variable(self.variable(name, "an operand", &expr.span)?)
            }
            ExprKind::Rest(name) => {
                Operand::Rest(self.variable(name, "several operands", &expr.span)?)
            }
            ExprKind::Literal(Attr::Scalar(scalar)) => Operand::Literal(*scalar),
            ExprKind::Tensor(tensor) => Operand::Tensor(tensor.clone()),
            ExprKind::Call(call) => Operand::Op(self.call(call)?),
            _ => {
                return Err(self.error(
                    &expr.span,
                    "a pattern's operand is a variable, a constant or an op",
                    "use a variable, and test it in `when:`",
                ));
            }
        })
    }

    fn attribute(&mut self, expr: &Expr) -> Checked<AttrPattern> {
        Ok(match &expr.item {
            ExprKind::Name(name) => {
                AttrPattern::Variable(self.variable(name, "an attribute", &expr.span)?)
            }
            ExprKind::Literal(value) => AttrPattern::Value(value.clone()),
            ExprKind::List(items) => AttrPattern::List(
                items.iter().map(|item| self.attribute(item)).collect::<Checked<_>>()?,
            ),
            _ => {
                return Err(self.error(
                    &expr.span,
                    "a pattern's attribute is a variable, a literal or a list of those",
                    "use a variable, and test it in `when:`",
                ));
            }
        })
    }
}

impl AttrPattern {
    /// `rank` is set for an axis, which the pattern may count from the end.
    fn matched(&self, value: &Attr, rank: Option<usize>, found: Match) -> Option<Match> {
        match (self, value) {
            (Self::Variable(name), _) => found.bind(name, Bound::Attr(value.clone())),
            (Self::List(patterns), Attr::List(items)) if patterns.len() == items.len() => patterns
                .iter()
                .zip(items.iter())
                .try_fold(found, |found, (pattern, item)| pattern.matched(item, rank, found)),
            (Self::Value(Attr::Scalar(wanted)), Attr::Scalar(actual)) => {
                let from_end = rank.filter(|_| wanted.as_f64() < 0.0).unwrap_or(0);
                (wanted.as_f64() + from_end as f64 == actual.as_f64()).then_some(found)
            }
            (Self::Value(wanted), _) => (wanted == value).then_some(found),
            _ => None,
        }
    }
}

pub(crate) struct Matcher<'e, 'a> {
    pub(crate) egraph: &'e EGraph<'a>,
    /// Whether a constant may differ from a literal by a rounding.
    pub(crate) is_lenient: bool,
}

impl Matcher<'_, '_> {
    /// The ways in which a class matches, given what is bound already.
    pub(crate) fn matches(&self, pattern: &Pattern, class: Id, found: &Match) -> Vec<Match> {
        let head = self.egraph.analysis.head(&pattern.op);
        let terms = self.egraph[class]
            .iter()
            .filter(|term| Some(egg::Language::discriminant(*term)) == head && term.is_matchable());
        terms
            .flat_map(|term| self.term(pattern, term, found).unwrap_or_default())
            .take(MAX_MATCHES)
            .collect()
    }

    fn term(&self, pattern: &Pattern, term: &Term, found: &Match) -> Option<Vec<Match>> {
        let has_rest = pattern.operands.iter().any(|operand| matches!(operand, Operand::Rest(_)));
        let spare = term
            .children
            .len()
            .checked_sub(pattern.operands.len() - usize::from(has_rest))
            .filter(|&spare| has_rest || spare == 0)?;
        let mut found = found.clone();
        found.terms.push(term.birth);
        let rank_of = |&child: &Id| self.egraph[child].data.ty.rank();
        for attribute in self.egraph.analysis.ops[term.op as usize].attributes() {
            found = match pattern.attributes.iter().find(|given| given.0 == attribute.name) {
                Some((_, kind, wanted)) => {
                    let rank = term
                        .children
                        .first()
                        .map(rank_of)
                        .filter(|_| matches!(kind, AttrType::Axis | AttrType::Axes));
                    wanted.matched(&attribute.value, rank, found)?
                }
                None => attribute.implied.then_some(found)?,
            };
        }
        let mut children = term.children.iter().map(|&child| self.egraph.find(child));
        let mut matches = vec![found];
        for operand in &pattern.operands {
            let classes: Vec<Id> = children
                .by_ref()
                .take(if let Operand::Rest(_) = operand { spare } else { 1 })
                .collect();
            let constant = || self.egraph[classes[0]].data.constant.as_ref()?.constant();
            // A literal is a scalar, so it must not be what gives the result its rank.
            let is_scalar_like = || {
                rank_of(&classes[0]) == 0
                    || term.children.iter().any(|child| {
                        self.egraph.find(*child) != classes[0]
                            && rank_of(child) >= rank_of(&classes[0])
                    })
            };
            let extend = |found: Match| match operand {
                Operand::Variable(name) => {
                    found.bind(name, Bound::Class(classes[0])).into_iter().collect()
                }
                Operand::Rest(name) => {
                    found.bind(name, Bound::Classes(classes.clone())).into_iter().collect()
                }
                Operand::Op(inner) => self.matches(inner, classes[0], &found),
                Operand::Tensor(tensor) if constant() == Some(tensor) => vec![found],
                Operand::Literal(literal)
                    if constant().is_some_and(|tensor| {
                        self.is_literal(tensor, *literal) && is_scalar_like()
                    }) =>
                {
                    vec![found]
                }
                _ => Vec::new(),
            };
            matches = matches.into_iter().flat_map(extend).take(MAX_MATCHES).collect();
            if matches.is_empty() {
                return None;
            }
        }
        Some(matches)
    }

    fn is_literal(&self, tensor: &Tensor, literal: Scalar) -> bool {
        let dtype = tensor.ty().dtype;
        tensor.only().zip(literal.literal_of(dtype)).is_some_and(|(actual, wanted)| {
            let is_near = wanted.as_f64().is_finite()
                && (actual.as_f64() - wanted.as_f64()).abs() <= NEAR * wanted.as_f64().abs();
            actual == wanted || self.is_lenient && dtype.is_float() && is_near
        })
    }
}
