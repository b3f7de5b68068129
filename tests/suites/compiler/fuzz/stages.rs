//! All that a command may do with a model that it has read.

use tuck_driver::{Compilation, Database, Header, Outcome, Request};
use tuck_eval::{Drawer, compare, evaluate_replicas, tolerance};
use tuck_ir::syntax::Form;
use tuck_ir::{Graph, Node, Tensor};
use tuck_program::Program;
use tuck_run::{Options, Replicas, Weight};

use super::Fuzzer;

/// A bound on the search of a pass.
struct Shortcut {
    pass: &'static str,
    option: &'static str,
    value: usize,
}

/// Shorter searches, for each of these passes that a pipeline has.
const SHORTCUTS: [Shortcut; 5] = [
    Shortcut { pass: "pack", option: "effort", value: 2000 },
    Shortcut { pass: "schedule", option: "effort", value: 2000 },
    Shortcut { pass: "inplace", option: "effort", value: 200 },
    Shortcut { pass: "fit", option: "trials", value: 1 },
    Shortcut { pass: "fit", option: "max_pieces", value: 4 },
];
/// A program is run if its values and its arena take no more than this, and its arithmetic is as
/// little.
const SMALL: usize = 1 << 20;

/// What a `.tuck` file's header asks for, with shorter searches.
pub(super) fn request(db: &Database, asked: Request) -> Outcome<Request> {
    let text = db.text(&asked.model).filter(|_| asked.model.ends_with(".tuck")).unwrap_or_default();
    let Header { mut request, faults, .. } =
        Header::read(db, text, Request { verify_each: true, ..asked });
    if !faults.is_empty() {
        return Err(faults);
    }
    let (pipeline, _) = db.pipeline(&request.pipeline, &request.overrides)?;
    for Shortcut { pass: name, option, value } in SHORTCUTS {
        if pipeline.passes.iter().any(|listed| *listed.pass.name == *name) {
            request.overrides.settings.insert(format!("{name}.{option}"), value.to_string());
        }
    }
    Ok(request)
}

/// Compiles and proves a model, reports on it, emits it as C, and runs it if it is small.
pub(super) fn exercise(fuzzer: &mut Fuzzer, asked: Request) -> Outcome<()> {
    fuzzer.model = Some(asked.model.clone());
    let request = request(&fuzzer.db, asked)?;
    let compilation = fuzzer.db.compile(&request)?;
    let program = compilation.program()?;
    tuck_report::summary(&request, &compilation, &program)?;
    tuck_report::json(&compilation, &program)?;
    tuck_report::html(&request, &compilation, &program)?;
    let source = compilation.source()?;
    let bytes = |graph: &Graph| {
        graph.nodes.iter().map(|node| node.ty.bytes()).fold(0, usize::saturating_add)
    };
    let flops = tuck_report::flops(compilation.oracle(), &program)? as usize;
    let sizes = [bytes(source.graph()), bytes(&program.plan.graph), program.arena_bytes(), flops];
    if sizes.into_iter().max() <= Some(SMALL / compilation.pipeline().target.replicas) {
        run(&compilation, source.graph(), &program)?;
    }
    let quantized = &compilation.model()?.quantized;
    // Not every program can be C, so only a refusal that blames tuck counts.
    match tuck_c::emit(
        compilation.oracle(),
        &fuzzer.db.yaml(),
        &program,
        quantized,
        &Default::default(),
    ) {
        Err(error) if error.code == "bug" => Err(error.into()),
        _ => Ok(()),
    }
}

/// A plan or a program that was damaged, and that the checker still proves, must compute what its
/// ops mean.
fn run(compilation: &Compilation<'_>, source: &Graph, program: &Program) -> Outcome<()> {
    let oracle = compilation.oracle();
    let target = &compilation.pipeline().target;
    let drawer = Drawer::new(oracle, source, 0)?;
    let mut weight = |_, node: &Node| Ok(Weight::Tensor(drawer.draw(node)));
    let options = Options { poison: true, ..Options::default() };
    let mut replicas = Replicas::new(oracle, program, &mut weight, options)?;
    // A target that narrows integers gives inputs other types than those that are drawn.
    for executor in replicas.iter_mut().filter(|_| !target.narrow_integers) {
        for (_, input) in source.arguments() {
            executor.input_mut(&input.name).unwrap().copy_from_slice(drawer.draw(input).bytes());
        }
        let states = source.states().into_iter().map(|state| &source[state.input]);
        let states: Vec<_> = states.map(|node| (node.name.clone(), drawer.draw(node))).collect();
        executor.set_state(&states)?;
    }
    replicas.run()?;
    let expected = evaluate_replicas(oracle, source, &mut |_, node| Ok(drawer.draw(node)))?;
    // A damaged rule may well change a graph's results.
    if compilation.model()?.ir.form() == Form::Graph || target.narrow_integers {
        return Ok(());
    }
    for (output, expected) in source.outputs.iter().zip(expected) {
        let ty = expected[0].ty();
        let bytes = replicas.output(0, &output.name)?;
        let Some(actual) = Tensor::from_bytes(ty.clone(), bytes.into_owned()) else {
            assert!(source[output.value].ty.is_shard(), "`{}` has the wrong size", output.name);
            continue;
        };
        let comparison = compare(&expected[0], &actual, tolerance(ty.dtype));
        assert_eq!(comparison.first_wrong, None, "in `{}`", output.name);
    }
    Ok(())
}
