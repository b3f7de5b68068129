//! What a target asks of a model before any pass sees it.

use std::sync::Arc;

use tuck_config::Target;
use tuck_ir::{Diagnostic, Node, Placement, TileSet, counted};
use tuck_ops::{Checked, Oracle};

use crate::Ir;

/// The model with its integers as the target holds them. It is refused if it is placed on tiles
/// that don't exist.
pub(crate) fn suited(oracle: &dyn Oracle, ir: &Ir, target: &Target) -> Checked<Ir> {
    ir.graph()
        .with_callees()
        .flat_map(|graph| &graph.nodes)
        .try_for_each(|node| check_placement(node, target))?;
    // Storage and pieces that are given already have their sizes.
    match target.narrow_integers && ir.is_plain() {
        true => Ok(Ir::Graph(Arc::new(tuck_passes::narrow_integers(oracle, ir.graph())?))),
        false => Ok(ir.clone()),
    }
}

fn check_placement(node: &Node, target: &Target) -> Checked<()> {
    let (what, help) = match node.origin.placement {
        Some(Placement { device, .. }) if device >= target.devices => (
            format!("device {device}, but the target has {}", counted(target.devices, "device")),
            "devices are counted from 0: use a lower one, or raise the target's `devices`",
        ),
        Some(Placement { tiles: TileSet::Io, .. }) if target.io_tiles == 0 => (
            "IO tiles, but the target has none".into(),
            "leave `io` out, or give the target `io_tiles`",
        ),
        _ => return Ok(()),
    };
    Err(Diagnostic::error("placement", format!("`{}` is placed on {what}", node.name))
        .at_value(&node.name, "placed here")
        .help(help))
}
