//! Range analysis: an interval that holds every element of each integer value, in any run that
//! succeeds. An op that the analysis doesn't know may give any value of its type.

use tuck_ir::{DType, Graph, Type, Value, ValueMap};
use tuck_ops::primitive::{Binary, Combine, Reduction};
use tuck_ops::{Checked, Meaning, Oracle, Primitive};

use super::interval::Interval;

/// What is known of one value.
#[derive(Clone, Copy)]
pub(super) struct ValueRange {
    elements: Interval,
    /// Whether its op gives the same result in 32 bits. For that the operands, the result and every
    /// step of a body must fit.
    pub(super) runs_narrow: bool,
}

impl ValueRange {
    const UNKNOWN: Self = Self { elements: Interval::ANY, runs_narrow: false };

    /// The type to store this value in, where it has `dtype` now.
    pub(super) fn storage_type(&self, dtype: DType) -> DType {
        if survives_narrowing(self.elements, dtype) { dtype.narrowed() } else { dtype }
    }
}

/// What may be assumed of a graph's inputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputBounds {
    Unknown,
    /// A 64-bit input that is used as indices holds valid ones, or the run would fail. Whoever
    /// fills it must then refuse a value that its narrow type can't hold.
    ValidIndices,
}

/// Whether these elements lose nothing if their type is narrowed.
fn survives_narrowing(elements: Interval, dtype: DType) -> bool {
    dtype.narrowed() == dtype || elements.fits(dtype.narrowed())
}

/// The range of each value.
pub(super) fn ranges(
    oracle: &dyn Oracle,
    graph: &Graph,
    bounds: InputBounds,
) -> Checked<ValueMap<ValueRange>> {
    if bounds == InputBounds::Unknown {
        return propagate(oracle, graph, &|_| None);
    }
    let extents = indexed_extents(oracle, graph)?;
    let mut given = graph.table(None);
    for (input, node) in graph.arguments() {
        // A narrower input is not checked where it is filled, and so may hold anything.
        let dtype = node.ty.dtype;
        if dtype.narrowed() != dtype {
            given[input] = extents[input].map(|extent| valid_indices(extent, dtype));
        }
    }
    propagate(oracle, graph, &|parameter| given[parameter])
}

/// The indices of an axis. A negative one counts from the end.
fn valid_indices(extent: usize, dtype: DType) -> Interval {
    let extent = extent as i128;
    let is_signed = Interval::of_type(dtype).least < 0;
    Interval::new(if is_signed { -extent } else { 0 }, extent - 1)
}

/// For each value whose elements are all read as indices, the extent of an axis that they index.
fn indexed_extents(oracle: &dyn Oracle, graph: &Graph) -> Checked<ValueMap<Option<usize>>> {
    let mut extents: ValueMap<Option<usize>> = graph.table(None);
    // An op with an empty result reads no index.
    for (value, node) in graph.iter().rev().filter(|(_, node)| node.ty.elements() > 0) {
        let meaning = &*oracle.meaning(graph, value)?;
        let gathered_axis = match meaning.primitive() {
            Some(Primitive::Gather(op)) => Some(op.axis),
            Some(Primitive::GatherElements(op)) => Some(op.axis),
            _ => None,
        };
        if let Some(axis) = gathered_axis {
            let indices = node.operands[1];
            extents[indices].get_or_insert(meaning.operands[0].shape[axis]);
        } else if only_rearranges(oracle, meaning) {
            let operand = node.operands[0];
            extents[operand] = extents[operand].or(extents[value]);
        }
    }
    Ok(extents)
}

/// Whether the result has every element of the one operand, as with `reshape` and `squeeze`. It
/// recurses only as deep as ops are defined.
fn only_rearranges(oracle: &dyn Oracle, meaning: &Meaning) -> bool {
    match meaning.body() {
        Some(body) if meaning.operands.len() == 1 => {
            let rearranges = |step: Value| {
                oracle.meaning(body, step).is_ok_and(|inner| only_rearranges(oracle, &inner))
            };
            body.values().skip(1).all(rearranges)
        }
        _ => matches!(
            meaning.primitive(),
            Some(Primitive::Identity(_) | Primitive::Reshape(_) | Primitive::Transpose(_))
        ),
    }
}

/// The range of each value, where `given` tells what is known of each parameter. It recurses only
/// as deep as ops are defined and calls are nested.
fn propagate(
    oracle: &dyn Oracle,
    graph: &Graph,
    given: &dyn Fn(Value) -> Option<Interval>,
) -> Checked<ValueMap<ValueRange>> {
    let mut ranges: ValueMap<ValueRange> = ValueMap::with_capacity(graph.nodes.len());
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        let operands: Vec<Interval> =
            node.operands.iter().map(|&operand| ranges[operand].elements).collect();
        let computed = if node.op.is_parameter() {
            ValueRange { elements: given(value).unwrap_or(Interval::ANY), runs_narrow: true }
        } else {
            of_op(oracle, &meaning, &operands)?
        };

        let elements = computed.elements.stored_as(node.ty.dtype);
        let mut typed_operands = operands.iter().zip(&meaning.operands);
        let runs_narrow = computed.runs_narrow
            && survives_narrowing(elements, node.ty.dtype)
            && typed_operands.all(|(&operand, ty)| survives_narrowing(operand, ty.dtype));
        ranges.push(ValueRange { elements, runs_narrow });
    }
    Ok(ranges)
}

/// An op's result before it is stored in its type, and whether the op's own steps fit.
fn of_op(oracle: &dyn Oracle, meaning: &Meaning, operands: &[Interval]) -> Checked<ValueRange> {
    let gives_floats = meaning.result.dtype.is_float();
    if gives_floats && meaning.operands.iter().all(|ty| ty.dtype.is_float()) {
        return Ok(ValueRange::UNKNOWN);
    }
    if let Some(tensor) = meaning.op.constant() {
        let each = tensor.iter().map(|element| Interval::only(element.as_int()));
        let elements = each.reduce(Interval::union).unwrap_or(Interval::only(0));
        return Ok(ValueRange { elements, runs_narrow: true });
    }
    if let Some(primitive) = meaning.primitive() {
        let elements = of_primitive(primitive, meaning, operands);
        return Ok(ValueRange { elements, runs_narrow: true });
    }

    // The parameters of a body or a function are its first values, in the order of the operands.
    let given = |parameter: Value| operands.get(parameter.index()).copied();
    if let Some(body) = meaning.body() {
        let inner = propagate(oracle, body, &given)?;
        let runs_narrow = body
            .iter()
            .all(|(value, node)| survives_narrowing(inner[value].elements, node.ty.dtype));
        return Ok(ValueRange { elements: inner[body.outputs[0].value].elements, runs_narrow });
    }
    match meaning.op.invocation() {
        Some(call) if !gives_floats => {
            let callee = call.function.graph();
            let inner = propagate(oracle, callee, &given)?;
            let elements = inner[callee.outputs[call.result].value].elements;
            // A function keeps the types of its parameters.
            Ok(ValueRange { elements, runs_narrow: false })
        }
        _ => Ok(ValueRange::UNKNOWN),
    }
}

fn of_primitive(primitive: &Primitive, meaning: &Meaning, operands: &[Interval]) -> Interval {
    let Some(&first) = operands.first() else { return Interval::ANY };
    let ty = &meaning.operands[0];
    let union = |parts: &[Interval]| parts.iter().copied().fold(parts[0], Interval::union);
    match primitive {
        Primitive::Unary(op) => first.unary(*op),
        Primitive::Binary(op) => first.binary(*op, operands[1]),
        Primitive::Where(_) => union(&operands[1..]),
        Primitive::Concat(_) | Primitive::Join(_) => union(operands),
        Primitive::Pad(op) => first.union(Interval::only(op.value.as_int())),
        Primitive::Reduce(op) => {
            let least = op.axes.iter().map(|&axis| ty.extent(axis).least() as usize).product();
            reduced(op.by, first, least).union(reduced(op.by, first, elements_along(ty, &op.axes)))
        }
        Primitive::CumSum(op) => first.union(Interval::only(0)).times(ty.shape[op.axis]),
        Primitive::ArgSort(op) => Interval::new(0, ty.shape[op.axis] as i128),
        Primitive::MatMul(op) if op.zero_points.is_empty() => {
            let products = first.binary(Binary::Mul, operands[1]);
            let least = ty.extent(ty.rank() - 1).least() as usize;
            products.times(least).union(products.times(ty.shape[ty.rank() - 1]))
        }
        Primitive::ScatterElements(op) => scattered(op.reduction, meaning, operands),
        Primitive::ScatterNd(op) => scattered(op.reduction, meaning, operands),
        Primitive::UpdateSlice(_) => first.union(operands[1]),
        Primitive::Cast(_)
        | Primitive::Gather(_)
        | Primitive::GatherElements(_)
        | Primitive::GatherNd(_) => first,
        Primitive::Slice(_) | Primitive::Reshape(_) => first,
        _ if meaning.is_view() => first,
        _ => Interval::ANY,
    }
}

fn elements_along(ty: &Type, axes: &[usize]) -> usize {
    axes.iter().fold(1, |count, &axis| count.saturating_mul(ty.shape[axis]))
}

/// The result of reducing `count` elements.
fn reduced(by: Reduction, elements: Interval, count: usize) -> Interval {
    match by {
        Reduction::Sum => elements.times(count),
        Reduction::Product => elements.powers(count as i128),
        // The maximum of no elements is the least value of the type, and the other way round.
        _ if count == 0 => Interval::ANY,
        Reduction::Mean | Reduction::Max | Reduction::Min => elements,
    }
}

fn scattered(combine: Combine, meaning: &Meaning, operands: &[Interval]) -> Interval {
    let table = operands[0];
    let updates = operands[2];
    match combine {
        Combine::Replace | Combine::Max | Combine::Min => table.union(updates),
        Combine::Add => {
            // Any number of the updates may land on one element, from none to all.
            let added = updates.union(Interval::only(0)).times(meaning.operands[2].elements());
            table.binary(Binary::Add, added)
        }
        Combine::Mul => Interval::ANY,
    }
}
