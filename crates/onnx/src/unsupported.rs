//! The ops of a model that tuck can't import, gathered so that a user learns of them all at once.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Name, counted, listed};

use crate::convert::extensions::remedy;
use crate::proto::{self, Node};
use crate::schema;

#[derive(Default)]
pub(crate) struct Unsupported<'m> {
    /// By domain and op: how many nodes there are, the first one, and the name of its result.
    ops: BTreeMap<(&'m str, &'m str), (usize, &'m Node, Name)>,
}

impl<'m> Unsupported<'m> {
    pub(crate) fn add(&mut self, node: &'m Node, result: Name) {
        self.ops.entry((proto::domain(&node.domain), &node.op)).or_insert((0, node, result)).0 += 1;
    }

    pub(crate) fn refusal(&self) -> Option<Diagnostic> {
        let &(domain, op) = self.ops.keys().next()?;
        let entries = self.ops.iter().map(|(&(domain, op), (count, node, result))| {
            let dot = if domain.is_empty() { "" } else { "." };
            let example = if node.name.is_empty() { result } else { node.name.as_str() };
            format!("{domain}{dot}{op} ({}, such as `{example}`)", counted(*count, "node"))
        });
        let mut message =
            format!("tuck can't import {}: {}", counted(self.ops.len(), "op"), listed(entries));
        let ops = self.ops.keys().map(|&(_, op)| op);
        let sized_by_data: Vec<_> = ops.filter(|op| schema::is_sized_by_data(op)).collect();
        if !sized_by_data.is_empty() {
            let ops = listed(sized_by_data);
            message += &format!("; the result of {ops} has a length that depends on data");
        }
        let domain = if domain.is_empty() { String::new() } else { format!("domain: {domain}, ") };
        let remedies: BTreeSet<_> =
            self.ops.keys().filter_map(|&(domain, op)| remedy(domain, op)).collect();
        let remedies: String = remedies.into_iter().flat_map(|it| [it, "; otherwise "]).collect();
        let error = Diagnostic::error("unsupported-op", message).help(format!(
            "{remedies}export the model with other ops, or declare each in a YAML file that the \
             pipeline lists under `ops:`, with a line such as \
             `onnx: {{ {domain}name: {op} }}`"
        ));
        Some(
            self.ops
                .values()
                .fold(error, |error, (_, node, result)| error.at_value(result, node.op.as_str())),
        )
    }
}
