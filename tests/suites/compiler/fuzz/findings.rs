//! One small case of each kind of fault that damage has shown.

use crate::commands::folder::Folder;

const PROGRAM: &str = "program main(x: f32[16]) {
  buffer x at 0 { 0:64 live start to a }
  buffer a at 64 { 0:64 live a to y }
  buffer y at 0 { 0:64 live y to end }
  a: f32[16] = relu(x)
  y: f32[16] = exp(a)
  return y
}";

#[test]
fn a_written_lifetime_that_misses_a_use() {
    Folder::with(PROGRAM).succeeds("verify a.tuck");
    for (right, wrong, cause) in [
        ("start to a", "a to a", "`x` is written to bytes that are in no living member"),
        (
            "0:64 live a",
            "0:8 live a to y, 16:64 live a",
            "`a` is written to bytes that are in no living member",
        ),
        ("a to y", "y to y", "`a` is written to bytes that are in no living member"),
        ("a to y", "a to a", "ends at `a`, but its bytes are in use"),
        ("y to end", "y to y", "ends at `y`, but its bytes are in use"),
        ("start to a", "start to y", "ends at `y`, but its bytes are in use"),
    ] {
        Folder::with(&PROGRAM.replace(right, wrong)).refuses("compile a.tuck", &[cause]);
    }
}

#[test]
fn a_resize_whose_table_in_c_would_fill_the_memory() {
    let folder =
        Folder::with("graph main(x: f32[2]) {\n  y = resize(x, sizes=[2147483648])\n  return y\n}");
    folder.refuses("compile a.tuck --emit c -o out", &["2147483648"]);
}
