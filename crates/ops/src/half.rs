//! Ops on f16 compute in f32, and round only their result. All that is said here of f16 holds for
//! bf16 too. If an op has both, only one of them is kept, and the other is read through casts.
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

use tuck_ir::{DType, Graph, Node, Op, OpKind, Scalar, Tensor, Type, Value, ValueMap};

use crate::body::{body_of, parameter_types, with_parameters};
use crate::primitive::{Binary, Combine, Conv, ConvTranspose, MatMul, Reduction};
use crate::{Builder, Checked, Editor, Meaning, Oracle, Primitive};

/// Whether any of these is f16 or bf16.
pub(crate) fn has_half(types: &[Type]) -> bool {
    types.iter().any(|ty| ty.dtype.is_half())
}

/// Whether a product of this type has sums of f32.
pub(crate) fn is_summed_in_f32(ty: &Type) -> bool {
    ty.dtype.is_half() || ty.dtype == DType::F32
}

/// The types with f32 in place of f16.
pub(crate) fn widened(types: &[Type]) -> Vec<Type> {
    let widen = |ty: &Type| match ty.dtype {
        DType::F16 | DType::BF16 => ty.with_dtype(DType::F32),
        _ => ty.clone(),
    };
    types.iter().map(widen).collect()
}

/// Whether tuck itself computes all of a body. An opaque op, a sealed one or a collective is owed
/// the types that its caller wrote. It recurses only as deep as ops are defined.
pub(crate) fn may_widen(oracle: &dyn Oracle, body: &Graph) -> Checked<bool> {
    for meaning in oracle.meanings(body)? {
        let inner = meaning.inlined().map_or(Ok(true), |body| may_widen(oracle, body))?;
        if !meaning.is_repeatable() || meaning.is_sealed() || !inner {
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
    let wide = written_out(oracle, wide)?;
    let mixed = in_mixed_precision(oracle, &wide, &builder.types(operands), dtype)?;
    let results = builder.splice(&mixed, operands, Builder::add)?;
    builder.cast(results[0], dtype)
}

/// The body `wide` on parameters of their real `types`, for a result that will have `dtype`.
fn in_mixed_precision(
    oracle: &dyn Oracle,
    wide: &Graph,
    types: &[Type],
    dtype: DType,
) -> Checked<Graph> {
    let is_final =
        if dtype.is_half() { final_values(oracle, wide, dtype)? } else { wide.table(false) };
    let mut dtypes = std::iter::once(dtype).chain(types.iter().map(|ty| ty.dtype));
    let half = dtypes.find(|dtype| dtype.is_half()).unwrap_or(DType::F16);

    let mut editor = Editor::new(oracle, wide);
    for ((parameter, node), ty) in wide.iter().zip(types) {
        editor.replace(parameter, &Node { ty: ty.clone(), ..node.clone() }, &[]);
    }

    let mut mixed = MixedPrecision { editor, wide, half, casts: wide.table(None) };
    for value in wide.values().skip(types.len()) {
        mixed.carry_over(value, is_final[value])?;
    }
    Ok(mixed.editor.finish().graph)
}

/// The graph with the bodies written out that hide a view or a product of floats.
fn written_out(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let (mut builder, parameters) = with_parameters(oracle, &parameter_types(graph));
    let results = builder.splice(graph, &parameters, add_written_out)?;
    Ok(body_of(builder, results[0]))
}

/// Adds one op of a [`written_out`] graph. It recurses only as deep as ops are defined.
fn add_written_out(builder: &mut Builder<'_>, op: &Op, operands: &[Value]) -> Checked<Value> {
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
            Ok(builder.splice(body, operands, add_written_out)?[0])
        }
        _ => builder.add(op, operands),
    }
}

/// For each value, whether it is final: it is the result, or its elements are only moved there.
fn final_values(oracle: &dyn Oracle, wide: &Graph, half: DType) -> Checked<ValueMap<bool>> {
    // Every f32 starts as a candidate, and each reader that computes with one rules it out.
    let mut is_final: ValueMap<_> =
        wide.nodes.iter().map(|node| node.ty.dtype == DType::F32).collect();
    for (value, node) in wide.iter().rev() {
        let passes_on = is_final[value] && only_moves(&*oracle.meaning(wide, value)?, half);
        for &operand in &node.operands {
            is_final[operand] &= passes_on;
        }
    }
    Ok(is_final)
}

/// Whether the op is a step of its own, and each element of its result is one of an operand's.
fn only_moves(meaning: &Meaning, half: DType) -> bool {
    meaning.kernel.is_none() && meaning.primitive().is_some_and(|it| is_exact(it, half))
}

/// Whether the primitive only moves, selects or compares floats, and so never rounds.
fn is_exact(primitive: &Primitive, half: DType) -> bool {
    let selects = |combine| !matches!(combine, Combine::Add | Combine::Mul);
    match primitive {
        Primitive::Binary(op) => matches!(op, Binary::Max | Binary::Min),
        Primitive::Reduce(op) => matches!(op.by, Reduction::Max | Reduction::Min),
        Primitive::Pad(op) => holds(half, op.value),
        Primitive::Resize(op) => op.picks(),
        Primitive::ScatterElements(op) => selects(op.reduction),
        Primitive::ScatterNd(op) => selects(op.reduction),
        Primitive::Where(_)
        | Primitive::ArgSort(_)
        | Primitive::MaxPool(_)
        | Primitive::Concat(_)
        | Primitive::UpdateSlice(_)
        | Primitive::Gather(_)
        | Primitive::GatherElements(_)
        | Primitive::GatherNd(_) => true,
        other => other.semantics().is_view(),
    }
}

/// Whether a type holds this number.
fn holds(half: DType, number: Scalar) -> bool {
    number.cast(half) == number.cast(DType::F64)
}

/// The product that takes both f16 and f32, and gives f32.
fn wide_product(primitive: &Primitive) -> Option<Primitive> {
    Some(match primitive.clone() {
        Primitive::MatMul(op) => Primitive::MatMul(MatMul { wide: true, ..op }),
        // A conv with zero points and scales takes both as it is.
        Primitive::Conv(op) => Primitive::Conv(Conv { wide: op.zero_points.is_empty(), ..op }),
        Primitive::ConvTranspose(op) => {
            Primitive::ConvTranspose(ConvTranspose { wide: op.zero_points.is_empty(), ..op })
        }
        _ => return None,
    })
}

/// A graph in f32, on its way to being one on the real operands.
struct MixedPrecision<'a> {
    /// The value that stands for an f32 of `wide` may be held in f16.
    editor: Editor<'a>,
    wide: &'a Graph,
    /// Which of f16 and bf16 is kept. It is the result's type, if that is one of them.
    half: DType,
    /// For a value that is held in f16, its f32 form, once an op has needed that.
    casts: ValueMap<Option<Value>>,
}

impl MixedPrecision<'_> {
    /// Computes a value of `wide`, and rounds it if nothing more is computed from it.
    fn carry_over(&mut self, value: Value, is_final: bool) -> Checked<()> {
        let mut made = self.unrounded(value, is_final)?;
        if is_final {
            made = self.editor.builder().cast(made, self.half)?;
        }
        self.editor.redirect(value, made);
        Ok(())
    }

    /// Adds the op in the first of these forms that is exact: on f16, as a wide product, on f32.
    fn unrounded(&mut self, value: Value, is_final: bool) -> Checked<Value> {
        let Self { wide, half, .. } = *self;
        let node = &wide[value];
        let held = self.editor.operands(value);
        let builder = self.editor.builder();
        if let Some(tensor) = node.op.constant() {
            let fits = node.ty.dtype == DType::F32
                && (is_final || tensor.iter().all(|it| holds(half, it)));
            let ty = if fits { node.ty.with_dtype(half) } else { node.ty.clone() };
            let constant = Tensor::from_fn(ty, |position| tensor.get(position));
            return builder.add(&constant.into(), &[]);
        }

        let meaning = builder.oracle().meaning(wide, value)?;
        let types = builder.types(&held);
        let is_all_half =
            has_half(&types) && !types.iter().any(|ty| needs_rounding(ty.dtype, half));
        match meaning.primitive() {
            Some(Primitive::Cast(cast)) if is_all_half => {
                if cast.to != DType::F32 {
                    return builder.cast(held[0], cast.to);
                }
                // A cast from f32 to f32 does nothing. But the body's own cast of an f16 that it
                // rounded must stay in the kernel, which holds more digits than the type says.
                if wide[node.operands[0]].ty.dtype == DType::F32 {
                    return Ok(held[0]);
                }
            }
            Some(primitive) if is_all_half && is_exact(primitive, half) => {
                return builder.add(&node.op, &held);
            }
            Some(_) if is_final && only_moves(&meaning, half) => {
                return add_on_halves(builder, &node.op, &held, half);
            }
            _ => {}
        }

        // An op rounds only its result, but a scatter rounds after each update.
        let rounds_once = meaning.primitive().is_none_or(|it| !it.semantics().updates());
        if is_final
            && is_all_half
            && rounds_once
            && let Ok(made) = builder.add(&node.op, &held)
        {
            return Ok(made);
        }
        if has_half(&types)
            && node.ty.dtype == DType::F32
            && let Some(product) = meaning.primitive().and_then(wide_product)
        {
            return builder.add(&product.op(), &held);
        }

        let operands = node.operands.iter().map(|&read| self.in_own_type(read));
        let operands = operands.collect::<Checked<Vec<_>>>()?;
        self.editor.builder().add(&node.op, &operands)
    }

    /// A value in the type that it has in the wide graph.
    fn in_own_type(&mut self, value: Value) -> Checked<Value> {
        if let Some(cast) = self.casts[value] {
            return Ok(cast);
        }
        let node = &self.wide[value];
        let held = self.editor.moved()[value];
        let builder = self.editor.builder();
        let made = match node.op.constant() {
            // The held constant may have been rounded, so start again from the original.
            Some(_) => builder.add(&node.op, &[])?,
            None => builder.cast(held, node.ty.dtype)?,
        };
        self.casts[value] = Some(made);
        Ok(made)
    }
}

/// Whether a value of this type stands for an f32, and is not held in `half`.
fn needs_rounding(dtype: DType, half: DType) -> bool {
    dtype != half && (dtype == DType::F32 || dtype.is_half())
}

/// Adds an op, on operands whose f32 is rounded to `half`.
fn add_on_halves(
    builder: &mut Builder<'_>,
    op: &Op,
    operands: &[Value],
    half: DType,
) -> Checked<Value> {
    let mut rounded = operands.to_vec();
    for operand in &mut rounded {
        if needs_rounding(builder[*operand].ty.dtype, half) {
            *operand = builder.cast(*operand, half)?;
        }
    }
    builder.add(op, &rounded)
}
