//! Working out the variants and layouts that a YAML op declares, for given operands and attributes.

use tuck_config::{Code, DeclaredVariant, Division, LayoutRule, OpLayouts, StagingRule};
use tuck_ir::{Attr, Diagnostic, Limit, Site, Type, Variant, View, broadcast};

use crate::language::{Datum, Scope};
use crate::{
    Arrangement, Builder, Checked, Creator, DeclaredLayouts, Meaning, Pattern, Proposal, Staging,
    ViewChanger,
};

/// An op's inputs and attributes, bound for its expressions to read.
pub(crate) struct Applied<'a, 'b> {
    pub(crate) meaning: &'a Meaning,
    pub(crate) builder: &'a mut Builder<'b>,
    pub(crate) scope: &'a mut Scope,
}

impl Applied<'_, '_> {
    fn holds(&mut self, when: Option<&Code>) -> Checked<bool> {
        when.map_or(Ok(true), |when| self.scope.truth(self.builder, when))
    }

    fn misfit(&self, site: &Site, why: String, help: &'static str) -> Diagnostic {
        Diagnostic::error("bad-layout", format!("a layout of `{}` {why}", self.meaning.op.label()))
            .at(site.clone(), "declared here")
            .help(help)
    }

    /// The variants whose conditions hold, and whose operand could hold the result.
    pub(crate) fn variants(&mut self, declared: &[DeclaredVariant]) -> Checked<Vec<Proposal>> {
        let (Meaning { operands, result, .. }, mut proposals) = (self.meaning, Vec::new());
        for DeclaredVariant { over, when, priority, is_idle } in declared {
            let keeps_elements = over.is_none() || *is_idle;
            let fits = |ty: &Type| {
                ty.elements() == result.elements() && (!keeps_elements || ty.dtype == result.dtype)
            };
            if operands.get(over.unwrap_or(0)).is_some_and(fits) && self.holds(when.as_ref())? {
                let variant = over.map_or(Variant::View, Variant::Over);
                proposals.push(Proposal { variant, priority: *priority, is_idle: *is_idle });
            }
        }
        Ok(proposals)
    }

    pub(crate) fn layouts(&mut self, declared: &OpLayouts) -> Checked<DeclaredLayouts> {
        let (Meaning { operands, result, .. }, mut layouts) =
            (self.meaning, DeclaredLayouts::default());
        for want in declared.wants.iter().filter(|want| want.input < operands.len()) {
            let Some(arrangement) = self.arrangement(&want.layout, &operands[want.input])? else {
                continue;
            };
            let priority =
                want.priority.as_ref().map_or(Ok(0), |code| self.scope.int(self.builder, code))?;
            let mut creator = Creator::new(arrangement.pattern.clone(), priority);
            creator.needs.extend(want.needs.iter().filter(|&&need| need < operands.len()));
            layouts.creators.push((want.input, Creator { arrangement, ..creator }));
        }
        for (input, when) in &declared.unwinds {
            if operands.get(*input).is_some_and(|ty| ty.elements() == result.elements())
                && self.holds(when.as_ref())?
            {
                layouts.unwinds.push(*input);
            }
        }
        let mut results = declared.result.iter().map(|rule| self.arrangement(rule, result));
        layouts.result = results.find_map(Result::transpose).transpose()?;
        layouts.staging = declared.staging.as_ref().map_or(Ok(None), |rule| self.staging(rule))?;
        Ok(layouts)
    }

    fn staging(&mut self, rule: &StagingRule) -> Checked<Option<Staging>> {
        let Some(ty) = self.meaning.operands.get(rule.input) else { return Ok(None) };
        let Some(arrangement) = self.arrangement(&rule.layout, ty)? else { return Ok(None) };
        let (extent, mut skipped_for) = (ty.shape.last().copied().unwrap_or(1), Vec::new());
        if let Some(unless) = &rule.unless {
            // The runs are not known until the program is lowered, but their length divides the
            // axis.
            let divisors = (1..=extent.isqrt()).filter(|&small| extent.is_multiple_of(small));
            for run in divisors.flat_map(|small| [small, extent / small]) {
                self.scope.bind(&StagingRule::RUN.into(), Datum::Attr(Attr::from(run)));
                skipped_for.extend(self.holds(Some(unless))?.then_some(run));
            }
        }
        Ok(Some(Staging { operand: rule.input, arrangement, skipped_for }))
    }

    /// The layout that a rule gives a tensor of this type, if the rule applies.
    fn arrangement(&mut self, rule: &LayoutRule, ty: &Type) -> Checked<Option<Arrangement>> {
        if ty.elements() == 0 || !self.holds(rule.when.as_ref())? {
            return Ok(None);
        }
        let changer = self.changer(rule, ty)?;
        let rank = changer.as_ref().map_or(ty.rank(), |changer| changer.stored.axes().len());
        let pattern = match &rule.division {
            Division::Like(input) => {
                let Some(like) = self.meaning.operands.get(*input) else { return Ok(None) };
                let is_broadcast =
                    broadcast(&ty.shape, &like.shape).is_some_and(|both| *both == *like.shape);
                if like.elements() < ty.elements()
                    || like.elements() > ty.elements() && !is_broadcast
                {
                    let help =
                        "name an input with as many elements, or one that the tensor broadcasts to";
                    return Err(self.misfit(
                        &rule.site,
                        format!("can't lay {ty} out like {like}"),
                        help,
                    ));
                }
                Pattern::Like(*input)
            }
            Division::Split(code) => {
                let axes = self.scope.shape(self.builder, code)?;
                if let Some(axis) = axes.iter().find(|&&axis| axis >= rank) {
                    let why = format!("splits axis {axis} of storage whose rank is {rank}");
                    return Err(self.misfit(&code.site, why, "count the axes from 0"));
                }
                Pattern::Boxes(axes)
            }
            Division::Grain(code) => Pattern::Grains(self.positive(code)?),
            Division::Tiles(code) => {
                let tiles = self.scope.shape(self.builder, code)?;
                if !ty.elements().is_multiple_of(tiles.len()) {
                    let why = format!("can't cut {ty} into {} equal runs", tiles.len());
                    return Err(self.misfit(
                        &code.site,
                        why,
                        "list a number of tiles that divides the elements",
                    ));
                }
                Pattern::Tiles(tiles)
            }
        };
        Ok(Some(Arrangement { pattern, changer }))
    }

    fn positive(&mut self, code: &Code) -> Checked<usize> {
        match self.scope.size(self.builder, code)? {
            count if (1..=Limit::ELEMENTS.most).contains(&count) => Ok(count),
            count => Err(self.misfit(
                &code.site,
                format!("counts in {count} elements"),
                "give from 1 to 2^40",
            )),
        }
    }

    fn changer(&mut self, rule: &LayoutRule, ty: &Type) -> Checked<Option<ViewChanger>> {
        if rule.shape.is_none() && rule.order.is_none() && rule.pad_to.is_none() {
            return Ok(None);
        }
        let shape = rule
            .shape
            .as_ref()
            .map_or(Ok(ty.shape.to_vec()), |code| self.scope.shape(self.builder, code))?;
        if shape.iter().try_fold(1, |count: usize, &extent| count.checked_mul(extent))
            != Some(ty.elements())
        {
            let why = format!("can't store {ty} as {shape:?}");
            return Err(self.misfit(&rule.site, why, "give a `shape` with as many elements"));
        }
        let axes = || (0..shape.len()).collect::<Vec<_>>();
        let order =
            rule.order.as_ref().map_or(Ok(axes()), |code| self.scope.shape(self.builder, code))?;
        if order.len() != shape.len() || !axes().iter().all(|axis| order.contains(axis)) {
            let why = format!("can't put the axes of {shape:?} in the order {order:?}");
            return Err(self.misfit(&rule.site, why, "name every axis once in `order`"));
        }
        let multiple = rule.pad_to.as_ref().map_or(Ok(1), |code| self.positive(code))?;
        Ok(Some(ViewChanger { stored: View::dense(&shape).permuted(&order), multiple }))
    }
}
