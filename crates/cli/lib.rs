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

// These panic if their stream is closed or full.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod api;
#[doc(hidden)]
pub mod cli;
mod commands;
mod disk;
mod examples;
mod job;
mod npy;
mod output;
mod problem;
mod project;
mod reference;
mod render;
mod replicas;
mod saved;
mod staged;
mod terminal;
mod weights;

pub use api::{
    BoxError, Compiler, DType, Element, Error, Graph, KernelCall, Node, Program, Runner,
    RunnerBuilder, Tensor, Type,
};
/// An engine's options, or an op's attribute.
pub use serde_json::Value as Json;
