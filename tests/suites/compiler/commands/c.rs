//! `compile --emit c`: the files, and what a C program does with them.

use std::process::Command;

use super::{Folder, NEGATION, floats};
use crate::c::built::{cc, compile_strictly};

impl Folder {
    /// Links `main.c` with some emitted files, and gives what it prints.
    fn link_and_run(&self, main: &str, files: &[&str]) -> String {
        self.write("main.c", main);
        for file in files {
            compile_strictly(self.root(), file);
        }
        cc(self.root(), files.iter().copied().chain(["main.c", "-lm", "-o", "main"]));
        let output = Command::new(self.path("main")).output().unwrap();
        assert!(output.status.success(), "{}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }
}

const SCALED: &str = "graph main(x: f32[2], w: weight f32[2]) {\n  y = mul(x, w)\n  return y\n}\n";

#[test]
fn two_models_link_into_one_program_whatever_their_values_are_called() {
    let folder = Folder::with(SCALED);
    folder.write("w/w.npy", floats("(2,)", &[2.0, -3.0]));
    folder.write(
        "b.tuck",
        "graph main(`a */ b`: f32[2], `A.B`: f32[2]) {\n  \
         `??/` = sub(`a */ b`, `A.B`)\n  return `??/`\n}\n",
    );
    folder.succeeds("compile a.tuck --emit c -o c --weights w --const-weights");
    folder.succeeds("compile b.tuck --emit c -o c --name other");
    assert_eq!(
        folder.list("c"),
        [
            "model.c",
            "model.h",
            "model.weights",
            "model.weights.c",
            "other.c",
            "other.h",
            "other.weights"
        ]
    );
    let main = r#"#include <stdio.h>
        #include "c/model.h"
        #include "c/other.h"
        int main(void) {
            static float a[MODEL_ARENA_BYTES / 4] __attribute__((aligned(64))), b[OTHER_ARENA_BYTES / 4] __attribute__((aligned(64)));
            a[MODEL_INPUT_X_OFFSET / 4 + 1] = 5;
            if (model_run(a, model_weights)) return 1;
            b[OTHER_INPUT_A_B_OFFSET / 4] = a[MODEL_OUTPUT_Y_OFFSET / 4 + 1];
            b[OTHER_INPUT_A_B_2_OFFSET / 4] = 1;
            if (other_run(b, NULL)) return 1;
            printf("%g", b[OTHER_OUTPUT_UNNAMED_OFFSET / 4]);
        }"#;
    assert_eq!(folder.link_and_run(main, &["c/model.c", "c/model.weights.c", "c/other.c"]), "-16");

    folder.succeeds("compile b.tuck --emit c -o c");
    let stale = Command::new("cc")
        .args(["-c", "c/model.weights.c"])
        .current_dir(folder.root())
        .output()
        .unwrap();
    assert!(String::from_utf8(stale.stderr).unwrap().contains("from an earlier compile"));
}

#[test]
fn an_opaque_op_calls_its_hook_with_strides_and_attributes() {
    let folder = Folder::with(
        "graph main(x: f32[2, 3]) {\n  \
         y = shift(transpose(x), by=0.5, note=\"a*/\")\n  return y\n}\n",
    );
    folder.write("p.yaml", "ops: [./shift.yaml]\npasses: [inplace, schedule, lower, pack]\n");
    folder.write(
        "shift.yaml",
        "op: shift\ndoc: Adds.\ninputs: [x]\n\
        attributes:\n  by: { type: float, doc: How much. }\n  note: { type: text, doc: Any. }\n\
        results: [{ dtype: dtype(x), shape: shape(x) }]\n",
    );
    folder.succeeds("compile a.tuck --pipeline p.yaml --emit c -o .");
    let main = r#"#include <stdio.h>
        #include "model.h"
        static int failure;
        int model_op_shift(void *arena, const model_call *call) {
            const model_tensor *x = call->operands;
            printf("%d %d %s=%g %s; ", (int)x->shape[0], (int)x->strides[0], call->attributes[0].name, call->attributes[0].numbers[0], call->attributes[1].text);
            return failure++;
        }
        int main(void) {
            static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));
            return model_run(arena, NULL) != MODEL_OK || model_run(arena, NULL) != MODEL_HOOK_FAILED;
        }"#;
    assert_eq!(folder.link_and_run(main, &["model.c"]), "3 1 by=0.5 a*/; ".repeat(2));
}

#[test]
fn a_program_without_values_gives_its_code_and_no_stale_weights() {
    let folder = Folder::with(SCALED);
    folder.write("c/model.weights", "from an earlier compile");
    let [_, said] = folder.tuck("compile a.tuck --emit c -o c", 0);
    assert!(said.contains("`w` has no values, so only the code is written"), "{said}");
    assert_eq!(folder.list("c"), ["model.c", "model.h"]);
}

#[test]
fn what_c_cannot_do_is_refused_and_leaves_no_file() {
    let folder = Folder::with(SCALED);
    folder.write("n.tuck", NEGATION).write("w/w.npy", floats("(2,)", &[1.0, 2.0]));
    folder.refuses(
        "compile a.tuck --emit c -o c --const-weights",
        &["`w` has no values", "--weights DIR"],
    );
    folder.refuses("compile n.tuck --emit c -o c --pipeline tiled", &["tiles", "--target cpu"]);
    folder.refuses(
        "compile a.tuck --emit c -o c --weights w --pipeline train --const-weights",
        &["updates them"],
    );
    folder.refuses("compile n.tuck -o n.tuck", &["which this command reads"]);
    for usage in [
        "--emit c",
        "--emit c -o c --name 9",
        "--emit c -o c --name math",
        "--emit c -o c --watch",
        "--name x",
    ] {
        folder.tuck(&format!("compile n.tuck {usage}"), 2);
    }
    assert!(folder.list("c").is_empty());
}
