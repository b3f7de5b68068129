//! Ops whose every result element depends on the same element of each operand, after broadcasting.

use tuck_ir::{DType, Scalar, Type, broadcast};

use super::{FIX_DTYPES, KernelRole, Misfit, Semantics, Typed, require, same_dtype};

/// The element types that an op takes.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Floats,
    Integers,
    /// Just i32, which fixed-point arithmetic is done in.
    I32,
    Numbers,
    Bools,
    /// Floats, and the result is a truth value.
    TestedFloats,
    /// Any, and the result is a truth value.
    Compared,
}

family! {
    /// An elementwise op of one operand.
    Unary("x") {
        /// The magnitude.
        Abs = "abs" Numbers,
        /// The negation. Integers wrap.
        Neg = "neg" Numbers,
        /// -1, 0 or 1, by the sign. NaN stays NaN.
        Sign = "sign" Numbers,
        /// The operand where it is positive or NaN, and otherwise 0.
        Relu = "relu" Numbers,
        /// The nearest whole number below.
        Floor = "floor" Floats,
        /// The nearest whole number above.
        Ceil = "ceil" Floats,
        /// The nearest whole number, with ties to the even one.
        Round = "round" Floats,
        /// One over the operand.
        Reciprocal = "reciprocal" Floats,
        /// The square root.
        Sqrt = "sqrt" Floats,
        /// e to the power of the operand.
        Exp = "exp" Floats,
        /// `exp(x) - 1`, accurate near 0.
        Expm1 = "expm1" Floats,
        /// The natural logarithm.
        Log = "log" Floats,
        /// `log(1 + x)`, accurate near 0.
        Log1p = "log1p" Floats,
        /// `1 / (1 + exp(-x))`.
        Sigmoid = "sigmoid" Floats,
        /// The error function.
        Erf = "erf" Floats,
        /// The sine.
        Sin = "sin" Floats,
        /// The cosine.
        Cos = "cos" Floats,
        /// The tangent.
        Tan = "tan" Floats,
        /// The inverse sine.
        Asin = "asin" Floats,
        /// The inverse cosine.
        Acos = "acos" Floats,
        /// The inverse tangent.
        Atan = "atan" Floats,
        /// The hyperbolic sine.
        Sinh = "sinh" Floats,
        /// The hyperbolic cosine.
        Cosh = "cosh" Floats,
        /// The hyperbolic tangent.
        Tanh = "tanh" Floats,
        /// The inverse hyperbolic sine.
        Asinh = "asinh" Floats,
        /// The inverse hyperbolic cosine.
        Acosh = "acosh" Floats,
        /// The inverse hyperbolic tangent.
        Atanh = "atanh" Floats,
        /// Whether the operand is NaN.
        IsNan = "is_nan" TestedFloats,
        /// Logical negation.
        Not = "not" Bools,
        /// Every bit inverted.
        BitwiseNot = "bitwise_not" Integers,
        /// How many bits of an i32 lie above its highest set bit. It is 32 for 0.
        LeadingZeros = "leading_zeros" I32,
    }
}

family! {
    /// An elementwise op of two operands of one element type.
    Binary("a, b") {
        /// The sum. Integers wrap.
        Add = "add" Numbers,
        /// The difference. Integers wrap.
        Sub = "sub" Numbers,
        /// The product. Integers wrap.
        Mul = "mul" Numbers,
        /// The quotient. Integers round towards zero, and give 0 for a divisor of 0.
        Div = "div" Numbers,
        /// `a` to the power `b`. Integers wrap, and a negative power rounds towards zero.
        Pow = "pow" Numbers,
        /// The remainder with the sign of `b`. Integers give 0 for a divisor of 0.
        Mod = "mod" Numbers,
        /// The remainder with the sign of `a`. Integers give 0 for a divisor of 0.
        Fmod = "fmod" Numbers,
        /// The angle of the point whose height is `a` and whose width is `b`, from -π to π.
        Atan2 = "atan2" Floats,
        /// The greater, or NaN if either is. Of two zeros it is `b`.
        Max = "max" Numbers,
        /// The lesser, or NaN if either is. Of two zeros it is `b`.
        Min = "min" Numbers,
        /// Whether `a` equals `b`.
        Equal = "equal" Compared,
        /// Whether `a` is less than `b`.
        Less = "less" Compared,
        /// Whether `a` is at most `b`.
        LessOrEqual = "less_or_equal" Compared,
        /// Whether `a` is greater than `b`.
        Greater = "greater" Compared,
        /// Whether `a` is at least `b`.
        GreaterOrEqual = "greater_or_equal" Compared,
        /// Whether both are true.
        And = "and" Bools,
        /// Whether either is true.
        Or = "or" Bools,
        /// Whether just one is true.
        Xor = "xor" Bools,
        /// The bits set in both.
        BitwiseAnd = "bitwise_and" Integers,
        /// The bits set in either.
        BitwiseOr = "bitwise_or" Integers,
        /// The bits set in just one.
        BitwiseXor = "bitwise_xor" Integers,
        /// `a` shifted left by `b` bits. A negative count, or one past the width, shifts everything
        /// out.
        ShiftLeft = "shift_left" Integers,
        /// `a` shifted right by `b` bits, keeping its sign. A count out of range shifts everything
        /// out.
        ShiftRight = "shift_right" Integers,
        /// `a / 2^b` of i32, rounded to the nearest, with ties away from zero. A count below 0 is
        /// taken as 0, and one over 31 gives 0.
        RoundingShiftRight = "rounding_shift_right" I32,
        /// `a * b / 2^31` of i32, rounded to the nearest, with ties upwards. It saturates.
        HighMul = "high_mul" I32,
    }
}

impl Binary {
    /// What a sum, a product, a maximum or a minimum of no elements is.
    pub fn identity(self, dtype: DType) -> Scalar {
        let value = match self {
            Self::Mul => 1.0,
            Self::Max if dtype == DType::Bool => 0.0,
            Self::Max => f64::NEG_INFINITY,
            Self::Min => f64::INFINITY,
            _ => 0.0,
        };
        Scalar::Float(value).cast(dtype)
    }
}

primitive! {
    /// `a` where the condition holds, and otherwise `b`.
    Where = "where" ("condition, a, b") {}
}

primitive! {
    /// The operand in another element type. A float rounds towards zero and saturates; an integer
    /// wraps.
    Cast = "cast" ("x") {
        /// The result's element type.
        to: DType as Dtype,
    }
}

/// The type with these elements, in the shape that all the operands broadcast to.
fn broadcast_all(operands: &[Type], dtype: DType) -> Typed {
    let mut shape = Vec::new();
    for operand in operands {
        shape = broadcast(&shape, &operand.shape).ok_or_else(|| Misfit {
            why: "the shapes don't broadcast".into(),
            fix: "counting from the last axis, extents must be equal or 1",
        })?;
    }
    Ok(Type::new(dtype, shape))
}

fn check_family(takes: Takes, operands: &[Type]) -> Typed {
    same_dtype(operands)?;
    let dtype = operands[0].dtype;
    let (fits, wanted) = match takes {
        Takes::Floats | Takes::TestedFloats => (dtype.is_float(), "floats"),
        Takes::Integers => (dtype.is_integer(), "integers"),
        Takes::I32 => (dtype == DType::I32, "i32"),
        Takes::Numbers => (dtype != DType::Bool, "numbers"),
        Takes::Bools => (dtype == DType::Bool, "bools"),
        Takes::Compared => (true, ""),
    };
    require(fits, format_args!("it works on {wanted}"), FIX_DTYPES)?;

    let is_test = matches!(takes, Takes::TestedFloats | Takes::Compared);
    broadcast_all(operands, if is_test { DType::Bool } else { dtype })
}

/// The semantics of elementwise ops, which differ only in how they check their operands.
macro_rules! elementwise {
    ($($ty:ident: |$op:ident, $operands:ident| $check:expr,)*) => {$(
        impl Semantics for $ty {
            fn check(&mut self, $operands: &[Type]) -> Typed {
                let $op = self;
                $check
            }

            fn role(&self) -> KernelRole {
                KernelRole::Elementwise
            }

            fn flops(&self, _: &[Type], result: &Type) -> u64 {
                result.elements() as u64
            }
        }
    )*};
}

elementwise! {
    Unary: |op, operands| check_family(op.takes(), operands),
    Binary: |op, operands| check_family(op.takes(), operands),
    Cast: |op, operands| Ok(operands[0].with_dtype(op.to)),
    Where: |_op, operands| {
        require(operands[0].dtype == DType::Bool, "the condition must be bool", FIX_DTYPES)?;
        same_dtype(&operands[1..])?;
        broadcast_all(operands, operands[1].dtype)
    },
}
