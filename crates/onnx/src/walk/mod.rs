//! The walk over a model's nodes, into the functions that they call and the graphs that they hold.
//!
//! tuck's graph has no control flow. So the walk inlines each call, unrolls each loop, and imports
//! one or both branches of each `If`.
//!
//! A node that fails doesn't stop the walk. Its outputs are marked as failed and their readers are
//! passed over, so each fault is reported once.

mod branch;
mod callees;
mod constructs;
mod functions;
mod initializers;
mod loops;
mod operators;
mod ports;
mod scan;
mod sequences;
mod subgraph;
mod survey;

use rustc_hash::FxHashMap;
use tuck_import::{Imported, Importer};
use tuck_ir::{Diagnostic, Limit, Name, Origin, Output, Value};
use tuck_ops::{Checked, Interface};

pub(crate) use self::branch::{ELSE, THEN};
pub(crate) use self::callees::CALL;
pub(crate) use self::constructs::Construct;
use self::functions::LocalFunctions;
use self::ports::InnerValue;
pub(crate) use self::ports::declared_inputs;
use self::survey::Survey;
use crate::annotations::Annotations;
use crate::convert::OperatorRecipe;
use crate::demand::Wanted;
use crate::errors::{malformed, within};
use crate::model::Model;
use crate::proto::{self, Graph, Node, OpId};
use crate::roles::UsageTracker;
use crate::scope::{GraphScope, OnnxValue};
use crate::unsupported::UnsupportedOps;
use crate::{order, schema};

/// Converts the whole model, or the part of it that the interface needs.
pub(crate) fn import<'m>(
    mut importer: Importer<'_, 'm>,
    model: &'m Model,
    interface: &'m Interface,
) -> Result<Imported, Vec<Diagnostic>> {
    let wanted = Wanted::new(model, importer.builder.oracle().library(), interface);
    let functions = LocalFunctions::of(model);
    let Survey { initializer_names, inventory } = Survey::of(&model.graph, &functions);
    importer.inventory = inventory;
    let mut walker = Walker {
        importer,
        model,
        wanted,
        functions,
        initializer_names,
        recipes: FxHashMap::default(),
        initializers: FxHashMap::default(),
        usages: UsageTracker::default(),
        unsupported: UnsupportedOps::default(),
        inner_values: Vec::new(),
        nodes_walked: 0,
    };
    let walked = walker.walk_main(interface);

    let Walker { mut importer, unsupported, .. } = walker;
    // A name that the main graph has was never that of a value within it.
    for name in model.graph.defined_names() {
        importer.inventory.former_names.remove(name);
    }
    // Missing operators come first, since they are what most often stops a model.
    if let Some(refusal) = unsupported.refusal() {
        importer.errors.insert(0, refusal);
    }
    let outputs = walked.unwrap_or_else(|fatal| {
        importer.errors.push(fatal);
        Vec::new()
    });
    importer.finish(outputs)
}

/// The state of the walk. `'o` is the lifetime of the oracle, and `'m` that of the model.
///
/// An error that its methods return as a [`Checked`] ends the walk. Others go to the importer.
struct Walker<'o, 'm> {
    importer: Importer<'o, 'm>,
    model: &'m Model,
    /// The values to return, unless they are the model's own outputs.
    wanted: Option<Wanted<'m>>,
    functions: LocalFunctions<'m>,
    /// By address, as the [`Survey`] has named them.
    initializer_names: FxHashMap<*const proto::Tensor, Name>,
    /// A cache of [`OperatorRecipe::find`], which searches the library.
    recipes: FxHashMap<OpId<'m>, Option<OperatorRecipe<'o>>>,
    /// By address. The body of a loop is walked many times, but has its weights only once.
    initializers: FxHashMap<*const proto::Tensor, OnnxValue>,
    usages: UsageTracker,
    unsupported: UnsupportedOps<'m>,
    inner_values: Vec<InnerValue<'m>>,
    /// It counts a node once for each call or step that it lies in.
    nodes_walked: usize,
}

impl<'o, 'm> Walker<'o, 'm> {
    fn walk_main(&mut self, interface: &'m Interface) -> Checked<Vec<Output>> {
        let model = self.model;
        let graph = &model.graph;
        // Files named no opset before IR version 3.
        let implied_opset = if (1..3).contains(&model.ir_version) { Some(1) } else { None };
        let mut scope = GraphScope {
            opset: schema::imported_opset(&model.opsets, implied_opset)?,
            demand: self.wanted.as_ref().map(|wanted| wanted.demand_of_main(graph)),
            former_prefix: Some(String::new()),
            ..GraphScope::default()
        };
        // The main graph's values keep their names, so no generated name may take one first.
        for name in graph.defined_names() {
            self.importer.builder.names().reserve(&name.into());
        }
        for name in self.initializer_names.values() {
            self.importer.builder.names().reserve(name);
        }
        self.define_inputs(graph, &mut scope)?;
        self.walk_graph(graph, &mut scope)?;
        self.outputs(graph, interface, &scope)
    }

    /// Defines a graph's initializers and the outputs of its nodes.
    fn walk_graph(&mut self, graph: &'m Graph, scope: &mut GraphScope<'_, 'm>) -> Checked<()> {
        self.define_initializers(graph, scope)?;
        self.walk_nodes(&graph.nodes, scope)
    }

    fn walk_nodes(&mut self, nodes: &'m [Node], scope: &mut GraphScope<'_, 'm>) -> Checked<()> {
        // Nested functions and loops can stand for exponentially many nodes.
        self.nodes_walked += nodes.len().max(1);
        self.check_size(scope).map_err(|error| {
            error.help("check that no function calls itself, and that loops are short")
        })?;
        scope.values.reserve(nodes.len());
        let has_effects = |node| self.recipe(node).is_some_and(OperatorRecipe::has_effects);
        for node in order::sorted(nodes, has_effects)? {
            if !scope.needs_node(node) {
                continue;
            }
            let first_value = self.importer.next_value();
            let results = self.walk_node(node, scope)?;
            self.annotate(node, scope, first_value);
            for output in node.named_outputs() {
                let value = results.get(output.position).cloned().unwrap_or(OnnxValue::Failed);
                self.note_inner_value(scope, output.name, &value);
                scope.define(output.name, value)?;
            }
        }
        Ok(())
    }

    /// Gives the node's placement and priority to the values that it has added, from `first` on.
    fn annotate(&mut self, node: &'m Node, scope: &GraphScope<'_, 'm>, first: Value) {
        match scope.annotations_of(node) {
            Ok(Annotations { placement, priority }) => {
                if let Some(placement) = placement {
                    self.importer.builder.place_since(first, placement);
                }
                if let Some(priority) = priority {
                    self.importer.prioritise_since(first, priority);
                }
            }
            Err(error) => self.importer.report(within(error, &node.describe(), &scope.path(node))),
        }
    }

    fn check_size(&self, scope: &GraphScope) -> Checked<()> {
        Limit::OPS.check(self.nodes_walked, "the model")?;
        Limit::CALL_DEPTH.check(scope.depth, "the model")
    }

    /// What each of a node's outputs stands for. There are none if the node has failed.
    fn walk_node(&mut self, node: &'m Node, scope: &GraphScope<'_, 'm>) -> Checked<Vec<OnnxValue>> {
        let inputs: Vec<OnnxValue> =
            node.inputs.iter().map(|name| scope.get(name)).collect::<Checked<_>>()?;
        let forwards_container = is_identity_of_container(node, &inputs);
        if let Some(recipe) = self.recipe(node)
            && !forwards_container
        {
            return Ok(self.convert_node(node, recipe, &inputs, scope));
        }

        let path = scope.path(node);
        if let Some(function) = self.functions.called_by(node) {
            return self.inline_call(node, function, inputs, &path, scope);
        }
        let construct =
            if forwards_container { Some(Construct::Forward) } else { Construct::of(node.op_id()) };
        if let Some(construct) = construct {
            return self.walk_construct(node, construct, &inputs, &path, scope);
        }
        self.unsupported.add(node, path);
        Ok(Vec::new())
    }

    fn recipe(&mut self, node: &'m Node) -> Option<OperatorRecipe<'o>> {
        let library = self.importer.builder.oracle().library();
        let op = node.op_id();
        *self.recipes.entry(op).or_insert_with(|| OperatorRecipe::find(library, op))
    }

    /// The tensors among these values, with `None` for those that are left out. It gives nothing if
    /// one can't be had, and a reason has then been reported.
    fn tensors(&mut self, values: &[OnnxValue]) -> Option<Vec<Option<Value>>> {
        let mut tensors = Vec::with_capacity(values.len());
        for value in values {
            match value {
                OnnxValue::Tensor(tensor) => tensors.push(Some(*tensor)),
                OnnxValue::Absent => tensors.push(None),
                OnnxValue::Failed => return None,
                OnnxValue::Sequence(_) => {
                    self.importer.report(malformed("a sequence is read where a tensor is needed"));
                    return None;
                }
                OnnxValue::Unavailable(reason) => {
                    self.importer.report(Diagnostic::clone(reason));
                    return None;
                }
            }
        }
        Some(tensors)
    }

    /// The name in tuck's graph of a value that has this name in its scope.
    fn graph_name(&mut self, scope: &GraphScope, name: &str) -> Name {
        if scope.is_main() {
            return name.into();
        }
        let in_graph = self.fresh_name(scope, name);
        self.note_former_name(scope, name, &in_graph);
        in_graph
    }

    /// Notes what an older checkpoint calls a value in a branch that is always taken. The survey
    /// can't tell which branch that is.
    fn note_former_name(&mut self, scope: &GraphScope, name: &str, in_graph: &Name) {
        if let Some(prefix) = &scope.former_prefix
            && *prefix != scope.prefix
        {
            let former = format!("{prefix}{name}").into();
            self.importer.inventory.former_names.insert(former, vec![in_graph.clone()]);
        }
    }

    fn fresh_name(&mut self, scope: &GraphScope, stem: &str) -> Name {
        self.importer.builder.names().fresh(&format!("{}{stem}", scope.prefix).into())
    }

    /// Gives the results of a function or a construct the names that their node has for them.
    fn name_results(
        &mut self,
        node: &Node,
        mut results: Vec<OnnxValue>,
        scope: &GraphScope,
    ) -> Checked<Vec<OnnxValue>> {
        for output in node.named_outputs() {
            let Some(result) = results.get_mut(output.position) else {
                return Err(malformed(format!(
                    "{} has more outputs than its body",
                    node.describe()
                )));
            };
            if let OnnxValue::Tensor(value) = *result {
                let name = self.graph_name(scope, output.name);
                let copy = self.importer.builder.define(&name, Origin::default(), |builder| {
                    builder.call("identity", &[value], [])
                })?;
                *result = OnnxValue::Tensor(copy);
            }
        }
        Ok(results)
    }
}

/// `Identity` takes sequences and optionals too, which tuck's op of that name doesn't.
fn is_identity_of_container(node: &Node, inputs: &[OnnxValue]) -> bool {
    node.op_id() == OpId { domain: "", name: "Identity" }
        && matches!(inputs, [OnnxValue::Sequence(_) | OnnxValue::Absent])
        && !node.inputs[0].is_empty()
}
