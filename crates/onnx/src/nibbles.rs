//! Initializers of 4-bit integers.
//!
//! tuck has no such element type. The stored tensor is the bytes as they lie in the file, and the
//! nodes read `unpack_nibbles` of those, which has 8 bits for each code. Rules then let products
//! and gathers read the bytes themselves.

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
    /// The same data, as a tensor of bytes with the codes' sign.
    pub bytes: proto::Tensor,
    /// The type with a byte for each code.
    unpacked: Type,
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
        let dims = match tensor.dims.split_last() {
            Some((last, outer)) if last % 2 == 0 => [outer, &[last / 2]].concat(),
            // The file doesn't pad its rows, so those of an odd length share bytes.
            _ => vec![unpacked.elements().div_ceil(2) as i64],
        };
        Ok(Some(Self { bytes: proto::Tensor { dtype, dims, ..tensor.clone() }, unpacked }))
    }

    /// The codes, given the value that stands for the bytes.
    pub(crate) fn unpack(&self, builder: &mut Builder, bytes: Value) -> Checked<Value> {
        let shape = &self.unpacked.shape;
        let count = match shape.last() {
            Some(&last) if last % 2 == 0 => last,
            _ => self.unpacked.elements(),
        };
        let codes = builder.call("unpack_nibbles", &[bytes], [("count", count.into())])?;
        if builder[codes].ty == self.unpacked {
            return Ok(codes);
        }
        builder.call("reshape", &[codes], [("shape", shape.to_vec().into())])
    }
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
