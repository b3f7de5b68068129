//! Elementwise ops and casts that have no form in [`map`](super::map), as plain loops that the
//! compiler vectorises.
//!
//! Most inline one op of [`scalar`] for one type, so what an op means is written once. Patches may
//! have any strides, and a result may be the same elements as an operand. Truth values are f32.

use std::array::from_fn;
use std::sync::atomic::{Ordering, compiler_fence};

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use super::element::{BoolByte, Element};
use super::portable::Portable;
use super::series;
use super::vector::Vector;
use crate::patch::Patch;
use crate::scalar;

/// How many elements are read before any is written. The compiler then needs no proof that they are
/// apart.
const CHUNK: usize = 16;

/// Keeps a loop from being vectorised across its iterations, which would gather each lane from
/// another chunk.
#[inline(always)]
pub(super) fn end_iteration() {
    compiler_fence(Ordering::SeqCst);
}

/// One row of a patch.
#[derive(Clone, Copy)]
struct TypedRow<T> {
    start: *const T,
    stride: isize,
}

impl<T: Element> TypedRow<T> {
    #[inline(always)]
    fn of(patch: &Patch, row: usize) -> Self {
        let origin = patch.origin.address.cast::<T>();
        let start = origin.wrapping_offset(row as isize * patch.row_stride);
        Self { start, stride: patch.col_stride }
    }

    #[inline(always)]
    unsafe fn get(self, col: usize) -> T {
        self.start.offset(col as isize * self.stride).read_unaligned()
    }

    /// A row whose chunks are contiguous. One that is broadcast is spread over `spare`, and its
    /// stride of 0 then finds every chunk there.
    #[inline(always)]
    unsafe fn in_chunks(self, spare: &mut [T; CHUNK]) -> Self {
        if self.stride != 0 {
            return self;
        }
        *spare = [self.get(0); CHUNK];
        Self { start: spare.as_ptr(), stride: 0 }
    }

    /// An element of the chunk that starts at `col`.
    #[inline(always)]
    unsafe fn lane(self, col: usize, lane: usize) -> T {
        self.start.offset(col as isize * self.stride).add(lane).read_unaligned()
    }
}

/// Sets each element of a result to an expression, in which each operand's name stands for its
/// matching element. Where that is NaN, an expression after `or` takes its place:
///
/// ```text
/// for_each_element!(result: f32 = |x: f32| quick(x), or exact(x))
/// ```
macro_rules! for_each_element {
    ($result:ident: $to:ty = |$($operand:ident: $from:ty),*| $value:expr $(, or $slow:expr)?) => {{
        let result = *$result;
        $(let $operand = *$operand;)*
        V::out_of_line(#[inline(always)] move || {
            let has_chunks = result.col_stride == 1 $(&& matches!($operand.col_stride, 0 | 1))*;
            let whole = if has_chunks { result.cols / CHUNK * CHUNK } else { 0 };
            for row in 0..result.rows {
                let to = TypedRow::<$to>::of(&result, row).start.cast_mut();
                $(let $operand = TypedRow::<$from>::of(&$operand, row);)*
                let or_slow = |value: $to, _col: usize| {
                    for_each_element!(
                        @or_slow value, ($($operand.get(_col),)*), $($slow)?; $($operand)*
                    )
                };

                if whole > 0 {
                    $(
                        let mut spare = [<$from>::default(); CHUNK];
                        let $operand = $operand.in_chunks(&mut spare);
                    )*
                    for col in (0..whole / CHUNK).map(|chunk| chunk * CHUNK) {
                        let mut values = [<$to>::default(); CHUNK];
                        for (lane, value) in values.iter_mut().enumerate() {
                            $(let $operand = $operand.lane(col, lane);)*
                            *value = $value;
                        }
                        if for_each_element!(@needs_slow values, $($slow)?) {
                            values = from_fn(|lane| or_slow(values[lane], col + lane));
                        }
                        to.add(col).cast::<[$to; CHUNK]>().write_unaligned(values);
                        end_iteration();
                    }
                }

                for col in whole..result.cols {
                    $(let $operand = $operand.get(col);)*
                    let value = or_slow($value, col);
                    to.offset(col as isize * result.col_stride).write_unaligned(value);
                    end_iteration();
                }
            }
        })
    }};

    (@needs_slow $values:ident,) => { false };
    (@needs_slow $values:ident, $slow:expr) => {
        // `any` would stop early, and so could not be vectorised.
        $values.iter().fold(false, |any, value| any | value.is_nan())
    };

    (@or_slow $value:ident, $operands:expr, ; $($operand:ident)*) => { $value };
    (@or_slow $value:ident, $operands:expr, $slow:expr; $($operand:ident)*) => {{
        let ($($operand,)*) = $operands;
        if $value.is_nan() { $slow } else { $value }
    }};
}

/// Evaluates `$body` with `$name` as the Rust type of `$dtype`, which may be an integer or one of
/// the extra types that are listed. For any other it gives false.
macro_rules! by_type {
    ($dtype:expr, $name:ident $(, $extra:ident: $other:ty)* => $body:expr) => {
        by_type!(
            @ $dtype, $name, $body,
            I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64
            $(, $extra: $other)*
        )
    };
    (@ $dtype:expr, $name:ident, $body:expr, $($variant:ident: $rust:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $name = $rust;
                $body
            })*
            _ => false,
        }
    };
}

/// If `$op` is one of those listed, runs `$body` with it as the constant `$name`. It gives whether
/// it did.
macro_rules! by_op {
    ($op:ident as $name:ident: $kind:ident::{$($variant:ident),*} => $body:expr) => {
        match $op {
            $($kind::$variant => {
                const $name: $kind = $kind::$variant;
                $body;
                true
            })*
            _ => false,
        }
    };
}

/// Runs `$op` as [`scalar`] defines it, if it is one of those listed. It gives whether it did.
macro_rules! scalar_op {
    ($op:ident($x:ident: $from:ty) -> $result:ident: $to:ty, $ops:tt) => {
        by_op!($op as OP: Unary::$ops => {
            for_each_element!($result: $to = |$x: $from| <$to>::of(scalar::unary(OP, $x.get())))
        })
    };
    ($op:ident($a:ident, $b:ident: $from:ty) -> $result:ident: $to:ty, $ops:tt) => {
        by_op!($op as OP: Binary::$ops => {
            for_each_element!($result: $to = |$a: $from, $b: $from| {
                <$to>::of(scalar::binary(OP, $a.get(), $b.get()))
            })
        })
    };
}

/// Applies `op` if it has a loop for the operand's type, and gives whether it did.
#[inline(always)]
pub(super) unsafe fn typed_unary<V: Vector>(op: Unary, x: &Patch, result: &Patch) -> bool {
    match x.dtype() {
        DType::F32 => f32_unary::<V>(op, x, result),
        DType::F64 => f64_unary::<V>(op, x, result),
        dtype => by_type!(dtype, T => {
            integer_unary::<<T as Element>::InstructionSet<V>, T>(op, x, result)
        }),
    }
}

#[inline(always)]
unsafe fn f32_unary<V: Vector>(op: Unary, x: &Patch, result: &Patch) -> bool {
    if scalar_op!(op(x: f32) -> result: f32, {Floor, Ceil, Round}) {
        return true;
    }
    by_op!(op as OP: Unary::{Log, Log1p, Expm1, Sin, Cos, Tan} => {
        for_each_element!(
            result: f32 = |x: f32| series::unary(OP, x.into()) as f32, or exactly(OP, x)
        )
    })
}

#[inline(always)]
unsafe fn f64_unary<V: Vector>(op: Unary, x: &Patch, result: &Patch) -> bool {
    scalar_op!(op(x: f64) -> result: f64, {Abs, Neg, Sign, Relu, Reciprocal, Sqrt})
        || scalar_op!(op(x: f64) -> result: f64, {Floor, Ceil, Round})
        || scalar_op!(op(x: f64) -> result: f32, {IsNan})
}

/// The slow way, for an argument that a series doesn't cover.
#[cold]
fn exactly(op: Unary, x: f32) -> f32 {
    f32::of(scalar::unary(op, x.get()))
}

unsafe fn integer_unary<V: Vector, T: Element>(op: Unary, x: &Patch, result: &Patch) -> bool {
    scalar_op!(op(x: T) -> result: T, {Abs, Neg, Sign, Relu, BitwiseNot})
}

/// Applies `op` if it has a loop for the operands' type, and gives whether it did.
#[inline(always)]
pub(super) unsafe fn typed_binary<V: Vector>(
    op: Binary,
    a: &Patch,
    b: &Patch,
    result: &Patch,
) -> bool {
    let dtype = a.dtype();
    if b.dtype() != dtype {
        return false;
    }
    if op == Binary::Pow && dtype == DType::F32 {
        for_each_element!(
            result: f32 = |a: f32, b: f32| series::pow(a.into(), b.into()) as f32,
            or f64::from(a).powf(b.into()) as f32
        );
        return true;
    }

    if scalar_op!(op(a, b: i32) -> result: i32, {HighMul, RoundingShiftRight}) {
        return true;
    }

    // Swapping the operands spares two loops for each type.
    let (op, a, b) = match op {
        Binary::Greater => (Binary::Less, b, a),
        Binary::GreaterOrEqual => (Binary::LessOrEqual, b, a),
        _ => (op, a, b),
    };
    let is_arithmetic = by_type!(dtype, T, F64: f64 => {
        arithmetic::<<T as Element>::InstructionSet<V>, T>(op, a, b, result)
    });
    is_arithmetic || by_type!(dtype, T => bitwise::<Portable, T>(op, a, b, result))
}

unsafe fn arithmetic<V: Vector, T: Element>(
    op: Binary,
    a: &Patch,
    b: &Patch,
    result: &Patch,
) -> bool {
    scalar_op!(op(a, b: T) -> result: T, {Add, Sub, Mul, Div, Max, Min})
        || scalar_op!(op(a, b: T) -> result: f32, {Equal, Less, LessOrEqual})
}

unsafe fn bitwise<V: Vector, T: Element>(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool {
    scalar_op!(op(a, b: T) -> result: T, {BitwiseAnd, BitwiseOr, BitwiseXor})
        || scalar_op!(op(a, b: T) -> result: T, {ShiftLeft, ShiftRight})
}

/// `a` where the condition holds, and otherwise `b`. It keeps every bit.
#[inline(always)]
pub(super) unsafe fn typed_select<V: Vector>(
    condition: &Patch,
    a: &Patch,
    b: &Patch,
    result: &Patch,
) {
    macro_rules! as_bits {
        ($bits:ty) => {
            for_each_element!(result: $bits = |condition: f32, a: $bits, b: $bits| {
                if condition == 0.0 { b } else { a }
            })
        };
    }
    match result.dtype().bytes() {
        1 => as_bits!(u8),
        2 => as_bits!(u16),
        4 => as_bits!(u32),
        _ => as_bits!(u64),
    }
}

/// Fills `to` from `from` as `cast` does, unless one is of halves. It gives whether it did.
#[inline(always)]
pub(super) unsafe fn convert<V: Vector>(from: &Patch, to: &Patch) -> bool {
    by_type!(from.dtype(), A, F32: f32, F64: f64, Bool: BoolByte => {
        by_type!(to.dtype(), B, F32: f32, F64: f64, Bool: BoolByte => {
            // If either type is rare, so is the cast.
            type OfTarget<V> = <B as Element>::InstructionSet<V>;
            cast::<<A as Element>::InstructionSet<OfTarget<V>>, A, B>(from, to);
            true
        })
    })
}

unsafe fn cast<V: Vector, A: Element, B: Element>(from: &Patch, to: &Patch) {
    for_each_element!(to: B = |from: A| from.cast());
}
