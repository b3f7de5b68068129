//! Which stored tensors are weights, and where their bytes lie.

use tuck_import::WeightData;

use super::{Case, case, stored, tensor};
use crate::proto;

fn weights(case: &Case) -> Vec<String> {
    case.imported().weights.into_keys().map(|name| name.to_string()).collect()
}

/// A model whose first initializer is external data, with these keys and values.
fn external(text: &str, entries: &[(&str, &str)]) -> Case {
    let mut case = case(text);
    let entry =
        |&(key, value): &(&str, &str)| proto::Entry { key: key.into(), value: value.into() };
    let tensor = &mut case.graph.initializers[0];
    tensor.raw = None;
    tensor.is_external = true;
    tensor.external = entries.iter().map(entry).collect();
    case
}

#[test]
fn only_floats_of_several_elements_that_decide_no_shape_are_weights() {
    let mixed = case(
        "input x: f32[2]; one = f32[1] {1}; indices = i64[2] {1, 0}; scales = f32[2] {1, 2}
         w = f32[1, 2] {3, 4}
         literal = Constant(value=f32[2] {5, 6}); picked = Gather(x, indices)
         sum = Sum(picked, one, literal, w)
         y = Resize(sum, _, scales); output y",
    );
    assert_eq!(weights(&mixed), ["w"]);
    mixed.feed("x", "f32[2] {10, 20}").gives(&["f32[1, 4] {29, 29, 21, 21}"]);
}

#[test]
fn integers_are_weights_only_as_quantized_data() {
    let quantized = case(
        "q = i8[2] {1, 2}; scale = f32[2] {2, 3}; zero = i8[2] {0, 1}
         y = DequantizeLinear(q, scale, zero, axis=0); output y",
    );
    assert_eq!(weights(&quantized), ["q", "scale"]);
    quantized.gives(&["f32[2] {2, 3}"]);
}

#[test]
fn packed_floats_stay_in_the_file_and_varints_are_decoded() {
    let mut typed =
        case("a = f32[2] {1, 2}; b = f16[2] {1, -2}; c = i8[2] {0, 0}; output a; output c");
    let [a, b, c] = &mut typed.graph.initializers[..] else { unreachable!() };
    a.floats.extend(a.raw.take());
    b.raw = None;
    b.narrow_ints = vec![0x3c00, 0xc000];
    c.raw = None;
    c.narrow_ints = vec![-3, 4];
    let imported = typed.imported();
    assert!(matches!(imported.weights["a"], WeightData::Inline { .. }));
    assert_eq!(imported.weights["b"], WeightData::Decoded(tensor("f16[2] {1, -2}")));
    typed.gives(&["f32[2] {1, 2}", "i8[2] {-3, 4}"]);
}

#[test]
fn external_data_is_located_within_the_models_directory() {
    let at = |entries: &[(&str, &str)]| external("w = f32[2] {0, 0}; output w", entries);
    let imported = at(&[("location", "data/w.bin"), ("offset", "64"), ("length", "8")]).imported();
    assert_eq!(
        imported.weights["w"],
        WeightData::External { location: "data/w.bin".into(), offset: 64 }
    );
    at(&[("location", "../w.bin")]).is_refused(&["`w`", "outside the model's directory"]);
    at(&[("location", "/w.bin")]).is_refused(&["outside the model's directory"]);
    at(&[("location", "link")]).is_refused(&["outside the model's directory"]);
    at(&[("location", "w.bin"), ("length", "4")]).is_refused(&["takes 8 bytes"]);
}

#[test]
fn a_shape_may_come_from_another_file() {
    let filling = |external: Option<&[u8]>| Case {
        external: external.map(Vec::from),
        ..self::external(
            "shape = i64[1] {0}; y = ConstantOfShape(shape); output y",
            &[("location", "w"), ("offset", "1")],
        )
    };
    assert_eq!(filling(Some(&[9, 3, 0, 0, 0, 0, 0, 0, 0])).output_type(), "f32[3]");
    filling(Some(&[9, 3])).is_refused(&["`w` ends before the i64[1] at its byte 1"]);
    filling(None).is_refused(&["can't read `w`"]);
}

#[test]
fn external_integers_are_constants_and_need_their_file() {
    let absent = external("at = u8[2] {0, 0}; output at", &[("location", "w")]);
    absent.is_refused(&["`at` is a constant", "can't read `w`"]);
    let present = Case { external: Some(vec![4, 5]), ..absent };
    assert_eq!(weights(&present), [""; 0]);
    present.gives(&["u8[2] {4, 5}"]);
}

#[test]
fn a_sparse_initializer_is_written_out() {
    let sparse = |indices: &str| {
        let mut case = case("output w");
        let values = stored("w", &tensor("f32[2] {5, 7}"));
        let indices = stored("", &tensor(indices));
        case.graph.sparse_initializers.push(proto::Sparse { values, indices, dims: vec![2, 2] });
        case
    };
    sparse("i64[2] {1, 2}").gives(&["f32[2, 2] {0, 5, 7, 0}"]);
    sparse("i64[2, 2] {0, 0, 1, 1}").gives(&["f32[2, 2] {5, 0, 0, 7}"]);
    sparse("i64[2, 2] {0, 0, 0, 2}").is_refused(&["`w`", "out of range"]);
}

#[test]
fn a_bad_initializer_matters_only_if_it_is_read() {
    let returning = |output: &str| {
        let mut case = case(&format!("input x: f32[1]; w = f16[2] {{1, 2}}; output {output}"));
        // This is the code of complex64.
        case.graph.initializers[0].dtype = 14;
        case
    };
    assert_eq!(returning("x").nodes(), ["x = input"]);
    returning("w").is_refused(&["`w`", "complex numbers"]);
}
