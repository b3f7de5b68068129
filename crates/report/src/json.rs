//! The plan as JSON.

use serde::Serialize;
use tuck_driver::{Compilation, Outcome};
use tuck_ir::{Diagnostic, Name, Site, Value, Variant};
use tuck_program::{Block, Buffer, CodeUse, Program, Step};

use crate::figures::{flops, live_bytes, tile_weight_bytes, weight_bytes};

#[derive(Serialize)]
struct Report<'a> {
    arena_bytes: usize,
    live_bytes: usize,
    workspace_bytes: usize,
    weight_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code_loads: Option<usize>,
    flops: u64,
    inputs: Vec<Port<'a>>,
    outputs: Vec<Port<'a>>,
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
    decisions: Vec<Decision<'a>>,
}

#[derive(Serialize)]
struct Port<'a> {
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
struct Decision<'a> {
    code: &'a str,
    message: &'a str,
    values: Vec<&'a Name>,
}

/// Sizes, offsets, steps, buffers and decisions.
pub fn json(compilation: &Compilation<'_>, program: &Program) -> Outcome<String> {
    let (plan, live) = (&program.plan, program.live_bytes());
    let name = |value: Value| &*plan.graph[value].name;
    let quantized = &compilation.model()?.quantized;
    let port = |name, value: Value| {
        let (ty, quantization) = (&plan.graph[value].ty, quantized.get::<str>(name));
        Port {
            name,
            offset: program.address(value).or(program.buffer_of(value).is_none().then_some(0)),
            bytes: ty.bytes(),
            dtype: ty.dtype.name(),
            shape: &ty.shape,
            scale: quantization.map(|it| it.scale),
            zero_point: quantization.map(|it| it.zero_point),
        }
    };
    let (oracle, is_tiled) = (compilation.oracle(), program.tiles > 1);
    let exchanged = program
        .steps()
        .map(|step| program.exchanged_by(oracle, step.value))
        .collect::<Result<Vec<_>, _>>()?;
    let step = |(Step { value, region }, &exchanged): (Step, &usize)| {
        let ops = plan.graph[value].op.names();
        StepEntry {
            op: ops[0],
            ops,
            name: name(value),
            operands: plan.graph[value].operands.iter().map(|&operand| name(operand)).collect(),
            buffer: name(plan[value].buffer),
            in_place: matches!(plan[value].variant, Variant::Over(_)),
            region: region.0.iter().map(|range| [range.start, range.end]).collect(),
            live_bytes: live[value.index()],
            exchanged_bytes: is_tiled.then_some(exchanged),
        }
    };
    let block =
        |block: &Block| BlockEntry { tile: block.tile, offset: block.offset, bytes: block.bytes() };
    let buffer = |buffer: &Buffer| BufferEntry {
        name: name(buffer.owner),
        offset: buffer.sole_block().map(|block| block.offset),
        bytes: buffer.bytes(),
        tiles: is_tiled.then(|| buffer.blocks.iter().map(block).collect()),
    };
    let remote = program.remote(compilation.oracle())?;
    let code =
        Some(CodeUse::of(compilation.oracle(), program)?).filter(|code| !code.functions.is_empty());
    let report = Report {
        arena_bytes: program.arena_bytes(),
        live_bytes: live_bytes(program),
        workspace_bytes: tuck_kernels::WORKSPACE_BYTES,
        weight_bytes: weight_bytes(program),
        code_bytes: code.as_ref().map(|code| code.bytes),
        code_loads: code.map(|code| code.loads),
        flops: flops(compilation.oracle(), program)?,
        inputs: plan.graph.inputs().map(|(value, node)| port(&node.name, value)).collect(),
        outputs: plan.graph.results().map(|output| port(&output.name, output.value)).collect(),
        tile_bytes: program.tile_bytes(),
        tile_weight_bytes: is_tiled.then(|| tile_weight_bytes(oracle, program)).transpose()?,
        exchanged_bytes: exchanged.iter().sum(),
        replicas: oracle.library().replicas(),
        sent_bytes: program.sent_bytes(oracle)?,
        steps: program.steps().zip(&exchanged).map(step).collect(),
        remote_bytes: remote.bytes,
        loaded_bytes: remote.loaded_bytes,
        stored_bytes: remote.stored_bytes,
        buffers: program.buffers.iter().map(buffer).collect(),
        decisions: compilation.notes(compilation.pipeline().passes.len()).map(decision).collect(),
    };
    Ok(serde_json::to_string_pretty(&report).map_err(Diagnostic::bug)? + "\n")
}

fn decision(note: &Diagnostic) -> Decision<'_> {
    let values = note
        .labels
        .iter()
        .filter_map(|label| if let Site::Value(name) = &label.site { Some(name) } else { None });
    Decision { code: note.code, message: &note.message, values: values.collect() }
}
