//! The reader of ONNX models.
//!
//! A [`Model`] is a decoded file. As a [`ModelReader`](tuck_import::ModelReader) it becomes a typed
//! graph. This crate holds only what is particular to ONNX, and leaves
//! dimensions, weights and static values to [`tuck_import`].
//!
//! | Module | Job |
//! |---|---|
//! | `proto`, `tensors`, `model` | Decode the file |
//! | `external` | Lists the files that it names |
//! | `schema` | Says what each operator may have in each opset |
//! | `walk` | Visits the nodes, inlines functions and unrolls loops |
//! | `annotations` | Reads what PopART says of where and when a node runs |
//! | `conversion` | Hands one node's inputs and attributes to a converter |
//! | `convert` | The converters |
//! | `reference` | Lists the operators for the manual |

mod annotations;
mod attributes;
mod axes;
mod conversion;
mod convert;
mod demand;
mod errors;
mod external;
mod model;
mod nibbles;
mod order;
mod proto;
mod reader;
mod reference;
mod roles;
mod schema;
mod scope;
mod skim;
mod slices;
mod tensors;
#[cfg(test)]
mod tests;
mod unsupported;
mod walk;

pub use model::Model;
pub use reference::{Extension, Operator, extensions, operators};
