//! Values for the variables of a pattern.

use std::fmt;

use tuck_ir::{Attr, DType, Name, Scalar, Tensor, listed};
use tuck_ops::language::{Datum, Scope};
use tuck_ops::{Builder, Checked, Oracle};

/// Where an operand comes from. A condition can read the elements only of a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OperandKind {
    Input,
    Weight,
    Constant,
}

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) kind: OperandKind,
    pub(super) tensor: Tensor,
}

impl Operand {
    pub(super) fn is_constant(&self) -> bool {
        self.kind == OperandKind::Constant
    }

    /// How many things a reader must take in besides the elements of a plain f32 input.
    fn oddities(&self) -> usize {
        let ty = self.tensor.ty();
        ty.rank()
            + usize::from(ty.dtype != DType::F32)
            + usize::from(self.kind != OperandKind::Input)
    }

    fn describe(&self) -> String {
        let note = match self.kind {
            OperandKind::Input => "",
            OperandKind::Weight => " (a weight)",
            OperandKind::Constant => " (a constant)",
        };
        abridged(&self.tensor) + note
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

#[derive(Clone, Debug)]
pub(super) struct BoundVariable {
    pub(super) variable: Name,
    binding: Binding,
}

/// How hard an instance is to read. The fields compare in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Complexity {
    elements: usize,
    oddities: usize,
}

/// A value for each variable of a pattern.
#[derive(Clone, Debug, Default)]
pub(super) struct Instance {
    /// In the order that they were bound, so that the search can backtrack by truncating.
    pub(super) bindings: Vec<BoundVariable>,
}

impl Instance {
    pub(super) fn get(&self, variable: &Name) -> Option<&Binding> {
        self.bindings.iter().find(|bound| bound.variable == *variable).map(|bound| &bound.binding)
    }

    pub(super) fn bind(&mut self, variable: &Name, binding: Binding) {
        self.bindings.push(BoundVariable { variable: variable.clone(), binding });
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.bindings.iter().flat_map(|bound| bound.binding.operands())
    }

    /// A graph of just the operands, whose parameters are named by their positions, and a scope
    /// that knows them.
    pub(super) fn scope<'a>(&self, oracle: &'a dyn Oracle) -> Checked<(Builder<'a>, Scope)> {
        let mut builder = Builder::new(oracle);
        let mut scope = Scope::default();
        let mut add = |Operand { kind, tensor }: &Operand| {
            if *kind == OperandKind::Constant {
                return builder.add(&tensor.clone().into(), &[]);
            }
            let position = builder.graph().nodes.len().to_string();
            let is_weight = *kind == OperandKind::Weight;
            Ok(builder.parameter(&position.into(), tensor.ty().clone(), is_weight))
        };
        for BoundVariable { variable, binding } in &self.bindings {
            let datum = match binding {
                Binding::One(operand) => Datum::Tensor(add(operand)?),
                Binding::Several(operands) => {
                    Datum::Tensors(operands.iter().map(&mut add).collect::<Checked<_>>()?)
                }
                Binding::Attr(attr) => Datum::Attr(attr.clone()),
            };
            scope.bind(variable, datum);
        }
        Ok((builder, scope))
    }

    /// The tensor that a parameter of [`Instance::scope`]'s graph stands for.
    pub(super) fn parameter(&self, name: &str) -> Option<&Tensor> {
        self.operands().nth(name.parse().ok()?).map(|operand| &operand.tensor)
    }

    /// The same instance with other tensors.
    pub(super) fn mapped(&self, mut tensor: impl FnMut(&Operand) -> Tensor) -> Self {
        let mut map = |operand: &Operand| Operand { kind: operand.kind, tensor: tensor(operand) };
        let mut mapped = Self::default();
        for BoundVariable { variable, binding } in &self.bindings {
            let binding = match binding {
                Binding::One(operand) => Binding::One(map(operand)),
                Binding::Several(all) => Binding::Several(all.iter().map(&mut map).collect()),
                Binding::Attr(_) => binding.clone(),
            };
            mapped.bind(variable, binding);
        }
        mapped
    }

    /// The same instance with every float in f64.
    pub(super) fn widened(&self) -> Self {
        self.mapped(|Operand { tensor, .. }| {
            if !tensor.ty().dtype.is_float() {
                return tensor.clone();
            }
            Tensor::from_fn(tensor.ty().with_dtype(DType::F64), |position| tensor.get(position))
        })
    }

    /// The number of elements in all the operands.
    pub(super) fn elements(&self) -> usize {
        self.operands().map(|operand| operand.tensor.ty().elements()).sum()
    }

    /// Whether it has only scalars, or an empty operand. Many ops refuse those for that alone.
    pub(super) fn is_degenerate(&self) -> bool {
        let types = || self.operands().map(|operand| operand.tensor.ty());
        types().all(|ty| ty.rank() == 0) || types().any(|ty| ty.elements() == 0)
    }

    pub(super) fn complexity(&self) -> Complexity {
        let oddities = self.operands().map(Operand::oddities).sum();
        Complexity { elements: self.elements(), oddities }
    }

    /// Simpler values for one element, counted through all the operands. The simplest comes first.
    pub(super) fn simpler_at(&self, position: usize) -> Vec<f64> {
        let mut elements = self.operands().flat_map(|operand| operand.tensor.iter());
        let Some(own) = elements.nth(position) else {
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
    if tensor.ty().elements() <= SHOWN {
        return tensor.to_string();
    }
    format!("{} {{{}, …}}", tensor.ty(), listed(tensor.iter().take(SHOWN)))
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bindings: Vec<_> = self.bindings.iter().collect();
        // Operands come before attributes.
        bindings.sort_by_key(|it| (matches!(it.binding, Binding::Attr(_)), &it.variable));
        for BoundVariable { variable, binding } in bindings {
            match binding {
                Binding::One(operand) => writeln!(f, "  {variable} = {}", operand.describe())?,
                Binding::Several(operands) => {
                    let operands = listed(operands.iter().map(Operand::describe));
                    writeln!(f, "  {variable}... = ({operands})")?;
                }
                Binding::Attr(attr) => writeln!(f, "  {variable} = {attr}")?,
            }
        }
        Ok(())
    }
}
