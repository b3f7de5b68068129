//! The grammar of `.tuck` files, and the recovery from errors.
//!
//! An editor needs a tree for text that is half typed. So an error in a statement costs only that
//! statement, and any other error only the rest of its graph.

use super::ast::{Form, Returned, Unit};
use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::reuse::LineCache;
use crate::{Diagnostic, Help, Limit, nearest};

const FORMS: [Form; 3] = [Form::Graph, Form::Plan, Form::Program];

impl Cursor<'_> {
    /// Every graph, plan and program of a file, and the errors met on the way.
    pub(super) fn units(&mut self, cache: &mut LineCache) -> (Vec<Unit>, Vec<Diagnostic>) {
        let mut units = Vec::new();
        let mut errors = Vec::new();
        while !self.is_at_end() {
            let start = self.position;
            match self.unit(cache, &mut errors) {
                Ok(unit) => units.push(unit),
                Err(error) => {
                    errors.push(error);
                    self.skip_to_unit(start);
                }
            }
        }
        (units, errors)
    }

    /// The form of the unit that starts here, if one does.
    fn form(&self) -> Option<Form> {
        FORMS.into_iter().find(|form| self.is(form.keyword()) && self.is_name_ahead(1))
    }

    /// Skips to the first line that opens a unit after the token at position `after`.
    fn skip_to_unit(&mut self, after: usize) {
        self.reset_nesting();
        while !self.is_at_end() {
            if self.position > after && self.ahead(0).starts_line && self.form().is_some() {
                return;
            }
            self.bump();
        }
    }

    /// It fails only if the heading is broken. Errors in the body are added to `errors`.
    fn unit(&mut self, cache: &mut LineCache, errors: &mut Vec<Diagnostic>) -> Parsed<Unit> {
        let mut unit = self.heading()?;
        let earlier_errors = errors.len();
        match self.lines(&mut unit, cache, errors).and_then(|()| self.outputs()) {
            Ok(outputs) => unit.outputs = outputs,
            Err(error) => {
                errors.push(error);
                self.skip_to_unit(0);
            }
        }
        unit.extent.span = self.span_since(unit.extent.span.start);
        unit.is_broken = errors.len() > earlier_errors;
        Ok(unit)
    }

    /// `graph main(x: f32[4]) {`, as a unit with nothing in it yet.
    fn heading(&mut self) -> Parsed<Unit> {
        if self.is_at_dimension() {
            let error = self.error(&self.ahead(0).span, "this dimension comes after a graph");
            return Err(error.help("move it to the start of the file"));
        }
        let form = self.form().ok_or_else(|| self.unexpected("`graph` and a name"))?;
        let start = self.bump().span.start;
        let name = self.name()?;
        let parameters = self.parameters()?;
        self.expect("{")?;
        Ok(Unit {
            extent: self.since(start, ()),
            form,
            name,
            parameters,
            buffers: Vec::new(),
            statements: Vec::new(),
            outputs: Vec::new(),
            is_broken: false,
        })
    }

    /// The lines up to `return`. A broken loop ends the reading, since it is not known what the
    /// loop defines.
    fn lines(
        &mut self,
        unit: &mut Unit,
        cache: &mut LineCache,
        errors: &mut Vec<Diagnostic>,
    ) -> Parsed<()> {
        loop {
            errors.extend(self.stray_brace());
            if self.is_at_end_of_lines() {
                return Ok(());
            }
            let count = unit.statements.len();
            if let Err(error) = Limit::OPS.check(count + 1, "this line") {
                // Typing them would take long, and change nothing.
                unit.statements = Vec::new();
                return Err(self.placed(&self.ahead(0).span, error));
            }

            // The turns of a loop share their text, so the cache can't tell them apart.
            let is_cacheable = self.start() >= self.loops_end;
            if is_cacheable && cache.reuse(self, &mut unit.statements) {
                continue;
            }

            let first_token = self.position;
            self.mark();
            if self.is_at_loop() {
                self.unroll()?;
            } else if self.line(unit).is_err() {
                unit.statements.truncate(count);
                errors.extend(self.broken_line(unit).err());
            } else if is_cacheable && let Some(statement) = unit.statements.get(count) {
                cache.record(statement, first_token, self);
            }
        }
    }

    /// Takes a `}` that would end the graph early, if more of the graph follows it.
    fn stray_brace(&mut self) -> Option<Diagnostic> {
        if !self.is("}") {
            return None;
        }
        let error = self.unexpected("a definition or `return`");
        self.mark();
        while self.eat("}") {}
        if self.is_at_end() || self.form().is_some() {
            self.rewind();
            return None;
        }
        Some(error.help("remove it: a graph's `}` comes after its `return`"))
    }

    fn is_at_end_of_lines(&self) -> bool {
        let is_return = self.is("return") || self.misspelt_return().is_some();
        is_return || self.is("}") || self.is_at_end() || self.form().is_some()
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
        let indent = self.column();
        let mut open_brackets = 0;
        loop {
            let token = self.bump();
            open_brackets += i32::from(token.is_opening()) - i32::from(token.is_closing());
            let is_over =
                self.ahead(0).starts_line && self.is_past_broken_line(indent, open_brackets > 0);
            if is_over || self.is_at_end() {
                break;
            }
        }
        let length = self.rewind();
        self.within(length, |cursor| cursor.line(unit))
    }

    /// Whether the next line is no part of the broken one above it, which has this `indent`. Where
    /// that left a bracket open, indentation tells.
    fn is_past_broken_line(&self, indent: usize, is_bracket_open: bool) -> bool {
        let is_definition = self.is_name_ahead(0) && self.ahead(1).is_any(&["=", ":", ",", "~"]);
        let is_declaration = (self.is("whole") || self.is("buffer")) && self.is_name_ahead(1);
        if is_definition || is_declaration || self.is_at_loop() {
            !is_bracket_open || self.column() <= indent
        } else if self.is("}") {
            // A brace at the line's own indent closes its `fused {`, and one further out the graph.
            !is_bracket_open || self.column() < indent.max(1)
        } else {
            self.is_at_end_of_lines()
        }
    }

    /// `return a, b }`
    fn outputs(&mut self) -> Parsed<Vec<Returned>> {
        if let Some(word) = self.misspelt_return() {
            return Err(self.unexpected("`return`").help(Help::respell(word, "return")));
        }
        self.expect("return").map_err(|error| {
            error.help("end the graph with `return` and the values that it gives")
        })?;

        let mut outputs = vec![self.output()?];
        while self.eat(",") {
            outputs.push(self.output()?);
        }
        if self.is("(") {
            let help = "`return` takes names: define the value on a line of its own";
            return Err(self.unexpected("`}`").help(help));
        }
        self.expect("}")?;
        Ok(outputs)
    }

    /// `y`, `y as z`, or `next into w`
    fn output(&mut self) -> Parsed<Returned> {
        let value = self.name()?;
        let name = if self.eat("as") { self.name()? } else { value.clone() };
        let into = if self.eat("into") { Some(self.name()?) } else { None };
        Ok(Returned { value, name, into })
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
    fn a_stray_brace_costs_no_line() {
        let next_graph = "graph other(x: f32[2]) {\n  return x\n}\n";
        let outline = |body: &str| {
            let text = format!("graph main(x: f32[2]) {{\n{body}\n}}\n{next_graph}");
            let (units, errors) = parse_file(&"p.tuck".into(), &text);
            assert_eq!((units.len(), errors.len()), (2, 1), "{body}");
            (units[0].statements.len(), units[0].outputs.len())
        };
        for stray in ["\n}\n", " }\n", "\n}}\n"] {
            assert_eq!(outline(&format!("a = neg(x){stray}b = neg(a)\nreturn b")), (2, 1));
        }
        // With no `return`, the brace does end the graph.
        assert_eq!(outline("a = neg(x)"), (1, 0));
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
        let (_, errors) = parse_file(&"p".into(), &text);
        assert!(errors[0].message.contains("levels in an expression"));
    }
}
