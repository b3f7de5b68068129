//! Graphs that other graphs call.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::{Graph, Name, Plan};

/// A graph whose code all of its calls share. Its parameters are all inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its name, which no other function of the model has.
    pub name: Name,
    /// Its nodes, and their storage once that is chosen.
    pub body: FunctionBody,
    /// Whether one of its nodes has a side effect.
    pub has_effects: bool,
}

/// How far a function has been compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FunctionBody {
    /// It has not been planned yet.
    Graph(Graph),
    /// It has.
    Plan(Plan),
}

impl Function {
    /// Its nodes.
    pub fn graph(&self) -> &Graph {
        match &self.body {
            FunctionBody::Graph(graph) | FunctionBody::Plan(Plan { graph, .. }) => graph,
        }
    }

    /// Its plan, if it has one yet.
    pub fn plan(&self) -> Option<&Plan> {
        match &self.body {
            FunctionBody::Graph(_) => None,
            FunctionBody::Plan(plan) => Some(plan),
        }
    }

    /// The same function with other nodes. One that is planned keeps its storage, so each new node
    /// must take the place of an old one.
    pub fn with_graph(&self, graph: Graph) -> Self {
        self.with_body(match self.plan() {
            Some(plan) => FunctionBody::Plan(Plan { graph, storage: plan.storage.clone() }),
            None => FunctionBody::Graph(graph),
        })
    }

    /// The same function with another body.
    pub fn with_body(&self, body: FunctionBody) -> Self {
        Self { name: self.name.clone(), body, has_effects: self.has_effects }
    }
}

/// One result of a call. `a, b = f(x)` is two nodes, which lowering makes one call again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// What is called.
    pub function: Arc<Function>,
    /// The position of the output that the node stands for.
    pub result: usize,
}

/// One run of a function's code in a lowered program, whose calls are written out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame {
    /// The function.
    pub function: Name,
    /// How many calls of it come before this one.
    pub number: usize,
}

impl Graph {
    /// The graph of each of [`Graph::functions`], and then this one.
    pub fn with_callees(&self) -> impl Iterator<Item = &Self> {
        self.functions().into_iter().map(|function| function.graph()).chain([self])
    }

    /// The functions that this graph calls, at any depth, each once and after those that it calls.
    pub fn functions(&self) -> Vec<&Arc<Function>> {
        let mut functions = Vec::new();
        let mut seen = FxHashSet::default();
        // A depth-first walk. Each entry is a function, or none for this graph, and those of its
        // nodes that are still to be visited.
        let mut stack = vec![(None, self.nodes.iter())];
        while let Some((function, unvisited)) = stack.last_mut() {
            let Some(node) = unvisited.next() else {
                functions.extend(*function);
                stack.pop();
                continue;
            };
            if let Some(Invocation { function: callee, .. }) = node.op.invocation()
                && seen.insert(&callee.name)
            {
                stack.push((Some(callee), callee.graph().nodes.iter()));
            }
        }
        functions
    }
}
