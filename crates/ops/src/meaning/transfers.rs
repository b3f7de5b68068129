//! What an op moves between the tiles and remote memory, or from one memory to another.

use tuck_ir::{Name, Op};

use super::Meaning;
use crate::{Direction, Exchange, Primitive, Resource};

impl Meaning {
    /// What the op transfers, if it is an exchange.
    pub fn exchange(&self) -> Option<Exchange> {
        self.primitive()?.semantics().exchange()
    }

    /// Whether the op loads this operand from outside the arena.
    pub fn fetches(&self, operand: usize) -> bool {
        operand == 0 && self.transfers_value(Direction::Load)
    }

    /// Whether the op stores its result in remote memory.
    pub fn spills(&self) -> bool {
        self.transfers_value(Direction::Store)
    }

    /// The axis that counts the rows, if the op receives an input by rows.
    pub fn received_axis(&self) -> Option<usize> {
        match self.primitive()? {
            Primitive::Receive(receive) => Some(receive.axis),
            _ => None,
        }
    }

    /// Whether the op receives an input by rows. Unlike other fetches, that can't be done twice.
    pub fn receives(&self) -> bool {
        self.received_axis().is_some()
    }

    /// The memory that the op copies its operand to, if it is a move.
    pub fn moves_to(&self) -> Option<&Name> {
        match self.primitive()? {
            Primitive::Move(moved) => Some(&moved.to),
            _ => None,
        }
    }

    fn transfers_value(&self, direction: Direction) -> bool {
        self.exchange() == Some(Exchange { direction, resource: Resource::Value })
    }

    /// The op that gives the same result by copying its operands, if this one may hold them in
    /// place instead. The joins of pieces have none, since a split chooses how those are stored.
    pub fn copying_form(&self) -> Option<Op> {
        match self.primitive()? {
            Primitive::Concat(concat) if !concat.copy => {
                Some(Op::named("concat", [("axis", concat.axis.into()), ("copy", true.into())]))
            }
            _ => None,
        }
    }

    /// The op that gives the same result from a first operand in remote memory, and loads only what
    /// it needs of that.
    pub fn fetching_form(&self) -> Option<Op> {
        self.primitive()?.semantics().fetching_form().map(|form| form.op())
    }
}
