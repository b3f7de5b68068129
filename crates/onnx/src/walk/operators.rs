//! The nodes of ordinary operators, which take tensors and have a [`OperatorRecipe`].

use tuck_ir::{Origin, Value};
use tuck_ops::Checked;

use super::Walker;
use crate::conversion::NodeOutput;
use crate::convert::{Converted, OperatorRecipe};
use crate::errors::within;
use crate::proto::Node;
use crate::scope::{GraphScope, OnnxValue};
use crate::{nibbles, schema};

impl<'o, 'm> Walker<'o, 'm> {
    /// Converts a node once for each of its outputs, or once for its side effect if it has none.
    /// It gives no values if the node has failed.
    pub(super) fn convert_node(
        &mut self,
        node: &'m Node,
        recipe: OperatorRecipe<'o>,
        inputs: &[OnnxValue],
        scope: &GraphScope<'_, 'm>,
    ) -> Vec<OnnxValue> {
        let Some(inputs) = self.tensors(inputs) else { return Vec::new() };
        if self.importer.has_too_many_errors() {
            return Vec::new();
        }
        let mut results = Vec::with_capacity(node.outputs.len());
        let mut made_together = Vec::new();
        for position in 0..node.outputs.len().max(1) {
            let name = match node.outputs.get(position).filter(|name| !name.is_empty()) {
                Some(name) => self.graph_name(scope, name),
                // The first output is converted even if it is left out, for the node's side effect.
                None if position == 0 => self.fresh_name(scope, &node.op),
                None => {
                    results.push(OnnxValue::Absent);
                    continue;
                }
            };
            let output = NodeOutput {
                node,
                inputs: inputs.clone(),
                attributes: scope.attributes_of(node),
                opset: scope.opset.unwrap_or_default(),
                position,
                name: &name,
            };
            let converted = self
                .convert_output(recipe, output, scope, &mut made_together)
                .and_then(|value| self.inspect_result(node, &inputs, value));
            match converted.map_err(|error| within(error, &node.describe(), &name)) {
                Ok(value) => results.push(OnnxValue::Tensor(value)),
                // Exporters name outputs that nothing reads, such as a dropout's mask.
                Err(error) if position > 0 => results.push(OnnxValue::Unavailable(error.into())),
                Err(error) => {
                    self.importer.report(error);
                    return Vec::new();
                }
            }
        }
        results
    }

    /// `made_together` has all the node's outputs, if the conversion of an earlier one made them.
    fn convert_output(
        &mut self,
        recipe: OperatorRecipe<'o>,
        output: NodeOutput<'_, 'm>,
        scope: &GraphScope,
        made_together: &mut Vec<Value>,
    ) -> Checked<Value> {
        let statics = &mut self.importer.statics;
        self.importer.builder.define(output.name, Origin::default(), |builder| {
            if let Some(&value) = made_together.get(output.position) {
                return builder.call("identity", &[value], []);
            }
            schema::check(output.node, &output.attributes, scope.opset)?;
            let Converted { value, all_outputs } = recipe.apply(builder, statics, output)?;
            *made_together = all_outputs;
            Ok(value)
        })
    }

    /// Notes how a converted node uses stored tensors, and checks any function that it names.
    fn inspect_result(
        &mut self,
        node: &Node,
        inputs: &[Option<Value>],
        result: Value,
    ) -> Checked<Value> {
        let builder = &self.importer.builder;
        let stored = &mut self.importer.statics.stored;
        nibbles::refuse_as_result_type(node, |index| {
            let input = inputs.get(index).copied().flatten();
            input.is_some_and(|input| stored.has_four_bits(builder.graph(), input))
        })?;
        self.usages.note_node(stored, builder.graph(), &node.op, inputs, result);
        self.functions.check_code_move(builder, result)?;
        Ok(result)
    }
}
