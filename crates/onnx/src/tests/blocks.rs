//! Weights of 4 and 8 bits. `tests/models/onnx_runtime` has ONNX Runtime's values for many more.

use super::{Case, case};

const UINT4: i32 = 21;
const INT4: i32 = 22;

impl Case {
    /// Takes the bytes of the first initializer as 4-bit integers of this type and shape.
    fn with_nibbles(mut self, dtype: i32, dims: &[i64]) -> Self {
        self.graph.initializers[0].dtype = dtype;
        self.graph.initializers[0].dims = dims.into();
        self
    }
}

fn microsoft(op: &str, arguments: &str) -> Case {
    let inputs = "input x: f32[1, 32]; input w: u8[3, 2, 8]; input s: f32[3, 2]; input z: u8[3, 2]
        input table: u8[3, 16]; input at: i64[1]; input q: f32[1, 2, 8]; input last: i32[1]
        input past: f32[1, 1, 3, 8]";
    case(&format!("{inputs}; y = `com.microsoft.{op}`({arguments}); output y"))
}

#[test]
fn nibbles_keep_their_sign_and_may_share_a_byte_across_rows() {
    let model = || case("w = u8[2] {143, 7}; y = DequantizeLinear(w, f32[] {2}); output y");
    model().with_nibbles(UINT4, &[2, 2]).gives(&["f32[2, 2] {30, 16, 14, 0}"]);
    model().with_nibbles(INT4, &[2, 2]).gives(&["f32[2, 2] {-2, -16, 14, 0}"]);
    model().with_nibbles(INT4, &[3, 1]).gives(&["f32[3, 1] {-2, -16, 14}"]);
}

#[test]
fn rows_of_an_odd_length_keep_their_codes() {
    // The halves of these bytes count from 1 to 9.
    let model =
        || case("w = u8[5] {33, 67, 101, 135, 9}; y = DequantizeLinear(w, f32[] {1}); output y");
    model().with_nibbles(UINT4, &[3, 3]).gives(&["f32[3, 3] {1, 2, 3, 4, 5, 6, 7, 8, 9}"]);
    model().with_nibbles(INT4, &[1, 9]).gives(&["f32[1, 9] {1, 2, 3, 4, 5, 6, 7, -8, -7}"]);
}

#[test]
fn nibbles_are_never_computed() {
    case("input x: f32[4]; z = u8[1] {0}; y = QuantizeLinear(x, f32[] {2}, z); output y")
        .with_nibbles(INT4, &[])
        .is_refused(&["4-bit", "only the weights"]);
}

#[test]
fn a_product_refuses_what_it_lacks_by_name() {
    let refuses = |arguments: &str, words: &[&str]| {
        microsoft("MatMulNBits", &format!("{arguments}, N=3")).is_refused(words)
    };
    refuses("x, w, s, K=32, block_size=16, bits=2", &["`bits` of 2", "4 bits or to 8"]);
    refuses("x, w, s, K=32, block_size=8", &["`block_size` of 8", "multiple of 16"]);
    refuses("x, w, s, K=32, block_size=0", &["positive `block_size`"]);
    refuses("x, w, s, K=32, block_size=32", &["`scales`", "[3, 1]"]);
    refuses("x, w, s, K=32, block_size=16, bits=8", &["`B`", "[3, 32]"]);
    refuses("x, w, s, z, K=32, block_size=16", &["`zero_points`", "[3, 1]"]);
    refuses("x, w, s, _, last, K=32, block_size=16", &["`g_idx`"]);
    refuses("x, w, s, K=31, block_size=16", &["`A`", "`K` is 31"]);
}

#[test]
fn scales_must_match_their_blocks() {
    microsoft("GatherBlockQuantized", "table, at, s, block_size=32")
        .is_refused(&["`scales`", "[3, 1]"]);
    microsoft("GatherBlockQuantized", "table, at, s, block_size=16, quantize_axis=2")
        .is_refused(&["`quantize_axis` is 2"]);
    microsoft("GatherBlockQuantized", "table, at, s, z, block_size=16")
        .is_refused(&["`zero_points`", "[3, 1]"]);
    microsoft("GatherBlockQuantized", "table, at, z, block_size=16").is_refused(&["no floats"]);
    microsoft("GatherBlockQuantized", "table, at, s, bits=2").is_refused(&["`bits` of 2"]);
    case(
        "input w: i8[3, 8]; input s: f32[3, 3]; y = DequantizeLinear(w, s, block_size=4); output y",
    )
    .is_refused(&["`scale`", "each block"]);
}

#[test]
fn an_attention_refuses_a_total_that_its_cache_cannot_have() {
    let refuses = |total: usize, more: &str, words: &[&str]| {
        let operands = format!("q, q, q, past, past, last, i32[] {{{total}}}");
        let arguments = format!("{operands}, num_heads=1, kv_num_heads=1{more}");
        microsoft("GroupQueryAttention", &arguments).is_refused(words)
    };
    refuses(4, "", &["`total_sequence_length` of `4`", "past of `3`"]);
    refuses(5, ", smooth_softmax=1", &["`smooth_softmax`"]);
    refuses(5, ", local_window_size=0", &["`local_window_size` of 0"]);
    microsoft(
        "GroupQueryAttention",
        "q, q, q, past, past, last, last, num_heads=1, kv_num_heads=1",
    )
    .is_refused(&["`total_sequence_length`", "attention mask"]);
}
