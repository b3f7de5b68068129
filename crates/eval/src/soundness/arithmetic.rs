//! Evaluating one side of a rule on every replica, in a choice of float arithmetics.
//!
//! Comparing the arithmetics tells why two sides differ: by rounding, by range, or in substance.

use tuck_ir::{DType, Diagnostic, Graph, Scalar, Tensor, Type, Value, Variant};
use tuck_ops::{Checked, Definition, Meaning, Oracle, Primitive};

use super::variants::apply_in_variant;
use crate::primitive::{communicate, compute};
use crate::walk::{Replicated, on_replica, walk, walk_body};

/// How floats are rounded. In none of them is a half (f16 or bf16) rounded within an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arithmetic {
    /// As in one fused op: a half is rounded only at the end.
    Fused,
    /// As in a program that fuses nothing: each op's result is stored in its type.
    Stored,
    /// As `Stored`, but a sum of products is NaN if some order of its terms would overflow.
    AnyOrder,
    /// With the digits of `Stored`, but with the exponents of f64.
    Unbounded,
    /// In f64 throughout.
    Precise,
}

/// The first op of a graph that can't be computed. It recurses as deep as ops are defined.
pub(super) fn first_opaque(oracle: &dyn Oracle, graph: &Graph) -> Option<String> {
    graph.values().find_map(|value| {
        let meaning = oracle.meaning(graph, value).ok()?;
        match &meaning.definition {
            Definition::Opaque => Some(meaning.op.label().to_string()),
            Definition::Body(body) => first_opaque(oracle, body),
            _ => None,
        }
    })
}

impl Arithmetic {
    /// A graph's one output, whose op runs in this variant.
    pub(super) fn evaluate(
        self,
        oracle: &dyn Oracle,
        graph: &Graph,
        variant: &Variant,
        parameter: impl Fn(&str) -> Option<Replicated>,
    ) -> Checked<Replicated> {
        let mut fetch = |value: Value| {
            parameter(&graph[value].name).ok_or_else(|| Diagnostic::bug("a parameter is missing"))
        };
        let step = |value, operands: &[Replicated]| {
            let meaning = oracle.meaning(graph, value)?;
            let is_last = value == graph.outputs[0].value;
            let variant = if is_last { variant } else { &Variant::Fresh };
            let compute = |operands: &[Replicated]| self.apply(oracle, &meaning, operands);
            let results = apply_in_variant(&meaning, variant, operands, compute)?;
            let stays_wide = self == Self::Fused && !is_last;
            if !meaning.result.dtype.is_half() || stays_wide {
                return Ok(results);
            }
            Ok(results
                .into_iter()
                .map(|result| self.rounded(result, meaning.result.dtype))
                .collect())
        };
        Ok(walk(graph, &mut fetch, step)?.swap_remove(0))
    }

    /// One op's result, with halves still held in f64.
    fn apply(
        self,
        oracle: &dyn Oracle,
        meaning: &Meaning,
        operands: &[Replicated],
    ) -> Checked<Replicated> {
        let replicas = 0..oracle.library().replicas();
        let held = self.held_type(&meaning.result);
        // Storing an f32 rounds it, except where it is held in f64 for the sake of the exponents.
        let finish = |result: Tensor| match meaning.result.dtype {
            DType::F32 if self == Self::Unbounded => self.rounded(result, DType::F32),
            // Ops on halves compute in f32, whose range is no wider than that of bf16.
            dtype if dtype.is_half() && !self.is_wide() => {
                Tensor::from_fn(result.ty().clone(), |at| {
                    Scalar::Float(result.get(at).cast(DType::F32).as_f64())
                })
            }
            _ => result,
        };
        if let Some(collective) = meaning.collective() {
            let on = |replica| communicate(collective, &operands[0], replica, held.clone());
            return Ok(replicas.map(on).map(finish).collect());
        }
        match &meaning.definition {
            Definition::Body(body) => walk_body(body, operands, |value, operands| {
                self.apply(oracle, &*oracle.meaning(body, value)?, operands)
            }),
            // The cast itself would impose its type's range.
            Definition::Primitive(Primitive::Cast(_))
                if self.is_wide() && held.dtype.is_float() =>
            {
                let widen = |x: &Tensor| {
                    Tensor::from_fn(held.clone(), |at| Scalar::Float(x.get(at).as_f64()))
                };
                let round = |x: Tensor| self.rounded(x, meaning.result.dtype);
                Ok(operands[0].iter().map(widen).map(round).collect())
            }
            Definition::Primitive(
                product @ (Primitive::MatMul(_) | Primitive::Conv(_) | Primitive::ConvTranspose(_)),
            ) if self == Self::AnyOrder && held.dtype.is_float() => {
                let on =
                    |replica| sums_in_any_order(product, &on_replica(replica, operands), meaning);
                replicas.map(on).collect()
            }
            Definition::Primitive(primitive) => {
                let on = |replica: usize| {
                    compute(primitive, &on_replica(replica, operands), held.clone()).map(finish)
                };
                replicas.map(on).collect()
            }
            _ => match meaning.op.constant() {
                Some(constant) => Ok(replicas.map(|_| constant.clone()).collect()),
                None => Err(Diagnostic::bug("a side of a rule has an op with no value")),
            },
        }
    }

    /// Whether every float is held in f64.
    fn is_wide(self) -> bool {
        matches!(self, Self::Unbounded | Self::Precise)
    }

    /// The type in which a primitive's result is held.
    fn held_type(self, ty: &Type) -> Type {
        let is_widened = ty.dtype.is_half() || (self.is_wide() && ty.dtype.is_float());
        ty.with_dtype(if is_widened { DType::F64 } else { ty.dtype })
    }

    /// Floats that are held in f64, rounded to `dtype`.
    fn rounded(self, wide: Tensor, dtype: DType) -> Tensor {
        match self {
            Self::Precise => wide,
            Self::Unbounded => Tensor::from_fn(wide.ty().clone(), |at| {
                Scalar::Float(with_digits_of(dtype, wide.get(at).as_f64()))
            }),
            Self::Fused | Self::Stored | Self::AnyOrder => {
                Tensor::from_fn(wide.ty().with_dtype(dtype), |at| wide.get(at))
            }
        }
    }
}

/// A product's sums, with NaN for each that is in range only because its terms cancel.
fn sums_in_any_order(
    product: &Primitive,
    operands: &[Tensor],
    meaning: &Meaning,
) -> Checked<Tensor> {
    let held = Arithmetic::AnyOrder.held_type(&meaning.result);
    let sums = compute(product, operands, held.clone())?;

    let magnitudes_of =
        |x: &Tensor| Tensor::from_fn(x.ty().clone(), |at| Scalar::Float(x.get(at).as_f64().abs()));
    let magnitudes: Vec<Tensor> = operands.iter().map(magnitudes_of).collect();
    // Halves are summed in f32.
    let summed_in = if meaning.result.dtype == DType::F64 { DType::F64 } else { DType::F32 };
    let bounds = compute(product, &magnitudes, held.with_dtype(summed_in))?;

    let is_safe = |at: usize| bounds.get(at).as_f64().is_finite();
    Ok(Tensor::from_fn(held, |at| if is_safe(at) { sums.get(at) } else { Scalar::Float(f64::NAN) }))
}

/// The nearest number with as many digits as `dtype` has, whatever its exponent.
fn with_digits_of(dtype: DType, x: f64) -> f64 {
    if !x.is_normal() {
        return x;
    }
    // The bits of infinity are those of the exponent, so this leaves a power of two.
    let unit = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
    Scalar::Float(x / unit).cast(dtype).as_f64() * unit
}
