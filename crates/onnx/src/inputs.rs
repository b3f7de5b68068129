//! The static type of each input, from what the model declares and what the caller binds.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::syntax::{Expr, ExprKind, Infix, parse_expression};
use tuck_ir::{Diagnostic, Name, Site, Type, did_you_mean, listed};
use tuck_ops::Checked;
use tuck_ops::language::names_in;

use crate::proto::ValueInfo;
use crate::{Bindings, Dim, stored};

/// The type of each input, or nothing where one of the `errors` says why it has none.
pub(crate) fn types(
    inputs: &[&ValueInfo],
    bindings: &Bindings,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Option<Type>> {
    let mut dims = Dims::new(inputs, bindings);
    for name in bindings.dims.keys().filter(|name| !dims.known.contains(*name)) {
        let message = format!("no input of the model has a dimension called `{name}`");
        errors
            .push(Diagnostic::error("unknown-dim", message).help(did_you_mean(name, &dims.known)));
    }
    let actual = |input: &ValueInfo| bindings.types.get(input.name.as_str());
    inputs
        .iter()
        .filter_map(|input| Some((input, actual(input)?)))
        .for_each(|(input, ty)| dims.learn(input, ty));
    let type_of = |input: &&ValueInfo| {
        let ty = match actual(input) {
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

/// Refuses a type that contradicts the declared one. Named dimensions may have any extent here.
pub(crate) fn check_declared(info: &ValueInfo, ty: &Type) -> Result<(), String> {
    let dtype = info
        .tensor()
        .filter(|tensor| tensor.dtype != 0)
        .map(|tensor| stored::dtype(tensor.dtype.into()));
    let dtype =
        dtype.transpose().map_err(|error| format!("another type ({error})"))?.unwrap_or(ty.dtype);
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
        Dim::Unknown => Some((axis, format!("{}.{axis}", input.name).into())),
    })
}

/// A dimension's name as arithmetic on others, as in `past + 1`. Division is Python's `//`.
fn formula(name: &Name) -> Option<Expr> {
    let expr = parse_expression(&name.replace("//", "/"), &Site::Value(name.clone())).ok()?;
    (!matches!(expr.item, ExprKind::Name(_)) && !name.replace("//", "").contains('/'))
        .then_some(expr)
}

struct Dims {
    /// The names of the inputs' axes, each with an input that has it.
    owners: BTreeMap<Name, Name>,
    /// Those names, and the ones inside their formulas.
    known: BTreeSet<Name>,
    /// Each bound name's extent, and what says so.
    bound: BTreeMap<Name, (usize, String)>,
    unbound: BTreeMap<Name, Name>,
}

impl Dims {
    fn new(inputs: &[&ValueInfo], bindings: &Bindings) -> Self {
        let owned = inputs
            .iter()
            .rev()
            .flat_map(|input| open_axes(input).map(|axis| (axis.1, input.name[..].into())));
        let owners: BTreeMap<Name, Name> = owned.collect();
        let inner = owners.keys().filter_map(formula).flat_map(|formula| names_in(&formula));
        let given = |(name, &extent): (&Name, &usize)| (name.clone(), (extent, "`--dim`".into()));
        Self {
            known: owners.keys().cloned().chain(inner).collect(),
            owners,
            bound: bindings.dims.iter().map(given).collect(),
            unbound: BTreeMap::new(),
        }
    }

    fn learn(&mut self, input: &ValueInfo, actual: &Type) {
        for (axis, name) in open_axes(input).filter(|_| check_declared(input, actual).is_ok()) {
            self.bound
                .entry(name)
                .or_insert_with(|| (actual.shape[axis], format!("the input `{}`", input.name)));
        }
    }

    fn evaluate(&self, expr: &Expr) -> Option<i64> {
        let ExprKind::Infix(infix, pair) = &expr.item else {
            return match &expr.item {
                ExprKind::Name(name) => self.bound.get(name)?.0.try_into().ok(),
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

    /// The extent of a name, and what says so. A formula that can be worked out must agree with any
    /// binding.
    fn extent(&self, name: &Name) -> Checked<Option<usize>> {
        let worked_out =
            formula(name).and_then(|formula| usize::try_from(self.evaluate(&formula)?).ok());
        match (self.bound.get(name), worked_out) {
            (Some((bound, by)), Some(extent)) if *bound != extent => Err(conflict(format!(
                "{by} makes `{name}` {bound}, but the other dimensions make it {extent}"
            ))),
            (bound, _) => Ok(bound.map(|bound| bound.0).or(worked_out)),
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
            let (own, (extent, by)) = (actual.shape[axis], &self.bound[&name]);
            if self.extent(&name)? != Some(own) {
                let message = format!(
                    "the input `{}` makes `{name}` {own}, but {by} makes it {extent}",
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
            shape[axis] = self.extent(&name)?;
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
        lacking.retain(|inner| !self.bound.contains_key(inner));
        if lacking.is_empty() || !lacking.iter().all(|inner| self.owners.contains_key(inner)) {
            lacking = vec![name.clone()];
        }
        self.unbound
            .extend(lacking.into_iter().map(|name| (name.clone(), self.owners[&name].clone())));
    }

    fn refuse_unbound(&self) -> Option<Diagnostic> {
        let option =
            |name: &Name| match name.chars().all(|c| c.is_alphanumeric() || "_.:/".contains(c)) {
                true => format!("--dim {name}=N"),
                false => format!("--dim '{name}=N'"),
            };
        let names = listed(self.unbound.keys().map(|name| format!("`{name}`")));
        let options: Vec<_> = self.unbound.keys().map(option).collect();
        let error = Diagnostic::error(
            "unbound-dim",
            format!("tuck plans for static shapes, and needs a size for {names}"),
        )
        .help(format!("add `{}`", options.join(" ")));
        let label = |error: Diagnostic, (name, input): (&Name, &Name)| {
            error.at_value(input, format!("has `{name}`"))
        };
        (!options.is_empty()).then(|| self.unbound.iter().fold(error, label))
    }
}

fn conflict(message: String) -> Diagnostic {
    Diagnostic::error("dim-conflict", message).help("give the dimension one extent everywhere")
}
