//! `fit`: editing a graph until its arena is small enough.
//!
//! A stretch of the schedule can run piece by piece along one axis. `estimate` prices every such
//! **split** from the index maps, `select` picks the cheapest set that meets a target, and `stream`
//! writes the pieces out. Before that, a value that waits long can be computed again (`recompute`,
//! or `checkpoint` for many at once) or stored in remote memory (`spill`), and `fetch` brings in
//! the weights that lie there. Estimates only rank the candidates: each is judged by the arena that
//! the `measure` passes really give it.

mod base;
mod checkpoint;
mod detach;
mod estimate;
mod fetch;
mod recompute;
mod select;
mod spill;
mod stream;

use std::sync::Arc;

use base::Base;
use estimate::Split;
use select::{ARITHMETIC_WEIGHT, Allowance, Menu, Sliding};
use stream::Buffers;
use tuck_config::options::{Fit, Move};
use tuck_ir::{Diagnostic, Graph, Plan, Size};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Program, RemoteUse};

/// The part of the arena that a candidate must save over the graph as it was given, and over
/// another candidate.
const WORTH_EDITING: f64 = 0.05;
const WORTH_CHANGING: f64 = 0.005;
/// Targets above the lowest, which are tried too since their coarser pieces may pack better.
const LOOSER: [f64; 3] = [1.0, 1.08, 1.25];
/// The parts of a budget that checkpoints aim at, since estimates err; and of the arena so far, to
/// go as low as they can.
const OF_BUDGET: [f64; 3] = [1.0, 0.93, 0.8];
const OF_ARENA: [f64; 3] = [0.6, 0.3, 0.1];

/// What `fit` is asked for.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    /// The pass's options.
    pub options: &'a Fit,
    /// The arena to stop at.
    pub budget: Option<usize>,
    /// The size of remote memory, if it has a limit.
    pub remote_memory: Option<usize>,
    /// Whether sums may be accumulated in parts, which changes their rounding.
    pub rounding: bool,
    /// Lowers and packs a candidate.
    pub measure: &'a dyn Fn(&Graph) -> Checked<Measured>,
    /// Hears how the search is going.
    pub progress: &'a dyn Fn(&str),
}

/// What a candidate comes to.
pub struct Measured {
    /// The plan that was lowered. Edits start from this, since lowering adds steps of its own.
    pub plan: Arc<Plan>,
    /// The packed program.
    pub program: Arc<Program>,
}

/// A graph, and the decisions that led to it.
type Candidate = (Graph, Vec<Diagnostic>);

/// The graph with the least arena found, or the first that meets the budget, and the decisions
/// made.
pub fn fit(oracle: &dyn Oracle, graph: &Graph, asked: Fitting<'_>) -> Checked<Candidate> {
    if let Some(function) = graph.functions().last() {
        let message = format!(
            "`fit` edits no graph that has calls, and `{}` is still a function",
            function.name
        );
        let help = "let `inline` write it out, and `outline` afterwards; `inline` keeps a graph whose code an op moves, \
                    and all graphs if the target has a `code_memory`";
        return match asked.options.remote_weights || asked.options.remote_state {
            true => Err(Diagnostic::error(
                "calls",
                format!("the weights can't be made remote: {message}"),
            )
            .help(help)),
            false => Ok((graph.clone(), vec![Diagnostic::warning("calls", message).help(help)])),
        };
    }
    let (graph, mut notes) = fetch::weights(oracle, graph, asked.options)?;
    let start = (asked.measure)(&graph)?;
    let mut search = Search {
        oracle,
        asked,
        best: (graph, Vec::new()),
        arena: start.program.arena_bytes(),
        measured: 0,
    };
    let outcome = search.run(&start);
    (asked.progress)("");
    match outcome {
        // The graph as it was given is within the limits, so only a candidate can be past one.
        Err(error) if error.code == "too-large" => {
            let message =
                format!("`fit` stopped at a candidate that is too large: {}", error.message);
            notes.push(Diagnostic::warning("fit", message).help("lower `max_pieces`"));
        }
        other => other?,
    }
    Ok((search.best.0, [notes, search.best.1].concat()))
}

/// The first candidate alone, then the first half, then all.
fn growing<T: Clone>(candidates: &[T]) -> Vec<Vec<T>> {
    let mut lengths = vec![1, candidates.len().div_ceil(2), candidates.len()];
    lengths.dedup();
    lengths
        .into_iter()
        .filter(|_| !candidates.is_empty())
        .map(|length| candidates[..length].to_vec())
        .collect()
}

/// A way not to keep some values that wait long. Splits are then chosen for the graph that it
/// gives.
enum Relief {
    Recompute(recompute::Recomputation),
    Spill(Vec<spill::Spill>),
}

impl Relief {
    /// The arithmetic and the time that it adds.
    fn price(&self) -> Allowance {
        match self {
            Self::Recompute(batch) => Allowance { flops: batch.flops, time: batch.flops },
            Self::Spill(batch) => {
                Allowance { flops: 0.0, time: batch.iter().map(|spill| spill.time).sum() }
            }
        }
    }

    fn apply(&self, oracle: &dyn Oracle, base: &Base) -> Checked<Candidate> {
        match self {
            Self::Recompute(batch) => {
                Ok((recompute::apply(oracle, base, &batch.reruns), batch.notes.clone()))
            }
            Self::Spill(batch) => spill::apply(oracle, base, batch),
        }
    }

    /// What is left of an allowance once `base` has become `relieved`.
    fn leaves(&self, allowance: Allowance, base: &Base, relieved: &Base) -> Allowance {
        let flops = relieved.flops() - base.flops();
        let time = if let Self::Spill(_) = self { self.price().time } else { flops };
        Allowance { flops: allowance.flops - flops, time: allowance.time - time }
    }
}

struct Search<'a> {
    oracle: &'a dyn Oracle,
    asked: Fitting<'a>,
    best: Candidate,
    arena: usize,
    measured: usize,
}

impl Search<'_> {
    fn is_done(&self) -> bool {
        self.asked.budget.is_some_and(|budget| self.arena <= budget)
    }

    fn may(&self, edit: Move) -> bool {
        self.asked.options.moves.contains(&edit)
    }

    fn run(&mut self, start: &Measured) -> Checked<()> {
        if self.is_done() || start.plan.graph.has_pieces() {
            return Ok(());
        }
        let (options, base) = (self.asked.options, Base::of(self.oracle, start, Vec::new())?);
        let allowance = Allowance {
            flops: base.flops() * options.extra_flops as f64 / 100.0,
            time: base.time() * options.extra_time as f64 / 100.0,
        };
        if let Some(budget) = self.asked.budget {
            self.meet_cheaply(&base, budget, Allowance { time: f64::INFINITY, ..allowance })?;
        }
        self.split(&base, allowance)?;
        if self.is_done() {
            return Ok(());
        }
        let spare = Allowance {
            time: self.asked.budget.map_or(allowance.time, |_| f64::INFINITY),
            ..allowance
        };
        let reliefs = self.reliefs(&base, self.arena, spare)?;
        for relief in
            reliefs.into_iter().chain(self.checkpoints(&base, self.arena, OF_ARENA, spare))
        {
            if self.is_done() {
                break;
            }
            let (graph, notes) = relief.apply(self.oracle, &base)?;
            let measured = self.measure(&graph, &notes)?;
            let relieved = Base::of(self.oracle, &measured, notes)?;
            self.split(&relieved, relief.leaves(allowance, &base, &relieved))?;
        }
        Ok(())
    }

    /// The reliefs that matter to an arena of this size.
    fn reliefs(&self, base: &Base, arena: usize, allowance: Allowance) -> Checked<Vec<Relief>> {
        let mut reliefs = Vec::new();
        if self.may(Move::Recompute) {
            reliefs.extend(
                recompute::batches(base, arena, allowance.flops).into_iter().map(Relief::Recompute),
            );
        }
        if self.may(Move::Offload) {
            let used = RemoteUse::of(self.oracle, &base.plan)?.bytes;
            let room =
                self.asked.remote_memory.map_or(usize::MAX, |limit| limit.saturating_sub(used));
            reliefs.extend(
                spill::batches(base, arena * 3 / 4, allowance.time, room)
                    .into_iter()
                    .map(Relief::Spill),
            );
        }
        Ok(reliefs)
    }

    /// The checkpoints that aim at these parts of an arena.
    fn checkpoints(
        &self,
        base: &Base,
        arena: usize,
        parts: [f64; 3],
        allowance: Allowance,
    ) -> Vec<Relief> {
        let targets = parts.map(|part| (arena as f64 * part) as usize);
        let choices = self
            .may(Move::Recompute)
            .then(|| checkpoint::choices(base, arena, &targets, allowance.flops));
        choices.into_iter().flatten().map(Relief::Recompute).collect()
    }

    /// Aims at the budget with the relief that costs least together with the splits that it still
    /// needs, if any costs less than splits alone.
    fn meet_cheaply(&mut self, base: &Base, budget: usize, allowance: Allowance) -> Checked<()> {
        let cost_of_splits = |base: &Base, allowance: Allowance| {
            let cheapest = Menu::of(self.oracle, base, &self.asked).cheapest(
                budget,
                Sliding::Assumed,
                allowance,
            );
            cheapest.map_or(f64::INFINITY, |(_, cost)| cost)
        };
        let mut reliefs = if self.may(Move::Offload) {
            self.reliefs(base, budget, allowance)?
        } else {
            Vec::new()
        };
        reliefs.extend(self.checkpoints(base, budget, OF_BUDGET, allowance));
        if reliefs.is_empty() {
            return Ok(());
        }
        let (mut least, mut best) = (cost_of_splits(base, allowance), None);
        for relief in reliefs {
            let own = relief.price().time + ARITHMETIC_WEIGHT * relief.price().flops;
            if own >= least {
                continue;
            }
            let (graph, notes) = relief.apply(self.oracle, base)?;
            let relieved = Base::of(self.oracle, &(self.asked.measure)(&graph)?, notes)?;
            let left = relief.leaves(allowance, base, &relieved);
            let cost = own + cost_of_splits(&relieved, left);
            if cost < least {
                (least, best) = (cost, Some((relieved, left)));
            }
        }
        best.map_or(Ok(()), |(base, left)| {
            self.meet(&base, &Menu::of(self.oracle, &base, &self.asked), budget, left)
        })
    }

    /// Tries the sets of splits that the estimates favour.
    fn split(&mut self, base: &Base, allowance: Allowance) -> Checked<()> {
        if self.is_done() || !self.may(Move::Split) {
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
    /// A miss is not kept. So the least arena that a refusal reports owes nothing to the budget,
    /// and can be asked for.
    fn meet(
        &mut self,
        base: &Base,
        menu: &Menu<'_>,
        budget: usize,
        allowance: Allowance,
    ) -> Checked<()> {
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
        let lowest = [Sliding::Assumed, Sliding::Doubted]
            .map(|sliding| (sliding, menu.lowest_target(sliding, allowance)));
        let targets = LOOSER.iter().flat_map(|factor| {
            lowest.map(|(sliding, lowest)| (sliding, (lowest as f64 * factor) as usize))
        });
        let mut tried = Vec::new();
        for (sliding, target) in targets.take(self.asked.options.trials) {
            // Estimates err on the high side too.
            let is_hopeful = target < self.arena + self.arena / 4 && !self.is_done();
            if let Some(splits) = menu
                .select(target, sliding, allowance)
                .filter(|splits| is_hopeful && !splits.is_empty())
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
            let (graph, notes) =
                stream::apply(self.oracle, base, &self.asked, &splits, target, buffers)?;
            let program = self.measure(&graph, &notes)?.program;
            arena = arena.min(program.arena_bytes());
            // Plain buffers can help only where the packing stands between this and a better arena.
            if self.is_done()
                || program.peak().is_none_or(|peak| peak.bytes + peak.bytes / 50 >= self.arena)
            {
                break;
            }
        }
        tried.push((splits, arena));
        Ok(arena)
    }

    /// Measures a candidate, and keeps it if it is the best so far.
    fn measure(&mut self, graph: &Graph, notes: &[Diagnostic]) -> Checked<Measured> {
        self.measured += 1;
        (self.asked.progress)(&format!(
            "fitting: measuring candidate {}; the least arena so far is {}",
            self.measured,
            Size(self.arena)
        ));
        let measured = (self.asked.measure)(graph)?;
        let arena = measured.program.arena_bytes();
        let margin = if self.best.1.is_empty() { WORTH_EDITING } else { WORTH_CHANGING };
        if (arena as f64) < self.arena as f64 * (1.0 - margin)
            || self.asked.budget.is_some_and(|budget| arena <= budget)
        {
            (self.best, self.arena) = ((graph.clone(), notes.to_vec()), arena);
        }
        Ok(measured)
    }
}
