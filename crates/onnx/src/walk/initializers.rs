//! Entering a graph's initializers as stored tensors.

use tuck_ir::{Name, Origin, Value};
use tuck_ops::Checked;

use super::Walker;
use crate::errors::within;
use crate::nibbles::Nibbles;
use crate::proto::{self, Graph};
use crate::scope::{GraphScope, OnnxValue};

#[derive(Clone, Copy)]
enum Initializer<'m> {
    Dense(&'m proto::Tensor),
    Sparse(&'m proto::Sparse),
}

impl<'m> Initializer<'m> {
    /// The tensor that bears the initializer's name.
    fn named_tensor(self) -> &'m proto::Tensor {
        match self {
            Self::Dense(tensor) => tensor,
            Self::Sparse(sparse) => &sparse.values,
        }
    }
}

impl<'m> Walker<'_, 'm> {
    pub(super) fn define_initializers(
        &mut self,
        graph: &'m Graph,
        scope: &mut GraphScope<'_, 'm>,
    ) -> Checked<()> {
        let dense = graph.initializers.iter().map(Initializer::Dense);
        let sparse = graph.sparse_initializers.iter().map(Initializer::Sparse);
        for initializer in dense.chain(sparse) {
            let name = initializer.named_tensor().name.as_str();
            if scope.needs_name(name) && !scope.overridden.contains(name) {
                let value = self.initializer_value(initializer, scope);
                scope.define(name, value)?;
            }
        }
        Ok(())
    }

    fn initializer_value(&mut self, initializer: Initializer, scope: &GraphScope) -> OnnxValue {
        let tensor = initializer.named_tensor();
        let address = std::ptr::from_ref(tensor);
        if let Some(value) = self.initializers.get(&address) {
            return value.clone();
        }
        // The survey stops at the limit on depth, which a later call may still keep within.
        let surveyed = self.initializer_names.get(&address).cloned();
        let name = surveyed.unwrap_or_else(|| self.fresh_name(scope, &tensor.name));
        self.note_former_name(scope, &tensor.name, &name);
        let value = match self.store(initializer, &name) {
            Ok(value) => OnnxValue::Tensor(value),
            // A bad initializer matters only if something reads it.
            Err(error) => {
                let error = within(error, &format!("the initializer `{name}`"), &name);
                OnnxValue::Unavailable(error.into())
            }
        };
        self.initializers.insert(address, value.clone());
        value
    }

    fn store(&mut self, initializer: Initializer, name: &Name) -> Checked<Value> {
        let builder = &mut self.importer.builder;
        let statics = &mut self.importer.statics;
        match initializer {
            Initializer::Dense(tensor) if let Some(nibbles) = Nibbles::of(tensor)? => {
                let data = nibbles.bytes.locate(&self.model.bytes)?;
                let bytes = statics.stored.add(builder, name, nibbles.bytes.ty()?, data)?;
                statics.stored.mark_four_bits(bytes);
                let unpacked = builder.names().fresh(name);
                builder
                    .define(&unpacked, Origin::default(), |builder| nibbles.unpack(builder, bytes))
            }
            Initializer::Dense(tensor) => {
                let data = tensor.locate(&self.model.bytes)?;
                statics.stored.add(builder, name, tensor.ty()?, data)
            }
            Initializer::Sparse(sparse) => {
                let tensor = sparse.read(statics)?;
                Ok(statics.stored.add_decoded(builder, name, tensor))
            }
        }
    }
}
