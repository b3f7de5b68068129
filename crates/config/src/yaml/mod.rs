//! YAML text to values, and from any node back to its place in the text.
//!
//! A file is parsed twice. A [`Document`] has the values and no positions, so editing a comment
//! changes nothing that is compiled. An [`Outline`] has the positions, and is asked only when a
//! site must be shown.

mod document;
mod errors;
mod locate;
mod outline;
mod spaces;

pub use document::Document;
pub(crate) use document::{ReadResult, read_each};
pub(crate) use errors::unknown_key;
pub use locate::Word;
pub use outline::Outline;
