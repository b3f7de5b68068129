//! Taking one of `fit`'s candidates through its measuring passes, no further than `fit` needs.

use std::sync::Arc;

use tuck_config::{Engine, Pass, Target};
use tuck_ir::{Diagnostic, Graph, Name, Node, Plan, Value};
use tuck_lower::Lowered;
use tuck_ops::{Checked, Oracle};
use tuck_passes::{LoweredCandidate, Measurement, Price, Room};
use tuck_plan::Footprint;
use tuck_program::{Program, RemoteUse};
use tuck_segment::History;

use super::{PassOutput, PassRunner, Rehearsal, Settings, lower};
use crate::budget::tiles_hold;
use crate::derived::DerivedPieces;
use crate::ir::Ir;
use crate::memories::{callers_bytes, total_capacity};
use crate::segments::{ScratchAnswers, ScratchMemo};

/// All the limits that a program must be within, in bytes.
#[derive(Clone, Copy)]
struct Capacity {
    budget: Option<usize>,
    remote_memory: Option<usize>,
    tile_memory: Option<usize>,
    tile_count: usize,
}

impl Capacity {
    fn of(settings: &dyn Settings) -> Checked<Self> {
        let target = settings.target()?;
        Ok(Self {
            budget: settings.budget()?,
            remote_memory: target.remote_memory.map(|size| size.bytes()),
            tile_memory: target.tile_memory.map(|size| size.bytes()),
            tile_count: target.tile_count(),
        })
    }

    /// The best price that a plan's program could have. No arena is below the plan's peak.
    fn price_plan(
        self,
        oracle: &dyn Oracle,
        plan: &Plan,
        peak: usize,
        target: &Target,
    ) -> Checked<Price> {
        let peak = peak.saturating_sub(callers_bytes(&plan.graph, target));
        if tuck_lower::check_kernels_fit(oracle, plan, target).is_err() {
            return Ok(Price { room: Room::Unlowerable, arena: peak });
        }
        let has_rows = plan.graph.inputs().any(|(input, _)| plan.is_received(input));
        if has_rows && tuck_program::receipts(oracle, plan).is_err() {
            return Ok(Price { room: Room::Unlowerable, arena: peak });
        }
        if let Some(limit) = self.remote_memory
            && RemoteUse::of(oracle, plan)?.bytes > limit
        {
            return Ok(Price { room: Room::Unlowerable, arena: peak });
        }
        let even_share = peak.div_ceil(self.tile_count);
        let fits_tiles = self.tile_memory.is_none_or(|limit| even_share <= limit);
        Ok(self.price(peak, fits_tiles && peak <= total_capacity(target)))
    }

    /// The price of a packed program. Lowering has seen to it that remote memory is large enough.
    fn price_program(self, oracle: &dyn Oracle, program: &Program) -> Checked<Price> {
        let fits_tiles = match self.tile_memory {
            Some(limit) => tiles_hold(oracle, program, limit)?,
            None => true,
        };
        Ok(self.price(program.arena_bytes(), fits_tiles && program.overfull_memory().is_none()))
    }

    fn price(self, arena: usize, fits_tiles: bool) -> Price {
        let fits = fits_tiles && self.budget.is_none_or(|budget| arena <= budget);
        Price { room: if fits { Room::Fits } else { Room::Overflows }, arena }
    }
}

/// A baseline's plan gets the effort of a candidate's, divided by this.
const BASELINE_EFFORT_DIVISOR: u64 = 20;

/// A pass as it runs for [`tuck_passes::Planning::ForBaseline`].
pub(super) fn for_baseline(pass: &Pass) -> Pass {
    let mut pass = pass.clone();
    match &mut pass.engine {
        Engine::Inplace { options, .. } => {
            options.chains = false;
            options.effort = options.effort.div_ceil(BASELINE_EFFORT_DIVISOR);
        }
        Engine::Schedule { options, .. } => {
            options.effort = options.effort.div_ceil(BASELINE_EFFORT_DIVISOR);
        }
        _ => {}
    }
    pass
}

/// What the measurements of one search share.
pub(super) struct Measurer<'a> {
    settings: &'a dyn Settings,
    passes: &'a [Pass],
    capacity: Capacity,
    answers: ScratchAnswers,
    /// Each candidate is taken for an edit of the one before it.
    history: History<Name>,
}

impl<'a> Measurer<'a> {
    pub(super) fn new(settings: &'a dyn Settings, passes: &'a [Pass]) -> Checked<Self> {
        let capacity = Capacity::of(settings)?;
        Ok(Self {
            settings,
            passes,
            capacity,
            answers: ScratchAnswers::new(),
            history: History::default(),
        })
    }

    /// Takes a candidate through the passes that come before lowering.
    pub(super) fn start(&self, oracle: &dyn Oracle, graph: &Graph) -> Checked<CandidateRun<'_>> {
        let mut outputs = Vec::new();
        let mut ir = Ir::from(graph.clone());
        for pass in self.passes.iter().take_while(|pass| !matches!(pass.engine, Engine::Lower(_))) {
            let output = self.run(oracle, pass, &ir)?;
            ir = output.ir.clone();
            outputs.push(output);
        }
        let plan = ir.planned(oracle)?;
        let kept = self.settings.kept_inputs(&plan.graph)?;
        let order: Vec<Value> = plan.graph.values().collect();
        let live = Footprint::of(&plan, &kept).profile(&order);
        let peak = live.iter().copied().max().unwrap_or(0);
        let price = self.capacity.price_plan(oracle, &plan, peak, &self.settings.target()?)?;
        Ok(CandidateRun {
            measurer: self,
            outputs,
            plan,
            live,
            lowered: None,
            pieces: DerivedPieces::default(),
            price,
            is_packed: false,
        })
    }

    /// Runs one pass, and leaves no trace of it in the database.
    fn run(&self, oracle: &dyn Oracle, pass: &Pass, ir: &Ir) -> Checked<PassOutput> {
        let segments = &ScratchMemo { oracle, answers: &self.answers };
        self.history.run_stage(pass.name.clone(), |recall| {
            let mut runner =
                PassRunner { oracle, segments, ..PassRunner::new(self.settings, recall) };
            let ir = runner.run(pass, ir)?;
            Ok(PassOutput::new(ir, runner.notes))
        })
    }
}

/// A candidate, and what the first few measuring passes have made of it.
pub(super) struct CandidateRun<'a> {
    measurer: &'a Measurer<'a>,
    /// For each of the passes that have run.
    outputs: Vec<PassOutput>,
    plan: Arc<Plan>,
    /// The bytes that are alive at each node of the plan.
    live: Vec<usize>,
    lowered: Option<LoweredCandidate>,
    /// The meanings of its pieces, once it is packed.
    pub(super) pieces: DerivedPieces,
    /// It is the program's once that is packed, and until then the plan's.
    price: Price,
    is_packed: bool,
}

impl<'a> CandidateRun<'a> {
    fn passes_left(&self) -> &'a [Pass] {
        &self.measurer.passes[self.outputs.len()..]
    }

    /// The first pass that has run, which leads on to the others.
    pub(super) fn into_rehearsal(self) -> Option<Arc<Rehearsal>> {
        let mut next = None;
        for (pass, output) in self.measurer.passes.iter().zip(self.outputs).rev() {
            let output = PassOutput { next, ..output };
            next = Some(Arc::new(Rehearsal { pass: pass.clone(), output }));
        }
        next
    }
}

impl Measurement for CandidateRun<'_> {
    fn price(&self) -> Price {
        self.price
    }

    fn live_bytes(&self) -> impl Iterator<Item = (&Node, usize)> {
        self.plan.graph.nodes.iter().zip(self.live.iter().copied())
    }

    fn lower(&mut self, oracle: &dyn Oracle) -> Checked<LoweredCandidate> {
        if let Some(lowered) = &self.lowered {
            return Ok(lowered.clone());
        }
        let next_engine = self.passes_left().first().map(|pass| &pass.engine);
        let Some(Engine::Lower(options)) = next_engine else {
            return Err(Diagnostic::bug("the passes that measure a candidate never lower it"));
        };
        let Lowered { program, moved, notes } =
            lower(self.measurer.settings, oracle, self.plan.clone(), options)?;
        let program = Arc::new(program);
        self.outputs.push(PassOutput::new(Ir::Program(program.clone()), notes));
        let lowered = LoweredCandidate { plan: self.plan.clone(), program, moved };
        Ok(self.lowered.insert(lowered).clone())
    }

    fn pack(&mut self, oracle: &dyn Oracle) -> Checked<Price> {
        if self.is_packed {
            return Ok(self.price);
        }
        let mut ir = Ir::Program(self.lower(oracle)?.program);
        for pass in self.passes_left() {
            let output = self.measurer.run(oracle, pass, &ir)?;
            ir = output.ir.clone();
            self.outputs.push(output);
        }
        self.price = self.measurer.capacity.price_program(oracle, &*ir.lowered(oracle)?)?;
        self.pieces = DerivedPieces::new(oracle.meanings(ir.graph())?);
        self.is_packed = true;
        Ok(self.price)
    }
}
