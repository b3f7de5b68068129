//! The weights that are measured from data, and so must not be learnt.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph, Name};
use tuck_ops::{Checked, Oracle};

use super::uses::UseTracer;
use crate::autodiff::Frozen;

/// The names of the weights that some op takes for one of its `statistics`.
///
/// [`promote`](crate::promote()) has given each statistic a weight of its own, where it could. A
/// weight that is still a parameter too is refused, unless it is `frozen`.
pub fn statistics(
    oracle: &dyn Oracle,
    graph: &Graph,
    frozen: &Frozen<'_>,
) -> Checked<BTreeSet<Name>> {
    let uses = UseTracer::new(oracle).towards_first_output(graph)?;
    let mut names = BTreeSet::new();
    for (weight, node) in graph.weights().filter(|(_, node)| node.ty.dtype.is_float()) {
        let name = &node.name;
        if uses[weight].is_mixed() && !frozen.contains(name) {
            let message =
                format!("`{name}` is both a statistic and a parameter, so it can't be trained");
            return Err(Diagnostic::error("training", message)
                .at_value(name, "this weight")
                .help("give the statistic a weight of its own, or list this one under `frozen`"));
        }
        if uses[weight].as_statistic {
            names.insert(name.clone());
        }
    }
    Ok(names)
}
