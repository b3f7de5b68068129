//! What each value's users need of it, worked out from the outputs back to the parameters.
//!
//! In `sqrt(add(x, 1))`, the root needs the sum to be at least 0.5, so the sum needs `x` to be at
//! least -0.5. This is a heuristic: it aims for finite results, and proves nothing.

use tuck_ops::Primitive;
use tuck_ops::primitive::{Binary, Unary};

use super::flat::{FlatMap, FlatNode, FlatSource};

/// The numbers from `low` to `high`, inclusive.
#[derive(Clone, Copy, Debug)]
pub(super) struct NumberRange {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl NumberRange {
    const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    /// These keep clear of the poles, where rounding errors would be magnified.
    const POSITIVE: Self = Self::new(0.5, f64::INFINITY);
    const WITHIN_ONE: Self = Self::new(-0.9, 0.9);
    const ABOVE_ONE: Self = Self::new(1.5, f64::INFINITY);

    pub(super) const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// The smallest interval that holds a constant's elements.
    fn of_constant(node: &FlatNode) -> Option<Self> {
        let FlatSource::Constant(tensor) = &node.source else { return None };
        let elements = tensor.iter().map(|element| Self::new(element.as_f64(), element.as_f64()));
        elements.reduce(|a, b| Self::new(a.low.min(b.low), a.high.max(b.high)))
    }

    /// The interval's one number, if it has just one.
    fn single(self) -> Option<f64> {
        (self.low == self.high).then_some(self.low)
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let a = self.low * factor;
        let b = self.high * factor;
        Self::new(a.min(b), a.max(b))
    }
}

/// What a value is used as. Where it has several uses, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UsedAs {
    Data,
    Bias,
    Scale,
    /// An integer that becomes a float or a truth value.
    Mask,
    /// An operand of a matmul or a conv.
    Factor,
    Index,
    /// Indices of a scatter, which should differ along each line of `length` elements that lie
    /// `stride` apart.
    ScatterIndex {
        length: usize,
        stride: usize,
    },
}

/// What a value's users need of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub(super) usage: UsedAs,
    /// The values for which every user's result is defined.
    pub(super) domain: NumberRange,
}

impl Need {
    pub(super) const NONE: Self = Self::used_as(UsedAs::Data);

    const fn used_as(usage: UsedAs) -> Self {
        Self { usage, domain: NumberRange::ALL }
    }

    fn within(domain: NumberRange) -> Self {
        Self { usage: UsedAs::Data, domain }
    }

    /// The need for indices that are valid on axes of all these extents.
    fn indices(usage: UsedAs, extents: &[usize]) -> Self {
        let extent = extents.iter().min().map_or(1.0, |&extent| extent as f64);
        Self { usage, domain: NumberRange::new(-extent, extent - 1.0) }
    }

    /// Both needs. Where no value meets both, the first domain stands.
    fn and(self, other: Self) -> Self {
        let both = NumberRange::new(
            self.domain.low.max(other.domain.low),
            self.domain.high.min(other.domain.high),
        );
        Self {
            usage: self.usage.max(other.usage),
            domain: if both.low <= both.high { both } else { self.domain },
        }
    }

    /// The need of an operand of this value. Whatever goes into a mask or an index is used as one
    /// too, and any other operand is used as `usage`.
    fn of_operand(self, usage: UsedAs, domain: NumberRange) -> Self {
        let is_inherited = self.usage == UsedAs::Mask || self.usage >= UsedAs::Index;
        Self { usage: if is_inherited { self.usage } else { usage }, domain }
    }

    /// What a product or a total needs of its terms: they must be positive if it must.
    fn of_terms(self) -> NumberRange {
        if self.domain.low > 0.0 {
            NumberRange::new(self.domain.low, f64::INFINITY)
        } else {
            NumberRange::ALL
        }
    }
}

/// The need of each node.
pub(super) fn needs(nodes: &FlatMap<FlatNode>) -> FlatMap<Need> {
    let mut needs: FlatMap<Need> = nodes.iter().map(|_| Need::NONE).collect();
    for (id, node) in nodes.iter_enumerated().rev() {
        let FlatSource::Primitive(primitive) = &node.source else { continue };
        let need = needs[id];
        for &operand in node.forwarded() {
            needs[operand] = needs[operand].and(need);
        }
        let operands: Vec<_> = node.operands.iter().map(|&operand| &nodes[operand]).collect();
        for (&operand, own) in node.operands.iter().zip(of_operands(primitive, &operands, need)) {
            needs[operand] = needs[operand].and(own);
        }
    }
    needs
}

/// What a primitive needs of its leading operands, for its result to be defined and to meet `need`.
fn of_operands(primitive: &Primitive, operands: &[&FlatNode], need: Need) -> Vec<Need> {
    let shape = |operand: usize| &*operands[operand].ty.shape;
    // How many axes one index of a `gather_nd` or a `scatter_nd` covers.
    let depth = || shape(1)[shape(1).len() - 1];
    let indexed = |usage, extents: &[usize]| vec![Need::NONE, Need::indices(usage, extents)];
    match primitive {
        Primitive::Unary(op) => vec![Need::within(match op {
            Unary::Sqrt | Unary::Log | Unary::Log1p | Unary::Reciprocal => NumberRange::POSITIVE,
            Unary::Asin | Unary::Acos | Unary::Atanh | Unary::Tan => NumberRange::WITHIN_ONE,
            Unary::Acosh => NumberRange::ABOVE_ONE,
            Unary::Neg => need.domain.times(-1.0),
            Unary::Relu | Unary::Floor | Unary::Ceil | Unary::Round => need.domain,
            _ => NumberRange::ALL,
        })],
        Primitive::Binary(op) => of_binary(*op, operands[0], operands[1], need).into(),
        Primitive::Cast(op) if operands[0].ty.dtype.is_integer() && !op.to.is_integer() => {
            vec![Need::used_as(UsedAs::Mask)]
        }
        Primitive::CumSum(op) => {
            vec![Need { domain: need.domain.times(1.0 / shape(0)[op.axis].max(1) as f64), ..need }]
        }
        Primitive::Reduce(_) | Primitive::MaxPool(_) | Primitive::AveragePool(_) => {
            vec![Need::within(need.of_terms())]
        }
        Primitive::MatMul(_) | Primitive::Conv(_) | Primitive::ConvTranspose(_) => {
            let domain = need.of_terms();
            [UsedAs::Factor, UsedAs::Factor, UsedAs::Bias]
                .map(|usage| Need { usage, domain })
                .into()
        }
        Primitive::BlockMatMul(_) => {
            let factor = Need { usage: UsedAs::Factor, domain: need.of_terms() };
            vec![factor, Need::within(NumberRange::ALL), factor]
        }
        Primitive::Gather(op) => indexed(UsedAs::Index, &[shape(0)[op.axis]]),
        Primitive::FetchRows(op) => indexed(UsedAs::Index, &[shape(0)[op.axis]]),
        // Row 0 exists whatever other accesses declare.
        Primitive::RemoteLoad(op) => indexed(UsedAs::Index, &[op.rows.max(1)]),
        Primitive::RemoteStore(op) => indexed(UsedAs::Index, &[op.rows.max(1)]),
        Primitive::GatherElements(op) => indexed(UsedAs::Index, &[shape(0)[op.axis]]),
        Primitive::GatherNd(op) => indexed(UsedAs::Index, &shape(0)[op.batch_dims..][..depth()]),
        Primitive::ScatterElements(op) => {
            let stride = shape(1)[op.axis + 1..].iter().product();
            let usage = UsedAs::ScatterIndex { length: shape(1)[op.axis], stride };
            indexed(usage, &[shape(0)[op.axis]])
        }
        Primitive::ScatterNd(_) => {
            let length = operands[1].ty.elements() / depth().max(1);
            indexed(UsedAs::ScatterIndex { length, stride: depth() }, &shape(0)[..depth()])
        }
        _ => Vec::new(),
    }
}

fn of_binary(op: Binary, a: &FlatNode, b: &FlatNode, need: Need) -> [Need; 2] {
    let known_a = NumberRange::of_constant(a);
    let known_b = NumberRange::of_constant(b);
    let exact_a = known_a.and_then(NumberRange::single);
    let exact_b = known_b.and_then(NumberRange::single);
    let domain = need.domain;

    // The domain of one operand of a sum or a product, given what is known of the other.
    let addend = |other: Option<NumberRange>| match other {
        Some(other) => NumberRange::new(domain.low - other.low, domain.high - other.high),
        None => domain.times(0.5),
    };
    let factor = |other: Option<f64>| match other {
        Some(other) if other.is_normal() => domain.times(1.0 / other),
        _ if domain.high <= 1.0 => domain,
        _ => need.of_terms(),
    };
    let divisor = Need { usage: UsedAs::Scale, domain: NumberRange::POSITIVE };

    match op {
        Binary::Add => [known_b, known_a].map(|other| need.of_operand(UsedAs::Bias, addend(other))),
        Binary::Sub => {
            let minuend = addend(known_b.map(|known| known.times(-1.0)));
            let subtrahend = addend(known_a).times(-1.0);
            [minuend, subtrahend].map(|domain| need.of_operand(UsedAs::Bias, domain))
        }
        // A square is never negative.
        Binary::Mul if std::ptr::eq(a, b) => [Need::NONE; 2],
        Binary::Mul => {
            [exact_b, exact_a].map(|other| need.of_operand(UsedAs::Scale, factor(other)))
        }
        Binary::Div => [need.of_operand(UsedAs::Data, factor(exact_b.map(f64::recip))), divisor],
        Binary::Mod | Binary::Fmod => [Need::NONE, divisor],
        Binary::Pow if exact_b.is_some_and(|power| power >= 0.0 && power.fract() == 0.0) => {
            [Need::NONE; 2]
        }
        Binary::Pow => [Need::within(NumberRange::POSITIVE), Need::NONE],
        // A constant bound is there to bring the other operand into range.
        Binary::Max if known_a.or(known_b).is_some() => {
            [Need { domain: NumberRange::new(f64::NEG_INFINITY, domain.high), ..need }; 2]
        }
        Binary::Max | Binary::Min => [need; 2],
        _ => [Need::NONE; 2],
    }
}
