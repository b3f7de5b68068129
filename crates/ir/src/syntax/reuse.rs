//! Parsing an edited file, in which only the lines near each edit are read again.
//!
//! A line's tree depends on nothing but its tokens and the few that the parser looks ahead at. So
//! where the parser comes to the start of a line that it has read before, and all that text lies
//! in one stretch that is unchanged, it takes the old tree.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::ast::Statement;
use super::cursor::Cursor;
use super::line::Line;
use super::shift::Shift;
use super::stretches::{Stretch, common_stretches};
use crate::Span;
use crate::prefetch::prefetch;

/// The trees of this many kept lines are fetched together.
const PREFETCHED_LINES: usize = 64;

/// A statement that can be reused: it has no error and is in no loop.
pub(super) struct ParsedLine {
    statement: Arc<Statement>,
    /// How far its text has moved since it was parsed.
    distance: isize,
    /// The statement's own bytes.
    span: Span,
    /// The end of the last token that the parser looked ahead at.
    lexed_end: usize,
    /// The positions of its own tokens among the file's.
    pub(super) tokens: Range<usize>,
    /// Which unchanged stretch it lies in, after an edit.
    stretch: usize,
}

impl ParsedLine {
    fn move_by(&mut self, distance: isize) {
        self.distance += distance;
        self.span.shift(distance);
        self.lexed_end = self.lexed_end.wrapping_add_signed(distance);
    }
}

/// The lines of the old text that an edit has left alone, and those of the new text so far.
pub(super) struct LineCache {
    /// In the order of the new text, and with their offsets there.
    kept: VecDeque<ParsedLine>,
    /// The lines of the new text, for the next edit to reuse.
    pub(super) parsed: Vec<ParsedLine>,
}

impl LineCache {
    /// `lines` are those of the `old` text, in order.
    pub(super) fn after_edit(old: &str, mut lines: Vec<ParsedLine>, new: &str) -> Self {
        let mut stretches = common_stretches(old, new);
        stretches.sort_by_key(|stretch| stretch.old.start);
        let ends_both_texts = |stretch: &Stretch| {
            stretch.old.end == old.len()
                && old.len().wrapping_add_signed(stretch.distance) == new.len()
        };

        let parsed = Vec::with_capacity(lines.capacity());
        let mut current = 0;
        lines.retain_mut(|line| {
            // The lexer looks a little past a token's end, but never past that of its line. So the
            // stretch must hold that line's break too, or else end where both texts do.
            let ends_too_soon = |it: &Stretch| it.old.end <= line.lexed_end && !ends_both_texts(it);
            while stretches.get(current).is_some_and(ends_too_soon) {
                current += 1;
            }
            let Some(stretch) = stretches.get(current) else { return false };
            let is_unchanged = stretch.old.start <= line.span.start;
            if is_unchanged {
                line.move_by(stretch.distance);
                line.stretch = current;
            }
            is_unchanged
        });
        // Stretches may have changed places.
        lines.sort_unstable_by_key(|line| line.span.start);
        Self { kept: lines.into(), parsed }
    }

    /// Remembers a line whose tokens, from position `first` on, the cursor has just taken.
    pub(super) fn record(&mut self, line: &Line, first: usize, cursor: &Cursor<'_>) {
        self.parsed.push(ParsedLine {
            statement: line.as_parsed().clone(),
            distance: 0,
            span: line.span(),
            lexed_end: cursor.lexed(),
            tokens: first..cursor.position,
            stretch: 0,
        });
    }

    /// Adds the run of kept lines that starts at the cursor, and moves the cursor past it. Says
    /// whether there was one.
    pub(super) fn reuse(&mut self, cursor: &mut Cursor<'_>, statements: &mut Vec<Line>) -> bool {
        // The parser may have read some kept lines as part of something else.
        while self.kept.pop_front_if(|line| line.span.start < cursor.start()).is_some() {}
        let mut next = self.kept.pop_front_if(|line| line.span.start == cursor.start());
        if next.is_none() {
            return false;
        }

        let mut position = cursor.position;
        let mut offset = 0;
        while let Some(mut line) = next {
            if statements.len().is_multiple_of(PREFETCHED_LINES) {
                prefetch(self.kept.iter().take(PREFETCHED_LINES).map(|it| &it.statement));
            }
            // A run has no token between its lines, and doesn't cross an edit.
            next = self.kept.pop_front_if(|following| {
                following.tokens.start == line.tokens.end && following.stretch == line.stretch
            });
            line.tokens = position..position + line.tokens.len();
            position = line.tokens.end;
            offset = line.span.end;
            statements.push(Line::new(line.statement.clone(), line.distance));
            self.parsed.push(line);
        }
        cursor.jump(position, offset);
        true
    }
}
