//! The evaluator of expressions.
//!
//! It walks the tree by recursion, which is safe because the parser limits the tree's depth. The
//! only loop in the language is over a list, so counting list items bounds time and memory.

use tuck_config::Code;
use tuck_ir::syntax::{Binding, Block, Each, Expr, ExprKind, Infix};
use tuck_ir::{
    Attr, DType, Diagnostic, Limit, Name, Op, Scalar, Site, Span, Tensor, Value, counted,
};

use super::resolve::undefined;
use super::{Datum, Scope, functions, operators};
use crate::{Builder, Checked, OpCost};

const OPERATOR_HELP: &str = "see the page on expressions for what each operator takes";

impl Scope {
    /// Evaluates code to a compile-time value.
    pub fn attr(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<Attr> {
        Evaluator::new(self, builder, &code.site).attr(&code.tree)
    }

    /// Evaluates code to whatever it stands for.
    pub(crate) fn evaluate(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<Datum> {
        Evaluator::new(self, builder, &code.site).eval(&code.tree)
    }

    /// Evaluates a condition.
    pub fn truth(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<bool> {
        self.typed(builder, code, "true or false", Attr::as_bool)
    }

    pub(crate) fn int(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<i64> {
        self.typed(builder, code, "an integer", Attr::as_int)
    }

    pub(crate) fn size(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<usize> {
        self.typed(builder, code, "a whole number", functions::size)
    }

    /// Evaluates an amount of work, and rounds it up.
    pub(crate) fn cost(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<u64> {
        self.typed(builder, code, "a number that is not negative", |attr| {
            match attr.as_scalar()? {
                Scalar::Int(whole) if whole >= 0 => Some(u64::try_from(whole).unwrap_or(u64::MAX)),
                Scalar::Float(amount) if amount >= 0.0 => Some(amount.ceil() as u64),
                _ => None,
            }
        })
    }

    /// Evaluates the cost of a target kernel, which need not be whole.
    pub(crate) fn op_cost(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<OpCost> {
        self.typed(builder, code, "a number that is not negative", |attr| {
            OpCost::of_amount(attr.as_scalar()?.as_f64())
        })
    }

    /// Evaluates a shape.
    pub fn shape(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<Vec<usize>> {
        self.typed(builder, code, "a list of whole numbers", functions::sizes)
    }

    /// Evaluates an element type.
    pub fn dtype(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<DType> {
        self.typed(builder, code, "an element type", Attr::as_dtype)
    }

    /// Evaluates code to a compile-time value that `read` accepts. `wanted` says which those are.
    fn typed<T>(
        &mut self,
        builder: &mut Builder<'_>,
        code: &Code,
        wanted: &str,
        read: impl Fn(&Attr) -> Option<T>,
    ) -> Checked<T> {
        let mut evaluator = Evaluator::new(self, builder, &code.site);
        let value = evaluator.attr(&code.tree)?;
        read(&value).ok_or_else(|| {
            let message = format!("this is {value}, not {wanted}");
            evaluator.error(&code.tree.span, message, &format!("write {wanted}"))
        })
    }

    /// Evaluates a block to a tensor.
    pub fn tensor(&mut self, builder: &mut Builder<'_>, code: &Code<Block>) -> Checked<Value> {
        Evaluator::new(self, builder, &code.site).block_tensor(&code.tree)
    }

    /// Evaluates a block to whatever it stands for.
    pub(crate) fn datum(
        &mut self,
        builder: &mut Builder<'_>,
        code: &Code<Block>,
    ) -> Checked<Datum> {
        Evaluator::new(self, builder, &code.site).block(&code.tree)
    }

    /// Evaluates an expression to a tensor. A bare number takes `dtype`. A call with several
    /// results gives the one at the position `result`.
    pub(crate) fn value(
        &mut self,
        builder: &mut Builder<'_>,
        site: &Site,
        expr: &Expr,
        dtype: Option<DType>,
        result: Option<usize>,
    ) -> Checked<Value> {
        let mut evaluator = Evaluator::new(self, builder, site);
        let datum = match &expr.item {
            ExprKind::Call(call) if result.is_some() => evaluator.call(call, &expr.span, result)?,
            _ => evaluator.eval(expr)?,
        };
        evaluator.tensor(datum, dtype, &expr.span)
    }
}

/// The evaluation of one piece of code.
pub(super) struct Evaluator<'e, 'o> {
    pub(super) scope: &'e mut Scope,
    /// The graph that ops are added to.
    pub(super) builder: &'e mut Builder<'o>,
    /// Where the code is written. Spans count from its start.
    pub(super) site: &'e Site,
    /// How many list items have been made or read so far.
    list_items: usize,
}

impl<'e, 'o> Evaluator<'e, 'o> {
    pub(super) fn new(scope: &'e mut Scope, builder: &'e mut Builder<'o>, site: &'e Site) -> Self {
        Self { scope, builder, site, list_items: 0 }
    }

    pub(super) fn error(&self, span: &Span, message: impl Into<String>, help: &str) -> Diagnostic {
        Diagnostic::error("expression", message).at(self.site.within(span), "here").help(help)
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> Checked<Datum> {
        let datum = self.eval_uncounted(expr)?;
        self.list_items += match &datum {
            Datum::Attr(attr) => items_in(attr),
            Datum::Tensors(values) => values.len(),
            _ => 0,
        };
        Limit::LIST_ITEMS
            .check(self.list_items, "evaluating the expression up to here")
            .map_err(|error| error.at(self.site.within(&expr.span), "here"))?;
        Ok(datum)
    }

    fn eval_uncounted(&mut self, expr: &Expr) -> Checked<Datum> {
        let span = &expr.span;
        let computed = match &expr.item {
            // These may stand for tensors.
            ExprKind::Name(name) | ExprKind::Rest(name) => return self.lookup(name, span),
            ExprKind::Tensor(tensor) => {
                return self.add(&tensor.clone().into(), &[], span).map(Datum::Tensor);
            }
            ExprKind::Call(call) => match call.floored_quotient() {
                Some(pair) if !self.scope.functions.contains_key(&call.name.item) => {
                    return self.floored_quotient(pair, &call.operands[0].span, span);
                }
                _ => return self.call(call, span, None),
            },
            ExprKind::Fused(block) => return self.fused(block, span).map(Datum::Tensor),
            ExprKind::Piece(whole, region, operands) => {
                return self.piece(whole, region, operands, span).map(Datum::Tensor);
            }
            ExprKind::Each(each) => return self.comprehension(each),
            ExprKind::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                return if self.truth(condition)? { self.eval(then) } else { self.eval(otherwise) };
            }

            // These are always compile-time values.
            ExprKind::Literal(attr) => Ok(attr.clone()),
            ExprKind::List(items) => {
                Ok(items.iter().map(|item| self.attr(item)).collect::<Checked<Attr>>()?)
            }
            ExprKind::Negate(operand) => {
                operators::infix(Infix::Multiply, &(-1).into(), &self.attr(operand)?)
            }
            ExprKind::Infix(infix, pair) => {
                let [left, right] = &**pair;
                match infix {
                    Infix::And => Ok((self.truth(left)? && self.truth(right)?).into()),
                    Infix::Or => Ok((self.truth(left)? || self.truth(right)?).into()),
                    _ => operators::infix(*infix, &self.attr(left)?, &self.attr(right)?),
                }
            }
            ExprKind::Index(pair) => {
                let [list, index] = &**pair;
                operators::index(&self.indexed_list(list)?, &self.attr(index)?)
            }
            ExprKind::Slice(list, bounds) => {
                let [start, end] = bounds.each_ref().map(|bound| self.bound(bound.as_ref()));
                operators::slice(&self.attr(list)?, start?, end?)
            }
        };
        computed.map(Datum::Attr).map_err(|why| self.error(span, why, OPERATOR_HELP))
    }

    /// `int(a / b)`. It is one operation, since a fraction of an extent is no value.
    fn floored_quotient(
        &mut self,
        [a, b]: &[Expr; 2],
        division: &Span,
        call: &Span,
    ) -> Checked<Datum> {
        let dividend = self.attr(a)?;
        let divisor = self.attr(b)?;
        let quotient = match &dividend {
            Attr::Extent(extent) => operators::floored_quotient(extent, &divisor),
            _ => operators::infix(Infix::Divide, &dividend, &divisor),
        };
        let quotient = quotient.map_err(|why| self.error(division, why, OPERATOR_HELP))?;
        functions::call(self.builder, "int", &[Datum::Attr(quotient)])
            .map_err(|error| error.first_at(self.site.within(call), "here"))
    }

    /// Taking one item of a named list doesn't go through the rest, so those are not counted.
    fn indexed_list(&mut self, list: &Expr) -> Checked<Attr> {
        if let ExprKind::Name(name) = &list.item
            && let Some(Datum::Attr(named)) = self.scope.get(name)
        {
            return Ok(named.clone());
        }
        self.attr(list)
    }

    /// A bound of a slice, unless it is left out.
    fn bound(&mut self, bound: Option<&Expr>) -> Checked<Option<Attr>> {
        bound.map(|bound| self.attr(bound)).transpose()
    }

    pub(super) fn lookup(&self, name: &Name, span: &Span) -> Checked<Datum> {
        self.scope.get(name).cloned().ok_or_else(|| {
            let mut known: Vec<_> = self.scope.names.keys().collect();
            known.sort();
            undefined(name, self.site.within(span), known)
        })
    }

    pub(super) fn attr(&mut self, expr: &Expr) -> Checked<Attr> {
        match self.eval(expr)? {
            Datum::Attr(attr) => Ok(attr),
            _ => Err(self.not_an_attr(expr)),
        }
    }

    fn not_an_attr(&self, expr: &Expr) -> Diagnostic {
        let help = "give tensors to an op one by one, as in `add(a, b)`; \
                    to get a compile-time value from one, use `shape(x)` or `value(x)`";
        self.error(&expr.span, "a tensor is used where a compile-time value is needed", help)
    }

    fn truth(&mut self, expr: &Expr) -> Checked<bool> {
        let value = self.attr(expr)?;
        value.as_bool().ok_or_else(|| {
            let message = format!("this is {value}, not true or false");
            self.error(&expr.span, message, "compare it with something")
        })
    }

    /// Runs `inner`, and then gives these names back the meanings that they had.
    fn shadowing<T>(&mut self, names: &[&Name], inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer: Vec<_> = names.iter().map(|name| self.scope.get(name).cloned()).collect();
        let result = inner(self);
        for (&name, datum) in names.iter().zip(outer) {
            if let Some(datum) = datum {
                self.scope.bind(name, datum);
            } else {
                self.scope.names.remove(name);
            }
        }
        result
    }

    /// `[item for variable in list if filter]`. It gives compile-time values or tensors, but not a
    /// mix, and tensors only from a list of tensors.
    fn comprehension(&mut self, each: &Each) -> Checked<Datum> {
        let list = self.eval(&each.list)?;
        let is_of_tensors = matches!(list, Datum::Tensors(_));
        let elements: Vec<Datum> = match list {
            Datum::Attr(Attr::List(items)) => items.iter().cloned().map(Datum::Attr).collect(),
            Datum::Tensors(values) => values.into_iter().map(Datum::Tensor).collect(),
            _ => {
                let help = "write a list, or `range(n)`";
                return Err(self.error(&each.list.span, "this is not a list", help));
            }
        };

        self.shadowing(&[&each.variable], |this| {
            let mut attrs = Vec::new();
            let mut tensors = Vec::new();
            for element in elements {
                this.scope.bind(&each.variable, element);
                if let Some(filter) = &each.filter
                    && !this.truth(filter)?
                {
                    continue;
                }
                match this.eval(&each.item)? {
                    Datum::Tensor(value) if is_of_tensors && attrs.is_empty() => {
                        tensors.push(value)
                    }
                    Datum::Attr(attr) if tensors.is_empty() => attrs.push(attr),
                    _ => return Err(this.not_an_attr(&each.item)),
                }
            }
            Ok(if tensors.is_empty() { Datum::Attr(attrs.into()) } else { Datum::Tensors(tensors) })
        })
    }

    /// A block as a tensor. If it is a bare number, that takes the type of the first operand.
    pub(super) fn block_tensor(&mut self, block: &Block) -> Checked<Value> {
        let result = self.block(block)?;
        let dtype = self.builder.graph().nodes.first().map(|first| first.ty.dtype);
        self.tensor(result, dtype, &block.result.span)
    }

    /// What a block stands for. Its own names are gone afterwards.
    fn block(&mut self, block: &Block) -> Checked<Datum> {
        let names = block.bindings.iter().flat_map(|binding| &binding.names);
        let names: Vec<_> = names.map(|name| &name.item).collect();
        self.shadowing(&names, |this| {
            for binding in &block.bindings {
                for (name, datum) in binding.names.iter().zip(this.results(binding)?) {
                    this.scope.bind(name, datum);
                }
            }
            this.eval(&block.result)
        })
    }

    /// What each name of a line stands for.
    pub(super) fn results(&mut self, binding: &Binding) -> Checked<Vec<Datum>> {
        let Binding { names, value } = binding;
        if names.len() == 1 {
            return Ok(vec![self.eval(value)?]);
        }
        let ExprKind::Call(call) = &value.item else { return Err(self.miscounted(binding, 1)) };
        let mut results = Vec::new();
        for position in 0..names.len() {
            let Datum::Tensor(result) = self.call(call, &value.span, Some(position))? else {
                return Err(self.miscounted(binding, 1));
            };
            let outputs = self.builder.oracle().meaning(self.builder.graph(), result)?.outputs;
            if outputs != names.len() {
                return Err(self.miscounted(binding, outputs));
            }
            results.push(Datum::Tensor(result));
        }
        Ok(results)
    }

    fn miscounted(&self, binding: &Binding, results: usize) -> Diagnostic {
        let message =
            format!("this has {}, not {}", counted(results, "result"), binding.names.len());
        self.error(&binding.value.span, message, "name one value for each")
    }

    /// Adds the op that is written at `span`.
    pub(super) fn add(&mut self, op: &Op, operands: &[Value], span: &Span) -> Checked<Value> {
        self.builder
            .add(op, operands)
            .map_err(|error| error.first_at(self.site.within(span), "here"))
    }

    /// A datum as a tensor. A number takes `dtype`, or else f32, i64 or bool by how it is written.
    pub(super) fn tensor(
        &mut self,
        datum: Datum,
        dtype: Option<DType>,
        span: &Span,
    ) -> Checked<Value> {
        match datum {
            Datum::Tensor(value) => Ok(value),
            Datum::Attr(Attr::Scalar(number)) => self.literal(number, dtype, span),
            Datum::Attr(Attr::Extent(extent)) => {
                let dtype = dtype.filter(|&dtype| dtype != DType::Bool).unwrap_or(DType::I64);
                let number = self.builder.number(&extent, dtype);
                number.map_err(|error| error.first_at(self.site.within(span), "here"))
            }
            Datum::Whole(whole) => {
                let message = format!("`{}` exists only in pieces", whole.name);
                Err(self.error(span, message, "read the `join` of its pieces"))
            }
            Datum::Absent => {
                let help = "test for it with `if given(x) then … else …`";
                Err(self.error(span, "this optional input was left out", help))
            }
            Datum::Attr(_) | Datum::Tensors(_) => {
                let help = "name the attribute, as in `shape=[4, 2]`, \
                            or write a tensor, as in `i64[2] {0, 1}`";
                Err(self.error(span, "this is not a tensor", help))
            }
        }
    }

    fn literal(&mut self, number: Scalar, dtype: Option<DType>, span: &Span) -> Checked<Value> {
        let dtype = match (number, dtype) {
            (Scalar::Bool(_), _) => DType::Bool,
            (_, Some(dtype)) if dtype != DType::Bool => dtype,
            (Scalar::Float(_), _) => DType::F32,
            (Scalar::Int(_), _) => DType::I64,
        };
        let Some(element) = number.literal_of(dtype) else {
            let help = "cast the tensor beside it to a type that holds this number";
            return Err(self.error(span, format!("{number} is not a value of {dtype}"), help));
        };
        self.add(&Tensor::scalar(dtype, element).into(), &[], span)
    }
}

/// The items of a list, and of the lists in it.
fn items_in(attr: &Attr) -> usize {
    attr.as_list().map_or(0, |items| items.iter().map(|item| 1 + items_in(item)).sum())
}
