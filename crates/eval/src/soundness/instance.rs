//! Values for the variables of a pattern.

use std::fmt;

use tuck_ir::{Attr, DType, Name, Scalar, Tensor, listed};
use tuck_ops::language::{Datum, Scope};
use tuck_ops::{Builder, Checked, Oracle};

/// What a condition can know of an operand's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Input,
    Weight,
    Constant,
}

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) role: Role,
    pub(super) tensor: Tensor,
}

impl Operand {
    pub(super) fn is_constant(&self) -> bool {
        self.role == Role::Constant
    }
}

/// What a variable stands for.
#[derive(Clone, Debug)]
pub(super) enum Binding {
    One(Operand),
    Several(Vec<Operand>),
    Attr(Attr),
}

impl Binding {
    pub(super) fn operands(&self) -> &[Operand] {
        match self {
            Self::One(operand) => std::slice::from_ref(operand),
            Self::Several(operands) => operands,
            Self::Attr(_) => &[],
        }
    }
}

/// Variables with their values, in the order that they were bound.
#[derive(Clone, Debug, Default)]
pub(super) struct Instance(pub(super) Vec<(Name, Binding)>);

impl Instance {
    pub(super) fn get(&self, name: &Name) -> Option<&Binding> {
        self.0.iter().find(|bound| bound.0 == *name).map(|bound| &bound.1)
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.0.iter().flat_map(|bound| bound.1.operands())
    }

    /// A graph of just the operands, whose parameters are named by their positions, and a scope
    /// that knows them.
    pub(super) fn scope<'a>(&self, oracle: &'a dyn Oracle) -> Checked<(Builder<'a>, Scope)> {
        let (mut builder, mut scope) = (Builder::new(oracle), Scope::default());
        let mut add = |Operand { role, tensor }: &Operand| match role {
            Role::Constant => builder.add(&tensor.clone().into(), &[]),
            _ => {
                let position = builder.graph().nodes.len().to_string();
                Ok(builder.parameter(&position.into(), tensor.ty().clone(), *role == Role::Weight))
            }
        };
        for (name, binding) in &self.0 {
            let datum = match binding {
                Binding::One(operand) => Datum::Tensor(add(operand)?),
                Binding::Several(operands) => {
                    Datum::Tensors(operands.iter().map(&mut add).collect::<Checked<_>>()?)
                }
                Binding::Attr(attr) => Datum::Attr(attr.clone()),
            };
            scope.bind(name, datum);
        }
        Ok((builder, scope))
    }

    /// The tensor that a parameter of [`Instance::scope`]'s graph stands for.
    pub(super) fn parameter(&self, name: &str) -> Option<&Tensor> {
        self.operands().nth(name.parse().ok()?).map(|operand| &operand.tensor)
    }

    /// The same instance with other tensors.
    pub(super) fn mapped(&self, mut tensor: impl FnMut(&Operand) -> Tensor) -> Self {
        let mut map = |operand: &Operand| Operand { role: operand.role, tensor: tensor(operand) };
        let binding = |(name, binding): &(Name, Binding)| match binding {
            Binding::One(operand) => (name.clone(), Binding::One(map(operand))),
            Binding::Several(operands) => {
                (name.clone(), Binding::Several(operands.iter().map(&mut map).collect()))
            }
            Binding::Attr(_) => (name.clone(), binding.clone()),
        };
        Self(self.0.iter().map(binding).collect())
    }

    /// The same instance with every float in f64.
    pub(super) fn widened(&self) -> Self {
        self.mapped(|Operand { tensor, .. }| match tensor.ty().dtype.is_float() {
            true => {
                Tensor::from_fn(tensor.ty().with_dtype(DType::F64), |position| tensor.get(position))
            }
            false => tensor.clone(),
        })
    }

    /// How much there is to read: the elements, and then the axes and whatever is not a plain f32
    /// input.
    pub(super) fn size(&self) -> (usize, usize) {
        let oddities = |Operand { role, tensor }: &Operand| {
            tensor.ty().rank()
                + usize::from(tensor.ty().dtype != DType::F32)
                + usize::from(*role != Role::Input)
        };
        (
            self.operands().map(|operand| operand.tensor.ty().elements()).sum(),
            self.operands().map(oddities).sum(),
        )
    }

    /// Simpler values for one element, counted through all the operands. The simplest comes first.
    pub(super) fn simpler_at(&self, position: usize) -> Vec<f64> {
        let Some(own) = self.operands().flat_map(|operand| operand.tensor.iter()).nth(position)
        else {
            return Vec::new();
        };
        let own = own.as_f64();
        let one_digit = format!("{own:.0e}").parse().unwrap_or(own);
        let candidates = [0.0, 1.0, -1.0, 2.0, one_digit, own.round(), (own * 10.0).round() / 10.0];
        candidates.into_iter().take_while(|simple| simple.to_bits() != own.to_bits()).collect()
    }

    /// The same instance with another value for one element, counted through all the operands.
    pub(super) fn with_element(&self, position: usize, value: f64) -> Self {
        let mut passed = 0;
        self.mapped(|Operand { tensor, .. }| {
            let start = passed;
            passed += tensor.ty().elements();
            let element =
                |at| if start + at == position { Scalar::Float(value) } else { tensor.get(at) };
            Tensor::from_fn(tensor.ty().clone(), element)
        })
    }
}

/// The most elements of a tensor that are printed.
pub(super) const SHOWN: usize = 24;

/// A tensor as a literal, or the start of one.
pub(super) fn abridged(tensor: &Tensor) -> String {
    match tensor.ty().elements() > SHOWN {
        true => format!("{} {{{}, …}}", tensor.ty(), listed(tensor.iter().take(SHOWN))),
        false => tensor.to_string(),
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |Operand { role, tensor }: &Operand| {
            abridged(tensor) + ["", " (a weight)", " (a constant)"][*role as usize]
        };
        let mut bindings: Vec<_> = self.0.iter().collect();
        bindings.sort_by_key(|(name, binding)| (matches!(binding, Binding::Attr(_)), name));
        bindings.into_iter().try_for_each(|(name, binding)| match binding {
            Binding::One(one) => writeln!(f, "  {name} = {}", operand(one)),
            Binding::Several(several) => {
                writeln!(f, "  {name}... = ({})", listed(several.iter().map(operand)))
            }
            Binding::Attr(attr) => writeln!(f, "  {name} = {attr}"),
        })
    }
}
