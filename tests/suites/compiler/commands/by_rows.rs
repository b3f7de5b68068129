//! Inputs that come by rows.

use std::process::Command;

use serde_json::Value as Json;

use super::Folder;
use crate::c::built::cc;

const CAMERA: &str = "
graph main(x: f32[1, 1, 96, 64], a: weight f32[4, 1, 3, 3], b: weight f32[2, 4, 3, 3]) {
  h = relu(conv(x, a, strides=[2, 2], pads=[1, 1, 1, 1]))
  y = conv(h, b, strides=[4, 4], pads=[1, 1, 1, 1])
  return y
}";
const FRAME_BYTES: u64 = 96 * 64 * 4;
const BY_ROWS: &str = "--pipeline smallest --by-rows x";

/// It prints each request, and fails the one whose first row is past `LAST`.
const HOOK: &str = r#"
#include <stdio.h>
#include <string.h>
#include "model.h"

static unsigned char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));
static unsigned char weights[MODEL_WEIGHT_BYTES] __attribute__((aligned(64)));

int model_input_rows(void *given, int input, void *to, size_t first, size_t count)
{
    if (given != arena || input != MODEL_INPUT_X_NUMBER || first > LAST) return 1;
    memset(to, 0, count * MODEL_INPUT_X_ROW_BYTES);
    printf("%zu %zu\n", first, count);
    return 0;
}

int main(void) { return model_run(arena, weights); }
"#;

/// The status of a run of the C, and the first row and the count of each request.
fn requests(last_good_row: usize) -> (i32, Vec<(usize, usize)>) {
    let folder = Folder::with(CAMERA);
    folder.succeeds(&format!("compile a.tuck {BY_ROWS} --emit c -o ."));
    folder.write("main.c", HOOK);
    let last = format!("-DLAST={last_good_row}");
    cc(folder.root(), ["-Wall", "-Werror", &last, "main.c", "model.c", "-lm", "-o", "main"]);

    let output = Command::new(folder.path("main")).output().unwrap();
    let parse = |line: &str| {
        let (first, count) = line.split_once(' ').unwrap();
        (first.parse().unwrap(), count.parse().unwrap())
    };
    let printed = String::from_utf8(output.stdout).unwrap();
    (output.status.code().unwrap(), printed.lines().map(parse).collect())
}

#[test]
fn a_frame_is_never_whole_in_the_arena() {
    let folder = Folder::with(CAMERA);
    let report = folder.succeeds(&format!("compile a.tuck {BY_ROWS} --emit json"));
    let report: Json = serde_json::from_str(&report).unwrap();
    assert!(report["arena_bytes"].as_u64().unwrap() < FRAME_BYTES / 2, "{}", report["arena_bytes"]);
    assert_eq!(report["inputs"][0]["by_rows"], true);
    assert_eq!(report["loaded_bytes"], 0);
    assert!(folder.succeeds(&format!("compile a.tuck {BY_ROWS}")).contains("x comes in "));
}

#[test]
fn the_hook_is_asked_for_each_row_once_and_in_order() {
    let (status, requests) = requests(usize::from(u16::MAX));
    assert_eq!(status, 0);
    assert!(requests.len() > 2, "{requests:?}");
    let mut next_row = 0;
    for (first, count) in requests {
        assert!(first >= next_row && count > 0);
        next_row = first + count;
    }
    assert!((90..=96).contains(&next_row));
}

#[test]
fn a_hook_that_fails_stops_the_run() {
    const HOOK_FAILED: i32 = 2;
    let (status, requests) = requests(0);
    assert_eq!((status, requests.len()), (HOOK_FAILED, 1));
}

#[test]
fn a_lowered_program_keeps_its_input_by_rows() {
    let folder = Folder::with(CAMERA);
    let program = folder.succeeds(&format!("compile a.tuck {BY_ROWS} --emit program"));
    folder.write("lowered.tuck", &program);
    assert_eq!(folder.succeeds("compile lowered.tuck --emit program"), program);
}

#[test]
fn random_networks_give_their_values_in_the_executor_and_in_c() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let colours = random.usize(1..=3);
        let height = random.usize(40..90);
        let taps = random.usize(1..=5);
        let stride = random.usize(1..=3);
        let pad = random.usize(0..taps);
        // The second reader needs the rows at another pace than the first.
        let text = format!(
            "graph main(x: f32[1, {colours}, {height}, 48], w: weight f32[4, {colours}, {taps}, 3]) {{
               h = relu(conv(x, w, strides=[{stride}, 2], pads=[{pad}, 1, {pad}, 1]))
               y = max_pool(h, kernel_shape=[3, 4], strides=[3, 4])
               z = max_pool(x, kernel_shape=[8, 8], strides=[8, 8])
               return y, z
             }}"
        );
        let verdict = Folder::with(&text).succeeds(&format!("verify a.tuck {BY_ROWS}=2 --c"));
        assert!(verdict.contains("in C:"), "{text}\n{verdict}");
    }
}

#[test]
fn a_model_with_state_takes_its_frames_by_rows() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/firmware/motion.tflite");
    let folder = Folder::with("");
    folder.write("motion.tflite", std::fs::read(model).unwrap());
    let options = "--target cortex_m3 --pipeline smallest --by-rows frame";
    assert!(folder.succeeds(&format!("verify motion.tflite {options} --c")).contains("in C:"));
}

#[test]
fn rows_that_have_gone_by_are_refused() {
    let folder = Folder::with(
        "graph main(x: f32[8, 4]) {
           low = receive(slice(x, starts=[4], ends=[8]))
           high = receive(slice(x, starts=[0], ends=[4]))
           y = add(low, high)
           return y
         }",
    );
    folder.refuses("compile a.tuck", &["`high` asks for rows that have gone by"]);
}

#[test]
fn only_whole_rows_can_be_received_and_nothing_else_reads_the_input() {
    let graph = |body: &str| format!("graph main(x: f32[8, 4]) {{\n{body}\nreturn y\n}}");
    let columns = graph("y = receive(slice(x, starts=[0], ends=[2], axes=[1]))");
    Folder::with(&columns).refuses("compile a.tuck", &["other than whole rows"]);
    Folder::with(&graph("y = add(receive(x), x)")).refuses("compile a.tuck", &["`y`"]);
}

#[test]
fn a_wrong_input_or_axis_is_refused_by_name() {
    let folder = Folder::with(CAMERA);
    folder.refuses("compile a.tuck --pipeline smallest --by-rows z", &["no input called `z`"]);
    folder.refuses(&format!("compile a.tuck {BY_ROWS}=4"), &["no axis 4"]);
    folder.refuses("compile a.tuck --by-rows x", &["fit"]);
}
