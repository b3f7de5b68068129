//! Answers from the last plan, for the parts of a file that no edit has come near since.
//!
//! They stand in while the file is planned again, and while a broken line leaves a graph with no
//! plan and its readers with no types. They are kept by name, and placed in the present text, so
//! they can't be misplaced. Offsets and step numbers are not kept, since an edit anywhere may
//! change them all.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_driver::Request;
use tuck_ir::syntax::{Form, Unit};
use tuck_ir::{Graph, Name, Span};

use super::file::ProgramFile;
use super::occurrence::NameTarget;
use super::plan_hints::{StorageByName, StorageNote, storage_hint};
use super::types::{describe_value, one_per_offset, type_hints};
use super::undisturbed::Undisturbed;
use crate::answers::{Hint, Hover};
use crate::spans::{is_at, touches};

/// What a file's hints and hovers said when it was last planned. It borrows from no database.
#[derive(Default)]
pub struct LastPlan {
    graphs: FxHashMap<Name, PlannedVersion>,
}

/// Which graphs need answers from the last plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unplanned {
    /// The new plan isn't ready.
    All,
    /// It is, but a graph with errors has no part in it.
    Broken,
}

/// One graph, as it was when it was planned.
pub(super) struct PlannedVersion {
    request: Request,
    pub(super) unit: Unit,
    pub(super) graph: Arc<Graph>,
    /// It is empty if a pass refused the graph.
    pub(super) storage: FxHashMap<Name, StorageNote>,
}

impl<'a> ProgramFile<'a> {
    pub(super) fn last_plan(&self) -> LastPlan {
        let mut graphs = FxHashMap::default();
        for unit in self.units {
            let Some(graph) = self.typed(unit) else { continue };
            let mut storage = FxHashMap::default();
            if let Some(planned) = self.plan(unit) {
                let by_name = StorageByName::new(&planned);
                for name in unit.defined_names() {
                    planned.compilation.oracle().poll();
                    storage.insert(name.clone(), by_name.note(name));
                }
            }
            let request = self.header.request.clone();
            let version =
                PlannedVersion { request, unit: unit.clone(), graph: graph.clone(), storage };
            graphs.insert(unit.name.item.clone(), version);
        }
        LastPlan { graphs }
    }

    /// What still holds of a graph's last plan, unless the graph has no need of that.
    fn undisturbed<'p>(
        &self,
        last: &'p LastPlan,
        unplanned: Unplanned,
        unit: &Unit,
    ) -> Option<Undisturbed<'p>> {
        let version = last.graphs.get(&unit.name.item)?;
        let graph = self.typed(unit)?;
        // A graph with errors has no outputs.
        let is_needed = unplanned == Unplanned::All || graph.outputs.is_empty();
        let is_comparable =
            version.request == self.header.request && version.unit.form == unit.form;
        (is_needed && is_comparable).then(|| Undisturbed::since(version, unit, graph))
    }

    pub(super) fn kept_hints(
        &self,
        last: &LastPlan,
        unplanned: Unplanned,
        span: &Span,
    ) -> Vec<Hint> {
        let mut hints = Vec::new();
        for unit in self.units.iter().filter(|unit| touches(&unit.extent.span, span)) {
            let Some(kept) = self.undisturbed(last, unplanned, unit) else { continue };
            hints.extend(type_hints(unit, span, |name| kept.lost_type(name)));
            // A plan or a program already says its choices in its text.
            if unit.form != Form::Graph {
                continue;
            }
            for line in unit.statements.iter().filter(|line| is_at(span, line.span().end)) {
                let notes = line.as_parsed().names.iter().map(|name| kept.storage(name));
                let notes: Option<Vec<_>> = notes.collect();
                hints.extend(notes.and_then(|notes| storage_hint(line, &notes)));
            }
        }
        one_per_offset(hints)
    }

    pub(super) fn kept_hover(
        &self,
        last: &LastPlan,
        unplanned: Unplanned,
        offset: usize,
    ) -> Option<Hover> {
        let (unit, found) = self.occurrence_at(offset)?;
        if found.target != NameTarget::Value {
            return None;
        }
        let kept = self.undisturbed(last, unplanned, unit)?;
        let mut markdown = describe_value(kept.node(&found.name)?);
        if let Some(note) = kept.storage(&found.name) {
            let label = note.label.as_deref().unwrap_or("in bytes of its own");
            markdown += &format!("\n\nAs last planned: {label}\n");
            for reason in &note.reasons {
                markdown += &format!("\n- {reason}");
            }
        }
        Some(Hover { markdown, span: found.span })
    }
}
