//! Graphs with bounded dimensions. `n` is never 0, and `m` may be. Where a graph has a cache, `m` is
//! the length of that, and the only input that has it is the cache itself.

use tuck_ir::{DType, Extent, Type, listed};
use tuck_ops::Oracle;

use super::draft::{Draft, Variable};

/// Views, concats, pads and sums of small integers, on which every order of work is exact.
pub(super) fn views(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 2000);
    let has_cache = draft.one_in(3);
    let least = draft.rng.usize(1..=3);
    let most = draft.rng.usize(5..=8);
    let n = draft.dimension("n", least, most);
    let longest = if has_cache { 4 * most } else { draft.rng.choice([1, 4, most]).unwrap() };
    let m = draft.dimension("m", 0, longest);

    let width = Extent::from(draft.rng.choice([2_usize, 4]).unwrap());
    let axis = draft.rng.usize(..2);
    let along = |extent: Extent| {
        Type::of_extents(DType::I32, [width.clone(), width.clone()]).with_bounded(axis, extent)
    };
    let x = draft.parameter("x", "", along(n));
    draft.parameter("x", "", along(most.into()));
    let old = draft.parameter("x", if has_cache { "state " } else { "" }, along(m));
    let next = draft.line(format!("concat({old}, neg({x}), axis={axis})")).unwrap();

    for _ in 0..draft.rng.usize(3..14) {
        view_step(&mut draft);
    }
    let mut returned: Vec<String> = draft.unread().iter().map(Variable::to_string).collect();
    if has_cache {
        returned.push(format!("{next} as next into {old}"));
    }
    draft.returning(returned)
}

fn view_step(draft: &mut Draft<'_>) -> Option<Variable> {
    let x = draft.find(|it| it.ty.rank() > 0)?;
    let rank = x.ty.rank();
    let axis = draft.rng.usize(..rank);
    let twin = draft.find(|it| it.ty == x.ty)?;
    let expression = match draft.rng.u8(..17) {
        0 => format!("{}({x})", draft.word("neg relu abs")),
        1 => format!("{}({x}, {twin})", draft.word("add sub max")),
        2 => format!("add({x}, {})", draft.find(|_| true)?),
        3 => {
            let mut perm: Vec<usize> = (0..rank).collect();
            draft.rng.shuffle(&mut perm);
            format!("transpose({x}, perm={perm:?})")
        }
        4 | 5 => {
            let across = |it: &Variable| it.ty.with_extent(axis, 0);
            let other = draft.find(|it| it.ty.rank() == rank && across(it) == across(&x))?;
            format!("concat({x}, {other}, axis={axis})")
        }
        6 | 7 => {
            let start = draft.word("0 0 0 1 -1 -3 m n-1");
            let end = draft.word("n n m m+n -1 3 999 999");
            let step = draft.word("1 1 1 2");
            format!("slice({x}, starts=[{start}], ends=[{end}], axes=[{axis}], steps=[{step}])")
        }
        8 | 9 => format!("reshape({x}, shape=[{}])", listed(regrouped(draft, &x.ty, axis)?)),
        10 => format!("reduce({x}, by='sum', axes=[{axis}])"),
        11 => {
            let mut pads = vec!["0"; 2 * rank];
            pads[axis] = draft.word("0 1 2");
            pads[rank + axis] = draft.word("0 0 1 m 8-n");
            let mode = draft.word("constant constant edge reflect");
            format!("pad({x}, pads=[{}], mode='{mode}')", listed(pads))
        }
        12 => format!("expand({x}, shape=[{}, {}])", draft.word("2 n m"), listed(x.ty.extents())),
        13 => format!("matmul({x}, transpose({twin}))"),
        14 => format!("add(add({x}, shape({x})[{axis}]), cast(iota({x}, axis={axis}), to=i32))"),
        15 => format!("cum_sum({x}, axis={axis}, reverse={})", draft.rng.bool()),
        _ => {
            let last = format!("starts=[-1], ends=[999], axes=[{axis}]");
            format!("update_slice({x}, neg(slice({x}, {last})), {last})")
        }
    };
    draft.line(expression)
}

/// Other extents with as many elements. Only some of them leave the gaps where they are.
fn regrouped(draft: &mut Draft<'_>, ty: &Type, axis: usize) -> Option<Vec<Extent>> {
    let mut extents = ty.extents();
    match draft.rng.u8(..3) {
        0 if axis + 1 < ty.rank() => {
            let inner = extents.remove(axis + 1);
            extents[axis] = &extents[axis] * &inner;
        }
        1 => {
            let two = Extent::from(2_usize);
            extents[axis] = extents[axis].exact_div(&two)?;
            extents.insert(axis + draft.rng.usize(..2), two);
        }
        _ => draft.rng.shuffle(&mut extents),
    }
    Some(extents)
}

/// Layers over a sequence that is long enough for chains, overlaps and splits to pay.
pub(super) fn layers(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 100_000);
    let least = draft.rng.choice([1, 4]).unwrap();
    let most = draft.rng.usize(60..100);
    let n = draft.dimension("n", least, most);
    let batch = if draft.one_in(3) { draft.dimension("m", 0, 2) } else { 1_usize.into() };
    let mut x = draft.parameter("x", "", Type::of_extents(DType::F32, [batch, n, 16_usize.into()]));
    for _ in 0..draft.rng.usize(2..6) {
        x = layer(&mut draft, &x).unwrap_or(x);
    }
    draft.finish(&[x])
}

/// A layer that reads `x[batch, length, width]`, and gives such a value.
fn layer(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let width = x.ty.shape[2];
    let swapped = format!("transpose({x}, perm=[0, 2, 1])");
    let expression = match draft.rng.u8(..6) {
        0 | 1 => {
            let up = draft.weight(DType::F32, &[width, 64]);
            let down = draft.weight(DType::F32, &[64, width]);
            format!("add({x}, matmul(tanh(matmul({x}, {up})), {down}))")
        }
        2 => {
            let scores = draft.line(format!("matmul({x}, {swapped})"))?;
            let is_ahead = format!("greater(iota({scores}, axis=2), iota({scores}, axis=1))");
            format!("matmul(softmax(where({is_ahead}, -inf, {scores})), {x})")
        }
        3 => {
            let taps = draft.rng.usize(1..=3);
            let w = draft.weight(DType::F32, &[24, width, taps]);
            let stride = draft.word("1 1 2");
            let conv = format!("conv({swapped}, {w}, strides=[{stride}], pads=[{}, 0])", taps - 1);
            let pool = format!("max_pool(relu({conv}), kernel_shape=[2], pads=[1, 0])");
            format!("transpose({pool}, perm=[0, 2, 1])")
        }
        4 => format!("sub({x}, reduce({x}, by='mean', axes=[1]))"),
        _ => {
            let w = draft.weight(DType::F32, &[width, 32]);
            format!("matmul(softmax({x}), {w})")
        }
    };
    draft.line(expression)
}
