//! Evaluating ops by their definitions, and graphs node by node.

use tuck_ir::{DType, Diagnostic, Graph, Op, Scalar, Tensor, Type, Value};
use tuck_ops::{Checked, Definition, Meaning, Oracle};

use crate::primitive;

/// The result of `op` on these operands.
pub fn apply(oracle: &dyn Oracle, op: &Op, operands: &[Tensor]) -> Checked<Tensor> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    rounded(oracle, &*oracle.shape(op, &types)?, operands)
}

/// Computes every node in order, and keeps each value only until its last use.
pub(crate) fn walk<T: Clone>(
    graph: &Graph,
    parameter: &mut dyn FnMut(Value) -> Checked<T>,
    mut compute: impl FnMut(Value, &[T]) -> Checked<T>,
) -> Checked<Vec<T>> {
    let (users, returned) = (graph.users(), graph.returned());
    let mut live: Vec<Option<T>> = vec![None; graph.nodes.len()];
    let mut read = |live: &mut [Option<T>], value: Value| match &live[value] {
        Some(tensor) => Ok(tensor.clone()),
        None => Ok(live[value].insert(parameter(value)?).clone()),
    };
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_parameter()) {
        let operands = node
            .operands
            .iter()
            .map(|&operand| read(&mut live, operand))
            .collect::<Checked<Vec<_>>>()?;
        live[value] = Some(compute(value, &operands)?);
        for operand in node.operands.iter().map(|operand| operand.index()) {
            if users[Value::at(operand)].last() == Some(&value) && !returned[Value::at(operand)] {
                live[operand] = None;
            }
        }
    }
    graph.outputs.iter().map(|output| read(&mut live, output.value)).collect()
}

pub(crate) fn rounded(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[Tensor],
) -> Checked<Tensor> {
    let result = wide(oracle, meaning, operands)?;
    if *result.ty() == meaning.result {
        return Ok(result);
    }
    Ok(Tensor::from_fn(meaning.result.clone(), |position| result.get(position)))
}

/// The op's result, with f64 standing in for f16 so that a sum of squares within a body can't
/// overflow.
fn wide(oracle: &dyn Oracle, meaning: &Meaning, operands: &[Tensor]) -> Checked<Tensor> {
    match &meaning.definition {
        Definition::Source => meaning
            .op
            .constant()
            .cloned()
            .ok_or_else(|| Diagnostic::bug("a parameter was computed")),
        Definition::Primitive(primitive) => {
            check_room(&meaning.result)?;
            primitive::compute(primitive, operands, widened(&meaning.result))
        }
        Definition::Body(body) => {
            let compute =
                |value, operands: &[Tensor]| wide(oracle, &*oracle.meaning(body, value)?, operands);
            Ok(walk(body, &mut |value| Ok(operands[value].clone()), compute)?.swap_remove(0))
        }
        Definition::Call => Err(Diagnostic::bug("a call was not written out")),
        Definition::Opaque => Err(Diagnostic::error(
            "opaque",
            format!("`{}` is opaque, so tuck can't compute it", meaning.op.label()),
        )
        .help("declare the op with a `body`")),
    }
}

pub(crate) fn widened(ty: &Type) -> Type {
    ty.with_dtype(if ty.dtype == DType::F16 { DType::F64 } else { ty.dtype })
}

/// Refuses a tensor that there is no memory to compute, since a failed allocation would abort.
pub(crate) fn check_room(ty: &Type) -> Checked<()> {
    let mut probe = Vec::<Scalar>::new();
    // The optimiser may assume that an allocation succeeds if nothing looks at it.
    std::hint::black_box(&mut probe).try_reserve_exact(ty.elements()).map_err(|_| {
        Diagnostic::error(
            "out-of-memory",
            format!("there is not enough memory to evaluate a tensor of type {ty}"),
        )
        .help("use smaller tensors")
    })
}
