//! The sizes of a plan's bounded dimensions, for a caller that borrows its inputs and outputs.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use tuck_ir::{Diagnostic, Graph, Name, did_you_mean};
use tuck_ops::Checked;

use crate::loaded::LoadedProgram;

impl LoadedProgram {
    /// The size of each bounded dimension in the next run.
    pub(crate) fn sizes(&self) -> BTreeMap<String, usize> {
        let executor = &self.replicas[0];
        let dimensions = executor.dimensions().iter();
        dimensions.map(|it| (it.name.to_string(), executor.sizes().of(it))).collect()
    }

    /// Changes these sizes for the next run, or on an error none of them.
    pub(crate) fn set_sizes(&mut self, chosen: &[(&str, usize)]) -> Checked<()> {
        let dimensions = self.replicas[0].dimensions();
        let mut sizes = self.replicas[0].sizes().clone();
        for &(name, size) in chosen {
            let Some(dimension) = dimensions.iter().find(|it| *it.name == *name) else {
                let message = format!("the model has no bounded dimension called `{name}`");
                let help = did_you_mean(name, dimensions.iter().map(|it| &it.name));
                return Err(Diagnostic::error("unknown-name", message).help(help));
            };
            sizes.set(dimension, size);
        }
        self.replicas.set_sizes(&sizes)?;
        self.forget_bounded_inputs();
        Ok(())
    }
}

/// Dense copies of the last run's bounded outputs. One is made only if that output is borrowed
/// while its rows lie apart in the arena.
pub(crate) struct GatheredOutputs {
    by_name: BTreeMap<Name, OnceLock<AlignedBytes>>,
}

/// Bytes that can be seen as a slice of any element type.
struct AlignedBytes {
    words: Vec<u64>,
    length: usize,
}

impl GatheredOutputs {
    pub(crate) fn new(graph: &Graph) -> Self {
        let bounded = graph.results().filter(|output| graph[output.value].ty.is_bounded());
        Self { by_name: bounded.map(|output| (output.name.clone(), OnceLock::new())).collect() }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        let AlignedBytes { words, length } = self.by_name.get(name)?.get()?;
        Some(&bytemuck::cast_slice(words)[..*length])
    }

    /// Keeps a copy of an output's bytes until the next run, if that output is bounded.
    pub(crate) fn keep(&self, name: &str, bytes: &[u8]) -> Option<&[u8]> {
        self.by_name.get(name)?.get_or_init(|| {
            let mut words = vec![0; bytes.len().div_ceil(size_of::<u64>())];
            bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            AlignedBytes { words, length: bytes.len() }
        });
        self.get(name)
    }

    pub(crate) fn clear(&mut self) {
        self.by_name.values_mut().for_each(|copy| *copy = OnceLock::new());
    }
}
