//! The inputs that have initializers. A program is planned with those initializers, so a run that
//! is given such an input needs a plan of its own.

use std::collections::BTreeMap;

use tuck_driver::{Outcome, Request};
use tuck_ir::{Diagnostic, Name, Tensor, Type, did_you_mean};

use super::Program;
use crate::commands::run::MAX_FIXED;

/// The optional inputs of one run.
pub(super) type OptionalInputs<'t> = BTreeMap<&'t str, &'t Tensor>;

/// What a plan takes for granted about the optional inputs.
#[derive(Default)]
pub(super) struct Assumptions {
    /// The types of those that are given.
    types: BTreeMap<Name, Type>,
    /// The values of those that decide a shape or a branch.
    values: BTreeMap<Name, Tensor>,
}

impl Assumptions {
    /// Those of a plan for these inputs, of which it has used the values of `deciding`.
    pub(super) fn new(inputs: &OptionalInputs, deciding: &[Name]) -> Self {
        let types = inputs.iter().map(|(&name, tensor)| (name.into(), tensor.ty().clone()));
        let value = |name: &Name| Some((name.clone(), Tensor::clone(inputs.get(&**name)?)));
        Self { types: types.collect(), values: deciding.iter().filter_map(value).collect() }
    }

    pub(super) fn hold_for(&self, inputs: &OptionalInputs) -> bool {
        let holds = |(&name, &tensor): (&&str, &&Tensor)| {
            self.types.get(name) == Some(tensor.ty())
                && self.values.get(name).is_none_or(|value| value == tensor)
        };
        inputs.len() == self.types.len() && inputs.iter().all(holds)
    }
}

impl Program {
    /// Those of a run's inputs that the program was not planned with.
    pub(super) fn optional_among<'t>(
        &self,
        inputs: &[(&'t str, &'t super::Tensor)],
    ) -> OptionalInputs<'t> {
        let is_required =
            |name: &str| self.lowered.plan.graph.inputs().any(|(_, node)| *node.name == *name);
        let optional = inputs.iter().filter(|(name, _)| !is_required(name));
        optional.map(|&(name, super::Tensor(tensor))| (name, tensor)).collect()
    }

    /// The request for a plan that takes these inputs too.
    pub(super) fn request_with(&self, inputs: &OptionalInputs) -> Outcome<Request> {
        let mut request = self.request.clone();
        if inputs.is_empty() {
            return Ok(request);
        }
        let declared = self.database().onnx_ports(&request)?.inputs;
        for (&name, &tensor) in inputs {
            let Some(input) = declared.iter().find(|input| *input.name == *name) else {
                let required = self.lowered.plan.graph.inputs().map(|(_, node)| &node.name);
                let optional = declared.iter().filter(|input| input.is_optional);
                let known = required.chain(optional.map(|input| &input.name));
                let message = format!("the model has no input called `{name}`");
                let help = did_you_mean(name, known);
                return Err(Diagnostic::error("unknown-name", message).help(help).into());
            };
            let mut ty = tensor.ty().clone();
            let rank = input.dims.as_ref().map_or(ty.rank(), Vec::len);
            if self.axis.deals(&ty, &input.name, rank)? {
                ty = ty.with_shape(&ty.shape[1..]);
            } else if ty.elements() <= MAX_FIXED {
                request.bindings.values.insert(input.name.clone(), tensor.clone());
            }
            request.bindings.types.insert(input.name.clone(), ty);
        }
        Ok(request)
    }
}
