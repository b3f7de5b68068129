//! What the names in an expression stand for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::{Arity, OpHeader};
use tuck_ir::{Attr, Function, Name, Value, View, Whole};

/// What a name or an expression stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// A value of the graph being built.
    Tensor(Value),
    /// Any number of them, as `xs...` binds.
    Tensors(Vec<Value>),
    /// A compile-time value.
    Attr(Attr),
    /// An optional input that was left out.
    Absent,
    /// A value that is computed only in pieces.
    Whole(Arc<Whole>),
}

/// The names that an expression can read.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub(super) names: FxHashMap<Name, Datum>,
    /// The graphs that a program can call, which hide the ops of their names.
    pub(super) functions: Arc<FxHashMap<Name, Arc<Function>>>,
    /// The strides of tensors, which are known only once a program is lowered.
    pub(super) strides: FxHashMap<Value, Attr>,
    /// What `readers` gives, for the values that a rule has matched.
    pub(super) readers: FxHashMap<Value, usize>,
}

impl Scope {
    /// The scope of a graph that may call these functions.
    pub(crate) fn of_graph(functions: Arc<FxHashMap<Name, Arc<Function>>>) -> Self {
        Self { functions, ..Self::default() }
    }

    /// Forgets every name, but no function.
    pub(crate) fn clear(&mut self) {
        self.names.clear();
    }

    /// The scope in which an op's inputs are these operands.
    pub(crate) fn of_inputs(header: &OpHeader, operands: &[Value]) -> Self {
        let mut scope = Self::default();
        for (position, input) in header.inputs.iter().enumerate() {
            let datum = match input.arity {
                Arity::Many => Datum::Tensors(operands[position..].into()),
                _ => operands.get(position).map_or(Datum::Absent, |&value| Datum::Tensor(value)),
            };
            scope.bind(&input.name, datum);
        }
        scope
    }

    /// Gives a name a meaning.
    pub fn bind(&mut self, name: &Name, datum: Datum) {
        self.names.insert(name.clone(), datum);
    }

    /// Lets `strides` ask about a tensor that lies in this view.
    pub(crate) fn set_strides(&mut self, tensor: Value, view: &View) {
        let strides = view.axes().iter().map(|&(_, stride)| stride as i64);
        self.strides.insert(tensor, strides.collect());
    }

    /// Says how many readers a value has.
    pub fn set_readers(&mut self, value: Value, count: usize) {
        self.readers.insert(value, count);
    }

    /// What a name stands for.
    pub fn get(&self, name: &str) -> Option<&Datum> {
        self.names.get(name)
    }
}
