//! A cache that types a line by an earlier one like it, its precedent.
//!
//! A long program applies few ops to few types. So most lines can copy their op and their type from
//! a node above, and skip the evaluator and the oracle.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use tuck_ir::syntax::{Expr, ExprKind};
use tuck_ir::{Node, OpKind, Operands, Value};

use crate::Builder;
use crate::language::{Datum, Scope};

/// A call whose arguments are all names of tensors. Its op and its type follow from theirs.
pub(super) struct PlainCall<'a> {
    op: &'a str,
    pub(super) operands: Operands,
}

impl<'a> PlainCall<'a> {
    pub(super) fn of(expr: &'a Expr, scope: &Scope) -> Option<Self> {
        let ExprKind::Call(call) = &expr.item else { return None };
        let tensor = |operand: &Expr| {
            let ExprKind::Name(name) = &operand.item else { return None };
            let &Datum::Tensor(value) = scope.get(name)? else { return None };
            Some(value)
        };
        let operands = call.operands.iter().map(tensor).collect::<Option<_>>()?;
        call.attributes.is_empty().then_some(Self { op: &call.name.item, operands })
    }

    fn key(&self, builder: &Builder<'_>) -> u64 {
        let mut hasher = FxHasher::default();
        self.op.hash(&mut hasher);
        for &operand in &self.operands {
            builder[operand].ty.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Whether a node applies the same op to the same types.
    fn is_like(&self, node: &Node, builder: &Builder<'_>) -> bool {
        let ty = |&operand: &Value| &builder[operand].ty;
        matches!(node.op.kind(), OpKind::Named { name, .. } if **name == *self.op)
            && node.operands.iter().map(ty).eq(self.operands.iter().map(ty))
    }
}

/// A node for each op and list of types that a plain call has had so far.
#[derive(Default)]
pub(super) struct Precedents {
    /// Only hashes are kept, since the node itself says whether it is a true match.
    by_hash: FxHashMap<u64, Value>,
}

impl Precedents {
    /// An earlier node that applies the same op to the same types.
    pub(super) fn find(&self, call: &PlainCall<'_>, builder: &Builder<'_>) -> Option<Value> {
        let &earlier = self.by_hash.get(&call.key(builder))?;
        call.is_like(&builder[earlier], builder).then_some(earlier)
    }

    /// Remembers what a call gave, unless that is a function's or a graph's result.
    pub(super) fn record(&mut self, call: &PlainCall<'_>, value: Value, builder: &Builder<'_>) {
        if call.is_like(&builder[value], builder) {
            self.by_hash.insert(call.key(builder), value);
        }
    }
}
