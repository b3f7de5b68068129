//! The plan as JSON.
//!
//! Each struct here is one object of the output, and its fields are the keys, in order. Names are
//! always whole.

use serde::Serialize;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Name, Region, Site, Value};
use tuck_program::{Buffer, CodeUse, Program, Step};

use crate::figures::{flops, is_in_place, live_bytes, tile_weight_bytes, weight_bytes};

#[derive(Serialize)]
struct PlanEntry<'a> {
    arena_bytes: usize,
    live_bytes: usize,
    workspace_bytes: usize,
    weight_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_loads: Option<usize>,
    flops: u64,
    inputs: Vec<PortEntry<'a>>,
    outputs: Vec<PortEntry<'a>>,
    tile_bytes: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tile_weight_bytes: Option<Vec<usize>>,
    exchanged_bytes: usize,
    remote_bytes: usize,
    loaded_bytes: usize,
    stored_bytes: usize,
    replicas: usize,
    sent_bytes: usize,
    steps: Vec<StepEntry<'a>>,
    buffers: Vec<BufferEntry<'a>>,
    decisions: Vec<DecisionEntry<'a>>,
}

#[derive(Serialize)]
struct PortEntry<'a> {
    name: &'a str,
    /// It has none if it is spread over tiles.
    offset: Option<usize>,
    bytes: usize,
    dtype: &'static str,
    shape: &'a [usize],
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zero_point: Option<i64>,
}

#[derive(Serialize)]
struct StepEntry<'a> {
    /// The first of the ops that the step runs. `ops` has them all.
    op: &'a str,
    ops: Vec<&'a str>,
    name: &'a str,
    operands: Vec<&'a str>,
    buffer: &'a str,
    in_place: bool,
    region: Vec<[usize; 2]>,
    live_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    exchanged_bytes: Option<usize>,
}

#[derive(Serialize)]
struct BufferEntry<'a> {
    name: &'a str,
    /// It has none if it is spread over tiles.
    offset: Option<usize>,
    bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    tiles: Option<Vec<BlockEntry>>,
}

#[derive(Serialize)]
struct BlockEntry {
    tile: usize,
    offset: usize,
    bytes: usize,
}

#[derive(Serialize)]
struct DecisionEntry<'a> {
    code: &'a str,
    message: &'a str,
    values: Vec<&'a Name>,
}

/// Sizes, offsets, steps, buffers and decisions.
pub fn json(compilation: &Compilation<'_>, program: &Program) -> Outcome<String> {
    let oracle = compilation.oracle();
    let graph = &program.plan.graph;

    let mut inputs = Vec::new();
    for (value, node) in graph.inputs() {
        inputs.push(port_entry(compilation, program, &node.name, value)?);
    }
    let mut outputs = Vec::new();
    for output in graph.results() {
        outputs.push(port_entry(compilation, program, &output.name, output.value)?);
    }

    let live = program.live_bytes();
    let mut steps = Vec::new();
    let mut exchanged_bytes = 0;
    for step in program.steps() {
        let exchanged = program.exchanged_by(oracle, step.value)?;
        exchanged_bytes += exchanged;
        steps.push(step_entry(program, &step, live[step.value], exchanged));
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
        weight_bytes: weight_bytes(program),
        code_bytes: has_functions.then_some(code.bytes),
        code_loads: has_functions.then_some(code.loads),
        flops: flops(oracle, program)?,
        inputs,
        outputs,
        tile_bytes: program.tile_bytes(),
        tile_weight_bytes: is_tiled.then(|| tile_weight_bytes(oracle, program)).transpose()?,
        exchanged_bytes,
        remote_bytes: remote.bytes,
        loaded_bytes: remote.loaded_bytes,
        stored_bytes: remote.stored_bytes,
        replicas: oracle.library().replicas(),
        sent_bytes: program.sent_bytes(oracle)?,
        steps,
        buffers: program.buffers.iter().map(|buffer| buffer_entry(program, buffer)).collect(),
        decisions: notes.map(decision_entry).collect(),
    };
    Ok(serde_json::to_string_pretty(&entry).map_err(Diagnostic::bug)? + "\n")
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
        offset: program.address(value).or(has_no_buffer.then_some(0)),
        bytes: ty.bytes(),
        dtype: ty.dtype.name(),
        shape: &ty.shape,
        scale: quantization.map(|it| it.scale),
        zero_point: quantization.map(|it| it.zero_point),
    })
}

fn step_entry<'a>(
    program: &'a Program,
    step: &Step,
    live_bytes: usize,
    exchanged_bytes: usize,
) -> StepEntry<'a> {
    let plan = &program.plan;
    let node = &plan.graph[step.value];
    let ops = node.op.names();
    let Region(ranges) = &step.region;
    StepEntry {
        op: ops[0],
        ops,
        name: &node.name,
        operands: node.operands.iter().map(|&operand| &*plan.graph[operand].name).collect(),
        buffer: &plan.graph[plan[step.value].buffer].name,
        in_place: is_in_place(program, step.value),
        region: ranges.iter().map(|range| [range.start, range.end]).collect(),
        live_bytes,
        exchanged_bytes: (program.tiles > 1).then_some(exchanged_bytes),
    }
}

fn buffer_entry<'a>(program: &'a Program, buffer: &Buffer) -> BufferEntry<'a> {
    let blocks = buffer.blocks.iter().map(|block| BlockEntry {
        tile: block.tile,
        offset: block.offset,
        bytes: block.bytes(),
    });
    BufferEntry {
        name: &program.plan.graph[buffer.owner].name,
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
