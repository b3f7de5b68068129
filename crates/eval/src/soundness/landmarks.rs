//! The numbers at which a rule is most likely to break.
//!
//! They are the powers of two, the literals of the rule and of the ops that it calls, and the
//! limits of the types that its replacement names.

use std::collections::BTreeSet;

use tuck_config::{OpDefinition, Rule, RulePattern};
use tuck_ir::syntax::{Expr, ExprKind};
use tuck_ir::{Attr, DType, Scalar};
use tuck_ops::Library;

/// The lengths of a long axis that are tried for every rule.
const LENGTHS: [usize; 22] = [
    7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 513, 1024, 1025,
    4097,
];
/// The largest literal that is tried as a length.
const MAX_LENGTH: usize = 1 << 16;
/// The most literals that are tried as lengths.
const MAX_NAMED_LENGTHS: usize = 8;
/// Counts of replicas that are tried for every rule that depends on the count.
const REPLICAS: [usize; 5] = [1, 2, 3, 4, 8];
/// The most replicas that are tried.
const MAX_REPLICAS: usize = 64;

pub(super) struct Landmarks {
    /// The literals, to be tried as elements and as attributes.
    pub(super) literals: Vec<Attr>,
    /// For each 16-bit type that the replacement names, a length whose last index it can't hold.
    pub(super) lengths_past_types: BTreeSet<usize>,
    depends_on_replicas: bool,
}

impl Landmarks {
    pub(super) fn of(library: &Library, rule: &Rule, pattern: &RulePattern) -> Self {
        let given = rule.conditions.iter().chain(&pattern.roots).map(|code| &code.tree);
        let mut found: Vec<_> = given.clone().flat_map(literals).collect();
        let replacement = rule.replacement.tree.parts();
        let mut further: Vec<_> = replacement.iter().copied().flat_map(literals).collect();
        let lengths_past_types = further.iter().filter_map(length_past_type).collect();

        let mut pending: Vec<&Expr> = given.chain(replacement).collect();
        let mut called = BTreeSet::new();
        while let Some(expr) = pending.pop() {
            pending.extend(expr.children());
            let ExprKind::Call(call) = &expr.item else { continue };
            if !called.insert(&**call.name) {
                continue;
            }
            let Some(op) = library.find(&call.name) else { continue };
            let defaults = op.header().attributes.iter().flat_map(|slot| &slot.default);
            pending.extend(defaults.map(|code| &code.tree));
            if let Some(OpDefinition::Body(body)) = op.yaml().map(|op| &op.definition) {
                pending.extend(body.tree.parts());
                further.extend(body.tree.parts().into_iter().flat_map(literals));
            }
        }
        // Small literals outside the pattern and the conditions are mostly axes and coefficients,
        // and would crowd out the rule's own.
        let is_threshold =
            |x: Scalar| x.as_f64().abs() >= 5.0 && x.as_f64().abs() <= MAX_LENGTH as f64;
        found.extend(further.into_iter().filter(|it| it.as_scalar().is_some_and(is_threshold)));
        // A collective asks for the count too, in the default size of its group.
        Self {
            literals: found,
            lengths_past_types,
            depends_on_replicas: called.contains("replicas"),
        }
    }

    /// The literals that could be a length or a count.
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.literals.iter().filter_map(|literal| usize::try_from(literal.as_int()?).ok())
    }

    /// The lengths to give a long axis, shortest first.
    pub(super) fn lengths(&self) -> BTreeSet<usize> {
        let named: BTreeSet<_> = self.counts().filter(|n| (5..=MAX_LENGTH).contains(n)).collect();
        let around = named.into_iter().take(MAX_NAMED_LENGTHS).flat_map(|n| match n {
            ..=1024 => vec![n - 1, n, n + 1, 2 * n],
            _ => vec![n, n + 1],
        });
        around.chain(LENGTHS).chain(self.lengths_past_types.iter().copied()).collect()
    }

    /// The counts of replicas to try, least first, for a target that has `target` of them.
    pub(super) fn replicas(&self, target: usize) -> BTreeSet<usize> {
        if !self.depends_on_replicas {
            return [1].into();
        }
        let named = self.counts().flat_map(|n| [n, n + 1]);
        let all = named.chain(REPLICAS).chain([target.min(MAX_REPLICAS)]);
        all.filter(|count| (1..=MAX_REPLICAS).contains(count)).collect()
    }
}

/// The shortest axis with an index that a 16-bit type can't hold. [`LENGTHS`] pass the 8-bit types.
fn length_past_type(literal: &Attr) -> Option<usize> {
    let first_lost = match literal {
        Attr::DType(DType::F16) => (1 << 11) + 1,
        Attr::DType(DType::BF16) => (1 << 8) + 1,
        Attr::DType(DType::I16) => 1 << 15,
        Attr::DType(DType::U16) => 1 << 16,
        _ => return None,
    };
    Some(first_lost + 1)
}

/// The literals in an expression.
fn literals(expr: &Expr) -> Vec<Attr> {
    let mut found = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match &expr.item {
            ExprKind::Literal(Attr::List(items)) => found.extend(items.iter().cloned()),
            ExprKind::Literal(literal) => found.push(literal.clone()),
            ExprKind::List(items) => pending.extend(items),
            ExprKind::Call(call) => {
                pending.extend(&call.operands);
                pending.extend(call.attributes.iter().map(|(_, value)| value));
            }
            ExprKind::Negate(operand) => pending.push(operand),
            ExprKind::Infix(_, pair) => pending.extend(pair.iter()),
            ExprKind::If(parts) => pending.extend(parts.iter()),
            ExprKind::Each(each) => {
                pending.extend([&each.item, &each.list].into_iter().chain(&each.filter))
            }
            _ => {}
        }
    }
    found
}
