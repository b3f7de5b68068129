//! The rewrites that make [chains](tuck_ops::Chain).
//!
//! A rule's pattern names its ops, but a stage of a chain is whatever `fuse` made: any activation,
//! any masks. So these rewrites are generated from the graph, one for each node that could end a
//! chain. Like a rule, each only adds a form, which the search takes where it lowers the peak.

use tuck_ir::{Graph, Value, Variant};
use tuck_ops::{ChainFinder, Checked, join_chain};
use tuck_segment::Cutter;

use crate::egraph::{AddedBy, Loaded, add_graph, rebuild};

/// Keeps the nodes of each possible chain in one segment.
pub(crate) fn tie_chains(cutter: &mut Cutter<'_>) {
    let graph = cutter.graph();
    let paths: Vec<Vec<Value>> = {
        let meaning = |value| cutter.meaning(value);
        let only_reader = |value| cutter.only_reader(value);
        let finder = ChainFinder { graph, meaning: &meaning, only_reader: &only_reader };
        let digest = cutter.digest();
        // The digest rules out most nodes far sooner than their meanings do.
        let may_read_link = |&consumer: &Value| {
            digest.operands(consumer).iter().any(|&operand| {
                only_reader(operand) == Some(consumer)
                    && digest.bytes(operand) > ChainFinder::SMALL_LINK_BYTES
            })
        };
        let consumers = graph.values().filter(may_read_link);
        consumers.filter_map(|value| finder.paths_to(value).into_iter().next()).collect()
    };
    for path in paths {
        cutter.tie(path[0], path[path.len() - 1]);
    }
}

/// Adds to each class of a loaded graph the longest chain that ends there, if there is one.
pub(crate) fn add_chains(loaded: &mut Loaded<'_>, graph: &Graph) -> Checked<()> {
    let Loaded { egraph, classes, .. } = loaded;
    let oracle = egraph.analysis.oracle;
    let meanings = oracle.meanings(graph)?;
    let meaning = |value: Value| &*meanings[value];
    let users = graph.users();
    let returned = graph.returned();
    let only_reader = |value: Value| {
        let &first = users[value].first().filter(|_| !returned[value])?;
        users[value].iter().all(|&user| user == first).then_some(first)
    };
    let finder = ChainFinder { graph, meaning: &meaning, only_reader: &only_reader };

    for consumer in graph.values() {
        let mut paths = finder.paths_to(consumer);
        // What follows from weights alone is computed once, before any run.
        paths.retain(|path| !egraph[classes[path[0]]].data.is_static);
        let Some(chain) = paths.iter().find_map(|path| join_chain(oracle, graph, path)) else {
            continue;
        };
        let operands: Vec<_> = chain.operands.iter().map(|&operand| classes[operand]).collect();
        let added = add_graph(egraph, &chain.graph, &operands, &Variant::Fresh, AddedBy::Chain)?;
        egraph.union(classes[consumer], added.outputs[0]);
    }
    rebuild(egraph);
    Ok(())
}
