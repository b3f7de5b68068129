//! The static type of each input, from what the model declares and what the caller binds.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::syntax::{Expr, ExprKind, Infix, parse_expression};
use tuck_ir::{DType, Diagnostic, Name, Site, Type, did_you_mean, listed};
use tuck_ops::language::names_in;
use tuck_ops::{Checked, option_text};

use crate::proto::ValueInfo;
use crate::{Dim, stored};

/// Refuses each of these `sizes` that is for no dimension of the inputs.
pub(crate) fn unknown_dims(
    inputs: &[&ValueInfo],
    sizes: &BTreeMap<Name, usize>,
) -> Vec<Diagnostic> {
    let mut names = BTreeSet::new();
    let mut positions = BTreeSet::new();
    for input in inputs {
        for (axis, name) in open_axes(input) {
            positions.insert(position_of(input, axis));
            names.extend(formula(&name).iter().flat_map(names_in));
            names.insert(name);
        }
    }
    let refuse = |name: &Name| {
        let message = format!("no input of the model has a dimension called `{name}`");
        Diagnostic::error("unknown-dim", message).help(did_you_mean(name, &names))
    };
    let is_unknown = |name: &&Name| !names.contains(*name) && !positions.contains(*name);
    sizes.keys().filter(is_unknown).map(refuse).collect()
}

/// The type of each input, or nothing where one of the `errors` says why it has none. `sizes` are
/// those of dimensions, and `actual` has the types of the tensors that are given.
pub(crate) fn types(
    inputs: &[&ValueInfo],
    sizes: &BTreeMap<Name, usize>,
    actual: &BTreeMap<Name, Type>,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Option<Type>> {
    let mut dims = Dims::new(inputs, sizes);
    for input in inputs {
        if let Some(ty) = actual.get(input.name.as_str()) {
            dims.learn(input, ty);
        }
    }
    let type_of = |input: &&ValueInfo| {
        let ty = match actual.get(input.name.as_str()) {
            Some(actual) => dims.check(input, actual).map(Some),
            None => dims.declared(input),
        };
        ty.map_err(|error| errors.push(error.at_value(&input.name.as_str().into(), "this input")))
            .ok()
            .flatten()
    };
    let types = inputs.iter().map(type_of).collect();
    errors.extend(dims.refuse_unbound());
    types
}

/// The declared element type, if there is one.
fn declared_dtype(info: &ValueInfo) -> Result<Option<DType>, String> {
    let tensor = info.tensor().filter(|tensor| tensor.dtype != 0);
    let dtype = tensor.map(|tensor| stored::dtype(tensor.dtype.into())).transpose();
    dtype.map_err(|error| format!("another type ({error})"))
}

/// Gives the declared element type, if it is not this one.
pub(crate) fn check_dtype(info: &ValueInfo, dtype: DType) -> Result<(), String> {
    match declared_dtype(info)? {
        Some(declared) if declared != dtype => Err(declared.to_string()),
        _ => Ok(()),
    }
}

/// Refuses a type that contradicts the declared one. Named dimensions may have any extent here.
fn check_declared(info: &ValueInfo, ty: &Type) -> Result<(), String> {
    let dtype = declared_dtype(info)?.unwrap_or(ty.dtype);
    let dims = info.dims().unwrap_or_else(|| ty.shape.iter().copied().map(Dim::Fixed).collect());
    let fits = |(dim, extent): (&Dim, &usize)| !matches!(dim, Dim::Fixed(fixed) if fixed != extent);
    if dtype == ty.dtype && dims.len() == ty.rank() && dims.iter().zip(ty.shape.iter()).all(fits) {
        return Ok(());
    }
    let show = |dim: &Dim| match dim {
        Dim::Fixed(extent) => extent.to_string(),
        Dim::Named(name) => name.to_string(),
        Dim::Unknown => "?".into(),
    };
    Err(format!("{dtype}[{}]", listed(dims.iter().map(show))))
}

/// The axes of an input that have no fixed extent, each with the name that binds it.
fn open_axes(input: &ValueInfo) -> impl Iterator<Item = (usize, Name)> {
    input.dims().into_iter().flatten().enumerate().filter_map(|(axis, dim)| match dim {
        Dim::Fixed(_) => None,
        Dim::Named(name) => Some((axis, name)),
        Dim::Unknown => Some((axis, position_of(input, axis))),
    })
}

/// The name of one axis alone, as in `image.0`.
fn position_of(input: &ValueInfo, axis: usize) -> Name {
    format!("{}.{axis}", input.name).into()
}

/// A dimension's name as arithmetic on others, as in `past + 1`. Division is Python's `//`.
fn formula(name: &Name) -> Option<Expr> {
    let expr = parse_expression(&name.replace("//", "/"), &Site::Value(name.clone())).ok()?;
    (!matches!(expr.item, ExprKind::Name(_)) && !name.replace("//", "").contains('/'))
        .then_some(expr)
}

/// The sizes of named dimensions.
///
/// Exporters give one name to axes of different sizes, and runtimes don't mind. So a name is only a
/// way to size the axes that nothing else does.
struct Dims<'s> {
    /// The names of the inputs' axes, each with an input that has it.
    owners: BTreeMap<Name, Name>,
    /// The names that one input has on several axes, each with the last of those axes.
    repeated: BTreeMap<Name, Name>,
    /// The sizes that `--dim` gives.
    sizes: &'s BTreeMap<Name, usize>,
    /// The extents that each name has in the actual inputs.
    seen: BTreeMap<Name, BTreeSet<usize>>,
    unbound: BTreeMap<Name, Name>,
}

impl<'s> Dims<'s> {
    fn new(inputs: &[&ValueInfo], sizes: &'s BTreeMap<Name, usize>) -> Self {
        let mut owners: BTreeMap<Name, Name> = BTreeMap::new();
        let mut repeated = BTreeMap::new();
        for input in inputs {
            let mut own = BTreeSet::new();
            for (axis, name) in open_axes(input) {
                if !own.insert(name.clone()) {
                    repeated.insert(name.clone(), position_of(input, axis));
                }
                owners.entry(name).or_insert_with(|| input.name.as_str().into());
            }
        }
        Self { owners, repeated, sizes, seen: BTreeMap::new(), unbound: BTreeMap::new() }
    }

    fn learn(&mut self, input: &ValueInfo, actual: &Type) {
        for (axis, name) in open_axes(input).filter(|_| check_declared(input, actual).is_ok()) {
            self.seen.entry(name).or_default().insert(actual.shape[axis]);
        }
    }

    /// The size that `--dim` gives a name, or else the one that all the actual inputs agree on.
    fn bound(&self, name: &Name) -> Option<usize> {
        let agreed = self.seen.get(name).filter(|extents| extents.len() == 1);
        self.sizes.get(name).or(agreed.and_then(BTreeSet::first)).copied()
    }

    fn evaluate(&self, expr: &Expr) -> Option<i64> {
        let ExprKind::Infix(infix, pair) = &expr.item else {
            return match &expr.item {
                ExprKind::Name(name) => self.bound(name)?.try_into().ok(),
                ExprKind::Literal(literal) => literal.as_int(),
                _ => None,
            };
        };
        let (a, b) = (self.evaluate(&pair[0])?, self.evaluate(&pair[1])?);
        match infix {
            Infix::Add => a.checked_add(b),
            Infix::Subtract => a.checked_sub(b),
            Infix::Multiply => a.checked_mul(b),
            Infix::Divide => a.checked_div_euclid(b),
            _ => None,
        }
    }

    /// The extent of a name. A formula that can be worked out must agree with its own `--dim`.
    fn extent(&self, name: &Name) -> Checked<Option<usize>> {
        let worked_out =
            formula(name).and_then(|formula| usize::try_from(self.evaluate(&formula)?).ok());
        match (self.sizes.get(name), worked_out) {
            (Some(&size), Some(extent)) if size != extent => Err(conflict(format!(
                "`--dim` makes `{name}` {size}, but the other dimensions make it {extent}"
            ))),
            _ => Ok(self.bound(name).or(worked_out)),
        }
    }

    fn check(&self, input: &ValueInfo, actual: &Type) -> Checked<Type> {
        check_declared(input, actual).map_err(|declared| {
            Diagnostic::error(
                "input-type",
                format!("`{}` is {actual}, but the model takes {declared}", input.name),
            )
            .help(format!("save it as {declared}"))
        })?;
        for (axis, name) in open_axes(input) {
            let position = position_of(input, axis);
            let name = if self.sizes.contains_key(&position) { position } else { name };
            let own = actual.shape[axis];
            if let Some(size) = self.sizes.get(&name).filter(|&&size| size != own) {
                let message = format!(
                    "the input `{}` makes `{name}` {own}, but `--dim` makes it {size}",
                    input.name
                );
                return Err(conflict(message));
            }
        }
        stored::sized(actual.clone())
    }

    fn declared(&mut self, input: &ValueInfo) -> Checked<Option<Type>> {
        let refuse = |why: &str, help: &str| {
            Diagnostic::error("input-type", format!("the input `{}` {why}", input.name)).help(help)
        };
        let tensor = input
            .tensor()
            .ok_or_else(|| refuse("is not a tensor", "export the model with tensor inputs"))?;
        let dtype = stored::dtype(tensor.dtype.into()).map_err(|error| Diagnostic {
            message: format!("the input `{}`: {error}", input.name),
            ..error
        })?;
        let dims =
            input.dims().ok_or_else(|| refuse("has no shape", "declare its axes in the model"))?;
        let mut shape: Vec<_> =
            dims.iter().map(|dim| if let Dim::Fixed(n) = dim { Some(*n) } else { None }).collect();
        for (axis, name) in open_axes(input) {
            shape[axis] = match self.sizes.get(&position_of(input, axis)) {
                Some(&size) => Some(size),
                None => self.extent(&name)?,
            };
            if shape[axis].is_none() {
                self.ask_for(&name);
            }
        }
        let shape: Option<Vec<_>> = shape.into_iter().collect();
        shape.map(|shape| stored::sized(Type::new(dtype, shape))).transpose()
    }

    /// A formula needs no binding of its own where other axes will give all that it lacks.
    fn ask_for(&mut self, name: &Name) {
        let mut lacking = formula(name).map_or(Vec::new(), |formula| names_in(&formula));
        lacking.retain(|inner| self.bound(inner).is_none());
        if lacking.is_empty() || !lacking.iter().all(|inner| self.owners.contains_key(inner)) {
            lacking = vec![name.clone()];
        }
        self.unbound
            .extend(lacking.into_iter().map(|name| (name.clone(), self.owners[&name].clone())));
    }

    fn refuse_unbound(&self) -> Option<Diagnostic> {
        let option = |name: &Name| option_text("--dim", &format!("{name}=N"));
        let names = listed(self.unbound.keys().map(|name| format!("`{name}`")));
        let options: Vec<_> = self.unbound.keys().map(option).collect();
        let mut help = format!("add `{}`", options.join(" "));
        if let Some(axis) = self.unbound.keys().find_map(|name| self.repeated.get(name)) {
            help += &format!("; where axes of one name differ, size each as in `{}`", option(axis));
        }
        let error = Diagnostic::error(
            "unbound-dim",
            format!("tuck plans for static shapes, and needs a size for {names}"),
        )
        .help(help);
        let label = |error: Diagnostic, (name, input): (&Name, &Name)| {
            error.at_value(input, format!("has `{name}`"))
        };
        (!options.is_empty()).then(|| self.unbound.iter().fold(error, label))
    }
}

fn conflict(message: String) -> Diagnostic {
    Diagnostic::error("dim-conflict", message).help("give the dimension one extent everywhere")
}
