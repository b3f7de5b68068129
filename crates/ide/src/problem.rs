//! From a diagnostic to the problem that an editor shows.

use tuck_ir::{Diagnostic, Label, Name, Span, Typo};

use crate::{Edit, Fix, Location, Problem};

/// How the diagnostics that bear on one file find their places.
pub(crate) trait Placing {
    /// The file's path.
    fn path(&self) -> &Name;

    /// Where a label points, if that is in a text.
    fn locate(&self, label: &Label) -> Option<Location>;

    /// What to mark for a diagnostic that has no place in the file, given its main one. With none,
    /// it isn't shown.
    fn stand_in(&self, main: Option<&Location>) -> Option<Span>;

    /// The edit that corrects a typo within a diagnostic's main place.
    fn respelling(&self, main: &Location, typo: &Typo) -> Option<Edit>;

    fn problem(&self, diagnostic: &Diagnostic) -> Option<Problem> {
        let located = |label: &Label| Some((self.locate(label)?, label.text.clone()));
        let mut related: Vec<_> = diagnostic.labels.iter().filter_map(located).collect();
        let main = related.first().map(|(main, _)| main.clone());
        let span = match related.iter().position(|(place, _)| place.file == *self.path()) {
            Some(own) => related.remove(own).0.span,
            None => self.stand_in(main.as_ref())?,
        };
        let fix = main.as_ref().zip(diagnostic.typo.as_deref()).and_then(|(main, typo)| {
            let title = format!("Change `{}` to `{}`", typo.written, typo.meant);
            Some(Fix { title, edits: vec![self.respelling(main, typo)?] })
        });
        let elsewhere = main.filter(|main| main.file != *self.path());
        let prefix = elsewhere
            .map(|main| format!("in `{}`: ", crate::file_name(&main.file)))
            .unwrap_or_default();
        let help = diagnostic.help.as_ref().map(|help| format!("\n{help}")).unwrap_or_default();
        let message = without_flags(&format!("{prefix}{diagnostic}{help}"));
        Some(Problem {
            span,
            severity: diagnostic.severity,
            code: diagnostic.code,
            message,
            related,
            fixes: Vec::from_iter(fix),
        })
    }
}

/// An editor has no command line, so each flag that a text quotes with its value is put in words.
fn without_flags(text: &str) -> String {
    let reworded = |quoted: &str| {
        Some(match quoted.split_once(' ')? {
            ("--budget", size) => format!("a budget of {size}"),
            ("--pipeline", name) => format!("the pipeline `{name}`"),
            ("--target", name) => format!("the target `{name}`"),
            ("--dim", dimension) => format!("`{dimension}` in the setting `dims`"),
            ("--set", setting) => format!("`{setting}`"),
            _ => return None,
        })
    };
    let quotes =
        text.split('`').skip(1).step_by(2).filter_map(|quoted| Some((quoted, reworded(quoted)?)));
    quotes.fold(text.to_string(), |text, (quoted, words)| {
        text.replace(&format!("`{quoted}`"), &words)
    })
}
