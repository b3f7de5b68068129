//! Text that a test requires in its result, or forbids there.
//!
//! ```text
//! # present: over a
//! # absent: copy(
//! # count: 3 matmul(
//! ```
//!
//! A snapshot can be accepted whatever it holds, so these lines keep what the test is for.

use tuck_ir::{Diagnostic, Site, counted};
use tuck_ops::Checked;

use crate::directives::{Directive, fault};

/// The most lines of a result that a failure quotes.
const MAX_QUOTED_LINES: usize = 5;

/// How often some text must occur in a test's result.
pub struct Requirement {
    /// With one space for each run of white space.
    text: String,
    times: Times,
    site: Site,
}

#[derive(Clone, Copy)]
enum Times {
    AtLeastOnce,
    Exactly(usize),
}

impl Requirement {
    pub(crate) fn present(directive: &Directive<'_>) -> Checked<Self> {
        Self::new(directive.value, Times::AtLeastOnce, &directive.value_site)
    }

    pub(crate) fn absent(directive: &Directive<'_>) -> Checked<Self> {
        Self::new(directive.value, Times::Exactly(0), &directive.value_site)
    }

    pub(crate) fn count(directive: &Directive<'_>) -> Checked<Self> {
        let site = &directive.value_site;
        let (number, text) = directive.value.split_once(char::is_whitespace).unwrap_or_default();
        let Ok(times) = number.parse() else {
            return Err(fault(site, "this is not a number and then some text")
                .help("write it as in `3 matmul(`"));
        };
        Self::new(text.trim_start(), Times::Exactly(times), site)
    }

    fn new(written: &str, times: Times, site: &Site) -> Checked<Self> {
        // Quotes let the text start or end with a space.
        let unquoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let text = single_spaced(unquoted.unwrap_or(written));
        if text.trim().is_empty() {
            return Err(
                fault(site, "there is no text to look for").help("write some in the quotes")
            );
        }
        Ok(Self { text, times, site: site.clone() })
    }

    /// Refuses a result that doesn't have the text as often as it must.
    pub fn check(&self, result: &str) -> Checked<()> {
        let lines: Vec<&str> = result.lines().map(str::trim).filter(|it| !it.is_empty()).collect();
        let mut found = self.occurrences(&lines);
        let wanted = match self.times {
            Times::AtLeastOnce if !found.is_empty() => return Ok(()),
            Times::Exactly(times) if times == found.len() => return Ok(()),
            Times::AtLeastOnce => "be present".into(),
            Times::Exactly(0) => "be absent".into(),
            Times::Exactly(times) => format!("occur {}", counted(times, "time")),
        };

        let mut message = format!("\"{}\" must {wanted}, but ", self.text);
        if found.is_empty() {
            message += "the result doesn't have it";
            if let Some(nearest) = self.nearest(&lines) {
                message += &format!("; the nearest line is\n  {nearest}");
            }
        } else {
            message += &format!("the result has it {}, in", counted(found.len(), "time"));
            found.dedup();
            for &line in found.iter().take(MAX_QUOTED_LINES) {
                message += &format!("\n  {}", lines[line]);
            }
            if found.len() > MAX_QUOTED_LINES {
                let others = counted(found.len() - MAX_QUOTED_LINES, "more line");
                message += &format!("\n  and {others}");
            }
        }
        Err(Diagnostic::error("unmet", message)
            .at(self.site.clone(), "required here")
            .help("if that is as it should be, change or remove the line"))
    }

    /// For each occurrence of the text, the line that it starts in.
    fn occurrences(&self, lines: &[&str]) -> Vec<usize> {
        // The lines are searched as one, so that it doesn't matter where a long one is wrapped.
        let mut joined = String::new();
        let mut starts = Vec::new();
        for line in lines {
            // Wrapping gives the last item of a list a comma, and puts a break inside its brackets.
            if line.starts_with([')', ']', '}']) && joined.ends_with(',') {
                joined.pop();
            }
            starts.push(joined.len());
            if !joined.ends_with(['(', '[']) && !line.starts_with([')', ']']) {
                joined.push(' ');
            }
            joined += &single_spaced(line);
        }
        joined.push(' ');
        let line_at = |offset: usize| starts.partition_point(|&start| start <= offset) - 1;
        joined.match_indices(&self.text).map(|(offset, _)| line_at(offset)).collect()
    }

    /// The first of the lines that have the most of the text's words, if any has one.
    fn nearest<'a>(&self, lines: &[&'a str]) -> Option<&'a str> {
        let shared = |line: &str| {
            words(&self.text).filter(|word| words(line).any(|own| own == *word)).count()
        };
        // Of equals, `max_by_key` gives the last.
        lines.iter().rev().copied().max_by_key(|line| shared(line)).filter(|line| shared(line) > 0)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The text with one space for each run of white space.
fn single_spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        if !c.is_whitespace() {
            spaced.push(c);
        } else if !spaced.ends_with(' ') {
            spaced.push(' ');
        }
    }
    spaced
}
