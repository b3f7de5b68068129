//! An operator's options, as attributes under their names in the schema.
//!
//! Each kind of operator has its own table of options. [`layout_of`] lists the fields that bear on
//! a result. A table that is left out, or is of another kind, gives every field its default.

use tuck_ir::Attr;
use tuck_ops::Checked;

use super::OperatorCode;
use super::flatbuffer::Table;
use crate::errors::malformed;

/// The longest options of a custom operator that are kept. A delegate's hold megabytes of code.
const MAX_CUSTOM_BYTES: usize = 4096;

/// How a field is stored.
#[derive(Clone, Copy)]
enum Kind {
    /// An i32, with its default.
    Int(i32),
    Ints,
    Float,
    /// A bool, with its default.
    Flag(bool),
    Text,
    /// A byte that picks one of these names.
    Choice(&'static [&'static str]),
    /// A field that has no bearing on the result, or that follows from the tensors.
    Unused,
}

/// A field's name and kind. Its number is its position in the table.
type Field = (&'static str, Kind);

/// The options of one operator.
#[derive(Default)]
pub(crate) struct Options {
    values: Vec<(&'static str, Attr)>,
    /// Whether the file gives options whose layout tuck doesn't know.
    pub has_unknown: bool,
}

impl Options {
    /// Reads them from the table of an operator.
    pub(super) fn decode(operator: &Table, code: &OperatorCode) -> Checked<Self> {
        const TABLE_KIND: usize = 3;
        const TABLE: usize = 4;
        const CUSTOM_OPTIONS: usize = 5;

        if code.is_custom {
            if operator.byte_range(CUSTOM_OPTIONS)?.len() > MAX_CUSTOM_BYTES {
                return Ok(Self { values: Vec::new(), has_unknown: true });
            }
            let bytes: Vec<u8> = operator.numbers(CUSTOM_OPTIONS)?;
            let values = vec![("custom_options", bytes.into_iter().map(i32::from).collect())];
            return Ok(Self { values, has_unknown: false });
        }
        let table = operator.table(TABLE)?;
        let Some((table_kind, fields)) = layout_of(&code.name) else {
            let has_unknown = table.is_some_and(|table| !table.is_empty());
            return Ok(Self { values: Vec::new(), has_unknown });
        };
        let is_right_kind = operator.number(TABLE_KIND, 0u8)? == table_kind;
        let table = table.filter(|_| is_right_kind).unwrap_or_else(|| operator.emptied());
        let mut values = Vec::new();
        for (number, &(name, kind)) in fields.iter().enumerate() {
            values.extend(read(&table, number, name, kind)?.map(|value| (name, value)));
        }
        Ok(Self { values, has_unknown: false })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Attr> {
        self.values.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }
}

fn read(table: &Table, number: usize, name: &str, kind: Kind) -> Checked<Option<Attr>> {
    Ok(Some(match kind {
        Kind::Int(default) => table.number(number, default)?.into(),
        Kind::Ints => table.numbers::<i32>(number)?.into(),
        Kind::Float => f64::from(table.number(number, 0f32)?).into(),
        Kind::Flag(default) => (table.number(number, u8::from(default))? != 0).into(),
        Kind::Text => table.text(number)?.as_str().into(),
        Kind::Choice(choices) => {
            let code = table.number(number, 0u8)?;
            let unknown = || malformed(format!("its `{name}` is {code}, which stands for nothing"));
            (*choices.get(usize::from(code)).ok_or_else(unknown)?).into()
        }
        Kind::Unused => return Ok(None),
    }))
}

const INT: Kind = Kind::Int(0);
const FLOAT: Kind = Kind::Float;
const FLAG: Kind = Kind::Flag(false);

const UNUSED: Field = ("", Kind::Unused);
const AXIS: Field = ("axis", INT);
const PADDING: Field = ("padding", Kind::Choice(&["SAME", "VALID"]));
const STRIDE_W: Field = ("stride_w", INT);
const STRIDE_H: Field = ("stride_h", INT);
const DILATION_W: Field = ("dilation_w_factor", Kind::Int(1));
const DILATION_H: Field = ("dilation_h_factor", Kind::Int(1));
const POT_SCALE: Field = ("pot_scale_int16", Kind::Flag(true));
const ALIGN_CORNERS: Field = ("align_corners", FLAG);
const HALF_PIXEL: Field = ("half_pixel_centers", FLAG);
const WEIGHTS_FORMAT: Field = ("weights_format", Kind::Choice(&["DEFAULT", "SHUFFLED4x16INT8"]));
const ACTIVATION: Field = (
    "fused_activation_function",
    Kind::Choice(&["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]),
);

/// An operator's kind of table, by its number in the union `BuiltinOptions`, and its fields.
#[rustfmt::skip]
fn layout_of(operator: &str) -> Option<(u8, &'static [Field])> {
    Some(match operator {
        "CONV_2D" => (1, &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H]),
        "DEPTHWISE_CONV_2D" => (2, &[
            PADDING, STRIDE_W, STRIDE_H, ("depth_multiplier", INT), ACTIVATION, DILATION_W,
            DILATION_H,
        ]),
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => (5, &[
            PADDING, STRIDE_W, STRIDE_H, ("filter_width", INT), ("filter_height", INT), ACTIVATION,
        ]),
        "SVDF" => (6, &[("rank", INT), ACTIVATION]),
        "FULLY_CONNECTED" => (8, &[ACTIVATION, WEIGHTS_FORMAT, ("keep_num_dims", FLAG)]),
        "SOFTMAX" => (9, &[("beta", FLOAT)]),
        "CONCATENATION" => (10, &[AXIS, ACTIVATION]),
        "ADD" => (11, &[ACTIVATION, POT_SCALE]),
        "L2_NORMALIZATION" => (12, &[ACTIVATION]),
        "LOCAL_RESPONSE_NORMALIZATION" => (13, &[
            ("radius", INT), ("bias", FLOAT), ("alpha", FLOAT), ("beta", FLOAT),
        ]),
        "RESIZE_BILINEAR" => (15, &[UNUSED, UNUSED, ALIGN_CORNERS, HALF_PIXEL]),
        "RESHAPE" => (17, &[("new_shape", Kind::Ints)]),
        "SPACE_TO_DEPTH" => (19, &[("block_size", INT)]),
        "MUL" => (21, &[ACTIVATION]),
        "GATHER" => (23, &[AXIS, ("batch_dims", INT)]),
        "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "REDUCE_ANY"
        | "REDUCE_ALL" => (27, &[("keep_dims", FLAG)]),
        "SUB" => (28, &[ACTIVATION, POT_SCALE]),
        "DIV" => (29, &[ACTIVATION]),
        "SQUEEZE" => (30, &[("squeeze_dims", Kind::Ints)]),
        "STRIDED_SLICE" => (32, &[
            ("begin_mask", INT), ("end_mask", INT), ("ellipsis_mask", INT), ("new_axis_mask", INT),
            ("shrink_axis_mask", INT), ("offset", FLAG),
        ]),
        "SPLIT" => (35, &[("num_splits", INT)]),
        "CAST" => (37, &[]),
        "ARG_MAX" => (40, &[]),
        "TRANSPOSE_CONV" => (49, &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION]),
        "SHAPE" => (55, &[]),
        "ARG_MIN" => (57, &[]),
        "PACK" => (59, &[UNUSED, AXIS]),
        "ONE_HOT" => (61, &[AXIS]),
        "UNPACK" => (64, &[UNUSED, AXIS]),
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => (71, &[
            ACTIVATION, ("cell_clip", FLOAT), ("proj_clip", FLOAT), ("time_major", FLAG), UNUSED,
            ("diagonal_recurrent_tensors", FLAG),
        ]),
        "RESIZE_NEAREST_NEIGHBOR" => (74, &[ALIGN_CORNERS, HALF_PIXEL]),
        "LEAKY_RELU" => (75, &[("alpha", FLOAT)]),
        "MIRROR_PAD" => (77, &[("mode", Kind::Choice(&["REFLECT", "SYMMETRIC"]))]),
        "SPLIT_V" => (79, &[]),
        "IF" => (92, &[("then_subgraph_index", INT), ("else_subgraph_index", INT)]),
        "WHILE" => (93, &[("cond_subgraph_index", INT), ("body_subgraph_index", INT)]),
        "DEPTH_TO_SPACE" => (94, &[("block_size", INT)]),
        "BATCH_MATMUL" => (101, &[("adj_x", FLAG), ("adj_y", FLAG)]),
        "CUMSUM" => (102, &[("exclusive", FLAG), ("reverse", FLAG)]),
        "CALL_ONCE" => (103, &[("init_subgraph_index", INT)]),
        "VAR_HANDLE" => (111, &[("container", Kind::Text), ("shared_name", Kind::Text)]),
        "GELU" => (116, &[("approximate", FLAG)]),
        _ => return None,
    })
}
