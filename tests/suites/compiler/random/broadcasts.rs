//! Graphs whose axes mostly have one extent, with operands that are broadcast along some of them.
//!
//! A row and a column then have as many elements, which is what tempts a planner to write one over
//! the other. Some graphs are larger than a kernel's blocks, so that any order shows that.

use tuck_ir::DType;
use tuck_ops::Oracle;

use super::draft::{Draft, Variable, Weighted, repeat_by_weight};
use super::views;

const RECIPES: [Weighted; 9] = [
    Weighted { weight: 5, recipe: reduce_with_broadcast },
    Weighted { weight: 3, recipe: combine_with_broadcast },
    Weighted { weight: 2, recipe: normalise },
    Weighted { weight: 3, recipe: write_part_of_broadcast },
    Weighted { weight: 2, recipe: views::unary },
    Weighted { weight: 1, recipe: views::transpose },
    Weighted { weight: 1, recipe: views::reshape },
    Weighted { weight: 1, recipe: views::concat },
    Weighted { weight: 1, recipe: views::slice },
];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 40_000);
    let dtype = draft.rng.choice([DType::F32, DType::F32, DType::F64, DType::I32]).unwrap();
    let shape = match seed % 20 {
        // These exceed a formula's registers, the longest row that it holds whole, and the tile of
        // one thread.
        1 => vec![47, 47],
        7 => vec![2, 8200],
        13 => vec![183, 183],
        _ => {
            let extent = draft.rng.usize(2..=5);
            let rank = draft.rng.usize(2..=3);
            vec![extent; rank]
        }
    };
    let input = draft.input(dtype, &shape);
    let recipes = repeat_by_weight(&RECIPES);
    let most_recipes = if input.ty.elements() > 1000 { 3 } else { 8 };
    let mut latest = input.clone();
    for _ in 0..draft.rng.usize(1..=most_recipes) {
        let operand = if draft.rng.bool() { &latest } else { &input };
        let recipe = draft.rng.choice(&recipes).unwrap();
        latest = recipe(&mut draft, operand).unwrap_or(latest);
    }
    let mut outputs = draft.unread();
    outputs.push(latest);
    draft.finish(&outputs)
}

/// A value that broadcasts against `x`, and that a step is free to write over.
fn narrower(draft: &mut Draft<'_>, x: &Variable) -> Variable {
    let mut shape = x.ty.shape.to_vec();
    if let Some(axis) = draft.rng.choice(0..shape.len()) {
        shape[axis] = 1;
    }
    if shape.first() == Some(&1) && draft.rng.bool() {
        shape.remove(0);
    }
    match draft.find(|other| other.ty == x.ty.with_shape(shape.clone())) {
        Some(found) if draft.one_in(3) => found,
        _ => draft.input(x.ty.dtype, &shape),
    }
}

fn combine_with_broadcast(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut pair = [x.clone(), narrower(draft, x)];
    draft.rng.shuffle(&mut pair);
    let [a, b] = pair;
    let op = draft.word("add sub sub max");
    draft.line(format!("{op}({a}, {b})"))
}

fn reduce(draft: &mut Draft<'_>, x: &Variable, keepdims: bool) -> Option<Variable> {
    let axis = draft.rng.choice(0..x.ty.rank())?;
    if x.ty.elements() == 0 {
        return None;
    }
    let by = draft.word("sum sum max");
    draft.line(format!("reduce_{by}({x}, axes=[{axis}], keepdims={keepdims})"))
}

fn reduce_with_broadcast(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let combined = combine_with_broadcast(draft, x)?;
    let keepdims = !draft.one_in(3);
    let reduced = reduce(draft, &combined, keepdims)?;
    if draft.rng.bool() {
        return Some(reduced);
    }
    let offset = draft.input(x.ty.dtype, &reduced.ty.shape);
    draft.line(format!("sub({reduced}, {offset})"))
}

/// A kernel that reads each row twice, as a softmax does.
fn normalise(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let combined = combine_with_broadcast(draft, x)?;
    let reduced = reduce(draft, &combined, true)?;
    draft.line(format!("sub({combined}, {reduced})"))
}

/// The parts of a broadcast are the same bytes, so a write to one would reach the other.
fn write_part_of_broadcast(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let shape = [&[2], &x.ty.shape[..]].concat();
    let twice = draft.line(format!("expand({x}, shape={shape:?})"))?;
    let parts = draft.results(2, &format!("split({twice}, axis=0, num_outputs=2)"))?;
    let part = draft.rng.choice(&parts)?;
    let changed = draft.line(format!("add({part}, 1)"))?;
    if draft.rng.bool() {
        return Some(changed);
    }
    let rest = draft.weight(x.ty.dtype, &changed.ty.shape);
    draft.line(format!("concat({changed}, {rest}, axis=0)"))
}
