//! The names that a line can't use. They are checked without types, so a broken line hides no
//! misspelling below it.

use tuck_ir::syntax::{Expr, Spanned, Statement};
use tuck_ir::{Diagnostic, Name, Site};

use super::Reader;
use crate::Checked;
use crate::language::{Resolver, Surroundings};

impl Reader<'_> {
    /// Refuses the first name in a line that stands for nothing there.
    pub(super) fn resolve(&self, statement: &Statement, expr: &Expr) -> Checked<()> {
        let stand_ins =
            statement.whole.iter().flatten().map(|parameter| parameter.name.item.clone());
        Resolver::new(self.builder.oracle().library(), stand_ins)
            .within(self)
            .expression(expr, self.site)
    }

    fn too_early(&self, message: String, here: &Site, definition: &Spanned<Name>) -> Diagnostic {
        Diagnostic::error("used-early", message)
            .at(here.clone(), "used here")
            .at(self.site.within(&definition.span), "defined here")
    }
}

impl Surroundings for Reader<'_> {
    fn has_value(&self, name: &str) -> bool {
        self.scope.get(name).is_some() || self.broken.contains(name)
    }

    fn values(&self) -> Vec<&Name> {
        let mut names: Vec<_> = self
            .unit
            .definitions()
            .map(|name| &name.item)
            .filter(|name| self.has_value(name))
            .collect();
        names.sort();
        names
    }

    fn has_graph(&self, name: &str) -> bool {
        self.graphs.contains_key(name)
    }

    fn later_value(&self, name: &str, here: &Site) -> Option<Diagnostic> {
        let definition = self.unit.definitions().find(|defined| *defined.item == *name)?;
        // A line's names are declared before it is read.
        let (message, help) = match self.defined.contains_key(name) {
            true => (
                format!("`{name}` is read by the line that defines it"),
                "read a value from a line above",
            ),
            false => (
                format!("`{name}` is defined below this line"),
                "move its definition above its first reader",
            ),
        };
        Some(self.too_early(message, here, definition).help(help))
    }

    fn later_graph(&self, name: &str, here: &Site) -> Option<Diagnostic> {
        let graph = self.units.iter().find(|unit| **unit.name == *name)?;
        let (message, help) = match graph.name == self.unit.name {
            true => (
                format!("the graph `{name}` can't call itself"),
                "call an op, or a graph above this one",
            ),
            false => (
                format!("the graph `{name}` is defined below this one"),
                "move it above its first caller",
            ),
        };
        Some(self.too_early(message, here, &graph.name).help(help))
    }
}
