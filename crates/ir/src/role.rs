//! What a model's file shows of the tensors that it stores.

use std::collections::BTreeMap;

use crate::Name;

/// What a stored float tensor is to training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is learnt.
    Parameter,
    /// It is a number in a formula, and is trained only on request.
    Literal,
    /// It may be either, so whoever trains the model must say which.
    Undecided,
    /// Its values decided a shape or an attribute, so nothing can replace them.
    Static,
}

/// The roles of a graph's values, by name. A weight that has none is a parameter, and a constant
/// that has none is a literal.
pub type Roles = BTreeMap<Name, Role>;
