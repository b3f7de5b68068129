//! How names are written: which need backticks, and how a piece's number is joined on.

use super::lexer::{is_word_start, word_length};
use crate::DType;

/// Words that are no keywords, but mean something else in some of the places where a name stands.
const AMBIGUOUS: [&str; 4] = ["piece", "not", "start", "end"];

/// Whether a word is a name only in backticks.
pub fn is_keyword(word: &str) -> bool {
    let is_reserved = matches!(
        word,
        "return" | "if" | "then" | "else" | "for" | "in" | "true" | "false" | "inf" | "nan" | "as"
    );
    is_reserved || DType::named(word).is_some()
}

/// A name as programs write it: in backticks, unless it is an identifier.
pub fn quoted(name: &str) -> String {
    let (stem, piece) = split_piece(name);
    let is_identifier = stem.starts_with(is_word_start) && word_length(stem) == stem.len();
    if is_identifier && !is_keyword(stem) && !AMBIGUOUS.contains(&stem) {
        name.into()
    } else {
        // The number stays outside the backticks, where a loop can step it.
        enclosed(stem, '`') + piece
    }
}

/// `text` between quotes, with what would end or garble it escaped.
pub fn enclosed(text: &str, quote: char) -> String {
    let mut enclosed = String::from(quote);
    for c in text.chars() {
        if c == quote || c == '\\' {
            enclosed.extend(['\\', c]);
        } else if c.is_control() {
            enclosed += &format!("\\u{:04x}", u32::from(c));
        } else {
            enclosed.push(c);
        }
    }
    enclosed.push(quote);
    enclosed
}

/// A name as its stem and the number of its piece, which may be empty: `h~3` is `h` and `~3`.
pub fn split_piece(name: &str) -> (&str, &str) {
    let Some(tilde) = name.rfind('~') else { return (name, "") };
    // `h~03` would be read back as `h~3`, so only a number in its plain form counts.
    let digits = &name[tilde + 1..];
    let is_plain_number = digits.parse::<u32>().is_ok_and(|number| number.to_string() == digits);
    if is_plain_number { name.split_at(tilde) } else { (name, "") }
}
