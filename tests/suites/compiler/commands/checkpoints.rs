//! Saving into a folder that is in use, and steps of training that are hard to take or to judge.

use super::{Folder, floats};

const LAYER: &str = "graph main(x: f32[2], w: weight f32[2], b: weight f32[2]) {
  y = add(mul(x, w), b)
  return y
}";
const TRAIN: &str = "run a.tuck --pipeline train --inputs in --outputs saved --save saved";

/// The elements of a `.npy` file of f32.
pub(super) fn elements(folder: &Folder, file: &str) -> Vec<f32> {
    let bytes = folder.read(file);
    let header = usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    let element = |bytes: &[u8]| f32::from_le_bytes(bytes.try_into().unwrap());
    bytes[10 + header..].chunks(4).map(element).collect()
}

fn with_inputs(model: &str) -> Folder {
    let folder = Folder::with(model);
    for (name, elements) in
        [("x", [1.0, 2.0]), ("w", [1.0, 1.0]), ("b", [0.0, 0.0]), ("targets", [0.0, 0.0])]
    {
        folder.write(&format!("in/{name}.npy"), floats("(2,)", &elements));
    }
    folder
}

#[test]
fn a_second_save_removes_the_rest_of_the_first_and_nothing_else() {
    let folder = with_inputs(LAYER);
    folder.write("saved/notes.txt", "mine").write("saved/w.old.npy", floats("(2,)", &[7.0, 7.0]));
    folder.write(
        "own.yaml",
        "{ engine: optimiser, hyperparameters: { learning_rate: 1 },\n  \
         state: { total: 'add(total, gradient)' }, update: 'sub(weight, total)' }",
    );
    let kept = ["loss.npy", "notes.txt", "w.npy", "w.old.npy", "w.velocity.npy", "y.npy"];
    for optimiser in ["adam", "./own.yaml"] {
        folder.succeeds(&format!("{TRAIN} --set optimiser={optimiser}"));
        assert!(folder.list("saved").contains(&"b.npy".to_string()));
        folder.succeeds(&format!("{TRAIN} --set frozen=[b]"));
        assert_eq!(folder.list("saved"), kept);
    }
}

#[test]
fn state_that_a_run_passes_over_is_named_and_outputs_are_not() {
    let folder = with_inputs(LAYER);
    folder.succeeds(TRAIN);
    let [_, said] = folder.tuck("run a.tuck --inputs in --outputs out --weights saved", 0);
    assert!(!said.contains("saved/"), "{said}");
    let [_, said] = folder.tuck(&format!("{TRAIN} --set optimiser=adam --weights saved"), 0);
    assert!(said.contains("2 files of state"), "{said}");
}

#[test]
fn values_that_are_not_finite_replace_no_checkpoint() {
    let folder = with_inputs(LAYER);
    folder.succeeds(TRAIN);
    let files = || -> Vec<_> {
        folder.list("saved").iter().map(|file| folder.read(&format!("saved/{file}"))).collect()
    };
    let before = files();
    for options in ["--weights saved", "--set frozen=[b]"] {
        let diverging = format!("{TRAIN} {options} --set learning_rate=1e6 --repeat 50");
        folder.refuses(&diverging, &["is not finite", "`saved` is kept"]);
        assert_eq!(files(), before);
    }
}

#[test]
fn the_infinity_of_a_mask_is_saved_again() {
    let folder = with_inputs(&LAYER.replace("add(mul(x, w), b)", "exp(add(mul(x, w), b))"));
    folder.write("in/b.npy", floats("(2,)", &[0.0, f32::NEG_INFINITY]));
    folder.succeeds(TRAIN);
    folder.succeeds(&format!("{TRAIN} --weights saved"));
    assert_eq!(elements(&folder, "saved/b.npy")[1], f32::NEG_INFINITY);
}

#[test]
fn a_text_that_shares_its_statistics_goes_on_as_if_it_had_not_stopped() {
    let model = "graph main(x: f32[2], w: weight f32[2], b: weight f32[2]) {
  variance = identity(w)
  y = reshape(batch_normalization(reshape(x, shape=[1, 2]), w, b, b, variance), shape=[2])
  return y
}";
    let folder = with_inputs(model);
    let train = format!("{TRAIN} --set learning_rate=0.1");
    folder.succeeds(&format!("{train} --repeat 2"));
    let straight = ["y", "w", "b"].map(|name| elements(&folder, &format!("saved/{name}.npy")));
    assert!((straight[0][0] - 0.8).abs() < 1e-3 && (straight[0][1] - 1.0).abs() < 1e-3);
    folder.succeeds(&train);
    folder.succeeds("run a.tuck --inputs in --outputs out --weights saved");
    assert!((elements(&folder, "out/y.npy")[0] - 0.8).abs() < 1e-3);
    folder.succeeds(&format!("{train} --weights saved"));
    assert_eq!(
        ["y", "w", "b"].map(|name| elements(&folder, &format!("saved/{name}.npy"))),
        straight
    );
}

#[test]
fn a_short_filter_learns_from_a_long_signal() {
    const SAMPLES: usize = (1 << 20) + 1;
    let folder = Folder::with(&format!(
        "graph main(x: f32[1, 1, {SAMPLES}], w: weight f32[1, 1, 3]) {{
  y = conv(x, w, pads=[1, 1])
  return y
}}"
    ));
    let shape = format!("(1, 1, {SAMPLES})");
    let signal: Vec<f32> = (0..SAMPLES).map(|at| [1.0, -1.0][at % 2]).collect();
    folder.write("in/x.npy", floats(&shape, &signal));
    folder.write("in/targets.npy", floats(&shape, &vec![0.0; SAMPLES]));
    folder.write("in/w.npy", floats("(1, 1, 3)", &[0.0, 1.0, 0.0]));
    folder.succeeds(&format!("{TRAIN} --set learning_rate=0.1"));
    let learnt = elements(&folder, "saved/w.npy");
    assert!(learnt.iter().zip([0.2, 0.8, 0.2]).all(|(a, b)| (a - b).abs() < 1e-4), "{learnt:?}");
}

#[test]
fn a_gradient_that_cancels_without_a_product_is_verified() {
    let results = [
        "softmax(mul(x, w))",
        "layer_normalization(mul(x, w), expand(1.5, shape=[200]))",
        "sub(tanh(mul(x, w)), mul(sigmoid(mul(mul(x, w), 2.0)), 2.0))",
    ];
    let model = |result: &str| {
        format!("graph main(x: f32[9, 200], w: weight f32[200]) {{\n y = {result}\n return y\n}}")
    };
    for result in results {
        let said = Folder::with(&model(result)).succeeds("verify a.tuck --pipeline gradients");
        assert!(said.contains("1 gradient: each agrees"), "{said}");
    }
}

#[test]
fn a_wrong_gradient_is_not_excused_because_its_terms_cancel() {
    let folder = Folder::with("graph main(w: weight f32[200]) {\n  y = leak(w)\n  return y\n}");
    // The gradient is a ten-thousandth of its terms, and the rule makes it zero.
    let right = "extends: gradients
ops:
  - { op: leak, inputs: [x], body: neg(x), gradient: { x: 'sub(mul(cos(x), 1.0001), cos(x))' } }
";
    let spoiling = "edits:
  - override: simplify
    with: { rules: [{ name: wrong, match: 'mul(cos(x), c)', when: is_constant(c), to: cos(x) }] }";
    folder.write("right.yaml", right).write("wrong.yaml", [right, spoiling].concat());
    folder.succeeds("verify a.tuck --pipeline right.yaml");
    folder.refuses("verify a.tuck --pipeline wrong.yaml", &["`grad.w` differs"]);
}
