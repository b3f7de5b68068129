//! The kinds of file that a model can be.

use std::path::Path;

use tuck_ir::Diagnostic;
use tuck_ops::Checked;

/// The format of a model's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModelFormat {
    Onnx,
    Tflite,
    /// tuck's own text, in a `.tuck` file.
    Text,
}

impl ModelFormat {
    /// The format that a path's extension stands for, in any case of letters.
    pub(crate) fn of(path: &str) -> Checked<Self> {
        match Path::new(path).extension() {
            Some(extension) if extension.eq_ignore_ascii_case("onnx") => Ok(Self::Onnx),
            Some(extension) if extension.eq_ignore_ascii_case("tflite") => Ok(Self::Tflite),
            Some(extension) if extension.eq_ignore_ascii_case("tuck") => Ok(Self::Text),
            _ => Err(Diagnostic::error("unreadable", format!("`{path}` is not a model"))
                .help("give a file whose name ends in `.onnx`, `.tflite` or `.tuck`")),
        }
    }

    /// Whether a path is that of another tool's model, which a reader imports.
    pub(crate) fn is_imported(path: &str) -> bool {
        Self::of(path).is_ok_and(|format| format != Self::Text)
    }
}

/// Whether a path is that of a model in any format, going by its extension.
pub fn is_model(path: &str) -> bool {
    ModelFormat::of(path).is_ok()
}
