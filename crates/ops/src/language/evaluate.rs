//! The evaluator of expressions.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::Code;
use tuck_ir::syntax::{Binding, Block, Call, Each, Expr, ExprKind, Infix};
use tuck_ir::{
    Attr, Body, DType, Diagnostic, Function, Limit, Name, Op, OpKind, Piece, Scalar, Site, Span,
    Tensor, Type, Value, Whole, counted,
};

use super::functions::{self, is_function};
use super::resolve::undefined;
use crate::attributes::slot;
use crate::{Builder, Checked};

/// What a name or an expression stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// A value of the graph being built.
    Tensor(Value),
    /// Any number of them, as `xs...` binds.
    Tensors(Vec<Value>),
    /// A compile-time value.
    Attr(Attr),
    /// An optional input that was left out.
    Absent,
    /// A value that is computed only in pieces.
    Whole(Arc<Whole>),
}

/// The names that an expression can read.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    names: FxHashMap<Name, Datum>,
    /// The graphs that a program can call, which hide the ops of their names.
    functions: Arc<FxHashMap<Name, Arc<Function>>>,
    /// The list items that the expression being evaluated has made or read, which bounds its time
    /// and memory.
    items: usize,
}

fn wrong(
    site: &Site,
    span: &Span,
    message: impl Into<String>,
    help: impl Into<String>,
) -> Diagnostic {
    Diagnostic::error("expression", message).at(site.within(span), "here").help(help)
}

/// The items of a list, and of the lists in it.
fn items_in(attr: &Attr) -> usize {
    attr.as_list().map_or(0, |items| items.iter().map(|item| 1 + items_in(item)).sum())
}

impl Scope {
    /// The scope of a graph that may call these functions, with room for this many names.
    pub(crate) fn of_graph(functions: Arc<FxHashMap<Name, Arc<Function>>>, names: usize) -> Self {
        Self {
            functions,
            names: FxHashMap::with_capacity_and_hasher(names, Default::default()),
            items: 0,
        }
    }

    /// Gives a name a meaning.
    pub fn bind(&mut self, name: &Name, datum: Datum) {
        self.names.insert(name.clone(), datum);
    }

    /// What a name stands for.
    pub fn get(&self, name: &str) -> Option<&Datum> {
        self.names.get(name)
    }

    /// Evaluates code to a compile-time value.
    pub fn attr(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<Attr> {
        self.evaluator(builder, &code.site).attr(&code.tree)
    }

    fn typed<T>(
        &mut self,
        builder: &mut Builder<'_>,
        code: &Code,
        wanted: &str,
        read: impl Fn(&Attr) -> Option<T>,
    ) -> Checked<T> {
        let value = self.attr(builder, code)?;
        read(&value).ok_or_else(|| {
            wrong(
                &code.site,
                &code.tree.span,
                format!("this is {value}, not {wanted}"),
                format!("write {wanted}"),
            )
        })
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
                Scalar::Int(whole) => {
                    (whole >= 0).then(|| u64::try_from(whole).unwrap_or(u64::MAX))
                }
                Scalar::Float(amount) => (amount >= 0.0).then(|| amount.ceil() as u64),
                Scalar::Bool(_) => None,
            }
        })
    }

    /// Evaluates a shape.
    pub fn shape(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<Vec<usize>> {
        self.typed(builder, code, "a list of whole numbers", functions::sizes)
    }

    /// Evaluates an element type.
    pub fn dtype(&mut self, builder: &mut Builder<'_>, code: &Code) -> Checked<DType> {
        self.typed(builder, code, "an element type", functions::dtype)
    }

    /// Evaluates a block to a tensor.
    pub fn tensor(&mut self, builder: &mut Builder<'_>, code: &Code<Block>) -> Checked<Value> {
        self.evaluator(builder, &code.site).block(&code.tree)
    }

    /// Evaluates a block to whatever it stands for.
    pub(crate) fn datum(
        &mut self,
        builder: &mut Builder<'_>,
        code: &Code<Block>,
    ) -> Checked<Datum> {
        self.evaluator(builder, &code.site).lines(&code.tree)
    }

    /// Evaluates an expression to a tensor. A call gives its result number `result`, if that is
    /// set.
    pub(crate) fn value(
        &mut self,
        builder: &mut Builder<'_>,
        site: &Site,
        expr: &Expr,
        dtype: Option<DType>,
        result: Option<usize>,
    ) -> Checked<Value> {
        let mut evaluator = self.evaluator(builder, site);
        let datum = match (&expr.item, result) {
            (ExprKind::Call(call), Some(_)) => evaluator.call(call, &expr.span, result)?,
            _ => evaluator.eval(expr)?,
        };
        evaluator.tensor(datum, dtype, &expr.span)
    }

    fn evaluator<'e, 'o>(
        &'e mut self,
        builder: &'e mut Builder<'o>,
        site: &'e Site,
    ) -> Evaluator<'e, 'o> {
        self.items = 0;
        Evaluator { scope: self, builder, site }
    }
}

struct Evaluator<'e, 'o> {
    scope: &'e mut Scope,
    builder: &'e mut Builder<'o>,
    site: &'e Site,
}

impl Evaluator<'_, '_> {
    fn eval(&mut self, expr: &Expr) -> Checked<Datum> {
        let datum = self.uncounted(expr)?;
        self.scope.items += match &datum {
            Datum::Attr(attr) => items_in(attr),
            Datum::Tensors(values) => values.len(),
            _ => 0,
        };
        let checked = Limit::LIST_ITEMS.check(self.scope.items, "the work up to here");
        checked.map(|()| datum).map_err(|error| error.at(self.site.within(&expr.span), "here"))
    }

    fn uncounted(&mut self, expr: &Expr) -> Checked<Datum> {
        let (site, span) = (self.site, &expr.span);
        let failed = |why: String| {
            wrong(site, span, why, "see the page on expressions for what each operator takes")
        };
        let attr = match &expr.item {
            ExprKind::Name(name) | ExprKind::Rest(name) => return self.lookup(name, span),
            ExprKind::Tensor(tensor) => {
                return self.add(&tensor.clone().into(), &[], span).map(Datum::Tensor);
            }
            ExprKind::Call(call) => return self.call(call, span, None),
            ExprKind::Fused(block) => return self.fused(block, span).map(Datum::Tensor),
            ExprKind::Piece(name, region, operands) => {
                let Datum::Whole(whole) = self.lookup(name, &name.span)? else {
                    return Err(wrong(
                        site,
                        &name.span,
                        format!("`{}` is not computed in pieces", **name),
                        "start its line with `whole`",
                    ));
                };
                let arguments = self.arguments(operands)?;
                let operands = self.operands(arguments)?;
                return self
                    .add(
                        &OpKind::Piece(Piece { whole, region: region.clone() }).into(),
                        &operands,
                        span,
                    )
                    .map(Datum::Tensor);
            }
            ExprKind::If(parts) => {
                let branch = if self.truth(&parts[0])? { 1 } else { 2 };
                return self.eval(&parts[branch]);
            }
            ExprKind::Each(each) => return self.each(each),
            ExprKind::Literal(attr) => attr.clone(),
            ExprKind::List(items) => {
                items.iter().map(|item| self.attr(item)).collect::<Checked<_>>()?
            }
            ExprKind::Negate(operand) => {
                functions::infix(Infix::Multiply, &(-1).into(), &self.attr(operand)?)
                    .map_err(failed)?
            }
            ExprKind::Infix(Infix::And, pair) => {
                (self.truth(&pair[0])? && self.truth(&pair[1])?).into()
            }
            ExprKind::Infix(Infix::Or, pair) => {
                (self.truth(&pair[0])? || self.truth(&pair[1])?).into()
            }
            ExprKind::Infix(infix, pair) => {
                functions::infix(*infix, &self.attr(&pair[0])?, &self.attr(&pair[1])?)
                    .map_err(failed)?
            }
            ExprKind::Index(pair) => {
                // Taking one item of a named list doesn't go through the rest.
                let list = match &pair[0].item {
                    ExprKind::Name(name) if let Some(Datum::Attr(list)) = self.scope.get(name) => {
                        list.clone()
                    }
                    _ => self.attr(&pair[0])?,
                };
                functions::index(&list, &self.attr(&pair[1])?).map_err(failed)?
            }
            ExprKind::Slice(list, bounds) => {
                let [start, end] = bounds
                    .each_ref()
                    .map(|bound| bound.as_ref().map(|bound| self.attr(bound)).transpose());
                functions::slice(&self.attr(list)?, start?, end?).map_err(failed)?
            }
        };
        Ok(Datum::Attr(attr))
    }

    fn lookup(&self, name: &Name, span: &Span) -> Checked<Datum> {
        self.scope.get(name).cloned().ok_or_else(|| {
            let mut known: Vec<_> = self.scope.names.keys().collect();
            known.sort();
            undefined(name, self.site.within(span), known)
        })
    }

    fn attr(&mut self, expr: &Expr) -> Checked<Attr> {
        match self.eval(expr)? {
            Datum::Attr(attr) => Ok(attr),
            _ => Err(self.not_an_attr(expr)),
        }
    }

    fn not_an_attr(&self, expr: &Expr) -> Diagnostic {
        wrong(
            self.site,
            &expr.span,
            "a tensor is used where a compile-time value is needed",
            "give tensors to an op one by one, as in `add(a, b)`; ask of one with `shape(x)` or `value(x)`",
        )
    }

    fn truth(&mut self, expr: &Expr) -> Checked<bool> {
        let value = self.attr(expr)?;
        value.as_bool().ok_or_else(|| {
            wrong(
                self.site,
                &expr.span,
                format!("this is {value}, not true or false"),
                "compare it with something",
            )
        })
    }

    /// Runs `inner`, and then gives these names back the meanings that they had.
    fn shadowing<T>(&mut self, names: &[&Name], inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer: Vec<_> = names.iter().map(|name| self.scope.get(name).cloned()).collect();
        let result = inner(self);
        for (&name, datum) in names.iter().zip(outer) {
            match datum {
                Some(datum) => self.scope.bind(name, datum),
                None => drop(self.scope.names.remove(name)),
            }
        }
        result
    }

    fn each(&mut self, each: &Each) -> Checked<Datum> {
        let list = self.eval(&each.list)?;
        let is_of_tensors = matches!(list, Datum::Tensors(_));
        let list: Vec<Datum> = match list {
            Datum::Attr(Attr::List(items)) => items.iter().cloned().map(Datum::Attr).collect(),
            Datum::Tensors(values) => values.into_iter().map(Datum::Tensor).collect(),
            _ => {
                return Err(wrong(
                    self.site,
                    &each.list.span,
                    "this is not a list",
                    "write a list, or `range(n)`",
                ));
            }
        };
        self.shadowing(&[&each.variable], |this| {
            let (mut items, mut tensors) = (Vec::new(), Vec::new());
            for item in list {
                this.scope.bind(&each.variable, item);
                if each.filter.as_ref().map_or(Ok(true), |filter| this.truth(filter))? {
                    match this.eval(&each.item)? {
                        Datum::Tensor(value) if is_of_tensors && items.is_empty() => {
                            tensors.push(value)
                        }
                        Datum::Attr(item) if tensors.is_empty() => items.push(item),
                        _ => return Err(this.not_an_attr(&each.item)),
                    }
                }
            }
            Ok(if tensors.is_empty() { Datum::Attr(items.into()) } else { Datum::Tensors(tensors) })
        })
    }

    fn block(&mut self, block: &Block) -> Checked<Value> {
        let result = self.lines(block)?;
        let dtype = self.builder.graph().nodes.first().map(|first| first.ty.dtype);
        self.tensor(result, dtype, &block.result.span)
    }

    fn lines(&mut self, block: &Block) -> Checked<Datum> {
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
    fn results(&mut self, Binding { names, value }: &Binding) -> Checked<Vec<Datum>> {
        if names.len() == 1 {
            return Ok(vec![self.eval(value)?]);
        }
        let site = self.site;
        let miscounted = |outputs: usize| {
            let message = format!("this has {}, not {}", counted(outputs, "result"), names.len());
            wrong(site, &value.span, message, "name one value for each")
        };
        let ExprKind::Call(call) = &value.item else { return Err(miscounted(1)) };
        let mut results = Vec::new();
        for position in 0..names.len() {
            let Datum::Tensor(result) = self.call(call, &value.span, Some(position))? else {
                return Err(miscounted(1));
            };
            let outputs = self.builder.oracle().meaning(self.builder.graph(), result)?.outputs;
            if outputs != names.len() {
                return Err(miscounted(outputs));
            }
            results.push(Datum::Tensor(result));
        }
        Ok(results)
    }

    /// The block is built in a scratch copy of the values that it reads, and only the fused op is
    /// added.
    fn fused(&mut self, block: &Block, span: &Span) -> Checked<Value> {
        let mut scratch = Builder::new(self.builder.oracle());
        let (mut scope, mut outer) = (Scope::default(), Vec::new());
        for name in super::resolve::mentions(block) {
            let mut stand_in = |&value: &Value| {
                outer.push(value);
                scratch.parameter(&name, self.builder[value].ty.clone(), false)
            };
            match self.scope.get(&name) {
                Some(Datum::Tensor(value)) => scope.bind(&name, Datum::Tensor(stand_in(value))),
                Some(Datum::Tensors(values)) => {
                    scope.bind(&name, Datum::Tensors(values.iter().map(stand_in).collect()))
                }
                Some(other) => scope.bind(&name, other.clone()),
                None => {}
            }
        }
        let result = scope.evaluator(&mut scratch, self.site).block(block)?;
        let carved = Body::carve(scratch.graph(), result, |_| true)
            .filter(|_| !scratch[result].op.is_source());
        let operands = carved.as_ref().and_then(|carved| {
            carved.1.iter().map(|read| outer.get(read.index()).copied()).collect::<Option<Vec<_>>>()
        });
        match carved.zip(operands) {
            Some(((body, _), operands)) => self.add(&OpKind::Fused(body).into(), &operands, span),
            None => Err(wrong(
                self.site,
                span,
                format!(
                    "a fused op holds from 1 to {} ops, and only scalar literals",
                    Body::MAX_STEPS
                ),
                "move the rest out of it",
            )),
        }
    }

    fn add(&mut self, op: &Op, operands: &[Value], span: &Span) -> Checked<Value> {
        self.builder
            .add(op, operands)
            .map_err(|error| error.first_at(self.site.within(span), "here"))
    }

    /// A datum as a tensor. A literal takes `dtype`, or else f32, i64 or bool by how it is written.
    fn tensor(&mut self, datum: Datum, dtype: Option<DType>, span: &Span) -> Checked<Value> {
        let scalar = match datum {
            Datum::Tensor(value) => return Ok(value),
            Datum::Attr(Attr::Scalar(scalar)) => scalar,
            Datum::Whole(whole) => {
                return Err(wrong(
                    self.site,
                    span,
                    format!("`{}` exists only in pieces", whole.name),
                    "read the `join` of its pieces",
                ));
            }
            Datum::Absent => {
                return Err(wrong(
                    self.site,
                    span,
                    "this optional input was left out",
                    "test for it with `if given(x) then … else …`",
                ));
            }
            _ => {
                return Err(wrong(
                    self.site,
                    span,
                    "this is not a tensor",
                    "name the attribute, as in `shape=[4, 2]`, or write a tensor, as in `i64[2] {0, 1}`",
                ));
            }
        };
        let dtype = match (scalar, dtype) {
            (Scalar::Bool(_), _) => DType::Bool,
            (_, Some(dtype)) if dtype != DType::Bool => dtype,
            (Scalar::Float(_), _) => DType::F32,
            (Scalar::Int(_), _) => DType::I64,
        };
        let literal = scalar.literal_of(dtype).ok_or_else(|| {
            wrong(
                self.site,
                span,
                format!("{scalar} is not a value of {dtype}"),
                "cast the tensor beside it to a type that holds this number",
            )
        })?;
        self.add(&Tensor::scalar(dtype, literal).into(), &[], span)
    }

    fn arguments<'x>(&mut self, operands: &'x [Expr]) -> Checked<Vec<(Datum, &'x Span)>> {
        let mut arguments = Vec::new();
        for operand in operands {
            match (&operand.item, self.eval(operand)?) {
                (ExprKind::Rest(_), Datum::Tensors(values)) => arguments
                    .extend(values.into_iter().map(|value| (Datum::Tensor(value), &operand.span))),
                (ExprKind::Rest(_), Datum::Absent) => {}
                (_, datum) => arguments.push((datum, &operand.span)),
            }
        }
        Ok(arguments)
    }

    /// Arguments as tensors. A literal takes the element type of the numbers beside it.
    fn operands(&mut self, arguments: Vec<(Datum, &Span)>) -> Checked<Vec<Value>> {
        let dtype = self.dtype_beside(&arguments);
        arguments.into_iter().map(|(datum, span)| self.tensor(datum, dtype, span)).collect()
    }

    fn dtype_beside(&self, arguments: &[(Datum, &Span)]) -> Option<DType> {
        let mut dtypes = arguments.iter().filter_map(|argument| match argument.0 {
            Datum::Tensor(value) => Some(self.builder[value].ty.dtype),
            _ => None,
        });
        dtypes.find(|&dtype| dtype != DType::Bool)
    }

    fn call<'c>(&mut self, call: &'c Call, span: &Span, result: Option<usize>) -> Checked<Datum> {
        let (name, site) = (&call.name.item, self.site);
        let arguments = self.arguments(&call.operands)?;
        if let Some(function) = self.scope.functions.get(name).cloned() {
            let attribute = |(key, expr): &'c (tuck_ir::syntax::Spanned<Name>, Expr)| {
                Ok((&***key, self.attr(expr)?))
            };
            let attributes = call.attributes.iter().map(attribute).collect::<Checked<Vec<_>>>()?;
            let operands = self.operands(arguments)?;
            let op =
                super::invoke::invocation(self.builder, &function, &operands, &attributes, result)
                    .map_err(|error| error.at(site.within(span), "this call"))?;
            return self.add(&op, &operands, span).map(Datum::Tensor);
        }
        let has_tensor = arguments.iter().any(|argument| matches!(argument.0, Datum::Tensor(_)));
        if is_function(name).is_some_and(|takes_tensors| takes_tensors || !has_tensor)
            && call.attributes.is_empty()
        {
            let arguments: Vec<_> = arguments.into_iter().map(|argument| argument.0).collect();
            return functions::call(self.builder, name, &arguments)
                .map_err(|error| error.first_at(site.within(span), "here"));
        }
        let library = self.builder.oracle().library();
        let declaration = library
            .get(name)
            .map_err(|error| error.at(site.within(&call.name.span), "unknown op"))?;
        let mut attributes = Vec::new();
        for (key, expr) in &call.attributes {
            slot(declaration.header(), key)
                .map_err(|error| error.at(site.within(&key.span), "unknown attribute"))?;
            attributes.push((&***key, self.attr(expr)?));
        }
        if result.is_some() && declaration.yaml().is_none_or(|op| op.outputs.is_none()) {
            return Err(wrong(
                site,
                span,
                format!("`{name}` has just one result"),
                "give it one name",
            ));
        }
        attributes.extend(result.map(|index| ("result", index.into())));
        let op = Op::named(name, attributes);
        let operands = match self.takes_floats_beside_integers(&op, &arguments) {
            true => {
                arguments.into_iter().map(|(datum, span)| self.tensor(datum, None, span)).collect()
            }
            false => self.operands(arguments),
        }?;
        self.add(&op, &operands, span).map(Datum::Tensor)
    }

    /// Whether the literals are floats that the op takes as f32 beside integers, as
    /// `dequantize_linear` takes a scale.
    fn takes_floats_beside_integers(&self, op: &Op, arguments: &[(Datum, &Span)]) -> bool {
        let ty = |(datum, _): &(Datum, &Span)| match datum {
            Datum::Tensor(value) => Some(self.builder[*value].ty.clone()),
            Datum::Attr(Attr::Scalar(Scalar::Float(_))) => Some(Type::new(DType::F32, [])),
            _ => None,
        };
        arguments.iter().any(|argument| matches!(argument.0, Datum::Attr(_)))
            && self.dtype_beside(arguments).is_some_and(DType::is_integer)
            && arguments
                .iter()
                .map(ty)
                .collect::<Option<Vec<_>>>()
                .is_some_and(|types| self.builder.oracle().shape(op, &types).is_ok())
    }
}
