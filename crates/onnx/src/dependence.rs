//! Which values depend on data, and the refusal of one that must not.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph, Name, Node, OpKind, Value, listed};
use tuck_ops::fix_option;

/// The code of the refusal of a value that must be known while compiling.
pub(crate) const NOT_STATIC: &str = "not-static";

/// The most elements of an input that looks like a setting, and not like data. Users are told to
/// fix only such inputs.
const MOST_FLOATS_IN_A_SETTING: usize = 16;
const MOST_INTEGERS_IN_A_SETTING: usize = 4096;

/// What a value is computed from, at any distance.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dependence {
    pub on_input: bool,
    /// On an input whose values the caller has not given.
    pub on_unknown_input: bool,
    /// On stored floats of more than one element.
    pub on_weight: bool,
}

/// The dependence of each value of a growing graph, worked out when it is first asked for.
#[derive(Default)]
pub(crate) struct Dependences {
    by_value: Vec<Dependence>,
}

impl Dependences {
    pub(crate) fn of(
        &mut self,
        graph: &Graph,
        value: Value,
        is_given: impl Fn(&Node) -> bool,
    ) -> Dependence {
        for node in graph.nodes.iter().take(value.index() + 1).skip(self.by_value.len()) {
            let is_input = matches!(node.op.kind(), OpKind::Input);
            let is_stored = matches!(node.op.kind(), OpKind::Weight);
            let mut own = Dependence {
                on_input: is_input,
                on_unknown_input: is_input && !is_given(node),
                on_weight: is_stored && node.ty.dtype.is_float() && node.ty.elements() > 1,
            };
            for operand in node.operands.iter().map(|operand| self.by_value[*operand]) {
                own.on_input |= operand.on_input;
                own.on_unknown_input |= operand.on_unknown_input;
                own.on_weight |= operand.on_weight;
            }
            self.by_value.push(own);
        }
        self.by_value[value]
    }
}

/// The inputs that a value is computed from.
pub(crate) struct Inputs<'g> {
    nodes: Vec<&'g Node>,
}

impl<'g> Inputs<'g> {
    pub(crate) fn behind(graph: &'g Graph, value: Value) -> Self {
        let mut seen = BTreeSet::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                pending.extend(&graph[value].operands);
            }
        }
        let nodes = seen.into_iter().map(|value| &graph[value]);
        Self { nodes: nodes.filter(|node| matches!(node.op.kind(), OpKind::Input)).collect() }
    }

    /// As in "the input `x`".
    pub(crate) fn described(&self) -> String {
        let names = listed(self.nodes.iter().map(|node| format!("`{}`", node.name)));
        match self.nodes.len() {
            0 => "the other replicas".into(),
            1 => format!("the input {names}"),
            _ => format!("the inputs {names}"),
        }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'g Name> {
        self.nodes.iter().map(|node| &node.name)
    }

    /// The advice to fix them, if they all look like settings.
    pub(crate) fn advice(&self) -> Option<String> {
        let is_setting = |node: &&Node| match node.ty.dtype.is_float() {
            true => node.ty.elements() <= MOST_FLOATS_IN_A_SETTING,
            false => node.ty.elements() <= MOST_INTEGERS_IN_A_SETTING,
        };
        let options: Vec<_> =
            self.nodes.iter().map(|node| fix_option(&node.name, &node.ty)).collect();
        (!options.is_empty() && self.nodes.iter().all(is_setting))
            .then(|| format!("add `{}` to compile for one value", options.join(" ")))
    }
}

/// The refusal of a value that is needed as `role`, and depends on data.
pub(crate) fn refusal(graph: &Graph, value: Value, role: &str) -> Diagnostic {
    let inputs = Inputs::behind(graph, value);
    let message = format!(
        "`{role}` depends on {}, and tuck can't plan a length or an attribute that depends on data",
        inputs.described()
    );
    let help = inputs.advice().unwrap_or_else(|| "export the model with fixed lengths".into());
    let error = Diagnostic::error(NOT_STATIC, message).help(help);
    inputs.names().fold(error, |error, name| error.at_value(name, "its values are not known"))
}

/// Makes one refusal of all those that blame data and have the same remedy.
pub(crate) fn merge_refusals(errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: Vec<Diagnostic> = Vec::new();
    for error in errors {
        let is_alike = |earlier: &&mut Diagnostic| {
            earlier.code == NOT_STATIC && error.code == NOT_STATIC && earlier.help == error.help
        };
        match (merged.iter_mut().find(is_alike), error.subject()) {
            (Some(earlier), Some(node)) => {
                *earlier = earlier.clone().at_value(node, "this has the same cause");
            }
            _ => merged.push(error),
        }
    }
    merged
}
