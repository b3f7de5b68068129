//! Adding a loss to a model.

use tuck_config::{Loss, LossInput};
use tuck_ir::{Diagnostic, Graph, Name, Origin, Output, Provenance, Type, Value};
use tuck_ops::language::{Datum, Scope};
use tuck_ops::{Builder, Checked, Editor, Oracle, prune, taken_names};

use super::formulas::{OUTPUT, TARGET, bind_hyperparameters};

/// The name of the output that [`add_loss`] adds.
pub const LOSS: &str = "loss";

/// The graph with the loss of its first output as a new first output, and with the input that the
/// loss needs.
pub fn add_loss(oracle: &dyn Oracle, graph: &Graph, loss: &Loss) -> Checked<Graph> {
    let prediction = prediction(graph)?;
    let mut editor = Editor::new(oracle, graph);
    let mut scope = Scope::default();

    // The new input goes after the model's own parameters, and before its ops.
    let parameter_count = graph.nodes.iter().take_while(|node| node.op.is_parameter()).count();
    for parameter in graph.values().take(parameter_count) {
        editor.keep(parameter);
    }
    if let Some(input) = &loss.input {
        check_name_is_free(graph, &input.name)?;
        let ty = target_type(oracle, &graph[prediction].ty, loss, input)?;
        let target = editor.builder().parameter(&input.name, ty, false);
        scope.bind(&TARGET.into(), Datum::Tensor(target));
    }
    for value in graph.values().skip(parameter_count) {
        editor.keep(value);
    }
    scope.bind(&OUTPUT.into(), Datum::Tensor(editor.moved()[prediction]));

    let builder = editor.builder();
    bind_hyperparameters(&mut scope, builder, &loss.hyperparameters)?;
    let name = builder.names().fresh(&LOSS.into());
    let origin = Origin::made_by(Provenance::Loss).placed(graph[prediction].origin.placement);
    let value = builder.define(&name, origin, |builder| scope.tensor(builder, &loss.value))?;
    if !builder[value].ty.dtype.is_float() {
        let message = format!("the loss is {}, which has no gradient", builder[value].ty);
        return Err(Diagnostic::error("training", message)
            .at(loss.value.site.clone(), "here")
            .help("give a float"));
    }

    let outputs = outputs_with_loss(&editor, value, loss)?;
    Ok(prune(oracle, &editor.finish_with(outputs).graph).graph)
}

/// The value that the loss is taken of.
fn prediction(graph: &Graph) -> Checked<Value> {
    let Some(first) = graph.results().next() else {
        let message = "the model has no output to take the loss of";
        return Err(Diagnostic::error("training", message).help("return its prediction first"));
    };
    let node = &graph[first.value];
    if node.ty.dtype.is_float() {
        return Ok(first.value);
    }
    let message =
        format!("the first output, `{}`, is {}, which has no gradient", first.name, node.ty);
    Err(refusal(message, &node.name)
        .help("make a float output, such as the logits, the model's first"))
}

fn check_name_is_free(graph: &Graph, input: &Name) -> Checked<()> {
    if taken_names(graph).fresh(input) == *input {
        return Ok(());
    }
    let message =
        format!("the loss adds the input `{input}`, but the model has a value of that name");
    Err(refusal(message, input).help("choose another, as in `--set loss.input=wanted`"))
}

/// The type of the input that the loss adds, for a prediction of this type.
fn target_type(
    oracle: &dyn Oracle,
    prediction: &Type,
    loss: &Loss,
    input: &LossInput,
) -> Checked<Type> {
    // The formulas need a tensor to ask the type of, so they are evaluated in a scratch graph.
    let mut builder = Builder::new(oracle);
    let mut scope = Scope::default();
    let output = builder.parameter(&OUTPUT.into(), prediction.clone(), false);
    scope.bind(&OUTPUT.into(), Datum::Tensor(output));
    bind_hyperparameters(&mut scope, &mut builder, &loss.hyperparameters)?;

    let dtype = scope.dtype(&mut builder, &input.dtype)?;
    let shape = scope.shape(&mut builder, &input.shape)?;
    let ty = Type::new(dtype, shape);
    ty.check_size().map_err(|error| {
        error.at(input.shape.site.clone(), format!("the shape of `{}`", input.name))
    })?;
    Ok(ty)
}

/// The loss's `value`, followed by the model's updates and those of its results that stay.
fn outputs_with_loss(editor: &Editor<'_>, value: Value, loss: &Loss) -> Checked<Vec<Output>> {
    let mut outputs = editor.outputs();
    // The first result may be the loss itself, and is then not returned twice.
    outputs.retain(|output| output.into.is_some() || (loss.keep_outputs && output.value != value));
    if let Some(clash) = outputs.iter().find(|output| *output.name == *LOSS) {
        let message = format!("the model has an output called `{LOSS}` already");
        let help = "rename it; or, if it is the first output and the loss itself, add \
                    `--set loss=given_loss`";
        return Err(refusal(message, &editor.graph()[clash.value].name).help(help));
    }
    outputs.insert(0, Output::new(LOSS.into(), value));
    Ok(outputs)
}

fn refusal(message: String, value: &Name) -> Diagnostic {
    Diagnostic::error("training", message).at_value(value, "here")
}
