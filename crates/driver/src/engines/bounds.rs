//! Which engines take bounded dimensions.

use tuck_config::{Engine, Pass};
use tuck_ir::Graph;
use tuck_ops::Checked;

use super::Settings;

/// Refuses a bounded graph for a pass that takes only static shapes. Each engine is listed, so that
/// a new one must say which it is.
pub(super) fn check_carries_bounds(
    settings: &dyn Settings,
    pass: &Pass,
    graph: &Graph,
) -> Checked<()> {
    let why = match &pass.engine {
        Engine::Loss(_) | Engine::Autodiff(_) | Engine::Optimiser(_) => {
            "training takes static shapes"
        }
        Engine::Shard(_) => "a shard has a fixed part of its tensor",
        Engine::Lower(_) if graph.is_bounded() && settings.tile_count()? > 1 => {
            "a layout over several tiles takes a static shape"
        }
        Engine::Inline(_)
        | Engine::Select(_)
        | Engine::Fold(_)
        | Engine::Legalize(_)
        | Engine::Narrow(_)
        | Engine::Fuse(_)
        | Engine::Fit { .. }
        | Engine::Rewrite { .. }
        | Engine::Inplace { .. }
        | Engine::Schedule { .. }
        | Engine::Outline { .. }
        | Engine::Lower(_)
        | Engine::Pack(_)
        | Engine::Repeat { .. }
        | Engine::Custom { .. } => return Ok(()),
    };
    if !graph.is_bounded() {
        return Ok(());
    }
    let subject = format!("the pass `{}`", pass.name);
    Err(tuck_ops::cannot_carry(&subject, &graph.dimensions(), why))
}
