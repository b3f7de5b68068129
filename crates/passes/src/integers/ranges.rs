//! Range analysis: an interval that holds every element of each integer value, in any run that
//! succeeds. An op of which it knows nothing may give any value of its type.

use tuck_ir::{DType, Graph, Type, Value};
use tuck_ops::primitive::{Binary, Combine, Reduction};
use tuck_ops::{Checked, Meaning, Oracle, Primitive};

use super::interval::Interval;

/// What is known of one value.
#[derive(Clone, Copy)]
pub(super) struct Range {
    elements: Interval,
    /// Whether its op gives the same result in 32 bits: the operands, the result and every step of
    /// a body fit.
    pub runs_narrow: bool,
}

impl Range {
    /// The type to hold a value of `dtype` in.
    pub(super) fn held_as(&self, dtype: DType) -> DType {
        if fits(self.elements, dtype) { dtype.narrowed() } else { dtype }
    }
}

/// Whether the elements lose nothing if their type is narrowed.
fn fits(elements: Interval, dtype: DType) -> bool {
    dtype.narrowed() == dtype || elements.fits(dtype.narrowed())
}

/// The range of each value. With `bounds_inputs`, an input that is an index has the range that a
/// valid one has. Whoever fills it must then refuse a value that its narrow type can't hold.
pub(super) fn ranges(
    oracle: &dyn Oracle,
    graph: &Graph,
    bounds_inputs: bool,
) -> Checked<Vec<Range>> {
    let mut given = vec![None; graph.nodes.len()];
    if bounds_inputs {
        let extents = indexed_extents(oracle, graph)?;
        for (input, node) in graph.inputs() {
            let is_signed = Interval::of_type(node.ty.dtype).least < 0;
            let valid = |extent: usize| {
                let extent = extent as i128;
                Interval::new(if is_signed { -extent } else { 0 }, extent - 1)
            };
            // A narrower input is not checked where it is filled, and may hold anything.
            let is_wide = node.ty.dtype.narrowed() != node.ty.dtype;
            given[input] = extents[input].filter(|_| is_wide).map(valid);
        }
    }
    propagate(oracle, graph, &given)
}

/// For each value all of whose elements are read as indices, the extent of an axis that they index.
fn indexed_extents(oracle: &dyn Oracle, graph: &Graph) -> Checked<Vec<Option<usize>>> {
    let mut extents = vec![None; graph.nodes.len()];
    for (value, node) in graph.iter().rev().filter(|(_, node)| node.ty.elements() > 0) {
        let meaning = &*oracle.meaning(graph, value)?;
        let mut note = |operand: Value, extent: Option<usize>| {
            extents[operand] = extents[operand].or(extent);
        };
        match meaning.primitive() {
            Some(Primitive::Gather(op)) => {
                note(node.operands[1], Some(meaning.operands[0].shape[op.axis]));
            }
            Some(Primitive::GatherElements(op)) => {
                note(node.operands[1], Some(meaning.operands[0].shape[op.axis]));
            }
            _ if rearranges(oracle, meaning) => {
                let operand = node.operands[0].index();
                extents[operand] = extents[operand].or(extents[value]);
            }
            _ => {}
        }
    }
    Ok(extents)
}

/// Whether the result has each element of the one operand, as `reshape` and `squeeze` give. It
/// recurses only as deep as ops are defined.
fn rearranges(oracle: &dyn Oracle, meaning: &Meaning) -> bool {
    let Some(body) = meaning.body().filter(|_| meaning.operands.len() == 1) else {
        return matches!(
            meaning.primitive(),
            Some(Primitive::Identity(_) | Primitive::Reshape(_) | Primitive::Transpose(_))
        );
    };
    let mut steps = body.values().skip(1);
    steps.all(|step| oracle.meaning(body, step).is_ok_and(|inner| rearranges(oracle, &inner)))
}

/// `given` has what is known of the parameters, by position. It recurses only as deep as ops are
/// defined and calls are nested.
fn propagate(
    oracle: &dyn Oracle,
    graph: &Graph,
    given: &[Option<Interval>],
) -> Checked<Vec<Range>> {
    let mut ranges: Vec<Range> = Vec::with_capacity(graph.nodes.len());
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        let operands: Vec<_> =
            node.operands.iter().map(|operand| ranges[*operand].elements).collect();
        let inner = if node.op.is_parameter() {
            let known = given.get(value.index()).copied().flatten();
            Range { elements: known.unwrap_or(Interval::ANY), runs_narrow: true }
        } else {
            of_op(oracle, &meaning, &operands)?
        };
        let elements = inner.elements.stored_as(node.ty.dtype);
        let operands_fit =
            operands.iter().zip(&meaning.operands).all(|(&operand, ty)| fits(operand, ty.dtype));
        let runs_narrow = inner.runs_narrow && operands_fit && fits(elements, node.ty.dtype);
        ranges.push(Range { elements, runs_narrow });
    }
    Ok(ranges)
}

/// The result before it is stored, and whether the op's own steps fit.
fn of_op(oracle: &dyn Oracle, meaning: &Meaning, operands: &[Interval]) -> Checked<Range> {
    let given: Vec<_> = operands.iter().copied().map(Some).collect();
    let mut types = meaning.operands.iter().chain([&meaning.result]);
    if types.all(|ty| ty.dtype.is_float()) {
        return Ok(Range { elements: Interval::ANY, runs_narrow: false });
    }
    Ok(if let Some(tensor) = meaning.op.constant() {
        let each = tensor.iter().map(|element| Interval::only(element.as_int()));
        let elements = each.reduce(Interval::union).unwrap_or(Interval::only(0));
        Range { elements, runs_narrow: true }
    } else if let Some(primitive) = meaning.primitive() {
        Range { elements: of_primitive(primitive, meaning, operands), runs_narrow: true }
    } else if let Some(body) = meaning.body() {
        let inner = propagate(oracle, body, &given)?;
        Range {
            elements: inner[body.outputs[0].value].elements,
            runs_narrow: body
                .iter()
                .all(|(value, node)| fits(inner[value].elements, node.ty.dtype)),
        }
    } else if let Some(call) = meaning.op.invocation().filter(|_| !meaning.result.dtype.is_float())
    {
        let graph = call.function.graph();
        let inner = propagate(oracle, graph, &given)?;
        let elements = inner[graph.outputs[call.result].value].elements;
        Range { elements, runs_narrow: false }
    } else {
        Range { elements: Interval::ANY, runs_narrow: false }
    })
}

fn of_primitive(primitive: &Primitive, meaning: &Meaning, operands: &[Interval]) -> Interval {
    let (Some(&x), Some(ty)) = (operands.first(), meaning.operands.first()) else {
        return Interval::ANY;
    };
    let union = |parts: &[Interval]| parts.iter().copied().fold(parts[0], Interval::union);
    match primitive {
        Primitive::Unary(op) => x.unary(*op),
        Primitive::Binary(op) => x.binary(*op, operands[1]),
        Primitive::Where(_) => union(&operands[1..]),
        Primitive::Concat(_) | Primitive::Join(_) => union(operands),
        Primitive::Pad(op) => x.union(Interval::only(op.value.as_int())),
        Primitive::Reduce(op) => reduced(op.by, x, count(ty, &op.axes)),
        Primitive::CumSum(op) => x.union(Interval::only(0)).times(ty.shape[op.axis]),
        Primitive::ArgSort(op) => Interval::new(0, ty.shape[op.axis] as i128),
        Primitive::MatMul(op) if op.zero_points.is_empty() => {
            x.binary(Binary::Mul, operands[1]).times(ty.shape[ty.rank() - 1])
        }
        Primitive::ScatterElements(op) => scattered(op.reduction, meaning, operands),
        Primitive::ScatterNd(op) => scattered(op.reduction, meaning, operands),
        Primitive::Cast(_)
        | Primitive::Gather(_)
        | Primitive::GatherElements(_)
        | Primitive::GatherNd(_) => x,
        _ if meaning.is_view() => x,
        _ => Interval::ANY,
    }
}

fn count(ty: &Type, axes: &[usize]) -> usize {
    axes.iter().fold(1, |count, &axis| count.saturating_mul(ty.shape[axis]))
}

fn reduced(by: Reduction, x: Interval, count: usize) -> Interval {
    match by {
        Reduction::Sum => x.times(count),
        Reduction::Product => x.powers(count as i128),
        // Of no elements, an extreme is an end of the type.
        _ if count == 0 => Interval::ANY,
        Reduction::Mean | Reduction::Max | Reduction::Min => x,
    }
}

fn scattered(combine: Combine, meaning: &Meaning, operands: &[Interval]) -> Interval {
    let table = operands[0];
    let updates = operands[2];
    match combine {
        Combine::Replace | Combine::Max | Combine::Min => table.union(updates),
        Combine::Add => {
            let added = updates.union(Interval::only(0)).times(meaning.operands[2].elements());
            table.binary(Binary::Add, added)
        }
        Combine::Mul => Interval::ANY,
    }
}
