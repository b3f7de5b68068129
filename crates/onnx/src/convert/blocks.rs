//! ONNX Runtime's operators on weights that are quantized in blocks.

use tuck_ir::{Attr, DType, Scalar, Value, listed};
use tuck_ops::Checked;
use tuck_ops::primitive::BlockMatMul;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, unsupported};

/// The attributes that both operators have.
struct Encoding {
    bits: usize,
    block_size: usize,
}

impl Encoding {
    fn take(cx: &mut NodeConversion, default_block_size: Option<i64>) -> Checked<Self> {
        let bits = cx.int("bits")?.unwrap_or(4);
        if !matches!(bits, 4 | 8) {
            return Err(unsupported(format_args!("`bits` of {bits}"))
                .help("quantize the weights to 4 bits or to 8"));
        }
        let block_size = positive("block_size", cx.int("block_size")?.or(default_block_size))?;
        if !block_size.is_multiple_of(BlockMatMul::BLOCK_GRAIN) {
            return Err(unsupported(format_args!("a `block_size` of {block_size}"))
                .help("quantize the weights in blocks of a multiple of 16, such as 32"));
        }
        Ok(Self { bits: bits as usize, block_size })
    }

    /// How many bytes hold this many codes.
    fn bytes(&self, codes: usize) -> usize {
        codes.div_ceil(8 / self.bits)
    }

    /// The zero point of unsigned codes that are given none.
    fn middle_code(&self) -> i64 {
        1 << (self.bits - 1)
    }
}

fn positive(name: &str, number: Option<i64>) -> Checked<usize> {
    let number = number.and_then(|number| usize::try_from(number).ok());
    number.filter(|&it| it > 0).ok_or_else(|| malformed(format!("it needs a positive `{name}`")))
}

/// The input `name` as a matrix with a row for each column of the result. Files have it flat, or
/// with the rows on the first axis.
fn by_column(
    cx: &mut NodeConversion,
    name: &str,
    value: Value,
    shape: [usize; 2],
) -> Checked<Value> {
    let ty = cx.ty(value);
    let [columns, width] = shape;
    let has_rows = ty.rank() == 1 || ty.shape.first() == Some(&columns);
    if !has_rows || columns.checked_mul(width) != Some(ty.elements()) {
        let shape = listed(shape);
        return Err(malformed(format!(
            "its input `{name}` is {ty}, but needs the shape [{shape}]"
        )));
    }
    cx.mark_quantized(value);
    cx.reshape(value, &shape)
}

/// `MatMulNBits`.
pub(super) fn matmul(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.peek(4).is_some() {
        return Err(unsupported("the input `g_idx`")
            .help("quantize the weights without reordering them by activation"));
    }
    // This allows a runtime to round the first operand, which tuck doesn't do.
    cx.ignore(&["accuracy_level"]);
    if cx.flag("weight_prepacked")? {
        return Err(unsupported("`weight_prepacked`").help("export the model for a CPU"));
    }
    let encoding = Encoding::take(cx, None)?;
    let terms = positive("K", cx.int("K")?)?;
    let columns = positive("N", cx.int("N")?)?;
    let blocks = terms.div_ceil(encoding.block_size);

    let x = cx.input(0)?;
    if cx.ty(x).shape.last() != Some(&terms) {
        return Err(malformed(format!("its input `A` is {}, but `K` is {terms}", cx.ty(x))));
    }
    let codes = cx.input(1)?;
    let row_bytes = blocks.saturating_mul(encoding.bytes(encoding.block_size));
    let codes = by_column(cx, "B", codes, [columns, row_bytes])?;
    let scales = cx.input(2)?;
    let scales = by_column(cx, "scales", scales, [columns, blocks])?;

    let mut operands = vec![x, codes, scales];
    let mut attributes =
        vec![("bits", Attr::from(encoding.bits)), ("block_size", encoding.block_size.into())];
    match cx.optional_input(3) {
        Some(zero_points) => {
            let are_floats = cx.ty(zero_points).dtype.is_float();
            let width = if are_floats { blocks } else { encoding.bytes(blocks) };
            operands.push(by_column(cx, "zero_points", zero_points, [columns, width])?);
        }
        None => attributes.push(("zero_point", encoding.middle_code().into())),
    }
    let product = cx.builder.call("block_matmul", &operands, attributes)?;
    match cx.shaped_input(5, &[columns])? {
        Some(bias) => cx.op("add", &[product, bias]),
        None => Ok(product),
    }
}

/// `GatherBlockQuantized`, as a gather of a dequantized table. Rules put the gather first.
pub(super) fn gather(cx: &mut NodeConversion) -> Checked<Value> {
    let encoding = Encoding::take(cx, Some(128))?;
    let gather_axis = cx.int("gather_axis")?.unwrap_or(0);
    let quantize_axis = cx.int("quantize_axis")?.unwrap_or(1);
    let data = cx.input(0)?;
    let indices = cx.input(1)?;
    let scales = cx.input(2)?;
    let mut zero_points = cx.optional_input(3);
    if !cx.ty(data).dtype.is_byte() {
        return Err(malformed(format!("its data is {}, and no codes", cx.ty(data))));
    }

    if !cx.ty(scales).dtype.is_float() {
        return Err(malformed(format!("its input `scales` is {}, and no floats", cx.ty(scales))));
    }
    let rank = cx.ty(data).rank() as i64;
    for (name, axis) in [("gather_axis", gather_axis), ("quantize_axis", quantize_axis)] {
        if !(-rank..rank).contains(&axis) {
            return Err(malformed(format!("`{name}` is {axis}, but its data is {}", cx.ty(data))));
        }
    }

    // A tensor of 4-bit integers has been unpacked already. One of bytes has not.
    let mut codes = data;
    if !cx.statics.stored.has_four_bits(cx.builder.graph(), data) {
        cx.mark_quantized(data);
        if encoding.bits == 4 {
            codes = cx.op("unpack_nibbles", &[data])?;
        }
        zero_points = Some(match zero_points {
            Some(packed) => unpacked_zero_points(cx, &encoding, packed, scales)?,
            None => cx.scalar(DType::U8, Scalar::Int(encoding.middle_code().into()))?,
        });
    }

    let mut scale_shape = cx.ty(codes).shape.to_vec();
    let quantized_extent = &mut scale_shape[quantize_axis.rem_euclid(rank) as usize];
    *quantized_extent = quantized_extent.div_ceil(encoding.block_size);
    if *cx.ty(scales).shape != scale_shape {
        let ty = cx.ty(scales);
        let shape = listed(scale_shape);
        return Err(malformed(format!(
            "its input `scales` is {ty}, but needs the shape [{shape}]"
        )));
    }

    let mut operands = vec![codes, scales];
    operands.extend(zero_points);
    let blocks = [("axis", quantize_axis.into()), ("block_size", encoding.block_size.into())];
    let table = cx.builder.call("dequantize_linear", &operands, blocks)?;
    cx.builder.call("gather", &[table, indices], [("axis", gather_axis.into())])
}

/// A zero point for each scale, from bytes that are packed along their last axis.
fn unpacked_zero_points(
    cx: &mut NodeConversion,
    encoding: &Encoding,
    packed: Value,
    scales: Value,
) -> Checked<Value> {
    let mut shape = cx.ty(scales).shape.to_vec();
    if let Some(last) = shape.last_mut() {
        *last = encoding.bytes(*last);
    }
    let ty = cx.ty(packed);
    if !ty.dtype.is_byte() || *ty.shape != shape {
        let shape = listed(shape);
        let why =
            format!("its input `zero_points` is {ty}, but needs bytes of the shape [{shape}]");
        return Err(malformed(why));
    }
    cx.mark_quantized(packed);
    match cx.ty(scales).shape.last() {
        Some(&count) if encoding.bits == 4 => cx.op_with("unpack_nibbles", packed, "count", count),
        _ => Ok(packed),
    }
}
