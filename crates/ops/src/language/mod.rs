//! The meaning of expressions.
//!
//! An expression is a tensor or a compile-time value. A call with a tensor among its operands adds
//! an op to a graph; everything else is computed on the spot, from types, attributes and constants.

mod evaluate;
mod functions;
mod invoke;
mod resolve;

pub use evaluate::{Datum, Scope};
pub use functions::FUNCTIONS;
pub(crate) use functions::is_function;
pub(crate) use resolve::Surroundings;
pub use resolve::{Resolver, mentions, names_in};
