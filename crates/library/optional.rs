//! Optional inputs: those of an ONNX model that have initializers.
//!
//! A program is planned with the initializers, so a run that is given such an input needs a plan of
//! its own. That plan serves later runs too, for as long as its [`Assumptions`] hold.

use std::collections::BTreeMap;

use tuck_driver::Request;
use tuck_ir::{Diagnostic, Name, Tensor, Type, did_you_mean};
use tuck_ops::Checked;

use crate::compiled::Compiled;
use crate::support::MAX_STATIC_INPUT_ELEMENTS;

/// The optional inputs that one run is given.
#[derive(Default)]
pub(crate) struct OptionalInputs<'a> {
    tensors: BTreeMap<&'a str, &'a Tensor>,
}

/// What a plan takes for granted about the optional inputs.
pub(crate) struct Assumptions {
    /// The types of those that are given.
    types: BTreeMap<Name, Type>,
    /// The values of those that decide a shape or a branch.
    values: BTreeMap<Name, Tensor>,
}

impl<'a> OptionalInputs<'a> {
    /// Those of a run's inputs that the program was not planned with.
    pub(crate) fn among(inputs: &[(&'a str, &'a crate::Tensor)], compiled: &Compiled) -> Self {
        let mut tensors = BTreeMap::new();
        for &(name, tensor) in inputs {
            let is_required = compiled.graph().inputs().any(|(_, input)| *input.name == *name);
            if !is_required {
                tensors.insert(name, &tensor.inner);
            }
        }
        Self { tensors }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// The request for a plan that takes these inputs too.
    pub(crate) fn request(&self, compiled: &Compiled) -> Checked<Request> {
        let mut request = compiled.request.clone();
        if self.is_empty() {
            return Ok(request);
        }
        let declared = compiled.database().onnx_ports(&request)?.inputs;
        for (&name, &tensor) in &self.tensors {
            let Some(input) = declared.iter().find(|input| *input.name == *name) else {
                let required = compiled.graph().inputs().map(|(_, input)| &input.name);
                let optional = declared.iter().filter(|input| input.is_optional);
                let known = required.chain(optional.map(|input| &input.name));
                let message = format!("the model has no input called `{name}`");
                let help = did_you_mean(name, known);
                return Err(Diagnostic::error("unknown-name", message).help(help));
            };
            let mut ty = tensor.ty().clone();
            let rank = input.dims.as_ref().map_or(ty.rank(), Vec::len);
            if compiled.axis.is_in(&ty, &input.name, rank)? {
                // All replicas run one program, so a value that differs among them decides nothing.
                ty = ty.with_shape(&ty.shape[1..]);
            } else if ty.elements() <= MAX_STATIC_INPUT_ELEMENTS {
                request.bindings.values.insert(input.name.clone(), tensor.clone());
            }
            request.bindings.types.insert(input.name.clone(), ty);
        }
        Ok(request)
    }

    /// What a plan for these inputs assumes, if it has used the values of those called `deciding`.
    pub(crate) fn assumptions(&self, deciding: &[Name]) -> Assumptions {
        let mut assumptions = Assumptions { types: BTreeMap::new(), values: BTreeMap::new() };
        for (&name, &tensor) in &self.tensors {
            let name = Name::from(name);
            if deciding.contains(&name) {
                assumptions.values.insert(name.clone(), tensor.clone());
            }
            assumptions.types.insert(name, tensor.ty().clone());
        }
        assumptions
    }

    /// Whether a plan that was made under these assumptions can take these inputs.
    pub(crate) fn satisfy(&self, assumptions: &Assumptions) -> bool {
        let Assumptions { types, values } = assumptions;
        self.tensors.len() == types.len()
            && self.tensors.iter().all(|(&name, &tensor)| {
                types.get(name) == Some(tensor.ty())
                    && values.get(name).is_none_or(|assumed| assumed == tensor)
            })
    }
}
