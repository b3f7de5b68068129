//! A program's calls of its own graphs.

use std::sync::Arc;

use tuck_ir::{Attr, Diagnostic, Function, Invocation, Op, OpKind, Value, counted};

use crate::{Builder, Checked};

/// The op for one result of a call. That is `position` among the names of its line, or what
/// `result=` says.
pub(super) fn invocation(
    builder: &Builder<'_>,
    function: &Arc<Function>,
    operands: &[Value],
    attributes: &[(&str, Attr)],
    position: Option<usize>,
) -> Checked<Op> {
    let (name, outputs) = (&function.name, function.graph().outputs.len());
    let refuse = |message: String, help: &str| {
        Err(Diagnostic::error("arity", message).help(help.to_string()))
    };
    let result = match (attributes, position) {
        ([], Some(position)) => position,
        ([], None) if outputs == 1 => 0,
        ([], None) => {
            return refuse(
                format!("`{name}` gives {}", counted(outputs, "value")),
                "name one for each",
            );
        }
        ([("result", result)], None) if let Some(result @ 0..) = result.as_int() => result as usize,
        _ => {
            return refuse(
                format!("the graph `{name}` takes no attributes"),
                "pass it tensors alone",
            );
        }
    };
    let op = |result| Op::from(OpKind::Call(Invocation { function: function.clone(), result }));
    if function.has_effects && result > 0 {
        let library = builder.oracle().library();
        let before = builder.graph().nodes.iter().rfind(|node| library.has_effects(&node.op));
        if before.is_none_or(|before| before.op != op(result - 1) || *before.operands != *operands)
        {
            let message = format!(
                "`{name}` has side effects, so its results can't be taken apart from each other"
            );
            return refuse(message, "name them all on one line");
        }
    }
    Ok(op(result))
}
