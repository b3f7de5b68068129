//! Graphs that other graphs call.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::{Graph, Name, OpKind, Plan, Storage, ValueMap};

/// A graph whose code all of its calls share. Its parameters are all inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Its name, which no other function of the model has.
    pub name: Name,
    /// Its nodes.
    pub graph: Graph,
    /// Each value's storage, once it has been planned.
    pub storage: Option<ValueMap<Storage>>,
    /// Whether one of its nodes has a side effect.
    pub has_effects: bool,
}

impl Function {
    /// Its plan, if it has one yet.
    pub fn plan(&self) -> Option<Plan> {
        Some(Plan { storage: self.storage.clone()?, graph: self.graph.clone() })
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
        self.functions().into_iter().map(|function| &function.graph).chain([self])
    }

    /// The functions that this graph calls, at any depth, each once and after those that it calls.
    pub fn functions(&self) -> Vec<&Arc<Function>> {
        let (mut functions, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(None, self.nodes.iter())];
        while let Some((caller, nodes)) = pending.last_mut() {
            match nodes.next().map(|node| node.op.kind()) {
                Some(OpKind::Call(Invocation { function, .. })) if seen.insert(&function.name) => {
                    pending.push((Some(function), function.graph.nodes.iter()))
                }
                Some(_) => {}
                None => {
                    functions.extend(*caller);
                    pending.pop();
                }
            }
        }
        functions
    }
}
