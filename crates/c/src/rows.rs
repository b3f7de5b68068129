//! Inputs that come by rows, through the hook `NAME_input_rows`.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::{Plan, Value};
use tuck_ops::{Checked, Oracle};
use tuck_program::receipts;

use crate::function::FunctionDraft;
use crate::memory::FixedPlace;

/// An input that comes by rows.
pub struct RowInput {
    /// The input.
    pub input: Value,
    /// The axis that counts its rows.
    pub axis: usize,
}

/// What a step asks the hook for.
struct RowRequest {
    /// The input's position among those that come by rows.
    number: usize,
    rows: Range<usize>,
}

/// All that a program asks the hook for.
pub(crate) struct RowRequests {
    pub(crate) inputs: Vec<RowInput>,
    by_step: BTreeMap<Value, RowRequest>,
}

impl RowRequests {
    pub(crate) fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let mut requests = Self { inputs: Vec::new(), by_step: BTreeMap::new() };
        for receipt in receipts(oracle, plan)? {
            let number = requests.number_of(receipt.input).unwrap_or(requests.inputs.len());
            if number == requests.inputs.len() {
                requests.inputs.push(RowInput { input: receipt.input, axis: receipt.axis });
            }
            requests.by_step.insert(receipt.step, RowRequest { number, rows: receipt.rows });
        }
        Ok(requests)
    }

    /// What the hook knows an input by, if it comes by rows and is read.
    pub(crate) fn number_of(&self, input: Value) -> Option<usize> {
        self.inputs.iter().position(|known| known.input == input)
    }

    /// The call of the hook for a step that receives rows into `result`.
    pub(crate) fn call(&self, step: Value, result: &FixedPlace) -> FunctionDraft {
        let RowRequest { number, rows } = &self.by_step[&step];
        let mut draft = FunctionDraft::default();
        let to = draft.writes(result).name;
        // As a parameter, the first row leaves all the requests of one size with the same text.
        let first = draft.variable(rows.start);
        let count = rows.len();
        let call = format!("@model_input_rows(arena, {number}, {to}, (size_t){first}, {count})");
        draft.code.line(format_args!("if ({call}) return @MODEL_HOOK_FAILED;"));
        draft
    }
}
