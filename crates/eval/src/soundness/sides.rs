//! Evaluating both sides of a rule on one instance.

use std::fmt;

use tuck_config::{Code, Rule};
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Graph, OpKind, Output, Scalar, Tensor, Value};
use tuck_ops::{Checked, Oracle};

use super::instance::{Instance, SHOWN, abridged};
use crate::evaluate::evaluate_as_body;
use crate::tolerance;

/// What f64 results may differ by. It leaves room for constants that were written to an f32's
/// precision.
const TIGHT: f64 = 1e-5;

/// How closely two sides must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Agreement {
    /// In every element, where all NaNs are equal and so are the two zeros.
    Exact,
    /// Within a tolerance.
    Rounded,
}

/// An instance on which the sides differ, and what each gives.
#[derive(Clone)]
pub(super) struct Counterexample {
    pub(super) instance: Instance,
    matched: Tensor,
    replaced: Checked<Tensor>,
}

impl Counterexample {
    /// Whether the results agree within `tolerance` of the largest finite magnitude, or of 1 if
    /// that is greater.
    fn is_within(&self, tolerance: f64) -> bool {
        let magnitudes = self.matched.iter().map(|x| x.as_f64().abs());
        let allowed = tolerance * magnitudes.filter(|x| x.is_finite()).fold(1.0, f64::max);
        let is_near = |pair: (Scalar, Scalar)| match pair {
            (Scalar::Float(a), Scalar::Float(b)) if (a - b).abs() <= allowed => true,
            (a, b) => a == b,
        };
        self.replaced
            .as_ref()
            .is_ok_and(|replaced| self.matched.iter().zip(replaced.iter()).all(is_near))
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "with\n{}the pattern gives      {}\n", self.instance, abridged(&self.matched))?;
        let replaced = match &self.replaced {
            Ok(replaced) => replaced,
            Err(error) => return write!(f, "the replacement fails: {error}"),
        };
        write!(f, "the replacement gives  {}", abridged(replaced))?;
        let pairs =
            self.matched.iter().zip(replaced.iter()).enumerate().filter(|(_, (a, b))| a != b);
        match pairs.max_by_key(|(_, (a, b))| (a.as_f64() - b.as_f64()).abs().to_bits()) {
            Some((position, (a, b))) if position >= SHOWN => {
                write!(f, "\nelement {position} is {a} against {b}")
            }
            _ => Ok(()),
        }
    }
}

pub(super) enum Outcome {
    Agree,
    Differ(Counterexample),
    /// The sides are the same graph, so the instance tests nothing.
    Identical,
    /// A condition fails, or the pattern has no value, as with an index out of range.
    Inapplicable,
    /// The replacement is ill-typed or of another type, so the rule would not be applied.
    Misfit(Diagnostic),
    /// One side can't be evaluated.
    Opaque(Diagnostic),
}

/// One pattern of a rule, and its replacement.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) rule: &'a Rule,
    pub(super) pattern: &'a Code,
}

impl Sides<'_> {
    pub(super) fn compare(self, instance: &Instance, agreement: Agreement) -> Outcome {
        let found = match self.results(instance) {
            Ok(found) => found,
            Err(outcome) => return *outcome,
        };
        // Cancellation can magnify a rounding without limit, so the judge of a difference is the
        // same case in f64.
        let is_rounding = || match self.results(&instance.widened()) {
            Ok(wide) if wide.is_within(TIGHT) => true,
            Ok(_) => false,
            Err(_) => found.is_within(tolerance(found.matched.ty().dtype)),
        };
        let agrees = match agreement {
            Agreement::Exact => found.is_within(0.0),
            Agreement::Rounded => found.is_within(TIGHT) || is_rounding(),
        };
        if agrees { Outcome::Agree } else { Outcome::Differ(found) }
    }

    /// Both results, or the outcome that makes comparing them pointless.
    fn results(self, instance: &Instance) -> Result<Counterexample, Box<Outcome>> {
        let Self { oracle, rule, pattern } = self;
        let (mut builder, mut scope) = instance.scope(oracle).map_err(|_| Outcome::Inapplicable)?;
        if !rule
            .conditions
            .iter()
            .all(|condition| scope.truth(&mut builder, condition).unwrap_or(false))
        {
            return Err(Outcome::Inapplicable.into());
        }
        let tree = Block { bindings: Vec::new(), result: pattern.tree.clone() };
        let pattern = Code { tree, text: String::new(), site: pattern.site.clone() };
        let left = scope.tensor(&mut builder, &pattern).map_err(|_| Outcome::Inapplicable)?;
        let right = scope.tensor(&mut builder, &rule.replacement).map_err(Outcome::Misfit)?;
        let (wanted, made) = (&builder[left].ty, &builder[right].ty);
        if made != wanted {
            let error = Diagnostic::error("type", format!("it gives {made} in place of {wanted}"))
                .at(rule.replacement.site.clone(), "here")
                .help("give it the type of what it replaces");
            return Err(Outcome::Misfit(error).into());
        }
        if are_identical(builder.graph(), left, right) {
            return Err(Outcome::Identical.into());
        }
        let evaluate = |value: Value| {
            let graph =
                Graph { outputs: vec![Output::new("y".into(), value)], ..builder.graph().clone() };
            evaluate_as_body(oracle, &graph, |name| instance.parameter(name).cloned())
        };
        match (evaluate(left), evaluate(right)) {
            (Err(error), _) | (_, Err(error)) if error.code == "opaque" => {
                Err(Outcome::Opaque(error).into())
            }
            (Err(_), _) => Err(Outcome::Inapplicable.into()),
            (Ok(matched), replaced) => {
                Ok(Counterexample { instance: instance.clone(), matched, replaced })
            }
        }
    }
}

/// Whether two values apply the same ops to the same operands.
fn are_identical(graph: &Graph, left: Value, right: Value) -> bool {
    let mut pending = vec![(left, right)];
    while let Some((left, right)) = pending.pop() {
        let (a, b) = (&graph[left], &graph[right]);
        let is_parameter = matches!(a.op.kind(), OpKind::Input | OpKind::Weight);
        if left != right && (is_parameter || a.op != b.op || a.operands.len() != b.operands.len()) {
            return false;
        }
        pending.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
    }
    true
}
