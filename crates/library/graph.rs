//! The graph that a user's engine looks at and changes.
//!
//! An engine changes a graph by redefining its values. Each new definition is type-checked at once,
//! so that the engine hears of its own mistakes, and all are applied in one edit when it returns.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use tuck_config::Code;
use tuck_ir::syntax::{Block, parse_expression, quoted};
use tuck_ir::{Diagnostic, Edited, Name, Origin, Provenance, Site, Value, did_you_mean};
use tuck_ops::language::{Datum, Scope, names_in};
use tuck_ops::{Builder, Checked, Editor, Oracle};

use crate::{Error, Node};

/// The graph that an engine is given. It shows the nodes as they were then; changes apply when the
/// engine returns.
pub struct Graph<'a> {
    oracle: &'a dyn Oracle,
    graph: &'a tuck_ir::Graph,
    /// Each value, by its name as an expression writes it.
    values: HashMap<String, Value>,
    redefined: BTreeMap<Value, Redefinition>,
}

/// An expression that is to take a value's place.
struct Redefinition {
    code: Code<Block>,
    /// The values that the expression names.
    reads: Vec<Value>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(oracle: &'a dyn Oracle, graph: &'a tuck_ir::Graph) -> Self {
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
        self.try_redefine(name, expression).map_err(|error| {
            let message = format!("`{name}` can't be `{expression}`: {error}");
            Error::unplaced(Diagnostic { message, ..error })
        })
    }

    fn try_redefine(&mut self, name: &str, expression: &str) -> Checked<()> {
        let Some(value) = self.find(name) else {
            let known = self.graph.nodes.iter().map(|node| &node.name);
            return Err(refusal("there is no such value").help(did_you_mean(name, known)));
        };
        let node = &self.graph[value];
        if node.op.is_parameter() || self.oracle.library().has_effects(&node.op) {
            return Err(refusal("a parameter, or an op with side effects, must stay"));
        }
        let definition = self.parse(value, expression)?;

        // Building it in a scratch graph finds its type, and changes nothing if that is wrong.
        let mut scratch = Builder::new(self.oracle);
        let stand_ins: Vec<Value> =
            definition.reads.iter().map(|&read| scratch.copy(&self.graph[read], &[])).collect();
        let built = self.build(&definition, &mut scratch, &stand_ins)?;
        check_same_type(&scratch[built], node)?;

        self.redefined.insert(value, definition);
        Ok(())
    }

    fn find(&self, name: &str) -> Option<Value> {
        self.values.get(name).or_else(|| self.values.get(&quoted(name))).copied()
    }

    /// Parses a new definition of `value`, which may read only earlier values.
    fn parse(&self, value: Value, expression: &str) -> Checked<Redefinition> {
        let site = Site::Value(self.graph[value].name.clone());
        let result = parse_expression(expression, &site)?;
        let mut reads = Vec::new();
        for name in names_in(&result) {
            // A name that is no value is reported when the expression is built.
            let Some(&read) = self.values.get(&quoted(&name)) else { continue };
            if read >= value {
                return Err(refusal(format!("`{name}` does not come before it")));
            }
            reads.push(read);
        }
        let tree = Block { bindings: Vec::new(), result };
        Ok(Redefinition {
            code: Code { tree, text: expression.into(), site, variant: None },
            reads,
        })
    }

    /// Adds a definition to another graph, in which `stand_ins` are the values that it reads.
    fn build(
        &self,
        definition: &Redefinition,
        builder: &mut Builder<'_>,
        stand_ins: &[Value],
    ) -> Checked<Value> {
        let mut scope = Scope::default();
        for (&read, &stand_in) in definition.reads.iter().zip(stand_ins) {
            scope.bind(&self.graph[read].name, Datum::Tensor(stand_in));
        }
        scope.tensor(builder, &definition.code)
    }

    /// Applies the changes, and credits the new nodes to the engine of this name.
    pub(crate) fn finish(self, engine: &Name) -> Checked<Edited> {
        let mut editor = Editor::new(self.oracle, self.graph);
        for (value, node) in self.graph.iter() {
            let Some(definition) = self.redefined.get(&value) else {
                editor.keep(value);
                continue;
            };
            let by = Some(Provenance::Named(engine.clone()));
            let origin = Origin { by, ..node.origin.clone() };
            let reads = editor.moved().all(&definition.reads);
            let new = editor
                .redefine(value, origin, |builder| self.build(definition, builder, &reads))?;
            check_same_type(&editor.graph()[new], node)?;
        }
        Ok(editor.finish_pruned())
    }
}

fn check_same_type(new: &tuck_ir::Node, old: &tuck_ir::Node) -> Checked<()> {
    if new.ty == old.ty {
        return Ok(());
    }
    let message = format!("it gives {} in place of {}", new.ty, old.ty);
    Err(refusal(message).at_value(&old.name, "here"))
}

fn refusal(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("engine", message)
}

/// The graph as it was given, in the syntax of `.tuck` files.
impl fmt::Debug for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.graph, f)
    }
}
