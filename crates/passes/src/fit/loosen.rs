//! Giving up concats in place, where they keep a split program from packing well.
//!
//! A concat that holds its operands is one long buffer, which must have its place from its first
//! part on. That saves bytes at the concat itself. But once a split has lowered the peaks around it,
//! such buffers may be all that the packer can't fit together. So a best candidate that packs badly
//! is measured once more, with every concat as a copy.

use std::sync::Arc;

use tuck_ir::{Graph, Node, Op, OpKind, Piece, Type, Whole};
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
        let copying_op = match node.op.kind() {
            OpKind::Piece(piece) => copying_piece(oracle, piece)?,
            _ => copying_form(oracle, &node.op, &graph.operand_types(value))?,
        };
        is_changed |= copying_op.is_some();
        let op = copying_op.unwrap_or_else(|| node.op.clone());
        let operands = editor.operands(value);
        editor.replace(value, &Node { op, ..node.clone() }, &operands);
    }
    Ok(is_changed.then(|| editor.finish().graph))
}

/// The same piece of its whole's copying form.
fn copying_piece(oracle: &dyn Oracle, piece: &Piece) -> Checked<Option<Op>> {
    let types: Vec<Type> = piece.whole.operands.iter().map(|(_, ty)| ty.clone()).collect();
    let Some(op) = copying_form(oracle, &piece.whole.op, &types)? else { return Ok(None) };
    let whole = Arc::new(Whole { op, ..Whole::clone(&piece.whole) });
    Ok(Some(OpKind::Piece(Piece { whole, region: piece.region.clone() }).into()))
}

fn copying_form(oracle: &dyn Oracle, op: &Op, operands: &[Type]) -> Checked<Option<Op>> {
    if op.is_source() {
        return Ok(None);
    }
    let Some(form) = oracle.shape(op, operands)?.copying_form() else { return Ok(None) };
    Ok(Some(oracle.shape(&form, operands)?.op.clone()))
}
