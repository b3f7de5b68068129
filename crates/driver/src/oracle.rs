//! The `shape`, `aliases` and `proposals` queries.
//!
//! They are keyed on a signature, an op with its operands' types, and never on a node. So they
//! don't recurse over a graph, and every pass and every edit shares their answers.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Op, OpKind, Type, View};
use tuck_ops::{Checked, Library, Meaning, Oracle, Proposal, infer};

use crate::database::Db;
use crate::files::depend_on_labels;
use crate::keys::key;
use crate::library::{library, with_library};
use crate::setup::Setup;

key! {
    /// An op with the types of its operands, in the library of one pipeline.
    struct Signature(SignatureFields, weight = 1) {
        setup: Setup,
        op: Op,
        operands: [Type],
    }
}

key! {
    /// A signature, with the strides of its operand.
    struct StridedSignature(StridedSignatureFields, weight = 1) {
        signature: Signature,
        /// The operand's view, moved to offset 0.
        strides: View,
    }
}

#[salsa::tracked]
fn shape(db: &dyn Db, signature: Signature) -> Checked<Arc<Meaning>> {
    let meaning = with_oracle(db, *signature.setup(db), |oracle| {
        let op = signature.op(db);
        let operands = signature.operands(db);
        match derived_by_fit(oracle, op, operands) {
            Some(meaning) => Ok(meaning),
            None => infer(&oracle, op, operands).map(Arc::new),
        }
    });
    meaning.inspect_err(|error| depend_on_labels(db, error))
}

/// The meaning of a piece, if `fit` has derived it from what its whole means now.
fn derived_by_fit(oracle: DbOracle<'_>, op: &Op, operands: &[Type]) -> Option<Arc<Meaning>> {
    let OpKind::Piece(piece) = op.kind() else { return None };
    let meaning = oracle.db.derived_pieces().take(op, operands)?;
    let derived_from = &meaning.derivation.as_ref()?.whole;
    // Asking for it also makes the running query depend on the whole's ops.
    let whole = oracle.shape(&piece.whole.op, &derived_from.operands).ok()?;
    (whole == *derived_from).then_some(meaning)
}

#[salsa::tracked]
fn aliases(db: &dyn Db, strided: StridedSignature) -> Option<View> {
    shape(db, *strided.signature(db)).as_ref().ok()?.view(strided.strides(db))
}

#[salsa::tracked]
fn proposals(db: &dyn Db, signature: Signature) -> Arc<[Proposal]> {
    shape(db, signature).as_ref().map(|meaning| meaning.proposals().into()).unwrap_or_default()
}

/// Runs the `work` of a query with an oracle. The query depends only on the ops that it asks about.
pub(crate) fn with_oracle<T, E: From<Diagnostic>>(
    db: &dyn Db,
    setup: Setup,
    work: impl FnOnce(DbOracle<'_>) -> Result<T, E>,
) -> Result<T, E> {
    with_library(db, setup, |library| work(DbOracle { db, setup, library }))?
}

/// The oracle that answers from the database.
#[derive(Clone, Copy)]
pub(crate) struct DbOracle<'db> {
    db: &'db dyn Db,
    setup: Setup,
    library: &'db Library,
}

impl<'db> DbOracle<'db> {
    /// An oracle for the database's callers. A query uses [`with_oracle`] instead, since with this
    /// one it would depend on every op.
    pub(crate) fn new(db: &'db dyn Db, setup: Setup) -> Checked<Self> {
        let library = library(db, setup).as_ref().map_err(Clone::clone)?;
        Ok(Self { db, setup, library })
    }

    fn signature(&self, op: &Op, operands: &[Type]) -> Signature {
        // Every pass asks often, so this is where most cancellations are noticed.
        self.db.poll();
        Signature::intern(self.db, &self.setup, op, operands)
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
        let strides = operand.shifted(-operand.offset());
        let view = aliases(self.db, StridedSignature::intern(self.db, &signature, &strides));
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
