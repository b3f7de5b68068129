//! Characters that look like a space, or like nothing, but that YAML takes for letters.
//!
//! They come with text that is copied from a web page. In a comment or a sentence they do no harm.
//! Anywhere else the file means something other than it shows, and the error that follows would
//! point at a line that looks right.

use serde_yaml::Value;
use tuck_ir::{Diagnostic, Name, Site};

/// A character that misleads the eye.
struct Impostor {
    name: &'static str,
    looks_like: &'static str,
}

fn impostor(c: char) -> Option<Impostor> {
    let (name, looks_like) = match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a non-breaking space", " "),
        '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => ("a typographic space", " "),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => ("a zero-width space", ""),
        _ => return None,
    };
    Some(Impostor { name, looks_like })
}

/// The text as it looks.
fn apparent(text: &str) -> String {
    let mut apparent = String::with_capacity(text.len());
    for c in text.chars() {
        match impostor(c) {
            Some(impostor) => apparent += impostor.looks_like,
            None => apparent.push(c),
        }
    }
    apparent
}

/// Refuses the first such character that changes what `parse` makes of the file.
pub(super) fn check(
    file: &Name,
    text: &str,
    parse: impl Fn(&str) -> Result<Value, Diagnostic>,
) -> Result<(), Diagnostic> {
    let body = text.trim_start_matches('\u{feff}');
    if body.is_ascii() {
        return Ok(());
    }
    let suspects: Vec<_> = body.char_indices().filter(|(_, c)| impostor(*c).is_some()).collect();
    if suspects.is_empty() {
        return Ok(());
    }
    let meant = parse(&apparent(body));
    // Whether the file still means what it shows with the suspects up to this one left in it. A
    // binary search on this finds the first that does harm.
    let are_harmless_through = |&(at, c): &(usize, char)| {
        let (kept, rest) = body.split_at(at + c.len_utf8());
        match (parse(&(kept.to_string() + &apparent(rest))), &meant) {
            (Ok(read), Ok(meant)) => means_the_same(&read, meant),
            (Err(read), Err(meant)) => read.message == meant.message,
            // The file relies on the character, as in `doc: Note: this`.
            (Ok(_), Err(_)) => true,
            (Err(_), Ok(_)) => false,
        }
    };
    if suspects.last().is_some_and(are_harmless_through) {
        return Ok(());
    }
    let Some(&(at, c)) = suspects.get(suspects.partition_point(are_harmless_through)) else {
        return Ok(());
    };
    let Some(Impostor { name, looks_like }) = impostor(c) else { return Ok(()) };
    let start = text.len() - body.len() + at;
    let message = format!("YAML reads {name} (U+{:04X}) as part of a word", u32::from(c));
    let fix = if looks_like.is_empty() { "delete it" } else { "type a plain space in its place" };
    Err(Diagnostic::error("yaml", message)
        .at(Site::Text { file: file.clone(), span: start..start + c.len_utf8() }, "here")
        .help(format!("{fix}; text that was copied from a web page may hold more of them")))
}

/// The depth of both values is limited by their parser.
fn means_the_same(read: &Value, meant: &Value) -> bool {
    match (read, meant) {
        (Value::Mapping(read), Value::Mapping(meant)) => {
            read.len() == meant.len()
                && read.keys().zip(meant.keys()).all(|(a, b)| means_the_same(a, b))
                && read.values().zip(meant.values()).all(|(a, b)| means_the_same(a, b))
        }
        (Value::Sequence(read), Value::Sequence(meant)) => {
            read.len() == meant.len() && read.iter().zip(meant).all(|(a, b)| means_the_same(a, b))
        }
        // Sentences and expressions take any space for a space.
        (Value::String(read), Value::String(meant)) if meant.contains([' ', '\n', '(']) => {
            apparent(read).split_whitespace().eq(meant.split_whitespace())
        }
        _ => read == meant,
    }
}
