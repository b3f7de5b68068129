//! Indented lines of C, and the loops that they lie in.

use std::fmt::{Display, Write};

/// How many numbers a line of a table has.
const PER_LINE: usize = 12;

/// The body of a function.
#[derive(Default)]
pub(crate) struct Code {
    text: String,
    /// How many blocks are open.
    depth: usize,
}

impl Code {
    pub(crate) fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "{}{line}", "    ".repeat(self.depth + 1));
    }

    /// Opens a block, which lasts to the end of the scope.
    pub(crate) fn open(&mut self, head: impl Display) {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
    }

    /// Writes some lines, and closes the blocks that they open.
    pub(crate) fn scope<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth;
        let result = write(self);
        self.close_to(depth);
        result
    }

    fn close_to(&mut self, depth: usize) {
        while self.depth > depth {
            self.depth -= 1;
            self.line("}");
        }
    }

    /// Opens a loop from `start` up to `end`, and gives its variable.
    pub(crate) fn range(&mut self, start: impl Display, end: impl Display) -> String {
        let index = format!("i{}", self.depth);
        self.open(format_args!("for (idx {index} = {start}; {index} < {end}; {index}++)"));
        index
    }

    /// The variable of a new loop from 0, unless it would only be 0.
    pub(crate) fn count(&mut self, extent: usize) -> String {
        if extent == 1 { ZERO.into() } else { self.range(0, extent) }
    }

    /// Defines an array of constants. It has one at least, as C demands.
    pub(crate) fn table<T: Display>(
        &mut self,
        ty: &str,
        name: &str,
        items: impl IntoIterator<Item = T>,
    ) {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        let head = format!("static const {ty} {name}[] = {{");
        match items.len() {
            0 => self.line(format_args!("{head}0}};")),
            1..=PER_LINE => self.line(format_args!("{head}{}}};", items.join(", "))),
            _ => {
                self.line(head);
                items
                    .chunks(PER_LINE)
                    .for_each(|row| self.line(format_args!("    {},", row.join(", "))));
                self.line("};");
            }
        }
    }

    pub(crate) fn finish(mut self) -> String {
        self.close_to(0);
        self.text
    }
}

/// The index of an axis that no loop runs along.
pub(crate) const ZERO: &str = "0";

/// `constant` plus each index times its factor. An index that is no single term must be in
/// brackets.
pub(crate) fn affine<'a>(
    terms: impl IntoIterator<Item = (&'a str, isize)>,
    constant: isize,
) -> String {
    let terms = terms.into_iter().filter(|&(index, factor)| index != ZERO && factor != 0);
    let mut sum = String::new();
    for (index, factor) in
        terms.map(|(index, factor)| (Some(index), factor)).chain([(None, constant)])
    {
        let sign = match (sum.is_empty(), factor < 0) {
            (true, is_negative) => ["", "-"][usize::from(is_negative)],
            (false, is_negative) => [" + ", " - "][usize::from(is_negative)],
        };
        _ = match (index, factor.unsigned_abs()) {
            (None, 0) if !sum.is_empty() => Ok(()),
            (None, size) => write!(sum, "{sign}{size}"),
            (Some(index), 1) => write!(sum, "{sign}{index}"),
            (Some(index), size) => write!(sum, "{sign}{index} * {size}"),
        };
    }
    sum
}
