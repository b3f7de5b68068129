//! Packing problems as CSV, in minimalloc's format: a row for each buffer, with
//! `id,lower,upper,size`.
//!
//! Rows that name the same `group` move together, each at its `position` from the group's offset.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use tuck_ir::{Diagnostic, Limit, Name, Site, Size, Span, counted, nearest};
use tuck_ops::Checked;
use tuck_pack::{Group, Member};
use tuck_program::Program;

/// The columns that are read. The first [`REQUIRED`] must be there.
const COLUMNS: [&str; 7] = ["id", "lower", "upper", "size", "alignment", "group", "position"];
const REQUIRED: usize = 4;
const OFFSET: &str = "offset";

/// One field, and where it lies.
#[derive(Clone)]
struct Field {
    text: String,
    site: Site,
}

impl Field {
    fn bad(&self, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error("bad-csv", message).at(self.site.clone(), "here").help(help)
    }

    fn time(&self) -> Checked<i64> {
        let help = "write a whole number that fits in 64 bits with its sign";
        self.text.parse().map_err(|_| self.bad(format!("`{}` is not a time", self.text), help))
    }

    fn bytes(&self) -> Checked<usize> {
        let help = "write a whole number of bytes, or a size with a unit, as in 512KiB";
        if self.text.starts_with('-') {
            return Err(self.bad(format!("`{}` is negative", self.text), help));
        }
        // `1.024` may be a thousand bytes, or one.
        if self.text.contains('.') && !self.text.ends_with(char::is_alphabetic) {
            return Err(self.bad(format!("`{}` is not a whole number of bytes", self.text), help));
        }
        self.text.parse().map(|size: Size| size.0).map_err(|why| self.bad(why, help))
    }
}

/// The rows that aren't blank.
fn rows(file: &Name, text: &str) -> Checked<Vec<Vec<Field>>> {
    let body = text.trim_start_matches('\u{feff}');
    let skipped = text.len() - body.len();
    let site = |span: Span| Site::Text {
        file: file.clone(),
        span: skipped + span.start..skipped + span.end,
    };
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(body.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records() {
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
                !is_quoted && ",\r\n".contains(c)
            };
            let span = start..body[start..].find(ends).map_or(body.len(), |length| start + length);
            start = body.len().min(span.end + 1);
            Field { text: text.into(), site: site(span) }
        };
        if record.iter().any(|text| !text.is_empty()) {
            rows.push(record.iter().map(field).collect());
        }
    }
    Ok(rows)
}

/// The buffers of a CSV file.
pub struct Problem {
    /// What is to be packed.
    pub groups: Vec<Group>,
    header: Vec<Field>,
    /// Each row, with the index of its group and its position there.
    rows: Vec<(Vec<Field>, usize, usize)>,
}

impl Problem {
    /// Reads the text of a file.
    pub fn read(file: &Name, text: &str) -> Checked<Self> {
        let mut rows = rows(file, text)?.into_iter();
        let top =
            Field { text: String::new(), site: Site::Text { file: file.clone(), span: 0..0 } };
        let header = rows.next().unwrap_or(vec![top]);
        let columns = find_columns(&header)?;
        let mut problem = Self { groups: Vec::new(), header, rows: Vec::new() };
        let (mut ids, mut named_groups, mut total) = (HashMap::new(), HashMap::new(), 0usize);
        for row in rows {
            if row.len() != problem.header.len() {
                let message = format!(
                    "this row has {}, but the header has {}",
                    counted(row.len(), "field"),
                    problem.header.len()
                );
                let last = &row[problem.header.len().min(row.len() - 1)];
                return Err(last.bad(
                    message,
                    "give every column one field, and quote any that holds a comma",
                ));
            }
            let [id, lower, upper, size] =
                [0, 1, 2, 3].map(|column| &row[columns[column].unwrap_or_default()]);
            let [alignment, group, position] = [4, 5, 6].map(|column| {
                columns[column].map(|at| &row[at]).filter(|field| !field.text.is_empty())
            });
            if let Some(column) =
                [id, lower, upper, size].iter().position(|field| field.text.is_empty())
            {
                let message = format!("this row has no `{}`", COLUMNS[column]);
                return Err([id, lower, upper, size][column].bad(message, "fill it in"));
            }
            if let Some(first) = ids.insert(id.text.clone(), id.site.clone()) {
                let error = id.bad(format!("two buffers have the id `{}`", id.text), "rename one");
                return Err(error.at(first, "and first here"));
            }
            let (lifetime, bytes) = (lifetime(lower, upper)?, size.bytes()?);
            let start = position.map_or(Ok(0), Field::bytes)?;
            let align = alignment.map_or(Ok(1), |field| {
                let zero = || field.bad("an alignment can't be 0", "write 1 for none");
                NonZeroUsize::new(field.bytes()?).map(usize::from).ok_or_else(zero)
            })?;
            total = [bytes, start, align].into_iter().fold(total, usize::saturating_add);
            Limit::TOTAL_BYTES.check(total, "the sum of the sizes").map_err(|error| {
                error.at(size.site.clone(), "here").help("divide every size by a common factor")
            })?;
            let next = problem.groups.len();
            let index =
                group.map_or(next, |group| *named_groups.entry(group.text.clone()).or_insert(next));
            if index == next {
                problem.groups.push(Group { members: Vec::new(), alignment: align });
            } else if problem.groups[index].alignment != align {
                let message = format!(
                    "this row's group has an alignment of {}",
                    problem.groups[index].alignment
                );
                return Err(alignment
                    .unwrap_or(id)
                    .bad(message, "give every row of a group the same"));
            }
            problem.groups[index].members.push(Member { bytes: start..start + bytes, lifetime });
            problem.rows.push((row, index, start));
        }
        Ok(problem)
    }

    /// A warning for each column that the packing takes no account of.
    pub fn unread_columns(&self) -> Vec<Diagnostic> {
        let warn = |name: &Field| {
            let fate = if name.text.eq_ignore_ascii_case(OFFSET) { "replaced" } else { "copied" };
            let message = format!("the column `{}` is {fate}, and constrains nothing", name.text);
            let help =
                nearest(&name.text, COLUMNS).map(|column| format!("did you mean `{column}`?"));
            Diagnostic {
                help,
                ..Diagnostic::warning("unread-column", message).at(name.site.clone(), "here")
            }
        };
        let is_read =
            |name: &Field| COLUMNS.iter().any(|column| name.text.eq_ignore_ascii_case(column));
        self.header.iter().filter(|name| !is_read(name)).map(warn).collect()
    }

    pub(crate) fn buffers(&self) -> usize {
        self.rows.len()
    }

    /// The same rows, each with its offset last. `offsets` has one for each group.
    pub fn solved(&self, offsets: &[usize]) -> Checked<String> {
        let extended = |row: &[Field], offset: String| {
            let kept = row
                .iter()
                .zip(&self.header)
                .filter(|(_, name)| !name.text.eq_ignore_ascii_case(OFFSET));
            kept.map(|(field, _)| field.text.clone()).chain([offset]).collect()
        };
        let rows = self
            .rows
            .iter()
            .map(|(row, group, start)| extended(row, (offsets[*group] + start).to_string()));
        write(std::iter::once(extended(&self.header, OFFSET.into())).chain(rows))
    }
}

/// Where each of [`COLUMNS`] lies in the header.
fn find_columns(header: &[Field]) -> Checked<Vec<Option<usize>>> {
    let find =
        |(index, column): (usize, &&str)| {
            let mut found =
                (0..header.len()).filter(|&at| header[at].text.eq_ignore_ascii_case(column));
            match (found.next(), found.next()) {
                (_, Some(again)) => Err(header[again]
                    .bad(format!("there are two columns called `{column}`"), "remove one")),
                (None, _) if index < REQUIRED => {
                    let message = format!("the column `{column}` is missing");
                    Err(match header.iter().find(|name| nearest(&name.text, [column]).is_some()) {
                        Some(typo) => typo.bad(message, format!("did you mean `{column}`?")),
                        None => header[0].bad(
                            message,
                            "start the file with `id,lower,upper,size`, separated by commas",
                        ),
                    })
                }
                (first, _) => Ok(first),
            }
        };
    COLUMNS.iter().enumerate().map(find).collect()
}

fn lifetime(lower: &Field, upper: &Field) -> Checked<Span> {
    let (start, end) = (lower.time()?, upper.time()?);
    if start >= end {
        let help = "make `upper` greater than `lower`: a buffer is alive from `lower` up to, but not at, `upper`";
        return Err(upper.bad(format!("the lifetime from {start} to {end} is empty"), help));
    }
    // Only the order of times matters, and this keeps it.
    Ok(start.abs_diff(i64::MIN) as usize..end.abs_diff(i64::MIN) as usize)
}

/// The problem that a program sets the packer. The columns for groups and tiles are there only if
/// it has several.
pub(crate) fn of_program(program: &Program, alignment: usize) -> Checked<String> {
    let tiles = tuck_lower::groups(program, alignment);
    let is_plain = |group: &Group| {
        group.members.len() <= 1 && group.members.iter().all(|only| only.bytes.start == 0)
    };
    let width = if tiles.iter().flatten().all(is_plain) { REQUIRED + 1 } else { COLUMNS.len() };
    let row = |cells: &[String], tile: String| {
        [&cells[..width], (tiles.len() > 1).then_some(tile).as_slice()].concat()
    };
    let mut ids: tuck_ir::Names =
        program.buffers.iter().map(|buffer| &program.plan.graph[buffer.owner].name).collect();
    let mut rows = vec![row(&COLUMNS.map(String::from), "tile".into())];
    for (tile, groups) in tiles.iter().enumerate() {
        for (buffer, group) in
            program.buffers.iter().filter(|buffer| buffer.block(tile).is_some()).zip(groups)
        {
            let name = &program.plan.graph[buffer.owner].name;
            let name = if tiles.len() > 1 {
                ids.fresh(&format!("{name}@{tile}").into())
            } else {
                name.clone()
            };
            for Member { bytes, lifetime } in &group.members {
                let (id, place) = match is_plain(group) {
                    true => (name.clone(), Default::default()),
                    false => (ids.fresh(&name), [name.to_string(), bytes.start.to_string()]),
                };
                let numbers = [lifetime.start, lifetime.end, bytes.len(), group.alignment]
                    .map(|number| number.to_string());
                rows.push(row(
                    &[&[id.to_string()][..], &numbers, &place].concat(),
                    tile.to_string(),
                ));
            }
        }
    }
    write(rows.into_iter())
}

fn write(mut rows: impl Iterator<Item = Vec<String>>) -> Checked<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.try_for_each(|row| writer.write_record(row)).map_err(Diagnostic::bug)?;
    String::from_utf8(writer.into_inner().map_err(Diagnostic::bug)?).map_err(Diagnostic::bug)
}
