//! Lines that are typed as an earlier one was. A long program applies few ops to few types.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use tuck_ir::syntax::{Expr, ExprKind};
use tuck_ir::{Node, OpKind, Operands, Value};

use crate::language::{Datum, Scope};
use crate::{Builder, Checked};

/// A call whose arguments are all names of tensors. Its op and its type follow from theirs.
pub(super) struct PlainCall<'a> {
    op: &'a str,
    operands: Operands,
}

impl<'a> PlainCall<'a> {
    pub(super) fn of(expr: &'a Expr, scope: &Scope) -> Option<Self> {
        let ExprKind::Call(call) = &expr.item else { return None };
        let tensor = |operand: &Expr| match &operand.item {
            ExprKind::Name(name) if let Some(&Datum::Tensor(value)) = scope.get(name) => {
                Some(value)
            }
            _ => None,
        };
        let operands = call.operands.iter().map(tensor).collect::<Option<_>>()?;
        call.attributes.is_empty().then_some(Self { op: &call.name.item, operands })
    }

    fn key(&self, builder: &Builder<'_>) -> u64 {
        let mut hasher = FxHasher::default();
        self.op.hash(&mut hasher);
        self.operands.iter().for_each(|&operand| builder[operand].ty.hash(&mut hasher));
        hasher.finish()
    }

    /// Whether a node applies the same op to the same types.
    fn is_like(&self, node: &Node, builder: &Builder<'_>) -> bool {
        let ty = |&operand: &Value| &builder[operand].ty;
        matches!(node.op.kind(), OpKind::Named { name, .. } if **name == *self.op)
            && node.operands.iter().map(ty).eq(self.operands.iter().map(ty))
    }
}

/// The value of a graph's first plain call of each op on each list of types, by their hash.
#[derive(Default)]
pub(super) struct Precedents(FxHashMap<u64, Value>);

impl Precedents {
    /// Adds a call as its precedent was added, if it has one.
    pub(super) fn follow(
        &self,
        call: &PlainCall<'_>,
        builder: &mut Builder<'_>,
    ) -> Option<Checked<Value>> {
        let &earlier = self.0.get(&call.key(builder))?;
        call.is_like(&builder[earlier], builder).then(|| builder.repeat(earlier, &call.operands))
    }

    /// Remembers what a call gave, unless that is a function's or a graph's result.
    pub(super) fn set(&mut self, call: &PlainCall<'_>, value: Value, builder: &Builder<'_>) {
        if call.is_like(&builder[value], builder) {
            self.0.insert(call.key(builder), value);
        }
    }
}
