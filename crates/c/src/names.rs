//! Names in C. Those from a model may hold any text, and none of it gets through as syntax.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What could end a comment or a string, splice lines, begin a trigraph, or be taken for `@model`.
const SYNTAX: &AsciiSet = &CONTROLS.add(b'*').add(b'"').add(b'\\').add(b'?').add(b'%').add(b'@');
/// C99 promises to tell identifiers apart by 63 characters, which leaves room for a prefix and a
/// suffix.
const MAX_STEM: usize = 32;
/// The standard headers that the C includes.
const INCLUDED: [&str; 3] = ["math", "stddef", "stdint"];

/// What a model's files and symbols begin with.
#[derive(Clone, Debug)]
pub struct SymbolPrefix {
    text: String,
}

impl Default for SymbolPrefix {
    fn default() -> Self {
        Self { text: "model".into() }
    }
}

impl FromStr for SymbolPrefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if INCLUDED.contains(&text) {
            return Err("its header would hide the standard one of that name");
        }
        if !starts_with_letter(text) || !text.chars().all(is_word) {
            return Err("it must be a letter, then letters, digits or `_`");
        }
        Ok(Self { text: text.into() })
    }
}

impl fmt::Display for SymbolPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl SymbolPrefix {
    /// Puts the prefix for each `@model`, and in capitals for each `@MODEL`.
    pub(crate) fn apply(&self, text: &str) -> String {
        text.replace("@model", &self.text).replace("@MODEL", &self.text.to_ascii_uppercase())
    }
}

fn starts_with_letter(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The identifiers and keywords of some C, outside its comments and strings. Each comment must end
/// its line.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    let before_comments = code.lines().filter_map(|line| line.split("/*").next());
    // `string` writes no quote inside a literal, so every other piece is outside one.
    let outside_strings = before_comments.flat_map(|line| line.split('"').step_by(2));
    let tokens = outside_strings.flat_map(|code| code.split(|character| !is_word(character)));
    tokens.filter(|token| starts_with_letter(token))
}

/// The letters and digits of a name, as the middle of an identifier. Several names may have one
/// stem.
pub(crate) fn stem(name: &str) -> String {
    let parts = name.split(|character: char| !character.is_ascii_alphanumeric());
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    if parts.is_empty() {
        return "unnamed".into();
    }

    let mut stem = parts.join("_");
    stem.truncate(MAX_STEM);
    stem
}

/// A comment that shows some text.
pub(crate) fn comment(text: &str) -> String {
    format!("/* {} */", utf8_percent_encode(text, SYNTAX))
}

/// A string literal with exactly these bytes.
pub(crate) fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        let character = char::from(byte);
        if is_word(character) || " ,.[]-".contains(character) {
            literal.push(character);
        } else {
            // An octal escape ends after three digits. A hex one would swallow the digits after it.
            literal += &format!("\\{byte:03o}");
        }
    }
    literal.push('"');
    literal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_gets_through_as_syntax() {
        assert_eq!(
            comment("a */ b\\\n??/ @model é"),
            "/* a %2A/ b%5C%0A%3F%3F/ %40model %C3%A9 */"
        );
        assert_eq!(string("a\"\\1"), "\"a\\042\\1341\"");
        assert_eq!(stem("/encoder/layer.0:out"), "encoder_layer_0_out");
        assert_eq!(stem("图"), "unnamed");
        assert!("9lives".parse::<SymbolPrefix>().is_err());
        assert!("../x".parse::<SymbolPrefix>().is_err());
    }
}
