//! Adding a model's inputs to the graph, as the caller binds and fixes them.

use std::collections::BTreeMap;

use tuck_ir::{Name, Type, Value};
use tuck_ops::{Checked, FixedInput, FixedValue};

use crate::declared::DeclaredInput;
use crate::dims::{Dimensions, check_sizes};
use crate::importer::Importer;

/// An input that [`Importer::add_inputs`] has dealt with. The reader must not add its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddedInput {
    /// Its position among the declared inputs.
    pub position: usize,
    /// Its value in the graph. It has none if it was refused, and the reason is reported.
    pub value: Option<Value>,
}

impl Importer<'_, '_> {
    /// Adds the inputs that are needed, except the optional ones that keep their defaults.
    ///
    /// `is_value` says whether the model has a value of some name, for the wording of an error.
    pub fn add_inputs(
        &mut self,
        inputs: &[DeclaredInput],
        is_value: impl Fn(&str) -> bool,
    ) -> Checked<Vec<AddedInput>> {
        let interface = self.interface;
        let bindings = self.bindings;
        let names: Vec<&str> = inputs.iter().map(|input| &*input.name).collect();
        interface.check_fixed(&names, is_value)?;

        let actual_types = self.actual_types(inputs);
        let is_open = |input: &DeclaredInput| {
            !input.is_optional
                || actual_types.contains_key(&input.name)
                || interface.fixed.contains_key(&input.name)
        };
        // An input that nothing needs is dropped, but its dimensions may still be given sizes.
        let open: Vec<&DeclaredInput> = inputs.iter().filter(|input| is_open(input)).collect();
        self.errors.extend(check_sizes(&open, &bindings.dims));

        let is_added = |input: &DeclaredInput| is_open(input) && input.is_needed;
        let needed: Vec<&DeclaredInput> = inputs.iter().filter(|input| is_added(input)).collect();
        let types = self.static_types(&needed, &actual_types);

        let positions = (0..inputs.len()).filter(|&position| is_added(&inputs[position]));
        let mut added = Vec::new();
        for (position, ty) in positions.zip(types) {
            let value = ty.and_then(|ty| self.add_input(&inputs[position].name, ty));
            added.push(AddedInput { position, value });
        }
        Ok(added)
    }

    /// The types of the tensors that the caller gives, as inputs, as defaults or as fixed values.
    fn actual_types(&self, inputs: &[DeclaredInput]) -> BTreeMap<Name, Type> {
        let mut types = self.bindings.types.clone();
        for (name, tensor) in &self.bindings.initializers {
            types.insert(name.clone(), tensor.ty().clone());
        }
        for input in inputs {
            if let Some(fixed) = self.interface.fixed.get(&input.name)
                && let Some(ty) = type_when_fixed(input, fixed)
            {
                types.insert(input.name.clone(), ty);
            }
        }
        types
    }

    /// The type of each input. Where there is none, the reason is reported.
    fn static_types(
        &mut self,
        inputs: &[&DeclaredInput],
        actual_types: &BTreeMap<Name, Type>,
    ) -> Vec<Option<Type>> {
        let mut dimensions = Dimensions::new(inputs, &self.bindings.dims, actual_types);
        let mut types = Vec::new();
        for input in inputs {
            match dimensions.type_of(input) {
                Ok(ty) => types.push(ty),
                Err(error) => {
                    self.errors.push(error.at_value(&input.name, "this input"));
                    types.push(None);
                }
            }
        }
        if let Some(refusal) = dimensions.unsized_refusal() {
            self.errors.push(refusal);
            self.has_unbound_dims = true;
        }
        types
    }

    /// Adds one input: as a constant if it is fixed, or a stored tensor if it has a new default.
    fn add_input(&mut self, name: &Name, ty: Type) -> Option<Value> {
        if let Some(fixed) = self.interface.fixed.get(name) {
            let constant = fixed.define(&mut self.builder, name, &ty);
            return constant.map_err(|error| self.errors.push(error)).ok();
        }
        Some(match self.bindings.initializers.get(name) {
            Some(tensor) => {
                self.statics.stored.add_decoded(&mut self.builder, name, tensor.clone())
            }
            None => self.builder.input(name, ty),
        })
    }
}

/// The type of a fixed input, where it doesn't follow from the declared dimensions.
fn type_when_fixed(input: &DeclaredInput, fixed: &FixedInput) -> Option<Type> {
    if let FixedValue::Tensor(tensor) = &fixed.value {
        return Some(tensor.ty().clone());
    }
    if input.ty.dims.is_some() {
        return None;
    }
    // One number is to fill an input of no declared shape.
    if input.is_optional {
        return input.default_type.clone();
    }
    Some(Type::new(input.ty.dtype()?, []))
}
