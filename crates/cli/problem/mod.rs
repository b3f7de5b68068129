//! Packing problems as CSV, in minimalloc's format: a row for each buffer, with
//! `id,lower,upper,size`.
//!
//! Rows that name the same `group` move together, each at its `position` from the group's offset.

mod table;

use std::collections::HashMap;
use std::num::NonZeroUsize;

use table::{Field, SEPARATORS, cell, rows, write};
use tuck_ir::{Diagnostic, Limit, Name, Site, Span, counted, nearest};
use tuck_ops::Checked;
use tuck_pack::{Group, Member};
use tuck_program::Program;

/// The columns that are read. The first [`REQUIRED`] must be there.
const COLUMNS: [&str; 7] = ["id", "lower", "upper", "size", "alignment", "group", "position"];
const REQUIRED: usize = 4;
const OFFSET: &str = "offset";

/// The columns of [`COLUMNS`] that hold numbers.
const NUMERIC: [&str; 5] = ["lower", "upper", "size", "alignment", "position"];
/// How many rows may lie above the header, as a title or the details of an export do.
const MAX_PREAMBLE: usize = 20;

/// Where the table lies in a file.
struct Layout {
    separator: u8,
    /// The number of rows above the header.
    preamble: usize,
}

impl Layout {
    /// The header is the first row that names the most columns, under any separator.
    fn of(file: &Name, text: &str) -> Self {
        let mut best = Self { separator: b',', preamble: 0 };
        let mut most = 0;
        for separator in SEPARATORS {
            let rows = rows(file, text, separator).map_while(Result::ok);
            for (preamble, row) in rows.take(MAX_PREAMBLE + 1).enumerate() {
                let is_named = |column: &&&str| row.iter().any(|name| name.is(column));
                let named = COLUMNS[..REQUIRED].iter().filter(is_named).count();
                if named > most {
                    most = named;
                    best = Self { separator, preamble };
                }
            }
        }
        best
    }
}

/// The buffers of a CSV file.
pub struct Problem {
    /// What is to be packed.
    pub groups: Vec<Group>,
    /// The first field of the rows above the header, if there are any.
    preamble: Option<Field>,
    header: Vec<Field>,
    /// Each row, with the index of its group and its position there.
    rows: Vec<(Vec<Field>, usize, usize)>,
}

impl Problem {
    /// Reads the text of a file.
    pub fn read(file: &Name, text: &str) -> Checked<Self> {
        let layout = Layout::of(file, text);
        let mut rows = rows(file, text, layout.separator);
        let preamble = rows.by_ref().take(layout.preamble).collect::<Checked<Vec<_>>>()?;
        // `sep=;` is a line for spreadsheets, and loses nothing.
        let preamble = preamble
            .into_iter()
            .flatten()
            .find(|field| !field.text.is_empty() && !field.text.starts_with("sep="));
        let top =
            Field { text: String::new(), site: Site::Text { file: file.clone(), span: 0..0 } };
        let header = rows.next().unwrap_or(Ok(vec![top]))?;
        let columns = find_columns(&header)?;
        let mut problem = Self { groups: Vec::new(), preamble, header, rows: Vec::new() };
        let (mut ids, mut named_groups, mut total) = (HashMap::new(), HashMap::new(), 0usize);
        for row in rows {
            let mut row = row?;
            if row[0].text.starts_with("```") && row.len() == 1 {
                return Err(row[0].bad("this line is a fence of Markdown", "remove it"));
            }
            if row.len() != problem.header.len() {
                let message = format!(
                    "this row has {}, but the header has {}",
                    counted(row.len(), "field"),
                    problem.header.len()
                );
                let last = &row[problem.header.len().min(row.len() - 1)];
                return Err(last.bad(
                    message,
                    "give every column one field, and quote any that holds the separator",
                ));
            }
            for (field, name) in row.iter_mut().zip(&problem.header) {
                if NUMERIC.iter().any(|column| name.is(column)) {
                    field.respell_whole_number()?;
                }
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
                let help = "fill it in, or remove the row if it is no buffer";
                return Err([id, lower, upper, size][column].bad(message, help));
            }
            if let Some(first) = ids.insert(cell(&id.text), id.site.clone()) {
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
        problem.check_no_totals()?;
        Ok(problem)
    }

    /// Refuses a last row that a spreadsheet has summed, which would be packed as one more buffer.
    fn check_no_totals(&self) -> Checked<()> {
        let column = |name: &str| {
            let at = self.header.iter().position(|title| title.is(name)).unwrap_or_default();
            self.rows.iter().map(move |(row, ..)| &row[at])
        };
        let ends_in_sum = |name: &str| {
            let mut numbers = column(name).map(|field| field.time().ok().map(i128::from));
            let last = numbers.next_back().flatten();
            last.is_some() && last == numbers.sum()
        };
        match column("id").next_back() {
            Some(id)
                if self.rows.len() > 2
                    && id.text.to_lowercase().contains("total")
                    && ["lower", "upper", "size"].into_iter().all(ends_in_sum) =>
            {
                let help = "remove the row; if it is a buffer, give it another id";
                Err(id.bad("this row holds the totals of the rows above it", help))
            }
            _ => Ok(()),
        }
    }

    /// A warning for each part of the file that the packing takes no account of.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let warn = |name: &Field| {
            let fate = if name.is(OFFSET) { "replaced" } else { "copied" };
            let message = format!("the column `{}` is {fate}, and constrains nothing", name.text);
            let help =
                nearest(&name.text, COLUMNS).map(|column| format!("did you mean `{column}`?"));
            Diagnostic {
                help,
                ..Diagnostic::warning("unread-column", message).at(name.site.clone(), "here")
            }
        };
        let is_unread = |name: &&Field| !COLUMNS.iter().any(|column| name.is(column));
        let columns = self.kept_columns().map(|at| &self.header[at]);
        let offsets = self.header.iter().filter(|name| name.is(OFFSET));
        let preamble = self.preamble.iter().map(|field| {
            Diagnostic::warning("unread-rows", "the rows above the header are left out")
                .at(field.site.clone(), "from here")
        });
        preamble.chain(columns.chain(offsets).filter(is_unread).map(warn)).collect()
    }

    /// The positions of the columns that are written again. A separator at the end of each line
    /// makes a column with no name and no values, which is not.
    fn kept_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.header.len()).filter(|&at| {
            let mut rows = self.rows.iter().map(|(row, ..)| row).chain([&self.header]);
            !self.header[at].is(OFFSET) && rows.any(|row| !row[at].text.is_empty())
        })
    }

    pub(crate) fn buffers(&self) -> usize {
        self.rows.len()
    }

    /// The same rows, each with its offset last. `offsets` has one for each group.
    pub fn solved(&self, offsets: &[usize]) -> Checked<String> {
        let kept: Vec<_> = self.kept_columns().collect();
        let extended = |row: &[Field], offset: String| {
            kept.iter().map(|&at| row[at].text.clone()).chain([offset]).collect()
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
            let mut found = (0..header.len()).filter(|&at| header[at].is(column));
            match (found.next(), found.next()) {
                (_, Some(again)) => Err(header[again]
                    .bad(format!("there are two columns called `{column}`"), "remove one")),
                (None, _) if index < REQUIRED => {
                    let message = format!("the column `{column}` is missing");
                    Err(match header.iter().find(|name| nearest(&name.text, [column]).is_some()) {
                    Some(typo) => typo.bad(message, format!("did you mean `{column}`?")),
                    None => header[0].bad(
                        message,
                        "start with `id,lower,upper,size`, parted by commas, semicolons or tabs",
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
            // Two names may have one cell, and `pack` trims what it reads.
            let written = cell(name.trim());
            let name = if tiles.len() > 1 {
                ids.fresh(&format!("{written}@{tile}").into())
            } else if written != **name {
                ids.fresh(&written.into())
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
