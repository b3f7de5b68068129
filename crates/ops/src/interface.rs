//! Changing what a model takes and gives: inputs that become constants or state, and other outputs.
//!
//! Nothing here depends on a file format. An importer reads an [`Interface`] as it goes, since a
//! fixed input may decide a shape. A graph that is typed already takes one from
//! [`Interface::apply`].

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tuck_config::{Returned, Tie};
use tuck_ir::{
    DType, Diagnostic, Edited, Graph, Name, OpKind, Origin, Output, Scalar, Site, Tensor, Type,
    Value, ValueMap, did_you_mean, nearest,
};

use crate::{Builder, Checked, Editor, Oracle};

/// The inputs to fix, and the values to return.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The inputs that become constants.
    pub fixed: BTreeMap<Name, FixedInput>,
    /// The outputs, with no repeats. If there are none, the model keeps its own.
    pub returned: Vec<Returned>,
    /// The inputs that become state. An importer leaves these to [`Interface::tie_states`].
    pub ties: Vec<Tie>,
}

/// An input that becomes a constant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixedInput {
    /// Its elements.
    pub value: FixedValue,
    /// Where the pipeline names it, unless the command line does.
    pub site: Option<Site>,
}

/// The elements of a [`FixedInput`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FixedValue {
    /// They are all this, and the input keeps the type that the model gives it.
    Every(Scalar),
    /// They are this tensor's, which must have the input's type.
    Tensor(Tensor),
}

/// A command's option and its value, quoted where a shell would need that.
pub fn option_text(option: &str, value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_.:/=".contains(c);
    if value.chars().all(is_plain) {
        format!("{option} {value}")
    } else {
        format!("{option} '{}'", value.replace('\'', r"'\''"))
    }
}

/// The option that fixes an input of this type, with a stand-in for the value.
pub fn fix_option(input: &str, ty: &Type) -> String {
    let value = if ty.elements() == 1 { "VALUE" } else { "FILE.npy" };
    option_text("--fix", &format!("{input}={value}"))
}

/// The options that return these values.
pub fn return_options<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let options: Vec<_> = names.into_iter().map(|name| option_text("--return", name)).collect();
    options.join(" ")
}

/// The refusal of a name under `--return` that is none of the model's `values`.
pub fn unknown_value<'a>(returned: &Returned, values: impl Iterator<Item = &'a str>) -> Diagnostic {
    let Returned { name, site } = returned;
    let message = format!("the model has no value called `{name}` to return");
    let error = Diagnostic::error("unknown-name", message).help(did_you_mean(name, values));
    named_at(error, site.as_ref())
}

/// Adds the place in the pipeline that asked for something, unless the command line did.
fn named_at(error: Diagnostic, site: Option<&Site>) -> Diagnostic {
    match site {
        Some(site) => error.first_at(site.clone(), "named here"),
        None => error,
    }
}

impl FixedInput {
    /// Adds the constant that stands for the input `name`, of type `ty`.
    pub fn define(&self, builder: &mut Builder, name: &Name, ty: &Type) -> Checked<Value> {
        let refuse = |given: String, help: String| {
            let message = format!("the input `{name}` is {ty}, so it can't be fixed to {given}");
            let error = Diagnostic::error("input-type", message).at_value(name, "this input");
            named_at(error.help(help), self.site.as_ref())
        };
        let constant = match &self.value {
            FixedValue::Tensor(tensor) if tensor.ty() == ty => tensor.clone(),
            FixedValue::Tensor(tensor) => {
                return Err(refuse(tensor.ty().to_string(), format!("save it as {ty}")));
            }
            FixedValue::Every(number) if !holds(ty.dtype, *number) => {
                return Err(refuse(number.to_string(), format!("give {}", values_of(ty.dtype))));
            }
            FixedValue::Every(number) if ty.dtype.is_integer() && may_be_rounded(*number) => {
                let given = "so large a float, whose last digits may have been rounded";
                let help = "write it as a whole number, with no point and no exponent";
                return Err(refuse(given.into(), help.into()));
            }
            FixedValue::Every(number) if ty.elements() == 1 && !ty.is_bounded() => {
                Tensor::from_fn(ty.clone(), |_| *number)
            }
            FixedValue::Every(number) => Tensor::scalar(ty.dtype, *number),
        };
        builder.define(name, Origin::default(), |builder| {
            let value = builder.add(&constant.into(), &[])?;
            if builder[value].ty == *ty {
                return Ok(value);
            }
            // A view of one element takes no memory, however large the input is.
            builder.call("expand", &[value], [("shape", ty.extents().into())])
        })
    }
}

/// Whether an element of this type can be this number, but for rounding.
fn holds(dtype: DType, number: Scalar) -> bool {
    match (number, number.literal_of(dtype)) {
        (_, None) => false,
        (Scalar::Bool(_), _) => dtype == DType::Bool,
        (_, Some(element)) => element.as_f64().is_finite() == number.as_f64().is_finite(),
    }
}

/// Whether a number is a float so large that several whole numbers are read as it.
fn may_be_rounded(number: Scalar) -> bool {
    const FIRST_AMBIGUOUS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    matches!(number, Scalar::Float(float) if float.abs() >= FIRST_AMBIGUOUS)
}

/// What an element of this type can be, in words.
fn values_of(dtype: DType) -> String {
    match dtype.integer_range() {
        _ if dtype == DType::Bool => "`true` or `false`".into(),
        Some((least, greatest)) => format!("a whole number from {least} to {greatest}"),
        None => format!("a number within the range of {dtype}"),
    }
}

impl Interface {
    /// Whether it leaves the model as it is.
    pub fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.returned.is_empty() && self.ties.is_empty()
    }

    /// Refuses to fix anything but one of these `inputs`. `is_value` knows the model's other names.
    pub fn check_fixed(&self, inputs: &[&str], is_value: impl Fn(&str) -> bool) -> Checked<()> {
        let is_input = |name: &str| inputs.contains(&name);
        let unknown = self.fixed.iter().find(|(name, _)| !is_input(name));
        let Some((name, fixed)) = unknown else { return Ok(()) };
        // A name that is close to an input's is more likely a typo than meant for another value.
        let message = if is_value(name) && nearest(name, inputs).is_none() {
            format!("`{name}` is not an input of the model, so it can't be fixed")
        } else {
            format!("the model has no input called `{name}` to fix")
        };
        let error = Diagnostic::error("unknown-name", message).help(did_you_mean(name, inputs));
        Err(named_at(error, fixed.site.as_ref()))
    }

    /// The graph with these inputs fixed and these values returned, and only what they need.
    pub fn apply(&self, oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
        let inputs: Vec<_> = graph.arguments().map(|(_, node)| &*node.name).collect();
        self.check_fixed(&inputs, |name| graph.nodes.iter().any(|node| *node.name == *name))?;
        let mut graph = self.with_constants(oracle, graph)?;
        self.tie_states(&mut graph)?;
        if self.returned.is_empty() {
            return Ok(graph);
        }
        let results = self.returned.iter().map(|returned| output_for(&graph, returned));
        Ok(needed_for(oracle, &graph, results.collect::<Checked<_>>()?))
    }

    /// The graph with a constant in place of each fixed input.
    fn with_constants(&self, oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
        // Parameters come first, and a fixed input is no longer one.
        let (parameters, others): (Vec<_>, Vec<_>) = graph
            .iter()
            .partition(|(_, node)| node.op.is_parameter() && !self.fixed.contains_key(&node.name));

        let mut editor = Editor::new(oracle, graph);
        for (value, node) in parameters.into_iter().chain(others) {
            if let Some(fixed) = self.fixed.get(&node.name) {
                let constant = fixed.define(editor.builder(), &node.name, &node.ty)?;
                editor.redirect(value, constant);
            } else {
                editor.keep(value);
            }
        }
        Ok(editor.finish().graph)
    }
}

/// The output of this name, or else a new one for the value of this name.
fn output_for(graph: &Graph, returned: &Returned) -> Checked<Output> {
    let name = &returned.name;
    let own = graph.results().find(|output| output.name == *name).map(|output| output.value);
    let value = own.or_else(|| graph.values().find(|&value| graph[value].name == *name));
    value.map(|value| Output::new(name.clone(), value)).ok_or_else(|| {
        let values = graph.nodes.iter().rev().map(|node| &*node.name);
        unknown_value(returned, values)
    })
}

/// The part of a graph that these results depend on, in this run or in a later one.
///
/// So a weight or a state that is needed keeps its next value. One side effect may see what any other has left
/// behind, so they all stay if one is needed.
fn needed_for(oracle: &dyn Oracle, graph: &Graph, results: Vec<Output>) -> Graph {
    let is_needed = dependencies(oracle, graph, &results);
    let mut outputs = results;
    for (position, parameter) in replaced_parameters(graph) {
        if is_needed[parameter] {
            let mut output = graph.outputs[position].clone();
            // A state's next value may be among the results too, under the same name.
            if outputs.iter().any(|result| result.name == output.name) {
                output.name = format!("{}.next", graph[parameter].name).into();
            }
            outputs.push(output);
        }
    }
    let needed: Vec<_> = graph.values().filter(|&value| is_needed[value]).collect();
    let with_outputs = Graph { nodes: graph.nodes.clone(), outputs };
    with_outputs.select(&needed).graph
}

/// The position of each output that goes into a weight or a state, and that parameter.
fn replaced_parameters(graph: &Graph) -> impl Iterator<Item = (usize, Value)> {
    let states = graph.states().into_iter().map(|state| (state.position, state.input));
    graph.updates().into_iter().chain(states)
}

/// For each value, whether [`needed_for`] keeps it.
fn dependencies(oracle: &dyn Oracle, graph: &Graph, results: &[Output]) -> ValueMap<bool> {
    let has_effects = |value: Value| oracle.library().has_effects(&graph[value].op);
    let mut effects: Vec<_> = graph.values().filter(|&value| has_effects(value)).collect();
    let mut update_of = FxHashMap::default();
    for (position, parameter) in replaced_parameters(graph) {
        update_of.insert(parameter, graph.outputs[position].value);
    }

    let mut is_needed = graph.table(false);
    let mut pending: Vec<_> = results.iter().map(|output| output.value).collect();
    while let Some(value) = pending.pop() {
        if is_needed[value] {
            continue;
        }
        is_needed[value] = true;
        pending.extend(&graph[value].operands);
        pending.extend(update_of.get(&value));
        if has_effects(value) {
            // This empties `effects`, so they are queued only once.
            pending.append(&mut effects);
        }
    }
    is_needed
}

/// The graph without the weights that nothing reads, returns or updates.
pub fn without_unread_weights(graph: &Graph) -> Edited {
    let mut is_used = graph.returned();
    for &operand in graph.nodes.iter().flat_map(|node| &node.operands) {
        is_used[operand] = true;
    }
    for (_, weight) in graph.updates() {
        is_used[weight] = true;
    }
    let stays = |&value: &Value| is_used[value] || *graph[value].op.kind() != OpKind::Weight;
    let kept: Vec<_> = graph.values().filter(stays).collect();
    graph.select(&kept)
}
