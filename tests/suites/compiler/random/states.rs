//! Streaming graphs: several inputs of one type, and outputs that may be their next values.

use tuck_ir::DType;
use tuck_ops::Oracle;

use super::draft::{Draft, Variable};

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 1000);
    // Only some of these sizes are whole multiples of an alignment.
    let extent = draft.rng.choice([3, 4, 8]).unwrap();
    for _ in 0..draft.rng.usize(1..=3) {
        draft.input(DType::I32, &[extent, extent]);
    }
    draft.input(DType::I32, &[1, extent]);
    for _ in 0..draft.rng.usize(1..8) {
        step(&mut draft, extent);
    }
    let mut outputs = draft.unread();
    outputs.extend(draft.find(|_| true));
    draft.rng.shuffle(&mut outputs);
    let returned = outputs.iter().enumerate().map(|(at, output)| format!("{output} as y{at}"));
    draft.returning(returned)
}

/// Adds a line that reads the states, which are square, and perhaps a frame, which is one row.
fn step(draft: &mut Draft<'_>, extent: usize) -> Option<Variable> {
    let is_state = |value: &Variable| *value.ty.shape == [extent, extent];
    let a = draft.find(is_state)?;
    let b = draft.find(is_state)?;
    let frame = draft.find(|value| *value.ty.shape == [1, extent])?;
    let expression = match draft.rng.u8(..8) {
        0 => format!("neg({a})"),
        1 => format!("sub({a}, {b})"),
        2 => format!("add({a}, {frame})"),
        3 => format!("matmul(matmul({a}, transpose({frame})), {frame})"),
        // A window that slides over its input.
        4 => format!("slice(concat({a}, {frame}, axis=0), starts=[1], ends=[99])"),
        5 => format!("slice({a}, starts=[-1], ends=[99])"),
        6 => format!("reshape({a}, shape=[-1])"),
        _ => {
            let both = format!("neg(concat({a}, {b}, axis=0))");
            return draft.results(2, &format!("split({both}, axis=0, num_outputs=2)"))?.pop();
        }
    };
    draft.line(expression)
}
