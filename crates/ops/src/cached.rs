//! An oracle that keeps its answers, for work outside the driver's database.
//!
//! Typing an op types each op of its body, and a target kernel's body is typed again for each piece
//! that is tried. With no cache, that work is multiplied at every level of the definitions.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Op, Type};

use crate::{Checked, Library, Meaning, Oracle, infer};

/// How many answers are kept before all are dropped.
const CAPACITY: usize = 1 << 14;

#[derive(PartialEq, Eq, Hash)]
struct TypingQuery {
    op: Op,
    operands: Vec<Type>,
}

/// An oracle that works out each answer once.
pub struct Cached<'a> {
    library: &'a Library,
    /// The oracle that knows whether the work is still wanted.
    polled: Option<&'a dyn Oracle>,
    answers: RefCell<FxHashMap<TypingQuery, Checked<Arc<Meaning>>>>,
}

impl<'a> Cached<'a> {
    /// An oracle for these ops, with no answers yet.
    pub fn new(library: &'a Library) -> Self {
        Self { library, polled: None, answers: RefCell::default() }
    }

    /// The same, but its work stops when that of `oracle` would.
    pub fn polling(self, oracle: &'a dyn Oracle) -> Self {
        Self { polled: Some(oracle), ..self }
    }
}

impl Oracle for Cached<'_> {
    fn library(&self) -> &Library {
        self.library
    }

    fn poll(&self) {
        if let Some(oracle) = self.polled {
            oracle.poll();
        }
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        let query = TypingQuery { op: op.clone(), operands: operands.to_vec() };
        if let Some(answer) = self.answers.borrow().get(&query) {
            return answer.clone();
        }
        self.poll();
        let answer = infer(self, op, operands).map(Arc::new);
        let mut answers = self.answers.borrow_mut();
        if answers.len() == CAPACITY {
            answers.clear();
        }
        answers.insert(query, answer.clone());
        answer
    }
}
