//! The operators of `ai.graphcore`, as PopART writes them: code loads, remote buffers and
//! collectives.

use tuck_ir::{Attr, Diagnostic, Value, counted};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing};

/// The reductions of a collective, in the order of PopART's `CollectiveOperator`.
const REDUCTIONS: [&str; 9] =
    ["add", "mean", "mul", "min", "max", "logical_and", "logical_or", "square_add", "local"];

/// The values of PopART's `CodeMemoryType`.
const BUFFER_MEMORY: i64 = 0;
const EXECUTABLE_MEMORY: i64 = 1;

/// Loads a local function's code. The walk checks that the function exists, and the importer later
/// finds the functions of tuck that it has become.
pub(super) fn code_load(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.node.has_output() {
        return Err(malformed("a code load has no output").help("remove the node's output"));
    }
    let function = cx.text("graphId")?;
    let function = function.ok_or_else(|| missing("graphId").help("name a local function"))?;
    cx.set("graph", Attr::Text(function));
    match cx.int("destinationCodeMemoryType")? {
        Some(BUFFER_MEMORY) => cx.set("to", "buffer"),
        Some(EXECUTABLE_MEMORY) | None => {}
        Some(other) => {
            return Err(malformed(format!("{other} is not a supported destination for code"))
                .help("set `destinationCodeMemoryType` to 1, which is executable memory"));
        }
    }
    cx.emit_declared()
}

/// A load from a remote buffer, or a store to one.
pub(super) fn remote_access(cx: &mut NodeConversion) -> Checked<Value> {
    if let Some(buffer) = cx.int("bufferid")? {
        cx.set("buffer", buffer);
    }
    let value = cx.emit_declared()?;
    if cx.has_no_result(value)? && cx.node.has_output() {
        return Err(malformed("a store has no output").help("remove the node's output"));
    }
    Ok(value)
}

pub(super) fn collective(cx: &mut NodeConversion) -> Checked<Value> {
    if let Some(code) = cx.int("__collectiveOperator")? {
        let Some(&reduction) = usize::try_from(code).ok().and_then(|at| REDUCTIONS.get(at)) else {
            return Err(malformed(format!("there is no collective operator {code}")));
        };
        cx.set("op", reduction);
    }
    if let Some(grouping) = cx.ints("__collectiveReplicaGrouping")? {
        set_grouping(cx, &grouping)?;
    }
    if cx.node.op.ends_with("Inplace") {
        cx.set("in_place", true);
    }
    cx.emit_declared()
}

fn set_grouping(cx: &mut NodeConversion, grouping: &[i64]) -> Checked<()> {
    let &[replicas, stride, size] = grouping else {
        return Err(malformed("its grouping is not [replicas, stride, size]"));
    };
    let actual = cx.builder.oracle().library().replicas();
    if usize::try_from(replicas) != Ok(actual) {
        let actual = counted(actual, "replica");
        let message = format!("its grouping is of {replicas}, but the program has {actual}");
        let help = format!("add `--replicas {replicas}`");
        return Err(Diagnostic::error("grouping", message).help(help));
    }
    cx.set("stride", stride);
    cx.set("size", size);
    Ok(())
}
