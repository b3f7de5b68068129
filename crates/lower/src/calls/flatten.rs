//! Writing a plan's calls out.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Frame, Function, Graph, Name, Names, Node, Origin, Output, Plan, Storage, StorageKind, Value,
    Variant,
};
use tuck_ops::{Checked, Oracle, call_results, primitive, taken_names};

/// A copy of an argument into a function's parameter, or of a function's output into a call's
/// result.
#[derive(Clone, Copy)]
pub(crate) struct Crossing {
    pub(crate) copy: Value,
    /// For a result that lies wholly in a parameter's storage, the argument that was passed there.
    pub(crate) argument: Option<Value>,
}

/// A plan without calls, in which each call still has buffers of its own.
pub(crate) struct Flat {
    pub(crate) plan: Plan,
    /// For each node of a call, the same node of the function's first call. Any other node is its
    /// own twin.
    pub(crate) twins: Vec<Value>,
    pub(crate) crossings: Vec<Crossing>,
}

struct Callee {
    plan: Plan,
    /// Whether each parameter's elements are read.
    reads: Vec<bool>,
}

struct Writer {
    flat: Flat,
    names: Names,
    callees: FxHashMap<Name, Rc<Callee>>,
    /// For each function, its number of calls so far, and the nodes of the first.
    calls: FxHashMap<Name, (usize, Rc<[Value]>)>,
}

/// The plan with every call written out. Its parameters keep their positions.
pub(crate) fn flatten(oracle: &dyn Oracle, plan: &Plan) -> Checked<Flat> {
    let functions = plan.graph.functions();
    if functions.is_empty() {
        return Ok(Flat {
            plan: plan.clone(),
            twins: plan.graph.values().collect(),
            crossings: Vec::new(),
        });
    }
    let callee =
        |function: &Function| Ok((function.name.clone(), Rc::new(Callee::of(oracle, function)?)));
    let empty = Plan { graph: Graph::default(), storage: Default::default() };
    let mut writer = Writer {
        flat: Flat { plan: empty, twins: Vec::new(), crossings: Vec::new() },
        names: taken_names(&plan.graph),
        callees: functions.into_iter().map(|function| callee(function)).collect::<Checked<_>>()?,
        calls: FxHashMap::default(),
    };
    let moved = writer.write(plan, None, &[]);
    let output = |old: &Output| old.moved_to(moved[old.value]);
    writer.flat.plan.graph.outputs = plan.graph.outputs.iter().map(output).collect();
    Ok(writer.flat)
}

impl Callee {
    fn of(oracle: &dyn Oracle, function: &Function) -> Checked<Self> {
        let plan = function.plan().map_or_else(|| tuck_plan::plain(oracle, &function.graph), Ok)?;
        // A parameter that is returned as it is isn't read for that: the result is taken from the
        // argument.
        let mut reads = vec![false; plan.storage.len()];
        for (value, node) in plan.graph.iter() {
            let meaning = oracle.meaning(&plan.graph, value)?;
            for (position, operand) in node.operands.iter().enumerate() {
                reads[*operand] |= meaning.reads(position);
            }
        }
        Ok(Self { plan, reads })
    }

    /// The parameter whose storage an output wholly lies in, and whether it still holds the
    /// argument.
    fn aliased(&self, output: Value) -> Option<(Value, bool)> {
        let plan = &self.plan;
        let place = |value: Value| (plan[value].buffer, &plan[value].view, &plan.graph[value].ty);
        let (parameter, _) =
            plan.graph.inputs().find(|&(parameter, _)| place(parameter) == place(output))?;
        let viewed = |&value: &Value| {
            (plan[value].variant == Variant::View).then(|| plan.graph[value].operands[0])
        };
        Some((parameter, std::iter::successors(Some(output), viewed).last() == Some(parameter)))
    }
}

/// What one call passes to the function that is being written.
struct Passed<'a> {
    callee: &'a Callee,
    arguments: &'a [Value],
    /// The nodes of the function's first call, unless this is it.
    first: Option<&'a [Value]>,
}

impl Writer {
    fn push(&mut self, node: Node, storage: Storage) -> Value {
        let value = Value::at(self.flat.twins.len());
        self.flat.plan.graph.nodes.push(node);
        self.flat.plan.storage.push(storage);
        self.flat.twins.push(value);
        value
    }

    fn copy(
        &mut self,
        like: Node,
        source: Value,
        storage: Storage,
        argument: Option<Value>,
    ) -> Value {
        let is_skipped = storage.variant == Variant::Unset;
        let storage = Storage { after: Default::default(), ..storage };
        let copy = self
            .push(Node { op: primitive::copy(), operands: [source][..].into(), ..like }, storage);
        self.flat.crossings.extend((!is_skipped).then_some(Crossing { copy, argument }));
        copy
    }

    /// Writes a plan's nodes and gives their new places. It recurses only as deep as calls are
    /// nested.
    fn write(&mut self, plan: &Plan, passed: Option<Passed<'_>>, within: &[Frame]) -> Vec<Value> {
        let (calls, start) = (call_results(&plan.graph), self.flat.twins.len());
        let mut moved: Vec<Value> = plan.graph.values().collect();
        let first = passed.as_ref().and_then(|passed| passed.first);
        for (value, node) in plan.graph.iter() {
            let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
            let storage = |value: Value, within: &[Frame]| Storage {
                within: within.into(),
                ..plan[value].clone()
            };
            if let Some(first) = first.filter(|_| plan.kind(value) != StorageKind::Arena) {
                moved[value] = first[value];
            } else if let Some(passed) = passed.as_ref().filter(|_| node.op.is_parameter()) {
                let variant =
                    if passed.callee.reads[value] { Variant::Fresh } else { Variant::Unset };
                let storage = Storage { variant, ..storage(value, &within[..within.len() - 1]) };
                let like = self.renamed(node, within);
                moved[value] = self.copy(like, passed.arguments[value], storage, None);
            } else if let Some(results) = calls.get(&value) {
                let (callee, inner) = self.call(node, &operands, within);
                for &result in results {
                    let position = plan.graph[result].op.invocation().map_or(0, |call| call.result);
                    let output = callee.plan.graph.outputs[position].value;
                    let aliased = callee.aliased(output);
                    let argument = aliased.map(|(parameter, _)| operands[parameter]);
                    let unchanged =
                        argument.filter(|_| aliased.is_some_and(|(_, is_unchanged)| is_unchanged));
                    let (like, source) = (
                        self.renamed(&plan.graph[result], within),
                        unchanged.unwrap_or(inner[output]),
                    );
                    moved[result] = self.copy(like, source, storage(result, within), argument);
                }
            } else if node.op.invocation().is_none() {
                let node = Node { operands: operands.into(), ..self.renamed(node, within) };
                moved[value] = self.push(node, storage(value, within));
            }
        }
        for (old, &new) in moved.iter().enumerate().filter(|(_, new)| new.index() >= start) {
            let storage = &mut self.flat.plan.storage[new];
            storage.buffer = moved[storage.buffer];
            storage.after.iter_mut().for_each(|earlier| *earlier = moved[*earlier]);
            self.flat.twins[new] = first.map_or(new, |first| first[old]);
        }
        moved
    }

    fn call(
        &mut self,
        node: &Node,
        arguments: &[Value],
        outer: &[Frame],
    ) -> (Rc<Callee>, Vec<Value>) {
        let function: Name = node.op.label().into();
        let (callee, earlier) =
            (self.callees[&function].clone(), self.calls.get(&function).cloned());
        let number = earlier.as_ref().map_or(0, |earlier| earlier.0);
        let within = [outer, &[Frame { function: function.clone(), number }]].concat();
        let passed = Passed {
            callee: &callee,
            arguments,
            first: earlier.as_ref().map(|earlier| &*earlier.1),
        };
        let inner = self.write(&callee.plan, Some(passed), &within);
        self.calls.entry(function).or_insert_with(|| (0, inner[..].into())).0 += 1;
        (callee, inner)
    }

    /// A value `h` of the third call of `f` is named `f.h~2`.
    fn renamed(&mut self, node: &Node, within: &[Frame]) -> Node {
        let Some(Frame { function, number }) = within.last() else { return node.clone() };
        let name = self.names.fresh(&format!("{function}.{}~{number}", node.name).into());
        Node {
            name,
            origin: Origin { placement: node.origin.placement, ..Origin::default() },
            ..node.clone()
        }
    }
}
