//! Lowering calls.
//!
//! [`flatten`] writes each call out as the steps of its function, between copies that pass the
//! arguments in and the results out. [`elide_copies`] then gives all the calls of a function the
//! same buffers, so that their steps are the same code, and removes the copies that it can.

mod counterparts;
mod elide;
mod flatten;
mod usage;

pub(crate) use counterparts::FirstCalls;
pub(crate) use elide::elide_copies;
pub(crate) use flatten::flatten;
