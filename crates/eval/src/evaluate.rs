//! Evaluating one op by its definition.

use tuck_ir::{DType, Diagnostic, Op, Scalar, Tensor, Type};
use tuck_ops::{Checked, Definition, Meaning, Oracle};

use crate::primitive;
use crate::walk::walk_body;

/// The result of `op` on these operands.
pub fn apply(oracle: &dyn Oracle, op: &Op, operands: &[Tensor]) -> Checked<Tensor> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    let meaning = oracle.shape(op, &types)?;
    apply_meaning(oracle, &meaning, operands)
}

/// As [`apply`], for an op that has been typed already.
pub(crate) fn apply_meaning(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[Tensor],
) -> Checked<Tensor> {
    let result = apply_widened(oracle, meaning, operands)?;
    if *result.ty() == meaning.result {
        return Ok(result);
    }
    // An f16 result is rounded here, once.
    Ok(Tensor::from_fn(meaning.result.clone(), |position| result.get(position)))
}

/// The op's result, with f64 standing in for f16 so that a sum of squares within a body can't
/// overflow. It recurses only as deep as ops are defined.
fn apply_widened(oracle: &dyn Oracle, meaning: &Meaning, operands: &[Tensor]) -> Checked<Tensor> {
    match &meaning.definition {
        Definition::Source => match meaning.op.constant() {
            Some(constant) => Ok(constant.clone()),
            None => Err(Diagnostic::bug("a parameter was computed")),
        },
        Definition::Primitive(primitive) => {
            check_room(&meaning.result)?;
            primitive::compute(primitive, operands, widened(&meaning.result))
        }
        Definition::Body(body) => walk_body(body, operands, |value, operands| {
            apply_widened(oracle, &*oracle.meaning(body, value)?, operands)
        }),
        Definition::Call => Err(Diagnostic::bug("a call was not written out")),
        Definition::Opaque => {
            let message = format!("`{}` is opaque, so tuck can't compute it", meaning.op.label());
            Err(Diagnostic::error("opaque", message).help("declare the op with a `body`"))
        }
    }
}

/// The type with f64 in place of f16.
pub(crate) fn widened(ty: &Type) -> Type {
    ty.with_dtype(if ty.dtype.is_half() { DType::F64 } else { ty.dtype })
}

/// Refuses a tensor that there is no memory to compute, since a failed allocation would abort.
pub(crate) fn check_room(ty: &Type) -> Checked<()> {
    let mut probe = Vec::<Scalar>::new();
    // The optimiser may assume that an allocation succeeds if nothing looks at it.
    if std::hint::black_box(&mut probe).try_reserve_exact(ty.elements()).is_ok() {
        return Ok(());
    }
    let message = format!("there is not enough memory to evaluate a tensor of type {ty}");
    Err(Diagnostic::error("out-of-memory", message).help("use smaller tensors"))
}
