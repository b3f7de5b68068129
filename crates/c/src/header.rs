//! The header: the sizes, where each input and output lies, and the hooks that the user supplies.

use std::collections::BTreeSet;
use std::fmt::Display;

use tuck_ir::{DType, Name, Quantization, QuantizedPorts, StorageKind, Type, listed};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::hooks::Hooks;
use crate::image::WeightsForm;
use crate::memory::{FixedPlace, MemoryMap};
use crate::names::{comment, stem};
use crate::scalar::type_enumerator;

const WEIGHTS_ARRAY: &str = "\
/* The weights, to pass to @model_run. */
#define @MODEL_CONST_WEIGHTS
extern const unsigned char @model_weights[];

";

pub(crate) fn write(
    oracle: &dyn Oracle,
    program: &Program,
    quantized: &QuantizedPorts,
    memory: &MemoryMap<'_>,
    hooks: &Hooks,
    weights_form: WeightsForm,
) -> Checked<String> {
    let mut macros = HeaderMacros { text: String::new(), ports: BTreeSet::new(), quantized };
    macros.define("ARENA_BYTES", program.arena_bytes());
    macros.define("WEIGHT_BYTES", memory.weights.bytes);
    if hooks.reaches_remote_memory {
        macros.define("REMOTE_BYTES", memory.remote_bytes);
    }
    let replicas = oracle.library().replicas();
    if hooks.reaches_replicas || replicas > 1 {
        macros.define("REPLICAS", replicas);
    }

    let graph = &program.plan.graph;
    for (value, node) in graph.inputs() {
        macros.define_port("INPUT", &node.name, &node.ty, &memory.local_place(value)?);
    }
    for output in &graph.outputs {
        let ty = &graph[output.value].ty;
        let place = memory.output_place(output.value)?;
        match &output.into {
            Some(weight) => macros.define_port("UPDATED", weight, ty, &place),
            None => macros.define_port("OUTPUT", &output.name, ty, &place),
        }
    }

    let mut declarations = String::new();
    if weights_form == WeightsForm::ConstArray {
        declarations += WEIGHTS_ARRAY;
    }
    declarations += &hooks.declarations();

    // The sizes go in last, since their comments hold names from the model, which may have a `$`.
    Ok(include_str!("support/header.h")
        .replace("$TYPES", &listed(DType::ALL.map(type_enumerator)))
        .replace("$WEIGHTS", memory.weights_pointer_type())
        .replace("$DECLARATIONS", &declarations)
        .replace("$SIZES", &macros.text))
}

/// The header's `#define`s so far. A **port** is an input, an output or an updated weight.
struct HeaderMacros<'a> {
    text: String,
    /// What the macros of each port so far start with.
    ports: BTreeSet<String>,
    quantized: &'a QuantizedPorts,
}

impl HeaderMacros<'_> {
    fn define(&mut self, name: &str, value: impl Display) {
        self.text += &format!("#define @MODEL_{name} {value}\n");
    }

    fn define_port(&mut self, kind: &str, name: &Name, ty: &Type, place: &FixedPlace) {
        let memory = match place.kind {
            StorageKind::Arena => "the arena",
            StorageKind::Weights => "the weights",
            StorageKind::Remote => "remote memory",
        };
        self.text += &format!("\n{}\n", comment(&format!("{name}: {ty}, in {memory}")));

        let port = self.claim_port(kind, name);
        self.define(&format!("{port}_OFFSET"), place.address().byte);
        self.define(&format!("{port}_BYTES"), ty.bytes());
        self.define(&format!("{port}_TYPE"), type_enumerator(ty.dtype));
        self.define(&format!("{port}_ELEMENTS"), ty.elements());
        self.define(&format!("{port}_RANK"), ty.rank());

        // C has no empty list, so a scalar's shape is that of one element.
        let shape = if ty.rank() == 0 { "1".into() } else { listed(ty.shape.iter()) };
        self.define(&format!("{port}_SHAPE"), format_args!("{{{shape}}}"));

        if let Some(Quantization { scale, zero_point }) = self.quantized.get(name) {
            self.define(&format!("{port}_SCALE"), format_args!("({scale:e}f)"));
            self.define(&format!("{port}_ZERO_POINT"), format_args!("({zero_point})"));
        }
    }

    /// What a port's macros start with. Names that have the same stem are numbered from 2.
    fn claim_port(&mut self, kind: &str, name: &Name) -> String {
        let plain = format!("{kind}_{}", stem(name).to_ascii_uppercase());
        let mut port = plain.clone();
        let mut number = 1;
        while !self.ports.insert(port.clone()) {
            number += 1;
            port = format!("{plain}_{number}");
        }
        port
    }
}
