//! Which cuts of a bounded op are the same at every size.
//!
//! A piece has a fixed region, and computes as much of it as a run has. On a static axis that is all
//! of it. A bounded axis can be cut only where each operand that follows it does so index for index,
//! with the same extent. Then the piece and what it reads run out together, and a piece that lies
//! past the end of a run is empty.

use tuck_ir::{Attr, Op, Type};

use crate::primitive::FIRST_SPATIAL;
use crate::{Along, IndexMap, KernelStep, Meaning, Primitive, Reach, Work};

impl Meaning {
    /// The meaning with an index map that holds [at every size](Self::at_every_size).
    pub(crate) fn with_fixed_cuts(mut self) -> Self {
        if self.is_bounded() {
            self.index_map = self.at_every_size(self.index_map.clone());
        }
        self
    }

    /// A map of this op at the bound, without the cuts that would be wrong at another size.
    pub(crate) fn at_every_size(&self, mut map: IndexMap) -> IndexMap {
        if !self.is_bounded() {
            return map;
        }
        for along in (0..self.result.rank()).map(Along::Axis).chain([Along::Sum]) {
            if !self.is_fixed_cut(&map, along) {
                map.forbid(along);
            }
        }
        map
    }

    fn is_fixed_cut(&self, map: &IndexMap, along: Along) -> bool {
        let extent = match along {
            Along::Axis(axis) if self.is_moved_by_attributes(axis) => return false,
            // A piece may be empty, and no window fits an empty axis.
            Along::Axis(axis) if self.slides_along(axis) && self.result.bounded(axis).is_some() => {
                return false;
            }
            Along::Axis(axis) => self.result.bounded(axis),
            // The parts of a mean are divided by a count, which would have to be bounded too.
            Along::Sum if self.reduces_bounded_axis() => return false,
            Along::Sum => None,
        };
        self.operands.iter().enumerate().all(|(position, operand)| {
            let Some((own_axis, window)) = map.follower(position, along) else { return true };
            let keeps_pace = Reach::Window(window) == Reach::same(along);
            operand.bounded(own_axis) == extent && (extent.is_none() || keeps_pace)
        })
    }

    /// Whether the op is a pool or has a conv, and this is a spatial axis of its result.
    fn slides_along(&self, axis: usize) -> bool {
        let is_conv = |step: &KernelStep| {
            matches!(step.work, Work::Apply(Primitive::Conv(_) | Primitive::ConvTranspose(_)))
        };
        let has_conv = self.kernel.as_ref().is_some_and(|kernel| kernel.steps.iter().any(is_conv));
        axis >= FIRST_SPATIAL && (has_conv || self.is_pool())
    }

    fn reduces_bounded_axis(&self) -> bool {
        let Some(kernel) = &self.kernel else { return false };
        let is_bounded = |ty: &Type| kernel.axes.iter().any(|&axis| ty.bounded(axis).is_some());
        let mut domains = kernel.steps.iter().filter(|step| step.ty.rank() == kernel.domain.len());
        domains.any(|step| is_bounded(&step.ty))
    }

    /// Whether the op's attributes bear on an axis of the result in a way that depends on the sizes,
    /// or that a piece of a bounded axis could not keep.
    fn is_moved_by_attributes(&self, axis: usize) -> bool {
        let is_bounded = self.result.bounded(axis).is_some();
        let has_extent = |name: &str, entry: usize| {
            let list = self.local_op().attribute(name).and_then(Attr::as_list);
            list.is_some_and(|list| list[entry].is_bounded())
        };
        match self.primitive() {
            // With gaps in other places, no range of the result is a range of the operand.
            Some(Primitive::Reshape(_)) => !self.keeps_its_view(),
            Some(Primitive::Slice(slice)) => {
                let entry = slice.axes.iter().position(|&sliced| sliced == axis);
                entry.is_some_and(|it| is_bounded || has_extent("starts", it))
            }
            Some(Primitive::Pad(_)) => {
                has_extent("pads", axis) || has_extent("pads", axis + self.result.rank())
            }
            Some(Primitive::Resize(resize)) => {
                is_bounded && !resize.keeps(axis, self.operands[0].shape[axis])
            }
            _ => false,
        }
    }
}

/// The op of a piece of `whole` that has the type `piece`, given that op at the bound.
pub(crate) fn with_extents_of_whole(at_bound: &Op, whole: &Meaning, piece: &Type) -> Op {
    let shape_attribute = match whole.primitive() {
        Some(Primitive::Reshape(_) | Primitive::Expand(_)) => Some("shape"),
        Some(Primitive::Resize(_)) => Some("sizes"),
        _ => None,
    };
    let attributes = at_bound.attributes().iter().map(|attribute| {
        let name = &*attribute.name;
        let value = match whole.local_op().attribute(name) {
            _ if Some(name) == shape_attribute => piece.extents().into(),
            Some(of_whole) => restored(&attribute.value, of_whole, whole, name),
            None => attribute.value.clone(),
        };
        (name, value)
    });
    Op::named(&at_bound.label(), attributes)
}

/// An attribute of a piece. The entries that the cut has left as they are at the bound become those
/// of the whole again.
fn restored(of_piece: &Attr, of_whole: &Attr, whole: &Meaning, name: &str) -> Attr {
    let whole_at_bound = whole.primitive().map(Primitive::op);
    let at_bound = whole_at_bound.as_ref().and_then(|op| op.attribute(name));
    if at_bound == Some(of_piece) {
        return of_whole.clone();
    }
    if let Some(own) = of_piece.as_list()
        && let Some(bounded) = of_whole.as_list()
        && let Some(fixed) = at_bound.and_then(Attr::as_list)
        && own.len() == fixed.len()
    {
        let entry = |at: usize| if own[at] == fixed[at] { &bounded[at] } else { &own[at] };
        return (0..own.len()).map(|at| entry(at).clone()).collect();
    }
    of_piece.clone()
}
