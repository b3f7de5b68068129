//! The kernels of the Cortex-M targets, against the pipeline `reference`.
//!
//! Their portable C runs on this machine. Their assembly runs on the benchmark's emulated boards,
//! which need `arm-none-eabi-gcc` with newlib, and `qemu-system-arm`.

mod halves;
mod layers;
mod words;

use std::process::Command;

use serde_json::Value as Json;

use self::layers::{Layer, Model};
use super::{Folder, npy};

const RUN_ON_BOARD: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/benchmarks/firmware/board/run.sh");
const BOARDS: [&str; 5] = ["m0", "m3", "m4", "m7", "m55"];

/// Layers of every kind, each with an input of its own.
fn separate_layers(seed: u64) -> Model {
    use Layer::*;
    let mut model = Model::new(seed);
    let convs = [Conv, Pointwise, Depthwise, Depthwise].repeat(5);
    let others = [Multiplied, Dense, Add, MaxPool, AveragePool, Mean, Sum].repeat(2);
    for layer in [convs, others].concat() {
        let x = model.odd_input();
        let y = model.layer(layer, &x);
        model.outputs.push(y.name);
    }
    model
}

/// A series of layers, whose results overlap their operands, and which `smallest` can split.
fn series(seed: u64) -> Model {
    use Layer::*;
    let mut model = Model::new(seed);
    let mut x = model.input([1, 41, 29, 3]);
    for layer in [Pointwise, Conv, Pointwise, Depthwise, Pointwise, Depthwise, MaxPool] {
        x = model.layer(layer, &x);
    }
    model.outputs.push(x.name);
    model
}

/// A model with seeded inputs, and the bytes of its outputs.
struct Case {
    folder: Folder,
    expected: Vec<u8>,
}

impl Case {
    fn of(model: &Model) -> Self {
        let folder = Folder::with(&model.text());
        let mut rng = fastrand::Rng::with_seed(1);
        let mut record = Vec::new();
        for input in &model.inputs {
            let bytes: Vec<_> =
                (0..input.shape.iter().product()).map(|_: usize| rng.u8(..)).collect();
            let shape = format!("({})", input.shape.map(|extent| extent.to_string()).join(", "));
            folder.write(&format!("in/{}.npy", input.name), npy("|i1", "False", &shape, &bytes));
            record.extend(bytes);
        }
        folder.write("in.bin", record);

        folder.succeeds("run a.tuck --pipeline reference --inputs in --outputs out");
        let mut expected = Vec::new();
        for name in &model.outputs {
            let file = folder.read(&format!("out/{name}.npy"));
            let elements: Vec<i8> = npyz::NpyFile::new(&file[..]).unwrap().into_vec().unwrap();
            expected.extend(elements.into_iter().map(i8::cast_unsigned));
        }
        Self { folder, expected }
    }

    fn plan(&self, options: &str) -> Json {
        let text = self.folder.succeeds(&format!("compile a.tuck {options} --emit json"));
        serde_json::from_str(&text).unwrap()
    }

    /// Requires a build with no warning, and the expected bytes. It gives the run's instructions.
    #[track_caller]
    fn run_on(&self, board: &str, pipeline: &str, flags: &str) -> f64 {
        let options = format!("--target cortex_{board} --pipeline {pipeline}");
        self.folder.succeeds(&format!("compile a.tuck {options} --emit c --const-weights -o c"));
        let output = Command::new("sh")
            .args([RUN_ON_BOARD, "c", board, "in.bin", "out.bin"])
            .env("CFLAGS", format!("{flags} -Wall -Wextra -pedantic -Werror"))
            .env("BUILD", self.folder.path("build"))
            .current_dir(self.folder.root())
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{options} {flags}:\n{printed}");
        assert!(self.folder.read("out.bin") == self.expected, "{options} {flags}: other bytes");
        instructions_in(&printed)
    }

    /// The code and the tables of the last run's `model.c`.
    fn code_bytes(&self) -> f64 {
        let object = self.folder.path("build/model.o");
        let output = Command::new("arm-none-eabi-size").arg(object).output().unwrap();
        let table = String::from_utf8(output.stdout).unwrap();
        table.split_whitespace().find_map(|cell| cell.parse().ok()).unwrap()
    }
}

/// The count that a board has printed.
fn instructions_in(printed: &str) -> f64 {
    let count = printed.lines().find_map(|line| line.strip_prefix("instructions="));
    count.unwrap().parse().unwrap()
}

#[test]
fn the_portable_c_of_every_helium_kernel_agrees_with_its_body() {
    let mut printed = String::new();
    for seed in 0..2 {
        let folder = Folder::with(&separate_layers(seed).text());
        printed += &folder.succeeds("verify a.tuck --target cortex_m55 --c");
    }
    for kernel in ["conv", "dense", "depthwise", "depthwise_small", "add", "pool", "mean", "sum"] {
        assert!(
            printed.contains(&format!("helium_{kernel}: its C agrees")),
            "{kernel}:\n{printed}"
        );
    }
}

#[test]
fn the_portable_c_overlaps_its_operands_in_both_orders() {
    let case = Case::of(&series(0));
    let plan = case.plan("--target cortex_m55");
    let steps = plan["steps"].as_array().unwrap();
    for is_backward in [false, true] {
        assert!(steps.iter().any(|step| step["overlap"]["backward"] == is_backward));
    }
    for pipeline in ["default", "smallest"] {
        case.folder
            .succeeds(&format!("verify a.tuck --target cortex_m55 --pipeline {pipeline} --c"));
    }
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn each_core_gives_the_references_bytes_at_odd_sizes() {
    for seed in 0..2 {
        let case = Case::of(&separate_layers(seed));
        for board in BOARDS {
            case.run_on(board, "default", "-O2");
        }
    }
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn each_core_takes_about_the_predicted_instructions_split_or_not() {
    let case = Case::of(&series(0));
    for board in BOARDS {
        for pipeline in ["default", "smallest"] {
            let measured = case.run_on(board, pipeline, "-O2");
            let plan = case.plan(&format!("--target cortex_{board} --pipeline {pipeline}"));
            let ratio = measured / plan["cost"].as_f64().unwrap();
            assert!((0.7..1.4).contains(&ratio), "{board}, {pipeline}: {ratio} of the prediction");
        }
    }
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn the_code_is_about_as_large_as_its_estimate_split_or_not() {
    let case = Case::of(&series(0));
    for board in BOARDS {
        for pipeline in ["default", "smallest"] {
            case.run_on(board, pipeline, "-O2");
            let plan = case.plan(&format!("--target cortex_{board} --pipeline {pipeline}"));
            let ratio = case.code_bytes() / plan["firmware"]["code_bytes"].as_f64().unwrap();
            assert!((0.5..1.5).contains(&ratio), "{board}, {pipeline}: {ratio} of the estimate");
        }
    }
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn the_assembly_builds_at_every_level_of_optimisation() {
    let case = Case::of(&separate_layers(2));
    for flags in ["-O0", "-Og", "-Os -fno-omit-frame-pointer", "-O3 -flto"] {
        for board in ["m3", "m4", "m55"] {
            case.run_on(board, "default", flags);
        }
    }
}

/// On the Cortex-M55, two rules offer a kernel for each conv of these NCHW images.
#[test]
fn a_residual_add_stays_in_the_layout_of_the_cheaper_kernel() {
    let folder = Folder::with(
        "graph main(x: i8[1, 16, 8, 8], w: weight i8[16, 16, 1, 1], bias: weight i32[16]) {
  m = expand(i32[1, 1, 1] {1500000000}, shape=[16, 1, 1])
  s = expand(i8[1, 1, 1] {-8}, shape=[16, 1, 1])
  a = fixed_conv(x, w, bias, m, s)
  b = fixed_conv(a, w, bias, m, s)
  c = fixed_add(a, b, a_multiplier=1073741824, a_shift=0, b_multiplier=1073741824, b_shift=0,
    multiplier=1073741824, shift=-19)
  y = fixed_conv(c, w, bias, m, s)
  return y
}",
    );
    let text = folder.succeeds("compile a.tuck --target cortex_m55 --emit json");
    let plan: Json = serde_json::from_str(&text).unwrap();
    let steps = plan["steps"].as_array().unwrap();
    let ops: Vec<_> = steps.iter().map(|step| step["op"].as_str().unwrap()).collect();
    let dense = "helium_dense";
    assert_eq!(ops[..5], ["transpose", dense, dense, "helium_add", dense]);
}
