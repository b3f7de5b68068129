//! Working out the overlap that a target kernel declares, for given operands and attributes.

use std::cmp::Reverse;

use tuck_config::{Code, OverlapRule};
use tuck_ir::{Sweep, Type, View};

use super::OpInstance;
use crate::index_map::lcm;
use crate::meaning::MAX_BANDS;
use crate::{Along, Checked, DeclaredOverlap, Format, TargetKernel};

impl OpInstance<'_> {
    /// The overlap that a rule gives, unless it doesn't apply or would leave just one band.
    pub(super) fn declared_overlap(
        &mut self,
        rule: &OverlapRule,
        kernel: &TargetKernel,
        result: &Type,
    ) -> Checked<Option<DeclaredOverlap>> {
        let Some(operand_format) = kernel.operand_formats.get(rule.over) else { return Ok(None) };
        // Leads are worked out before any padding is added, and so would be too short with it.
        let is_padded =
            [operand_format, &kernel.result_format].into_iter().flatten().any(Format::is_padded);
        let applies = rule.when.as_ref().map(|when| self.scope.truth(&mut self.builder, when));
        if !applies.transpose()?.unwrap_or(true) || is_padded || result.elements() <= 1 {
            return Ok(None);
        }

        let outermost = outermost_axis(kernel.result_format.as_ref(), result);
        let axis = self.size_or(rule.axis.as_ref(), outermost)?;
        let band = self.size_or(rule.band.as_ref(), 1)?;
        if axis >= result.rank() || band == 0 {
            let why = format!("can't cut {result} into bands of {band} along axis {axis}");
            let help = "name an axis of the result, counted from 0, and a band of 1 or more";
            return Err(self.bad_kernel(&rule.site, why, help));
        }
        let extent = result.shape[axis];
        if band >= extent || self.operands[rule.over].elements() <= 1 {
            return Ok(None);
        }

        let Some(grain) = kernel.body_map.grains[axis] else {
            let why = format!(
                "can't overlap its operand, since its body can't compute {result} in bands along \
                 axis {axis}"
            );
            let help = "name another `axis`, or rule these operands out with `when`";
            return Err(self.bad_kernel(&rule.site, why, help));
        };
        // Several of the kernel's bands may be taken for one, which only makes the lead longer.
        let band = extent.div_ceil(MAX_BANDS).next_multiple_of(lcm(grain, band));
        let follows = kernel.body_map.follower(rule.over, Along::Axis(axis)).is_some();
        if band >= extent || !follows {
            return Ok(None);
        }

        Ok(Some(DeclaredOverlap {
            operand: rule.over,
            sweep: Sweep { axis, band, direction: rule.direction },
            least_lead: self.size_or(rule.lead.as_ref(), 0)?,
        }))
    }

    fn size_or(&mut self, code: Option<&Code>, default: usize) -> Checked<usize> {
        code.map_or(Ok(default), |code| self.scope.size(&mut self.builder, code))
    }
}

/// The axis with the longest stride. An axis of extent 1 has none.
fn outermost_axis(format: Option<&Format>, ty: &Type) -> usize {
    let view = format.map_or_else(|| View::dense(&ty.shape), |format| format.view.clone());
    (0..ty.rank()).min_by_key(|&axis| Reverse(view.axes()[axis].1)).unwrap_or(0)
}
