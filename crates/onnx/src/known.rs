//! The values that are known while importing, and so which stored tensors are weights.
//!
//! A stored tensor starts as a parameter, which costs no read. It becomes a constant at the end if a
//! shape or an attribute turned out to depend on it, or if it is integers that no quantized op reads.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Graph, Name, Node, Tensor, Value};
use tuck_ops::{Builder, Checked, Oracle, prune};

use crate::{Bindings, Imported, Model, WeightData, proto};

/// The most elements and operations that one import spends on working out values.
const MAX_WORK: u64 = 1 << 27;

pub(crate) struct Known<'m> {
    model: &'m Model,
    bindings: &'m Bindings,
    stored: FxHashMap<Value, (&'m proto::Tensor, WeightData)>,
    quantized: FxHashSet<Value>,
    values: FxHashMap<Value, Tensor>,
    work: u64,
}

impl<'m> Known<'m> {
    pub(crate) fn new(model: &'m Model, bindings: &'m Bindings) -> Self {
        let (stored, quantized, values) = Default::default();
        Self { model, bindings, stored, quantized, values, work: 0 }
    }

    /// Adds a tensor that may be a weight. One in another file always is, since it can't be read here.
    pub(crate) fn store(&mut self, builder: &mut Builder, name: &Name, tensor: &'m proto::Tensor) -> Checked<Value> {
        let data = tensor.locate(&self.model.bytes)?;
        let value = builder.parameter(name, tensor.ty()?, true);
        self.stored.insert(value, (tensor, data));
        Ok(value)
    }

    /// Notes that a quantized op reads this as its data.
    pub(crate) fn mark_quantized(&mut self, value: Value) {
        self.quantized.insert(value);
    }

    /// Counts work towards the limit, before it is done.
    pub(crate) fn spend(&mut self, work: u64) -> Checked<()> {
        self.work = self.work.saturating_add(work);
        if self.work <= MAX_WORK {
            return Ok(());
        }
        Err(Diagnostic::error("too-large", "working out the model's shapes and ranges takes too much arithmetic")
            .help("use smaller dimensions, or fold the model's constants before importing it"))
    }

    /// Works out a value from just the nodes that it depends on. `role` says what it is needed as.
    pub(crate) fn value(&mut self, builder: &Builder, wanted: Value, role: &str) -> Checked<Tensor> {
        let (mut cone, mut pending) = (BTreeSet::new(), vec![wanted]);
        while let Some(value) = pending.pop() {
            if !self.values.contains_key(&value) && cone.insert(value) {
                self.check_knowable(builder, value, role)?;
                pending.extend(&builder[value].operands);
            }
        }
        for value in cone {
            let tensor = self.compute(builder, value)?;
            self.values.insert(value, tensor);
        }
        Ok(self.values[&wanted].clone())
    }

    /// The value that the caller has given an input.
    fn given(&self, node: &Node) -> Option<&'m Tensor> {
        self.bindings.values.get(&node.name).filter(|tensor| node.op.is_parameter() && *tensor.ty() == node.ty)
    }

    fn check_knowable(&self, builder: &Builder, value: Value, role: &str) -> Checked<()> {
        let node = &builder[value];
        let (what, help) = match self.stored.get(&value) {
            Some((tensor, _)) if tensor.is_external => {
                ("the external tensor", "save the model with its small tensors inline (`size_threshold=1024`)")
            }
            None if node.op.is_parameter() && self.given(node).is_none() => (
                "the input",
                "make that input an initializer; `tuck run` fixes a small one to the value that it is given",
            ),
            _ => return Ok(()),
        };
        let message = format!("`{role}` must be known while compiling, but it depends on {what} `{}`", node.name);
        Err(Diagnostic::error("not-static", message).at_value(&node.name, "its values are not known").help(help))
    }

    fn compute(&mut self, builder: &Builder, value: Value) -> Checked<Tensor> {
        let node = &builder[value];
        if let Some((tensor, _)) = self.stored.get(&value) {
            return tensor.read();
        }
        if let Some(tensor) = node.op.constant().or_else(|| self.given(node)) {
            return Ok(tensor.clone());
        }
        let flops = builder.oracle().meaning(builder.graph(), value)?.flops;
        self.spend(flops.max(node.ty.elements() as u64))?;
        let operands: Vec<_> = node.operands.iter().map(|operand| self.values[operand].clone()).collect();
        tuck_eval::apply(builder.oracle(), &node.op, &operands)
    }

    /// Parts the stored tensors into weights and constants, and puts the parameters first.
    pub(crate) fn settle(mut self, oracle: &dyn Oracle, mut graph: Graph) -> Checked<Imported> {
        let fixed = graph.inputs().filter(|(value, _)| self.values.contains_key(value));
        let fixed = fixed.map(|(_, input)| input.name.clone()).collect();
        let mut weights = BTreeMap::new();
        for (value, node) in graph.values().zip(&mut graph.nodes) {
            let Some((tensor, data)) = self.stored.remove(&value) else { continue };
            let is_data = node.ty.dtype.is_float() || self.quantized.contains(&value);
            if tensor.is_external || is_data && node.ty.elements() > 1 && !self.values.contains_key(&value) {
                weights.insert(node.name.clone(), data);
            } else {
                node.op = tensor.read()?.into();
            }
        }
        let mut order: Vec<_> = graph.values().collect();
        if !order.is_sorted_by_key(|&value| !graph[value].op.is_parameter()) {
            order.sort_by_key(|&value| !graph[value].op.is_parameter());
            graph = graph.select(&order).0;
        }
        Ok(Imported { graph: prune(oracle, &graph), weights, fixed })
    }
}
