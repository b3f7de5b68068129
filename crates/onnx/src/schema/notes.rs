//! What the reference page says of each operator.

/// Operators, and a limit that they share.
const LIMITS: &[(&str, &str)] = &[
    ("AffineGrid", "`size` is static. No `align_corners` on an axis of one pixel."),
    ("AveragePool", "No `count_include_pad` with both `ceil_mode` and dilations."),
    (
        "AveragePool LpPool MaxPool",
        "No `ceil_mode` with `VALID` and strides, or `SAME` with strides well beyond the window.",
    ),
    ("BatchNormalization", "Training mode only from opset 14."),
    ("BitCast", "No floats."),
    (
        "BlackmanWindow HammingWindow HannWindow MelWeightMatrix Range",
        "The inputs are static, and the result is a constant.",
    ),
    ("Cast CastLike", "A float that is out of range saturates."),
    ("CenterCropPad ConstantOfShape Expand Reshape", "The shape is static."),
    ("Col2Im", "Both shapes are static."),
    ("Compress", "The condition is static."),
    ("ConvTranspose", "No `SAME` with strides beyond the window."),
    ("CumProd CumSum", "`axis` is static."),
    ("CumProd Det GRU LinearAttention LogCumSumExp Loop LSTM RNN Scan SequenceMap", "Unrolled."),
    (
        "DFT STFT",
        "Lengths, steps and axes are static. It multiplies by a constant matrix, so `n` points cost `n²`.",
    ),
    ("Dropout", "No training mode, unless the ratio is 0."),
    (
        "GroupNormalization LayerNormalization RMSNormalization",
        "`stash_type` is f64 only for f64 operands.",
    ),
    ("If", "The condition is static, or both branches give the same types."),
    ("Loop", "The count and each condition are static."),
    ("MaxUnpool", "`output_shape` is static."),
    ("NonZero", "The operand is static."),
    (
        "OneHot",
        "`depth` is static. Before opset 11 a negative index is out of range, as the specification says.",
    ),
    ("Pad", "The pads, the axes and the constant are static."),
    (
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum \
         ReduceSumSquare Squeeze Unsqueeze",
        "The axes are static.",
    ),
    ("Resize Upsample", "The scales or sizes are static. Only floats are interpolated."),
    ("Resize", "No `tf_crop_and_resize`. `tf_half_pixel_for_nn` only with `floor`."),
    ("RoiAlign", "`max` needs a positive `sampling_ratio`."),
    ("Scan", "No `sequence_lens`."),
    ("SequenceAt SequenceErase SequenceInsert", "The position is static."),
    (
        "Slice",
        "The bounds, axes and steps are static. The greatest i32 or i64 is the end either way.",
    ),
    ("Split SplitToSequence", "The sizes are static."),
    ("Squeeze", "No empty list of axes."),
    ("Tile", "`repeats` is static."),
    ("TopK Trilu", "`k` is static."),
    ("Unpack", "`count` is static."),
];

const SIZED_BY_DATA: &str = "The result's shape depends on data.";

/// Operators, and why they don't import.
const OBSTACLES: &[(&str, &str)] = &[
    (
        "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
        "It is random.",
    ),
    ("ImageDecoder NonMaxSuppression Unique", SIZED_BY_DATA),
    ("RegexFullMatch StringConcat StringNormalizer StringSplit", "It works on strings."),
];

fn about(notes: &'static [(&str, &str)], op: &str) -> impl Iterator<Item = &'static str> {
    notes.iter().filter(move |(ops, _)| ops.split(' ').any(|name| name == op)).map(|note| note.1)
}

pub(super) fn limits(op: &str) -> String {
    about(LIMITS, op).collect::<Vec<_>>().join(" ")
}

pub(super) fn obstacle(op: &str) -> &'static str {
    about(OBSTACLES, op).next().unwrap_or("It is not implemented.")
}

pub(crate) fn is_sized_by_data(op: &str) -> bool {
    obstacle(op) == SIZED_BY_DATA
}

#[test]
fn every_note_is_about_an_operator() {
    let names = LIMITS.iter().chain(OBSTACLES).flat_map(|note| note.0.split(' '));
    assert_eq!(names.filter(|name| !super::is_standard(name)).collect::<Vec<_>>(), [""; 0]);
}
