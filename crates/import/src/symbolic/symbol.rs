//! One element of a tensor that is computed from bounded shapes, and the arithmetic on it.
//!
//! Each operation gives what the op would compute at every size, or else nothing. So a result is
//! dropped if it could wrap round in its integer type, or be rounded in its float type.

use tuck_ir::{DType, Extent, Scalar, Term};
use tuck_ops::primitive::{Binary, Unary};

/// An f32 whose numerator is below this is rounded by far less than its distance from the next
/// whole number. So rounding it up or down gives what exact arithmetic does.
const MAX_FLOAT_NUMERATOR: i128 = 1 << 20;

/// What is known of one element.
#[derive(Clone, PartialEq)]
pub(super) enum Symbol {
    /// It is the same at every size.
    Number(Scalar),
    /// A whole number that depends on the sizes. Its type may be a float.
    Whole(Extent),
    /// A float that is a whole number over a positive constant. Exporters write `n // 2` as
    /// `floor(n / 2.0)`.
    Fraction { numerator: Extent, denominator: i64 },
    /// It depends on the sizes in some other way.
    Unknown,
}

impl Symbol {
    /// This whole number as an element of a type, which must hold it at every size.
    pub(super) fn whole(extent: Extent, dtype: DType) -> Self {
        match extent.constant() {
            _ if !is_exact(&extent, dtype) => Self::Unknown,
            Some(number) => Self::Number(Scalar::Int(number.into()).cast(dtype)),
            None => Self::Whole(extent),
        }
    }

    fn fraction(numerator: Extent, denominator: i64, dtype: DType) -> Option<Self> {
        let is_followed = denominator > 0 && is_exact(&numerator, dtype);
        is_followed.then_some(Self::Fraction { numerator, denominator })
    }

    pub(super) fn number(&self) -> Option<Scalar> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// Its value, if that is a whole number.
    pub(super) fn extent(&self) -> Option<Extent> {
        match self {
            Self::Number(number) => as_whole(*number).map(Extent::from),
            Self::Whole(extent) => Some(extent.clone()),
            Self::Fraction { .. } | Self::Unknown => None,
        }
    }

    fn truth(&self) -> Option<bool> {
        self.number().map(|number| number.as_f64() != 0.0)
    }

    fn of_truth(truth: bool) -> Self {
        Self::Number(Scalar::Bool(truth))
    }

    /// `a` if this condition holds, and otherwise `b`.
    pub(super) fn choose(&self, a: &Self, b: &Self) -> Option<Self> {
        match self.truth() {
            Some(holds) => Some(if holds { a.clone() } else { b.clone() }),
            None => (a == b).then(|| a.clone()),
        }
    }

    pub(super) fn cast(&self, dtype: DType) -> Option<Self> {
        match self {
            _ if dtype == DType::Bool => {
                Some(Self::of_truth(!self.extent()?.equals(&Extent::default())?))
            }
            Self::Fraction { numerator, denominator } if dtype.is_float() => {
                Self::fraction(numerator.clone(), *denominator, dtype)
            }
            Self::Fraction { numerator, denominator } => {
                Some(Self::whole(truncated(numerator, *denominator)?, dtype))
            }
            _ => Some(Self::whole(self.extent()?, dtype)),
        }
    }

    /// `dtype` is the result's element type.
    pub(super) fn unary(&self, op: Unary, dtype: DType) -> Option<Self> {
        let result = match (op, self) {
            (Unary::Floor, Self::Fraction { numerator, denominator }) => {
                numerator.floor_div(*denominator)
            }
            (Unary::Ceil, Self::Fraction { numerator, denominator }) => {
                (numerator + (denominator - 1)).floor_div(*denominator)
            }
            (Unary::Floor | Unary::Ceil | Unary::Round, Self::Whole(x)) => x.clone(),
            (Unary::Neg, Self::Whole(x)) => -x,
            (Unary::Abs, Self::Whole(x)) => x.greater(&-x)?,
            (Unary::Relu, Self::Whole(x)) => x.greater(&Extent::default())?,
            _ => return None,
        };
        Some(Self::whole(result, dtype))
    }

    /// `dtype` is the result's element type.
    pub(super) fn binary(&self, op: Binary, other: &Self, dtype: DType) -> Option<Self> {
        match op {
            Binary::And | Binary::Or => self.logical(op == Binary::Or, other),
            _ if dtype == DType::Bool => {
                compare(op, &self.extent()?, &other.extent()?).map(Self::of_truth)
            }
            Binary::Div if dtype.is_float() => {
                Self::fraction(self.extent()?, other.extent()?.constant()?, dtype)
            }
            _ => match (self.extent(), other.extent()) {
                (Some(a), Some(b)) => Some(Self::whole(on_wholes(op, &a, &b)?, dtype)),
                (None, Some(whole)) => self.with_whole(op, &whole, dtype),
                (Some(whole), None) if op != Binary::Sub => other.with_whole(op, &whole, dtype),
                _ => None,
            },
        }
    }

    /// `and` or `or`. One operand that is `deciding` settles it, even if the other is not known.
    fn logical(&self, deciding: bool, other: &Self) -> Option<Self> {
        if self.truth() == Some(deciding) || other.truth() == Some(deciding) {
            return Some(Self::of_truth(deciding));
        }
        self.truth().and(other.truth()).map(Self::of_truth)
    }

    /// An op of this number, which is not whole, and one that is.
    fn with_whole(&self, op: Binary, whole: &Extent, dtype: DType) -> Option<Self> {
        match (op, self) {
            (Binary::Add | Binary::Sub, Self::Fraction { numerator, denominator }) => {
                let sum = on_wholes(op, numerator, &(whole * *denominator))?;
                Self::fraction(sum, *denominator, dtype)
            }
            // Only a power of two has an exact reciprocal, as `0.5` does.
            (Binary::Mul, Self::Number(scale)) => {
                let denominator = as_whole(Scalar::Float(1.0 / scale.as_f64()))?;
                let is_exact = denominator.count_ones() == 1;
                Self::fraction(whole.clone(), denominator, dtype).filter(|_| is_exact)
            }
            _ => None,
        }
    }
}

fn as_whole(number: Scalar) -> Option<i64> {
    number.literal_of(DType::I64).and_then(|whole| i64::try_from(whole.as_int()).ok())
}

/// Whether arithmetic in this element type is exact on the extent, at every size.
fn is_exact(extent: &Extent, dtype: DType) -> bool {
    let (least, greatest) = match (dtype, dtype.integer_range()) {
        (DType::F32 | DType::F64, _) => (-MAX_FLOAT_NUMERATOR, MAX_FLOAT_NUMERATOR),
        (_, Some(range)) => range,
        _ => return false,
    };
    if extent.is_too_large() {
        return false;
    }
    let range = extent.range();
    least <= i128::from(*range.start()) && i128::from(*range.end()) <= greatest
}

/// The result of a comparison, if it is the same at every size.
fn compare(op: Binary, a: &Extent, b: &Extent) -> Option<bool> {
    match op {
        Binary::Equal => a.equals(b),
        Binary::Less => a.is_less_than(b),
        Binary::Greater => b.is_less_than(a),
        Binary::LessOrEqual => b.is_less_than(a).map(|holds| !holds),
        Binary::GreaterOrEqual => a.is_less_than(b).map(|holds| !holds),
        _ => None,
    }
}

/// Arithmetic on whole numbers, in which a quotient rounds towards zero.
fn on_wholes(op: Binary, a: &Extent, b: &Extent) -> Option<Extent> {
    let positive_constant = b.constant().filter(|&constant| constant > 0);
    match (op, positive_constant) {
        (Binary::Min, _) => a.lesser(b),
        (Binary::Max, _) => a.greater(b),
        _ if a.is_too_large() || b.is_too_large() => None,
        (Binary::Add, _) => Some(a + b),
        (Binary::Sub, _) => Some(a - b),
        (Binary::Mul, _) => Some(a * b),
        (Binary::Div, Some(divisor)) => truncated(a, divisor),
        (Binary::Div, None) if b.equals(&Extent::default()) == Some(false) => a.exact_div(b),
        (Binary::Mod, Some(divisor)) => Some(a - &(&floored(a, divisor) * divisor)),
        (Binary::Fmod, Some(divisor)) => Some(a - &(&truncated(a, divisor)? * divisor)),
        _ => None,
    }
}

/// The quotient by a positive number, rounded down.
///
/// Exporters pad to a multiple by `-n % k`. The padded length must come out in a form that plainly
/// grows with `n`, so the quotient of a falling number is worked out from the rising one.
fn floored(dividend: &Extent, divisor: i64) -> Extent {
    let falls = |term: &Term| {
        !term.factors.is_empty() && term.coefficient < 0 && term.coefficient % divisor != 0
    };
    if dividend.terms().iter().any(falls) {
        -&(&-dividend + (divisor - 1)).floor_div(divisor)
    } else {
        dividend.floor_div(divisor)
    }
}

/// The quotient by a positive number, rounded towards zero.
fn truncated(dividend: &Extent, divisor: i64) -> Option<Extent> {
    let range = dividend.range();
    if *range.start() >= 0 {
        Some(floored(dividend, divisor))
    } else if *range.end() <= 0 {
        Some(-&(-dividend).floor_div(divisor))
    } else {
        dividend.exact_div(&divisor.into())
    }
}
