//! Adding a loss to a model.

use tuck_config::Loss;
use tuck_ir::{Diagnostic, Graph, Name, Origin, Output, Type, Value};
use tuck_ops::language::{Datum, Scope};
use tuck_ops::{Builder, Checked, Oracle, prune, taken_names};

/// What a loss calls the model's first output, and the input that it adds.
pub(super) const OUTPUT: &str = "output";
pub(super) const TARGET: &str = "target";
/// The name of the output that it adds.
const LOSS: &str = "loss";

fn refusal(message: String, value: &Name, help: &str) -> Diagnostic {
    Diagnostic::error("training", message).at_value(value, "here").help(help.to_string())
}

/// The graph with the loss of its first output as a new first output, and with the input that the
/// loss needs.
pub fn add_loss(oracle: &dyn Oracle, graph: &Graph, loss: &Loss) -> Checked<Graph> {
    let first = graph.results().next().ok_or_else(|| {
        Diagnostic::error("training", "the model has no output to take the loss of")
            .help("return its prediction first")
    })?;
    let prediction = &graph[first.value];
    if !prediction.ty.dtype.is_float() {
        let message = format!(
            "the first output, `{}`, is {}, which has no gradient",
            first.name, prediction.ty
        );
        return Err(refusal(
            message,
            &prediction.name,
            "make a float output, such as the logits, the model's first",
        ));
    }
    let target = target(oracle, graph, &prediction.ty, loss)?;
    let (mut builder, mut scope) = (Builder::rebuilding(oracle, graph), Scope::default());
    let parameters = graph.nodes.iter().take_while(|node| node.op.is_parameter()).count();
    let mut moved: Vec<Value> =
        graph.nodes.raw[..parameters].iter().map(|node| builder.copy(node, &[])).collect();
    if let Some((name, ty)) = target {
        scope.bind(&TARGET.into(), Datum::Tensor(builder.parameter(&name, ty, false)));
    }
    for node in &graph.nodes.raw[parameters..] {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(builder.copy(node, &operands));
    }
    scope.bind(&OUTPUT.into(), Datum::Tensor(moved[first.value]));
    super::bind(&mut scope, &mut builder, &loss.hyperparameters)?;
    let origin = Origin {
        by: Some(tuck_ir::Provenance::Loss),
        placement: prediction.origin.placement,
        ..Origin::default()
    };
    let name = builder.names().fresh(&LOSS.into());
    let value = builder.define(&name, origin, |builder| scope.tensor(builder, &loss.value))?;
    let mut graph = builder.finish_like(graph, &moved);
    if !graph[value].ty.dtype.is_float() {
        return Err(Diagnostic::error(
            "training",
            format!("the loss is {}, which has no gradient", graph[value].ty),
        )
        .at(loss.value.site.clone(), "here")
        .help("give a float"));
    }
    graph
        .outputs
        .retain(|output| output.into.is_some() || loss.keep_outputs && output.value != value);
    if let Some(output) = graph.outputs.iter().find(|output| *output.name == *LOSS) {
        let help = "rename it; or, if it is the first output and the loss itself, add `--set loss=given_loss`";
        return Err(refusal(
            format!("the model has an output called `{LOSS}` already"),
            &graph[output.value].name,
            help,
        ));
    }
    graph.outputs.insert(0, Output::new(LOSS.into(), value));
    Ok(prune(oracle, &graph).graph)
}

/// The name and the type of the input that the loss adds to `graph`, whose first output has this
/// type.
fn target(
    oracle: &dyn Oracle,
    graph: &Graph,
    output: &Type,
    loss: &Loss,
) -> Checked<Option<(Name, Type)>> {
    let Some(input) = &loss.input else { return Ok(None) };
    if taken_names(graph).fresh(&input.name) != input.name {
        let message = format!(
            "the loss adds the input `{}`, but the model has a value of that name",
            input.name
        );
        return Err(refusal(
            message,
            &input.name,
            "choose another, as in `--set loss.input=wanted`",
        ));
    }
    let (mut builder, mut scope) = (Builder::new(oracle), Scope::default());
    scope.bind(
        &OUTPUT.into(),
        Datum::Tensor(builder.parameter(&OUTPUT.into(), output.clone(), false)),
    );
    super::bind(&mut scope, &mut builder, &loss.hyperparameters)?;
    let ty = Type::new(
        scope.dtype(&mut builder, &input.dtype)?,
        scope.shape(&mut builder, &input.shape)?,
    );
    ty.check_size().map_err(|error| {
        error.at(input.shape.site.clone(), format!("the shape of `{}`", input.name))
    })?;
    Ok(Some((input.name.clone(), ty)))
}
