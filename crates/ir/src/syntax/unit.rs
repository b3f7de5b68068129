//! The grammar of `.tuck` files. After an error it goes on at the next statement.

use std::sync::Arc;

use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::reuse::Lines;
use super::{Form, Notes, Parameter, PlaceNote, Returned, Statement, Unit};
use crate::{Diagnostic, Help, Limit, Placement, TileSet, nearest};

const FORMS: [Form; 3] = [Form::Graph, Form::Plan, Form::Program];

impl Cursor<'_> {
    pub(super) fn units(&mut self, lines: &mut Lines) -> (Vec<Unit>, Vec<Diagnostic>) {
        let (mut units, mut errors) = (Vec::new(), Vec::new());
        while *self.peek() != TokenKind::End {
            let start = self.at;
            match self.unit(lines, &mut errors) {
                Ok(unit) => units.push(unit),
                Err(error) => {
                    errors.push(error);
                    self.skip_to_unit(start);
                }
            }
        }
        (units, errors)
    }

    fn form(&self) -> Option<Form> {
        FORMS.into_iter().find(|form| self.is(form.keyword()) && self.is_name_ahead(1))
    }

    /// Skips to the first line after the token `start` that opens a graph.
    fn skip_to_unit(&mut self, start: usize) {
        (self.brackets, self.depth) = (0, 0);
        while *self.peek() != TokenKind::End
            && !(self.at > start && self.ahead(0).starts_line && self.form().is_some())
        {
            self.bump();
        }
    }

    fn unit(&mut self, lines: &mut Lines, errors: &mut Vec<Diagnostic>) -> Parsed<Unit> {
        let form = self.form().ok_or_else(|| self.unexpected("`graph` and a name"))?;
        let opening = self.bump().span.start;
        let name = self.name()?;
        let parameters = self.delimited(["(", ")"], Self::parameter)?;
        self.expect("{")?;
        let (buffers, statements, outputs, is_broken) = Default::default();
        let (extent, earlier) = (self.since(opening, ()), errors.len());
        let mut unit =
            Unit { extent, form, name, parameters, buffers, statements, outputs, is_broken };
        match self.lines(&mut unit, lines, errors).and_then(|()| self.outputs()) {
            Ok(outputs) => unit.outputs = outputs,
            Err(error) => {
                errors.push(error);
                self.skip_to_unit(0);
            }
        }
        Ok(Unit { extent: self.since(opening, ()), is_broken: errors.len() > earlier, ..unit })
    }

    /// A broken loop ends the reading, since it is not known what the loop defines.
    fn lines(
        &mut self,
        unit: &mut Unit,
        lines: &mut Lines,
        errors: &mut Vec<Diagnostic>,
    ) -> Parsed<()> {
        while !self.is_at_end_of_lines() {
            if let Err(error) = Limit::OPS.check(unit.statements.len() + 1, "this line") {
                // Typing them would take long, and change nothing.
                unit.statements = Vec::new();
                return Err(self.placed(&self.ahead(0).span, error));
            }
            let (count, first, is_unrolled) =
                (unit.statements.len(), self.at, self.start() < self.loops_end);
            if !is_unrolled && lines.reuse(self, &mut unit.statements) {
                continue;
            }
            self.mark();
            if self.is_at_loop() {
                self.unroll()?;
            } else if self.line(unit).is_err() {
                unit.statements.truncate(count);
                errors.extend(self.broken_line(unit).err());
            } else if !is_unrolled && let Some(statement) = unit.statements.get(count) {
                lines.record(statement, first, self);
            }
        }
        Ok(())
    }

    fn is_at_end_of_lines(&self) -> bool {
        let is_last = self.is("return") || self.misspelt_return().is_some();
        is_last || self.is("}") || *self.peek() == TokenKind::End || self.form().is_some()
    }

    /// The next word, if it is nearly `return` and a name follows it, as none does in a definition.
    fn misspelt_return(&self) -> Option<&str> {
        let TokenKind::Word(word) = *self.peek() else { return None };
        let has_value = self.is_name_ahead(1) && !self.ahead(1).starts_line;
        (has_value && word != "return" && nearest(word, ["return"]).is_some()).then_some(word)
    }

    /// Reads again a line that failed, without letting it run on into the next, as a half-typed one
    /// would.
    fn broken_line(&mut self, unit: &mut Unit) -> Parsed<()> {
        self.rewind();
        let (indent, mut open) = (self.column(0), 0);
        loop {
            let token = self.bump();
            open += i32::from(["(", "[", "{"].iter().any(|bracket| token.is(bracket)));
            open -= i32::from([")", "]", "}"].iter().any(|bracket| token.is(bracket)));
            if *self.peek() == TokenKind::End
                || self.ahead(0).starts_line && self.resumes(indent, open > 0)
            {
                break;
            }
        }
        let count = self.rewind();
        self.within(count, |cursor| cursor.line(unit))
    }

    /// Whether a line is no part of the broken one above it. Where that left a bracket open,
    /// indentation tells.
    fn resumes(&self, indent: usize, is_open: bool) -> bool {
        let is_definition = self.is_name_ahead(0)
            && ["=", ":", ",", "~"].iter().any(|symbol| self.is_ahead(1, symbol));
        let is_declaration = (self.is("whole") || self.is("buffer")) && self.is_name_ahead(1);
        if is_definition || is_declaration || self.is_at_loop() {
            !is_open || self.column(0) <= indent
        } else if self.is("}") {
            !is_open || self.column(0) < indent.max(1)
        } else {
            self.is_at_end_of_lines()
        }
    }

    fn outputs(&mut self) -> Parsed<Vec<Returned>> {
        if let Some(word) = self.misspelt_return() {
            return Err(self.unexpected("`return`").help(Help::respell(word, "return")));
        }
        self.expect("return").map_err(|error| {
            error.help("end the graph with `return` and the values that it gives")
        })?;
        let mut outputs = Vec::new();
        while outputs.is_empty() || self.eat(",") {
            let value = self.name()?;
            let name = if self.eat("as") { self.name()? } else { value.clone() };
            let into = self.eat("into").then(|| self.name()).transpose()?;
            outputs.push(Returned { value, name, into });
        }
        if self.is("(") {
            return Err(self
                .unexpected("`}`")
                .help("`return` takes names: define the value on a line of its own"));
        }
        self.expect("}")?;
        Ok(outputs)
    }

    fn parameter(&mut self) -> Parsed<Parameter> {
        let name = self.name()?;
        self.expect(":")?;
        let is_weight = self.eat("weight");
        Ok(Parameter { name, is_weight, ty: self.ty()?.item, notes: self.notes()? })
    }

    fn line(&mut self, unit: &mut Unit) -> Parsed<()> {
        if let Some(line) = self.buffer_line()? {
            unit.buffers.push(line);
            return Ok(());
        }
        let start = self.start();
        let is_whole = self.is("whole") && self.is_name_ahead(1) && self.eat("whole");
        let is_bare_call = !is_whole && self.is_ahead(1, "(");
        let names = if is_bare_call { Vec::new() } else { self.names()? };
        let whole = is_whole.then(|| self.delimited(["(", ")"], Self::parameter)).transpose()?;
        let mut statement = Statement {
            extent: self.since(start, ()),
            whole,
            names,
            ty: None,
            value: None,
            notes: None,
        };
        // Even a broken line defines its names, so that their readers raise no errors of their own.
        let outcome = self.definition(&mut statement);
        unit.statements.push(Arc::new(Statement { extent: self.since(start, ()), ..statement }));
        outcome
    }

    fn definition(&mut self, statement: &mut Statement) -> Parsed<()> {
        if !statement.names.is_empty() {
            statement.ty = if self.eat(":") { Some(self.ty()?) } else { None };
            self.expect("=")?;
        }
        let value = self.expression()?;
        statement.notes = self.notes()?;
        if !self.eat(";") && self.continues() && !self.is("return") && !self.is("}") {
            return Err(self.unexpected("the end of the line"));
        }
        statement.value = Some(value);
        Ok(())
    }

    fn notes(&mut self) -> Parsed<Option<Box<Notes>>> {
        if !self.continues() {
            return Ok(None);
        }
        let mut notes = Notes::default();
        if self.continues()
            && ["view", "lazy", "unset", "over", "holds"].iter().any(|word| self.is(word))
        {
            let takes_operands = self.is("over") || self.is("holds");
            notes.variant =
                Some((self.name()?, if takes_operands { self.names()? } else { Vec::new() }));
        }
        notes.is_remote = self.eat_continuing("remote");
        if self.eat_continuing("@") {
            let buffer = self.name()?;
            let offset = if self.eat_continuing("+") { self.signed()? } else { 0 };
            let strides =
                self.eat_continuing("strides").then(|| self.delimited(["[", "]"], Self::signed));
            notes.place = Some(PlaceNote { buffer, offset, strides: strides.transpose()? });
        }
        if self.eat_continuing("after") {
            notes.after = self.names()?;
        }
        notes.is_merged = self.eat_continuing("merged");
        if self.eat_continuing("within") {
            notes.within = self.names()?;
        }
        if self.eat_continuing("on") {
            notes.placement = Some(self.placement()?);
        }
        if self.eat_continuing("from") {
            notes.sources = self.names()?.into_iter().map(|name| name.item).collect();
        }
        if self.eat_continuing("by") {
            notes.by = Some(self.name()?.item);
        }
        Ok((notes != Notes::default()).then(|| Box::new(notes)))
    }

    /// `device 1`, `device 1 io`, or just `io` for device 0.
    fn placement(&mut self) -> Parsed<Placement> {
        if !self.is("io") && !self.is("device") {
            return Err(self
                .unexpected("`device` or `io`")
                .help("write it as in `on device 1`, or `on device 1 io`"));
        }
        let device = if self.eat("device") { self.count()? } else { 0 };
        Ok(Placement {
            device,
            tiles: if self.eat_continuing("io") { TileSet::Io } else { TileSet::Compute },
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::syntax::parse_file;

    #[test]
    fn each_broken_line_is_reported_and_the_rest_is_read() {
        let text =
            "graph main(x: f32[2]) {\n  a = relu(x\n  b = = 3\n  c = neg(a)\n  return c\n}\n";
        let (units, errors) = parse_file(&"p.tuck".into(), text);
        let messages: Vec<_> = errors.iter().map(|error| error.message.as_str()).collect();
        assert_eq!(
            messages,
            ["expected `,` or `)`, found the end of the line", "expected an expression, found `=`"]
        );
        let parsed: Vec<_> = units[0].statements.iter().map(|line| line.value.is_some()).collect();
        assert_eq!(parsed, [false, false, true]);
    }

    #[test]
    fn a_half_typed_line_takes_nothing_from_the_next() {
        for half in
            ["a =", "a = relu(", "a = add(x,", "a:", "a", "a = fused {\n    t = neg(;\n    t\n  }"]
        {
            let text =
                format!("graph main(x: f32[2]) {{\n  {half}\n  b = neg(x)\n  return b\n}}\n");
            let (units, errors) = parse_file(&"p.tuck".into(), &text);
            let lines: Vec<_> = units[0]
                .statements
                .iter()
                .map(|line| (&**line.names[0], line.value.is_some()))
                .collect();
            assert_eq!((errors.len(), lines), (1, vec![("a", false), ("b", true)]), "{half}");
        }
    }

    #[test]
    fn a_windows_file_reads_the_same() {
        let text = "# A comment.\ngraph main(x: f32[2]) {\n\n  y = relu(x)\n  return y\n}\n";
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(parse_file(&"p".into(), text), parse_file(&"p".into(), &windows));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!(
            "graph main(x: f32[2]) {{\n y = {}x{}\n return y }}",
            "neg(".repeat(9999),
            ")".repeat(9999)
        );
        assert!(parse_file(&"p".into(), &text).1[0].message.contains("levels in an expression"));
    }
}
