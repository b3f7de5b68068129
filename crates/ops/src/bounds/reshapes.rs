//! Reshapes of bounded values.
//!
//! A bounded value has the strides of its bound, so there is a gap after each run along a bounded
//! axis. `[n, 3, 4]` and `[3 * n, 4]` have their gaps in the same places, and one is a view of the
//! other. `[3, n]` has three gaps and `[3 * n]` has one, so that reshape is a copy.

use tuck_ir::{Extent, Type};

use super::primitives::Inferred;

/// The extents that `x` is reshaped to, of which one may be -1.
pub(super) fn reshaped(x: &Type, mut extents: Vec<Extent>) -> Inferred<Vec<Extent>> {
    let elements: Extent = x.extents().iter().product();
    let is_open = |extent: &Extent| extent.constant() == Some(-1);
    if let Some(open) = extents.iter().position(is_open) {
        let given: Extent = extents.iter().filter(|extent| !is_open(extent)).product();
        extents[open] = elements
            .exact_div(&given)
            .ok_or_else(|| format!("`{given}` doesn't divide `{elements}` at every size"))?;
    }

    let filled: Extent = extents.iter().product();
    if elements.is_too_large() || filled != elements {
        return Err(format!("`{elements}` elements don't fill `{filled}` at every size"));
    }
    Ok(extents)
}

/// Whether two types of as many elements have their gaps in the same places.
pub(super) fn have_same_gaps(a: &Type, b: &Type) -> bool {
    lengths_between_gaps(a) == lengths_between_gaps(b)
}

/// The shape with each static axis merged into the bounded one before it. Those before any bounded
/// axis make up the first entry.
fn lengths_between_gaps(ty: &Type) -> Vec<Extent> {
    let mut lengths = Vec::new();
    let mut current = Extent::from(1_i64);
    for extent in ty.extents() {
        if extent.is_bounded() {
            lengths.push(std::mem::replace(&mut current, extent));
        } else {
            current = &current * &extent;
        }
    }
    lengths.push(current);
    lengths
}
