//! Graphcore's ops on remote buffers.

use tuck_ir::Value;
use tuck_ops::Checked;

use crate::call::Call;
use crate::malformed;

pub(super) fn access(call: &mut Call) -> Checked<Value> {
    if let Some(buffer) = call.int("bufferid")? {
        call.set("buffer", buffer);
    }
    let value = call.declared()?;
    if call.builder.oracle().meaning(call.builder.graph(), value)?.outputs == 0
        && call.source.node.results().next().is_some()
    {
        return Err(malformed("a store has no output").help("remove the node's output"));
    }
    Ok(value)
}
