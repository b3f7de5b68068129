//! The tensors that a model's file stores.
//!
//! Each enters the graph as a weight, which costs no read. What the reader learns about it on the
//! way is kept here, and decides at the end whether it stays a weight or becomes a constant.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, Tensor, Type, Value};
use tuck_ops::{Builder, Checked};

use crate::roles::TensorUsage;
use crate::weight_data::{ModelFiles, WeightData};

/// How many ops of one operand [`StoredTensors::source_of`] looks through.
const MAX_OPS_TO_SOURCE: usize = 8;

/// What is known about one stored tensor.
pub(crate) struct StoredTensor {
    pub data: WeightData,
    /// Whether the file shows it to be a number in a formula, and no parameter.
    pub is_literal: bool,
    /// Whether a quantized op reads it as its data.
    pub is_quantized: bool,
    /// Whether each of its bytes holds two elements of the model's tensor.
    has_four_bits: bool,
    /// What the nodes that read it use it for. Only a tensor of one element needs this.
    pub usages: Vec<TensorUsage>,
}

/// The stored tensors of the graph that is being imported.
pub struct StoredTensors<'m> {
    files: ModelFiles<'m>,
    tensors: FxHashMap<Value, StoredTensor>,
}

impl<'m> StoredTensors<'m> {
    pub(crate) fn new(files: ModelFiles<'m>) -> Self {
        Self { files, tensors: FxHashMap::default() }
    }

    /// Adds a tensor to the graph without reading it.
    pub fn add(
        &mut self,
        builder: &mut Builder,
        name: &Name,
        ty: Type,
        data: WeightData,
    ) -> Checked<Value> {
        self.files.check_location(&data)?;
        Ok(self.insert(builder, name, ty, data))
    }

    /// Adds a tensor whose elements are in memory already. It may still be planned as a weight.
    pub fn add_decoded(&mut self, builder: &mut Builder, name: &Name, tensor: Tensor) -> Value {
        self.insert(builder, name, tensor.ty().clone(), WeightData::Decoded(tensor))
    }

    fn insert(&mut self, builder: &mut Builder, name: &Name, ty: Type, data: WeightData) -> Value {
        let value = builder.parameter(name, ty, true);
        let tensor = StoredTensor {
            data,
            is_literal: false,
            is_quantized: false,
            has_four_bits: false,
            usages: Vec::new(),
        };
        self.tensors.insert(value, tensor);
        value
    }

    /// Reads a tensor from whichever file holds it, without adding it to the graph.
    pub fn read(&mut self, data: &WeightData, ty: &Type) -> Checked<Tensor> {
        self.files.check_location(data)?;
        self.files.load(data, ty)
    }

    /// The elements of a value, if it is a stored tensor that can be read. Unlike
    /// [`StaticValues::evaluate`](crate::StaticValues::evaluate), this makes no constant of it.
    pub fn peek(&self, graph: &Graph, value: Value) -> Option<Tensor> {
        self.load(self.get(value)?, &graph[value].ty).ok()
    }

    pub(crate) fn get(&self, value: Value) -> Option<&StoredTensor> {
        self.tensors.get(&value)
    }

    pub(crate) fn load(&self, tensor: &StoredTensor, ty: &Type) -> Checked<Tensor> {
        self.files.load(&tensor.data, ty)
    }

    /// The stored tensor that a value is made from alone, as by a cast or a reshape.
    pub fn source_of(&self, graph: &Graph, mut value: Value) -> Option<Value> {
        for _ in 0..=MAX_OPS_TO_SOURCE {
            if self.tensors.contains_key(&value) {
                return Some(value);
            }
            let [operand] = graph[value].operands[..] else { return None };
            value = operand;
        }
        None
    }

    /// Notes that the file shows this value to be a number in a formula, and no parameter.
    pub fn mark_literal(&mut self, value: Value) {
        if let Some(tensor) = self.tensors.get_mut(&value) {
            tensor.is_literal = true;
        }
    }

    /// Notes that a quantized op reads this value as its data. Stored integers are weights only
    /// then.
    pub fn mark_quantized(&mut self, value: Value) {
        if let Some(tensor) = self.tensors.get_mut(&value) {
            tensor.is_quantized = true;
        }
    }

    /// Notes that these stored bytes are the model's tensor of 4-bit integers.
    pub fn mark_four_bits(&mut self, bytes: Value) {
        if let Some(tensor) = self.tensors.get_mut(&bytes) {
            tensor.is_quantized = true;
            tensor.has_four_bits = true;
        }
    }

    /// Whether a value is [made from](Self::source_of) a stored tensor of 4-bit integers.
    pub fn has_four_bits(&self, graph: &Graph, value: Value) -> bool {
        let source = self.source_of(graph, value).and_then(|source| self.get(source));
        source.is_some_and(|tensor| tensor.has_four_bits)
    }

    /// Notes what one node uses a stored tensor of one element for.
    pub fn note_usage(&mut self, value: Value, usage: TensorUsage) {
        if let Some(tensor) = self.tensors.get_mut(&value) {
            tensor.usages.push(usage);
        }
    }
}
