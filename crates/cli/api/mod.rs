//! The library's public types. None of them shows a type of an inner crate, so those stay free to
//! change.

mod compiler;
mod error;
mod graph;
mod kernel;
mod optional;
mod program;
mod runner;
mod sources;
mod tensor;

pub use compiler::Compiler;
pub use error::{BoxError, Error};
pub use graph::{Graph, Node};
pub use kernel::KernelCall;
pub use program::Program;
pub use runner::{Runner, RunnerBuilder};
pub use tensor::{DType, Element, Tensor, Type};
