//! Which values hold the same data, and which nodes write over that data.

use tuck_ir::{Graph, Operands, Value, ValueMap};

/// Values that are views or parts of one another.
#[derive(Clone, Default)]
pub(super) struct Version {
    pub(super) values: Operands,
    /// The nodes that write over some of them.
    pub(super) writers: Operands,
}

/// The values of a graph, divided into versions.
#[derive(Clone)]
pub(super) struct Versions {
    /// For each value, the member of its version that the version is kept under.
    leaders: ValueMap<Value>,
    versions: ValueMap<Version>,
}

impl Versions {
    /// Each value is a version of its own.
    pub(super) fn new(graph: &Graph) -> Self {
        let alone =
            |value| Version { values: Operands::from_slice(&[value]), writers: Operands::new() };
        Self { leaders: graph.values().collect(), versions: graph.values().map(alone).collect() }
    }

    pub(super) fn of(&self, value: Value) -> &Version {
        &self.versions[self.leaders[value]]
    }

    pub(super) fn add_writer(&mut self, overwritten: Value, writer: Value) {
        self.versions[self.leaders[overwritten]].writers.push(writer);
    }

    /// Makes one version of those of two values.
    pub(super) fn merge(&mut self, first: Value, second: Value) {
        let mut smaller = self.leaders[first];
        let mut larger = self.leaders[second];
        // Moving the smaller one keeps all the merges together within n log n.
        if self.versions[smaller].values.len() > self.versions[larger].values.len() {
            std::mem::swap(&mut smaller, &mut larger);
        }

        let absorbed = std::mem::take(&mut self.versions[smaller]);
        for &value in &absorbed.values {
            self.leaders[value] = larger;
        }
        self.versions[larger].values.extend(absorbed.values);
        self.versions[larger].writers.extend(absorbed.writers);
    }
}
