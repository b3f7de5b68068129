//! Small graphs that are heavy in views and shared values, where aliasing goes wrong if it can.
//!
//! Their arithmetic takes whole numbers to whole numbers, so no cast or comparison hangs on
//! rounding.

use tuck_ir::{DType, listed};
use tuck_ops::Oracle;

use super::draft::{Draft, Known};

pub(super) type Move = fn(&mut Draft<'_>, &Known) -> Option<Known>;

const MOVES: [(usize, Move); 13] = [
    (3, reshape),
    (3, transpose),
    (4, slice),
    (1, expand),
    (4, concat),
    (2, pad),
    (2, split),
    (4, unary),
    (6, binary),
    (1, cast),
    (2, indexing),
    (1, reduction),
    (1, matmul),
];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 3000);
    let dtype =
        draft.rng.choice([DType::F32, DType::F32, DType::F32, DType::F64, DType::I32]).unwrap();
    let (rank, extent) = (draft.rng.usize(1..=4), draft.rng.usize(2..=6));
    // Equal extents let a value meet its own transpose.
    let shape = if draft.rng.bool() { vec![extent; rank] } else { draft.sizes(rank, 1, 6) };
    draft.input(dtype, &shape);
    let moves: Vec<_> = MOVES.iter().flat_map(|&(weight, step)| vec![step; weight]).collect();
    for _ in 0..draft.rng.usize(2..28) {
        let reach = if draft.one_in(3) { draft.values.len() } else { draft.values.len().min(2) };
        let operand = draft.values[draft.values.len() - 1 - draft.rng.usize(..reach)].clone();
        draft.rng.choice(&moves).unwrap()(&mut draft, &operand);
    }
    let mut outputs = draft.unread();
    outputs.retain(|_| !draft.one_in(6));
    for _ in 0..draft.rng.usize(usize::from(outputs.is_empty())..3) {
        outputs.extend(draft.find(|_| true));
    }
    draft.finish(&outputs)
}

fn axis(d: &mut Draft<'_>, x: &Known) -> Option<usize> {
    d.rng.choice(0..x.ty.rank())
}

/// A value of this shape and of `x`'s element type: most often one that is there already.
fn partner(d: &mut Draft<'_>, x: &Known, shape: &[usize]) -> Known {
    let found = d.find(|other| other.ty == x.ty.with_shape(shape) && other.name != x.name);
    match found.filter(|_| !d.one_in(6)) {
        Some(found) => found,
        None if *x.ty.shape == *shape && d.one_in(3) => x.clone(),
        None if d.rng.bool() => d.weight(x.ty.dtype, shape),
        None => d.input(x.ty.dtype, shape),
    }
}

pub(super) fn reshape(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (mut left, mut shape) = (x.ty.elements(), Vec::new());
    for _ in 0..d.rng.usize(..4) {
        let extent = d
            .rng
            .choice((1..=left).filter(|&extent| left.is_multiple_of(extent)).collect::<Vec<_>>())?;
        shape.push(extent);
        left /= extent;
    }
    shape.push(left);
    let other = d.find(|other| other.ty.elements() == x.ty.elements()).filter(|_| d.one_in(3));
    d.line(format!(
        "reshape({x}, shape={:?})",
        other.map_or(shape, |other| other.ty.shape.to_vec())
    ))
}

pub(super) fn transpose(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let mut perm: Vec<_> = (0..x.ty.rank()).collect();
    d.rng.shuffle(&mut perm);
    d.line(format!("transpose({x}, perm={perm:?})"))
}

pub(super) fn slice(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let axis = axis(d, x)?;
    let extent = x.ty.shape[axis] as i64;
    let (low, high) = match d.rng.u8(..12) {
        0 => (0, 0),
        1..5 => (0, extent),
        _ => d
            .rng
            .choice(0..x.ty.shape[axis])
            .map(|low| (low as i64, d.rng.i64(low as i64 + 1..=extent)))?,
    };
    let step = d.rng.choice([1, 1, 1, 2, 3, -1, -1, -2])?;
    let (start, end) = if step > 0 { (low, high) } else { (high - 1, low - 1 - extent) };
    d.line(format!("slice({x}, starts=[{start}], ends=[{end}], axes=[{axis}], steps=[{step}])"))
}

fn expand(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let mut shape: Vec<_> =
        x.ty.shape
            .iter()
            .map(|&extent| if extent == 1 { d.rng.usize(1..4) } else { extent })
            .collect();
    if shape.len() < 4 && d.rng.bool() {
        shape.insert(0, d.rng.usize(1..4));
    }
    d.line(format!("expand({x}, shape={shape:?})"))
}

pub(super) fn concat(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let axis = axis(d, x)?;
    let fits = |other: &Known| {
        other.ty.rank() == x.ty.rank() && other.ty.with_extent(axis, 0) == x.ty.with_extent(axis, 0)
    };
    let mut parts = vec![x.clone()];
    for _ in 0..d.rng.usize(1..4) {
        parts.push(if d.one_in(5) { partner(d, x, &x.ty.shape) } else { d.find(fits)? });
    }
    d.rng.shuffle(&mut parts);
    d.line(format!("concat({}, axis={axis})", listed(parts)))
}

fn pad(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let pads: Vec<_> = (0..2 * x.ty.rank()).map(|_| d.rng.usize(..3) * d.rng.usize(..2)).collect();
    let (mode, value) = (d.word("constant constant constant reflect edge wrap"), d.rng.u8(..2));
    d.line(format!("pad({x}, pads={pads:?}, mode='{mode}', value={value})"))
}

fn split(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (axis, count) = (axis(d, x)?, d.rng.usize(2..4));
    d.results(count, &format!("split({x}, axis={axis}, num_outputs={count})"))?.pop()
}

pub(super) fn unary(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let op = d.word("neg neg abs relu identity");
    let expression =
        if d.one_in(3) { format!("add({x}, {})", d.rng.u8(..3)) } else { format!("{op}({x})") };
    d.line(expression)
}

fn binary(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let mut shape = x.ty.shape.to_vec();
    if d.one_in(4) {
        shape[axis(d, x)?] = 1;
    }
    let mut pair = [x.clone(), partner(d, x, &shape)];
    d.rng.shuffle(&mut pair);
    let ([a, b], op) = (pair, d.word("add add sub sub max min"));
    let expression = match d.rng.u8(..8) {
        0 => format!("where(less({a}, {b}), {}, {b})", partner(d, x, &x.ty.shape)),
        1 => format!("mul({a}, max(min({b}, 1), -1))"),
        2 => format!("mul({x}, {})", d.weight(x.ty.dtype, &shape)),
        _ => format!("{op}({a}, {b})"),
    };
    d.line(expression)
}

fn cast(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let to = d.word("f32 f32 i32 i32 f64 i64 f16 i16 i8 bool");
    d.line(format!("cast({x}, to={to})"))
}

fn indexing(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (axis, reduction) =
        (axis(d, x).filter(|_| x.ty.elements() > 0)?, d.word("none none add max"));
    let indices = |d: &mut Draft<'_>, shape: &[usize], axis: usize| {
        let extent = x.ty.shape[axis] as i64;
        format!(
            "i64{shape:?} {{{}}}",
            listed((0..shape.iter().product()).map(|_: usize| d.rng.i64(-extent..extent)))
        )
    };
    let count = d.rng.usize(1..4);
    let expression = match d.rng.u8(..4) {
        0 => format!("gather({x}, {}, axis={axis})", indices(d, &[count], axis)),
        1 => {
            let shape = x.ty.with_extent(axis, count).shape;
            let (indices, updates) = (indices(d, &shape, axis), partner(d, x, &shape));
            format!(
                "scatter_elements({x}, {indices}, {updates}, axis={axis}, reduction='{reduction}')"
            )
        }
        _ => {
            // The updates may be a view of what they update.
            let own = d
                .rng
                .bool()
                .then(|| d.line(format!("slice({x}, starts=[-{count}], ends=[9999])")))
                .flatten();
            let updates = own.unwrap_or_else(|| partner(d, x, &x.ty.with_extent(0, count).shape));
            format!(
                "scatter_nd({x}, {}, {updates}, reduction='{reduction}')",
                indices(d, &[updates.ty.shape[0], 1], 0)
            )
        }
    };
    d.line(expression)
}

fn reduction(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let axis = axis(d, x).filter(|_| x.ty.elements() > 0 && x.ty.dtype != DType::F16)?;
    let expression = match d.rng.u8(..4) {
        0 => format!("cum_sum({x}, axis={axis}, reverse={})", d.rng.bool()),
        1 => format!("sub({x}, reduce_max({x}, axes=[{axis}], keepdims=true))"),
        _ => format!(
            "reduce_{}({x}, axes=[{axis}], keepdims={})",
            d.word("sum max min"),
            d.rng.bool()
        ),
    };
    d.line(expression)
}

fn matmul(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let depth = *x.ty.shape.last().filter(|&&depth| depth <= 12 && x.ty.dtype != DType::F16)?;
    let right = if d.one_in(3) {
        partner(d, x, &[depth, depth])
    } else {
        d.weight(x.ty.dtype, &[depth, depth])
    };
    let product = d.line(format!("matmul({x}, {right})"))?;
    let residual = partner(d, &product, &product.ty.shape);
    d.line(format!("add({product}, {residual})"))
}
