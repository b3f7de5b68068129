//! The page of ONNX operators, from the importer's own tables.

use tuck_ops::Library;

use super::markdown::table;

pub(super) fn page(library: &Library) -> String {
    let operators = tuck_onnx::operators(library);
    let mut supported = Vec::new();
    let mut refused = Vec::new();
    for operator in &operators {
        let name = operator.name.to_string();
        let note = operator.note.clone();
        let Some(opsets) = operator.opsets.clone() else {
            refused.push([name, note]);
            continue;
        };
        let (first, last) = opsets.into_inner();
        let opsets = if first == last { first.to_string() } else { format!("{first}–{last}") };
        supported.push([name, opsets, op_link(operator.op.as_deref()), note]);
    }

    let mut text = format!(
        "# ONNX operators\n\n{} of the {} operators of ONNX's standard import, and so do \
         [some others](#outside-the-standard). [ONNX models](../shipping/onnx.md) has the element \
         types, and says what *static* and *unrolled* mean. An operator with no op beside it is \
         written out in other ops.\n",
        supported.len(),
        operators.len()
    );
    text += "\n## Supported\n";
    text += &table(["Operator", "Opsets", "Op", "Limits"], &supported);
    text += "\n## Refused\n";
    text += &table(["Operator", "Why"], &refused);
    text + &extensions_section(library)
}

/// A table for each domain, of its operators that are not in ONNX's standard.
fn extensions_section(library: &Library) -> String {
    let mut text =
        "\n## Outside the standard\n\nThese import in every version of their domain.\n".to_string();
    for (domain, operators) in tuck_onnx::extensions(library) {
        let domain = if domain.is_empty() { "ai.onnx" } else { domain };
        let mut rows = Vec::new();
        for (name, extension) in operators {
            rows.push([name.into(), op_link(extension.op.as_deref()), extension.note.into()]);
        }
        text += &format!("\n### {domain}\n");
        text += &table(["Operator", "Op", "Limits"], &rows);
    }
    text
}

fn op_link(op: Option<&str>) -> String {
    op.map_or(String::new(), |op| format!("[`{op}`](ops.md#{op})"))
}
