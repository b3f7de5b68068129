//! The nearest valid YAML to a half-typed text. No repair moves a byte that comes before the
//! cursor.

use std::borrow::Cow;

use tuck_config::{Outline, Word};
use tuck_ir::{Name, Site, Span};

/// Stands at the cursor, so that there is a scalar there even before anything is typed.
pub(super) const CURSOR: char = '\u{e000}';
/// The most lines that are left out of one text.
const MAX_BROKEN_LINES: usize = 6;
/// How many lines may lie between a mistake and the place where the parser meets it.
const MAX_LAG: usize = 3;

/// The scalars of a text, or the offset at which it stops being YAML.
pub(super) fn parse(text: &str) -> Result<Vec<Word>, usize> {
    Outline::parse(&Name::default(), text).map(|outline| outline.words(text)).map_err(|error| {
        match error.labels.first().map(|label| &label.site) {
            Some(Site::Text { span, .. }) => span.start,
            _ => 0,
        }
    })
}

/// The line that an offset is in, without its ending.
pub(super) fn line_at(text: &str, offset: usize) -> Span {
    let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    start..text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length)
}

/// The text with spaces in place of the lines that break it, and its scalars.
pub(super) fn without_broken_lines(text: &str) -> (Cow<'_, str>, Vec<Word>) {
    let (mut text, mut parsed) = (Cow::from(text), parse(text));
    for _ in 0..MAX_BROKEN_LINES {
        let Err(at) = parsed else { break };
        let previous = |line: &Span| Some(line_at(&text, line.start.checked_sub(1)?));
        let lines = std::iter::successors(Some(line_at(&text, at)), previous);
        let attempts = lines
            .filter(|line| !text[line.clone()].trim().is_empty())
            .take(1 + MAX_LAG)
            .map(|line| {
                let blanked =
                    [&text[..line.start], &" ".repeat(line.len()), &text[line.end..]].concat();
                let parsed = parse(&blanked);
                (blanked, parsed)
            });
        let progress = |(_, parsed): &(String, Result<_, usize>)| {
            parsed.as_ref().err().copied().unwrap_or(usize::MAX)
        };
        let Some(best) = attempts.min_by_key(|attempt| std::cmp::Reverse(progress(attempt))) else {
            break;
        };
        (text, parsed) = (best.0.into(), best.1);
    }
    (text, parsed.unwrap_or_default())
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
    let end = line_at(text, offset).end;
    let (head, tail) = (format!("{}{CURSOR}{}", &text[..offset], &text[offset..end]), &text[end..]);
    let brackets = closers(&head);
    // A bracket that opens inside a string needs no closing, and those are the innermost.
    let outer = (0..=brackets.len().min(4)).map(|inner| &brackets[inner..]);
    let closed =
        outer.flat_map(|brackets| ["", "\"", "'"].map(|quote| format!("{quote}{brackets}")));
    let endings: Vec<String> = ["".into(), ":".into()].into_iter().chain(closed).collect();
    let has_cursor = |words: &Vec<Word>| words.iter().any(|word| word.value.contains(CURSOR));
    let texts =
        [tail, ""].into_iter().flat_map(|tail| endings.iter().map(move |ending| (ending, tail)));
    let mut texts = texts.map(|(ending, tail)| format!("{head}{ending}{tail}"));
    let whole = texts.clone().find_map(|text| parse(&text).ok());
    whole
        .or_else(|| texts.find_map(|text| Some(without_broken_lines(&text).1).filter(has_cursor)))
        .unwrap_or_default()
}
