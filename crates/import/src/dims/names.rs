//! The names by which a model's open axes can be given sizes.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, DimSize, Name, did_you_mean};

use super::formula::Formula;
use crate::declared::{DeclaredInput, Dim};

/// An axis of an input that has no fixed extent.
pub(super) struct OpenAxis {
    pub index: usize,
    /// The name of its dimension. An axis that has none goes by its `own_name`.
    pub name: Name,
    /// The name of this axis alone, as in `image.0`.
    pub own_name: Name,
}

pub(super) fn open_axes(input: &DeclaredInput) -> Vec<OpenAxis> {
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

/// The names that a `--dim` for a formula reads.
pub(super) fn variables_of_given(formula: &Name, sizes: &BTreeMap<Name, DimSize>) -> Vec<Name> {
    let variables = Formula::variables_of(formula);
    if variables.is_empty() || sizes.contains_key(formula) {
        vec![formula.clone()]
    } else {
        variables
    }
}

/// Refuses each of the `sizes` that names no dimension of these inputs, or is an empty range.
pub(crate) fn check_sizes(
    inputs: &[&DeclaredInput],
    sizes: &BTreeMap<Name, DimSize>,
) -> Vec<Diagnostic> {
    let mut names = BTreeSet::new();
    let mut own_names = BTreeSet::new();
    for axis in inputs.iter().flat_map(|input| open_axes(input)) {
        names.extend(Formula::variables_of(&axis.name));
        names.insert(axis.name);
        own_names.insert(axis.own_name);
    }
    // A user may make up a dimension for a formula to read, as in `samples=160*frames`.
    for (name, size) in sizes {
        if let DimSize::Formula(formula) = size {
            let is_sized = |variable: &Name| variable != name && sizes.contains_key(variable);
            names.extend(variables_of_given(formula, sizes).into_iter().filter(is_sized));
        }
    }
    let mut errors = Vec::new();
    for (name, size) in sizes {
        let mut mentioned = vec![name.clone()];
        match size {
            DimSize::Formula(formula) => mentioned.extend(variables_of_given(formula, sizes)),
            DimSize::Bounded { low, high } if low > high => {
                let message = format!("`{name}` is given the range {size}, which is empty");
                errors.push(
                    Diagnostic::error("dimension", message).help("give the least size first"),
                );
            }
            _ => {}
        }
        for name in mentioned.iter().filter(|&it| !names.contains(it) && !own_names.contains(it)) {
            let message = format!("no input of the model has a dimension called `{name}`");
            errors.push(Diagnostic::error("unknown-dim", message).help(did_you_mean(name, &names)));
        }
    }
    errors
}
