//! The nearest valid YAML to a half-typed text. No repair moves a byte that comes before the
//! cursor.

use std::borrow::Cow;
use std::cmp::Reverse;

use tuck_config::{Outline, Word};
use tuck_ir::{Name, Site, Span};

use crate::spans::line_at;

/// Stands at the cursor, so that there is a scalar there even before anything is typed.
pub(super) const CURSOR: char = '\u{e000}';
/// The most lines that are left out of one text.
const MAX_BROKEN_LINES: usize = 6;
/// How many lines may lie between a mistake and the place where the parser meets it.
const MAX_LAG: usize = 3;
/// The most open brackets that are supposed to lie within a string.
const MAX_QUOTED_BRACKETS: usize = 4;

/// The scalars of a text, or the offset at which it stops being YAML.
pub(super) fn parse(text: &str) -> Result<Vec<Word>, usize> {
    match Outline::parse(&Name::default(), text) {
        Ok(outline) => Ok(outline.words(text)),
        Err(error) => match error.labels.first().map(|label| &label.site) {
            Some(Site::Text { span, .. }) => Err(span.start),
            _ => Err(0),
        },
    }
}

/// A text with spaces in place of the lines that broke it.
pub(super) struct RepairedText<'a> {
    pub(super) text: Cow<'a, str>,
    /// Its scalars, or none if it is still broken.
    pub(super) words: Vec<Word>,
}

/// A text, and what parsing it gives.
struct ParseAttempt<'a> {
    text: Cow<'a, str>,
    parsed: Result<Vec<Word>, usize>,
}

impl<'a> ParseAttempt<'a> {
    fn new(text: Cow<'a, str>) -> Self {
        Self { parsed: parse(&text), text }
    }

    /// How far the parser got.
    fn progress(&self) -> usize {
        match self.parsed {
            Ok(_) => usize::MAX,
            Err(offset) => offset,
        }
    }
}

/// Blanks lines one at a time, each time the one that lets the parser get furthest.
pub(super) fn without_broken_lines(text: &str) -> RepairedText<'_> {
    let mut current = ParseAttempt::new(text.into());
    for _ in 0..MAX_BROKEN_LINES {
        let Err(offset) = current.parsed else { break };
        let attempts = suspect_lines(&current.text, offset)
            .into_iter()
            .map(|line| ParseAttempt::new(blanked(&current.text, line).into()));
        // Of equals `min_by_key` gives the first, which is the line nearest to the error.
        let Some(best) = attempts.min_by_key(|attempt| Reverse(attempt.progress())) else { break };
        current = best;
    }
    RepairedText { text: current.text, words: current.parsed.unwrap_or_default() }
}

/// The line of an error and a few before it, going upwards, without the blank ones.
fn suspect_lines(text: &str, offset: usize) -> Vec<Span> {
    let previous = |line: &Span| Some(line_at(text, line.start.checked_sub(1)?));
    let upwards = std::iter::successors(Some(line_at(text, offset)), previous);
    upwards.filter(|line| !text[line.clone()].trim().is_empty()).take(1 + MAX_LAG).collect()
}

fn blanked(text: &str, line: Span) -> String {
    [&text[..line.start], &" ".repeat(line.len()), &text[line.end..]].concat()
}

/// What closes the brackets that a text leaves open.
fn closers(text: &str) -> String {
    let mut open = Vec::new();
    for c in text.lines().flat_map(|line| line.chars().take_while(|&c| c != '#')) {
        match c {
            '[' => open.push(']'),
            '{' => open.push('}'),
            ']' | '}' => _ = open.pop(),
            _ => {}
        }
    }
    open.into_iter().rev().collect()
}

/// The scalars of a text with [`CURSOR`] at an offset, once what is being typed there has been
/// finished.
pub(super) fn with_cursor(text: &str, offset: usize) -> Vec<Word> {
    let line_end = line_at(text, offset).end;
    let head = format!("{}{CURSOR}{}", &text[..offset], &text[offset..line_end]);

    // Each ending is tried with the lines below, and then without them.
    let endings = line_endings(&head);
    let candidates = || {
        let pairs = [&text[line_end..], ""].into_iter();
        let pairs = pairs.flat_map(|tail| endings.iter().map(move |ending| (ending, tail)));
        pairs.map(|(ending, tail)| format!("{head}{ending}{tail}"))
    };
    if let Some(words) = candidates().find_map(|candidate| parse(&candidate).ok()) {
        return words;
    }

    // Some other line is broken too. A repair is no use if it blanks the cursor's own.
    let mut repairs = candidates().map(|candidate| without_broken_lines(&candidate).words);
    repairs.find(|words| words.iter().any(|word| word.value.contains(CURSOR))).unwrap_or_default()
}

/// What might finish the last line of a text: nothing, a key's colon, or a quote and brackets.
fn line_endings(text: &str) -> Vec<String> {
    let brackets = closers(text);
    let mut endings = vec![String::new(), ":".into()];
    // A bracket that opens inside a string needs no closing, and those are the innermost.
    for quoted in 0..=brackets.len().min(MAX_QUOTED_BRACKETS) {
        for quote in ["", "\"", "'"] {
            endings.push(format!("{quote}{}", &brackets[quoted..]));
        }
    }
    endings
}
