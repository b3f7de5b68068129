//! Where a model's weights are found.

use std::path::Path;

use tuck_driver::Model;
use tuck_ir::{Node, Tensor};
use tuck_onnx::WeightData;
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy::read_tensor;

/// A weight of an ONNX model, which lies in the model's file or in one beside it. A text model has none such.
///
/// A weight that a pass adds, such as an optimiser's state, starts as zeros.
pub(crate) fn stored(model: &Model, path: &Path, node: &Node) -> Option<Weight> {
    if !model.ir.graph().weights().any(|(_, own)| own.name == node.name) {
        return Some(Weight::Zeros);
    }
    Some(match model.weights.as_ref()?.get(&node.name)? {
        WeightData::Inline { offset } => Weight::File { path: path.into(), offset: *offset },
        WeightData::External { location, offset } => {
            Weight::File { path: path.with_file_name(location), offset: *offset }
        }
        WeightData::Decoded(tensor) => Weight::Tensor(tensor.clone()),
    })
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
