//! What the rest of tuck may ask of a TensorFlow Lite model.

use std::collections::BTreeSet;

use tuck_import::{
    Bindings, DeclaredInput, Folder, Imported, Importer, ModelFormat, ModelReader, NameHint,
    PortInfo, Ports,
};
use tuck_ir::Diagnostic;
use tuck_ops::{Interface, Library, Oracle};

use crate::file::Model;
use crate::walk::{self, Demand, declared_inputs, declared_type};

const TFLITE: ModelFormat =
    ModelFormat { external_data_code: "bad-tflite", name_hint: |_| NameHint::Nothing };

impl ModelReader for Model {
    fn inputs(&self) -> Vec<PortInfo> {
        let demand = Demand::of(self.main(), &Interface::default());
        declared_inputs(self.main(), &demand).iter().map(DeclaredInput::info).collect()
    }

    fn external_files(&self) -> BTreeSet<&str> {
        BTreeSet::new()
    }

    fn ports(&self, _: &Library, interface: &Interface) -> Ports {
        let main = self.main();
        let inputs = declared_inputs(main, &Demand::of(main, interface));
        let outputs = main.outputs.iter().map(|&index| &main.tensors[index]);
        let outputs = outputs.map(|it| PortInfo::new(it.name.clone(), &declared_type(it)));
        let stored = main.tensors.iter().filter(|it| it.is_stored()).map(|it| it.name.clone());
        Ports::new(&inputs, outputs.collect(), stored.collect(), interface)
    }

    fn import(
        &self,
        oracle: &dyn Oracle,
        folder: &dyn Folder,
        bindings: &Bindings,
        interface: &Interface,
    ) -> Result<Imported, Vec<Diagnostic>> {
        let file = self.bytes.clone();
        let importer = Importer::new(oracle, TFLITE, file, folder, bindings, interface);
        walk::import(importer, self, bindings, interface)
    }
}
