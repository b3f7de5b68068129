//! How each ONNX operator becomes ops of tuck.
//!
//! Most need no code: an op in YAML names the operator that it imports, and a primitive has ONNX's
//! name for it. The others have a converter, of one of two kinds:
//!
//! - An **adapter** prepares the node for such an op, as by working out `auto_pad`.
//! - An **expansion** writes the node out in other ops, where tuck has none for the operator.

mod arithmetic;
mod attention;
mod blocks;
mod classical;
mod constants;
mod cumulative;
mod einsum;
pub(crate) mod extensions;
mod fused;
mod graphcore;
mod group_attention;
mod indexing;
mod layers;
mod legacy;
mod linear_attention;
mod ort_attention;
mod pad;
pub(crate) mod qlinear;
mod quantized;
mod recurrent;
mod resize;
mod shapes;
mod signal;
mod sliding;
mod standard;

use tuck_import::{StaticValues, with_advice_to_tie};
use tuck_ir::Value;
use tuck_ops::{Builder, Checked, Library};

pub(crate) use self::legacy::first_supported_opset;
pub(crate) use self::standard::OperatorRecipe;
use self::standard::as_declared;
use crate::conversion::{NodeConversion, NodeOutput};
use crate::proto::OpId;
use crate::schema;

/// What a converter has made of one output of a node.
pub(crate) struct Converted {
    /// The output. It is always a new node, so that it can have its own name.
    pub value: Value,
    /// All the node's outputs, if the converter made them together.
    pub all_outputs: Vec<Value>,
}

impl<'o> OperatorRecipe<'o> {
    /// The recipe for an operator, if it imports and is not one of the walk's constructs.
    pub(crate) fn find(library: &'o Library, op: OpId) -> Option<Self> {
        if schema::is_standard(op) {
            return Self::standard(library, op.name);
        }
        // A project's own declaration takes the place of what is built in.
        if let Some(declaration) = standard::declared_in_yaml(library, op) {
            return Some(Self { declaration: Some(declaration), convert: as_declared });
        }
        extensions::recipe(library, op).or_else(|| qlinear::recipe(library, op))
    }

    /// Converts one output of a node.
    pub(crate) fn apply<'m>(
        self,
        builder: &mut Builder<'o>,
        statics: &mut StaticValues<'m>,
        output: NodeOutput<'_, 'm>,
    ) -> Checked<Converted> {
        let first_new = builder.graph().nodes.next_key();
        let inputs = output.inputs.clone();
        let mut cx = NodeConversion::new(builder, statics, self.declaration, output);
        if schema::is_standard(cx.node.op_id()) {
            legacy::upgrade(&mut cx)?;
        }
        let mut value = (self.convert)(&mut cx).map_err(|error| {
            let types: Vec<_> = inputs.iter().flatten().map(|&input| cx.ty(input)).collect();
            with_advice_to_tie(error, &types)
        })?;
        cx.check_all_taken()?;
        // Much that is computed from a bounded shape doesn't depend on its bounded axes.
        if let Some(tensor) = cx.statics.same_at_every_size(cx.builder, value) {
            value = cx.constant(tensor)?;
        }
        // A converter may hand on one of its inputs, which has a name already.
        if value < first_new {
            value = cx.op("identity", &[value])?;
        }
        Ok(Converted { value, all_outputs: cx.into_all_outputs() })
    }
}
