//! Working out the variants and layouts that a YAML op declares, for given operands and attributes.

use tuck_config::{
    Code, DeclaredVariant, Division, LayoutRule, OpLayouts, StagingRule, UnwindRule,
};
use tuck_ir::{Attr, Diagnostic, Limit, Site, Type, Variant, View, broadcast};

use crate::language::{Datum, Scope};
use crate::{
    Arrangement, Builder, Checked, Creator, DeclaredLayouts, Meaning, Pattern, Proposal, Staging,
    ViewChanger,
};

/// Evaluates the rules of a declaration for one use of its op.
pub(super) struct DeclaredRules<'a, 'b> {
    pub(super) meaning: &'a Meaning,
    pub(super) builder: &'a mut Builder<'b>,
    /// It names the op's inputs and attributes.
    pub(super) scope: &'a mut Scope,
}

impl DeclaredRules<'_, '_> {
    /// The variants whose conditions hold, and whose operand could hold the result.
    pub(super) fn variants(&mut self, declared: &[DeclaredVariant]) -> Checked<Vec<Proposal>> {
        let Meaning { operands, result, .. } = self.meaning;
        let mut proposals = Vec::new();
        for DeclaredVariant { over, when, priority, is_idle } in declared {
            let Some(operand) = operands.get(over.unwrap_or(0)) else { continue };
            // A view or an idle write runs nothing, so it can't change the element type.
            let runs_nothing = over.is_none() || *is_idle;
            let fits = operand.elements() == result.elements()
                && (!self.meaning.is_bounded() || operand.has_extents_of(result))
                && (!runs_nothing || operand.dtype == result.dtype);
            if fits && self.holds(when.as_ref())? {
                let variant = over.map_or(Variant::View, Variant::Over);
                proposals.push(Proposal { variant, priority: *priority, is_idle: *is_idle });
            }
        }
        Ok(proposals)
    }

    /// The layouts whose conditions hold. A rule about an input that was left out is ignored.
    pub(super) fn layouts(&mut self, declared: &OpLayouts) -> Checked<DeclaredLayouts> {
        let Meaning { operands, result, .. } = self.meaning;
        let mut layouts = DeclaredLayouts::default();

        for want in &declared.wants {
            let Some(operand) = operands.get(want.input) else { continue };
            let Some(arrangement) = self.arrangement(&want.layout, operand)? else { continue };
            let priority = match &want.priority {
                Some(code) => self.scope.int(self.builder, code)?,
                None => 0,
            };
            let mut creator = Creator::new(arrangement.pattern.clone(), priority);
            creator.needs.extend(want.needs.iter().filter(|&&need| need < operands.len()));
            layouts.creators.push((want.input, Creator { arrangement, ..creator }));
        }
        for UnwindRule { input, when } in &declared.unwinds {
            let matches_result =
                operands.get(*input).is_some_and(|ty| ty.elements() == result.elements());
            if matches_result && self.holds(when.as_ref())? {
                layouts.unwinds.push(*input);
            }
        }
        // The first rule that applies lays out the result.
        for rule in &declared.result {
            layouts.result = self.arrangement(rule, result)?;
            if layouts.result.is_some() {
                break;
            }
        }
        if let Some(rule) = &declared.staging {
            layouts.staging = self.staging(rule)?;
        }
        Ok(layouts)
    }

    fn staging(&mut self, rule: &StagingRule) -> Checked<Option<Staging>> {
        let Some(ty) = self.meaning.operands.get(rule.input) else { return Ok(None) };
        let Some(arrangement) = self.arrangement(&rule.layout, ty)? else { return Ok(None) };

        let mut skipped_for = Vec::new();
        if let Some(unless) = &rule.unless {
            // The runs are not known until the program is lowered, but their length divides the
            // last axis. So the condition is worked out now for every length that they could have.
            for run in divisors(ty.shape.last().copied().unwrap_or(1)) {
                self.scope.bind(&StagingRule::RUN.into(), Datum::Attr(Attr::from(run)));
                if self.scope.truth(self.builder, unless)? {
                    skipped_for.push(run);
                }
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
        let stored_rank = changer.as_ref().map_or(ty.rank(), |changer| changer.stored.axes().len());
        let pattern = match &rule.division {
            Division::Like(input) => {
                let Some(model) = self.meaning.operands.get(*input) else { return Ok(None) };
                self.check_like(ty, model, &rule.site)?;
                Pattern::Like(*input)
            }
            Division::Split(code) => self.boxes(code, stored_rank)?,
            Division::Grain(code) => Pattern::Grains(self.element_count(code)?),
            Division::Tiles(code) => self.tiles(code, ty)?,
        };
        Ok(Some(Arrangement { pattern, changer }))
    }

    /// Refuses to lay a tensor out like a `model` in which its elements have no matches.
    fn check_like(&self, ty: &Type, model: &Type, site: &Site) -> Checked<()> {
        let broadcasts =
            broadcast(&ty.shape, &model.shape).is_some_and(|both| *both == *model.shape);
        if model.elements() == ty.elements() || (model.elements() > ty.elements() && broadcasts) {
            return Ok(());
        }
        let help = "name an input with as many elements, or one that the tensor broadcasts to";
        Err(self.misfit(site, format!("can't lay {ty} out like {model}"), help))
    }

    fn boxes(&mut self, code: &Code, rank: usize) -> Checked<Pattern> {
        let axes = self.scope.shape(self.builder, code)?;
        if let Some(axis) = axes.iter().find(|&&axis| axis >= rank) {
            let why = format!("splits axis {axis} of storage whose rank is {rank}");
            return Err(self.misfit(&code.site, why, "count the axes from 0"));
        }
        Ok(Pattern::Boxes(axes))
    }

    fn tiles(&mut self, code: &Code, ty: &Type) -> Checked<Pattern> {
        let tiles = self.scope.shape(self.builder, code)?;
        if !ty.elements().is_multiple_of(tiles.len()) {
            let why = format!("can't cut {ty} into {} equal runs", tiles.len());
            let help = "list a number of tiles that divides the elements";
            return Err(self.misfit(&code.site, why, help));
        }
        Ok(Pattern::Tiles(tiles))
    }

    /// How a rule reshapes, permutes or pads the storage, if it does any of these.
    fn changer(&mut self, rule: &LayoutRule, ty: &Type) -> Checked<Option<ViewChanger>> {
        if rule.shape.is_none() && rule.order.is_none() && rule.pad_to.is_none() {
            return Ok(None);
        }

        let shape = match &rule.shape {
            Some(code) => self.scope.shape(self.builder, code)?,
            None => ty.shape.to_vec(),
        };
        let elements = shape.iter().copied().try_fold(1, usize::checked_mul);
        if elements != Some(ty.elements()) {
            let why = format!("can't store {ty} as {shape:?}");
            return Err(self.misfit(&rule.site, why, "give a `shape` with as many elements"));
        }

        let rank = shape.len();
        let order = match &rule.order {
            Some(code) => self.scope.shape(self.builder, code)?,
            None => (0..rank).collect(),
        };
        let is_permutation = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        if !is_permutation {
            let why = format!("can't put the axes of {shape:?} in the order {order:?}");
            return Err(self.misfit(&rule.site, why, "name every axis once in `order`"));
        }

        let multiple = match &rule.pad_to {
            Some(code) => self.element_count(code)?,
            None => 1,
        };
        Ok(Some(ViewChanger { stored: View::dense(&shape).permuted(&order), multiple }))
    }

    /// Evaluates a number of elements, which must be at least 1.
    fn element_count(&mut self, code: &Code) -> Checked<usize> {
        let count = self.scope.size(self.builder, code)?;
        if !(1..=Limit::ELEMENTS.most).contains(&count) {
            let why = format!("can't use a multiple of {count} elements");
            return Err(self.misfit(&code.site, why, "give a number from 1 to 2^40"));
        }
        Ok(count)
    }

    /// Whether a rule's condition holds. A rule without one always applies.
    fn holds(&mut self, when: Option<&Code>) -> Checked<bool> {
        when.map_or(Ok(true), |when| self.scope.truth(self.builder, when))
    }

    fn misfit(&self, site: &Site, why: String, help: &'static str) -> Diagnostic {
        let message = format!("a layout of `{}` {why}", self.meaning.op.label());
        Diagnostic::error("bad-layout", message).at(site.clone(), "declared here").help(help)
    }
}

/// The divisors of a number, in pairs whose product it is.
fn divisors(number: usize) -> impl Iterator<Item = usize> {
    let small = (1..=number.isqrt()).filter(move |&divisor| number.is_multiple_of(divisor));
    small.flat_map(move |divisor| [divisor, number / divisor])
}
