//! What each value's users need of it, worked out from the outputs back to the parameters.

use tuck_ops::Primitive;
use tuck_ops::primitive::{Binary, Unary};

use super::steps::{Source, Step};

/// The numbers from `low` to `high`, with both.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Interval {
    const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    /// These keep clear of the poles, where rounding errors would be magnified.
    const POSITIVE: Self = Self::new(0.5, f64::INFINITY);
    const WITHIN_ONE: Self = Self::new(-0.9, 0.9);
    const ABOVE_ONE: Self = Self::new(1.5, f64::INFINITY);

    pub(super) const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    /// The values that a step is known to lie between.
    fn of_constant(step: &Step) -> Option<Self> {
        let Source::Constant(tensor) = &step.source else { return None };
        let elements = tensor.iter().map(|element| Self::new(element.as_f64(), element.as_f64()));
        elements.reduce(|a, b| Self::new(a.low.min(b.low), a.high.max(b.high)))
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        Self::new(a.min(b), a.max(b))
    }
}

/// What a value is used as. Where it has several uses, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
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
    Target {
        length: usize,
        stride: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub(super) role: Role,
    /// The values for which every user's result is defined.
    pub(super) domain: Interval,
}

impl Need {
    pub(super) const NONE: Self = Self::used_as(Role::Data);

    const fn used_as(role: Role) -> Self {
        Self { role, domain: Interval::ALL }
    }

    fn within(domain: Interval) -> Self {
        Self { role: Role::Data, domain }
    }

    fn indices(role: Role, extents: &[usize]) -> Self {
        let extent = extents.iter().min().map_or(1.0, |&extent| extent as f64);
        Self { role, domain: Interval::new(-extent, extent - 1.0) }
    }

    /// Both needs. Where no value meets both, the first domain stands.
    fn and(self, other: Self) -> Self {
        let both = Interval::new(
            self.domain.low.max(other.domain.low),
            self.domain.high.min(other.domain.high),
        );
        Self {
            role: self.role.max(other.role),
            domain: if both.low <= both.high { both } else { self.domain },
        }
    }

    /// The same need of an operand, whose own role is `role` unless it is a part of an index or a
    /// mask.
    fn passed(self, role: Role, domain: Interval) -> Self {
        Self {
            role: if self.role == Role::Mask || self.role >= Role::Index {
                self.role
            } else {
                role
            },
            domain,
        }
    }

    /// What a product or a total needs of its terms: they must be positive if it must.
    fn of_terms(self) -> Interval {
        if self.domain.low > 0.0 {
            Interval::new(self.domain.low, f64::INFINITY)
        } else {
            Interval::ALL
        }
    }
}

/// The need of each step.
pub(super) fn needs(steps: &[Step]) -> Vec<Need> {
    let mut needs = vec![Need::NONE; steps.len()];
    for (index, step) in steps.iter().enumerate().rev() {
        let Source::Primitive(primitive) = &step.source else { continue };
        let need = needs[index];
        let operands: Vec<_> = step.operands.iter().map(|&operand| &steps[operand]).collect();
        let carried = step.carried().iter().map(|operand| (operand, need));
        for (&operand, need) in
            carried.chain(step.operands.iter().zip(of_operands(primitive, &operands, need)))
        {
            needs[operand] = needs[operand].and(need);
        }
    }
    needs
}

/// What a primitive needs of its leading operands, for its result to be defined and to meet `need`.
fn of_operands(primitive: &Primitive, operands: &[&Step], need: Need) -> Vec<Need> {
    let shape = |operand: usize| &*operands[operand].ty.shape;
    let depth = || shape(1)[shape(1).len() - 1];
    let indexed = |role: Role, extents: &[usize]| vec![Need::NONE, Need::indices(role, extents)];
    match primitive {
        Primitive::Unary(op) => vec![Need::within(match op {
            Unary::Sqrt | Unary::Log | Unary::Log1p | Unary::Reciprocal => Interval::POSITIVE,
            Unary::Asin | Unary::Acos | Unary::Atanh | Unary::Tan => Interval::WITHIN_ONE,
            Unary::Acosh => Interval::ABOVE_ONE,
            Unary::Neg => need.domain.times(-1.0),
            Unary::Relu | Unary::Floor | Unary::Ceil | Unary::Round => need.domain,
            _ => Interval::ALL,
        })],
        Primitive::Binary(op) => of_binary(*op, operands[0], operands[1], need).into(),
        Primitive::Cast(op) if operands[0].ty.dtype.is_integer() && !op.to.is_integer() => {
            vec![Need::used_as(Role::Mask)]
        }
        Primitive::CumSum(op) => {
            vec![Need { domain: need.domain.times(1.0 / shape(0)[op.axis].max(1) as f64), ..need }]
        }
        Primitive::Reduce(_) | Primitive::MaxPool(_) | Primitive::AveragePool(_) => {
            vec![Need::within(need.of_terms())]
        }
        Primitive::MatMul(_) | Primitive::Conv(_) | Primitive::ConvTranspose(_) => {
            [Role::Factor, Role::Factor, Role::Bias]
                .map(|role| Need { role, domain: need.of_terms() })
                .into()
        }
        Primitive::Gather(op) => indexed(Role::Index, &[shape(0)[op.axis]]),
        Primitive::FetchRows(op) => indexed(Role::Index, &[shape(0)[op.axis]]),
        // Row 0 exists whatever other accesses declare.
        Primitive::RemoteLoad(op) => indexed(Role::Index, &[op.rows.max(1)]),
        Primitive::RemoteStore(op) => indexed(Role::Index, &[op.rows.max(1)]),
        Primitive::GatherElements(op) => indexed(Role::Index, &[shape(0)[op.axis]]),
        Primitive::GatherNd(op) => indexed(Role::Index, &shape(0)[op.batch_dims..][..depth()]),
        Primitive::ScatterElements(op) => {
            let stride = shape(1)[op.axis + 1..].iter().product();
            indexed(Role::Target { length: shape(1)[op.axis], stride }, &[shape(0)[op.axis]])
        }
        Primitive::ScatterNd(_) => {
            let length = operands[1].ty.elements() / depth().max(1);
            indexed(Role::Target { length, stride: depth() }, &shape(0)[..depth()])
        }
        _ => Vec::new(),
    }
}

fn of_binary(op: Binary, a: &Step, b: &Step, need: Need) -> [Need; 2] {
    let (known_a, known_b, domain) =
        (Interval::of_constant(a), Interval::of_constant(b), need.domain);
    let exactly = |known: Option<Interval>| {
        known.filter(|known| known.low == known.high).map(|known| known.low)
    };
    let addend = |other: Option<Interval>| {
        other.map_or(domain.times(0.5), |other| {
            Interval::new(domain.low - other.low, domain.high - other.high)
        })
    };
    let factor = |other: Option<f64>| match other {
        Some(other) if other.is_normal() => domain.times(1.0 / other),
        _ if domain.high <= 1.0 => domain,
        _ => need.of_terms(),
    };
    let divisor = Need { role: Role::Scale, domain: Interval::POSITIVE };
    match op {
        Binary::Add => [known_b, known_a].map(|other| need.passed(Role::Bias, addend(other))),
        Binary::Sub => {
            [addend(known_b.map(|known| known.times(-1.0))), addend(known_a).times(-1.0)]
                .map(|domain| need.passed(Role::Bias, domain))
        }
        // A square is never negative.
        Binary::Mul if std::ptr::eq(a, b) => [Need::NONE; 2],
        Binary::Mul => {
            [known_b, known_a].map(|other| need.passed(Role::Scale, factor(exactly(other))))
        }
        Binary::Div => [need.passed(Role::Data, factor(exactly(known_b).map(f64::recip))), divisor],
        Binary::Mod | Binary::Fmod => [Need::NONE, divisor],
        Binary::Pow
            if exactly(known_b).is_some_and(|power| power >= 0.0 && power.fract() == 0.0) =>
        {
            [Need::NONE; 2]
        }
        Binary::Pow => [Need::within(Interval::POSITIVE), Need::NONE],
        // A constant bound is there to bring the other operand into range.
        Binary::Max if known_a.or(known_b).is_some() => {
            [Need { domain: Interval::new(f64::NEG_INFINITY, domain.high), ..need }; 2]
        }
        Binary::Max | Binary::Min => [need; 2],
        _ => [Need::NONE; 2],
    }
}
