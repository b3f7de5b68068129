//! Pipelines: reading one, with all that it includes and extends.
//!
//! `read` drives three stages:
//!
//! 1. `load` follows the files, and gives a list of `draft`s: passes whose options are still YAML.
//! 2. Edits, the target's `back_end` and `--set` change that list, or add layers of options to its
//!    passes.
//! 3. `build` fills in the `parameters`, merges each draft's layers, and types the result.
//!
//! Options stay YAML until the end so that an error can point into whichever file caused it.

mod back_end;
mod build;
mod draft;
mod entry;
mod expand;
mod file;
mod interface;
mod load;
mod nodes;
mod overrides;
mod parameters;
mod read;
mod resolved;

pub(crate) use entry::{AnyOptions, PassEntry};
pub use file::Keep;
pub(crate) use file::{Edit, PipelineFile};
pub use interface::{Fix, GivenValue, Returned, Tie};
pub use overrides::Overrides;
pub use read::read_pipeline;
pub use resolved::{ListedPass, Pipeline};
