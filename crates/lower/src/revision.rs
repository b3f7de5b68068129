//! What each step of lowering gives back.

use std::sync::Arc;

use tuck_ir::{EditedPlan, Plan, Renumbering};

/// A plan after a step. Most steps leave most plans alone, so a step copies the plan that it is
/// given only once it has something to change.
pub(crate) struct Revision {
    pub(crate) plan: Arc<Plan>,
    /// Where the values went.
    pub(crate) moved: Renumbering,
}

impl Revision {
    /// The result of a step that added and moved no node.
    pub(crate) fn unmoved(plan: Arc<Plan>) -> Self {
        Self { moved: Renumbering::identity(&plan.graph), plan }
    }
}

impl From<EditedPlan> for Revision {
    fn from(EditedPlan { plan, moved }: EditedPlan) -> Self {
        Self { plan: Arc::new(plan), moved }
    }
}
