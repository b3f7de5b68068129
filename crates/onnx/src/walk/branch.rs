//! `If`. With a condition that is known, it is the branch that it takes. With one that depends on
//! data, it is both branches and a choice between their results.

use std::ops::Range;

use tuck_ir::{Diagnostic, Value};
use tuck_ops::{Branch, Checked, Hazard};

use super::Walk;
use super::control::{Holder, Stop, Walked};
use crate::dependence::{Inputs, NOT_STATIC};
use crate::frame::Bound;
use crate::malformed;
use crate::proto::Node;

/// One of the two branches.
#[derive(Clone, Copy)]
struct Side {
    taken_if: bool,
    attribute: &'static str,
    /// What tells its values from the other branch's, where both are imported.
    prefix: &'static str,
}

const THEN: Side = Side { taken_if: true, attribute: "then_branch", prefix: "then/" };
const ELSE: Side = Side { taken_if: false, attribute: "else_branch", prefix: "else/" };

/// A branch that was imported without knowing whether it is taken.
struct Attempt {
    side: Side,
    /// Its results, or the first reason that it has none.
    results: Checked<Vec<Bound>>,
    /// The positions of the nodes that it added.
    nodes: Range<usize>,
}

impl<'m> Walk<'_, 'm> {
    pub(super) fn branch(
        &mut self,
        node: &Node,
        holder: &Holder<'_, 'm>,
        condition: &Bound,
    ) -> Walked<Vec<Bound>> {
        let condition = self.tensor(condition)?;
        if self.builder[condition].ty.elements() != 1 {
            return Err(malformed("`cond` is not a single element").into());
        }
        // Working a condition out makes constants of the weights that it reads. So one that layers
        // of the model compute from an input is left to the run, even if that input is given.
        let dependence = self.known.dependence(&self.builder, condition);
        if !(dependence.on_input && dependence.on_weight)
            && let Some(side) = self.side_taken(condition)?
        {
            return self.enter_branch(node, holder, side, "");
        }

        let flag = self.make(holder, |builder| {
            builder.call("reshape", &[condition], [("shape", Vec::<usize>::new().into())])
        })?;
        let flag = self.tensor(&flag)?;
        let attempts = [self.attempt(node, holder, THEN)?, self.attempt(node, holder, ELSE)?];
        self.check_harmless(&attempts).map_err(|why| self.undecided(condition, &why))?;
        let obstacle = match self.choose_between(holder, flag, &attempts) {
            Ok(results) => {
                attempts.iter().for_each(|attempt| self.guard(flag, attempt));
                return Ok(results);
            }
            Err(obstacle) => obstacle,
        };
        let [then, otherwise] = attempts;
        match self.side_taken(condition)? {
            Some(side) if side.taken_if => Ok(then.results?),
            Some(_) => Ok(otherwise.results?),
            None => Err(self.undecided(condition, &obstacle).into()),
        }
    }

    /// The branch that a condition takes, if that can be known while compiling.
    fn side_taken(&mut self, condition: Value) -> Checked<Option<Side>> {
        if self.known.dependence(&self.builder, condition).on_unknown_input {
            return Ok(None);
        }
        match self.known.value(&self.builder, condition, "cond") {
            Ok(truth) => Ok(Some(if truth.get(0).as_int() == 0 { ELSE } else { THEN })),
            Err(error) if error.code == NOT_STATIC => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The results of a branch. Those that nothing needs are absent.
    fn enter_branch(
        &mut self,
        node: &Node,
        holder: &Holder<'_, 'm>,
        side: Side,
        step: &str,
    ) -> Walked<Vec<Bound>> {
        let graph = holder.graph(side.attribute)?;
        let is_needed = |position: usize| {
            node.outputs.get(position).is_some_and(|name| holder.frame.needs(name))
        };
        let demand = self.wanted.as_ref().map(|wanted| {
            let outputs = graph.outputs.iter().enumerate();
            let needed = outputs.filter(|&(position, _)| is_needed(position));
            let names = needed.map(|(_, output)| output.name.as_str()).collect();
            wanted.of_branch(graph, &format!("{}/{step}", holder.place), names)
        });
        let results = self.enter(holder, graph, step, Vec::new(), demand)?;
        let if_needed = |(position, result)| match is_needed(position) {
            true => result,
            false => Bound::Absent,
        };
        Ok(results.into_iter().enumerate().map(if_needed).collect())
    }

    /// Imports a branch, and keeps its faults apart from those of the rest of the model.
    fn attempt(&mut self, node: &Node, holder: &Holder<'_, 'm>, side: Side) -> Walked<Attempt> {
        let outer_errors = std::mem::take(&mut self.errors);
        let outer_unsupported = std::mem::take(&mut self.unsupported);
        let first_node = self.builder.graph().nodes.len();
        let first_inner = self.inner_values.len();

        let results = self.enter_branch(node, holder, side, side.prefix);

        let errors = std::mem::replace(&mut self.errors, outer_errors);
        let unsupported = std::mem::replace(&mut self.unsupported, outer_unsupported);
        self.inner_values[first_inner..].iter_mut().for_each(|inner| inner.is_conditional = true);
        let results = results?;
        let unavailable = results.iter().find_map(|result| match result {
            Bound::Unavailable(why) => Some(Diagnostic::clone(why)),
            _ => None,
        });
        let results = match unsupported.refusal().or(errors.into_iter().next()).or(unavailable) {
            Some(error) => Err(error),
            // The fault then lies in a value from outside, and has been reported there.
            None if results.iter().any(|result| matches!(result, Bound::Failed)) => {
                return Err(Stop::Failed);
            }
            None => Ok(results),
        };
        Ok(Attempt { side, results, nodes: first_node..self.builder.graph().nodes.len() })
    }

    /// Says why, if a branch holds an op that must not run unless the branch is taken.
    fn check_harmless(&self, attempts: &[Attempt; 2]) -> Result<(), String> {
        let oracle = self.builder.oracle();
        for value in attempts.iter().flat_map(|attempt| attempt.nodes.clone()).map(Value::at) {
            let meaning = oracle.meaning(self.builder.graph(), value);
            let hazard = meaning.and_then(|meaning| Hazard::of(oracle, &meaning));
            if let Hazard::Unguardable(what) = hazard.map_err(|error| error.message)? {
                let node = &self.builder[value];
                return Err(format!("`{}` ({}) {what}", node.name, node.op.label()));
            }
        }
        Ok(())
    }

    /// Each result of the branch that `flag` takes, or why the two can't stand in for each other.
    fn choose_between(
        &mut self,
        holder: &Holder,
        flag: Value,
        attempts: &[Attempt; 2],
    ) -> Result<Vec<Bound>, String> {
        let [then, otherwise] = attempts.each_ref().map(|Attempt { side, results, .. }| {
            results.as_ref().map_err(|why| format!("its `{}` is refused: {why}", side.attribute))
        });
        let mut chosen = Vec::new();
        for pair in then?.iter().zip(otherwise?) {
            chosen.push(match pair {
                (Bound::Absent, Bound::Absent) => Bound::Absent,
                (&Bound::Value(a), &Bound::Value(b)) => {
                    Bound::Value(self.choose(holder, flag, a, b)?)
                }
                (Bound::Sequence(a), Bound::Sequence(b)) if a.len() == b.len() => {
                    let pairs = a.iter().zip(b.iter());
                    let elements = pairs.map(|(&a, &b)| self.choose(holder, flag, a, b));
                    Bound::Sequence(elements.collect::<Result<_, _>>()?)
                }
                _ => return Err("they give sequences or optionals of different lengths".into()),
            });
        }
        Ok(chosen)
    }

    fn choose(
        &mut self,
        holder: &Holder,
        flag: Value,
        then: Value,
        otherwise: Value,
    ) -> Result<Value, String> {
        let [a, b] = [then, otherwise].map(|value| &self.builder[value].ty);
        if a != b {
            return Err(format!("one gives {a} where the other gives {b}"));
        }
        let name = self.builder.names().fresh(&format!("{}/choice", holder.place).into());
        let chosen = self.builder.define(&name, Default::default(), |builder| {
            builder.call("where", &[flag, then, otherwise], [])
        });
        chosen.map_err(|error| error.message)
    }

    /// Records a branch, so that it does no harm when it isn't taken.
    fn guard(&mut self, flag: Value, attempt: &Attempt) {
        let nodes = &self.builder.graph().nodes.raw[attempt.nodes.clone()];
        self.branches.push(Branch {
            condition: self.builder[flag].name.clone(),
            taken_if: attempt.side.taken_if,
            nodes: nodes.iter().map(|node| node.name.clone()).collect(),
        });
    }

    /// The refusal of an `If` whose condition is not known, and whose branches can't both run.
    fn undecided(&self, condition: Value, obstacle: &str) -> Diagnostic {
        let inputs = Inputs::behind(self.builder.graph(), condition);
        let message = format!(
            "`cond` depends on {}, so both branches must run and give the same types, but \
             {obstacle}",
            inputs.described()
        );
        let help = inputs.advice().unwrap_or_else(|| "export the model with one branch".into());
        Diagnostic::error(NOT_STATIC, message).help(help)
    }
}
