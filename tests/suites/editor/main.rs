//! Drives `tuck lsp` as an editor would.

mod bad_input;
mod capabilities;
mod client;
mod features;
mod replanning;
mod rules;
mod sync;

const BLOCK: &str = "\
graph main(x: f32[8, 64], w: weight f32[64, 64]) {
  h = matmul(x, w)
  s = softmax(h, axis=1)
  y = add(s, h)
  return y
}
";

const PIPELINE: &str = "passes:\n  - fold\n  - inplace\n  - schedule\n  - lower\n  - pack\n";
