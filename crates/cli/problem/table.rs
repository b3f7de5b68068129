//! CSV as spreadsheets and scripts save it, and as it is safe for them to open.

use tuck_ir::{Diagnostic, Name, Site, Size, Span};
use tuck_ops::Checked;

use crate::terminal::escaped;

/// What may lie between fields. Spreadsheets use `;` where the comma is the decimal mark.
pub(super) const SEPARATORS: [u8; 3] = *b",;\t";

/// One field, and where it lies.
#[derive(Clone)]
pub(super) struct Field {
    pub(super) text: String,
    pub(super) site: Site,
}

impl Field {
    pub(super) fn bad(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error("bad-csv", message).at(self.site.clone(), "here").help(help)
    }

    /// Whether it is the name of this column.
    pub(super) fn is(&self, column: &str) -> bool {
        self.text.eq_ignore_ascii_case(column)
    }

    /// Respells a whole number that was saved as a float, such as `12.0` or `1.2e1`, in digits
    /// alone. Any other text stays as it is.
    pub(super) fn respell_whole_number(&mut self) -> Checked<()> {
        let Some(number) = Decimal::parse(&self.text) else { return Ok(()) };
        let text = &self.text;
        if number.may_group_thousands() {
            let message = format!(
                "`{text}` is not a whole number, unless it has a separator between its thousands"
            );
            return Err(self.bad(message, "save the numbers as plain digits, as in 1024"));
        }
        // A size that has lost its last digits would let buffers overlap.
        if number.implies_digits() && text.contains("E+") {
            return Err(self.bad(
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
        self.text.parse().map_err(|_| self.bad(format!("`{}` is not a time", self.text), help))
    }

    pub(super) fn bytes(&self) -> Checked<usize> {
        let help = "write a whole number of bytes in plain digits, or with a unit, as in 512KiB";
        if self.text.starts_with('-') {
            return Err(self.bad(format!("`{}` is negative", self.text), help));
        }
        if self.text.contains(['.', ',']) && !self.text.ends_with(char::is_alphabetic) {
            return Err(self.bad(format!("`{}` is not a whole number of bytes", self.text), help));
        }
        self.text.parse().map(|size: Size| size.0).map_err(|why| self.bad(why, help))
    }
}

/// A number that is written with a decimal mark, an exponent or both.
struct Decimal<'a> {
    sign: &'a str,
    whole: &'a str,
    fraction: &'a str,
    exponent: Option<i8>,
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, Some(exponent.parse().ok()?)),
            None => (unsigned, None),
        };
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let is_decimal =
            !whole.is_empty() && whole != unsigned && is_digits(whole) && is_digits(fraction);
        is_decimal.then_some(Self { sign, whole, fraction, exponent })
    }

    /// `1.000` is one in some countries, and a thousand in others.
    fn may_group_thousands(&self) -> bool {
        self.exponent.is_none()
            && self.fraction.len() == 3
            && self.whole.len() <= 3
            && !self.whole.starts_with('0')
    }

    /// The number in plain digits, if it is whole.
    fn whole_digits(&self) -> Option<String> {
        let digits = format!("{}{}", self.whole, self.fraction);
        let point = self.whole.len().saturating_add_signed(self.exponent.unwrap_or(0).into());
        let padded = format!("{digits:0<point$}");
        let (whole, fraction) = padded.split_at(point);
        if fraction.bytes().any(|digit| digit != b'0') {
            return None;
        }
        Some(match whole.trim_start_matches('0') {
            "" => "0".into(),
            whole => format!("{}{whole}", self.sign.trim_start_matches('+')),
        })
    }

    /// Whether it has digits that its exponent only implies, as `1.23E+11` has.
    fn implies_digits(&self) -> bool {
        self.exponent.is_some_and(|exponent| isize::from(exponent) > self.fraction.len() as isize)
    }
}

/// The rows that aren't blank, as they are read.
pub(super) fn rows<'a>(
    file: &'a Name,
    text: &'a str,
    separator: u8,
) -> impl Iterator<Item = Checked<Vec<Field>>> + 'a {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let site = move |span: Span| Site::Text {
        file: file.clone(),
        span: skipped + span.start..skipped + span.end,
    };
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(body.as_bytes());
    let is_blank = |record: &csv::StringRecord| record.iter().all(str::is_empty);
    let records = reader.into_records().filter(move |record| !record.as_ref().is_ok_and(is_blank));
    records.map(move |record| {
        let record = record.map_err(|error| {
            Diagnostic::error("bad-csv", error.to_string()).at(site(0..0), "here")
        })?;
        // The reader knows where a record starts, but not where its fields do.
        let rest =
            body.get(record.position().map_or(0, |at| at.byte() as usize)..).unwrap_or_default();
        let mut start = body.len() - rest.trim_start_matches(['\r', '\n']).len();
        let field = |text: &str| {
            let mut is_quoted = false;
            let ends = |c: char| {
                is_quoted ^= c == '"';
                !is_quoted && [char::from(separator), '\r', '\n'].contains(&c)
            };
            let span = start..body[start..].find(ends).map_or(body.len(), |length| start + length);
            start = body.len().min(span.end + 1);
            Field { text: text.into(), site: site(span) }
        };
        Ok(record.iter().map(field).collect())
    })
}

/// The cell that holds a text. An apostrophe goes before whatever a spreadsheet would run as a
/// formula, and control characters are escaped. A cell's own cell is itself.
pub(super) fn cell(text: &str) -> String {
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
pub(super) fn write(rows: impl Iterator<Item = Vec<String>>) -> Checked<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|text| cell(text))).map_err(Diagnostic::bug)?;
    }
    String::from_utf8(writer.into_inner().map_err(Diagnostic::bug)?).map_err(Diagnostic::bug)
}
