//! Initializers of 4-bit integers.
//!
//! tuck has no such element type. The stored tensor is the bytes as they lie in the file, and the
//! nodes read `unpack_nibbles` of those, which has 8 bits for each code. Rules then let products
//! and gathers read the bytes themselves.
//!
//! Those need each row to start a byte, but the file doesn't pad its rows. So rows of an odd length
//! are copied apart, unless they are external data, which compiling must not need.

use tuck_import::WeightData;
use tuck_ir::{Type, Value};
use tuck_ops::{Builder, Checked};

use crate::errors::limitation;
use crate::proto::{self, Node};
use crate::tensors::tensor_type;

/// The codes of these types in `TensorProto.DataType`.
const UINT8: i32 = 2;
const INT8: i32 = 3;
const UINT4: i32 = 21;
const INT4: i32 = 22;

/// A tensor of 4-bit integers.
pub(crate) struct Nibbles {
    /// The same codes, as a tensor of bytes with their sign.
    pub bytes: proto::Tensor,
    /// The type with a byte for each code.
    unpacked: Type,
    /// How many codes each row of `bytes` holds.
    row_length: usize,
}

impl Nibbles {
    /// It gives nothing for a tensor of any other type.
    pub(crate) fn of(tensor: &proto::Tensor) -> Checked<Option<Self>> {
        let dtype = match tensor.dtype {
            UINT4 => UINT8,
            INT4 => INT8,
            _ => return Ok(None),
        };
        let unpacked = tensor_type(dtype, &tensor.dims)?;
        let elements = unpacked.elements();
        let dims = vec![elements.div_ceil(2) as i64];
        let mut bytes = proto::Tensor { dtype, dims, ..tensor.clone() };
        let Some((&row_length, outer)) = unpacked.shape.split_last() else {
            return Ok(Some(Self { bytes, unpacked, row_length: elements }));
        };

        if row_length % 2 == 1 && elements > row_length {
            let WeightData::Decoded(flat) = bytes.data()? else {
                return Ok(Some(Self { bytes, unpacked, row_length: elements }));
            };
            let raw = Some(with_padded_rows(flat.bytes(), row_length, elements).into());
            bytes = proto::Tensor { dtype, raw, name: bytes.name, ..Default::default() };
        }
        let extents = outer.iter().copied().chain([row_length.div_ceil(2)]);
        bytes.dims = extents.map(|extent| extent as i64).collect();
        Ok(Some(Self { bytes, unpacked, row_length }))
    }

    /// The codes, given the value that stands for the bytes.
    pub(crate) fn unpack(&self, builder: &mut Builder, bytes: Value) -> Checked<Value> {
        let shape = &self.unpacked.shape;
        let count = self.row_length;
        let codes = builder.call("unpack_nibbles", &[bytes], [("count", count.into())])?;
        if builder[codes].ty == self.unpacked {
            return Ok(codes);
        }
        builder.call("reshape", &[codes], [("shape", shape.to_vec().into())])
    }
}

/// The same codes, with a 0 after each row of this odd length.
fn with_padded_rows(flat: &[u8], row_length: usize, elements: usize) -> Vec<u8> {
    let code = |position: usize| (flat[position / 2] >> (4 * (position % 2))) & 15;
    let mut padded = Vec::new();
    for start in (0..elements).step_by(row_length) {
        let last = start + row_length - 1;
        let pairs = (start..last).step_by(2);
        padded.extend(pairs.map(|low| code(low) | (code(low + 1) << 4)));
        padded.push(code(last));
    }
    padded
}

/// Refuses a node whose result would have the type of a 4-bit input. It would get 8 bits instead,
/// and so saturate or wrap elsewhere.
pub(crate) fn refuse_as_result_type(
    node: &Node,
    is_four_bit: impl Fn(usize) -> bool,
) -> Checked<()> {
    let gives_type = match node.op.as_str() {
        "QuantizeLinear" => is_four_bit(2),
        "CastLike" => is_four_bit(1),
        _ => false,
    };
    if gives_type {
        return Err(limitation(
            "onnx-type",
            "tuck reads 4-bit integers, but doesn't compute them".into(),
        )
        .help("quantize only the weights to 4 bits"));
    }
    Ok(())
}
