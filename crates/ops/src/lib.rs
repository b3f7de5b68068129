//! What each op means.
//!
//! An op is declared once, as a [`Primitive`] in Rust or in YAML, and a [`Library`] holds the
//! declarations. Applied to operand types it has a [`Meaning`], which answers every question that a
//! pass may ask. Passes get those answers from an [`Oracle`], and make graphs with a [`Builder`].
//! They change a graph with an [`Editor`].
//!
//! The modules, from the bottom up:
//!
//! - `primitive` declares the ops that are written in Rust, and `library` holds every declaration.
//! - `meaning` has the questions. Their answers are in the terms of `index_map`, `kernel`, `chain`,
//!   `layout` and `exchange`. `target_kernel` has those about ops that a target's own code runs.
//! - `language` evaluates expressions, which is how a YAML op's body becomes a graph.
//! - `infer` works out a meaning, with `half` for ops on f16 and `restrict` for pieces.
//! - `bounds` extends all that to types whose extents depend on the sizes of a run.
//! - `elaborate` types a `.tuck` file, and `verify` checks any graph.
//! - The rest are edits and analyses of whole graphs that several passes share.

mod body;
mod bounds;
mod branches;
mod builder;
mod cached;
mod calls;
mod chain;
mod code;

mod editor;
mod elaborate;
mod exchange;
mod extract;
mod gradient;
mod half;
mod header;
mod index_map;
mod infer;
mod inline;
mod interface;
mod kernel;
pub mod language;
mod layout;
mod library;
mod meaning;
mod oracle;
mod piece;
pub mod primitive;
mod received;
mod remote;
mod restrict;
mod shards;
mod signatures;
mod state;
mod target_kernel;
mod verify;

pub use bounds::{BOUND, cannot_carry};
pub use branches::{Branch, Hazard, guard_branches};
pub use builder::{Builder, taken_names};
pub use cached::Cached;
pub use calls::{MAIN, call_results, function, function_name, inline_calls, map_functions};
pub use chain::{
    Chain, ChainFinder, ChainKind, JoinedChain, SoftmaxGuard, Stage, StageSource, join_chain,
};
pub use code::{code_moves, link_code};
pub use editor::{Editor, prune};
pub use elaborate::{Elaborated, Elaboration, Typist, effect_number, elaborate};
pub use exchange::{Direction, Exchange, Resource};
pub use extract::{Stretch, extract_calls};
pub use gradient::{Backward, Gradient};
pub use index_map::{Along, Cut, IndexMap, Reach, Window};
pub use infer::{Uncached, infer};
pub use inline::inline;
pub use interface::{
    FixedInput, FixedValue, Interface, fix_option, option_text, return_options, unknown_value,
    without_unread_weights,
};
pub use kernel::{Kernel, KernelStep, Work};
pub use layout::{Arrangement, Creator, DeclaredLayouts, Pattern, Staging, Unwinding, ViewChanger};
pub use library::{Declaration, Library, Lookup};
pub use meaning::{Band, BandRead, Definition, Meaning, Proposal, ShardingIndices};
pub use oracle::Oracle;
pub use piece::{CutOp, Derivation, Part, cut_again};
pub use primitive::{CodeMove, CodePlace, Collective, Communication, Grouping, Primitive};
pub use received::received_inputs;
pub use remote::{
    RemoteBuffer, assign_remote_buffers, constant_row, declare_remote_rows, remote_buffers,
};
pub use restrict::{Addends, Read, Restriction};
pub use shards::{LinkedGroup, linked_groups};
pub use signatures::Signatures;
pub use state::TiedNames;
pub use target_kernel::{
    BodyStep, CArgument, DeclaredOverlap, FlatBody, Format, KernelCCall, OpCost, StepFormats,
    TargetKernel,
};
pub use verify::verify;

/// The result of something that tuck may refuse.
pub type Checked<T> = Result<T, tuck_ir::Diagnostic>;
