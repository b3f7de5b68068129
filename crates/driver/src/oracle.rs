//! The `shape`, `aliases` and `proposals` queries.
//!
//! They are keyed on a signature, an op with its operands' types, and never on a node. So they
//! don't recurse over a graph, and every pass and every edit shares their answers.

use std::sync::Arc;

use tuck_ir::{Op, Type, View};
use tuck_ops::{Checked, Library, Meaning, Oracle, Proposal, infer};

use crate::database::{Db, quoting};
use crate::setup::{Setup, library};

#[salsa::interned]
struct Signature<'db> {
    setup: Setup<'db>,
    op: Op,
    operands: Vec<Type>,
}

#[salsa::tracked]
fn shape<'db>(db: &'db dyn Db, signature: Signature<'db>) -> Checked<Arc<Meaning>> {
    db.growth().count_signature();
    let meaning =
        infer(&Queries::new(db, *signature.setup(db))?, signature.op(db), signature.operands(db));
    meaning.map(Arc::new).map_err(|error| quoting(db, error))
}

/// `strides` is the operand's view, moved to offset 0.
#[salsa::tracked]
fn aliases<'db>(db: &'db dyn Db, signature: Signature<'db>, strides: View) -> Option<View> {
    shape(db, signature).as_ref().ok()?.view(&strides)
}

#[salsa::tracked]
fn proposals<'db>(db: &'db dyn Db, signature: Signature<'db>) -> Arc<[Proposal]> {
    shape(db, signature).as_ref().map(|meaning| meaning.proposals().into()).unwrap_or_default()
}

/// The oracle that answers from the database.
pub(crate) struct Queries<'db> {
    db: &'db dyn Db,
    setup: Setup<'db>,
    library: &'db Library,
}

impl<'db> Queries<'db> {
    pub(crate) fn new(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Self> {
        library(db, setup).as_ref().map(|library| Self { db, setup, library }).map_err(Clone::clone)
    }

    fn signature(&self, op: &Op, operands: &[Type]) -> Signature<'db> {
        self.db.poll();
        Signature::new(self.db, self.setup, op, operands)
    }
}

impl Oracle for Queries<'_> {
    fn library(&self) -> &Library {
        self.library
    }

    fn poll(&self) {
        self.db.poll();
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        shape(self.db, self.signature(op, operands)).clone()
    }

    fn aliases(&self, meaning: &Meaning, operand: &View) -> Option<View> {
        let view = aliases(
            self.db,
            self.signature(&meaning.op, &meaning.operands),
            operand.shifted(-operand.offset()),
        );
        view.as_ref().map(|view| view.shifted(operand.offset()))
    }

    fn proposals(&self, meaning: &Meaning) -> Arc<[Proposal]> {
        if meaning.op.is_source() {
            return Arc::default();
        }
        proposals(self.db, self.signature(&meaning.op, &meaning.operands)).clone()
    }
}
