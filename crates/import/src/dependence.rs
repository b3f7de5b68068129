//! Which values depend on data, and the refusal of one that must not.

use std::collections::BTreeSet;
use std::fmt;

use tuck_ir::{Cause, Diagnostic, Dimension, Graph, Node, OpKind, Value, ValueMap, listed};
use tuck_ops::fix_option;

use crate::bounded::needs_static_size;

/// An input of at most this many elements looks like a setting, and not like data. Only such inputs
/// are worth fixing.
const MAX_FLOATS_IN_A_SETTING: usize = 16;
const MAX_INTEGERS_IN_A_SETTING: usize = 4096;

/// What a value is computed from, at any distance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dependence {
    /// On any input.
    pub on_input: bool,
    /// On an input whose elements the caller has not given.
    pub on_unknown_input: bool,
    /// On a stored float tensor of more than one element.
    pub on_weight: bool,
    /// On the size that a run gives a bounded dimension.
    pub on_size: bool,
}

impl Dependence {
    /// Whether the model's layers compute it from an input, as opposed to arithmetic on shapes.
    pub fn is_activation(self) -> bool {
        self.on_input && self.on_weight
    }

    fn union(self, other: Self) -> Self {
        Self {
            on_input: self.on_input || other.on_input,
            on_unknown_input: self.on_unknown_input || other.on_unknown_input,
            on_weight: self.on_weight || other.on_weight,
            on_size: self.on_size || other.on_size,
        }
    }
}

/// The dependence of each value of a growing graph.
#[derive(Default)]
pub(crate) struct Dependences {
    /// It covers the graph up to the latest value that has been asked about.
    table: ValueMap<Dependence>,
}

impl Dependences {
    /// `is_given` says whether the caller has given an input's elements.
    pub(crate) fn of(
        &mut self,
        graph: &Graph,
        value: Value,
        is_given: impl Fn(&Node) -> bool,
    ) -> Dependence {
        while self.table.next_key() <= value {
            let node = &graph[self.table.next_key()];
            let is_input = matches!(node.op.kind(), OpKind::Input);
            let is_stored = matches!(node.op.kind(), OpKind::Weight);
            let mut dependence = Dependence {
                on_input: is_input,
                on_unknown_input: is_input && !is_given(node),
                on_weight: is_stored && node.ty.dtype.is_float() && node.ty.elements() > 1,
                on_size: node.ty.is_bounded() || node.op.is_bounded(),
            };
            for &operand in &node.operands {
                dependence = dependence.union(self.table[operand]);
            }
            self.table.push(dependence);
        }
        self.table[value]
    }
}

/// A value's node and all that it is computed from, in the graph's order.
fn with_ancestors(graph: &Graph, value: Value) -> impl Iterator<Item = &Node> {
    let mut ancestors = BTreeSet::new();
    let mut worklist = vec![value];
    while let Some(value) = worklist.pop() {
        if ancestors.insert(value) {
            worklist.extend(&graph[value].operands);
        }
    }
    ancestors.into_iter().map(|value| &graph[value])
}

/// The bounded dimensions that a value is computed from.
pub(crate) fn source_dimensions(graph: &Graph, value: Value) -> BTreeSet<Dimension> {
    with_ancestors(graph, value).flat_map(|node| node.ty.dimensions()).collect()
}

/// The inputs that a value is computed from. They print as in "the inputs `x`, `y`".
pub(crate) struct SourceInputs<'g> {
    inputs: Vec<&'g Node>,
}

impl<'g> SourceInputs<'g> {
    pub(crate) fn of(graph: &'g Graph, value: Value) -> Self {
        let nodes = with_ancestors(graph, value);
        Self { inputs: nodes.filter(|node| matches!(node.op.kind(), OpKind::Input)).collect() }
    }

    /// Whether any of them is more than a single number.
    pub(crate) fn has_several_elements(&self) -> bool {
        self.inputs.iter().any(|input| input.ty.elements() > 1)
    }

    /// The advice to fix these inputs, if they all look like settings.
    pub(crate) fn advice_to_fix(&self) -> Option<String> {
        if self.inputs.is_empty() || !self.inputs.iter().all(|input| looks_like_setting(input)) {
            return None;
        }
        let options: Vec<String> =
            self.inputs.iter().map(|input| fix_option(&input.name, &input.ty)).collect();
        Some(format!("add `{}` to compile for one value", options.join(" ")))
    }
}

impl fmt::Display for SourceInputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = listed(self.inputs.iter().map(|input| format!("`{}`", input.name)));
        match self.inputs.len() {
            // Only a collective brings in data by another way than an input.
            0 => f.write_str("the other replicas"),
            1 => write!(f, "the input {names}"),
            _ => write!(f, "the inputs {names}"),
        }
    }
}

fn looks_like_setting(input: &Node) -> bool {
    let is_float = input.ty.dtype.is_float();
    let most = if is_float { MAX_FLOATS_IN_A_SETTING } else { MAX_INTEGERS_IN_A_SETTING };
    input.ty.elements() <= most
}

/// The refusal of something that must be known while compiling, and depends on data.
pub(crate) fn not_static(message: String) -> Diagnostic {
    Diagnostic { cause: Cause::DependsOnData, ..Diagnostic::error("not-static", message) }
}

/// The refusal of a value that depends on data. `purpose` is what an operator calls it.
pub(crate) fn depends_on_data(graph: &Graph, value: Value, purpose: &str) -> Diagnostic {
    let sources = SourceInputs::of(graph, value);
    let message = format!(
        "`{purpose}` depends on {sources}, and tuck can't plan a length or an attribute that \
         depends on data"
    );
    let help = sources.advice_to_fix();
    let help = help.unwrap_or_else(|| "export the model with fixed lengths".into());
    let mut error = not_static(message).help(help);
    for input in &sources.inputs {
        error = error.at_value(&input.name, "its values are not known");
    }
    error
}

/// The refusal of a value that must be known while compiling, and depends on data or on sizes.
pub(crate) fn not_known(
    graph: &Graph,
    value: Value,
    dependence: Dependence,
    purpose: &str,
) -> Diagnostic {
    if dependence.on_input || !dependence.on_size {
        return depends_on_data(graph, value, purpose);
    }
    needs_static_size(format_args!("`{purpose}`"), &source_dimensions(graph, value))
}

/// Makes one refusal of all those that blame data and have the same remedy.
pub(crate) fn merge_refusals(errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let blames_data = |error: &Diagnostic| error.cause == Cause::DependsOnData;
    let mut merged: Vec<Diagnostic> = Vec::new();
    for error in errors {
        let is_alike = |earlier: &Diagnostic| blames_data(earlier) && earlier.help == error.help;
        if blames_data(&error)
            && let Some(subject) = error.subject()
            && let Some(earlier) = merged.iter_mut().find(|earlier| is_alike(earlier))
        {
            *earlier = earlier.clone().at_value(subject, "this has the same cause");
        } else {
            merged.push(error);
        }
    }
    merged
}
