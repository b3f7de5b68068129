//! The decisions and warnings of a pass, of which some are worded only when they are first read.

use std::fmt;
use std::sync::{Arc, LazyLock};

use tuck_ir::Diagnostic;

type Wording = Box<dyn FnOnce() -> Vec<Diagnostic> + Send>;

/// Diagnostics, in the order that they were added.
#[derive(Clone, Default)]
pub(crate) struct Notes {
    entries: Vec<Entry>,
}

#[derive(Clone)]
enum Entry {
    Worded(Box<Diagnostic>),
    Deferred(Arc<LazyLock<Vec<Diagnostic>, Wording>>),
}

impl Notes {
    pub(crate) fn push(&mut self, note: Diagnostic) {
        self.entries.push(Entry::Worded(Box::new(note)));
    }

    pub(crate) fn extend(&mut self, notes: impl IntoIterator<Item = Diagnostic>) {
        for note in notes {
            self.push(note);
        }
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.entries.extend(other.entries);
    }

    /// Adds the notes that `word` will give, none of which may be a warning. It runs outside any
    /// query, so they must point only at values, and not into a file.
    pub(crate) fn defer(&mut self, word: impl FnOnce() -> Vec<Diagnostic> + Send + 'static) {
        let word: Wording = Box::new(word);
        self.entries.push(Entry::Deferred(Arc::new(LazyLock::new(word))));
    }

    /// All the notes.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.entries.iter().flat_map(|entry| match entry {
            Entry::Worded(note) => std::slice::from_ref(&**note),
            Entry::Deferred(notes) => notes.as_slice(),
        })
    }

    /// Those that were not deferred.
    pub(crate) fn worded(&self) -> impl Iterator<Item = &Diagnostic> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Worded(note) => Some(&**note),
            Entry::Deferred(_) => None,
        })
    }
}

impl From<Vec<Diagnostic>> for Notes {
    fn from(list: Vec<Diagnostic>) -> Self {
        let mut notes = Self::default();
        notes.extend(list);
        notes
    }
}

impl PartialEq for Notes {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Notes {}

impl fmt::Debug for Notes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
