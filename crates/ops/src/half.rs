//! Ops on f16 compute in f32, and round only their result.
//!
//! A body is elaborated with f32 standing in for f16, so that neither its literals nor its
//! intermediates are rounded. That graph is then rebuilt on the real operands, and a value stays in
//! f16 wherever that changes nothing:
//!
//! - An op that only moves or selects f16 elements gives f16 exactly.
//! - A matmul or a conv reads f16 as it is, so no weight is copied.
//! - The result is rounded before the views that lead up to it, so that they remain views.
//!
//! Every other op reads a cast, which fusion takes into its kernel.

use tuck_ir::{DType, Graph, Node, Op, OpKind, Scalar, Type, Value};

use crate::infer::body_of;
use crate::primitive::{Binary, Combine, Conv, ConvTranspose, MatMul, Reduction};
use crate::{Builder, Checked, Meaning, Oracle, Primitive};

/// Whether any of these is f16.
pub(crate) fn has_half(types: &[Type]) -> bool {
    types.iter().any(|ty| ty.dtype == DType::F16)
}

/// The types with f32 in place of f16.
pub(crate) fn widened(types: &[Type]) -> Vec<Type> {
    let widen = |ty: &Type| match ty.dtype {
        DType::F16 => ty.with_dtype(DType::F32),
        _ => ty.clone(),
    };
    types.iter().map(widen).collect()
}

/// Whether tuck itself computes all of a body. An opaque op, a pinned one or a collective is owed
/// the types that its caller wrote. It recurses only as deep as ops are defined.
pub(crate) fn may_widen(oracle: &dyn Oracle, body: &Graph) -> Checked<bool> {
    for meaning in oracle.meanings(body)? {
        let inner = meaning.inlined().map_or(Ok(true), |body| may_widen(oracle, body))?;
        if !meaning.is_repeatable() || !inner {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Adds what `wide` computes from `operands`, whose f16 it takes as f32. The result has `dtype`.
pub(crate) fn add_widened(
    builder: &mut Builder<'_>,
    wide: &Graph,
    operands: &[Value],
    dtype: DType,
) -> Checked<Value> {
    let oracle = builder.oracle();
    let wide = opened(oracle, wide)?;
    let is_last = match dtype {
        DType::F16 => last_values(oracle, &wide)?,
        _ => vec![false; wide.nodes.len()],
    };
    let casts = vec![None; wide.nodes.len()];
    let mut rebuild = Rebuild { builder, wide: &wide, moved: operands.to_vec(), casts };
    for value in wide.values().skip(operands.len()) {
        let made = rebuild.node(value, is_last[value])?;
        rebuild.moved.push(made);
    }
    let result = rebuild.moved[wide.outputs[0].value];
    builder.cast(result, dtype)
}

/// The graph with the bodies written out that hide a view or a product of floats.
fn opened(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let types: Vec<_> = graph.inputs().map(|(_, node)| node.ty.clone()).collect();
    let (mut builder, parameters) = crate::infer::with_parameters(oracle, &types);
    let results = builder.splice(graph, &parameters, add_opened)?;
    Ok(body_of(builder, results[0]))
}

/// It recurses only as deep as ops are defined.
fn add_opened(builder: &mut Builder<'_>, op: &Op, operands: &[Value]) -> Checked<Value> {
    let oracle = builder.oracle();
    let meaning = oracle.shape(op, &builder.types(operands))?;
    let mut types = meaning.operands.iter().chain([&meaning.result]);
    let has_floats = types.any(|ty| ty.dtype == DType::F32);
    let hides_steps = meaning.kernel.is_none() || meaning.accumulates();
    let declaration = match op.kind() {
        OpKind::Named { name, .. } => oracle.library().find(name).and_then(|it| it.yaml()),
        _ => None,
    };
    // Training reads these from the op, and would not find them in its body.
    let is_declared_for_training =
        declaration.is_some_and(|it| !it.gradient.inputs.is_empty() || !it.statistics.is_empty());
    match meaning.body() {
        Some(body) if has_floats && hides_steps && !is_declared_for_training => {
            Ok(builder.splice(body, operands, add_opened)?[0])
        }
        _ => builder.add(op, operands),
    }
}

/// For each value, whether nothing is computed from it: it is the result, or only moved there.
fn last_values(oracle: &dyn Oracle, wide: &Graph) -> Checked<Vec<bool>> {
    let mut is_last: Vec<_> = wide.nodes.iter().map(|node| node.ty.dtype == DType::F32).collect();
    for (value, node) in wide.iter().rev() {
        let passes_on = is_last[value] && only_moves(&*oracle.meaning(wide, value)?);
        for operand in &node.operands {
            is_last[*operand] &= passes_on;
        }
    }
    Ok(is_last)
}

/// Whether the op is a step of its own, and each element of its result is one of an operand's.
fn only_moves(meaning: &Meaning) -> bool {
    meaning.kernel.is_none() && meaning.primitive().is_some_and(is_exact)
}

/// Whether the primitive only moves, selects or compares floats, and so never rounds.
fn is_exact(primitive: &Primitive) -> bool {
    let selects = |combine| !matches!(combine, Combine::Add | Combine::Mul);
    match primitive {
        Primitive::Binary(op) => matches!(op, Binary::Max | Binary::Min),
        Primitive::Reduce(op) => matches!(op.by, Reduction::Max | Reduction::Min),
        Primitive::Pad(op) => is_half(op.value),
        Primitive::Resize(op) => op.picks(),
        Primitive::ScatterElements(op) => selects(op.reduction),
        Primitive::ScatterNd(op) => selects(op.reduction),
        Primitive::Where(_)
        | Primitive::ArgSort(_)
        | Primitive::MaxPool(_)
        | Primitive::Concat(_)
        | Primitive::Gather(_)
        | Primitive::GatherElements(_)
        | Primitive::GatherNd(_) => true,
        other => other.semantics().is_view(),
    }
}

/// Whether f16 holds this number.
fn is_half(number: Scalar) -> bool {
    number.cast(DType::F16) == number.cast(DType::F64)
}

/// The product that takes both f16 and f32, and gives f32.
fn wide_product(primitive: &Primitive) -> Option<Primitive> {
    Some(match primitive.clone() {
        Primitive::MatMul(op) => Primitive::MatMul(MatMul { wide: true, ..op }),
        Primitive::Conv(op) => Primitive::Conv(Conv { wide: true, ..op }),
        Primitive::ConvTranspose(op) => {
            Primitive::ConvTranspose(ConvTranspose { wide: true, ..op })
        }
        _ => return None,
    })
}

/// A graph in f32, on its way to being one on the real operands.
struct Rebuild<'r, 'o> {
    builder: &'r mut Builder<'o>,
    wide: &'r Graph,
    /// What each value of `wide` has become. One of f32 may be held in f16.
    moved: Vec<Value>,
    /// For a value that is held in f16, its f32 form, once an op has needed that.
    casts: Vec<Option<Value>>,
}

impl Rebuild<'_, '_> {
    fn node(&mut self, value: Value, is_last: bool) -> Checked<Value> {
        let made = self.unrounded(value, is_last)?;
        if is_last { self.builder.cast(made, DType::F16) } else { Ok(made) }
    }

    fn unrounded(&mut self, value: Value, is_last: bool) -> Checked<Value> {
        let wide = self.wide;
        let node = &wide[value];
        if let Some(tensor) = node.op.constant() {
            let fits = node.ty.dtype == DType::F32 && (is_last || tensor.iter().all(is_half));
            let ty = if fits { node.ty.with_dtype(DType::F16) } else { node.ty.clone() };
            let held = tuck_ir::Tensor::from_fn(ty, |position| tensor.get(position));
            return self.builder.add(&held.into(), &[]);
        }
        let meaning = self.builder.oracle().meaning(wide, value)?;
        let held: Vec<_> = node.operands.iter().map(|read| self.moved[*read]).collect();
        let types = self.builder.types(&held);
        let has_singles = types.iter().any(|ty| ty.dtype == DType::F32);
        let is_all_half = has_half(&types) && !has_singles;
        match meaning.primitive() {
            Some(Primitive::Cast(cast)) if is_all_half && cast.to == DType::F32 => {
                // The body's own cast of an f16 that it rounded must stay in the kernel, which
                // holds more digits than the type says.
                if wide[node.operands[0]].ty.dtype == DType::F32 {
                    return Ok(held[0]);
                }
            }
            Some(Primitive::Cast(cast)) if is_all_half => {
                return self.builder.cast(held[0], cast.to);
            }
            Some(primitive) if is_all_half && is_exact(primitive) => {
                return self.builder.add(&node.op, &held);
            }
            Some(_) if is_last && only_moves(&meaning) => return self.on_halves(node, &held),
            _ => {}
        }
        // An op rounds only its result, but a scatter rounds after each update.
        let rounds_once = meaning.primitive().is_none_or(|it| !it.semantics().updates());
        if is_last
            && is_all_half
            && rounds_once
            && let Ok(made) = self.builder.add(&node.op, &held)
        {
            return Ok(made);
        }
        if has_half(&types)
            && node.ty.dtype == DType::F32
            && let Some(product) = meaning.primitive().and_then(wide_product)
        {
            return self.builder.add(&product.op(), &held);
        }
        let operands = node.operands.iter().map(|&read| self.in_own_type(read));
        let operands = operands.collect::<Checked<Vec<_>>>()?;
        self.builder.add(&node.op, &operands)
    }

    /// The op, on operands whose f32 is rounded to f16.
    fn on_halves(&mut self, node: &Node, held: &[Value]) -> Checked<Value> {
        let round = |&operand: &Value| match self.builder[operand].ty.dtype {
            DType::F32 => self.builder.cast(operand, DType::F16),
            _ => Ok(operand),
        };
        let operands = held.iter().map(round).collect::<Checked<Vec<_>>>()?;
        self.builder.add(&node.op, &operands)
    }

    /// A value in the type that it has in the wide graph.
    fn in_own_type(&mut self, value: Value) -> Checked<Value> {
        if let Some(cast) = self.casts[value] {
            return Ok(cast);
        }
        let node = &self.wide[value];
        let made = match node.op.constant() {
            Some(_) => self.builder.add(&node.op, &[])?,
            None => self.builder.cast(self.moved[value], node.ty.dtype)?,
        };
        self.casts[value] = Some(made);
        Ok(made)
    }
}
