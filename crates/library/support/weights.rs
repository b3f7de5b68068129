//! Finding the values of a model's weights.
//!
//! The weights of a program are not just those that its model stores. Compiling may turn a constant
//! into a weight, give a shared tensor a copy for each use, and add an optimiser's state.

use std::collections::HashSet;
use std::path::Path;

use tuck_driver::{Model, Start};
use tuck_import::WeightData;
use tuck_ir::{Diagnostic, Name, Node, Scalar, Tensor};
use tuck_ops::Checked;
use tuck_run::Weight;

use super::disk::read_tensor_bytes;

/// The weights that a model brings with it.
pub(crate) struct ModelWeights<'a> {
    model: &'a Model,
    path: &'a Path,
    /// The weights that the model had before any pass ran.
    declared: HashSet<&'a Name>,
}

/// The result of looking for a weight's values.
pub(crate) enum WeightLookup {
    Found(Weight),
    /// The model is text, which holds no values. The caller must supply those of this weight.
    Missing(Node),
}

impl WeightLookup {
    /// The values, which `supply` gives if they are missing.
    pub(crate) fn or_else(self, supply: impl FnOnce(&Node) -> Checked<Weight>) -> Checked<Weight> {
        match self {
            Self::Found(weight) => Ok(weight),
            Self::Missing(node) => supply(&node),
        }
    }
}

impl<'a> ModelWeights<'a> {
    /// The weights of a model that was read from `path`.
    pub(crate) fn new(model: &'a Model, path: &'a Path) -> Self {
        let declared = model.ir.graph().weights().map(|(_, weight)| &weight.name).collect();
        Self { model, path, declared }
    }

    /// Whether a weight takes the values of another unless it is given its own. Once training has
    /// changed either, a checkpoint needs both.
    pub(crate) fn is_copy(&self, weight: &Node) -> bool {
        matches!(self.model.promotions.starts.get(&weight.name), Some(Start::CopyOf(_)))
    }

    /// The values of a weight: those that `replacement` gives for it, or else the model's own.
    pub(crate) fn find(
        &self,
        weight: &Node,
        replacement: impl Fn(&Node) -> Checked<Option<Weight>>,
    ) -> Checked<WeightLookup> {
        let mut weight = weight.clone();
        let mut is_replaceable = true;
        // Follow the chain of copies back to a weight that has values.
        loop {
            if is_replaceable && let Some(values) = replacement(&weight)? {
                return Ok(WeightLookup::Found(values));
            }
            match self.model.promotions.starts.get(&weight.name) {
                Some(Start::Constant(tensor)) => {
                    return Ok(WeightLookup::Found(Weight::Tensor(tensor.clone())));
                }
                Some(Start::CopyOf(original)) => weight.name = original.clone(),
                Some(Start::StoredFor(original)) => {
                    // It wants what the model stores, even if the original has been replaced.
                    weight.name = original.clone();
                    is_replaceable = false;
                }
                None => break,
            }
        }
        Ok(match self.stored(&weight.name) {
            Some(values) => WeightLookup::Found(values),
            None => WeightLookup::Missing(weight),
        })
    }

    fn stored(&self, name: &Name) -> Option<Weight> {
        // A weight that a pass has added, such as an optimiser's state, starts as zeros.
        if !self.declared.contains(name) {
            return Some(Weight::Zeros);
        }
        let weight = match self.model.weights.as_ref()?.get(name)? {
            WeightData::Inline { offset } => {
                Weight::File { path: self.path.into(), offset: *offset }
            }
            WeightData::External { location, offset } => {
                Weight::File { path: self.path.with_file_name(location), offset: *offset }
            }
            WeightData::Decoded(tensor) => Weight::Tensor(tensor.clone()),
        };
        Some(weight)
    }
}

/// Reads the values of the weight `node` into memory.
pub(crate) fn load(weight: Weight, node: &Node) -> Checked<Tensor> {
    match weight {
        Weight::Tensor(tensor) => Ok(tensor),
        Weight::Zeros => Ok(Tensor::from_fn(node.ty.clone(), |_| Scalar::Int(0))),
        Weight::File { path, offset } => {
            let bytes = read_tensor_bytes(&path, offset, &node.ty)
                .map_err(|error| error.at_value(&node.name, "this weight lies there"))?;
            Tensor::from_bytes(node.ty.clone(), bytes)
                .ok_or_else(|| Diagnostic::bug("a weight has another size than its type"))
        }
    }
}
