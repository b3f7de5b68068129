//! One tensor: where it lives, what shares its bytes, and how it came to.

use std::ops::Range;

use tuck_driver::Outcome;
use tuck_ir::{OpKind, Size, Value, Variant, counted, listed};
use tuck_program::Block;

use super::decisions::is_refusal;
use super::history::History;
use super::lookup::Found;
use super::sharing::places;
use super::{Explainer, Explanation, Section};
use crate::figures::balance;
use crate::text::{grouped, table};

/// A label, and what to say under it.
type Row = [String; 2];

fn row(label: &str, text: impl Into<String>) -> Row {
    [label.into(), text.into()]
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Explainer<'_> {
    /// Where a value lives and why, by its name at any stage. A row is a label, such as `storage`,
    /// and its text.
    pub fn tensor(&self, name: &str) -> Outcome<Explanation<2>> {
        let history = History::of(self.compilation.pipeline(), self.stages()?, name)?;
        let &Found { value, ref pieces } = self.find(name)?;
        let title = match value {
            Some(value) => {
                let ty = &self.graph[value].ty;
                let other = if *self.graph[value].name == *name {
                    String::new()
                } else {
                    format!("`{name}` is now part of ")
                };
                format!("{other}{}: {ty}, {}", self.name(value), Size(ty.bytes()))
            }
            None if pieces.is_empty() => {
                format!("`{name}` is not in the program, and takes no bytes")
            }
            None => format!("`{name}` is computed in pieces, and is never whole"),
        };
        let mut rows = value.map_or(Ok(Vec::new()), |value| self.facts(value))?;
        rows.extend(self.pieces(pieces));
        let changes = table("<<", &history.changes);
        let labels = std::iter::once("history").chain(std::iter::repeat(""));
        rows.extend(labels.zip(changes.lines()).map(|(label, line)| row(label, line.trim_start())));

        // A rule is said to match the value as it was then called, which may since have been merged
        // into this one.
        let sources = value.into_iter().flat_map(|value| self.graph[value].known_as());
        let names: Vec<_> = history
            .holders
            .iter()
            .chain(sources)
            .chain(pieces.first().map(|&piece| &self.graph[piece].name))
            .collect();
        let own = history.rules.iter().chain(self.decisions.about(&names)).cloned().collect();
        let others = self.decisions.involving(&names).cloned().collect();
        let sections = [
            Section::of("Decisions about it:", own),
            Section::of("Decisions that it plays a part in:", others),
        ];
        Ok(Explanation {
            title,
            rows,
            sections: sections.into_iter().flatten().collect(),
            sides: "<<",
        })
    }

    fn facts(&self, value: Value) -> Outcome<Vec<Row>> {
        let plan = &self.program.plan;
        let step = if plan.does_work(value) {
            format!(", at step {} of {}", self.number(value), self.steps.len())
        } else {
            String::new()
        };
        let mut rows =
            vec![row("op", self.computation(value) + &step), row("storage", self.storage(value)?)];
        if self.program.tiles > 1 {
            rows.extend(self.on_tiles(value)?);
        }
        // Of a value that is spread, the first tile stands for the rest.
        let (Some((tile, bytes)), Some(buffer)) =
            (places(self.program, value).into_iter().next(), self.program.buffer_of(value))
        else {
            return Ok([rows, vec![row("place", "outside the arena")]].concat());
        };
        let strides = match plan[value].view.is_dense() {
            true => String::new(),
            false => format!(
                ", with strides [{}]",
                listed(plan[value].view.axes().iter().map(|axis| axis.1))
            ),
        };
        let (start, end, owner) =
            (grouped(bytes.start), grouped(bytes.end), self.name(buffer.owner));
        let arena =
            if self.program.tiles > 1 { format!("tile {tile}") } else { "the arena".into() };
        rows.push(row(
            "place",
            format!("bytes {start} to {end} of {arena}, in the buffer of {owner}{strides}"),
        ));
        rows.extend(
            buffer
                .block(tile)
                .and_then(|block| self.lifetime(block, &bytes))
                .map(|lifetime| row("reserved", lifetime)),
        );
        rows.push(row("readers", self.readers(value)));
        let sharing = self.sharing[tile]
            .with(value, buffer.owner, &bytes)
            .into_iter()
            .zip(["in the same buffer", "at other times"]);
        let sharing: Vec<_> = sharing
            .filter(|(others, _)| others.count > 0)
            .map(|(others, how)| format!("{}, {how}", self.some_names(&others.named, others.count)))
            .collect();
        rows.push(row(
            "shared with",
            if sharing.is_empty() { "nothing".into() } else { sharing.join("; ") },
        ));
        Ok(rows)
    }

    /// How a value is spread, and what its step fetches.
    fn on_tiles(&self, value: Value) -> Outcome<Vec<Row>> {
        let mut bytes = vec![0; self.program.tiles];
        for (tile, slots) in self.program.slots(value) {
            bytes[tile] += slots.elements() * self.graph[value].ty.dtype.bytes();
        }
        let used = bytes.iter().filter(|&&bytes| bytes > 0).count();
        let mut rows =
            vec![row("tiles", format!("{used} of {}, {}", bytes.len(), balance(&bytes)))];
        if self.program.plan.does_work(value) {
            let fetched = Size(self.program.exchanged_by(self.compilation.oracle(), value)?);
            rows.push(row("exchange", format!("its step fetches {fetched} from other tiles")));
        }
        Ok(rows)
    }

    /// When any of these bytes of an arena belong to a block.
    fn lifetime(&self, block: &Block, bytes: &Range<usize>) -> Option<String> {
        let within = bytes.start.checked_sub(block.offset)?..bytes.end - block.offset;
        let above = &block.members
            [block.members.partition_point(|member| member.bytes.end <= within.start)..];
        let members = || above.iter().take_while(|member| overlap(&member.bytes, &within));
        let first = members().min_by_key(|member| member.first)?.first;
        let last = members().max_by_key(|member| self.program.lifetime(member).end)?.last;
        let when =
            |node: Option<Value>, edge: &str| node.map_or(edge.into(), |node| self.step(node));
        Some(format!("from {} to {}", when(first, "the start"), when(last, "the end")))
    }

    fn readers(&self, value: Value) -> String {
        let readers = &self.users[value.index()];
        let read = match readers[..] {
            [] => None,
            [only] => Some(self.step(only)),
            [ref earlier @ .., last] => {
                Some(format!("{}, and last {}", self.names(earlier), self.step(last)))
            }
        };
        let caller = self.returned[value.index()].then(|| "the caller, after the run".into());
        let all: Vec<String> = read.into_iter().chain(caller).collect();
        if all.is_empty() { "none".into() } else { all.join("; ") }
    }

    /// How a value comes by its bytes.
    fn storage(&self, value: Value) -> Outcome<String> {
        let node = &self.graph[value];
        Ok(match (&self.program.plan[value].variant, node.op.kind()) {
            (_, OpKind::Input) => "filled by the caller before each run".into(),
            (_, OpKind::Weight | OpKind::Constant(_)) => {
                match self
                    .graph
                    .outputs
                    .iter()
                    .find(|output| output.into.as_ref() == Some(&node.name))
                {
                    Some(update) => format!("updated by {} in each run", self.name(update.value)),
                    None => "never written".into(),
                }
            }
            _ if self.program.plan.is_update(value) => {
                let weight = self.name(self.program.plan[value].buffer);
                match (
                    self.program.plan.does_work(value),
                    self.compilation.oracle().meaning(self.graph, value)?.spills(),
                ) {
                    (false, _) => format!("an update, written into {weight} in pieces"),
                    (true, true) => format!("an update, stored over {weight} in remote memory"),
                    (true, false) => format!("an update, written straight into {weight}"),
                }
            }
            (Variant::Fresh, _) if self.program.plan.is_remote(value) => {
                "stored in remote memory".into()
            }
            (Variant::Unset, _) => "not copied, since nothing reads it".into(),
            (Variant::Lazy, _) => "derived from weights, once".into(),
            (Variant::View, _) => {
                format!("a view of {}, so nothing runs", self.name(node.operands[0]))
            }
            (Variant::Over(position), _) => {
                format!("in place, over {}", self.name(node.operands[*position]))
            }
            (Variant::Holds(held), _) => {
                let parts: Vec<_> = held.iter().map(|&position| node.operands[position]).collect();
                format!("holds {} in place, with no copy", self.names(&parts))
            }
            (Variant::Fresh, _) => {
                let oracle = self.compilation.oracle();
                let is_refused = self.decisions.about(&[&node.name]).any(is_refusal);
                let passes = &self.compilation.pipeline().passes;
                let chooses = passes
                    .iter()
                    .any(|(pass, _)| matches!(pass.engine, tuck_config::Engine::Inplace { .. }));
                let meaning = oracle.meaning(self.graph, value)?;
                let has_variants = !oracle.proposals(&meaning).is_empty();
                let why = if is_refused {
                    ": see the decisions below"
                } else if !has_variants && meaning.is_opaque() {
                    ": its op is opaque, and no declared variant applies"
                } else if !has_variants {
                    ": its op can't write over an operand of these types"
                } else if !chooses {
                    ": the pipeline has no `inplace` pass"
                } else {
                    ""
                };
                format!("fresh, and not in place{why}")
            }
        })
    }

    fn pieces(&self, pieces: &[Value]) -> Vec<Row> {
        let largest = pieces.iter().map(|&piece| &self.graph[piece].ty).max_by_key(|ty| ty.bytes());
        let (Some(&first), Some(&last), Some(largest)) = (pieces.first(), pieces.last(), largest)
        else {
            return Vec::new();
        };
        let plan = &self.program.plan;
        let in_place =
            pieces.iter().filter(|&&piece| matches!(plan[piece].variant, Variant::Over(_))).count();
        let buffers: std::collections::BTreeSet<_> =
            pieces.iter().map(|&piece| plan[piece].buffer).collect();
        vec![
            row(
                "pieces",
                format!(
                    "{} of {}, from {} to {}",
                    pieces.len(),
                    self.graph[first].op.label(),
                    self.step(first),
                    self.step(last)
                ),
            ),
            row("", format!("the largest is {largest}, {}", Size(largest.bytes()))),
            row(
                "",
                format!(
                    "they lie in {}, and {in_place} are written over an operand",
                    counted(buffers.len(), "buffer")
                ),
            ),
        ]
    }
}
