//! How a result can share storage with an operand: as a view of it, by writing over it, or by
//! holding it as one of its parts.

use tuck_ir::{Region, Variant, View};

use super::{Definition, Meaning, Proposal};
use crate::{Along, Kernel, Primitive, Reach};

impl Meaning {
    /// Whether the result is its operand's elements, so that for some strides it needs no work.
    pub fn is_view(&self) -> bool {
        let is_view_at_bound = match &self.definition {
            Definition::Primitive(primitive) => primitive.semantics().is_view(),
            _ => self.declared(&Variant::View).is_some(),
        };
        is_view_at_bound && self.keeps_its_view()
    }

    /// The result's view, given the operand's. There is none unless the op is a view that these
    /// strides allow.
    pub fn view(&self, operand: &View) -> Option<View> {
        match &self.definition {
            _ if !self.is_view() => None,
            Definition::Primitive(primitive) => {
                primitive.semantics().view(operand, &self.result.shape)
            }
            _ => operand.reshaped(&self.result.shape),
        }
    }

    /// The operand's view that would give the result this one, for a view that keeps every element
    /// once.
    pub fn operand_view(&self, result: &View) -> Option<View> {
        let primitive = self.primitive().filter(|_| self.is_view())?;
        primitive.semantics().operand_view(result, &self.operands[0].shape)
    }

    /// The region of the result that is this operand unchanged, if there is one.
    pub fn held(&self, operand: usize) -> Option<Region> {
        self.held.get(operand).cloned()
    }

    /// The regions of the result that this variant writes: all of it, but for the operands that it
    /// holds.
    pub fn written(&self, variant: &Variant) -> Vec<Region> {
        let mut rest = vec![Region::whole(&self.result.shape)];
        for (operand, hole) in self.held.iter().enumerate() {
            // The holes come in rising order, so each lies in the last of what is left.
            if variant.holds(operand)
                && let Some(last) = rest.pop()
            {
                rest.extend(last.without(hole));
            }
        }
        rest
    }

    /// Whether the result may have the same view as this operand.
    pub fn overwrites(&self, operand: usize) -> bool {
        let ty = &self.operands[operand];
        let has_room = ty.is_shard() == self.result.is_shard()
            && ty.elements() == self.result.elements()
            && ty.dtype.bytes() == self.result.dtype.bytes();
        if !has_room {
            return false;
        }
        if let Some(chain) = &self.chain {
            return chain.queries() == Some(operand) && ty.shape == self.result.shape;
        }
        let is_declared = self.declared(&Variant::Over(operand)).is_some();
        match (&self.kernel, &self.definition) {
            (Some(kernel), _) => {
                // An op that lists its variants offers no others, however safe they would be.
                let is_offered = self.variants.is_none() || is_declared;
                is_offered && self.reads_own_index(kernel, operand)
            }
            (None, Definition::Primitive(primitive)) => {
                primitive.semantics().updates() && operand == 0
            }
            (None, _) => is_declared,
        }
    }

    /// Whether each element of an operand is read only for the result's element of the same index,
    /// or for a reduction of that element's row, which a kernel finishes before it writes the row.
    ///
    /// As many elements are not enough: every row of `sum(a[n, n] * w[n])` reads all of `w`.
    fn reads_own_index(&self, kernel: &Kernel, operand: usize) -> bool {
        if kernel.head_reads(operand) {
            return false;
        }
        // The map of a piece or of a pinned op forbids cuts by saying nothing, so ask the kernel.
        let map = kernel.index_map(&self.operands, &self.result);
        let shape = &self.operands[operand].shape;
        let missing_axes = self.result.rank().saturating_sub(shape.len());
        map.operands[operand].iter().enumerate().all(|(own_axis, reach)| {
            let axis = own_axis + missing_axes;
            let follows = *reach == Reach::same(Along::Axis(axis)) || kernel.axes.contains(&axis);
            let has_same_extent = self.result.shape.get(axis) == Some(&shape[own_axis]);
            shape[own_axis] == 1 || (follows && has_same_extent)
        })
    }

    /// Whether each result element is written only after the same element of every overwritable
    /// operand is read. Several such operands may then share the result's view, as in `mul(x, x)`.
    pub fn reads_before_writing(&self) -> bool {
        self.kernel.is_some()
    }

    /// What the op's declaration says of a variant, if it offers that one.
    pub fn declared(&self, variant: &Variant) -> Option<&Proposal> {
        self.variants.iter().flatten().find(|proposal| proposal.variant == *variant)
    }

    /// The variants that the op offers. An empty result takes no room, and has none.
    pub fn proposals(&self) -> Vec<Proposal> {
        if self.result.elements() == 0 {
            return Vec::new();
        }
        let mut proposals = Vec::new();
        if self.is_view() {
            proposals.push(self.proposal(Variant::View));
        }
        for operand in 0..self.operands.len() {
            if self.overwrites(operand) {
                proposals.push(self.proposal(Variant::Over(operand)));
            } else if self.can_hold(operand) {
                proposals.push(self.proposal(Variant::Holds(vec![operand])));
            }
        }
        proposals
    }

    /// Whether this operand may be written straight into its place in the result.
    pub fn can_hold(&self, operand: usize) -> bool {
        let must_copy = match self.primitive() {
            Some(Primitive::Concat(concat)) => concat.copy,
            Some(Primitive::Join(join)) => join.copy,
            _ => false,
        };
        !must_copy
            && self.operands[operand].elements() > 0
            && self.held(operand).is_some()
            && self.keeps_in_place(operand)
    }

    /// A variant, with whatever the op's declaration says of it.
    fn proposal(&self, variant: Variant) -> Proposal {
        let declared = self.declared(&variant).cloned();
        declared.unwrap_or(Proposal { variant, priority: None, is_idle: false })
    }
}
