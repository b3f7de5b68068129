//! The main subgraph's inputs and outputs.
//!
//! Converters leave the batch open unless they are told otherwise, and TensorFlow Lite Micro runs
//! such a model at the extent in the file. So does tuck, unless the caller gives another.

use rustc_hash::FxHashSet;
use tuck_import::{Bindings, DeclaredElement, DeclaredInput, DeclaredType, Dim};
use tuck_ir::{Cause, Diagnostic, Name, Output, QuantizedPorts};
use tuck_ops::{Checked, FixedValue, Interface, option_text, unknown_value};

use super::{Demand, Frame, Slot, Walker};
use crate::errors::{malformed, unsupported};
use crate::file::{Subgraph, TensorInfo};

/// The name of the first axis, where that is open. Any other goes by its input, as in `image.1`.
const BATCH: &str = "batch";

pub(crate) fn declared_type(tensor: &TensorInfo) -> DeclaredType {
    let mut dims: Vec<Dim> = tensor.shape.iter().copied().map(Dim::Fixed).collect();
    for &axis in &tensor.open_axes {
        dims[axis] = if axis == 0 { Dim::Named(BATCH.into()) } else { Dim::Unknown };
    }
    let element = tensor.dtype().map_or_else(DeclaredElement::Unsupported, DeclaredElement::Known);
    DeclaredType { element, dims: Some(dims) }
}

pub(crate) fn declared_inputs(main: &Subgraph, demand: &Demand) -> Vec<DeclaredInput> {
    let declare = |&index: &usize| DeclaredInput {
        name: main.tensors[index].name.clone(),
        ty: declared_type(&main.tensors[index]),
        is_optional: false,
        default_type: None,
        is_needed: demand.needs_tensor(index),
    };
    main.inputs.iter().map(declare).collect()
}

/// Closes each open axis that the caller gives no size, at the extent that it has in the file. It
/// returns the names of those axes, other than the batch.
fn close_unsized_axes(
    inputs: &mut [DeclaredInput],
    main: &Subgraph,
    bindings: &Bindings,
    interface: &Interface,
) -> Vec<String> {
    let tensors = || main.inputs.iter().map(|&index| &main.tensors[index]);
    let has_tensor = |input: &TensorInfo| {
        let fixed = interface.fixed.get(&input.name).map(|fixed| &fixed.value);
        bindings.types.contains_key(&input.name) || matches!(fixed, Some(FixedValue::Tensor(_)))
    };
    let is_batch_sized = bindings.dims.contains_key(BATCH)
        || tensors().any(|tensor| tensor.open_axes.contains(&0) && has_tensor(tensor));
    let mut closed = Vec::new();
    for (input, tensor) in inputs.iter_mut().zip(tensors()) {
        let Some(dims) = &mut input.ty.dims else { continue };
        for &axis in &tensor.open_axes {
            let own_name = format!("{}.{axis}", tensor.name);
            let is_sized = has_tensor(tensor)
                || (axis == 0 && is_batch_sized)
                || bindings.dims.contains_key(own_name.as_str());
            if !is_sized {
                dims[axis] = Dim::Fixed(tensor.shape[axis]);
                closed.extend((axis > 0).then_some(own_name));
            }
        }
    }
    closed
}

/// An open length is 1 in the file, which is too short for most models. So an operator's fault
/// is most likely for want of a size.
pub(super) fn blame_unsized_axes(error: Diagnostic, axes: &[String]) -> Diagnostic {
    if axes.is_empty() || error.cause != Cause::Other {
        return error;
    }
    let option = |axis: &String| option_text("--dim", &format!("{axis}=N"));
    let options: Vec<String> = axes.iter().map(option).collect();
    let help = format!("give the open axes their sizes, with `{}`", options.join(" "));
    error.because(Cause::UnsizedDimension).help(help)
}

/// Notes the scale and the zero point of a port, if it has one of each.
fn note_quantization(ports: &mut QuantizedPorts, name: &Name, tensor: &TensorInfo) {
    if tensor.dtype().is_ok_and(|dtype| dtype.is_integer())
        && let Ok(quantization) = tensor.quantization()
    {
        ports.insert(name.clone(), quantization);
    }
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn define_inputs(
        &mut self,
        frame: &mut Frame<'m>,
        demand: &Demand,
        bindings: &Bindings,
        interface: &Interface,
        quantized: &mut QuantizedPorts,
    ) -> Checked<()> {
        let main = frame.subgraph;
        for tensor in main.inputs.iter().map(|&index| &main.tensors[index]) {
            if !self.computed.insert(tensor.name.clone()) {
                return Err(malformed(format!("the model lists `{}` as two inputs", tensor.name)));
            }
        }
        let mut declared = declared_inputs(main, demand);
        self.unsized_axes = close_unsized_axes(&mut declared, main, bindings, interface);
        let is_value = |name: &str| main.tensor_named(name).is_some();
        for added in self.importer.add_inputs(&declared, is_value)? {
            let index = main.inputs[added.position];
            let tensor = &main.tensors[index];
            if let Some(value) = added.value {
                let ty = &self.importer.builder[value].ty;
                self.is_resized |= ty.is_bounded() || *ty.shape != *tensor.shape;
                note_quantization(quantized, &tensor.name, tensor);
            }
            frame.slots.insert(index, added.value.map_or(Slot::Failed, Slot::Tensor));
        }
        Ok(())
    }

    /// The outputs, without those that have been refused.
    pub(super) fn outputs(
        &mut self,
        frame: &Frame<'m>,
        interface: &Interface,
        quantized: &mut QuantizedPorts,
    ) -> Checked<Vec<Output>> {
        let main = frame.subgraph;
        let mut requested: Vec<(&Name, usize)> = Vec::new();
        if interface.returned.is_empty() {
            let mut seen = FxHashSet::default();
            let distinct = main.outputs.iter().filter(|&&index| seen.insert(index));
            requested.extend(distinct.map(|&index| (&main.tensors[index].name, index)));
        }
        for returned in &interface.returned {
            let unknown = || unknown_value(returned, main.tensors.iter().map(|it| &*it.name));
            requested
                .push((&returned.name, main.tensor_named(&returned.name).ok_or_else(unknown)?));
        }
        if requested.is_empty() {
            return Err(malformed("the model has no outputs"));
        }

        let mut outputs = Vec::new();
        for (name, index) in requested {
            match self.read(frame, index) {
                Slot::Tensor(value) => outputs.push(Output::new(name.clone(), value)),
                Slot::Resource(_) => return Err(unsupported("a resource as an output")),
                Slot::Failed => {}
            }
            note_quantization(quantized, name, &main.tensors[index]);
        }
        self.importer.suggest_outputs(&outputs, &read_by_failed_operators(frame));
        Ok(outputs)
    }
}

/// The tensors that the failed operators read. The model imports up to these.
fn read_by_failed_operators(frame: &Frame) -> Vec<Output> {
    let has_failed = |index: &usize| frame.slots.get(index) == Some(&Slot::Failed);
    let failed = frame.subgraph.operators.iter().filter(|it| it.outputs.iter().any(has_failed));
    let mut tensors = Vec::new();
    for &index in failed.flat_map(|operator| operator.inputs.iter().flatten()) {
        if let Some(&Slot::Tensor(value)) = frame.slots.get(&index) {
            tensors.push(Output::new(frame.subgraph.tensors[index].name.clone(), value));
        }
    }
    tensors
}
