//! Graphcore's op that loads a local function's code.

use tuck_ir::{Attr, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::malformed;

/// The walk checks that the function exists, and `functions` says which of tuck's it has become.
pub(super) fn load(call: &mut Call) -> Checked<Value> {
    if call.source.node.results().next().is_some() {
        return Err(malformed("a code load has no output").help("remove the node's output"));
    }
    let graph = call
        .text("graphId")?
        .ok_or_else(|| malformed("it has no `graphId`").help("name a local function"))?;
    call.set("graph", Attr::Text(graph));
    match call.int("destinationCodeMemoryType")? {
        Some(0) => call.set("to", "buffer"),
        Some(1) | None => {}
        Some(other) => {
            return Err(malformed(format!("{other} is not a supported destination for code"))
                .help("set `destinationCodeMemoryType` to 1, which is executable memory"));
        }
    }
    call.declared()
}
