//! The buffers whose memory is not the planner's to choose.
//!
//! The target may say where inputs and outputs lie, and a `move` says where its result does. Each
//! **pins** its whole buffer. Where two pins disagree on one buffer, one of the values gets a buffer
//! of its own and a copy. So does a value that must be alone in a buffer of the caller's.

use std::sync::Arc;

use tuck_config::{PortPlaces, Target};
use tuck_ir::{
    Diagnostic, Inserter, Memory, Name, Node, OpKind, Plan, Renumbering, Storage, StorageKind,
    Value, ValueMap, Variant, View, did_you_mean,
};
use tuck_ops::{Checked, Meaning, Oracle, primitive, taken_names};

use super::{Homes, Machine};
use crate::feedback::detach_each;

/// A plan in which no two pins disagree.
pub(super) struct Pinned {
    pub(super) plan: Arc<Plan>,
    pub(super) moved: Renumbering,
    pub(super) homes: Homes,
}

/// What lies in a buffer, and what its steps ask of it.
#[derive(Clone, Default)]
struct Contents {
    /// How many values share it, and how many of those are inputs and outputs.
    values: usize,
    inputs: usize,
    outputs: usize,
    /// The bytes that its views reach.
    bytes: usize,
    is_written: bool,
    /// Whether some kernel reaches past a value's elements.
    is_padded: bool,
    alignment: usize,
}

/// Settles every pin, and adds the caller's buffers to the machine.
pub(super) fn settle(
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    target: &Target,
    machine: &mut Machine,
) -> Checked<Pinned> {
    let inputs: Vec<&Name> = plan.graph.arguments().map(|(_, node)| &node.name).collect();
    let outputs: Vec<&Name> = plan.graph.results().map(|output| &output.name).collect();
    check_ports_exist(target, &target.inputs, "input", &inputs)?;
    check_ports_exist(target, &target.outputs, "output", &outputs)?;

    let misplaced =
        misplaced_inputs(&plan, &contents(&plan, &oracle.meanings(&plan.graph)?), target);
    let detached = detach_each(plan, &misplaced);
    let mut plan = Arc::unwrap_or_clone(detached.plan);
    let meanings = oracle.meanings(&plan.graph)?;
    let contents = contents(&plan, &meanings);
    let is_elided = elide_moves(&mut plan, &meanings, &contents);

    let names = taken_names(&plan.graph);
    let inserter = Inserter::new(plan, names);
    let mut pinner = Pinner { inserter, machine, contents, homes: Homes::default() };
    pinner.pin_inputs(&target.inputs);
    pinner.pin_moves(&meanings, &is_elided);
    pinner.pin_outputs(&target.outputs, meanings.len());

    let edited = pinner.inserter.finish();
    let homes = pinner.homes.into_iter().map(|(owner, home)| (edited.moved[owner], home)).collect();
    Ok(Pinned { plan: edited.plan.into(), moved: detached.moved.then(&edited.moved), homes })
}

fn check_ports_exist(
    target: &Target,
    places: &PortPlaces,
    kind: &str,
    known: &[&Name],
) -> Checked<()> {
    let Some(unknown) = places.ports().into_iter().find(|port| !known.contains(port)) else {
        return Ok(());
    };
    let message = format!("the model has no {kind} called `{unknown}` to place");
    let error = Diagnostic::misuse("unknown-name", message).help(did_you_mean(unknown, known));
    Err(target.point_at(error, &[&format!("{kind}s"), unknown], "here"))
}

fn contents(plan: &Plan, meanings: &ValueMap<Arc<Meaning>>) -> ValueMap<Contents> {
    let mut contents = plan.graph.table(Contents::default());
    let lengths = plan.buffer_lengths();
    for (value, node) in plan.graph.iter() {
        let own = &mut contents[plan[value].buffer];
        own.values += 1;
        own.inputs += usize::from(*node.op.kind() == OpKind::Input);
        own.is_written |= plan.does_work(value);
        own.alignment = own.alignment.max(node.ty.dtype.bytes());
        contents[value].bytes = lengths[value] * node.ty.dtype.bytes();

        let meaning = &meanings[value];
        let operands = node.operands.iter().enumerate();
        let formats = operands.map(|(position, &it)| (it, meaning.operand_format(position)));
        for (tensor, format) in formats.chain([(value, meaning.result_format())]) {
            let Some(format) = format else { continue };
            let touched = &mut contents[plan[tensor].buffer];
            touched.is_padded |= format.is_padded();
            touched.alignment = touched.alignment.max(format.alignment);
        }
    }
    for output in plan.graph.results() {
        contents[plan[output.value].buffer].outputs += 1;
    }
    contents
}

/// Whether a buffer has just the bytes of an input or an output.
fn is_exactly(plan: &Plan, contents: &Contents, port: Value) -> bool {
    contents.bytes == plan.graph[port].ty.bytes() && !contents.is_padded
}

/// The inputs that can't have their places while they stay in their buffers.
fn misplaced_inputs(plan: &Plan, contents: &ValueMap<Contents>, target: &Target) -> Vec<Value> {
    let mut places = plan.graph.table(None);
    let mut misplaced = Vec::new();
    for (input, node) in plan.arena_arguments().filter(|(_, node)| node.ty.elements() > 0) {
        let Some(place) = target.inputs.of(&node.name) else { continue };
        let owner = plan[input].buffer;
        let may_stay = if target.inputs.is_callers(&node.name) {
            // The caller may reuse its buffer as soon as the run ends, so no output stays there.
            let own = &contents[owner];
            is_exactly(plan, own, input) && !own.is_written && own.outputs == 0
        } else {
            *places[owner].get_or_insert(place) == place
        };
        if !may_stay {
            misplaced.push(input);
        }
    }
    misplaced
}

/// Has each value that is only moved computed straight into its new place, if its op can write
/// there. It says which moves have become views in that way.
fn elide_moves(
    plan: &mut Plan,
    meanings: &ValueMap<Arc<Meaning>>,
    contents: &ValueMap<Contents>,
) -> ValueMap<bool> {
    let users = plan.graph.users();
    let mut is_elided = plan.graph.table(false);
    for (step, meaning) in meanings.iter_enumerated() {
        let Some(memory) = meaning.moves_to().filter(|_| !meaning.is_part()) else { continue };
        let source = plan.graph[step].operands[0];
        let producer = &meanings[source];
        let own = &contents[plan[source].buffer];
        let view = &plan[step].view;

        let is_only_moved = own.values == 1 && own.outputs == 0 && users[source].len() == 1;
        let are_plain_steps = [source, step].iter().all(|&it| {
            plan.does_work(it) && plan.kind(it) == StorageKind::Arena && plan[it].within.is_empty()
        });
        let can_write_there = producer.moves_to().is_none()
            && producer.required_memory().is_none_or(|required| required == memory)
            && *view == plan[source].view
            && !own.is_padded;
        if is_only_moved && are_plain_steps && can_write_there {
            plan.storage[source].buffer = plan[step].buffer;
            plan.storage[source].variant = Variant::Fresh;
            plan.storage[step].variant = Variant::View;
            plan.graph.nodes[step].op = primitive::copy();
            is_elided[step] = true;
        }
    }
    is_elided
}

struct Pinner<'a> {
    inserter: Inserter,
    machine: &'a mut Machine,
    contents: ValueMap<Contents>,
    homes: Homes,
}

impl Pinner<'_> {
    /// Pins a value's buffer, and says whether it lies in that memory now.
    fn pin(&mut self, value: Value, memory: usize) -> bool {
        *self.homes.entry(self.inserter.plan[value].buffer).or_insert(memory) == memory
    }

    /// The memory that a port is placed in. For the caller's buffer, that is a new one.
    fn memory_for(&mut self, place: &Name, port: String, value: Value) -> usize {
        if let Some(memory) = self.machine.find(place) {
            return memory;
        }
        // The target's places have been checked, so any other is `caller`.
        let alignment = self.contents[self.inserter.plan[value].buffer].alignment;
        let memory = Memory { name: port.into(), capacity: None, alignment, is_callers: true };
        self.machine.memories.push(memory);
        self.machine.memories.len() - 1
    }

    fn pin_inputs(&mut self, places: &PortPlaces) {
        let inputs =
            self.inserter.plan.arena_arguments().filter(|(_, node)| node.ty.elements() > 0);
        let inputs: Vec<_> = inputs.map(|(input, node)| (input, node.name.clone())).collect();
        for (input, name) in inputs {
            if let Some(place) = places.of(&name) {
                let memory = self.memory_for(place, format!("input.{name}"), input);
                self.pin(input, memory);
            }
        }
    }

    fn pin_moves(&mut self, meanings: &ValueMap<Arc<Meaning>>, is_elided: &ValueMap<bool>) {
        for (step, meaning) in meanings.iter_enumerated() {
            let Some(memory) = meaning.moves_to().and_then(|name| self.machine.find(name)) else {
                continue;
            };
            let plan = &self.inserter.plan;
            if plan.kind(step) != StorageKind::Arena || meaning.result.elements() == 0 {
                continue;
            }
            let (placed, view) = match is_elided[step] {
                true => (plan.graph[step].operands[0], plan[step].view.clone()),
                false => (step, View::dense(&meaning.result.shape)),
            };
            if !self.pin(step, memory) {
                self.compute_apart(placed, view, memory);
            }
        }
    }

    /// Has a step write to a buffer of its own in `memory`, from which it is moved to its old place.
    fn compute_apart(&mut self, step: Value, view: View, memory: usize) {
        let plan = &self.inserter.plan;
        let node = plan.graph[step].clone();
        let Storage { buffer, within, .. } = plan[step].clone();
        let home = self.homes[&buffer];
        let name = format!("{}.{}", node.name, self.machine.memories[memory].name).into();

        let apart = self.inserter.before(step, Node { name, ..node.clone() }, &within);
        self.inserter.plan.storage[apart].view = view;
        self.homes.insert(apart, memory);
        self.inserter.plan.graph.nodes[step] =
            self.machine.move_node(node.name, apart, &node.ty, home);
    }

    /// `old_count` is the number of nodes that the plan had before any was added.
    fn pin_outputs(&mut self, places: &PortPlaces, old_count: usize) {
        for (position, output) in self.inserter.plan.graph.outputs.clone().iter().enumerate() {
            let plan = &self.inserter.plan;
            let value = output.value;
            let ty = plan.graph[value].ty.clone();
            let Some(place) = places.of(&output.name) else { continue };
            if output.into.is_some() || ty.elements() == 0 {
                continue;
            }

            let own = &self.contents[plan[value].buffer];
            let is_alone = is_exactly(plan, own, value) && own.inputs == 0 && own.outputs == 1;
            let may_stay = is_alone || !places.is_callers(&output.name);
            let memory = self.memory_for(place, format!("output.{}", output.name), value);
            if may_stay && self.pin(value, memory) {
                continue;
            }
            let name = format!("{}.{place}", output.name).into();
            let copy = self.machine.move_node(name, value, &ty, memory);
            let copy = self.inserter.after(Value::at(old_count - 1), copy, &[]);
            self.homes.insert(copy, memory);
            self.inserter.plan.graph.outputs[position].value = copy;
        }
    }
}
