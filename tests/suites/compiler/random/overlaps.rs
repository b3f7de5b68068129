//! Chains of layers that are large enough for their results to overlap their operands.
//!
//! Each graph goes through C, and through the executor in bands of both widths. Then each overlap is
//! pushed further, one element at a time: the checker must refuse just where a simulation of the
//! bands finds a read of an overwritten byte.

use std::collections::HashSet;

use tuck_ir::{DType, Region, SweepDirection, Value, listed};
use tuck_ops::Oracle;
use tuck_program::{Program, check};
use tuck_run::BlockOrder;

use super::draft::{Draft, Recipe, Variable};
use super::{for_each_graph, well_scaled};
use crate::support::with_program_under;

const LAYERS: [Recipe; 9] =
    [conv, conv, depthwise, pool, resize, conv_transpose, matmul, integer_conv, residual];

fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 12_000);
    let mut shape = vec![draft.rng.usize(1..=2), draft.rng.usize(3..=6)];
    shape.extend(if draft.one_in(5) { draft.sizes(1, 150, 250) } else { draft.sizes(2, 12, 20) });
    let mut last = draft.input(DType::F32, &shape);
    for _ in 0..draft.rng.usize(1..=5) {
        let layer = draft.rng.choice(LAYERS).unwrap();
        last = layer(&mut draft, &last).unwrap_or(last);
    }
    draft.finish(&[last])
}

/// A window's extents, and its other attributes.
fn window(draft: &mut Draft<'_>, x: &Variable) -> (Vec<usize>, String) {
    let rank = x.ty.rank() - 2;
    let taps = draft.sizes(rank, 1, 3);
    let [strides, dilations] = [(); 2].map(|()| {
        let most = if draft.one_in(3) { 2 } else { 1 };
        draft.sizes(rank, 1, most)
    });
    let pads: Vec<usize> = (0..2 * rank).map(|at| draft.rng.usize(..taps[at % rank])).collect();
    (taps, format!("strides={strides:?}, dilations={dilations:?}, pads={pads:?}"))
}

fn grouped_conv(
    draft: &mut Draft<'_>,
    x: &Variable,
    group: usize,
    each: usize,
) -> Option<Variable> {
    let (taps, window) = window(draft, x);
    let w = draft.weight(DType::F32, &[&[group * each, x.ty.shape[1] / group], &taps[..]].concat());
    let bias = draft.weight(DType::F32, &[group * each]);
    draft.line(format!("relu(conv({x}, {w}, {bias}, group={group}, {window}))"))
}

fn conv(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let channels = draft.rng.usize(2..=10);
    grouped_conv(draft, x, 1, channels)
}

fn depthwise(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let multiplier = draft.rng.usize(1..=2);
    grouped_conv(draft, x, x.ty.shape[1], multiplier)
}

fn conv_transpose(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let (taps, window) = window(draft, x);
    let channels = draft.rng.usize(2..=6);
    let w = draft.weight(DType::F32, &[&[x.ty.shape[1], channels], &taps[..]].concat());
    draft.line(format!("conv_transpose({x}, {w}, {window})"))
}

fn pool(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let (taps, window) = window(draft, x);
    let operands = format!("{x}, kernel_shape={taps:?}, {window}");
    let line = if draft.rng.bool() {
        format!("max_pool({operands})")
    } else {
        format!("average_pool({operands}, count_include_pad={})", draft.rng.bool())
    };
    draft.line(line)
}

fn resize(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut sizes = x.ty.shape.to_vec();
    for size in &mut sizes[2..] {
        *size = draft.rng.usize(size.div_ceil(2)..=2 * *size);
    }
    let mode = draft.word("nearest linear cubic");
    draft.line(format!("resize({x}, sizes={sizes:?}, mode='{mode}')"))
}

fn matmul(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let columns = draft.rng.usize(8..=30);
    let w = draft.weight(DType::F32, &[*x.ty.shape.last()?, columns]);
    draft.line(format!("tanh(matmul({x}, {w}))"))
}

/// It reads a quarter of the bytes that it writes. Its operand is a comparison of a fresh input, so
/// that no rounding can change it.
fn integer_conv(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    if !x.name.starts_with('x') {
        return None;
    }
    let bytes = draft.line(format!("cast(greater({x}, 0.0), to=i8)"))?;
    let (taps, window) = window(draft, x);
    let channels = draft.rng.usize(4..=10);
    let w = draft.weight(DType::I8, &[&[channels, x.ty.shape[1]], &taps[..]].concat());
    let zeros = listed((0..=channels).map(|_| draft.rng.i8(-3..=3)));
    let sums = format!("conv({bytes}, {w}, {window}, zero_points=[{zeros}])");
    draft.line(format!("mul(cast({sums}, to=f32), 0.01)"))
}

/// One or two convs whose last adds the value that the first reads.
fn residual(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let spatial = x.ty.rank() - 2;
    let pads = vec![1; 2 * spatial];
    let mut last = x.clone();
    for _ in 0..draft.rng.usize(1..=2) {
        let w = draft.weight(DType::F32, &[vec![x.ty.shape[1]; 2], vec![3; spatial]].concat());
        last = draft.line(format!("conv({last}, {w}, pads={pads:?})"))?;
    }
    draft.line(format!("add({last}, {x})"))
}

fn overlapping_steps(program: &Program) -> Vec<Value> {
    program.plan.graph.values().filter(|&step| program.overlapped_bytes(step).is_some()).collect()
}

#[test]
fn overlapping_layers_compute_what_the_evaluator_does() {
    let mut tried = 0;
    let mut directions = Vec::new();
    for_each_graph(40, graph, well_scaled, |trial, rng| {
        trial.is_in_c = true;
        trial.block_order = BlockOrder::Fastest;
        let program = trial.pipeline("default", None);
        trial.is_in_c = false;
        trial.block_order = BlockOrder::Shuffled(rng.u64(..));
        trial.custom("passes: [inline, fuse, inplace, lower, pack: { align: 4 }]".into());
        if rng.u8(..4) == 0 {
            trial.pipeline("smallest", None);
        }

        tried += 1;
        let sweeps = program.plan.storage.iter().filter_map(|it| it.variant.ordered_sweep());
        directions.extend(sweeps.map(|sweep| sweep.direction));
    });
    let forward = directions.iter().filter(|&&it| it == SweepDirection::Forward).count();
    let backward = directions.len() - forward;
    assert!(tried < 40 || forward.min(backward) >= 5, "{forward} forward and {backward} backward");
}

/// Every byte of the arena that a region of a value has.
fn bytes_of(program: &Program, value: Value, region: &Region) -> Vec<isize> {
    let view = program.plan[value].view.region(region);
    let mut elements = vec![view.offset()];
    for &(extent, stride) in view.axes() {
        let along = |first: isize| (0..extent as isize).map(move |index| first + index * stride);
        elements = elements.into_iter().flat_map(along).collect();
    }
    let start = program.buffer_of(value).unwrap().blocks[0].offset as isize;
    let width = program.plan.graph[value].ty.dtype.bytes() as isize;
    elements.into_iter().flat_map(|at| start + at * width..start + (at + 1) * width).collect()
}

/// Whether some band of a step reads a byte that it, or an earlier one, writes.
fn reads_overwritten_byte(oracle: &dyn Oracle, program: &Program, step: Value) -> bool {
    let variant = &program.plan[step].variant;
    let operand = program.plan.graph[step].operands[variant.operand()];
    let meaning = oracle.meaning(&program.plan.graph, step).unwrap();
    let mut written = HashSet::new();
    meaning.bands(oracle, variant.ordered_sweep().unwrap()).unwrap().iter().any(|band| {
        written.extend(bytes_of(program, step, &band.region));
        let read = band.reads.iter().find(|read| read.operand == variant.operand()).unwrap();
        bytes_of(program, operand, &read.region).iter().any(|byte| written.contains(byte))
    })
}

/// The program in which only one step overlaps its operand, and by `further` bytes more than it did.
fn with_one_overlap(program: &Program, step: Value, further: usize) -> Program {
    let plan = &program.plan;
    let variant = &plan[step].variant;
    let operand = plan[plan.graph[step].operands[variant.operand()]].buffer;
    let is_forward = variant.ordered_sweep().unwrap().direction == SweepDirection::Forward;
    let (lower, upper) =
        if is_forward { (plan[step].buffer, operand) } else { (operand, plan[step].buffer) };

    let mut moved = program.clone();
    let room = (2 * program.arena_bytes()).next_multiple_of(64);
    for (position, buffer) in moved.buffers.iter_mut().enumerate() {
        buffer.blocks[0].offset += match buffer.owner {
            owner if owner == lower => further,
            owner if owner == upper => 0,
            _ => room * (position + 1),
        };
    }
    moved
}

#[test]
fn the_checker_refuses_an_overlap_from_the_first_element_too_many() {
    let mut tried = 0;
    let mut refused = 0;
    let mut tight = 0;
    for_each_graph(30, graph, well_scaled, |trial, _| {
        tried += 1;
        let pipeline = "passes: [inline, fuse, inplace, lower, pack: { align: 4 }]";
        with_program_under(&trial.graph.to_string(), pipeline, |oracle, program| {
            for step in overlapping_steps(&program) {
                let moved = |elements: usize| with_one_overlap(&program, step, 4 * elements);
                let is_unsafe = |elements| reads_overwritten_byte(oracle, &moved(elements), step);
                assert!(!is_unsafe(0));
                // Where the packer has used all of the lead, one element more is too many.
                let Some(first_unsafe) = [1, 16, 256].into_iter().find(|&it| is_unsafe(it)) else {
                    continue;
                };
                tight += usize::from(first_unsafe == 1);
                refused += 1;
                check(oracle, &moved(0), &[]).unwrap();
                let fault = check(oracle, &moved(first_unsafe), &[]).unwrap_err();
                assert!(fault.message.contains("by too much"), "{}", fault.message);
            }
        });
    });
    assert!(tried < 30 || tight >= 10, "{refused} were refused, {tight} at the first element");
}
