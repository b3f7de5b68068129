//! Giving up concats in place, where they keep a split program from packing well.
//!
//! A concat that holds its operands is one long buffer, which must have its place from its first
//! part on. That saves bytes at the concat itself. But once a split has lowered the peaks around it,
//! such buffers may be all that the packer can't fit together. So a best candidate that packs badly
//! is measured once more, with every whole concat as a copy.

use tuck_ir::{Graph, Node};
use tuck_ops::{Checked, Editor, Oracle};

use super::problem::Measurement;
use super::referee::Referee;

/// A program that packs to over this many times its peak is worth the trial.
const BADLY_PACKED: f64 = 1.06;

/// Leaves the referee with the better of its best, and that graph with concats that copy.
pub(super) fn loosen_best<M: Measurement>(referee: &mut Referee<'_, M>) -> Checked<()> {
    let graph = referee.best_graph();
    let is_tight = referee.best_price().arena as f64 <= BADLY_PACKED * referee.best_peak() as f64;
    if is_tight || !graph.has_pieces() {
        return Ok(());
    }

    let oracle = referee.new_oracle();
    let Some(loosened) = with_copying_concats(&*oracle, graph)? else { return Ok(()) };
    let planned = referee.plan_in_place_of_best(loosened, oracle)?;
    if referee.would_win(planned.price())? {
        referee.keep_if_better(planned)?;
    }
    Ok(())
}

/// There is none if no op of the graph has a copying form.
fn with_copying_concats(oracle: &dyn Oracle, graph: &Graph) -> Checked<Option<Graph>> {
    let mut editor = Editor::new(oracle, graph);
    let mut is_changed = false;
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        let Some(form) = meaning.copying_form() else {
            editor.keep(value);
            continue;
        };
        let op = oracle.shape(&form, &meaning.operands)?.op.clone();
        let operands = editor.operands(value);
        editor.replace(value, &Node { op, ..node.clone() }, &operands);
        is_changed = true;
    }
    Ok(is_changed.then(|| editor.finish().graph))
}
