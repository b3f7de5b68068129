//! Moving values between the arena and remote memory. Unlike a remote buffer's rows, a value is
//! written once, so these ops have no side effects, and are ordered, cut and dropped like any
//! other.

use tuck_ir::Type;

use super::{Gather, Semantics, Typed};
use crate::{Direction, Exchange, IndexMap, Resource};

primitive! {
    /// A copy in the arena of a weight, a constant or a spilled value, which lies in remote memory.
    Fetch = "fetch" ("x") {}
}

primitive! {
    /// As `gather`, from a table in remote memory. Only the slices that the indices name are
    /// loaded.
    FetchRows = "fetch_rows" ("x, indices") {
        /// The axis.
        axis: usize as Axis = "0",
    }
}

primitive! {
    /// A copy in the arena of an input that the caller hands over by rows. The input itself has no
    /// bytes in the arena, and each of its rows can be received only once, in order.
    Receive = "receive" ("x") {
        /// The axis that counts the rows.
        axis: usize as Axis = "0",
    }
}

primitive! {
    /// A copy in remote memory, which only fetches and views may read.
    Spill = "spill" ("x") {}
}

fn of_value(direction: Direction) -> Option<Exchange> {
    Some(Exchange { direction, resource: Resource::Value })
}

/// The semantics of an op that copies its whole operand in one direction.
macro_rules! copies {
    ($($op:ident: $direction:ident),*) => {$(
        impl Semantics for $op {
            fn check(&mut self, operands: &[Type]) -> Typed {
                Ok(operands[0].clone())
            }

            fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
                IndexMap::pointwise(1, result)
            }

            fn exchange(&self) -> Option<Exchange> {
                of_value(Direction::$direction)
            }
        }
    )*};
}

copies!(Fetch: Load, Spill: Store);

impl FetchRows {
    /// The op that gives the same result from a table in the arena.
    pub fn gather(&self) -> Gather {
        Gather { axis: self.axis }
    }
}

impl Semantics for FetchRows {
    fn check(&mut self, operands: &[Type]) -> Typed {
        self.gather().check(operands)
    }

    fn index_map(&self, operands: &[Type], result: &Type) -> IndexMap {
        self.gather().index_map(operands, result)
    }

    fn exchange(&self) -> Option<Exchange> {
        of_value(Direction::Load)
    }
}

impl Semantics for Receive {
    fn check(&mut self, operands: &[Type]) -> Typed {
        Ok(operands[0].clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise_except(1, result, |axis| axis != self.axis)
    }

    fn exchange(&self) -> Option<Exchange> {
        of_value(Direction::Load)
    }
}
