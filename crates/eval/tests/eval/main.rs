//! The evaluator against hand-worked values, and the ops' declarations against the evaluator.

mod comparing;
mod declarations;
mod drawing;
mod graphs;
mod instances;
mod primitives;

use std::sync::LazyLock;

use tuck_config::{Document, read_ops};
use tuck_eval::{Drawer, evaluate};
use tuck_ir::syntax::parse_file;
use tuck_ir::{Diagnostic, Graph, Tensor};
use tuck_ops::{Checked, Library, Uncached, elaborate};

const OPS: &str = "
- op: variance
  doc: The mean square of the operand less its mean.
  inputs: [x]
  body: |
    centred = sub(x, reduce(x, by='mean'))
    reduce(mul(centred, centred), by='mean')
- op: spread
  doc: The standard deviation.
  inputs: [x]
  body: sqrt(variance(x))
- op: secret
  doc: An op that only its author can compute.
  inputs: [x]
  results: [{ dtype: dtype(x), shape: shape(x) }]
";

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    Library::new(read_ops(&Document::parse(&"ops.yaml".into(), OPS).unwrap()).unwrap()).unwrap()
});

fn oracle() -> Uncached<'static> {
    Uncached(&LIBRARY)
}

/// The graph of these parameters and lines, which returns `y`.
fn try_graph(parameters: &str, lines: &str) -> Result<Graph, Vec<Diagnostic>> {
    let (file, text) =
        ("test.tuck".into(), format!("graph main({parameters}) {{\n{lines}\nreturn y\n}}"));
    let (units, errors) = parse_file(&file, &text);
    assert_eq!(errors, [], "{text}");
    Ok(Graph::clone(&elaborate(&oracle(), &file, &units)?.graph))
}

fn graph(parameters: &str, lines: &str) -> Graph {
    try_graph(parameters, lines).unwrap_or_else(|errors| panic!("{lines}: {errors:?}"))
}

/// The graph's result on drawn parameters.
fn run(graph: &Graph, seed: u64) -> Checked<Tensor> {
    let drawer = Drawer::new(&oracle(), graph, seed)?;
    Ok(evaluate(&oracle(), graph, &mut |node| Ok(drawer.draw(node)))?.remove(0))
}

/// The value of an expression over literals.
fn value(expression: &str) -> Tensor {
    run(&graph("", &format!("y = {expression}")), 0).unwrap()
}
