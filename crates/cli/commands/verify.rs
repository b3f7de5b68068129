//! `tuck verify`.

mod updates;

use std::cell::LazyCell;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tuck_config::Engine;
use tuck_driver::Outcome;
use tuck_eval::{Drawer, compare, evaluate_nudged, evaluate_replicas, is_within_steps, tolerance};
use tuck_ir::{Diagnostic, Graph, Name, Node, OpKind, Output, Size, Tensor, Type, counted};
use tuck_ops::Checked;
use tuck_run::{Options, Replicas, Weight};
use updates::{Before, Reference};

use super::run::{bind_inputs, fill, output_bytes};
use super::{ModelOptions, Session, Threads};
use crate::output::deliver;
use crate::replicas::ReplicaAxis;
use crate::saved::{Saved, bind_weights};
use crate::weights::{self, Found};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// The seed for the inputs, and for weights that are absent
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Take the inputs, and a `.tuck` program's weights, from this folder of `.npy` files
    #[arg(long, value_name = "DIR")]
    inputs: Option<PathBuf>,
    /// A folder of weights and optimiser state, such as `tuck run --save` writes, to take in place
    /// of the model's
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut request = self.options.request(session)?;
        self.inputs.iter().try_for_each(|folder| bind_inputs(session, &mut request, folder))?;
        bind_weights(&mut request, self.weights.as_deref())?;
        let compilation = session.db.compile(&request)?;
        let (model, program) = (compilation.model()?, session.program(&compilation)?);
        let (oracle, source, passes) =
            (compilation.oracle(), compilation.source()?, &compilation.pipeline().passes);
        let source = source.graph();
        let saved = Saved::open(self.weights.as_deref(), model, source)?;
        session.show(&saved.strays);
        // What suits a parameter follows from the forward computation alone.
        let loss = passes.iter().rposition(|(pass, _)| matches!(pass.engine, Engine::Loss(_)));
        let forward =
            loss.map_or_else(|| Ok(model.ir.clone()), |loss| compilation.after(loss + 1))?;
        let axis = ReplicaAxis::of(&session.db, &request)?;
        let drawer = Drawer::new(oracle, forward.graph(), self.seed)?;
        let own = weights::Stored::of(model, Path::new(&*request.model));
        let folder = self.inputs.as_ref().filter(|_| model.weights.is_none());
        let given = |replica: usize, node: &Node| -> Checked<Option<Weight>> {
            match own.find(node, |node| saved.weight(axis, node, replica))? {
                Found::Values(Weight::File { path, .. }) if !path.exists() => Ok(None),
                Found::Values(weight) => Ok(Some(weight)),
                Found::Wanted(node) => {
                    folder.map(|folder| axis.weight(folder, &node, replica)).transpose()
                }
            }
        };
        let weight = |replica: usize, node: &Node| -> Checked<Weight> {
            Ok(given(replica, node)?.unwrap_or_else(|| Weight::Tensor(drawer.draw(node))))
        };
        let mut replicas = Replicas::new(
            oracle,
            &program,
            &mut &weight,
            Options { threads: self.threads.count(), poison: true, ..Options::default() },
        )?;
        let input = |draw: usize, node: &Node| match &self.inputs {
            Some(folder) => axis.input(folder, node, draw % axis.count()),
            None => Ok(drawer.for_replica(draw).draw(node)),
        };
        // Only a second run meets state that isn't zero, and shows what has gone stale. So that is
        // the one to judge.
        if !source.updates().is_empty() {
            fill(&mut replicas, source, |replica, node| input(axis.count() + replica, node))?;
            replicas.run()?;
        }
        let before = Before::take(source, &replicas)?;
        fill(&mut replicas, source, input)?;
        replicas.run()?;
        let parameter = |replica: usize, node: &Node| match node.op.kind() {
            OpKind::Input => input(replica, node),
            _ => before
                .get(&node.name, replica)
                .map_or_else(|| weights::load(weight(replica, node)?, node), Ok),
        };
        let is_forward =
            |output: &Output| forward.graph().results().any(|own| own.name == output.name);
        let expected =
            source.outputs.iter().zip(evaluate_replicas(oracle, source, &mut &parameter)?);
        let (results, changes): (Vec<_>, Vec<_>) =
            expected.partition(|(output, _)| is_forward(output));

        let mut text = tuck_report::summary(&request, &compilation, &program)? + "\n";
        let judged = Graph {
            outputs: results.iter().map(|(output, _)| Output::clone(output)).collect(),
            ..source.clone()
        };
        let nudged = LazyCell::new(|| evaluate_nudged(oracle, &judged, &mut &parameter));
        for (position, (output, expected)) in results.into_iter().enumerate() {
            let (node, mut worst, mut how) = (&source[output.value], 0f64, "");
            for (replica, expected) in expected.iter().enumerate() {
                let place = if axis.count() > 1 {
                    format!(", on replica {replica}")
                } else {
                    String::new()
                };
                let blame =
                    |error: Diagnostic| error.at_value(&node.name, format!("this output{place}"));
                let mut excuses = |actual: &Tensor| {
                    let nudged = nudged.as_ref().map_err(Diagnostic::clone)?.as_ref();
                    how = " to the rounding of its quantization";
                    Ok(nudged.is_some_and(|nudged| {
                        is_within_steps(expected, &nudged[position][replica], actual)
                    }))
                };
                worst = worst
                    .max(judge(output, expected, &replicas, replica, &mut excuses).map_err(blame)?);
            }
            let ty = axis.stacked(&node.ty);
            let _ = writeln!(
                text,
                "  {}: {ty} agrees{how}, within {worst:.1e} of its largest value",
                output.name
            );
        }
        let is_trained = passes.iter().any(|(pass, _)| matches!(pass.engine, Engine::Optimiser(_)));
        text += &before.judge(
            &Reference { oracle, graph: source, parameter: &parameter },
            changes,
            &replicas,
            is_trained,
        )?;
        let absent =
            source.weights().filter(|(_, node)| matches!(given(0, node), Ok(None))).count();
        let (arena, drawn) = (
            Size(program.arena_bytes()),
            if absent > 0 {
                format!(", with {} drawn", counted(absent, "absent weight"))
            } else {
                String::new()
            },
        );
        let _ = writeln!(
            text,
            "verified: in an arena of {arena}, with dead memory poisoned, the program matches the reference evaluator{drawn}"
        );
        Ok(deliver(None, &text)?)
    }
}

fn result(replicas: &Replicas, replica: usize, name: &Name, ty: &Type) -> Checked<Tensor> {
    Tensor::from_bytes(ty.clone(), output_bytes(replicas, replica, name, ty)?.into_owned())
        .ok_or_else(|| Diagnostic::bug("an output has another size than its type"))
}

fn check_numbers(name: &Name, expected: &Tensor) -> Checked<()> {
    if expected.ty().elements() > 0 && expected.iter().all(|element| element.as_f64().is_nan()) {
        return Err(Diagnostic::error(
            "unverified",
            format!("`{name}` is all NaN, so comparing it shows nothing"),
        )
        .help("try another `--seed`, or give `--inputs` on which it is finite"));
    }
    Ok(())
}

/// The largest error in an output, if the output shows anything, and the error is small enough or
/// `excuses` it.
fn judge(
    output: &Output,
    expected: &Tensor,
    replicas: &Replicas,
    replica: usize,
    excuses: &mut dyn FnMut(&Tensor) -> Checked<bool>,
) -> Checked<f64> {
    let (name, ty) = (&output.name, expected.ty());
    let actual = result(replicas, replica, name, ty)?;
    check_numbers(name, expected)?;
    let comparison = compare(expected, &actual, tolerance(ty.dtype));
    let Some(wrong) = comparison.first_wrong else { return Ok(comparison.worst) };
    if excuses(&actual)? {
        return Ok(comparison.worst);
    }
    let message = format!(
        "`{name}` differs from the reference evaluator: element {} is {}, not {}",
        wrong.position, wrong.actual, wrong.expected
    );
    Err(Diagnostic::error("unverified", message).help("test your own rules with `tuck check`; if `--pipeline reference` differs too, the model magnifies rounding, or this is a bug in tuck"))
}
