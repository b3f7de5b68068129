//! How each ONNX op becomes tuck's.
//!
//! Most need no code: a YAML op names the ONNX op that it imports, and a primitive has ONNX's name
//! for it. An *adapter* prepares the call of such an op. An *expansion* stands in where tuck has no
//! such op.

mod arithmetic;
mod classical;
mod code;
mod collective;
mod dynamic;
mod einsum;
pub(crate) mod extensions;
mod fused;
mod indexing;
mod layers;
mod legacy;
pub(crate) mod qlinear;
mod recurrent;
mod remote;
mod resize;
mod running;
mod shapes;
mod signal;
mod sliding;
mod transformer;

pub(crate) use legacy::{first_opset, upgrade};
use recurrent::Cell;
use tuck_ir::Value;
use tuck_ops::{Checked, Declaration, Library};

use crate::call::{Call, is_same_word};
use crate::{malformed, schema};

type Convert = fn(&mut Call) -> Checked<Value>;

/// How to import the nodes of one op.
#[derive(Clone, Copy)]
pub(crate) struct Recipe<'o> {
    pub declaration: Option<&'o Declaration>,
    pub convert: Convert,
}

impl<'o> Recipe<'o> {
    pub(crate) fn find(library: &'o Library, domain: &str, op: &str) -> Option<Self> {
        let declared =
            library.for_onnx(domain, op).and_then(|yaml| library.find(&yaml.header.name));
        let is_primitive =
            |known: &&Declaration| known.yaml().is_none() && is_same_word(&known.header().name, op);
        if let Some(entry) = extensions::find(domain, op).filter(|_| declared.is_none()) {
            let declaration = entry.op.and_then(|name| library.find(name));
            return Some(Self { declaration, convert: entry.convert });
        }
        if let Some(recipe) = qlinear::recipe(library, domain, op).filter(|_| declared.is_none()) {
            return Some(recipe);
        }
        if !domain.is_empty() || !schema::is_standard(op) {
            return Some(Self { declaration: Some(declared?), convert: as_declared });
        }
        match declared.or_else(|| library.iter().find(is_primitive)) {
            Some(declaration) => {
                Some(Self { declaration: Some(declaration), convert: adapter(op) })
            }
            None => Some(Self { declaration: None, convert: expansion(op)? }),
        }
    }

    pub(crate) fn has_effects(self) -> bool {
        self.declaration.is_some_and(Declaration::has_effects)
    }
}

fn adapter(op: &str) -> Convert {
    match op {
        "AveragePool" | "LpPool" | "MaxPool" => sliding::pool,
        "BatchNormalization" => layers::batch_normalization,
        "Cast" => |call| ignoring(call, arithmetic::FOR_TINY_FLOATS),
        "CausalConvWithState" => |call| call.fill_bias(2).and_then(|()| call.declared()),
        "Clip" => arithmetic::clip,
        "Conv" => |call| sliding::conv(call, 1),
        "ConvInteger" => {
            |call| layers::quantized(call, &[0, 1]).and_then(|()| sliding::conv(call, 1))
        }
        "ConvTranspose" => sliding::conv_transpose,
        "CumSum" => |call| lifting(call, &["axis"]),
        "DequantizeLinear" => |call| layers::quantized(call, &[0]).and_then(|()| call.declared()),
        "DeformConv" => |call| call.fill_bias(3).and_then(|()| call.declared()),
        "Expand" => |call| lifting(call, &["shape"]),
        "GroupNormalization" | "LayerNormalization" | "RMSNormalization" => layers::normalization,
        "Hardmax" | "LogSoftmax" | "Softmax" => layers::softmax,
        "MatMulInteger" => |call| layers::quantized(call, &[0, 1]).and_then(|()| call.declared()),
        "Max" => |call| arithmetic::fold(call, "max"),
        "Min" => |call| arithmetic::fold(call, "min"),
        "Mod" => arithmetic::remainder,
        "OneHot" => indexing::one_hot,
        "Pad" => shapes::pad,
        "Pow" => arithmetic::pow,
        "QLinearConv" => {
            |call| layers::quantized(call, &[0, 3, 8]).and_then(|()| sliding::conv(call, 3))
        }
        "QLinearMatMul" => |call| layers::quantized(call, &[0, 3]).and_then(|()| call.declared()),
        "QuantizeLinear" => |call| ignoring(call, arithmetic::FOR_TINY_FLOATS),
        "Reshape" => shapes::reshape,
        "Resize" => resize::resize,
        "ScatterElements" => |call| indexing::scatter(call, "scatter_elements"),
        "ScatterND" => |call| indexing::scatter(call, "scatter_nd"),
        "Slice" => shapes::slice,
        "Split" => shapes::split,
        "Squeeze" => shapes::squeeze,
        // Where the order is left open, sorted will do.
        "TopK" => |call| ignoring(call, &["sorted"]),
        _ if op.starts_with("Reduce") => arithmetic::reduce,
        _ => as_declared,
    }
}

fn expansion(op: &str) -> Option<Convert> {
    Some(match op {
        "Attention" => layers::attention,
        "BitCast" => arithmetic::bit_cast,
        "BitShift" => arithmetic::bit_shift,
        "BlackmanWindow" => |call| signal::window(call, &[0.42, -0.5, 0.08]),
        "CastLike" => arithmetic::cast_like,
        "Compress" => indexing::compress,
        "Constant" => shapes::constant,
        "ConstantOfShape" => shapes::constant_of_shape,
        "CumProd" => running::cum_prod,
        "Det" => running::determinant,
        "DFT" => signal::dft,
        "Dropout" => layers::dropout,
        "Einsum" => einsum::einsum,
        "GRU" => |call| recurrent::unroll(call, Cell::Gru, None),
        "HammingWindow" => signal::hamming_window,
        "HannWindow" => |call| signal::window(call, &[0.5, -0.5]),
        "LinearAttention" => recurrent::linear_attention,
        "LogCumSumExp" => running::log_cum_sum_exp,
        "LSTM" => |call| recurrent::unroll(call, Cell::Lstm, None),
        "Mean" => arithmetic::mean,
        "MelWeightMatrix" => signal::mel_weight_matrix,
        "NonZero" => indexing::non_zero,
        "Range" => shapes::range,
        "RNN" => |call| recurrent::unroll(call, Cell::Plain, None),
        "Scatter" => |call| forwarding(call, "scatter_elements"),
        "Shape" => shapes::shape,
        "Size" => shapes::size,
        "STFT" => signal::stft,
        "Sum" => arithmetic::sum,
        "Upsample" => resize::upsample,
        _ => return None,
    })
}

/// An op that imports just as it is declared.
fn as_declared(call: &mut Call) -> Checked<Value> {
    let value = call.declared()?;
    let has_no_result = call.ty(value).elements() == 0
        && call.builder.oracle().meaning(call.builder.graph(), value)?.outputs == 0;
    if has_no_result && call.source.node.results().next().is_some() {
        return Err(malformed("it has an output, but its op is declared with none")
            .help("add it to the op's `results:`"));
    }
    Ok(value)
}

fn ignoring(call: &mut Call, attributes: &[&str]) -> Checked<Value> {
    call.ignore(attributes);
    call.declared()
}

/// The declared op, whose inputs after the first become these attributes.
fn lifting(call: &mut Call, attributes: &[&str]) -> Checked<Value> {
    (1..).zip(attributes).try_for_each(|(index, name)| call.lift(index, name))?;
    call.declared()
}

fn forwarding(call: &mut Call, op: &str) -> Checked<Value> {
    let operands = call.inputs()?;
    call.forward(op, &operands)
}

/// An axis that a node names, as a position from the start.
pub(crate) fn axis(named: i64, rank: usize) -> Checked<usize> {
    axes(Some(vec![named]), rank).map(|axes| axes[0])
}

/// The axes that a node names, or else all of them, as distinct positions from the start.
fn axes(named: Option<Vec<i64>>, rank: usize) -> Checked<Vec<usize>> {
    let Some(named) = named else { return Ok((0..rank).collect()) };
    let mut axes = Vec::new();
    for &axis in &named {
        let position = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
        let position = position.filter(|position| *position < rank && !axes.contains(position));
        axes.push(position.ok_or_else(|| {
            malformed(format!("{named:?} are not distinct axes of a rank of {rank}"))
        })?);
    }
    Ok(axes)
}
