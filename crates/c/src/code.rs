//! Indented lines of C, and the loops that they lie in.

use std::fmt::Display;

use indexmap::IndexSet;

use crate::count::Count;

/// How many numbers a line of a table has.
const ITEMS_PER_LINE: usize = 12;
const MOST_UNROLLED_ROUNDS: usize = 5;
const INDENT: &str = "    ";

/// The index of an axis that no loop runs along.
pub(crate) const ZERO: &str = "0";

/// The body of a function.
///
/// A block stays open to the end of the enclosing [`Self::scope`], or else of the body. So whatever
/// opens a loop just goes on to write its inside.
#[derive(Default)]
pub(crate) struct CCode {
    text: String,
    /// How many blocks are open.
    depth: usize,
    shared_tables: IndexSet<SharedTable>,
}

/// An array of constants outside any function. A C compiler would not merge equal ones within them.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct SharedTable {
    pub(crate) ty: &'static str,
    pub(crate) items: Vec<String>,
}

impl SharedTable {
    fn name(position: usize) -> String {
        format!("table_{}", position + 1)
    }

    /// Its definition, as the table at this position.
    pub(crate) fn definition(&self, position: usize) -> String {
        table_lines(self.ty, &Self::name(position), &self.items).join("\n") + "\n"
    }
}

/// What a function's text has in place of the name of its own shared table at this position.
fn stand_in(position: usize) -> String {
    format!("@table{position}@")
}

/// The definition of an array of constants.
fn table_lines<T: Display>(
    ty: &str,
    name: &str,
    items: impl IntoIterator<Item = T>,
) -> Vec<String> {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    let head = format!("static const {ty} {name}[] = {{");
    match items.len() {
        // C has no empty array.
        0 => vec![format!("{head}0}};")],
        1..=ITEMS_PER_LINE => vec![format!("{head}{}}};", items.join(", "))],
        _ => {
            let rows =
                items.chunks(ITEMS_PER_LINE).map(|row| format!("{INDENT}{},", row.join(", ")));
            [head].into_iter().chain(rows).chain(["};".into()]).collect()
        }
    }
}

impl CCode {
    pub(crate) fn line(&mut self, line: impl Display) {
        let indent = INDENT.repeat(self.depth + 1);
        self.text += &format!("{indent}{line}\n");
    }

    /// Opens a block after this `for` or `if`.
    pub(crate) fn open(&mut self, head: impl Display) {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
    }

    /// Writes some lines, and closes the blocks that they open.
    pub(crate) fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let depth = self.depth;
        write(self);
        self.close_to(depth);
    }

    /// How many blocks are open.
    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// Closes blocks until only this many are open.
    pub(crate) fn close_to(&mut self, depth: usize) {
        while self.depth > depth {
            self.depth -= 1;
            self.line("}");
        }
    }

    /// Opens a loop from `start` up to `end`, and gives its variable.
    pub(crate) fn open_range(&mut self, start: impl Display, end: impl Display) -> String {
        // Naming it by its depth keeps it apart from the variables of the loops round it.
        let index = format!("i{}", self.depth);
        self.open(format_args!("for (idx {index} = {start}; {index} < {end}; {index}++)"));
        index
    }

    /// Opens a loop from 0, and gives its variable. One round needs no loop, and gives [`ZERO`].
    pub(crate) fn open_loop(&mut self, rounds: impl Into<Count>) -> String {
        let rounds = rounds.into();
        if rounds.is_one() { ZERO.into() } else { self.open_range(0, rounds) }
    }

    /// As [`Self::open_loop`], and asks the C compiler to unroll a short loop.
    pub(crate) fn open_unrolled(&mut self, rounds: usize) -> String {
        if (2..=MOST_UNROLLED_ROUNDS).contains(&rounds) {
            self.line("UNROLLED");
        }
        self.open_loop(rounds)
    }

    /// Defines an array of constants.
    pub(crate) fn table<T: Display>(
        &mut self,
        ty: &str,
        name: &str,
        items: impl IntoIterator<Item = T>,
    ) {
        for line in table_lines(ty, name, items) {
            self.line(line);
        }
    }

    /// Gives what stands for the name of an array of constants that all functions share.
    pub(crate) fn shared_table(&mut self, table: SharedTable) -> String {
        let (position, _) = self.shared_tables.insert_full(table);
        stand_in(position)
    }

    /// As [`Self::finish`], for a body that may read shared tables. It adds those that are new to
    /// `tables`, and names each after its position there.
    pub(crate) fn finish_sharing(mut self, tables: &mut IndexSet<SharedTable>) -> String {
        for (position, table) in std::mem::take(&mut self.shared_tables).into_iter().enumerate() {
            let (shared, _) = tables.insert_full(table);
            self.text = self.text.replace(&stand_in(position), &SharedTable::name(shared));
        }
        self.finish()
    }

    /// Closes every block, and gives the text.
    pub(crate) fn finish(mut self) -> String {
        self.close_to(0);
        self.text
    }
}

/// The sum of each index times its factor, and of a constant, such as `i0 * 8 + i1 - 3`. An index
/// that is more than one term must be in brackets.
pub(crate) fn affine<'a>(
    terms: impl IntoIterator<Item = (&'a str, isize)>,
    constant: isize,
) -> String {
    let mut sum = String::new();
    for (index, factor) in terms {
        if index == ZERO || factor == 0 {
            continue;
        }
        push_sign(&mut sum, factor);
        sum += index;
        if factor.unsigned_abs() != 1 {
            sum += &format!(" * {}", factor.unsigned_abs());
        }
    }

    if constant != 0 || sum.is_empty() {
        push_sign(&mut sum, constant);
        sum += &constant.unsigned_abs().to_string();
    }
    sum
}

/// Writes what goes before the magnitude of the next term of a sum.
fn push_sign(sum: &mut String, term: isize) {
    let sign = if sum.is_empty() {
        if term < 0 { "-" } else { "" }
    } else if term < 0 {
        " - "
    } else {
        " + "
    };
    sum.push_str(sign);
}
