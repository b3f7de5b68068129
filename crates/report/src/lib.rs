//! A program's figures and the reasons for them, for people and for programs.
//!
//! Each output has a module: the [`summary`], the table of [`passes`], the plan as [`json`], the
//! answers of an [`Explainer`], and the memory map as [`html`]. All take their numbers from
//! `figures`, so that they agree. Reasons are [`Diagnostic`](tuck_ir::Diagnostic) values, which
//! each front end shows in its own way.

mod explain;
mod figures;
mod firmware;
mod json;
mod map;
mod memories;
mod passes;
mod rules;
mod searches;
mod short_names;
mod state;
mod summary;
mod text;

pub use explain::{Explainer, Explanation, Section, is_refusal};
pub use figures::{flops, live_bytes};
pub use json::{json, json_schema};
pub use map::html;
pub use memories::{MemoryUse, memory_uses};
pub use passes::{Stage, passes};
pub use rules::{RuleCounts, by_reason, explain_rule};
pub use short_names::ShortNames;
pub use summary::summary;
pub use text::{Justify, arithmetic, grouped, justified_table, table};
