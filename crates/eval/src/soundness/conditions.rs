//! Using a rule's conditions to guide the search.
//!
//! Few random operands meet `shape(x) == [2, 3]`. So the conditions are split at each `and`, and
//! each conjunct is tested as soon as its variables are bound. One that has the form of an equation
//! is also solved, and tells the search what to draw.

use tuck_config::{Code, Rule};
use tuck_ir::syntax::{Expr, ExprKind, Infix};
use tuck_ir::{Attr, Diagnostic, Name};
use tuck_ops::language::names_in;
use tuck_ops::{Checked, Oracle};

use super::instance::Instance;

/// What an equation says about its variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Property {
    /// The variable itself, which stands for an attribute.
    Itself,
    Shape,
    Rank,
    LeastRank,
    GreatestRank,
    /// The element type, or a list of choices for it.
    DType,
    /// The value of every element.
    Elements,
}

/// A condition that gives a property of a variable, such as `rank(x) == 2`.
struct Equation {
    property: Property,
    variable: Name,
    value: Code,
}

/// One operand of a condition's `and`s.
struct Conjunct {
    code: Code,
    variables: Vec<Name>,
    /// `None` until it is tested. Then `Ok` if it has ever had a value, or else its first error.
    evaluated: Option<Checked<()>>,
}

impl Conjunct {
    /// Remembers the outcome of a test, and says whether the conjunct held.
    fn record(&mut self, truth: Checked<bool>) -> bool {
        let holds = matches!(truth, Ok(true));
        if truth.is_ok() || self.evaluated.is_none() {
            self.evaluated = Some(truth.map(drop));
        }
        holds
    }
}

#[derive(Default)]
pub(super) struct Conditions {
    conjuncts: Vec<Conjunct>,
    equations: Vec<Equation>,
    /// The operands that must be constants.
    constants: Vec<Name>,
}

impl Conditions {
    /// The conditions of a pattern with these roots.
    pub(super) fn new(roots: &[Code], conjuncts: &[Code]) -> Self {
        let variables: Vec<Name> = roots.iter().flat_map(|root| names_in(&root.tree)).collect();
        let mut this = Self::default();
        for conjunct in conjuncts {
            this.learn_from(&conjunct.tree, conjunct);
            let read = names_in(&conjunct.tree).into_iter().filter(|name| variables.contains(name));
            this.conjuncts.push(Conjunct {
                code: conjunct.clone(),
                variables: read.collect(),
                evaluated: None,
            });
        }
        this
    }

    /// Records whatever one conjunct of `condition` says about a variable.
    fn learn_from(&mut self, conjunct: &Expr, condition: &Code) {
        self.constants.extend(argument_of(conjunct, "is_constant").cloned());
        match &conjunct.item {
            ExprKind::Infix(Infix::Equal, pair) => self.equate(&pair[..], condition),
            ExprKind::Infix(Infix::In, pair) if argument_of(&pair[0], "dtype").is_some() => {
                self.equate(&pair[..], condition);
            }
            ExprKind::Call(call) if &**call.name == "near" => {
                self.equate(&call.operands, condition)
            }
            ExprKind::Infix(infix @ (Infix::GreaterOrEqual | Infix::LessOrEqual), pair) => {
                let Some(variable) = argument_of(&pair[0], "rank") else { return };
                let property = match infix {
                    Infix::GreaterOrEqual => Property::LeastRank,
                    _ => Property::GreatestRank,
                };
                let value = excerpt(condition, &pair[1]);
                self.equations.push(Equation { property, variable: variable.clone(), value });
            }
            _ => {}
        }
    }

    /// Records that two expressions are equal. Either may turn out to be the unknown.
    fn equate(&mut self, sides: &[Expr], condition: &Code) {
        let [a, b] = sides else { return };
        for (unknown, value) in [(a, b), (b, a)] {
            self.equations.extend(equation_for(unknown, excerpt(condition, value)));
        }
    }

    /// Tests the conjuncts that have just become testable, now that the instance has the bindings
    /// from position `first_new` on.
    pub(super) fn hold(
        &mut self,
        oracle: &dyn Oracle,
        instance: &Instance,
        first_new: usize,
    ) -> bool {
        let new = &instance.bindings[first_new..];
        let is_due = |read: &[Name]| {
            read.iter().all(|name| instance.get(name).is_some())
                && new.iter().any(|bound| read.contains(&bound.variable))
        };
        let mut due = self.conjuncts.iter_mut().filter(|it| is_due(&it.variables)).peekable();
        // Making a scope builds a graph, which is too slow to do for nothing.
        if due.peek().is_none() {
            return true;
        }
        let Ok((mut builder, mut scope)) = instance.scope(oracle) else { return false };
        due.all(|conjunct| conjunct.record(scope.truth(&mut builder, &conjunct.code)))
    }

    pub(super) fn wants_constant(&self, variable: &Name) -> bool {
        self.constants.contains(variable)
    }

    /// The error of a conjunct that failed to evaluate on every instance.
    pub(super) fn fault(&self) -> Option<&Diagnostic> {
        self.conjuncts.iter().find_map(|conjunct| conjunct.evaluated.as_ref()?.as_ref().err())
    }

    /// The value that an equation gives a property of a variable, from what is bound already.
    pub(super) fn solve(
        &self,
        oracle: &dyn Oracle,
        instance: &Instance,
        property: Property,
        variable: &Name,
    ) -> Option<Attr> {
        let is_about =
            |equation: &&Equation| equation.variable == *variable && equation.property == property;
        self.equations.iter().filter(is_about).find_map(|equation| {
            let (mut builder, mut scope) = instance.scope(oracle).ok()?;
            scope.attr(&mut builder, &equation.value).ok()
        })
    }

    /// The extents that a shape which is written as a list gives a variable. One that depends on
    /// what is not yet bound is `None`, as the first is in `shape(w) == [shape(w)[0], 16]`.
    pub(super) fn solve_extents(
        &self,
        oracle: &dyn Oracle,
        instance: &Instance,
        variable: &Name,
    ) -> Option<Vec<Option<Attr>>> {
        let is_about = |equation: &&Equation| {
            equation.variable == *variable && equation.property == Property::Shape
        };
        self.equations.iter().filter(is_about).find_map(|equation| {
            let ExprKind::List(items) = &equation.value.tree.item else { return None };
            let (mut builder, mut scope) = instance.scope(oracle).ok()?;
            let solve = |item| scope.attr(&mut builder, &excerpt(&equation.value, item)).ok();
            Some(items.iter().map(solve).collect())
        })
    }
}

/// The conjuncts of a rule's conditions and assumptions that bear on whether its sides are equal. How many readers
/// a value has never does.
pub(super) fn tested_conjuncts(rule: &Rule) -> Vec<Code> {
    let conjuncts = rule.conditions.iter().chain(&rule.assumptions).flat_map(conjuncts_of);
    conjuncts.filter(|conjunct| !Rule::asks_for_readers(&conjunct.tree)).collect()
}

/// A condition, split at each `and`.
pub(super) fn conjuncts_of(condition: &Code) -> Vec<Code> {
    let mut conjuncts = Vec::new();
    let mut pending = vec![&condition.tree];
    while let Some(expr) = pending.pop() {
        match &expr.item {
            ExprKind::Infix(Infix::And, pair) => pending.extend(pair.iter()),
            _ => conjuncts.push(excerpt(condition, expr)),
        }
    }
    conjuncts
}

/// A part of a condition, as code of its own.
fn excerpt(condition: &Code, part: &Expr) -> Code {
    Code { tree: part.clone(), ..condition.clone() }
}

/// The variable `x`, if the expression is `function(x)`.
fn argument_of<'a>(expr: &'a Expr, function: &str) -> Option<&'a Name> {
    let ExprKind::Call(call) = &expr.item else { return None };
    match &call.operands.first()?.item {
        ExprKind::Name(variable) if &**call.name == function => Some(variable),
        _ => None,
    }
}

/// The equation `unknown == value`, if the search can choose `unknown` directly.
fn equation_for(unknown: &Expr, value: Code) -> Option<Equation> {
    const FUNCTIONS: [(&str, Property); 4] = [
        ("shape", Property::Shape),
        ("rank", Property::Rank),
        ("dtype", Property::DType),
        ("value", Property::Elements),
    ];
    if let ExprKind::Name(variable) = &unknown.item {
        return Some(Equation { property: Property::Itself, variable: variable.clone(), value });
    }
    for (function, property) in FUNCTIONS {
        if let Some(variable) = argument_of(unknown, function) {
            return Some(Equation { property, variable: variable.clone(), value });
        }
    }
    None
}
