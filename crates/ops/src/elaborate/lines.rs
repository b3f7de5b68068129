//! Typing one line of a graph, and adding its nodes.

use std::sync::Arc;

use tuck_ir::syntax::{Expr, ExprKind, Parameter, Statement};
use tuck_ir::{
    Diagnostic, Invocation, Op, OpKind, Operands, Site, Value, Whole, counted, did_you_mean,
};

use super::precedent::{PlainCall, Precedents};
use super::reader::{EFFECT, GraphReader, origin_in};
use crate::language::{Datum, Scope};
use crate::{Builder, Checked, CodeMove};

impl<'a> GraphReader<'a> {
    /// Adds the nodes of a line, and binds the names that it defines.
    pub(super) fn add_line(&mut self, statement: &'a Statement, expr: &Expr) -> Checked<()> {
        if let Some(parameters) = &statement.whole {
            return self.add_whole(statement, parameters, expr);
        }
        let origin = origin_in(statement.notes.as_deref());
        // A line without names still has a node, for its side effect.
        for position in 0..statement.names.len().max(1) {
            let name = match statement.names.get(position) {
                Some(name) => name.item.clone(),
                None => self.builder.names().fresh(&EFFECT.into()),
            };
            let old_count = self.builder.graph().nodes.len();
            let result = LineResult { statement, expr, position, site: &self.file.site };
            let value = self.builder.define(&name, origin.clone(), |builder| {
                result.add(builder, &mut self.scope, &mut self.precedents)
            })?;

            self.check_result(statement, expr, value)?;
            for added in (old_count..self.builder.graph().nodes.len()).map(Value::at) {
                self.check_code_move(expr, added)?;
            }
            self.bind(&name, value, statement.notes.as_deref());
        }
        Ok(())
    }

    /// Refuses a line whose names or type don't suit what it computes.
    fn check_result(&self, statement: &Statement, expr: &Expr, value: Value) -> Checked<()> {
        let oracle = self.builder.oracle();
        let node = &self.builder[value];
        let names = statement.names.len();
        if names == 0 && !oracle.library().has_effects(&node.op) {
            let message = "this result is never named, and the op has no side effect";
            return Err(self.error(&expr.span, message, "start the line with `name =`"));
        }
        if names > 1 {
            let outputs = oracle.meaning(self.builder.graph(), value)?.outputs;
            if outputs != names || !matches!(expr.item, ExprKind::Call(_)) {
                let message = format!("this has {}, not {names}", counted(outputs, "result"));
                return Err(self.error(&expr.span, message, "name one value for each"));
            }
        }
        if let Some(claimed) = &statement.ty
            && claimed.item != node.ty
        {
            let message = format!("`{}` is {}, not {}", node.name, node.ty, **claimed);
            return Err(self.error(&claimed.span, message, "correct the type, or leave it out"));
        }
        Ok(())
    }

    /// Refuses a node that moves the code of an unknown graph.
    fn check_code_move(&mut self, expr: &Expr, value: Value) -> Checked<()> {
        let code_move = CodeMove::of(self.builder.oracle(), self.builder.graph(), value)?;
        let Some(CodeMove { function, .. }) = code_move else { return Ok(()) };
        if self.movable.contains(&*function) {
            self.moves_code = true;
            return Ok(());
        }
        let message = format!("there is no graph called `{function}` whose code can be moved");
        Err(Diagnostic::error("unknown-graph", message)
            .at(self.file.site.within(&expr.span), "here")
            .help(did_you_mean(&function, &self.movable)))
    }

    /// Reads a `whole` line, which adds no node. Its op is typed on stand-ins for its operands,
    /// since those may be wholes themselves.
    fn add_whole(
        &mut self,
        statement: &Statement,
        parameters: &[Parameter],
        expr: &Expr,
    ) -> Checked<()> {
        let mut scratch = Builder::new(self.builder.oracle());
        let mut scope = Scope::default();
        for Parameter { name, ty, .. } in parameters {
            scope.bind(name, Datum::Tensor(scratch.input(name, ty.clone())));
        }
        let value = scope.value(&mut scratch, &self.file.site, expr, None, None)?;

        let node = &scratch[value];
        let operands = node.operands.iter().map(|&operand| &scratch[operand]);
        let is_one_op = !node.op.is_source() && operands.clone().all(|it| it.op.is_parameter());
        if !is_one_op || statement.names.len() != 1 {
            let help = "give its operands lines of their own";
            let message = "a `whole` line must be one op, applied to the line's parameters";
            return Err(self.error(&expr.span, message, help));
        }

        let name = &statement.names[0].item;
        let operands = operands.map(|operand| (operand.name.clone(), operand.ty.clone())).collect();
        let whole = Whole { name: name.clone(), op: node.op.clone(), operands };
        self.define(name, Datum::Whole(Arc::new(whole)));
        Ok(())
    }
}

/// One of the results of a line.
struct LineResult<'a> {
    statement: &'a Statement,
    expr: &'a Expr,
    /// Which of the line's names it is.
    position: usize,
    /// The file.
    site: &'a Site,
}

impl LineResult<'_> {
    /// Adds the nodes that compute it. The value is always a new one, so that it can take the name.
    fn add(
        &self,
        builder: &mut Builder<'_>,
        scope: &mut Scope,
        precedents: &mut Precedents,
    ) -> Checked<Value> {
        let here = |error: Diagnostic| error.at(self.site.within(&self.expr.span), "here");
        if let Some((op, operands)) = self.continued_call(builder) {
            return builder.add(&op, &operands).map_err(here);
        }

        let is_one_of_several = self.statement.names.len() > 1;
        let plain = if is_one_of_several { None } else { PlainCall::of(self.expr, scope) };
        if let Some(call) = &plain
            && let Some(earlier) = precedents.find(call, builder)
        {
            return builder.repeat(earlier, &call.operands).map_err(here);
        }

        let old_count = builder.graph().nodes.len();
        let dtype = self.statement.ty.as_ref().map(|ty| ty.dtype);
        let result = is_one_of_several.then_some(self.position);
        let value = scope.value(builder, self.site, self.expr, dtype, result)?;
        if value.index() < old_count {
            // A line such as `y = x` gives a value that has a name already.
            return builder.call("identity", &[value], []);
        }
        if let Some(call) = &plain {
            precedents.record(call, value, builder);
        }
        Ok(value)
    }

    /// The op and the operands of a later result of a function's call. It takes the operands of the
    /// result before it, and doesn't compute them again, so that the call remains one call.
    fn continued_call(&self, builder: &Builder<'_>) -> Option<(Op, Operands)> {
        if self.position == 0 {
            return None;
        }
        let previous = builder.graph().nodes.last()?;
        let call = Invocation { result: self.position, ..previous.op.invocation()?.clone() };
        Some((OpKind::Call(call).into(), previous.operands.clone()))
    }
}
