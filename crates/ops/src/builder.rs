//! Making well-typed graphs.

use std::ops::Index;

use tuck_ir::{
    Attr, DType, Graph, Limit, Name, Names, Node, Op, OpKind, Origin, Output, Type, Value,
};

use crate::{Checked, Meaning, Oracle};

/// The names of a graph's values, and of the wholes of its pieces.
pub fn taken_names(graph: &Graph) -> Names {
    let wholes = graph.nodes.iter().filter_map(|node| match node.op.kind() {
        OpKind::Piece(piece) => Some(&piece.whole.name),
        _ => None,
    });
    graph.nodes.iter().map(|node| &node.name).chain(wholes).collect()
}

/// A graph under construction. Every node is typed, and its op put in normal form, as it is added.
pub struct Builder<'a> {
    oracle: &'a dyn Oracle,
    graph: Graph,
    names: Names,
    /// The value that is being defined, whose name new nodes bear until it is done, and their
    /// provenance.
    stem: Option<Name>,
    origin: Origin,
}

impl<'a> Builder<'a> {
    /// An empty graph.
    pub fn new(oracle: &'a dyn Oracle) -> Self {
        Self {
            oracle,
            graph: Graph::default(),
            names: Names::default(),
            stem: None,
            origin: Origin::default(),
        }
    }

    /// An empty graph whose new names clash with none of `old`'s.
    pub fn rebuilding(oracle: &'a dyn Oracle, old: &Graph) -> Self {
        Self { names: taken_names(old), ..Self::new(oracle) }
    }

    /// Makes room for this many more nodes.
    pub(crate) fn reserve(&mut self, nodes: usize) {
        self.graph.nodes.reserve(nodes);
        self.names.make_room(nodes);
    }

    /// Who answers this builder's questions.
    pub fn oracle(&self) -> &'a dyn Oracle {
        self.oracle
    }

    /// The graph so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The names that are taken. Reserve a name here before any node can be given it by chance.
    pub fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    /// Adds a node as it stands, with other operands of the same types. Its name must be unique.
    pub fn copy(&mut self, node: &Node, operands: &[Value]) -> Value {
        self.graph.nodes.push(Node { operands: operands.into(), ..node.clone() });
        Value::at(self.graph.nodes.len() - 1)
    }

    /// Adds an input or a weight, under exactly this name.
    pub fn parameter(&mut self, name: &Name, ty: Type, is_weight: bool) -> Value {
        self.names.reserve(name);
        let op = if is_weight { OpKind::Weight } else { OpKind::Input }.into();
        self.copy(
            &Node {
                name: name.clone(),
                op,
                operands: Default::default(),
                ty,
                origin: Origin::default(),
            },
            &[],
        )
    }

    /// Adds a node, if the op takes these operands.
    pub fn add(&mut self, op: &Op, operands: &[Value]) -> Checked<Value> {
        let (op, ty) = match op.constant() {
            Some(tensor) => (op.clone(), tensor.ty().clone()),
            None => {
                let meaning = self.oracle.shape(op, &self.types(operands))?;
                (meaning.op.clone(), meaning.result.clone())
            }
        };
        self.push(op, operands, ty)
    }

    /// Adds the op of an earlier node again, on operands of the same types.
    pub(crate) fn repeat(&mut self, earlier: Value, operands: &[Value]) -> Checked<Value> {
        self.oracle.poll();
        let Node { op, ty, .. } = &self[earlier];
        self.push(op.clone(), operands, ty.clone())
    }

    fn push(&mut self, op: Op, operands: &[Value], ty: Type) -> Checked<Value> {
        Limit::OPS.check(self.graph.nodes.len() + 1, "the graph")?;
        let name = self.stem.clone().unwrap_or_else(|| self.names.fresh(&"t".into()));
        self.graph.nodes.push(Node {
            name,
            op,
            operands: operands.into(),
            ty,
            origin: self.origin.clone(),
        });
        Ok(Value::at(self.graph.nodes.len() - 1))
    }

    /// Adds the op of this name.
    pub fn call<'n>(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: impl IntoIterator<Item = (&'n str, Attr)>,
    ) -> Checked<Value> {
        self.add(&Op::named(name, attributes), operands)
    }

    /// The value in this element type, with no op if it has that already.
    pub fn cast(&mut self, value: Value, dtype: DType) -> Checked<Value> {
        if self[value].ty.dtype == dtype {
            return Ok(value);
        }
        self.call("cast", &[value], [("to", dtype.into())])
    }

    /// The types of these values.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self[value].ty.clone()).collect()
    }

    /// Runs `make`, which defines the value called `name`. That name must be unique.
    ///
    /// The value takes the name if it is new, and the nodes on the way to it are `name.1`, `name.2`
    /// and so on.
    pub fn define<E>(
        &mut self,
        name: &Name,
        origin: Origin,
        make: impl FnOnce(&mut Self) -> Result<Value, E>,
    ) -> Result<Value, E> {
        let first_new = self.graph.nodes.len();
        self.names.reserve(name);
        let outer = (self.stem.replace(name.clone()), std::mem::replace(&mut self.origin, origin));
        let made = make(self);
        (self.stem, self.origin) = outer;
        // Numbering comes last so that the usual definition, of one node, makes no name only to
        // discard it.
        let result = made.as_ref().ok().map(|value| value.index());
        for (index, node) in self.graph.nodes.iter_mut().enumerate().skip(first_new) {
            if Some(index) == result && !node.op.is_parameter() {
                node.name = name.clone();
            } else if node.name == *name && !node.op.is_parameter() {
                node.name = self.names.fresh(name);
            }
        }
        made
    }

    /// Adds a copy of `graph` whose parameters are `operands`, and gives its outputs. `add` adds
    /// each node.
    pub fn splice(
        &mut self,
        graph: &Graph,
        operands: &[Value],
        mut add: impl FnMut(&mut Self, &Op, &[Value]) -> Checked<Value>,
    ) -> Checked<Vec<Value>> {
        let mut moved = operands.to_vec();
        for node in graph.nodes.iter().skip(operands.len()) {
            let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
            moved.push(add(self, &node.op, &operands)?);
        }
        Ok(graph.outputs.iter().map(|output| moved[output.value]).collect())
    }

    /// Adds an op, or its body where that is not one kernel. It recurses only as deep as ops are
    /// defined.
    pub(crate) fn add_inlined(&mut self, meaning: &Meaning, operands: &[Value]) -> Checked<Value> {
        let Some(body) = meaning.inlined() else { return self.add(&meaning.op, operands) };
        let add = |builder: &mut Self, op: &Op, operands: &[Value]| {
            let inner = builder.oracle.shape(op, &builder.types(operands))?;
            builder.add_inlined(&inner, operands)
        };
        Ok(self.splice(body, operands, add)?[0])
    }

    /// The graph, with these outputs.
    pub fn finish(mut self, outputs: impl IntoIterator<Item = (Name, Value)>) -> Graph {
        self.graph.outputs =
            outputs.into_iter().map(|(name, value)| Output::new(name, value)).collect();
        self.graph
    }

    /// The graph, with the outputs of `old`, whose values have `moved` here.
    pub fn finish_like(self, old: &Graph, moved: &[Value]) -> Graph {
        let outputs = old.outputs.iter().map(|output| output.moved_to(moved[output.value]));
        Graph { outputs: outputs.collect(), ..self.graph }
    }
}

impl Index<Value> for Builder<'_> {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.graph[value]
    }
}
