//! Measuring candidates, and keeping the best so far.
//!
//! Planning a candidate gives its peak, which no arena is below. Only one that could win with such
//! an arena is lowered and packed. That goes for the given graph too.

use std::rc::Rc;

use tuck_ir::{Graph, Node, Size};
use tuck_ops::{Checked, Oracle};

use super::baseline::Baseline;
use super::candidates::Candidate;
use super::context::Context;
use super::problem::{Fitted, Measure, Measurement, Planning, Price};
use super::scratch::ScratchOracle;
use super::split::Buffers;

/// The fraction of the arena that a candidate must save to be preferred to the given graph.
const WORTH_EDITING: f64 = 0.05;
/// The fraction that it must save to be preferred to another candidate.
const WORTH_CHANGING: f64 = 0.005;

/// A graph, and what the caller's passes have made of it so far.
pub(super) struct Measured<M> {
    pub(super) fitted: Fitted,
    pub(super) measurement: M,
}

/// A candidate that has been planned.
pub(super) struct Planned<'a, M> {
    measured: Measured<M>,
    /// It knows the candidate's pieces, which are the same however they are stored.
    oracle: Rc<ScratchOracle<'a>>,
}

impl<M: Measurement> Planned<'_, M> {
    pub(super) fn price(&self) -> Price {
        self.measured.measurement.price()
    }

    pub(super) fn live_bytes(&self) -> impl Iterator<Item = (&Node, usize)> {
        self.measured.measurement.live_bytes()
    }

    fn pack(&mut self) -> Checked<Price> {
        self.measured.measurement.pack(&*self.oracle)
    }
}

pub(super) struct Referee<'a, M> {
    pub(super) context: &'a Context<'a>,
    pub(super) measure: Measure<'a, M>,
    /// It is packed already, unless it is the given graph.
    best: Measured<M>,
    /// The fraction of the best arena that a candidate must save.
    margin: f64,
    planned_count: usize,
}

impl<'a, M: Measurement> Referee<'a, M> {
    /// The best is the `given` graph at first.
    pub(super) fn new(
        context: &'a Context<'a>,
        measure: Measure<'a, M>,
        given: Fitted,
    ) -> Checked<Self> {
        let measurement = measure(&context.oracle, &given.graph, Planning::AsGiven)?;
        let best = Measured { fitted: given, measurement };
        Ok(Self { context, measure, best, margin: WORTH_EDITING, planned_count: 0 })
    }

    pub(super) fn into_best(self) -> Measured<M> {
        self.best
    }

    /// The best's price, as far as it is known.
    pub(super) fn best_price(&self) -> Price {
        self.best.measurement.price()
    }

    pub(super) fn best_graph(&self) -> &Graph {
        &self.best.fitted.graph
    }

    /// The most bytes that the best's plan has alive at once.
    pub(super) fn best_peak(&self) -> usize {
        self.best.measurement.live_bytes().map(|(_, bytes)| bytes).max().unwrap_or(0)
    }

    pub(super) fn best_fits(&mut self) -> Checked<bool> {
        Ok(self.best_price().fits() && self.best.measurement.pack(&self.context.oracle)?.fits())
    }

    /// The best's baseline. There is none if it has pieces, since only `fit`'s own are cut again.
    pub(super) fn baseline_of_best(&mut self) -> Checked<Option<Baseline>> {
        let oracle: &dyn Oracle = &self.context.oracle;
        let lowered = self.best.measurement.lower(oracle)?;
        if lowered.plan.graph.has_pieces() {
            return Ok(None);
        }
        Baseline::of(oracle, &lowered, self.best.fitted.notes.clone(), self.context.asked.costs)
            .map(Some)
    }

    /// The baseline that the best has if no chains are made.
    pub(super) fn unchained_baseline_of_best(&self) -> Checked<Baseline> {
        let Context { oracle, asked, .. } = self.context;
        let Fitted { graph, notes } = &self.best.fitted;
        let lowered = (self.measure)(oracle, graph, Planning::ForBaseline)?.lower(oracle)?;
        Baseline::of(oracle, &lowered, notes.clone(), asked.costs)
    }

    /// An oracle for a new candidate.
    pub(super) fn new_oracle(&self) -> Rc<ScratchOracle<'a>> {
        Rc::new(ScratchOracle::for_candidate(&self.context.oracle))
    }

    /// Writes a candidate out and plans it. `given` is the baseline of the given graph.
    pub(super) fn plan(
        &mut self,
        given: &Baseline,
        candidate: &Candidate,
        buffers: Buffers,
        oracle: Rc<ScratchOracle<'a>>,
    ) -> Checked<Planned<'a, M>> {
        let asked = &self.context.asked;
        self.planned_count += 1;
        (asked.progress)(&format!(
            "fitting: measuring candidate {}; the least arena so far is {}",
            self.planned_count,
            Size(self.best_price().arena)
        ));
        let fitted = candidate.write(&*oracle, asked, given, buffers)?;
        let measurement = (self.measure)(&*oracle, &fitted.graph, Planning::AsGiven)?;
        Ok(Planned { measured: Measured { fitted, measurement }, oracle })
    }

    /// Plans a graph that the best's decisions also describe.
    pub(super) fn plan_in_place_of_best(
        &self,
        graph: Graph,
        oracle: Rc<ScratchOracle<'a>>,
    ) -> Checked<Planned<'a, M>> {
        let measurement = (self.measure)(&*oracle, &graph, Planning::AsGiven)?;
        let fitted = Fitted { graph, notes: self.best.fitted.notes.clone() };
        Ok(Planned { measured: Measured { fitted, measurement }, oracle })
    }

    /// Makes a candidate the best if it fits, and says whether it does.
    pub(super) fn keep_if_it_fits(&mut self, mut planned: Planned<'a, M>) -> Checked<bool> {
        let fits = planned.price().fits() && planned.pack()?.fits();
        if fits {
            self.keep(planned);
        }
        Ok(fits)
    }

    /// Packs a candidate, and makes it the best if it is clearly better. It gives its arena.
    pub(super) fn keep_if_better(&mut self, mut planned: Planned<'a, M>) -> Checked<usize> {
        let price = planned.pack()?;
        if self.would_win(price)? {
            self.keep(planned);
        }
        Ok(price.arena)
    }

    fn keep(&mut self, planned: Planned<'a, M>) {
        self.best = planned.measured;
        self.margin = WORTH_CHANGING;
    }

    /// Whether a candidate of this price would be clearly better than the best.
    pub(super) fn would_win(&mut self, price: Price) -> Checked<bool> {
        let share = 1.0 - self.margin;
        let beats = |best: Price| {
            price < Price { arena: (best.arena as f64 * share).ceil() as usize, ..best }
        };
        // Packing can only make the best's price worse, so it is put off while that can't matter.
        Ok(beats(self.best_price()) || beats(self.best.measurement.pack(&self.context.oracle)?))
    }
}
