//! The grammar of one line of a graph: its names, its definition, and the notes that follow.

use std::sync::Arc;

use super::ast::{
    Notes, OverlapNote, Parameter, ParameterKind, PlaceNote, Statement, Unit, VariantNote,
};
use super::cursor::{Cursor, Parsed};
use super::lexer::{Token, TokenKind};
use super::line::Line;
use crate::{Placement, Provenance, Sweep, SweepDirection, TileSet};

/// What a note can start with. None of the words is a keyword.
const NOTE_STARTS: [&str; 15] = [
    "view", "lazy", "unset", "over", "overlaps", "holds", "remote", "@", "strides", "after",
    "merged", "within", "on", "from", "by",
];

/// Whether a line that starts with these tokens is a note on the statement above it. Otherwise its
/// first word is a name that it defines or calls.
pub fn starts_note(first: &Token<'_>, second: Option<&Token<'_>>) -> bool {
    let is_name = second.is_some_and(|second| second.is_any(&["=", ":", ",", "~", "("]));
    first.is_any(&NOTE_STARTS) && !is_name
}

impl Cursor<'_> {
    /// `(x: f32[8], w: weight f32[8])`
    pub(super) fn parameters(&mut self) -> Parsed<Vec<Parameter>> {
        self.delimited(["(", ")"], Self::parameter)
    }

    /// What follows `by`. In backticks, even a built-in word is just a name.
    fn provenance(&mut self) -> Parsed<Provenance> {
        let is_bare = matches!(self.ahead(0).kind, TokenKind::Word(_));
        let name = self.name()?.item;
        let built_in = Provenance::from_keyword(&name).filter(|_| is_bare);
        Ok(built_in.unwrap_or(Provenance::Named(name)))
    }

    fn parameter(&mut self) -> Parsed<Parameter> {
        let name = self.name()?;
        self.expect(":")?;
        let kind = if self.eat("weight") {
            ParameterKind::Weight
        } else if self.eat("state") {
            ParameterKind::State
        } else {
            ParameterKind::Argument
        };
        let ty = self.ty()?;
        if kind == ParameterKind::Weight {
            self.require_static(&ty, "a weight")?;
        }
        let ty = ty.item;
        let notes = self.notes()?;
        Ok(Parameter { name, kind, ty, notes })
    }

    /// Adds the next line to a unit.
    pub(super) fn line(&mut self, unit: &mut Unit) -> Parsed<()> {
        if let Some(line) = self.buffer_line()? {
            unit.buffers.push(line);
            return Ok(());
        }

        let start = self.start();
        let is_whole = self.is_name_ahead(1) && self.eat("whole");
        // An op that only has a side effect is called with no name before it, as in `print(x)`.
        let is_bare_call = !is_whole && self.is_ahead(1, "(");
        let names = if is_bare_call { Vec::new() } else { self.names()? };
        let whole = if is_whole { Some(self.parameters()?) } else { None };
        let extent = self.since(start, ());
        let mut statement = Statement { extent, whole, names, ty: None, value: None, notes: None };

        // Even a broken line defines its names, so that their readers raise no errors of their own.
        let outcome = self.definition(&mut statement);
        statement.extent.span = self.span_since(start);
        unit.statements.push(Line::new(Arc::new(statement), 0));
        outcome
    }

    /// Reads what follows a statement's names. It gets a value only if all of that is right.
    fn definition(&mut self, statement: &mut Statement) -> Parsed<()> {
        if !statement.names.is_empty() {
            if self.eat(":") {
                statement.ty = Some(self.ty()?);
            }
            self.expect("=")?;
        }
        let value = self.expression()?;
        statement.notes = self.notes()?;

        let is_over = self.eat(";") || !self.continues() || self.is("return") || self.is("}");
        if !is_over {
            return Err(self.unexpected("the end of the line"));
        }
        statement.value = Some(value);
        Ok(())
    }

    /// Whether the next token is on the same line, or starts a note on a line of its own.
    fn may_be_note(&self) -> bool {
        self.continues() || starts_note(self.ahead(0), Some(self.ahead(1)))
    }

    /// Takes the word that starts a note, if it is next.
    fn eat_note(&mut self, word: &str) -> bool {
        self.is(word) && self.may_be_note() && self.eat(word)
    }

    /// Any of the notes, in the order that they are printed.
    fn notes(&mut self) -> Parsed<Option<Box<Notes>>> {
        if !self.may_be_note() {
            return Ok(None);
        }
        let mut notes = Notes { variant: self.variant_note()?, ..Notes::default() };
        notes.is_remote = self.eat_note("remote");
        notes.place = self.place_note()?;
        if self.eat_note("after") {
            notes.after = self.names()?;
        }
        notes.is_merged = self.eat_note("merged");
        if self.eat_note("within") {
            notes.within = self.names()?;
        }
        if self.eat_note("on") {
            notes.placement = Some(self.placement()?);
        }
        if self.eat_note("from") {
            notes.sources = self.names()?.into_iter().map(|name| name.item).collect();
        }
        if self.eat_note("by") {
            notes.by = Some(self.provenance()?);
        }
        Ok((notes != Notes::default()).then(|| Box::new(notes)))
    }

    fn variant_note(&mut self) -> Parsed<Option<VariantNote>> {
        if self.is("overlaps") {
            let word = self.name()?;
            let operands = vec![self.name()?];
            return Ok(Some(VariantNote { word, operands, overlap: Some(self.overlap_note()?) }));
        }
        let takes_operands = self.ahead(0).is_any(&["over", "holds"]);
        if !takes_operands && !self.ahead(0).is_any(&["view", "lazy", "unset"]) {
            return Ok(None);
        }
        let word = self.name()?;
        let operands = if takes_operands { self.names()? } else { Vec::new() };
        Ok(Some(VariantNote { word, operands, overlap: None }))
    }

    fn overlap_note(&mut self) -> Parsed<OverlapNote> {
        let lead = self.labelled_count("lead")?;
        let axis = self.labelled_count("axis")?;
        let band = self.labelled_count("band")?;
        let direction = if self.eat_continuing("forward") {
            SweepDirection::Forward
        } else if self.eat_continuing("backward") {
            SweepDirection::Backward
        } else {
            SweepDirection::Either
        };
        Ok(OverlapNote { lead, sweep: Sweep { axis, band, direction } })
    }

    /// `band 4`
    fn labelled_count(&mut self, label: &str) -> Parsed<usize> {
        self.expect(label)?;
        self.count()
    }

    /// `@ c + 16 strides [1, 8]`, of which any part may be left out.
    fn place_note(&mut self) -> Parsed<Option<PlaceNote>> {
        let anchor = if self.eat_note("@") { Some(self.name()?) } else { None };
        let has_offset = self.continues() && self.ahead(0).is_any(&["+", "-"]);
        let mut offset = 0;
        if has_offset {
            self.eat("+");
            offset = self.signed()?;
        }
        let strides = if self.eat_note("strides") { Some(self.strides()?) } else { None };
        let says_something = anchor.is_some() || has_offset || strides.is_some();
        Ok(says_something.then_some(PlaceNote { anchor, offset, strides }))
    }

    /// `device 1`, `device 1 io`, or just `io` for device 0.
    pub(super) fn placement(&mut self) -> Parsed<Placement> {
        if !self.is("io") && !self.is("device") {
            let help = "write it as in `on device 1`, or `on device 1 io`";
            return Err(self.unexpected("`device` or `io`").help(help));
        }
        let device = if self.eat("device") { self.count()? } else { 0 };
        let tiles = if self.eat_continuing("io") { TileSet::Io } else { TileSet::Compute };
        Ok(Placement { device, tiles })
    }
}
