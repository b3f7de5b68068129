//! Patterns, and reading them from their syntax.

use std::fmt;

use tuck_config::{AttrType, NamedCode, RulePattern};
use tuck_ir::syntax::{Call, Expr, ExprKind, VariantNote};
use tuck_ir::{Attr, Diagnostic, Name, Scalar, Site, Span, Tensor, listed};
use tuck_ops::language::Resolver;
use tuck_ops::{Checked, Library};

/// An op with patterns for its operands and attributes. Attributes that it leaves out must be at
/// their defaults.
#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) op: Name,
    pub(super) operands: Vec<OperandPattern>,
    pub(super) attributes: Vec<NamedAttrPattern>,
    /// The variant that the op must be in. Only the root of a pattern may have one.
    pub(super) variant: Option<VariantNote>,
    /// The names that the rule has for its result.
    pub(super) names: Vec<Name>,
}

impl Pattern {
    /// How many of an op's operands are left for its `rest...`, unless it can't match that many.
    pub(super) fn rest_length(&self, operands: usize) -> Option<usize> {
        let has_rest = self.operands.iter().any(OperandPattern::is_rest);
        let spare = operands.checked_sub(self.operands.len() - usize::from(has_rest))?;
        (has_rest || spare == 0).then_some(spare)
    }

    /// Those of its operands that must be ops too.
    pub(super) fn inner(&self) -> impl Iterator<Item = &Pattern> {
        self.operands.iter().filter_map(|operand| match operand {
            OperandPattern::Op(inner) => Some(inner),
            _ => None,
        })
    }

    /// It and all the patterns within it.
    pub(super) fn with_all_inner(&self) -> Vec<&Pattern> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(&pattern) = all.get(next) {
            all.extend(pattern.inner());
            next += 1;
        }
        all
    }
}

/// What an operand must be.
#[derive(Debug)]
pub(super) enum OperandPattern {
    /// `x`
    Variable(Name),
    /// `rest...`
    Rest(Name),
    /// `0.5`
    Literal(Scalar),
    /// `i64[2] {4, 9}`
    Tensor(Tensor),
    /// `neg(x)`
    Op(Pattern),
}

impl OperandPattern {
    pub(super) fn is_rest(&self) -> bool {
        matches!(self, Self::Rest(_))
    }
}

/// An attribute that a pattern gives.
#[derive(Debug)]
pub(super) struct NamedAttrPattern {
    pub(super) name: Name,
    /// Whether it counts axes, which the pattern may do from the end.
    pub(super) counts_axes: bool,
    pub(super) value: AttrPattern,
}

/// What an attribute's value must be.
#[derive(Debug)]
pub(super) enum AttrPattern {
    Variable(Name),
    Value(Attr),
    List(Vec<AttrPattern>),
}

impl fmt::Display for AttrPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => f.write_str(name),
            Self::Value(value) => write!(f, "{value}"),
            Self::List(items) => write!(f, "[{}]", listed(items)),
        }
    }
}

/// The roots of a pattern, with the names that they use.
pub(super) struct ReadPattern {
    pub(super) roots: Vec<Pattern>,
    /// Its variables, and the names of its parts.
    pub(super) variables: Vec<Name>,
    /// Each op that it names, and where.
    pub(super) ops: Vec<(Name, Site)>,
}

/// Reads a pattern, and refuses one that could never match.
pub(super) fn read_pattern(library: &Library, written: &RulePattern) -> Checked<ReadPattern> {
    let RulePattern { roots: codes, parts, site } = written;
    let mut reader = PatternReader { library, site, parts, variables: Vec::new(), ops: Vec::new() };
    let mut roots = Vec::new();
    for code in codes {
        reader.site = &code.site;
        let ExprKind::Call(call) = &code.tree.item else {
            let error = reader.error(&code.tree.span, "a pattern must start with an op");
            return Err(error.help("write it as in `sub(a, neg(b))`"));
        };
        roots.push(Pattern { variant: code.variant.clone(), ..reader.call(call)? });
    }
    let variables = reader.variables.into_iter().map(|variable| variable.name);
    let variables = variables.chain(parts.iter().map(|part| part.name.clone())).collect();
    Ok(ReadPattern { roots, variables, ops: reader.ops })
}

struct Variable {
    name: Name,
    kind: VariableKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum VariableKind {
    Operand,
    Rest,
    Attribute,
}

impl fmt::Display for VariableKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Operand => "an operand",
            Self::Rest => "several operands",
            Self::Attribute => "an attribute",
        })
    }
}

struct PatternReader<'a> {
    library: &'a Library,
    /// Where the root in hand is written.
    site: &'a Site,
    parts: &'a [NamedCode],
    variables: Vec<Variable>,
    ops: Vec<(Name, Site)>,
}

impl PatternReader<'_> {
    fn call(&mut self, call: &Call) -> Checked<Pattern> {
        // This refuses an unknown op or attribute, in the same words as in a program.
        Resolver::new(self.library, []).op(call, self.site)?;
        let op = call.name.item.clone();
        self.ops.push((op.clone(), self.site.within(&call.name.span)));

        let attributes = self.attributes(call)?;
        let mut operands = Vec::with_capacity(call.operands.len());
        for operand in &call.operands {
            operands.push(self.operand(operand)?);
        }
        if operands.iter().filter(|operand| operand.is_rest()).count() > 1 {
            let message = "two `...` in one call could divide its operands in many ways";
            return Err(self.error(&call.name.span, message).help("keep just one"));
        }
        let is_this =
            |part: &&NamedCode| matches!(&part.code.tree.item, ExprKind::Call(it) if it == call);
        let names = self.parts.iter().filter(is_this).map(|part| part.name.clone()).collect();
        Ok(Pattern { op, operands, attributes, variant: None, names })
    }

    fn attributes(&mut self, call: &Call) -> Checked<Vec<NamedAttrPattern>> {
        let header = self.library.header(&call.name)?;
        let mut attributes = Vec::new();
        for declared in &header.attributes {
            let name = &declared.name;
            match call.attributes.iter().find(|(given, _)| **given == *name) {
                Some((_, expr)) => attributes.push(NamedAttrPattern {
                    name: name.clone(),
                    counts_axes: matches!(declared.kind, AttrType::Axis | AttrType::Axes),
                    value: self.attribute_value(expr)?,
                }),
                None if declared.default.is_some() => {}
                None => {
                    let op = &header.name;
                    let message =
                        format!("`{op}` always has `{name}`, so this pattern can never match");
                    let help = format!("bind it to a variable, as in `{name}={name}`");
                    return Err(self.error(&call.name.span, message).help(help));
                }
            }
        }
        Ok(attributes)
    }

    fn operand(&mut self, expr: &Expr) -> Checked<OperandPattern> {
        Ok(match &expr.item {
            ExprKind::Name(name) => {
                OperandPattern::Variable(self.variable(name, VariableKind::Operand, &expr.span)?)
            }
            ExprKind::Rest(name) => {
                OperandPattern::Rest(self.variable(name, VariableKind::Rest, &expr.span)?)
            }
            ExprKind::Literal(Attr::Scalar(scalar)) => OperandPattern::Literal(*scalar),
            ExprKind::Tensor(tensor) => OperandPattern::Tensor(tensor.clone()),
            ExprKind::Call(call) => OperandPattern::Op(self.call(call)?),
            _ => {
                let message = "a pattern's operand is a variable, a constant or an op";
                return Err(self.not_a_pattern(expr, message));
            }
        })
    }

    fn attribute_value(&mut self, expr: &Expr) -> Checked<AttrPattern> {
        Ok(match &expr.item {
            ExprKind::Name(name) => {
                AttrPattern::Variable(self.variable(name, VariableKind::Attribute, &expr.span)?)
            }
            ExprKind::Literal(value) => AttrPattern::Value(value.clone()),
            ExprKind::List(items) => {
                let items = items.iter().map(|item| self.attribute_value(item));
                AttrPattern::List(items.collect::<Checked<_>>()?)
            }
            _ => {
                let message = "a pattern's attribute is a variable, a literal or a list of those";
                return Err(self.not_a_pattern(expr, message));
            }
        })
    }

    /// Notes a use of a variable. All its uses must be of one kind.
    fn variable(&mut self, name: &Name, kind: VariableKind, span: &Span) -> Checked<Name> {
        match self.variables.iter().find(|known| known.name == *name) {
            None => self.variables.push(Variable { name: name.clone(), kind }),
            Some(known) if known.kind == kind => {}
            Some(known) => {
                let message = format!("`{name}` stands for both {} and {kind}", known.kind);
                return Err(self.error(span, message).help("use two variables"));
            }
        }
        Ok(name.clone())
    }

    fn not_a_pattern(&self, expr: &Expr, message: &str) -> Diagnostic {
        self.error(&expr.span, message).help("use a variable, and test it in `when:`")
    }

    fn error(&self, span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("bad-rule", message).at(self.site.within(span), "here")
    }
}
