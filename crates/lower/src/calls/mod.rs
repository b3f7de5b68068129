//! Calls, lowered: each is written out as steps, between the copies that pass its arguments and
//! results.
//!
//! All calls of a function use the same buffers, so their steps are the same code.

mod flatten;
mod share;

pub(crate) use flatten::{Crossing, Flat, flatten};
pub(crate) use share::share;
