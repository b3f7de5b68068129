//! The proof that a piece of a chain computes its region.
//!
//! It does if each of its stages computes some region of the same stage of the whole, and that is
//! the region which the next stage needs. The index maps suggest those regions, and each is then
//! proved like any other.

use tuck_ir::Region;
use tuck_ops::{Along, Chain, Cut, Read, Stage, StageSource};

use super::cut::PieceCut;
use super::is_needed_region;

/// Whether the `piece` of the chain `whole` is computed from these `reads`.
pub(super) fn computes_piece(piece: &PieceCut<'_>, whole: &Chain, reads: &[Read]) -> Option<bool> {
    let local = piece.local.chain.as_ref()?;
    if local.kind != whole.kind || local.stages.len() != whole.stages.len() {
        return None;
    }

    let cuts =
        whole.stage_cuts(&Cut { along: Along::Axis(piece.axis?), range: piece.range.clone() });
    // The region of its own result that the stage before gave.
    let mut link: Option<Region> = None;
    for ((whole, local), cut) in whole.stages.iter().zip(&local.stages).zip(cuts) {
        let Along::Axis(axis) = cut.along else { return None };
        let region = Region::whole(&whole.meaning.result.shape).with(axis, cut.range.clone());
        let stage = PieceCut {
            whole: &whole.meaning,
            local: &local.meaning,
            axis: Some(axis),
            range: cut.range,
        };
        let is_right = *local.meaning.result.shape == *region.shape()
            && reads_its_needs(&stage, whole, local, reads, link.as_ref());
        if !is_right {
            return None;
        }
        link = Some(region);
    }
    Some(link? == Region::whole(&piece.whole.result.shape).with(piece.axis?, piece.range.clone()))
}

/// Whether each operand of a stage of the piece is the needed region of the whole stage's.
fn reads_its_needs(
    stage: &PieceCut<'_>,
    whole: &Stage,
    local: &Stage,
    reads: &[Read],
    link: Option<&Region>,
) -> bool {
    let is_needed = |(position, pair): (usize, (&StageSource, &StageSource))| {
        let read = match pair {
            (StageSource::Link, StageSource::Link) => link,
            (StageSource::Operand(wanted), &StageSource::Operand(own)) => match reads.get(own) {
                Some(Read::Operand(operand, region)) if operand == wanted => Some(region),
                _ => None,
            },
            _ => None,
        };
        read.is_some_and(|read| {
            is_needed_region(stage, position, read) && stage.keeps_pace(position, read)
        })
    };
    whole.sources.len() == local.sources.len()
        && whole.sources.iter().zip(&local.sources).enumerate().all(is_needed)
}
