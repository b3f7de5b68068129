//! The names that a segment's graph has in place of the user's.
//!
//! Passes copy names and derive new ones from them, as `h.1` from `h`. They treat a placeholder
//! like any other name, and so each name in an answer still says which real one it comes from.

use std::fmt;

use tuck_ir::{Name, Value};

/// What every placeholder starts with. Unicode keeps this code point for a program's own use.
pub(crate) const MARK: char = '\u{FDD0}';

/// What a name in a segment's graph stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placeholder {
    /// The name of this value of the segment.
    Value(Value),
    /// All the names that this value answers to besides its own.
    Sources(Value),
    /// The name of the segment's output at this position.
    Output(usize),
}

/// A text that starts with a placeholder.
pub(crate) struct Parsed<'a> {
    pub(crate) placeholder: Placeholder,
    /// What follows it, such as the `.1` of a derived name.
    pub(crate) rest: &'a str,
}

impl Placeholder {
    pub(crate) fn parse(text: &str) -> Option<Parsed<'_>> {
        let (kind, text) = text.strip_prefix(MARK)?.split_at_checked(1)?;
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let (number, rest) = text.split_at(digits);
        let number = number.parse().ok()?;
        let placeholder = match kind {
            "v" => Self::Value(Value::at(number)),
            "s" => Self::Sources(Value::at(number)),
            "o" => Self::Output(number),
            _ => return None,
        };
        Some(Parsed { placeholder, rest })
    }

    pub(crate) fn name(self) -> Name {
        self.to_string().into()
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "{MARK}v{}", value.index()),
            Self::Sources(value) => write!(f, "{MARK}s{}", value.index()),
            Self::Output(position) => write!(f, "{MARK}o{position}"),
        }
    }
}
