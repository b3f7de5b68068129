//! From an op and its places to what a back end must compute.

use tuck_ir::{Diagnostic, Variant};
use tuck_ops::primitive::{ArgSort, Combine, CumSum, Resize};
use tuck_ops::{Checked, Kernel, Meaning, Primitive};

use crate::chain::PlacedChain;
use crate::indexed::IndexedAccess;
use crate::movement::{Border, needs_copy};
use crate::placed::Placed;
use crate::pool::{Pool, Unpool};
use crate::product::Product;

/// One loop nest's worth of a step, on places of type `P`.
pub enum Computation<'a, P> {
    /// Elementwise ops, perhaps with reductions over one set of axes.
    Map {
        /// The expression, which has no head.
        kernel: &'a Kernel,
        /// The places of the kernel's operands.
        operands: &'a [P],
        /// Where it writes.
        result: &'a P,
    },
    /// A matmul or a convolution, with its epilogue.
    Product(Product<'a, P>),
    /// Stages that hand their results on a block at a time.
    Chain(PlacedChain<'a, P>),
    /// A max pool or an average pool.
    Pool(Pool<'a, P>),
    /// The gradient of a max pool.
    Unpool(Unpool<'a, P>),
    /// A copy between two places of one shape, which are neither empty nor the same.
    Copy {
        /// Where it reads.
        from: P,
        /// Where it writes.
        to: P,
    },
    /// A copy in row-major order, between places whose strides allow no shape in common.
    FlatCopy {
        /// Where it reads.
        from: &'a P,
        /// Where it writes.
        to: &'a P,
    },
    /// The border of a pad, whose operand is in its place by then.
    Border(Border<'a, P>),
    /// Copies slices of the table to the list.
    Gather(IndexedAccess<'a, P>),
    /// Writes the list into slices of the table, in the order of the indices.
    Scatter {
        /// The slices.
        access: IndexedAccess<'a, P>,
        /// How an element joins the one that is there.
        combine: Combine,
    },
    /// The indices that sort each line along one axis.
    Sort {
        /// The axis and the order.
        op: &'a ArgSort,
        /// Where it reads.
        operand: &'a P,
        /// Where it writes.
        result: &'a P,
    },
    /// The running sum of each line along one axis.
    RunningSum {
        /// The axis and the direction.
        op: &'a CumSum,
        /// Where it reads.
        operand: &'a P,
        /// Where it writes.
        result: &'a P,
    },
    /// Resampling to other extents.
    Resize {
        /// It gives the taps of each index.
        op: &'a Resize,
        /// Where it reads.
        operand: &'a P,
        /// Where it writes.
        result: &'a P,
    },
}

/// What computes an op on these places, in the order that it must run. There is nothing if the
/// result is empty, or already in its place.
///
/// Exchanges, collectives and opaque ops reach outside the program. They have no description, and
/// each back end deals with them before it asks for one.
pub fn describe<'a, P: Placed>(
    meaning: &'a Meaning,
    variant: &Variant,
    operands: &'a [P],
    result: &'a P,
) -> Checked<Vec<Computation<'a, P>>> {
    if meaning.result.elements() == 0 {
        return Ok(Vec::new());
    }

    if let Some(chain) = &meaning.chain {
        return Ok(vec![Computation::Chain(PlacedChain::new(chain, operands, result))]);
    }
    if let Some(kernel) = &meaning.kernel {
        let computation = match kernel.head() {
            Some(head) => Computation::Product(Product::new(kernel, head, operands, result)?),
            None => Computation::Map { kernel, operands, result },
        };
        return Ok(vec![computation]);
    }

    let primitive = meaning.primitive().ok_or_else(|| has_no_description(meaning))?;
    let operand = &operands[0];
    let single = match primitive {
        Primitive::Gather(op) => {
            Computation::Gather(IndexedAccess::slices(operand, &operands[1], result, op.axis))
        }
        Primitive::GatherElements(op) => {
            Computation::Gather(IndexedAccess::elements(operand, &operands[1], result, op.axis))
        }
        Primitive::GatherNd(op) => {
            Computation::Gather(IndexedAccess::tuples(operand, &operands[1], result, op.batch_dims))
        }
        Primitive::MaxPool(op) => Computation::Pool(Pool::max(op, operand, result)),
        Primitive::AveragePool(op) => Computation::Pool(Pool::average(op, operand, result)),
        Primitive::MaxPoolGradient(op) => {
            Computation::Unpool(Unpool::new(op, operand, &operands[1], result))
        }
        Primitive::ArgSort(op) => Computation::Sort { op, operand, result },
        Primitive::CumSum(op) => Computation::RunningSum { op, operand, result },
        Primitive::Resize(op) => Computation::Resize { op, operand, result },
        _ => return movements(primitive, meaning, variant, operands, result),
    };
    Ok(vec![single])
}

/// The ops that start by copying operands into the result, unless they lie there already.
fn movements<'a, P: Placed>(
    primitive: &'a Primitive,
    meaning: &Meaning,
    variant: &Variant,
    operands: &'a [P],
    result: &'a P,
) -> Checked<Vec<Computation<'a, P>>> {
    let operand = &operands[0];
    let mut computations = Vec::new();
    match primitive {
        Primitive::ScatterElements(op) => {
            let access = IndexedAccess::elements(result, &operands[1], &operands[2], op.axis);
            computations.extend(copy(operand, result));
            computations.push(Computation::Scatter { access, combine: op.reduction });
        }
        Primitive::ScatterNd(op) => {
            let access = IndexedAccess::tuples(result, &operands[1], &operands[2], 0);
            computations.extend(copy(operand, result));
            computations.push(Computation::Scatter { access, combine: op.reduction });
        }
        Primitive::UpdateSlice(op) => {
            let updates = &operands[1];
            let target = op.target(result.view(), &updates.view().shape());
            let target = target.ok_or_else(|| has_no_description(meaning))?;
            computations.extend(copy(operand, result));
            computations.extend(copy(updates, &result.with_view(target)));
        }
        Primitive::Concat(_) | Primitive::Join(_) => {
            computations = copy_parts(meaning, variant, operands, result);
        }
        Primitive::Pad(op) => {
            computations = copy_parts(meaning, variant, operands, result);
            computations.push(Computation::Border(Border::new(op, operand, result)));
        }
        Primitive::Move(_) | Primitive::Receive(_) => computations.extend(copy(operand, result)),
        Primitive::Reshape(_) => computations.extend(reshape(operand, result)),
        // What is left are views, such as a transpose, that the plan gave storage of their own.
        _ => {
            let view = meaning.view(operand.view()).ok_or_else(|| has_no_description(meaning))?;
            computations.extend(copy(&operand.with_view(view), result));
        }
    }
    Ok(computations)
}

fn copy<'a, P: Placed>(from: &P, to: &P) -> Option<Computation<'a, P>> {
    needs_copy(from, to).then(|| Computation::Copy { from: from.clone(), to: to.clone() })
}

/// Copies each operand to its region of the result, but for those that were computed there.
fn copy_parts<'a, P: Placed>(
    meaning: &Meaning,
    variant: &Variant,
    operands: &[P],
    result: &P,
) -> Vec<Computation<'a, P>> {
    let mut copies = Vec::new();
    for (position, operand) in operands.iter().enumerate() {
        if !variant.holds(position)
            && let Some(region) = meaning.held(position)
        {
            copies.extend(copy(operand, &result.region(&region)));
        }
    }
    copies
}

/// A plain copy, if the strides of either side can take the other's shape.
fn reshape<'a, P: Placed>(from: &'a P, to: &'a P) -> Option<Computation<'a, P>> {
    if let Some(view) = from.view().reshaped(&to.view().shape()) {
        return copy(&from.with_view(view), to);
    }
    if let Some(view) = to.view().reshaped(&from.view().shape()) {
        return copy(from, &to.with_view(view));
    }
    Some(Computation::FlatCopy { from, to })
}

fn has_no_description(meaning: &Meaning) -> Diagnostic {
    let op = meaning.op.label();
    Diagnostic::bug(format!("`{op}` is a step, but is neither a primitive nor one kernel"))
}
