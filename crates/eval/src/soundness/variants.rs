//! What an op gives when its variant is really applied.
//!
//! The evaluator works out of place. So this plays out what the variant does to the bytes: a view
//! or an idle write leaves the operand's elements as the result, whatever the op would compute, and
//! a write in place spoils the operand while the op still runs.

use tuck_ir::{Tensor, Variant, View};
use tuck_ops::{Checked, Kernel, Meaning};

use crate::walk::Replicated;

/// The result of an op in a variant. `compute` gives its result out of place.
pub(super) fn apply_in_variant(
    meaning: &Meaning,
    variant: &Variant,
    operands: &[Replicated],
    compute: impl Fn(&[Replicated]) -> Checked<Replicated>,
) -> Checked<Replicated> {
    let mut results = compute(operands)?;
    let is_idle = meaning.declared(variant).is_some_and(|declared| declared.is_idle);
    let whole = View::dense(&meaning.result.shape);
    match variant {
        Variant::View => {
            if let Some(view) = meaning.view(&View::dense(&meaning.operands[0].shape)) {
                copy_elements(&operands[0], &view, &mut results, &whole);
            }
        }
        Variant::Over(position) if is_idle => {
            copy_elements(&operands[*position], &whole, &mut results, &whole);
        }
        Variant::Over(position) => {
            if let Some(kernel) = &meaning.kernel {
                return Ok(write_in_two_turns(kernel, *position, operands, results, compute));
            }
        }
        Variant::Holds(held) => {
            for &position in held {
                let Some(region) = meaning.held(position) else { continue };
                let source = View::dense(&meaning.operands[position].shape);
                copy_elements(&operands[position], &source, &mut results, &whole.region(&region));
            }
        }
        _ => {}
    }
    Ok(results)
}

/// On each replica, copies the elements at one view of `sources` to another of `results`.
fn copy_elements(sources: &Replicated, from: &View, results: &mut Replicated, to: &View) {
    for (source, result) in sources.iter().zip(results) {
        let mut elements: Vec<_> = result.iter().collect();
        for index in 0..to.elements() {
            elements[address(to, index)] = source.get(address(from, index));
        }
        *result = Tensor::from_fn(result.ty().clone(), |position| elements[position]);
    }
}

/// Where a view has the element at this row-major index.
fn address(view: &View, mut index: usize) -> usize {
    let mut address = view.offset();
    for &(extent, stride) in view.axes().iter().rev() {
        address += (index % extent) as isize * stride;
        index /= extent;
    }
    address as usize
}

/// The result if every other row is written over the operand first, and the remaining rows are
/// then computed from what is left of it. A **row** is what a kernel finishes before it writes.
fn write_in_two_turns(
    kernel: &Kernel,
    position: usize,
    operands: &[Replicated],
    results: Replicated,
    compute: impl Fn(&[Replicated]) -> Checked<Replicated>,
) -> Replicated {
    let merged = |first: &Tensor, second: &Tensor| {
        let shape = &first.ty().shape;
        let element = |index: usize| {
            if is_in_first_turn(kernel, shape, index) {
                first.get(index)
            } else {
                second.get(index)
            }
        };
        Tensor::from_fn(second.ty().clone(), element)
    };

    let mut spoilt = operands.to_vec();
    for (operand, result) in spoilt[position].iter_mut().zip(&results) {
        *operand = merged(result, operand);
    }
    // The rows that are done may now be out of the op's domain, which a real step would not see.
    let Ok(later) = compute(&spoilt) else { return results };
    results.iter().zip(&later).map(|(first, second)| merged(first, second)).collect()
}

/// Colours the rows like a chessboard, so that neighbours along any axis are in different turns.
fn is_in_first_turn(kernel: &Kernel, shape: &[usize], mut index: usize) -> bool {
    let mut sum = 0;
    for (axis, &extent) in shape.iter().enumerate().rev() {
        if !kernel.axes.contains(&axis) {
            sum += index % extent;
        }
        index /= extent;
    }
    sum.is_multiple_of(2)
}
