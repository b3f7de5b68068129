//! One tensor: where it lives, what shares its bytes, and how it came to.

use std::collections::BTreeSet;
use std::ops::Range;

use tuck_driver::Outcome;
use tuck_ir::{Name, OpKind, Size, Value, counted, listed};
use tuck_program::{Block, TileSlots};

use super::explainer::{Explainer, MAX_NAMED};
use super::explanation::{Explanation, Section};
use super::history::History;
use super::intervals::overlap;
use super::lookup::NamedNodes;
use super::sharing::{TileRange, tile_ranges};
use crate::figures::{balance, is_in_place};
use crate::text::{Justify, grouped, table};

/// A label, and what to say under it.
type FactRow = [String; 2];

fn row(label: &str, text: impl Into<String>) -> FactRow {
    [label.into(), text.into()]
}

impl Explainer<'_> {
    /// Where a value lives and why, by its name at any stage. A row is a label, such as `storage`,
    /// and its text.
    pub fn tensor(&self, name: &str) -> Outcome<Explanation<2>> {
        let history = History::of(self.compilation.pipeline(), self.stages()?, name)?;
        let nodes = self.find(name)?;

        let mut rows = match nodes.value {
            Some(value) => self.value_rows(value)?,
            None => Vec::new(),
        };
        rows.extend(self.piece_rows(&nodes.pieces));
        // The history is a table within the table, and only its first line has the label.
        for (index, line) in table(&history.changes).lines().enumerate() {
            rows.push(row(if index == 0 { "history" } else { "" }, line.trim_start()));
        }

        Ok(Explanation {
            title: self.tensor_title(name, nodes),
            rows,
            sections: self.tensor_decisions(nodes, &history),
            columns: [Justify::Left; 2],
        })
    }

    fn tensor_title(&self, name: &str, nodes: &NamedNodes) -> String {
        let Some(value) = nodes.value else {
            if nodes.pieces.is_empty() {
                return format!("`{name}` is not in the program, and takes no bytes");
            }
            return format!("`{name}` is computed in pieces, and is never whole");
        };

        let node = &self.graph[value];
        let title = format!("{}: {}, {}", self.name(value), node.ty, Size(node.ty.bytes()));
        if *node.name == *name { title } else { format!("`{name}` is now part of {title}") }
    }

    fn tensor_decisions(&self, nodes: &NamedNodes, history: &History) -> Vec<Section> {
        // A decision names a value as it was then called, which may since have been merged into
        // this one.
        let mut names: Vec<&Name> = history.names.iter().collect();
        if let Some(value) = nodes.value {
            names.extend(self.graph[value].known_as());
        }
        // Pieces are treated alike, so the first stands for the rest.
        if let Some(&piece) = nodes.pieces.first() {
            names.push(&self.graph[piece].name);
        }

        let own = history.rules.iter().chain(self.decisions.about(&names)).cloned().collect();
        let others = self.decisions.involving(&names).into_iter().cloned().collect();
        let sections = [
            Section::unless_empty("Decisions about it:", own),
            Section::unless_empty("Decisions about other values that involve it:", others),
        ];
        sections.into_iter().flatten().collect()
    }

    fn value_rows(&self, value: Value) -> Outcome<Vec<FactRow>> {
        let mut op = self.computation(value);
        if self.program.plan.does_work(value) {
            op += &format!(", at step {} of {}", self.step_number(value), self.steps.len());
        }
        let mut rows = vec![row("op", op), row("storage", self.storage(value)?)];
        if let OpKind::Piece(piece) = self.graph[value].op.kind() {
            rows.insert(1, row("piece of", format!("`{}`", piece.whole.name)));
        }
        if self.program.tiles > 1 {
            rows.extend(self.tile_rows(value)?);
        }

        // Of a value that is spread over tiles, the first tile stands for the rest.
        let ranges = tile_ranges(self.program, value);
        let (Some(range), Some(buffer)) = (ranges.first(), self.program.buffer_of(value)) else {
            rows.push(row("place", self.place_outside_arena(value)?));
            return Ok(rows);
        };
        rows.push(row("place", self.place(value, buffer.owner, range)));
        if let Some(block) = buffer.block(range.tile)
            && let Some(live_range) = self.live_range(block, &range.bytes)
        {
            rows.push(row("reserved", live_range));
        }
        rows.push(row("readers", self.readers(value)));
        rows.push(row("shared with", self.shared_with(value, buffer.owner, range)));
        Ok(rows)
    }

    /// How a value is spread over the tiles, and what its step fetches.
    fn tile_rows(&self, value: Value) -> Outcome<Vec<FactRow>> {
        let mut bytes_by_tile = vec![0; self.program.tiles];
        for TileSlots { tile, slots } in self.program.slots(value) {
            bytes_by_tile[tile] += slots.elements() * self.graph[value].ty.dtype.bytes();
        }
        let used = bytes_by_tile.iter().filter(|&&bytes| bytes > 0).count();
        let spread = format!("{used} of {}, {}", self.program.tiles, balance(&bytes_by_tile));

        let mut rows = vec![row("tiles", spread)];
        if self.program.plan.does_work(value) {
            let fetched = Size(self.program.exchanged_by(self.compilation.oracle(), value)?);
            rows.push(row("exchange", format!("its step fetches {fetched} from other tiles")));
        }
        Ok(rows)
    }

    fn place(&self, value: Value, owner: Value, range: &TileRange) -> String {
        let start = grouped(range.bytes.start);
        let end = grouped(range.bytes.end);
        let memory = match self.program.arena_count() {
            0 | 1 => "the arena".into(),
            _ => self.program.arena_name(range.tile),
        };
        let owner = self.name(owner);
        let mut text = format!("bytes {start} to {end} of {memory}, in the buffer of {owner}");

        let view = &self.program.plan[value].view;
        if !view.is_dense() {
            let strides = view.axes().iter().map(|(_, stride)| stride);
            text += &format!(", with strides [{}]", listed(strides));
        }
        text
    }

    fn place_outside_arena(&self, value: Value) -> Outcome<String> {
        let owner = self.program.plan[value].buffer;
        let Some(start) = self.images()?.remote_start(owner) else {
            return Ok("outside the arena".into());
        };
        let end = start + self.graph[owner].ty.bytes();
        let place = format!("bytes {} to {} of remote memory", grouped(start), grouped(end));
        Ok(if owner == value { place } else { format!("within {}, at {place}", self.name(owner)) })
    }

    /// Says from when to when any of these bytes of an arena belong to a block.
    fn live_range(&self, block: &Block, bytes: &Range<usize>) -> Option<String> {
        let within_block = bytes.start.checked_sub(block.offset)?..bytes.end - block.offset;
        // Members are in order of address, and a split value's buffer may have thousands.
        let below = block.members.partition_point(|member| member.bytes.end <= within_block.start);
        let members = block.members[below..].iter();
        let members = members.take_while(|member| overlap(&member.bytes, &within_block));

        let first = members.clone().min_by_key(|member| member.first)?.first;
        let last = members.max_by_key(|member| self.program.lifetime(member).end)?.last;
        let from = first.map_or("the start".into(), |node| self.name_and_step(node));
        let to = last.map_or("the end".into(), |node| self.name_and_step(node));
        Some(format!("from {from} to {to}"))
    }

    fn readers(&self, value: Value) -> String {
        let mut readers = Vec::new();
        match self.users[value][..] {
            [] => {}
            [only] => readers.push(self.name_and_step(only)),
            [ref earlier @ .., last] => {
                let last = self.name_and_step(last);
                readers.push(format!("{}, and last {last}", self.names(earlier)));
            }
        }
        if let Some(state) = self.states.iter().find(|state| state.next == value) {
            readers.push(format!("the next run, as {}", self.name(state.input)));
        } else if self.returned[value] {
            readers.push("the caller, after the run".into());
        }
        if readers.is_empty() { "none".into() } else { readers.join("; ") }
    }

    fn shared_with(&self, value: Value, owner: Value, range: &TileRange) -> String {
        let overlaps = self.addresses[range.tile].overlaps(value, owner, &range.bytes, MAX_NAMED);
        let kinds = [
            (overlaps.same_buffer, "in the same buffer"),
            (overlaps.other_buffers, "at other times"),
        ];

        let mut phrases = Vec::new();
        for (values, how) in kinds {
            if values.count > 0 {
                phrases.push(format!("{}, {how}", self.names_out_of(&values.first, values.count)));
            }
        }
        if phrases.is_empty() { "nothing".into() } else { phrases.join("; ") }
    }

    /// Sums up the pieces of a value that was split.
    fn piece_rows(&self, pieces: &[Value]) -> Vec<FactRow> {
        let largest = pieces.iter().map(|&piece| &self.graph[piece].ty).max_by_key(|ty| ty.bytes());
        let Some(largest) = largest else { return Vec::new() };

        let op = self.graph[pieces[0]].op.label();
        let first = self.name_and_step(pieces[0]);
        let last = self.name_and_step(pieces[pieces.len() - 1]);
        let in_place = pieces.iter().filter(|&&piece| is_in_place(self.program, piece)).count();
        let buffers: BTreeSet<_> =
            pieces.iter().map(|&piece| self.program.plan[piece].buffer).collect();
        let buffers = counted(buffers.len(), "buffer");
        vec![
            row("pieces", format!("{} of {op}, from {first} to {last}", pieces.len())),
            row("", format!("the largest is {largest}, {}", Size(largest.bytes()))),
            row("", format!("they lie in {buffers}, and {in_place} are written over an operand")),
        ]
    }
}
