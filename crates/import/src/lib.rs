//! The part of importing a model that is the same for every file format.
//!
//! A format has a [`ModelReader`], which decodes the file and converts its operators. It builds its
//! graph through an [`Importer`], which does the rest:
//!
//! 1. [`Importer::add_inputs`] gives each input a type, from the dimensions that the caller
//!    binds, and turns fixed inputs into constants.
//! 2. The reader enters the file's tensors in [`StoredTensors`], which records where their bytes
//!    lie without reading them.
//! 3. The reader converts each operator. Where an operand decides a shape or an attribute, it asks
//!    [`StaticValues`] for its elements. Those may be extents, if a dimension is bounded.
//! 4. [`Importer::finish`] sorts the stored tensors into weights and constants, and returns the
//!    graph or the errors.
//!
//! This crate opens no file. It reaches those beside the model through a [`Folder`].

mod bounded;
mod branches;
mod calls;
mod declared;
mod dependence;
mod dims;
mod importer;
mod inputs;
mod inventory;
mod outputs;
mod priorities;
mod roles;
mod settle;
mod statics;
mod stored;
mod symbolic;
mod weight_data;

use std::collections::BTreeSet;

use tuck_ir::Diagnostic;
use tuck_ops::{Interface, Library, Oracle};

pub use bounded::{needs_static_size, with_advice_to_tie};
pub use declared::{Bindings, DeclaredElement, DeclaredInput, DeclaredType, Dim, PortInfo, Ports};
pub use dependence::Dependence;
pub use importer::{Importer, ModelFormat};
pub use inputs::AddedInput;
pub use inventory::Inventory;
pub use outputs::{MAX_SUGGESTED_OUTPUTS, output_refusal};
pub use roles::{NameHint, TensorUsage};
pub use settle::Imported;
pub use statics::StaticValues;
pub use stored::StoredTensors;
pub use weight_data::{Folder, WeightData, tensor_from_bytes};

/// A decoded model file, in any format.
pub trait ModelReader {
    /// All the inputs that the model declares, the optional ones included.
    fn inputs(&self) -> Vec<PortInfo>;

    /// Every file of external data that the model names, even in a part that is never imported.
    /// Each is a path from the model's directory, which has not been checked.
    fn external_files(&self) -> BTreeSet<&str>;

    /// What a caller may supply under this interface, and what it may not.
    fn ports(&self, library: &Library, interface: &Interface) -> Ports;

    /// The model as a typed graph, or the reasons that it can't be one.
    fn import(
        &self,
        oracle: &dyn Oracle,
        folder: &dyn Folder,
        bindings: &Bindings,
        interface: &Interface,
    ) -> Result<Imported, Vec<Diagnostic>>;
}
