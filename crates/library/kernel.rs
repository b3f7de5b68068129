//! What a user's kernel sees.

use std::fmt;

use serde_json::Value as Json;

use crate::node::attribute_as_json;
use crate::{Element, Error, Type};

/// One call of the kernel of an opaque op. Elements are known by their row-major position, whatever
/// their strides.
///
/// Where the op declares that it may write `over` an operand, writing a position of the result may
/// change the same position of that operand, and no other. So read each position before writing it.
pub struct KernelCall<'a> {
    pub(crate) inner: &'a mut tuck_run::KernelCall,
}

impl KernelCall<'_> {
    /// One of the op's attributes, as [`Node::attribute`](crate::Node::attribute) gives it.
    pub fn attribute(&self, name: &str) -> Option<Json> {
        self.inner.attribute(name).map(attribute_as_json)
    }

    /// The type of each operand.
    pub fn operand_types(&self) -> Vec<Type> {
        self.inner.operand_types().iter().map(Type::of).collect()
    }

    /// The type of the result.
    pub fn result_type(&self) -> Type {
        Type::of(self.inner.result_type())
    }

    /// An element of an operand, converted to `T` as by `cast`.
    pub fn read<T: Element>(&self, operand: usize, position: usize) -> Result<T, Error> {
        self.inner.read(operand, position).map(T::from_scalar).map_err(Error::new)
    }

    /// Writes an element of the result, converted to the result's type as by `cast`.
    pub fn write<T: Element>(&mut self, position: usize, value: T) -> Result<(), Error> {
        self.inner.write(position, value.into_scalar()).map_err(Error::new)
    }
}

impl fmt::Debug for KernelCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelCall")
            .field("operands", &self.operand_types())
            .finish_non_exhaustive()
    }
}
