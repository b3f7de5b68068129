//! YAML to typed pipelines, passes, ops and targets. This crate runs no engine and opens no file.
//!
//! Most things have two types. One mirrors the YAML and is read by serde, such as `OpFile`. The
//! other is checked and has its expressions parsed, such as [`OpDeclaration`], and is what the rest
//! of tuck sees. [`read_pipeline`] is the place to start.
//!
//! The doc comments of the types that mirror YAML are written for users. They become the
//! descriptions in the JSON Schemas, the reference manual and the editor's hovers.

mod code;
mod files;
mod kind;
mod op;
pub mod options;
mod pass;
mod pattern;
mod pipeline;
mod quantity;
mod rule;
mod schema;
mod schema_parts;
mod schema_type;
mod target;
mod target_costs;
mod target_memories;
mod training;
mod yaml;

pub use code::Code;
pub use files::{BUILT_IN, Files, Folder, relative_to};
pub use kind::Kind;
pub use op::{
    Arity, AttrType, AttributeSlot, CDeclaration, Conversion, DeclaredResult, DeclaredVariant,
    Division, FormatRule, Input, InputGradient, KernelDeclaration, LayoutRule, OnnxName,
    OpDeclaration, OpDefinition, OpGradient, OpHeader, OpKeys, OpLayouts, Opaque, OverlapRule,
    Requirement, StagingRule, TfliteName, UnreadOp, UnwindRule, Want, read_ops,
};
pub use pass::{Engine, EngineName, Forms, Pass, Priority};
pub use pattern::RulePattern;
pub use pipeline::{
    Fix, GivenValue, Keep, ListedPass, Overrides, Pipeline, Returned, Tie, read_pipeline,
};
pub use rule::{Place, Rule};
pub use schema_type::SchemaType;
pub use target::Target;
pub use target_costs::Costs;
pub use target_memories::{Memories, PortPlaces};
pub use training::{Hyperparameters, Loss, LossInput, NamedCode, Optimiser};
pub use yaml::{Document, Outline, Word};
