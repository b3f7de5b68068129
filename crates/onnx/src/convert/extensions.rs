//! The operators that are not in ONNX's standard, and how each imports.
//!
//! They are listed here, and not by `onnx:` keys in YAML, so that a project's own declaration of
//! one takes its place.

use super::{
    Convert, classical, code, collective, dynamic, fused, layers, remote, sliding, transformer,
};

pub(crate) const GRAPHCORE: &str = "ai.graphcore";
pub(crate) const MICROSOFT: &str = "com.microsoft";
pub(crate) const ML: &str = "ai.onnx.ml";
/// ONNX Runtime has some operators in ONNX's own domain that the standard doesn't.
const ONNX: &str = "";

/// How one operator imports.
pub(crate) struct Entry {
    pub domain: &'static str,
    pub name: &'static str,
    /// The op that it imports as, unless it is written out in several.
    pub op: Option<&'static str>,
    pub convert: Convert,
    /// What the reference page says that it can't do.
    pub limits: &'static str,
}

impl Entry {
    /// An operator whose inputs and attributes are those of `op`.
    const fn new(domain: &'static str, name: &'static str, op: &'static str) -> Self {
        Self { domain, name, op: Some(op), convert: super::as_declared, limits: "" }
    }

    /// An operator that is written out in several ops.
    const fn expanded(domain: &'static str, name: &'static str, convert: Convert) -> Self {
        Self { domain, name, op: None, convert, limits: "" }
    }

    const fn through(self, convert: Convert) -> Self {
        Self { convert, ..self }
    }

    const fn limited(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

const ATTENTION_LIMITS: &str =
    "No `do_rotary`, `past_present_share_buffer`, or mask of four axes or of `3 * batch + 2`.";

pub(crate) const ENTRIES: &[Entry] = &[
    Entry::new(ONNX, "Affine", "experimental_affine"),
    Entry::new(ONNX, "Crop", "experimental_crop"),
    Entry::new(ONNX, "ImageScaler", "experimental_image_scaler"),
    Entry::new(ONNX, "ParametricSoftplus", "ort_activation").through(fused::lone_activation),
    Entry::new(ONNX, "ScaledTanh", "ort_activation").through(fused::lone_activation),
    Entry::new(ONNX, "SimplifiedLayerNormalization", "ort_simplified_layer_normalization")
        .through(layers::normalization)
        .limited("`stash_type` is f64 only for f64 operands."),
    Entry::new(GRAPHCORE, "RemoteCodeLoad", "remote_code_load").through(code::load),
    Entry::new(GRAPHCORE, "RemoteLoad", "remote_load").through(remote::access),
    Entry::new(GRAPHCORE, "RemoteStore", "remote_store").through(remote::access),
    Entry::new(GRAPHCORE, "ReplicatedAllGather", "replicated_all_gather")
        .through(collective::convert),
    Entry::new(GRAPHCORE, "ReplicatedAllReduce", "all_reduce").through(collective::convert),
    Entry::new(GRAPHCORE, "ReplicatedAllReduceInplace", "all_reduce").through(collective::convert),
    Entry::new(GRAPHCORE, "ReplicatedReduceScatter", "reduce_scatter").through(collective::convert),
    Entry::new(ML, "ArrayFeatureExtractor", "ml_array_feature_extractor"),
    Entry::new(ML, "LinearClassifier", "ml_linear_classifier")
        .through(classical::classifier)
        .limited("No string labels. One row of coefficients takes only `NONE` or `LOGISTIC`."),
    Entry::new(ML, "LinearRegressor", "ml_linear_regressor")
        .through(classical::regressor)
        .limited("One target takes only `NONE` or `PROBIT`."),
    Entry::new(ML, "Normalizer", "ml_normalizer"),
    Entry::new(ML, "Scaler", "ml_scaler").through(classical::scaler),
    Entry::expanded(MICROSOFT, "Attention", transformer::attention).limited(ATTENTION_LIMITS),
    Entry::new(MICROSOFT, "BiasGelu", "ort_bias_gelu"),
    Entry::expanded(MICROSOFT, "DynamicQuantizeLSTM", dynamic::lstm).limited("Unrolled."),
    Entry::expanded(MICROSOFT, "DynamicQuantizeMatMul", dynamic::matmul),
    Entry::expanded(MICROSOFT, "EmbedLayerNormalization", fused::embed_normalization),
    Entry::new(MICROSOFT, "FastGelu", "ort_bias_gelu").through(fused::fast_gelu),
    Entry::new(MICROSOFT, "FusedConv", "ort_fused_conv")
        .through(|call| call.fill_bias(2).and_then(|()| sliding::conv(call, 1))),
    Entry::new(MICROSOFT, "FusedGemm", "ort_fused_gemm"),
    Entry::new(MICROSOFT, "FusedMatMul", "ort_fused_matmul"),
    Entry::new(MICROSOFT, "Gelu", "gelu"),
    Entry::expanded(MICROSOFT, "MatMulIntegerToFloat", dynamic::matmul_to_float),
    Entry::expanded(MICROSOFT, "MultiHeadAttention", transformer::multi_head_attention).limited(
        "No packed operands, `past_sequence_length`, `cache_indirection`, or mask of \
         `3 * batch + 2`. `unidirectional` needs one query or a new key for each, and has no `qk`.",
    ),
    Entry::expanded(MICROSOFT, "QAttention", transformer::quantized_attention)
        .limited(ATTENTION_LIMITS),
    Entry::expanded(MICROSOFT, "QEmbedLayerNormalization", fused::quantized_embed_normalization),
    Entry::new(MICROSOFT, "QuickGelu", "swish").through(fused::quick_gelu),
    Entry::new(MICROSOFT, "RotaryEmbedding", "ort_rotary_embedding")
        .through(transformer::rotary_embedding)
        .limited("No `is_packed_batching`, and no `scale` but 1."),
    Entry::expanded(MICROSOFT, "SkipLayerNormalization", fused::skip_normalization),
    Entry::expanded(
        MICROSOFT,
        "SkipSimplifiedLayerNormalization",
        fused::skip_simplified_normalization,
    ),
    Entry::new(MICROSOFT, "TransposeMatMul", "ort_fused_matmul"),
];

pub(super) fn find(domain: &str, name: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.domain == domain && entry.name == name)
}

/// What to do about an operator that doesn't import, where more can be said than "declare it".
pub(crate) fn remedy(domain: &str, name: &str) -> Option<&'static str> {
    match (domain, name) {
        (ML, "ZipMap") => Some(
            "`ZipMap` makes maps, and tuck has only tensors: convert the model with skl2onnx's \
             `options={'zipmap': False}`",
        ),
        (ML, "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor") => {
            Some("tuck has no decision trees: convert them to tensor ops, as Hummingbird does")
        }
        ("com.microsoft.nchwc", _) => Some(
            "ONNX Runtime laid this model out for one processor: optimize the original again, at \
             `ORT_ENABLE_EXTENDED`",
        ),
        _ => None,
    }
}
