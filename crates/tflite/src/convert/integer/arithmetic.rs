//! Sums, products and comparisons, of two operands or along axes.
//!
//! Terms of different scales are added at a **common scale**, which is twice the largest of theirs
//! over a power of two, the **headroom**.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use super::encoding::{Encoding, Quantized, UNBOUNDED};
use super::factor::{Attributes, FactorExt, FixedFactor};
use crate::conversion::{OpConversion, from_front};
use crate::convert::bounded::bounded_axis;
use crate::errors::malformed;

/// The headroom of a sum of bytes, in bits.
const BYTE_HEADROOM: i32 = 20;

/// `ADD` or `SUB`, as this op.
pub(super) fn add_or_sub(c: &mut OpConversion, op: &str) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    let headroom = if a.encoding.dtype == DType::I16 { 15 } else { BYTE_HEADROOM };
    let coarse = twice_the_larger(a.encoding, b.encoding);
    let terms = two_terms(a.encoding, b.encoding, coarse, headroom)?;
    let common = libm::ldexp(coarse, -headroom);
    let factor = FixedFactor::of(common / c.output_encoding()?.scale)?;
    let result = c.activated_result()?;
    c.call(op, &[a.value, b.value], [terms, factor.attributes(), result])
}

pub(super) fn squared_difference(c: &mut OpConversion) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    // The square must fit an i32.
    let headroom = if a.encoding.dtype == DType::I16 { 0 } else { 7 };
    let coarse = twice_the_larger(a.encoding, b.encoding);
    let terms = two_terms(a.encoding, b.encoding, coarse, headroom)?;
    let common = libm::ldexp(coarse, -headroom);
    let factor = FixedFactor::of(common * common / c.output_encoding()?.scale)?;
    let result = c.activated_result()?;
    c.call("fixed_squared_difference", &[a.value, b.value], [terms, factor.attributes(), result])
}

fn twice_the_larger(a: Encoding, b: Encoding) -> f64 {
    2.0 * a.scale.max(b.scale)
}

/// The attributes that take two operands to the common scale `coarse / 2^headroom`.
fn two_terms(a: Encoding, b: Encoding, coarse: f64, headroom: i32) -> Checked<Attributes> {
    let factor = |term: Encoding| FixedFactor::of(term.scale / coarse);
    let mut attributes = both_zeros(a, b);
    attributes.push(("headroom", headroom.into()));
    attributes.extend(factor(a)?.named("a_multiplier", "a_shift"));
    attributes.extend(factor(b)?.named("b_multiplier", "b_shift"));
    Ok(attributes)
}

fn both_zeros(a: Encoding, b: Encoding) -> Attributes {
    vec![("a_zero", a.zero.into()), ("b_zero", b.zero.into())]
}

pub(super) fn mul(c: &mut OpConversion) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    let factor = product_factor(a.encoding, b.encoding, c.output_encoding()?)?;
    let zeros = both_zeros(a.encoding, b.encoding);
    let result = c.activated_result()?;
    c.call("fixed_mul", &[a.value, b.value], [zeros, factor.attributes(), result])
}

/// The factor of a product whose operands have one scale each.
pub(super) fn product_factor(a: Encoding, b: Encoding, result: Encoding) -> Checked<FixedFactor> {
    FixedFactor::of(a.scale * b.scale / result.scale)
}

pub(super) fn div(c: &mut OpConversion) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    let factor =
        FixedFactor::of(a.encoding.scale / (b.encoding.scale * c.output_encoding()?.scale))?;
    let zeros = both_zeros(a.encoding, b.encoding);
    let result = c.activated_result()?;
    c.call("fixed_div", &[a.value, b.value], [zeros, factor.attributes(), result])
}

/// Compares two operands by this op, in steps of 1/256.
pub(super) fn compare(c: &mut OpConversion, op: &str) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    let terms = two_terms(a.encoding, b.encoding, 1.0, 8)?;
    c.call("fixed_compare", &[a.value, b.value], [terms, vec![("by", op.into())]])
}

pub(super) fn not_equal(c: &mut OpConversion) -> Checked<Value> {
    let is_equal = compare(c, "equal")?;
    c.op("not", &[is_equal])
}

/// `ADD_N`, all of whose terms have the first one's encoding.
pub(super) fn add_n(c: &mut OpConversion) -> Checked<Value> {
    let first = c.quantized_input(0)?;
    let mut total = byte_term(c, first.value, first.encoding)?;
    for other in &c.all_inputs()?[1..] {
        let term = byte_term(c, other.value, first.encoding)?;
        total = c.op("add", &[total, term])?;
    }
    finish_long_sum(c, total, first.encoding)
}

pub(super) fn cumsum(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let [axis] = c.static_ints(1, "axis")?[..] else {
        return Err(malformed("it needs just one `axis`"));
    };
    let terms = byte_term(c, x.value, x.encoding)?;
    let attributes = vec![
        ("axis", axis.into()),
        ("exclusive", c.flag("exclusive")?.into()),
        ("reverse", c.flag("reverse")?.into()),
    ];
    let totals = c.call("cum_sum", &[terms], [attributes])?;
    finish_long_sum(c, totals, x.encoding)
}

/// One of many terms that have the same encoding, at their common scale.
fn byte_term(c: &mut OpConversion, x: Value, encoding: Encoding) -> Checked<Value> {
    let zero = encoding.of_types(&[DType::I8])?.zero;
    let attributes = vec![("zero", zero.into()), ("headroom", BYTE_HEADROOM.into())];
    c.call("to_common_scale", &[x], [attributes, FixedFactor::of(0.5)?.attributes()])
}

/// The output of `ADD_N` or `CUMSUM`, from the total of its terms.
fn finish_long_sum(c: &mut OpConversion, total: Value, terms: Encoding) -> Checked<Value> {
    // TensorFlow Lite Micro starts these two sums with one more term: the integer 0, which stands
    // for 0 only if that is the zero point.
    let integer_zero = c.scalar(terms.dtype, Scalar::Int(0))?;
    let start = byte_term(c, integer_zero, terms)?;
    let total = c.op("add", &[total, start])?;

    let result = c.output_encoding()?;
    let common = libm::ldexp(2.0 * terms.scale, -BYTE_HEADROOM);
    let factor = FixedFactor::of(common / result.scale)?;
    let scaled = c.call("rescale_by", &[total], [factor.attributes()])?;
    c.call("saturate", &[scaled], [result.as_result(&UNBOUNDED)])
}

pub(super) fn sum(c: &mut OpConversion) -> Checked<Value> {
    reduce(c, |factor, _| factor)
}

pub(super) fn mean(c: &mut OpConversion) -> Checked<Value> {
    reduce(c, FixedFactor::over)
}

/// A sum along the axes that the second input lists. `adapt` is given the factor of a plain sum,
/// and how many terms there are.
fn reduce(c: &mut OpConversion, adapt: fn(FixedFactor, usize) -> FixedFactor) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let axes = reduced_axes(c, &x)?;
    if let Some(&axis) = axes.iter().find(|&&axis| x.ty.bounded(axis).is_some()) {
        return Err(bounded_axis(axis));
    }
    let count = axes.iter().map(|&axis| x.ty.shape[axis]).product();
    let result = c.output_encoding()?;
    let factor = adapt(FixedFactor::of(x.encoding.scale / result.scale)?, count);
    let attributes = vec![
        ("axes", axes.clone().into()),
        ("x_zero", x.encoding.zero.into()),
        ("to", result.dtype.into()),
        ("zero", result.zero.into()),
    ];
    let y = c.call("fixed_sum", &[x.value], [attributes, factor.attributes()])?;
    if c.flag("keep_dims")? {
        return Ok(y);
    }
    let kept = (0..x.ty.rank()).filter(|axis| !axes.contains(axis));
    c.reshape(y, &kept.map(|axis| x.ty.shape[axis]).collect::<Vec<_>>())
}

/// The distinct axes of `x` that the second input lists, in order.
fn reduced_axes(c: &mut OpConversion, x: &Quantized) -> Checked<Vec<usize>> {
    let mut axes = Vec::new();
    for axis in c.static_ints(1, "axes")? {
        let lacking = || malformed(format!("its input is {}, which has no axis {axis}", x.ty));
        axes.push(from_front(axis, x.ty.rank()).ok_or_else(lacking)?);
    }
    axes.sort_unstable();
    axes.dedup();
    Ok(axes)
}
