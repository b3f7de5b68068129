//! Making well-typed graphs.

use std::ops::Index;

use tuck_ir::{
    Attr, DType, Graph, Limit, Name, Names, Node, Op, OpKind, Origin, Output, Placement,
    Renumbering, Type, Value,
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
    /// The name of the value that is being defined, which new nodes bear until it is done.
    stem: Option<Name>,
    /// The origin that new nodes get.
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
    }

    /// Whether this many more nodes would keep the graph within its limit.
    pub(crate) fn has_room_for(&self, nodes: usize) -> bool {
        self.graph.nodes.len() + nodes <= Limit::OPS.most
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
        self.graph.nodes.push_and_get_key(Node { operands: operands.into(), ..node.clone() })
    }

    /// Adds a node whose operands are values of this graph already. Its name must be unique.
    pub(crate) fn push_typed(&mut self, node: Node) -> Value {
        self.graph.nodes.push_and_get_key(node)
    }

    /// Adds an input, under exactly this name.
    pub fn input(&mut self, name: &Name, ty: Type) -> Value {
        self.parameter(name, ty, false)
    }

    /// Adds an input or a weight, under exactly this name.
    pub fn parameter(&mut self, name: &Name, ty: Type, is_weight: bool) -> Value {
        self.names.reserve(name);
        let kind = if is_weight { OpKind::Weight } else { OpKind::Input };
        self.graph.nodes.push_and_get_key(Node {
            name: name.clone(),
            op: kind.into(),
            operands: Default::default(),
            ty,
            origin: Origin::default(),
        })
    }

    /// Adds a node, if the op takes these operands.
    pub fn add(&mut self, op: &Op, operands: &[Value]) -> Checked<Value> {
        if let Some(tensor) = op.constant() {
            return self.push(op.clone(), operands, tensor.ty().clone());
        }
        let meaning = self.oracle.shape(op, &self.types(operands))?;
        self.push(meaning.op.clone(), operands, meaning.result.clone())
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
        let node = Node { name, op, operands: operands.into(), ty, origin: self.origin.clone() };
        Ok(self.graph.nodes.push_and_get_key(node))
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
        let old_count = self.graph.nodes.len();
        self.names.reserve(name);

        // Definitions nest, so the enclosing one's settings are put back afterwards.
        let outer_stem = self.stem.replace(name.clone());
        let outer_origin = std::mem::replace(&mut self.origin, origin);
        let made = make(self);
        self.stem = outer_stem;
        self.origin = outer_origin;

        // Numbering comes last so that the usual definition, of one node, makes no name only to
        // discard it.
        let result = made.as_ref().ok().copied();
        for value in (old_count..self.graph.nodes.len()).map(Value::at) {
            let node = &mut self.graph.nodes[value];
            if node.op.is_parameter() {
                continue;
            }
            if Some(value) == result {
                node.name = name.clone();
            } else if node.name == *name {
                node.name = self.names.fresh(name);
            }
        }
        made
    }

    /// Places the values that have been computed from `first` on, except those that have a place.
    pub fn place_since(&mut self, first: Value, placement: Placement) {
        for node in self.graph.nodes.iter_mut().skip(first.index()) {
            if !node.op.is_source() {
                node.origin.placement.get_or_insert(placement);
            }
        }
    }

    /// Adds a copy of `graph` whose parameters are `operands`, and gives its outputs. `add` adds
    /// each node.
    pub fn splice(
        &mut self,
        graph: &Graph,
        operands: &[Value],
        mut add: impl FnMut(&mut Self, &Op, &[Value]) -> Checked<Value>,
    ) -> Checked<Vec<Value>> {
        let mut moved = Renumbering::empty(graph);
        for (parameter, &operand) in graph.values().zip(operands) {
            moved.set(parameter, operand);
        }
        for (value, node) in graph.iter().skip(operands.len()) {
            let copy = add(self, &node.op, &moved.all(&node.operands))?;
            moved.set(value, copy);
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
}

impl Index<Value> for Builder<'_> {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.graph[value]
    }
}
