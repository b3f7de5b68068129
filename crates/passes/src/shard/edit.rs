//! Writing a graph out with the shards that were chosen.

use tuck_ir::{
    Attr, Diagnostic, Graph, Node, Op, Operands, Plan, Provenance, StorageKind, Value, ValueMap,
    Variant,
};
use tuck_ops::primitive::{Operator, ReduceScatter};
use tuck_ops::{Checked, Editor, Grouping, Oracle, Primitive, prune};

use super::choose::Treatment;
use crate::auxiliary::add_auxiliary;

/// The plan's graph, with each value treated as was chosen.
pub(super) fn apply(
    oracle: &dyn Oracle,
    plan: &Plan,
    grouping: Grouping,
    treatments: &ValueMap<Treatment>,
) -> Checked<Graph> {
    let graph = &plan.graph;
    let mut sharder = Sharder {
        plan,
        treatments,
        grouping,
        editor: Editor::new(oracle, graph),
        shards: graph.table(None),
    };
    for value in graph.values() {
        sharder.write(value)?;
    }

    // The update of a shard is a shard, and everything else is returned whole.
    let mut updates_shard = vec![false; graph.outputs.len()];
    for (position, weight) in graph.updates() {
        updates_shard[position] = treatments[weight] == Treatment::UpdatedShard;
    }
    let mut outputs = Vec::new();
    for (output, updates_shard) in graph.outputs.iter().zip(updates_shard) {
        let value = if updates_shard {
            sharder.shard_of(output.value)?
        } else {
            sharder.whole_of(output.value)?
        };
        outputs.push(output.moved_to(value));
    }
    Ok(prune(oracle, &sharder.editor.finish_with(outputs).graph).graph)
}

struct Sharder<'a> {
    plan: &'a Plan,
    treatments: &'a ValueMap<Treatment>,
    grouping: Grouping,
    /// It knows where each old value is, if the new graph has that whole.
    editor: Editor<'a>,
    /// Each old value's shard, once it has one.
    shards: ValueMap<Option<Value>>,
}

impl Sharder<'_> {
    fn write(&mut self, value: Value) -> Checked<()> {
        let graph = &self.plan.graph;
        let node = &graph[value];
        let shard = match self.treatments[value] {
            Treatment::Whole | Treatment::FixedShard => return self.write_whole(value),
            Treatment::UpdatedShard => {
                let ty = node.ty.sharded(self.grouping.size);
                self.editor.builder().copy(&Node { ty, ..node.clone() }, &[])
            }
            Treatment::Scattered(operator) => {
                let whole = self.whole_of(node.operands[0])?;
                self.add_instead_of(node, &self.reduce_scatter(operator), &[whole])?
            }
            Treatment::OnShards => {
                let mut operands = Operands::new();
                for &operand in &node.operands {
                    // An operand of another shape is broadcast, as a learning rate is.
                    let is_broadcast = graph[operand].ty.shape != node.ty.shape;
                    operands.push(if is_broadcast {
                        self.whole_of(operand)?
                    } else {
                        self.shard_of(operand)?
                    });
                }
                self.add_instead_of(node, &node.op, &operands)?
            }
        };
        self.shards[value] = Some(shard);
        Ok(())
    }

    fn write_whole(&mut self, value: Value) -> Checked<()> {
        let plan = self.plan;
        if plan.kind(value) == StorageKind::Arena || plan.does_work(value) {
            let operands = self.whole_operands(value)?;
            self.editor.keep_reading(value, &operands);
            return Ok(());
        }
        // This is a weight, or is derived from some. A view of one that is only a shard is left
        // out, and each of its readers takes the view again.
        let exists_whole = |&operand: &Value| self.editor.moved().get(operand).is_some();
        if plan.graph[value].operands.iter().all(exists_whole) {
            self.editor.keep(value);
        }
        Ok(())
    }

    /// A step's operands, whole. One that it reads twice is gathered once.
    fn whole_operands(&mut self, step: Value) -> Checked<Operands> {
        // The results of one call must share their operands, or it would become several calls.
        if let Some(sibling) = self.previous_result_of_call(step) {
            return Ok(self.editor.graph()[sibling].operands.clone());
        }
        let old = &self.plan.graph[step].operands;
        let mut new = Operands::new();
        for (position, &operand) in old.iter().enumerate() {
            let whole = match old[..position].iter().position(|&other| other == operand) {
                Some(earlier) => new[earlier],
                None => self.whole_of(operand)?,
            };
            new.push(whole);
        }
        Ok(new)
    }

    /// If a node is a later result of a call, the new node for the result just before it.
    fn previous_result_of_call(&self, step: Value) -> Option<Value> {
        let graph = &self.plan.graph;
        if graph[step].op.invocation()?.result == 0 {
            return None;
        }
        let previous = Value::at(step.index().checked_sub(1)?);
        if graph[previous].operands != graph[step].operands {
            return None;
        }
        self.editor.moved().get(previous)
    }

    /// All of an old value, for one reader. What is sharded is gathered anew each time, so that it
    /// is not kept from one reader to the next.
    fn whole_of(&mut self, value: Value) -> Checked<Value> {
        let plan = self.plan;
        let graph = &plan.graph;
        let mut views = Vec::new();
        let mut source = value;
        while plan[source].variant == Variant::View {
            views.push(&graph[source]);
            source = graph[source].operands[0];
        }
        if self.treatments[source] == Treatment::Whole {
            let whole = self.editor.moved().get(value);
            return whole.ok_or_else(|| Diagnostic::bug("a value is read before it is made"));
        }

        let shard = self.shard_of(source)?;
        let mut whole = self.add_for(&graph[source], "gathered", &self.all_gather(), shard)?;
        for view in views.into_iter().rev() {
            whole = self.add_for(view, "gathered", &view.op, whole)?;
        }
        Ok(whole)
    }

    /// The shard of an old value. Where every replica has all of it, each takes its own part.
    fn shard_of(&mut self, value: Value) -> Checked<Value> {
        if let Some(shard) = self.shards[value] {
            return Ok(shard);
        }
        let whole = match self.editor.moved().get(value) {
            Some(whole) => whole,
            None => self.whole_of(value)?,
        };
        let own_part = self.reduce_scatter(Operator::Local);
        let shard = self.add_for(&self.plan.graph[value], "shard", &own_part, whole)?;
        self.shards[value] = Some(shard);
        Ok(shard)
    }

    fn all_gather(&self) -> Op {
        let Grouping { stride, size } = self.grouping;
        Op::named("replicated_all_gather", [("stride", Attr::from(stride)), ("size", size.into())])
    }

    fn reduce_scatter(&self, op: Operator) -> Op {
        let Grouping { stride, size } = self.grouping;
        Primitive::ReduceScatter(ReduceScatter { op, stride, size, sharded: true, slots: 0 }).op()
    }

    /// Adds a node that is named after the one that it serves.
    fn add_for(&mut self, served: &Node, suffix: &str, op: &Op, operand: Value) -> Checked<Value> {
        add_auxiliary(self.editor.builder(), Provenance::Shard, served, suffix, op, operand)
    }

    /// Adds a node that takes over the name and the origin of an old one.
    fn add_instead_of(&mut self, old: &Node, op: &Op, operands: &[Value]) -> Checked<Value> {
        let builder = self.editor.builder();
        builder.define(&old.name, old.origin.clone(), |builder| builder.add(op, operands))
    }
}
