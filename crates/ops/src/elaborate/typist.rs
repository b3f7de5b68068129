//! Typing the graphs of a file, again after each edit.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::Name;
use tuck_ir::syntax::Unit;

use super::Elaboration;
use super::earlier::TypedGraph;
use super::reader::{FileContext, GraphReader};
use crate::{Library, Lookup, Oracle};

/// Types one file again after each edit. What it has typed before changes only how soon it answers.
/// It is cheap to copy.
#[derive(Clone, Default)]
pub struct Typist {
    /// The ops that it has typed with.
    library: Option<Arc<Library>>,
    /// What its last answer rests on, among those ops.
    lookups: BTreeSet<Lookup>,
    /// An earlier version of the graph of each name.
    graphs: FxHashMap<Name, Arc<TypedGraph>>,
    /// The last units that it was given, and its answer.
    last: Option<(Arc<Vec<Unit>>, Arc<Elaboration>)>,
}

impl Typist {
    /// Types the units of a file. A graph may call those above it.
    pub fn elaborate(
        &mut self,
        oracle: &dyn Oracle,
        file: &Name,
        units: &Arc<Vec<Unit>>,
    ) -> Arc<Elaboration> {
        if self.library.as_deref() != Some(oracle.library()) {
            *self = Self { library: Some(Arc::new(oracle.library().clone())), ..Self::default() };
        }
        // An error may point into an op's body, which can move and still compare equal.
        if let Some((last_units, answer)) = &self.last
            && Arc::ptr_eq(last_units, units)
            && answer.errors.is_empty()
        {
            oracle.library().log_again(&self.lookups);
            return answer.clone();
        }

        // A line that is copied looks nothing up. It had no error, so it found all of its ops.
        self.lookups.retain(|lookup| matches!(lookup, Lookup::Declaration(_)));
        oracle.library().log_again(&self.lookups);
        let answer = Arc::new(self.type_units(oracle, file, units));
        self.lookups = oracle.library().lookups();
        self.last = Some((units.clone(), answer.clone()));
        answer
    }

    fn type_units(
        &mut self,
        oracle: &dyn Oracle,
        file: &Name,
        units: &Arc<Vec<Unit>>,
    ) -> Elaboration {
        let mut context = FileContext::new(file, units);
        let mut graphs = Vec::new();
        let mut errors = Vec::new();
        let mut remembered = FxHashMap::default();
        for (position, unit) in units.iter().enumerate() {
            let earlier = self.graphs.get(&unit.name.item);
            let reader = GraphReader::new(oracle, &context, unit, earlier.map(Arc::as_ref));
            let (elaborated, record) = reader.read(&mut errors);

            let is_sound = elaborated.is_sound();
            let version = match earlier {
                // A half-typed line leaves its readers without types. The version from before it
                // has them all, for when the line is finished.
                Some(earlier) if earlier.is_sound && !is_sound => earlier.clone(),
                _ => Arc::new(TypedGraph {
                    units: units.clone(),
                    position,
                    graph: elaborated.graph.clone(),
                    record,
                    is_sound,
                }),
            };
            remembered.insert(unit.name.item.clone(), version);

            // Nothing can call the last graph, which is often by far the largest to copy.
            if position + 1 < units.len() {
                context.make_callable(oracle.library(), unit, &elaborated);
            }
            graphs.push(elaborated);
        }
        self.graphs = remembered;
        Elaboration { graphs, errors }
    }
}
