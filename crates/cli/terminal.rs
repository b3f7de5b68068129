//! Keeping the text of users' files from giving orders to a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a terminal may act on a character, and not just show it.
fn is_command(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n' && c != '\t') || reorders_text
}

/// Whether the character at this offset must not reach a terminal. The `\r` of a line's end may.
fn is_command_in(text: &str, at: usize, c: char) -> bool {
    is_command(c) && !text[at..].starts_with("\r\n")
}

/// The text with each such character written as in `\u001b`. A quoted name of a program, a JSON
/// string and a YAML string in double quotes all read that back as the character.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if is_command_in(text, at, c) {
            _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// A file's text with `?` for each byte of such a character, so that offsets into it still hold. A
/// lone `\r` ends a line in every format that tuck reads, so it becomes `\n`.
pub(crate) fn masked(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        match c {
            _ if !is_command_in(text, at, c) => masked.push(c),
            '\r' => masked.push('\n'),
            _ => masked.extend(std::iter::repeat_n('?', c.len_utf8())),
        }
    }
    masked
}
