//! Writing calls out.

use rustc_hash::FxHashSet;
use tuck_ir::{Diagnostic, Function, Graph, Name, did_you_mean};
use tuck_ops::{Checked, Oracle, code_moves, inline_calls};

/// The graph with its calls written out. A function stays if it is named in `keep`, or if some op
/// moves its code.
pub fn inline(oracle: &dyn Oracle, graph: &Graph, keep: &[String]) -> Checked<Graph> {
    let mut kept: FxHashSet<Name> = keep.iter().map(|name| name.as_str().into()).collect();
    for graph in graph.with_callees() {
        let moves = code_moves(oracle, graph)?;
        kept.extend(moves.into_values().map(|code_move| code_move.function));
    }
    inline_calls(oracle, graph, &|function: &Function| kept.contains(&function.name))
}

/// A warning for each name in `keep` that is no function of the graph.
pub fn unknown_functions(graph: &Graph, keep: &[String]) -> Vec<Diagnostic> {
    if keep.is_empty() {
        return Vec::new();
    }
    let known: Vec<&str> = graph.functions().into_iter().map(|function| &*function.name).collect();
    let mut warnings = Vec::new();
    for name in keep.iter().filter(|name| !known.contains(&name.as_str())) {
        let message = format!("`inline.keep` names `{name}`, but the model calls no such graph");
        warnings
            .push(Diagnostic::warning("unknown-name", message).help(did_you_mean(name, &known)));
    }
    warnings
}
