//! `tuck verify`.
//!
//! The lowered program runs with dead memory poisoned, and the reference evaluator computes the
//! source graph from the same parameters. The forward results are compared element by element.
//! Gradients and updates are judged apart from them, by the change that they make.

mod c;
mod parameters;
mod reference;
mod results;
mod sizes;
mod state;
mod updates;

use std::path::PathBuf;

use clap::Args;
use tuck_config::Engine;
use tuck_config::Target;
use tuck_driver::{Compilation, Ir, Outcome};
use tuck_eval::Drawer;
use tuck_ir::{Diagnostic, Name, Node, Size, SizeFinder, Type, counted};
use tuck_ops::Checked;
use tuck_program::Program;
use tuck_run::{Options, Replicas};

use self::parameters::ParameterSource;
use self::reference::{Expected, Reference, actual_output};
use self::sizes::SizedRuns;
use self::updates::WeightsBefore;
use crate::cli::npy::NpyFolder;
use crate::cli::options::{ModelOptions, Threads};
use crate::cli::output::deliver;
use crate::cli::ports::{bind_inputs, fill_inputs};
use crate::cli::saved::{SavedWeights, bind_weights};
use crate::cli::session::Session;
use crate::support::replicas::ReplicaAxis;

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
    /// Also build the emitted C with this machine's compiler, and compare each kernel's code with
    /// its body
    #[arg(long)]
    c: bool,
    #[command(flatten)]
    threads: Threads,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut request = self.options.request(session)?;
        let axis = ReplicaAxis::of(&session.db, &request)?;
        let inputs = self.inputs.as_deref().map(|path| NpyFolder { path, axis });
        if let Some(inputs) = inputs {
            bind_inputs(session, &mut request, inputs)?;
        }
        bind_weights(&mut request, self.weights.as_deref())?;

        let compilation = session.db.compile(&request)?;
        let model = compilation.model()?;
        let program = session.program(&compilation)?;
        let oracle = compilation.oracle();
        let source = compilation.source()?;
        let graph = source.graph();
        let saved = SavedWeights::open(self.weights.as_deref(), &request, model, graph, axis)?;
        session.show(&saved.warnings);

        let forward = forward_part(&compilation)?;
        let mut parameters = ParameterSource {
            saved,
            inputs,
            are_weights_among_inputs: model.weights.is_none(),
            // What values suit a parameter follows from the forward computation alone.
            drawer: Drawer::new(oracle, forward.graph(), self.seed)?,
            sized_drawer: None,
        };
        let options = Options {
            threads: self.threads.for_each_of(1),
            rounding: compilation.pipeline().rounding,
            poison: true,
            ..Options::default()
        };
        let mut weight = |replica: usize, node: &Node| parameters.weight(node, replica);
        let mut replicas = Replicas::new(oracle, &program, &mut weight, options)?;

        let mut sizes_tried = Vec::new();
        let mut frames = 1;
        let has_gradients_and_state =
            compilation.pipeline().autodiff().is_some() && !graph.states().is_empty();
        if graph.is_bounded() && inputs.is_none() && graph.updates().is_empty() {
            let runs = SizedRuns { oracle, graph, axis, seed: self.seed };
            sizes_tried = runs.judge_early(&mut parameters, &mut replicas)?;
        } else if !graph.updates().is_empty() || has_gradients_and_state {
            // Only a second run meets state that isn't zero, and shows what has gone stale. So a
            // program that trains first has a run that isn't judged.
            fill_inputs(&mut replicas, graph, |replica, input| {
                parameters.input(input, replica, axis.count() + replica)
            })?;
            replicas.run()?;
        } else if !graph.states().is_empty() && graph.growths().is_empty() {
            // The files of a program whose state grows suit only one length of it.
            state::judge_early_frames(oracle, graph, &parameters, &mut replicas, axis)?;
            frames = state::FRAMES;
        }
        let before = WeightsBefore::copy(graph, &replicas)?;
        let input = |replica: usize, input: &Node| parameters.input(input, replica, replica);
        fill_inputs(&mut replicas, graph, input)?;
        replicas.run()?;

        let parameter =
            |replica: usize, node: &Node| parameters.before_run(node, replica, &before, &input);
        let reference = Reference { oracle, graph, parameter: &parameter };
        let states = graph.states();
        let is_forward = |expected: &Expected<'_>| {
            let name = &expected.output.name;
            forward.graph().results().any(|output| output.name == *name)
                || states.iter().any(|state| graph.outputs[state.position].name == *name)
        };
        let (results, changes): (Vec<_>, Vec<_>) =
            reference.evaluate()?.into_iter().partition(is_forward);

        let mut text = tuck_report::summary(&request, &compilation, &program)? + "\n";
        let actual = |replica, name: &Name, ty: &Type| actual_output(&replicas, replica, name, ty);
        text += &results::judge(&reference, &results, &actual, axis)?;
        let verdicts = updates::judge(&reference, changes, &before, &replicas)?;
        if has_optimiser(&compilation) {
            verdicts.check_some_change_shows(graph)?;
        }
        text += &verdicts.summary();
        text += &sizes::summary(&sizes_tried);
        if frames > 1 {
            let count = counted(states.len(), "state");
            text += &format!("  {count}: carried through {frames} frames, which all agree\n");
        }
        if self.c {
            let target = &compilation.pipeline().target;
            text += &judge_c(session, target, &program, &parameters, &reference, &results, axis)?;
        }
        text += &conclusion(program.arena_bytes(), parameters.drawn_weights(graph));
        Ok(deliver(&text)?)
    }
}

/// Lines on how well the emitted C agrees: each kernel with its body, and then the `results`.
fn judge_c(
    session: &Session,
    target: &Target,
    program: &Program,
    source: &ParameterSource<'_>,
    reference: &Reference<'_>,
    results: &[Expected<'_>],
    axis: ReplicaAxis,
) -> Checked<String> {
    let weight = |node: &Node| source.weight(node, 0);
    let inputs = state::starting_values(reference)?;
    let mut finder = SizeFinder::default();
    for (_, input) in reference.graph.inputs() {
        finder.add_input(&input.name, &input.ty, inputs[&input.name].ty())?;
    }
    let parameters = c::Parameters { sizes: finder.sizes()?, inputs, weight: &weight };
    let run = c::run(reference.oracle, &session.db.yaml(), target, program, &parameters)?;

    let mut text = format!("in C:\n{}", run.summary);
    // The expected results of a program with updates are those of its second run.
    if reference.graph.updates().is_empty() {
        let actual = |_, name: &Name, ty: &Type| {
            let widened = run.output(name)?.exactly_as(ty.dtype);
            widened.map_err(|_| Diagnostic::bug("an output doesn't fit its own type"))
        };
        text += &results::judge(reference, results, &actual, axis)
            .map_err(|error| Diagnostic { message: format!("in C, {}", error.message), ..error })?;
    }
    Ok(text)
}

/// The model with its loss, if the pipeline adds one, but without gradients or updates.
fn forward_part(compilation: &Compilation<'_>) -> Outcome<Ir> {
    let passes = &compilation.pipeline().passes;
    match passes.iter().rposition(|listed| matches!(listed.pass.engine, Engine::Loss(_))) {
        Some(loss) => compilation.after(loss + 1),
        None => Ok(compilation.model()?.ir.clone()),
    }
}

fn has_optimiser(compilation: &Compilation<'_>) -> bool {
    let passes = &compilation.pipeline().passes;
    passes.iter().any(|listed| matches!(listed.pass.engine, Engine::Optimiser(_)))
}

fn conclusion(arena_bytes: usize, drawn_weights: usize) -> String {
    let mut text = format!(
        "verified: in an arena of {}, with dead memory poisoned, the program matches the reference \
         evaluator",
        Size(arena_bytes)
    );
    if drawn_weights > 0 {
        text += &format!(", with {} drawn", counted(drawn_weights, "absent weight"));
    }
    text + "\n"
}
