//! How the JSON is laid out: a line for each key, and none for the items of a list.
//!
//! Most lists of a plan are shapes and strides. With a line for each number, they would be most of
//! its text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use tuck_ir::Diagnostic;
use tuck_ops::Checked;

/// The text of a value, which ends with a line break.
pub(super) fn to_text(value: &impl Serialize) -> Checked<String> {
    let mut text = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut text, InlineLists::default());
    value.serialize(&mut serializer).map_err(Diagnostic::bug)?;
    text.push(b'\n');
    String::from_utf8(text).map_err(Diagnostic::bug)
}

#[derive(Default)]
struct InlineLists {
    /// It never hears of a list, and so indents only for objects.
    objects: PrettyFormatter<'static>,
}

impl Formatter for InlineLists {
    fn begin_array_value<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        if first { Ok(()) } else { to.write_all(b", ") }
    }

    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.objects.begin_object(to)
    }

    fn end_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.objects.end_object(to)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.objects.begin_object_key(to, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.objects.begin_object_value(to)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.objects.end_object_value(to)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_key_has_a_line_and_lists_have_none() {
        let value = json!({ "region": [[0, 1], []], "reads": [{ "name": "x" }, {}] });
        let expected = r#"{
  "region": [[0, 1], []],
  "reads": [{
    "name": "x"
  }, {}]
}
"#;
        assert_eq!(to_text(&value).unwrap(), expected);
    }
}
