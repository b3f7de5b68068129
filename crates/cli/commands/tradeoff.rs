//! `tuck tradeoff`: what each smaller arena costs.
//!
//! The model is compiled with no limit and for the least memory, and then for budgets in between.

use std::cmp::Reverse;

use clap::Args;
use tuck_driver::{Database, Outcome, Request};
use tuck_ir::{Diagnostic, Size};
use tuck_passes::run_time;
use tuck_report::{arithmetic, flops, grouped};

use crate::cli::options::ModelOptions;
use crate::cli::output::deliver;
use crate::cli::session::Session;

/// A budget that every plan meets, so that nothing is split.
const UNLIMITED: usize = usize::MAX;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// How many budgets to try between the unsplit arena and the least
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(0..=64))]
    points: u8,
}

/// What one budget comes to.
#[derive(Clone)]
struct TradeoffPoint {
    /// The two ends have none.
    budget: Option<usize>,
    arena: usize,
    flops: u64,
    /// An estimate from the target's costs.
    time: f64,
    steps: usize,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut request = self.options.request_from_flags(session)?;
        if request.plan.is_some() {
            let message = "`tradeoff` compares many plans, so it can't take a saved one";
            return Err(Diagnostic::error("saved-plan", message).help("leave `--plan` out").into());
        }
        session.follow_to_model(&mut request)?;
        request.pipeline = self.options.pipeline.clone().unwrap_or_else(|| "smallest".into());
        let measure = |budget| TradeoffPoint::measure(&session.db, &request, budget);

        let unsplit = measure(Some(UNLIMITED))?;
        let smallest = measure(None)?;
        let mut points = Vec::new();
        // A budget that was given is a row too.
        for budget in self.budgets_between(unsplit.arena, smallest.arena).chain(request.budget) {
            points.push(measure(Some(budget))?);
        }
        points.extend([unsplit.clone(), smallest]);

        points.retain(|point| point.budget.is_none_or(|budget| point.arena <= budget));
        points.sort_by_key(|point| Reverse(point.arena));
        points.dedup_by_key(|point| point.arena);
        Ok(deliver(&table(&points, &unsplit))?)
    }

    /// Budgets that fall by equal ratios from the `largest` arena to the `smallest`, without those.
    fn budgets_between(&self, largest: usize, smallest: usize) -> impl Iterator<Item = usize> {
        let whole_ratio = smallest.max(1) as f64 / largest.max(1) as f64;
        let intervals = f64::from(self.points) + 1.0;
        (1..=self.points).map(move |nth| {
            let ratio = whole_ratio.powf(f64::from(nth) / intervals);
            (largest as f64 * ratio) as usize
        })
    }
}

impl TradeoffPoint {
    fn measure(db: &Database, request: &Request, budget: Option<usize>) -> Outcome<Self> {
        let compilation = db.compile(&Request { budget, ..request.clone() })?;
        // A budget that is missed only drops its row.
        let program = compilation.unbudgeted()?;
        Ok(Self {
            budget: budget.filter(|&budget| budget != UNLIMITED),
            arena: program.arena_bytes(),
            flops: flops(compilation.oracle(), &program)?,
            time: run_time(compilation.oracle(), &program, &compilation.pipeline().target.costs)?,
            steps: program.steps().count(),
        })
    }
}

/// Each point's figures, and their ratios to those of the `baseline`.
fn table(points: &[TradeoffPoint], baseline: &TradeoffPoint) -> String {
    let mut text = format!(
        "{:>12} {:>12} {:>7} {:>14} {:>7} {:>7} {:>7}\n",
        "arena", "--budget", "", "arithmetic", "", "steps", "time"
    );
    for point in points {
        let arena_ratio = point.arena as f64 / baseline.arena.max(1) as f64;
        let flops_ratio = point.flops as f64 / baseline.flops.max(1) as f64;
        let time_ratio = if baseline.time > 0.0 { point.time / baseline.time } else { 1.0 };
        text += &format!(
            "{:>12} {:>12} {arena_ratio:>6.2}x {:>14} {flops_ratio:>6.3}x {:>7} {time_ratio:>6.3}x\n",
            Size(point.arena),
            point.budget.unwrap_or(point.arena),
            arithmetic(point.flops),
            grouped(point.steps)
        );
    }
    text
}
