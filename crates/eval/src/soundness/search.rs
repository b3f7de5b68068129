//! The search for instances of a pattern.
//!
//! An attempt builds the pattern from its leaves up. Each op draws the variables that are new in
//! it, and draws them again until it is well typed and meets every condition that can be tested so
//! far.

use std::sync::Arc;

use tuck_config::{Arity, AttrType, AttributeSlot, Code, OpHeader};
use tuck_ir::syntax::{Call, Expr, ExprKind};
use tuck_ir::{Attr, DType, Diagnostic, Limit, Name, Op, Scalar, Tensor, Type};
use tuck_ops::language::names_in;
use tuck_ops::{Meaning, Oracle};

use super::choose::Chooser;
use super::conditions::{Conditions, Property};
use super::instance::{Binding, Instance, Operand, OperandKind};
use super::values::Filler;

/// How many ops may be typed in one full search for instances.
pub(super) const TRIES: usize = 120_000;
/// How often one op is drawn again before the attempt is given up.
const RETRIES: usize = 64;
/// How many type errors are kept, to explain a search that finds nothing.
const MAX_REFUSALS: usize = 256;

/// The attributes that a call is typed with.
type GivenAttributes<'a> = Vec<(&'a str, Attr)>;

/// An iterator over well-typed instances that meet the conditions. It ends when its tries are
/// spent.
pub(super) struct Search<'a> {
    oracle: &'a dyn Oracle,
    roots: &'a [Code],
    pub(super) conditions: Conditions,
    chooser: Chooser,
    /// How many more ops may be typed.
    tries: usize,
    /// What this attempt has bound so far.
    instance: Instance,
    /// The types of the ops that this attempt has built.
    built: Vec<Type>,
    /// The first reasons that ops gave for refusing what was drawn.
    pub(super) refusals: Vec<Diagnostic>,
    /// Whether any draw was well typed, even if the conditions then turned it down.
    pub(super) was_well_typed: bool,
}

impl Iterator for Search<'_> {
    type Item = Instance;

    fn next(&mut self) -> Option<Instance> {
        while self.tries > 0 {
            self.tries -= 1;
            self.instance.bindings.clear();
            self.built.clear();
            let found = self.draw_roots();
            self.chooser.start_attempt();
            if found.is_some() {
                self.was_well_typed = true;
                return Some(std::mem::take(&mut self.instance));
            }
        }
        None
    }
}

impl<'a> Search<'a> {
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        roots: &'a [Code],
        when: &[Code],
        chooser: Chooser,
        tries: usize,
    ) -> Self {
        Self {
            oracle,
            roots,
            conditions: Conditions::new(roots, when),
            chooser,
            tries,
            instance: Instance::default(),
            built: Vec::new(),
            refusals: Vec::new(),
            was_well_typed: false,
        }
    }

    /// Binds the variables of each root in turn.
    fn draw_roots(&mut self) -> Option<()> {
        for root in self.roots {
            let ExprKind::Call(call) = &root.tree.item else { return None };
            self.draw_call(call)?;
        }
        Some(())
    }

    /// Binds the variables of a call, and gives its type. It recurses as deep as the pattern nests.
    fn draw_call(&mut self, call: &Call) -> Option<Type> {
        let header = self.oracle.library().find(&call.name)?.header();
        let mut nested = Vec::new();
        for operand in &call.operands {
            nested.push(match &operand.item {
                ExprKind::Call(inner) => Some(self.draw_call(inner)?),
                _ => None,
            });
        }
        // This is settled before the retries, which would otherwise favour the fewest operands.
        let rest_count = self.chooser.up_to(most_rest_operands(header, call));
        let first_new = self.instance.bindings.len();
        let draws = if self.has_unbound_variables(call) { RETRIES } else { 1 };
        for _ in 0..draws {
            self.instance.bindings.truncate(first_new);
            self.tries = self.tries.checked_sub(1)?;
            let Some(operands) = self.draw_operands(call, &nested, rest_count) else { continue };
            let Some(result) = self.draw_attributes(call, header, &operands) else { continue };
            if self.conditions.hold(self.oracle, &self.instance, first_new) {
                self.built.push(result.clone());
                return Some(result);
            }
            self.was_well_typed = true;
        }
        None
    }

    fn has_unbound_variables(&self, call: &Call) -> bool {
        let attributes = call.attributes.iter().map(|(_, value)| value);
        let mut variables = call.operands.iter().chain(attributes).flat_map(names_in);
        variables.any(|variable| self.instance.get(&variable).is_none())
    }

    /// The types of all the operands and results of this attempt.
    fn types_so_far(&self) -> Vec<Type> {
        let operands = self.instance.operands().map(|operand| operand.tensor.ty());
        operands.chain(&self.built).cloned().collect()
    }

    fn solve(&self, property: Property, variable: &Name) -> Option<Attr> {
        self.conditions.solve(self.oracle, &self.instance, property, variable)
    }

    fn has_usable_size(&self, ty: &Type) -> bool {
        let least = usize::from(!self.chooser.allows_empty());
        ty.check_size().is_ok() && (least..=self.chooser.max_elements()).contains(&ty.elements())
    }

    /// Binds the operands that are new, and gives the types of all.
    ///
    /// `nested` has the type of each operand that is a call. A variable such as `rest...` stands
    /// for `rest_count` operands.
    fn draw_operands(
        &mut self,
        call: &Call,
        nested: &[Option<Type>],
        rest_count: usize,
    ) -> Option<Vec<Type>> {
        let mut siblings: Vec<Type> = nested.iter().flatten().cloned().collect();
        let mut groups: Vec<Vec<Type>> = Vec::new();
        for (operand, nested) in call.operands.iter().zip(nested) {
            groups.push(match &operand.item {
                ExprKind::Name(name) | ExprKind::Rest(name) => {
                    if self.instance.get(name).is_none() {
                        let mut draw = || self.draw_operand(name, &siblings, call.operands.len());
                        let binding = match operand.item {
                            ExprKind::Name(_) => Binding::One(draw()?),
                            _ => Binding::Several(
                                (0..rest_count).map(|_| draw()).collect::<Option<_>>()?,
                            ),
                        };
                        self.instance.bind(name, binding);
                    }
                    let operands = self.instance.get(name)?.operands().iter();
                    let types: Vec<_> =
                        operands.map(|operand| operand.tensor.ty().clone()).collect();
                    siblings.extend(types.iter().cloned());
                    types
                }
                ExprKind::Tensor(tensor) => vec![tensor.ty().clone()],
                _ => nested.iter().cloned().collect(),
            });
        }

        // A literal takes its element type from the other operands, so it is typed last.
        let numeric = groups.iter().flatten().map(|ty| ty.dtype).find(|&it| it != DType::Bool);
        let mut types = Vec::new();
        for (operand, group) in call.operands.iter().zip(groups) {
            match &operand.item {
                ExprKind::Literal(literal) => types.push(literal_type(literal, numeric)),
                _ => types.extend(group),
            }
        }
        Some(types)
    }

    /// Draws one of a call's `count` operands, to go with the `siblings` that are known already.
    fn draw_operand(&mut self, name: &Name, siblings: &[Type], count: usize) -> Option<Operand> {
        let shape = self.draw_shape(name, siblings)?;
        let ty = Type::new(self.draw_dtype(name, count), shape);
        if !self.has_usable_size(&ty) {
            return None;
        }
        let tensor = match self.solve(Property::Elements, name).and_then(|it| it.as_scalar()) {
            Some(value) => Tensor::from_fn(ty, |_| value),
            None => Filler::new(&mut self.chooser).ordinary(&ty),
        };
        let kind = if self.conditions.wants_constant(name) {
            OperandKind::Constant
        } else {
            self.chooser.operand_kind()
        };
        Some(Operand { kind, tensor })
    }

    /// Draws a shape, and then corrects it by whatever the conditions say about it.
    fn draw_shape(&mut self, name: &Name, siblings: &[Type]) -> Option<Vec<usize>> {
        let related = if siblings.is_empty() || self.chooser.one_in(6) {
            self.types_so_far()
        } else {
            siblings.to_vec()
        };
        let mut shape = self.chooser.shape(&related);

        if let Some(solved) = self.solve(Property::Shape, name) {
            return solved.as_list()?.iter().map(as_size).collect();
        }
        if let Some(extents) = self.conditions.solve_extents(self.oracle, &self.instance, name) {
            let drawn = self.chooser.shape_of_rank(extents.len());
            let pairs = extents.iter().zip(drawn);
            return pairs
                .map(|(solved, drawn)| solved.as_ref().map_or(Some(drawn), as_size))
                .collect();
        }
        if let Some(rank) = self.solve(Property::Rank, name)
            && as_size(&rank) != Some(shape.len())
        {
            let rank = as_size(&rank).filter(|&rank| rank <= Limit::RANK.most)?;
            return Some(self.chooser.shape_of_rank(rank));
        }
        let bound = |property| as_size(&self.solve(property, name)?);
        let least = bound(Property::LeastRank).unwrap_or(0);
        let greatest = bound(Property::GreatestRank).unwrap_or(usize::MAX);
        if shape.len() < least {
            let rank = least.min(Limit::RANK.most) + self.chooser.up_to(1);
            shape = self.chooser.shape_of_rank(rank);
        }
        shape.truncate(greatest);
        Some(shape)
    }

    fn draw_dtype(&mut self, name: &Name, operand_count: usize) -> DType {
        let solved = match self.solve(Property::DType, name) {
            Some(Attr::List(choices)) if !choices.is_empty() => Some(self.chooser.pick(&choices)),
            other => other,
        };
        match solved {
            Some(Attr::DType(dtype)) => dtype,
            _ => self.chooser.dtype(operand_count),
        }
    }

    /// Binds the attributes that are new, in the normal form that a match would give them, and
    /// gives the op's type.
    fn draw_attributes(
        &mut self,
        call: &Call,
        header: &OpHeader,
        operands: &[Type],
    ) -> Option<Type> {
        let own = operands.first().map_or(&[][..], |first| &first.shape);
        let mut given = GivenAttributes::new();
        let mut defaulted = Vec::new();
        let mut list_length = 1;
        for (key, pattern) in &call.attributes {
            let slot = header.attributes.iter().find(|slot| slot.name == key.item)?;
            let value = match &pattern.item {
                ExprKind::Name(name) if self.known(name).is_none() => {
                    if slot.default.is_some() && (is_list(slot) || self.chooser.one_in(3)) {
                        defaulted.push(slot);
                        continue;
                    }
                    let related = self.types_so_far();
                    self.chooser.attribute(slot, own, &related, list_length)
                }
                _ => self.draw_item(pattern, slot, own.len())?,
            };
            list_length = value.as_list().map_or(list_length, <[Attr]>::len);
            given.push((&*slot.name, value));
        }

        // A list's default shows how long it must be, so those are varied one at a time once the op
        // is well typed.
        let mut meaning = self.type_call(header, &given, operands)?;
        for slot in defaulted.into_iter().filter(|slot| is_list(slot)) {
            let length = meaning.op.attribute(&slot.name)?.as_list()?.len();
            if let Some(varied) = self.vary_list(header, slot, length, &mut given, operands) {
                meaning = varied;
            }
        }

        for (key, pattern) in &call.attributes {
            if !self.unify(pattern, meaning.op.attribute(key)?) {
                return None;
            }
        }
        let is_usable =
            self.has_usable_size(&meaning.result) && self.chooser.affords(meaning.flops);
        is_usable.then(|| meaning.result.clone())
    }

    /// Tries a few lists in place of an attribute's default, and adds the first that the op takes
    /// to `given`.
    fn vary_list<'h>(
        &mut self,
        header: &OpHeader,
        slot: &'h AttributeSlot,
        default_length: usize,
        given: &mut GivenAttributes<'h>,
        operands: &[Type],
    ) -> Option<Arc<Meaning>> {
        let rank = operands.first().map_or(0, Type::rank);
        for _ in 0..self.chooser.up_to(3) {
            let length =
                if self.chooser.one_in(3) { self.chooser.up_to(rank) } else { default_length };
            given.push((&*slot.name, self.chooser.list(slot, rank, length)));
            if let Some(meaning) = self.type_call(header, given, operands)
                && self.has_usable_size(&meaning.result)
            {
                return Some(meaning);
            }
            given.pop();
        }
        None
    }

    /// The value that an attribute's variable has already, or must have.
    fn known(&self, name: &Name) -> Option<Attr> {
        match self.instance.get(name) {
            Some(Binding::Attr(value)) => Some(value.clone()),
            _ => self.solve(Property::Itself, name),
        }
    }

    /// A value that matches an attribute's pattern, such as `[0, n]`.
    fn draw_item(&mut self, pattern: &Expr, slot: &AttributeSlot, rank: usize) -> Option<Attr> {
        match &pattern.item {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::Name(name) => {
                self.known(name).or_else(|| Some(self.chooser.item(slot, rank)))
            }
            ExprKind::List(items) => {
                items.iter().map(|it| self.draw_item(it, slot, rank)).collect()
            }
            _ => None,
        }
    }

    /// Binds the new variables of an attribute's pattern, and says whether the others match.
    fn unify(&mut self, pattern: &Expr, value: &Attr) -> bool {
        match &pattern.item {
            ExprKind::Name(name) => match self.instance.get(name) {
                Some(earlier) => matches!(earlier, Binding::Attr(earlier) if earlier == value),
                None => {
                    self.instance.bind(name, Binding::Attr(value.clone()));
                    true
                }
            },
            ExprKind::List(patterns) => {
                let Some(items) = value.as_list() else { return false };
                items.len() == patterns.len()
                    && patterns.iter().zip(items).all(|(pattern, item)| self.unify(pattern, item))
            }
            _ => true,
        }
    }

    fn type_call(
        &mut self,
        header: &OpHeader,
        given: &[(&str, Attr)],
        operands: &[Type],
    ) -> Option<Arc<Meaning>> {
        match self.oracle.shape(&Op::named(&header.name, given.iter().cloned()), operands) {
            Ok(meaning) => Some(meaning),
            Err(refusal) => {
                if self.refusals.len() < MAX_REFUSALS {
                    self.refusals.push(refusal);
                }
                None
            }
        }
    }
}

/// The most operands that a variable such as `rest...` may stand for in this call.
fn most_rest_operands(header: &OpHeader, call: &Call) -> usize {
    if header.inputs.iter().any(|input| input.arity == Arity::Many) {
        return 2;
    }
    // The variable is itself one of the call's operands.
    (header.inputs.len() + 1).saturating_sub(call.operands.len())
}

/// The type of a literal operand, beside operands whose element type is `numeric`.
fn literal_type(literal: &Attr, numeric: Option<DType>) -> Type {
    let dtype = match literal {
        Attr::Scalar(Scalar::Bool(_)) => DType::Bool,
        Attr::Scalar(Scalar::Int(_)) => numeric.unwrap_or(DType::I64),
        _ => numeric.unwrap_or(DType::F32),
    };
    Type::new(dtype, [])
}

fn as_size(attr: &Attr) -> Option<usize> {
    usize::try_from(attr.as_int()?).ok()
}

fn is_list(slot: &AttributeSlot) -> bool {
    matches!(slot.kind, AttrType::Ints | AttrType::Sizes | AttrType::Axes | AttrType::Floats)
}
