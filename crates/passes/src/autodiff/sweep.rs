//! The reverse sweep: the walk from a graph's result back to its parameters.
//!
//! When the walk reaches a node, all the node's readers have been passed, so its gradient is
//! complete. The op's declaration then says what that adds to the gradient of each operand. An op
//! that declares nothing is differentiated by a sweep of its own body.

use tuck_ir::{Diagnostic, Graph, OpKind, Renumbering, Site, Value, ValueMap};
use tuck_ops::{Backward, Builder, Checked, Gradient, Meaning};

use super::active;

/// How many values are shown at each end of a long path.
const PATH_ENDS: usize = 6;

/// The new nodes that take a gradient from a reader back to one of its operands.
pub(super) struct BackwardEdge {
    /// They run from this one up to the first of the next edge.
    pub(super) first_node: Value,
    pub(super) reader: Value,
    pub(super) operand: Value,
}

/// A sweep of the model, or of one op's body.
pub(super) struct Sweep<'a> {
    forward: &'a Graph,
    /// Where each forward value is in the graph that is being built.
    moved: &'a Renumbering,
    is_active: ValueMap<bool>,
    /// For each forward value, the sum of what its readers have given it so far.
    gradients: ValueMap<Option<Value>>,
    edges: Vec<BackwardEdge>,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(
        forward: &'a Graph,
        moved: &'a Renumbering,
        is_active: ValueMap<bool>,
    ) -> Self {
        Self { forward, moved, is_active, gradients: forward.table(None), edges: Vec::new() }
    }

    /// Says what the nodes that are added to `built` from now on are for.
    pub(super) fn begin_edge(&mut self, built: &Graph, reader: Value, operand: Value) {
        self.edges.push(BackwardEdge { first_node: built.nodes.next_key(), reader, operand });
    }

    pub(super) fn edges(&self) -> &[BackwardEdge] {
        &self.edges
    }

    /// A forward value's gradient, unless it is zero.
    pub(super) fn gradient(&self, value: Value) -> Option<Value> {
        self.gradients[value]
    }

    /// The forward value for whose gradient a node was added.
    pub(super) fn added_for(&self, node: Value) -> Value {
        let begun = self.edges.partition_point(|edge| edge.first_node <= node);
        self.edges[begun.saturating_sub(1)].operand
    }

    /// Adds the gradient of each active value. `seed` is that of the first output.
    pub(super) fn run(&mut self, builder: &mut Builder<'_>, seed: Value) -> Checked<()> {
        let forward = self.forward;
        self.gradients[forward.outputs[0].value] = Some(seed);
        for (value, node) in forward.iter().rev() {
            if self.is_active[value]
                && !node.op.is_source()
                && let Some(gradient) = self.gradients[value]
            {
                self.pass_back(builder, value, gradient)?;
            }
        }
        Ok(())
    }

    /// Adds what a node's complete gradient gives to each of its operands.
    fn pass_back(
        &mut self,
        builder: &mut Builder<'_>,
        value: Value,
        gradient: Value,
    ) -> Checked<()> {
        let node = &self.forward[value];
        let meaning = builder.oracle().meaning(self.forward, value)?;
        if meaning.exchange().is_some() || matches!(node.op.kind(), OpKind::Piece(_)) {
            self.begin_edge(builder.graph(), value, value);
            return Err(no_gradient(&meaning));
        }
        let operands = self.moved.all(&node.operands);
        let backward = Backward {
            meaning: &meaning,
            operands: &operands,
            result: self.moved[value],
            gradient,
        };

        // Weights tend to be the last operands. Their gradients go first, while that of the
        // activation doesn't yet take room.
        for (position, &operand) in node.operands.iter().enumerate().rev() {
            if !self.is_active[operand] || !meaning.reads(position) {
                continue;
            }
            self.begin_edge(builder.graph(), value, operand);
            if position == 0
                && let Some(sum) = self.gradients[operand]
                && let Some(sum) = backward.added_to_slice(builder, sum)?
            {
                self.gradients[operand] = Some(sum);
                continue;
            }
            let Some(term) = contribution(builder, &backward, position)? else { continue };
            self.gradients[operand] = Some(match self.gradients[operand] {
                Some(sum) => builder.call("add", &[sum, term], [])?,
                None => term,
            });
        }
        Ok(())
    }

    /// An error of the latest edge, with its place and the path that led there from the loss.
    pub(super) fn with_path(&self, mut error: Diagnostic) -> Diagnostic {
        let Some(latest) = self.edges.last() else { return error };
        let mut path = vec![latest.reader];
        for edge in self.edges.iter().rev() {
            if path.last() == Some(&edge.operand) && edge.reader != edge.operand {
                path.push(edge.reader);
            }
        }

        let quoted = |&value: &Value| format!("`{}`", self.forward[value].name);
        let mut names: Vec<String> = path.iter().rev().map(quoted).collect();
        if names.len() > 2 * PATH_ENDS + 1 {
            let skipped = names.drain(PATH_ENDS..names.len() - PATH_ENDS).count();
            names.insert(PATH_ENDS, format!("({skipped} more)"));
        }
        error.message += &format!("\nthe path from the loss is {}", names.join(" → "));
        let site = Site::Value(self.forward[latest.reader].name.clone());
        error.first_at(site, "the gradient stops here")
    }
}

/// What one use of an op adds to the gradient of the operand at this position, unless that is zero.
fn contribution(
    builder: &mut Builder<'_>,
    backward: &Backward<'_>,
    position: usize,
) -> Checked<Option<Value>> {
    match backward.declared(builder, position)? {
        Gradient::Value(gradient) => Ok(Some(gradient)),
        Gradient::Zero => Ok(None),
        Gradient::Undeclared => match backward.meaning.body() {
            Some(body) => through_body(builder, backward, body, Value::at(position)),
            None => Err(no_gradient(backward.meaning)),
        },
    }
}

/// The gradient of one `parameter` of an op's body. It recurses only as deep as ops are defined.
fn through_body(
    builder: &mut Builder<'_>,
    backward: &Backward<'_>,
    body: &Graph,
    parameter: Value,
) -> Checked<Option<Value>> {
    // The inside of the body is computed again. What no gradient reads of it is pruned later.
    let mut moved = Renumbering::empty(body);
    for (value, node) in body.iter() {
        let new = if let Some(&operand) = backward.operands.get(value.index()) {
            operand
        } else if value == body.outputs[0].value {
            backward.result
        } else {
            builder.add(&node.op, &moved.all(&node.operands))?
        };
        moved.set(value, new);
    }

    let is_active = active::between(builder.oracle(), body, &[parameter])?;
    let mut sweep = Sweep::new(body, &moved, is_active);
    sweep.run(builder, backward.gradient)?;
    Ok(sweep.gradient(parameter))
}

fn no_gradient(meaning: &Meaning) -> Diagnostic {
    let help = if matches!(meaning.op.kind(), OpKind::Piece(_)) {
        "put `autodiff` before `fit`"
    } else {
        "declare one under `gradient:` in the op's YAML, or list the weights before it under \
         `frozen`"
    };
    let message = format!("`{}` has no gradient", meaning.op.label());
    Diagnostic::error("no-gradient", message).help(help)
}
