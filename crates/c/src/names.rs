//! Names in C. Those from a model may hold any text, and none of it gets through as syntax.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What could end a comment or a string, splice lines, or begin a trigraph.
const SYNTAX: &AsciiSet = &CONTROLS.add(b'*').add(b'"').add(b'\\').add(b'?').add(b'%');
/// C99 promises to tell identifiers apart by 63 characters, which leaves room for a prefix and a
/// suffix.
const MAX_STEM: usize = 32;
/// The standard headers that the C includes.
const INCLUDED: [&str; 3] = ["math", "stddef", "stdint"];

/// What a model's files and symbols begin with.
#[derive(Clone, Debug)]
pub struct Prefix(String);

impl Default for Prefix {
    fn default() -> Self {
        Self("model".into())
    }
}

impl FromStr for Prefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if INCLUDED.contains(&text) {
            return Err("its header would hide the standard one of that name");
        }
        let is_identifier = text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(is_word);
        if is_identifier {
            Ok(Self(text.into()))
        } else {
            Err("it must be a letter, then letters, digits or `_`")
        }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Prefix {
    /// Puts the prefix for each `@model`, and in capitals for each `@MODEL`.
    pub(crate) fn apply(&self, text: &str) -> String {
        text.replace("@model", &self.0).replace("@MODEL", &self.0.to_ascii_uppercase())
    }
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The identifiers and keywords of some C, whose comments end their lines.
pub(crate) fn words(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().filter_map(|line| line.split("/*").next());
    let words = lines
        .flat_map(|line| line.split('"').step_by(2))
        .flat_map(|code| code.split(|character| !is_word(character)));
    words.filter(|word| word.starts_with(|first: char| first.is_ascii_alphabetic()))
}

/// The letters and digits of a name, as the middle of an identifier. Several names may have one
/// stem.
pub(crate) fn stem(name: &str) -> String {
    let parts: Vec<_> = name.split(|character: char| !character.is_ascii_alphanumeric()).collect();
    let mut stem = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
    stem.truncate(MAX_STEM);
    if stem.is_empty() { "unnamed".into() } else { stem }
}

/// A comment that shows some text.
pub(crate) fn comment(text: &str) -> String {
    format!("/* {} */", utf8_percent_encode(text, SYNTAX)).replace('@', "%40")
}

/// A string literal with exactly these bytes.
pub(crate) fn string(text: &str) -> String {
    let spelt = |byte: u8| match char::from(byte) {
        plain if is_word(plain) || " ,.[]-".contains(plain) => plain.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(spelt).collect::<String>())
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
        assert!("9lives".parse::<Prefix>().is_err() && "../x".parse::<Prefix>().is_err());
    }
}
