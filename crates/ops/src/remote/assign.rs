//! Assigning buffers and rows to the loads and stores that name none.
//!
//! Each such op's offset is traced back to constants. These are handles: each stands for a row of
//! its own, whatever its value. So this runs before any pass can fold them, or take two equal ones
//! for the same.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Node, Op, Scalar, Tensor, Value};

use super::{access, refusal};
use crate::primitive::Binary;
use crate::{Checked, Oracle, Primitive, map_functions};

/// A value, with the position of its graph among the functions. The main graph comes last.
type Spot = (usize, Value);

/// Accesses and the handles that reach them, which share one buffer.
#[derive(Default)]
struct Group {
    accesses: Vec<Spot>,
    handles: BTreeSet<Spot>,
}

struct Tracer<'a> {
    oracle: &'a dyn Oracle,
    graphs: Vec<&'a Graph>,
    /// For each function, its calls.
    calls: Vec<Vec<Spot>>,
    /// Each value that carries a handle, with a node that takes the handle from it.
    followed: BTreeSet<(Spot, Value)>,
}

/// The graph with a buffer for each load and store that has none, and with row numbers in their
/// offset constants.
pub fn assign_remote_buffers(oracle: &dyn Oracle, graph: Graph) -> Checked<Graph> {
    let functions = graph.functions();
    let graphs: Vec<_> = graph.with_callees().collect();
    let (mut calls, mut unassigned, mut next_id) = (vec![Vec::new(); graphs.len()], Vec::new(), 0);
    for (position, &graph) in graphs.iter().enumerate() {
        for (value, node) in graph.iter() {
            if let Some(call) = node.op.invocation() {
                let callee =
                    functions.iter().position(|function| function.name == call.function.name);
                callee.into_iter().for_each(|callee| calls[callee].push((position, value)));
            } else if oracle.library().has_effects(&node.op) {
                match access(&*oracle.meaning(graph, value)?) {
                    Some((Some(id), _)) => next_id = next_id.max(id + 1),
                    Some((None, _)) => unassigned.push((position, value)),
                    None => {}
                }
            }
        }
    }
    if unassigned.is_empty() {
        return Ok(graph);
    }
    let mut tracer = Tracer { oracle, graphs, calls, followed: BTreeSet::new() };
    let mut edits = BTreeMap::new();
    for (id, group) in (next_id..).zip(tracer.groups(&unassigned)?) {
        tracer.check(&group)?;
        tracer.assign(id, &group, &mut edits)?;
    }
    let edited = |position: usize, mut graph: Graph| {
        let own = edits.range((position, Value::at(0))..(position + 1, Value::at(0)));
        own.for_each(|((_, value), op)| graph.nodes[*value].op = Op::clone(op));
        graph
    };
    let mut position = 0;
    let relinked = map_functions(&graph, |function| {
        position += 1;
        Ok(Arc::new(function.with_graph(edited(position - 1, function.graph().clone()))))
    })?;
    Ok(edited(position, relinked.unwrap_or(graph)))
}

impl<'a> Tracer<'a> {
    fn node(&self, (graph, value): Spot) -> &'a Node {
        &self.graphs[graph][value]
    }

    /// The groups, in the order of their first accesses. An access that no handle reaches is in
    /// none.
    fn groups(&mut self, accesses: &[Spot]) -> Checked<Vec<Group>> {
        let mut groups: Vec<Group> = Vec::new();
        for &access in accesses {
            let mut group = Group { accesses: vec![access], handles: self.handles(access)? };
            for other in groups
                .extract_if(.., |other| !other.handles.is_disjoint(&group.handles))
                .collect::<Vec<_>>()
            {
                group.accesses.extend(other.accesses);
                group.handles.extend(other.handles);
            }
            group.accesses.sort();
            groups.extend((!group.handles.is_empty()).then_some(group));
        }
        groups.sort_by_key(|group| group.accesses[0]);
        Ok(groups)
    }

    /// The constants that reach an offset through calls, views, the branches of `where` and the
    /// left of `add`.
    ///
    /// There are none if anything else reaches it too, since that could be any row.
    fn handles(&mut self, access: Spot) -> Checked<BTreeSet<Spot>> {
        let (mut handles, mut seen, mut pending) =
            (BTreeSet::new(), BTreeSet::new(), vec![(access, 1)]);
        while let Some((reader, position)) = pending.pop() {
            let Some(&value) = self.node(reader).operands.get(position) else {
                return Ok(BTreeSet::new());
            };
            let spot = (reader.0, value);
            self.followed.insert((spot, reader.1));
            if !seen.insert(spot) {
                continue;
            }
            let (node, meaning) =
                (self.node(spot), self.oracle.meaning(self.graphs[spot.0], value)?);
            match meaning.primitive() {
                _ if node.op.constant().is_some()
                    && (node.ty.elements() == 1 || *node.ty.shape == [2]) =>
                {
                    handles.insert(spot);
                }
                _ if node.op.is_parameter() && !self.calls[spot.0].is_empty() => {
                    pending.extend(self.calls[spot.0].iter().map(|&call| (call, value.index())))
                }
                Some(Primitive::Where(_)) => pending.extend([(spot, 1), (spot, 2)]),
                Some(Primitive::Binary(Binary::Add)) => pending.push((spot, 0)),
                _ if meaning.is_view() => pending.push((spot, 0)),
                _ => return Ok(BTreeSet::new()),
            }
        }
        Ok(handles)
    }

    /// Refuses a group that spans devices, or one with a handle whose value matters elsewhere.
    fn check(&self, group: &Group) -> Checked<()> {
        let nodes = group.accesses.iter().map(|&access| self.node(access));
        let mut placed = nodes.filter_map(|node| Some((&node.name, node.origin.placement?.device)));
        if let Some((first, device)) = placed.next()
            && let Some((name, other)) = placed.find(|placed| placed.1 != device)
        {
            return Err(refusal(format!(
                "an assigned remote buffer would span devices {device} and {other}"
            ))
            .at_value(name, format!("on device {other}"))
            .at_value(first, format!("on device {device}"))
            .help("place both on one device, or give each offset constants of its own"));
        }
        for &handle in &group.handles {
            let (graph, name) = (self.graphs[handle.0], &self.node(handle).name);
            let strays = |(user, node): &(Value, &Node)| {
                node.operands.contains(&handle.1) && !self.followed.contains(&(handle, *user))
            };
            if graph.iter().any(|user| strays(&user))
                || graph.outputs.iter().any(|output| output.value == handle.1)
            {
                return Err(refusal(format!(
                    "`{name}` is given a row by the compiler, but is also used as a number"
                ))
                .at_value(name, "this offset constant")
                .help("use another constant there, or choose the buffer yourself with `buffer=`"));
            }
        }
        Ok(())
    }

    fn assign(&self, id: usize, group: &Group, edits: &mut BTreeMap<Spot, Op>) -> Checked<()> {
        let mut rows = 0;
        for &handle in &group.handles {
            let node = self.node(handle);
            let old =
                node.op.constant().ok_or_else(|| Diagnostic::bug("a handle is not a constant"))?;
            let size = if node.ty.elements() == 2 { old.get(1).as_int() as i64 } else { 1 };
            if size < 1 || rows + size > i32::MAX.into() {
                return Err(refusal(format!("`{}` can't reserve {size} rows", node.name))
                    .at_value(&node.name, "this [start, size] constant")
                    .help("a size is at least 1, and a buffer has under 2^31 rows"));
            }
            let numbered = |at: usize| if at == 0 { Scalar::Int(rows.into()) } else { old.get(at) };
            edits.insert(handle, Tensor::from_fn(node.ty.clone(), numbered).into());
            rows += size;
        }
        for &access in &group.accesses {
            let op = Op::named(
                &self.node(access).op.label(),
                [("buffer", id.into()), ("rows", rows.into())],
            );
            let operands = self.graphs[access.0].operand_types(access.1);
            edits.insert(access, self.oracle.shape(&op, &operands)?.op.clone());
        }
        Ok(())
    }
}
