//! What lets emitted C drop into a firmware project: a small stack, a hook after each step, a section
//! for the weights, and a build that follows the model.

use std::process::Command;

use serde_json::Value as Json;

use super::Folder;
use crate::c::built::cc;

const SMALL_STACK: &str = "alignment: 8\nstack: 1KiB\n";

/// Every kind of product, with attention and another chain.
const PRODUCTS: &str = "
graph main(
  image: f32[1, 6, 11, 9], filters: f32[10, 3, 3, 2], up: f32[6, 5, 2, 2],
  a: f32[2, 7, 33], b: f32[33, 19], v: f32[33],
  p: u8[5, 21], q: i8[21, 3],
  queries: f32[2, 70, 8], keys: f32[2, 8, 70], values: f32[2, 70, 8],
) {
  convolved = relu(conv(image, filters, group=2, strides=[2, 1], pads=[1, 0, 1, 1]))
  enlarged = conv_transpose(image, up, strides=[2, 2])
  product = matmul(a, b)
  by_vector = matmul(a, v)
  of_vector = matmul(v, b)
  exact = matmul(p, q, zero_points=[3, -1, 0, 7])
  attended = matmul(softmax(matmul(queries, keys)), values)
  return convolved, enlarged, product, by_vector, of_vector, exact, attended
}";

const LAYERS: &str = "
graph main(x: f32[64, 64]) {
  h = matmul(x, x)
  y = matmul(h, h)
  return y
}";

fn report(folder: &Folder, options: &str) -> Json {
    serde_json::from_str(&folder.succeeds(&format!("compile a.tuck {options} --emit json")))
        .unwrap()
}

/// Builds `main.c` with the emitted C, and gives what it prints.
fn run_main(folder: &Folder, main: &str, flags: &str) -> String {
    folder.write("main.c", main);
    let files = "main.c model.c model.weights.c -lm -o main";
    cc(folder.root(), flags.split(' ').chain(files.split(' ')));
    let output = Command::new(folder.path("main")).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn products_are_right_with_little_stack_and_stay_within_it() {
    let folder = Folder::with(PRODUCTS);
    folder.write("chip.yaml", SMALL_STACK);
    assert!(folder.succeeds("verify a.tuck --target chip.yaml --c").contains("in C:"));

    folder.succeeds("compile a.tuck --target chip.yaml --emit c -o .");
    cc(folder.root(), ["-O2", "-Wall", "-Wextra", "-Wstack-usage=768", "-Werror", "-c", "model.c"]);
}

#[test]
fn a_target_with_a_stack_is_summed_up_as_firmware() {
    let folder = Folder::with(LAYERS);
    folder.write("chip.yaml", SMALL_STACK);
    let summary = folder.succeeds("compile a.tuck --target chip.yaml");
    assert!(summary.contains("  RAM ") && summary.contains("  flash "), "{summary}");
    assert!(!summary.contains("workspace"), "{summary}");

    let report = report(&folder, "--target chip.yaml");
    assert_eq!(report["firmware"]["ram_bytes"], report["arena_bytes"].as_u64().unwrap() + 1024);
}

#[test]
fn a_targets_memory_is_a_limit_and_no_aim() {
    let folder = Folder::with(
        "graph main(x: f32[256, 8], up: weight f32[8, 256], down: weight f32[256, 8]) {
           y = matmul(softmax(tanh(matmul(x, up))), down)
           return y
         }",
    );
    folder.write("roomy.yaml", "memory: 1MiB\n");
    let arena = |options: &str| report(&folder, options)["arena_bytes"].as_u64().unwrap();
    let unsplit = "--pipeline smallest --set inplace.chains=false --budget 1MiB";
    assert_eq!(arena("--pipeline smallest --target roomy.yaml"), arena("--pipeline smallest"));
    assert!(arena("--pipeline smallest --target roomy.yaml") < arena(unsplit));
}

#[test]
fn the_step_hook_is_told_each_step_and_can_stop_the_run() {
    let folder = Folder::with(LAYERS);
    folder.succeeds("compile a.tuck --emit c --const-weights --step-hook -o .");
    let main = r#"
#include <stdio.h>
#include "model.h"
static unsigned char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));
static int status;
int model_after_step(void *given, const char *name) { printf("%s ", name); return status || given != arena; }
int main(void) {
    printf("%d\n", model_run(arena, model_weights) == MODEL_OK);
    status = 1;
    printf("%d\n", model_run(arena, model_weights) == MODEL_HOOK_FAILED);
}"#;
    assert_eq!(run_main(&folder, main, "-Wall -Werror"), "h y 1\nh 1\n");
}

#[test]
fn bytes_that_change_their_type_survive_link_time_optimisation() {
    let folder = Folder::with(
        "graph main(x: f32[4]) {
           whole = cum_sum(cast(x, to=i32), axis=0)
           y = cum_sum(cast(whole, to=f32), axis=0)
           return y
         }",
    );
    folder.succeeds("compile a.tuck --emit c --const-weights -o .");
    let main = r#"
#include <stdio.h>
#include "model.h"
static unsigned char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));
int main(void) {
    float *x = (void *)(arena + MODEL_INPUT_X_OFFSET), *y = (void *)(arena + MODEL_OUTPUT_Y_OFFSET);
    for (int at = 0; at < 4; at++) x[at] = at + 1.5f;
    model_run(arena, model_weights);
    printf("%g %g", y[1], y[3]);
}"#;
    assert_eq!(run_main(&folder, main, "-O3 -flto -fstrict-aliasing"), "4 20");
}

#[test]
#[cfg(target_os = "linux")]
fn the_weights_go_in_the_section_that_a_macro_names() {
    let folder = Folder::with(LAYERS);
    folder.succeeds("compile a.tuck --emit c --const-weights -o .");
    cc(folder.root(), ["-DMODEL_WEIGHTS_SECTION=\".qspi\"", "-S", "model.weights.c"]);
    assert!(String::from_utf8(folder.read("model.weights.s")).unwrap().contains(".qspi"));
}

#[test]
fn a_depfile_lists_all_that_was_read() {
    let folder = Folder::with(LAYERS);
    folder.write("chip.yaml", "extends: './base #1.yaml'\n").write("base #1.yaml", SMALL_STACK);
    folder.succeeds("compile a.tuck --target chip.yaml --emit c -o out --depfile out/model.d");
    let rule = String::from_utf8(folder.read("out/model.d")).unwrap();
    let (product, sources) = rule.split_once(": ").unwrap();
    assert!(product.ends_with("/out/model.h"), "{rule}");
    for source in ["/a.tuck", "/chip.yaml", r"/base\ \#1.yaml"] {
        assert!(sources.contains(source), "{rule}");
    }
}
