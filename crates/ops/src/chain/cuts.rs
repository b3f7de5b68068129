//! The index map of a chain, and its pieces.
//!
//! A cut of the result reads a range of one axis of the last link. That is a cut of the stage
//! before, and so on back to the producer.

use tuck_ir::{Diagnostic, Region, Type};

use super::{Chain, Stage, StageSource};
use crate::body::{body_of, with_parameters};
use crate::{
    Addends, Along, Builder, Checked, Cut, IndexMap, Oracle, Reach, Read, Restriction, Window,
};

impl Chain {
    /// What each part of the chain's work reads of its `operands`.
    pub(crate) fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        let mut map =
            IndexMap { grains: vec![Some(1); result.rank()], ..IndexMap::opaque(operands, result) };

        // How the chain's work reads each axis of the result of the stage in hand.
        let mut outer: Vec<Reach> = (0..result.rank()).map(Along::Axis).map(Reach::same).collect();
        for stage in self.stages.iter().rev() {
            let own = &stage.meaning.index_map;
            for (axis, grain) in map.grains.iter_mut().enumerate() {
                let can_cut = match outer.iter().position(|reach| follows(reach, axis)) {
                    Some(own_axis) => own.grains[own_axis] == Some(1),
                    // Each piece would compute all of the stage, which only a map is worth.
                    None => !stage.meaning.accumulates(),
                };
                *grain = grain.filter(|_| can_cut);
            }

            let mut of_link = Vec::new();
            for (source, reaches) in stage.sources.iter().zip(&own.operands) {
                let composed = reaches.iter().map(|reach| compose(reach, &outer)).collect();
                match *source {
                    StageSource::Operand(position) => map.operands[position] = composed,
                    StageSource::Link => of_link = composed,
                }
            }
            outer = of_link;
        }
        map
    }

    /// The part of the chain that a cut takes, which is a chain too.
    pub(crate) fn restrict(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Restriction> {
        let mut parts = Vec::new();
        for (stage, cut) in self.stages.iter().zip(self.stage_cuts(cut)) {
            parts.push(stage.meaning.restrict(oracle, &cut)?);
        }

        let mut reads = Vec::new();
        let mut types = Vec::new();
        for (stage, part) in self.stages.iter().zip(&parts) {
            for read in &part.reads {
                let (own, region) = operand_read(read)?;
                if let StageSource::Operand(position) = stage.sources[own] {
                    reads.push(Read::Operand(position, region.clone()));
                    types.push(stage.meaning.operands[own].of_region(region));
                }
            }
        }

        let (mut builder, parameters) = with_parameters(oracle, &types);
        let mut unread = parameters.into_iter();
        let mut link = None;
        let lost = || Diagnostic::bug("a piece of a chain lost an operand");
        for (stage, part) in self.stages.iter().zip(&parts) {
            let mut operands = Vec::new();
            for read in &part.reads {
                let (own, _) = operand_read(read)?;
                let is_link = stage.sources[own] == StageSource::Link;
                operands.push(if is_link { link } else { unread.next() }.ok_or_else(lost)?);
            }
            link = Some(builder.splice(&part.body, &operands, Builder::add)?[0]);
        }
        Ok(Restriction { reads, body: body_of(builder, link.ok_or_else(lost)?) })
    }

    /// What that part reads.
    pub(crate) fn reads_of_cut(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Vec<Read>> {
        let mut reads = Vec::new();
        for (stage, cut) in self.stages.iter().zip(self.stage_cuts(cut)) {
            for read in stage.meaning.reads_of_cut(oracle, &cut, Addends::Last)? {
                let (own, region) = operand_read(&read)?;
                if let StageSource::Operand(position) = stage.sources[own] {
                    reads.push(Read::Operand(position, region.clone()));
                }
            }
        }
        Ok(reads)
    }

    /// The arithmetic that each border between two pieces adds. The pieces on both sides compute
    /// the part of the link that they share, which is all of it if it doesn't follow the cut.
    pub fn flops_at_border(&self, along: Along) -> u64 {
        let consumer = self.consumer();
        let Some(link) = consumer.link() else { return 0 };
        let flops = self.producer().meaning.flops;
        let Some((axis, window)) = consumer.meaning.index_map.follower(link, along) else {
            return flops;
        };
        let extent = consumer.meaning.operands[link].shape[axis] as u64;
        let shared = (window.high - window.low + 1 - window.mul).max(0) as u64;
        flops / extent * shared.min(extent)
    }

    /// For each stage, the part of its work that a cut of the chain's result needs.
    pub fn stage_cuts(&self, cut: &Cut) -> Vec<Cut> {
        let mut cuts = vec![cut.clone()];
        for stage in self.stages.iter().rev() {
            cuts.extend(stage.cut_of_link(&cuts[cuts.len() - 1]));
        }
        cuts.reverse();
        cuts
    }
}

impl Stage {
    /// What a cut of this stage reads of its link. All of a link is all of its first axis.
    fn cut_of_link(&self, cut: &Cut) -> Option<Cut> {
        let link = self.link()?;
        let shape = &self.meaning.operands[link].shape;
        let (axis, range) = match self.meaning.index_map.follower(link, cut.along) {
            Some((axis, window)) => (axis, window.read(&cut.range, shape[axis])),
            None => (0, 0..shape[0]),
        };
        Some(Cut { along: Along::Axis(axis), range })
    }
}

fn operand_read(read: &Read) -> Checked<(usize, &Region)> {
    match read {
        Read::Operand(position, region) => Ok((*position, region)),
        Read::Partial => Err(Diagnostic::bug("a chain was cut along a sum")),
    }
}

fn follows(reach: &Reach, axis: usize) -> bool {
    matches!(reach, Reach::Window(window) if window.along == Along::Axis(axis))
}

/// How the chain's work reads an axis that a stage reads by `inner`. It reads the axes of that
/// stage's result by `outer`.
fn compose(inner: &Reach, outer: &[Reach]) -> Reach {
    // No stage is a transposed or a grouped conv, so no window has a divisor.
    let Reach::Window(inner @ Window { along: Along::Axis(axis), .. }) = *inner else {
        return Reach::Whole;
    };
    let Reach::Window(outer) = outer[axis] else { return Reach::Whole };
    let scaled = |index: i64, offset: i64| index.saturating_mul(inner.mul).saturating_add(offset);
    Reach::Window(Window {
        along: outer.along,
        mul: scaled(outer.mul, 0),
        div: 1,
        low: scaled(outer.low, inner.low),
        high: scaled(outer.high, inner.high),
    })
}
