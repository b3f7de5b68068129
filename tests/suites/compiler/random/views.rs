//! Small graphs that are heavy in views and shared values, where aliasing goes wrong if it can.
//!
//! Their arithmetic takes whole numbers to whole numbers, so no cast or comparison hangs on
//! rounding.

use tuck_ir::{DType, listed};
use tuck_ops::Oracle;

use super::draft::{Draft, Variable, Weighted, repeat_by_weight};

const RECIPES: [Weighted; 13] = [
    Weighted { weight: 3, recipe: reshape },
    Weighted { weight: 3, recipe: transpose },
    Weighted { weight: 4, recipe: slice },
    Weighted { weight: 1, recipe: expand },
    Weighted { weight: 4, recipe: concat },
    Weighted { weight: 2, recipe: pad },
    Weighted { weight: 2, recipe: split },
    Weighted { weight: 4, recipe: unary },
    Weighted { weight: 6, recipe: binary },
    Weighted { weight: 1, recipe: cast },
    Weighted { weight: 2, recipe: indexing },
    Weighted { weight: 1, recipe: reduction },
    Weighted { weight: 1, recipe: matmul },
];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 3000);
    let dtypes = [DType::F32, DType::F32, DType::F32, DType::F64, DType::I32];
    let dtype = draft.rng.choice(dtypes).unwrap();
    let rank = draft.rng.usize(1..=4);
    let extent = draft.rng.usize(2..=6);
    // Equal extents let a value meet its own transpose.
    let shape = if draft.rng.bool() { vec![extent; rank] } else { draft.sizes(rank, 1, 6) };
    draft.input(dtype, &shape);

    let recipes = repeat_by_weight(&RECIPES);
    for _ in 0..draft.rng.usize(2..28) {
        let operand = recent(&mut draft);
        let recipe = draft.rng.choice(&recipes).unwrap();
        recipe(&mut draft, &operand);
    }

    // Some results are left dead, and some outputs are read by other lines too.
    let mut outputs = draft.unread();
    outputs.retain(|_| !draft.one_in(6));
    let least_extra = usize::from(outputs.is_empty());
    for _ in 0..draft.rng.usize(least_extra..3) {
        outputs.extend(draft.find(|_| true));
    }
    draft.finish(&outputs)
}

/// Most often one of the last two variables, which makes for long chains of views.
fn recent(draft: &mut Draft<'_>) -> Variable {
    let count = draft.variables.len();
    let reach = if draft.one_in(3) { count } else { count.min(2) };
    let age = draft.rng.usize(..reach);
    draft.variables[count - 1 - age].clone()
}

fn axis(draft: &mut Draft<'_>, x: &Variable) -> Option<usize> {
    draft.rng.choice(0..x.ty.rank())
}

/// A value of this shape and of `x`'s element type: most often one that is there already.
fn partner(draft: &mut Draft<'_>, x: &Variable, shape: &[usize]) -> Variable {
    let found = draft.find(|other| other.ty == x.ty.with_shape(shape) && other.name != x.name);
    match found {
        Some(found) if !draft.one_in(6) => found,
        _ if *x.ty.shape == *shape && draft.one_in(3) => x.clone(),
        _ if draft.rng.bool() => draft.weight(x.ty.dtype, shape),
        _ => draft.input(x.ty.dtype, shape),
    }
}

pub(super) fn reshape(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut shape = Vec::new();
    let mut remaining = x.ty.elements();
    for _ in 0..draft.rng.usize(..4) {
        let extent = draft.divisor(remaining)?;
        shape.push(extent);
        remaining /= extent;
    }
    shape.push(remaining);
    // With another value's shape, the two can meet in a later op.
    if let Some(other) = draft.find(|other| other.ty.elements() == x.ty.elements())
        && draft.one_in(3)
    {
        shape = other.ty.shape.to_vec();
    }
    draft.line(format!("reshape({x}, shape={shape:?})"))
}

pub(super) fn transpose(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut perm: Vec<_> = (0..x.ty.rank()).collect();
    draft.rng.shuffle(&mut perm);
    draft.line(format!("transpose({x}, perm={perm:?})"))
}

pub(super) fn slice(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = axis(draft, x)?;
    let extent = x.ty.shape[axis] as i64;
    let (low, high) = match draft.rng.u8(..12) {
        0 => (0, 0),
        1..5 => (0, extent),
        _ => {
            let low = draft.rng.choice(0..x.ty.shape[axis])? as i64;
            (low, draft.rng.i64(low + 1..=extent))
        }
    };
    let step = draft.rng.choice([1, 1, 1, 2, 3, -1, -1, -2])?;
    // Going backward, the end counts from the back, so that it can lie before the first element.
    let (start, end) = if step > 0 { (low, high) } else { (high - 1, low - 1 - extent) };
    draft.line(format!("slice({x}, starts=[{start}], ends=[{end}], axes=[{axis}], steps=[{step}])"))
}

fn expand(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut shape = x.ty.shape.to_vec();
    for extent in &mut shape {
        if *extent == 1 {
            *extent = draft.rng.usize(1..4);
        }
    }
    if shape.len() < 4 && draft.rng.bool() {
        shape.insert(0, draft.rng.usize(1..4));
    }
    draft.line(format!("expand({x}, shape={shape:?})"))
}

pub(super) fn concat(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = axis(draft, x)?;
    let fits = |other: &Variable| {
        other.ty.rank() == x.ty.rank() && other.ty.with_extent(axis, 0) == x.ty.with_extent(axis, 0)
    };
    let mut parts = vec![x.clone()];
    for _ in 0..draft.rng.usize(1..4) {
        parts.push(if draft.one_in(5) {
            partner(draft, x, &x.ty.shape)
        } else {
            draft.find(fits)?
        });
    }
    draft.rng.shuffle(&mut parts);
    draft.line(format!("concat({}, axis={axis})", listed(parts)))
}

fn pad(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    // The product leaves most sides unpadded.
    let pads: Vec<_> =
        (0..2 * x.ty.rank()).map(|_| draft.rng.usize(..3) * draft.rng.usize(..2)).collect();
    let mode = draft.word("constant constant constant reflect edge wrap");
    let value = draft.rng.u8(..2);
    draft.line(format!("pad({x}, pads={pads:?}, mode='{mode}', value={value})"))
}

fn split(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = axis(draft, x)?;
    let count = draft.rng.usize(2..4);
    draft.results(count, &format!("split({x}, axis={axis}, num_outputs={count})"))?.pop()
}

pub(super) fn unary(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let op = draft.word("neg neg abs relu identity");
    let expression = if draft.one_in(3) {
        format!("add({x}, {})", draft.rng.u8(..3))
    } else {
        format!("{op}({x})")
    };
    draft.line(expression)
}

fn binary(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut shape = x.ty.shape.to_vec();
    if draft.one_in(4) {
        shape[axis(draft, x)?] = 1;
    }
    let mut pair = [x.clone(), partner(draft, x, &shape)];
    draft.rng.shuffle(&mut pair);
    let [a, b] = pair;
    let op = draft.word("add add sub sub max min");
    let expression = match draft.rng.u8(..8) {
        0 => format!("where(less({a}, {b}), {}, {b})", partner(draft, x, &x.ty.shape)),
        1 => format!("mul({a}, max(min({b}, 1), -1))"),
        2 => format!("mul({x}, {})", draft.weight(x.ty.dtype, &shape)),
        _ => format!("{op}({a}, {b})"),
    };
    draft.line(expression)
}

fn cast(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let to = draft.word("f32 f32 i32 i32 f64 i64 f16 i16 i8 bool");
    draft.line(format!("cast({x}, to={to})"))
}

/// A constant of valid indices into an axis of this extent. A negative one counts from the back.
fn indices(draft: &mut Draft<'_>, shape: &[usize], extent: usize) -> String {
    let extent = extent as i64;
    let count: usize = shape.iter().product();
    let elements = listed((0..count).map(|_| draft.rng.i64(-extent..extent)));
    format!("i64{shape:?} {{{elements}}}")
}

fn indexing(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = axis(draft, x)?;
    if x.ty.elements() == 0 {
        return None;
    }
    let reduction = draft.word("none none add max");
    let count = draft.rng.usize(1..4);
    let expression = match draft.rng.u8(..4) {
        0 => {
            let indices = indices(draft, &[count], x.ty.shape[axis]);
            format!("gather({x}, {indices}, axis={axis})")
        }
        1 => {
            let shape = x.ty.with_extent(axis, count).shape;
            let indices = indices(draft, &shape, x.ty.shape[axis]);
            let updates = partner(draft, x, &shape);
            let operands = format!("{x}, {indices}, {updates}");
            format!("scatter_elements({operands}, axis={axis}, reduction='{reduction}')")
        }
        _ => {
            let updates = row_updates(draft, x, count);
            let indices = indices(draft, &[updates.ty.shape[0], 1], x.ty.shape[0]);
            format!("scatter_nd({x}, {indices}, {updates}, reduction='{reduction}')")
        }
    };
    draft.line(expression)
}

/// Up to `count` rows to scatter into `x`. They may be a view of what they update.
fn row_updates(draft: &mut Draft<'_>, x: &Variable, count: usize) -> Variable {
    if draft.rng.bool()
        && let Some(rows) = draft.line(format!("slice({x}, starts=[-{count}], ends=[9999])"))
    {
        return rows;
    }
    partner(draft, x, &x.ty.with_extent(0, count).shape)
}

fn reduction(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = axis(draft, x)?;
    // Sums soon outgrow the whole numbers that f16 holds exactly.
    if x.ty.elements() == 0 || x.ty.dtype == DType::F16 {
        return None;
    }
    let expression = match draft.rng.u8(..4) {
        0 => format!("cum_sum({x}, axis={axis}, reverse={})", draft.rng.bool()),
        1 => format!("sub({x}, reduce_max({x}, axes=[{axis}], keepdims=true))"),
        _ => {
            let by = draft.word("sum max min");
            format!("reduce_{by}({x}, axes=[{axis}], keepdims={})", draft.rng.bool())
        }
    };
    draft.line(expression)
}

fn matmul(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let depth = *x.ty.shape.last()?;
    if depth > 12 || x.ty.dtype == DType::F16 {
        return None;
    }
    let right = if draft.one_in(3) {
        partner(draft, x, &[depth, depth])
    } else {
        draft.weight(x.ty.dtype, &[depth, depth])
    };
    let product = draft.line(format!("matmul({x}, {right})"))?;
    let residual = partner(draft, &product, &product.ty.shape);
    draft.line(format!("add({product}, {residual})"))
}
