//! The vocabulary that every other crate shares: types, graphs, plans, their text, and diagnostics.
//!
//! This crate knows the shape of an op, never its meaning.

mod attr;
mod body;
mod code;
mod diagnostic;
mod dtype;
mod function;
mod graph;
mod insert;
mod layout;
mod limit;
mod name;
mod op;
mod origin;
mod overlap;
mod plan;
mod quantization;
mod region;
mod renumbering;
mod role;
mod size;
pub mod syntax;
mod tensor;
mod types;
mod value;
mod version;
mod view;

pub use attr::{Attr, Attribute};
pub use body::{Body, BodyOperand, BodyStep};
pub use code::CodeSizes;
pub use diagnostic::{
    Cause, Diagnostic, Help, Label, Severity, Site, Span, Typo, YamlKey, counted, did_you_mean,
    grouped, listed, nearest,
};
pub use dtype::{DType, Scalar};
pub use function::{Frame, Function, FunctionBody, Invocation};
pub use graph::{Graph, Node, Output};
pub use insert::Inserter;
pub use layout::{Layout, Placement, Share, TileSet};
pub use limit::Limit;
pub use name::{Name, Names};
pub use op::{Op, OpKind, Piece, Whole};
pub use origin::{Origin, Provenance};
pub use overlap::Overlap;
pub use plan::{Plan, Storage, StorageKind, Variant};
pub use quantization::{Quantization, QuantizedPorts};
pub use region::Region;
pub use renumbering::{Edited, EditedPlan, Renumbering};
pub use role::{Role, Roles};
pub use size::Size;
pub use tensor::Tensor;
pub use types::{Type, broadcast};
pub use value::{Operands, Value, ValueMap};
pub use version::{FORMAT_VERSION, check_version};
pub use view::View;
