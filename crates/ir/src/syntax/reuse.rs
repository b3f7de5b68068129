//! Parsing an edited file, in which only the lines near the edit are read again.
//!
//! A line's tree depends on nothing but its tokens and the few that the parser looks ahead at. So
//! where the parser comes to the start of a line that it has read before, and that text is
//! untouched, it takes the old tree.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use super::ast::Statement;
use super::cursor::Cursor;
use super::shift::Shift;
use crate::Span;

/// A statement that can be reused: it has no error and is in no loop.
pub(super) struct ParsedLine {
    statement: Arc<Statement>,
    /// The bytes that were lexed to read it: its own, and those of the tokens looked ahead at.
    lexed: Span,
    /// The positions of its own tokens among the file's.
    pub(super) tokens: Range<usize>,
}

/// The lines of the old text that an edit has left alone, and those of the new text so far.
pub(super) struct LineCache {
    /// In order. `lexed` is as it is in the new text, but the trees still have their old spans.
    kept: Peekable<std::vec::IntoIter<ParsedLine>>,
    /// The offset in the old text at which the edit ends.
    edit_end: usize,
    /// How far the edit has moved the text after it.
    shift: isize,
    /// The lines of the new text, for the next edit to reuse.
    pub(super) parsed: Vec<ParsedLine>,
}

impl LineCache {
    /// `lines` are those of the `old` text. All that differs in the `new` one counts as one edit.
    pub(super) fn after_edit(old: &str, mut lines: Vec<ParsedLine>, new: &str) -> Self {
        let old = old.as_bytes();
        let new = new.as_bytes();
        let prefix = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let from_end = old[prefix..].iter().rev().zip(new[prefix..].iter().rev());
        let suffix = from_end.take_while(|(old, new)| old == new).count();

        // The lexer looks a little past a token's end, but never past that of its line. So the edit
        // is taken to start where its line does.
        let last_break = old[..prefix].iter().rposition(|&byte| byte == b'\n');
        let edit_start = last_break.map_or(0, |at| at + 1);
        let edit_end = old.len() - suffix;
        let shift = new.len() as isize - old.len() as isize;

        let parsed = Vec::with_capacity(lines.len());
        lines.retain(|line| line.lexed.end < edit_start || line.lexed.start >= edit_end);
        for line in lines.iter_mut().filter(|line| line.lexed.start >= edit_end) {
            line.lexed.shift(shift);
        }
        Self { kept: lines.into_iter().peekable(), edit_end, shift, parsed }
    }

    /// Remembers a statement whose tokens, from position `first` on, the cursor has just taken.
    pub(super) fn record(&mut self, statement: &Arc<Statement>, first: usize, cursor: &Cursor<'_>) {
        self.parsed.push(ParsedLine {
            statement: statement.clone(),
            lexed: statement.extent.span.start..cursor.lexed(),
            tokens: first..cursor.position,
        });
    }

    /// Adds the run of kept lines that starts at the cursor, and moves the cursor past it. Says
    /// whether there was one.
    pub(super) fn reuse(
        &mut self,
        cursor: &mut Cursor<'_>,
        statements: &mut Vec<Arc<Statement>>,
    ) -> bool {
        // The parser may have read some kept lines as part of something else.
        while self.kept.next_if(|line| line.lexed.start < cursor.start()).is_some() {}
        let mut next = self.kept.next_if(|line| line.lexed.start == cursor.start());
        let Some(first) = &next else { return false };

        let edit_end = self.edit_end;
        let is_after_edit = |line: &ParsedLine| line.statement.extent.span.start >= edit_end;
        let has_moved = is_after_edit(first);
        let mut position = cursor.position;
        let mut offset = 0;
        while let Some(mut line) = next {
            // A run has no token between its lines, and doesn't cross the edit.
            next = self.kept.next_if(|following| {
                following.tokens.start == line.tokens.end && is_after_edit(following) == has_moved
            });
            if has_moved && self.shift != 0 {
                Arc::make_mut(&mut line.statement).shift(self.shift);
            }
            line.tokens = position..position + line.tokens.len();
            position = line.tokens.end;
            offset = line.statement.extent.span.end;
            statements.push(line.statement.clone());
            self.parsed.push(line);
        }
        cursor.jump(position, offset);
        true
    }
}
