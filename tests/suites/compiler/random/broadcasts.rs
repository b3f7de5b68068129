//! Graphs whose axes mostly have one extent, with operands that are broadcast along some of them.
//!
//! A row and a column then have as many elements, which is what tempts a planner to write one over
//! the other. Some graphs are larger than a kernel's blocks, so that any order shows that.

use tuck_ir::DType;
use tuck_ops::Oracle;

use super::draft::{Draft, Known};
use super::views::{self, Move};

const MOVES: [(usize, Move); 9] = [
    (5, reduce_with_broadcast),
    (3, combine_with_broadcast),
    (2, normalise),
    (3, write_part_of_broadcast),
    (2, views::unary),
    (1, views::transpose),
    (1, views::reshape),
    (1, views::concat),
    (1, views::slice),
];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 40_000);
    let dtype = draft.rng.choice([DType::F32, DType::F32, DType::F64, DType::I32]).unwrap();
    let shape = match seed % 20 {
        // Past a formula's registers, a row that they can hold whole, and a thread's tile.
        1 => vec![47, 47],
        7 => vec![2, 8200],
        13 => vec![183, 183],
        _ => vec![draft.rng.usize(2..=5); draft.rng.usize(2..=3)],
    };
    let input = draft.input(dtype, &shape);
    let moves: Vec<_> = MOVES.iter().flat_map(|&(weight, step)| vec![step; weight]).collect();
    let most_moves = if input.ty.elements() > 1000 { 3 } else { 8 };
    let mut latest = input.clone();
    for _ in 0..draft.rng.usize(1..=most_moves) {
        let operand = if draft.rng.bool() { &latest } else { &input };
        latest = draft.rng.choice(&moves).unwrap()(&mut draft, operand).unwrap_or(latest);
    }
    let mut outputs = draft.unread();
    outputs.push(latest);
    draft.finish(&outputs)
}

/// A value that broadcasts against `x`, and that a step is free to write over.
fn narrower(d: &mut Draft<'_>, x: &Known) -> Known {
    let mut shape = x.ty.shape.to_vec();
    if let Some(axis) = d.rng.choice(0..shape.len()) {
        shape[axis] = 1;
    }
    if shape.first() == Some(&1) && d.rng.bool() {
        shape.remove(0);
    }
    let found = d.find(|other| other.ty == x.ty.with_shape(shape.clone())).filter(|_| d.one_in(3));
    found.unwrap_or_else(|| d.input(x.ty.dtype, &shape))
}

fn combine_with_broadcast(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let mut pair = [x.clone(), narrower(d, x)];
    d.rng.shuffle(&mut pair);
    let [a, b] = pair;
    let op = d.word("add sub sub max");
    d.line(format!("{op}({a}, {b})"))
}

fn reduce(d: &mut Draft<'_>, x: &Known, keepdims: bool) -> Option<Known> {
    let axis = d.rng.choice(0..x.ty.rank()).filter(|_| x.ty.elements() > 0)?;
    let by = d.word("sum sum max");
    d.line(format!("reduce_{by}({x}, axes=[{axis}], keepdims={keepdims})"))
}

fn reduce_with_broadcast(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let combined = combine_with_broadcast(d, x)?;
    let keepdims = !d.one_in(3);
    let reduced = reduce(d, &combined, keepdims)?;
    if d.rng.bool() {
        return Some(reduced);
    }
    let offset = d.input(x.ty.dtype, &reduced.ty.shape);
    d.line(format!("sub({reduced}, {offset})"))
}

/// A kernel that reads each row twice, as a softmax does.
fn normalise(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let combined = combine_with_broadcast(d, x)?;
    let reduced = reduce(d, &combined, true)?;
    d.line(format!("sub({combined}, {reduced})"))
}

/// The parts of a broadcast are the same bytes, so a write to one would reach the other.
fn write_part_of_broadcast(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let shape = [&[2], &x.ty.shape[..]].concat();
    let twice = d.line(format!("expand({x}, shape={shape:?})"))?;
    let parts = d.results(2, &format!("split({twice}, axis=0, num_outputs=2)"))?;
    let part = d.rng.choice(&parts)?;
    let changed = d.line(format!("add({part}, 1)"))?;
    if d.rng.bool() {
        return Some(changed);
    }
    let rest = d.weight(x.ty.dtype, &changed.ty.shape);
    d.line(format!("concat({changed}, {rest}, axis=0)"))
}
