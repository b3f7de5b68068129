//! Seeded inputs and weights, such that a graph's results stay finite and its indices in range.
//!
//! How a parameter is used decides the range that it is drawn from. Nothing is evaluated.

mod gains;
mod needs;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tuck_ir::{DType, Graph, Limit, Name, Node, Scalar, Site, Tensor, Type};
use tuck_ops::{Checked, Oracle};

use crate::evaluate::check_room;
use needs::{Interval, Need, Role};
use steps::Source;

/// Draws values for a graph's parameters.
#[derive(Clone, Debug)]
pub struct Drawer {
    seed: u64,
    distributions: BTreeMap<Name, Distribution>,
}

impl Drawer {
    /// Works out what suits each parameter of `graph`.
    pub fn new(oracle: &dyn Oracle, graph: &Graph, seed: u64) -> Checked<Self> {
        let (graph, mut steps) = (&tuck_ops::inline_calls(oracle, graph, &|_| false)?, Vec::new());
        let step_of = steps::write_out(oracle, graph, &[], &mut steps)?;
        let distribution = |(step, need): (&steps::Step, Need)| match step.source {
            Source::Input => Some(Distribution::new(step.ty.dtype, need, false)),
            Source::Weight => Some(Distribution::new(step.ty.dtype, need, true)),
            _ => None,
        };
        let unscaled: Vec<_> = steps.iter().zip(needs::needs(&steps)).map(distribution).collect();
        let gains = gains::gains(&steps, &unscaled)?;
        let mut distributions = BTreeMap::new();
        for (node, step) in
            graph.nodes.iter().zip(step_of).filter(|(node, _)| node.op.is_parameter())
        {
            check_room(&node.ty)
                .map_err(|error| error.at(Site::Value(node.name.clone()), "this parameter"))?;
            let scaled = unscaled[step]
                .map(|own| Distribution { range: own.range.times(gains[step]), ..own });
            distributions.extend(scaled.map(|scaled| (node.name.clone(), scaled)));
        }
        Ok(Self { seed, distributions })
    }

    /// A drawer of other values from the same ranges, for one replica. Replica 0 draws as this one
    /// does.
    pub fn for_replica(&self, replica: usize) -> Self {
        Self { seed: self.seed ^ (replica as u64).reverse_bits(), ..self.clone() }
    }

    /// A parameter's value, which doesn't depend on what else is drawn, or in what order.
    pub fn draw(&self, parameter: &Node) -> Tensor {
        let mix = |seed: u64, byte: u8| Rng::with_seed(seed).u64(..) ^ u64::from(byte);
        let mut rng = Rng::with_seed(parameter.name.bytes().fold(self.seed, mix));
        let plain = Distribution::new(parameter.ty.dtype, Need::NONE, false);
        self.distributions
            .get(&parameter.name)
            .unwrap_or(&plain)
            .tensor(parameter.ty.clone(), &mut rng)
    }
}

/// A range to draw evenly from.
#[derive(Clone, Copy, Debug)]
struct Distribution {
    range: Interval,
    role: Role,
    /// Whether it would still be in its domain after scaling.
    may_be_scaled: bool,
}

impl Distribution {
    /// The usual range for the role, moved and narrowed as little as the domain allows.
    fn new(dtype: DType, Need { role, mut domain }: Need, is_weight: bool) -> Self {
        let may_be_scaled = dtype.is_float() && domain.high == f64::INFINITY && domain.low < 1.0;
        if let Some((least, greatest)) = dtype.integer_range() {
            let whole = |bound: f64| bound.clamp(least as f64, greatest as f64);
            domain = Interval::new(whole(domain.low.ceil()), whole(domain.high.floor()));
        }
        let (low, high) = match role {
            Role::Index | Role::Target { .. } if domain.high < Limit::ELEMENTS.most as f64 => {
                (if domain.high < 0.0 { domain.low } else { 0.0 }, domain.high)
            }
            Role::Index | Role::Target { .. } => (0.0, 1.0),
            Role::Mask if !is_weight && !dtype.is_float() => (0.0, 1.0),
            _ if !dtype.is_float() => (-4.0, 4.0),
            Role::Bias if is_weight => (-0.1, 0.1),
            Role::Scale if is_weight => (0.8, 1.2),
            _ => (-(3f64.sqrt()), 3f64.sqrt()),
        };
        let width = (high - low).min(domain.high - domain.low).max(0.0);
        let low = low.min(domain.high - width).max(domain.low);
        Self { range: Interval::new(low, low + width), role, may_be_scaled }
    }

    fn tensor(&self, ty: Type, rng: &mut Rng) -> Tensor {
        let Interval { low, high } = self.range;
        if ty.dtype.is_float() {
            return Tensor::from_fn(ty, |_| Scalar::Float(low + (high - low) * rng.f64()));
        }
        let (low, high) = (low as i128, high as i128);
        match self.role {
            Role::Target { length, stride } if length * stride > 0 => {
                let mut taken = BTreeMap::<usize, BTreeSet<i128>>::new();
                Tensor::from_fn(ty, |position| {
                    let line = taken.entry(position % stride).or_default();
                    if (position / stride).is_multiple_of(length) || line.len() as i128 > high - low
                    {
                        line.clear();
                    }
                    Scalar::Int(loop {
                        let index = rng.i128(low..=high);
                        if line.insert(index) {
                            break index;
                        }
                    })
                })
            }
            Role::Index => Tensor::from_fn(ty, |_| Scalar::Int(rng.i128(low..=high))),
            // The first token may see only itself, so a mask must not hide it.
            _ => Tensor::from_fn(ty, |position| {
                Scalar::Int(if position == 0 { high } else { rng.i128(low..=high) })
            }),
        }
    }
}
