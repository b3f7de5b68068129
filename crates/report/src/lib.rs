//! A program's figures and the reasons for them, for people and for programs.
//!
//! Reasons are [`Diagnostic`](tuck_ir::Diagnostic) values, which each front end shows in its own
//! way.

mod explain;
mod figures;
mod json;
mod map;
mod passes;
mod summary;
mod text;

pub use explain::{Explainer, Explanation, Section, is_refusal};
pub use figures::{flops, live_bytes};
pub use json::json;
pub use map::html;
pub use passes::{Stage, passes};
pub use summary::summary;
pub use text::{arithmetic, grouped, table};
