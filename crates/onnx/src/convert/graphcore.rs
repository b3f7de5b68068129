//! The operators of `ai.graphcore`, as PopART writes them: code loads, remote buffers, remaps and
//! collectives.
//!
//! An operator whose name ends in `Inplace` imports as the op that it is a twin of. The pass
//! `inplace` then puts it in place, where that is safe.

use tuck_ir::{Attr, Diagnostic, Scalar, Value, counted};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing};

/// The reductions of a collective, in the order of PopART's `CollectiveOperator`.
const REDUCTIONS: [&str; 9] =
    ["add", "mean", "mul", "min", "max", "logical_and", "logical_or", "square_add", "local"];

/// The values of PopART's `CodeMemoryType`.
const BUFFER_MEMORY: i64 = 0;
const EXECUTABLE_MEMORY: i64 = 1;

/// The values of PopART's `InitType`.
const UNINITIALISED: i64 = 0;
const ZEROED: i64 = 1;

/// The attributes of `RemapCE`, each of which comes once after `fwd_` and once after `bwd_`.
const REMAP_ATTRIBUTES: [&str; 3] = ["grain_size", "clone_layout", "after_matmul"];

/// A new tensor. One that is left uninitialised may hold anything, so it holds zeros too.
pub(super) fn init(cx: &mut NodeConversion) -> Checked<Value> {
    let shape = cx.ints("shape")?.ok_or_else(|| missing("shape"))?;
    let dtype = cx.dtype("data_type")?.ok_or_else(|| missing("data_type"))?;
    if let Some(other) = cx.int("init_type")?.filter(|&it| it != UNINITIALISED && it != ZEROED) {
        return Err(malformed(format!("there is no `init_type` {other}")));
    }
    cx.ignore(&["tensor_type", "batch_axis"]);
    let zero = cx.scalar(dtype, Scalar::Int(0))?;
    cx.op_with("expand", zero, "shape", shape.into_iter().collect::<Attr>())
}

/// A remap that keeps its operand's layout, and so needs none of the other attributes.
pub(super) fn remap_in_place(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.int("fwd_clone_layout")? == Some(0) {
        return Err(malformed("a remap in place can't change the layout")
            .help("set `fwd_clone_layout` to 1, or use `RemapCE`"));
    }
    cx.set("fwd_clone_layout", 1_i64);
    cx.set_default("bwd_clone_layout", 1_i64);
    for name in ["fwd_grain_size", "bwd_grain_size", "fwd_after_matmul", "bwd_after_matmul"] {
        cx.set_default(name, 0_i64);
    }
    cx.emit_declared()
}

/// The gradient of a remap, which is a remap with the backward attributes. The node has either all
/// those of its `RemapCE`, or just the backward ones under names with no prefix.
pub(super) fn remap_gradient(cx: &mut NodeConversion) -> Checked<Value> {
    for name in REMAP_ATTRIBUTES {
        let forward_name = format!("fwd_{name}");
        let backward_name = format!("bwd_{name}");
        let forward = cx.int(&forward_name)?;
        let backward = match cx.int(&backward_name)? {
            Some(backward) => backward,
            None => cx.int(name)?.ok_or_else(|| missing(&backward_name))?,
        };
        let forward = forward.unwrap_or(backward);
        let inherits_grain = name == "grain_size" && backward == 0;
        cx.set(&forward_name, if inherits_grain { forward } else { backward });
        cx.set(&backward_name, forward);
    }
    cx.set("is_gradient", true);
    cx.emit_declared()
}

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
    // An empty grouping is the default one, of all the replicas.
    let grouping = cx.ints("__collectiveReplicaGrouping")?.unwrap_or_default();
    if !grouping.is_empty() {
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
