//! Graphcore's collectives.

use tuck_ir::{Value, counted};
use tuck_ops::Checked;

use crate::call::Call;
use crate::malformed;

/// The operators, in the order of PopART's `CollectiveOperator`.
const OPERATORS: [&str; 9] =
    ["add", "mean", "mul", "min", "max", "logical_and", "logical_or", "square_add", "local"];

pub(super) fn convert(call: &mut Call) -> Checked<Value> {
    if let Some(code) = call.int("__collectiveOperator")? {
        let operator = usize::try_from(code).ok().and_then(|code| OPERATORS.get(code));
        call.set(
            "op",
            *operator
                .ok_or_else(|| malformed(format!("there is no collective operator {code}")))?,
        );
    }
    if let Some(grouping) = call.ints("__collectiveReplicaGrouping")? {
        let [replicas, stride, size] = grouping[..] else {
            return Err(malformed("its grouping is not [replicas, stride, size]"));
        };
        let actual = call.builder.oracle().library().replicas();
        if usize::try_from(replicas) != Ok(actual) {
            let message = format!(
                "its grouping is of {replicas}, but the program has {}",
                counted(actual, "replica")
            );
            return Err(tuck_ir::Diagnostic::error("grouping", message)
                .help(format!("add `--replicas {replicas}`")));
        }
        call.set("stride", stride);
        call.set("size", size);
    }
    if call.source.node.op.ends_with("Inplace") {
        call.set("in_place", true);
    }
    call.declared()
}
