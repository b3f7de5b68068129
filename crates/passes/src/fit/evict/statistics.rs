//! Computing the statistics of a norm apart from its result.
//!
//! A norm or a softmax reduces each row, and then reads the row again. As one kernel it can't be cut
//! within a row, which for a group norm or an instance norm is a whole image. Taken apart, it is a
//! few reductions and an elementwise op:
//!
//! ```text
//!                                  mean = reduce_mean(x)
//! y = standardize(x)      ─►       scale = …(x, mean)
//!                                  y = mul(sub(x, mean), scale)
//! ```
//!
//! The last of those can be cut along any axis, together with its readers. And where `x` is cheap,
//! it can be computed again for that op, so that neither `x` nor `y` ever exists whole.

use tuck_ir::{Body, Diagnostic, Graph, Limit, Op, OpKind, Origin, Provenance, Tensor, Value};
use tuck_ops::primitive::Reduce;
use tuck_ops::{Builder, Checked, Editor, Kernel, Primitive, Work};

use crate::fit::baseline::Baseline;

/// A row of fewer elements than this is a small enough piece.
const LONG_ROW: usize = 2048;

/// A kernel that reduces long rows, and gives a result for each of their elements.
#[derive(Clone, PartialEq)]
pub(super) struct LongNorm {
    pub(super) node: Value,
    /// The value that it normalizes, from before any reshape that groups its rows.
    pub(super) data: Value,
    /// For each axis of the kernel, the axes that it is divided into, so that `data` keeps its own.
    divisions: Vec<Vec<usize>>,
}

/// A norm whose statistics have been written, and whose last op has not.
pub(super) struct OpenedNorm {
    /// The kernel's steps, on the divided axes. Its parameters are the kernel's operands.
    steps: Graph,
    /// For each of those steps, its value in the edited graph, if it has one of its own.
    written: Vec<Option<Value>>,
}

impl LongNorm {
    pub(super) fn at(baseline: &Baseline, node: Value) -> Option<Self> {
        let meaning = baseline.meaning(node);
        let kernel = meaning.kernel.as_ref()?;
        let row: usize = kernel.axes.iter().map(|&axis| kernel.domain[axis]).product();
        let is_long_norm = row >= LONG_ROW
            && *meaning.result.shape == *kernel.domain
            && kernel.steps.len() <= Body::MAX_STEPS
            && meaning.is_repeatable()
            && !meaning.is_bounded()
            && !baseline.is_update(node)
            && !meaning.operands.iter().any(|ty| ty.is_shard());
        if !is_long_norm {
            return None;
        }

        let graph = baseline.graph();
        let fills_domain = |&operand: &Value| *graph[operand].ty.shape == *kernel.domain;
        let full_operands = graph[node].operands.iter().copied().filter(fills_domain);
        let operand = full_operands.max_by_key(|&operand| baseline.bytes(operand))?;
        if is_reshape(baseline, operand) && !baseline.meaning(operand).is_bounded() {
            let data = graph[operand].operands[0];
            if let Some(divisions) = divide(&kernel.domain, &graph[data].ty.shape)
                && divisions.concat().len() <= Limit::RANK.most
            {
                return Some(Self { node, data, divisions });
            }
        }
        let divisions = kernel.domain.iter().map(|&extent| vec![extent]).collect();
        Some(Self { node, data: operand, divisions })
    }

    pub(super) fn describe(&self, baseline: &Baseline) -> Diagnostic {
        let name = &baseline.graph()[self.node].name;
        let message =
            format!("the statistics of `{name}` are computed first, so that its rows can be cut");
        Diagnostic::note("split", message).at_value(name, "computed in two passes")
    }

    /// Writes the statistics.
    pub(super) fn open(&self, editor: &mut Editor<'_>, baseline: &Baseline) -> Checked<OpenedNorm> {
        let meaning = baseline.meaning(self.node);
        let kernel = meaning.kernel.as_ref().expect("a long norm is a kernel");
        let steps = self.steps_of(Builder::new(editor.builder().oracle()), kernel)?;
        let mut opened = OpenedNorm { written: vec![None; steps.nodes.len()], steps };

        self.write_operands(editor, baseline, &mut opened)?;
        for statistic in statistics_of(&opened.steps) {
            let value = self.write_step(editor, baseline, &opened, statistic, "statistic")?;
            opened.written[statistic.index()] = Some(value);
        }
        Ok(opened)
    }

    /// Writes the elementwise op, which reads the newest copy of the data.
    pub(super) fn close(
        &self,
        editor: &mut Editor<'_>,
        baseline: &Baseline,
        mut opened: OpenedNorm,
    ) -> Checked<()> {
        self.write_operands(editor, baseline, &mut opened)?;
        let result = opened.steps.outputs[0].value;
        let applied = self.write_step(editor, baseline, &opened, result, "applied")?;

        // A reshape that undoes the grouping reads the divided axes, which it can cut along.
        let graph = baseline.graph();
        let users = baseline.users[self.node].iter().copied();
        for old in users.filter(|&user| is_reshape(baseline, user)).chain([self.node]) {
            let origin = graph[old].stood_for_by(Provenance::Split);
            editor
                .redefine(old, origin, |builder| reshape(builder, applied, &graph[old].ty.shape))?;
        }
        Ok(())
    }

    /// The shape of something that broadcasts to the kernel's domain, on the divided axes.
    fn divided(&self, shape: &[usize]) -> Vec<usize> {
        let missing = std::iter::repeat_n(&1, self.divisions.len() - shape.len());
        let mut divided = Vec::new();
        for (&extent, parts) in missing.chain(shape).zip(&self.divisions) {
            divided.extend(parts.iter().map(|&part| if extent == 1 { 1 } else { part }));
        }
        divided
    }

    fn steps_of(&self, mut builder: Builder<'_>, kernel: &Kernel) -> Checked<Graph> {
        let first_part = |axis: usize| self.divisions[..axis].iter().map(Vec::len).sum::<usize>();
        let parts_of = |&axis: &usize| first_part(axis)..first_part(axis + 1);
        let axes: Vec<usize> = kernel.axes.iter().flat_map(parts_of).collect();

        // Each step of the kernel adds one node, so it has the same number in the graph.
        let mut last = Value::at(0);
        for step in &kernel.steps {
            let operands: Vec<Value> = step.operands.iter().copied().map(Value::at).collect();
            last = match &step.work {
                Work::Operand(position) => {
                    let ty = step.ty.with_shape(self.divided(&step.ty.shape));
                    builder.input(&format!("x{position}").into(), ty)
                }
                Work::Literal(scalar) => {
                    builder.add(&Tensor::scalar(step.ty.dtype, *scalar).into(), &[])?
                }
                Work::Apply(Primitive::Reduce(reduce)) => {
                    let reduce = Reduce { by: reduce.by, axes: axes.clone() };
                    builder.add(&Primitive::Reduce(reduce).op(), &operands)?
                }
                Work::Apply(primitive) => builder.add(&primitive.op(), &operands)?,
            };
        }
        Ok(builder.finish([("result".into(), last)]))
    }

    fn write_operands(
        &self,
        editor: &mut Editor<'_>,
        baseline: &Baseline,
        opened: &mut OpenedNorm,
    ) -> Checked<()> {
        let graph = baseline.graph();
        let operands = &graph[self.node].operands;
        for (position, &operand) in operands.iter().enumerate() {
            // A fused op has an operand for each time that it reads a value.
            if let Some(earlier) = operands[..position].iter().position(|&it| it == operand) {
                opened.written[position] = opened.written[earlier];
                continue;
            }
            let is_grouped =
                is_reshape(baseline, operand) && graph[operand].operands[0] == self.data;
            let source = if is_grouped { self.data } else { operand };
            let newest = editor.moved()[source];
            let shape = &opened.steps[Value::at(position)].ty.shape;

            let builder = editor.builder();
            let name = builder.names().fresh(&format!("{}.divided", graph[source].name).into());
            let origin = Origin::default().placed(graph[source].origin.placement);
            let divided =
                builder.define(&name, origin, |builder| reshape(builder, newest, shape))?;
            opened.written[position] = Some(divided);
        }
        Ok(())
    }

    /// Writes one op for a step, and for all the steps that lead to it from those already written.
    fn write_step(
        &self,
        editor: &mut Editor<'_>,
        baseline: &Baseline,
        opened: &OpenedNorm,
        step: Value,
        role: &str,
    ) -> Checked<Value> {
        let OpenedNorm { steps, written } = opened;
        let is_inside = |it: Value| written[it.index()].is_none() && !steps[it].op.is_source();
        let too_long = || Diagnostic::bug("a part of a norm has more steps than the norm");
        let (body, reads) = Body::carve(steps, step, is_inside).ok_or_else(too_long)?;
        let operands: Vec<Value> = reads.iter().filter_map(|read| written[read.index()]).collect();

        let node = &baseline.graph()[self.node];
        let builder = editor.builder();
        let name = builder.names().fresh(&format!("{}.{role}", node.name).into());
        let op = OpKind::Fused(body).into();
        builder.define(&name, node.stood_for_by(Provenance::Split), |it| it.add(&op, &operands))
    }
}

/// The steps that hold one number for each row, and that are read for each element.
fn statistics_of(steps: &Graph) -> Vec<Value> {
    let elements = steps[steps.outputs[0].value].ty.elements();
    let is_full = |step: Value| steps[step].ty.elements() == elements;
    let users = steps.users();

    let mut is_reduced = steps.table(false);
    let mut statistics = Vec::new();
    for (step, node) in steps.iter() {
        is_reduced[step] = !is_full(step)
            && node.operands.iter().any(|&operand| is_full(operand) || is_reduced[operand]);
        if is_reduced[step] && users[step].iter().any(|&user| is_full(user)) {
            statistics.push(step);
        }
    }
    statistics
}

fn is_reshape(baseline: &Baseline, value: Value) -> bool {
    matches!(baseline.meaning(value).primitive(), Some(Primitive::Reshape(_)))
}

/// The value in this shape, with no op if it has that already.
fn reshape(builder: &mut Builder<'_>, value: Value, shape: &[usize]) -> Checked<Value> {
    if *builder[value].ty.shape == *shape {
        return Ok(value);
    }
    builder.add(&Op::named("reshape", [("shape", shape.to_vec().into())]), &[value])
}

/// Divides each axis of `shape` wherever an axis of `other`, which has as many elements, ends. From
/// `[32, 256]` and `[128, 8, 8]` that gives `[[32], [4, 8, 8]]`.
fn divide(shape: &[usize], other: &[usize]) -> Option<Vec<Vec<usize>>> {
    let mut others = other.iter().copied();
    // What is left of the other shape's axis in hand.
    let mut other_left = 1;
    let mut divisions = Vec::new();
    for &extent in shape {
        let mut parts = if extent == 1 { vec![1] } else { Vec::new() };
        let mut left = extent;
        while left > 1 {
            while other_left == 1 {
                other_left = others.next()?;
            }
            let part = left.min(other_left);
            if part == 0 || !left.is_multiple_of(part) || !other_left.is_multiple_of(part) {
                return None;
            }
            parts.push(part);
            left /= part;
            other_left /= part;
        }
        divisions.push(parts);
    }
    Some(divisions)
}
