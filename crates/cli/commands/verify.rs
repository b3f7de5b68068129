//! `tuck verify`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use tuck_driver::Outcome;
use tuck_eval::{Drawer, compare, evaluate, tolerance};
use tuck_ir::{Diagnostic, Node, OpKind, Output, Size, Tensor, counted};
use tuck_ops::Checked;
use tuck_run::{Executor, Options, Weight};

use super::run::{bind_inputs, fill, output_bytes, read_input};
use super::{ModelOptions, Session, Threads};
use crate::disk::deliver;
use crate::weights;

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
    #[command(flatten)]
    threads: Threads,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut request = self.options.request(session)?;
        self.inputs.iter().try_for_each(|folder| bind_inputs(session, &mut request, folder))?;
        let compilation = session.db.compile(&request)?;
        let (model, program) = (compilation.model()?, session.program(&compilation)?);
        let (oracle, source) = (compilation.oracle(), model.ir.graph());
        let drawer = Drawer::new(oracle, source, self.seed)?;
        let stored = |node: &Node| {
            weights::stored(model, Path::new(&*request.model), node)
                .filter(|weight| !matches!(weight, Weight::File { path, .. } if !path.exists()))
        };
        let folder = self.inputs.as_ref().filter(|_| model.weights.is_none());
        let mut weight = |node: &Node| match (stored(node), folder) {
            (Some(weight), _) => Ok(weight),
            (None, Some(folder)) => weights::supplied(folder, node),
            (None, None) => Ok(Weight::Tensor(drawer.draw(node))),
        };
        let mut executor = Executor::new(
            oracle,
            &program,
            &mut weight,
            Options { threads: self.threads.count(), poison: true, ..Options::default() },
        )?;
        let input =
            |node: &Node| self.inputs.as_ref().map_or_else(|| Ok(drawer.draw(node)), |folder| read_input(folder, node));
        fill(&mut executor, source, input)?;
        executor.run()?;
        let mut parameter = |node: &Node| {
            if *node.op.kind() == OpKind::Input { input(node) } else { weights::load(weight(node)?, node) }
        };
        let expected = evaluate(oracle, source, &mut parameter)?;

        let mut text = tuck_report::summary(&request, &compilation, &program)? + "\n";
        for (output, expected) in source.outputs.iter().zip(&expected) {
            let worst = judge(output, expected, &executor)
                .map_err(|error| error.at_value(&source[output.value].name, "this output"))?;
            let _ =
                writeln!(text, "  {}: {} agrees, within {worst:.1e} of its largest value", output.name, expected.ty());
        }
        let absent = source.weights().filter(|(_, node)| stored(node).is_none() && folder.is_none()).count();
        let (arena, drawn) = (
            Size(program.arena_bytes()),
            if absent > 0 { format!(", with {} drawn", counted(absent, "absent weight")) } else { String::new() },
        );
        let _ = writeln!(
            text,
            "verified: in an arena of {arena}, with dead memory poisoned, the program matches the reference evaluator{drawn}"
        );
        Ok(deliver(None, &text)?)
    }
}

/// The largest error in an output, if it is small enough and the output shows anything.
fn judge(output: &Output, expected: &Tensor, executor: &Executor) -> Checked<f64> {
    let (name, ty) = (&output.name, expected.ty());
    let actual = Tensor::from_bytes(ty.clone(), output_bytes(executor, name, ty)?.into_owned())
        .ok_or_else(|| Diagnostic::bug("an output has another size than its type"))?;
    if ty.elements() > 0 && expected.iter().all(|element| element.as_f64().is_nan()) {
        return Err(Diagnostic::error("unverified", format!("`{name}` is all NaN, so comparing it shows nothing"))
            .help("try another `--seed`, or give `--inputs` on which it is finite"));
    }
    let comparison = compare(expected, &actual, tolerance(ty.dtype));
    let Some(wrong) = comparison.first_wrong else { return Ok(comparison.worst) };
    let message = format!(
        "`{name}` differs from the reference evaluator: element {} is {}, not {}",
        wrong.position, wrong.actual, wrong.expected
    );
    Err(Diagnostic::error("unverified", message).help("test your own rules with `tuck check`; if `--pipeline reference` differs too, the model magnifies rounding, or this is a bug in tuck"))
}
