//! The values that are known while importing, and so which stored tensors are weights.
//!
//! A stored tensor starts as a parameter, which costs no read. It becomes a constant at the end if
//! a shape or an attribute turned out to depend on it, if it is integers that no quantized op
//! reads, or if it is one number that is not shown to be learnt. A file of external data is opened
//! only for such a constant.

mod settle;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Limit, Name, Node, Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

use crate::dependence::{self, Dependence, Dependences};
use crate::roles::Reading;
use crate::{Bindings, Folder, Model, WeightData, proto, stored};

pub(crate) struct Known<'m> {
    model: &'m Model,
    bindings: &'m Bindings,
    folder: &'m dyn Folder,
    /// The files of external data that are known to lie in the folder.
    locations: FxHashSet<String>,
    stored: FxHashMap<Value, WeightData>,
    quantized: FxHashSet<Value>,
    /// The stored tensors that are `Constant` nodes, and not initializers.
    literals: FxHashSet<Value>,
    /// What nodes read each stored tensor of one element as.
    readings: FxHashMap<Value, Vec<Reading>>,
    /// The results of products with a stored matrix.
    layers: FxHashSet<Value>,
    values: FxHashMap<Value, Tensor>,
    dependences: Dependences,
    work: u64,
}

impl<'m> Known<'m> {
    pub(crate) fn new(model: &'m Model, folder: &'m dyn Folder, bindings: &'m Bindings) -> Self {
        let (locations, stored, quantized, values) = Default::default();
        Self {
            model,
            bindings,
            folder,
            locations,
            stored,
            quantized,
            literals: FxHashSet::default(),
            readings: FxHashMap::default(),
            layers: FxHashSet::default(),
            values,
            dependences: Dependences::default(),
            work: 0,
        }
    }

    /// Adds a tensor that may be a weight.
    pub(crate) fn store(
        &mut self,
        builder: &mut Builder,
        name: &Name,
        tensor: &proto::Tensor,
    ) -> Checked<Value> {
        let data = self.locate(tensor)?;
        Ok(self.keep(builder, name, tensor.ty()?, data))
    }

    /// Adds the tensor of a `Constant` node without reading it. It may be planned as a weight.
    pub(crate) fn store_literal(
        &mut self,
        builder: &mut Builder,
        name: &Name,
        tensor: &proto::Tensor,
    ) -> Checked<Value> {
        let value = self.store(builder, name, tensor)?;
        self.literals.insert(value);
        Ok(value)
    }

    /// Adds a sparse tensor that may be a weight, with its zeros written out.
    pub(crate) fn store_sparse(
        &mut self,
        builder: &mut Builder,
        name: &Name,
        sparse: &proto::Sparse,
    ) -> Checked<Value> {
        let tensor = self.read_sparse(sparse)?;
        Ok(self.keep(builder, name, tensor.ty().clone(), WeightData::Decoded(tensor)))
    }

    /// Adds a tensor that the caller gives in place of an initializer.
    pub(crate) fn store_given(
        &mut self,
        builder: &mut Builder,
        name: &Name,
        tensor: &Tensor,
    ) -> Value {
        self.keep(builder, name, tensor.ty().clone(), WeightData::Decoded(tensor.clone()))
    }

    fn keep(&mut self, builder: &mut Builder, name: &Name, ty: Type, data: WeightData) -> Value {
        let value = builder.parameter(name, ty, true);
        self.stored.insert(value, data);
        value
    }

    fn locate(&mut self, tensor: &proto::Tensor) -> Checked<WeightData> {
        let data = tensor.locate(&self.model.bytes)?;
        if let WeightData::External { location, .. } = &data
            && !self.locations.contains(location)
        {
            if self.folder.leads_out(location) {
                return Err(stored::outside(location));
            }
            if self.folder.has_other_link(location) {
                return Err(stored::hard_linked(location));
            }
            self.locations.insert(location.clone());
        }
        Ok(data)
    }

    /// The elements of a tensor, from whichever file holds them.
    pub(crate) fn read(&mut self, tensor: &proto::Tensor) -> Checked<Tensor> {
        let data = self.locate(tensor)?;
        self.load(&data, &tensor.ty()?)
    }

    pub(crate) fn read_sparse(&mut self, sparse: &proto::Sparse) -> Checked<Tensor> {
        self.spend(sparse.ty()?.elements() as u64)?;
        sparse.spread(&self.read(&sparse.values)?, &self.read(&sparse.indices)?)
    }

    fn load(&self, data: &WeightData, ty: &Type) -> Checked<Tensor> {
        let (file, offset, holder) = match data {
            WeightData::Decoded(tensor) => return Ok(tensor.clone()),
            WeightData::Inline { offset } => (self.model.bytes.clone(), *offset, "the model"),
            WeightData::External { location, offset } => {
                (self.folder.read(location)?, *offset, location.as_str())
            }
        };
        let bytes =
            usize::try_from(offset).ok().and_then(|offset| file.get(offset..)?.get(..ty.bytes()));
        let bytes = bytes.ok_or_else(|| {
            Diagnostic::error(
                "onnx-external",
                format!("`{holder}` ends before the {ty} at its byte {offset} does"),
            )
            .help("check that the file is complete, and is the one that was saved with the model")
        })?;
        stored::from_bytes(ty, bytes.into())
    }

    /// The elements of a value, if it is a stored tensor that can be read.
    pub(crate) fn stored(&self, value: Value, ty: &Type) -> Option<Tensor> {
        self.load(self.stored.get(&value)?, ty).ok()
    }

    /// Notes that a quantized op reads this as its data.
    pub(crate) fn mark_quantized(&mut self, value: Value) {
        self.quantized.insert(value);
    }

    /// Counts work towards the limit, before it is done. Work that is refused doesn't count, so
    /// that later nodes aren't refused on its account.
    pub(crate) fn spend(&mut self, work: u64) -> Checked<()> {
        self.check_work(work)?;
        self.work += work;
        Ok(())
    }

    fn check_work(&self, work: u64) -> Checked<()> {
        let total = self.work.saturating_add(work).try_into().unwrap_or(usize::MAX);
        Limit::IMPORT_WORK.check(total, "working out the model's shapes and ranges")
    }

    /// What a value is computed from.
    pub(crate) fn dependence(&mut self, builder: &Builder, value: Value) -> Dependence {
        let bindings = self.bindings;
        self.dependences.of(builder.graph(), value, |node| given(bindings, node).is_some())
    }

    /// Works out a value from just the nodes that it depends on. `role` says what it is needed as.
    pub(crate) fn value(
        &mut self,
        builder: &Builder,
        wanted: Value,
        role: &str,
    ) -> Checked<Tensor> {
        let dependence = self.dependence(builder, wanted);
        // Training changes the weights, so what they make of an input holds for one step only.
        let is_learned =
            self.bindings.is_differentiated && dependence.on_input && dependence.on_weight;
        if dependence.on_unknown_input || is_learned {
            return Err(dependence::refusal(builder.graph(), wanted, role));
        }
        let mut cone = BTreeSet::new();
        let mut pending = vec![wanted];
        let mut work: u64 = 0;
        while let Some(value) = pending.pop() {
            if !self.values.contains_key(&value) && cone.insert(value) {
                work = work.saturating_add(work_of(builder, value)?);
                pending.extend(&builder[value].operands);
            }
        }
        // So much work on an input is the model's own computation, and no arithmetic on shapes.
        let reading = builder[wanted].ty.elements() as u64;
        if dependence.on_input && self.check_work(work.saturating_add(reading)).is_err() {
            return Err(dependence::refusal(builder.graph(), wanted, role));
        }
        self.spend(work)?;
        for value in cone {
            let tensor = self.compute(builder, value)?;
            self.values.insert(value, tensor);
        }
        Ok(self.values[&wanted].clone())
    }

    fn compute(&mut self, builder: &Builder, value: Value) -> Checked<Tensor> {
        let node = &builder[value];
        if let Some(data) = self.stored.get(&value) {
            return self
                .load(data, &node.ty)
                .map_err(|error| error.at_value(&node.name, "its values are needed"));
        }
        if let Some(tensor) = node.op.constant().or_else(|| given(self.bindings, node)) {
            return Ok(tensor.clone());
        }
        let operands: Vec<_> =
            node.operands.iter().map(|operand| self.values[operand].clone()).collect();
        tuck_eval::apply(builder.oracle(), &node.op, &operands)
    }
}

/// The value that the caller has given an input.
fn given<'b>(bindings: &'b Bindings, node: &Node) -> Option<&'b Tensor> {
    let tensor = bindings.values.get(&node.name)?;
    (node.op.is_parameter() && *tensor.ty() == node.ty).then_some(tensor)
}

/// The work of computing one value from its operands.
fn work_of(builder: &Builder, value: Value) -> Checked<u64> {
    let node = &builder[value];
    if node.op.is_source() {
        return Ok(0);
    }
    let flops = builder.oracle().meaning(builder.graph(), value)?.flops;
    Ok(flops.max(node.ty.elements() as u64))
}
