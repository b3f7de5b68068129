//! The arithmetic of a collective: combining what the members of a group have sent.

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::{Binary, Operator};

use crate::pointer::Pointer;
use crate::scalar::binary;

/// Combines `blocks`, each as long as `result`, element by element and in their order. It rounds
/// once, at the end.
///
/// # Panics
///
/// If `result` is empty, or the operator is [`Operator::Local`], which combines nothing.
pub fn combine(operator: Operator, dtype: DType, blocks: &[u8], result: &mut [u8]) {
    let op = operator.op().expect("a local collective combines nothing");
    let block_bytes = result.len();
    let width = dtype.bytes();
    let members = Scalar::Int((blocks.len() / block_bytes) as i128);

    for (index, element) in result.chunks_exact_mut(width).enumerate() {
        let term_of = |block: &[u8]| term(operator, dtype, &block[index * width..]);
        let mut terms = blocks.chunks_exact(block_bytes).map(term_of);

        // Starting from the first term, and not from 0, keeps the sign of a sum of -0.
        let mut total = terms.next().unwrap_or(Scalar::Int(0));
        for term in terms {
            total = binary(op, total, term);
        }
        if operator == Operator::Mean {
            total = binary(Binary::Div, total, members);
        }
        // SAFETY: the chunk holds one element.
        unsafe { Pointer { address: element.as_mut_ptr(), dtype }.set(total) };
    }
}

/// What the element at the start of `bytes` contributes.
#[inline]
fn term(operator: Operator, dtype: DType, bytes: &[u8]) -> Scalar {
    let address = bytes[..dtype.bytes()].as_ptr().cast_mut();
    // SAFETY: the slice holds one element.
    let element = unsafe { Pointer { address, dtype }.get() };
    match operator {
        Operator::SquareAdd => binary(Binary::Mul, element, element),
        _ if operator.is_logical() => element.cast(DType::Bool),
        _ => element,
    }
}
