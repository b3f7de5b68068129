//! YAML to typed pipelines, passes, ops and targets. This crate runs no engine and opens no file.

mod code;
mod files;
mod op;
mod op_gradient;
mod op_layouts;
pub mod options;
mod pass;
mod pattern;
mod pipeline;
mod rule;
mod schema;
mod target;
mod training;
mod yaml;

pub use code::Code;
pub use files::{BUILT_IN, Files, Folder, Kind};
pub use op::{
    Arity, AttrType, AttributeSlot, Conversion, DeclaredVariant, Input, OnnxName, OpDeclaration,
    OpDefinition, OpHeader, Opaque, Requirement, read_ops,
};
pub use op_gradient::OpGradient;
pub use op_layouts::{Division, LayoutRule, OpLayouts, StagingRule, Want};
pub use pass::{Engine, EngineName, Pass, Priority};
pub use pipeline::{Fix, GivenValue, Keep, Overrides, Pipeline, Returned, read_pipeline};
pub use rule::Rule;
pub use target::Target;
pub use training::{Hyperparameters, Loss, LossInput, Optimiser};
pub use yaml::{Document, Outline, Word};
