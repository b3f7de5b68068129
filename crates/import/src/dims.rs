//! Giving each input a static type, by finding an extent for every axis that the model leaves open.
//!
//! An open axis takes its extent from the first of these that gives one:
//!
//! 1. The tensor that the caller gives for the input.
//! 2. A `--dim` for that one axis, as in `image.0=4`.
//! 3. A `--dim` for the axis's name, as in `batch=4`.
//! 4. The tensors that the caller gives for other inputs, if they all agree on that name.
//! 5. The name read as a formula over other names, as in `past + 1`.
//!
//! Exporters give one name to axes of different sizes, and runtimes don't mind. So a name only
//! sizes the axes that nothing else does, and never requires two axes to be equal.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::syntax::{Expr, ExprKind, Infix, parse_expression};
use tuck_ir::{Cause, Diagnostic, Name, Site, Type, did_you_mean, listed};
use tuck_ops::language::names_in;
use tuck_ops::{Checked, option_text};

use crate::declared::{DeclaredElement, DeclaredInput, Dim};

/// An axis of an input that has no fixed extent.
struct OpenAxis {
    index: usize,
    /// The name of its dimension. An axis that has none goes by its `own_name`.
    name: Name,
    /// The name of this axis alone, as in `image.0`.
    own_name: Name,
}

fn open_axes(input: &DeclaredInput) -> Vec<OpenAxis> {
    let mut axes = Vec::new();
    for (index, dim) in input.ty.dims.iter().flatten().enumerate() {
        let name = match dim {
            Dim::Fixed(_) => continue,
            Dim::Named(name) => Some(name.clone()),
            Dim::Unknown => None,
        };
        let own_name: Name = format!("{}.{index}", input.name).into();
        axes.push(OpenAxis { index, name: name.unwrap_or_else(|| own_name.clone()), own_name });
    }
    axes
}

/// A dimension's name as arithmetic on other names, unless it is just a name.
fn formula(name: &Name) -> Option<Expr> {
    // Exporters write Python, where only `//` divides integers. A lone `/` is part of a path.
    if name.replace("//", "").contains('/') {
        return None;
    }
    let expr = parse_expression(&name.replace("//", "/"), &Site::Value(name.clone())).ok()?;
    match expr.item {
        ExprKind::Name(_) => None,
        _ => Some(expr),
    }
}

/// The names that a dimension's formula reads. There are none if it is no formula.
fn formula_variables(name: &Name) -> Vec<Name> {
    formula(name).map(|formula| names_in(&formula)).unwrap_or_default()
}

/// Refuses each of the `sizes` that is for no dimension of these inputs.
pub(crate) fn unknown_dims(
    inputs: &[&DeclaredInput],
    sizes: &BTreeMap<Name, usize>,
) -> Vec<Diagnostic> {
    let mut names = BTreeSet::new();
    let mut own_names = BTreeSet::new();
    for axis in inputs.iter().flat_map(|input| open_axes(input)) {
        names.extend(formula_variables(&axis.name));
        names.insert(axis.name);
        own_names.insert(axis.own_name);
    }
    let mut errors = Vec::new();
    for name in sizes.keys() {
        if !names.contains(name) && !own_names.contains(name) {
            let message = format!("no input of the model has a dimension called `{name}`");
            errors.push(Diagnostic::error("unknown-dim", message).help(did_you_mean(name, &names)));
        }
    }
    errors
}

/// The extents of the named dimensions of a model's inputs.
pub(crate) struct Dimensions<'a> {
    /// The extents that `--dim` gives.
    sizes: &'a BTreeMap<Name, usize>,
    /// The types of the tensors that the caller gives, by input.
    actual_types: &'a BTreeMap<Name, Type>,
    /// The extents that each name has in those tensors.
    observed: BTreeMap<Name, BTreeSet<usize>>,
    /// For each name, the first input that has it.
    owners: BTreeMap<Name, Name>,
    /// For each name that one input has on several axes, the own name of the last such axis.
    repeated: BTreeMap<Name, Name>,
    /// The names that an input has needed so far, and that nothing gives an extent.
    unbound: BTreeSet<Name>,
}

impl<'a> Dimensions<'a> {
    pub(crate) fn new(
        inputs: &[&DeclaredInput],
        sizes: &'a BTreeMap<Name, usize>,
        actual_types: &'a BTreeMap<Name, Type>,
    ) -> Self {
        let mut dimensions = Self {
            sizes,
            actual_types,
            observed: BTreeMap::new(),
            owners: BTreeMap::new(),
            repeated: BTreeMap::new(),
            unbound: BTreeSet::new(),
        };
        for input in inputs {
            dimensions.record_axes(input);
        }
        dimensions
    }

    fn record_axes(&mut self, input: &DeclaredInput) {
        // A tensor that contradicts its declaration is refused later, and sizes nothing.
        let actual = self.actual_types.get(&input.name);
        let actual = actual.filter(|actual| input.ty.mismatch(actual).is_none());
        let mut names_of_input = BTreeSet::new();
        for OpenAxis { index, name, own_name } in open_axes(input) {
            if let Some(actual) = actual {
                self.observed.entry(name.clone()).or_default().insert(actual.shape[index]);
            }
            if !names_of_input.insert(name.clone()) {
                self.repeated.insert(name.clone(), own_name);
            }
            self.owners.entry(name).or_insert_with(|| input.name.clone());
        }
    }

    /// The type of an input. It has none if a dimension is unbound, which
    /// [`Dimensions::unbound_refusal`] then reports for all the inputs at once.
    pub(crate) fn type_of(&mut self, input: &DeclaredInput) -> Checked<Option<Type>> {
        let ty = match self.actual_types.get(&input.name) {
            Some(actual) => {
                self.check_actual(input, actual)?;
                Some(actual.clone())
            }
            None => self.declared_type(input)?,
        };
        if let Some(ty) = &ty {
            ty.check_size()?;
        }
        Ok(ty)
    }

    /// Refuses a tensor that contradicts the input's declaration or a `--dim`.
    fn check_actual(&self, input: &DeclaredInput, actual: &Type) -> Checked<()> {
        if let Some(declared) = input.ty.mismatch(actual) {
            let message = format!("`{}` is {actual}, but the model takes {declared}", input.name);
            let help = format!("save it as {declared}");
            return Err(Diagnostic::error("input-type", message).help(help));
        }
        for OpenAxis { index, name, own_name } in open_axes(input) {
            let name = if self.sizes.contains_key(&own_name) { own_name } else { name };
            let extent = actual.shape[index];
            if let Some(&size) = self.sizes.get(&name)
                && size != extent
            {
                return Err(conflict(format!(
                    "the input `{}` makes `{name}` {extent}, but `--dim` makes it {size}",
                    input.name
                )));
            }
        }
        Ok(())
    }

    /// The type of an input for which the caller gives no tensor.
    fn declared_type(&mut self, input: &DeclaredInput) -> Checked<Option<Type>> {
        let refuse = |fault: &str, help: &str| {
            let message = format!("the input `{}` {fault}", input.name);
            Err(Diagnostic::error("input-type", message).help(help))
        };
        let dtype = match &input.ty.element {
            DeclaredElement::Known(dtype) => *dtype,
            DeclaredElement::Unsupported(refusal) => {
                let message = format!("the input `{}`: {refusal}", input.name);
                return Err(Diagnostic { message, ..refusal.clone() });
            }
            DeclaredElement::Unstated => {
                return refuse("has no element type", "declare its type in the model");
            }
            DeclaredElement::NotATensor => {
                return refuse("is not a tensor", "export the model with tensor inputs");
            }
        };
        let Some(dims) = &input.ty.dims else {
            return refuse("has no shape", "declare its axes in the model");
        };
        let mut extents: Vec<Option<usize>> = dims.iter().map(Dim::fixed).collect();
        for axis in open_axes(input) {
            extents[axis.index] = match self.sizes.get(&axis.own_name) {
                Some(&size) => Some(size),
                None => self.extent(&axis.name)?,
            };
            if extents[axis.index].is_none() {
                self.mark_unbound(axis.name);
            }
        }
        let shape: Option<Vec<usize>> = extents.into_iter().collect();
        Ok(shape.map(|shape| Type::new(dtype, shape)))
    }

    /// The extent of a name. A formula that can be worked out must agree with its own `--dim`.
    fn extent(&self, name: &Name) -> Checked<Option<usize>> {
        let computed = formula(name).and_then(|formula| self.evaluate(&formula));
        let computed = computed.and_then(|extent| usize::try_from(extent).ok());
        if let Some(&size) = self.sizes.get(name)
            && let Some(extent) = computed
            && size != extent
        {
            return Err(conflict(format!(
                "`--dim` makes `{name}` {size}, but the other dimensions make it {extent}"
            )));
        }
        Ok(self.bound_extent(name).or(computed))
    }

    /// The extent that `--dim` gives a name, or else the one that all the given tensors agree on.
    fn bound_extent(&self, name: &Name) -> Option<usize> {
        if let Some(&size) = self.sizes.get(name) {
            return Some(size);
        }
        let observed = self.observed.get(name)?;
        if observed.len() == 1 { observed.first().copied() } else { None }
    }

    fn evaluate(&self, formula: &Expr) -> Option<i64> {
        match &formula.item {
            ExprKind::Name(name) => self.bound_extent(name)?.try_into().ok(),
            ExprKind::Literal(literal) => literal.as_int(),
            ExprKind::Infix(operator, operands) => {
                let left = self.evaluate(&operands[0])?;
                let right = self.evaluate(&operands[1])?;
                match operator {
                    Infix::Add => left.checked_add(right),
                    Infix::Subtract => left.checked_sub(right),
                    Infix::Multiply => left.checked_mul(right),
                    Infix::Divide => left.checked_div_euclid(right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Notes what the user must bind to give this name an extent.
    fn mark_unbound(&mut self, name: Name) {
        let mut missing = formula_variables(&name);
        missing.retain(|variable| self.bound_extent(variable).is_none());
        // If `past` is an axis too, the user must size it anyway, and `past + 1` then follows.
        let all_are_axes = missing.iter().all(|variable| self.owners.contains_key(variable));
        if !missing.is_empty() && all_are_axes {
            self.unbound.extend(missing);
        } else {
            self.unbound.insert(name);
        }
    }

    /// One refusal for all the dimensions that were needed and have no extent.
    pub(crate) fn unbound_refusal(&self) -> Option<Diagnostic> {
        if self.unbound.is_empty() {
            return None;
        }
        let option = |name: &Name| option_text("--dim", &format!("{name}=N"));
        let options: Vec<String> = self.unbound.iter().map(option).collect();
        let mut help = format!("add `{}`", options.join(" "));
        if let Some(axis) = self.unbound.iter().find_map(|name| self.repeated.get(name)) {
            help += &format!("; where axes of one name differ, size each as in `{}`", option(axis));
        }
        let names = listed(self.unbound.iter().map(|name| format!("`{name}`")));
        let message = format!("tuck plans for static shapes, and needs a size for {names}");
        let mut error = Diagnostic::error("unbound-dim", message).help(help);
        error.cause = Cause::UnsizedDimension;
        for name in &self.unbound {
            error = error.at_value(&self.owners[name], format!("has `{name}`"));
        }
        Some(error)
    }
}

fn conflict(message: String) -> Diagnostic {
    Diagnostic::error("dim-conflict", message).help("give the dimension one extent everywhere")
}
