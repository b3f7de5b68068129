//! The search for instances of a pattern.
//!
//! An attempt builds the pattern from its leaves up. Each op draws the variables that are new in
//! it, and draws them again until it is well typed and meets every condition that can be tested so
//! far.

use std::sync::Arc;

use tuck_config::{Arity, AttrType, AttributeSlot, Code, OpHeader};
use tuck_ir::syntax::{Call, Expr, ExprKind};
use tuck_ir::{Attr, DType, Diagnostic, Limit, Name, Op, Scalar, Type};
use tuck_ops::{Meaning, Oracle};

use super::choose::Chooser;
use super::conditions::Conditions;
use super::instance::{Binding, Instance, Operand, Role};

/// How often one op is drawn again before the attempt is given up.
const RETRIES: usize = 64;
const MAX_REFUSALS: usize = 256;

/// An iterator over well-typed instances that meet the conditions. It ends when its tries are
/// spent.
pub(super) struct Search<'a> {
    oracle: &'a dyn Oracle,
    pattern: &'a Expr,
    pub(super) conditions: Conditions,
    chooser: Chooser,
    tries: usize,
    instance: Instance,
    /// The types of the ops that this attempt has built.
    built: Vec<Type>,
    /// The first reasons that ops gave for refusing what was drawn.
    pub(super) refusals: Vec<Diagnostic>,
    /// Whether conditions, and not just types, have turned an attempt down.
    pub(super) has_typed: bool,
}

impl Iterator for Search<'_> {
    type Item = Instance;

    fn next(&mut self) -> Option<Instance> {
        let ExprKind::Call(root) = &self.pattern.item else { return None };
        while self.tries > 0 {
            self.tries -= 1;
            (self.instance, self.built) = Default::default();
            let found = self.call(root);
            self.chooser.vary();
            if found.is_some() {
                self.has_typed = true;
                return Some(std::mem::take(&mut self.instance));
            }
        }
        None
    }
}

impl<'a> Search<'a> {
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        pattern: &'a Code,
        when: &[Code],
        chooser: Chooser,
        tries: usize,
    ) -> Self {
        Self {
            oracle,
            pattern: &pattern.tree,
            conditions: Conditions::new(pattern, when),
            chooser,
            tries,
            instance: Instance::default(),
            built: Vec::new(),
            refusals: Vec::new(),
            has_typed: false,
        }
    }

    /// Binds the variables of a call, and gives its type.
    fn call(&mut self, call: &Call) -> Option<Type> {
        let header = self.oracle.library().find(&call.name)?.header();
        let mut inner = Vec::new();
        for operand in &call.operands {
            inner.push(if let ExprKind::Call(call) = &operand.item {
                Some(self.call(call)?)
            } else {
                None
            });
        }
        // This is settled before the retries, which would otherwise favour the fewest operands.
        let is_open = header.inputs.iter().any(|input| input.arity == Arity::Many);
        let room =
            if is_open { 2 } else { (header.inputs.len() + 1).saturating_sub(call.operands.len()) };
        let (spare, bound) = (self.chooser.up_to(room), self.instance.0.len());
        let is_fixed = |expr: &Expr| {
            tuck_ops::language::names_in(expr).iter().all(|it| self.instance.get(it).is_some())
        };
        let has_choice =
            !call.operands.iter().chain(call.attributes.iter().map(|given| &given.1)).all(is_fixed);
        for _ in 0..if has_choice { RETRIES } else { 1 } {
            self.instance.0.truncate(bound);
            self.tries = self.tries.checked_sub(1)?;
            let Some(operands) = self.operands(call, &inner, spare) else { continue };
            let Some(result) = self.attributes(call, header, &operands) else { continue };
            if self.conditions.hold(self.oracle, &self.instance, bound) {
                self.built.push(result.clone());
                return Some(result);
            }
            self.has_typed = true;
        }
        None
    }

    fn in_play(&self) -> Vec<Type> {
        self.instance
            .operands()
            .map(|operand| operand.tensor.ty())
            .chain(&self.built)
            .cloned()
            .collect()
    }

    fn solve(&self, function: Option<&str>, variable: &Name) -> Option<Attr> {
        self.conditions.solve(self.oracle, &self.instance, function, variable)
    }

    fn fits(&self, ty: &Type) -> bool {
        let least = usize::from(!self.chooser.allows_empty());
        ty.check_size().is_ok() && (least..=self.chooser.max_elements()).contains(&ty.elements())
    }

    /// Binds the operands that are new, and gives the types of all. `inner` has those of the
    /// operands that are ops.
    fn operands(&mut self, call: &Call, inner: &[Option<Type>], spare: usize) -> Option<Vec<Type>> {
        let mut beside: Vec<Type> = inner.iter().flatten().cloned().collect();
        let mut groups = Vec::new();
        for (operand, inner) in call.operands.iter().zip(inner) {
            groups.push(match &operand.item {
                ExprKind::Name(name) | ExprKind::Rest(name) => {
                    if self.instance.get(name).is_none() {
                        let mut draw = || self.operand(name, &beside, call.operands.len() == 1);
                        let binding = match operand.item {
                            ExprKind::Name(_) => Binding::One(draw()?),
                            _ => {
                                Binding::Several((0..spare).map(|_| draw()).collect::<Option<_>>()?)
                            }
                        };
                        self.instance.0.push((name.clone(), binding));
                    }
                    let operands = self.instance.get(name)?.operands().iter();
                    let types: Vec<_> =
                        operands.map(|operand| operand.tensor.ty().clone()).collect();
                    beside.extend(types.iter().cloned());
                    types
                }
                ExprKind::Tensor(tensor) => vec![tensor.ty().clone()],
                _ => inner.iter().cloned().collect(),
            });
        }
        let numbers =
            groups.iter().flatten().map(|ty| ty.dtype).find(|&dtype| dtype != DType::Bool);
        let typed =
            call.operands.iter().zip(groups).flat_map(|(operand, types)| match operand.item {
                ExprKind::Literal(Attr::Scalar(Scalar::Bool(_))) => {
                    vec![Type::new(DType::Bool, [])]
                }
                ExprKind::Literal(Attr::Scalar(Scalar::Int(_))) => {
                    vec![Type::new(numbers.unwrap_or(DType::I64), [])]
                }
                ExprKind::Literal(_) => vec![Type::new(numbers.unwrap_or(DType::F32), [])],
                _ => types,
            });
        Some(typed.collect())
    }

    fn operand(&mut self, name: &Name, beside: &[Type], is_alone: bool) -> Option<Operand> {
        let size = |attr: &Attr| usize::try_from(attr.as_int()?).ok();
        let related = if beside.is_empty() || self.chooser.one_in(6) {
            self.in_play()
        } else {
            beside.to_vec()
        };
        let mut shape = self.chooser.shape(&related);
        if let Some(solved) = self.solve(Some("shape"), name) {
            shape = solved.as_list()?.iter().map(size).collect::<Option<_>>()?;
        } else if let Some(rank) =
            self.solve(Some("rank"), name).filter(|rank| size(rank) != Some(shape.len()))
        {
            shape =
                self.chooser.shape_of_rank(size(&rank).filter(|&rank| rank <= Limit::RANK.most)?);
        } else {
            let bound = |bound: &str| size(&self.solve(Some(bound), name)?);
            let (least, greatest) =
                (bound("least rank").unwrap_or(0), bound("greatest rank").unwrap_or(usize::MAX));
            if shape.len() < least {
                let rank = least.min(Limit::RANK.most) + self.chooser.up_to(1);
                shape = self.chooser.shape_of_rank(rank);
            }
            shape.truncate(greatest);
        }
        let solved = match self.solve(Some("dtype"), name) {
            Some(Attr::List(choices)) if !choices.is_empty() => Some(self.chooser.pick(&choices)),
            other => other,
        };
        let dtype = match solved {
            Some(Attr::DType(dtype)) => dtype,
            _ => self.chooser.dtype(is_alone),
        };
        let ty = Some(Type::new(dtype, shape)).filter(|ty| self.fits(ty))?;
        let tensor = match self.solve(Some("value"), name).and_then(|value| value.as_scalar()) {
            Some(value) => tuck_ir::Tensor::from_fn(ty, |_| value),
            None => self.chooser.ordinary(&ty),
        };
        let role =
            if self.conditions.wants_constant(name) { Role::Constant } else { self.chooser.role() };
        Some(Operand { role, tensor })
    }

    /// Binds the attributes that are new, in the normal form that a match would give them, and
    /// gives the op's type.
    fn attributes(&mut self, call: &Call, header: &OpHeader, operands: &[Type]) -> Option<Type> {
        let own = operands.first().map_or(&[][..], |first| &first.shape);
        let (mut given, mut defaulted, mut length) = (Vec::new(), Vec::new(), 1);
        for (key, pattern) in &call.attributes {
            let slot = header.attributes.iter().find(|slot| slot.name == key.item)?;
            let value = match &pattern.item {
                ExprKind::Name(name) if self.known(name).is_none() => {
                    if slot.default.is_some() && (is_list(slot) || self.chooser.one_in(3)) {
                        defaulted.push(slot);
                        continue;
                    }
                    let related = self.in_play();
                    self.chooser.attribute(slot, own, &related, length)
                }
                _ => self.item(pattern, slot, own.len())?,
            };
            length = value.as_list().map_or(length, <[Attr]>::len);
            given.push((&*slot.name, value));
        }
        // A list's default shows how long it must be, so those are varied one at a time once the op
        // is well typed.
        let mut meaning = self.typed(header, &given, operands)?;
        for slot in defaulted.into_iter().filter(|slot| is_list(slot)) {
            let length = meaning.op.attribute(&slot.name)?.as_list()?.len();
            for _ in 0..self.chooser.up_to(3) {
                let length =
                    if self.chooser.one_in(3) { self.chooser.up_to(own.len()) } else { length };
                given.push((&*slot.name, self.chooser.list(slot, own.len(), length)));
                if let Some(varied) =
                    self.typed(header, &given, operands).filter(|it| self.fits(&it.result))
                {
                    meaning = varied;
                    break;
                }
                given.pop();
            }
        }
        let mut attributes = call.attributes.iter();
        attributes.try_for_each(|(key, pattern)| self.bind(pattern, meaning.op.attribute(key)?))?;
        let is_usable = self.fits(&meaning.result) && self.chooser.affords(meaning.flops);
        is_usable.then(|| meaning.result.clone())
    }

    /// The value that an attribute's variable has already, or must have.
    fn known(&self, name: &Name) -> Option<Attr> {
        match self.instance.get(name) {
            Some(Binding::Attr(value)) => Some(value.clone()),
            _ => self.solve(None, name),
        }
    }

    fn item(&mut self, pattern: &Expr, slot: &AttributeSlot, rank: usize) -> Option<Attr> {
        match &pattern.item {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::Name(name) => {
                self.known(name).or_else(|| Some(self.chooser.item(slot, rank)))
            }
            ExprKind::List(items) => items.iter().map(|item| self.item(item, slot, rank)).collect(),
            _ => None,
        }
    }

    fn bind(&mut self, pattern: &Expr, value: &Attr) -> Option<()> {
        match &pattern.item {
            ExprKind::Name(name) => match self.instance.get(name) {
                Some(earlier) => {
                    matches!(earlier, Binding::Attr(earlier) if earlier == value).then_some(())
                }
                None => {
                    self.instance.0.push((name.clone(), Binding::Attr(value.clone())));
                    Some(())
                }
            },
            ExprKind::List(patterns) => {
                let items = value.as_list().filter(|items| items.len() == patterns.len())?;
                patterns.iter().zip(items).try_for_each(|(pattern, item)| self.bind(pattern, item))
            }
            _ => Some(()),
        }
    }

    fn typed(
        &mut self,
        header: &OpHeader,
        given: &[(&str, Attr)],
        operands: &[Type],
    ) -> Option<Arc<Meaning>> {
        match self.oracle.shape(&Op::named(&header.name, given.iter().cloned()), operands) {
            Ok(meaning) => Some(meaning),
            Err(refusal) => {
                self.refusals.extend((self.refusals.len() < MAX_REFUSALS).then_some(refusal));
                None
            }
        }
    }
}

fn is_list(slot: &AttributeSlot) -> bool {
    matches!(slot.kind, AttrType::Ints | AttrType::Sizes | AttrType::Axes | AttrType::Floats)
}
