//! `--replicas`, through the binary.

use serde_json::Value as Json;

use super::{Folder, NEGATION, floats, npy};
use crate::onnx::scaling;

const RUN: &str = "run a.tuck --inputs in --outputs out";

/// Every collective, in groups of several kinds, on sizes that they don't divide, and one inside a
/// body.
const MIXED: &str = r#"graph main(x: f32[7, 45], w: weight f32[45, 9]) {
  h = all_reduce(matmul(x, w), op="mean", stride=2, in_place=true)
  part = reduce_scatter(transpose(h), op="square_add", size=2)
  whole = replicated_all_gather(neg(part), size=2, shape=[9, 7])
  own = reduce_scatter(x, op="local")
  y = centred(whole)
  return y, own
}
"#;
const CENTRED: &str = "op: centred\ninputs: [x]\nbody: sub(x, all_reduce(x, op=\"mean\"))\n";

/// The elements of a `.npy` file of f32, which must have this shape.
#[track_caller]
fn elements(file: &[u8], shape: &str) -> Vec<f32> {
    let (header, data) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    let header = String::from_utf8_lossy(header).replace(", )", ")");
    assert!(header.contains(shape), "{header}");
    let (floats, _) = data.as_chunks();
    floats.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn inputs_and_weights_are_dealt_out_or_sent_to_all() {
    let folder =
        Folder::with("graph main(x: f32[2], w: weight f32[2]) {\n  y = mul(x, w)\n  return y\n}\n");
    let y = |options: &str, shape: &str| {
        folder.succeeds(&format!("{RUN} {options}"));
        elements(&folder.read("out/y.npy"), shape)
    };
    folder
        .write("in/x.npy", floats("(2,)", &[1., 2.]))
        .write("in/w.npy", floats("(2,)", &[1., 10.]));
    assert_eq!(y("--replicas 1", "(1, 2)"), [1., 20.]);
    folder.write("in/w.npy", floats("(3, 2)", &[1., 2., 3., 4., 5., 6.]));
    assert_eq!(y("--replicas 3 --repeat 2 --threads 6", "(3, 2)"), [1., 4., 3., 8., 5., 12.]);
    let by_columns = [1f32, 2., 3., 10., 20., 30.].map(f32::to_le_bytes).concat();
    folder
        .write("in/x.npy", npy("<f4", "True", "(3, 2)", &by_columns))
        .write("three.yaml", "replicas: 3");
    assert_eq!(y("--target three.yaml", "(3, 2)"), [1., 20., 6., 80., 15., 180.]);
}

#[test]
fn an_onnx_model_takes_its_dimensions_from_one_replicas_part() {
    let folder = Folder::with("");
    folder.write("m.onnx", scaling("rows", [1., 10.]));
    let run = "run m.onnx --inputs in --outputs out --replicas 2";
    folder.write("in/x.npy", floats("(2, 1, 2)", &[1., 2., 3., 4.])).succeeds(run);
    assert_eq!(elements(&folder.read("out/y.npy"), "(2, 1, 2)"), [1., 20., 3., 40.]);
    folder.write("in/x.npy", floats("(2, 2)", &[1., 2., 3., 4.])).succeeds(run);
    assert_eq!(elements(&folder.read("out/y.npy"), "(2, 2, 2)"), [1., 20., 3., 40.].repeat(2));
    folder
        .write("in/x.npy", floats("(3, 1, 2)", &[0.; 6]))
        .refuses(run, &["f32[3, 1, 2]", "2 replicas"]);
}

#[test]
fn collectives_match_the_evaluator_under_every_pipeline() {
    let folder = Folder::with(MIXED);
    folder.write("ops.yaml", CENTRED);
    for pipeline in ["reference", "default", "smallest", "tiled"] {
        folder.write("mine.yaml", format!("{{ extends: {pipeline}, ops: [./ops.yaml] }}"));
        let said = folder.succeeds("verify a.tuck --pipeline mine.yaml --replicas 4 --verify-each");
        assert!(said.contains("y: f32[4, 9, 7] agrees"), "{said}");
    }
    folder.succeeds("compile a.tuck --pipeline mine.yaml --replicas 4 --emit program -o b.tuck");
    folder.succeeds("verify b.tuck --pipeline mine.yaml --replicas 4");
}

#[test]
fn the_bytes_that_each_replica_sends_are_reported() {
    let folder = Folder::with("graph main(x: f32[10]) {\n  y = all_reduce(x)\n  return y\n}\n");
    folder.write("in/x.npy", floats("(10,)", &[1.; 10]));
    // A chunk of 3 elements goes to each of 3 others, twice.
    for command in ["compile a.tuck --emit json".into(), format!("{RUN} --json")] {
        let json: Json = folder.succeeds(&format!("{command} --replicas 4")).parse().unwrap();
        assert_eq!([&json["replicas"], &json["sent_bytes"]], [4, 72]);
    }
    assert!(folder.succeeds("compile a.tuck --replicas 4").contains("72 B"));
}

#[test]
fn what_does_not_fit_the_replicas_is_refused() {
    let folder = Folder::with(NEGATION);
    folder.write("in/x.npy", floats("(3, 2, 3)", &[0.; 18])).write("none.yaml", "replicas: 0");
    folder.refuses(
        &format!("{RUN} --replicas 2"),
        &["f32[3, 2, 3]", "leading axis of 2", "a.tuck:1"],
    );
    folder.refuses(
        "compile a.tuck --replicas 257",
        &["past the limit of 256 replicas", "use fewer replicas"],
    );
    folder.refuses("compile a.tuck --target none.yaml", &["0 replicas", "none.yaml:1"]);
    assert_eq!(folder.list("out"), [""; 0]);
}

#[test]
#[cfg(not(feature = "mpi"))]
fn a_build_without_mpi_says_how_to_get_it() {
    Folder::with(NEGATION).refuses(&format!("{RUN} --mpi"), &["has no MPI", "--features mpi"]);
}
