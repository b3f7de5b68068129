//! What a rule's conditions tell the search.

use tuck_config::Code;
use tuck_ir::syntax::{Expr, ExprKind, Infix};
use tuck_ir::{Attr, Diagnostic, Name};
use tuck_ops::language::names_in;
use tuck_ops::{Checked, Oracle};

use super::instance::Instance;

/// A condition of the form `variable == value` or `function(variable) == value`, or a choice of
/// types, or a bound on a rank.
struct Equation {
    function: Option<Name>,
    variable: Name,
    value: Code,
}

/// One operand of a condition's `and`s.
struct Part {
    code: Code,
    variables: Vec<Name>,
    /// Once it has been tested: whether it has ever had a value, or else its first error.
    evaluated: Option<Checked<()>>,
}

impl Part {
    fn record(&mut self, truth: Checked<bool>) -> bool {
        let holds = matches!(truth, Ok(true));
        if truth.is_ok() || self.evaluated.is_none() {
            self.evaluated = Some(truth.map(drop));
        }
        holds
    }
}

/// Conditions, split at each `and` so that a part can be tested as soon as its variables are bound.
#[derive(Default)]
pub(super) struct Conditions {
    parts: Vec<Part>,
    equations: Vec<Equation>,
    /// The operands that must be constants.
    constants: Vec<Name>,
}

impl Conditions {
    pub(super) fn new(pattern: &Code, conditions: &[Code]) -> Self {
        let (mut this, variables) = (Self::default(), names_in(&pattern.tree));
        for condition in conditions {
            let code = |tree: &Expr| Code { tree: tree.clone(), ..condition.clone() };
            let mut pending = vec![&condition.tree];
            while let Some(part) = pending.pop() {
                let equated = match &part.item {
                    ExprKind::Infix(Infix::And, pair) => {
                        pending.extend(pair.iter());
                        continue;
                    }
                    ExprKind::Infix(Infix::Equal, pair) => &pair[..],
                    ExprKind::Infix(Infix::In, pair) if asked(&pair[0], "dtype").is_some() => {
                        &pair[..]
                    }
                    ExprKind::Call(call) if &**call.name == "near" => &call.operands,
                    _ => &[],
                };
                this.constants.extend(asked(part, "is_constant"));
                if let ExprKind::Infix(infix @ (Infix::GreaterOrEqual | Infix::LessOrEqual), pair) =
                    &part.item
                    && let Some(variable) = asked(&pair[0], "rank")
                {
                    let bound = if *infix == Infix::GreaterOrEqual {
                        "least rank"
                    } else {
                        "greatest rank"
                    };
                    this.equations.push(Equation {
                        function: Some(bound.into()),
                        variable,
                        value: code(&pair[1]),
                    });
                }
                if let [a, b] = equated {
                    this.equations.extend([(a, b), (b, a)].into_iter().filter_map(
                        |(unknown, value)| {
                            unknown_of(unknown).map(|(function, variable)| Equation {
                                function,
                                variable,
                                value: code(value),
                            })
                        },
                    ));
                }
                let read = names_in(part).into_iter().filter(|name| variables.contains(name));
                this.parts.push(Part {
                    code: code(part),
                    variables: read.collect(),
                    evaluated: None,
                });
            }
        }
        this
    }

    /// Whether the parts hold that the bindings from number `first_new` on have made it possible to
    /// test.
    pub(super) fn hold(
        &mut self,
        oracle: &dyn Oracle,
        instance: &Instance,
        first_new: usize,
    ) -> bool {
        let is_due = |read: &[Name]| {
            read.iter().all(|name| instance.get(name).is_some())
                && instance.0[first_new..].iter().any(|bound| read.contains(&bound.0))
        };
        let mut due = self.parts.iter_mut().filter(|part| is_due(&part.variables)).peekable();
        due.peek().is_none()
            || instance.scope(oracle).is_ok_and(|(mut builder, mut scope)| {
                due.all(|part| part.record(scope.truth(&mut builder, &part.code)))
            })
    }

    pub(super) fn wants_constant(&self, variable: &Name) -> bool {
        self.constants.contains(variable)
    }

    /// The error of a part that has had no value on any instance.
    pub(super) fn fault(&self) -> Option<&Diagnostic> {
        self.parts.iter().find_map(|part| part.evaluated.as_ref()?.as_ref().err())
    }

    /// The value that an equation gives a variable, or a function of it, from what is bound
    /// already.
    pub(super) fn solve(
        &self,
        oracle: &dyn Oracle,
        instance: &Instance,
        function: Option<&str>,
        variable: &Name,
    ) -> Option<Attr> {
        let is_about = |equation: &&Equation| {
            equation.variable == *variable && equation.function.as_deref() == function
        };
        self.equations.iter().filter(is_about).find_map(|equation| {
            let (mut builder, mut scope) = instance.scope(oracle).ok()?;
            scope.attr(&mut builder, &equation.value).ok()
        })
    }
}

/// The variable of which an expression asks this function.
fn asked(expr: &Expr, function: &str) -> Option<Name> {
    unknown_of(expr)
        .filter(|unknown| unknown.0.as_deref() == Some(function))
        .map(|unknown| unknown.1)
}

fn unknown_of(expr: &Expr) -> Option<(Option<Name>, Name)> {
    match &expr.item {
        ExprKind::Name(variable) => Some((None, variable.clone())),
        ExprKind::Call(call) => match &call.operands.first()?.item {
            ExprKind::Name(variable) => Some((Some(call.name.item.clone()), variable.clone())),
            _ => None,
        },
        _ => None,
    }
}

/// The literals in an expression. A rule is most likely to hold, or to break, at or beside those.
pub(super) fn literals(expr: &Expr) -> Vec<Attr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match &expr.item {
            ExprKind::Literal(Attr::List(items)) => found.extend(items.iter().cloned()),
            ExprKind::Literal(literal) => found.push(literal.clone()),
            ExprKind::List(items) => pending.extend(items),
            ExprKind::Call(call) => {
                pending.extend(call.operands.iter().chain(call.attributes.iter().map(|it| &it.1)))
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
