//! Where a model's weights are found.

use std::collections::HashSet;
use std::path::Path;

use tuck_driver::{Model, Start};
use tuck_import::WeightData;
use tuck_ir::{Name, Node, Tensor};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::npy::read_tensor;

/// The weights that a model brings with it.
pub(crate) struct Stored<'a> {
    model: &'a Model,
    path: &'a Path,
    names: HashSet<&'a Name>,
}

/// Where a weight's values come from.
pub(crate) enum Found {
    Values(Weight),
    /// From the caller, who must give them for this weight of a text model.
    Wanted(Node),
}

impl Found {
    /// The values, which `supply` gives if they are still wanted.
    pub(crate) fn or_else(self, supply: impl FnOnce(&Node) -> Checked<Weight>) -> Checked<Weight> {
        match self {
            Self::Values(weight) => Ok(weight),
            Self::Wanted(node) => supply(&node),
        }
    }
}

impl<'a> Stored<'a> {
    /// Those of the model that was read from `path`.
    pub(crate) fn of(model: &'a Model, path: &'a Path) -> Self {
        let names = model.ir.graph().weights().map(|(_, node)| &node.name).collect();
        Self { model, path, names }
    }

    /// Whether a weight takes the values of another unless it is given its own. Once the two have
    /// parted, a checkpoint needs both.
    pub(crate) fn is_copy(&self, node: &Node) -> bool {
        matches!(self.model.promotions.starts.get(&node.name), Some(Start::CopyOf(_)))
    }

    /// The values of a weight: those that `replacement` gives for it, or else the model's own.
    ///
    /// A weight that a pass adds, such as an optimiser's state, starts as zeros.
    pub(crate) fn find(
        &self,
        node: &Node,
        replacement: impl Fn(&Node) -> Checked<Option<Weight>>,
    ) -> Checked<Found> {
        let mut node = node.clone();
        let mut is_replaceable = true;
        loop {
            if is_replaceable && let Some(weight) = replacement(&node)? {
                return Ok(Found::Values(weight));
            }
            match self.model.promotions.starts.get(&node.name) {
                Some(Start::Constant(tensor)) => {
                    return Ok(Found::Values(Weight::Tensor(tensor.clone())));
                }
                Some(Start::CopyOf(original)) => node.name = original.clone(),
                Some(Start::StoredFor(original)) => {
                    node.name = original.clone();
                    is_replaceable = false;
                }
                None => return Ok(self.own(&node).map_or(Found::Wanted(node), Found::Values)),
            }
        }
    }

    /// A weight of an ONNX model lies in the model's file, or in one beside it.
    fn own(&self, node: &Node) -> Option<Weight> {
        if !self.names.contains(&node.name) {
            return Some(Weight::Zeros);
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
