//! What the reference page says of each operator.

use crate::schema;

/// A sentence or two about some operators.
struct OperatorNote {
    /// Their names, with spaces between.
    operators: &'static str,
    text: &'static str,
}

const fn note(operators: &'static str, text: &'static str) -> OperatorNote {
    OperatorNote { operators, text }
}

/// The limits of the operators that import.
const LIMITS: &[OperatorNote] = &[
    note("AffineGrid", "`size` is static. No `align_corners` on an axis of one pixel."),
    note("AveragePool", "No `count_include_pad` with both `ceil_mode` and dilations."),
    note(
        "AveragePool LpPool MaxPool",
        "No `ceil_mode` with `VALID` and strides, or `SAME` with strides well beyond the \
         window.",
    ),
    note("BatchNormalization", "Training mode only from opset 14."),
    note("BitCast", "No floats."),
    note(
        "BlackmanWindow HammingWindow HannWindow MelWeightMatrix Range",
        "The inputs are static, and the result is a constant.",
    ),
    note("Cast CastLike", "A float that is out of range saturates."),
    note("CenterCropPad ConstantOfShape Expand Reshape", "The shape is static."),
    note("Col2Im", "Both shapes are static."),
    note("Compress", "The condition is static."),
    note("ConvTranspose", "No `SAME` with strides beyond the window."),
    note("CumProd CumSum", "`axis` is static."),
    note(
        "CumProd Det GRU LinearAttention LogCumSumExp Loop LSTM RNN Scan SequenceMap",
        "Unrolled.",
    ),
    note(
        "DFT STFT",
        "Lengths, steps and axes are static. Over 64 points it is an FFT, with a stage for each \
         few factors of the length. A prime length, the inverse of half a spectrum, a signal under a \
         quarter of the length, and frames that overlap over 256 times take a matrix of `n²` weights.",
    ),
    note("Dropout", "No training mode, unless the ratio is 0."),
    note(
        "GroupNormalization LayerNormalization RMSNormalization",
        "`stash_type` is f64 only for f64 operands.",
    ),
    note("If", "The condition is static, or both branches give the same types."),
    note("Loop", "The count and each condition are static."),
    note("MaxUnpool", "`output_shape` is static."),
    note("NonZero", "The operand is static."),
    note(
        "OneHot",
        "`depth` is static. Before opset 11 a negative index is out of range, as the \
         specification says.",
    ),
    note("Pad", "The pads, the axes and the constant are static."),
    note(
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin \
         ReduceProd ReduceSum ReduceSumSquare Squeeze Unsqueeze",
        "The axes are static.",
    ),
    note("Resize Upsample", "The scales or sizes are static. Only floats are interpolated."),
    note("Resize", "No `tf_crop_and_resize`. `tf_half_pixel_for_nn` only with `floor`."),
    note("RoiAlign", "`max` needs a positive `sampling_ratio`."),
    note("Scan", "No `sequence_lens`."),
    note("SequenceAt SequenceErase SequenceInsert", "The position is static."),
    note(
        "Slice",
        "The bounds, axes and steps are static. The greatest i32 or i64 is the end either way.",
    ),
    note("Split SplitToSequence", "The sizes are static."),
    note("Squeeze", "No empty list of axes."),
    note("Tile", "`repeats` is static."),
    note("TopK Trilu", "`k` is static."),
    note("Unpack", "`count` is static."),
];

/// Why the other operators don't import.
const OBSTACLES: &[OperatorNote] = &[
    note(
        "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
        "It is random.",
    ),
    note("RegexFullMatch StringConcat StringNormalizer StringSplit", "It works on strings."),
];

impl OperatorNote {
    fn is_about(&self, op: &str) -> bool {
        self.operators.split(' ').any(|name| name == op)
    }
}

pub(super) fn limits(op: &str) -> String {
    let notes = LIMITS.iter().filter(|note| note.is_about(op));
    notes.map(|note| note.text).collect::<Vec<_>>().join(" ")
}

pub(super) fn obstacle(op: &str) -> &'static str {
    if schema::is_sized_by_data(op) {
        return "The result's shape depends on data.";
    }
    let note = OBSTACLES.iter().find(|note| note.is_about(op));
    note.map_or("It is not implemented.", |note| note.text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::OpId;

    #[test]
    fn every_note_is_about_an_operator() {
        for name in LIMITS.iter().chain(OBSTACLES).flat_map(|note| note.operators.split(' ')) {
            assert!(schema::is_standard(OpId { domain: "", name }), "`{name}` is no operator");
        }
    }
}
