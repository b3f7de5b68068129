//! What a target asks of a model before any pass sees it.

use tuck_config::Target;
use tuck_ir::{Diagnostic, Node, TileSet, counted};
use tuck_ops::{Checked, Oracle};

use crate::ir::Ir;

/// The model with its integers as the target holds them. It is refused if it is placed on tiles
/// that don't exist.
pub(crate) fn adapt(oracle: &dyn Oracle, ir: &Ir, target: &Target) -> Checked<Ir> {
    for node in ir.graph().with_callees().flat_map(|graph| &graph.nodes) {
        check_placement(node, target)?;
    }
    // Where storage or pieces are given, the sizes of elements can no longer change.
    if target.narrow_integers && ir.is_plain() {
        return tuck_passes::narrow_integers(oracle, ir.graph()).map(Ir::from);
    }
    Ok(ir.clone())
}

fn check_placement(node: &Node, target: &Target) -> Checked<()> {
    let Some(placement) = node.origin.placement else { return Ok(()) };
    let refusal = |place: &str| {
        let message = format!("`{}` is placed on {place}", node.name);
        Diagnostic::error("placement", message).at_value(&node.name, "placed here")
    };
    if placement.device >= target.devices {
        let devices = counted(target.devices, "device");
        let place = format!("device {}, but the target has {devices}", placement.device);
        let help = "devices are counted from 0: use a lower one, or raise the target's `devices`";
        return Err(refusal(&place).help(help));
    }
    if placement.tiles == TileSet::Io && target.io_tiles == 0 {
        let help = "leave `io` out, or give the target `io_tiles`";
        return Err(refusal("IO tiles, but the target has none").help(help));
    }
    Ok(())
}
