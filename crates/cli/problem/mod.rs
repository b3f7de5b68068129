//! Packing problems as CSV, in minimalloc's format: a row for each buffer, with
//! `id,lower,upper,size`.
//!
//! A buffer is alive from the time `lower` up to, but not at, `upper`. Rows that name the same
//! `group` move together, each at its `position` from the group's offset.

mod columns;
mod decimal;
mod export;
mod table;

use std::collections::HashMap;

use columns::{COLUMNS, Columns, Dialect, OFFSET};
pub(crate) use export::of_program;
use table::{CsvField, safe_cell};
use tuck_ir::{Diagnostic, Limit, Name, Site, Span, counted, nearest};
use tuck_ops::Checked;
use tuck_pack::{Group, Member};

/// The buffers of a CSV file.
pub struct PackingProblem {
    /// What is to be packed.
    pub groups: Vec<Group>,
    /// The first field of the rows above the header, if there are any.
    preamble: Option<CsvField>,
    header: Vec<CsvField>,
    columns: Columns,
    rows: Vec<BufferRow>,
}

struct BufferRow {
    fields: Vec<CsvField>,
    /// The index of the buffer's group.
    group: usize,
    /// The buffer's distance from the group's offset.
    position: usize,
}

/// What the rows that have been read so far mean for the next.
#[derive(Default)]
struct EarlierRows {
    ids: HashMap<String, Site>,
    /// The index of each group that has a name.
    groups: HashMap<String, usize>,
    /// A bound on any packing's height, which must not overflow.
    total_bytes: usize,
}

impl PackingProblem {
    /// Reads the text of a file.
    pub fn read(file: &Name, text: &str) -> Checked<Self> {
        let dialect = Dialect::detect(file, text);
        let mut rows = table::rows(file, text, dialect.separator);
        let above_header = rows.by_ref().take(dialect.preamble).collect::<Checked<Vec<_>>>()?;
        // `sep=;` only tells a spreadsheet the separator, so leaving it out loses nothing.
        let has_content =
            |field: &CsvField| !field.text.is_empty() && !field.text.starts_with("sep=");
        let preamble = above_header.into_iter().flatten().find(has_content);

        let header = match rows.next() {
            Some(header) => header?,
            // An empty file is refused for its missing columns, which takes a place to point at.
            None => {
                let site = Site::Text { file: file.clone(), span: 0..0 };
                vec![CsvField { text: String::new(), site }]
            }
        };
        let columns = Columns::find(&header)?;
        let mut problem = Self { groups: Vec::new(), preamble, header, columns, rows: Vec::new() };
        let mut earlier = EarlierRows::default();
        for row in rows {
            let mut row = row?;
            problem.normalise_row(&mut row)?;
            problem.add_buffer(row, &mut earlier)?;
        }
        problem.check_no_totals()?;
        Ok(problem)
    }

    /// Checks that a row has all its fields, and writes its numbers in plain digits.
    fn normalise_row(&self, row: &mut [CsvField]) -> Checked<()> {
        if let [only] = &*row
            && only.text.starts_with("```")
        {
            return Err(only.error("this line is a fence of Markdown", "remove it"));
        }
        let width = self.header.len();
        if row.len() != width {
            let fields = counted(row.len(), "field");
            let message = format!("this row has {fields}, but the header has {width}");
            let help = "give every column one field, and quote any that holds the separator";
            // The first field too many, or else the last that there is.
            return Err(row[width.min(row.len() - 1)].error(message, help));
        }
        for (column, field) in row.iter_mut().enumerate() {
            if self.columns.holds_numbers(column) {
                field.normalise_whole_number()?;
            }
        }
        let Columns { id, lower, upper, size, .. } = self.columns;
        for (column, name) in [id, lower, upper, size].into_iter().zip(COLUMNS) {
            if row[column].text.is_empty() {
                let help = "fill it in, or remove the row if it is no buffer";
                return Err(row[column].error(format!("this row has no `{name}`"), help));
            }
        }
        Ok(())
    }

    fn add_buffer(&mut self, fields: Vec<CsvField>, earlier: &mut EarlierRows) -> Checked<()> {
        let columns = &self.columns;
        let optional =
            |column: Option<usize>| Some(&fields[column?]).filter(|field| !field.text.is_empty());
        let id = &fields[columns.id];
        let size = &fields[columns.size];
        let alignment_field = optional(columns.alignment);

        // Ids are compared as they will be written.
        if let Some(first) = earlier.ids.insert(safe_cell(&id.text), id.site.clone()) {
            let error = id.error(format!("two buffers have the id `{}`", id.text), "rename one");
            return Err(error.at(first, "and first here"));
        }
        let lifetime = read_lifetime(&fields[columns.lower], &fields[columns.upper])?;
        let bytes = size.bytes()?;
        let position = optional(columns.position).map_or(Ok(0), CsvField::bytes)?;
        let alignment = alignment_field.map_or(Ok(1), read_alignment)?;

        for addend in [bytes, position, alignment] {
            earlier.total_bytes = earlier.total_bytes.saturating_add(addend);
        }
        Limit::TOTAL_BYTES.check(earlier.total_bytes, "the sum of the sizes").map_err(|error| {
            error.at(size.site.clone(), "here").help("divide every size by a common factor")
        })?;

        let new_group = self.groups.len();
        let group = match optional(columns.group) {
            Some(name) => *earlier.groups.entry(name.text.clone()).or_insert(new_group),
            None => new_group,
        };
        if group == new_group {
            self.groups.push(Group { members: Vec::new(), alignment });
        }
        let group_alignment = self.groups[group].alignment;
        if alignment != group_alignment {
            let message = format!("this row's group has an alignment of {group_alignment}");
            let blamed = alignment_field.unwrap_or(id);
            return Err(blamed.error(message, "give every row of a group the same"));
        }
        self.groups[group].members.push(Member { bytes: position..position + bytes, lifetime });
        self.rows.push(BufferRow { fields, group, position });
        Ok(())
    }

    /// Refuses a last row that a spreadsheet has summed, which would be packed as one more buffer.
    fn check_no_totals(&self) -> Checked<()> {
        let Some((last, above)) = self.rows.split_last() else { return Ok(()) };
        let number =
            |row: &BufferRow, column: usize| row.fields[column].time().ok().map(i128::from);
        let is_sum = |column: usize| {
            let sum: Option<i128> = above.iter().map(|row| number(row, column)).sum();
            sum.is_some() && sum == number(last, column)
        };
        let Columns { id, lower, upper, size, .. } = self.columns;
        let id = &last.fields[id];
        if above.len() > 1
            && id.text.to_lowercase().contains("total")
            && [lower, upper, size].into_iter().all(is_sum)
        {
            let help = "remove the row; if it is a buffer, give it another id";
            return Err(id.error("this row holds the totals of the rows above it", help));
        }
        Ok(())
    }

    /// A warning for each part of the file that the packing takes no account of.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        if let Some(field) = &self.preamble {
            let message = "the rows above the header are left out";
            let warning = Diagnostic::warning("unread-rows", message);
            warnings.push(warning.at(field.site.clone(), "from here"));
        }
        for column in self.kept_columns() {
            let title = &self.header[column];
            if !COLUMNS.iter().any(|name| title.is(name)) {
                warnings.push(unread_column(title, "copied"));
            }
        }
        for title in self.header.iter().filter(|title| title.is(OFFSET)) {
            warnings.push(unread_column(title, "replaced"));
        }
        warnings
    }

    /// The columns that are written again with the answer.
    fn kept_columns(&self) -> Vec<usize> {
        // A separator at the end of each line makes a column with no name and no values.
        let is_blank = |column: usize| {
            self.header[column].text.is_empty()
                && self.rows.iter().all(|row| row.fields[column].text.is_empty())
        };
        let is_kept = |&column: &usize| !self.header[column].is(OFFSET) && !is_blank(column);
        (0..self.header.len()).filter(is_kept).collect()
    }

    pub(crate) fn buffer_count(&self) -> usize {
        self.rows.len()
    }

    /// The same rows, each with its offset last. `offsets` has one for each group.
    pub fn solved(&self, offsets: &[usize]) -> Checked<String> {
        let kept = self.kept_columns();
        let with_offset = |fields: &[CsvField], offset: String| -> Vec<String> {
            kept.iter().map(|&column| fields[column].text.clone()).chain([offset]).collect()
        };
        let mut rows = vec![with_offset(&self.header, OFFSET.into())];
        for row in &self.rows {
            let offset = offsets[row.group] + row.position;
            rows.push(with_offset(&row.fields, offset.to_string()));
        }
        table::write(&rows)
    }
}

fn unread_column(title: &CsvField, fate: &str) -> Diagnostic {
    let message = format!("the column `{}` is {fate}, and constrains nothing", title.text);
    let warning = Diagnostic::warning("unread-column", message).at(title.site.clone(), "here");
    match nearest(&title.text, COLUMNS) {
        Some(meant) => warning.help(format!("did you mean `{meant}`?")),
        None => warning,
    }
}

fn read_lifetime(lower: &CsvField, upper: &CsvField) -> Checked<Span> {
    let start = lower.time()?;
    let end = upper.time()?;
    if start >= end {
        let help = "make `upper` greater than `lower`: a buffer is alive from `lower` up to, but \
                    not at, `upper`";
        return Err(upper.error(format!("the lifetime from {start} to {end} is empty"), help));
    }
    // The packer's times are unsigned. Only their order matters, and this shift keeps it.
    let unsigned = |time: i64| time.abs_diff(i64::MIN) as usize;
    Ok(unsigned(start)..unsigned(end))
}

fn read_alignment(field: &CsvField) -> Checked<usize> {
    match field.bytes()? {
        0 => Err(field.error("an alignment can't be 0", "write 1 for none")),
        alignment => Ok(alignment),
    }
}
