//! Ops declared in YAML. `file` reads one into the [`OpDeclaration`] that the rest of tuck uses.

mod declaration;
mod file;
mod gradient;
mod header;
mod kernel;
mod kernel_file;
mod layouts;
mod layouts_file;
mod unread;

pub use declaration::{
    Conversion, DeclaredResult, DeclaredVariant, OnnxName, OpDeclaration, OpDefinition, Opaque,
    Requirement, TfliteName,
};
pub use file::read_ops;
pub(crate) use file::{AttributeEntry, OpFile, VariantEntry};
pub use gradient::{InputGradient, OpGradient};
pub use header::{Arity, AttrType, AttributeSlot, Input, OpHeader};
pub use kernel::{CDeclaration, FormatRule, KernelDeclaration, OverlapRule};
pub use layouts::{Division, LayoutRule, OpLayouts, StagingRule, UnwindRule, Want};
pub use unread::{OpKeys, UnreadOp};
