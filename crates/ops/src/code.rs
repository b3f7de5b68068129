//! What an op does to a function's code.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tuck_ir::{Attr, Function, Graph, Name, Node, Op, Operands, TileSet, Value};

use crate::primitive::{CodeEvict, CodeMemory, RemoteCodeLoad};
use crate::{Builder, Checked, Oracle, Primitive, map_functions};

/// A memory of some tiles that can hold code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePlace {
    /// The tiles.
    pub tiles: TileSet,
    /// Which of their memories.
    pub memory: CodeMemory,
}

impl CodePlace {
    /// Where a call needs its function's code to be.
    pub const RESIDENT: Self = Self { tiles: TileSet::Compute, memory: CodeMemory::Executable };
}

impl fmt::Display for CodePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = if self.memory == CodeMemory::Buffer { "buffer" } else { "executable" };
        write!(
            f,
            "the {memory} memory of the {} tiles",
            if self.tiles == TileSet::Io { "IO" } else { "compute" }
        )
    }
}

/// A load, a copy or an eviction of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeMove {
    /// Whose code it is.
    pub function: Name,
    /// Where a copy needs the code to be. A load takes it from remote memory, which always has it.
    pub from: Option<CodePlace>,
    /// Where the code is afterwards. An eviction has no such place: it takes the code from
    /// [`CodePlace::RESIDENT`].
    pub to: Option<CodePlace>,
}

impl CodeMove {
    /// The op that makes a function resident.
    pub fn load(function: &Name) -> Op {
        Primitive::RemoteCodeLoad(RemoteCodeLoad {
            graph: function.clone(),
            to: CodeMemory::Executable,
        })
        .op()
    }

    /// The op that undoes that.
    pub fn evict(function: &Name) -> Op {
        Primitive::CodeEvict(CodeEvict { graph: function.clone() }).op()
    }

    /// Whether it takes the code from remote memory.
    pub fn is_load(&self) -> bool {
        self.from.is_none() && self.to.is_some()
    }

    /// What a node does to code, if anything.
    pub fn of(oracle: &dyn Oracle, graph: &Graph, value: Value) -> Checked<Option<Self>> {
        let node = &graph[value];
        if node.op.moved_function().is_none() {
            return Ok(None);
        }
        let (meaning, tiles) =
            (oracle.meaning(graph, value)?, node.origin.placement.unwrap_or_default().tiles);
        Ok(meaning.primitive().and_then(|primitive| primitive.semantics().code_move(tiles)))
    }
}

/// The nodes of a graph that move code.
pub fn code_moves(oracle: &dyn Oracle, graph: &Graph) -> Checked<BTreeMap<Value, CodeMove>> {
    let found =
        |value| CodeMove::of(oracle, graph, value).transpose().map(|found| Ok((value, found?)));
    graph.values().filter_map(found).collect()
}

/// The graph in which each op that moves code does so for the `functions` that its name stands for,
/// which are at least one.
pub fn link_code(
    oracle: &dyn Oracle,
    graph: Graph,
    functions: &dyn Fn(&Name) -> Vec<Name>,
) -> Checked<Graph> {
    let edit = |old: Function| {
        Ok(Arc::new(old.with_graph(linked(oracle, old.graph().clone(), functions)?)))
    };
    linked(oracle, map_functions(&graph, edit)?.unwrap_or(graph), functions)
}

pub(crate) fn linked(
    oracle: &dyn Oracle,
    graph: Graph,
    functions: &dyn Fn(&Name) -> Vec<Name>,
) -> Checked<Graph> {
    let moves = code_moves(oracle, &graph)?;
    if moves.is_empty() {
        return Ok(graph);
    }
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, &graph), Vec::<Value>::new());
    for (value, node) in graph.iter() {
        let mut ops = Vec::new();
        for function in moves.get(&value).map_or(Vec::new(), |found| functions(&found.function)) {
            let given = node.op.attributes().iter().map(|attribute| match &*attribute.name {
                Op::MOVED_FUNCTION => (Op::MOVED_FUNCTION, Attr::Text(function.clone())),
                name => (name, attribute.value.clone()),
            });
            ops.push(oracle.shape(&Op::named(&node.op.label(), given), &[])?.op.clone());
        }
        let last = ops.pop().unwrap_or_else(|| node.op.clone());
        for op in ops {
            let name = builder.names().fresh(&node.name);
            builder.copy(&Node { name, op, ..node.clone() }, &[]);
        }
        let operands: Operands = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(builder.copy(&Node { op: last, ..node.clone() }, &operands));
    }
    Ok(builder.finish_like(&graph, &moved))
}
