//! The salsa database: files in, checked programs out, with every step on the way memoised.
//!
//! A file is parsed by one query, and its meaning projected by another that holds no position. Each
//! pass is a query of its own, keyed by position, which reads only its own options and the form
//! before it. This crate opens no file: its [`Host`] does.

mod budget;
mod database;
mod engines;
mod external;
mod growth;
mod header;
mod interface;
mod locate;
mod machine;
mod model;
mod oracle;
mod setup;
mod stages;

pub use database::{Canceller, Database, Host, Unread};
pub use engines::Ir;
pub use header::{Expectation, Header};
pub use locate::Located;
pub use model::Model;
pub use stages::{Compilation, Request};
pub use tuck_passes::Start;

/// The result of something that may be refused for several reasons at once.
pub type Outcome<T> = Result<T, Vec<tuck_ir::Diagnostic>>;
