//! Checking the names in an expression before anything is known of its operands.

use tuck_config::{AttrType, AttributeSlot, Code, OpHeader};
use tuck_ir::syntax::{Block, Call, Expr, ExprKind};
use tuck_ir::{Cause, DType, Diagnostic, Help, Name, Site, did_you_mean, listed, nearest};

use super::catalogue::{function_names, is_function};
use crate::header::{check_arity, slot};
use crate::{Checked, Library};

/// The error for a name that is none of those `known`.
pub(super) fn undefined<S: AsRef<str>>(
    name: &str,
    site: Site,
    known: impl IntoIterator<Item = S>,
) -> Diagnostic {
    // Python's spellings, such as `True` and `float16`, are a common slip.
    let literal =
        name.to_lowercase().replace("float", "f").replace("uint", "u").replace("int", "i");
    let help = if DType::named(&literal).is_some() || literal == "true" || literal == "false" {
        Help::respell(name, &literal).reworded(|_| format!("write `{literal}`"))
    } else {
        did_you_mean(name, known)
    };
    Diagnostic::error("unknown-name", format!("`{name}` is not defined"))
        .because(Cause::UnknownName)
        .at(site, "unknown name")
        .help(help)
}

/// The values that an attribute can take, as they are written, where they can be listed.
fn choices(slot: &AttributeSlot) -> Vec<String> {
    match slot.kind {
        AttrType::Bool => ["true", "false"].map(String::from).into(),
        AttrType::Dtype => DType::ALL.map(|dtype| dtype.name().to_string()).into(),
        _ => slot.one_of.iter().map(|word| format!("'{word}'")).collect(),
    }
}

/// The program that an expression is a line of.
pub(crate) trait Surroundings {
    /// Whether a line above defines this value, rightly or not.
    fn has_value(&self, name: &str) -> bool;

    /// All such values, in order.
    fn values(&self) -> Vec<&Name>;

    /// Whether there is a graph of this name above.
    fn has_graph(&self, name: &str) -> bool;

    /// The error for reading a value at `here`, if it is defined only later.
    fn later_value(&self, name: &str, here: &Site) -> Option<Diagnostic>;

    /// The error for calling a graph at `here`, if it is defined only later.
    fn later_graph(&self, name: &str, here: &Site) -> Option<Diagnostic>;
}

/// Refuses unknown variables, ops, functions and attributes, and calls with the wrong number of
/// operands.
pub struct Resolver<'a> {
    library: &'a Library,
    /// The variables in scope, innermost last.
    bound: Vec<Name>,
    /// The ops that have been called, and where.
    calls: Vec<(Name, Site)>,
    program: Option<&'a dyn Surroundings>,
    /// The rule whose variables these are, and the pattern that binds them.
    pattern: Option<(&'a Name, &'a Site)>,
}

impl<'a> Resolver<'a> {
    /// A resolver that knows these variables.
    pub fn new(library: &'a Library, bound: impl IntoIterator<Item = Name>) -> Self {
        Self {
            library,
            bound: bound.into_iter().collect(),
            calls: Vec::new(),
            program: None,
            pattern: None,
        }
    }

    /// The same, where the variables are those of a rule's pattern.
    pub fn of_pattern(self, rule: &'a Name, pattern: &'a Site) -> Self {
        Self { pattern: Some((rule, pattern)), ..self }
    }

    /// The same, for a line of a program.
    pub(crate) fn within(self, program: &'a dyn Surroundings) -> Self {
        Self { program: Some(program), ..self }
    }

    pub(crate) fn bind(&mut self, name: &Name) {
        self.bound.push(name.clone());
    }

    /// The ops that were called, and where.
    pub fn into_calls(self) -> Vec<(Name, Site)> {
        self.calls
    }

    /// Checks an expression.
    pub fn code(&mut self, code: &Code) -> Checked<()> {
        self.expression(&code.tree, &code.site)
    }

    /// Checks a block, whose text `site` holds.
    pub fn block(&mut self, block: &Block, site: &Site) -> Checked<()> {
        let outer = self.bound.len();
        for binding in &block.bindings {
            self.expression(&binding.value, site)?;
            for name in &binding.names {
                self.bind(name);
            }
        }
        self.expression(&block.result, site)?;
        self.bound.truncate(outer);
        Ok(())
    }

    fn knows(&self, name: &Name) -> bool {
        self.bound.contains(name) || self.program.is_some_and(|program| program.has_value(name))
    }

    fn unknown(&self, name: &Name, here: Site) -> Diagnostic {
        let values = self.program.map(Surroundings::values).unwrap_or_default();
        let later = self.program.and_then(|program| program.later_value(name, &here));
        let error = later.unwrap_or_else(|| undefined(name, here, self.bound.iter().chain(values)));
        let Some((rule, pattern)) = self.pattern else { return error };
        let message = format!("`{name}` is not bound by the pattern of `{rule}`");
        Diagnostic { message, ..error }.at(pattern.clone(), "the pattern")
    }

    /// Refuses an attribute's value if it is a word that names nothing. Such a word is more likely
    /// meant as one of the attribute's choices than as a variable.
    fn check_choice(&self, slot: &AttributeSlot, given: &Expr, site: &Site) -> Checked<()> {
        let ExprKind::Name(name) = &given.item else { return Ok(()) };
        let choices = choices(slot);
        if self.knows(name) || choices.is_empty() {
            return Ok(());
        }

        // A program's values are tensors, which no attribute takes, so they are not suggested.
        let error = undefined(name, site.within(&given.span), &self.bound);
        let near_word = nearest(name, &slot.one_of).map(|word| format!("'{word}'"));
        let help = match near_word.or_else(|| nearest(name, &choices)) {
            Some(choice) => Help::respell(name, &choice),
            None if error.typo.is_some() => return Err(error),
            None => format!("use one of {}", listed(&choices)).into(),
        };
        let message = format!("`{}` can't be `{name}`", slot.name);
        Err(Diagnostic { message, ..error }.help(help))
    }

    /// Checks an expression, whose text `site` holds. The parser bounds its depth.
    pub(crate) fn expression(&mut self, expr: &Expr, site: &Site) -> Checked<()> {
        let outer = self.bound.len();
        match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) if !self.knows(name) => {
                return Err(self.unknown(name, site.within(&expr.span)));
            }
            ExprKind::Fused(block) => return self.block(block, site),
            ExprKind::Each(each) => {
                // The list is checked first, since it can't read the variable.
                self.expression(&each.list, site)?;
                self.bind(&each.variable);
            }
            ExprKind::Call(call) if self.calls_an_op(call) => {
                let header = self.header(call, site)?;
                for (key, given) in &call.attributes {
                    self.check_choice(slot(header, key)?, given, site)?;
                }
            }
            _ => {}
        }
        for child in expr.children() {
            self.expression(child, site)?;
        }
        self.bound.truncate(outer);
        Ok(())
    }

    /// Whether a call can be of neither a graph nor a function.
    fn calls_an_op(&self, call: &Call) -> bool {
        let is_graph = self.program.is_some_and(|program| program.has_graph(&call.name));
        let may_be_function = is_function(&call.name) && call.attributes.is_empty();
        !is_graph && !may_be_function
    }

    /// Checks a call of an op, but not its arguments.
    pub fn op(&mut self, call: &Call, site: &Site) -> Checked<()> {
        self.header(call, site).map(drop)
    }

    /// The header of the op that is called, provided that the call suits it.
    fn header(&mut self, call: &Call, site: &Site) -> Checked<&'a OpHeader> {
        let here = site.within(&call.name.span);
        let header = self.library.header(&call.name);
        let header = header.map_err(|error| self.unknown_op(error, &call.name, here.clone()))?;
        // `xs...` stands for any number of operands.
        let is_rest = |operand: &Expr| matches!(operand.item, ExprKind::Rest(_));
        if !call.operands.iter().any(is_rest) {
            check_arity(header, call.operands.len())
                .map_err(|error| error.at(here.clone(), "here"))?;
        }
        for (key, _) in &call.attributes {
            slot(header, key)
                .map_err(|error| error.at(site.within(&key.span), "unknown attribute"))?;
        }
        self.calls.push((call.name.item.clone(), here));
        Ok(header)
    }

    /// Improves on the library's `error`, since the name may be meant as a graph's or a function's.
    fn unknown_op(&self, mut error: Diagnostic, name: &str, here: Site) -> Diagnostic {
        if let Some(too_early) = self.program.and_then(|program| program.later_graph(name, &here)) {
            return too_early;
        }
        if error.typo.is_none()
            && !is_function(name)
            && let Some(function) = nearest(name, function_names())
        {
            error = error.help(Help::respell(name, &function));
        }
        error.at(here, "unknown op")
    }
}
