//! The meaning of expressions.
//!
//! An expression is a tensor or a compile-time value. A call with a tensor among its operands adds
//! an op to a graph; everything else is computed on the spot, from types, attributes and constants.
//!
//! A [`Resolver`] checks an expression's names as soon as it is read. A [`Scope`] evaluates it
//! later, once for each list of operand types.

mod call;
mod catalogue;
mod evaluate;
mod extents;
mod functions;
mod index_grid;
mod mentions;
mod operators;
mod resolve;
mod scope;
mod variant;

pub use catalogue::FUNCTIONS;
pub(crate) use catalogue::{help_for_function, is_function, is_tensor_function};
pub(crate) use functions::look_alike;
pub use mentions::{mentions, names_in};
pub use resolve::Resolver;
pub(crate) use resolve::Surroundings;
pub use scope::{Datum, Scope};
