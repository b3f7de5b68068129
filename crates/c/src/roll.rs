//! Rolling repeated calls into loops.
//!
//! A model that is split to fit its memory makes the same few calls for each of its pieces, with
//! other addresses. Written out, they would fill the flash. So wherever a sequence of functions
//! repeats, it becomes a loop, and the loop's body is rolled in turn. An address that changes from
//! round to round is a sum of the loops' indices if it can be, and otherwise comes from a table.

use std::collections::HashMap;

use indexmap::IndexSet;
use tuck_ir::{Extent, StorageKind};

use crate::code::{CCode, affine};
use crate::count::{dimension_variable, spelled};
use crate::function::{CCall, FunctionId, Functions};
use crate::memory::ByteAddress;
use crate::names::comment;
use crate::stack::StackRoom;

/// How many later calls of the same function are tried as the start of a second round.
const MAX_CANDIDATES: usize = 64;
/// The most lines in one round of a loop.
const MAX_PERIOD: usize = 4096;
/// The fewest lines that a loop must save.
const MIN_SAVING: usize = 2;

/// One line of the code. It has the calls that the line makes in all rounds of the loops that it
/// lies in, in the order that they run.
type CallLine<'a> = Vec<&'a CCall>;

/// The body of a function that makes these calls.
pub(crate) fn roll(calls: &[CCall], functions: &Functions, stack_room: StackRoom) -> String {
    let lines: Vec<CallLine<'_>> = calls.iter().map(|call| vec![call]).collect();
    let mut roller =
        Roller { functions, stack_room, open_loops: Vec::new(), tables: IndexSet::new() };
    let mut body = CCode::default();
    roller.write_lines(&mut body, &lines);

    let mut tables = CCode::default();
    for (number, table) in roller.tables.iter().enumerate() {
        tables.table(narrowest_type(table), &format!("at{number}"), table);
    }
    tables.finish() + &body.finish()
}

/// The tables of a finely split model can take as much flash as its code.
fn narrowest_type(table: &[usize]) -> &'static str {
    match table.iter().max().map_or(0, |&greatest| greatest as u64) {
        0..=0xFF => "u8",
        0x100..=0xFFFF => "u16",
        0x1_0000..=0xFFFF_FFFF => "u32",
        _ => "u64",
    }
}

struct Roller<'a> {
    functions: &'a Functions,
    stack_room: StackRoom,
    /// Outermost first.
    open_loops: Vec<OpenLoop>,
    /// The addresses that follow no pattern. Lines with the same ones share a table.
    tables: IndexSet<Vec<usize>>,
}

struct OpenLoop {
    index: String,
    rounds: usize,
}

impl Roller<'_> {
    /// Each loop at least halves its lines, so this recurses no deeper than the logarithm of
    /// `MAX_PERIOD`.
    fn write_lines(&mut self, code: &mut CCode, lines: &[CallLine<'_>]) {
        let classes = LineClasses::of(lines);
        let mut start = 0;
        while start < lines.len() {
            let Some(repetition) = classes.best_repetition(start) else {
                self.write_call(code, &lines[start]);
                start += 1;
                continue;
            };

            let body = repetition.body(&lines[start..]);
            code.scope(|code| {
                let index = code.open_loop(repetition.rounds);
                self.open_loops.push(OpenLoop { index, rounds: repetition.rounds });
                self.write_lines(code, &body);
                self.open_loops.pop();
            });
            start += repetition.period * repetition.rounds;
        }
    }

    fn write_call(&mut self, code: &mut CCode, line: &CallLine<'_>) {
        let first = line[0];
        let function = self.functions.get(first.function);

        let mut arguments = function.handed_on.clone();
        for (position, address) in first.addresses.iter().enumerate() {
            let bytes = line.iter().map(|call| call.addresses[position].byte).collect();
            let byte = self.expression_for(bytes);
            arguments.push(match address.kind {
                StorageKind::Arena => match address.arena {
                    Some(arena) => format!("MEMORY({arena}, {byte})"),
                    None => format!("ARENA({byte})"),
                },
                StorageKind::Weights => format!("WEIGHT({byte})"),
                StorageKind::Remote => byte,
            });
        }
        for position in 0..first.variables.len() {
            let values = line.iter().map(|call| call.variables[position]).collect();
            arguments.push(self.expression_for(values));
        }
        arguments.extend(first.extents.iter().map(|extent| spelled(extent, &dimension_variable)));
        if self.stack_room == StackRoom::Scalars {
            self.forget_addresses(code, first);
        }

        let call = format!("{}({})", function.name, arguments.join(", "));
        let others = if line.len() > 1 { ", ..." } else { "" };
        let subject = comment(&format!("{}{others}", first.subject));
        if function.can_fail {
            code.line(format_args!("TRY({call}); {subject}"));
        } else {
            code.line(format_args!("{call}; {subject}"));
        }
    }

    /// Hides from the C compiler what a call's addresses are made of. It would otherwise keep each
    /// one that it may need again, and the frame would grow with the number of calls.
    fn forget_addresses(&self, code: &mut CCode, call: &CCall) {
        let reaches = |kind| call.addresses.iter().any(|address| address.kind == kind);
        let mut variables = Vec::new();
        variables.extend(reaches(StorageKind::Arena).then_some("arena"));
        variables.extend(reaches(StorageKind::Weights).then_some("weights"));
        variables.extend(self.open_loops.iter().map(|open| open.index.as_str()));
        let statements: Vec<_> = variables.iter().map(|it| format!("FORGET({it});")).collect();
        if !statements.is_empty() {
            code.line(statements.join(" "));
        }
    }

    /// An expression that takes these values in turn as the open loops run.
    fn expression_for(&mut self, values: Vec<usize>) -> String {
        // How far along `values` one round of each loop moves.
        let mut strides = Vec::new();
        let mut stride = values.len();
        for open in &self.open_loops {
            stride /= open.rounds;
            strides.push(stride);
        }
        let loops = || self.open_loops.iter().zip(&strides);

        // If the values are affine in the indices, each loop's second round gives its factor.
        let rise = |position: usize| values[position] as isize - values[0] as isize;
        let predicted_rise = |position: usize| -> isize {
            let index = |open: &OpenLoop, stride: usize| (position / stride % open.rounds) as isize;
            loops().map(|(open, &stride)| index(open, stride) * rise(stride)).sum()
        };
        if (0..values.len()).all(|position| rise(position) == predicted_rise(position)) {
            let terms = loops().map(|(open, &stride)| (open.index.as_str(), rise(stride)));
            return affine(terms, values[0] as isize);
        }

        let terms = loops().map(|(open, &stride)| (open.index.as_str(), stride as isize));
        let position = affine(terms, 0);
        let (table, _) = self.tables.insert_full(values);
        format!("at{table}[{position}]")
    }
}

/// `period` lines that come `rounds` times in a row.
#[derive(Clone, Copy)]
struct Repetition {
    period: usize,
    rounds: usize,
}

impl Repetition {
    /// How many fewer lines its loop has.
    fn saving(self) -> usize {
        self.period * (self.rounds - 1)
    }

    /// The lines inside the loop that stands for the first of `lines`.
    fn body<'a>(self, lines: &[CallLine<'a>]) -> Vec<CallLine<'a>> {
        let outer_rounds = lines[0].len();
        let merged_line = |line: usize| {
            let call = |outer: usize, round: usize| lines[round * self.period + line][outer];
            // The new loop is the innermost, so its rounds change fastest.
            let runs = 0..outer_rounds * self.rounds;
            runs.map(|run| call(run / self.rounds, run % self.rounds)).collect()
        };
        (0..self.period).map(merged_line).collect()
    }
}

/// Lines are of one class if one line could stand for them all: they call the same function, on
/// addresses in the same memories and with the same extents.
struct LineClasses {
    /// The number of each line's class.
    classes: Vec<usize>,
    /// For each line, the next one of its class.
    next_alike: Vec<Option<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct LineClass {
    function: FunctionId,
    /// Each address, but for its byte.
    memories: Vec<ByteAddress>,
    extents: Vec<Extent>,
}

impl LineClasses {
    fn of(lines: &[CallLine<'_>]) -> Self {
        let mut numbers = HashMap::new();
        let mut classes = Vec::new();
        for line in lines {
            let memories =
                line[0].addresses.iter().map(|&it| ByteAddress { byte: 0, ..it }).collect();
            let extents = line[0].extents.clone();
            let class = LineClass { function: line[0].function, memories, extents };
            let unused = numbers.len();
            classes.push(*numbers.entry(class).or_insert(unused));
        }

        let mut next_alike = vec![None; lines.len()];
        let mut nearest = vec![None; numbers.len()];
        for (position, &class) in classes.iter().enumerate().rev() {
            next_alike[position] = nearest[class].replace(position);
        }
        Self { classes, next_alike }
    }

    /// The repetition from `start` that saves the most lines. A tie goes to the shorter period.
    fn best_repetition(&self, start: usize) -> Option<Repetition> {
        let rest = &self.classes[start..];
        let later_alike = std::iter::successors(self.next_alike[start], |&at| self.next_alike[at]);

        let mut best: Option<Repetition> = None;
        for second_round in later_alike.take(MAX_CANDIDATES) {
            let period = second_round - start;
            if period > MAX_PERIOD {
                break;
            }
            let first_round = &rest[..period];
            let rounds = rest.chunks_exact(period).take_while(|it| *it == first_round).count();

            let found = Repetition { period, rounds };
            let is_best = best.is_none_or(|best| found.saving() > best.saving());
            if found.saving() >= MIN_SAVING && is_best {
                best = Some(found);
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_nest_and_irregular_addresses_come_from_a_table() {
        let mut functions = Functions::default();
        let a = functions.define("a", Vec::new(), "a;");
        let b = functions.define("b", Vec::new(), "b;");
        let call = |function, byte| CCall {
            function,
            addresses: vec![ByteAddress { kind: StorageKind::Arena, arena: None, byte }],
            variables: Vec::new(),
            extents: Vec::new(),
            subject: "v".into(),
        };

        let mut calls = Vec::new();
        for (outer, irregular) in [5, 1, 9].into_iter().enumerate() {
            calls.extend((0..3).map(|inner| call(a, 100 * outer + 8 * inner)));
            calls.push(call(b, irregular));
        }

        let expected = "    static const u8 at0[] = {5, 1, 9};
    for (idx i0 = 0; i0 < 3; i0++) {
        for (idx i1 = 0; i1 < 3; i1++) {
            a_1(ARENA(i0 * 100 + i1 * 8)); /* v, ... */
        }
        b_2(ARENA(at0[i0])); /* v, ... */
    }
";
        assert_eq!(roll(&calls, &functions, StackRoom::Tiles), expected);
    }
}
