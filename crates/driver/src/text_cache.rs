//! What is remembered of each `.tuck` file, so that its next version is read sooner.
//!
//! Salsa sees a file as one input, and parses and types it in one query each. Those queries are
//! quick after an edit because they take unchanged lines from here. No result depends on what is
//! remembered, so databases may share it, and a query that is cancelled can't spoil it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tuck_ir::syntax::{Parser, Unit};
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Elaboration, Oracle, Typist};

use crate::database::lock;

/// As much of a file as parses, and the errors of the rest.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ParsedText {
    pub(crate) units: Arc<Vec<Unit>>,
    pub(crate) errors: Vec<Diagnostic>,
}

/// The parser and the typist that have read the earlier versions of one file.
#[derive(Default)]
pub(crate) struct TextCache {
    parsing: Mutex<Parsing>,
    typist: Mutex<Typist>,
}

#[derive(Default)]
struct Parsing {
    parser: Parser,
    /// The last text, and what it gave. Another database may ask for the same one.
    last: Option<(Bytes, ParsedText)>,
}

impl TextCache {
    /// Parses `text`, which is what `bytes` hold.
    pub(crate) fn parse(&self, path: &Name, bytes: &Bytes, text: &str) -> ParsedText {
        let mut parsing = lock(&self.parsing);
        if let Some((last_bytes, parsed)) = &parsing.last
            && last_bytes == bytes
        {
            return parsed.clone();
        }
        let (units, errors) = parsing.parser.parse(path, text);
        let parsed = ParsedText { units: Arc::new(units), errors };
        parsing.last = Some((bytes.clone(), parsed.clone()));
        parsed
    }

    /// Types the units of the file.
    pub(crate) fn elaborate(
        &self,
        oracle: &dyn Oracle,
        path: &Name,
        units: &Arc<Vec<Unit>>,
    ) -> Arc<Elaboration> {
        // Typing runs queries, which may wait for another thread or unwind, so it holds no lock.
        let mut typist = lock(&self.typist).clone();
        let elaboration = typist.elaborate(oracle, path, units);
        *lock(&self.typist) = typist;
        elaboration
    }
}
