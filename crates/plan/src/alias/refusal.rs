//! Why a variant was refused, and how that is put to the user.

use tuck_ir::{Cause, Diagnostic, Graph, Renumbering, StorageKind, Value, Variant};

/// The reason that a node did not get a variant.
///
/// `writer` is a node that would write in place. It need not be the node that was refused: a view
/// can bring an earlier write within reach of more values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Refusal {
    /// The node has another variant already.
    HasVariant,
    /// The operand lies in this kind of memory, and only the arena is shared.
    OutsideArena(StorageKind),
    /// The operand is placed on other tiles.
    OtherTiles,

    /// `value` would have to move, but already shares a larger buffer.
    AlreadyInBuffer { value: Value, buffer: Value },
    /// No strides can describe where `value` would lie.
    NoStrides { value: Value },
    /// An input or an output would not be row-major.
    NotRowMajor { value: Value },
    /// `value` would lose the format that a target kernel needs it in.
    KernelFormat { value: Value },
    /// `value` passes from one segment to another, and would not be row-major.
    CrossesCut { value: Value },
    /// `value` would have to move, but an earlier segment has given it a place.
    Pinned { value: Value },
    /// A write would reach one element by several indices.
    WritesBroadcast { writer: Value },

    /// A write would reach `value`, which the writer itself reads in another order.
    OverwritesOwnOperand { writer: Value, value: Value },
    /// A write would reach an output or a kept input.
    OverwritesLiveOut { writer: Value, value: Value },
    /// A write would reach `value`, whose buffer holds another value from an earlier segment.
    OverwritesShared { writer: Value, value: Value },
    /// A concat would append its later parts where the trimmed view `value` may hide other data.
    AppendsToTrimmed { writer: Value, value: Value },
    /// `reader` needs `value`, and can't run before the writer.
    Cycle { writer: Value, reader: Value, value: Value },
    /// `reader` needs `value` after the write, and nodes may not be moved.
    ReadLater { writer: Value, reader: Value, value: Value },
    /// `reader` needs `value` after the write, and the search for a way to move it gave up.
    ReadTooFar { writer: Value, reader: Value, value: Value },

    /// Deciding would take more than a fixed number of steps.
    TooCostly,
    /// The operand is a piece that is read after its join, and would be left amid dead bytes.
    PieceOutlivesJoin,
    /// The operand would be a small part of a pad, and fix the place of that while another such pad
    /// is live.
    WaitsInWidePad,
    /// Its priority is 0 or less.
    TurnedOff,
    /// The arena is smaller without it, or as small and the plan cheaper.
    BetterWithout,
}

impl Refusal {
    /// Whether another reader of the overwritten value is in the way.
    pub fn is_due_to_reader(self) -> bool {
        matches!(self, Self::Cycle { .. } | Self::ReadLater { .. } | Self::ReadTooFar { .. })
    }

    /// Whether the variant might be accepted if it were proposed before all others.
    pub fn may_succeed_if_first(self) -> bool {
        !matches!(
            self,
            Self::OutsideArena(_)
                | Self::TooCostly
                | Self::PieceOutlivesJoin
                | Self::WaitsInWidePad
                | Self::TurnedOff
                | Self::BetterWithout
        )
    }

    /// The same refusal in a graph whose values have moved.
    pub fn renumbered(mut self, moved: &Renumbering) -> Self {
        for value in self.values_mut() {
            *value = moved[*value];
        }
        self
    }

    /// The refusal of a node's variant as a note. Its first label is the node, and the others point
    /// at the write and at what forbids it.
    pub fn explain(self, graph: &Graph, node: Value, variant: &Variant) -> Diagnostic {
        let name = |value: Value| &graph[value].name;
        let operand = name(graph[node].operands[variant.operand()]);
        let (code, outcome) = match variant {
            Variant::Over(_) => ("not-in-place", format!("is not written over `{operand}`")),
            Variant::Holds(_) => ("copied-in", format!("copies `{operand}` in")),
            _ => ("not-a-view", format!("is a copy of `{operand}`, not a view")),
        };
        let message = format!("`{}` {outcome}: {}", name(node), self.reason(graph, node));

        let mut note = Diagnostic::note(code, message).because(Cause::NotShared);
        let obstacles = self.values().into_iter().filter(|&value| value != node).map(name);
        note.involved = [operand].into_iter().chain(obstacles).cloned().collect();
        if self.writer() != Some(node) {
            note = note.at_value(name(node), "this op");
        }
        if let Some(writer) = self.writer() {
            note = note.at_value(name(writer), "the write");
        }
        match self {
            Self::Cycle { reader, .. }
            | Self::ReadLater { reader, .. }
            | Self::ReadTooFar { reader, .. } => {
                note.at_value(name(reader), "the read that forbids it")
            }
            Self::OverwritesLiveOut { value, .. } => {
                note.at_value(name(value), "an output, or a kept input")
            }
            _ => note,
        }
    }

    /// The values that the reason speaks of.
    fn values(mut self) -> Vec<Value> {
        self.values_mut().into_iter().map(|value| *value).collect()
    }

    fn values_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Cycle { writer, reader, value }
            | Self::ReadLater { writer, reader, value }
            | Self::ReadTooFar { writer, reader, value } => vec![writer, reader, value],
            Self::OverwritesOwnOperand { writer, value }
            | Self::OverwritesShared { writer, value }
            | Self::AppendsToTrimmed { writer, value }
            | Self::OverwritesLiveOut { writer, value } => vec![writer, value],
            Self::AlreadyInBuffer { value, buffer } => vec![value, buffer],
            Self::NoStrides { value }
            | Self::NotRowMajor { value }
            | Self::KernelFormat { value }
            | Self::CrossesCut { value }
            | Self::Pinned { value } => vec![value],
            Self::WritesBroadcast { writer } => vec![writer],
            Self::HasVariant
            | Self::OutsideArena(_)
            | Self::OtherTiles
            | Self::TooCostly
            | Self::PieceOutlivesJoin
            | Self::WaitsInWidePad
            | Self::TurnedOff
            | Self::BetterWithout => Vec::new(),
        }
    }

    fn writer(self) -> Option<Value> {
        match self {
            Self::WritesBroadcast { writer }
            | Self::OverwritesOwnOperand { writer, .. }
            | Self::OverwritesLiveOut { writer, .. }
            | Self::OverwritesShared { writer, .. }
            | Self::AppendsToTrimmed { writer, .. }
            | Self::Cycle { writer, .. }
            | Self::ReadLater { writer, .. }
            | Self::ReadTooFar { writer, .. } => Some(writer),
            _ => None,
        }
    }

    /// The end of a sentence that has named `node`, which is "it", and its operand, which is
    /// "that".
    fn reason(self, graph: &Graph, node: Value) -> String {
        let name = |value: Value| &graph[value].name;
        let writer = match self.writer() {
            Some(writer) if writer != node => format!("`{}`", name(writer)),
            _ => "it".into(),
        };
        match self {
            Self::HasVariant => "another variant was chosen first".into(),
            Self::OutsideArena(StorageKind::Remote) => {
                "that lies in remote memory, and only values in the arena share bytes".into()
            }
            Self::OutsideArena(_) => {
                "that is a weight or a constant, and only values in the arena share bytes".into()
            }
            Self::OtherTiles => "the two are not placed on the same tiles".into(),
            Self::AlreadyInBuffer { value, buffer } => {
                format!(
                    "`{}` already has its place in the buffer of `{}`",
                    name(value),
                    name(buffer)
                )
            }
            Self::NoStrides { value } => {
                format!("no strides could describe where `{}` would lie", name(value))
            }
            Self::NotRowMajor { value } => {
                format!("`{}` is an input or an output, and would not be row-major", name(value))
            }
            Self::KernelFormat { value } => {
                format!("`{}` would not be stored as a kernel needs it", name(value))
            }
            Self::CrossesCut { value } => {
                format!("`{}` passes between two segments, and would not be row-major", name(value))
            }
            Self::Pinned { value } => {
                format!("`{}` already has its place, from an earlier segment", name(value))
            }
            Self::OverwritesShared { value, .. } => {
                format!(
                    "{writer} would overwrite `{}`, whose buffer holds a value that is still needed",
                    name(value)
                )
            }
            Self::AppendsToTrimmed { value, .. } => {
                format!(
                    "{writer} would append where the rest of what `{}` trims may lie",
                    name(value)
                )
            }
            Self::WritesBroadcast { .. } => {
                format!(
                    "{writer} would write a broadcast, in which several indices share an element"
                )
            }
            Self::OverwritesOwnOperand { value, .. } => {
                format!("{writer} would overwrite `{}` while still reading it", name(value))
            }
            Self::OverwritesLiveOut { value, .. } => {
                format!("{writer} would overwrite `{}`, which must outlast the run", name(value))
            }
            Self::Cycle { reader, value, .. } => {
                format!(
                    "`{}` reads `{}`, and can only run after {writer}",
                    name(reader),
                    name(value)
                )
            }
            Self::ReadLater { reader, value, .. } => {
                format!(
                    "`{}` reads `{}`, and is scheduled after {writer}",
                    name(reader),
                    name(value)
                )
            }
            Self::ReadTooFar { reader, value, .. } => format!(
                "`{}` reads `{}`, and too many nodes lie in between to move that before {writer}",
                name(reader),
                name(value)
            ),
            Self::TooCostly => {
                "too many values share the buffer to check it in bounded time".into()
            }
            Self::PieceOutlivesJoin => {
                "that piece is read again later, and packs better in a buffer of its own".into()
            }
            Self::WaitsInWidePad => {
                "that is a small part of it, made long before, and packs better in a buffer of its \
                 own"
                .into()
            }
            Self::TurnedOff => "its priority turns that off".into(),
            Self::BetterWithout => "the plan is smaller or cheaper this way".into(),
        }
    }
}
