//! From the syntax tree of a `.tuck` file to typed graphs.
//!
//! Graphs are read from the top of the file down, and each graph line by line. An editor needs
//! answers about text that is half written, so an error stops only its own line. The names that
//! such a line defines are marked as broken, and the lines that read them are checked for spelling
//! but not typed. So each mistake is reported once.
//!
//! A [`Typist`] remembers each graph, and after an edit copies most of its nodes from that
//! `earlier` version.

mod definitions;
mod dispatch;
mod earlier;
mod lines;
mod names;
mod outputs;
mod places;
mod precedent;
mod reader;
mod storage;
mod typist;

use std::sync::Arc;

use tuck_ir::syntax::Unit;
use tuck_ir::{Cause, Diagnostic, Graph, Name, Site, Storage, ValueMap, did_you_mean};

use crate::{MAIN, Oracle};
pub use reader::effect_number;
pub use typist::Typist;

/// One graph of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elaborated {
    /// Its graph.
    pub graph: Arc<Graph>,
    /// Each value's storage, unless it is a plain graph.
    pub storage: Option<ValueMap<Storage>>,
}

impl Elaborated {
    /// Whether it is free of errors. A graph with errors is left without outputs.
    fn is_sound(&self) -> bool {
        !self.graph.outputs.is_empty()
    }
}

/// Every graph of a file, typed as far as it can be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elaboration {
    /// One for each unit. One with errors has the values of the lines that are right, and no
    /// outputs.
    pub graphs: Vec<Elaborated>,
    /// The errors of them all.
    pub errors: Vec<Diagnostic>,
}

impl Elaboration {
    /// The graph called `name`, unless it or one that it calls has errors. `units` are those that
    /// this was made from.
    pub fn sound_graph(&self, units: &[Unit], name: &str) -> Option<&Elaborated> {
        let position = units.iter().position(|unit| **unit.name == *name)?;
        Some(&self.graphs[position]).filter(|found| found.is_sound())
    }

    /// The graph called `name`, or all the errors. `file` and `units` are those that this was made
    /// from.
    pub fn graph(
        &self,
        file: &Name,
        units: &[Unit],
        name: &str,
    ) -> Result<&Elaborated, Vec<Diagnostic>> {
        if !units.iter().any(|unit| **unit.name == *name) {
            let mut errors = self.errors.clone();
            errors.push(no_such_graph(file, units, name));
            return Err(errors);
        }
        match self.sound_graph(units, name) {
            Some(graph) if self.errors.is_empty() => Ok(graph),
            _ => Err(self.errors.clone()),
        }
    }
}

fn no_such_graph(file: &Name, units: &[Unit], name: &str) -> Diagnostic {
    let help = match name {
        MAIN => "name the graph to compile `main`, or choose one with `--graph`".into(),
        _ => did_you_mean(name, units.iter().map(|unit| &unit.name.item)),
    };
    let span = units.first().map_or(0..0, |unit| unit.name.span.clone());
    Diagnostic::error("no-main", format!("this file has no graph called `{name}`"))
        .because(Cause::NoSuchGraph)
        .at(Site::Text { file: file.clone(), span }, "here")
        .help(help)
}

/// Types every graph of a file and gives `main`, or all the errors.
pub fn elaborate(
    oracle: &dyn Oracle,
    file: &Name,
    units: &[Unit],
) -> Result<Elaborated, Vec<Diagnostic>> {
    let elaboration = Typist::default().elaborate(oracle, file, &Arc::new(units.to_vec()));
    elaboration.graph(file, units, MAIN).cloned()
}
