//! The proof that a piece computes its region of the whole from the regions that it reads.
//!
//! The planner cuts an op by its index map, and edits its attributes to suit. Here neither is
//! trusted: what a cut needs of each operand is worked out again from the whole op's attributes.

mod addends;
mod bodies;
mod bounded;
mod chains;
mod cut;
mod kernels;
mod primitives;
mod windows;

use tuck_ir::Region;
use tuck_ops::{Meaning, Primitive, Read};

pub(super) use self::addends::{has_epilogue_operands, only_adds_to_head, reads_epilogue};
use self::cut::{NeededRegion, PieceCut};
pub(super) use self::kernels::sum_length;

/// Whether the op `local`, on these `reads` of the operands of `whole`, gives this region of it.
pub fn computes_region(whole: &Meaning, local: &Meaning, region: &Region, reads: &[Read]) -> bool {
    let Some(piece) = PieceCut::new(whole, local, region) else { return false };
    if !piece.holds_at_every_size(reads) {
        return false;
    }
    if let Some(chain) = &whole.chain {
        return chains::computes_piece(&piece, chain, reads).unwrap_or(false);
    }
    if let Some(kernel) = &whole.target_kernel {
        let local = local.target_kernel.as_ref().and_then(|local| local.body.as_ref());
        let bodies = kernel.body.as_ref().zip(local);
        return bodies
            .is_some_and(|(whole, local)| bodies::computes_region(&piece, whole, local, reads));
    }
    let is_needed = |read: &Read| match read {
        Read::Operand(position, region) => is_needed_region(&piece, *position, region),
        Read::Partial => true,
    };
    // Each part of a sum but the first adds to the sum so far.
    let resumes_sum = piece.axis.is_none() && piece.range.start > 0;
    reads.iter().all(is_needed) && reads.contains(&Read::Partial) == resumes_sum
}

/// Whether `read` is the region of an operand of the whole from which the local op computes the
/// piece.
fn is_needed_region(piece: &PieceCut<'_>, position: usize, read: &Region) -> bool {
    let whole = piece.whole;
    let need = match (&whole.kernel, whole.primitive()) {
        (Some(kernel), _) => piece.need_of_kernel(kernel, position, read),
        // A slice whose start moves with the sizes is copied, but at the bound it is a view too.
        (None, Some(primitive)) if whole.is_view() || matches!(primitive, Primitive::Slice(_)) => {
            return piece.shows_its_elements(primitive, read).unwrap_or(false);
        }
        (None, Some(primitive)) => piece.need_of_primitive(primitive, position, read),
        (None, None) => None,
    };

    let all = Region::whole(&whole.operands[position].shape);
    match need {
        Some(NeededRegion::All) => *read == all,
        Some(NeededRegion::Range { axis, range }) => *read == all.with(axis, range),
        None => false,
    }
}
