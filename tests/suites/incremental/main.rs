//! Tests of editing: what runs again, that the result is right, that memory stays flat, and
//! `compile --watch`.

mod cancellation;
mod contract;
mod lines;
mod memory;
#[path = "../compiler/onnx.rs"]
mod onnx;
mod random;
mod segments;
mod watch;

use std::sync::Arc;

use tuck::cli::Disk;
use tuck_driver::{Database, Request};

const MODEL: &str = "graph main(x: f32[8, 64], w: weight f32[64, 64]) {
  h = matmul(x, w)
  t = transpose(h)
  a = softplus(t)
  y = neg(a)
  return y
}

graph side(p: f32[4, 16], q: f32[4, 16]) {
  n = neg(neg(q))
  g = gate(p, n)
  r = relu(g)
  z = concat(r, p, axis=0)
  return z
}
";
const PIPELINE: &str = "ops: [./gate.yaml]
target: ./board.yaml
passes:
  - fold: { limit: 1024 }
  - ./negations.yaml
  - inplace: { effort: 2000, priorities: { neg: 10, relu: 20 } }
  - schedule: { effort: 1000 }
  - lower
  - pack: { align: 64, effort: 1000 }
";
const PASS: &str = "doc: Two negations cancel.
engine: rewrite
rules:
  - name: twice
    match: neg(neg(a))
    when: rank(a) > 0
    to: a
  - { name: sub-neg, match: 'sub(a, neg(b))', to: 'add(a, b)' }
";
const OP: &str = "op: gate
doc: A gate.
inputs: [a, b]
attributes:
  gain: { type: float, default: 2.0 }
  shift: { type: float, default: gain }
require:
  - { that: is_float(a), otherwise: only floats can be gated }
body: mul(a, sigmoid(add(mul(b, gain), shift)))
";
const TARGET: &str = "doc: A board.\nalignment: 16\nmemory: 65536\n";

/// A project with a file of each kind.
const FILES: [(&str, &str); 5] = [
    ("model.tuck", MODEL),
    ("mine.yaml", PIPELINE),
    ("negations.yaml", PASS),
    ("gate.yaml", OP),
    ("board.yaml", TARGET),
];
const PASSES: [&str; 6] = ["fold", "negations", "inplace", "schedule", "lower", "pack"];

/// The request for a graph of that project.
fn request(graph: &str) -> Request {
    Request { graph: graph.into(), ..Request::new("model.tuck", "mine.yaml") }
}

/// The text of a file that declares all these ops.
fn listed_ops(ops: &[&str]) -> String {
    ops.iter().map(|op| format!("- {}\n", op.trim_end().replace('\n', "\n  "))).collect()
}

/// A new database that holds these files.
fn database<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Database {
    let mut db = Database::new(Arc::new(Disk::default()));
    for (path, text) in files {
        db.set_file(path, text.to_string());
    }
    db
}
