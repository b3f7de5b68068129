//! Bad input gets exit status 1, and a diagnostic with the place, the cause and the fix.

use super::{Folder, NEGATION, floats, npy};
use crate::onnx::{self, SQUEEZENET};

const RUN: &str = "run a.tuck --inputs in --outputs out";

#[test]
fn a_mistake_in_a_program() {
    for (line, wanted) in [
        ("y = rellu(x)", ["a.tuck:2:7", "no op called `rellu`", "did you mean `relu`"]),
        (
            "y = matmul(x, x)",
            ["a.tuck:2:7", "3 columns, but the second has 2 rows", "transpose or reshape"],
        ),
        ("y = reshape(x, shape=[4])", ["a.tuck:2:", "6 elements don't fill", "as many elements"]),
        ("y = transpose(x, prem=[1, 0])", ["a.tuck:2:", "`prem`", "`perm`"]),
        ("y = neg(xx)", ["a.tuck:2:11", "`xx`", "`x`"]),
    ] {
        Folder::with(&NEGATION.replace("y = neg(x)", line)).refuses("compile a.tuck", &wanted);
    }
}

#[test]
fn every_mistake_in_a_program_at_once() {
    let text = "graph main(x: f32[2]) {\n  a = neg(x))\n  b = rellu(x)\n  return a, b\n}\n";
    Folder::with(text).refuses("compile a.tuck", &["a.tuck:2:13", "a.tuck:3:7"]);
}

#[test]
fn a_mistake_in_a_pipeline() {
    for (yaml, wanted) in [
        ("passes: [fold, simplfy]", ["p.yaml:1:16", "`simplfy`", "did you mean `simplify`"]),
        (
            "passes:\n  - lower\n  - pack: { aling: 4 }",
            ["p.yaml:3:13", "`aling`", "did you mean `align`"],
        ),
        (
            "passes:\n  - pack\n  - fold",
            ["p.yaml:3:5", "`fold` takes a graph", "move `fold` before"],
        ),
        ("passes: [./absent.yaml]", ["p.yaml:1:10", "absent.yaml", "check the path"]),
        ("passes: [fold]", ["p.yaml:1:10", "not a program", "add `lower` and `pack`"]),
        ("keep: [xx]\npasses: [lower]", ["p.yaml:1:", "no input called `xx`", "`x`"]),
    ] {
        Folder::with(NEGATION)
            .write("p.yaml", yaml)
            .refuses("compile a.tuck --pipeline p.yaml", &wanted);
    }
    Folder::with(NEGATION)
        .refuses("compile a.tuck --pipeline defualt", &["`defualt`", "did you mean `default`"]);
}

#[test]
fn a_file_that_is_not_a_model() {
    let folder = Folder::with("");
    folder.write("a.txt", NEGATION).write("binary.tuck", [0xff, 0xfe]).write("text.onnx", NEGATION);
    folder.write("short.onnx", &std::fs::read(SQUEEZENET).unwrap()[..9000]);
    for (file, cause) in [
        ("a.tuck", "`main`"),
        ("absent.tuck", "can't read `absent.tuck`"),
        ("a.txt", "`a.txt` is not a model"),
        ("binary.tuck", "is not UTF-8"),
        ("text.onnx", "is not an ONNX model"),
        ("short.onnx", "is not an ONNX model"),
    ] {
        folder.refuses(&format!("compile {file}"), &[cause]);
    }
}

#[test]
fn every_unsupported_op_at_once() {
    let mut model = std::fs::read(SQUEEZENET).unwrap();
    for (op, unknown) in [(&b"MaxPool"[..], &b"MinPool"[..]), (b"ReduceMean", b"ReduceMode")] {
        while let Some(start) = model.windows(op.len()).position(|bytes| bytes == op) {
            model[start..][..op.len()].copy_from_slice(unknown);
        }
    }
    Folder::with("")
        .write("a.onnx", model)
        .refuses("compile a.onnx", &["MinPool", "ReduceMode", "`ops:`"]);
}

#[test]
fn a_dimension_that_is_unbound_misspelt_or_contradicted() {
    let folder = Folder::with("");
    folder
        .write("a.onnx", onnx::scaling("batch", [1.0, 2.0]))
        .write("in/x.npy", floats("(1, 2)", &[1.0, 2.0]));
    folder.refuses("compile a.onnx", &["needs a size for `batch`", "--dim batch="]);
    folder.refuses("compile a.onnx --dim bacth=1", &["`bacth`", "did you mean `batch`"]);
    folder.refuses("compile a.onnx --dim batch=1 --dim batch=2", &["both 1 and 2"]);
    folder
        .refuses("run a.onnx --dim batch=3 --inputs in --outputs out", &["`batch`", "one extent"]);
}

#[test]
fn a_weight_file_that_is_missing_or_short() {
    let folder = Folder::with("");
    let run = "run a.onnx --inputs in --outputs out";
    folder.write("a.onnx", std::fs::read(SQUEEZENET).unwrap());
    folder.write("in/image.npy", floats("(1, 3, 224, 224)", &vec![0.0; 3 * 224 * 224]));
    folder.refuses(run, &["squeezenet1_1.weights"]);
    folder.write("squeezenet1_1.weights", [0; 1000]);
    folder.refuses(run, &["squeezenet1_1.weights", "1000"]);
    folder.refuses("verify a.onnx", &["squeezenet1_1.weights"]);
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_wrong_npy_file() {
    let folder = Folder::with(NEGATION);
    folder.write("in/xx.npy", floats("(2, 3)", &[0.0; 6]));
    folder.refuses(RUN, &["a.tuck:1:12", "x.npy` is missing", "`xx`"]);
    for (file, wanted) in [
        (
            floats("(3, 2)", &[0.0; 6]),
            ["holds f32[3, 2], but `x` is f32[2, 3]", "give it that shape"],
        ),
        (npy("<f8", "False", "(2, 3)", &[0; 48]), ["holds f64[2, 3]", "`astype`"]),
        (npy("<c8", "False", "(2, 3)", &[0; 48]), ["is not an element type", "`numpy.save`"]),
        (floats("(2, 3)", &[0.0; 5]), ["is cut short", "takes 24 bytes, but it holds 20"]),
        (floats("(99999999, 99999999)", &[]), ["is too large", "`numpy.save`"]),
        (b"1, 2, 3".to_vec(), ["is not a .npy file", "`numpy.save`"]),
    ] {
        folder.write("in/x.npy", file).refuses(RUN, &wanted);
    }
    assert!(folder.list("out").is_empty());
}

#[test]
fn an_index_out_of_range() {
    let folder =
        Folder::with("graph main(x: f32[2], i: i8[1]) {\n  y = gather(x, i)\n  return x, y\n}\n");
    folder
        .write("in/x.npy", floats("(2,)", &[1.0, 2.0]))
        .write("in/i.npy", npy("|i1", "False", "(1,)", &[77]));
    folder.refuses(RUN, &["a.tuck:2:3", "77"]);
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_budget_that_cannot_be_met() {
    let folder = Folder::with(NEGATION);
    folder.write("plan.json", "as it was");
    folder.refuses(
        "compile a.tuck --budget 10 --emit json -o plan.json",
        &["a.tuck:2:3", "can't be met", "24 B"],
    );
    assert_eq!(folder.read("plan.json"), b"as it was");
}

#[test]
fn outputs_are_written_all_or_none() {
    let folder = Folder::with(&NEGATION.replace("return y", "return x, y"));
    folder
        .write("in/x.npy", floats("(2, 3)", &[0.0; 6]))
        .write("out/x.npy", "as it was")
        .write("out/y.npy/file", "");
    folder.refuses(RUN, &["can't write", "y.npy"]);
    assert_eq!(folder.list("out"), ["x.npy", "y.npy"]);
    assert_eq!(folder.read("out/x.npy"), b"as it was");
}

#[test]
fn outputs_that_are_all_nan_verify_nothing() {
    let folder = Folder::with(&NEGATION.replace("neg(x)", "sqrt(sub(-1, abs(x)))"));
    folder.refuses("verify a.tuck", &["a.tuck:2:3", "`y` is all NaN"]);
}

#[test]
fn a_rule_that_changes_the_answer_fails_to_verify() {
    let folder = Folder::with(NEGATION);
    folder.write("p.yaml", "passes: [./wrong.yaml, lower]");
    folder.write(
        "wrong.yaml",
        "doc: Wrong.\nengine: rewrite\nrules:\n  - { name: wrong, match: neg(a), to: a }\n",
    );
    folder.refuses(
        "verify a.tuck --pipeline p.yaml",
        &["`y` differs from the reference evaluator", "`tuck check`"],
    );
}

#[test]
fn bad_usage_gets_exit_status_2() {
    for (arguments, cause) in [
        ("compile", "<MODEL>"),
        ("compile a.tuck --budget 10x", "`x` is not a unit"),
        ("compile a.tuck --dim batch", "NAME=VALUE"),
        ("compile a.tuck --emit jsno", "json"),
        ("run a.tuck --inputs in --outputs out --repeat 0", "--repeat"),
    ] {
        let [_, errors] = Folder::with(NEGATION).tuck(arguments, 2);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn nothing_runs_or_emits_what_the_checker_refuses() {
    for text in [
        include_str!("../../../cases/forms/unsafe_plan.tuck"),
        include_str!("../../../cases/forms/unsafe_program.tuck"),
    ] {
        let folder = Folder::with(text);
        folder.write("in/x.npy", floats("(16,)", &[0.0; 16])).write("bare.yaml", "passes: [lower]");
        for command in [
            RUN,
            "verify a.tuck",
            "compile a.tuck --emit c -o out",
            "compile a.tuck --emit json -o out",
        ] {
            for pipeline in ["default", "bare.yaml"] {
                folder.refuses(&format!("{command} --pipeline {pipeline}"), &["`a` over"]);
            }
        }
        assert_eq!(folder.list("."), ["a.tuck", "bare.yaml", "in"]);
        assert!(
            tuck::Compiler::new().compile_text(text).unwrap_err().to_string().contains("`a` over")
        );
    }
}
