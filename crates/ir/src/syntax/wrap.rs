//! Breaking a long line of a printed graph into several.
//!
//! A line that doesn't fit puts each of its notes on a line of its own. A list that still doesn't
//! fit gets a line for each item, so that a changed item changes one line of a diff:
//!
//! ```text
//! y: f32[64] = concat(
//!   first_half,
//!   second_half,
//!   axis=0,
//! )
//!   holds first_half, second_half
//!   by fuse
//! ```

use super::lexer::{Token, TokenKind, tokens};

/// The columns that a line should keep within. A long name can still take it past them.
pub(super) const LINE_WIDTH: usize = 100;

/// What stands before each note of a line that is yet to be wrapped. It is white space to the
/// lexer, and no name or string is printed with one in it.
pub(super) const NOTE_BREAK: &str = "\n";

const INDENT: usize = 2;

/// Brackets around no more bytes than this stay on their line, since breaking them gains little.
const SHORT_LIST: usize = 24;

/// Adds a line of a graph's body to `text`, as one line or as several.
pub(super) fn push_wrapped(text: &mut String, line: &str) {
    let source = line.trim_start();
    let indent = if source.is_empty() { 0 } else { INDENT + line.len() - source.len() };
    // A line that ends in a comma is an item of a list that is broken already.
    if fits(indent, source) || source.ends_with(',') {
        push_item(text, indent, &source.replace(NOTE_BREAK, " "));
        return;
    }
    for (position, source) in source.split(NOTE_BREAK).enumerate() {
        let is_note = position > 0;
        Wrapper { text, source }.phrase(if is_note { indent + INDENT } else { indent });
    }
}

fn fits(indent: usize, line: &str) -> bool {
    indent + line.chars().take(LINE_WIDTH + 1).count() <= LINE_WIDTH
}

fn push_line(text: &mut String, indent: usize, line: &str) {
    text.extend(std::iter::repeat_n(' ', indent));
    text.push_str(line);
    text.push('\n');
}

/// Adds a line that has no brackets to break. If it is a member of a buffer and doesn't fit, the end
/// of its live range goes on a line of its own.
fn push_item(text: &mut String, indent: usize, line: &str) {
    let end_of_range = if fits(indent, line) { None } else { end_of_live_range(line) };
    let Some(at) = end_of_range else { return push_line(text, indent, line) };
    push_line(text, indent, line[..at].trim_end());
    push_line(text, indent + INDENT, &line[at..]);
}

/// Where `to` stands, if this is a member such as `0:64 live first to last`.
fn end_of_live_range(line: &str) -> Option<usize> {
    let tokens: Vec<_> = tokens(line).collect();
    let starts_with_number = matches!(tokens.first()?.kind, TokenKind::Int(_)) || tokens[0].is("$");
    let live = tokens.iter().position(|token| token.is("live")).filter(|_| starts_with_number)?;
    // The first step may itself be called `to`.
    let to = tokens.iter().skip(live + 2).find(|token| token.is("to"))?;
    Some(to.span.start)
}

/// Writes one phrase: a note, or all of a line that comes before its notes.
struct Wrapper<'a> {
    text: &'a mut String,
    source: &'a str,
}

impl<'a> Wrapper<'a> {
    fn source_of(&self, tokens: &[Token<'_>]) -> &'a str {
        match (tokens.first(), tokens.last()) {
            (Some(first), Some(last)) => &self.source[first.span.start..last.span.end],
            _ => "",
        }
    }

    fn phrase(&mut self, indent: usize) {
        let tokens: Vec<_> = tokens(self.source).collect();
        let items = split(&tokens, ",");
        if items.len() == 1 || fits(indent, self.source) {
            return self.item(&tokens, indent, "");
        }

        // A list without brackets, as in `from a, b`, goes on after each comma.
        for (position, item) in items.iter().enumerate() {
            let comma = if position + 1 < items.len() { "," } else { "" };
            let line = format!("{}{comma}", self.source_of(item));
            push_line(self.text, if position > 0 { indent + INDENT } else { indent }, &line);
        }
    }

    /// Writes some tokens and then `ending`. If they don't fit, the brackets at their end are
    /// broken. It recurses only as deep as an expression is nested.
    fn item(&mut self, tokens: &[Token<'_>], indent: usize, ending: &str) {
        let line = format!("{}{ending}", self.source_of(tokens));
        let opening = if fits(indent, &line) { None } else { self.breakable_bracket(tokens) };
        let Some(opening) = opening else { return push_item(self.text, indent, &line) };

        let closing = tokens.len() - 1;
        let inside = &tokens[opening + 1..closing];
        push_line(self.text, indent, self.source_of(&tokens[..=opening]));
        if tokens[..opening].last().is_some_and(|before| before.is("fused")) {
            self.body(inside, indent + INDENT);
        } else {
            self.list(inside, indent + INDENT);
        }
        let last_line = format!("{}{ending}", self.source_of(&tokens[closing..]));
        push_line(self.text, indent, &last_line);
    }

    /// The position of the bracket that the last token closes, if there is enough between them.
    fn breakable_bracket(&self, tokens: &[Token<'_>]) -> Option<usize> {
        let (closing, earlier) = tokens.split_last()?;
        if !closing.is_closing() {
            return None;
        }
        let mut depth = 1;
        let opening = earlier.iter().rposition(|token| {
            depth += i32::from(token.is_closing()) - i32::from(token.is_opening());
            depth == 0
        })?;
        let is_stepping_integer = earlier[..opening].last().is_some_and(|before| before.is("$"));
        let is_long = self.source_of(&earlier[opening + 1..]).len() > SHORT_LIST;
        (is_long && !is_stepping_integer).then_some(opening)
    }

    /// The steps of a fused op, of which the last takes no semicolon.
    fn body(&mut self, tokens: &[Token<'_>], indent: usize) {
        let steps = split(tokens, ";");
        for (position, step) in steps.iter().enumerate() {
            self.item(step, indent, if position + 1 < steps.len() { ";" } else { "" });
        }
    }

    fn list(&mut self, tokens: &[Token<'_>], indent: usize) {
        let items = split(tokens, ",");
        if !items.iter().all(|item| is_scalar(item)) {
            for item in items {
                self.item(item, indent, ",");
            }
            return;
        }

        // A constant may have thousands of elements, so numbers fill their lines.
        let mut line = String::new();
        for item in items {
            let item = self.source_of(item);
            if !line.is_empty() && indent + line.len() + item.len() + ",".len() > LINE_WIDTH {
                push_line(self.text, indent, line.trim_end());
                line.clear();
            }
            line.extend([item, ", "]);
        }
        push_line(self.text, indent, line.trim_end());
    }
}

/// The tokens between those separators that are in no brackets.
fn split<'t, 'a>(tokens: &'t [Token<'a>], separator: &str) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token<'_>| {
        depth += i32::from(token.is_opening()) - i32::from(token.is_closing());
        depth == 0 && token.is(separator)
    };
    tokens.split(is_separator).collect()
}

/// Whether these tokens are a number, perhaps with a sign, or a truth value.
fn is_scalar(tokens: &[Token<'_>]) -> bool {
    tokens.iter().all(|token| {
        matches!(token.kind, TokenKind::Int(_) | TokenKind::Float(_))
            || token.is_any(&["-", "inf", "nan", "true", "false"])
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_file;

    /// The wrapped text of a line in which `N` stands for a long name. It must parse as the line
    /// does.
    fn wrapped(line: &str) -> String {
        let long_name = "n".repeat(48);
        let line = line.replace('N', &long_name);
        let mut text = String::new();
        push_wrapped(&mut text, &line);

        let parsed = |body: &str| {
            let (units, errors) = parse_file(
                &"f".into(),
                &format!("program p() {{\n{body}\nview = f()\nreturn y }}"),
            );
            assert_eq!(errors, [], "{body}");
            units
        };
        assert_eq!(parsed(&text), parsed(&line.replace(NOTE_BREAK, " ")));
        assert!(text.lines().all(|line| line.len() <= LINE_WIDTH), "{text}");
        text.replace(&long_name, "N")
    }

    #[test]
    fn a_short_line_stays_whole() {
        assert_eq!(wrapped("y = f(a)\nover a\nby fuse"), "  y = f(a) over a by fuse\n");
    }

    #[test]
    fn each_note_and_each_name_of_a_long_list_gets_a_line() {
        let text = wrapped("y = f(a)\nview - 4\nafter a, b\nfrom N, N, c");
        assert_eq!(
            text,
            "  y = f(a)\n    view - 4\n    after a, b\n    from N,\n      N,\n      c\n"
        );
    }

    #[test]
    fn only_the_brackets_that_do_not_fit_are_broken() {
        let text = wrapped("y = fused { t = f(N, g(N, axes=[1])); h(t, t) }\n@ c + 4");
        let body = "    t = f(\n      N,\n      g(N, axes=[1]),\n    );\n    h(t, t)\n";
        assert_eq!(text, format!("  y = fused {{\n{body}  }}\n    @ c + 4\n"));
    }

    #[test]
    fn a_long_member_is_broken_before_its_last_step() {
        let text = wrapped("buffer b at 0 { 0:4 live N to N, 4:8 live to to N }");
        let members = "    0:4 live N\n      to N,\n    4:8 live to to N,\n";
        assert_eq!(text, format!("  buffer b at 0 {{\n{members}  }}\n"));
    }

    #[test]
    fn numbers_fill_their_lines() {
        let text = wrapped(&format!("y = f32[40] {{{}}}", ["-1.5"; 40].join(", ")));
        assert_eq!(text.lines().count(), 5, "{text}");
    }
}
