//! Making text from users' files safe to print.
//!
//! A model can name a tensor anything, and a terminal acts on some characters: it moves the cursor,
//! changes colours or reorders text. Such characters are written as in `\u001b`, which a quoted
//! name of a program, a JSON string and a YAML string in double quotes all read back.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a terminal may act on a character, and not just show it.
fn is_command(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n' && c != '\t') || reorders_text
}

/// Whether the character `c`, at this offset, must not reach a terminal. The `\r` of a CRLF may.
fn must_hide(text: &str, offset: usize, c: char) -> bool {
    is_command(c) && !text[offset..].starts_with("\r\n")
}

/// A quick answer for most texts, which may be megabytes long. With no early exit, it is vectorised.
fn is_plain_ascii(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n'))
}

/// The text with each character that a terminal would act on written as an escape.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    if is_plain_ascii(text) || !text.contains(is_command) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        if must_hide(text, offset, c) {
            _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// As [`escaped`], for a name. A line break is escaped too, or the rest of the name could pass for
/// a line of tuck's own.
pub(crate) fn escaped_name(name: &str) -> String {
    escaped(&name.replace('\n', "\\u000a")).into_owned()
}

/// As [`escaped`], for sentences that have names between backticks.
pub(crate) fn escaped_prose(text: &str) -> String {
    let mut prose = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, quoted)) = rest.split_once('`')
        && let Some((name, after)) = quoted.split_once('`')
    {
        _ = write!(prose, "{}`{}`", escaped(before), escaped_name(name));
        rest = after;
    }
    prose.push_str(&escaped(rest));
    prose
}

/// A file's text with `?` for each byte of a character that a terminal would act on, so that
/// offsets into it still hold.
pub(crate) fn masked(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        if !must_hide(text, offset, c) {
            masked.push(c);
        } else if c == '\r' {
            // A lone `\r` ends a line in every format that tuck reads.
            masked.push('\n');
        } else {
            masked.extend(std::iter::repeat_n('?', c.len_utf8()));
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_is_escaped_only_within_a_name() {
        assert_eq!(escaped_prose("`a\nb` is unread\nin `c`"), "`a\\u000ab` is unread\nin `c`");
        assert_eq!(escaped_prose("`a\r\nb`\r\n"), "`a\\u000d\\u000ab`\r\n");
        assert_eq!(escaped_prose("a lone `\nstays\x1b"), "a lone `\nstays\\u001b");
    }
}
