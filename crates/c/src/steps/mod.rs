//! From the meaning of a step to the calls that compute it.

mod collective;
mod formula;
mod indexed;
mod lines;
mod movement;
mod opaque;
mod pool;
mod product;
mod resize;
mod window;

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Value};
use tuck_ops::{Checked, Direction, Exchange, Meaning, Oracle, Primitive, Resource};
use tuck_program::Program;

use self::formula::Formula;
use self::indexed::Indexed;
use crate::function::{Call, Draft, Functions};
use crate::memory::{Memory, Place};

/// What the steps ask the user to supply.
#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) reaches_remote_memory: bool,
    pub(crate) reaches_replicas: bool,
    /// The opaque ops.
    pub(crate) ops: BTreeSet<String>,
}

pub(crate) struct Steps<'a> {
    oracle: &'a dyn Oracle,
    program: &'a Program,
    memory: &'a Memory<'a>,
    pub(crate) functions: Functions,
    pub(crate) hooks: Hooks,
}

impl<'a> Steps<'a> {
    pub(crate) fn new(
        oracle: &'a dyn Oracle,
        program: &'a Program,
        memory: &'a Memory<'a>,
    ) -> Self {
        Self { oracle, program, memory, functions: Functions::default(), hooks: Hooks::default() }
    }

    pub(crate) fn calls(&mut self, step: Value) -> Checked<Vec<Call>> {
        let graph = &self.program.plan.graph;
        let meaning = self.oracle.meaning(graph, step)?;
        let (title, drafts) = (meaning.op.names().join("_"), self.drafts(step, &meaning)?);
        Ok(drafts
            .into_iter()
            .map(|draft| self.functions.call(&title, &graph[step].name, draft))
            .collect())
    }

    fn drafts(&mut self, step: Value, meaning: &Meaning) -> Checked<Vec<Draft>> {
        let (plan, memory) = (&self.program.plan, self.memory);
        if meaning.declared(&plan[step].variant).is_some_and(|proposal| proposal.is_idle) {
            return Ok(Vec::new());
        }
        let place = |value: Value, is_far: bool| {
            if is_far { memory.far(value) } else { memory.near(value) }
        };
        let operands = plan.graph[step].operands.iter().enumerate();
        let operands =
            operands.map(|(position, &operand)| place(operand, meaning.fetches(position)));
        let (operands, result) =
            (operands.collect::<Checked<Vec<_>>>()?, place(step, meaning.spills())?);
        if meaning.is_opaque() {
            let (op, draft) = opaque::call(meaning, &operands, &result);
            self.hooks.ops.insert(op);
            return Ok(vec![draft]);
        }
        if let Some(exchange) = meaning.exchange() {
            return Ok(self.exchange(&exchange, meaning, &operands, &result).into_iter().collect());
        }
        if meaning.result.elements() == 0 {
            return Ok(Vec::new());
        }
        if let Some(collective) = meaning.collective() {
            let shard = if meaning.result.is_shard() { step } else { plan.graph[step].operands[0] };
            let reorder = meaning.reordering().and(self.program.reorders.get(&shard));
            self.hooks.reaches_replicas = true;
            return Ok(collective::communicate(collective, reorder, &operands[0], &result)?
                .into_iter()
                .collect());
        }
        match (&meaning.kernel, meaning.primitive()) {
            (Some(kernel), _) => {
                let mut draft = Draft::default();
                let formula = Formula::new(&mut draft, kernel, &operands, &result);
                match kernel.head() {
                    Some(head) => product::product(&mut draft.code, formula, head)?,
                    None => formula.sweep(&mut draft.code),
                }
                Ok(vec![draft])
            }
            (None, Some(op)) => primitive(
                op,
                meaning,
                |operand| plan[step].variant.holds(operand),
                &operands,
                &result,
            ),
            (None, None) => Err(unknown(meaning)),
        }
    }

    fn exchange(
        &mut self,
        exchange: &Exchange,
        meaning: &Meaning,
        operands: &[Place],
        result: &Place,
    ) -> Option<Draft> {
        let draft = match (&exchange.resource, meaning.primitive()) {
            // Code is always where the processor can run it.
            (Resource::Code(_), _) => None,
            (Resource::Buffer(id), _) => {
                let near =
                    if exchange.direction == Direction::Load { result } else { &operands[0] };
                Some(movement::row(
                    exchange.direction,
                    near,
                    &self.memory.rows(*id),
                    operands.get(1),
                ))
            }
            (_, Some(Primitive::FetchRows(op))) => (result.view.elements() > 0)
                .then(|| Indexed::Slices(op.axis).gather(operands, result)),
            _ => movement::copy(&operands[0], result),
        };
        self.hooks.reaches_remote_memory |= draft.is_some();
        draft
    }
}

fn primitive(
    primitive: &Primitive,
    meaning: &Meaning,
    is_held: impl Fn(usize) -> bool,
    operands: &[Place],
    result: &Place,
) -> Checked<Vec<Draft>> {
    let x = &operands[0];
    let scatter = |indexed: Indexed, combine| {
        movement::copy(x, result)
            .into_iter()
            .chain([indexed.scatter(combine, operands, result)])
            .collect()
    };
    let parts = operands.iter().enumerate().filter(|(position, _)| !is_held(*position));
    let parts = parts.filter_map(|(position, part)| {
        movement::copy(part, &result.region(&meaning.held(position)?))
    });
    Ok(match primitive {
        Primitive::ScatterElements(op) => scatter(Indexed::Elements(op.axis), op.reduction),
        Primitive::ScatterNd(op) => scatter(Indexed::Rows(0), op.reduction),
        Primitive::Gather(op) => vec![Indexed::Slices(op.axis).gather(operands, result)],
        Primitive::GatherElements(op) => vec![Indexed::Elements(op.axis).gather(operands, result)],
        Primitive::GatherNd(op) => vec![Indexed::Rows(op.batch_dims).gather(operands, result)],
        Primitive::ArgSort(op) => vec![lines::sort(op, x, result)],
        Primitive::CumSum(op) => vec![lines::running_sum(op, x, result)],
        Primitive::MaxPool(op) => vec![pool::greatest(op, x, result)],
        Primitive::MaxPoolGradient(op) => vec![pool::unpool(op, x, &operands[1], result)],
        Primitive::AveragePool(op) => vec![pool::mean(op, x, result)],
        Primitive::Resize(op) => vec![resize::resize(op, x, result)?],
        Primitive::Concat(_) | Primitive::Join(_) => parts.collect(),
        Primitive::Pad(op) => {
            parts.chain([movement::border(op, &x.view.shape(), result)]).collect()
        }
        Primitive::Reshape(_) => movement::reshape(x, result).into_iter().collect(),
        _ => {
            movement::copy(&x.with(meaning.view(&x.view).ok_or_else(|| unknown(meaning))?), result)
                .into_iter()
                .collect()
        }
    })
}

fn unknown(meaning: &Meaning) -> Diagnostic {
    Diagnostic::bug(format!("`{}` is a step, but has no form in C", meaning.op.label()))
}
