//! `tuck tradeoff`.

use std::fmt::Write;

use clap::Args;
use tuck_driver::{Outcome, Request};
use tuck_ir::Size;
use tuck_report::{arithmetic, flops, grouped};

use super::{ModelOptions, Session};
use crate::output::deliver;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// How many budgets to try between the unsplit arena and the least
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(0..=64))]
    points: u8,
}

/// What one budget comes to.
struct Point {
    budget: Option<usize>,
    arena: usize,
    flops: u64,
    steps: usize,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let request = Request {
            pipeline: self.options.pipeline.clone().unwrap_or_else(|| "smallest".into()),
            ..self.options.flags(session)?
        };
        let point = |budget: Option<usize>| -> Outcome<Point> {
            let compilation = session.db.compile(&Request { budget, ..request.clone() })?;
            let program = compilation.unbudgeted()?;
            Ok(Point {
                budget: budget.filter(|&budget| budget < usize::MAX),
                arena: program.arena_bytes(),
                flops: flops(compilation.oracle(), &program)?,
                steps: program.steps().count(),
            })
        };
        let (loose, tight) = (point(Some(usize::MAX))?, point(None)?);
        let (most, base_flops) = (loose.arena, loose.flops.max(1));
        // The budgets fall by equal ratios. One that was given is a row too.
        let ratio = tight.arena.max(1) as f64 / most.max(1) as f64;
        let budgets = (1..=self.points).map(|nth| {
            (most as f64 * ratio.powf(f64::from(nth) / (f64::from(self.points) + 1.0))) as usize
        });
        let mut points = budgets
            .chain(request.budget)
            .map(|budget| point(Some(budget)))
            .collect::<Outcome<Vec<_>>>()?;
        points.extend([loose, tight]);
        points.retain(|point| point.budget.is_none_or(|budget| point.arena <= budget));
        points.sort_by_key(|point| std::cmp::Reverse(point.arena));
        points.dedup_by_key(|point| point.arena);

        let mut text = format!(
            "{:>12} {:>12} {:>7} {:>14} {:>7} {:>7}\n",
            "arena", "--budget", "", "arithmetic", "", "steps"
        );
        for Point { budget, arena, flops, steps } in points {
            let (share, work) =
                (arena as f64 / most.max(1) as f64, flops as f64 / base_flops as f64);
            let _ = writeln!(
                text,
                "{:>12} {:>12} {share:>6.2}x {:>14} {work:>6.3}x {:>7}",
                Size(arena),
                budget.unwrap_or(arena),
                arithmetic(flops),
                grouped(steps)
            );
        }
        Ok(deliver(None, &text)?)
    }
}
