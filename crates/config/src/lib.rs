//! YAML to typed pipelines, passes, ops and targets. This crate runs no engine and opens no file.

mod code;
mod op;
mod yaml;

pub use code::Code;
pub use op::{
    Arity, AttrType, AttributeSlot, Input, OnnxName, OpDeclaration, OpDefinition, OpHeader, Opaque, OpaqueVariant,
    Requirement, read_ops,
};
pub use yaml::{Document, Outline};
