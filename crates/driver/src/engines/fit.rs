//! The engine `fit`: what it aims at, and how its candidates are measured.
//!
//! A request's budget is an aim, so `fit` stops once it is met. A target's memory is only a limit,
//! so with no budget `fit` still goes as low as it can.

use tuck_config::{Pass, options};
use tuck_ir::Graph;
use tuck_ops::{Checked, Oracle};
use tuck_passes::{Fitting, Measurement, Planning, Room};

use super::PassRunner;
use super::measure::{CandidateRun, Measurer, for_baseline};

impl PassRunner<'_> {
    pub(super) fn fit(
        &mut self,
        graph: &Graph,
        options: &options::Fit,
        measuring_passes: &[Pass],
    ) -> Checked<Graph> {
        let Self { settings, oracle, .. } = *self;
        let measurer = Measurer::new(settings, measuring_passes)?;
        let baseline_passes: Vec<Pass> = measuring_passes.iter().map(for_baseline).collect();
        let baseline_measurer = Measurer::new(settings, &baseline_passes)?;
        let measure = |oracle: &dyn Oracle, candidate: &Graph, planning| match planning {
            Planning::AsGiven => measurer.start(oracle, candidate),
            Planning::ForBaseline => baseline_measurer.start(oracle, candidate),
        };

        let limit = settings.budget()?;
        let asked = Fitting {
            options,
            budget: settings.requested_budget().and(limit),
            remote_memory: settings.target()?.remote_memory.map(|size| size.bytes()),
            costs: settings.target()?.costs,
            rounding: settings.rounding()?,
            progress: &|message| settings.host().progress(message),
        };
        let (mut fitted, mut run) = tuck_passes::fit(oracle, graph, asked, &measure)?;

        // A search with an aim has further candidates, which are made for just that size.
        let overflows = run.as_ref().is_some_and(|run| run.price().room != Room::Fits);
        if overflows && asked.budget != limit {
            let aimed = Fitting { budget: limit, ..asked };
            (fitted, run) = tuck_passes::fit(oracle, graph, aimed, &measure)?;
        }
        if let Some(run) = &mut run {
            settings.keep_pieces(std::mem::take(&mut run.pieces));
        }
        self.rehearsal = run.and_then(CandidateRun::into_rehearsal);
        self.notes.extend(fitted.notes);
        Ok(fitted.graph)
    }
}
