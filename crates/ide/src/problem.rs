//! From a diagnostic to the problem that an editor shows.

use tuck_ir::{Diagnostic, Label, Name, Span, Typo};

use crate::answers::{Edit, Fix, Location, Problem, RelatedPlace};
use crate::paths::display_name;

/// How the diagnostics that bear on one file find their places.
pub(crate) trait PlacesProblems {
    /// The file's path.
    fn path(&self) -> &Name;

    /// Where a label points, if that is in a text.
    fn locate(&self, label: &Label) -> Option<Location>;

    /// What to mark for a diagnostic that has no place in the file, given its main one. With none,
    /// it isn't shown.
    fn stand_in(&self, main: Option<&Location>) -> Option<Span>;

    /// The edit that corrects a typo within a diagnostic's main place.
    fn respelling(&self, main: &Location, typo: &Typo) -> Option<Edit>;

    /// The problem to show in this file for a diagnostic, whose main place may be in another.
    fn problem(&self, diagnostic: &Diagnostic) -> Option<Problem> {
        let mut related = Vec::new();
        for label in &diagnostic.labels {
            if let Some(location) = self.locate(label) {
                related.push(RelatedPlace { location, text: label.text.clone() });
            }
        }
        let main = related.first().map(|place| place.location.clone());

        // The first place in this file is the one that is marked.
        let span = match related.iter().position(|place| place.location.file == *self.path()) {
            Some(own) => related.remove(own).location.span,
            None => self.stand_in(main.as_ref())?,
        };

        let mut message = diagnostic.to_string();
        let mut fixes = Vec::new();
        if let Some(main) = &main {
            if main.file != *self.path() {
                message = format!("in `{}`: {message}", display_name(&main.file));
            }
            if let Some(typo) = &diagnostic.typo
                && let Some(edit) = self.respelling(main, typo)
            {
                let title = format!("Change `{}` to `{}`", typo.written, typo.meant);
                fixes.push(Fix { title, edits: vec![edit] });
            }
        }
        if let Some(help) = &diagnostic.help {
            message += &format!("\n{help}");
        }

        Some(Problem {
            span,
            severity: diagnostic.severity,
            code: diagnostic.code,
            message: without_flags(&message),
            related,
            fixes,
        })
    }
}

/// An editor has no command line, so each flag that a text quotes with its value is put in words.
fn without_flags(text: &str) -> String {
    let mut reworded = text.to_string();
    // Every other stretch between backticks is a quotation.
    for quotation in text.split('`').skip(1).step_by(2) {
        if let Some(words) = flag_in_words(quotation) {
            reworded = reworded.replace(&format!("`{quotation}`"), &words);
        }
    }
    reworded
}

fn flag_in_words(flag_and_value: &str) -> Option<String> {
    Some(match flag_and_value.split_once(' ')? {
        ("--budget", size) => format!("a budget of {size}"),
        ("--pipeline", name) => format!("the pipeline `{name}`"),
        ("--target", name) => format!("the target `{name}`"),
        ("--dim", dimension) => format!("`{dimension}` in the setting `dims`"),
        ("--set", setting) => format!("`{setting}`"),
        ("--by-rows", _) => "the option `fit.by_rows`".into(),
        _ => return None,
    })
}
