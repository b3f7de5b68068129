//! Finding the header of a table, and the columns that it names.

use tuck_ir::{Name, nearest};
use tuck_ops::Checked;

use super::table::{CsvField, SEPARATORS, rows};

/// The columns that are read. The first [`REQUIRED`] must be there.
pub(super) const COLUMNS: [&str; 7] =
    ["id", "lower", "upper", "size", "alignment", "group", "position"];
pub(super) const REQUIRED: usize = 4;
/// The column that holds the answer.
pub(super) const OFFSET: &str = "offset";

/// How many rows may lie above the header, as a title or the details of an export do.
const MAX_PREAMBLE: usize = 20;

/// How a file holds its table.
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// The number of rows above the header.
    pub(super) preamble: usize,
}

impl Dialect {
    /// Takes for the header the first row that names the most columns, under any separator.
    pub(super) fn detect(file: &Name, text: &str) -> Self {
        let mut best = Self { separator: b',', preamble: 0 };
        let mut most_named = 0;
        for separator in SEPARATORS {
            let rows = rows(file, text, separator).map_while(Result::ok);
            for (preamble, row) in rows.take(MAX_PREAMBLE + 1).enumerate() {
                let is_named = |column: &&&str| row.iter().any(|title| title.is(column));
                let named = COLUMNS[..REQUIRED].iter().filter(is_named).count();
                if named > most_named {
                    most_named = named;
                    best = Self { separator, preamble };
                }
            }
        }
        best
    }
}

/// Where each of [`COLUMNS`] lies in a row.
pub(super) struct Columns {
    pub(super) id: usize,
    pub(super) lower: usize,
    pub(super) upper: usize,
    pub(super) size: usize,
    pub(super) alignment: Option<usize>,
    pub(super) group: Option<usize>,
    pub(super) position: Option<usize>,
}

impl Columns {
    pub(super) fn find(header: &[CsvField]) -> Checked<Self> {
        Ok(Self {
            id: find_required(header, "id")?,
            lower: find_required(header, "lower")?,
            upper: find_required(header, "upper")?,
            size: find_required(header, "size")?,
            alignment: find_optional(header, "alignment")?,
            group: find_optional(header, "group")?,
            position: find_optional(header, "position")?,
        })
    }

    pub(super) fn holds_numbers(&self, column: usize) -> bool {
        [self.lower, self.upper, self.size].contains(&column)
            || [self.alignment, self.position].contains(&Some(column))
    }
}

fn find_optional(header: &[CsvField], name: &str) -> Checked<Option<usize>> {
    let mut found = (0..header.len()).filter(|&column| header[column].is(name));
    let first = found.next();
    if let Some(second) = found.next() {
        let message = format!("there are two columns called `{name}`");
        return Err(header[second].error(message, "remove one"));
    }
    Ok(first)
}

fn find_required(header: &[CsvField], name: &str) -> Checked<usize> {
    if let Some(column) = find_optional(header, name)? {
        return Ok(column);
    }
    let message = format!("the column `{name}` is missing");
    if let Some(typo) = header.iter().find(|title| nearest(&title.text, [name]).is_some()) {
        return Err(typo.error(message, format!("did you mean `{name}`?")));
    }
    let help = "start with `id,lower,upper,size`, parted by commas, semicolons or tabs";
    Err(header[0].error(message, help))
}
