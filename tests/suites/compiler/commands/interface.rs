//! `--fix` and `--return`, and inputs that have initializers.

use tuck::{Compiler, Tensor};

use super::{Folder, floats, npy};

const GATED: &str = "graph main(x: f32[2], gain: f32[], far: f32[9], w: weight f32[9]) {
  h = mul(x, gain)
  unread = neg(h)
  y = add(far, w)
  return h, y
}
";

fn elements(folder: &Folder, path: &str) -> Vec<f32> {
    npyz::NpyFile::new(&folder.read(path)[..]).unwrap().into_vec().unwrap()
}

fn integers(shape: &str, elements: &[i64]) -> Vec<u8> {
    let bytes: Vec<_> = elements.iter().flat_map(|element| element.to_le_bytes()).collect();
    npy("<i8", "False", shape, &bytes)
}

/// A folder with one of the models of `tests/models/control`, as `m.onnx`.
fn with_model(name: &str) -> Folder {
    let path = format!("{}/tests/models/control/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
    let folder = Folder::with("");
    folder.write("m.onnx", std::fs::read(path).unwrap());
    folder
}

#[test]
fn every_command_fixes_inputs_and_returns_values() {
    let folder = Folder::with(GATED);
    folder.write("in/x.npy", floats("(2,)", &[1.0, 2.0]));
    let options = "a.tuck --fix gain=1.5 --return unread --return h";
    folder.succeeds(&format!("run {options} --inputs in --outputs out"));
    assert_eq!(folder.list("out"), ["h.npy", "unread.npy"]);
    assert_eq!(elements(&folder, "out/unread.npy"), [-1.5, -3.0]);
    for command in ["compile", "verify", "explain", "tradeoff", "check"] {
        folder.succeeds(&format!("{command} {options}"));
        folder.refuses(&format!("{command} {options} --return unred"), &["did you mean `unread`"]);
    }
}

#[test]
fn a_pipeline_fixes_and_returns_and_the_command_line_wins() {
    let folder = Folder::with(GATED);
    folder
        .write("p/base.yaml", "extends: default\nfix: { x: x.npy, gain: 100 }\nreturn: [y]\n")
        .write("p/x.npy", floats("(2,)", &[1.0, 2.0]))
        .write("top.yaml", "extends: p/base.yaml\nfix: { gain: 2 }\nreturn: [h]\n");
    let run = "run a.tuck --pipeline top.yaml --inputs p --outputs out";
    let [_, warnings] = folder.tuck(run, 0);
    assert!(warnings.contains("`p/x.npy` is not read: that input is fixed"), "{warnings}");
    assert_eq!(elements(&folder, "out/h.npy"), [2.0, 4.0]);
    folder.succeeds(&format!("{run} --fix gain=3 --return unread"));
    assert_eq!(elements(&folder, "out/unread.npy"), [-3.0, -6.0]);
    folder.succeeds(&format!("{run} --set fix={{\"gain\":4}}"));
    assert_eq!(elements(&folder, "out/h.npy"), [4.0, 8.0]);

    // The printed pipeline and the printed plan both read back.
    folder.write("whole.yaml", folder.succeeds("show pipeline top.yaml"));
    let plan = folder.succeeds("compile a.tuck --pipeline whole.yaml --emit ir");
    assert_eq!(plan, folder.succeeds("compile a.tuck --pipeline top.yaml --emit ir"));
    folder.write("plan.tuck", plan).succeeds("compile plan.tuck --pipeline top.yaml");
    folder.refuses("compile plan.tuck --return x", &["planned already"]);
}

#[test]
fn wrong_names_types_and_shapes_are_refused_where_they_are_written() {
    let folder = Folder::with(GATED);
    folder.write("x.npy", floats("(3,)", &[0.0; 3])).write("bad.npy", "text");
    folder.refuses("compile a.tuck --fix gian=1", &["no input called `gian`", "`gain`"]);
    folder.refuses("compile a.tuck --fix gain=true", &["is f32[], so it can't be fixed to true"]);
    folder.refuses("compile a.tuck --fix x=x.npy", &["fixed to f32[3]", "save it as f32[2]"]);
    folder.refuses("compile a.tuck --fix x=bad.npy", &["`bad.npy` is not a .npy file"]);
    folder.refuses("compile a.tuck --fix x=1 --fix x=2", &["two different values"]);
    folder.tuck("compile a.tuck --fix gain=high", 2);
    folder.write("p.yaml", "extends: default\nreturn: [h, 157]\n");
    folder.refuses("compile a.tuck --pipeline p.yaml", &["no value called `157`", "p.yaml:2"]);
    folder.write("p.yaml", "extends: default\nfix: { gain: [1] }\n");
    folder.refuses("compile a.tuck --pipeline p.yaml", &["can't be fixed to this", "p.yaml:2"]);
}

#[test]
fn a_budget_that_unread_outputs_spoil_says_so() {
    let folder = Folder::with(
        "graph main(x: f32[256]) {\n  y = neg(x)\n  all = concat(y, x, x, x, axis=0)\n  \
         return y, all\n}\n",
    );
    folder.refuses("compile a.tuck --budget 2KiB", &["`--return y`"]);
    folder.succeeds("compile a.tuck --budget 2KiB --return y");
}

/// `y = If(flag, Reshape(x * w, shape), -Reshape(x * w, shape))`, where all but `x` are optional.
const OPTIONAL: &str = "optional_inputs";

#[test]
fn optional_inputs_take_the_files_that_they_are_given() {
    let folder = with_model(OPTIONAL);
    let run = |shape: &str, expected: [f32; 2]| {
        folder.succeeds("run m.onnx --inputs in --outputs out");
        assert_eq!(elements(&folder, "out/y.npy"), expected);
        let verdict = folder.succeeds("verify m.onnx --inputs in");
        assert!(verdict.contains(&format!("y: f32{shape} agrees")), "{verdict}");
    };
    folder.write("in/x.npy", floats("(2,)", &[1.0, 2.0]));
    run("[1, 2]", [3.0, 8.0]);
    folder.write("in/w.npy", floats("(2,)", &[10.0, 10.0]));
    run("[1, 2]", [10.0, 20.0]);
    folder.write("in/flag.npy", npy("|b1", "False", "()", &[0]));
    run("[1, 2]", [-10.0, -20.0]);
    folder.write("in/shape.npy", integers("(2,)", &[2, 1]));
    run("[2, 1]", [-10.0, -20.0]);
}

#[test]
fn an_optional_input_that_is_given_is_still_trained() {
    let folder = with_model(OPTIONAL);
    folder
        .write("in/x.npy", floats("(2,)", &[1.0, 0.0]))
        .write("in/w.npy", floats("(2,)", &[10.0, 20.0]))
        .write("in/targets.npy", floats("(1, 2)", &[0.0, 0.0]));
    folder.succeeds("run m.onnx --pipeline train --inputs in --outputs out --save saved");
    let w = elements(&folder, "saved/w.npy");
    assert!(w[0] < 10.0 && w[0] > 5.0 && (w[1] - 20.0).abs() < 0.1, "{w:?}");
}

#[test]
fn a_runner_takes_optional_inputs_from_run_to_run() {
    let folder = with_model(OPTIONAL);
    let program = Compiler::new().compile(folder.path("m.onnx")).unwrap();
    assert_eq!(program.inputs().len(), 1);
    let mut runner = program.runner().build().unwrap();
    let x = Tensor::new(&[2], &[1.0f32, 2.0]).unwrap();
    let mut run = |name: &str, tensor: Tensor| {
        let y = &runner.run(&[("x", &x), (name, &tensor)]).map_err(|e| e.to_string())?["y"];
        Ok::<_, String>(format!("{} {:?}", y.ty(), y.to_vec::<f32>()))
    };
    let flag = |truth: bool| Tensor::new(&[], &[truth]).unwrap();
    let w = |each: f32| Tensor::new(&[2], &[each; 2]).unwrap();
    assert_eq!(run("flag", flag(false)).unwrap(), "f32[1, 2] [-3.0, -8.0]");
    assert_eq!(run("flag", flag(true)).unwrap(), "f32[1, 2] [3.0, 8.0]");
    assert_eq!(run("w", w(2.0)).unwrap(), "f32[1, 2] [2.0, 4.0]");
    assert_eq!(run("w", w(5.0)).unwrap(), "f32[1, 2] [5.0, 10.0]");
    let column = Tensor::new(&[2], &[2i64, 1]).unwrap();
    assert_eq!(run("shape", column).unwrap(), "f32[2, 1] [3.0, 8.0]");
    assert_eq!(run("x", x.clone()).unwrap(), "f32[1, 2] [3.0, 8.0]");
    assert!(run("falg", flag(true)).unwrap_err().contains("did you mean `flag`"));
    assert!(run("flag", w(1.0)).unwrap_err().contains("takes bool[]"));
}

#[test]
fn the_library_fixes_inputs_and_returns_values() {
    let x = Tensor::new(&[2], &[1.0f32, 2.0]).unwrap();
    let compiler = Compiler::new().fix("gain", 3).fix_tensor("x", x).returning("unread");
    let program = compiler.compile_text(GATED).unwrap();
    let outputs = program.runner().build().unwrap().run(&[]).unwrap();
    assert_eq!(outputs["unread"].to_vec::<f32>(), [-3.0, -6.0]);
}

/// `h = x * w`, and `y = If(sum(h) > 0, sqrt(h)[i], -h)`.
const GUARDED: &str = "guarded_root";

#[test]
fn a_branch_that_is_not_taken_spoils_no_result_and_no_gradient() {
    let folder = with_model(GUARDED);
    folder
        .write("in/x.npy", floats("(2,)", &[-1.0, -2.0]))
        .write("in/i.npy", integers("(2,)", &[7, 0]))
        .write("in/targets.npy", floats("(2,)", &[0.0, 0.0]));
    for pipeline in ["default", "smallest", "reference"] {
        folder.succeeds(&format!("run m.onnx --pipeline {pipeline} --inputs in --outputs out"));
        assert_eq!(elements(&folder, "out/y.npy"), [4.0, 18.0]);
    }
    folder.succeeds("run m.onnx --pipeline train --inputs in --outputs out --save saved");
    let w = elements(&folder, "saved/w.npy");
    assert!(w[0] < 4.0 && w[1] < 9.0, "{w:?}");

    folder.write("in/x.npy", floats("(2,)", &[1.0, 1.0]));
    folder.refuses("run m.onnx --inputs in --outputs out", &["the index 7 is out of range"]);
    folder.write("in/i.npy", integers("(2,)", &[1, 0]));
    folder.succeeds("run m.onnx --inputs in --outputs out");
    assert_eq!(elements(&folder, "out/y.npy"), [3.0, 2.0]);
}
