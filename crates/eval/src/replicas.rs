//! Evaluating a whole graph. All replicas compute a node before any goes on to the next, so a
//! collective finds every replica's operand ready.

use tuck_ir::{Diagnostic, Graph, Node, Site, Tensor, Value};
use tuck_ops::{Checked, Meaning, Oracle, inline_calls, prune};

use crate::evaluate::{apply_meaning, check_room};
use crate::primitive::communicate;
use crate::remote::RemoteRows;
use crate::shards::ShardedWeights;
use crate::sized::{BoundedInputs, meaning_at};
use crate::walk::{Replicated, on_replica, walk, walk_body};

/// The value of each output on the first replica, when all have the same parameters.
///
/// `parameter` is asked for each input and weight, when it is first needed. The tensors that it
/// gives for bounded inputs decide the sizes of the run.
pub fn evaluate(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(&Node) -> Checked<Tensor>,
) -> Checked<Vec<Tensor>> {
    let outputs = evaluate_replicas(oracle, graph, &mut |_, node| parameter(node))?;
    Ok(outputs.into_iter().map(|mut replicated| replicated.swap_remove(0)).collect())
}

/// For each output, its value on each replica. `parameter` is asked once for each replica's inputs
/// and weights.
///
/// Shards are given and returned whole.
pub fn evaluate_replicas(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
) -> Checked<Vec<Vec<Tensor>>> {
    evaluate_flat(oracle, &flatten(oracle, graph)?, parameter, &|_, _, result| result)
}

/// The graph with its calls inlined and its dead nodes dropped.
pub(crate) fn flatten(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let inlined = inline_calls(oracle, graph, &|_| false)?;
    Ok(prune(oracle, &inlined).graph)
}

/// Evaluates a graph that [`flatten`] gave. `perturb` may change the result of each node.
pub(crate) fn evaluate_flat(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
    perturb: &dyn Fn(Value, &Meaning, Replicated) -> Replicated,
) -> Checked<Vec<Replicated>> {
    let replicas = oracle.library().replicas();
    let sharded = ShardedWeights::new(oracle, graph)?;
    let mut remote: Vec<RemoteRows> =
        (0..replicas).map(|_| RemoteRows::new(oracle, graph)).collect::<Checked<_>>()?;

    let mut bounded = BoundedInputs::new(graph, replicas, parameter)?;
    let sizes = bounded.sizes.clone();

    let mut fetch = |value: Value| -> Checked<Replicated> {
        let node = &graph[value];
        let whole = Node { ty: node.ty.whole(), ..node.clone() };
        let given = (0..replicas).map(|replica| check_type(parameter(replica, &whole)?, &whole));
        match bounded.take(value) {
            Some(given) => Ok(given),
            None => Ok(sharded.scatter(node, given.collect::<Checked<_>>()?)),
        }
    };
    let outputs = walk(graph, &mut fetch, |value, operands: &[Replicated]| {
        let meaning = meaning_at(oracle, graph, value, &sizes)?;
        let result = run_node(oracle, &meaning, operands, &mut remote).map_err(|error| {
            error.first_at(Site::Value(graph[value].name.clone()), "while evaluating this")
        })?;
        Ok(perturb(value, &meaning, result))
    })?;

    let outputs = graph.outputs.iter().zip(outputs);
    Ok(outputs.map(|(output, values)| sharded.gather(output, values)).collect())
}

/// Refuses a tensor that the caller gave for a parameter of another type.
fn check_type(tensor: Tensor, parameter: &Node) -> Checked<Tensor> {
    let Node { name, ty, .. } = parameter;
    if tensor.ty() == ty {
        return Ok(tensor);
    }
    Err(Diagnostic::error("type", format!("`{name}` is {ty}, but was given {}", tensor.ty()))
        .at(Site::Value(name.clone()), "declared here")
        .help("give it a tensor of the declared type"))
}

/// The result of a node of the main graph, which alone may reach each replica's `remote` memory.
fn run_node(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[Replicated],
    remote: &mut [RemoteRows],
) -> Checked<Replicated> {
    let mut results = Vec::new();
    for (replica, rows) in remote.iter_mut().enumerate() {
        match rows.transfer(meaning, &on_replica(replica, operands))? {
            Some(result) => results.push(result),
            None => return apply_on_replicas(oracle, meaning, operands),
        }
    }
    Ok(results)
}

/// An op's result on each replica.
fn apply_on_replicas(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[Replicated],
) -> Checked<Replicated> {
    let replicas = 0..oracle.library().replicas();
    if let Some(collective) = meaning.collective() {
        check_room(&meaning.result)?;
        let result_on =
            |replica| communicate(collective, &operands[0], replica, meaning.result.clone());
        return Ok(replicas.map(result_on).collect());
    }
    // The replicas must go through such a body together too.
    if let Some(body) = meaning.inlined()
        && has_collective(oracle, body)?
    {
        return walk_body(body, operands, |value, operands| {
            apply_on_replicas(oracle, &*oracle.meaning(body, value)?, operands)
        });
    }
    replicas.map(|replica| apply_meaning(oracle, meaning, &on_replica(replica, operands))).collect()
}

/// Whether an op's body holds a collective. It recurses only as deep as ops are defined.
fn has_collective(oracle: &dyn Oracle, body: &Graph) -> Checked<bool> {
    for meaning in oracle.meanings(body)?.iter() {
        if meaning.collective().is_some() {
            return Ok(true);
        }
        if let Some(inner) = meaning.inlined()
            && has_collective(oracle, inner)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
