//! The vocabulary that every other crate shares: types, graphs, plans, their text, and diagnostics.
//!
//! This crate knows the shape of an op, never its meaning. To find your way, start from these:
//!
//! - A [`Graph`] is a list of [`Node`]s, each of which applies an [`Op`] to earlier [`Value`]s and
//!   has a [`Type`]. An edit gives a new graph and a [`Renumbering`].
//! - An axis may have an [`Extent`] that depends on the [`Sizes`] of a run.
//! - A [`Plan`] is a graph in the order that it runs, with a [`Storage`] for each value.
//! - A [`View`] takes a value's indices to a buffer's elements, and a [`Layout`] takes those to
//!   tiles.
//! - A [`Diagnostic`] is a fault or a decision, which points at [`Site`]s.
//! - [`syntax`] parses and prints all of these.

mod attr;
mod body;
mod code;
mod diagnostic;
mod dim_size;
mod dimension;
mod dtype;
mod extent;
mod function;
mod graph;
mod help;
mod id;
mod insert;
mod layout;
mod limit;
mod memory;
mod name;
mod op;
mod origin;
mod overlap;
mod plan;
mod prefetch;
mod quantization;
mod region;
mod renumbering;
mod role;
mod same;
mod scalar;
mod sets;
mod site;
mod size;
mod sizing;
mod state;
mod sweep;
pub mod syntax;
mod tensor;
mod types;
mod value;
mod version;
mod view;
mod wording;

pub use attr::{Attr, Attribute};
pub use body::{Body, BodyOperand, BodyStep};
pub use code::CodeSizes;
pub use diagnostic::{Cause, Diagnostic, Label, MatchFate, Severity};
pub use dim_size::DimSize;
pub use dimension::{Dimension, Sizes};
pub use dtype::DType;
pub use extent::{Extent, Factor, Term};
pub use function::{Frame, Function, FunctionBody, Invocation};
pub use graph::{Graph, Node, Output};
pub use help::{Help, Typo, did_you_mean, nearest};
pub use insert::Inserter;
pub use layout::{Layout, Placement, Share, TileSet};
pub use limit::Limit;
pub use memory::Memory;
pub use name::{Name, Names, named_after};
pub use op::{Op, OpClass, OpKind, Piece, Whole};
pub use origin::{Origin, Provenance};
pub use overlap::Overlap;
pub use plan::{Plan, Storage, StorageKind, Variant};
pub use quantization::{FixedFactor, Quantization, QuantizedPorts};
pub use region::Region;
pub use renumbering::{Edited, EditedPlan, Renumbering};
pub use role::{Role, Roles};
pub use scalar::Scalar;
pub use sets::ValueSets;
pub use site::{Site, Span, YamlKey};
pub use size::Size;
pub use sizing::SizeFinder;
pub use state::{Growth, State};
pub use sweep::{Sweep, SweepDirection};
pub use tensor::Tensor;
pub use types::{Type, broadcast};
pub use value::{Operands, Value, ValueMap};
pub use version::{FORMAT_VERSION, check_version};
pub use view::View;
pub use wording::{counted, grouped, listed};
