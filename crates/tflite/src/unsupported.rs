//! The operators of a model that tuck can't import, gathered so that a user learns of all at once.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Name, counted, listed};

use crate::convert::Numbers;
use crate::errors::limitation;
use crate::file::OperatorCode;

/// An operator, and the numbers on which tuck lacks it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Missing {
    pub code: OperatorCode,
    /// It is `Plain` for an operator that tuck lacks altogether.
    pub numbers: Numbers,
}

/// The nodes of one operator.
struct Occurrences {
    count: usize,
    first_result: Name,
}

#[derive(Default)]
pub(crate) struct UnsupportedOps {
    ops: BTreeMap<Missing, Occurrences>,
}

impl UnsupportedOps {
    pub(crate) fn add(&mut self, op: Missing, result: Name) {
        self.ops.entry(op).or_insert(Occurrences { count: 0, first_result: result }).count += 1;
    }

    /// One refusal of them all, if there are any.
    pub(crate) fn refusal(&self) -> Option<Diagnostic> {
        if self.ops.is_empty() {
            return None;
        }
        let entries = self.ops.iter().map(|(op, Occurrences { count, first_result })| {
            format!("{} ({}, such as `{first_result}`)", op.describe(), counted(*count, "node"))
        });
        let count = counted(self.ops.len(), "op");
        let mut error = limitation(format!("tuck can't import {count}: {}", listed(entries)));
        for (op, occurrences) in &self.ops {
            error = error.at_value(&occurrences.first_result, &*op.code.name);
        }
        Some(error.help(self.help()))
    }

    fn help(&self) -> String {
        let remedies: BTreeSet<&str> = self.ops.keys().filter_map(Missing::remedy).collect();
        let mut parts: Vec<String> = remedies.into_iter().map(String::from).collect();
        if let Some(example) = self.ops.keys().find(|op| op.remedy().is_none()) {
            parts.push(format!(
                "convert the model with other ops, or declare each in a YAML file that the \
                 pipeline lists under `ops:`, with a line such as `tflite: {{ name: {} }}`",
                example.code.name
            ));
        }
        parts.join("; ")
    }
}

impl Missing {
    /// Whether it stands for a part of the model that a tool has compiled for an accelerator.
    fn is_delegated(&self) -> bool {
        matches!(&*self.code.name, "DELEGATE" | "ethos-u" | "edgetpu-custom-op" | "NeutronGraph")
    }

    fn describe(&self) -> String {
        let name = &self.code.name;
        match self.numbers {
            _ if self.is_delegated() => format!("the delegate's op `{name}`"),
            _ if self.code.is_custom => format!("the custom op `{name}`"),
            Numbers::Plain => name.to_string(),
            Numbers::Quantized => format!("{name} on quantized tensors"),
            Numbers::Hybrid => format!("{name} on floats with quantized weights"),
        }
    }

    /// What to do about it, where more can be said than "declare it".
    fn remedy(&self) -> Option<&'static str> {
        if self.is_delegated() {
            return Some(
                "a delegate's op holds code for one accelerator, so give tuck the model from \
                 before that was compiled",
            );
        }
        if self.code.is_custom && self.code.name.starts_with("Flex") {
            return Some("a `Flex` op needs TensorFlow, so convert without `SELECT_TF_OPS`");
        }
        match self.numbers {
            Numbers::Plain => None,
            Numbers::Quantized => Some("leave an op in floats if tuck lacks its quantized form"),
            Numbers::Hybrid => Some(
                "quantize the activations too, with a `representative_dataset`, or leave the \
                 weights as floats",
            ),
        }
    }
}
