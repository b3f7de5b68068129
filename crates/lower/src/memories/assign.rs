//! Choosing each buffer's home.
//!
//! This is priority-based colouring, with memories for registers. The buffers take turns, and each
//! goes to the first of its choices that has room for it throughout its life. Those that kernels
//! touch go first, since each of them that is resident saves moves. Within each group the **busiest**
//! go first: those that are read and written most, for the bytes and the steps that they take.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Plan, Size, Value, ValueMap};
use tuck_program::{Buffer, Program};

use super::demand::Demand;
use super::{Assembled, Homes, Machine};

/// How often the buffers that found no room are given the first turn.
const MAX_RETRIES: usize = 3;

/// How one buffer is used.
pub(super) struct BufferUse {
    owner: Value,
    /// The first node at which it is alive.
    first: usize,
    /// Its live bytes at that node and those after it.
    live: Vec<usize>,
    /// The memories that its kernels need it in, from the one that would save the most moves.
    wanted_in: Vec<usize>,
    /// The bytes that steps read and write of it, for each byte that it keeps alive for one node.
    busyness: f64,
}

impl BufferUse {
    /// The buffers of a plan, given its program in one arena.
    pub(super) fn of_plan(assembled: &Assembled, plan: &Plan, demands: &[Demand<'_>]) -> Vec<Self> {
        let mut traffic = plan.graph.table(0.0);
        for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
            for &tensor in plan.graph[step].operands.iter().chain([&step]) {
                traffic[plan[tensor].buffer] += plan.graph[tensor].ty.bytes() as f64;
            }
        }
        let mut wanted: FxHashMap<Value, FxHashMap<usize, usize>> = FxHashMap::default();
        for demand in demands {
            for tensor in demand.whole.tensors() {
                let Some(buffer) = tensor.buffer else { continue };
                *wanted.entry(buffer).or_default().entry(demand.memory).or_default() +=
                    tensor.copy_bytes;
            }
        }

        // Assembling may add nodes, but keeps the plan's in their order.
        let Assembled { program, moved } = assembled;
        let positions: Vec<usize> = plan.graph.values().map(|it| moved[it].index()).collect();
        let mut uses = Vec::new();
        for owner in plan.graph.values().filter(|&value| plan[value].buffer == value) {
            let Some(buffer) = program.buffer_of(moved[owner]) else { continue };
            let (first, live) = live_bytes(program, &positions, buffer);
            let mut wanted_in = Vec::from_iter(wanted.remove(&owner).unwrap_or_default());
            wanted_in.sort_by_key(|&(memory, bytes)| (Reverse(bytes), memory));
            let wanted_in = wanted_in.into_iter().map(|(memory, _)| memory).collect();
            let area: f64 = live.iter().map(|&bytes| bytes as f64).sum();
            let busyness = traffic[owner] / area.max(1.0);
            uses.push(Self { owner, first, live, wanted_in, busyness });
        }
        uses.sort_by(|a, b| {
            let by_group = a.wanted_in.is_empty().cmp(&b.wanted_in.is_empty());
            by_group.then(b.busyness.total_cmp(&a.busyness))
        });
        uses
    }

    /// Each node at which it is alive, with the room that it takes there at this alignment.
    fn life(&self, alignment: usize) -> impl Iterator<Item = (Value, usize)> + '_ {
        let alive = (self.first..).zip(&self.live).filter(|&(_, &bytes)| bytes > 0);
        alive.map(move |(node, bytes)| (Value::at(node), bytes.next_multiple_of(alignment)))
    }
}

/// The first node of the plan at which a buffer is alive, and its live bytes from there on.
/// `positions` has the place of each of those nodes in the program.
fn live_bytes(program: &Program, positions: &[usize], buffer: &Buffer) -> (usize, Vec<usize>) {
    let nodes_before = |position: usize| positions.partition_point(|&it| it < position);

    let mut lives = Vec::new();
    for member in buffer.members() {
        let lifetime = program.lifetime(member);
        lives.push((nodes_before(lifetime.start)..nodes_before(lifetime.end), member.bytes.len()));
    }
    let first = lives.iter().map(|(nodes, _)| nodes.start).min().unwrap_or(0);
    let end = lives.iter().map(|(nodes, _)| nodes.end).max().unwrap_or(0);
    let mut live = vec![0; end - first];
    for (nodes, bytes) in lives {
        live[nodes.start - first..nodes.end - first].iter_mut().for_each(|it| *it += bytes);
    }
    (first, live)
}

/// A home for every buffer.
pub(super) struct Assignment {
    pub(super) homes: Homes,
    /// For each of the target's memories, the bytes of its residents that are alive at each node.
    pub(super) loads: Vec<ValueMap<usize>>,
    /// Why some buffers are not where their kernels need them.
    pub(super) notes: Vec<Diagnostic>,
    /// The buffers that are in the main memory although it has no room.
    homeless: Vec<Value>,
}

pub(super) fn assign(
    plan: &Plan,
    machine: &Machine,
    buffers: &[BufferUse],
    demands: &[Demand<'_>],
    pinned: &Homes,
) -> Assignment {
    let mut demand_at = plan.graph.table(None);
    for demand in demands {
        demand_at[demand.step] = Some(demand);
    }
    let assigner = Assigner { plan, machine, demand_at, pinned };

    let mut urgent = FxHashSet::default();
    let first = assigner.assign(buffers, &urgent);
    // Small buffers may have taken the only room that a large one could have had.
    let mut homeless = first.homeless.clone();
    for _ in 0..MAX_RETRIES {
        if homeless.is_empty() {
            break;
        }
        urgent.extend(homeless);
        let retry = assigner.assign(buffers, &urgent);
        if retry.homeless.is_empty() {
            return retry;
        }
        homeless = retry.homeless;
    }
    // No order finds room for all, so keep the one that favours the busiest.
    first
}

struct Assigner<'a> {
    plan: &'a Plan,
    machine: &'a Machine,
    demand_at: ValueMap<Option<&'a Demand<'a>>>,
    pinned: &'a Homes,
}

impl Assigner<'_> {
    /// The pinned buffers have the first turns, and the `urgent` ones the next.
    fn assign(&self, buffers: &[BufferUse], urgent: &FxHashSet<Value>) -> Assignment {
        let machine = self.machine;
        let mut assignment = Assignment {
            homes: self.pinned.clone(),
            loads: vec![self.plan.graph.table(0); machine.by_cost.len()],
            notes: Vec::new(),
            homeless: Vec::new(),
        };
        let mut turns: Vec<&BufferUse> = buffers.iter().collect();
        turns.sort_by_key(|it| (!self.pinned.contains_key(&it.owner), !urgent.contains(&it.owner)));

        for buffer in turns {
            let home = match self.pinned.get(&buffer.owner) {
                Some(&home) => home,
                None => self.choose(buffer, &mut assignment),
            };
            assignment.homes.insert(buffer.owner, home);
            // The caller's buffers have no load.
            if let Some(load) = assignment.loads.get_mut(home) {
                for (node, bytes) in buffer.life(machine.memories[home].alignment) {
                    load[node] += bytes;
                }
            }
        }
        assignment
    }

    fn choose(&self, buffer: &BufferUse, assignment: &mut Assignment) -> usize {
        let machine = self.machine;
        let mut choices = buffer.wanted_in.iter().chain(&machine.by_cost).copied();
        let found = choices.find(|&memory| self.obstacle(buffer, memory, assignment).is_none());
        if found.is_none() {
            assignment.homeless.push(buffer.owner);
        }
        let home = found.unwrap_or(machine.main);

        if let Some(&wanted) = buffer.wanted_in.first().filter(|&&wanted| wanted != home)
            && let Some(node) = self.obstacle(buffer, wanted, assignment)
        {
            let name = &self.plan.graph[buffer.owner].name;
            let message = format!(
                "`{name}` lies in `{}`, since `{}` has no room for its {} at `{}`",
                machine.memories[home].name,
                machine.memories[wanted].name,
                Size(buffer.live[node.index() - buffer.first]),
                self.plan.graph[node].name,
            );
            assignment.notes.push(Diagnostic::note("memory", message).at_value(name, "is moved"));
        }
        home
    }

    /// The first node at which a memory has no room for a buffer, if there is one.
    fn obstacle(&self, buffer: &BufferUse, memory: usize, so_far: &Assignment) -> Option<Value> {
        let described = &self.machine.memories[memory];
        // A memory of unlimited size always has room.
        described.capacity?;
        let room = self.machine.room(memory);
        let is_resident =
            |owner: Value| owner == buffer.owner || so_far.homes.get(&owner) == Some(&memory);

        let is_too_full = |&(node, bytes): &(Value, usize)| {
            let demand = self.demand_at[node].filter(|demand| demand.memory == memory);
            let reserved = demand.map_or(0, |demand| {
                let least = demand.least_room(&is_resident);
                if demand.whole.tensors().any(|tensor| tensor.buffer == Some(buffer.owner)) {
                    return least;
                }
                // A buffer that merely waits must not squeeze a kernel into slivers.
                least.max(demand.whole.room(&is_resident).min(room / 2))
            });
            (so_far.loads[memory][node] + bytes).saturating_add(reserved) > room
        };
        buffer.life(described.alignment).find(is_too_full).map(|(node, _)| node)
    }
}
