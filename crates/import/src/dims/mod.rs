//! Giving each input a type, by finding an extent for every axis that the model leaves open.
//!
//! An open axis takes its extent from the first of these that gives one:
//!
//! 1. The tensor that the caller gives for the input.
//! 2. A `--dim` for that one axis, as in `image.0=4`.
//! 3. A `--dim` for the axis's name, as in `batch=4`.
//! 4. The tensors that the caller gives for other inputs, if they all agree on that name.
//! 5. The name read as a formula over other names, as in `past + 1`.
//!
//! An axis that `--dim` makes bounded stays so, whatever tensor is given.
//!
//! Exporters give one name to axes of different sizes, and runtimes don't mind. So a name only
//! sizes the axes that nothing else does, and never requires two axes to be equal.

mod decoder;
mod formula;
mod names;

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Cause, Diagnostic, DimSize, Dimension, Extent, Name, Type, listed};
use tuck_ops::{Checked, option_text};

use self::formula::Formula;
pub(crate) use self::names::check_sizes;
use self::names::{OpenAxis, open_axes, variables_of_given};
use crate::declared::{DeclaredElement, DeclaredInput};

/// The extents of the named dimensions of a model's inputs.
pub(crate) struct Dimensions<'a> {
    inputs: &'a [&'a DeclaredInput],
    /// The sizes that `--dim` gives.
    sizes: &'a BTreeMap<Name, DimSize>,
    /// The types of the tensors that the caller gives, by input.
    actual_types: &'a BTreeMap<Name, Type>,
    /// The extents that each name has in those tensors.
    observed: BTreeMap<Name, BTreeSet<usize>>,
    /// For each name, the first input that has it.
    owners: BTreeMap<Name, Name>,
    /// For each name that one input has on several axes, the own name of the last such axis.
    repeated: BTreeMap<Name, Name>,
    /// The names that an input has needed so far, and that nothing gives an extent.
    unsized_names: BTreeSet<Name>,
}

impl<'a> Dimensions<'a> {
    pub(crate) fn new(
        inputs: &'a [&'a DeclaredInput],
        sizes: &'a BTreeMap<Name, DimSize>,
        actual_types: &'a BTreeMap<Name, Type>,
    ) -> Self {
        let mut dimensions = Self {
            inputs,
            sizes,
            actual_types,
            observed: BTreeMap::new(),
            owners: BTreeMap::new(),
            repeated: BTreeMap::new(),
            unsized_names: BTreeSet::new(),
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

    /// The type of an input. It has none if a dimension has no size, which
    /// [`Dimensions::unsized_refusal`] then reports for all the inputs at once.
    pub(crate) fn type_of(&mut self, input: &DeclaredInput) -> Checked<Option<Type>> {
        let ty = match self.actual_types.get(&input.name) {
            Some(actual) => Some(self.actual_type(input, actual)?),
            None => self.declared_type(input)?,
        };
        if let Some(ty) = &ty {
            ty.check_size()?;
        }
        Ok(ty)
    }

    /// The type of an input for which the caller gives a tensor, which must not contradict its
    /// declaration or a `--dim`. A bounded axis stays so, and the run checks the tensor against it.
    fn actual_type(&self, input: &DeclaredInput, actual: &Type) -> Checked<Type> {
        if let Some(declared) = input.ty.mismatch(actual) {
            let message = format!("`{}` is {actual}, but the model takes {declared}", input.name);
            let help = format!("save it as {declared}");
            return Err(Diagnostic::error("input-type", message).help(help));
        }
        let mut ty = actual.clone();
        for axis in open_axes(input) {
            let name = self.deciding_name(&axis);
            let given = actual.shape[axis.index];
            if let Ok(Some(extent)) = self.extent(name)
                && extent.is_bounded()
            {
                ty = ty.with_bounded(axis.index, extent);
            } else if let Some(size) = self.option_extent(name)
                && size != Extent::from(given)
            {
                return Err(conflict(format!(
                    "the input `{}` makes `{name}` {given}, but `--dim` makes it {size}",
                    input.name
                )));
            }
        }
        Ok(ty)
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
        let mut extents: Vec<Option<Extent>> =
            dims.iter().map(|dim| dim.fixed().map(Extent::from)).collect();
        for axis in open_axes(input) {
            let name = self.deciding_name(&axis);
            extents[axis.index] = self.extent(name)?;
            if extents[axis.index].is_none() {
                self.mark_unsized(name)?;
            }
        }
        let extents: Option<Vec<Extent>> = extents.into_iter().collect();
        Ok(extents.map(|extents| Type::of_extents(dtype, extents)))
    }

    /// The name under which an axis gets its extent.
    fn deciding_name<'x>(&self, axis: &'x OpenAxis) -> &'x Name {
        if self.sizes.contains_key(&axis.own_name) { &axis.own_name } else { &axis.name }
    }

    /// The extent of a name. A formula that can be worked out must agree with its own `--dim`,
    /// unless that gives another formula in its place.
    fn extent(&self, name: &Name) -> Checked<Option<Extent>> {
        let option = self.option_extent(name);
        if let Some(DimSize::Formula(_)) = self.sizes.get(name) {
            return Ok(option);
        }
        match (option, self.computed_extent(name)) {
            (Some(size), Some(extent)) if size != extent => Err(conflict(format!(
                "`--dim` makes `{name}` {}, but the other dimensions make it {extent}",
                self.sizes[name]
            ))),
            // One run's tensor says nothing of the next's.
            (_, Some(extent)) if extent.is_bounded() => Ok(Some(extent)),
            (_, computed) => Ok(self.given_extent(name).or(computed)),
        }
    }

    /// The extent of a name that is a formula.
    fn computed_extent(&self, name: &Name) -> Option<Extent> {
        let formula = Formula::of(name)?;
        if let Some(past) = formula.incremented()
            && let Some(tokens) = decoder::new_tokens(self.inputs, name, past)
            && let Some(new_tokens) = self.option_extent(tokens).filter(Extent::is_bounded)
        {
            return Some(&self.given_extent(past)? + &new_tokens);
        }
        formula.evaluate(&|name| self.given_extent(name))
    }

    /// The extent that `--dim` gives a name, or else the one that all the given tensors agree on.
    fn given_extent(&self, name: &Name) -> Option<Extent> {
        let Some(DimSize::Formula(text)) = self.sizes.get(name) else {
            return self.plain_extent(name);
        };
        // The text may be the whole name of an axis, even if it reads as a formula too.
        let as_formula = || Formula::of(text)?.evaluate(&|variable| self.plain_extent(variable));
        self.plain_extent(text).or_else(as_formula)
    }

    /// The extent that `--dim` gives a name.
    fn option_extent(&self, name: &Name) -> Option<Extent> {
        if self.sizes.contains_key(name) { self.given_extent(name) } else { None }
    }

    /// As [`Self::given_extent`], unless `--dim` gives the name a formula. Such a formula can read
    /// only these extents, so none goes round in a circle.
    fn plain_extent(&self, name: &Name) -> Option<Extent> {
        match self.sizes.get(name) {
            Some(&DimSize::Fixed(size)) => Some(size.into()),
            Some(&DimSize::Bounded { low, high }) => {
                // An empty range has been refused already, and the import goes on for other faults.
                Some(Dimension { name: name.clone(), low: low.min(high), high }.into())
            }
            Some(DimSize::Formula(_)) => None,
            None => {
                let observed = self.observed.get(name)?;
                observed.first().filter(|_| observed.len() == 1).map(|&size| size.into())
            }
        }
    }

    /// Notes what the user must size for this name to have an extent.
    fn mark_unsized(&mut self, name: &Name) -> Checked<()> {
        if let Some(DimSize::Formula(formula)) = self.sizes.get(name) {
            let mut missing = variables_of_given(formula, self.sizes);
            missing.retain(|it| self.plain_extent(it).is_none() && !self.sizes.contains_key(it));
            if missing.is_empty() {
                let message = format!("`--dim` makes `{name}` `{formula}`, which gives no size");
                let help = "use `+`, `-`, `*` and `//`, on dimensions that have sizes or ranges";
                return Err(Diagnostic::error("dimension", message).help(help));
            }
            // A name that the model doesn't have has been refused already.
            self.unsized_names
                .extend(missing.into_iter().filter(|it| self.owners.contains_key(it)));
            return Ok(());
        }
        let mut missing = Formula::variables_of(name);
        missing.retain(|variable| self.given_extent(variable).is_none());
        // If `past` is an axis too, the user must size it anyway, and `past + 1` then follows.
        let all_are_axes = missing.iter().all(|variable| self.owners.contains_key(variable));
        if !missing.is_empty() && all_are_axes {
            self.unsized_names.extend(missing);
        } else {
            self.unsized_names.insert(name.clone());
        }
        Ok(())
    }

    /// One refusal for all the dimensions that were needed and have no extent.
    pub(crate) fn unsized_refusal(&self) -> Option<Diagnostic> {
        if self.unsized_names.is_empty() {
            return None;
        }
        let option = |name: &Name| option_text("--dim", &format!("{name}=N"));
        let options: Vec<String> = self.unsized_names.iter().map(option).collect();
        let mut help = format!("add `{}`", options.join(" "));
        if let Some(axis) = self.unsized_names.iter().find_map(|name| self.repeated.get(name)) {
            help += &format!("; where axes of one name differ, size each as in `{}`", option(axis));
        }
        let names = listed(self.unsized_names.iter().map(|name| format!("`{name}`")));
        let message = format!("tuck plans memory ahead, and needs a size for {names}");
        let mut error = Diagnostic::error("unbound-dim", message).help(help);
        error.cause = Cause::UnsizedDimension;
        for name in &self.unsized_names {
            error = error.at_value(&self.owners[name], format!("has `{name}`"));
        }
        Some(error)
    }
}

fn conflict(message: String) -> Diagnostic {
    Diagnostic::error("dim-conflict", message).help("give the dimension one extent everywhere")
}
