//! `tuck explain`, and the IR between passes.

use crate::{Folder, says};

#[test]
fn the_peak_says_what_is_alive_and_which_variant_was_refused() {
    let text = Folder::with(&[]).output("explain m.tuck");
    says(
        &text,
        &[
            "The peak is 6.25 KiB, at step 3 of 4: `q`",
            "`x`",
            "an input; needed until `y` (step 4)",
        ],
    );
    says(
        &text,
        &["`s`: f32[8, 64]", "this step reads it", "`q`: f32[8, 8]", "this step writes it"],
    );
    says(
        &text,
        &[
            "`s` is not written over `a`",
            "m.tuck:7:3",
            "the write",
            "q = mul",
            "the read that forbids it",
        ],
    );
}

#[test]
fn a_tensor_says_where_it_lives_and_why() {
    let folder =
        Folder::with(&[("r.tuck", "graph main(x: f32[4]) {\n  y = relu(x)\n  return y\n}")]);
    says(
        &folder.output("explain r.tuck y"),
        &["in place, over `x`", "bytes 0 to 16", "`x`, in the same buffer"],
    );
    says(
        &folder.output("explain r.tuck y --pipeline reference"),
        &["no `inplace` pass", "shared with  nothing"],
    );
    says(
        &folder.output("explain m.tuck s"),
        &["not in place", "the write", "the read that forbids it"],
    );
    says(
        &folder.output("explain m.tuck t"),
        &["a view of `a`", "strides [1, 64]", "from `a` (step 1) to `q` (step 3)"],
    );
    says(&folder.output("explain m.tuck w"), &["outside the arena"]);
}

#[test]
fn a_value_that_is_not_in_place_says_what_stands_in_the_way() {
    let model = "\
graph main(x: f32[2, 4], w: f32[4, 4]) {
  square = matmul(x, w)
  narrow = reduce_max(square, axes=[0])
  return narrow
}";
    let folder = Folder::with(&[("r.tuck", model)]);
    says(&folder.output("explain r.tuck square"), &["matmul can't write exactly over an operand"]);
    says(&folder.output("explain r.tuck narrow"), &["no operand has the same number and width"]);
}

#[test]
fn long_names_are_shortened_in_text_but_not_in_json() {
    let [first, second] = [1, 2].map(|layer| format!("layer{layer}_{}_out", "inner_".repeat(50)));
    let model = format!(
        "graph main(x: f32[4, 4]) {{
           {first} = matmul(x, x)
           {second} = matmul({first}, x)
           return {second}
         }}"
    );
    let folder = Folder::with(&[("r.tuck", model.as_str())]);
    let short = |layer| format!("layer{layer}_inner_inner_i…ner_inner_inner__out");

    for command in ["explain r.tuck", "compile r.tuck"] {
        let text = folder.output(command);
        says(&text, &[&short(1), &short(2)]);
        assert!(text.lines().all(|line| line.chars().count() < 160), "{text}");
    }
    says(&folder.output(&format!("explain r.tuck {}", short(1))), &[&first, &short(2)]);
    says(&folder.output("compile r.tuck --emit json"), &[&first, &second]);
}

#[test]
fn a_name_is_followed_through_the_passes() {
    let folder = Folder::with(&[]);
    says(
        &folder.output("explain m.tuck h"),
        &["`h` is now part of `a`", "fused into `a` (matmul+relu)"],
    );
    says(&folder.output("explain m.tuck three"), &["folded to a constant"]);
    says(&folder.output("explain m.tuck unused"), &["is not in the program", "dropped"]);
    says(
        &folder.refusal("explain m.tuck thre"),
        &["no value called `thre`", "did you mean `three`?"],
    );
}

#[test]
fn the_pieces_of_a_value_are_summarised() {
    let halves = "\
graph main(x: f32[4, 2]) {
  top = cut(x, axis=0, start=0, end=3)
  bottom = cut(x, axis=0, start=3, end=4)
  whole h(x: f32[4, 2]) = exp(x)
  h~0: f32[3, 2] = piece h[0:3, 0:2](top)
  h~1: f32[1, 2] = piece h[3:4, 0:2](bottom)
  whole y(h: f32[4, 2]) = neg(h)
  y~0: f32[3, 2] = piece y[0:3, 0:2](h~0)
  y~1: f32[1, 2] = piece y[3:4, 0:2](h~1)
  all = join(y~0, y~1, axis=0)
  return all
}";
    let text = Folder::with(&[("h.tuck", halves)]).output("explain h.tuck h --pipeline reference");
    says(
        &text,
        &[
            "`h` is computed in pieces",
            "2 of exp, from `h~0`",
            "to `h~1`",
            "the largest is f32[3, 2], 24 B",
        ],
    );
}

#[test]
fn rules_that_won_and_lost_are_named() {
    let rules = "\
passes:
  - mine:
      engine: rewrite
      rules:
        - { name: sub-neg, match: 'sub(a, neg(b))', to: 'add(a, b)' }
        - { name: longer, match: 'sub(a, b)', to: 'neg(neg(sub(a, b)))' }
  - lower
";
    let model = "graph main(a: f32[4], b: f32[4]) {\n  n = neg(b)\n  y = sub(a, n)\n  return y\n}";
    let text = Folder::with(&[("p.yaml", rules), ("r.tuck", model)])
        .output("explain r.tuck y --pipeline p.yaml");
    says(
        &text,
        &["becomes add, by the rule `sub-neg`", "p.yaml:5:19", "`longer` matched `y`, but lost"],
    );
}

#[test]
fn a_missed_budget_is_explained_too() {
    let (text, warning) = Folder::with(&[]).run(0, "explain m.tuck --budget 5KiB");
    says(&text, &["The peak is"]);
    says(&warning, &["the budget of 5.00 KiB can't be met"]);
}

#[test]
fn the_ir_prints_after_any_pass_and_as_a_diff() {
    let folder = Folder::with(&[]);
    says(&folder.output("compile m.tuck --emit ir --after 0"), &["graph main", "exp(x)"]);
    says(&folder.output("compile m.tuck --after inplace"), &["plan main"]);
    assert_eq!(
        folder.output("compile m.tuck --after pack"),
        folder.output("compile m.tuck --emit program")
    );
    says(
        &folder.output("compile m.tuck --after fuse --diff"),
        &["+++ after fuse", "\n-  h", "\n+  a", "fused"],
    );
    says(&folder.refusal("compile m.tuck --after fuze"), &["did you mean `fuse`?"]);
    says(&folder.run(2, "compile m.tuck --emit json --diff").1, &["--emit ir"]);
}

#[test]
fn each_pass_shows_its_effect_on_the_peak() {
    let model = "graph main(x: f32[256]) {\n  y = relu(x)\n  return y\n}";
    let text = Folder::with(&[("r.tuck", model)]).output("compile r.tuck --emit passes");
    says(
        &text,
        &[
            "(read)",
            " ms",
            "2.00 KiB\n",
            "inplace",
            "plan",
            "1.00 KiB  -1.00 KiB\n",
            "pack",
            "program",
        ],
    );
}

#[test]
fn a_search_that_is_cut_short_has_a_line_in_the_summary_and_in_explain() {
    // Every layer is at the peak, until a rule moves its relu before its expand.
    let layer = |n: usize| {
        let wide = format!("relu(expand(x{n}, shape=[8, 64, 64]))");
        format!("x{} = reduce_sum({wide}, axes=[0], keepdims=false)\n", n + 1)
    };
    let layers: String = (0..12).map(layer).collect();
    let folder = Folder::with(&[
        ("wide.tuck", &format!("graph main(x0: f32[64, 64]) {{\n{layers}return x12\n}}")),
        ("p.yaml", "passes: [inplace, schedule, lower, pack]"),
    ]);
    for command in ["compile", "explain"] {
        let command = format!("{command} wide.tuck --pipeline p.yaml");
        let lines_of = |command: &str| -> Vec<String> {
            let text = folder.output(command);
            text.lines().filter(|line| line.contains("ut short")).map(String::from).collect()
        };
        assert_eq!(lines_of(&command), [""; 0]);
        let lines = lines_of(&format!("{command} --set inplace.effort=1"));
        assert!(lines.len() == 1 && lines[0].contains("raise `inplace.effort`"), "{lines:?}");
    }
}
