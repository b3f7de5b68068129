//! Tests that name an ONNX model, and tests that require text in their results.

use std::fs;

use crate::{Folder, says};

const PROGRAM: &str =
    "graph main(x: f32[4]) {\n  a = relu(x)\n  b = exp(a)\n  c = exp(x)\n  return a, b, c\n}\n";
/// The embeddings of BERT, which has two open dimensions.
const EMBEDDINGS: &str = "# model: ../bert.onnx\n# return: /model/embeddings/Add_1_output_0\n";
const DIMS: &str = "# dim: batch=1\n# dim: sequence=4\n";

/// A project with two models, and this as its one test.
fn project(test: &str) -> Folder {
    let folder = Folder::with(&[("tests/a.tuck", test)]);
    for (model, copy) in [("bert_base", "bert"), ("control/guarded_root", "root")] {
        let model = format!("{}/tests/models/{model}.onnx", env!("CARGO_MANIFEST_DIR"));
        fs::copy(model, folder.path(&format!("{copy}.onnx"))).unwrap();
    }
    folder
}

/// Asserts that a test fails even under `--accept`, and says each of these things.
#[track_caller]
fn fails(test: &str, wanted: &[&str]) {
    let folder = project(test);
    let (report, _) = folder.run(1, "test --accept");
    says(&report, &["failed   tests/a.tuck"]);
    for part in wanted {
        says(&report, &[part]);
    }
    assert!(!folder.path("snapshots").exists());
}

#[test]
fn a_named_model_is_pinned_as_the_flags_would_compile_it() {
    let folder = project(&format!("{DIMS}{EMBEDDINGS}# fix: token_type_ids=0\n"));
    says(&folder.output("test --accept"), &["1 accepted"]);
    says(&folder.output("test"), &["1 ok"]);
    let program = folder.output(
        "compile bert.onnx --dim batch=1 --dim sequence=4 --fix token_type_ids=0 \
         --return /model/embeddings/Add_1_output_0 --emit program",
    );
    // A snapshot has no header to say what it was compiled from.
    let below_header = &program[program.find("program main(").unwrap()..];
    assert!(fs::read_to_string(folder.path("snapshots/a.snap")).unwrap().ends_with(below_header));
    assert_eq!(folder.output("compile tests/a.tuck --emit program"), program);

    folder.write("tests/a.tuck", &format!("{}{EMBEDDINGS}", DIMS.replace('4', "8")));
    says(&folder.run(1, "test").0, &["changed  tests/a.tuck: the arena grows", "\n?"]);
}

#[test]
fn every_command_takes_the_test_for_its_model() {
    let folder = project(&format!("{EMBEDDINGS}{DIMS}"));
    says(&folder.output("check tests/a.tuck"), &["a well-typed graph"]);
    says(&folder.output("explain tests/a.tuck --pipeline reference"), &["[1, 4, 768]"]);
    says(&folder.output("compile tests/a.tuck --dim sequence=6"), &["bert.onnx,", "[1, 6, 768]"]);
    folder.write("tests/a.tuck", "# model: ../root.onnx\n");
    assert_eq!(folder.output("tradeoff tests/a.tuck"), folder.output("tradeoff root.onnx"));
}

#[test]
fn a_fault_of_a_named_model_is_shown_at_its_line() {
    fails("# model: ../gone.onnx", &["can't read `gone.onnx`", "[tests/a.tuck:1:10]"]);
    fails(
        EMBEDDINGS,
        &["needs a size for", "[tests/a.tuck:1:10]", "add `# dim: batch=N`, `# dim: sequence=N`"],
    );
    for (line, words) in [
        ("dim: bacth=1", "did you mean `batch`?"),
        ("dim: batch=2", "`batch` is given twice"),
        ("dim: batch", "NAME=N"),
        ("dim: other=-1", "is not a size"),
        ("fix: input_idz=0", "did you mean `input_ids`?"),
        ("fix: input_ids=some", "can't be fixed to this"),
        ("fix: input_ids=ids.npy", "can't read `tests/ids.npy`"),
        ("return: nothing", "no value called `nothing`"),
        ("model: ../root.onnx", "`model` is given twice"),
    ] {
        fails(&format!("{EMBEDDINGS}{DIMS}# {line}\n"), &[words, "[tests/a.tuck:5:"]);
    }
    fails("# model: ../m.tuck", &["not an ONNX or TensorFlow Lite model"]);
    fails("# dim: batch=1", &["for a test that names a model"]);
    fails(&format!("# model: ../root.onnx\n{PROGRAM}"), &["both a model and a program"]);
}

#[test]
fn neither_a_named_model_nor_its_test_is_replaced() {
    let folder = project("# model: ../root.onnx\n");
    let model = fs::read(folder.path("root.onnx")).unwrap();
    fs::create_dir(folder.path("snapshots")).unwrap();
    fs::hard_link(folder.path("root.onnx"), folder.path("snapshots/a.snap")).unwrap();
    for command in [
        "test --accept",
        "compile tests/a.tuck -o root.onnx",
        "compile tests/a.tuck -o tests/a.tuck",
    ] {
        says(&folder.run(1, command).1, &["which this command reads"]);
    }
    assert_eq!(fs::read(folder.path("snapshots/a.snap")).unwrap(), model);
}

#[test]
fn comments_that_start_like_these_keys_stay_comments() {
    let prose = "# Model: a small one\n# Return: three values\n# Count: two of them\n";
    says(&project(&format!("{prose}{PROGRAM}")).output("test --accept"), &["1 accepted"]);
    let folder = project(&format!("# model: a small one\n# fix: later\n# mode: fast\n{PROGRAM}"));
    let (summary, warnings) = folder.run(0, "compile tests/a.tuck");
    assert!(summary.starts_with("tests/a.tuck,") && warnings.is_empty(), "{warnings}");
}

#[test]
fn text_can_be_present_absent_or_counted() {
    let header = "# present: b:   f32[4] = exp(a)\n# absent: sin(\n# count: 2 exp(\n\
                  # count: 0 \" elu\"\n# present: return a, b, c }\n# present: # arena:\n";
    says(&project(&format!("{header}{PROGRAM}")).output("test --accept"), &["1 accepted"]);
}

#[test]
fn text_is_found_where_a_line_is_wrapped() {
    let [a, b] = ["a", "b"].map(|letter| letter.repeat(60));
    let call = format!("add({a}, {b})");
    let program = format!("graph main({a}: f32[4], {b}: f32[4]) {{\ny = {call}\nreturn y\n}}");
    let folder = project(&format!("# count: 1 {call}\n{program}"));
    folder.output("test --accept");
    assert!(!fs::read_to_string(folder.path("snapshots/a.snap")).unwrap().contains(&call));
    fails(&format!("# absent: {call}\n{program}"), &["must be absent"]);
}

#[test]
fn an_unmet_requirement_says_what_was_wanted_and_found() {
    let with = |lines: &str| format!("# A comment.\n{lines}\n{PROGRAM}");
    fails(
        &with("# present: exp(a) over a"),
        &["\"exp(a) over a\" must be present", "nearest line is", "[tests/a.tuck:2:12]"],
    );
    fails(
        &with("# absent: relu(\n# count: 3 exp("),
        &[
            "\"relu(\" must be absent, but the result has it 1 time, in",
            "a: f32[4] = relu(x)",
            "\"exp(\" must occur 3 times, but the result has it 2 times",
            "[tests/a.tuck:3:10]",
        ],
    );
    for line in ["# count: exp(", "# count: 2", "# count: -1 exp("] {
        fails(&with(line), &["not a number and then some text"]);
    }
    fails(&with("# absent: \" \""), &["no text to look for"]);
}

#[test]
fn a_diagnostic_is_searched_without_the_lines_that_it_quotes() {
    let broken = "graph main(x: f32[4]) { return y }\n";
    let header = "# expect: `y`\n# present: `y`\n# absent: nowhere else\n";
    let folder = project(&format!("{header}{broken}"));
    folder.output("test --accept");
    says(
        &fs::read_to_string(folder.path("snapshots/a.snap")).unwrap(),
        &["# absent: nowhere else"],
    );
    // Only `expect` lets a program be refused.
    fails(&format!("# present: `y`\n{broken}"), &["`y`"]);
}
