//! The `shape`, `aliases` and `proposals` queries.
//!
//! They are keyed on a signature, an op with its operands' types, and never on a node. So they
//! don't recurse over a graph, and every pass and every edit shares their answers.

use std::sync::Arc;

use tuck_ir::{Op, Type, View};
use tuck_ops::{Checked, Library, Meaning, Oracle, Proposal, infer};

use crate::database::Db;
use crate::files::depend_on_labels;
use crate::setup::{Setup, library};

/// An op with the types of its operands, in the library of one pipeline.
#[salsa::interned]
struct Signature<'db> {
    setup: Setup<'db>,
    op: Op,
    operands: Vec<Type>,
}

#[salsa::tracked]
fn shape<'db>(db: &'db dyn Db, signature: Signature<'db>) -> Checked<Arc<Meaning>> {
    db.growth().count_signature();
    let oracle = DbOracle::new(db, *signature.setup(db))?;
    let meaning = infer(&oracle, signature.op(db), signature.operands(db));
    meaning.map(Arc::new).inspect_err(|error| depend_on_labels(db, error))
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
pub(crate) struct DbOracle<'db> {
    db: &'db dyn Db,
    setup: Setup<'db>,
    library: &'db Library,
}

impl<'db> DbOracle<'db> {
    pub(crate) fn new(db: &'db dyn Db, setup: Setup<'db>) -> Checked<Self> {
        let library = library(db, setup).as_ref().map_err(Clone::clone)?;
        Ok(Self { db, setup, library })
    }

    fn signature(&self, op: &Op, operands: &[Type]) -> Signature<'db> {
        // Every pass asks often, so this is where most cancellations are noticed.
        self.db.poll();
        Signature::new(self.db, self.setup, op, operands)
    }
}

impl Oracle for DbOracle<'_> {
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
        // The offset only shifts the answer. Without it in the key, far more views share one.
        let signature = self.signature(&meaning.op, &meaning.operands);
        let view = aliases(self.db, signature, operand.shifted(-operand.offset()));
        view.as_ref().map(|view| view.shifted(operand.offset()))
    }

    fn proposals(&self, meaning: &Meaning) -> Arc<[Proposal]> {
        // A source has no variant, and a constant would be a large key.
        if meaning.op.is_source() {
            return Arc::default();
        }
        proposals(self.db, self.signature(&meaning.op, &meaning.operands)).clone()
    }
}
