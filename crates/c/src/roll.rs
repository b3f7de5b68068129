//! Rolling repeated calls into loops. An address that changes is a sum of the loops' indices, or
//! else comes from a table.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::code::{Code, affine};
use crate::function::{Call, Functions};
use crate::memory::Space;
use crate::names::comment;

/// How many later calls of the same function are tried as the start of a second round.
const CANDIDATES: usize = 64;
/// The most calls in one round of a loop.
const MAX_PERIOD: usize = 4096;
/// The fewest calls that a loop must save.
const MIN_SAVING: usize = 2;

/// One line of the code: the calls that it makes in all rounds of the loops that it lies in, in
/// their order.
type Line<'a> = Vec<&'a Call>;

/// The body of a function that makes these calls.
pub(crate) fn roll(calls: &[Call], functions: &Functions) -> String {
    let mut roller = Roller { functions, loops: Vec::new(), tables: IndexSet::new() };
    let (mut tables, mut code) = (Code::default(), Code::default());
    roller.write(&mut code, &calls.iter().map(|call| vec![call]).collect::<Vec<_>>());
    for (number, table) in roller.tables.iter().enumerate() {
        let ty =
            if table.iter().all(|&address| u32::try_from(address).is_ok()) { "u32" } else { "u64" };
        tables.table(ty, &format!("at{number}"), table);
    }
    tables.finish() + &code.finish()
}

struct Roller<'a> {
    functions: &'a Functions,
    /// The variable and the rounds of each open loop.
    loops: Vec<(String, usize)>,
    tables: IndexSet<Vec<usize>>,
}

impl Roller<'_> {
    /// Each loop at least halves its lines, so this nests no deeper than the logarithm of
    /// `MAX_PERIOD`.
    fn write(&mut self, code: &mut Code, lines: &[Line<'_>]) {
        let kinds = kinds(lines);
        let (next, mut start) = (next_alike(&kinds), 0);
        while start < lines.len() {
            let Some((period, rounds)) = best_loop(&kinds, &next, start) else {
                self.call(code, &lines[start]);
                start += 1;
                continue;
            };
            let merged = |line: usize| -> Line<'_> {
                let of_outer = |outer: usize| {
                    (0..rounds).map(move |round| lines[start + round * period + line][outer])
                };
                (0..lines[start].len()).flat_map(of_outer).collect()
            };
            code.scope(|code| {
                self.loops.push((code.count(rounds), rounds));
                self.write(code, &(0..period).map(merged).collect::<Vec<_>>());
                self.loops.pop();
            });
            start += period * rounds;
        }
    }

    fn call(&mut self, code: &mut Code, line: &Line<'_>) {
        let callee = self.functions.callee(line[0].function);
        let mut arguments: Vec<_> =
            callee.context.iter().map(|memory| memory.to_string()).collect();
        for (position, (space, _)) in line[0].addresses.iter().enumerate() {
            let byte = self.byte(line.iter().map(|call| call.addresses[position].1).collect());
            arguments.push(match space {
                Space::Arena => format!("ARENA({byte})"),
                Space::Weights => format!("WEIGHT({byte})"),
                Space::Remote => byte,
            });
        }
        let call = format!("{}({})", callee.name, arguments.join(", "));
        let subject =
            comment(&format!("{}{}", line[0].subject, if line.len() > 1 { ", ..." } else { "" }));
        code.line(if callee.can_fail {
            format!("TRY({call}); {subject}")
        } else {
            format!("{call}; {subject}")
        });
    }

    /// An expression that takes these values as the open loops run.
    fn byte(&mut self, values: Vec<usize>) -> String {
        // For each loop: its variable, its rounds, and how many values one round has.
        let mut inner = values.len();
        let loops = self.loops.iter().map(|(index, rounds)| {
            (&**index, *rounds, {
                inner /= rounds;
                inner
            })
        });
        let loops: Vec<_> = loops.collect();
        let rise = |position: usize| values[position] as isize - values[0] as isize;
        let predicted = |at: usize| {
            loops
                .iter()
                .map(|&(_, rounds, inner)| (at / inner % rounds) as isize * rise(inner))
                .sum::<isize>()
        };
        if (0..values.len()).all(|at| rise(at) == predicted(at)) {
            return affine(
                loops.iter().map(|&(index, _, inner)| (index, rise(inner))),
                values[0] as isize,
            );
        }
        let position = affine(loops.iter().map(|&(index, _, inner)| (index, inner as isize)), 0);
        format!("at{}[{position}]", self.tables.insert_full(values).0)
    }
}

/// A number for each line, which is the same for those that one line could stand for.
fn kinds(lines: &[Line<'_>]) -> Vec<usize> {
    let mut known = HashMap::new();
    let kind = |line: &Line<'_>| {
        let (spaces, count) =
            (line[0].addresses.iter().map(|address| address.0).collect::<Vec<_>>(), known.len());
        *known.entry((line[0].function, spaces)).or_insert(count)
    };
    lines.iter().map(kind).collect()
}

/// For each position, the next of its kind.
fn next_alike(kinds: &[usize]) -> Vec<Option<usize>> {
    let (mut next, mut nearest) = (vec![None; kinds.len()], vec![None; kinds.len()]);
    for (position, &kind) in kinds.iter().enumerate().rev() {
        next[position] = nearest[kind].replace(position);
    }
    next
}

/// The period and the rounds of the loop from `start` that saves the most lines.
fn best_loop(kinds: &[usize], next: &[Option<usize>], start: usize) -> Option<(usize, usize)> {
    let periods =
        std::iter::successors(next[start], |&later| next[later]).map(|later| later - start);
    let loops = periods.take(CANDIDATES).take_while(|&period| period <= MAX_PERIOD).map(|period| {
        let first = &kinds[start..start + period];
        (period, kinds[start..].chunks_exact(period).take_while(|round| *round == first).count())
    });
    let saving = |(period, rounds): (usize, usize)| period * (rounds - 1);
    loops
        .filter(|&found| saving(found) >= MIN_SAVING)
        .min_by_key(|&found| std::cmp::Reverse(saving(found)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_nest_and_irregular_addresses_come_from_a_table() {
        let mut functions = Functions::default();
        let [a, b] = ["a", "b"].map(|name| functions.define(name, Vec::new(), &format!("{name};")));
        let call = |function, byte| Call {
            function,
            addresses: vec![(Space::Arena, byte)],
            subject: "v".into(),
        };
        let round = |(outer, last)| {
            (0..3).map(move |inner| call(a, 100 * outer + 8 * inner)).chain([call(b, last)])
        };
        let calls: Vec<_> = [5, 1, 9].into_iter().enumerate().flat_map(round).collect();
        let expected = "    static const u32 at0[] = {5, 1, 9};
    for (idx i0 = 0; i0 < 3; i0++) {
        for (idx i1 = 0; i1 < 3; i1++) {
            a_1(ARENA(i0 * 100 + i1 * 8)); /* v, ... */
        }
        b_2(ARENA(at0[i0])); /* v, ... */
    }
";
        assert_eq!(roll(&calls, &functions), expected);
    }
}
