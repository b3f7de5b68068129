//! An oracle that caches its answers. A search types the same few ops again and again, and one with
//! a body is slow to type.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use tuck_ir::{Op, Type};
use tuck_ops::{Checked, Library, Meaning, Oracle, infer};

/// How many answers are kept before all are dropped.
const CAPACITY: usize = 1 << 14;

#[derive(PartialEq, Eq, Hash)]
struct TypingQuery {
    op: Op,
    operands: Vec<Type>,
}

pub(super) struct Memo<'a> {
    inner: &'a dyn Oracle,
    library: Library,
    answers: RefCell<HashMap<TypingQuery, Checked<Arc<Meaning>>>>,
}

impl<'a> Memo<'a> {
    /// An oracle with the ops of `inner`, for this many replicas.
    pub(super) fn new(inner: &'a dyn Oracle, replicas: usize) -> Self {
        let library = inner.library().clone().with_replicas(replicas);
        Self { inner, library, answers: RefCell::default() }
    }
}

impl Oracle for Memo<'_> {
    fn library(&self) -> &Library {
        &self.library
    }

    fn poll(&self) {
        self.inner.poll();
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
