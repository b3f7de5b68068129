//! Where a model's weights are found.

use std::collections::HashMap;
use std::path::Path;

use tuck_driver::Model;
use tuck_ir::{Name, Node, Tensor};
use tuck_onnx::WeightData;
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy::read_tensor;

/// The weights that a model brings with it.
pub(crate) struct Stored<'a> {
    model: &'a Model,
    path: &'a Path,
    sources: HashMap<&'a Name, &'a Node>,
}

impl<'a> Stored<'a> {
    /// Those of the model that was read from `path`.
    pub(crate) fn of(model: &'a Model, path: &'a Path) -> Self {
        let sources = model.ir.graph().nodes.iter().filter(|node| node.op.is_static_source());
        Self { model, path, sources: sources.map(|node| (&node.name, node)).collect() }
    }

    /// A weight of an ONNX model, which lies in the model's file or in one beside it. A text model
    /// has none such.
    ///
    /// A weight that a pass adds, such as an optimiser's state, starts as zeros, and one that was a
    /// constant as that.
    pub(crate) fn get(&self, node: &Node) -> Option<Weight> {
        let Some(own) = self.sources.get(&node.name) else { return Some(Weight::Zeros) };
        if let Some(constant) = own.op.constant() {
            return Some(Weight::Tensor(constant.clone()));
        }
        Some(match self.model.weights.as_ref()?.get(&node.name)? {
            WeightData::Inline { offset } => {
                Weight::File { path: self.path.into(), offset: *offset }
            }
            WeightData::External { location, offset } => {
                Weight::File { path: self.path.with_file_name(location), offset: *offset }
            }
            WeightData::Decoded(tensor) => Weight::Tensor(tensor.clone()),
        })
    }
}

/// A weight's values, in memory.
pub(crate) fn load(weight: Weight, node: &Node) -> Checked<Tensor> {
    match weight {
        Weight::Tensor(tensor) => Ok(tensor),
        Weight::Zeros => Ok(Tensor::from_fn(node.ty.clone(), |_| tuck_ir::Scalar::Int(0))),
        Weight::File { path, offset } => read_tensor(&path, offset, &node.ty, false)
            .map_err(|error| error.at_value(&node.name, "this weight lies there")),
    }
}
