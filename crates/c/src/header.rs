//! The header: the sizes, where each input and output lies, and the hooks that the user supplies.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use tuck_ir::{DType, Name, Quantization, QuantizedPorts, Type, listed};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::memory::{Memory, Place, Space};
use crate::names::{Prefix, comment, stem};
use crate::source::weights_type;
use crate::steps::Hooks;

pub(crate) fn header(
    oracle: &dyn Oracle,
    program: &Program,
    quantized: &QuantizedPorts,
    memory: &Memory<'_>,
    hooks: &Hooks,
    prefix: &Prefix,
    has_array: bool,
) -> Checked<String> {
    let (graph, mut header) = (&program.plan.graph, Header::default());
    header.define("ARENA_BYTES", program.arena_bytes());
    header.define("WEIGHT_BYTES", memory.weights.bytes);
    if hooks.reaches_remote_memory {
        header.define("REMOTE_BYTES", memory.remote_bytes);
    }
    if hooks.reaches_replicas || oracle.library().replicas() > 1 {
        header.define("REPLICAS", oracle.library().replicas());
    }
    for (value, node) in graph.inputs() {
        header.port("INPUT", &node.name, &node.ty, &memory.near(value)?, quantized.get(&node.name));
    }
    for output in &graph.outputs {
        let (kind, name) =
            output.into.as_ref().map_or(("OUTPUT", &output.name), |weight| ("UPDATED", weight));
        header.port(
            kind,
            name,
            &graph[output.value].ty,
            &memory.output(output.value)?,
            quantized.get(name),
        );
    }
    let ops = hooks
        .ops
        .iter()
        .map(|op| format!("int @model_op_{op}(void *arena, const @model_call *call);\n"));
    let declarations = [
        (has_array, "/* The weights, to pass to @model_run. */\n#define @MODEL_CONST_WEIGHTS\nextern const unsigned char @model_weights[];\n".into()),
        (hooks.reaches_remote_memory, include_str!("support/remote.h").into()),
        (hooks.reaches_replicas, include_str!("support/replicas.h").into()),
        (!hooks.ops.is_empty(), format!("{}{}", include_str!("support/ops.h"), ops.collect::<String>())),
    ];
    let declarations = declarations
        .into_iter()
        .filter(|(is_needed, _)| *is_needed)
        .map(|(_, text): (_, String)| text + "\n");
    let text = include_str!("support/header.h")
        .replace("$TYPES", &listed(DType::ALL.map(type_code)))
        .replace("$WEIGHTS", weights_type(memory))
        .replace("$DECLARATIONS", &declarations.collect::<String>())
        .replace("$SIZES", &header.text);
    Ok(prefix.apply(&text))
}

/// The enumerator of an element type.
pub(crate) fn type_code(dtype: DType) -> String {
    format!("@MODEL_{}", dtype.name().to_ascii_uppercase())
}

#[derive(Default)]
struct Header {
    text: String,
    ports: BTreeSet<String>,
}

impl Header {
    fn define(&mut self, name: &str, value: impl Display) {
        _ = writeln!(self.text, "#define @MODEL_{name} {value}");
    }

    fn port(
        &mut self,
        kind: &str,
        name: &Name,
        ty: &Type,
        place: &Place,
        quantization: Option<&Quantization>,
    ) {
        let first = format!("{kind}_{}", stem(name).to_ascii_uppercase());
        let mut spellings =
            [first.clone()].into_iter().chain((2..).map(|number| format!("{first}_{number}")));
        let port =
            spellings.find(|spelling| self.ports.insert(spelling.clone())).unwrap_or(first.clone());
        let space = match place.space {
            Space::Arena => "the arena",
            Space::Weights => "the weights",
            Space::Remote => "remote memory",
        };
        _ = writeln!(self.text, "\n{}", comment(&format!("{name}: {ty}, in {space}")));
        self.define(&format!("{port}_OFFSET"), place.address());
        self.define(&format!("{port}_BYTES"), ty.bytes());
        self.define(&format!("{port}_TYPE"), type_code(ty.dtype));
        self.define(&format!("{port}_ELEMENTS"), ty.elements());
        self.define(&format!("{port}_RANK"), ty.rank());
        // C has no empty list, so a scalar's shape is that of one element.
        let shape = if ty.rank() == 0 { "1".into() } else { listed(ty.shape.iter()) };
        self.define(&format!("{port}_SHAPE"), format_args!("{{{shape}}}"));
        if let Some(Quantization { scale, zero_point }) = quantization {
            self.define(&format!("{port}_SCALE"), format_args!("({scale:e}f)"));
            self.define(&format!("{port}_ZERO_POINT"), format_args!("({zero_point})"));
        }
    }
}
