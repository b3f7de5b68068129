//! How each operator becomes ops.
//!
//! An operator that computes on quantized tensors has integer arithmetic of its own, which
//! [`integer`] gives. One that only moves or picks elements needs no more than it does for floats.

mod bounded;
mod convs;
mod integer;
mod recurrent;
mod shapes;
mod sliding;
mod strided_slice;

use tuck_ir::{DType, Value};
use tuck_ops::{Checked, Declaration, Library};

use crate::conversion::{Converter, OpConversion};
use crate::errors::malformed;
use crate::file::{Operator, OperatorCode, TensorInfo};

/// The operators that are an op of tuck's already, unless they are quantized.
const SAME_ARITHMETIC: &[(&str, &str)] = &[
    ("ABS", "abs"),
    ("ADD", "add"),
    ("ATAN2", "atan2"),
    ("BITWISE_XOR", "bitwise_xor"),
    ("CEIL", "ceil"),
    ("COS", "cos"),
    ("DIV", "div"),
    ("ELU", "elu"),
    ("EQUAL", "equal"),
    ("EXP", "exp"),
    ("FLOOR", "floor"),
    ("FLOOR_MOD", "mod"),
    ("GREATER", "greater"),
    ("GREATER_EQUAL", "greater_or_equal"),
    ("HARD_SWISH", "hard_swish"),
    ("LEAKY_RELU", "leaky_relu"),
    ("LESS", "less"),
    ("LESS_EQUAL", "less_or_equal"),
    ("LOG", "log"),
    ("LOGICAL_AND", "and"),
    ("LOGICAL_NOT", "not"),
    ("LOGICAL_OR", "or"),
    ("LOGISTIC", "sigmoid"),
    ("LOG_SOFTMAX", "log_softmax"),
    ("MUL", "mul"),
    ("NEG", "neg"),
    ("POW", "pow"),
    ("PRELU", "prelu"),
    ("RELU", "relu"),
    ("RIGHT_SHIFT", "shift_right"),
    ("ROUND", "round"),
    ("SIGN", "sign"),
    ("SIN", "sin"),
    ("SQRT", "sqrt"),
    ("SUB", "sub"),
    ("TANH", "tanh"),
];

/// The operators that are an op of tuck's already, even if they are quantized.
const SAME_SELECTION: &[(&str, &str)] =
    &[("GATHER_ND", "gather_nd"), ("MAXIMUM", "max"), ("MINIMUM", "min"), ("SELECT_V2", "where")];

/// The converters of operators that are not quantized.
const ARITHMETIC: &[(&str, Converter)] = &[
    ("ADD_N", add_n),
    ("AVERAGE_POOL_2D", |c| sliding::pool(c, "average_pool")),
    ("CONV_2D", sliding::conv),
    ("DEPTHWISE_CONV_2D", sliding::depthwise_conv),
    ("DEQUANTIZE", widen_f16),
    ("L2_POOL_2D", sliding::l2_pool),
    ("MAX_POOL_2D", |c| sliding::pool(c, "max_pool")),
    ("SVDF", recurrent::svdf),
    ("TRANSPOSE_CONV", sliding::transpose_conv),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", recurrent::lstm),
];

/// The converters that take quantized tensors too.
const SELECTION: &[(&str, Converter)] = &[
    ("CONCATENATION", shapes::concatenation),
    ("DYNAMIC_UPDATE_SLICE", shapes::dynamic_update_slice),
    ("EMBEDDING_LOOKUP", shapes::embedding_lookup),
    ("MIRROR_PAD", shapes::mirror_pad),
    ("PACK", shapes::pack),
    ("RESHAPE", shapes::reshape),
    ("RESIZE_NEAREST_NEIGHBOR", shapes::resize_nearest),
    ("SHAPE", shapes::shape),
    ("STRIDED_SLICE", strided_slice::convert),
];

/// What kind of numbers an operator computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Numbers {
    /// Floats, or integers that stand for themselves.
    Plain,
    Quantized,
    /// Floats, with quantized weights. Dynamic-range quantization gives these.
    Hybrid,
}

impl Numbers {
    pub(crate) fn of(operator: &Operator, tensors: &[TensorInfo]) -> Self {
        let is_quantized = |&index: &usize| tensors[index].is_quantized();
        let first_input = operator.inputs.first().copied().flatten();
        if first_input.iter().chain(operator.outputs.first()).any(is_quantized) {
            Self::Quantized
        } else if operator.inputs.iter().flatten().any(is_quantized) {
            Self::Hybrid
        } else {
            Self::Plain
        }
    }
}

/// How an operator is converted.
#[derive(Clone, Copy)]
pub(crate) enum Recipe<'o> {
    Declared(&'o Declaration),
    Converter(Converter),
}

impl<'o> Recipe<'o> {
    /// The recipe for an operator on these numbers, if there is one. An op that claims the operator
    /// with a `tflite:` key comes first, so that a user can replace a converter.
    pub(crate) fn find(
        library: &'o Library,
        code: &OperatorCode,
        numbers: Numbers,
    ) -> Option<Self> {
        let name = &*code.name;
        let is_plain = numbers == Numbers::Plain;
        if let Some(op) = library.for_tflite(name)
            && (is_plain || code.is_custom || op.tflite.as_ref().is_some_and(|key| key.quantized))
        {
            return library.find(&op.header.name).map(Self::Declared);
        }
        if code.is_custom {
            return None;
        }
        let same_op = |table| library.find(look_up(table, name)?).map(Self::Declared);
        let converter = |table| look_up(table, name).map(Self::Converter);
        let arithmetic = match numbers {
            Numbers::Plain => converter(ARITHMETIC).or_else(|| same_op(SAME_ARITHMETIC)),
            Numbers::Quantized => converter(integer::CONVERTERS),
            Numbers::Hybrid => None,
        };
        arithmetic.or_else(|| converter(SELECTION)).or_else(|| same_op(SAME_SELECTION))
    }

    pub(crate) fn convert(self, c: &mut OpConversion) -> Checked<Value> {
        match self {
            Self::Declared(declaration) => c.emit_declared(declaration),
            Self::Converter(converter) => {
                bounded::check_bounded_axes(c)?;
                converter(c)
            }
        }
    }
}

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(own, _)| *own == name).map(|&(_, entry)| entry)
}

fn add_n(c: &mut OpConversion) -> Checked<Value> {
    let terms = c.all_inputs()?;
    terms[1..].iter().try_fold(terms[0].value, |sum, term| c.op("add", &[sum, term.value]))
}

/// A `DEQUANTIZE` with nothing quantized, as follows each weight of a model that is stored in f16.
fn widen_f16(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    if !x.ty.dtype.is_float() {
        return Err(malformed(format!("its input is {}, with no scale", x.ty)));
    }
    c.cast(x.value, DType::F32)
}
