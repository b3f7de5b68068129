//! Writing updates into their weights.
//!
//! An update is computed straight into its weight if every other reader of the old value can run
//! first. Otherwise it is computed in the arena, and copied to the weight after the last of them.
//! Nothing reads that copy, so it can wait. One that is a join is written piece by piece, and each
//! piece waits only for the readers of its own elements.
//!
//! A weight that is fetched, or whose update is a spill, lies in remote memory, and so only spills
//! write it.

use std::sync::Arc;

use tuck_ir::{
    Diagnostic, Graph, Node, Op, OpKind, Operands, Plan, Provenance, Storage, StorageKind, Value,
    ValueMap, Variant, View,
};
use tuck_ops::{Checked, Meaning, Oracle, taken_names};

use crate::alias::may_overlap;
use crate::order::Order;

/// For each value, whether it starts in the arena: an output does, and what an earlier plan chose
/// to copy from there.
pub(crate) fn in_arena(graph: &Graph) -> ValueMap<bool> {
    let mut in_arena = graph.returned();
    let updates = graph
        .outputs
        .iter()
        .filter(|output| output.into.is_some())
        .map(|output| &graph[output.value]);
    let copies = updates.filter(|node| node.origin.by == Some(Provenance::Update));
    copies.flat_map(|copy| &copy.operands).for_each(|source| in_arena[*source] = true);
    in_arena
}

/// The plan with each update in its weight, from one that computes them all in the arena, or spills
/// them from there.
pub(crate) fn store(
    oracle: &dyn Oracle,
    plan: Plan,
    meanings: &ValueMap<Arc<Meaning>>,
) -> Checked<Plan> {
    let updates = plan.graph.updates();
    if updates.is_empty() {
        return Ok(plan);
    }
    let mut returns = vec![0; meanings.len()];
    plan.graph.outputs.iter().for_each(|output| returns[output.value] += 1);
    let (reads, users, order) = (reads(&plan), plan.graph.users(), Order::new(&plan, true));
    let (mut writer, mut copies) =
        (Writer { plan, meanings, reads, users, returns, order }, Vec::new());
    for (position, weight) in updates {
        let value = writer.plan.graph.outputs[position].value;
        let is_spilled = writer.plan.kind(value) == StorageKind::Remote;
        let is_remote = writer.is_remote(weight, is_spilled)?;
        if is_spilled != is_remote || !writer.write(value, weight) {
            if is_spilled {
                return Err(unstorable(&writer.plan.graph[value], &writer.plan.graph[weight]));
            }
            copies.push((position, weight, if is_remote { "spill" } else { "identity" }));
        }
    }
    let Writer { mut plan, reads, order, .. } = writer;
    let (mut order, mut names) = (order.into_sequence(), taken_names(&plan.graph));
    for (position, weight, op) in copies {
        let (value, copy) = (plan.graph.outputs[position].value, Value::at(order.len()));
        let Node { name, ty, .. } = &plan.graph[value];
        let op = oracle.shape(&Op::named(op, []), std::slice::from_ref(ty))?.op.clone();
        let mut after: Operands =
            reads[weight].iter().map(|read| read.0).filter(|&by| by != value).collect();
        after.dedup();
        plan.storage.push(Storage { after, ..Storage::own(weight, &ty.shape) });
        let mut origin = plan.graph[value].stood_for_by(Provenance::Update);
        origin.placement = plan.graph[weight].origin.placement;
        let node = Node {
            name: names.fresh(name),
            op,
            operands: [value][..].into(),
            ty: ty.clone(),
            origin,
        };
        plan.graph.nodes.push(node);
        plan.graph.outputs[position].value = copy;
        order.push(copy);
    }
    Ok(plan.reordered(&order).plan)
}

fn unstorable(Node { name, .. }: &Node, weight: &Node) -> Diagnostic {
    Diagnostic::error(
        "update",
        format!("`{name}` can't be stored over `{}`, since it has another use", weight.name),
    )
    .at_value(name, "this update")
    .help("give the update a `spill` of its own, which nothing reads")
}

/// For each weight, the steps that read its old value, each with the position of that operand.
fn reads(plan: &Plan) -> Vec<Vec<(Value, usize)>> {
    let mut reads = vec![Vec::new(); plan.storage.len()];
    for (step, node) in plan.graph.iter().filter(|&(value, _)| plan.does_work(value)) {
        for (position, &operand) in node
            .operands
            .iter()
            .enumerate()
            .filter(|(_, read)| plan.kind(**read) == StorageKind::Weights)
        {
            reads[plan[operand].buffer].push((step, position));
        }
    }
    reads
}

struct Writer<'a> {
    plan: Plan,
    meanings: &'a ValueMap<Arc<Meaning>>,
    reads: Vec<Vec<(Value, usize)>>,
    users: ValueMap<Operands>,
    /// How many outputs each value is.
    returns: Vec<usize>,
    order: Order,
}

impl Writer<'_> {
    /// Whether an updated weight lies in remote memory. It can't lie both there and outside it.
    fn is_remote(&self, weight: Value, is_spilled: bool) -> Checked<bool> {
        let (fetches, others): (Vec<_>, Vec<_>) = (self.reads[weight].iter())
            .filter(|(step, position)| self.meanings[*step].reads(*position))
            .partition(|(step, position)| self.meanings[*step].fetches(*position));
        let is_remote = is_spilled || !fetches.is_empty();
        let Some(&(reader, _)) = others.first().copied().filter(|_| is_remote) else {
            return Ok(is_remote);
        };
        let (reader, weight) = (&self.plan.graph[reader].name, &self.plan.graph[weight].name);
        let message = format!(
            "`{weight}` is updated in remote memory, but `{reader}` reads it without fetching it"
        );
        Err(Diagnostic::error("update", message).at_value(reader, "the read").help(format!(
            "read `fetch({weight})` here, or neither fetch `{weight}` nor spill its update"
        )))
    }

    /// Moves an update into its weight, unless that would lose some of the old value that is still
    /// to be read.
    fn write(&mut self, value: Value, weight: Value) -> bool {
        let pieces = self.pieces(value, weight);
        let parts = pieces.clone().unwrap_or_else(|| vec![(value, self.plan[weight].view.clone())]);
        let is_unread = || {
            self.users[value].is_empty()
                && parts.iter().all(|(part, _)| self.users[*part].iter().all(|&user| user == value))
        };
        if self.returns[value] != 1 || self.plan.kind(value) == StorageKind::Remote && !is_unread()
        {
            return false;
        }
        let placed =
            parts.into_iter().map(|(part, view)| Some((part, self.storage(part, weight, view)?)));
        let Some(placed) = placed.collect::<Option<Vec<_>>>() else { return false };
        placed.into_iter().for_each(|(part, storage)| self.plan.storage[part] = storage);
        if let Some(pieces) = pieces {
            let (variant, view) =
                (Variant::Holds((0..pieces.len()).collect()), &self.plan.graph[value].ty.shape);
            self.plan.storage[value] = Storage { variant, ..Storage::own(weight, view) };
        }
        true
    }

    /// If an update is a join of steps that are free to write the weight, each of those with its
    /// place there.
    fn pieces(&self, value: Value, weight: Value) -> Option<Vec<(Value, View)>> {
        let (plan, meaning, operands) =
            (&self.plan, &self.meanings[value], &self.plan.graph[value].operands);
        let piece = |(position, &part): (usize, &Value)| {
            let is_own = matches!(plan.graph[part].op.kind(), OpKind::Piece(_))
                && plan.kind(part) == StorageKind::Arena;
            let is_spill = plan.kind(value) == StorageKind::Remote
                && plan[part].buffer == value
                && plan.does_work(part);
            let is_free = self.returns[part] == 0 && !operands[..position].contains(&part);
            let region = meaning.held(position).filter(|_| (is_own || is_spill) && is_free)?;
            Some((part, plan[weight].view.region(&region)))
        };
        (meaning.is_part() && !operands.is_empty())
            .then(|| operands.iter().enumerate().map(piece).collect())?
    }

    /// The storage of a step that writes this view of a weight, if all the other readers of that
    /// can run first.
    fn storage(&mut self, step: Value, weight: Value, view: View) -> Option<Storage> {
        let plan = &self.plan;
        let variant = match &self.meanings[step] {
            meaning if meaning.spills() => Variant::Fresh,
            meaning => writing(plan, meaning, step, weight, &view)?,
        };
        let clashes = |&&(reader, position): &&(Value, usize)| {
            reader != step && may_overlap(&plan[plan.graph[reader].operands[position]].view, &view)
        };
        let mut readers: Operands =
            self.reads[weight].iter().filter(clashes).map(|read| read.0).collect();
        readers.dedup();
        self.order.require_all(readers.iter().copied(), step).then(|| {
            let mut storage =
                Storage { variant, buffer: weight, view, is_remote: false, ..plan[step].clone() };
            storage.after.extend(
                readers.into_iter().filter(|reader| !plan.graph[step].operands.contains(reader)),
            );
            storage
        })
    }
}

/// The variant in which a node can write a view of a weight, if it reads none of the old value
/// after that is overwritten.
fn writing(
    plan: &Plan,
    meaning: &Meaning,
    value: Value,
    weight: Value,
    view: &View,
) -> Option<Variant> {
    let node = &plan.graph[value];
    let is_elsewhere =
        node.origin.placement.is_some_and(|own| plan.graph[weight].origin.placement != Some(own));
    if is_elsewhere
        || plan.kind(value) != StorageKind::Arena
        || node.op.invocation().is_some()
        || node.ty.elements() == 0
    {
        return None;
    }
    let mut variant = Variant::Fresh;
    for (position, &operand) in
        node.operands.iter().enumerate().filter(|(_, read)| plan[**read].buffer == weight)
    {
        let is_aligned = plan[operand].view.reshaped(&node.ty.shape).as_ref() == Some(view);
        match variant {
            _ if !meaning.overwrites(position) || !is_aligned => return None,
            Variant::Fresh => variant = Variant::Over(position),
            _ if meaning.reads_before_writing() => {}
            _ => return None,
        }
    }
    Some(variant)
}
