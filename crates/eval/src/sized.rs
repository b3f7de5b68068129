//! Evaluating a bounded graph at the sizes that its inputs have.
//!
//! Every tensor here is dense and has a static type. Nothing knows of bounds, strides or boxes, so
//! this checks all that the executor does with those.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_ir::{Graph, Node, SizeFinder, Sizes, Tensor, Value};
use tuck_ops::{Checked, Meaning, Oracle};

use crate::walk::Replicated;

/// The inputs whose shapes decide the sizes. They are needed before anything is computed.
pub(crate) struct BoundedInputs {
    pub(crate) sizes: Sizes,
    tensors: BTreeMap<Value, Replicated>,
}

impl BoundedInputs {
    pub(crate) fn new(
        graph: &Graph,
        replicas: usize,
        parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
    ) -> Checked<Self> {
        let mut finder = SizeFinder::default();
        let mut tensors = BTreeMap::new();
        for (value, input) in graph.inputs().filter(|(_, input)| input.ty.is_bounded()) {
            let mut replicated = Vec::new();
            for replica in 0..replicas {
                let tensor = parameter(replica, input)?;
                finder.add_input(&input.name, &input.ty, tensor.ty())?;
                replicated.push(tensor);
            }
            tensors.insert(value, replicated);
        }
        Ok(Self { sizes: finder.sizes()?, tensors })
    }

    /// The tensors of a value, if it is one of these inputs.
    pub(crate) fn take(&mut self, value: Value) -> Option<Replicated> {
        self.tensors.remove(&value)
    }
}

/// What a node means in a run of these sizes.
pub(crate) fn meaning_at(
    oracle: &dyn Oracle,
    graph: &Graph,
    value: Value,
    sizes: &Sizes,
) -> Checked<Arc<Meaning>> {
    let meaning = oracle.meaning(graph, value)?;
    if graph[value].op.is_source() || !meaning.is_bounded() {
        return Ok(meaning);
    }
    meaning.at(oracle, sizes).map(Arc::new)
}
