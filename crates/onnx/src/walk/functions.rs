//! A model's local functions. Each call is inlined, and the importer makes a call of it again.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Name, Value, did_you_mean};
use tuck_ops::{Builder, Checked, CodeMove};

use super::Walker;
use super::callees::{callee_of, name_of};
use crate::attributes::Attributes;
use crate::errors::malformed;
use crate::model::Model;
use crate::proto::{Function, Graph, Node, OpId, with_nested};
use crate::schema;
use crate::scope::{GraphScope, OnnxValue};

#[derive(PartialEq, Eq, Hash)]
struct FunctionKey<'m> {
    id: OpId<'m>,
    overload: &'m str,
}

pub(super) struct LocalFunctions<'m> {
    functions: FxHashMap<FunctionKey<'m>, &'m Function>,
    /// One of the graphs of each name that `Call` nodes hold.
    callees: FxHashMap<Name, &'m Graph>,
}

impl<'m> LocalFunctions<'m> {
    pub(super) fn of(model: &'m Model) -> Self {
        let mut functions = FxHashMap::default();
        for function in &model.functions {
            let key = FunctionKey { id: function.id(), overload: &function.overload };
            functions.insert(key, function);
        }

        let in_functions = model.functions.iter().flat_map(|function| with_nested(&function.nodes));
        let nodes = with_nested(&model.graph.nodes).chain(in_functions);
        // The nodes come last first, so the first callee of a name is the one that stays.
        let callees = nodes.filter_map(callee_of).map(|graph| (name_of(graph), graph)).collect();
        Self { functions, callees }
    }

    /// The one copy of a callee that stands for all that are equal to it.
    pub(super) fn first_copy(&self, callee: &'m Graph) -> &'m Graph {
        let first = self.callees.get(&name_of(callee)).copied();
        first.filter(|&first| first == callee).unwrap_or(callee)
    }

    pub(super) fn called_by(&self, node: &'m Node) -> Option<&'m Function> {
        let key = FunctionKey { id: node.op_id(), overload: &node.overload };
        self.functions.get(&key).copied()
    }

    /// Refuses a node that moves the code of a function that the model doesn't have.
    pub(super) fn check_code_move(&self, builder: &Builder, value: Value) -> Checked<()> {
        let code_move = CodeMove::of(builder.oracle(), builder.graph(), value)?;
        let Some(CodeMove { function, .. }) = code_move else { return Ok(()) };
        let callees = self.callees.keys().map(|name| &**name);
        let names: BTreeSet<&str> =
            self.functions.keys().map(|key| key.id.name).chain(callees).collect();
        if names.contains(&*function) {
            return Ok(());
        }
        let message = format!("the model has no local function called `{function}`");
        Err(Diagnostic::error("unknown-graph", message).help(did_you_mean(&function, names)))
    }
}

impl<'m> Walker<'_, 'm> {
    /// Writes out one call, with the names of its values under `path`.
    pub(super) fn inline_call(
        &mut self,
        node: &'m Node,
        function: &'m Function,
        arguments: Vec<OnnxValue>,
        path: &Name,
        caller: &GraphScope<'_, 'm>,
    ) -> Checked<Vec<OnnxValue>> {
        // A function has no outer scope: it sees only its arguments.
        let mut scope = GraphScope {
            call_attributes: caller.attributes_of(node),
            prefix: format!("{path}/"),
            former_prefix: caller.former_prefix_within(node, ""),
            opset: schema::imported_opset(&function.opsets, caller.opset)?,
            depth: caller.depth + 1,
            ..GraphScope::default()
        };
        check_call(function, &arguments, &scope.call_attributes)?;
        scope.call_attributes.add_defaults(&function.defaults);
        let mut arguments = arguments.into_iter();
        for name in &function.inputs {
            scope.define(name, arguments.next().unwrap_or(OnnxValue::Absent))?;
        }

        let first_value = self.importer.next_value();
        self.walk_nodes(&function.nodes, &mut scope)?;
        let results = function.outputs.iter().map(|name| scope.get(name));
        let results = self.name_results(node, results.collect::<Checked<_>>()?, caller)?;

        let values = self.importer.values_since(first_value);
        let name = node.op.as_str().into();
        self.importer.note_inlined_call(name, scope.prefix, caller.depth, values);
        Ok(results)
    }
}

/// Refuses a call that gives more than the function takes.
fn check_call(function: &Function, arguments: &[OnnxValue], given: &Attributes) -> Checked<()> {
    let name = &function.name;
    if arguments.len() > function.inputs.len() {
        return Err(malformed(format!("the function `{name}` is called with too many inputs")));
    }
    let is_declared = |attribute: &str| {
        function.attributes.iter().any(|declared| declared == attribute)
            || function.defaults.iter().any(|default| default.name == attribute)
    };
    match given.iter().find(|attribute| !is_declared(attribute.name)) {
        Some(unknown) => Err(malformed(format!(
            "the function `{name}` is given `{}`, but has no such attribute",
            unknown.name
        ))),
        None => Ok(()),
    }
}
