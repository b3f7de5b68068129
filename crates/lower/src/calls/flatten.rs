//! Writing a plan's calls out.
//!
//! A call becomes a copy for each argument, the nodes of its function, and a copy for each result.
//! Each of the function's nodes remembers the calls that it is a part of, in `Storage::within`.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Frame, Function, Graph, Name, Names, Node, Operands, Origin, Plan, Renumbering, Storage,
    StorageKind, Value, ValueMap, Variant,
};
use tuck_ops::{Checked, Oracle, call_results, taken_names};

use crate::copy::copy_node;

/// A copy of an argument into a function's parameter, or of a function's output into a call's
/// result.
#[derive(Clone, Copy)]
pub(super) struct CallCopy {
    pub(super) copy: Value,
    /// For a result that lies wholly in a parameter's storage, the argument that was passed there.
    pub(super) aliased_argument: Option<Value>,
}

/// A plan without calls. Each call that was written out still has buffers of its own.
pub(crate) struct FlatPlan {
    pub(crate) plan: Arc<Plan>,
    /// Where the values of the given plan went. A call's result is now the copy that fills it.
    pub(crate) moved: Renumbering,
    /// For each node of a call, the same node in its function's first call. For any other node, the
    /// node itself.
    pub(super) in_first_call: ValueMap<Value>,
    /// The copies that do work, in order.
    pub(super) copies: Vec<CallCopy>,
}

/// The plan with every call written out. Its parameters keep their positions.
pub(crate) fn flatten(oracle: &dyn Oracle, plan: Arc<Plan>) -> Checked<FlatPlan> {
    let functions = plan.graph.functions();
    if functions.is_empty() {
        return Ok(FlatPlan {
            plan: Arc::clone(&plan),
            moved: Renumbering::identity(&plan.graph),
            in_first_call: plan.graph.values().collect(),
            copies: Vec::new(),
        });
    }

    let mut callees = FxHashMap::default();
    for function in functions {
        callees.insert(function.name.clone(), PlannedCallee::of(oracle, function)?);
    }
    let mut flattener = Flattener {
        callees: &callees,
        earlier_calls: FxHashMap::default(),
        names: taken_names(&plan.graph),
        flat: Plan { graph: Graph::default(), storage: ValueMap::new() },
        in_first_call: ValueMap::new(),
        copies: Vec::new(),
    };
    let moved = flattener.write_plan(&plan, None, &[]);

    let Flattener { mut flat, in_first_call, copies, .. } = flattener;
    for output in &plan.graph.outputs {
        flat.graph.outputs.push(output.moved_to(moved[output.value]));
    }
    Ok(FlatPlan { plan: Arc::new(flat), moved, in_first_call, copies })
}

/// A function, ready to be written out.
struct PlannedCallee {
    plan: Plan,
    /// Whether some node reads each value's elements. Returning a parameter as it is doesn't read
    /// it, since that result is taken from the argument.
    is_read: ValueMap<bool>,
}

impl PlannedCallee {
    fn of(oracle: &dyn Oracle, function: &Function) -> Checked<Self> {
        let plan = match function.plan() {
            Some(plan) => plan.clone(),
            None => tuck_plan::plain(oracle, function.graph())?,
        };
        let mut is_read = plan.graph.table(false);
        for (value, node) in plan.graph.iter() {
            let meaning = oracle.meaning(&plan.graph, value)?;
            for (position, &operand) in node.operands.iter().enumerate() {
                is_read[operand] |= meaning.reads(position);
            }
        }
        Ok(Self { plan, is_read })
    }

    /// The parameter that has exactly the storage of an output.
    fn parameter_under(&self, output: Value) -> Option<Value> {
        let plan = &self.plan;
        let mut parameters = plan.graph.inputs().map(|(parameter, _)| parameter);
        parameters.find(|&parameter| {
            plan[parameter].buffer == plan[output].buffer
                && plan[parameter].view == plan[output].view
                && plan.graph[parameter].ty == plan.graph[output].ty
        })
    }

    /// The value that this one is a view of, through any number of views.
    fn viewed(&self, mut value: Value) -> Value {
        while self.plan[value].variant == Variant::View {
            value = self.plan.graph[value].operands[0];
        }
        value
    }
}

/// The calls of one function that have been written out so far.
#[derive(Clone)]
struct EarlierCalls {
    count: usize,
    /// Where the function's values are in the first of them.
    first: Rc<Renumbering>,
}

/// The call that a function is being written out for.
#[derive(Clone, Copy)]
struct CurrentCall<'a> {
    callee: &'a PlannedCallee,
    arguments: &'a [Value],
    /// Where the function's values are in its first call, unless this is that call.
    first: Option<&'a Renumbering>,
}

struct Flattener<'a> {
    callees: &'a FxHashMap<Name, PlannedCallee>,
    earlier_calls: FxHashMap<Name, EarlierCalls>,
    names: Names,
    flat: Plan,
    in_first_call: ValueMap<Value>,
    copies: Vec<CallCopy>,
}

impl Flattener<'_> {
    /// Writes the nodes of the main plan, or those of a function for one `call`, and says where
    /// they went. It recurses only as deep as calls are nested.
    fn write_plan(
        &mut self,
        plan: &Plan,
        call: Option<CurrentCall<'_>>,
        within: &[Frame],
    ) -> Renumbering {
        let results_of_calls = call_results(&plan.graph);
        let first_written = self.flat.graph.nodes.next_key();
        let first_call = call.and_then(|call| call.first);
        let mut moved = first_call.cloned().unwrap_or_else(|| Renumbering::empty(&plan.graph));

        for (value, node) in plan.graph.iter() {
            // What lies outside the arena, such as a constant, is written once for all the calls.
            if first_call.is_some() && plan.kind(value) != StorageKind::Arena {
                continue;
            }

            if let Some(call) = call
                && node.op.is_parameter()
            {
                moved.set(value, self.copy_argument(call, value, within));
            } else if let Some(results) = results_of_calls.get(&value) {
                // A call is a node for each of its results. All are written at the first.
                self.write_call(plan, results, &mut moved, within);
            } else if node.op.invocation().is_none() {
                let operands = moved.all(&node.operands);
                let node = Node { operands, ..self.renamed(node, within) };
                moved.set(value, self.push(node, storage_within(plan, value, within)));
            }
        }

        // A buffer may be named after a later value, so storage can only be renumbered now.
        for (old, new) in moved.iter().filter(|&(_, new)| new >= first_written) {
            let storage = &mut self.flat.storage[new];
            storage.buffer = moved[storage.buffer];
            storage.after = moved.all(&storage.after);
            if let Some(first_call) = first_call {
                self.in_first_call[new] = first_call[old];
            }
        }
        moved
    }

    /// Writes the copy that fills a parameter of the function that is being called.
    fn copy_argument(
        &mut self,
        call: CurrentCall<'_>,
        parameter: Value,
        within: &[Frame],
    ) -> Value {
        let CurrentCall { callee, arguments, .. } = call;
        let variant = if callee.is_read[parameter] { Variant::Fresh } else { Variant::Unset };
        // Each call copies from another place, so the copy is a part of the caller's code.
        let callers = &within[..within.len() - 1];
        let storage = Storage { variant, ..storage_within(&callee.plan, parameter, callers) };

        let node = self.renamed(&callee.plan.graph[parameter], within);
        self.push_copy(node, arguments[parameter.index()], storage, None)
    }

    /// Writes out the call whose `results` are these values of `caller`.
    fn write_call(
        &mut self,
        caller: &Plan,
        results: &[Value],
        moved: &mut Renumbering,
        within: &[Frame],
    ) {
        let call = &caller.graph[results[0]];
        let function: Name = call.op.label().into();
        let callees = self.callees;
        let callee = &callees[&function];
        let arguments = moved.all(&call.operands);
        let body = self.write_body(function, callee, &arguments, within);

        for &result in results {
            let position = caller.graph[result].op.invocation().map_or(0, |call| call.result);
            let output = callee.plan.graph.outputs[position].value;
            let parameter = callee.parameter_under(output);
            let aliased_argument = parameter.map(|parameter| arguments[parameter.index()]);
            let source = match aliased_argument {
                // The function returns its parameter unchanged, which it may not even have filled.
                Some(argument) if parameter == Some(callee.viewed(output)) => argument,
                _ => body[output],
            };

            let node = self.renamed(&caller.graph[result], within);
            let storage = storage_within(caller, result, within);
            moved.set(result, self.push_copy(node, source, storage, aliased_argument));
        }
    }

    /// Writes a function's nodes for one more call, and says where they went.
    fn write_body(
        &mut self,
        function: Name,
        callee: &PlannedCallee,
        arguments: &[Value],
        callers: &[Frame],
    ) -> Rc<Renumbering> {
        let earlier = self.earlier_calls.get(&function).cloned();
        let number = earlier.as_ref().map_or(0, |earlier| earlier.count);
        let first = earlier.as_ref().map(|earlier| &*earlier.first);
        let mut within = callers.to_vec();
        within.push(Frame { function: function.clone(), number });

        let call = CurrentCall { callee, arguments, first };
        let body = Rc::new(self.write_plan(&callee.plan, Some(call), &within));

        let as_first = || EarlierCalls { count: 0, first: body.clone() };
        self.earlier_calls.entry(function).or_insert_with(as_first).count += 1;
        body
    }

    /// Writes a copy of `source`, which takes the name, the type and the origin of `replaced`.
    fn push_copy(
        &mut self,
        replaced: Node,
        source: Value,
        storage: Storage,
        aliased_argument: Option<Value>,
    ) -> Value {
        let is_skipped = storage.variant == Variant::Unset;
        let node = copy_node(replaced.name, source, &replaced.ty, replaced.origin);
        let copy = self.push(node, Storage { after: Operands::new(), ..storage });
        if !is_skipped {
            self.copies.push(CallCopy { copy, aliased_argument });
        }
        copy
    }

    fn push(&mut self, node: Node, storage: Storage) -> Value {
        let value = self.flat.graph.nodes.push_and_get_key(node);
        self.flat.storage.push(storage);
        self.in_first_call.push(value);
        value
    }

    /// A node under its name in the flat plan. A value `h` of the third call of `f` is `f.h~2`.
    fn renamed(&mut self, node: &Node, within: &[Frame]) -> Node {
        let Some(Frame { function, number }) = within.last() else { return node.clone() };
        let name = self.names.fresh(&format!("{function}.{}~{number}", node.name).into());
        let origin = Origin::default().placed(node.origin.placement);
        Node { name, origin, ..node.clone() }
    }
}

/// A value's storage, as a part of these calls. It still refers to the values of `plan`.
fn storage_within(plan: &Plan, value: Value, within: &[Frame]) -> Storage {
    Storage { within: within.into(), ..plan[value].clone() }
}
