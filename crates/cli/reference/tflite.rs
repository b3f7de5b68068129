//! The page of TensorFlow Lite operators, from the importer's own tables.

use tuck_ir::listed;
use tuck_ops::Library;

use super::markdown::table;

pub(super) fn page(library: &Library) -> String {
    let operators = tuck_tflite::operators(library);
    let (supported, refused): (Vec<_>, Vec<_>) =
        operators.iter().partition(|operator| operator.plain || operator.quantized);
    let mark = |holds: bool| if holds { "yes" } else { "" }.to_string();
    let mut rows = Vec::new();
    for operator in &supported {
        let name = format!("`{}`", operator.name);
        rows.push([name, mark(operator.plain), mark(operator.quantized)]);
    }

    let mut text = format!(
        "# TensorFlow Lite operators\n\n{} builtin operators import. *Plain* tensors are floats, \
         truth values, and integers that stand for themselves. \
         [TensorFlow Lite models](../shipping/tflite.md) has the element types and the limits.\n",
        supported.len()
    );
    text += "\n## Supported\n";
    text += &table(["Operator", "Plain", "Quantized"], &rows);
    text += "\n## Refused\n\nThe StableHLO operators are refused, and so are these: ";
    text + &listed(refused.iter().map(|operator| format!("`{}`", operator.name))) + ".\n"
}
