//! A statement at its place in the text.
//!
//! An edit moves all the text below it. Correcting every span there would cost as much as parsing
//! it again. So a line keeps its tree as it was parsed, with the distance that it has moved since,
//! and makes a corrected copy only for a caller that looks inside.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::ast::Statement;
use super::shift::Shift;
use crate::Span;

/// One statement of a unit. It derefs to the tree, with the spans of the present text.
#[derive(Clone)]
pub struct Line {
    /// It is shared by every version of the file in which the statement's text is the same.
    parsed: Arc<Statement>,
    /// How far the text has moved since it was parsed.
    distance: isize,
    moved: OnceLock<Arc<Statement>>,
}

impl Line {
    /// A line whose text lies `distance` bytes further on than its spans say.
    pub(super) fn new(parsed: Arc<Statement>, distance: isize) -> Self {
        Self { parsed, distance, moved: OnceLock::new() }
    }

    /// The tree with the spans that it was parsed with, which may be out of date. This never copies
    /// it, and so suits a walk over every line.
    pub fn as_parsed(&self) -> &Arc<Statement> {
        &self.parsed
    }

    /// Where a span of [`Self::as_parsed`] lies in the present text.
    pub fn place(&self, span: &Span) -> Span {
        let mut span = span.clone();
        span.shift(self.distance);
        span
    }

    /// All of its text. The turns of a loop share theirs.
    pub fn span(&self) -> Span {
        self.place(&self.parsed.extent.span)
    }
}

impl Deref for Line {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        if self.distance == 0 {
            return &self.parsed;
        }
        self.moved.get_or_init(|| {
            let mut statement = Statement::clone(&self.parsed);
            statement.shift(self.distance);
            Arc::new(statement)
        })
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.parsed, &other.parsed) || self.parsed == other.parsed
    }
}

impl Eq for Line {}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Statement::fmt(self, f)
    }
}
