//! Convs and matrix products.
//!
//! A layer's sums have the scale of its input times that of its weights. Its factor takes them to
//! the scale of its result.

use tuck_ir::{DType, Limit, Type, Value};
use tuck_ops::Checked;

use super::arithmetic::product_factor;
use super::encoding::{Encoding, Quantized};
use super::factor::{Attributes, FactorExt, FixedFactor};
use crate::conversion::{OpConversion, Operand};
use crate::convert::convs::{CHANNELS_LAST, CHANNELS_SECOND, Conv};
use crate::errors::{malformed, unsupported};

pub(super) fn conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::plain(c)?, c)
}

pub(super) fn depthwise_conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::depthwise(c)?, c)
}

pub(super) fn transpose_conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::transposed(c)?, c)
}

fn add_conv(conv: Conv, c: &mut OpConversion) -> Checked<Value> {
    let Conv { weights, results, .. } = conv;
    let x = Quantized::of(conv.image)?;
    let mut bias = bias_or_zeros(c, conv.bias_input, results, sum_type(x.encoding))?;
    if conv.is_transposed {
        // Its sums keep their type, even beside a narrower bias.
        bias = c.cast(bias, sum_type(x.encoding))?;
    }

    let factors = channel_factors(x.encoding, &weights, results, c.output_encoding()?)?;
    let image = c.transpose(x.value, CHANNELS_SECOND)?;
    let filters = c.transpose(weights.value, conv.weight_axes)?;
    let [multiplier, shift] = factor_operands(c, &factors, &[results, 1, 1])?;

    let op = if conv.is_transposed { "fixed_conv_transpose" } else { "fixed_conv" };
    let zeros = zero_points(x.encoding, &weights, results)?;
    let result = c.activated_result()?;
    let operands = [image, filters, bias, multiplier, shift];
    let y = c.call(op, &operands, [conv.attributes, zeros, result])?;
    c.transpose(y, CHANNELS_LAST)
}

/// `FULLY_CONNECTED`, which takes any input as rows of as many features as its weights have.
pub(super) fn fully_connected(c: &mut OpConversion) -> Checked<Value> {
    if &*c.text("weights_format")? != "DEFAULT" {
        return Err(unsupported("shuffled weights"));
    }
    let x = c.quantized_input(0)?;
    let weights = c.input_of_rank(1, 2)?;
    let results = weights.ty.shape[0];
    let features = weights.ty.shape[1];
    if features == 0 || !x.ty.elements().is_multiple_of(features) {
        return Err(malformed(format!("its input is {}, and not rows of {features}", x.ty)));
    }

    let bias = bias_or_zeros(c, 2, results, sum_type(x.encoding))?;
    let result = c.output_encoding()?;
    let range = c.activation_range()?;
    let layer = DenseLayer::new(c, x.encoding, &weights, bias, result)?;
    let rows = c.reshape(x.value, &[x.ty.elements() / features, features])?;
    let y = layer.apply(c, rows, result.as_result(&range))?;

    match x.ty.shape.split_last() {
        Some((&last, outer)) if last == features && c.flag("keep_num_dims")? => {
            c.reshape(y, &[outer, &[results]].concat())
        }
        _ => Ok(y),
    }
}

/// All of a `fixed_matmul` but its rows and its result.
pub(super) struct DenseLayer {
    /// The weights, the bias, the multiplier and the shift.
    operands: [Value; 4],
    zeros: Attributes,
}

impl DenseLayer {
    /// The layer whose weights are `[results, features]`.
    pub(super) fn new(
        c: &mut OpConversion,
        rows: Encoding,
        weights: &Operand,
        bias: Value,
        result: Encoding,
    ) -> Checked<Self> {
        let results = weights.ty.shape[0];
        let [multiplier, shift] = match Encoding::of(weights.info) {
            Ok(shared) => factor_operands(c, &[product_factor(rows, shared, result)?], &[])?,
            // Each channel has its own scale. Any other fault of the weights shows again here.
            Err(_) => {
                let factors = channel_factors(rows, weights, results, result)?;
                factor_operands(c, &factors, &[results])?
            }
        };
        let columns = c.transpose(weights.value, &[1, 0])?;
        let zeros = zero_points(rows, weights, results)?;
        Ok(Self { operands: [columns, bias, multiplier, shift], zeros })
    }

    pub(super) fn apply(
        &self,
        c: &mut OpConversion,
        rows: Value,
        result: Attributes,
    ) -> Checked<Value> {
        let operands = [&[rows], &self.operands[..]].concat();
        c.call("fixed_matmul", &operands, [self.zeros.clone(), result])
    }
}

pub(super) fn batch_matmul(c: &mut OpConversion) -> Checked<Value> {
    let a = c.quantized_input(0)?;
    let b = c.quantized_input(1)?;
    let left = matrices(c, &a, "adj_x")?;
    let right = matrices(c, &b, "adj_y")?;
    let columns = c.ty(right).shape[b.ty.rank() - 1];
    let bias = zeros(c, columns, sum_type(a.encoding))?;
    let factor = product_factor(a.encoding, b.encoding, c.output_encoding()?)?;
    let [multiplier, shift] = factor_operands(c, &[factor], &[])?;

    let zeros = vec![("x_zero", a.encoding.zero.into()), ("w_zero", b.encoding.zero.into())];
    let result = c.activated_result()?;
    c.call("fixed_matmul", &[left, right, bias, multiplier, shift], [zeros, result])
}

/// An operand of `BATCH_MATMUL`, with its last two axes swapped if this option says so.
fn matrices(c: &mut OpConversion, x: &Quantized, option: &str) -> Checked<Value> {
    let rank = x.ty.rank();
    if rank < 2 {
        return Err(malformed(format!("an input is {}, and needs at least 2 axes", x.ty)));
    }
    if !c.flag(option)? {
        return Ok(x.value);
    }
    let mut axes: Vec<usize> = (0..rank).collect();
    axes.swap(rank - 2, rank - 1);
    c.transpose(x.value, &axes)
}

/// The type in which products with these integers are summed, unless a bias says otherwise.
pub(super) fn sum_type(x: Encoding) -> DType {
    if x.dtype == DType::I16 { DType::I64 } else { DType::I32 }
}

/// The input `index` as a vector, or else zeros of `dtype`.
pub(super) fn bias_or_zeros(
    c: &mut OpConversion,
    index: usize,
    results: usize,
    dtype: DType,
) -> Checked<Value> {
    match c.optional_input(index) {
        Some(bias) => c.reshape(bias.value, &[results]),
        None => zeros(c, results, dtype),
    }
}

/// A vector of zeros, as a view of one.
pub(super) fn zeros(c: &mut OpConversion, count: usize, dtype: DType) -> Checked<Value> {
    let zero = c.integers(Type::new(dtype, []), &[0])?;
    c.op_with("expand", zero, "shape", vec![count])
}

/// The factor of each channel.
fn channel_factors(
    x: Encoding,
    weights: &Operand,
    channels: usize,
    result: Encoding,
) -> Checked<Vec<FixedFactor>> {
    Limit::LIST_ITEMS.check(channels, "the list of its channels")?;
    let factor = |scale: f32| FixedFactor::of(x.scale * f64::from(scale) / result.scale);
    weights.info.channel_scales(channels)?.into_iter().map(factor).collect()
}

/// The operands `multiplier` and `shift`. They are constants, so that a back end's rules can choose
/// a kernel by them.
fn factor_operands(
    c: &mut OpConversion,
    factors: &[FixedFactor],
    shape: &[usize],
) -> Checked<[Value; 2]> {
    let multipliers: Vec<i64> = factors.iter().map(|factor| factor.multiplier.into()).collect();
    let shifts: Vec<i64> = factors.iter().map(|factor| factor.shift.into()).collect();
    let multiplier = c.integers(Type::new(DType::I32, shape), &multipliers)?;
    let shift = c.integers(Type::new(DType::I8, shape), &shifts)?;
    Ok([multiplier, shift])
}

fn zero_points(x: Encoding, weights: &Operand, channels: usize) -> Checked<Attributes> {
    let w_zero = match weights.info.zero_point() {
        Ok(shared) => shared,
        // Converters list a zero point for each channel, though all are the same.
        Err(_) => {
            let zeros = weights.info.channel_zero_points(channels)?;
            if zeros.iter().any(|zero| *zero != zeros[0]) {
                return Err(unsupported("weights whose channels have different zero points"));
            }
            zeros.first().copied().unwrap_or(0)
        }
    };
    Ok(vec![("x_zero", x.zero.into()), ("w_zero", w_zero.into())])
}
