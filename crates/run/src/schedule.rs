//! A program's steps, prepared for the sizes of the next run.
//!
//! A decoder has other sizes for every token, so a change must cost little. Steps that do the same
//! work on other places form a **group**, as the like steps of each layer do. A change prepares only
//! the groups that depend on a changed dimension, and works out what each group's op means just
//! once. The new steps replace the old, so memory stays the same however many sizes are met.

use std::collections::HashMap;
use std::sync::Arc;

use tuck_ir::{Dimension, Graph, Op, Sizes, Type, Value};
use tuck_ops::{Checked, Library, Meaning, Oracle, Uncached};
use tuck_program::Program;

use crate::placed::PlacedStep;
use crate::ports::Memories;
use crate::profile::{StepProfile, StepWork};
use crate::step::{PreparedStep, StepRunner};

pub(crate) struct Schedule {
    /// In the order that they run.
    pub(crate) steps: Vec<PreparedStep>,
    /// The profile of each step. It is empty unless one was asked for.
    pub(crate) profile: Vec<StepProfile>,
    /// The steps that depend on the sizes.
    groups: Vec<BoundedGroup>,
    /// The ops, which only such steps still need.
    library: Option<Library>,
}

/// What the steps of a group have in common. Pieces of different values have different ops, but
/// are often computed alike.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    op: Op,
    operands: Vec<Type>,
    body: Option<Graph>,
}

struct BoundedGroup {
    meaning: Arc<Meaning>,
    dimensions: Vec<Dimension>,
    /// The size of each of those that the steps are prepared for. There are none if that failed.
    prepared_for: Option<Vec<usize>>,
    members: Vec<GroupMember>,
}

struct GroupMember {
    /// Its position among the steps.
    position: usize,
    placed: PlacedStep,
}

impl Schedule {
    /// Prepares the steps that compute these values, at the bound.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        program: &Program,
        values: &[Value],
        memories: Memories<'_>,
        runner: &StepRunner,
        is_profiled: bool,
    ) -> Checked<Self> {
        let mut profile = Vec::new();
        let mut groups = Vec::new();
        let mut group_positions = HashMap::new();
        let mut steps = Vec::with_capacity(values.len());
        for (position, &value) in values.iter().enumerate() {
            let meaning = oracle.meaning(&program.plan.graph, value)?;
            let placed = PlacedStep::new(program, memories, value, &meaning)?;
            if is_profiled {
                let name = program.plan.graph[value].name.clone();
                let work = StepWork::of(&meaning, &placed.variant);
                profile.push(StepProfile { name, work, times: Vec::new() });
            }
            if !meaning.is_bounded() {
                steps.push(placed.prepare(oracle, runner, meaning)?);
                continue;
            }
            let group = *group_positions.entry(GroupKey::of(&meaning)).or_insert_with(|| {
                groups.push(BoundedGroup::new(meaning));
                groups.len() - 1
            });
            groups[group].members.push(GroupMember { position, placed });
            steps.push(PreparedStep::pending());
        }
        let library = (!groups.is_empty()).then(|| oracle.library().clone());
        let mut schedule = Self { steps, profile, groups, library };
        schedule.prepare_for(&Sizes::default(), runner)?;
        Ok(schedule)
    }

    /// Makes the steps those of a run of these sizes. After an error, none may be run.
    pub(crate) fn prepare_for(&mut self, sizes: &Sizes, runner: &StepRunner) -> Checked<()> {
        let Some(library) = &self.library else { return Ok(()) };
        let oracle = Uncached(library);
        for group in &mut self.groups {
            let wanted = Some(group.dimensions.iter().map(|it| sizes.of(it)).collect());
            if group.prepared_for == wanted {
                continue;
            }
            group.prepared_for = None;
            let meaning = Arc::new(group.meaning.at(&oracle, sizes)?);
            for GroupMember { position, placed } in &group.members {
                self.steps[*position] = placed.prepare(&oracle, runner, meaning.clone())?;
                if let Some(profile) = self.profile.get_mut(*position) {
                    profile.work = StepWork::of(&meaning, &placed.variant);
                }
            }
            group.prepared_for = wanted;
        }
        Ok(())
    }
}

impl GroupKey {
    fn of(meaning: &Meaning) -> Self {
        Self {
            op: meaning.local_op().clone(),
            operands: meaning.operands.clone(),
            body: meaning.body().cloned(),
        }
    }
}

impl BoundedGroup {
    fn new(meaning: Arc<Meaning>) -> Self {
        let dimensions = Vec::from_iter(meaning.dimensions());
        Self { meaning, dimensions, prepared_for: None, members: Vec::new() }
    }
}
