//! Explaining a name that a line can't use. This needs no types, so a broken line hides no
//! misspelling below it.

use tuck_ir::syntax::{Expr, Statement};
use tuck_ir::{Diagnostic, Name, Site, Span};

use super::reader::GraphReader;
use crate::Checked;
use crate::language::{Resolver, Surroundings};

impl GraphReader<'_> {
    /// Refuses the first name in a line that stands for nothing there.
    pub(super) fn resolve(&self, statement: &Statement, expr: &Expr) -> Checked<()> {
        let stand_ins =
            statement.whole.iter().flatten().map(|parameter| parameter.name.item.clone());
        Resolver::new(self.builder.oracle().library(), stand_ins)
            .within(self)
            .expression(expr, &self.file.site)
    }

    fn too_early(&self, message: String, here: &Site, definition: &Span) -> Diagnostic {
        Diagnostic::error("used-early", message)
            .at(here.clone(), "used here")
            .at(self.file.site.within(definition), "defined here")
    }
}

impl Surroundings for GraphReader<'_> {
    fn has_value(&self, name: &str) -> bool {
        self.datum(name).is_some() || self.broken.contains(name)
    }

    fn values(&self) -> Vec<&Name> {
        let mut names: Vec<_> =
            self.unit.defined_names().filter(|name| self.has_value(name)).collect();
        names.sort();
        names
    }

    fn has_graph(&self, name: &str) -> bool {
        self.file.above.contains_key(name)
    }

    fn later_value(&self, name: &str, here: &Site) -> Option<Diagnostic> {
        let definition = &self.unit.definition(name)?;
        // A line's names are declared before it is read, and bound only afterwards.
        Some(if self.definition(name).is_some() {
            let message = format!("`{name}` is read by the line that defines it");
            self.too_early(message, here, definition).help("read a value from a line above")
        } else {
            let message = format!("`{name}` is defined below this line");
            let help = "move its definition above its first reader";
            self.too_early(message, here, definition).help(help)
        })
    }

    fn later_graph(&self, name: &str, here: &Site) -> Option<Diagnostic> {
        let graph = self.file.units.iter().find(|unit| **unit.name == *name)?;
        Some(if graph.name == self.unit.name {
            let message = format!("the graph `{name}` can't call itself");
            self.too_early(message, here, &graph.name.span)
                .help("call an op, or a graph above this one")
        } else {
            let message = format!("the graph `{name}` is defined below this one");
            self.too_early(message, here, &graph.name.span).help("move it above its first caller")
        })
    }
}
