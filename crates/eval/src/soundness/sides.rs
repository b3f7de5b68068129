//! Building both sides of a rule for one case.

use tuck_config::{Code, Rule, RulePattern};
use tuck_ir::syntax::Block;
use tuck_ir::{Diagnostic, Graph, Output, Type, Value, Variant};
use tuck_ops::language::Datum;
use tuck_ops::{Checked, Oracle, prune};

use super::arithmetic::{Arithmetic, first_opaque};
use super::instance::Instance;
use crate::walk::Replicated;

/// An instance for each replica. They differ only in the values of their inputs and weights.
pub(super) type Case = Vec<Instance>;

/// Why the sides can't be compared on a case.
pub(super) enum Obstacle {
    /// The sides are the same graph, so the case tests nothing.
    Identical,
    /// A condition fails, or the pattern has no value, as with an index out of range.
    Inapplicable,
    /// The replacement is ill-typed or of another type, so the rule would not be applied.
    Misfit(Diagnostic),
    /// The pattern's op doesn't offer the variant that the pattern ends in.
    NoVariant(Diagnostic),
    /// One side holds this op, which can't be evaluated.
    Opaque(String),
}

/// One root of a rule's pattern, and its replacement.
#[derive(Clone, Copy)]
pub(super) struct Sides<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) rule: &'a Rule,
    pub(super) pattern: &'a RulePattern,
    /// The position of the root.
    pub(super) root: usize,
    /// What must hold of a case.
    pub(super) conjuncts: &'a [Code],
}

/// Both sides as graphs, with the values of their parameters.
pub(super) struct SideGraphs<'a> {
    oracle: &'a dyn Oracle,
    case: &'a [Instance],
    pattern: Graph,
    replacement: Graph,
    /// The variant of the replacement's last op.
    variant: Variant,
}

/// What both sides give.
#[derive(Clone)]
pub(super) struct Results {
    pub(super) matched: Replicated,
    pub(super) replaced: Checked<Replicated>,
}

impl<'a> Sides<'a> {
    pub(super) fn build(self, case: &'a [Instance]) -> Result<SideGraphs<'a>, Obstacle> {
        let Self { oracle, rule, pattern, root, conjuncts } = self;
        oracle.poll();
        let (mut builder, mut scope) = case[0].scope(oracle).map_err(|_| Obstacle::Inapplicable)?;
        for part in &pattern.parts {
            let value = scope.tensor(&mut builder, &as_block(&part.code));
            scope.bind(&part.name, Datum::Tensor(value.map_err(|_| Obstacle::Inapplicable)?));
        }
        let holds = |condition| scope.truth(&mut builder, condition).unwrap_or(false);
        if !conjuncts.iter().all(holds) {
            return Err(Obstacle::Inapplicable);
        }

        let pattern = as_block(&pattern.roots[root]);
        let (left, _) = scope.tensor_in_variant(&mut builder, &pattern).map_err(|error| {
            if pattern.variant.is_some() {
                Obstacle::NoVariant(error)
            } else {
                Obstacle::Inapplicable
            }
        })?;
        let (right, variant) = scope
            .tensor_in_variant(&mut builder, &rule.replacement_of(root))
            .map_err(Obstacle::Misfit)?;
        let wanted = &builder[left].ty;
        let made = &builder[right].ty;
        if made != wanted {
            let error = Diagnostic::error("type", format!("it gives {made} in place of {wanted}"))
                .at(rule.replacement.site.clone(), "here")
                .help("give it the type of what it replaces");
            return Err(Obstacle::Misfit(error));
        }
        if variant == Variant::Fresh && are_identical(builder.graph(), left, right) {
            return Err(Obstacle::Identical);
        }

        let graph_of = |value: Value| {
            let outputs = vec![Output::new("y".into(), value)];
            prune(oracle, &Graph { outputs, ..builder.graph().clone() }).graph
        };
        let pattern = graph_of(left);
        let replacement = graph_of(right);
        match first_opaque(oracle, &pattern).or(first_opaque(oracle, &replacement)) {
            Some(op) => Err(Obstacle::Opaque(op)),
            None => Ok(SideGraphs { oracle, case, pattern, replacement, variant }),
        }
    }
}

impl SideGraphs<'_> {
    /// The type of both sides.
    pub(super) fn ty(&self) -> &Type {
        &self.pattern[self.pattern.outputs[0].value].ty
    }

    pub(super) fn results(&self, arithmetic: Arithmetic) -> Result<Results, Obstacle> {
        let parameter = |name: &str| -> Option<Replicated> {
            self.case.iter().map(|instance| instance.parameter(name).cloned()).collect()
        };
        let evaluate = |graph: &Graph, variant: &Variant| {
            arithmetic.evaluate(self.oracle, graph, variant, parameter)
        };
        let matched =
            evaluate(&self.pattern, &Variant::Fresh).map_err(|_| Obstacle::Inapplicable)?;
        Ok(Results { matched, replaced: evaluate(&self.replacement, &self.variant) })
    }
}

fn as_block(pattern: &Code) -> Code<Block> {
    let tree = Block { bindings: Vec::new(), result: pattern.tree.clone() };
    Code { tree, text: String::new(), site: pattern.site.clone(), variant: pattern.variant.clone() }
}

/// Whether two values apply the same ops to the same operands.
fn are_identical(graph: &Graph, left: Value, right: Value) -> bool {
    let mut pending = vec![(left, right)];
    while let Some((left, right)) = pending.pop() {
        let a = &graph[left];
        let b = &graph[right];
        // Two parameters have the same op, but different values.
        let is_same_op =
            !a.op.is_parameter() && a.op == b.op && a.operands.len() == b.operands.len();
        if left != right && !is_same_op {
            return false;
        }
        pending.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
    }
    true
}
