//! What the rest of tuck may ask of an ONNX model.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use tuck_import::{
    Bindings, DeclaredInput, Folder, Imported, Importer, ModelFormat, ModelReader, PortInfo, Ports,
};
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Interface, Library, Oracle};

use crate::demand::Wanted;
use crate::model::Model;
use crate::{external, roles, walk};

const ONNX: ModelFormat =
    ModelFormat { external_data_code: "onnx-external", name_hint: roles::name_hint };

impl ModelReader for Model {
    fn inputs(&self) -> Vec<PortInfo> {
        let inputs = walk::declared_inputs(&self.graph, None);
        inputs.iter().map(DeclaredInput::info).collect()
    }

    fn external_files(&self) -> BTreeSet<&str> {
        external::files(self)
    }

    fn ports(&self, library: &Library, interface: &Interface) -> Ports {
        let wanted = Wanted::new(self, library, interface);
        let demand = wanted.map(|wanted| wanted.demand_of_main(&self.graph));
        let inputs = walk::declared_inputs(&self.graph, demand.as_ref());
        let input_names: FxHashSet<&str> = inputs.iter().map(|input| &*input.name).collect();
        let stored = self.graph.initializer_names().filter(|name| !input_names.contains(name));
        let outputs = self.graph.outputs.iter();
        let outputs = outputs.map(|it| PortInfo::new(it.name.as_str().into(), &it.declared_type()));
        Ports::new(&inputs, outputs.collect(), stored.map(Name::from).collect(), interface)
    }

    fn import(
        &self,
        oracle: &dyn Oracle,
        folder: &dyn Folder,
        bindings: &Bindings,
        interface: &Interface,
    ) -> Result<Imported, Vec<Diagnostic>> {
        let importer = Importer::new(oracle, ONNX, self.bytes.clone(), folder, bindings, interface);
        walk::import(importer, self, interface)
    }
}
