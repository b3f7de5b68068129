//! Scheduling a plan one segment at a time.
//!
//! No node crosses a cut, so the order of the whole is those of the segments, one after another.
//! Each segment gets the best of the quick orders, and those at the peak get a search too.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Name, Plan, Storage, Value, ValueMap};
use tuck_ops::{Checked, Oracle};
use tuck_segment::{Content, Cutter, Memo, Recall, Segment, Task, search_highest_peaks};

use super::{Scheduling, fetches, schedule};

/// Ordering the nodes of one segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ScheduleTask {
    content: Content,
    storage: Arc<ValueMap<Storage>>,
    kept: Vec<Value>,
    priorities: BTreeMap<Name, i64>,
    effort: u64,
}

/// The answer to a [`ScheduleTask`].
#[derive(Debug, PartialEq, Eq)]
pub struct ScheduledSegment {
    order: Vec<Value>,
    peak: usize,
    is_cut_short: bool,
}

impl Task for ScheduleTask {
    type Answer = ScheduledSegment;

    fn content(&self) -> &Content {
        &self.content
    }

    fn run(&self, oracle: &dyn Oracle) -> Checked<ScheduledSegment> {
        let plan = Plan { graph: self.content.graph().clone(), storage: (*self.storage).clone() };
        let asked = Scheduling {
            kept: &self.kept,
            priorities: &self.priorities,
            fetches: &fetches(oracle, &plan)?,
            effort: self.effort,
            poll: &|| oracle.poll(),
        };
        let found = schedule(&plan, asked);
        let peak = found.profile.into_iter().max().unwrap_or(0);
        Ok(ScheduledSegment { order: found.order, peak, is_cut_short: found.is_cut_short })
    }
}

/// A new order for a plan.
pub struct Reordered {
    /// Every node, in the order that they run.
    pub order: Vec<Value>,
    /// A note if the search was cut short.
    pub notes: Vec<Diagnostic>,
}

/// The order with the lowest peak that was found. `effort` is for each segment that is searched.
pub fn schedule_by_segments(
    oracle: &dyn Oracle,
    plan: &Arc<Plan>,
    kept: &[Value],
    priorities: &BTreeMap<Name, i64>,
    effort: u64,
    recall: &Recall,
    memo: Memo<'_, ScheduleTask>,
) -> Checked<Reordered> {
    let digest = recall.digest(oracle, plan.clone())?;
    let mut cutter = Cutter::new(&digest);
    cutter.keep(kept);
    // A value with a priority runs as early or as late as it can, however far that takes it.
    if !priorities.is_empty() {
        cutter.tie_all();
    }
    let segments = cutter.cut(recall);

    let mut tasks = Vec::with_capacity(segments.len());
    let mut answers = Vec::with_capacity(segments.len());
    let mut peaks = Vec::with_capacity(segments.len());
    for segment in &segments {
        // A graph of one segment is sure to be searched.
        let effort = if segments.len() == 1 { effort } else { 0 };
        let task = ScheduleTask { effort, ..quick_task(plan, segment, priorities) };
        let answer = memo(&task).map_err(|error| segment.with_real_names(error))?;
        peaks.push(segment.passing_bytes + answer.peak);
        tasks.push(task);
        answers.push(answer);
    }
    search_highest_peaks(&peaks, |index| {
        answers[index] = memo(&ScheduleTask { effort, ..tasks[index].clone() })?;
        Ok(segments[index].passing_bytes + answers[index].peak)
    })?;

    let mut notes = Vec::new();
    if answers.iter().any(|answer| answer.is_cut_short) {
        let message = "the search for an order used up its effort, so a lower peak may exist";
        notes.push(Diagnostic::cut_short(message).help("raise `schedule.effort`"));
    }
    Ok(Reordered { order: whole_order(plan, &segments, &answers), notes })
}

/// The task of scheduling a segment without a search.
fn quick_task(
    plan: &Plan,
    segment: &Segment<'_>,
    priorities: &BTreeMap<Name, i64>,
) -> ScheduleTask {
    let mut local_priorities = BTreeMap::new();
    for (name, &priority) in priorities {
        local_priorities
            .extend(segment.placeholders_for(name).into_iter().map(|name| (name, priority)));
    }
    ScheduleTask {
        content: segment.content.clone(),
        storage: Arc::new(local_storage(plan, segment)),
        kept: segment.needed_later.clone(),
        priorities: local_priorities,
        effort: 0,
    }
}

/// The storage of a segment's values, in its own numbers.
fn local_storage(plan: &Plan, segment: &Segment<'_>) -> ValueMap<Storage> {
    let local: FxHashMap<Value, Value> =
        segment.in_whole.iter_enumerated().map(|(local, &value)| (value, local)).collect();
    // A buffer whose owner lies in another segment is named after its first value in this one.
    let mut stand_ins = FxHashMap::default();

    let mut storages = ValueMap::with_capacity(segment.in_whole.len());
    for (value, &in_whole) in segment.in_whole.iter_enumerated() {
        let storage = &plan[in_whole];
        let owner = local.get(&storage.buffer).copied();
        let buffer = owner.unwrap_or_else(|| *stand_ins.entry(storage.buffer).or_insert(value));
        let mut storage = Storage { buffer, ..storage.clone() };
        if segment.graph()[value].op.is_parameter() {
            // How an earlier segment computed it is of no concern here.
            storage.variant = Default::default();
            storage.after.clear();
        }
        // The nodes of earlier segments have all run already.
        storage.after = storage.after.iter().filter_map(|it| local.get(it).copied()).collect();
        storages.push(storage);
    }
    storages
}

/// The parameters, then the order of each segment, and then any copied value that nothing reads.
fn whole_order(
    plan: &Plan,
    segments: &[Segment<'_>],
    answers: &[Arc<ScheduledSegment>],
) -> Vec<Value> {
    let graph = &plan.graph;
    let parameters = graph.values().filter(|&value| graph[value].op.is_parameter());
    let in_segments = segments
        .iter()
        .zip(answers)
        .flat_map(|(segment, answer)| answer.order.iter().map(|&value| segment.in_whole[value]));

    // Several segments may list one value, which runs where it is listed first.
    let mut is_placed = graph.table(false);
    let is_first = |&value: &Value| !std::mem::replace(&mut is_placed[value], true);
    parameters.chain(in_segments).chain(graph.values()).filter(is_first).collect()
}
