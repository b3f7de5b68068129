//! Targets that bring a back end, and extend one another.

use super::{BULGE, CONVS, ops, plan, steps, with_board};

#[test]
fn a_target_selects_its_kernels_under_every_kind_of_pipeline() {
    let folder = with_board(CONVS);
    for pipeline in ["default", "reference", "smallest", "offload", "tiled"] {
        let options = format!("--target board.yaml --pipeline {pipeline}");
        let plan = plan(&folder, &options);
        assert!(ops(&plan).contains(&"board_conv") && !ops(&plan).contains(&"conv"), "{pipeline}");
        folder.succeeds(&format!("verify a.tuck {options} --c"));
    }
}

#[test]
fn padded_tensors_lie_on_the_tiles_of_their_device() {
    let folder = with_board(
        "graph main(x: f32[1, 8, 8, 3] on device 1, w: weight f32[6, 1, 1, 3] on device 1) {
  a = board_conv(x, w, lanes=4) on device 1
  y = tanh(a) on device 1
  return y
}",
    );
    folder.write("tiles.yaml", "extends: ./board.yaml\ndevices: 2\ntiles: 2\n");
    folder.succeeds("verify a.tuck --target tiles.yaml");
    let plan = plan(&folder, "--target tiles.yaml");
    assert_eq!(plan["tile_bytes"].as_array().unwrap()[..2], [0, 0]);
}

#[test]
fn checking_a_target_tests_its_rules() {
    let target = "extends: cpu
ops: [{ op: flip, inputs: [x], body: neg(x), kernel: { cost: 0.5 } }]
rules: [{ name: use-flip, match: neg(x), to: flip(x) }]
";
    let folder = with_board(CONVS);
    folder.write("chip.yaml", target);
    let report = folder.succeeds("check chip.yaml");
    assert!(report.contains("a valid target; 1 op checked; 1 rule held"), "{report}");
    folder.write("chip.yaml", target.replace("body: neg(x)", "body: abs(x)"));
    folder.refuses("check chip.yaml", &["use-flip"]);
}

#[test]
fn a_target_overrides_the_ops_and_figures_of_the_one_that_it_extends() {
    let folder = with_board("graph main(x: f32[3, 5]) {\n  y = board_softmax(x)\n  return y\n}");
    folder.write("base.yaml", "extends: ./board.yaml\ncosts: { step: 7, byte: 2 }\n");
    folder.write(
        "chips/new.yaml",
        "extends: ../base.yaml
costs: { byte: 3 }
ops:
  - { op: board_softmax, inputs: [x], body: softmax(x), kernel: { formats: { out: { pad_to: [1, 8] } } } }
edits: [{ override: fit, with: { max_pieces: 4 } }]
",
    );
    let plan = plan(&folder, "--target chips/new.yaml");
    assert_eq!(steps(&plan)[0]["writes"]["strides"][0], 8);

    let shown = folder.succeeds("show target chips/new.yaml");
    for line in ["alignment: 8", "step: 7", "byte: 3", "name: board-conv"] {
        assert!(shown.contains(line), "{line} is not in:\n{shown}");
    }
    folder.write("shown.yaml", shown);
    assert_eq!(super::plan(&folder, "--target shown.yaml")["steps"], plan["steps"]);
}

#[test]
fn a_cycle_of_targets_and_an_edit_of_no_pass_are_refused() {
    let folder = with_board(CONVS);
    folder.write("a.yaml", "extends: ./b.yaml\n").write("b.yaml", "extends: ./a.yaml\n");
    folder.refuses("compile a.tuck --target a.yaml", &["include one another"]);
    folder.write("c.yaml", "alignment: 8\nedits: [{ remove: fues }]\n");
    folder.refuses("compile a.tuck --target c.yaml", &["no pass called `fues`"]);
}

#[test]
fn fit_prices_steps_with_the_targets_costs() {
    let folder = with_board(BULGE);
    let count = |costs: &str| {
        folder.write("priced.yaml", format!("extends: ./board.yaml\ncosts: {costs}\n"));
        steps(&plan(&folder, "--target priced.yaml --pipeline smallest")).len()
    };
    assert!(count("{ step: 10, least_run: 0 }") > count("{ step: 1.0e+12, least_run: 0 }"));
}
