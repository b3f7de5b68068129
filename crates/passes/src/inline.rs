//! Writing calls out.

use rustc_hash::FxHashSet;
use tuck_ir::{Diagnostic, Function, Graph, Name, did_you_mean};
use tuck_ops::{Checked, Oracle, code_moves, inline_calls};

/// A warning for each name to keep that is no function of the graph.
pub fn unknown_functions(graph: &Graph, named: &[String]) -> Vec<Diagnostic> {
    let known: Vec<_> = graph.functions().into_iter().map(|function| &*function.name).collect();
    let warn = |name: &String| {
        Diagnostic::warning(
            "unknown-name",
            format!("`inline` is to keep `{name}`, but no graph of that name is called"),
        )
        .help(did_you_mean(name, &known))
    };
    named.iter().filter(|name| !known.contains(&name.as_str())).map(warn).collect()
}

/// The graph with its calls written out. A function stays if it is `named`, if some op moves its
/// code, or if code memory `is_limited`.
pub fn inline(
    oracle: &dyn Oracle,
    graph: &Graph,
    named: &[String],
    is_limited: bool,
) -> Checked<Graph> {
    if graph.functions().is_empty() || is_limited {
        return Ok(graph.clone());
    }
    let mut kept: FxHashSet<Name> = named.iter().map(|name| name.as_str().into()).collect();
    for graph in graph.with_callees() {
        kept.extend(code_moves(oracle, graph)?.into_values().map(|step| step.function));
    }
    inline_calls(oracle, graph, &|function: &Function| kept.contains(&function.name))
}
