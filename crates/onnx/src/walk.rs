//! The walk over a model's nodes, into the functions that they call and the branches that they take.
//!
//! A node that fails doesn't stop the walk. Its readers are passed over, so each fault is reported once.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Name, Origin, Site, Value, did_you_mean};
use tuck_ops::{Builder, Checked, CodeMove, Oracle};

use crate::call::{Call, Source};
use crate::convert::Recipe;
use crate::frame::{Bound, Frame};
use crate::functions::{Expansion, restore_calls};
use crate::known::Known;
use crate::proto::{self, Function, Graph, Node};
use crate::unsupported::Unsupported;
use crate::{Bindings, Imported, Model, inputs, malformed, order};

/// After these, an op's meaning may have changed.
const OPSETS: RangeInclusive<i64> = 1..=29;
/// Functions and branches are entered by recursion.
const MAX_NESTING: usize = 48;
/// Nested functions can stand for exponentially many nodes.
const MAX_NODES: usize = 1 << 22;
const MAX_ERRORS: usize = 12;

/// The model as a typed graph with static shapes, or the reasons that it can't be one.
pub fn import(oracle: &dyn Oracle, model: &Model, bindings: &Bindings) -> Result<Imported, Vec<Diagnostic>> {
    let mut walk = Walk {
        builder: Builder::new(oracle),
        known: Known::new(model, bindings),
        functions: model.functions.iter().map(|f| ([&*f.domain, &f.name, &f.overload], f)).collect(),
        recipes: FxHashMap::default(),
        unsupported: Unsupported::default(),
        expansions: Vec::new(),
        errors: Vec::new(),
        nodes: 0,
    };
    let outputs = walk.main(model, bindings).map_err(|error| walk.errors.push(error));
    let errors: Vec<_> = walk.unsupported.refusal().into_iter().chain(walk.errors).collect();
    match outputs {
        Ok(outputs) if errors.is_empty() => {
            let imported = walk.known.settle(oracle, walk.builder.finish(outputs))?;
            Ok(Imported { graph: restore_calls(oracle, imported.graph, walk.expansions)?, ..imported })
        }
        _ => Err(errors),
    }
}

fn opset(opsets: &[proto::Opset], otherwise: i64) -> Checked<i64> {
    let version = opsets.iter().find(|opset| proto::domain(&opset.domain).is_empty()).map_or(otherwise, |o| o.version);
    if OPSETS.contains(&version) {
        return Ok(version);
    }
    let message = format!("the model uses opset {version}, and tuck knows {} to {}", OPSETS.start(), OPSETS.end());
    Err(Diagnostic::error("opset", message).help("export it for one of those, or use `onnx.version_converter`"))
}

fn within(error: Diagnostic, place: &str, name: &Name) -> Diagnostic {
    Diagnostic { message: format!("in {place}: {error}"), ..error }.first_at(Site::Value(name.clone()), "here")
}

struct Walk<'o, 'm> {
    builder: Builder<'o>,
    known: Known<'m>,
    /// By domain, name and overload.
    functions: FxHashMap<[&'m str; 3], &'m Function>,
    recipes: FxHashMap<(&'m str, &'m str), Option<Recipe<'o>>>,
    unsupported: Unsupported<'m>,
    expansions: Vec<Expansion>,
    errors: Vec<Diagnostic>,
    nodes: usize,
}

impl<'o, 'm> Walk<'o, 'm> {
    fn main(&mut self, model: &'m Model, bindings: &Bindings) -> Checked<Vec<(Name, Value)>> {
        let (graph, inputs) = (&model.graph, model.graph.true_inputs());
        let mut frame = Frame { opset: opset(&model.opsets, *OPSETS.end())?, ..Frame::default() };
        graph.defined().for_each(|name| self.builder.names().reserve(&name.into()));
        for (input, ty) in inputs.iter().zip(inputs::types(&inputs, bindings, &mut self.errors)) {
            let value = ty.map(|ty| self.builder.parameter(&input.name.as_str().into(), ty, false));
            frame.bind(&input.name, value.map_or(Bound::Failed, Bound::Value))?;
        }
        if graph.outputs.is_empty() {
            return Err(malformed("the model has no outputs"));
        }
        let (mut outputs, mut seen) = (Vec::new(), FxHashSet::default());
        for (output, bound) in graph.outputs.iter().zip(self.graph(graph, &mut frame)?) {
            let name: Name = output.name.as_str().into();
            let Some(values) = self.read(&[bound]).filter(|_| seen.insert(&output.name)) else { continue };
            let value = values[0].ok_or_else(|| malformed("an output has no name"))?;
            let ty = &self.builder[value].ty;
            if let Err(declared) = inputs::check_declared(output, ty) {
                let message = format!("the output `{name}` is {ty}, but the model declares {declared}");
                let help = "use the sizes that the model was exported for, or correct the declaration";
                self.report(Diagnostic::error("output-type", message).at_value(&name, "this output").help(help));
            }
            outputs.push((name, value));
        }
        Ok(outputs)
    }

    fn report(&mut self, error: Diagnostic) {
        if self.errors.len() < MAX_ERRORS && !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// The values, unless one can't be had, in which case a reason has been reported.
    fn read(&mut self, bounds: &[Bound]) -> Option<Vec<Option<Value>>> {
        let read = |bound: &Bound| match bound {
            Bound::Value(value) => Some(Some(*value)),
            Bound::Absent => Some(None),
            Bound::Failed => None,
            Bound::Unavailable(why) => {
                self.report(Diagnostic::clone(why));
                None
            }
        };
        bounds.iter().map(read).collect()
    }

    /// The name in tuck's graph of an ONNX value, or of a node that has none.
    fn name(&mut self, frame: &Frame, name: Option<&str>, node: &str) -> Name {
        match name {
            Some(name) if frame.depth == 0 => name.into(),
            _ => self.builder.names().fresh(&format!("{}{}", frame.prefix, name.unwrap_or(node)).into()),
        }
    }

    fn graph(&mut self, graph: &'m Graph, frame: &mut Frame<'_, 'm>) -> Checked<Vec<Bound>> {
        if !graph.sparse_initializers.is_empty() {
            return Err(Diagnostic::error("onnx-type", "tuck doesn't support sparse initializers")
                .help("save the model with dense ones"));
        }
        for tensor in &graph.initializers {
            let name = self.name(frame, Some(&tensor.name), "");
            let bound = self.known.store(&mut self.builder, &name, tensor).map_or_else(
                |error| Bound::Unavailable(within(error, &format!("the initializer `{name}`"), &name).into()),
                Bound::Value,
            );
            frame.bind(&tensor.name, bound)?;
        }
        self.nodes(&graph.nodes, frame)?;
        graph.outputs.iter().map(|output| frame.get(&output.name)).collect()
    }

    fn recipe(&mut self, node: &'m Node) -> Option<Recipe<'o>> {
        let (library, domain) = (self.builder.oracle().library(), proto::domain(&node.domain));
        *self.recipes.entry((domain, &node.op)).or_insert_with(|| Recipe::find(library, domain, &node.op))
    }

    fn nodes(&mut self, nodes: &'m [Node], frame: &mut Frame<'_, 'm>) -> Checked<()> {
        self.nodes += nodes.len();
        if frame.depth > MAX_NESTING || self.nodes > MAX_NODES {
            let message = format!("the model has over {MAX_NODES} nodes, or nests over {MAX_NESTING} calls deep");
            return Err(Diagnostic::error("too-large", message).help("check that no function calls itself"));
        }
        frame.values.reserve(nodes.len());
        for node in order::sorted(nodes, |node| self.recipe(node).is_some_and(Recipe::has_effects))? {
            let results = self.node(node, frame)?;
            for (index, name) in node.results() {
                frame.bind(name, results.get(index).cloned().unwrap_or(Bound::Failed))?;
            }
        }
        Ok(())
    }

    /// What each of a node's outputs stands for. There are none if it has failed.
    fn node(&mut self, node: &'m Node, frame: &Frame<'_, 'm>) -> Checked<Vec<Bound>> {
        let inputs = node.inputs.iter().map(|name| frame.get(name)).collect::<Checked<Vec<_>>>()?;
        if let Some(recipe) = self.recipe(node) {
            let inputs = self.read(&inputs).filter(|_| self.errors.len() < MAX_ERRORS);
            return Ok(inputs.map_or(Vec::new(), |inputs| self.convert(node, recipe, &inputs, frame)));
        }
        let first = node.results().next().map_or(node.op.as_str(), |(_, name)| name);
        let place: Name = format!("{}{first}", frame.prefix).into();
        let mut inner = Frame { prefix: format!("{place}/"), depth: frame.depth + 1, ..Frame::default() };
        let key = [&*node.domain, &node.op, &node.overload];
        if let Some(&function) = self.functions.get(&key) {
            inner.opset = opset(&function.opsets, frame.opset)?;
            inner.attributes = frame.attributes_of(node);
            let (prefix, start) = (inner.prefix.clone(), self.builder.graph().nodes.len());
            let results = self.function(function, inputs, inner)?;
            let results = self.rename(node, results, frame)?;
            let nodes = self.builder.graph().nodes[start..].iter().map(|node| node.name.clone()).collect();
            self.expansions.push(Expansion { function: node.op.as_str().into(), prefix, depth: frame.depth, nodes });
            Ok(results)
        } else if proto::domain(&node.domain).is_empty() && node.op == "If" {
            let branch =
                self.branch(node, &inputs).map_err(|error| self.report(within(error, &node.describe(), &place)));
            let Ok(Some(branch)) = branch else { return Ok(Vec::new()) };
            let attributes = frame.attributes.clone();
            let results =
                self.graph(branch, &mut Frame { outer: Some(frame), attributes, opset: frame.opset, ..inner })?;
            self.rename(node, results, frame)
        } else {
            self.unsupported.add(node, place);
            Ok(Vec::new())
        }
    }

    fn function(
        &mut self,
        function: &'m Function,
        inputs: Vec<Bound>,
        mut frame: Frame<'_, 'm>,
    ) -> Checked<Vec<Bound>> {
        if inputs.len() > function.inputs.len() {
            return Err(malformed(format!("the function `{}` is called with too many inputs", function.name)));
        }
        frame.attributes.extend(function.defaults.iter().map(|default| (default.name.as_str(), default)));
        for (name, bound) in function.inputs.iter().zip(inputs.into_iter().chain(std::iter::repeat(Bound::Absent))) {
            frame.bind(name, bound)?;
        }
        self.nodes(&function.nodes, &mut frame)?;
        function.outputs.iter().map(|name| frame.get(name)).collect()
    }

    /// The branch that an `If` takes, unless its condition has failed already.
    fn branch(&mut self, node: &'m Node, inputs: &[Bound]) -> Checked<Option<&'m Graph>> {
        let Some(inputs) = self.read(inputs) else { return Ok(None) };
        let [Some(condition)] = inputs[..] else { return Err(malformed("it needs exactly one input")) };
        let condition = self.known.value(&self.builder, condition, "cond")?.only();
        let condition = condition.ok_or_else(|| malformed("its condition is not a single element"))?;
        let name = if condition.as_int() == 0 { "else_branch" } else { "then_branch" };
        let branch = node.attributes.iter().find(|attribute| attribute.name == name);
        branch
            .and_then(|branch| branch.graph.as_deref())
            .map(Some)
            .ok_or_else(|| malformed(format!("it has no `{name}`")))
    }

    /// Gives the results of a function or a branch the names that their node has for them.
    fn rename(&mut self, node: &Node, mut results: Vec<Bound>, frame: &Frame) -> Checked<Vec<Bound>> {
        for (index, name) in node.results() {
            let missing = || malformed(format!("{} has more outputs than its body", node.describe()));
            if let Bound::Value(value) = results.get_mut(index).ok_or_else(missing)? {
                let name = self.name(frame, Some(name), "");
                *value = self.builder.define(&name, Origin::default(), |to| to.call("identity", &[*value], []))?;
            }
        }
        Ok(results)
    }

    /// Refuses a node that moves the code of a function that the model doesn't have.
    fn check_move(&self, value: Value) -> Checked<()> {
        let moved = CodeMove::of(self.builder.oracle(), self.builder.graph(), value)?;
        let Some(CodeMove { function, .. }) = moved else { return Ok(()) };
        let known: BTreeSet<&str> = self.functions.keys().map(|key| key[1]).collect();
        if known.contains(&*function) {
            return Ok(());
        }
        let message = format!("the model has no local function called `{function}`");
        Err(Diagnostic::error("unknown-graph", message).help(did_you_mean(&function, known)))
    }

    /// Converts a node once for each of its outputs, or once for its side effect if it has none.
    fn convert(
        &mut self,
        node: &'m Node,
        recipe: Recipe<'o>,
        inputs: &[Option<Value>],
        frame: &Frame<'_, 'm>,
    ) -> Vec<Bound> {
        let mut results = Vec::with_capacity(node.outputs.len());
        for result in 0..node.outputs.len().max(1) {
            let output = node.outputs.get(result).map(String::as_str).filter(|name| !name.is_empty());
            if output.is_none() && result > 0 {
                results.push(Bound::Absent);
                continue;
            }
            let name = self.name(frame, output, &node.op);
            let made = self.builder.define(&name, Origin::default(), |builder| {
                let source = Source { node, name: &name, result, opset: frame.opset };
                Call::new(builder, &mut self.known, source, inputs, frame.attributes_of(node)).run(recipe)
            });
            let made = made.and_then(|value| self.check_move(value).map(|()| value));
            results.push(match made.map_err(|error| within(error, &node.describe(), &name)) {
                Ok(value) => Bound::Value(value),
                Err(error) if result > 0 => Bound::Unavailable(error.into()),
                Err(error) => {
                    self.report(error);
                    return Vec::new();
                }
            });
        }
        results
    }
}
