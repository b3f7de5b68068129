//! The main graph's inputs and outputs.
//!
//! The importer binds and checks them. This module describes them to it, and finds the values that
//! `--return` names, which may lie within a branch, a loop or a function.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::Returned;
use tuck_import::{DeclaredInput, MAX_SUGGESTED_OUTPUTS, output_refusal};
use tuck_ir::{Name, Output, Site, Type, listed};
use tuck_ops::{Checked, Interface, unknown_value};

use super::Walker;
use crate::demand::NeededPart;
use crate::errors::malformed;
use crate::proto::{Graph, Node, ValueInfo, with_nested};
use crate::scope::{GraphScope, OnnxValue};

/// A value within a branch, a loop or a function, which answers to a name under `--return`.
pub(super) struct InnerValue<'m> {
    /// The name under `--return`.
    wanted_as: &'m str,
    /// The name that tells it from its namesakes, such as those in other steps of a loop.
    path: String,
    value: OnnxValue,
    /// Whether it lies in a branch that data decides on.
    pub is_conditional: bool,
}

/// The main graph's inputs, in order. With no `demand`, all of them are needed.
pub(crate) fn declared_inputs(graph: &Graph, demand: Option<&NeededPart>) -> Vec<DeclaredInput> {
    // An input that has an initializer of its name is optional.
    let mut default_types: FxHashMap<&str, Option<Type>> = FxHashMap::default();
    for tensor in &graph.initializers {
        default_types.entry(&tensor.name).or_insert_with(|| tensor.ty().ok());
    }
    for sparse in &graph.sparse_initializers {
        default_types.entry(&sparse.values.name).or_insert_with(|| sparse.ty().ok());
    }
    let declare = |input: &ValueInfo| {
        let default_type = default_types.get(input.name.as_str());
        DeclaredInput {
            name: input.name.as_str().into(),
            ty: input.declared_type(),
            is_optional: default_type.is_some(),
            default_type: default_type.cloned().flatten(),
            is_needed: demand.is_none_or(|demand| demand.has_name(&input.name)),
        }
    };
    graph.inputs.iter().map(declare).collect()
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn define_inputs(
        &mut self,
        graph: &'m Graph,
        scope: &mut GraphScope<'_, 'm>,
    ) -> Checked<()> {
        let declared = declared_inputs(graph, scope.demand.as_ref());
        let is_value = |name: &str| graph.defined_names().any(|defined| defined == name);
        for added in self.importer.add_inputs(&declared, is_value)? {
            let name = &graph.inputs[added.position].name;
            scope.define(name, added.value.map_or(OnnxValue::Failed, OnnxValue::Tensor))?;
            scope.overridden.insert(name);
        }
        Ok(())
    }

    /// Notes a value that is not the main graph's, if `--return` names it.
    pub(super) fn note_inner_value(&mut self, scope: &GraphScope, name: &str, value: &OnnxValue) {
        let Some(wanted) = &self.wanted else { return };
        if scope.is_main() {
            return;
        }
        for &wanted_as in &wanted.inner_names {
            if wanted_as == name || wanted_as.strip_prefix(&scope.prefix) == Some(name) {
                let path = format!("{}{name}", scope.prefix);
                let value = value.clone();
                self.inner_values.push(InnerValue {
                    wanted_as,
                    path,
                    value,
                    is_conditional: false,
                });
            }
        }
    }

    /// The outputs, without those that have been refused.
    pub(super) fn outputs(
        &mut self,
        graph: &Graph,
        interface: &Interface,
        scope: &GraphScope,
    ) -> Checked<Vec<Output>> {
        // Every name is looked up before any output is checked, since a lookup goes by the errors
        // so far.
        let mut requested: Vec<(&str, OnnxValue)> = Vec::new();
        if interface.returned.is_empty() {
            let mut seen = FxHashSet::default();
            for output in graph.outputs.iter().filter(|output| seen.insert(&output.name)) {
                requested.push((&output.name, scope.get(&output.name)?));
            }
        }
        for returned in &interface.returned {
            requested.push((&returned.name, self.returned_value(graph, returned, scope)));
        }
        if requested.is_empty() {
            return Err(malformed("the model has no outputs"));
        }

        let mut outputs = Vec::new();
        for (name, value) in requested {
            outputs.extend(self.output(graph, name.into(), value));
        }
        self.importer.suggest_outputs(&outputs, &read_by_failed_nodes(graph, scope));
        Ok(outputs)
    }

    /// One output, or nothing once the reason has been reported.
    fn output(&mut self, graph: &Graph, name: Name, value: OnnxValue) -> Option<Output> {
        if matches!(value, OnnxValue::Sequence(_) | OnnxValue::Absent) {
            let error = output_refusal(format!("the output `{name}` is not a tensor"))
                .at_value(&name, "this output")
                .help("export the model with tensor outputs");
            self.importer.report(error);
            return None;
        }
        let tensor = self.tensor(&value).ok()?;
        let declared = graph.outputs.iter().find(|output| *output.name == *name);
        self.importer.output(name, tensor, declared.map(ValueInfo::declared_type).as_ref())
    }

    fn returned_value(&self, graph: &Graph, returned: &Returned, main: &GraphScope) -> OnnxValue {
        if let Some(value) = main.values.get(&*returned.name) {
            return value.clone();
        }
        let inner = self.inner_value(graph, returned);
        inner.unwrap_or_else(|error| OnnxValue::Unavailable(error.into()))
    }

    /// The one value within a branch, a loop or a function that has this name.
    fn inner_value(&self, graph: &Graph, returned: &Returned) -> Checked<OnnxValue> {
        let name = &returned.name;
        let refuse = |reason: &str, help: &str| {
            let site = returned.site.clone().unwrap_or_else(|| Site::Value(name.clone()));
            let error = output_refusal(format!("`{name}` can't be returned, since {reason}"));
            Err(error.at(site, "here").help(help))
        };
        let found: Vec<&InnerValue> =
            self.inner_values.iter().filter(|inner| *inner.wanted_as == **name).collect();
        if found.iter().any(|inner| inner.is_conditional) {
            let help = "return a result of the `If`, or use `--fix` on what decides it";
            return refuse("only some runs take its branch", help);
        }
        if let [only] = found[..] {
            return Ok(only.value.clone());
        }
        if !found.is_empty() {
            let paths = listed(found.iter().take(MAX_SUGGESTED_OUTPUTS).map(|inner| &inner.path));
            return refuse("several values have that name", &format!("name one, such as {paths}"));
        }
        let computed_names = || with_nested(&graph.nodes).flat_map(Node::output_names);
        if !computed_names().any(|computed| computed == &**name) {
            return Err(unknown_value(returned, computed_names().chain(graph.defined_names())));
        }
        if self.importer.errors.is_empty() && self.unsupported.is_empty() {
            let reason = "its branch is not taken, or its loop has no steps";
            return refuse(reason, "return another value");
        }
        // The walk may not have reached it, because of a fault that has been reported.
        Ok(OnnxValue::Failed)
    }
}

/// The tensors that the main graph's failed nodes read. The model imports up to these.
fn read_by_failed_nodes(graph: &Graph, main: &GraphScope) -> Vec<Output> {
    let has_failed = |name: &str| main.values.get(name).is_some_and(OnnxValue::has_failed);
    let failed_nodes = graph.nodes.iter().filter(|node| node.output_names().any(has_failed));
    let mut tensors = Vec::new();
    for name in failed_nodes.flat_map(Node::read_names) {
        if let Some(&OnnxValue::Tensor(value)) = main.values.get(name) {
            tensors.push(Output::new(name.into(), value));
        }
    }
    tensors
}
