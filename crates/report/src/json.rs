//! The plan as JSON.
//!
//! Each struct here is one object of the output, and its fields are the keys, in order. Their doc
//! comments are the descriptions in the schema. Names are always whole.

mod steps;
mod style;
mod tensors;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Dimension, Extent, Name, Site, State, Value};
use tuck_passes::run_time;
use tuck_program::{Buffer, CodeUse, Images, Program};

use self::steps::{StepEntry, step_entry};
use self::tensors::{Places, WeightEntry};
use crate::figures::{flops, live_bytes, tile_weight_bytes, weight_bytes};
use crate::firmware::FirmwareUse;
use crate::memories::{MemoryUse, memory_uses, moves};
use crate::rules::{RuleCounts, rule_counts};

/// A lowered program, as `tuck compile --emit json` prints it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Plan")]
struct PlanEntry<'a> {
    /// The size of the arena, over all tiles or memories.
    arena_bytes: usize,
    /// The most bytes that are alive at one step.
    live_bytes: usize,
    /// The executor's scratch space, for each thread.
    workspace_bytes: usize,
    /// It is there if the target gives its `stack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    firmware: Option<FirmwareUse>,
    /// The weights and constants that steps read.
    weight_bytes: usize,
    /// The size of the image `weights`, with the gaps that align its entries.
    weight_image_bytes: usize,
    /// The size of the code, in a program that has functions.
    #[serde(skip_serializing_if = "Option::is_none")]
    code_bytes: Option<usize>,
    /// How often a run of such a program loads code.
    #[serde(skip_serializing_if = "Option::is_none")]
    code_loads: Option<usize>,
    /// The arithmetic of one run.
    flops: u64,
    /// An estimate of the time of one run, in the unit of the target's `costs`.
    cost: u64,
    /// The sizes that may differ from run to run, if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dimensions: Vec<DimensionEntry>,
    inputs: Vec<PortEntry<'a>>,
    outputs: Vec<PortEntry<'a>>,
    /// What lasts in the arena from one run to the next, under the names of its inputs.
    state: Vec<PortEntry<'a>>,
    memories: Vec<MemoryUse>,
    /// The bytes that a run copies from one memory to another.
    moved_bytes: usize,
    /// The size of each tile's arena.
    tile_bytes: Vec<usize>,
    /// On several tiles, the weights that stay on each.
    #[serde(skip_serializing_if = "Option::is_none")]
    tile_weight_bytes: Option<Vec<usize>>,
    /// The bytes that cross between tiles in a run.
    exchanged_bytes: usize,
    /// What lies in remote memory.
    remote_bytes: usize,
    /// What a run loads from remote memory.
    loaded_bytes: usize,
    /// What a run stores there.
    stored_bytes: usize,
    replicas: usize,
    /// What each replica sends to the others in a run.
    sent_bytes: usize,
    /// In the order that they run.
    steps: Vec<StepEntry<'a>>,
    buffers: Vec<BufferEntry<'a>>,
    /// What lies in the images that `--emit weights` writes.
    weights: Vec<WeightEntry<'a>>,
    decisions: Vec<DecisionEntry<'a>>,
    /// The counts of every rule of the pipeline, by name.
    rules: BTreeMap<&'a str, RuleCounts>,
}

/// A bounded dimension. Every shape and size in the plan is that of its `high` end.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Dimension")]
struct DimensionEntry {
    name: String,
    low: usize,
    high: usize,
    /// If state grows along it, where the emitted C keeps its size as a `u64`, in that state's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<usize>,
}

/// An input, an output or a state, which lies dense and row-major at its offset.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Port")]
struct PortEntry<'a> {
    name: &'a str,
    /// A name from `memories`. It is null if the tensor is spread over tiles.
    memory: Option<String>,
    /// It is null if the tensor is spread over tiles.
    offset: Option<usize>,
    bytes: usize,
    dtype: &'static str,
    shape: &'a [usize],
    /// If some axis is bounded, the extent of each in terms of the dimensions.
    #[serde(skip_serializing_if = "Option::is_none")]
    extents: Option<Vec<String>>,
    /// With `zero_point`, how the caller quantizes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zero_point: Option<i64>,
    /// Whether it is an input that comes by rows, and so has no bytes in any memory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    by_rows: bool,
}

/// Bytes of an arena that some values share.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Buffer")]
struct BufferEntry<'a> {
    name: &'a str,
    /// A name from `memories`. It is null if the buffer is spread over tiles.
    memory: Option<String>,
    /// It is null if the buffer is spread over tiles.
    offset: Option<usize>,
    bytes: usize,
    /// On several tiles, its bytes on each.
    #[serde(skip_serializing_if = "Option::is_none")]
    tiles: Option<Vec<BlockEntry>>,
}

/// The bytes that a buffer has on one tile.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Block")]
struct BlockEntry {
    tile: usize,
    offset: usize,
    bytes: usize,
}

/// A choice that some pass made, or a warning.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Decision")]
struct DecisionEntry<'a> {
    code: &'a str,
    message: &'a str,
    /// The values that it points at.
    values: Vec<&'a Name>,
}

/// The JSON Schema of what [`json`] gives.
pub fn json_schema() -> serde_json::Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<PlanEntry<'_>>().to_value()
}

/// Sizes, memories, steps, buffers, weights and decisions.
pub fn json(compilation: &Compilation<'_>, program: &Program) -> Outcome<String> {
    let oracle = compilation.oracle();
    let graph = &program.plan.graph;
    let costs = &compilation.pipeline().target.costs;

    let mut inputs = Vec::new();
    for (value, node) in graph.arguments() {
        inputs.push(port_entry(compilation, program, &node.name, value)?);
    }
    let mut outputs = Vec::new();
    for output in graph.results() {
        outputs.push(port_entry(compilation, program, &output.name, output.value)?);
    }
    let mut state = Vec::new();
    for State { input, next, .. } in graph.states() {
        state.push(port_entry(compilation, program, &graph[input].name, next)?);
    }

    let live = program.live_bytes();
    let mut steps = Vec::new();
    let places = Places { program, images: Images::of(oracle, &program.plan)? };
    for step in program.steps() {
        steps.push(step_entry(oracle, costs, &places, &step, live[step.value])?);
    }

    let remote = program.remote(oracle)?;
    let code = CodeUse::of(oracle, program)?;
    let has_functions = !code.functions.is_empty();
    let is_tiled = program.tiles > 1;
    let notes = compilation.notes(compilation.pipeline().passes.len());
    let entry = PlanEntry {
        arena_bytes: program.arena_bytes(),
        live_bytes: live_bytes(program),
        workspace_bytes: tuck_kernels::WORKSPACE_BYTES,
        firmware: FirmwareUse::of(oracle, &compilation.pipeline().target, program)?,
        weight_bytes: weight_bytes(program),
        weight_image_bytes: places.images.weights.bytes,
        code_bytes: has_functions.then_some(code.bytes),
        code_loads: has_functions.then_some(code.loads),
        flops: flops(oracle, program)?,
        cost: run_time(oracle, program, costs)?.round() as u64,
        dimensions: dimension_entries(program),
        inputs,
        outputs,
        state,
        memories: memory_uses(&compilation.pipeline().target, program),
        moved_bytes: moves(oracle, program)?.bytes,
        tile_bytes: if is_tiled { program.tile_bytes() } else { vec![program.arena_bytes()] },
        tile_weight_bytes: is_tiled.then(|| tile_weight_bytes(oracle, program)).transpose()?,
        exchanged_bytes: steps.iter().filter_map(|step| step.exchanged_bytes).sum(),
        remote_bytes: remote.bytes,
        loaded_bytes: remote.loaded_bytes,
        stored_bytes: remote.stored_bytes,
        replicas: oracle.library().replicas(),
        sent_bytes: program.sent_bytes(oracle)?,
        steps,
        buffers: program.buffers.iter().map(|buffer| buffer_entry(program, buffer)).collect(),
        weights: places.weights(),
        decisions: notes.map(decision_entry).collect(),
        rules: rule_counts(compilation),
    };
    Ok(style::to_text(&entry)?)
}

fn dimension_entries(program: &Program) -> Vec<DimensionEntry> {
    let stored = program.stored_sizes();
    let entry = |dimension: Dimension| {
        let grown = stored.iter().find(|it| it.dimension == dimension && it.next.is_some());
        let Dimension { name, low, high } = dimension;
        DimensionEntry { name: name.to_string(), low, high, offset: grown.map(|it| it.offset) }
    };
    program.plan.graph.dimensions().into_iter().map(entry).collect()
}

fn port_entry<'a>(
    compilation: &Compilation<'_>,
    program: &'a Program,
    name: &'a str,
    value: Value,
) -> Outcome<PortEntry<'a>> {
    let ty = &program.plan.graph[value].ty;
    let quantization = compilation.model()?.quantized.get::<str>(name);
    // `null` means "spread over tiles", so a port with no bytes in the arena says 0 instead.
    let has_no_buffer = program.buffer_of(value).is_none();
    Ok(PortEntry {
        name,
        memory: program.arena_of(value).map(|arena| program.arena_name(arena)),
        offset: program.address(value).or(has_no_buffer.then_some(0)),
        bytes: ty.bytes(),
        dtype: ty.dtype.name(),
        shape: &ty.shape,
        extents: ty.is_bounded().then(|| ty.extents().iter().map(Extent::to_string).collect()),
        scale: quantization.map(|it| it.scale),
        zero_point: quantization.map(|it| it.zero_point),
        by_rows: program.plan.is_received(value),
    })
}

fn buffer_entry<'a>(program: &'a Program, buffer: &Buffer) -> BufferEntry<'a> {
    let blocks = buffer.blocks.iter().map(|block| BlockEntry {
        tile: block.tile,
        offset: block.offset,
        bytes: block.bytes(),
    });
    BufferEntry {
        name: &program.plan.graph[buffer.owner].name,
        memory: program.arena_of(buffer.owner).map(|arena| program.arena_name(arena)),
        offset: buffer.sole_block().map(|block| block.offset),
        bytes: buffer.bytes(),
        tiles: (program.tiles > 1).then(|| blocks.collect()),
    }
}

fn decision_entry(note: &Diagnostic) -> DecisionEntry<'_> {
    let mut values = Vec::new();
    for label in &note.labels {
        if let Site::Value(name) = &label.site {
            values.push(name);
        }
    }
    DecisionEntry { code: note.code, message: &note.message, values }
}
