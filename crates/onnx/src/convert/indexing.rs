//! Scatters, and the selections whose size follows from static values.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::malformed;
use crate::stored::vector;

/// A depth that isn't whole is rounded down.
pub(super) fn one_hot(call: &mut Call) -> Checked<Value> {
    let [depth] = call.values(1, "depth")?[..] else {
        return Err(malformed("`depth` is not one number"));
    };
    call.set("depth", Scalar::Int(depth.as_int()));
    call.declared()
}

pub(super) fn scatter(call: &mut Call, op: &str) -> Checked<Value> {
    let reduction = call.text("reduction")?.unwrap_or_else(|| "none".into());
    let dtype = call.input_type(0)?.dtype;
    let (reduction, computed) = match (&*reduction, dtype) {
        ("mean", _) => return scatter_mean(call, op),
        // A sum of bools is their `or`, and a product their `and`.
        ("add" | "max", DType::Bool) => ("max", DType::U8),
        ("mul" | "min", DType::Bool) => ("min", DType::U8),
        // Many updates may meet in one element, which is rounded only after the last.
        (same @ ("add" | "mul"), DType::F16) => (same, DType::F32),
        (same, _) => (same, dtype),
    };
    if computed != dtype {
        for index in [0, 2] {
            let input = call.input(index)?;
            let input = call.cast(input, computed)?;
            call.put(index, input);
        }
    }
    call.set("reduction", reduction);
    let scattered = call.declared()?;
    call.cast(scattered, dtype)
}

/// A mean is a scatter of sums over one of counts. The element that is there counts too, and
/// integers round down.
fn scatter_mean(call: &mut Call, op: &str) -> Checked<Value> {
    let (x, indices, updates) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let dtype = call.ty(x).dtype;
    let wide = match dtype {
        DType::F16 => DType::F32,
        DType::I8 | DType::I16 | DType::I32 | DType::U8 | DType::U16 | DType::U32 => DType::I64,
        _ => dtype,
    };
    let one = call.scalar(wide, Scalar::Int(1))?;
    let mut ones = |like: Value| call.op_with("expand", one, "shape", call.ty(like).shape.to_vec());
    let counted = [ones(x)?, indices, ones(updates)?];
    let summed = [call.cast(x, wide)?, indices, call.cast(updates, wide)?];
    call.set("reduction", "add");
    let (mut sums, counts) = (call.forward(op, &summed)?, call.forward(op, &counted)?);
    if dtype.is_integer() {
        let excess = call.op("mod", &[sums, counts])?;
        sums = call.op("sub", &[sums, excess])?;
    }
    let mean = call.op("div", &[sums, counts])?;
    call.cast(mean, dtype)
}

/// The row-major positions of the elements of an input that are not zero.
fn positions(call: &mut Call, index: usize, role: &str) -> Checked<Vec<usize>> {
    let values = call.values(index, role)?;
    Ok((0..values.len()).filter(|&position| values[position].as_f64() != 0.0).collect())
}

pub(super) fn non_zero(call: &mut Call) -> Checked<Value> {
    let (shape, found) = (call.input_type(0)?.shape, positions(call, 0, "X")?);
    call.constant(Tensor::from_fn(Type::new(DType::I64, [shape.len(), found.len()]), |position| {
        let (axis, which) = (position / found.len(), position % found.len());
        Scalar::Int(
            (found[which] / shape[axis + 1..].iter().product::<usize>() % shape[axis]) as i128,
        )
    }))
}

pub(super) fn compress(call: &mut Call) -> Checked<Value> {
    let (mut x, found, axis) =
        (call.input(0)?, positions(call, 1, "condition")?, call.int("axis")?);
    if axis.is_none() {
        x = call.reshape(x, &[call.ty(x).elements()])?;
    }
    let axis = super::axis(axis.unwrap_or(0), call.ty(x).rank())?;
    if found.last().is_some_and(|&last| last >= call.ty(x).shape[axis]) {
        return Err(malformed("its condition selects beyond the axis"));
    }
    let found: Vec<_> = found.into_iter().map(|position| Scalar::Int(position as i128)).collect();
    let indices = call.constant(vector(DType::I64, &found))?;
    call.builder.call("gather", &[x, indices], [("axis", axis.into())])
}
