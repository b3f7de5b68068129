//! The priorities that a model's file gives its nodes, for the pass `schedule`.

use std::collections::BTreeMap;

use tuck_ir::{Name, Value};

use crate::importer::Importer;

impl Importer<'_, '_> {
    /// Asks for the values that have been computed from `first` on to run early, or with a negative
    /// priority late. One that has a priority already keeps it.
    pub fn prioritise_since(&mut self, first: Value, priority: f64) {
        for value in self.values_since(first) {
            let node = &self.builder[value];
            if !node.op.is_source() {
                self.priorities.entry(node.name.clone()).or_insert(priority);
            }
        }
    }
}

/// Whole priorities with the same signs and the same order as these, without those of 0.
pub(crate) fn ranked(priorities: BTreeMap<Name, f64>) -> BTreeMap<Name, i64> {
    let mut levels: Vec<f64> = priorities.values().copied().collect();
    levels.push(0.0);
    levels.sort_by(f64::total_cmp);
    levels.dedup();

    let level_of = |priority: f64| levels.partition_point(|&level| level < priority) as i64;
    let rank = |(name, priority)| (name, level_of(priority) - level_of(0.0));
    priorities.into_iter().map(rank).filter(|&(_, rank)| rank != 0).collect()
}
