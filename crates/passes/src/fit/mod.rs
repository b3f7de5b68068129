//! `fit`: editing a graph until its arena is small enough.
//!
//! A stretch of the schedule can run piece by piece along one axis. `estimate` prices every such **split** from
//! the index maps, `select` picks the cheapest set that meets a target, and `stream` writes the pieces out.
//! Estimates only rank the candidates: each is judged by the arena that the `measure` passes really give it.

mod base;
mod detach;
mod estimate;
mod recompute;
mod select;
mod stream;

use std::sync::Arc;

use base::Base;
use estimate::Split;
use select::{Allowance, Menu, Sliding};
use stream::Buffers;
use tuck_config::options::{Fit, Move};
use tuck_ir::{Diagnostic, Graph, Size};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

/// The part of the arena that a candidate must save over the graph as it was given, and over another candidate.
const WORTH_EDITING: f64 = 0.05;
const WORTH_CHANGING: f64 = 0.005;
/// Targets above the lowest, which are tried too since their coarser pieces may pack better.
const LOOSER: [f64; 3] = [1.0, 1.08, 1.25];

/// What `fit` is asked for.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    /// The pass's options.
    pub options: &'a Fit,
    /// The arena to stop at.
    pub budget: Option<usize>,
    /// Whether sums may be accumulated in parts, which changes their rounding.
    pub rounding: bool,
    /// Lowers and packs a candidate.
    pub measure: &'a dyn Fn(&Graph) -> Checked<Arc<Program>>,
    /// Hears how the search is going.
    pub progress: &'a dyn Fn(&str),
}

/// The graph with the least arena found, or the first that meets the budget, and the decisions made.
pub fn fit(oracle: &dyn Oracle, graph: &Graph, asked: Fitting<'_>) -> Checked<(Graph, Vec<Diagnostic>)> {
    if let Some(function) = graph.functions().last() {
        let message = format!("`fit` edits no graph that has calls, and `{}` is still a function", function.name);
        let warning = Diagnostic::warning("calls", message).help("let `inline` write it out, and `outline` afterwards");
        return Ok((graph.clone(), vec![warning]));
    }
    let program = (asked.measure)(graph)?;
    let mut search =
        Search { oracle, asked, best: (graph.clone(), Vec::new()), arena: program.arena_bytes(), measured: 0 };
    let outcome = search.run(&program);
    (asked.progress)("");
    outcome.map(|()| search.best)
}

struct Search<'a> {
    oracle: &'a dyn Oracle,
    asked: Fitting<'a>,
    best: (Graph, Vec<Diagnostic>),
    arena: usize,
    measured: usize,
}

impl Search<'_> {
    fn is_done(&self) -> bool {
        self.asked.budget.is_some_and(|budget| self.arena <= budget)
    }

    fn run(&mut self, program: &Program) -> Checked<()> {
        if self.is_done() || program.plan.graph.has_pieces() {
            return Ok(());
        }
        let (options, base) = (self.asked.options, Base::of(self.oracle, program, Vec::new())?);
        let allowance = Allowance {
            flops: base.flops() * options.extra_flops as f64 / 100.0,
            time: base.time() * options.extra_time as f64 / 100.0,
        };
        self.split(&base, allowance)?;
        let recomputes = options.moves.contains(&Move::Recompute);
        for batch in recompute::batches(&base, self.arena, allowance.flops).into_iter().filter(|_| recomputes) {
            if self.is_done() {
                break;
            }
            let (graph, notes) = recompute::apply(self.oracle, &base, &batch);
            let program = self.measure(&graph, &notes)?;
            let recomputed = Base::of(self.oracle, &program, notes)?;
            let spent = recomputed.flops() - base.flops();
            self.split(&recomputed, Allowance { flops: allowance.flops - spent, time: allowance.time - spent })?;
        }
        Ok(())
    }

    /// Tries the sets of splits that the estimates favour.
    fn split(&mut self, base: &Base, allowance: Allowance) -> Checked<()> {
        if self.is_done() || !self.asked.options.moves.contains(&Move::Split) {
            return Ok(());
        }
        let menu = Menu::of(self.oracle, base, &self.asked);
        let unhurried = Allowance { time: f64::INFINITY, ..allowance };
        if let Some(budget) = self.asked.budget {
            self.meet(base, &menu, budget, unhurried)?;
        }
        self.lower(base, &menu, allowance)?;
        if self.asked.budget.is_some() { self.lower(base, &menu, unhurried) } else { Ok(()) }
    }

    /// Aims at the budget, and then lower by as much as the estimate was off.
    ///
    /// A miss is not kept. So the least arena that a refusal reports owes nothing to the budget, and can be asked for.
    fn meet(&mut self, base: &Base, menu: &Menu<'_>, budget: usize, allowance: Allowance) -> Checked<()> {
        let (mut target, mut tried, before) = (budget, Vec::new(), (self.best.clone(), self.arena));
        for _ in 0..self.asked.options.trials {
            let Some(splits) = menu.select(target, Sliding::Assumed, allowance) else { break };
            let arena = self.attempt(base, splits, target, &mut tried)?;
            if self.is_done() {
                return Ok(());
            }
            target = (target as f64 * (budget as f64 / arena as f64).clamp(0.85, 0.96)) as usize;
        }
        (self.best, self.arena) = before;
        Ok(())
    }

    /// Aims as low as the estimates go.
    fn lower(&mut self, base: &Base, menu: &Menu<'_>, allowance: Allowance) -> Checked<()> {
        if self.is_done() {
            return Ok(());
        }
        let lowest =
            [Sliding::Assumed, Sliding::Doubted].map(|sliding| (sliding, menu.lowest_target(sliding, allowance)));
        let targets = LOOSER
            .iter()
            .flat_map(|factor| lowest.map(|(sliding, lowest)| (sliding, (lowest as f64 * factor) as usize)));
        let mut tried = Vec::new();
        for (sliding, target) in targets.take(self.asked.options.trials) {
            // Estimates err on the high side too.
            let is_hopeful = target < self.arena + self.arena / 4 && !self.is_done();
            if let Some(splits) =
                menu.select(target, sliding, allowance).filter(|splits| is_hopeful && !splits.is_empty())
            {
                self.attempt(base, splits, target, &mut tried)?;
            }
        }
        Ok(())
    }

    /// The arena with these splits. `tried` holds the sets that have been measured already.
    fn attempt(
        &mut self,
        base: &Base,
        splits: Vec<Split>,
        target: usize,
        tried: &mut Vec<(Vec<Split>, usize)>,
    ) -> Checked<usize> {
        if let Some((_, arena)) = tried.iter().find(|tried| tried.0 == splits) {
            return Ok(*arena);
        }
        let mut arena = usize::MAX;
        for buffers in [Buffers::Shared, Buffers::Plain] {
            let (graph, notes) = stream::apply(self.oracle, base, &self.asked, &splits, target, buffers)?;
            let program = self.measure(&graph, &notes)?;
            arena = arena.min(program.arena_bytes());
            // Plain buffers can help only where the packing stands between this and a better arena.
            if self.is_done() || program.peak().is_none_or(|(_, live)| live + live / 50 >= self.arena) {
                break;
            }
        }
        tried.push((splits, arena));
        Ok(arena)
    }

    /// Measures a candidate, and keeps it if it is the best so far.
    fn measure(&mut self, graph: &Graph, notes: &[Diagnostic]) -> Checked<Arc<Program>> {
        self.measured += 1;
        (self.asked.progress)(&format!(
            "fitting: measuring candidate {}; the least arena so far is {}",
            self.measured,
            Size(self.arena)
        ));
        let program = (self.asked.measure)(graph)?;
        let arena = program.arena_bytes();
        let margin = if self.best.1.is_empty() { WORTH_EDITING } else { WORTH_CHANGING };
        if (arena as f64) < self.arena as f64 * (1.0 - margin)
            || self.asked.budget.is_some_and(|budget| arena <= budget)
        {
            (self.best, self.arena) = ((graph.clone(), notes.to_vec()), arena);
        }
        Ok(program)
    }
}
