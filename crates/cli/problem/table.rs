//! CSV as spreadsheets and scripts save it, and as it is safe for them to open.

use tuck_ir::{Diagnostic, Name, Site, Size, Span};
use tuck_ops::Checked;

use super::decimal::Decimal;
use crate::support::terminal::escaped;

/// What may lie between fields. Spreadsheets use `;` where the comma is the decimal mark.
pub(super) const SEPARATORS: [u8; 3] = *b",;\t";

/// One field, and where it lies.
#[derive(Clone)]
pub(super) struct CsvField {
    pub(super) text: String,
    pub(super) site: Site,
}

impl CsvField {
    pub(super) fn error(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error("bad-csv", message).at(self.site.clone(), "here").help(help)
    }

    /// Whether this field of the header names that column.
    pub(super) fn is(&self, column: &str) -> bool {
        self.text.eq_ignore_ascii_case(column)
    }

    /// Rewrites a whole number that was saved as a float, such as `12.0` or `1.2e1`, in digits
    /// alone. Any other text stays as it is.
    pub(super) fn normalise_whole_number(&mut self) -> Checked<()> {
        let Some(number) = Decimal::parse(&self.text) else { return Ok(()) };
        let text = &self.text;
        if number.may_group_thousands() {
            let message = format!(
                "`{text}` is not a whole number, unless it has a separator between its thousands"
            );
            return Err(self.error(message, "save the numbers as plain digits, as in 1024"));
        }
        // A size that has lost its last digits would let buffers overlap.
        if number.implies_digits() && text.contains("E+") {
            return Err(self.error(
                format!("`{text}` may have been rounded by a spreadsheet"),
                "format the column as a number with no exponent, and save it again",
            ));
        }
        if let Some(digits) = number.whole_digits() {
            self.text = digits;
        }
        Ok(())
    }

    pub(super) fn time(&self) -> Checked<i64> {
        let help = "write a whole number in plain digits, which fits in 64 bits with its sign";
        self.text.parse().map_err(|_| self.error(format!("`{}` is not a time", self.text), help))
    }

    pub(super) fn bytes(&self) -> Checked<usize> {
        let help = "write a whole number of bytes in plain digits, or with a unit, as in 512KiB";
        if self.text.starts_with('-') {
            return Err(self.error(format!("`{}` is negative", self.text), help));
        }
        if self.text.contains(['.', ',']) && !self.text.ends_with(char::is_alphabetic) {
            return Err(self.error(format!("`{}` is not a whole number of bytes", self.text), help));
        }
        self.text.parse().map(|Size(bytes)| bytes).map_err(|why| self.error(why, help))
    }
}

/// The rows that aren't blank, as they are read.
pub(super) fn rows<'a>(
    file: &'a Name,
    text: &'a str,
    separator: u8,
) -> impl Iterator<Item = Checked<Vec<CsvField>>> + 'a {
    let body = text.trim_start_matches('\u{feff}');
    let table = TableText { file, body, body_start: text.len() - body.len(), separator };
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(body.as_bytes());
    reader.into_records().filter_map(move |record| match record {
        Ok(record) if record.iter().all(str::is_empty) => None,
        Ok(record) => Some(Ok(table.fields(&record))),
        Err(error) => {
            let refusal = Diagnostic::error("bad-csv", error.to_string());
            Some(Err(refusal.at(table.site(0..0), "here")))
        }
    })
}

/// A file's text, for finding where each field lies. The reader knows only where a record starts.
struct TableText<'a> {
    file: &'a Name,
    /// The text after any byte order mark. Offsets are into this.
    body: &'a str,
    body_start: usize,
    separator: u8,
}

impl TableText<'_> {
    fn fields(&self, record: &csv::StringRecord) -> Vec<CsvField> {
        let record_start = record.position().map_or(0, |position| position.byte() as usize);
        let rest = self.body.get(record_start..).unwrap_or_default();
        // A record's position may be that of the line ends before it.
        let mut start = self.body.len() - rest.trim_start_matches(['\r', '\n']).len();
        let mut fields = Vec::new();
        for text in record {
            let end = self.field_end(start);
            fields.push(CsvField { text: text.into(), site: self.site(start..end) });
            start = self.body.len().min(end + 1);
        }
        fields
    }

    /// The first separator or line end from `start` on that is not between quotes.
    fn field_end(&self, start: usize) -> usize {
        let mut is_quoted = false;
        for (offset, &byte) in self.body.as_bytes()[start..].iter().enumerate() {
            is_quoted ^= byte == b'"';
            if !is_quoted && [self.separator, b'\r', b'\n'].contains(&byte) {
                return start + offset;
            }
        }
        self.body.len()
    }

    fn site(&self, span: Span) -> Site {
        let span = self.body_start + span.start..self.body_start + span.end;
        Site::Text { file: self.file.clone(), span }
    }
}

/// A text as it is safe to write in a cell. An apostrophe goes before whatever a spreadsheet would
/// run as a formula, and control characters are escaped. Doing it twice changes nothing more.
pub(super) fn safe_cell(text: &str) -> String {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    let mut cell = String::new();
    // A spreadsheet that expects another separator starts a new cell after each of those.
    for part in escaped(text).split_inclusive([';', '\t']) {
        if !is_number && part.trim_start().starts_with(['=', '+', '-', '@']) {
            cell.push('\'');
        }
        cell += part;
    }
    cell
}

/// The text of a file of these rows, with commas between their cells.
pub(super) fn write(rows: &[Vec<String>]) -> Checked<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|text| safe_cell(text))).map_err(Diagnostic::bug)?;
    }
    let bytes = writer.into_inner().map_err(Diagnostic::bug)?;
    String::from_utf8(bytes).map_err(Diagnostic::bug)
}
