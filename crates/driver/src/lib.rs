//! The salsa database: files go in, checked programs come out, and every step between is memoised.
//!
//! A caller makes a [`Database`] and gives it a [`Request`]. The [`Compilation`] that comes back
//! computes each answer when it is first asked for, through these queries:
//!
//! ```text
//! pipeline.yaml ─► setup ──────┬───────────┬───────────┐
//!                              ▼           ▼           ▼
//! model ─► text, or import ─► model ─► stage 0 ─► stage 1 ─► … ─► checked
//! ```
//!
//! Two habits keep an edit from running more than it must. A file is parsed by one query, and its
//! meaning is taken from that by another, whose result holds no position. And each pass is a query
//! of its own, which reads only its own options and the form before it.
//!
//! | Modules | Job |
//! |---|---|
//! | `host`, `database`, `files` | The inputs, all of which come from the [`Host`] |
//! | `keys`, `leftovers` | The keys of queries, and how they and old stages are freed |
//! | `setup`, `library`, `oracle` | The pipeline, and what its ops mean |
//! | `text`, `model`, `interface`, `external`, `machine` | The model, up to the first pass |
//! | `engines`, `stages` | What running a pass means, and the queries that do it |
//! | `saved` | Taking a saved program in place of the passes that plan |
//! | `segments` | The queries that do a pass's work on one segment |
//! | `compilation`, `budget`, `illegal`, `rules`, `locate` | What callers ask |
//! | `directives`, `header`, `named_model`, `requirement` | The settings at the top of a file |

mod budget;
mod compilation;
mod database;
mod derived;
mod directives;
mod engines;
mod external;
mod files;
mod format;
mod header;
mod history;
mod host;
mod illegal;
mod interface;
mod ir;
mod keys;
mod leftovers;
mod library;
mod locate;
mod machine;
mod memories;
mod model;
mod named_model;
mod notes;
mod oracle;
mod request;
mod requirement;
mod rules;
mod saved;
mod segments;
mod setup;
mod stages;
mod state;
mod text;
mod text_cache;

pub use compilation::Compilation;
pub use database::{Canceller, Database};
pub use format::is_model;
pub use header::{Expectation, Header};
pub use host::{Host, Unread};
pub use ir::Ir;
pub use locate::Located;
pub use model::Model;
pub use named_model::NamedModel;
pub use request::{Outcome, Request};
pub use requirement::Requirement;
pub use rules::RuleMatch;
pub use tuck_passes::{LOSS, Start};
pub use tuck_rewrite::{NearMiss, Nearness};
