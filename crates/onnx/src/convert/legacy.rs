//! What older opsets said in another way. Each node is brought up to date before it is converted.

use tuck_ir::{DType, Name, Scalar};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::{malformed, stored};

/// The first opset in which an op imports. Before it, the specification contradicts itself.
pub(crate) fn first_opset(op: &str) -> i64 {
    match op {
        "Pad" => 2,
        "Tile" => 6,
        _ => 1,
    }
}

pub(crate) fn upgrade(call: &mut Call) -> Checked<()> {
    let (op, opset) = (call.source.node.op.as_str(), call.source.opset);
    if opset < first_opset(op) {
        let error = unsupported(format_args!("this before opset {}", first_opset(op)));
        return Err(error.help("export the model for opset 13 or later"));
    }
    // A hint of which inputs may be overwritten.
    call.ignore(&["consumed_inputs"]);
    match (op, opset) {
        (
            "Add" | "And" | "Div" | "Equal" | "Greater" | "Less" | "Mul" | "Or" | "Pow" | "Sub"
            | "Xor",
            ..7,
        ) => {
            if let (true, Some(axis)) = (call.flag("broadcast")?, call.int("axis")?) {
                align(call, axis)?;
            }
        }
        ("BatchNormalization" | "Dropout", ..7) => {
            let is_identity =
                op == "Dropout" && call.number("ratio")?.is_some_and(|ratio| ratio.as_f64() == 0.0);
            if !call.flag("is_test")? && !is_identity {
                return Err(super::layers::training());
            }
        }
        ("Cast", ..6) => {
            let name = call.text("to")?.ok_or_else(|| malformed("it has no `to`"))?;
            call.set("to", stored::dtype_named(&name)?);
        }
        ("Concat", ..4) => call.default("axis", 1),
        ("Gemm", ..7) => call.ignore(&["broadcast"]),
        ("GridSample", ..20) => drop(spell_mode(call)?),
        ("OneHot", ..11) => {
            // A negative index was out of range, as the greatest one still is.
            let indices = call.input(0)?;
            let indices = call.cast(indices, DType::I64)?;
            let (zero, beyond) = (Scalar::Int(0), Scalar::Int(i32::MAX.into()));
            let (zero, beyond) = (call.scalar(DType::I64, zero)?, call.scalar(DType::I64, beyond)?);
            let is_negative = call.op("less", &[indices, zero])?;
            let indices = call.op("where", &[is_negative, beyond, indices])?;
            call.put(0, indices);
        }
        // The slope was one for each channel, or else shared.
        ("PRelu", ..7) if call.input_type(1)?.rank() == 1 && call.input_type(0)?.rank() > 1 => {
            align(call, 1)?
        }
        ("RoiAlign", ..16) => call.set("coordinate_transformation_mode", "output_half_pixel"),
        ("Selu", ..6) => {
            call.default("alpha", 1.6732);
            call.default("gamma", 1.0507);
        }
        _ => {}
    }
    Ok(())
}

/// Gives the second input the trailing axes that put its first at this axis of the first input.
fn align(call: &mut Call, axis: i64) -> Checked<()> {
    let (rank, b) = (call.input_type(0)?.rank(), call.input(1)?);
    let mut shape = call.ty(b).shape.to_vec();
    if call.ty(b).elements() != 1 {
        let reach = rank - super::axis(axis, rank)?;
        if reach < shape.len() {
            return Err(malformed(format!(
                "{shape:?} doesn't fit from axis {axis} of a rank of {rank}"
            )));
        }
        shape.resize(reach, 1);
    }
    let aligned = call.reshape(b, &shape)?;
    call.put(1, aligned);
    Ok(())
}

/// Passes the mode on under today's name, and gives that. Modes used to be named for two axes.
pub(super) fn spell_mode(call: &mut Call) -> Checked<Option<Name>> {
    let mode = call.text("mode")?.map(|mode| Name::from(mode.strip_prefix("bi").unwrap_or(&mode)));
    mode.iter().for_each(|mode| call.set("mode", &**mode));
    Ok(mode)
}
