//! Telling the user why a value is not in place.

use tuck_ir::{Diagnostic, Graph, Plan, Value, ValueMap, Variant};
use tuck_ops::Oracle;
use tuck_plan::Refusal;

use super::draft::RefusedVariant;

/// Whether a refusal costs bytes. A node that got one variant needs no other, but a concat copies
/// each operand that it doesn't hold.
pub(super) fn is_worth_telling(plan: &Plan, refused: &RefusedVariant) -> bool {
    plan[refused.value].variant == Variant::Fresh || matches!(refused.variant, Variant::Holds(_))
}

/// The variants that a plan was refused. A long graph has thousands, and most edits end with no one
/// asking about them, so they are put into words only on request.
pub struct Refusals {
    list: Vec<RefusedVariant>,
}

impl Refusals {
    /// These refusals, in the joined plan of a graph with these `kept` inputs. Those that deserve a
    /// warning are taken out, and worded at once.
    pub(super) fn with_warnings(
        oracle: &dyn Oracle,
        graph: &Graph,
        kept: &[Value],
        mut list: Vec<RefusedVariant>,
    ) -> (Self, Vec<Diagnostic>) {
        let whole = WholeGraph::new(graph, kept);
        for refused in &mut list {
            refused.reason = whole.true_reason(refused.reason);
        }
        let unwritable =
            list.extract_if(.., |refused| is_unwritable_target(oracle, graph, refused));
        let warnings =
            unwritable.map(|it| unwritable_target_warning(note_on(graph, &it))).collect();
        (Self { list }, warnings)
    }

    /// The reason for each. `graph` is that of their plan.
    pub fn explain(&self, graph: &Graph) -> Vec<Diagnostic> {
        self.list.iter().map(|refused| note_on(graph, refused)).collect()
    }
}

fn note_on(graph: &Graph, refused: &RefusedVariant) -> Diagnostic {
    refused.reason.explain(graph, refused.value, &refused.variant)
}

/// What a segment didn't know. It took every value that crosses a cut for an input or an output.
struct WholeGraph<'a> {
    graph: &'a Graph,
    kept: &'a [Value],
    is_returned: ValueMap<bool>,
    last_readers: ValueMap<Option<Value>>,
}

impl<'a> WholeGraph<'a> {
    fn new(graph: &'a Graph, kept: &'a [Value]) -> Self {
        let mut last_readers = graph.table(None);
        for (reader, node) in graph.iter() {
            for &operand in &node.operands {
                last_readers[operand] = Some(reader);
            }
        }
        Self { graph, kept, is_returned: graph.returned(), last_readers }
    }

    fn true_reason(&self, reason: Refusal) -> Refusal {
        match reason {
            Refusal::OverwritesLiveOut { writer, value }
                if !self.is_returned[value] && self.kept.binary_search(&value).is_err() =>
            {
                match self.last_readers[value].filter(|&reader| reader > writer) {
                    Some(reader) => Refusal::ReadLater { writer, reader, value },
                    None => Refusal::OverwritesShared { writer, value },
                }
            }
            Refusal::NotRowMajor { value }
                if !self.is_returned[value] && !self.graph[value].op.is_parameter() =>
            {
                Refusal::CrossesCut { value }
            }
            _ => reason,
        }
    }
}

/// Whether the operand can't be written, although the op takes it only as a place to write. Whoever
/// wrote `remote_load(like)` expects `like` to be used, so that deserves a warning.
fn is_unwritable_target(oracle: &dyn Oracle, graph: &Graph, refused: &RefusedVariant) -> bool {
    if !matches!(refused.reason, Refusal::OutsideArena(_) | Refusal::WritesBroadcast { .. }) {
        return false;
    }
    // A constant, such as the zeros of PopART's `Init`, is plainly there only for its type.
    let mut target = &graph[graph[refused.value].operands[refused.variant.operand()]];
    while let [only] = target.operands[..] {
        target = &graph[only];
    }
    if target.op.constant().is_some() {
        return false;
    }
    let meaning = oracle.meaning(graph, refused.value);
    meaning.is_ok_and(|meaning| !meaning.reads(refused.variant.operand()))
}

fn unwritable_target_warning(note: Diagnostic) -> Diagnostic {
    let help =
        "it gets a buffer of its own; to load in place, give it a tensor that can be written";
    let warning = Diagnostic::warning("unwritable-target", note.message).help(help);
    Diagnostic { labels: note.labels, ..warning }
}
