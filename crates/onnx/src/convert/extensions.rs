//! The operators that are not in ONNX's standard, and how each imports.
//!
//! They are listed here, and not by `onnx:` keys in YAML, so that a project's own declaration of
//! one takes its place.

use tuck_ops::Library;

use super::standard::{OperatorRecipe, as_declared};
use super::{
    blocks, classical, fused, graphcore, group_attention, layers, ort_attention, quantized,
    recurrent,
};
use crate::conversion::Converter;
use crate::proto::OpId;

pub(crate) const GRAPHCORE: &str = "ai.graphcore";
pub(crate) const MICROSOFT: &str = "com.microsoft";
pub(crate) const MICROSOFT_NCHWC: &str = "com.microsoft.nchwc";
pub(crate) const ML: &str = "ai.onnx.ml";
/// ONNX Runtime has some operators in ONNX's own domain that the standard doesn't.
const ONNX: &str = "";

/// How one operator imports.
pub(crate) struct ExtensionConverter {
    pub domain: &'static str,
    pub name: &'static str,
    /// The op that it imports as, unless it is written out in several.
    pub op: Option<&'static str>,
    convert: Converter,
    /// What the reference page says that it can't do.
    pub limits: &'static str,
}

/// An operator whose inputs and attributes are those of `op`.
const fn same_as(domain: &'static str, name: &'static str, op: &'static str) -> ExtensionConverter {
    adapted(domain, name, op, as_declared)
}

/// An operator that `convert` adapts to `op`.
const fn adapted(
    domain: &'static str,
    name: &'static str,
    op: &'static str,
    convert: Converter,
) -> ExtensionConverter {
    ExtensionConverter { domain, name, op: Some(op), convert, limits: "" }
}

/// An operator that `convert` writes out in several ops.
const fn expanded(
    domain: &'static str,
    name: &'static str,
    convert: Converter,
) -> ExtensionConverter {
    ExtensionConverter { domain, name, op: None, convert, limits: "" }
}

impl ExtensionConverter {
    const fn with_limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

const ATTENTION_LIMITS: &str =
    "No `do_rotary`, `past_present_share_buffer`, or mask of four axes or of `3 * batch + 2`.";

const BLOCK_LIMITS: &str = "4 or 8 bits, in blocks of a multiple of 16.";

pub(crate) const CONVERTERS: &[ExtensionConverter] = &[
    same_as(ONNX, "Affine", "experimental_affine"),
    same_as(ONNX, "Crop", "experimental_crop"),
    same_as(ONNX, "ImageScaler", "experimental_image_scaler"),
    adapted(ONNX, "ParametricSoftplus", "ort_activation", fused::lone_activation),
    adapted(ONNX, "ScaledTanh", "ort_activation", fused::lone_activation),
    adapted(
        ONNX,
        "SimplifiedLayerNormalization",
        "ort_simplified_layer_normalization",
        layers::normalization,
    )
    .with_limits("`stash_type` is f64 only for f64 operands."),
    expanded(GRAPHCORE, "Init", graphcore::init),
    adapted(GRAPHCORE, "RemapCEGrad", "remap_ce", graphcore::remap_gradient),
    adapted(GRAPHCORE, "RemapCEInplace", "remap_ce", graphcore::remap_in_place),
    adapted(GRAPHCORE, "RemoteCodeLoad", "remote_code_load", graphcore::code_load),
    adapted(GRAPHCORE, "RemoteLoad", "remote_load", graphcore::remote_access),
    adapted(GRAPHCORE, "RemoteLoadInplace", "remote_load", graphcore::remote_access),
    adapted(GRAPHCORE, "RemoteStore", "remote_store", graphcore::remote_access),
    adapted(GRAPHCORE, "ReplicatedAllGather", "replicated_all_gather", graphcore::collective),
    adapted(GRAPHCORE, "ReplicatedAllReduce", "all_reduce", graphcore::collective),
    adapted(GRAPHCORE, "ReplicatedAllReduceInplace", "all_reduce", graphcore::collective),
    adapted(GRAPHCORE, "ReplicatedReduceScatter", "reduce_scatter", graphcore::collective),
    same_as(ML, "ArrayFeatureExtractor", "ml_array_feature_extractor"),
    adapted(ML, "LinearClassifier", "ml_linear_classifier", classical::classifier)
        .with_limits("No string labels. One row of coefficients takes only `NONE` or `LOGISTIC`."),
    adapted(ML, "LinearRegressor", "ml_linear_regressor", classical::regressor)
        .with_limits("One target takes only `NONE` or `PROBIT`."),
    same_as(ML, "Normalizer", "ml_normalizer"),
    adapted(ML, "Scaler", "ml_scaler", classical::scaler),
    expanded(MICROSOFT, "Attention", ort_attention::attention).with_limits(ATTENTION_LIMITS),
    same_as(MICROSOFT, "BiasGelu", "ort_bias_gelu"),
    expanded(MICROSOFT, "DynamicQuantizeLSTM", recurrent::quantized_lstm).with_limits("Unrolled."),
    expanded(MICROSOFT, "DynamicQuantizeMatMul", quantized::dynamic_matmul),
    expanded(MICROSOFT, "EmbedLayerNormalization", fused::embed_normalization),
    adapted(MICROSOFT, "FastGelu", "ort_bias_gelu", fused::fast_gelu),
    adapted(MICROSOFT, "FusedConv", "ort_fused_conv", fused::conv),
    same_as(MICROSOFT, "FusedGemm", "ort_fused_gemm"),
    same_as(MICROSOFT, "FusedMatMul", "ort_fused_matmul"),
    expanded(MICROSOFT, "GatherBlockQuantized", blocks::gather).with_limits(BLOCK_LIMITS),
    same_as(MICROSOFT, "Gelu", "gelu"),
    expanded(MICROSOFT, "GroupQueryAttention", group_attention::group_query_attention).with_limits(
        "`total_sequence_length` must follow from shapes or constants. No `head_sink`, \
         `smooth_softmax`, `qk_output` or quantized cache.",
    ),
    expanded(MICROSOFT, "MatMulIntegerToFloat", quantized::matmul_to_float),
    expanded(MICROSOFT, "MatMulNBits", blocks::matmul).with_limits(
        "4 or 8 bits, in blocks of a multiple of 16. No `g_idx`. `accuracy_level` rounds nothing.",
    ),
    expanded(MICROSOFT, "MultiHeadAttention", ort_attention::multi_head_attention).with_limits(
        "No packed operands, `past_sequence_length`, `cache_indirection`, or mask of \
         `3 * batch + 2`. `unidirectional` needs one query or a new key for each, and has no `qk`.",
    ),
    expanded(MICROSOFT, "QAttention", ort_attention::quantized_attention)
        .with_limits(ATTENTION_LIMITS),
    expanded(MICROSOFT, "QEmbedLayerNormalization", fused::quantized_embed_normalization),
    adapted(MICROSOFT, "QuickGelu", "swish", fused::quick_gelu),
    adapted(MICROSOFT, "RotaryEmbedding", "ort_rotary_embedding", ort_attention::rotary_embedding)
        .with_limits("No `is_packed_batching`, and no `scale` but 1."),
    expanded(MICROSOFT, "SkipLayerNormalization", fused::skip_normalization),
    expanded(MICROSOFT, "SkipSimplifiedLayerNormalization", fused::skip_simplified_normalization),
    same_as(MICROSOFT, "TransposeMatMul", "ort_fused_matmul"),
];

pub(super) fn recipe<'o>(library: &'o Library, op: OpId) -> Option<OperatorRecipe<'o>> {
    let found = CONVERTERS.iter().find(|it| it.domain == op.domain && it.name == op.name)?;
    let declaration = found.op.and_then(|name| library.find(name));
    Some(OperatorRecipe { declaration, convert: found.convert })
}
