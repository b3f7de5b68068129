//! Running an op in bands, so that its result can overlap an operand.
//!
//! A band is the op restricted to a range of one axis, just as a piece is. So any op with an index
//! map can run this way, with no loops of its own and no extra arithmetic.

use std::borrow::Cow;
use std::ops::Range;

use tuck_ir::{Diagnostic, OpKind, Region, Sweep, SweepDirection, Type};

use super::Meaning;
use crate::infer::of_part;
use crate::target_kernel::CutBody;
use crate::{Along, Checked, Cut, Oracle, Primitive, Read, Restriction, TargetKernel};

/// The most bands that an op is offered in. One band then adds a 64th of a tensor to the lead.
const MAX_OFFERED_BANDS: usize = 64;
/// The most bands that a written plan may ask for.
pub(crate) const MAX_BANDS: usize = 4096;
/// The arithmetic that a band must do for each element of an operand that every band reads, such as
/// a matmul's weights. With less, it would spend its time on reading them.
const MIN_FLOPS_PER_REREAD: u64 = 32;

/// One band of a step.
pub struct Band {
    /// The op that computes it, from one operand for each of `reads`.
    pub meaning: Meaning,
    /// The region of the step's result that it writes.
    pub region: Region,
    /// What it reads.
    pub reads: Vec<BandRead>,
}

/// A region of one of a step's operands.
pub struct BandRead {
    /// The operand's position.
    pub operand: usize,
    /// The region.
    pub region: Region,
}

impl Meaning {
    /// Whether the op can run in bands. Kernels, chains, pools and resizes can, and so can a target
    /// kernel that declares an order.
    pub fn may_overlap(&self) -> bool {
        let slides = matches!(
            self.primitive(),
            Some(Primitive::MaxPool(_) | Primitive::AveragePool(_) | Primitive::Resize(_))
        );
        let has_shards = self.operands.iter().chain([&self.result]).any(Type::is_shard);
        if self.target_kernel.is_some() {
            return self.declared_overlap().is_some() && !has_shards;
        }
        // An op that lists its variants offers no others, however safe they would be.
        (slides || self.kernel.is_some() || self.chain.is_some())
            && self.is_repeatable()
            && self.variants.is_none()
            && !has_shards
    }

    /// Whether the op works alike whatever the axis order of its operands and its result.
    pub fn takes_any_strides(&self) -> bool {
        self.is_repeatable()
            && self.collective().is_none()
            && self.layouts.is_none()
            && self.target_kernel.is_none()
    }

    /// The op with an index map that says what a band reads. A piece has no such map of its own.
    pub fn bandable(&self) -> Cow<'_, Self> {
        if let Some(kernel) = &self.target_kernel {
            return Cow::Owned(Self { index_map: kernel.body_map.clone(), ..self.clone() });
        }
        if !matches!(self.op.kind(), OpKind::Piece(_)) {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self { index_map: self.local_index_map(), ..self.clone() })
    }

    /// For each axis that a [bandable](Self::bandable) op can be cut along, the thinnest bands that
    /// are worth running.
    pub fn sweeps(&self) -> Vec<Sweep> {
        if !self.may_overlap() {
            return Vec::new();
        }
        if let Some(declared) = self.declared_overlap() {
            return vec![declared.sweep];
        }
        let axes = (0..self.result.rank()).filter(|&axis| !self.repeats_work_along(axis));
        axes.filter_map(|axis| self.sweep_along(axis)).collect()
    }

    /// Whether two bands of a chain would both compute a part of its link.
    fn repeats_work_along(&self, axis: usize) -> bool {
        self.chain.as_ref().is_some_and(|chain| chain.flops_at_border(Along::Axis(axis)) > 0)
    }

    fn sweep_along(&self, axis: usize) -> Option<Sweep> {
        let along = Along::Axis(axis);
        let (extent, grain) = self.index_map.divisible(along, &self.result)?;

        let is_reread = |&operand: &usize| self.index_map.follower(operand, along).is_none();
        let reread = (0..self.operands.len()).filter(is_reread);
        let elements: usize = reread.map(|operand| self.operands[operand].elements()).sum();
        let flops_per_index = (self.flops / extent as u64).max(1);
        let repaying = (elements as u64 * MIN_FLOPS_PER_REREAD).div_ceil(flops_per_index) as usize;

        let band = extent.div_ceil(MAX_OFFERED_BANDS).max(repaying).next_multiple_of(grain);
        (band < extent).then_some(Sweep { axis, band, direction: SweepDirection::Either })
    }

    /// Whether the op can run in these bands.
    pub fn can_sweep(&self, sweep: Sweep) -> bool {
        let divisible = self.bandable().index_map.divisible(Along::Axis(sweep.axis), &self.result);
        let suits = |(extent, grain): (usize, usize)| {
            (1..extent).contains(&sweep.band)
                && sweep.band.is_multiple_of(grain)
                && extent.div_ceil(sweep.band) <= MAX_BANDS
        };
        let keeps_its_order = self.declared_overlap().is_none_or(|it| it.allows(sweep));
        self.may_overlap()
            && keeps_its_order
            && !self.repeats_work_along(sweep.axis)
            && divisible.is_some_and(suits)
    }

    /// The bands of a sweep, in the order that they run.
    pub fn bands(&self, oracle: &dyn Oracle, sweep: Sweep) -> Checked<Vec<Band>> {
        let whole = self.bandable();
        let band = |range: Range<usize>| {
            whole.band(oracle, &Cut { along: Along::Axis(sweep.axis), range })
        };
        sweep.ranges(self.result.shape[sweep.axis]).map(band).collect()
    }

    fn band(&self, oracle: &dyn Oracle, cut: &Cut) -> Checked<Band> {
        if let Some(kernel) = &self.target_kernel {
            return self.band_of_body(oracle, kernel, cut);
        }
        let Restriction { reads, body } = self.restrict(oracle, cut)?;
        let of_operand = |read: Read| match read {
            Read::Operand(operand, region) => Ok(BandRead { operand, region }),
            Read::Partial => Err(Diagnostic::bug("a band reads a partial sum")),
        };
        Ok(Band {
            meaning: of_part(oracle, &self.op, body)?,
            region: self.region_of(cut),
            reads: reads.into_iter().map(of_operand).collect::<Checked<_>>()?,
        })
    }

    /// A band of a target kernel. It is no call of its own, and only says what that part of the one
    /// call computes and reads.
    fn band_of_body(&self, oracle: &dyn Oracle, kernel: &TargetKernel, cut: &Cut) -> Checked<Band> {
        let cut_body = kernel.body.as_ref().map(|body| body.cut(oracle, cut)).transpose()?;
        let Some(CutBody { body, reads }) = cut_body.flatten() else {
            return Err(Diagnostic::bug(format!("`{}` has no such band", self.op.label())));
        };
        let meaning = Self {
            operands: body.operand_types(),
            result: body.result_type().clone(),
            target_kernel: Some(Box::new(TargetKernel { body: Some(body), ..kernel.clone() })),
            ..self.clone()
        };
        let reads =
            reads.into_iter().enumerate().map(|(operand, region)| BandRead { operand, region });
        Ok(Band { meaning, region: self.region_of(cut), reads: reads.collect() })
    }
}
