//! Checking a model's outputs, and suggesting others where only a part of it imports.

use tuck_ir::{Cause, DType, Diagnostic, Name, Output, Value};
use tuck_ops::return_options;

use crate::declared::DeclaredType;
use crate::dependence::SourceInputs;
use crate::importer::Importer;

/// The most values that a message suggests for `--return`.
pub const MAX_SUGGESTED_OUTPUTS: usize = 8;

/// The refusal of a value as an output. Returning another value gets round it.
pub fn output_refusal(message: String) -> Diagnostic {
    Diagnostic { cause: Cause::Unsupported, ..Diagnostic::error("output-type", message) }
}

impl Importer<'_, '_> {
    /// The output of this name and value, unless it contradicts the model's declaration of it. The
    /// reason is then reported.
    pub fn output(
        &mut self,
        name: Name,
        value: Value,
        declared: Option<&DeclaredType>,
    ) -> Option<Output> {
        // Exporters often declare the shape that they traced, so only the element type must agree.
        let ty = &self.builder[value].ty;
        let Some(declared) = declared.and_then(|declared| declared.dtype_mismatch(ty.dtype)) else {
            return Some(Output::new(name, value));
        };
        let message = format!("the output `{name}` is {ty}, but the model declares {declared}");
        let error = output_refusal(message).at_value(&name, "this output");
        self.report(error.help("correct the declaration"));
        None
    }

    /// Works out what the user could return to compile just the part of the model that imported.
    ///
    /// That is the `outputs` that did import, and the `frontier`: the values that refused nodes
    /// read, under the names that `--return` knows them by.
    pub fn suggest_outputs(&mut self, outputs: &[Output], frontier: &[Output]) {
        let mut names: Vec<&str> = outputs.iter().map(|output| &*output.name).collect();
        for candidate in frontier {
            if names.len() >= MAX_SUGGESTED_OUTPUTS {
                break;
            }
            if self.is_worth_returning(candidate.value) && !names.contains(&&*candidate.name) {
                names.push(&candidate.name);
            }
        }
        // A single number is mostly a detail beside the tensors, unless it is all that there is.
        if names.is_empty() {
            let number = frontier.iter().find(|candidate| self.sums_up_data(candidate.value));
            names.extend(number.map(|number| &*number.name));
        }
        names.truncate(MAX_SUGGESTED_OUTPUTS);
        if !names.is_empty() {
            self.suggested_returns = Some(return_options(names));
        }
    }

    /// Weights, shapes and conditions are of no use to a caller.
    fn is_worth_returning(&mut self, value: Value) -> bool {
        let node = &self.builder[value];
        let is_computed = !node.op.is_source() && node.ty.elements() > 1;
        is_computed && self.statics.dependence(self.builder.graph(), value).on_input
    }

    /// Whether a value is a number that is computed from a whole tensor of input, as a class is.
    fn sums_up_data(&self, value: Value) -> bool {
        let node = &self.builder[value];
        let is_number = node.ty.elements() == 1 && node.ty.dtype != DType::Bool;
        is_number && SourceInputs::of(self.builder.graph(), value).has_several_elements()
    }
}

/// Adds these `--return` options to the help of the first error that they get round.
pub(crate) fn add_suggestion(errors: &mut [Diagnostic], options: &str) {
    // Cutting the model short avoids what tuck can't do. It mends no mistake in a model or option.
    let is_limitation = |error: &&mut Diagnostic| {
        matches!(error.cause, Cause::Unsupported | Cause::DependsOnData | Cause::PastLimit)
    };
    if let Some(error) = errors.iter_mut().find(is_limitation)
        && let Some(help) = &mut error.help
    {
        *help += &format!("; or compile the part before it, with `{options}`");
    }
}
