//! Scaling weights so that every matmul and conv gives values of about 1.
//!
//! No fixed multiple of the fan-in does that: a relu halves the energy, a sigmoid gate quarters it,
//! and a residual sum doubles it. So a small sample of each value's elements goes through the graph
//! in its place.

use fastrand::Rng;
use tuck_ir::{DType, Scalar, Tensor, Type};
use tuck_ops::primitive::{Binary, Conv, Reduction};
use tuck_ops::{Checked, Primitive};

use super::distribution::Distribution;
use super::flat::{FlatId, FlatMap, FlatNode, FlatSource};
use crate::evaluate::widened;
use crate::primitive::{binary, compute};

/// How many elements a sample has.
const SAMPLE: usize = 512;
/// The least magnitude assumed of an activation. Real elements are correlated, so their means
/// cancel less.
const LEAST_ACTIVATION: f64 = 0.3;

/// What is known of a value's elements.
#[derive(Clone)]
struct Estimate {
    sample: Tensor,
    /// The float parameter that the value is proportional to, and so could be scaled by. There is
    /// none once an activation has been mixed in.
    scaled_by: Option<FlatId>,
    /// Whether the value depends on no input.
    is_static: bool,
}

impl Estimate {
    fn elements(&self) -> impl Iterator<Item = f64> {
        self.sample.iter().map(Scalar::as_f64)
    }

    fn mean(&self) -> f64 {
        self.elements().sum::<f64>() / SAMPLE as f64
    }

    /// The root mean square, or 1 where that is zero or not finite.
    fn magnitude(&self) -> f64 {
        let magnitude = (self.elements().map(|x| x * x).sum::<f64>() / SAMPLE as f64).sqrt();
        if magnitude.is_normal() { magnitude } else { 1.0 }
    }
}

fn sample_type(dtype: DType) -> Type {
    widened(&Type::new(dtype, [SAMPLE]))
}

/// What to multiply each parameter by. Every other node gets 1.
pub(super) fn gains(
    nodes: &FlatMap<FlatNode>,
    distributions: &FlatMap<Option<Distribution>>,
) -> Checked<FlatMap<f64>> {
    let gains = nodes.iter().map(|_| None).collect();
    let mut sampler = Sampler { nodes, gains, rng: Rng::with_seed(0) };
    let mut estimates: FlatMap<Estimate> = FlatMap::new();
    for (id, node) in nodes.iter_enumerated() {
        let estimate = if let Some(distribution) = &distributions[id] {
            Estimate {
                sample: distribution.draw(sample_type(node.ty.dtype), &mut sampler.rng),
                scaled_by: distribution.may_be_scaled.then_some(id),
                is_static: !matches!(node.source, FlatSource::Input),
            }
        } else {
            let operands: Vec<_> =
                node.operands.iter().map(|&operand| estimates[operand].clone()).collect();
            sampler.estimate(node, &operands)?
        };
        estimates.push(estimate);
    }
    Ok(sampler.gains.into_iter().map(|gain| gain.unwrap_or(1.0)).collect())
}

struct Sampler<'a> {
    nodes: &'a FlatMap<FlatNode>,
    /// The first use of a parameter settles its gain.
    gains: FlatMap<Option<f64>>,
    rng: Rng,
}

impl Sampler<'_> {
    /// Estimates a node that is not a parameter.
    fn estimate(&mut self, node: &FlatNode, operands: &[Estimate]) -> Checked<Estimate> {
        let is_static = operands.iter().all(|operand| operand.is_static);
        let scaled_by = match &node.source {
            FlatSource::Primitive(Primitive::Binary(Binary::Mul)) if is_static => {
                operands[0].scaled_by.or(operands[1].scaled_by)
            }
            _ if operands.len() == 1 && !node.forwarded().is_empty() => operands[0].scaled_by,
            _ => None,
        };
        let sample = match &node.source {
            FlatSource::Constant(tensor) if tensor.ty().elements() > 0 => {
                let pick = |_| tensor.get(self.rng.usize(..tensor.ty().elements()));
                Tensor::from_fn(sample_type(node.ty.dtype), pick)
            }
            // A kernel's scratch is a primitive with no operand to sample.
            FlatSource::Primitive(primitive) if node.ty.elements() > 0 && !operands.is_empty() => {
                self.apply(primitive, node, operands)?
            }
            _ => self.normal(node.ty.dtype, 0.0, 1.0),
        };
        Ok(Estimate { sample, scaled_by, is_static })
    }

    /// A roughly normal sample. Its quantiles are evenly spaced, so that chance adds no error to
    /// its moments.
    fn normal(&mut self, dtype: DType, mean: f64, deviation: f64) -> Tensor {
        // Tukey's approximation to the inverse of the normal distribution.
        let quantile = |p: f64| 4.91 * (libm::pow(p, 0.14) - libm::pow(1.0 - p, 0.14));
        let mut sample: Vec<_> =
            (0..SAMPLE).map(|i| quantile((i as f64 + 0.5) / SAMPLE as f64)).collect();
        self.rng.shuffle(&mut sample);
        Tensor::from_fn(sample_type(dtype), |i| Scalar::Float(mean + deviation * sample[i]))
    }

    /// A sample of a primitive's result.
    fn apply(
        &mut self,
        primitive: &Primitive,
        node: &FlatNode,
        operands: &[Estimate],
    ) -> Checked<Tensor> {
        let x = &operands[0];
        let ty = sample_type(node.ty.dtype);
        let nodes = self.nodes;
        let shape = |operand: usize| &*nodes[node.operands[operand]].ty.shape;
        Ok(match primitive {
            Primitive::Unary(_)
            | Primitive::Binary(_)
            | Primitive::Where(_)
            | Primitive::Cast(_)
            | Primitive::Lookup(_) => {
                let samples: Vec<_> = operands.iter().map(|it| it.sample.clone()).collect();
                compute(primitive, &samples, ty)?
            }
            Primitive::MatMul(_) => {
                let depth = shape(0)[shape(0).len() - 1];
                self.sum_of_products(node, operands, depth as f64)
            }
            Primitive::BlockMatMul(op) => {
                // The scales stand for the weights, which are larger by about a quarter of the
                // codes' range. That is as if there were more terms.
                let depth = shape(0)[shape(0).len() - 1];
                let code = f64::from(1 << op.bits) / 4.0;
                let factors = [x.clone(), operands[2].clone()];
                self.sum_of_products(node, &factors, depth as f64 * code * code)
            }
            Primitive::Conv(op) => {
                let channels = shape(1)[1];
                let taps = taps_on_image(op, shape(0), shape(1));
                self.sum_of_products(node, operands, channels as f64 * taps)
            }
            Primitive::ConvTranspose(op) => {
                let channels = shape(1)[0] / op.group;
                let taps = (volume(&shape(1)[2..]) / volume(&op.strides)).max(1.0);
                self.sum_of_products(node, operands, channels as f64 * taps)
            }
            Primitive::Reduce(op) => {
                let total = Scalar::Float(match op.by {
                    Reduction::Sum => x.mean() * volume(shape(0)) / volume(&node.ty.shape),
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
            Primitive::Concat(_) | Primitive::Join(_) => self.mixture(node, operands),
            Primitive::Gather(_) | Primitive::FetchRows(_) => {
                // An embedding that is also the last layer's weight must not drown in what is added
                // to it.
                if let Some(table) = x.scaled_by {
                    self.gains[table].get_or_insert(1.0);
                }
                x.sample.clone()
            }
            _ => Tensor::from_fn(ty, |i| x.sample.get(i)),
        })
    }

    /// A sample of a concatenation, to which each operand contributes in proportion to its size.
    fn mixture(&mut self, node: &FlatNode, operands: &[Estimate]) -> Tensor {
        let mut ends = Vec::new();
        let mut end = 0;
        for &operand in &node.operands {
            end += self.nodes[operand].ty.elements();
            ends.push(end);
        }
        Tensor::from_fn(sample_type(node.ty.dtype), |i| {
            let position = self.rng.usize(..node.ty.elements());
            let owner = ends.partition_point(|&end| end <= position);
            operands[owner].sample.get(i)
        })
    }

    /// A sample of the sum of `terms` products of independent elements. If the weight's gain is
    /// still open, it is chosen here to bring that sum to about 1.
    fn sum_of_products(&mut self, node: &FlatNode, operands: &[Estimate], terms: f64) -> Tensor {
        let a = &operands[0];
        let b = &operands[1];
        let (activation, weight) = if a.is_static && !b.is_static { (b, a) } else { (a, b) };
        // Terms of one sign grow with their number, and terms of both signs with its root.
        let is_positive = a.elements().chain(b.elements()).all(|x| x >= 0.0);
        let mean = if is_positive { terms * a.mean() * b.mean() } else { 0.0 };
        let deviation =
            terms.sqrt() * activation.magnitude().max(LEAST_ACTIVATION) * weight.magnitude();
        let inverse = 1.0 / libm::hypot(mean, deviation);
        let wanted = if inverse.is_normal() { inverse } else { 1.0 };
        let gain = match weight.scaled_by {
            Some(parameter) => *self.gains[parameter].get_or_insert(wanted),
            None => 1.0,
        };
        self.normal(node.ty.dtype, gain * mean, gain * deviation)
    }
}

fn volume(extents: &[usize]) -> f64 {
    extents.iter().map(|&extent| extent as f64).product()
}

/// How many of a kernel's taps fall on the image, on average. On a small image, many fall on the
/// padding and add nothing.
fn taps_on_image(op: &Conv, image: &[usize], kernel: &[usize]) -> f64 {
    let mut taps = 1.0;
    for (axis, &width) in kernel[2..].iter().enumerate() {
        let pads = (op.pads[axis] + op.pads[axis + op.strides.len()]) as f64;
        let on_padding = pads * (pads + 2.0) / 4.0 / image[axis + 2] as f64;
        taps *= (width as f64 - on_padding).max(1.0);
    }
    taps
}
