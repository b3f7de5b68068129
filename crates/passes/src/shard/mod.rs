//! Replicated tensor sharding: each replica holds a shard of every large weight, and gathers the
//! whole for each use.

mod choose;

use tuck_config::options;
use tuck_ir::{
    Attr, Diagnostic, Graph, Node, Op, Operands, Origin, Plan, Provenance, StorageKind, Value,
    Variant,
};
use tuck_ops::primitive::{Operator, ReduceScatter};
use tuck_ops::{Builder, Checked, Grouping, Oracle, Primitive, prune};

use self::choose::{Choice, Form};

/// The graph with its large weights sharded, and the decisions made.
pub fn shard(
    oracle: &dyn Oracle,
    graph: &Graph,
    options: &options::Shard,
) -> Checked<(Graph, Vec<Diagnostic>)> {
    let (replicas, stride) = (oracle.library().replicas(), options.stride);
    let grouping =
        Grouping { stride, size: options.size.unwrap_or((replicas / stride.max(1)).max(1)) };
    grouping.check(replicas).map_err(|error| Diagnostic {
        message: format!("weights can't be sharded: {}", error.message),
        ..error
    })?;
    if grouping.size == 1 {
        return Ok((
            graph.clone(),
            vec![Diagnostic::note("sharding", "a group has one replica, so nothing is sharded")],
        ));
    }
    let plan = tuck_plan::plain(oracle, graph)?;
    let Choice { forms, notes } = choose::choose(oracle, &plan, grouping, options.least.0)?;
    let (builder, none) = (Builder::rebuilding(oracle, &plan.graph), vec![None; forms.len()]);
    let writer =
        Writer { plan: &plan, forms, grouping, builder, wholes: none.clone(), shards: none };
    Ok((prune(oracle, &writer.write()?).graph, notes))
}

struct Writer<'a> {
    plan: &'a Plan,
    forms: Vec<Form>,
    grouping: Grouping,
    builder: Builder<'a>,
    /// Each value in the new graph, if it is there whole.
    wholes: Vec<Option<Value>>,
    /// Each value's shard, once it has one.
    shards: Vec<Option<Value>>,
}

impl Writer<'_> {
    fn write(mut self) -> Checked<Graph> {
        let (plan, graph) = (self.plan, &self.plan.graph);
        for (value, node) in graph.iter() {
            let at = value.index();
            match self.forms[at] {
                Form::Whole | Form::Divided
                    if plan.kind(value) != StorageKind::Arena && !plan.does_work(value) =>
                {
                    // A view of a weight that is only a shard is taken again by each of its
                    // readers.
                    let operands: Option<Operands> =
                        node.operands.iter().map(|read| self.wholes[*read]).collect();
                    self.wholes[at] = operands.map(|operands| self.builder.copy(node, &operands));
                }
                Form::Whole | Form::Divided => {
                    let operands = self.operands(value)?;
                    self.wholes[at] = Some(self.builder.copy(node, &operands));
                }
                Form::Stored => {
                    let ty = node.ty.sharded(self.grouping.size);
                    self.shards[at] = Some(self.builder.copy(&Node { ty, ..node.clone() }, &[]));
                }
                Form::Scattered(operator) => {
                    let (op, whole) = (self.scatter(operator), self.whole(node.operands[0])?);
                    self.shards[at] = Some(self.in_place_of(node, &op, &[whole])?);
                }
                Form::Parallel => {
                    let read = |&read: &Value| {
                        if graph[read].ty.shape == node.ty.shape {
                            self.shard(read)
                        } else {
                            self.whole(read)
                        }
                    };
                    let operands = node.operands.iter().map(read).collect::<Checked<Operands>>()?;
                    self.shards[at] = Some(self.in_place_of(node, &node.op, &operands)?);
                }
            }
        }
        let (mut outputs, mut is_stored) = (Vec::new(), vec![false; graph.outputs.len()]);
        graph
            .updates()
            .into_iter()
            .for_each(|(at, weight)| is_stored[at] = self.forms[weight] == Form::Stored);
        for (output, is_stored) in graph.outputs.iter().zip(is_stored) {
            outputs.push(output.moved_to(if is_stored {
                self.shard(output.value)?
            } else {
                self.whole(output.value)?
            }));
        }
        Ok(Graph { outputs, ..self.builder.finish([]) })
    }

    /// A step's operands, whole. The results of one call share theirs, so that it remains one call.
    fn operands(&mut self, step: Value) -> Checked<Operands> {
        let (graph, own) = (&self.plan.graph, &self.plan.graph[step].operands);
        if graph[step].op.invocation().is_some_and(|call| call.result > 0)
            && let Some(before) = step
                .index()
                .checked_sub(1)
                .filter(|&before| graph.nodes.raw[before].operands == *own)
            && let Some(copy) = self.wholes[before]
        {
            return Ok(self.builder[copy].operands.clone());
        }
        let mut operands = Operands::new();
        for (position, &operand) in own.iter().enumerate() {
            let earlier =
                own[..position].iter().position(|&other| other == operand).map(|at| operands[at]);
            operands.push(earlier.map_or_else(|| self.whole(operand), Ok)?);
        }
        Ok(operands)
    }

    /// A value for one reader. What is sharded is gathered anew, so that it is not kept from one
    /// reader to the next.
    fn whole(&mut self, value: Value) -> Checked<Value> {
        let (plan, graph) = (self.plan, &self.plan.graph);
        let viewed =
            |&view: &Value| (plan[view].variant == Variant::View).then(|| graph[view].operands[0]);
        let mut views: Vec<_> = std::iter::successors(Some(value), viewed).collect();
        let source = views.pop().unwrap_or(value);
        if self.forms[source] == Form::Whole {
            return self.wholes[value]
                .ok_or_else(|| Diagnostic::bug("a value is read before it is made"));
        }
        let Grouping { stride, size } = self.grouping;
        let gather = Op::named(
            "replicated_all_gather",
            [("stride", Attr::from(stride)), ("size", size.into())],
        );
        let shard = self.shard(source)?;
        let gathered = self.add(&graph[source], "gathered", &gather, shard)?;
        views.into_iter().rev().try_fold(gathered, |whole, view| {
            self.add(&graph[view], "gathered", &graph[view].op, whole)
        })
    }

    /// A value's shard. Where all the replicas have the whole, each takes its own part.
    fn shard(&mut self, value: Value) -> Checked<Value> {
        if let Some(shard) = self.shards[value] {
            return Ok(shard);
        }
        let whole = self.wholes[value].map_or_else(|| self.whole(value), Ok)?;
        let (plan, op) = (self.plan, self.scatter(Operator::Local));
        let shard = self.add(&plan.graph[value], "shard", &op, whole)?;
        Ok(*self.shards[value].insert(shard))
    }

    fn scatter(&self, op: Operator) -> Op {
        let Grouping { stride, size } = self.grouping;
        Primitive::ReduceScatter(ReduceScatter { op, stride, size, sharded: true, slots: 0 }).op()
    }

    /// Adds a node that is named after the one that it serves.
    fn add(&mut self, served: &Node, suffix: &str, op: &Op, operand: Value) -> Checked<Value> {
        let name = self.builder.names().fresh(&format!("{}.{suffix}", served.name).into());
        let origin = Origin {
            by: Some(Provenance::Shard),
            placement: served.origin.placement,
            ..Origin::default()
        };
        self.builder.define(&name, origin, |builder| builder.add(op, &[operand]))
    }

    fn in_place_of(&mut self, node: &Node, op: &Op, operands: &[Value]) -> Checked<Value> {
        self.builder.define(&node.name, node.origin.clone(), |builder| builder.add(op, operands))
    }
}
