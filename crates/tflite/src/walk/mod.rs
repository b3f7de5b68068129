//! The walk over a model's operators, and into the subgraphs that they call.
//!
//! An operator that fails doesn't stop the walk. Its outputs are marked as failed and their readers
//! are passed over, so each fault is reported once.

mod control;
mod demand;
mod operators;
mod ports;
mod variables;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_import::{Bindings, Imported, Importer};
use tuck_ir::{Cause, Diagnostic, Limit, Name, Output, QuantizedPorts, Value};
use tuck_ops::{Checked, Interface};

pub(crate) use self::control::Construct;
pub(crate) use self::demand::Demand;
pub(crate) use self::ports::{declared_inputs, declared_type};
use self::variables::Variables;
use crate::errors::{malformed, within};
use crate::file::{Model, Operator, Subgraph, TensorInfo};
use crate::unsupported::UnsupportedOps;

/// What one of the file's tensors stands for.
#[derive(Clone, PartialEq)]
enum Slot {
    Tensor(Value),
    /// The handle of the resource variable of this name.
    Resource(Name),
    /// It has no value, and the reason has been reported.
    Failed,
}

/// One run of a subgraph.
struct Frame<'m> {
    subgraph: &'m Subgraph,
    /// The tensors that have been given a value so far, by index.
    slots: FxHashMap<usize, Slot>,
    /// How many other runs it lies within.
    depth: usize,
}

impl<'m> Frame<'m> {
    fn new(subgraph: &'m Subgraph, depth: usize) -> Self {
        Self { subgraph, slots: FxHashMap::default(), depth }
    }
}

/// The state of the walk. `'o` is the lifetime of the oracle, and `'m` that of the model.
///
/// A fault of one operator goes to the importer. Only an error past a limit ends the walk.
struct Walker<'o, 'm> {
    importer: Importer<'o, 'm>,
    model: &'m Model,
    /// By name. A subgraph may run many times, but has its weights only once.
    stored: FxHashMap<Name, Slot>,
    /// The names of the tensors that have been computed once. A later run needs new ones.
    computed: FxHashSet<Name>,
    variables: Variables,
    unsupported: UnsupportedOps,
    /// Whether some input has another shape than the model was converted with. The shapes in the
    /// file then say nothing.
    is_resized: bool,
    /// The open axes, other than the batch, that nothing has given an extent. Each is named as
    /// `--dim` takes it.
    unsized_axes: Vec<String>,
    /// It counts an operator once for each run of its subgraph.
    operators_walked: usize,
}

/// Converts the whole model, or the part of it that the interface needs.
pub(crate) fn import<'m>(
    mut importer: Importer<'_, 'm>,
    model: &'m Model,
    bindings: &Bindings,
    interface: &Interface,
) -> Result<Imported, Vec<Diagnostic>> {
    for tensor in model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors) {
        // Tensors keep their names, so no generated name may take one first. A handle is no value,
        // and mostly has the name that its variable's state will want.
        if !tensor.is_resource() {
            importer.builder.names().reserve(&tensor.name);
        }
        let is_learnt = tensor.has_scale() || tensor.dtype().is_ok_and(|dtype| dtype.is_float());
        if tensor.is_stored() && is_learnt {
            importer.inventory.weights.insert(tensor.name.clone());
        }
    }
    let mut walker = Walker {
        importer,
        model,
        stored: FxHashMap::default(),
        computed: FxHashSet::default(),
        variables: Variables::of(model),
        unsupported: UnsupportedOps::default(),
        is_resized: false,
        unsized_axes: Vec::new(),
        operators_walked: 0,
    };
    let mut quantized = QuantizedPorts::new();
    let walked = walker.walk_main(bindings, interface, &mut quantized);

    let Walker { mut importer, unsupported, .. } = walker;
    // Missing operators come first, since they are what most often stops a model.
    if let Some(refusal) = unsupported.refusal() {
        importer.errors.insert(0, refusal);
    }
    let outputs = walked.unwrap_or_else(|fatal| {
        importer.report(fatal);
        Vec::new()
    });
    Ok(Imported { quantized, ..importer.finish(outputs)? })
}

impl<'m> Walker<'_, 'm> {
    fn walk_main(
        &mut self,
        bindings: &Bindings,
        interface: &Interface,
        quantized: &mut QuantizedPorts,
    ) -> Checked<Vec<Output>> {
        let main = self.model.main();
        let demand = Demand::of(main, interface);
        let mut frame = Frame::new(main, 0);
        self.define_inputs(&mut frame, &demand, bindings, interface, quantized)?;
        for (position, operator) in main.operators.iter().enumerate() {
            if demand.needs_operator(position) {
                self.walk_operator(operator, &mut frame)?;
            }
        }
        let mut outputs = self.outputs(&frame, interface, quantized)?;
        outputs.extend(self.next_states()?);
        Ok(outputs)
    }

    /// Runs a subgraph on these arguments, within the run `caller`, and gives its outputs.
    fn call(
        &mut self,
        subgraph: &'m Subgraph,
        arguments: &[Slot],
        caller: &Frame,
    ) -> Checked<Vec<Slot>> {
        let mut frame = Frame::new(subgraph, caller.depth + 1);
        Limit::CALL_DEPTH.check(frame.depth, "the model")?;
        if arguments.len() != subgraph.inputs.len() {
            return Err(malformed("it gives a subgraph the wrong number of inputs"));
        }
        self.importer.statics.spend((arguments.len() + subgraph.outputs.len()) as u64)?;
        frame.slots.extend(subgraph.inputs.iter().copied().zip(arguments.iter().cloned()));
        for operator in &subgraph.operators {
            self.walk_operator(operator, &mut frame)?;
        }
        Ok(subgraph.outputs.iter().map(|&index| self.read(&frame, index)).collect())
    }

    /// Gives each of an operator's outputs its slot.
    fn walk_operator(&mut self, operator: &'m Operator, frame: &mut Frame<'m>) -> Checked<()> {
        // Nested loops can stand for exponentially many operators.
        self.operators_walked += 1;
        Limit::OPS.check(self.operators_walked, "the model, with its loops unrolled,")?;
        let work = (operator.inputs.len() + 1).saturating_mul(operator.outputs.len() + 1);
        self.importer.statics.spend(work as u64)?;

        let walked = match operator.builtin().and_then(Construct::named) {
            Some(construct) => self.walk_construct(construct, operator, frame),
            None => self.convert(operator, frame),
        };
        let results = match walked {
            Ok(results) => results,
            Err(error) if error.cause == Cause::PastLimit && frame.depth > 0 => {
                return Err(error);
            }
            Err(error) => {
                let name = result_name(operator, frame.subgraph);
                let place = format!("the {} `{name}`", operator.code.name);
                let error = ports::blame_unsized_axes(error, &self.unsized_axes);
                self.importer.report(within(error, &place, &name));
                Vec::new()
            }
        };
        let mut results = results.into_iter();
        for &index in &operator.outputs {
            self.write(frame, index, results.next().unwrap_or(Slot::Failed));
        }
        Ok(())
    }

    /// What a tensor stands for at this point of the run.
    fn read(&mut self, frame: &Frame, index: usize) -> Slot {
        if let Some(slot) = frame.slots.get(&index) {
            return slot.clone();
        }
        let tensor = &frame.subgraph.tensors[index];
        if let Some(slot) = self.stored.get(&tensor.name) {
            return slot.clone();
        }
        let value = if tensor.is_variable {
            self.read_variable_tensor(tensor)
        } else if tensor.is_stored() {
            self.store(tensor)
        } else {
            Err(malformed("it has no data, and is read before anything computes it"))
        };
        let slot = value.map(Slot::Tensor).unwrap_or_else(|error| {
            let place = format!("the tensor `{}`", tensor.name);
            self.importer.report(within(error, &place, &tensor.name));
            Slot::Failed
        });
        if tensor.is_stored() {
            self.stored.insert(tensor.name.clone(), slot.clone());
        }
        slot
    }

    fn write(&mut self, frame: &mut Frame, index: usize, slot: Slot) {
        let tensor = &frame.subgraph.tensors[index];
        match slot {
            // A variable that is an input too has a slot, since the caller sets it for each run.
            Slot::Tensor(value) if tensor.is_variable && !frame.slots.contains_key(&index) => {
                self.variables.write_tensor(tensor, value);
            }
            _ => {
                frame.slots.insert(index, slot);
            }
        }
    }

    fn store(&mut self, tensor: &TensorInfo) -> Checked<Value> {
        let data = tensor.locate(&self.model.bytes)?;
        let stored = &mut self.importer.statics.stored;
        let value = stored.add(&mut self.importer.builder, &tensor.name, tensor.ty()?, data)?;
        if tensor.has_scale() {
            stored.mark_quantized(value);
        }
        Ok(value)
    }

    /// The name in tuck's graph for a new value of this tensor.
    fn value_name(&mut self, tensor: &TensorInfo) -> Name {
        let is_source = tensor.is_variable || tensor.is_stored();
        if !is_source && self.computed.insert(tensor.name.clone()) {
            return tensor.name.clone();
        }
        self.importer.builder.names().fresh(&tensor.name)
    }
}

/// The name that messages know an operator by.
fn result_name(operator: &Operator, subgraph: &Subgraph) -> Name {
    let tensor = operator.outputs.first().or(operator.inputs.iter().flatten().last());
    tensor.map_or_else(|| operator.code.name.clone(), |&index| subgraph.tensors[index].name.clone())
}
