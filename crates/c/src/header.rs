//! The header: the sizes, where each input and output lies, and the hooks that the user supplies.

use std::collections::BTreeSet;
use std::fmt::Display;

use tuck_ir::{DType, Name, Node, Quantization, QuantizedPorts, StorageKind, Type, View, listed};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Program, StoredSize};

use crate::hooks::Hooks;
use crate::image::WeightsForm;
use crate::memory::{FixedPlace, MemoryMap};
use crate::names::{comment, stem};
use crate::scalar::type_enumerator;
use crate::sizes;

/// What the header asks the arena and the weights to be aligned to.
const USUAL_ALIGNMENT: usize = 64;

const WEIGHTS_ARRAY: &str = "\
/* The weights, to pass to @model_run. */
#define @MODEL_CONST_WEIGHTS
extern const unsigned char @model_weights[];

";

const USAGE_OF_ARENA: &str = "\
/* Runs the model. Both arguments are aligned to 64 bytes.
 *
 * Put each input in the arena at its offset, row-major, before every run, since a run may reuse its bytes.
 * Read the outputs before you fill the inputs again. Runs in different arenas may go on at once. */";

const USAGE_OF_MEMORIES: &str = "\
/* Runs the model. `memories` has a pointer to each memory at its _INDEX, with room for its _BYTES and aligned to its
 * _ALIGNMENT. No two overlap. The weights are aligned to 64 bytes. A hook's `arena` is `memories`.
 *
 * Put each input in its memory at its offset, row-major, before every run, since a run may reuse its bytes. An input in
 * a buffer of your own is only read. Read the outputs before you fill the inputs again. */";

pub(crate) fn write(
    oracle: &dyn Oracle,
    program: &Program,
    quantized: &QuantizedPorts,
    memory: &MemoryMap<'_>,
    hooks: &Hooks,
    weights_form: WeightsForm,
) -> Checked<String> {
    let mut macros =
        HeaderMacros { text: String::new(), ports: BTreeSet::new(), quantized, program };
    macros.define("ARENA_BYTES", program.arena_bytes());
    macros.define("WEIGHT_BYTES", memory.images.weights.bytes);
    let of_buffers = program.buffers.iter().map(|buffer| buffer.alignment);
    let alignment = of_buffers.fold(memory.images.weights.alignment, usize::max);
    if alignment > USUAL_ALIGNMENT {
        macros.text +=
            "/* A kernel needs the arena and the weights aligned to this, in place of 64. */\n";
        macros.define("ALIGNMENT", alignment);
    }
    if hooks.reaches_remote_memory {
        macros.define("REMOTE_BYTES", memory.images.remote_bytes);
    }
    let replicas = oracle.library().replicas();
    if hooks.reaches_replicas || replicas > 1 {
        macros.define("REPLICAS", replicas);
    }

    if memory.has_several_arenas() {
        macros.define_memories();
    }
    macros.define_dimensions(memory);

    let graph = &program.plan.graph;
    for (value, node) in program.plan.arena_arguments() {
        macros.define_port("INPUT", &node.name, &node.ty, &memory.local_place(value)?);
    }
    for (number, row_input) in memory.rows.inputs.iter().enumerate() {
        let node = &graph[row_input.input];
        macros.define_row_input(&node.name, &node.ty, number, row_input.axis);
    }
    let states = graph.states();
    for (position, output) in graph.outputs.iter().enumerate() {
        let ty = &graph[output.value].ty;
        let place = memory.output_place(output.value)?;
        let state = states.iter().find(|state| state.position == position);
        match (state, &output.into) {
            (Some(state), _) => macros.define_state(&graph[state.input], ty, &place),
            (None, Some(weight)) => macros.define_port("UPDATED", weight, ty, &place),
            (None, None) => macros.define_port("OUTPUT", &output.name, ty, &place),
        }
    }

    let mut declarations = crate::state::declaration(program, memory);
    if weights_form == WeightsForm::ConstArray {
        declarations += WEIGHTS_ARRAY;
    }
    declarations += &hooks.declarations();

    let usage = if memory.has_several_arenas() { USAGE_OF_MEMORIES } else { USAGE_OF_ARENA };
    // The sizes go in last, since their comments hold names from the model, which may have a `$`.
    Ok(include_str!("support/header.h")
        .replace("$TYPES", &listed(DType::ALL.map(type_enumerator)))
        .replace("$USAGE", usage)
        .replace("$PARAMETERS", &memory.run_parameters())
        .replace("$DECLARATIONS", &declarations)
        .replace("$SIZES", &macros.text))
}

/// The header's `#define`s so far. A **port** is an input, an output, a state or an updated weight.
struct HeaderMacros<'a> {
    text: String,
    /// What the macros of each port so far start with.
    ports: BTreeSet<String>,
    quantized: &'a QuantizedPorts,
    program: &'a Program,
}

impl HeaderMacros<'_> {
    fn define(&mut self, name: &str, value: impl Display) {
        self.text += &format!("#define @MODEL_{name} {value}\n");
    }

    fn define_memories(&mut self) {
        let program = self.program;
        self.define("MEMORIES", program.memories.len());
        let sizes = program.tile_bytes();

        // A memory that aligns its buffers to less than their elements still can't start anywhere.
        let mut alignments: Vec<usize> = program.memories.iter().map(|it| it.alignment).collect();
        for (value, node) in program.plan.graph.iter() {
            if let Some(arena) = program.arena_of(value) {
                let for_kernels = program.buffer_of(value).map_or(1, |buffer| buffer.alignment);
                alignments[arena] = alignments[arena].max(node.ty.dtype.bytes()).max(for_kernels);
            }
        }

        for size in program.stored_sizes() {
            alignments[size.arena] = alignments[size.arena].max(StoredSize::BYTES);
        }

        for (index, memory) in program.memories.iter().enumerate() {
            let what = if memory.is_callers { "a buffer of your own" } else { "an arena" };
            self.text += &format!("\n{}\n", comment(&format!("{}: {what}", memory.name)));
            let stem = self.claim_port("MEMORY", &memory.name);
            self.define(&format!("{stem}_INDEX"), index);
            self.define(&format!("{stem}_BYTES"), sizes[index]);
            self.define(&format!("{stem}_ALIGNMENT"), alignments[index]);
        }
    }

    fn define_dimensions(&mut self, memory: &MemoryMap<'_>) {
        let dimensions = self.program.plan.graph.dimensions();
        if dimensions.is_empty() {
            return;
        }
        self.text += &format!("\n{}", sizes::USAGE);
        if !memory.chosen_dimensions.is_empty() {
            self.define("SIZES", memory.chosen_dimensions.len());
        }
        let stored = self.program.stored_sizes();
        for dimension in dimensions {
            self.text += &format!("\n{}\n", comment(&dimension.to_string()));
            let stem = self.claim_port("DIM", &dimension.name);
            self.define(&format!("{stem}_LOW"), dimension.low);
            self.define(&format!("{stem}_HIGH"), dimension.high);
            if let Some(index) = memory.chosen_dimensions.iter().position(|it| *it == dimension) {
                self.define(&format!("{stem}_INDEX"), index);
            } else if let Some(size) = stored.iter().find(|it| it.dimension == dimension) {
                if memory.has_several_arenas() {
                    self.define(&format!("{stem}_MEMORY"), size.arena);
                }
                self.define(&format!("{stem}_OFFSET"), size.offset);
            }
        }
    }

    fn define_port(&mut self, kind: &str, name: &Name, ty: &Type, place: &FixedPlace) {
        let port = self.define_place(kind, name, ty, place);
        self.define_tensor(&port, name, ty);
        self.define_extents(&port, ty, place);
    }

    /// A state has the room of its `next` value, but between runs the extents of its input.
    fn define_state(&mut self, input: &Node, next: &Type, place: &FixedPlace) {
        let port = self.define_place("STATE", &input.name, &input.ty, place);
        self.define_tensor(&port, &input.name, next);
        self.define_extents(&port, &input.ty, place);
    }

    /// Which elements of its place a bounded port has in a run.
    fn define_extents(&mut self, port: &str, ty: &Type, place: &FixedPlace) {
        if ty.is_bounded() {
            let row_major = View::dense(&place.view.shape());
            let strides = listed(row_major.axes().iter().map(|(_, stride)| stride));
            self.define(&format!("{port}_STRIDES"), format_args!("{{{strides}}}"));
        }
        for (name, body) in sizes::extent_macros(ty) {
            self.define(&format!("{port}_{name}"), body);
        }
    }

    /// Says where a port lies, and gives what its macros start with.
    fn define_place(&mut self, kind: &str, name: &Name, ty: &Type, place: &FixedPlace) -> String {
        let arena = place.address().arena;
        let memory = match place.kind {
            StorageKind::Arena => {
                arena.map_or("the arena".into(), |it| self.program.arena_name(it))
            }
            StorageKind::Weights => "the weights".into(),
            StorageKind::Remote => "remote memory".into(),
        };
        self.text += &format!("\n{}\n", comment(&format!("{name}: {ty}, in {memory}")));

        let port = self.claim_port(kind, name);
        if let Some(arena) = arena {
            self.define(&format!("{port}_MEMORY"), arena);
        }
        self.define(&format!("{port}_OFFSET"), place.address().byte);
        port
    }

    fn define_row_input(&mut self, name: &Name, ty: &Type, number: usize, axis: usize) {
        self.text += &format!("\n{}\n", comment(&format!("{name}: {ty}, by rows")));
        let port = self.claim_port("INPUT", name);
        self.define(&format!("{port}_NUMBER"), number);
        self.define(&format!("{port}_ROW_AXIS"), axis);
        self.define(&format!("{port}_ROWS"), ty.shape[axis]);
        self.define(&format!("{port}_ROW_BYTES"), ty.with_extent(axis, 1).bytes());
        self.define_tensor(&port, name, ty);
    }

    /// What holds of a port wherever it lies.
    fn define_tensor(&mut self, port: &str, name: &Name, ty: &Type) {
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
