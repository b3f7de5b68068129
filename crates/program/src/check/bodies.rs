//! The proof that a target kernel's body allows a variant that the kernel declares.
//!
//! A kernel that writes over an operand promises what tuck's own do: it writes an element after the
//! reads that the element needs, and reduces a whole row before it writes any of that row. So the
//! write is safe if each element of the result needs only the operand's element at its own address,
//! and perhaps the row that this lies in. The operand's view is carried through the body to see.

use tuck_ir::View;
use tuck_ops::{BodyStep, FlatBody, Primitive};

use super::views::{have_one_order, rearranged};

/// The elements of the operand that each element of a step needs.
#[derive(Clone)]
struct NeededElements {
    /// One for each index of the step.
    view: View,
    /// The extent and stride of each axis that has been reduced. All the elements along these are
    /// needed too.
    row: Vec<(usize, isize)>,
}

/// Whether a body reads the operand at this position only where that lies under its result.
pub(super) fn reads_before_writing(
    body: &FlatBody,
    position: usize,
    operand: &View,
    result: &View,
) -> bool {
    // A step that doesn't depend on the operand needs nothing of it.
    let mut needs: Vec<Option<NeededElements>> = vec![None; body.steps.len()];
    needs[position] = Some(NeededElements { view: operand.clone(), row: Vec::new() });
    for (index, step) in body.steps.iter().enumerate() {
        let reads: Vec<_> = step.operands.iter().filter_map(|&read| needs[read].as_ref()).collect();
        if reads.is_empty() {
            continue;
        }
        let Some(needed) = carried_through(step, &reads) else { return false };
        needs[index] = Some(needed);
    }
    needs[body.result].as_ref().is_none_or(|needed| needed.view == *result)
}

/// What a step needs, given what its operands do. There is nothing if no view can say that.
fn carried_through(step: &BodyStep, reads: &[&NeededElements]) -> Option<NeededElements> {
    let shape = &step.meaning.result.shape;
    let first = reads[0];
    let with_view = |view: View| NeededElements { view, row: first.row.clone() };
    match step.meaning.primitive()? {
        Primitive::Unary(_)
        | Primitive::Binary(_)
        | Primitive::Where(_)
        | Primitive::Cast(_)
        | Primitive::Lookup(_) => {
            let broadcast = |read: &&NeededElements| NeededElements {
                view: read.view.expanded(shape),
                row: read.row.clone(),
            };
            let mut broadcasts = reads.iter().map(broadcast);
            let first = broadcasts.next()?;
            broadcasts.try_fold(first, |all, next| all.with(&next))
        }
        Primitive::Reduce(reduce) => first.reduced(&reduce.axes),
        Primitive::Reshape(_) => {
            let view = first.view.reshaped(shape)?;
            have_one_order(&first.view, &view).then(|| with_view(view))
        }
        other => rearranged(other, &first.view, shape).map(with_view),
    }
}

impl NeededElements {
    /// What two values of one shape need together: the same elements, or one's row.
    fn with(&self, other: &Self) -> Option<Self> {
        let row = shared_row(&self.row, &other.row)?;
        let mut axes = Vec::new();
        for (&own, &others) in self.view.axes().iter().zip(other.view.axes()) {
            axes.push(match (own, others) {
                _ if own == others => own,
                ((_, 0), _) if self.row.contains(&others) => others,
                (_, (_, 0)) if other.row.contains(&own) => own,
                _ => return None,
            });
        }
        let offset = self.view.offset();
        (offset == other.view.offset()).then(|| Self { view: View::new(offset, axes), row })
    }

    fn reduced(&self, reduced_axes: &[usize]) -> Option<Self> {
        let mut axes = self.view.axes().to_vec();
        let mut row = Vec::new();
        for &axis in reduced_axes {
            let (extent, stride) = std::mem::replace(&mut axes[axis], (1, 0));
            if stride != 0 {
                row.push((extent, stride));
            }
        }
        row.sort_unstable();
        Some(Self { view: View::new(self.view.offset(), axes), row: shared_row(&self.row, &row)? })
    }
}

/// The one row of two, of which either may be empty. Rows and columns can't both be read first.
fn shared_row(a: &[(usize, isize)], b: &[(usize, isize)]) -> Option<Vec<(usize, isize)>> {
    match (a, b) {
        ([], row) | (row, []) => Some(row.to_vec()),
        _ => (a == b).then(|| a.to_vec()),
    }
}

/// The operand that a body gives back with its elements unchanged, and in the same order.
pub(super) fn unchanged_operand(body: &FlatBody) -> Option<usize> {
    let mut index = body.result;
    while index >= body.arity() {
        let BodyStep { meaning, operands } = &body.steps[index];
        let changes_nothing = match meaning.primitive()? {
            Primitive::Identity(_) | Primitive::Reshape(_) => true,
            Primitive::Cast(_) => meaning.operands[0] == meaning.result,
            _ => false,
        };
        index = *operands.first().filter(|_| changes_nothing)?;
    }
    Some(index)
}
