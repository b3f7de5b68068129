//! tuck compiles a tensor graph into a program that runs in as little memory as possible.
//!
//! A [`Compiler`] lowers a model to a [`Program`], which can be inspected, and a [`Runner`] runs
//! that in one arena.
//!
//! ```
//! use tuck::{Compiler, Tensor};
//!
//! let program = Compiler::new().compile_text(
//!     "graph main(x: f32[4], w: weight f32[4]) {
//!        y = relu(add(x, w))
//!        return y
//!      }",
//! )?;
//! assert_eq!(program.steps().len(), 1);
//!
//! let mut runner = program.runner().weight("w", Tensor::new(&[4], &[1.0f32; 4])?).build()?;
//! let outputs = runner.run(&[("x", &Tensor::new(&[4], &[-2.0f32, -1.0, 0.0, 1.0])?)])?;
//! assert_eq!(outputs["y"].to_vec::<f32>(), [0.0, 0.0, 1.0, 2.0]);
//! # Ok::<(), tuck::Error>(())
//! ```
//!
//! Ops, rules and pipelines are written in YAML. Rust is needed only for the kernel of an opaque op
//! ([`RunnerBuilder::kernel`]), or for a pass that rules can't express ([`Compiler::engine`]).
//!
//! The default feature `cli` builds the `tuck` command. A program that needs only the library can
//! leave it out with `default-features = false`.

// The printing macros panic if their stream is closed or full.
#![warn(clippy::print_stdout, clippy::print_stderr)]

// No public type shows a type of an inner crate, so those stay free to change.
mod compiler;
mod deciding;
mod error;
mod graph;
mod host;
mod kernel;
mod loaded;
mod lookup;
mod node;
mod open_model;
mod plans;
mod port;
mod program;
mod runner;
mod runner_builder;
mod sizes;
mod sources;
mod state;
#[cfg_attr(not(feature = "cli"), allow(dead_code, unreachable_pub))]
mod support;
mod tensor;
mod weight_finder;

// The command line uses the library, and nothing above uses the command line. It is compiled here,
// and not in the binary, so that the tests can reach it too.
#[cfg(feature = "cli")]
#[doc(hidden)]
#[path = "../cli/mod.rs"]
pub mod cli;

pub use compiler::Compiler;
pub use error::{BoxError, Error, Fault};
pub use graph::Graph;
pub use kernel::KernelCall;
pub use node::Node;
pub use port::{Dim, Port};
pub use program::{Memory, Program};
pub use runner::Runner;
pub use runner_builder::RunnerBuilder;
/// An engine's options, or an op's attribute.
pub use serde_json::Value as Json;
pub use tensor::{DType, Element, Tensor, Type};
