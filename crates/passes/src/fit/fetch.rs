//! Keeping weights in remote memory: each reader gets a copy of its own, just before it runs.
//! The update of such a weight is computed in the arena, and spilled over it.

use tuck_config::options::Fit;
use tuck_ir::{
    Attr, Diagnostic, Graph, Node, Op, Origin, Plan, Provenance, Size, StorageKind, Value, Variant,
};
use tuck_ops::{Builder, Checked, Meaning, Oracle, prune};

/// Adds a node that helps `served` to or from remote memory, and is named after it.
pub(super) fn add(
    builder: &mut Builder<'_>,
    served: &Node,
    suffix: &str,
    op: &Op,
    operand: Value,
) -> Checked<Value> {
    let name = builder.names().fresh(&format!("{}.{suffix}", served.name).into());
    let origin = Origin {
        by: Some(Provenance::Offload),
        placement: served.origin.placement,
        ..Origin::default()
    };
    builder.define(&name, origin, |builder| builder.add(op, &[operand]))
}

/// The views that lead from `source` to `value`, taken again of a copy of `source`.
pub(super) fn replay(
    builder: &mut Builder<'_>,
    graph: &Graph,
    [source, value]: [Value; 2],
    copy: Value,
) -> Checked<Value> {
    let chain = std::iter::successors(Some(value), |&view| graph[view].operands.first().copied());
    let views: Vec<_> = chain.take_while(|&view| view != source).collect();
    views
        .into_iter()
        .rev()
        .try_fold(copy, |copy, view| add(builder, &graph[view], "fetched", &graph[view].op, copy))
}

/// For each value, whether it is state: a weight that is updated, and that no result of the same
/// run depends on.
fn state(graph: &Graph) -> Vec<bool> {
    let mut is_needed = vec![false; graph.nodes.len()];
    graph.results().for_each(|output| is_needed[output.value] = true);
    for (value, node) in graph.iter().rev() {
        let is_own_needed = is_needed[value];
        node.operands.iter().for_each(|operand| is_needed[*operand] |= is_own_needed);
    }
    graph
        .updated()
        .into_iter()
        .zip(is_needed)
        .map(|(is_updated, is_needed)| is_updated && !is_needed)
        .collect()
}

/// The graph in which only transfers reach the weights that are asked to be remote, and the
/// decisions that this takes.
pub(super) fn weights(
    oracle: &dyn Oracle,
    given: &Graph,
    options: &Fit,
) -> Checked<(Graph, Vec<Diagnostic>)> {
    if !options.remote_weights && !options.remote_state {
        return Ok((given.clone(), Vec::new()));
    }
    let plan = tuck_plan::plain(oracle, given)?;
    let (graph, is_state, mut notes) = (&plan.graph, state(&plan.graph), Vec::new());
    let is_remote = |value: Value| {
        plan.is_sizeable_weight(value) && (options.remote_weights || is_state[plan[value].buffer])
    };
    let mut spills = vec![None; graph.nodes.len()];
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        let is_unfetched = |position: usize| {
            (plan.kind(value) != StorageKind::Weights || plan.is_update(value))
                && is_remote(node.operands[position])
                && !plan.is_update(node.operands[position])
                && meaning.reads(position)
                && !meaning.fetches(position)
        };
        let is_unspilled =
            plan.is_update(value) && is_remote(value) && plan.does_work(value) && !meaning.spills();
        if meaning.is_part() && (is_unspilled || (0..node.operands.len()).any(is_unfetched)) {
            let message = format!(
                "the piece `{}` uses a weight, which can't be made remote once it is cut",
                node.name
            );
            let error = Diagnostic::error("unfetched", message).at_value(&node.name, "here");
            return Err(error.help("start from the graph without pieces"));
        }
        let mut operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        let direct = fetching_form(oracle, &meaning)?.filter(|_| is_unfetched(0));
        let first = usize::from(direct.is_some());
        for position in (first..operands.len()).filter(|&position| is_unfetched(position)) {
            let weight = node.operands[position];
            operands[position] = match (first..position)
                .find(|&at| node.operands[at] == weight && is_unfetched(at))
            {
                Some(earlier) => operands[earlier],
                None => fetch(&mut builder, &plan, &moved, weight)?,
            };
        }
        if direct.is_some() {
            let table = &graph[node.operands[0]];
            let (loaded, whole) = (Size(node.ty.bytes()), Size(table.ty.bytes()));
            let message = format!(
                "`{}` loads only the rows that it needs of `{}`: {loaded} of {whole}",
                node.name, table.name
            );
            notes.push(
                Diagnostic::note("offload", message)
                    .at_value(&node.name, "loaded by rows")
                    .at_value(&table.name, "the table"),
            );
        }
        moved.push(builder.copy(
            &Node { op: direct.unwrap_or_else(|| node.op.clone()), ..node.clone() },
            &operands,
        ));
        if is_unspilled {
            spills[value] =
                Some(add(&mut builder, node, "spilled", &Op::named("spill", []), moved[value])?);
        }
    }
    let outputs: Vec<_> =
        moved.into_iter().zip(spills).map(|(own, spill)| spill.unwrap_or(own)).collect();
    Ok((prune(oracle, &builder.finish_like(graph, &outputs)).graph, notes))
}

/// The op that reads its first operand where that lies, if there is one and it loads no more than
/// all of it.
fn fetching_form(oracle: &dyn Oracle, meaning: &Meaning) -> Checked<Option<Op>> {
    let form =
        meaning.fetching_form().filter(|_| meaning.result.bytes() <= meaning.operands[0].bytes());
    form.map(|form| Ok(oracle.shape(&form, &meaning.operands)?.op.clone())).transpose()
}

/// Loads each element once and in the order that it is stored in. Broadcasts and transposes are
/// views of that.
fn fetch(builder: &mut Builder<'_>, plan: &Plan, moved: &[Value], weight: Value) -> Checked<Value> {
    let graph = &plan.graph;
    let viewed =
        |value: Value| (plan[value].variant == Variant::View).then(|| graph[value].operands[0]);
    let is_worse_than = |value: Value, operand: Value| {
        plan[value].view.repeats()
            || !stored_order(plan, value).is_sorted()
                && graph[value].ty.elements() == graph[operand].ty.elements()
    };
    let mut source = weight;
    while let Some(operand) = viewed(source).filter(|&operand| is_worse_than(source, operand)) {
        source = operand;
    }
    let (node, order) = (&graph[source], stored_order(plan, source));
    let transpose = |order: &[usize]| {
        Op::named("transpose", [("perm", order.iter().map(|&axis| Attr::from(axis)).collect())])
    };
    let copy = if order.is_sorted() {
        add(builder, node, "fetched", &Op::named("fetch", []), moved[source])?
    } else {
        let mut inverse: Vec<_> = (0..order.len()).collect();
        inverse.sort_by_key(|&position| order[position]);
        let stored = add(builder, node, "stored", &transpose(&order), moved[source])?;
        let copy = add(builder, node, "fetched", &Op::named("fetch", []), stored)?;
        add(builder, node, "fetched", &transpose(&inverse), copy)?
    };
    replay(builder, graph, [source, weight], copy)
}

/// A value's axes from the coarsest in its buffer to the finest. Those of extent 1 keep their
/// places.
fn stored_order(plan: &Plan, value: Value) -> Vec<usize> {
    let axes = plan[value].view.axes();
    let mut long: Vec<_> = (0..axes.len()).filter(|&axis| axes[axis].0 > 1).collect();
    long.sort_by_key(|&axis| std::cmp::Reverse(axes[axis].1.unsigned_abs()));
    let mut long = long.into_iter();
    (0..axes.len())
        .filter_map(|axis| if axes[axis].0 > 1 { long.next() } else { Some(axis) })
        .collect()
}
