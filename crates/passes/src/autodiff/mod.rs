//! Reverse-mode differentiation.
//!
//! The forward graph stays as it is, but that calls and bodies of several steps are written out.
//! The backward nodes follow it, each weight's gradient as early as it can be known.

mod active;
mod average;
mod names;
mod sweep;
mod write_out;

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph, Name, Node, Scalar, Tensor, Type, Value, did_you_mean};
use tuck_ops::{Builder, Checked, Oracle, prune};

pub use average::average_gradients;
pub use names::gradient_name;
use sweep::Sweep;

/// The weights that get no gradient.
#[derive(Clone, Debug, Default)]
pub struct Frozen<'a> {
    /// Those that the user names. One `*` in a pattern stands for any text.
    pub patterns: &'a [String],
    /// Those that are no parameters.
    pub names: BTreeSet<Name>,
}

impl Frozen<'_> {
    pub(crate) fn holds(&self, name: &Name) -> bool {
        self.names.contains(name) || self.patterns.iter().any(|pattern| matches(pattern, name))
    }
}

/// The graph with an output `grad.NAME` for each float weight that is not `frozen`: the gradient of
/// the sum of the first output.
pub fn autodiff(oracle: &dyn Oracle, graph: &Graph, frozen: &[String]) -> Checked<Graph> {
    autodiff_except(oracle, graph, &Frozen { patterns: frozen, ..Frozen::default() })
}

/// As [`autodiff`], where some weights are frozen by their exact names.
pub fn autodiff_except(oracle: &dyn Oracle, graph: &Graph, frozen: &Frozen<'_>) -> Checked<Graph> {
    check_frozen(graph, frozen.patterns)?;
    check_loss(graph)?;
    let is_trained = |node: &Node| node.ty.dtype.is_float() && !frozen.holds(&node.name);
    let trained = |graph: &Graph| -> Vec<Value> {
        graph.weights().filter(|(_, node)| is_trained(node)).map(|(value, _)| value).collect()
    };
    let forward = write_out::write_out(oracle, graph, &trained)?;
    let (weights, loss) = (trained(&forward), forward.outputs[0].value);
    names::check_free(&forward, &weights)?;

    let mut builder = Builder::rebuilding(oracle, &forward);
    let copies: Vec<_> =
        forward.nodes.iter().map(|node| builder.copy(node, &node.operands)).collect();
    let mut sweep = Sweep::new(&forward, &copies, active::between(oracle, &forward, &weights)?);
    sweep.begin(&builder, loss, loss);
    let seed = filled(&mut builder, &forward[loss].ty, 1.0)?;
    sweep.run(&mut builder, seed).map_err(|error| sweep.located(error))?;

    let mut outputs: Vec<(Name, Value)> = Vec::new();
    for weight in weights {
        let gradient = match sweep.gradient(weight) {
            Some(gradient) if sweep.owner(gradient) == weight => gradient,
            // It is another value's gradient too, or there is none, and an output wants a node of
            // its own name.
            shared => {
                sweep.begin(&builder, weight, weight);
                match shared {
                    Some(gradient) => builder.call("identity", &[gradient], [])?,
                    None => filled(&mut builder, &forward[weight].ty, 0.0)?,
                }
            }
        };
        outputs.push((gradient_name(&forward[weight].name), gradient));
    }
    let mut whole = builder.finish(outputs);
    whole.outputs = [forward.outputs.clone(), whole.outputs].concat();
    names::attribute(&mut whole, sweep.steps());
    Ok(names::numbered(prune(oracle, &whole).graph, &forward))
}

/// A tensor that holds one number throughout, and takes no room.
fn filled(builder: &mut Builder<'_>, ty: &Type, number: f64) -> Checked<Value> {
    let scalar = builder.add(&Tensor::scalar(ty.dtype, Scalar::Float(number)).into(), &[])?;
    if ty.rank() == 0 {
        Ok(scalar)
    } else {
        builder.call("expand", &[scalar], [("shape", ty.shape.to_vec().into())])
    }
}

/// Whether a name is the pattern, in which one `*` stands for any text.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let surrounds = |(start, end): (&str, &str)| {
        name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
    };
    pattern == name || pattern.split_once('*').is_some_and(surrounds)
}

fn check_frozen(graph: &Graph, frozen: &[String]) -> Checked<()> {
    // A constant may be named too, to say that it is no parameter.
    let sources = || graph.nodes.iter().filter(|node| node.op.is_static_source());
    let names = || sources().map(|node| &node.name);
    let Some(unknown) = frozen.iter().find(|pattern| !names().any(|name| matches(pattern, name)))
    else {
        return Ok(());
    };
    // A prefix is compared with the starts of the names, and a suffix with their ends.
    let alike = |name: &Name| match unknown.split_once('*') {
        Some((start, end)) => {
            let letters: Vec<char> = name.chars().collect();
            let last = &letters[letters.len().saturating_sub(end.chars().count())..];
            letters.iter().take(start.chars().count()).chain(&['*']).chain(last).collect::<String>()
        }
        None => name.to_string(),
    };
    let mut known: Vec<_> = names().map(alike).collect();
    known.dedup();
    Err(Diagnostic::error(
        "unknown-name",
        format!("`frozen` names `{unknown}`, which is no weight of the model"),
    )
    .help(did_you_mean(unknown, known)))
}

fn check_loss(graph: &Graph) -> Checked<()> {
    let refusal = |why: String| {
        Diagnostic::error("no-gradient", why).help("return the loss first, as floats")
    };
    match graph.outputs.first().map(|output| &graph[output.value]) {
        Some(loss) if loss.ty.dtype.is_float() => Ok(()),
        Some(Node { name, ty, .. }) => {
            Err(refusal(format!("the first output, `{name}`, is {ty} and so has no gradient"))
                .at_value(name, "here"))
        }
        None => Err(refusal("the graph has no output to differentiate".into())),
    }
}
