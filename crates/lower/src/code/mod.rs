//! Code loading: ordering the moves of code that a program asks for, and adding those that a small
//! memory needs.
//!
//! Whatever is done to one call of a function follows from that function alone, so all its calls
//! stay alike.

mod authored;
mod overlay;
mod tree;

use tuck_ir::{CodeSizes, Diagnostic, Help, Name, Plan};
use tuck_ops::{Checked, Oracle, code_moves};

use tree::Tree;

/// The plan in which the code of every call is resident and fits. Its decisions are added to
/// `notes`.
pub(crate) fn load(
    oracle: &dyn Oracle,
    plan: Plan,
    sizes: CodeSizes,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Plan> {
    let moves = code_moves(oracle, &plan.graph)?;
    if moves.is_empty() && sizes.memory.is_none() {
        return Ok(plan);
    }
    let mut tree = Tree::new(plan, moves)?;
    authored::check_destinations(&tree)?;
    authored::order(&mut tree);
    let needed = authored::rehearse(&tree, sizes)?;
    if let Some(memory) = sizes.memory.filter(|&memory| needed > memory) {
        notes.extend(overlay::insert(oracle, &mut tree, sizes, memory)?);
    }
    Ok(tree.finish())
}

/// A refusal of the way that a program moves its code.
fn refusal(message: String, node: &Name, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::misuse("code-loading", message).at_value(node, "here").help(help)
}
