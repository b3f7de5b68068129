//! Evaluating a whole program, on all its replicas in step.

use tuck_ir::{Diagnostic, Graph, Node, Site, Tensor, Value};
use tuck_ops::{Checked, Meaning, Oracle, inline_calls, prune};

use crate::change::roughened;
use crate::evaluate::{check_room, rounded, walk};
use crate::primitive::communicate;
use crate::rows::Rows;
use crate::shards::Host;
use crate::steps::{nudged, quantizes};

/// One value, on each replica.
type Replicated = Vec<Tensor>;

/// The value of each output on the first replica, when all have the same parameters.
///
/// `parameter` is asked for each input and weight, when it is first needed.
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
    evaluate_with(oracle, graph, parameter, &|_, _, result| result)
}

/// As [`evaluate_replicas`], but that each sum of products is rounded far worse than any kernel
/// rounds it.
///
/// How far that moves an output bounds what rounding alone can do to it.
pub fn evaluate_roughly(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
) -> Checked<Vec<Vec<Tensor>>> {
    evaluate_with(oracle, graph, parameter, &|_, meaning, result| match meaning.accumulates() {
        true => result.iter().map(roughened).collect(),
        false => result,
    })
}

/// As [`evaluate_replicas`], but that each quantization gives a few of its integers one step off.
///
/// It gives nothing for a graph that quantizes nothing.
pub fn evaluate_nudged(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
) -> Checked<Option<Vec<Vec<Tensor>>>> {
    let meanings = oracle.meanings(&inline_calls(oracle, graph, &|_| false)?)?;
    let finish = |_: &Node, meaning: &Meaning, result: Replicated| match quantizes(meaning) {
        true => result.iter().map(nudged).collect(),
        false => result,
    };
    meanings
        .iter()
        .any(|meaning| quantizes(meaning))
        .then(|| evaluate_with(oracle, graph, parameter, &finish))
        .transpose()
}

/// `finish` may change the result of each node.
pub(crate) fn evaluate_with(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
    finish: &dyn Fn(&Node, &Meaning, Replicated) -> Replicated,
) -> Checked<Vec<Vec<Tensor>>> {
    let (graph, count) = (
        prune(oracle, &inline_calls(oracle, graph, &|_| false)?).graph,
        oracle.library().replicas(),
    );
    let host = Host::new(oracle, &graph)?;
    let mut fetch = |value: Value| -> Checked<Replicated> {
        let whole = Node { ty: graph[value].ty.whole(), ..graph[value].clone() };
        let given = (0..count).map(|replica| typed(parameter(replica, &whole)?, &whole));
        Ok(host.divided(&graph[value], given.collect::<Checked<_>>()?))
    };
    let mut remote = (0..count).map(|_| Rows::new(oracle, &graph)).collect::<Checked<Vec<_>>>()?;
    let outputs = walk(&graph, &mut fetch, |value, operands: &[Replicated]| {
        let meaning = oracle.meaning(&graph, value)?;
        let exchange =
            |(replica, rows): (usize, &mut Rows)| rows.exchange(&meaning, &on(replica, operands));
        let exchanged: Checked<Option<Replicated>> =
            remote.iter_mut().enumerate().map(exchange).collect();
        exchanged
            .transpose()
            .unwrap_or_else(|| everywhere(oracle, &meaning, operands))
            .map(|result| finish(&graph[value], &meaning, result))
            .map_err(|error| {
                error.first_at(Site::Value(graph[value].name.clone()), "while evaluating this")
            })
    })?;
    Ok(graph
        .outputs
        .iter()
        .zip(outputs)
        .map(|(output, values)| host.whole(output, values))
        .collect())
}

fn typed(tensor: Tensor, node: &Node) -> Checked<Tensor> {
    if *tensor.ty() == node.ty {
        return Ok(tensor);
    }
    Err(Diagnostic::error(
        "type",
        format!("`{}` is {}, but was given {}", node.name, node.ty, tensor.ty()),
    )
    .at(Site::Value(node.name.clone()), "declared here")
    .help("give it a tensor of the declared type"))
}

/// One replica's own operands.
fn on(replica: usize, operands: &[Replicated]) -> Vec<Tensor> {
    operands.iter().map(|operand| operand[replica].clone()).collect()
}

/// An op's result on each replica.
fn everywhere(
    oracle: &dyn Oracle,
    meaning: &Meaning,
    operands: &[Replicated],
) -> Checked<Replicated> {
    let replicas = 0..oracle.library().replicas();
    match (meaning.collective(), meaning.inlined()) {
        (Some(collective), _) => {
            check_room(&meaning.result)?;
            Ok(replicas
                .map(|replica| {
                    communicate(collective, &operands[0], replica, meaning.result.clone())
                })
                .collect())
        }
        (_, Some(body)) if communicates(oracle, body)? => {
            let compute = |value, operands: &[Replicated]| {
                everywhere(oracle, &*oracle.meaning(body, value)?, operands)
            };
            Ok(walk(body, &mut |value| Ok(operands[value].clone()), compute)?.swap_remove(0))
        }
        _ => replicas.map(|replica| rounded(oracle, meaning, &on(replica, operands))).collect(),
    }
}

/// Whether an op's body holds a collective. It recurses only as deep as ops are defined.
fn communicates(oracle: &dyn Oracle, body: &Graph) -> Checked<bool> {
    oracle.meanings(body)?.iter().try_fold(false, |found, inner| {
        let nested = || inner.inlined().map_or(Ok(false), |body| communicates(oracle, body));
        Ok(found || inner.collective().is_some() || nested()?)
    })
}
