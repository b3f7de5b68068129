//! The operators of a model that tuck can't import, gathered so that a user learns of all at once.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Name, counted, listed};

use crate::convert::extensions::{MICROSOFT_NCHWC, ML};
use crate::errors::limitation;
use crate::proto::{Node, OpId};
use crate::schema;

/// The nodes of one operator.
struct Occurrences<'m> {
    count: usize,
    first: &'m Node,
    /// The name of the first node's result in tuck's graph.
    first_result: Name,
}

#[derive(Default)]
pub(crate) struct UnsupportedOps<'m> {
    ops: BTreeMap<OpId<'m>, Occurrences<'m>>,
}

impl<'m> UnsupportedOps<'m> {
    pub(crate) fn add(&mut self, node: &'m Node, result: Name) {
        let none_yet = Occurrences { count: 0, first: node, first_result: result };
        self.ops.entry(node.op_id()).or_insert(none_yet).count += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// One refusal of them all, if there are any.
    pub(crate) fn refusal(&self) -> Option<Diagnostic> {
        let &example = self.ops.keys().next()?;
        let mut error = limitation("unsupported-op", self.message()).help(self.help(example));
        for (op, occurrences) in &self.ops {
            error = error.at_value(&occurrences.first_result, op.name);
        }
        Some(error)
    }

    fn message(&self) -> String {
        let count = counted(self.ops.len(), "op");
        let entries = listed(self.ops.iter().map(|(&op, occurrences)| describe(op, occurrences)));
        let mut message = format!("tuck can't import {count}: {entries}");
        let names = self.ops.keys().map(|op| op.name);
        let sized_by_data: Vec<&str> = names.filter(|op| schema::is_sized_by_data(op)).collect();
        if !sized_by_data.is_empty() {
            let ops = listed(sized_by_data);
            message += &format!("; the result of {ops} has a length that depends on data");
        }
        message
    }

    fn help(&self, example: OpId) -> String {
        let mut help = String::new();
        let remedies: BTreeSet<&str> = self.ops.keys().filter_map(|&op| remedy(op)).collect();
        for remedy in remedies {
            help += remedy;
            help += "; otherwise ";
        }
        let key = match example.domain {
            "" => format!("name: {}", example.name),
            domain => format!("domain: {domain}, name: {}", example.name),
        };
        help + &format!(
            "export the model with other ops, or declare each in a YAML file that the pipeline \
             lists under `ops:`, with a line such as `onnx: {{ {key} }}`"
        )
    }
}

/// As in "acme.Warp (2 nodes, such as `y`)".
fn describe(op: OpId, occurrences: &Occurrences) -> String {
    let OpId { domain, name } = op;
    let dot = if domain.is_empty() { "" } else { "." };
    let example = match occurrences.first.name.as_str() {
        "" => &*occurrences.first_result,
        node_name => node_name,
    };
    format!("{domain}{dot}{name} ({}, such as `{example}`)", counted(occurrences.count, "node"))
}

/// What to do about an operator, where more can be said than "declare it".
fn remedy(op: OpId) -> Option<&'static str> {
    match (op.domain, op.name) {
        (ML, "ZipMap") => Some(
            "`ZipMap` makes maps, and tuck has only tensors: convert the model with skl2onnx's \
             `options={'zipmap': False}`",
        ),
        (ML, "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor") => {
            Some("tuck has no decision trees: convert them to tensor ops, as Hummingbird does")
        }
        (MICROSOFT_NCHWC, _) => Some(
            "ONNX Runtime laid this model out for one processor: optimize the original again, at \
             `ORT_ENABLE_EXTENDED`",
        ),
        _ => None,
    }
}
