//! Code loading: ordering the moves of code that a program asks for, and adding those that a small
//! memory needs.
//!
//! A function's code must be **resident**, in the memory that code runs from, while it is called. A
//! **move** is an op that loads, copies or evicts the code of one function.
//!
//! Whatever is done to one call of a function follows from that function alone, so all its calls
//! stay alike.

mod overlay;
mod requested;
mod tree;

use std::sync::Arc;

use tuck_ir::{CodeSizes, Diagnostic, Plan};
use tuck_ops::{Checked, Oracle, code_moves};

use self::tree::CallTree;
use crate::revision::Revision;

/// The plan in which the code of every call is resident and fits. Its decisions are added to
/// `notes`.
pub(crate) fn load(
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    sizes: CodeSizes,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Revision> {
    let moves = code_moves(oracle, &plan.graph)?;
    if moves.is_empty() && sizes.memory.is_none() {
        return Ok(Revision::unmoved(plan));
    }
    requested::check_unread(&plan, &moves)?;
    requested::check_destinations(&plan, &moves)?;

    let mut tree = CallTree::new(Arc::unwrap_or_clone(plan), moves);
    requested::order_moves(&mut tree);
    let needed = requested::peak_resident_bytes(&tree, sizes)?;
    if let Some(memory) = sizes.memory
        && needed > memory
    {
        notes.extend(overlay::insert_moves(oracle, &mut tree, sizes, memory)?);
    }
    Ok(tree.finish().into())
}
