//! Evaluating what adds a node: a call of an op or of a graph, a piece, and a fused block.

use std::sync::Arc;

use tuck_config::Rule;
use tuck_ir::syntax::{Block, Call, Expr, ExprKind, Spanned};
use tuck_ir::{
    Attr, Body, DType, Diagnostic, Function, Invocation, Name, Op, OpKind, Piece, Region, Scalar,
    Span, Type, Value, ValueMap, counted,
};

use super::catalogue::{is_function, is_tensor_function};
use super::evaluate::Evaluator;
use super::{Datum, Scope, functions, mentions};
use crate::header::slot;
use crate::{Builder, Checked};

/// An argument of a call that has been evaluated, but not yet made a tensor.
struct Argument<'a> {
    datum: Datum,
    span: &'a Span,
}

impl Evaluator<'_, '_> {
    /// Evaluates a call. On a line with several names, `result` is the position of the one in hand.
    ///
    /// The name is looked up as a graph, then as a function, and then as an op.
    pub(super) fn call(
        &mut self,
        call: &Call,
        span: &Span,
        result: Option<usize>,
    ) -> Checked<Datum> {
        let name = &call.name.item;
        let arguments = self.arguments(&call.operands)?;
        if let Some(function) = self.scope.functions.get(name).cloned() {
            return self.call_graph(&function, call, arguments, span, result).map(Datum::Tensor);
        }

        if **name == *Rule::READERS
            && let [Argument { datum: Datum::Tensor(value), .. }] = &arguments[..]
            && let Some(&count) = self.scope.readers.get(value)
        {
            return Ok(Datum::Attr(count.into()));
        }

        // `max(1, 2)` is the function, and `max(x, 2)` is the op.
        let has_tensor = arguments.iter().any(|it| matches!(it.datum, Datum::Tensor(_)));
        let suits_function = if has_tensor { is_tensor_function(name) } else { is_function(name) };
        if suits_function && call.attributes.is_empty() {
            let arguments: Vec<_> = arguments.into_iter().map(|it| it.datum).collect();
            if let ("strides", [Datum::Tensor(tensor)]) = (&**name, &arguments[..])
                && let Some(strides) = self.scope.strides.get(tensor)
            {
                return Ok(Datum::Attr(strides.clone()));
            }
            return functions::call(self.builder, name, &arguments)
                .map_err(|error| error.first_at(self.site.within(span), "here"));
        }

        let op = self.named_op(call, span, result)?;
        let dtype = if self.takes_floats_beside_integers(&op, &arguments) {
            None
        } else {
            self.dtype_among(&arguments)
        };
        let operands = self.tensors(arguments, dtype)?;
        self.add(&op, &operands, span).map(Datum::Tensor)
    }

    /// The op that a call names, with the attributes that it gives.
    fn named_op(&mut self, call: &Call, span: &Span, result: Option<usize>) -> Checked<Op> {
        let name = &call.name.item;
        let site = self.site;
        let library = self.builder.oracle().library();
        let declaration = library
            .get(name)
            .map_err(|error| error.at(site.within(&call.name.span), "unknown op"))?;

        let mut attributes = Vec::new();
        for (key, expr) in &call.attributes {
            slot(declaration.header(), key)
                .map_err(|error| error.at(site.within(&key.span), "unknown attribute"))?;
            attributes.push((&*key.item, self.attr(expr)?));
        }
        if let Some(position) = result {
            if declaration.yaml().is_none_or(|op| op.outputs.is_none()) {
                let message = format!("`{name}` has just one result");
                return Err(self.error(span, message, "give it one name"));
            }
            attributes.push(("result", position.into()));
        }
        Ok(Op::named(name, attributes))
    }

    fn call_graph(
        &mut self,
        function: &Arc<Function>,
        call: &Call,
        arguments: Vec<Argument<'_>>,
        span: &Span,
        result: Option<usize>,
    ) -> Checked<Value> {
        let mut attributes = Vec::new();
        for (key, expr) in &call.attributes {
            attributes.push((&*key.item, self.attr(expr)?));
        }
        let operands = self.operands(arguments)?;

        let at_call = |error: Diagnostic| error.at(self.site.within(span), "this call");
        let result = chosen_result(function, &attributes, result).map_err(at_call)?;
        check_results_in_order(self.builder, function, &operands, result).map_err(at_call)?;
        self.add(&call_op(function, result), &operands, span)
    }

    /// `piece whole[region](operands)`.
    pub(super) fn piece(
        &mut self,
        whole: &Spanned<Name>,
        region: &Region,
        operands: &[Expr],
        span: &Span,
    ) -> Checked<Value> {
        let Datum::Whole(whole) = self.lookup(whole, &whole.span)? else {
            let message = format!("`{}` is not computed in pieces", **whole);
            return Err(self.error(&whole.span, message, "start its line with `whole`"));
        };
        let arguments = self.arguments(operands)?;
        let operands = self.operands(arguments)?;
        let op = OpKind::Piece(Piece { whole, region: region.clone() }).into();
        self.add(&op, &operands, span)
    }

    /// `fused { … }`. The block is built in a scratch graph, on stand-ins for the values that it
    /// reads, and only the fused op is added.
    pub(super) fn fused(&mut self, block: &Block, span: &Span) -> Checked<Value> {
        let mut scratch = Builder::new(self.builder.oracle());
        let mut scope = Scope::default();
        // The value that each parameter of the scratch graph stands for.
        let mut originals: ValueMap<Value> = ValueMap::new();
        for name in mentions(block) {
            let mut stand_in = |&value: &Value| {
                originals.push(value);
                scratch.input(&name, self.builder[value].ty.clone())
            };
            let datum = match self.scope.get(&name) {
                Some(Datum::Tensor(value)) => Datum::Tensor(stand_in(value)),
                Some(Datum::Tensors(values)) => {
                    Datum::Tensors(values.iter().map(stand_in).collect())
                }
                Some(other) => other.clone(),
                None => continue,
            };
            scope.bind(&name, datum);
        }
        let result = Evaluator::new(&mut scope, &mut scratch, self.site).block_tensor(block)?;

        // A read that is no parameter is a constant with axes, which a fused op can't hold.
        let original = |&read: &Value| originals.get(read).copied();
        if !scratch[result].op.is_source()
            && let Some((body, reads)) = Body::carve(scratch.graph(), result, |_| true)
            && let Some(operands) = reads.iter().map(original).collect::<Option<Vec<_>>>()
        {
            return self.add(&OpKind::Fused(body).into(), &operands, span);
        }
        let most = Body::MAX_STEPS;
        let message = format!("a fused op holds from 1 to {most} ops, and only scalar literals");
        Err(self.error(span, message, "move the rest out of it"))
    }

    /// Evaluates a call's arguments, with each `xs...` spread out.
    fn arguments<'x>(&mut self, operands: &'x [Expr]) -> Checked<Vec<Argument<'x>>> {
        let mut arguments = Vec::new();
        for operand in operands {
            let argument = |datum| Argument { datum, span: &operand.span };
            let is_spread = matches!(operand.item, ExprKind::Rest(_));
            match self.eval(operand)? {
                Datum::Tensors(values) if is_spread => {
                    arguments.extend(values.into_iter().map(Datum::Tensor).map(argument))
                }
                Datum::Absent if is_spread => {}
                // A comprehension of no tensors gives a plain empty list.
                Datum::Attr(Attr::List(items)) if is_spread && items.is_empty() => {}
                datum => arguments.push(argument(datum)),
            }
        }
        Ok(arguments)
    }

    /// Arguments as tensors. A number takes the element type of the tensors beside it.
    fn operands(&mut self, arguments: Vec<Argument<'_>>) -> Checked<Vec<Value>> {
        let dtype = self.dtype_among(&arguments);
        self.tensors(arguments, dtype)
    }

    fn tensors(
        &mut self,
        arguments: Vec<Argument<'_>>,
        dtype: Option<DType>,
    ) -> Checked<Vec<Value>> {
        arguments.into_iter().map(|it| self.tensor(it.datum, dtype, it.span)).collect()
    }

    /// The element type of the first tensor of numbers. So the condition of a `where` is skipped.
    fn dtype_among(&self, arguments: &[Argument<'_>]) -> Option<DType> {
        let mut dtypes = arguments.iter().filter_map(|argument| match argument.datum {
            Datum::Tensor(value) => Some(self.builder[value].ty.dtype),
            _ => None,
        });
        dtypes.find(|&dtype| dtype != DType::Bool)
    }

    /// Whether the numbers are floats that the op takes as f32 beside integers, as
    /// `dequantize_linear` takes a scale.
    fn takes_floats_beside_integers(&self, op: &Op, arguments: &[Argument<'_>]) -> bool {
        let has_number = arguments.iter().any(|it| matches!(it.datum, Datum::Attr(_)));
        if !has_number || !self.dtype_among(arguments).is_some_and(DType::is_integer) {
            return false;
        }
        let ty = |argument: &Argument<'_>| match argument.datum {
            Datum::Tensor(value) => Some(self.builder[value].ty.clone()),
            Datum::Attr(Attr::Scalar(Scalar::Float(_))) => Some(Type::new(DType::F32, [])),
            _ => None,
        };
        let types: Option<Vec<_>> = arguments.iter().map(ty).collect();
        types.is_some_and(|types| self.builder.oracle().shape(op, &types).is_ok())
    }
}

fn call_op(function: &Arc<Function>, result: usize) -> Op {
    OpKind::Call(Invocation { function: function.clone(), result }).into()
}

/// Which result of a graph is meant: the one at `position` among the names of its line, or the one
/// that `result=` gives.
fn chosen_result(
    function: &Function,
    attributes: &[(&str, Attr)],
    position: Option<usize>,
) -> Checked<usize> {
    let name = &function.name;
    let outputs = function.graph().outputs.len();
    if let ([("result", result)], None) = (attributes, position)
        && let Some(result @ 0..) = result.as_int()
    {
        return Ok(result as usize);
    }
    match (attributes, position) {
        ([], Some(position)) => Ok(position),
        ([], None) if outputs == 1 => Ok(0),
        ([], None) => {
            let message = format!("`{name}` gives {}", counted(outputs, "value"));
            Err(Diagnostic::error("arity", message).help("name one for each"))
        }
        _ => {
            let message = format!("the graph `{name}` takes no attributes");
            Err(Diagnostic::error("arity", message).help("pass it only tensors"))
        }
    }
}

/// A call with side effects runs once for all of its results. So each result must follow the one
/// before it, with no other side effect between them.
fn check_results_in_order(
    builder: &Builder<'_>,
    function: &Arc<Function>,
    operands: &[Value],
    result: usize,
) -> Checked<()> {
    if !function.has_effects || result == 0 {
        return Ok(());
    }
    let library = builder.oracle().library();
    if let Some(last_effect) = builder.graph().nodes.iter().rfind(|it| library.has_effects(&it.op))
        && last_effect.op == call_op(function, result - 1)
        && *last_effect.operands == *operands
    {
        return Ok(());
    }
    let name = &function.name;
    let message = format!("`{name}` has side effects, so its results can't be taken one at a time");
    Err(Diagnostic::error("arity", message).help("name them all on one line"))
}
