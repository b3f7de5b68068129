//! The alias model: which in-place variants can hold together, and the order that they need.
//!
//! It starts from a plan in which each value has its own buffer, and is offered one variant at a
//! time. A variant makes a node's result share bytes with one of its operands, and so has two
//! tests to pass.
//!
//! **Can the two lie in one buffer?** (`families`.) The values that share a buffer are a
//! **family**. One of the two families must move into the other's buffer, which takes a new view
//! for each of its members.
//!
//! **Does every read still find its data?** (`hazards`.) Within a family, the values that are views
//! or parts of one another hold the same data, and are a **version**. A node that writes over one
//! of them starts a new version, and must run after every reader of the elements that it
//! overwrites.
//!
//! ```text
//! a = exp(x)
//! t = transpose(a)     View:    t joins the family of a, and its version
//! s = relu(a)          Over(0): s joins the family, and starts a new version
//! p = matmul(t, w)     reads the old version, so it must be moved before s
//! ```
//!
//! If `p` read `s` too, it could not run first, and the variant of `s` would be refused.

mod appends;
mod arrange;
mod families;
mod formats;
mod fragmentation;
mod hazards;
mod refusal;
mod remap;
mod versions;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use arrange::is_strided;
pub use arrange::with_outermost;
pub use refusal::Refusal;
pub use remap::Remap;
use tuck_ir::{EditedPlan, Operands, Placement, Plan, StorageKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Meaning, Oracle};
use versions::Versions;

use crate::join::Arrivals;
use crate::order::{Reordering, TopologicalOrder};

/// A plan that takes variants one at a time, and refuses those that would change a result.
#[derive(Clone)]
pub struct AliasModel<'a> {
    oracle: &'a dyn Oracle,
    /// Its nodes keep their numbers until `finish`. The order in which they run is `order`.
    plan: Plan,
    order: TopologicalOrder,
    meanings: ValueMap<Arc<Meaning>>,
    users: ValueMap<Operands>,

    /// Outputs and kept inputs, which no write may reach.
    is_live_out: ValueMap<bool>,
    /// Inputs and outputs, which the caller reads and writes in row-major order.
    must_be_row_major: ValueMap<bool>,
    /// The tensors of target kernels, which must keep the strides that they have.
    has_format: ValueMap<bool>,
    /// Inputs that an earlier segment has given a place, which they can't leave.
    is_pinned: ValueMap<bool>,
    /// The nodes that can hold just one operand, which is under half of their result. In order.
    wide_pads: Vec<Value>,
    /// Whether variants must be checked by `appends`.
    may_append_to_trimmed: bool,

    /// The members of each family, under the value that its buffer is named after.
    families: ValueMap<Operands>,
    /// The tiles that each family is placed on, under the same value.
    placements: ValueMap<Option<Placement>>,
    versions: Versions,

    // These two follow from the plan. They save time where a value has thousands of slices.
    /// The users of each value that have not become views.
    readers: ValueMap<Operands>,
    /// The span of each value's view.
    spans: ValueMap<Range<isize>>,
}

impl<'a> AliasModel<'a> {
    /// Starts from a plan with nothing in place. `arrivals` says what may not become of its inputs.
    pub fn new(
        oracle: &'a dyn Oracle,
        plan: Plan,
        arrivals: &Arrivals,
        reordering: Reordering,
    ) -> Checked<Self> {
        let graph = &plan.graph;
        let meanings = oracle.meanings(graph)?;
        let users = graph.users();

        let mut is_live_out = graph.returned();
        for &input in &arrivals.kept {
            is_live_out[input] = true;
        }
        let mut is_pinned = graph.table(false);
        for &input in &arrivals.pinned {
            is_pinned[input] = true;
        }
        let mut must_be_row_major = graph.returned();
        for (input, _) in graph.inputs() {
            must_be_row_major[input] = true;
        }
        // The caller writes those too.
        for (value, meaning) in meanings.iter_enumerated() {
            must_be_row_major[value] |= meaning.receives();
        }

        let mut model = Self {
            oracle,
            has_format: graph.table(false),
            order: TopologicalOrder::new(&plan, reordering),
            is_live_out,
            must_be_row_major,
            is_pinned,
            wide_pads: fragmentation::wide_pads(&meanings),
            may_append_to_trimmed: appends::may_append_to_trimmed(&meanings),
            families: graph.values().map(|value| Operands::from_slice(&[value])).collect(),
            placements: graph.nodes.iter().map(|node| node.origin.placement).collect(),
            versions: Versions::new(graph),
            readers: users.clone(),
            spans: plan.storage.iter().map(|storage| storage.view.span()).collect(),
            meanings,
            users,
            plan,
        };
        model.order_kernel_tensors();
        Ok(model)
    }

    /// The plan so far, in its original order.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What a node means.
    pub fn meaning(&self, value: Value) -> &Meaning {
        &self.meanings[value]
    }

    /// Whether some node has been moved for the sake of a variant.
    pub fn has_reordered(&self) -> bool {
        self.order.has_changed()
    }

    /// Gives a node a variant that its op proposes. A refusal leaves the plan as it was.
    pub fn propose(&mut self, value: Value, proposed: &Variant) -> Result<(), Refusal> {
        let variant = combine(&self.plan[value].variant, proposed).ok_or(Refusal::HasVariant)?;
        let operand = self.plan.graph[value].operands[proposed.operand()];
        self.check_in_arena(operand)?;
        self.check_in_arena(value)?;
        if matches!(proposed, Variant::Holds(_)) {
            self.check_packs_well(operand, value)?;
        }
        self.check_same_tiles(value, operand, proposed)?;
        let mut relocation = self.find_relocation(value, proposed)?;

        // Hazards depend on the new views, so the variant is tried out and undone if it fails.
        let old_variant = std::mem::replace(&mut self.plan.storage[value].variant, variant);
        self.swap_views(&mut relocation);
        let outcome = self
            .check_appends(value, operand)
            .and_then(|()| self.order_reads_before_writes(value, operand));
        if let Err(refusal) = outcome {
            self.swap_views(&mut relocation);
            self.plan.storage[value].variant = old_variant;
            return Err(refusal);
        }

        self.merge_families(&relocation, self.placement(operand));
        self.record_version(value, operand);
        Ok(())
    }

    /// The plan, in an order that meets its constraints, with the axis order of each buffer chosen.
    pub fn finish(mut self) -> EditedPlan {
        for value in self.plan.graph.values() {
            self.arrange_family(value);
            // A value that shares a buffer with a placed one lies on the same tiles.
            let inherited = self.placement(value);
            let placement = &mut self.plan.graph.nodes[value].origin.placement;
            *placement = placement.or(inherited);
        }
        self.plan.reordered(&self.order.into_sequence())
    }

    /// The tiles that a value's family is placed on.
    fn placement(&self, value: Value) -> Option<Placement> {
        self.placements[self.plan[value].buffer]
    }

    fn check_in_arena(&self, value: Value) -> Result<(), Refusal> {
        match self.plan.kind(value) {
            StorageKind::Arena => Ok(()),
            kind => Err(Refusal::OutsideArena(kind)),
        }
    }

    fn check_same_tiles(
        &self,
        value: Value,
        operand: Value,
        proposed: &Variant,
    ) -> Result<(), Refusal> {
        let own = self.placement(value);
        // A result that is not placed may lie where its operand does, unless that is only a part.
        let may_follow_operand = own.is_none() && !matches!(proposed, Variant::Holds(_));
        if may_follow_operand || own == self.placement(operand) {
            Ok(())
        } else {
            Err(Refusal::OtherTiles)
        }
    }

    /// Notes which data a node holds, now that it has its new variant.
    fn record_version(&mut self, value: Value, operand: Value) {
        let variant = &self.plan[value].variant;
        if *variant == Variant::View
            && let Ok(position) = self.readers[operand].binary_search(&value)
        {
            self.readers[operand].remove(position);
        }
        match variant {
            Variant::Over(_) => self.versions.add_writer(operand, value),
            _ => self.versions.merge(value, operand),
        }
    }
}

/// A node's variant once it takes a proposal too. Only holding one more operand can be added to a
/// variant that it has already.
fn combine(current: &Variant, proposed: &Variant) -> Option<Variant> {
    match (current, proposed) {
        (Variant::Fresh, Variant::View | Variant::Over(_) | Variant::Holds(_)) => {
            Some(proposed.clone())
        }
        (Variant::Holds(held), Variant::Holds(_)) => {
            let position = proposed.operand();
            let insert_at = held.binary_search(&position).err()?;
            let mut held = held.clone();
            held.insert(insert_at, position);
            Some(Variant::Holds(held))
        }
        _ => None,
    }
}
