//! Turning gradients into updates.
//!
//! An optimiser is a formula for a weight's next value, and one for each tensor of state that it
//! keeps beside the weight. That state is stored in new weights, such as `w.momentum`.

use std::collections::BTreeMap;

use tuck_config::{Code, NamedCode, Optimiser};
use tuck_ir::syntax::Block;
use tuck_ir::{
    DType, Diagnostic, Graph, Name, Node, OpKind, Operands, Origin, Output, Provenance, Scalar,
    Tensor, Type, Value, ValueMap,
};
use tuck_ops::language::{Datum, Scope, mentions};
use tuck_ops::{Builder, Checked, Editor, Oracle, prune};

use super::formulas::{GRADIENT, STEP, WEIGHT, bind_hyperparameters, blocks_of};
use crate::autodiff::weights_by_gradient;

/// The weight that counts the steps taken.
const STEP_COUNTER: &str = "optimiser.steps";

/// A weight of the old graph that has a gradient.
struct TrainedWeight {
    weight: Value,
    gradient: Value,
    /// The weights of the new graph that hold its state.
    state: Vec<Value>,
}

/// The graph with an update of the weight `NAME`, and of its state, in place of each output
/// `grad.NAME`.
///
/// Each update comes straight after its gradient and the last reader of its weight. So even without
/// a scheduler, no gradient is held for longer than it must be.
pub fn add_optimiser(oracle: &dyn Oracle, graph: &Graph, optimiser: &Optimiser) -> Checked<Graph> {
    let weights_by_gradient = weights_by_gradient(graph);
    let weight_of = |output: &Output| match output.into {
        None => weights_by_gradient.get(&output.name).copied(),
        Some(_) => None,
    };
    let last_readers = last_readers(oracle, graph)?;
    let is_updated = graph.updated();
    let mut updater =
        Updater { optimiser, editor: Editor::new(oracle, graph), updates: Vec::new(), step: None };

    // The optimiser's state goes after the model's own parameters, and before its ops.
    let parameter_count = graph.nodes.iter().take_while(|node| node.op.is_parameter()).count();
    for parameter in graph.values().take(parameter_count) {
        updater.editor.keep(parameter);
    }
    // The key is how many old nodes come before the update.
    let mut due: BTreeMap<usize, Vec<TrainedWeight>> = BTreeMap::new();
    for output in &graph.outputs {
        let Some(weight) = weight_of(output) else { continue };
        let gradient = output.value;
        if is_updated[weight] {
            return Err(updated_already(&graph[weight]));
        }
        check_types(&graph[weight], &graph[gradient])?;
        let state = updater.add_state(&graph[weight])?;
        let ready = parameter_count.max(gradient.max(last_readers[weight]).index() + 1);
        due.entry(ready).or_default().push(TrainedWeight { weight, gradient, state });
    }
    if due.is_empty() {
        return Err(nothing_to_train(optimiser));
    }

    updater.count_steps()?;
    updater.update_all(due.remove(&parameter_count))?;
    for value in graph.values().skip(parameter_count) {
        updater.editor.keep(value);
        updater.update_all(due.remove(&(value.index() + 1)))?;
    }

    let Updater { editor, updates, .. } = updater;
    let mut outputs = editor.outputs();
    outputs.retain(|output| weight_of(output).is_none());
    outputs.extend(updates);
    Ok(prune(oracle, &editor.finish_with(outputs).graph).graph)
}

/// For each value, the last node that reads it or a view of it.
fn last_readers(oracle: &dyn Oracle, graph: &Graph) -> Checked<ValueMap<Value>> {
    let mut last: ValueMap<Value> = graph.values().collect();
    for (value, node) in graph.iter().rev() {
        let reader = if oracle.meaning(graph, value)?.is_view() { last[value] } else { value };
        for &operand in &node.operands {
            last[operand] = last[operand].max(reader);
        }
    }
    Ok(last)
}

/// Adds the updates to a graph. Its values are those of the new graph, unless they say otherwise.
struct Updater<'a> {
    optimiser: &'a Optimiser,
    editor: Editor<'a>,
    updates: Vec<Output>,
    /// The number of this step, if the optimiser reads it.
    step: Option<Value>,
}

impl<'a> Updater<'a> {
    /// Adds a weight for each tensor of state that the optimiser keeps for this one.
    fn add_state(&mut self, weight: &Node) -> Checked<Vec<Value>> {
        let ty = working_type(&weight.ty);
        let mut state = Vec::new();
        for NamedCode { name: suffix, .. } in &self.optimiser.state {
            let name = format!("{}.{suffix}", weight.name).into();
            state.push(self.add_weight(name, ty.clone(), origin_beside(weight))?);
        }
        Ok(state)
    }

    /// Adds a weight under exactly this name, since it is saved and loaded by that.
    fn add_weight(&mut self, name: Name, ty: Type, origin: Origin) -> Checked<Value> {
        let builder = self.editor.builder();
        if builder.names().fresh(&name) != name {
            let message = format!(
                "the optimiser keeps its state in `{name}`, but the model has a value of that name"
            );
            return Err(Diagnostic::error("training", message)
                .at_value(&name, "here")
                .help("rename the value"));
        }
        let node = Node { name, op: OpKind::Weight.into(), operands: Operands::new(), ty, origin };
        Ok(builder.copy(&node, &[]))
    }

    /// Adds the value that `make` gives, as the next value of `weight`.
    fn add_update(
        &mut self,
        weight: Value,
        make: impl FnOnce(&mut Builder<'a>) -> Checked<Value>,
    ) -> Checked<Value> {
        let builder = self.editor.builder();
        let into = builder[weight].name.clone();
        let origin = origin_beside(&builder[weight]);
        let name = builder.names().fresh(&format!("{into}.next").into());
        let value = builder.define(&name, origin, make)?;
        self.updates.push(Output { name, value, into: Some(into) });
        Ok(value)
    }

    /// Adds the counter of steps, if some formula reads it.
    fn count_steps(&mut self) -> Checked<()> {
        if !blocks_of(self.optimiser).any(|block| mentions(&block.tree).contains(&STEP.into())) {
            return Ok(());
        }
        let one = Tensor::scalar(DType::I32, Scalar::Int(1));
        let origin = Origin::made_by(Provenance::Optimiser);
        let counter = self.add_weight(STEP_COUNTER.into(), one.ty().clone(), origin)?;
        let step = self.add_update(counter, |builder| {
            let one = builder.add(&one.into(), &[])?;
            builder.call("add", &[counter, one], [])
        })?;
        self.step = Some(step);
        Ok(())
    }

    fn update_all(&mut self, due: Option<Vec<TrainedWeight>>) -> Checked<()> {
        due.iter().flatten().try_for_each(|trained| self.update(trained))
    }

    /// Adds the updates of one weight's state, and then that of the weight.
    fn update(&mut self, trained: &TrainedWeight) -> Checked<()> {
        let optimiser = self.optimiser;
        let weight = self.editor.moved()[trained.weight];
        let node = self.editor.graph()[weight].clone();
        let mut scope = self.scope_for(trained, &node)?;

        // Each formula sees the new values of the state before it.
        for (NamedCode { name, code: formula }, &old) in optimiser.state.iter().zip(&trained.state)
        {
            let new =
                self.add_update(old, |builder| evaluate(builder, &mut scope, formula, &node))?;
            scope.bind(name, Datum::Tensor(new));
        }
        self.add_update(weight, |builder| {
            let next = evaluate(builder, &mut scope, &optimiser.update, &node)?;
            builder.cast(next, node.ty.dtype)
        })?;
        Ok(())
    }

    /// All that the formulas can read while they update `weight`.
    fn scope_for(&mut self, trained: &TrainedWeight, weight: &Node) -> Checked<Scope> {
        let moved = self.editor.moved();
        let mut tensors =
            vec![(WEIGHT, moved[trained.weight]), (GRADIENT, moved[trained.gradient])];
        tensors.extend(self.step.map(|step| (STEP, step)));

        let dtype = working_type(&weight.ty).dtype;
        let builder = self.editor.builder();
        let mut scope = Scope::default();
        for (variable, value) in tensors {
            let name = builder.names().fresh(&format!("{}.{variable}", weight.name).into());
            let converted = builder
                .define(&name, origin_beside(weight), |builder| builder.cast(value, dtype))?;
            scope.bind(&variable.into(), Datum::Tensor(converted));
        }
        bind_hyperparameters(&mut scope, builder, &self.optimiser.hyperparameters)?;
        for (NamedCode { name, .. }, &old) in self.optimiser.state.iter().zip(&trained.state) {
            scope.bind(name, Datum::Tensor(old));
        }
        Ok(scope)
    }
}

/// Adds the result of a formula, which must have the working type of `weight`.
fn evaluate(
    builder: &mut Builder<'_>,
    scope: &mut Scope,
    formula: &Code<Block>,
    weight: &Node,
) -> Checked<Value> {
    let value = scope.tensor(builder, formula)?;
    let given = &builder[value].ty;
    let wanted = working_type(&weight.ty);
    if *given == wanted {
        return Ok(value);
    }
    let message = format!("this gives {given} for `{}`, not {wanted}", weight.name);
    Err(Diagnostic::error("type", message)
        .at(formula.site.clone(), "here")
        .help("give a tensor of the type of `weight`"))
}

/// The type that a weight's update is computed in. Half precision would lose small gradients, and
/// their squares.
fn working_type(weight: &Type) -> Type {
    weight.with_dtype(if weight.dtype.is_half() { DType::F32 } else { weight.dtype })
}

fn origin_beside(weight: &Node) -> Origin {
    Origin::made_by(Provenance::Optimiser).placed(weight.origin.placement)
}

fn check_types(weight: &Node, gradient: &Node) -> Checked<()> {
    if gradient.ty == weight.ty && weight.ty.dtype.is_float() {
        return Ok(());
    }
    let message =
        format!("`{}` is {}, and its gradient is {}", weight.name, weight.ty, gradient.ty);
    Err(Diagnostic::error("training", message)
        .at_value(&weight.name, "here")
        .help("give both the same float type"))
}

fn updated_already(weight: &Node) -> Diagnostic {
    let message = format!("`{}` has a gradient, but the model updates it itself", weight.name);
    Diagnostic::error("training", message)
        .at_value(&weight.name, "here")
        .help("freeze it, as in `--set frozen=[NAME]`")
}

fn nothing_to_train(optimiser: &Optimiser) -> Diagnostic {
    let help = "leave a float weight out of `frozen`, or name constants in `autodiff.constants`; \
                and put `autodiff` before the optimiser";
    Diagnostic::error("training", "no weight has a gradient, so there is nothing to train")
        .at(optimiser.update.site.clone(), "this optimiser")
        .help(help)
}
