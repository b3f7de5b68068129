//! The inputs of a run that decide which plan it needs.
//!
//! A program is planned with the initializers of its optional inputs, so a run that is given such
//! an input needs a plan of its own. If the model leaves dimensions open, every input has a say. A
//! plan serves later runs too, for as long as its [`Assumptions`] hold.

use std::collections::BTreeMap;

use tuck_driver::Request;
use tuck_import::{Dim, PortInfo};
use tuck_ir::{Diagnostic, Extent, Name, Tensor, Type, did_you_mean};
use tuck_ops::Checked;

use crate::open_model::{Compiled, OpenModel};
use crate::support::MAX_STATIC_INPUT_ELEMENTS;

/// The deciding inputs that one run is given.
#[derive(Default)]
pub(crate) struct DecidingInputs<'a> {
    inputs: Vec<DecidingInput<'a>>,
}

struct DecidingInput<'a> {
    declared: &'a PortInfo,
    tensor: &'a Tensor,
}

/// What a plan takes for granted about the deciding inputs.
#[derive(Default)]
pub(crate) struct Assumptions {
    /// The types of those that are given. A bounded axis may have any length.
    types: BTreeMap<Name, Type>,
    /// The values of those that decide a shape or a branch.
    values: BTreeMap<Name, Tensor>,
}

impl<'a> DecidingInputs<'a> {
    /// Those of a run's inputs that `base`, the plan that needed no inputs, doesn't settle.
    pub(crate) fn among(
        given: &[(&str, &'a crate::Tensor)],
        model: &'a OpenModel,
        base: Option<&Compiled>,
    ) -> Checked<Self> {
        let declared = &model.ports.inputs;
        let settled =
            || base.into_iter().flat_map(|it| it.graph().inputs()).map(|(_, it)| &it.name);
        let mut inputs = Vec::new();
        for &(name, tensor) in given {
            let port = declared.iter().find(|input| *input.name == *name);
            let planned = base.and_then(|it| it.graph().inputs().find(|(_, it)| *it.name == *name));
            if let Some((_, planned)) = planned {
                // A TensorFlow Lite file gives even its open axes extents, so it always has a base
                // plan. A run with other extents gets another plan, unless the user chose the sizes.
                let is_resized = model.request.bindings.dims.is_empty()
                    && port.is_some_and(|it| resizes_open_axis(it, &planned.ty, tensor.inner.ty()));
                if !is_resized {
                    continue;
                }
            }
            if let Some(declared) = port {
                inputs.push(DecidingInput { declared, tensor: &tensor.inner });
            } else if base.is_some() {
                let optional = declared.iter().filter(|input| input.is_optional);
                let known = settled().chain(optional.map(|input| &input.name));
                let message = format!("the model has no input called `{name}`");
                let help = did_you_mean(name, known);
                return Err(Diagnostic::error("unknown-name", message).help(help));
            }
            // Otherwise a pass may yet add it, as a loss does its labels.
        }
        if base.is_none() {
            check_all_given(declared, given)?;
        }
        Ok(Self { inputs })
    }

    /// The request for a plan that takes these inputs.
    pub(crate) fn request(&self, model: &OpenModel) -> Checked<Request> {
        let mut request = model.request.clone();
        for &DecidingInput { declared, tensor } in &self.inputs {
            let mut ty = tensor.ty().clone();
            let rank = declared.dims.as_ref().map_or(ty.rank(), Vec::len);
            if model.axis.is_in(&ty, &declared.name, rank)? {
                // All replicas run one program, so a value that differs among them decides nothing.
                ty = ty.with_shape(&ty.shape[1..]);
            } else if ty.elements() <= MAX_STATIC_INPUT_ELEMENTS {
                request.bindings.values.insert(declared.name.clone(), tensor.clone());
            }
            request.bindings.types.insert(declared.name.clone(), ty);
        }
        Ok(request)
    }

    /// What the plan that was `compiled` for these inputs assumes.
    pub(crate) fn assumptions(&self, compiled: &Compiled) -> Assumptions {
        let mut assumptions = Assumptions::default();
        for &DecidingInput { declared, tensor } in &self.inputs {
            let name = &declared.name;
            if compiled.runnable.model.fixed.contains(name) {
                assumptions.values.insert(name.clone(), tensor.clone());
            }
            let planned = compiled.graph().inputs().find(|(_, input)| input.name == *name);
            let ty = match planned {
                Some((_, input)) => with_bounds_of(tensor.ty(), &input.ty),
                None => tensor.ty().clone(),
            };
            assumptions.types.insert(name.clone(), ty);
        }
        assumptions
    }

    /// Whether a plan that was made under these assumptions can take these inputs.
    pub(crate) fn satisfy(&self, assumptions: &Assumptions) -> bool {
        let Assumptions { types, values } = assumptions;
        self.inputs.len() == types.len()
            && self.inputs.iter().all(|&DecidingInput { declared, tensor }| {
                types.get(&declared.name).is_some_and(|assumed| assumed.admits(tensor.ty()))
                    && values.get(&declared.name).is_none_or(|assumed| assumed == tensor)
            })
    }
}

/// Whether the `given` type differs from the `planned` one on an axis that the model leaves open.
fn resizes_open_axis(declared: &PortInfo, planned: &Type, given: &Type) -> bool {
    let mut dims = declared.dims.iter().flatten().enumerate();
    let differs = |axis: usize| given.shape.get(axis) != planned.shape.get(axis);
    !planned.is_bounded()
        && given.rank() == planned.rank()
        && dims.any(|(axis, dim)| !matches!(dim, Dim::Fixed(_)) && differs(axis))
}

/// The `given` type, with the bounded axes of the `planned` one. It may have an axis for the
/// replicas before those.
fn with_bounds_of(given: &Type, planned: &Type) -> Type {
    let Some(leading) = given.rank().checked_sub(planned.rank()) else { return given.clone() };
    let bound = |ty: Type, (axis, extent): (usize, &Extent)| {
        ty.with_bounded(leading + axis, extent.clone())
    };
    planned.bounded_axes().fold(given.clone(), bound)
}

/// Refuses a run that lacks an input, before the importer can blame that input's dimensions.
fn check_all_given(declared: &[PortInfo], given: &[(&str, &crate::Tensor)]) -> Checked<()> {
    let is_given = |input: &PortInfo| given.iter().any(|&(name, _)| *input.name == *name);
    let Some(missing) = declared.iter().find(|input| !input.is_optional && !is_given(input)) else {
        return Ok(());
    };
    let is_declared = |name: &str| declared.iter().any(|input| *input.name == *name);
    let help = match given.iter().find(|(name, _)| !is_declared(name)) {
        Some((stray, _)) => format!("give it to each run; the model has no input called `{stray}`"),
        None => "give it to each run".into(),
    };
    Err(Diagnostic::error("missing", format!("the input `{}` was not given", missing.name))
        .at_value(&missing.name, "declared here")
        .help(help))
}
