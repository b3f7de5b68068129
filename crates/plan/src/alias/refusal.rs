//! Why a variant was refused.

use tuck_ir::{Diagnostic, Graph, Value, Variant};

/// The reason that the alias model refused a variant. `writer` is a node that would write in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Refusal {
    /// The node has a variant already.
    AlreadyOpen,
    /// The operand is a weight or a constant.
    Static,
    /// The operand is placed on other tiles.
    OtherTiles,
    /// A write would reach one element by several indices.
    NotParallelWritable { writer: Value },
    /// A write would reach `value`, which the writer also reads, in another order.
    OwnOperand { writer: Value, value: Value },
    /// `reader` needs `value`, and can't run before the writer.
    Cycle { writer: Value, reader: Value, value: Value },
    /// `reader` needs `value` later, and the two were left in that order.
    ReadLater { writer: Value, reader: Value, value: Value },
    /// A write would reach an output or a kept input.
    Protected { writer: Value, value: Value },
    /// `value` would have to move, but is a part of a larger buffer.
    Placed { value: Value, buffer: Value },
    /// An input or an output would not be row-major.
    RowMajor { value: Value },
    /// No strides can describe where `value` would lie.
    Strides { value: Value },
    /// Deciding would take more than a fixed number of steps.
    TooCostly,
    /// The part is a piece that is read long after, and would leave a hole round it.
    Outlives,
    /// The operand would be a small part of a large buffer, and fix its place while another like it
    /// is needed.
    Island,
    /// Its priority is 0 or less.
    TurnedOff,
    /// The peak is lower without it.
    RaisesPeak,
}

impl Refusal {
    /// The same refusal in a graph whose values have moved.
    pub fn renumbered(mut self, moved: impl Fn(Value) -> Value) -> Self {
        let values = match &mut self {
            Self::Cycle { writer, reader, value } | Self::ReadLater { writer, reader, value } => {
                vec![writer, reader, value]
            }
            Self::OwnOperand { writer: other, value }
            | Self::Protected { writer: other, value }
            | Self::Placed { value, buffer: other } => vec![other, value],
            Self::NotParallelWritable { writer: value }
            | Self::RowMajor { value }
            | Self::Strides { value } => {
                vec![value]
            }
            Self::AlreadyOpen
            | Self::Static
            | Self::OtherTiles
            | Self::Outlives
            | Self::Island
            | Self::TooCostly
            | Self::TurnedOff
            | Self::RaisesPeak => Vec::new(),
        };
        values.into_iter().for_each(|value| *value = moved(*value));
        self
    }

    /// The refusal of a node's variant, as a decision that points at the write and at the read that
    /// forbids it.
    pub fn explain(self, graph: &Graph, node: Value, variant: &Variant) -> Diagnostic {
        let name = |value: Value| &graph[value].name;
        let operand = |position: usize| name(graph[node].operands[position]);
        let (code, refused) = match variant {
            Variant::Over(position) => {
                ("not-in-place", format!("is not written over `{}`", operand(*position)))
            }
            Variant::Holds(part) => ("copied-in", format!("copies `{}` in", operand(part[0]))),
            _ => ("not-a-view", format!("is a copy of `{}`, not a view", operand(0))),
        };
        let because =
            |reason: &str| Diagnostic::note(code, format!("`{}` {refused}: {reason}", name(node)));
        let here = |note: Diagnostic| note.at_value(name(node), "this op");
        let write = |note: Diagnostic, writer: Value| {
            if writer == node { note } else { here(note) }.at_value(name(writer), "the write")
        };
        let subject = |writer: Value| {
            if writer == node { "it".into() } else { format!("`{}`", name(writer)) }
        };
        match self {
            Self::AlreadyOpen => here(because("another variant was chosen first")),
            Self::OtherTiles => here(because("the two are not placed on the same tiles")),
            Self::Static => here(because(
                "that is a weight or a constant, which lies outside the arena and is never written",
            )),
            Self::NotParallelWritable { writer } => write(
                because(&format!(
                    "{} would write a broadcast, in which several indices share an element",
                    subject(writer)
                )),
                writer,
            ),
            Self::OwnOperand { writer, value } => write(
                because(&format!(
                    "{} would overwrite `{}` while still reading it",
                    subject(writer),
                    name(value)
                )),
                writer,
            ),
            Self::Cycle { writer, reader, value } | Self::ReadLater { writer, reader, value } => {
                let when = if matches!(self, Self::Cycle { .. }) {
                    "can only run after"
                } else {
                    "is scheduled after"
                };
                let reason = format!(
                    "`{}` reads `{}`, and {when} {}",
                    name(reader),
                    name(value),
                    subject(writer)
                );
                write(because(&reason), writer).at_value(name(reader), "the read that forbids it")
            }
            Self::Protected { writer, value } => {
                let reason = format!(
                    "{} would overwrite `{}`, which must outlast the run",
                    subject(writer),
                    name(value)
                );
                write(because(&reason), writer).at_value(name(value), "an output, or a kept input")
            }
            Self::Placed { value, buffer } => here(because(&format!(
                "`{}` already has its place in the buffer of `{}`",
                name(value),
                name(buffer)
            ))),
            Self::RowMajor { value } => here(because(&format!(
                "`{}` is an input or an output, and would not be row-major",
                name(value)
            ))),
            Self::Strides { value } => {
                here(because(&format!("no strides could describe `{}`", name(value))))
            }
            Self::TooCostly => {
                here(because("too many values share the buffer to check it in bounded time"))
            }
            Self::Outlives => here(because(
                "that piece is read again later, and packs better in a buffer of its own",
            )),
            Self::Island => here(because(
                "that is a small part of it, made long before, and packs better in a buffer of its own",
            )),
            Self::TurnedOff => here(because("its priority turns that off")),
            Self::RaisesPeak => here(because("the peak is lower this way")),
        }
    }
}
