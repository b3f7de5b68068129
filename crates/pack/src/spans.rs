//! Sets of bytes.

use std::ops::Range;

/// A set of bytes, held as ascending ranges that don't touch.
#[derive(Clone, Default)]
pub(crate) struct Spans(Vec<Range<usize>>);

impl Spans {
    pub(crate) fn ranges(&self) -> &[Range<usize>] {
        &self.0
    }

    /// Adds `bytes`, and tells whether any of them was new.
    pub(crate) fn insert(&mut self, bytes: &Range<usize>) -> bool {
        let first = self.0.partition_point(|span| span.end < bytes.start);
        let touched = self.0[first..].iter().take_while(|span| span.start <= bytes.end).count();
        if touched == 0 {
            self.0.insert(first, bytes.clone());
            return true;
        }
        let merged =
            bytes.start.min(self.0[first].start)..bytes.end.max(self.0[first + touched - 1].end);
        let grew = merged != self.0[first];
        self.0[first] = merged;
        self.0.drain(first + 1..first + touched);
        grew
    }

    /// Takes away `bytes`, all of which are in the set.
    pub(crate) fn remove(&mut self, bytes: &Range<usize>) {
        let index = self.0.partition_point(|span| span.end < bytes.end);
        let rest = [self.0[index].start..bytes.start, bytes.end..self.0[index].end];
        self.0.splice(index..=index, rest.into_iter().filter(|span| !span.is_empty()));
    }
}
