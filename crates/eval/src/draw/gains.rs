//! Scaling weights so that every matmul and conv gives values of about 1.
//!
//! No fixed multiple of the fan-in does that: a relu halves the energy, a sigmoid gate quarters it,
//! and a residual sum doubles it. So a small sample of each value's elements goes through the graph
//! in its place.

use fastrand::Rng;
use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{Binary, Reduction};
use tuck_ops::{Checked, Primitive};

use super::Distribution;
use super::steps::{Source, Step};
use crate::evaluate::widened;
use crate::primitive::{binary, compute};

const SAMPLE: usize = 512;
/// The least magnitude assumed of an activation. Real elements are correlated, so their means
/// cancel less.
const LEAST_ACTIVATION: f64 = 0.3;

/// What stands for a value.
#[derive(Clone)]
struct Estimate {
    sample: Tensor,
    /// The float parameter that the value is proportional to, unless an activation has been mixed
    /// in.
    knob: Option<usize>,
    /// Whether no input has a part in it.
    is_static: bool,
}

impl Estimate {
    fn elements(&self) -> impl Iterator<Item = f64> {
        self.sample.iter().map(Scalar::as_f64)
    }

    fn mean(&self) -> f64 {
        self.elements().sum::<f64>() / SAMPLE as f64
    }

    /// The root of the mean square, or 1 if that says nothing.
    fn magnitude(&self) -> f64 {
        let magnitude = (self.elements().map(|x| x * x).sum::<f64>() / SAMPLE as f64).sqrt();
        if magnitude.is_normal() { magnitude } else { 1.0 }
    }
}

fn sample_type(dtype: DType) -> Type {
    widened(&Type::new(dtype, [SAMPLE]))
}

/// For each step, what to multiply it by. Only the parameters, which have a distribution, get other
/// than 1.
pub(super) fn gains(steps: &[Step], distributions: &[Option<Distribution>]) -> Checked<Vec<f64>> {
    let mut sampler = Sampler {
        steps,
        estimates: Vec::new(),
        gains: vec![None; steps.len()],
        rng: Rng::with_seed(0),
    };
    for (index, step) in steps.iter().enumerate() {
        let operands: Vec<_> =
            step.operands.iter().map(|&operand| sampler.estimates[operand].clone()).collect();
        let is_static = !matches!(step.source, Source::Input)
            && operands.iter().all(|operand| operand.is_static);
        let knob = match (&step.source, &distributions[index]) {
            (_, Some(distribution)) => distribution.may_be_scaled.then_some(index),
            (Source::Primitive(Primitive::Binary(Binary::Mul)), _) if is_static => {
                operands[0].knob.or(operands[1].knob)
            }
            _ if operands.len() == 1 && !step.carried().is_empty() => operands[0].knob,
            _ => None,
        };
        let sample = match (&step.source, &distributions[index]) {
            (_, Some(distribution)) => {
                distribution.tensor(sample_type(step.ty.dtype), &mut sampler.rng)
            }
            (Source::Constant(tensor), _) if tensor.ty().elements() > 0 => {
                Tensor::from_fn(sample_type(step.ty.dtype), |_| {
                    tensor.get(sampler.rng.usize(..tensor.ty().elements()))
                })
            }
            (Source::Primitive(primitive), _) if step.ty.elements() > 0 => {
                sampler.apply(primitive, step, &operands)?
            }
            _ => sampler.noise(step.ty.dtype, 0.0, 1.0),
        };
        sampler.estimates.push(Estimate { sample, knob, is_static });
    }
    Ok(sampler.gains.into_iter().map(|gain| gain.unwrap_or(1.0)).collect())
}

struct Sampler<'a> {
    steps: &'a [Step],
    estimates: Vec<Estimate>,
    /// The first use of a parameter settles its gain.
    gains: Vec<Option<f64>>,
    rng: Rng,
}

impl Sampler<'_> {
    /// A roughly normal sample. Its quantiles are evenly spaced, so that chance adds no error to
    /// its moments.
    fn noise(&mut self, dtype: DType, mean: f64, deviation: f64) -> Tensor {
        // Tukey's approximation to the inverse of the normal distribution.
        let quantile = |p: f64| 4.91 * (libm::pow(p, 0.14) - libm::pow(1.0 - p, 0.14));
        let mut sample: Vec<_> =
            (0..SAMPLE).map(|i| quantile((i as f64 + 0.5) / SAMPLE as f64)).collect();
        self.rng.shuffle(&mut sample);
        Tensor::from_fn(sample_type(dtype), |i| Scalar::Float(mean + deviation * sample[i]))
    }

    fn apply(
        &mut self,
        primitive: &Primitive,
        step: &Step,
        operands: &[Estimate],
    ) -> Checked<Tensor> {
        let (x, ty) = (&operands[0], sample_type(step.ty.dtype));
        let shape = |operand: usize| &*self.steps[step.operands[operand]].ty.shape;
        let count =
            |extents: &[usize]| extents.iter().map(|&extent| extent as f64).product::<f64>();
        Ok(match primitive {
            Primitive::Unary(_)
            | Primitive::Binary(_)
            | Primitive::Where(_)
            | Primitive::Cast(_) => compute(
                primitive,
                &operands.iter().map(|operand| operand.sample.clone()).collect::<Vec<_>>(),
                ty,
            )?,
            Primitive::MatMul(_) => {
                self.product(step, operands, count(&shape(0)[shape(0).len() - 1..]))
            }
            Primitive::Conv(op) => {
                // On a small image, many taps fall on the padding and add nothing.
                let taps = |(axis, &taps): (usize, &usize)| {
                    let pads = (op.pads[axis] + op.pads[axis + op.strides.len()]) as f64;
                    (taps as f64 - pads * (pads + 2.0) / 4.0 / shape(0)[axis + 2] as f64).max(1.0)
                };
                let window: f64 = shape(1)[2..].iter().enumerate().map(taps).product();
                self.product(step, operands, shape(1)[1] as f64 * window)
            }
            Primitive::ConvTranspose(op) => {
                let window = (count(&shape(1)[2..]) / count(&op.strides)).max(1.0);
                self.product(step, operands, (shape(1)[0] / op.group) as f64 * window)
            }
            Primitive::Reduce(op) => {
                let total = Scalar::Float(match op.by {
                    Reduction::Sum => x.mean() * count(shape(0)) / count(&step.ty.shape),
                    Reduction::Max => x.elements().fold(f64::MIN, f64::max),
                    Reduction::Min => x.elements().fold(f64::MAX, f64::min),
                    Reduction::Mean | Reduction::Product => x.mean(),
                });
                Tensor::from_fn(ty, |_| total)
            }
            // Neighbours are alike, so a window is worth about two independent elements.
            Primitive::MaxPool(_) => Tensor::from_fn(ty, |i| {
                binary(Binary::Max, x.sample.get(i), x.sample.get((i + 1) % SAMPLE))
            }),
            Primitive::Concat(_) | Primitive::Join(_) => {
                let sizes = step.operands.iter().map(|&part| self.steps[part].ty.elements());
                let ends: Vec<_> = sizes
                    .scan(0, |end, size| {
                        *end += size;
                        Some(*end)
                    })
                    .collect();
                Tensor::from_fn(ty, |i| {
                    let position = self.rng.usize(..step.ty.elements());
                    operands[ends.partition_point(|&end| end <= position)].sample.get(i)
                })
            }
            Primitive::Gather(_) | Primitive::FetchRows(_) => {
                // An embedding that is also the last layer's weight must not drown in what is added
                // to it.
                if let Some(table) = x.knob {
                    self.gains[table].get_or_insert(1.0);
                }
                x.sample.clone()
            }
            _ => Tensor::from_fn(ty, |i| x.sample.get(i)),
        })
    }

    /// The sum of `terms` products of independent elements, after scaling a weight to bring it to
    /// 1.
    fn product(&mut self, step: &Step, operands: &[Estimate], terms: f64) -> Tensor {
        let (a, b) = (&operands[0], &operands[1]);
        let (activation, weight) = if a.is_static && !b.is_static { (b, a) } else { (a, b) };
        let is_positive = a.elements().chain(b.elements()).all(|x| x >= 0.0);
        let mean = if is_positive { terms * a.mean() * b.mean() } else { 0.0 };
        let deviation =
            terms.sqrt() * activation.magnitude().max(LEAST_ACTIVATION) * weight.magnitude();
        let wanted =
            Some(1.0 / libm::hypot(mean, deviation)).filter(|gain| gain.is_normal()).unwrap_or(1.0);
        let gain = weight.knob.map_or(1.0, |knob| *self.gains[knob].get_or_insert(wanted));
        self.noise(step.ty.dtype, gain * mean, gain * deviation)
    }
}
