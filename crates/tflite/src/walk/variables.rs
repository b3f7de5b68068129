//! Variables, which become state.
//!
//! The format has two kinds. A *variable tensor* is an input that its operator also writes, such as
//! the cell of an LSTM. A *resource variable* has operators of its own to read and assign it, and a
//! `CALL_ONCE` may give it a start.
//!
//! Within a run, a variable is just the last value that was written to it. It needs state only if
//! it is read before that. A state starts as zeros, so a variable with another start is encoded:
//!
//! - Integers are stored less their start. They wrap, so nothing is lost.
//! - Floats would be rounded by that. One more state says whether there has been a run, and the
//!   start stands in until then.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{DType, Name, Origin, Output, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::Walker;
use crate::errors::{malformed, unsupported};
use crate::file::{Model, Operator, TensorInfo};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variable {
    Tensor(Name),
    Resource(Name),
}

/// The last value that each variable has been given in this run.
pub(super) type Written = BTreeMap<Variable, Value>;

/// A variable that lasts from one run to the next.
struct State {
    /// The input that holds it.
    input: Value,
    /// What is subtracted before it is stored.
    offset: Option<Value>,
    /// The variable's value as a run begins.
    on_entry: Value,
}

#[derive(Default)]
pub(super) struct Variables {
    pub written: Written,
    /// The values that `CALL_ONCE` has assigned.
    starts: Written,
    states: BTreeMap<Variable, State>,
    /// The resource variables that a run may assign, unless that can't be told.
    assigned: Option<BTreeSet<Name>>,
    /// The state that is true once there has been a run, if any variable needs it.
    has_run: Option<Value>,
}

impl Variables {
    pub(super) fn of(model: &Model) -> Self {
        Self { assigned: assigned_resources(model), ..Self::default() }
    }

    pub(super) fn write_tensor(&mut self, tensor: &TensorInfo, value: Value) {
        self.written.insert(Variable::Tensor(tensor.name.clone()), value);
    }

    /// Refuses to give variables their starts once one has been used.
    pub(super) fn check_untouched(&self) -> Checked<()> {
        if self.written.is_empty() && self.states.is_empty() {
            return Ok(());
        }
        Err(unsupported("giving variables their starts after one has been used"))
    }

    /// Makes all that has been written so far the variables' starts.
    pub(super) fn keep_as_starts(&mut self) {
        self.starts.append(&mut self.written);
    }

    fn may_change(&self, variable: &Variable) -> bool {
        match (variable, &self.assigned) {
            (Variable::Resource(name), Some(assigned)) => assigned.contains(name),
            _ => true,
        }
    }
}

/// The name of the variable that a `VAR_HANDLE` gives the handle of.
pub(super) fn resource_name(handle: &Operator) -> Name {
    let text = |name| handle.options.get(name).and_then(|it| it.as_text()).map_or("", |it| &**it);
    match text("container") {
        "" => text("shared_name").into(),
        container => format!("{container}/{}", text("shared_name")).into(),
    }
}

/// The resource variables that are assigned outside `CALL_ONCE`. It gives nothing if a handle is
/// passed from one subgraph to another that assigns it.
fn assigned_resources(model: &Model) -> Option<BTreeSet<Name>> {
    let initializer = |operator: &Operator| operator.options.get("init_subgraph_index")?.as_int();
    let initializers: BTreeSet<i64> =
        model.main().operators.iter().filter_map(initializer).collect();
    let mut assigned = BTreeSet::new();
    for (index, subgraph) in (0..).zip(&model.subgraphs) {
        if initializers.contains(&index) {
            continue;
        }
        let mut handles = BTreeMap::new();
        for operator in &subgraph.operators {
            match (operator.builtin(), operator.inputs.first(), operator.outputs.first()) {
                (Some("VAR_HANDLE"), _, Some(handle)) => {
                    handles.insert(handle, resource_name(operator));
                }
                (Some("ASSIGN_VARIABLE"), Some(Some(handle)), _) => {
                    assigned.insert(handles.get(handle)?.clone());
                }
                _ => {}
            }
        }
    }
    Some(assigned)
}

impl Walker<'_, '_> {
    pub(super) fn read_variable_tensor(&mut self, tensor: &TensorInfo) -> Checked<Value> {
        let variable = Variable::Tensor(tensor.name.clone());
        if let Some(value) = self.known_value(&variable) {
            return Ok(value);
        }
        // TensorFlow Lite Micro fills an int8 variable with its zero point, and any other with 0.
        let ty = tensor.ty()?;
        let start = if ty.dtype == DType::I8 { tensor.zero_point()? } else { 0 };
        let start = Tensor::scalar(ty.dtype, Scalar::Int(start.into()));
        self.add_state(variable, tensor.name.clone(), ty, start)
    }

    /// A variable's value at this point of the run. It has the type `ty` if nothing has given it
    /// another.
    pub(super) fn read_variable(&mut self, variable: &Variable, ty: Type) -> Checked<Value> {
        if let Some(value) = self.known_value(variable) {
            return Ok(value);
        }
        let (Variable::Tensor(name) | Variable::Resource(name)) = variable;
        let stem = if name.is_empty() { "variable".into() } else { name.clone() };
        let name = self.importer.builder.names().fresh(&stem);
        let Some(&start) = self.variables.starts.get(variable) else {
            let zero = Tensor::scalar(ty.dtype, Scalar::Int(0));
            return self.add_state(variable.clone(), name, ty, zero);
        };
        if !self.variables.may_change(variable) {
            return Ok(start);
        }
        let start = self.importer.statics.evaluate(&self.importer.builder, start, "value")?;
        self.add_state(variable.clone(), name, start.ty().clone(), start)
    }

    fn known_value(&self, variable: &Variable) -> Option<Value> {
        let on_entry = || Some(self.variables.states.get(variable)?.on_entry);
        self.variables.written.get(variable).copied().or_else(on_entry)
    }

    /// Adds the state of a variable whose start is `start`, broadcast, and gives its value.
    fn add_state(
        &mut self,
        variable: Variable,
        name: Name,
        ty: Type,
        start: Tensor,
    ) -> Checked<Value> {
        let dtype = ty.dtype;
        let input = self.importer.builder.input(&name, ty);
        let mut state = State { input, offset: None, on_entry: input };
        if start.bytes().iter().any(|&byte| byte != 0) {
            let has_run = if dtype.is_integer() { None } else { Some(self.has_run()) };
            let name = self.importer.builder.names().fresh(&name);
            let is_uniform = start.iter().all(|element| element == start.get(0));
            let start = if is_uniform { Tensor::scalar(dtype, start.get(0)) } else { start };
            state.on_entry = self.importer.builder.define(&name, Origin::default(), |builder| {
                let start = builder.add(&start.into(), &[])?;
                if let Some(has_run) = has_run {
                    return builder.call("where", &[has_run, input, start], []);
                }
                state.offset = Some(start);
                builder.call("add", &[input, start], [])
            })?;
        }
        let value = state.on_entry;
        self.variables.states.insert(variable, state);
        Ok(value)
    }

    fn has_run(&mut self) -> Value {
        *self.variables.has_run.get_or_insert_with(|| {
            let name = self.importer.builder.names().fresh(&"has_run".into());
            self.importer.builder.input(&name, Type::new(DType::Bool, []))
        })
    }

    /// The outputs that go into the states.
    pub(super) fn next_states(&mut self) -> Checked<Vec<Output>> {
        let Variables { written, states, has_run, .. } = std::mem::take(&mut self.variables);
        let builder = &mut self.importer.builder;
        let mut outputs = Vec::new();
        for (variable, state) in states {
            let value = written.get(&variable).copied().unwrap_or(state.on_entry);
            let input = builder[state.input].clone();
            if builder[value].ty != input.ty {
                let given = &builder[value].ty;
                let message = format!("the variable `{}` is {}", input.name, input.ty);
                return Err(malformed(format!("{message}, but is assigned a {given}")));
            }
            let name = builder.names().fresh(&format!("{}.next", input.name).into());
            let next = match state.offset {
                Some(offset) => builder.define(&name, Origin::default(), |builder| {
                    builder.call("sub", &[value, offset], [])
                })?,
                None => value,
            };
            outputs.push(Output::tied(name, next, input.name));
        }
        if let Some(has_run) = has_run {
            let input = builder[has_run].name.clone();
            let name = builder.names().fresh(&format!("{input}.next").into());
            let truth = Tensor::scalar(DType::Bool, Scalar::Bool(true)).into();
            let next = builder.define(&name, Origin::default(), |it| it.add(&truth, &[]))?;
            outputs.push(Output::tied(name, next, input));
        }
        Ok(outputs)
    }
}
