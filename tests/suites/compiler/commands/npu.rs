//! The back end of `examples/npu`.

use std::process::Command;

use serde_json::Value as Json;

/// What a command prints, when it is run at the root of the repository.
fn succeeds(arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
    command.args(arguments.split(' ')).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
fn its_rules_are_sound_and_its_snapshots_hold() {
    assert!(succeeds("test examples/npu").contains("3 ok"));
}

#[test]
fn its_c_agrees_with_the_bodies() {
    assert!(succeeds("verify examples/npu/tests/block.tuck --c").contains("verified"));
}

#[test]
fn a_real_model_is_converted_once_and_runs_in_the_sram() {
    for model in ["resnet18", "mobilenet_v2"] {
        let json = succeeds(&format!("compile examples/npu/tests/{model}.tuck --emit json"));
        let plan: Json = serde_json::from_str(&json).unwrap();
        let steps = plan["steps"].as_array().unwrap();
        let conversions = steps.iter().filter(|step| step["op"] == "transpose");
        assert_eq!(conversions.count(), 1, "{model}");

        let is_kernel = |step: &&Json| step["op"].as_str().unwrap().starts_with("npu_");
        let kernels: Vec<&Json> = steps.iter().filter(is_kernel).collect();
        assert!(kernels.len() >= 29, "{model}");
        for step in kernels {
            assert_eq!(step["reads"][0]["memory"], "sram", "{step}");
            assert_eq!(step["writes"]["memory"], "sram", "{step}");
        }
    }
}
