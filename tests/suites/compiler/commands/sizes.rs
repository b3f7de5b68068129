//! `run` and `verify` on programs with bounded dimensions.

use super::folder::{Folder, floats};

const ROWS: &str = "dim n: 1..5

graph main(x: f32[2, n], y: f32[n]) {
  z = add(x, y)
  return z
}
";

const CACHE: &str = "dim new: 1..2
dim past: 0..4

graph main(x: f32[2, new], old: state f32[2, past]) {
  all = concat(old, x, axis=1)
  sum = reduce_sum(all, axes=[1])
  return sum, all into old
}
";

#[test]
fn a_run_takes_its_sizes_from_the_files() {
    let folder = Folder::with(ROWS);
    folder.write("in/x.npy", floats("(2, 2)", &[1.0, 2.0, 3.0, 4.0]));
    folder.write("in/y.npy", floats("(2,)", &[10.0, 20.0]));
    let run = "run a.tuck --inputs in --outputs out";
    folder.succeeds(run);
    let z = folder.read("out/z.npy");
    assert!(String::from_utf8_lossy(&z).contains("(2, 2"));
    assert!(z.ends_with(&[11.0f32, 22.0, 13.0, 24.0].map(f32::to_le_bytes).concat()));
    folder.succeeds("verify a.tuck --inputs in");

    folder.write("in/y.npy", floats("(3,)", &[0.0; 3]));
    folder.refuses(run, &["the input `y` is 3 long", "the input `x` makes `n` 2"]);
    folder.write("in/x.npy", floats("(2, 6)", &[0.0; 12]));
    folder.refuses(run, &["the input `x` is 6 long", "from 1 to 5"]);
}

#[test]
fn a_cache_grows_with_each_run_and_from_one_command_to_the_next() {
    let folder = Folder::with(CACHE);
    folder.write("in/x.npy", floats("(2, 1)", &[1.0, 2.0]));
    let run = "run a.tuck --inputs in --outputs out --save-state kept";
    folder.succeeds(&format!("{run} --repeat 3"));
    folder.succeeds(&format!("{run} --load-state kept"));
    assert!(folder.read("out/sum.npy").ends_with(&[4.0f32, 8.0].map(f32::to_le_bytes).concat()));
    folder.refuses(&format!("{run} --load-state kept"), &["the cache `old` is full"]);
}

#[test]
fn verify_tries_the_least_and_the_greatest_sizes() {
    let [rows, _] = Folder::with(ROWS).tuck("verify a.tuck", 0);
    assert!(rows.contains("agrees with n = 1\n") && rows.contains("agrees with n = 5\n"), "{rows}");
    let [cache, _] = Folder::with(CACHE).tuck("verify a.tuck --pipeline smallest", 0);
    assert!(cache.contains("new = 1, past = 0") && cache.contains("new = 2, past = 2"), "{cache}");
}

#[test]
fn verify_takes_a_state_whose_batch_is_bounded() {
    let model = "dim b: 1..2
    graph main(x: f32[b, 4], h: state f32[b, 4]) {
      next = add(x, h)
      y = neg(next)
      return y, next into h
    }";
    let [text, _] = Folder::with(model).tuck("verify a.tuck", 0);
    assert!(text.contains("agrees with b = 1\n") && text.contains("agrees with b = 2\n"), "{text}");
}
