//! Looking at a graph's nodes, and changing them from an engine.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde_json::Value as Json;
use tuck_config::Code;
use tuck_ir::syntax::{Block, parse_expression, quoted};
use tuck_ir::{Attr, Diagnostic, Name, Op, Origin, Provenance, Scalar, Site, Value, did_you_mean};
use tuck_ops::language::{Datum, Scope, names_in};
use tuck_ops::{Builder, Checked, Oracle, prune};

use super::{Error, Type};

/// One value, and the op that makes it.
#[derive(Clone, Debug)]
pub struct Node {
    name: Name,
    label: String,
    op: Op,
    operands: Vec<String>,
    ty: Type,
}

impl Node {
    pub(super) fn of(graph: &tuck_ir::Graph, value: Value) -> Self {
        let tuck_ir::Node { name, op, operands, ty, .. } = &graph[value];
        let operands = operands.iter().map(|&operand| quoted(&graph[operand].name)).collect();
        Self {
            name: name.clone(),
            label: op.label(),
            op: op.clone(),
            operands,
            ty: Type(ty.clone()),
        }
    }

    /// The node as its caller sees it, who gives a shard whole.
    pub(super) fn whole(self) -> Self {
        Self { ty: Type(self.ty.0.whole()), ..self }
    }

    pub(super) fn renamed(self, name: &Name) -> Self {
        Self { name: name.clone(), ..self }
    }

    /// The value's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The op's name, or `input`, `weight` or `constant`. A fused op's names are joined, as in
    /// `conv+relu`.
    pub fn op(&self) -> &str {
        &self.label
    }

    /// The values that the op reads, as an expression writes them: in backticks, unless a name is
    /// an identifier.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// One of the op's attributes. An element type, an infinity and NaN are strings.
    pub fn attribute(&self, name: &str) -> Option<Json> {
        self.op.attribute(name).map(json)
    }

    /// The value's type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }
}

pub(super) fn json(attr: &Attr) -> Json {
    let number = match attr {
        Attr::List(items) => return items.iter().map(json).collect(),
        Attr::Text(text) => return (**text).into(),
        Attr::Scalar(Scalar::Bool(truth)) => return (*truth).into(),
        Attr::Scalar(Scalar::Int(x)) => serde_json::Number::from_i128(*x),
        Attr::Scalar(Scalar::Float(x)) => serde_json::Number::from_f64(*x),
        Attr::DType(_) => None,
    };
    number.map_or_else(|| attr.to_string().into(), Json::Number)
}

/// An expression, and the values that it names.
struct Definition {
    code: Code<Block>,
    reads: Vec<(Name, Value)>,
}

impl Definition {
    /// Adds the expression to a graph, in which `place` gives each value that it reads.
    fn build(
        &self,
        builder: &mut Builder<'_>,
        mut place: impl FnMut(&mut Builder<'_>, Value) -> Value,
    ) -> Checked<Value> {
        let mut scope = Scope::default();
        for (name, value) in &self.reads {
            scope.bind(name, Datum::Tensor(place(builder, *value)));
        }
        scope.tensor(builder, &self.code)
    }
}

/// The graph that an engine is given. It shows the nodes as they were then; changes apply when the
/// engine returns.
pub struct Graph<'a> {
    oracle: &'a dyn Oracle,
    graph: &'a tuck_ir::Graph,
    /// Each value, by its name as an expression writes it.
    values: HashMap<String, Value>,
    redefined: BTreeMap<Value, Definition>,
}

impl<'a> Graph<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, graph: &'a tuck_ir::Graph) -> Self {
        let values = graph.iter().map(|(value, node)| (quoted(&node.name), value)).collect();
        Self { oracle, graph, values, redefined: BTreeMap::new() }
    }

    /// Every node, each after its operands.
    pub fn nodes(&self) -> Vec<Node> {
        self.graph.values().map(|value| Node::of(self.graph, value)).collect()
    }

    /// The node of a value, which is named as by [`Node::name`] or by [`Node::operands`].
    pub fn node(&self, name: &str) -> Option<Node> {
        self.find(name).map(|value| Node::of(self.graph, value))
    }

    /// Defines a value anew, by an expression in the syntax of `.tuck` files over the values that
    /// come before it.
    ///
    /// An expression that is ill-typed, or of another type than the value, is refused and changes
    /// nothing. Values that nothing reads any longer are dropped.
    pub fn redefine(&mut self, name: &str, expression: &str) -> Result<(), Error> {
        let (value, definition) = self.checked(name, expression).map_err(|error| {
            Error::unplaced(Diagnostic {
                message: format!("`{name}` can't be `{expression}`: {error}"),
                ..error
            })
        })?;
        self.redefined.insert(value, definition);
        Ok(())
    }

    fn find(&self, name: &str) -> Option<Value> {
        self.values.get(name).or_else(|| self.values.get(&quoted(name))).copied()
    }

    fn checked(&self, name: &str, expression: &str) -> Checked<(Value, Definition)> {
        let refuse = |why: String| Diagnostic::error("engine", why);
        let names = || self.graph.nodes.iter().map(|node| &node.name);
        let value = self.find(name).ok_or_else(|| {
            refuse("there is no such value".into()).help(did_you_mean(name, names()))
        })?;
        let node = &self.graph[value];
        if node.op.is_parameter() || self.oracle.library().has_effects(&node.op) {
            return Err(refuse("a parameter, or an op with side effects, must stay".into()));
        }
        let site = Site::Value(node.name.clone());
        let result = parse_expression(expression, &site)?;
        let found = |name: Name| Some((name.clone(), *self.values.get(&quoted(&name))?));
        let reads: Vec<_> = names_in(&result).into_iter().filter_map(found).collect();
        if let Some((later, _)) = reads.iter().find(|read| read.1 >= value) {
            return Err(refuse(format!("`{later}` does not come before it")));
        }
        let code =
            Code { tree: Block { bindings: Vec::new(), result }, text: expression.into(), site };
        let (definition, mut scratch) = (Definition { code, reads }, Builder::new(self.oracle));
        let made =
            definition.build(&mut scratch, |scratch, read| scratch.copy(&self.graph[read], &[]))?;
        same_type(&scratch[made], node).map(|()| (value, definition))
    }

    /// The graph with the changes of the engine of this name.
    pub(super) fn finish(self, engine: &Name) -> Checked<tuck_ir::Graph> {
        let mut builder = Builder::rebuilding(self.oracle, self.graph);
        let mut moved: Vec<Value> = Vec::with_capacity(self.graph.nodes.len());
        for (value, node) in self.graph.iter() {
            let place = |old: &Value| moved[*old];
            let made = match self.redefined.get(&value) {
                None => builder.copy(node, &node.operands.iter().map(place).collect::<Vec<_>>()),
                Some(definition) => {
                    let origin = Origin {
                        by: Some(Provenance::Named(engine.clone())),
                        ..node.origin.clone()
                    };
                    builder.define(&node.name, origin, |builder| {
                        definition.build(builder, |_, old| place(&old))
                    })?
                }
            };
            same_type(&builder[made], node)?;
            moved.push(made);
        }
        Ok(prune(self.oracle, &builder.finish_like(self.graph, &moved)).graph)
    }
}

fn same_type(made: &tuck_ir::Node, old: &tuck_ir::Node) -> Checked<()> {
    if made.ty == old.ty {
        return Ok(());
    }
    Err(Diagnostic::error("engine", format!("it gives {} in place of {}", made.ty, old.ty))
        .at_value(&old.name, "here"))
}

/// The graph as it was given, in the syntax of `.tuck` files.
impl fmt::Debug for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.graph, f)
    }
}
