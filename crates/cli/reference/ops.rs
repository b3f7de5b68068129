//! The pages of the ops, and of the functions that expressions may call.

use tuck_config::{AttributeSlot, OpDefinition};
use tuck_ops::language::FUNCTIONS;
use tuck_ops::{Declaration, Library};

use super::markdown::{table, unwrapped};

pub(super) fn page(library: &Library) -> String {
    let mut text = "# Ops\n".to_string();
    text.extend(library.iter().map(op_section));
    text
}

fn op_section(op: &Declaration) -> String {
    let header = op.header();
    let doc = unwrapped(&header.doc);
    let mut text = format!("\n## {}\n\n`{}`: {doc}\n", header.name, op.usage());
    let attributes: Vec<_> = header.attributes.iter().map(attribute_row).collect();
    text += &table(["Attribute", "Type", "Default", "Meaning"], &attributes);

    if let Some(declared) = op.yaml() {
        if let OpDefinition::Body(body) = &declared.definition {
            text += &format!("\n```\n{}\n```\n", body.text.trim_end());
        }
        let imports = declared.onnx.iter();
        text.extend(imports.map(|onnx| format!("\nONNX's `{}` imports as this.\n", onnx.name)));
        if let Some(tflite) = &declared.tflite {
            text += &format!("\nTensorFlow Lite's `{}` imports as this.\n", tflite.name);
        }
    }
    text
}

fn attribute_row(attribute: &AttributeSlot) -> [String; 4] {
    let default = match &attribute.default {
        Some(code) => format!("`{}`", code.text),
        None => "required".into(),
    };
    [format!("`{}`", attribute.name), attribute.type_name(), default, attribute.doc.clone()]
}

pub(super) fn functions_page() -> String {
    let introduction = "# Functions\n\nConditions, defaults, bodies and replacements may call \
                        these while compiling. `x` is a tensor.\n";
    let rows: Vec<_> = FUNCTIONS
        .iter()
        .map(|(name, parameters, doc)| [format!("`{name}({parameters})`"), doc.to_string()])
        .collect();
    introduction.to_string() + &table(["Function", "Result"], &rows)
}
