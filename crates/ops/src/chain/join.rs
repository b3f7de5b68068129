//! Making one chain of a path of nodes.
//!
//! Exporters often reshape an attention's scores on their way, say from `[batch * heads, …]` to
//! `[batch, heads, …]` to add a mask. A chain has one shape throughout. So it is given the **finest**
//! batch axes, of which each node's are a grouping, and the operands are reshaped to suit. That only
//! splits their axes, which a view can always do.

use std::collections::BTreeSet;

use tuck_ir::{Body, Extent, Graph, OpKind, Tensor, Type, Value, ValueMap};

use super::find::regroups_batches;
use super::heads::{RepeatedHeads, matrix_transpose};
use crate::body::{body_of, with_parameters};
use crate::primitive::Reduce;
use crate::{Builder, Meaning, Oracle, Primitive, Work};

/// A graph that gives the last value of a path by one chain, and perhaps some reshapes.
pub struct JoinedChain {
    /// It has one output.
    pub graph: Graph,
    /// The value of the path's graph that each of its parameters is.
    pub operands: Vec<Value>,
}

/// The nodes of a path that a [`ChainFinder`](super::ChainFinder) gave as a chain, if they are one.
pub fn join_chain(oracle: &dyn Oracle, graph: &Graph, path: &[Value]) -> Option<JoinedChain> {
    let meaning_of = |&value: &Value| oracle.meaning(graph, value).ok();
    let meanings: Vec<_> = path.iter().map(meaning_of).collect::<Option<_>>()?;
    let repeated: Vec<_> =
        path.iter().filter_map(|&member| RepeatedHeads::read_by(oracle, graph, member)).collect();
    let expands = || repeated.iter().map(|heads| heads.expanded);

    let mut finest = None;
    if !repeated.is_empty() || meanings.iter().any(|meaning| regroups_batches(meaning)) {
        let values = path.iter().copied().chain(expands());
        finest = Some(finest_batch(values.map(|value| &graph[value].ty))?);
    }

    let reads = path.iter().flat_map(|&member| graph[member].operands.iter().copied());
    let outside: BTreeSet<Value> =
        reads.filter(|read| !path.contains(read)).chain(expands()).collect();
    let operands: Vec<Value> = outside.into_iter().collect();
    let types: Vec<Type> = operands.iter().map(|&operand| graph[operand].ty.clone()).collect();
    let (builder, parameters) = with_parameters(oracle, &types);

    let mut joiner = PathJoiner { graph, builder, moved: graph.table(None), finest, repeated };
    for (&operand, parameter) in operands.iter().zip(parameters) {
        joiner.moved[operand] = Some(parameter);
    }
    for (&member, meaning) in path.iter().zip(&meanings) {
        joiner.moved[member] = Some(joiner.add_member(member, meaning)?);
    }
    Some(JoinedChain { graph: joiner.finish(*path.last()?)?, operands })
}

struct PathJoiner<'a> {
    graph: &'a Graph,
    builder: Builder<'a>,
    /// What stands for each node of the path so far, and for each value that the path reads.
    moved: ValueMap<Option<Value>>,
    /// The batch axes of the chain, if the path has a reshape.
    finest: Option<Vec<Extent>>,
    repeated: Vec<RepeatedHeads>,
}

impl PathJoiner<'_> {
    /// Adds the ops of a node. Like all that follows, it gives `None` where they are ill-typed.
    fn add_member(&mut self, member: Value, meaning: &Meaning) -> Option<Value> {
        let node = &self.graph[member];
        if regroups_batches(meaning) {
            return self.moved[node.operands[0]];
        }
        let mut operands = Vec::new();
        for (position, &operand) in node.operands.iter().enumerate() {
            operands.push(match self.as_literal(operand, position, meaning) {
                Some(literal) => self.builder.add(&literal.into(), &[]).ok()?,
                None => self.in_finest_batch(operand, &node.ty)?,
            });
        }
        if self.finest.is_some() {
            return self.add_primitives(meaning, operands);
        }

        let result = match (node.op.kind(), meaning.body()) {
            (OpKind::Fused(_), Some(body)) => {
                self.builder.splice(body, &operands, Builder::add).ok()?[0]
            }
            _ => self.builder.add(&node.op, &operands).ok()?,
        };
        (self.builder[result].ty == node.ty).then_some(result)
    }

    /// An operand as a scalar, if it is a constant of one element. A guard's zero may have an axis.
    fn as_literal(&self, operand: Value, position: usize, reader: &Meaning) -> Option<Tensor> {
        let kernel = reader.kernel.as_ref()?;
        let constant = self.graph[operand].op.constant()?;
        let element = constant.only().filter(|_| !kernel.head_reads(position))?;
        Some(Tensor::scalar(constant.ty().dtype, element))
    }

    /// An operand of a node of type `reader`, with each of its batch axes split into the finest.
    fn in_finest_batch(&mut self, operand: Value, reader: &Type) -> Option<Value> {
        if let Some(&heads) = self.repeated.iter().find(|heads| heads.factor == operand) {
            return self.without_copy(heads);
        }
        let value = self.moved[operand]?;
        let is_outside = self.builder[value].op.is_parameter();
        let shape = self.graph[operand].ty.extents();
        let Some(finest) = self.finest.as_ref().filter(|_| is_outside && shape.len() > 2) else {
            return Some(value);
        };

        let (own_batch, matrix) = shape.split_last_chunk::<2>()?;
        let reader_shape = reader.extents();
        let (batch, _) = reader_shape.split_last_chunk::<2>()?;
        let missing_axes = batch.len().checked_sub(own_batch.len())?;
        let mut parts = finest.iter();
        let mut split = Vec::new();
        let one = Extent::from(1_i64);
        for (axis, extent) in batch.iter().enumerate() {
            let is_broadcast =
                axis.checked_sub(missing_axes).is_none_or(|own| own_batch[own] == one);
            let mut covered = one.clone();
            while covered != *extent {
                let part = parts.next()?;
                covered = &covered * part;
                split.push(if is_broadcast { &one } else { part }.clone());
            }
        }
        split.extend_from_slice(matrix);
        self.reshaped(value, split)
    }

    /// A right factor as a view of the expand that it was copied from.
    fn without_copy(&mut self, heads: RepeatedHeads) -> Option<Value> {
        let expanded = self.graph[heads.expanded].ty.extents();
        let matrix = expanded.last_chunk::<2>()?;
        let shape = [&self.finest.as_ref()?[..], matrix].concat();
        let perm = matrix_transpose(shape.len());
        let split = self.reshaped(self.moved[heads.expanded]?, shape)?;
        if !heads.is_transposed {
            return Some(split);
        }
        self.builder.call("transpose", &[split], [("perm", perm.into())]).ok()
    }

    /// Adds a kernel on operands of another rank. Any op's attributes may count axes, so it goes by
    /// the primitives, of which only a reduction does.
    fn add_primitives(&mut self, meaning: &Meaning, mut values: Vec<Value>) -> Option<Value> {
        let kernel = meaning.kernel.as_ref()?;
        for step in &kernel.steps[values.len()..] {
            let reads: Vec<Value> = step.operands.iter().map(|&read| values[read]).collect();
            let op = match &step.work {
                Work::Apply(Primitive::Reduce(reduce)) if reduce.axes == [step.ty.rank() - 1] => {
                    let axes = vec![self.builder[reads[0]].ty.rank().checked_sub(1)?];
                    Primitive::Reduce(Reduce { axes, ..reduce.clone() }).op()
                }
                Work::Apply(
                    Primitive::Reduce(_) | Primitive::Conv(_) | Primitive::ConvTranspose(_),
                ) => return None,
                Work::Literal(element) => Tensor::scalar(step.ty.dtype, *element).into(),
                _ => step.op()?,
            };
            values.push(self.builder.add(&op, &reads).ok()?);
        }
        values.pop()
    }

    fn reshaped(&mut self, value: Value, shape: Vec<Extent>) -> Option<Value> {
        if self.builder[value].ty.extents() == shape {
            return Some(value);
        }
        self.builder.call("reshape", &[value], [("shape", shape.into())]).ok()
    }

    /// The graph that gives `last`, with all but the views as one op.
    fn finish(mut self, last: Value) -> Option<Graph> {
        let oracle = self.builder.oracle();
        let draft = self.builder.graph();
        let is_inside = |value: Value| oracle.meaning(draft, value).is_ok_and(|it| !it.is_view());
        let (body, reads) = Body::carve(draft, self.moved[last]?, is_inside)?;

        let fused = self.builder.add(&OpKind::Fused(body).into(), &reads).ok()?;
        oracle.meaning(self.builder.graph(), fused).ok()?.chain.as_ref()?;
        let result = self.reshaped(fused, self.graph[last].ty.extents())?;
        Some(body_of(self.builder, result))
    }
}

/// The fewest batch axes of which the batch axes of each of these types are a grouping. There are
/// none for `[2, 3]` and `[3, 2]`.
fn finest_batch<'t>(types: impl Iterator<Item = &'t Type>) -> Option<Vec<Extent>> {
    // For each axis of each type, how many batches the axes up to that one count.
    let mut counts = BTreeSet::from([Extent::from(1_i64)]);
    for ty in types {
        let extents = ty.extents();
        let (batch, _) = extents.split_last_chunk::<2>().filter(|_| ty.elements() > 0)?;
        counts.extend((1..=batch.len()).map(|axes| batch[..axes].iter().product::<Extent>()));
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(Extent::at_bound);
    counts.windows(2).map(|pair| pair[1].exact_div(&pair[0])).collect()
}
