//! Verifying a bounded program at several sizes, in one arena.
//!
//! The first run has the least sizes, and the next few have sizes drawn from the seed. State carries
//! over, so a cache grows as it does in use. The last run has the greatest sizes, and starts from a
//! drawn state that leaves just enough room for it.

use fastrand::Rng;
use tuck_driver::Outcome;
use tuck_eval::Drawer;
use tuck_ir::{Dimension, Graph, Growth, Sizes};
use tuck_ops::Oracle;
use tuck_run::{Executor, Replicas};

use super::parameters::ParameterSource;
use super::state::judge_frame;
use crate::support::replicas::ReplicaAxis;
use crate::support::terminal::escaped;

/// How many runs have drawn sizes.
const DRAWN_RUNS: usize = 2;

pub(super) struct SizedRuns<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) graph: &'a Graph,
    pub(super) axis: ReplicaAxis,
    pub(super) seed: u64,
}

impl SizedRuns<'_> {
    /// Runs and judges all but the last run, and makes ready for that one. Gives the sizes of all.
    pub(super) fn judge_early(
        &self,
        parameters: &mut ParameterSource<'_>,
        replicas: &mut Replicas,
    ) -> Outcome<Vec<Sizes>> {
        let Self { oracle, graph, axis, seed } = *self;
        let dimensions = graph.dimensions();
        let mut rng = Rng::with_seed(seed);
        let mut choices = vec![Sizes::choosing(&dimensions, |it| it.low)];
        for _ in 0..DRAWN_RUNS {
            choices.push(Sizes::choosing(&dimensions, |it| rng.usize(it.low..=it.high)));
        }

        let mut tried = Vec::new();
        for (position, wanted) in choices.iter().enumerate() {
            let sizes = replicas[0].sizes_near(wanted);
            // The reference starts from a copy of the state, which must have these sizes already.
            let outcome = replicas.set_sizes(&sizes);
            // Drawn sizes may overfill a cache. The least ones must not, so that is reported.
            let is_refused = position > 0 && outcome.is_err();
            if is_refused || tried.contains(&sizes) {
                continue;
            }
            parameters.sized_drawer = Some(Drawer::at(oracle, graph, seed, &sizes)?);
            let occasion = format!("with {sizes}");
            judge_frame(oracle, graph, parameters, replicas, axis, position + 1, &occasion)?;
            tried.push(sizes);
        }

        let greatest = greatest_sizes(&dimensions, &graph.growths());
        parameters.sized_drawer = Some(Drawer::at(oracle, graph, seed, &greatest)?);
        for executor in replicas.iter_mut() {
            self.draw_bounded_state(parameters, executor)?;
        }
        tried.push(greatest);
        Ok(tried)
    }

    fn draw_bounded_state(
        &self,
        parameters: &ParameterSource<'_>,
        executor: &mut Executor,
    ) -> Outcome<()> {
        let inputs = self.graph.states().into_iter().map(|state| &self.graph[state.input]);
        let values: Vec<_> = inputs
            .filter(|input| input.ty.is_bounded())
            .map(|input| (input.name.clone(), parameters.draw(input, executor.replica())))
            .collect();
        Ok(executor.set_state(&values)?)
    }
}

/// Every dimension at its bound, less what it takes for each cache to hold its next value.
fn greatest_sizes(dimensions: &[Dimension], growths: &[Growth]) -> Sizes {
    let mut sizes = Sizes::choosing(dimensions, |it| it.high);
    for Growth { dimension, next } in growths {
        // The cache's own length gives way first.
        for shortened in std::iter::once(dimension.clone()).chain(next.dimensions()) {
            let excess = (next.at(&sizes) - dimension.high as i64).max(0) as usize;
            sizes.set(&shortened, sizes.of(&shortened).saturating_sub(excess).max(shortened.low));
        }
    }
    sizes
}

/// A line for each of the sizes that were tried.
pub(super) fn summary(tried: &[Sizes]) -> String {
    tried.iter().map(|sizes| format!("  agrees with {}\n", escaped(&sizes.to_string()))).collect()
}
