//! Chains. The link is made an element or a small tile at a time, on the stack.
//!
//! There is no room to keep what several outputs share, and no element may be computed twice. So
//! the loops go over the link, and each part of it is added to all the outputs that read it. The
//! totals gather in the result, and a last pass finishes them there.

mod link;
mod matrices;
mod stencil;

use tuck_ops::{ChainKind, Checked};
use tuck_step::PlacedChain;

use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::stack::StackRoom;

pub(super) fn chain(
    chain: &PlacedChain<'_, FixedPlace>,
    room: StackRoom,
) -> Checked<FunctionDraft> {
    if room == StackRoom::Vectors
        && chain.kind == ChainKind::Pointwise
        && let Some(draft) = link::pointwise(chain)?
    {
        return Ok(draft);
    }
    match chain.kind {
        ChainKind::Stencil => stencil::stencil(chain, room),
        _ => matrices::matrices(chain, room),
    }
}
