//! Reverse-mode differentiation.
//!
//! The loss is the sum of the graph's first output. The pass has four steps:
//!
//! 1. [`write_out`] opens the calls and the costly bodies that a gradient must go through. The
//!    forward graph changes in no other way.
//! 2. [`active`] finds the values that lie between a trained weight and the loss.
//! 3. [`sweep`] walks those backwards, and appends the nodes that compute their gradients. Each
//!    weight's gradient comes as early as it can be known.
//! 4. [`names`] names the new nodes after the gradients that they work towards.

mod active;
mod average;
mod frozen;
mod names;
mod sweep;
mod write_out;

use tuck_ir::{Diagnostic, Graph, Output, Renumbering, Scalar, Tensor, Type, Value};
use tuck_ops::{Builder, Checked, Editor, Oracle, prune};

pub use self::average::average_gradients;
pub use self::frozen::Frozen;
pub use self::names::gradient_name;
pub(crate) use self::names::weights_by_gradient;
use self::sweep::Sweep;

/// The graph with an output `grad.NAME` for each float weight that matches no pattern in `frozen`.
/// It is the gradient of the sum of the first output.
pub fn autodiff(oracle: &dyn Oracle, graph: &Graph, frozen: &[String]) -> Checked<Graph> {
    autodiff_except(oracle, graph, &Frozen { patterns: frozen, ..Frozen::default() })
}

/// As [`autodiff`], where some weights are also frozen by their exact names.
pub fn autodiff_except(oracle: &dyn Oracle, graph: &Graph, frozen: &Frozen<'_>) -> Checked<Graph> {
    frozen.check_patterns(graph)?;
    check_loss(graph)?;
    let forward = write_out::write_out(oracle, graph, frozen)?;
    let weights = frozen.trained_weights(&forward);
    names::check_free(&forward, &weights)?;

    let mut editor = Editor::appending(oracle, &forward);
    let unmoved = Renumbering::identity(&forward);
    let mut sweep = Sweep::new(&forward, &unmoved, active::between(oracle, &forward, &weights)?);
    let loss = forward.outputs[0].value;
    sweep.begin_edge(editor.graph(), loss, loss);
    let seed = filled(editor.builder(), &forward[loss].ty, 1.0)?;
    sweep.run(editor.builder(), seed).map_err(|error| sweep.with_path(error))?;

    let mut outputs = editor.outputs();
    for weight in weights {
        let gradient = own_gradient(editor.builder(), &mut sweep, weight)?;
        outputs.push(Output::new(gradient_name(&forward[weight].name), gradient));
    }
    let mut graph = editor.finish_with(outputs).graph;

    // Names are made unique only after pruning, so that their numbers have no gaps.
    names::name_after_gradients(&mut graph, sweep.edges());
    let mut graph = prune(oracle, &graph).graph;
    names::make_unique(&mut graph, &forward);
    Ok(graph)
}

/// A weight's gradient, as a node that is no other value's gradient and so can bear its name.
fn own_gradient(builder: &mut Builder<'_>, sweep: &mut Sweep<'_>, weight: Value) -> Checked<Value> {
    let gradient = sweep.gradient(weight);
    if let Some(gradient) = gradient
        && sweep.added_for(gradient) == weight
    {
        return Ok(gradient);
    }
    sweep.begin_edge(builder.graph(), weight, weight);
    match gradient {
        // An add, for one, passes its result's gradient on unchanged.
        Some(shared) => builder.call("identity", &[shared], []),
        None => {
            let ty = builder[weight].ty.clone();
            filled(builder, &ty, 0.0)
        }
    }
}

/// Adds a tensor that holds one number throughout. It is a broadcast, so it takes no room.
fn filled(builder: &mut Builder<'_>, ty: &Type, number: f64) -> Checked<Value> {
    let scalar = builder.add(&Tensor::scalar(ty.dtype, Scalar::Float(number)).into(), &[])?;
    if ty.rank() == 0 {
        return Ok(scalar);
    }
    builder.call("expand", &[scalar], [("shape", ty.shape.to_vec().into())])
}

/// Refuses a graph whose first output can't be a loss.
fn check_loss(graph: &Graph) -> Checked<()> {
    let refusal = |message: &str| {
        Diagnostic::error("no-gradient", message).help("return the loss first, as floats")
    };
    let Some(first) = graph.outputs.first() else {
        return Err(refusal("the graph has no output to differentiate"));
    };
    let loss = &graph[first.value];
    if loss.ty.dtype.is_float() {
        return Ok(());
    }
    let message =
        format!("the first output, `{}`, is {} and so has no gradient", loss.name, loss.ty);
    Err(refusal(&message).at_value(&loss.name, "here"))
}
