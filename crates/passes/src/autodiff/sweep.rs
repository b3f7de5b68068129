//! The walk from a graph's result back to its parameters.

use tuck_ir::{Diagnostic, Graph, OpKind, Value};
use tuck_ops::{Backward, Builder, Checked, Gradient};

use super::active;

const NO_GRADIENT: &str = "no-gradient";
/// How many values are shown at each end of a long path.
const PATH_ENDS: usize = 6;

/// The nodes that take a gradient from a reader to one of its operands. They last until the next
/// step.
pub(super) struct Step {
    pub(super) first_node: usize,
    pub(super) reader: Value,
    pub(super) operand: Value,
}

/// The gradients of the values of the model, or of one op's body.
pub(super) struct Sweep<'a> {
    graph: &'a Graph,
    /// Where each value of the graph is in the builder.
    moved: &'a [Value],
    active: Vec<bool>,
    /// For each value, the sum of what its readers have given it so far.
    gradients: Vec<Option<Value>>,
    steps: Vec<Step>,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(graph: &'a Graph, moved: &'a [Value], active: Vec<bool>) -> Self {
        Self { graph, moved, active, gradients: vec![None; graph.nodes.len()], steps: Vec::new() }
    }

    /// Says what the nodes that are added next are for.
    pub(super) fn begin(&mut self, builder: &Builder<'_>, reader: Value, operand: Value) {
        self.steps.push(Step { first_node: builder.graph().nodes.len(), reader, operand });
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// A value's gradient, unless it is zero.
    pub(super) fn gradient(&self, value: Value) -> Option<Value> {
        self.gradients[value]
    }

    /// The value for whose gradient a node was added.
    pub(super) fn owner(&self, node: Value) -> Value {
        self.steps
            [self.steps.partition_point(|step| step.first_node <= node.index()).saturating_sub(1)]
        .operand
    }

    /// Adds the gradient of each active value, given that of the first output.
    pub(super) fn run(&mut self, builder: &mut Builder<'_>, seed: Value) -> Checked<()> {
        let graph = self.graph;
        self.gradients[graph.outputs[0].value] = Some(seed);
        for (value, node) in graph.iter().rev().filter(|(_, node)| !node.op.is_source()) {
            let Some(gradient) = self.gradient(value).filter(|_| self.active[value]) else {
                continue;
            };
            let operands: Vec<_> =
                node.operands.iter().map(|operand| self.moved[*operand]).collect();
            let meaning = builder.oracle().meaning(graph, value)?;
            let backward = Backward {
                meaning: &meaning,
                operands: &operands,
                result: self.moved[value],
                gradient,
            };
            if meaning.exchange().is_some() || matches!(node.op.kind(), OpKind::Piece(_)) {
                self.begin(builder, value, value);
                return Err(missing(&backward));
            }
            // Weights tend to come last. Their gradients go first, while the operand's doesn't yet
            // take room.
            for (position, &operand) in node.operands.iter().enumerate().rev() {
                if self.active[operand] && meaning.reads(position) {
                    self.begin(builder, value, operand);
                    let Some(part) = of_operand(builder, &backward, position)? else { continue };
                    let sum = self
                        .gradient(operand)
                        .map_or(Ok(part), |sum| builder.call("add", &[sum, part], []))?;
                    self.gradients[operand] = Some(sum);
                }
            }
        }
        Ok(())
    }

    /// An error of the latest step, with its place and the path that led there.
    pub(super) fn located(&self, mut error: Diagnostic) -> Diagnostic {
        let Some(latest) = self.steps.last() else { return error };
        let mut path = vec![latest.reader];
        for step in self.steps.iter().rev() {
            if path.last() == Some(&step.operand) && step.reader != step.operand {
                path.push(step.reader);
            }
        }
        let mut names: Vec<_> =
            path.iter().rev().map(|&value| format!("`{}`", self.graph[value].name)).collect();
        if names.len() > 2 * PATH_ENDS + 1 {
            let skipped = names.drain(PATH_ENDS..names.len() - PATH_ENDS).count();
            names.insert(PATH_ENDS, format!("({skipped} more)"));
        }
        error.message += &format!("\nthe path from the loss is {}", names.join(" → "));
        error.first_at(
            tuck_ir::Site::Value(self.graph[latest.reader].name.clone()),
            "the gradient stops here",
        )
    }
}

fn missing(backward: &Backward<'_>) -> Diagnostic {
    let help = match backward.meaning.op.kind() {
        OpKind::Piece(_) => "put `autodiff` before `fit`",
        _ => {
            "declare one under `gradient:` in the op's YAML, or list the weights before it under `frozen`"
        }
    };
    Diagnostic::error(NO_GRADIENT, format!("`{}` has no gradient", backward.meaning.op.label()))
        .help(help)
}

/// What one use of an op adds to an operand's gradient. It recurses only as deep as ops are
/// defined.
fn of_operand(
    builder: &mut Builder<'_>,
    backward: &Backward<'_>,
    position: usize,
) -> Checked<Option<Value>> {
    let body = match backward.declared(builder, position)? {
        Gradient::Value(gradient) => return Ok(Some(gradient)),
        Gradient::Zero => return Ok(None),
        Gradient::Undeclared => backward.meaning.body().ok_or_else(|| missing(backward))?,
    };
    // The inside of the body is computed again. What no gradient reads of it is pruned later.
    let mut moved = backward.operands.to_vec();
    for (value, node) in body.iter().skip(backward.operands.len()) {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(if value == body.outputs[0].value {
            backward.result
        } else {
            builder.add(&node.op, &operands)?
        });
    }
    let mut sweep =
        Sweep::new(body, &moved, active::between(builder.oracle(), body, &[Value::at(position)])?);
    sweep.run(builder, backward.gradient)?;
    Ok(sweep.gradient(Value::at(position)))
}
