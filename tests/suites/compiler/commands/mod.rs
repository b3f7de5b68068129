//! `compile`, `run` and `verify`, through the binary.

mod by_rows;
mod c;
mod checkpoints;
#[cfg(unix)]
mod cortex_m;
#[cfg(unix)]
mod embedding;
mod files;
mod firmware;
pub(crate) mod folder;
mod format_1;
mod interface;
mod locality;
#[cfg(unix)]
mod names;
mod npu;
mod onnx_runtime;
mod parameters;
#[cfg(unix)]
mod partial;
mod protection;
mod quantized;
mod range;
mod refusals;
mod replicas;
mod results;
mod rules;
mod saved_plans;
mod selection;
mod sizes;
mod state;
mod training;
mod versions;

use folder::{Folder, floats, npy};

const NEGATION: &str = "graph main(x: f32[2, 3]) {\n  y = neg(x)\n  return y\n}\n";
