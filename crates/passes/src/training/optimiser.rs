//! Turning gradients into updates.

use std::collections::BTreeMap;

use tuck_config::{Code, Optimiser};
use tuck_ir::syntax::Block;
use tuck_ir::{
    DType, Diagnostic, Graph, Name, Node, OpKind, Origin, Output, Provenance, Scalar, Tensor, Type,
    Value,
};
use tuck_ops::language::{Datum, Scope, mentions};
use tuck_ops::{Builder, Checked, Oracle, prune};

use crate::autodiff::gradient_name;

/// The tensors that an optimiser's expressions are given, besides its state.
pub(super) const GIVEN: [&str; 3] = ["weight", "gradient", "step"];
/// The state that counts the steps taken.
const STEPS: &str = "optimiser.steps";

/// A weight that has a gradient.
struct Trained {
    weight: Value,
    gradient: Value,
    /// Its state, in the new graph.
    state: Vec<Value>,
}

struct Writer<'a> {
    optimiser: &'a Optimiser,
    builder: Builder<'a>,
    updates: Vec<Output>,
    /// The number of this step, counted from 1, if the optimiser reads it.
    step: Option<Value>,
}

/// The graph with an update of the weight `NAME`, and of its state, in place of each output
/// `grad.NAME`.
///
/// Each update comes straight after its gradient and the last reader of its weight, so even this
/// order holds no gradient for longer than it must.
pub fn add_optimiser(oracle: &dyn Oracle, graph: &Graph, optimiser: &Optimiser) -> Checked<Graph> {
    let weights: BTreeMap<Name, Value> =
        graph.weights().map(|(value, node)| (gradient_name(&node.name), value)).collect();
    let weight_of = |output: &Output| weights.get(&output.name).filter(|_| output.into.is_none());
    let mut writer = Writer {
        optimiser,
        builder: Builder::rebuilding(oracle, graph),
        updates: Vec::new(),
        step: None,
    };
    let parameters = graph.nodes.iter().take_while(|node| node.op.is_parameter()).count();
    let mut moved: Vec<Value> =
        graph.nodes.raw[..parameters].iter().map(|node| writer.builder.copy(node, &[])).collect();

    let (last_reads, updated) = (last_reads(oracle, graph)?, graph.updated());
    let mut due: BTreeMap<usize, Vec<Trained>> = BTreeMap::new();
    for (gradient, &weight) in
        graph.outputs.iter().filter_map(|output| Some((output.value, weight_of(output)?)))
    {
        check(&graph[weight], &graph[gradient], updated[weight])?;
        let state = optimiser.state.iter().map(|(name, _)| writer.state_of(&graph[weight], name));
        let trained = Trained { weight, gradient, state: state.collect::<Checked<_>>()? };
        let ready = parameters.max(gradient.max(last_reads[weight]).index() + 1);
        due.entry(ready).or_default().push(trained);
    }
    if due.is_empty() {
        return Err(Diagnostic::error(
            "training",
            "no weight has a gradient, so there is nothing to train",
        )
        .at(optimiser.update.site.clone(), "this optimiser")
        .help(
            "leave a float weight out of `frozen`, or name constants in `autodiff.constants`; \
             and put `autodiff` before the optimiser",
        ));
    }
    writer.count_steps()?;
    for position in parameters..=graph.nodes.len() {
        for trained in due.remove(&position).unwrap_or_default() {
            writer.update(moved[trained.weight], moved[trained.gradient], &trained.state)?;
        }
        if let Some(node) = graph.nodes.raw.get(position) {
            let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
            moved.push(writer.builder.copy(node, &operands));
        }
    }
    let mut graph = writer.builder.finish_like(graph, &moved);
    graph.outputs.retain(|output| weight_of(output).is_none());
    graph.outputs.extend(writer.updates);
    Ok(prune(oracle, &graph).graph)
}

/// For each value, the last node that reads it or a view of it.
fn last_reads(oracle: &dyn Oracle, graph: &Graph) -> Checked<Vec<Value>> {
    let mut last: Vec<Value> = graph.values().collect();
    for (value, node) in graph.iter().rev() {
        let read = if oracle.meaning(graph, value)?.is_view() { last[value] } else { value };
        node.operands.iter().for_each(|operand| last[*operand] = last[*operand].max(read));
    }
    Ok(last)
}

fn check(weight: &Node, gradient: &Node, is_updated: bool) -> Checked<()> {
    let (fault, help) = if is_updated {
        (
            "has a gradient, but the model updates it itself".into(),
            "freeze it, as in `--set frozen=[NAME]`",
        )
    } else if gradient.ty != weight.ty || !weight.ty.dtype.is_float() {
        (
            format!("is {}, and its gradient is {}", weight.ty, gradient.ty),
            "give both the same float type",
        )
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("training", format!("`{}` {fault}", weight.name))
        .at_value(&weight.name, "here")
        .help(help))
}

/// What an optimiser computes in. Half precision would lose small gradients, and their squares.
fn working(dtype: DType) -> DType {
    if dtype == DType::F16 { DType::F32 } else { dtype }
}

fn origin(like: Option<&Node>) -> Origin {
    Origin {
        by: Some(Provenance::Optimiser),
        placement: like.and_then(|node| node.origin.placement),
        ..Origin::default()
    }
}

fn cast(builder: &mut Builder<'_>, value: Value, dtype: DType) -> Checked<Value> {
    if builder[value].ty.dtype == dtype {
        Ok(value)
    } else {
        builder.call("cast", &[value], [("to", dtype.into())])
    }
}

impl<'a> Writer<'a> {
    /// Adds a weight under exactly this name, by which it is saved and loaded.
    fn state(&mut self, name: Name, ty: Type, origin: Origin) -> Checked<Value> {
        if self.builder.names().fresh(&name) != name {
            let message = format!(
                "the optimiser keeps its state in `{name}`, but the model has a value of that name"
            );
            return Err(Diagnostic::error("training", message)
                .at_value(&name, "here")
                .help("rename the value"));
        }
        Ok(self.builder.copy(
            &Node { name, op: OpKind::Weight.into(), operands: Default::default(), ty, origin },
            &[],
        ))
    }

    fn state_of(&mut self, weight: &Node, name: &str) -> Checked<Value> {
        let ty = weight.ty.with_dtype(working(weight.ty.dtype));
        self.state(format!("{}.{name}", weight.name).into(), ty, origin(Some(weight)))
    }

    /// Adds the value that `make` gives as the next value of `weight`.
    fn store(
        &mut self,
        weight: Value,
        make: impl FnOnce(&mut Builder<'a>) -> Checked<Value>,
    ) -> Checked<Value> {
        let (into, origin) =
            (self.builder[weight].name.clone(), origin(Some(&self.builder[weight])));
        let name = self.builder.names().fresh(&format!("{into}.next").into());
        let value = self.builder.define(&name, origin, make)?;
        self.updates.push(Output { name, value, into: Some(into) });
        Ok(value)
    }

    fn count_steps(&mut self) -> Checked<()> {
        let Optimiser { state, update, .. } = self.optimiser;
        let mut blocks = state.iter().map(|state| &state.1).chain([update]);
        if blocks.any(|block| mentions(&block.tree).contains(&GIVEN[2].into())) {
            let one = Tensor::scalar(DType::I32, Scalar::Int(1));
            let steps = self.state(STEPS.into(), one.ty().clone(), origin(None))?;
            self.step = Some(self.store(steps, |builder| {
                let one = builder.add(&one.into(), &[])?;
                builder.call("add", &[steps, one], [])
            })?);
        }
        Ok(())
    }

    fn update(&mut self, weight: Value, gradient: Value, state: &[Value]) -> Checked<()> {
        let (optimiser, node, mut scope) =
            (self.optimiser, self.builder[weight].clone(), Scope::default());
        let dtype = working(node.ty.dtype);
        for (given, value) in GIVEN.into_iter().zip([weight, gradient].into_iter().chain(self.step))
        {
            let name = self.builder.names().fresh(&format!("{}.{given}", node.name).into());
            let value = self
                .builder
                .define(&name, origin(Some(&node)), |builder| cast(builder, value, dtype))?;
            scope.bind(&given.into(), Datum::Tensor(value));
        }
        super::bind(&mut scope, &mut self.builder, &optimiser.hyperparameters)?;
        optimiser
            .state
            .iter()
            .zip(state)
            .for_each(|((name, _), &old)| scope.bind(name, Datum::Tensor(old)));
        let next = |builder: &mut Builder<'_>, scope: &mut Scope, code: &Code<Block>| {
            let (value, wanted) = (scope.tensor(builder, code)?, node.ty.with_dtype(dtype));
            if builder[value].ty == wanted {
                return Ok(value);
            }
            Err(Diagnostic::error(
                "type",
                format!("this gives {} for `{}`, not {wanted}", builder[value].ty, node.name),
            )
            .at(code.site.clone(), "here")
            .help("give a tensor of the type of `weight`"))
        };
        for ((name, code), &old) in optimiser.state.iter().zip(state) {
            let value = self.store(old, |builder| next(builder, &mut scope, code))?;
            scope.bind(name, Datum::Tensor(value));
        }
        let stored = self.store(weight, |builder| {
            let value = next(builder, &mut scope, &optimiser.update)?;
            cast(builder, value, node.ty.dtype)
        });
        stored.map(drop)
    }
}
