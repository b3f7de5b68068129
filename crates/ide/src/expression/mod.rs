//! What programs and YAML files share: the expressions in their lines, patterns, conditions and
//! bodies.
//!
//! Everything here reads tokens and no tree, so it works on half-typed text. Offsets are within the
//! given text.

mod brackets;
mod complete;
mod docs;
mod functions;
mod mention;

pub(crate) use complete::{TypedWord, Variable, Vocabulary, completions, variant_completions};
pub(crate) use docs::{declaration, docs, op_docs};
pub(crate) use functions::is_function;
pub(crate) use mention::{Mention, MentionRole, mention_at, mentions};
