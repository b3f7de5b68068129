//! Putting a value in one of the target's memories.

use tuck_ir::{Name, Type};

use super::{Semantics, Typed};
use crate::IndexMap;

primitive! {
    /// The operand, in one of the target's `memories`. It is a copy, unless the operand can be
    /// computed there in the first place.
    Move = "move" ("x") {
        /// The memory.
        to: Name as Text,
    }
}

impl Semantics for Move {
    fn check(&mut self, operands: &[Type]) -> Typed {
        Ok(operands[0].clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise(1, result)
    }
}
