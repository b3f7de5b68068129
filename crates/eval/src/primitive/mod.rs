//! Each primitive, computed as its declaration describes it.

mod along;
mod arithmetic;
mod blocks;
mod collective;
mod gather;
mod index;
mod products;
mod rearrange;
mod windows;

use tuck_ir::{Cause, Diagnostic, Scalar, Tensor, Type};
use tuck_ops::primitive::{Concat, Join};
use tuck_ops::{Checked, Primitive};

pub(crate) use arithmetic::binary;
pub(crate) use collective::communicate;
use index::{at, tabulate};
use products::SumOfProducts;

/// The primitive's result, of type `ty`. The operands have passed its type check.
pub(crate) fn compute(primitive: &Primitive, operands: &[Tensor], ty: Type) -> Checked<Tensor> {
    // No op reads scratch, so any values will do for it.
    if ty.elements() == 0 || matches!(primitive, Primitive::Scratch(_)) {
        return Ok(Tensor::from_fn(ty, |_| Scalar::Int(0)));
    }
    let x = &operands[0];
    Ok(match primitive {
        Primitive::Unary(op) => {
            Tensor::from_fn(ty, |position| arithmetic::unary(*op, x.get(position)))
        }
        Primitive::Binary(op) => {
            tabulate(ty, |index| binary(*op, at(x, index), at(&operands[1], index)))
        }
        Primitive::Where(_) => tabulate(ty, |index| {
            let chosen = if at(x, index) == Scalar::Bool(true) { 1 } else { 2 };
            at(&operands[chosen], index)
        }),
        Primitive::Cast(op) => Tensor::from_fn(ty, |position| x.get(position).cast(op.to)),
        Primitive::Lookup(op) => Tensor::from_fn(ty, |position| {
            let key = (x.get(position).as_int() as i64).clamp(op.first, op.last());
            Scalar::Int(op.table[(key - op.first) as usize].into())
        }),
        Primitive::AllReduce(_)
        | Primitive::ReduceScatter(_)
        | Primitive::ReplicatedAllGather(_) => return Err(needs_other_replicas(primitive)),
        Primitive::Reduce(op) => along::reduce(op, x, ty),
        Primitive::ArgSort(op) => along::arg_sort(op, x, ty),
        Primitive::CumSum(op) => along::cum_sum(op, x, ty),
        Primitive::MatMul(op) => op.compute(operands, ty),
        Primitive::BlockMatMul(op) => blocks::block_matmul(op, operands, ty),
        Primitive::Conv(op) => op.compute(operands, ty),
        Primitive::ConvTranspose(op) => op.compute(operands, ty),
        Primitive::MaxPool(op) => windows::max_pool(op, x, ty),
        Primitive::MaxPoolGradient(op) => windows::max_pool_gradient(op, x, &operands[1], ty),
        Primitive::AveragePool(op) => windows::average_pool(op, x, ty),
        // Moving code does nothing to any value. Those results, and scratch, were given above.
        Primitive::RemoteCodeLoad(_)
        | Primitive::InternalCodeCopy(_)
        | Primitive::CodeEvict(_)
        | Primitive::Scratch(_) => x.clone(),
        Primitive::Resize(op) => windows::resize(op, x, ty),
        Primitive::Identity(_) | Primitive::Reshape(_) => {
            Tensor::from_fn(ty, |position| x.get(position))
        }
        Primitive::Fetch(_) | Primitive::Receive(_) | Primitive::Spill(_) | Primitive::Move(_) => {
            x.clone()
        }
        Primitive::FetchRows(op) => gather::gather(&op.gather(), x, &operands[1], ty)?,
        Primitive::Transpose(op) => rearrange::transpose(op, x, ty),
        Primitive::Slice(op) => rearrange::slice(op, x, ty),
        Primitive::UpdateSlice(op) => rearrange::update_slice(op, x, &operands[1], ty),
        Primitive::Expand(_) => tabulate(ty, |index| at(x, index)),
        Primitive::Cut(op) => rearrange::cut(op, x, ty),
        Primitive::Concat(Concat { axis, .. }) | Primitive::Join(Join { axis, .. }) => {
            rearrange::concat(*axis, operands, ty)
        }
        Primitive::RemoteStore(_) | Primitive::RemoteLoad(_) => {
            return Err(Diagnostic::bug("a row was transferred outside a program"));
        }
        Primitive::Pad(op) => rearrange::pad(op, x, ty),
        Primitive::Gather(op) => gather::gather(op, x, &operands[1], ty)?,
        Primitive::GatherElements(op) => {
            let positions = gather::element_positions(x, &operands[1], op.axis)?;
            gather::read(x, &positions, ty)
        }
        Primitive::GatherNd(op) => {
            let positions = gather::slice_positions(x, &operands[1], op.batch_dims)?;
            gather::read(x, &positions, ty)
        }
        Primitive::ScatterElements(op) => {
            let positions = gather::element_positions(x, &operands[1], op.axis)?;
            gather::scatter(x, &positions, &operands[2], op.reduction, ty)
        }
        Primitive::ScatterNd(op) => {
            let positions = gather::slice_positions(x, &operands[1], 0)?;
            gather::scatter(x, &positions, &operands[2], op.reduction, ty)
        }
    })
}

/// The error for a collective that is computed on its own, as constant folding would.
fn needs_other_replicas(collective: &Primitive) -> Diagnostic {
    let message = format!(
        "`{}` depends on the other replicas, so only a run gives it",
        collective.op().label()
    );
    let error = Diagnostic::error("not-static", message).help("compute this without a collective");
    Diagnostic { cause: Cause::DependsOnData, ..error }
}
