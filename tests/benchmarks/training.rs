//! Prints a table of docs/reference/benchmarks.md: the arena of one training step, beside a
//! baseline that frees nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck::cli::Disk;
use tuck_config::Engine;
use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_ir::{Graph, Output, Size, Value, ValueMap};

struct Model {
    name: &'static str,
    dims: &'static [(&'static str, usize)],
}

const MODELS: [Model; 2] = [
    Model { name: "resnet50", dims: &[] },
    Model { name: "bert_base", dims: &[("batch", 1), ("sequence", 128)] },
];

/// Which values these outputs are computed from.
fn needed_by(graph: &Graph, outputs: &[Output]) -> ValueMap<bool> {
    let mut is_needed = graph.table(false);
    for output in outputs {
        is_needed[output.value] = true;
    }
    for (value, node) in graph.iter().rev() {
        if is_needed[value] {
            for &operand in &node.operands {
                is_needed[operand] = true;
            }
        }
    }
    is_needed
}

/// Which values depend on an input, and not on weights and constants alone.
fn varying(graph: &Graph) -> ValueMap<bool> {
    let mut varies = graph.table(false);
    for (value, node) in graph.iter() {
        let is_input = node.op.is_parameter() && !node.op.is_static_source();
        varies[value] = is_input || node.operands.iter().any(|&operand| varies[operand]);
    }
    varies
}

/// The bytes of every forward value that a gradient reads, and of all the gradients. A view counts
/// as its source.
fn baseline(compilation: &Compilation<'_>) -> Outcome<usize> {
    let passes = &compilation.pipeline().passes;
    let before_autodiff = passes
        .iter()
        .take_while(|listed| !matches!(listed.pass.engine, Engine::Autodiff(_)))
        .count();
    let model = compilation.after(before_autodiff)?;
    let differentiated = compilation.after(before_autodiff + 1)?;
    let graph = differentiated.graph();
    let meanings = compilation.oracle().meanings(graph)?;
    // `autodiff` puts the gradients after the model's own outputs.
    let (own, gradients) = graph.outputs.split_at(model.graph().outputs.len());
    let is_forward = needed_by(graph, own);
    let varies = varying(graph);

    let mut sources: ValueMap<Value> = graph.values().collect();
    let mut kept = BTreeSet::new();
    for (value, node) in graph.iter() {
        if meanings[value].is_view() {
            sources[value] = sources[node.operands[0]];
        }
        for &operand in &node.operands {
            if !is_forward[value] && is_forward[operand] && varies[operand] {
                kept.insert(sources[operand]);
            }
        }
    }
    let held = kept.into_iter().chain(gradients.iter().map(|output| output.value));
    Ok(held.map(|value| graph[value].ty.bytes()).sum())
}

/// What one step takes.
struct Cost {
    arena: usize,
    flops: f64,
}

impl Cost {
    fn of(compilation: &Compilation<'_>) -> Outcome<Self> {
        let program = compilation.unbudgeted()?;
        let flops = tuck_report::flops(compilation.oracle(), &program)? as f64;
        Ok(Self { arena: program.arena_bytes(), flops })
    }

    /// Two cells of the table: the arena, and its ratio to the baseline.
    fn cells(&self, baseline: usize) -> String {
        format!("{} | {:.2}x", Size(self.arena), self.arena as f64 / baseline as f64)
    }
}

fn row(db: &Database, &Model { name, dims }: &Model) -> Outcome<String> {
    let path = format!("{}/tests/models/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
    let mut request = Request::new(&path, "train");
    request.bindings.dims =
        dims.iter().map(|&(dimension, size)| (dimension.into(), size.into())).collect();
    let trained = db.compile(&request)?;
    let baseline = baseline(&trained)?;
    let plain = Cost::of(&trained)?;
    request.pipeline = "train_smallest".into();
    let fitted = Cost::of(&db.compile(&request)?)?;

    let arenas = format!("{} | {}", plain.cells(baseline), fitted.cells(baseline));
    let arithmetic = fitted.flops / plain.flops;
    Ok(format!("| {name} | {} | {arenas} | {arithmetic:.2}x |", Size(baseline)))
}

fn main() -> Outcome<()> {
    let db = Database::new(Arc::new(Disk::default()));
    println!("| Model | Baseline | `train` | | `train_smallest` | | Its arithmetic |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for model in &MODELS {
        println!("{}", row(&db, model)?);
    }
    Ok(())
}
