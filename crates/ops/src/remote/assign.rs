//! Assigning buffers and rows to the loads and stores that name none.
//!
//! Each such op's offset is traced back to constants. These are **handles**: each stands for a row
//! of its own, whatever its value. Ops that have a handle in common share a buffer, and each handle
//! is then rewritten to the number of its row. This must run before any pass can fold the handles,
//! or merge two that are equal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Node, Op, Scalar, Tensor, Value};

use super::{OFFSET, RowAccess, refusal};
use crate::primitive::Binary;
use crate::{Checked, Oracle, Primitive, map_functions};

/// A value in one of a model's graphs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ModelValue {
    /// The graph's position in [`Graph::with_callees`].
    graph: usize,
    value: Value,
}

/// Loads and stores that will share one buffer, and the handles that reach them.
struct NewBuffer {
    accesses: Vec<ModelValue>,
    handles: BTreeSet<ModelValue>,
}

/// The graph with a buffer for each load and store that has none, and with row numbers in their
/// offset constants.
pub fn assign_remote_buffers(oracle: &dyn Oracle, graph: Arc<Graph>) -> Checked<Arc<Graph>> {
    if !graph.nodes.iter().any(|node| oracle.library().has_effects(&node.op)) {
        return Ok(graph);
    }
    let mut tracer = OffsetTracer::new(oracle, &graph);
    let mut unassigned = Vec::new();
    let mut first_free_id = 0;
    for (at, access) in tracer.accesses()? {
        match access.buffer {
            Some(id) => first_free_id = first_free_id.max(id + 1),
            None => unassigned.push(at),
        }
    }
    if unassigned.is_empty() {
        return Ok(graph);
    }

    let mut new_ops = BTreeMap::new();
    for (id, buffer) in (first_free_id..).zip(tracer.new_buffers(&unassigned)?) {
        tracer.check_one_device(&buffer)?;
        tracer.check_only_offsets(&buffer)?;
        tracer.assign(id, &buffer, &mut new_ops)?;
    }
    with_ops_replaced(Arc::unwrap_or_clone(graph), &new_ops).map(Arc::new)
}

/// The model with other ops in some nodes. No node is added or moved.
fn with_ops_replaced(main: Graph, new_ops: &BTreeMap<ModelValue, Op>) -> Checked<Graph> {
    // `map_functions` visits the functions in the order of `with_callees`, and the main graph is
    // the last of those.
    let mut position = 0;
    let mut edit_next = |mut graph: Graph| {
        let start = ModelValue { graph: position, value: Value::at(0) };
        for (at, op) in new_ops.range(start..).take_while(|(at, _)| at.graph == position) {
            graph.nodes[at.value].op = op.clone();
        }
        position += 1;
        graph
    };
    let relinked = map_functions(&main, |function| {
        Ok(Arc::new(function.with_graph(edit_next(function.graph().clone()))))
    })?;
    Ok(edit_next(relinked.unwrap_or(main)))
}

/// Follows offsets back to their handles, through all the graphs of a model.
struct OffsetTracer<'a> {
    oracle: &'a dyn Oracle,
    graphs: Vec<&'a Graph>,
    /// For each graph, the nodes that call it.
    callers: Vec<Vec<ModelValue>>,
    /// The edges that have been followed: a value, and a node of its graph that reads it.
    followed: BTreeSet<(ModelValue, Value)>,
}

impl<'a> OffsetTracer<'a> {
    fn new(oracle: &'a dyn Oracle, main: &'a Graph) -> Self {
        let functions = main.functions();
        let graphs: Vec<_> = main.with_callees().collect();
        let mut callers = vec![Vec::new(); graphs.len()];
        for (position, graph) in graphs.iter().enumerate() {
            for (value, node) in graph.iter() {
                if let Some(call) = node.op.invocation()
                    && let Some(callee) =
                        functions.iter().position(|it| it.name == call.function.name)
                {
                    callers[callee].push(ModelValue { graph: position, value });
                }
            }
        }
        Self { oracle, graphs, callers, followed: BTreeSet::new() }
    }

    fn node(&self, at: ModelValue) -> &'a Node {
        &self.graphs[at.graph][at.value]
    }

    /// Every load and store of the model.
    fn accesses(&self) -> Checked<Vec<(ModelValue, RowAccess)>> {
        let mut accesses = Vec::new();
        for (position, graph) in self.graphs.iter().enumerate() {
            for (value, node) in graph.iter() {
                if node.op.invocation().is_none()
                    && self.oracle.library().has_effects(&node.op)
                    && let Some(access) = RowAccess::of(&*self.oracle.meaning(graph, value)?)
                {
                    accesses.push((ModelValue { graph: position, value }, access));
                }
            }
        }
        Ok(accesses)
    }

    /// The buffers for these accesses, in the order of their first ones. An access that no handle
    /// reaches gets none.
    fn new_buffers(&mut self, accesses: &[ModelValue]) -> Checked<Vec<NewBuffer>> {
        let mut buffers: Vec<NewBuffer> = Vec::new();
        for &access in accesses {
            let handles = self.handles(access)?;
            if handles.is_empty() {
                continue;
            }
            let sharing: Vec<_> =
                buffers.extract_if(.., |other| !other.handles.is_disjoint(&handles)).collect();
            let mut merged = NewBuffer { accesses: vec![access], handles };
            for other in sharing {
                merged.accesses.extend(other.accesses);
                merged.handles.extend(other.handles);
            }
            merged.accesses.sort();
            buffers.push(merged);
        }
        buffers.sort_by_key(|buffer| buffer.accesses[0]);
        Ok(buffers)
    }

    /// The constants that reach an offset through calls, views, the branches of `where` and the
    /// left of `add`.
    ///
    /// There are none if anything else reaches it too, since that could be any row.
    fn handles(&mut self, access: ModelValue) -> Checked<BTreeSet<ModelValue>> {
        let mut handles = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut worklist = vec![(access, OFFSET)];
        while let Some((reader, operand)) = worklist.pop() {
            let Some(&value) = self.node(reader).operands.get(operand) else {
                return Ok(BTreeSet::new());
            };
            let at = ModelValue { value, ..reader };
            self.followed.insert((at, reader.value));
            if !seen.insert(at) {
                continue;
            }

            let node = self.node(at);
            let meaning = self.oracle.meaning(self.graphs[at.graph], value)?;
            let callers = &self.callers[at.graph];
            if is_offset_constant(node) {
                handles.insert(at);
            } else if node.op.is_parameter() && !callers.is_empty() {
                // Parameters come first, so a parameter's position is that of its argument.
                worklist.extend(callers.iter().map(|&call| (call, value.index())));
            } else {
                match meaning.primitive() {
                    Some(Primitive::Where(_)) => worklist.extend([(at, 1), (at, 2)]),
                    Some(Primitive::Binary(Binary::Add)) => worklist.push((at, 0)),
                    _ if meaning.is_view() => worklist.push((at, 0)),
                    _ => return Ok(BTreeSet::new()),
                }
            }
        }
        Ok(handles)
    }

    /// Refuses a buffer whose accesses are placed on several devices.
    fn check_one_device(&self, buffer: &NewBuffer) -> Checked<()> {
        let nodes = buffer.accesses.iter().map(|&access| self.node(access));
        let mut placed = nodes.filter_map(|node| Some((&node.name, node.origin.placement?.device)));
        let Some((first, device)) = placed.next() else { return Ok(()) };
        let Some((name, other)) = placed.find(|&(_, other)| other != device) else { return Ok(()) };
        Err(refusal(format!("an assigned remote buffer would span devices {device} and {other}"))
            .at_value(name, format!("on device {other}"))
            .at_value(first, format!("on device {device}"))
            .help("place both on one device, or give each offset constants of its own"))
    }

    /// Refuses a handle that is read as anything but an offset, since its value is about to change.
    fn check_only_offsets(&self, buffer: &NewBuffer) -> Checked<()> {
        for &handle in &buffer.handles {
            let graph = self.graphs[handle.graph];
            let has_other_reader = graph.iter().any(|(reader, node)| {
                node.operands.contains(&handle.value) && !self.followed.contains(&(handle, reader))
            });
            let is_returned = graph.outputs.iter().any(|output| output.value == handle.value);
            if has_other_reader || is_returned {
                let name = &self.node(handle).name;
                let message = format!(
                    "`{name}` is given a row by the compiler, but is also used as a number"
                );
                let help = "use another constant there, or choose the buffer yourself with \
                            `buffer=`";
                return Err(refusal(message).at_value(name, "this offset constant").help(help));
            }
        }
        Ok(())
    }

    /// Gives each handle its rows and each access the buffer `id`, as entries in `new_ops`.
    fn assign(
        &self,
        id: usize,
        buffer: &NewBuffer,
        new_ops: &mut BTreeMap<ModelValue, Op>,
    ) -> Checked<()> {
        let mut rows = 0;
        for &handle in &buffer.handles {
            let node = self.node(handle);
            let old =
                node.op.constant().ok_or_else(|| Diagnostic::bug("a handle is not a constant"))?;
            // A pair `[start, size]` reserves several rows, for an `add` to choose among.
            let size = if node.ty.elements() == 2 { old.get(1).as_int() as i64 } else { 1 };
            if size < 1 || rows + size > i32::MAX.into() {
                return Err(refusal(format!("`{}` can't reserve {size} rows", node.name))
                    .at_value(&node.name, "this [start, size] constant")
                    .help("a size is at least 1, and a buffer has under 2^31 rows"));
            }
            let element = |at: usize| if at == 0 { Scalar::Int(rows.into()) } else { old.get(at) };
            new_ops.insert(handle, Tensor::from_fn(node.ty.clone(), element).into());
            rows += size;
        }

        for &access in &buffer.accesses {
            let attributes = [("buffer", id.into()), ("rows", rows.into())];
            let op = Op::named(&self.node(access).op.label(), attributes);
            let operands = self.graphs[access.graph].operand_types(access.value);
            new_ops.insert(access, self.oracle.shape(&op, &operands)?.op.clone());
        }
        Ok(())
    }
}

/// Whether a node is a constant of one number, or a pair `[start, size]`.
fn is_offset_constant(node: &Node) -> bool {
    node.op.constant().is_some() && (node.ty.elements() == 1 || *node.ty.shape == [2])
}
