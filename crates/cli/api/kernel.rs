//! What a user's kernel sees.

use std::fmt;

use serde_json::Value as Json;

use super::graph::json;
use super::{Element, Error, Type};

/// One call of the kernel of an opaque op. Elements are known by their row-major position, whatever
/// their strides.
///
/// Where the op declares that it may write `over` an operand, writing a position of the result may
/// change the same position of that operand, and no other. So read each position before writing it.
pub struct KernelCall<'a>(pub(super) &'a mut tuck_run::KernelCall);

impl KernelCall<'_> {
    /// One of the op's attributes, as [`Node::attribute`](super::Node::attribute) gives it.
    pub fn attribute(&self, name: &str) -> Option<Json> {
        self.0.attribute(name).map(json)
    }

    /// The type of each operand.
    pub fn operand_types(&self) -> Vec<Type> {
        self.0.operand_types().iter().cloned().map(Type).collect()
    }

    /// The type of the result.
    pub fn result_type(&self) -> Type {
        Type(self.0.result_type().clone())
    }

    /// An element of an operand, converted to `T` as by `cast`.
    pub fn read<T: Element>(&self, operand: usize, position: usize) -> Result<T, Error> {
        self.0.read(operand, position).map(T::from_scalar).map_err(Error::new)
    }

    /// Writes an element of the result, converted to the result's type as by `cast`.
    pub fn write<T: Element>(&mut self, position: usize, value: T) -> Result<(), Error> {
        self.0.write(position, value.into_scalar()).map_err(Error::new)
    }
}

impl fmt::Debug for KernelCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelCall")
            .field("operands", &self.operand_types())
            .finish_non_exhaustive()
    }
}
