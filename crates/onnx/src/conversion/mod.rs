//! One output of one node, on its way into the graph.
//!
//! A converter *takes* the node's inputs and attributes from a [`NodeConversion`] as it uses them.
//! Whatever is left at the end is refused, so nothing that could change the meaning is ever dropped
//! by oversight.
//!
//! An axis may be bounded, and [`Type::shape`] then has its greatest extent. So a converter that
//! computes with a shape reads [`Type::extents`], or first calls
//! [`NodeConversion::require_static_shapes`].
//!
//! A node is converted once for each of its outputs, since an op of tuck has one result.

mod attributes;
mod declared;
mod emit;
mod inputs;

use tuck_import::StaticValues;
use tuck_ir::{Attr, Name, Type, Value};
use tuck_ops::{Builder, Checked, Declaration};

pub(crate) use self::declared::is_same_word;
pub(crate) use self::emit::{as_extents, compute_dtype, vector};
use crate::attributes::Attributes;
use crate::errors::unsupported;
use crate::proto::Node;

/// A function that converts the nodes of some operator, and gives the wanted output.
pub(crate) type Converter = fn(&mut NodeConversion) -> Checked<Value>;

/// The output of a node that is to be converted.
pub(crate) struct NodeOutput<'c, 'm> {
    pub node: &'m Node,
    /// The node's inputs. Those that are left out are `None`.
    pub inputs: Vec<Option<Value>>,
    pub attributes: Attributes<'m>,
    pub opset: i64,
    /// The output's position among those of the node.
    pub position: usize,
    /// Its name in tuck's graph.
    pub name: &'c Name,
}

/// An attribute of the op that a node becomes.
struct OpAttribute {
    name: Name,
    value: Attr,
}

/// The state of a converter. `'o` is the lifetime of the oracle, and `'m` that of the model.
pub(crate) struct NodeConversion<'c, 'o, 'm> {
    pub builder: &'c mut Builder<'o>,
    pub statics: &'c mut StaticValues<'m>,
    pub node: &'m Node,
    pub opset: i64,
    /// The name of the wanted output in tuck's graph.
    pub output_name: &'c Name,
    output_position: usize,
    has_asked_for_position: bool,
    /// The inputs that have not been taken yet.
    inputs: Vec<Option<Value>>,
    /// The attributes that have not been taken yet.
    attributes: Attributes<'m>,
    /// The op that the library declares for the node's operator, if there is one.
    declaration: Option<&'o Declaration>,
    /// The attributes that the converter has worked out for that op.
    op_attributes: Vec<OpAttribute>,
    /// All the node's outputs, if the converter has made them together.
    all_outputs: Vec<Value>,
}

impl<'c, 'o, 'm> NodeConversion<'c, 'o, 'm> {
    pub(crate) fn new(
        builder: &'c mut Builder<'o>,
        statics: &'c mut StaticValues<'m>,
        declaration: Option<&'o Declaration>,
        output: NodeOutput<'c, 'm>,
    ) -> Self {
        Self {
            builder,
            statics,
            node: output.node,
            opset: output.opset,
            output_name: output.name,
            output_position: output.position,
            has_asked_for_position: false,
            inputs: output.inputs,
            attributes: output.attributes,
            declaration,
            op_attributes: Vec::new(),
            all_outputs: Vec::new(),
        }
    }

    /// Refuses whatever the converter has not taken.
    pub(crate) fn check_all_taken(&self) -> Checked<()> {
        if let Some(attribute) = self.attributes.iter().next() {
            return Err(unsupported(format_args!("the attribute `{}`", attribute.name)));
        }
        if let Some(input) = self.untaken_input() {
            return Err(unsupported(format_args!("its input `{input}`")));
        }
        if self.output_position > 0 && !self.has_asked_for_position {
            return Err(unsupported(format_args!("its output `{}`", self.output_name)));
        }
        Ok(())
    }

    /// The position of the wanted output. A converter that never asks can give only the first.
    pub(crate) fn output_position(&mut self) -> usize {
        self.has_asked_for_position = true;
        self.output_position
    }

    /// Gives the first of all the node's outputs, and keeps the others so that the node is
    /// converted only once.
    pub(crate) fn with_all_outputs(&mut self, outputs: Vec<Value>) -> Value {
        self.all_outputs = outputs;
        self.all_outputs[0]
    }

    /// The outputs that were given to [`NodeConversion::with_all_outputs`], if any were.
    pub(crate) fn into_all_outputs(self) -> Vec<Value> {
        self.all_outputs
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.builder[value].ty.clone()
    }
}
