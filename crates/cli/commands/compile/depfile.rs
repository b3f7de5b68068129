//! A dependency rule as C compilers write it, which Make, Ninja and CMake all read.

use std::path::{Path, PathBuf};

use tuck_ir::Diagnostic;
use tuck_ops::Checked;

/// The rule by which `product` depends on `sources`.
pub(super) fn rule(product: &Path, sources: &[PathBuf]) -> Checked<String> {
    let mut text = format!("{}:", word(product)?);
    for source in sources {
        text += &format!(" \\\n  {}", word(source)?);
    }
    Ok(text + "\n")
}

/// A path as one word of a rule. It is absolute, since a build may read the rule in another folder.
fn word(path: &Path) -> Checked<String> {
    let absolute = std::path::absolute(path).ok();
    let text = absolute.as_deref().and_then(Path::to_str);
    // The format has no way to write a line break, which would start a rule of its own.
    let Some(text) = text.filter(|text| !text.contains(char::is_control)) else {
        let message = format!("a dependency file can't name {}", path.display());
        return Err(Diagnostic::error("emit-c", message).help("give that file a plain name"));
    };
    Ok(text.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#"))
}
