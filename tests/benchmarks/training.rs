//! Prints a table of docs/reference/benchmarks.md: the arena of one training step, beside a
//! baseline that frees nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck::cli::Disk;
use tuck_config::Engine;
use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_ir::{Size, Value};

const MODELS: [(&str, &[(&str, usize)]); 2] =
    [("resnet50", &[]), ("bert_base", &[("batch", 1), ("sequence", 128)])];

/// The bytes of every forward value that a gradient reads, and of all the gradients. A view counts
/// as its source.
fn baseline(compilation: &Compilation<'_>) -> Outcome<usize> {
    let passes = &compilation.pipeline().passes;
    let count = passes
        .iter()
        .take_while(|listed| !matches!(listed.pass.engine, Engine::Autodiff(_)))
        .count();
    let (model, differentiated) = (compilation.after(count)?, compilation.after(count + 1)?);
    let (graph, meanings) =
        (differentiated.graph(), compilation.oracle().meanings(differentiated.graph())?);
    let (own, gradients) = graph.outputs.split_at(model.graph().outputs.len());
    let mut is_forward = vec![false; graph.nodes.len()];
    own.iter().for_each(|output| is_forward[output.value] = true);
    for (value, node) in graph.iter().rev() {
        let is_needed = is_forward[value];
        node.operands.iter().for_each(|operand| is_forward[*operand] |= is_needed);
    }
    let (mut sources, mut varies, mut kept) =
        (Vec::<Value>::new(), Vec::<bool>::new(), BTreeSet::new());
    for (value, node) in graph.iter() {
        sources.push(if meanings[value].is_view() { sources[node.operands[0]] } else { value });
        let is_input = node.op.is_parameter() && !node.op.is_static_source();
        varies.push(is_input || node.operands.iter().any(|operand| varies[*operand]));
        let read = node
            .operands
            .iter()
            .map(|operand| operand.index())
            .filter(|&at| is_forward[at] && varies[at]);
        kept.extend(read.filter(|_| !is_forward[value]).map(|at| sources[at]));
    }
    Ok(kept
        .into_iter()
        .chain(gradients.iter().map(|output| output.value))
        .map(|value| graph[value].ty.bytes())
        .sum())
}

fn row(db: &Database, name: &str, dims: &[(&str, usize)]) -> Outcome<String> {
    let mut request =
        Request::new(&format!("{}/tests/models/{name}.onnx", env!("CARGO_MANIFEST_DIR")), "train");
    request.bindings.dims =
        dims.iter().map(|&(dimension, size)| (dimension.into(), size)).collect();
    let trained = db.compile(&request)?;
    let baseline = baseline(&trained)?;
    let fitted = db.compile(&Request { pipeline: "train_smallest".into(), ..request.clone() })?;
    let figures = |compilation: &Compilation<'_>| -> Outcome<(String, f64)> {
        let program = compilation.unbudgeted()?;
        let (arena, flops) =
            (program.arena_bytes(), tuck_report::flops(compilation.oracle(), &program)?);
        Ok((format!("{} | {:.2}x", Size(arena), arena as f64 / baseline as f64), flops as f64))
    };
    let ((plain, work), (fitted, more)) = (figures(&trained)?, figures(&fitted)?);
    Ok(format!("| {name} | {} | {plain} | {fitted} | {:.2}x |", Size(baseline), more / work))
}

fn main() -> Outcome<()> {
    let db = Database::new(Arc::new(Disk::default()));
    println!(
        "| Model | Baseline | `train` | | `train_smallest` | | Its arithmetic |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    MODELS.iter().try_for_each(|(name, dims)| row(&db, name, dims).map(|row| println!("{row}")))
}
