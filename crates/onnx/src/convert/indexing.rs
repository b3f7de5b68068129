//! Scatters, and the selections whose size follows from static values.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axis;
use crate::conversion::{NodeConversion, vector};
use crate::errors::malformed;

/// The inputs of every scatter.
const DATA: usize = 0;
const INDICES: usize = 1;
const UPDATES: usize = 2;

/// A depth that isn't whole is rounded down.
pub(super) fn one_hot(cx: &mut NodeConversion) -> Checked<Value> {
    let [depth] = cx.static_input(1, "depth")?[..] else {
        return Err(malformed("`depth` is not one number"));
    };
    cx.set("depth", Scalar::Int(depth.as_int()));
    cx.emit_declared()
}

/// A scatter whose op is `op`.
pub(super) fn scatter(cx: &mut NodeConversion, op: &str) -> Checked<Value> {
    let reduction = cx.text("reduction")?.unwrap_or_else(|| "none".into());
    let dtype = cx.input_type(DATA)?.dtype;
    let (reduction, computed_in) = match (&*reduction, dtype) {
        ("mean", _) => return scatter_mean(cx, op),
        // A sum of bools is their `or`, and a product their `and`.
        ("add" | "max", DType::Bool) => ("max", DType::U8),
        ("mul" | "min", DType::Bool) => ("min", DType::U8),
        // Many updates may meet in one element, which is rounded only after the last.
        (same @ ("add" | "mul"), DType::F16 | DType::BF16) => (same, DType::F32),
        (same, _) => (same, dtype),
    };
    if computed_in != dtype {
        for index in [DATA, UPDATES] {
            cx.map_input(index, |cx, input| cx.cast(input, computed_in))?;
        }
    }
    cx.set("reduction", reduction);
    let scattered = cx.emit_declared()?;
    cx.cast(scattered, dtype)
}

/// A mean is a scatter of sums, divided by a scatter of counts. The element that is there already
/// counts too.
fn scatter_mean(cx: &mut NodeConversion, op: &str) -> Checked<Value> {
    let data = cx.input(DATA)?;
    let indices = cx.input(INDICES)?;
    let updates = cx.input(UPDATES)?;
    let dtype = cx.ty(data).dtype;
    // The sums may be out of range where the mean is not.
    let wide = match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::I8 | DType::I16 | DType::I32 | DType::U8 | DType::U16 | DType::U32 => DType::I64,
        _ => dtype,
    };
    let one = cx.scalar(wide, Scalar::Int(1))?;
    let data_ones = cx.expand(one, &cx.ty(data).extents())?;
    let update_ones = cx.expand(one, &cx.ty(updates).extents())?;
    let data = cx.cast(data, wide)?;
    let updates = cx.cast(updates, wide)?;

    cx.set("reduction", "add");
    let mut sums = cx.emit_on(op, &[data, indices, updates])?;
    let counts = cx.emit_on(op, &[data_ones, indices, update_ones])?;
    if dtype.is_integer() {
        // The mean rounds down, but `div` rounds towards zero. So make the division exact.
        let excess = cx.op("mod", &[sums, counts])?;
        sums = cx.op("sub", &[sums, excess])?;
    }
    let mean = cx.op("div", &[sums, counts])?;
    cx.cast(mean, dtype)
}

/// The row-major positions of the elements of a static input that are not zero.
fn nonzero_positions(cx: &mut NodeConversion, index: usize, name: &str) -> Checked<Vec<usize>> {
    let elements = cx.static_input(index, name)?;
    Ok((0..elements.len()).filter(|&position| elements[position].as_f64() != 0.0).collect())
}

/// The result has a row for each axis, and a column for each element that is not zero.
pub(super) fn non_zero(cx: &mut NodeConversion) -> Checked<Value> {
    let shape = cx.input_type(0)?.shape;
    let found = nonzero_positions(cx, 0, "X")?;
    let coordinate = |position: usize| {
        let axis = position / found.len();
        let element = found[position % found.len()];
        let stride: usize = shape[axis + 1..].iter().product();
        Scalar::Int((element / stride % shape[axis]) as i128)
    };
    let ty = Type::new(DType::I64, [shape.len(), found.len()]);
    cx.constant(Tensor::from_fn(ty, coordinate))
}

/// Without an axis, it selects from the flattened operand.
pub(super) fn compress(cx: &mut NodeConversion) -> Checked<Value> {
    cx.require_static_shapes()?;
    let mut x = cx.input(0)?;
    let selected = nonzero_positions(cx, 1, "condition")?;
    let axis = cx.int("axis")?;
    if axis.is_none() {
        x = cx.reshape(x, &[cx.ty(x).elements()])?;
    }
    let shape = cx.ty(x).shape;
    let axis = resolve_axis(axis.unwrap_or(0), shape.len())?;
    if selected.last().is_some_and(|&last| last >= shape[axis]) {
        return Err(malformed("its condition selects beyond the axis"));
    }
    let indices: Vec<Scalar> = selected.iter().map(|&index| Scalar::Int(index as i128)).collect();
    let indices = cx.constant(vector(DType::I64, &indices))?;
    cx.gather(x, indices, axis)
}
