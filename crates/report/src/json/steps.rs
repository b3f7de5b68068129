//! Each step: its op and attributes, and the tensors that it reads and writes.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value as Json};
use tuck_config::Costs;
use tuck_ir::{Attr, Graph, Op, OpKind, Region, Scalar, SweepDirection, Value, Variant};
use tuck_ops::{Checked, Meaning, Oracle};
use tuck_passes::step_time;
use tuck_program::Step;

use super::tensors::{Access, Places, TensorEntry};
use crate::figures::is_in_place;

/// A step of the run.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Step")]
pub(super) struct StepEntry<'a> {
    /// The first of `ops`.
    op: &'a str,
    /// The ops that the step runs, in order.
    ops: Vec<&'a str>,
    /// The name of its result.
    name: &'a str,
    /// The attributes of `op` by name, with the defaults. A piece has its own, such as its pads.
    attributes: Map<String, Json>,
    /// How a fused step or a piece computes its result, which is that of the last entry.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    body: Vec<BodyEntry>,
    /// The names in `reads`.
    operands: Vec<&'a str>,
    reads: Vec<TensorEntry<'a>>,
    writes: TensorEntry<'a>,
    /// The working space of a kernel that declares some.
    #[serde(skip_serializing_if = "Option::is_none")]
    scratch: Option<TensorEntry<'a>>,
    /// The buffer that its result lies in.
    buffer: &'a str,
    /// Whether it writes over an operand.
    in_place: bool,
    /// The order that it must work in, if its result lies over a part of an operand.
    #[serde(skip_serializing_if = "Option::is_none")]
    overlap: Option<OverlapEntry>,
    /// The part of its op's result that it computes, as a start and an end for each axis. One more
    /// pair is the part of a sum that it adds.
    region: Vec<[usize; 2]>,
    /// The bytes that are alive while it runs.
    live_bytes: usize,
    /// An estimate of its time, in the unit of the target's `costs`.
    cost: u64,
    /// On several tiles, the bytes that it fetches from other tiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) exchanged_bytes: Option<usize>,
}

/// How a step keeps behind what it has yet to read. It computes its result in bands, one after
/// another, and may work in any order within a band.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Overlap")]
struct OverlapEntry {
    /// The entry of `reads` that the result overlaps.
    operand: usize,
    /// The result starts at least this many bytes before that operand, or ends as far after it.
    lead: usize,
    /// The axis of the result that is cut into bands.
    axis: usize,
    /// How many indices of that axis a band has. The last may have fewer.
    band: usize,
    /// Whether the bands run from the last to the first.
    backward: bool,
}

impl OverlapEntry {
    fn of(variant: &Variant) -> Option<Self> {
        let &Variant::Overlaps { operand, lead, sweep } = variant else { return None };
        let backward = sweep.direction == SweepDirection::Backward;
        let entry = Self { operand, lead, axis: sweep.axis, band: sweep.band, backward };
        sweep.is_ordered().then_some(entry)
    }
}

/// One op within a step.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BodyOp")]
struct BodyEntry {
    op: String,
    attributes: Map<String, Json>,
    operands: Vec<BodyOperand>,
    dtype: &'static str,
    shape: Vec<usize>,
}

/// What an op within a step reads.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BodyOperand {
    /// This entry of the step's `reads`.
    Read(usize),
    /// The result of this earlier entry of its `body`.
    Body(usize),
    /// A constant, with its elements in row-major order.
    Constant { dtype: &'static str, shape: Vec<usize>, elements: Vec<Json> },
}

pub(super) fn step_entry<'a>(
    oracle: &dyn Oracle,
    costs: &Costs,
    places: &Places<'a>,
    step: &Step,
    live_bytes: usize,
) -> Checked<StepEntry<'a>> {
    let program = places.program;
    let plan = &program.plan;
    let node = &plan.graph[step.value];
    let meaning = oracle.meaning(&plan.graph, step.value)?;

    let access = |is_transfer| if is_transfer { Access::Transfer } else { Access::Direct };
    let read = |(position, &operand): (usize, &Value)| {
        places.tensor(operand, access(meaning.fetches(position)))
    };
    let ops = node.op.names();
    let Region(ranges) = &step.region;
    let body = body_entries(&meaning);
    let exchanged_bytes = program.exchanged_by(oracle, step.value)?;
    Ok(StepEntry {
        op: ops[0],
        name: &node.name,
        attributes: match body.iter().find(|entry| entry.op == ops[0]) {
            Some(entry) => entry.attributes.clone(),
            None => attributes(first_op(&node.op)),
        },
        ops,
        body,
        operands: node.operands.iter().map(|&operand| &*plan.graph[operand].name).collect(),
        reads: node.operands.iter().enumerate().map(read).collect(),
        writes: places.tensor(step.value, access(meaning.spills())),
        scratch: plan.scratch(step.value).map(|it| places.tensor(it, Access::Direct)),
        buffer: &plan.graph[plan[step.value].buffer].name,
        in_place: is_in_place(program, step.value),
        overlap: OverlapEntry::of(&plan[step.value].variant),
        region: ranges.iter().map(|range| [range.start, range.end]).collect(),
        live_bytes,
        cost: step_time(&meaning, costs).round() as u64,
        exchanged_bytes: (program.tiles > 1).then_some(exchanged_bytes),
    })
}

/// The op that a fused op or a piece starts with, or else the op itself.
fn first_op(op: &Op) -> &Op {
    match op.kind() {
        OpKind::Fused(body) => body.steps().first().map_or(op, |step| first_op(&step.op)),
        OpKind::Piece(piece) => first_op(&piece.whole.op),
        _ => op,
    }
}

/// A named op says all that there is to say, so only the other kinds have entries.
fn body_entries(meaning: &Meaning) -> Vec<BodyEntry> {
    if !matches!(meaning.op.kind(), OpKind::Fused(_) | OpKind::Piece(_)) {
        return Vec::new();
    }
    let call = meaning.target_kernel.as_ref().map(|kernel| kernel.call.clone());
    let lone_op = call.or(meaning.primitive().map(|primitive| primitive.op()));
    let Some(op) = lone_op else { return meaning.body().map(graph_entries).unwrap_or_default() };
    vec![BodyEntry {
        op: op.label(),
        attributes: attributes(&op),
        operands: (0..meaning.operands.len()).map(BodyOperand::Read).collect(),
        dtype: meaning.result.dtype.name(),
        shape: meaning.result.shape.to_vec(),
    }]
}

fn graph_entries(body: &Graph) -> Vec<BodyEntry> {
    let mut entries = Vec::new();
    let mut operands: Vec<BodyOperand> = Vec::new();
    for (value, node) in body.iter() {
        let dtype = node.ty.dtype.name();
        let shape = node.ty.shape.to_vec();
        let operand = if node.op.is_parameter() {
            BodyOperand::Read(value.index())
        } else if let Some(tensor) = node.op.constant() {
            BodyOperand::Constant { dtype, shape, elements: tensor.iter().map(scalar).collect() }
        } else {
            entries.push(BodyEntry {
                op: node.op.label(),
                attributes: attributes(&node.op),
                operands: node.operands.iter().map(|it| operands[it.index()].clone()).collect(),
                dtype,
                shape,
            });
            BodyOperand::Body(entries.len() - 1)
        };
        operands.push(operand);
    }
    entries
}

fn attributes(op: &Op) -> Map<String, Json> {
    op.attributes().iter().map(|it| (it.name.to_string(), attribute(&it.value))).collect()
}

fn attribute(value: &Attr) -> Json {
    match value {
        Attr::Scalar(number) => scalar(*number),
        Attr::Text(text) => (**text).into(),
        Attr::DType(dtype) => dtype.name().into(),
        Attr::Extent(extent) => extent.to_string().into(),
        Attr::List(items) => items.iter().map(attribute).collect(),
    }
}

/// JSON has no infinities and no NaN, so those are the strings `inf`, `-inf` and `nan`.
fn scalar(value: Scalar) -> Json {
    let number = match value {
        Scalar::Bool(truth) => return truth.into(),
        Scalar::Int(integer) => serde_json::Number::from_i128(integer),
        Scalar::Float(float) => serde_json::Number::from_f64(float),
    };
    number.map_or_else(|| value.to_string().into(), Json::Number)
}
