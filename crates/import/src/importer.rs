//! The state of one import, which the other modules add to.

use std::collections::BTreeMap;

use bytes::Bytes;
use tuck_ir::{Diagnostic, Name, Value};
use tuck_ops::{Branch, Builder, Interface, Oracle};

use crate::calls::InlinedCall;
use crate::declared::Bindings;
use crate::inventory::Inventory;
use crate::roles::NameHint;
use crate::statics::StaticValues;
use crate::stored::StoredTensors;
use crate::weight_data::{Folder, ModelFiles};

/// After this many errors, more would only bury the first ones.
const MAX_ERRORS: usize = 12;

/// The little that the importer must know about a file format.
#[derive(Clone, Copy)]
pub struct ModelFormat {
    /// The code of the diagnostics about files of external data.
    pub external_data_code: &'static str,
    /// What a stored tensor's name shows, going by the habits of this format's exporters.
    pub name_hint: fn(&str) -> NameHint,
}

/// A model on its way to a graph. `'o` is the lifetime of the oracle, and `'m` that of the model.
pub struct Importer<'o, 'm> {
    /// The graph so far.
    pub builder: Builder<'o>,
    /// The stored tensors, and the values that are known while compiling.
    pub statics: StaticValues<'m>,
    /// The faults so far. A reader goes on after one, so that the user learns of several at once.
    pub errors: Vec<Diagnostic>,
    /// The weights of the whole model, which the reader lists.
    pub inventory: Inventory,
    pub(crate) format: ModelFormat,
    pub(crate) bindings: &'m Bindings,
    pub(crate) interface: &'m Interface,
    /// The branches that run whether or not they are taken.
    pub(crate) branches: Vec<Branch>,
    pub(crate) inlined_calls: Vec<InlinedCall>,
    /// The priority of each value that the file gives one, as the file has it.
    pub(crate) priorities: BTreeMap<Name, f64>,
    pub(crate) has_unbound_dims: bool,
    /// The `--return` options that would leave out whatever has been refused.
    pub(crate) suggested_returns: Option<String>,
}

impl<'o, 'm> Importer<'o, 'm> {
    /// Starts to import the model whose file has these bytes, and lies in this folder.
    pub fn new(
        oracle: &'o dyn Oracle,
        format: ModelFormat,
        file: Bytes,
        folder: &'m dyn Folder,
        bindings: &'m Bindings,
        interface: &'m Interface,
    ) -> Self {
        let files = ModelFiles::new(file, folder, format.external_data_code);
        Self {
            builder: Builder::new(oracle),
            statics: StaticValues::new(StoredTensors::new(files), bindings),
            errors: Vec::new(),
            inventory: Inventory::default(),
            format,
            bindings,
            interface,
            branches: Vec::new(),
            inlined_calls: Vec::new(),
            priorities: BTreeMap::new(),
            has_unbound_dims: false,
            suggested_returns: None,
        }
    }

    /// Records a fault, unless it is recorded already or there are too many.
    pub fn report(&mut self, error: Diagnostic) {
        if !self.has_too_many_errors() && !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// Whether further faults go unreported, so that converting more nodes is of no use.
    pub fn has_too_many_errors(&self) -> bool {
        self.errors.len() >= MAX_ERRORS
    }

    /// The value that the next node will be. It marks a place for [`Importer::values_since`].
    pub fn next_value(&self) -> Value {
        Value::at(self.builder.graph().nodes.len())
    }

    /// The values that have been added from `first` on.
    pub fn values_since(&self, first: Value) -> Vec<Value> {
        (first.index()..self.next_value().index()).map(Value::at).collect()
    }

    /// Records that these values are one call of a function, written out. [`Importer::finish`]
    /// makes a call of them again.
    ///
    /// Their names start with `prefix`, and the call lies within `depth` other calls and branches.
    pub fn note_inlined_call(
        &mut self,
        function: Name,
        prefix: String,
        depth: usize,
        values: Vec<Value>,
    ) {
        self.inlined_calls.push(InlinedCall { function, prefix, depth, values });
    }
}
