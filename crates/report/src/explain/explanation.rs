//! An answer of `explain`, apart from where it is shown.

use tuck_ir::Diagnostic;

use crate::short_names::ShortNames;
use crate::text::{Justify, justified_table};

/// An answer: a sentence, a table of `N` columns, and the decisions behind them. Names stand in
/// backticks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation<const N: usize> {
    /// The gist.
    pub title: String,
    /// The facts.
    pub rows: Vec<[String; N]>,
    /// The decisions.
    pub sections: Vec<Section>,
    /// How the columns are aligned in text.
    pub(crate) columns: [Justify; N],
}

/// Decisions under a heading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// What they have in common.
    pub heading: &'static str,
    /// The decisions, in the order that they were made.
    pub decisions: Vec<Diagnostic>,
}

impl Section {
    /// A section, unless there are no decisions to put in it.
    pub(crate) fn unless_empty(heading: &'static str, decisions: Vec<Diagnostic>) -> Option<Self> {
        (!decisions.is_empty()).then_some(Self { heading, decisions })
    }
}

impl<const N: usize> Explanation<N> {
    /// Shortens the long names in the table and the decisions.
    pub fn shorten_details(&mut self, names: &ShortNames) {
        for cell in self.rows.iter_mut().flatten() {
            *cell = names.shorten_within(cell);
        }
        for decision in self.sections.iter_mut().flat_map(|section| &mut section.decisions) {
            decision.message = names.shorten_within(&decision.message);
        }
    }

    /// Shortens the long names in the title.
    pub fn shorten_title(&mut self, names: &ShortNames) {
        self.title = names.shorten_within(&self.title);
    }

    /// As text, with each section's decisions as `show` gives them, and all else as `plain` does.
    pub fn text(
        &self,
        plain: impl Fn(&str) -> String,
        show: impl Fn(&[Diagnostic]) -> String,
    ) -> String {
        // `plain` may change a cell's width, so it comes before the columns are measured.
        let rows: Vec<_> =
            self.rows.iter().map(|row| row.each_ref().map(|cell| plain(cell))).collect();
        let mut paragraphs = vec![plain(&self.title) + "\n", justified_table(self.columns, &rows)];
        for section in &self.sections {
            paragraphs.push(plain(section.heading) + "\n");
            paragraphs.push(show(&section.decisions));
        }
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n")
    }
}
