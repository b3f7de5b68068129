//! What the commands print and write when all is well.

use super::{Folder, NEGATION, floats, npy};
use crate::onnx::{self, SQUEEZENET};

fn elements(folder: &Folder, path: &str) -> Vec<f32> {
    npyz::NpyFile::new(&folder.read(path)[..]).unwrap().into_vec().unwrap()
}

#[test]
fn the_shipped_model_verifies_and_prints_what_the_readme_shows() {
    let folder = Folder::with("");
    let model = "tests/models/squeezenet1_1.onnx";
    let output = folder
        .write(model, std::fs::read(SQUEEZENET).unwrap())
        .succeeds(&format!("verify {model}"));
    assert!(
        output.contains("logits: f32[1, 1000] agrees") && output.contains("\nverified: "),
        "{output}"
    );
    // The size of the error depends on the processor's instructions.
    for line in output.lines().filter(|line| !line.contains("agrees")) {
        assert!(
            include_str!("../../../../README.md").contains(line),
            "README.md lacks {line:?} of\n{output}"
        );
    }
}

#[test]
fn npy_files_in_either_order_and_of_either_endianness() {
    let folder = Folder::with(
        "graph main(x: f32[2, 3], w: weight f32[2, 3]) {\n  y = add(x, w)\n  return y\n}\n",
    );
    for (fortran_order, stored) in [("False", [1, 2, 3, 4, 5, 6]), ("True", [1, 4, 2, 5, 3, 6])] {
        for (descr, bytes) in
            [("<f4", f32::to_le_bytes as fn(f32) -> [u8; 4]), (">f4", f32::to_be_bytes)]
        {
            let file = |scale: f32| {
                npy(
                    descr,
                    fortran_order,
                    "(2, 3)",
                    &stored.map(|n| bytes(n as f32 * scale)).concat(),
                )
            };
            folder.write("in/x.npy", file(1.0)).write("in/w.npy", file(10.0));
            folder.succeeds("run a.tuck --inputs in --outputs out");
            assert_eq!(
                elements(&folder, "out/y.npy"),
                [11.0, 22.0, 33.0, 44.0, 55.0, 66.0],
                "{descr} {fortran_order}"
            );
        }
    }
}

#[test]
fn odd_names_stay_inside_their_folders() {
    let folder = Folder::with(
        "graph main(`a/b`: f32[1]) {\n  `../up` = neg(`a/b`)\n  `é 名` = abs(`a/b`)\n  return \
         `../up`, `é 名`\n}\n",
    );
    folder
        .write("in/a%2Fb.npy", floats("(1,)", &[2.0]))
        .succeeds("run a.tuck --inputs in --outputs out");
    assert_eq!(folder.list("."), ["a.tuck", "in", "out"]);
    assert_eq!(folder.list("out"), ["..%2Fup.npy", "é 名.npy"]);
    assert_eq!(elements(&folder, "out/..%2Fup.npy"), [-2.0]);
}

#[test]
fn run_binds_dimensions_and_copies_the_inputs_in_for_each_repeat() {
    let folder = Folder::with("");
    folder
        .write("a.onnx", onnx::scaling("batch", [2.0, 3.0]))
        .write("in/x.npy", floats("(2, 2)", &[1.0, 2.0, 3.0, 4.0]));
    let output = folder.succeeds("run a.onnx --inputs in --outputs out --repeat 3 --json");
    assert!(serde_json::from_str::<serde_json::Value>(&output).unwrap()["median_ms"].is_number());
    assert_eq!(elements(&folder, "out/y.npy"), [2.0, 6.0, 6.0, 12.0]);
}

#[test]
fn a_profile_gives_the_work_of_each_step_at_the_sizes_of_the_run() {
    let folder = Folder::with(
        "dim n: 1..64\ngraph main(x: f32[n, 2], w: f32[2, 3]) {\n  y = matmul(x, w)\n  return y\n}\n",
    );
    folder
        .write("in/x.npy", floats("(4, 2)", &[1.0; 8]))
        .write("in/w.npy", floats("(2, 3)", &[1.0; 6]));
    let run = "run a.tuck --inputs in --outputs out --repeat 3";

    let json = folder.succeeds(&format!("{run} --profile --json"));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let [step] = &json["steps"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!([&step["name"], &step["op"], &step["type"]], ["y", "matmul", "f32[4, 3]"]);
    assert_eq!([&step["flops"], &step["bytes"]], [2 * 4 * 2 * 3, 4 * (8 + 6 + 12)]);
    assert!(step["median_ms"].is_number());

    let tables = folder.succeeds(&format!("{run} --profile"));
    assert_eq!(tables.matches("48 FLOP").count(), 3, "the step, its op and the total: {tables}");
    assert!(!folder.succeeds(&format!("{run} --json")).contains("steps"));
}

#[test]
fn an_emitted_program_is_a_model_that_compiles_to_itself() {
    let folder = Folder::with(NEGATION);
    assert_eq!(folder.succeeds("compile a.tuck --emit program -o b.tuck"), "");
    assert_eq!(folder.succeeds("compile b.tuck --emit program").as_bytes(), folder.read("b.tuck"));
    folder.succeeds("verify b.tuck");
}

/// As an i32, the 5 would be rounded twice, to 3 and then to 2.
#[test]
fn an_op_that_means_something_else_in_32_bits_is_not_narrowed() {
    let folder = Folder::with(
        "graph main(x: i8[1]) {
  y = rescale(cast(x, to=i64), i32[1] {1073741824}, i8[1] {-1})
  return y
}",
    );
    folder.write("in/x.npy", npy("|i1", "False", "(1,)", &[5]));
    folder.succeeds("run a.tuck --target microcontroller --inputs in --outputs out");
    let file = folder.read("out/y.npy");
    assert_eq!(npyz::NpyFile::new(&file[..]).unwrap().into_vec::<i32>().unwrap(), [1]);
}

#[test]
fn a_target_that_narrows_integers_still_reads_and_writes_wide_ones() {
    let folder = Folder::with("graph main(x: i64[2]) {\n  y = mul(x, -3)\n  return y\n}\n");
    let wide =
        |values: [i64; 2]| npy("<i8", "False", "(2,)", &values.map(i64::to_le_bytes).concat());
    let run = "run a.tuck --target microcontroller --inputs in --outputs out";
    folder.write("in/x.npy", wide([7, -700_000_000])).succeeds(run);
    let written =
        npyz::NpyFile::new(&folder.read("out/y.npy")[..]).unwrap().into_vec::<i64>().unwrap();
    assert_eq!(written, [-21, 2_100_000_000]);

    // Nothing bounds `x`, so it and its product stay in 64 bits.
    folder.write("in/x.npy", wide([1 << 30, 1 << 40])).succeeds(run);
    let written =
        npyz::NpyFile::new(&folder.read("out/y.npy")[..]).unwrap().into_vec::<i64>().unwrap();
    assert_eq!(written, [-3 << 30, -3 << 40]);
    folder.succeeds("verify a.tuck --target microcontroller --inputs in");

    // An index must lie within its axis, so it is held in 32 bits.
    let lookup = "graph main(x: i64[2]) {\n  y = gather(f32[3] {1, 2, 3}, x)\n  return y\n}\n";
    folder
        .write("a.tuck", lookup)
        .refuses(run, &["`x` holds 1099511627776", "no index of its axis"]);
}

#[test]
fn the_binary_describes_itself_in_plain_text_to_a_pipe() {
    let folder = Folder::with("graph main(");
    assert_eq!(folder.succeeds("--version"), concat!("tuck ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(folder.succeeds("completions bash").contains("--const-weights"));
    let texts = [folder.succeeds("compile --help"), folder.tuck("compile a.tuck", 1).concat()];
    assert!(texts[0].contains("Examples:\n  # ") && !texts.concat().contains('\x1b'));
}
