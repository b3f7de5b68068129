//! The C files of a target's kernels, as a part of the emitted file.
//!
//! Their text is copied in. So the emitted C needs no other file, and the C compiler can specialise
//! each kernel to the constants that a step passes it. A file that one of them includes in quotes
//! is copied too, if it lies where the `#include` says.

use std::collections::BTreeSet;

use tuck_config::{CDeclaration, Files, relative_to};
use tuck_ir::{Diagnostic, Limit, Name, Site};
use tuck_ops::Checked;

use crate::names::{SymbolPrefix, comment};

/// The text of the files of these functions, each once.
pub(crate) fn gather(
    files: &dyn Files,
    functions: &[CDeclaration],
    prefix: &SymbolPrefix,
) -> Checked<String> {
    let mut gathered =
        GatheredFiles { files, prefix, text: String::new(), paths: Vec::new(), open: Vec::new() };
    let mut seen = BTreeSet::new();
    for function in functions.iter().filter(|function| seen.insert(&function.file)) {
        let site = function.site.field("file");
        gathered.copy(&function.file, &function.read_file(files)?, &site)?;
    }
    Ok(gathered.text)
}

struct GatheredFiles<'a> {
    files: &'a dyn Files,
    prefix: &'a SymbolPrefix,
    text: String,
    /// The file of each copy so far. A file is known by the position of its first.
    paths: Vec<Name>,
    /// The files that are being copied, outermost first.
    open: Vec<Name>,
}

impl GatheredFiles<'_> {
    /// Adds a file, inside a guard that lets the compiler see only one copy of it.
    ///
    /// A later copy is still needed, since the first may lie in an `#if` that doesn't hold. The
    /// limit on depth bounds the recursion.
    fn copy(&mut self, path: &Name, text: &str, site: &Site) -> Checked<()> {
        let here = |error: Diagnostic| error.at(site.clone(), "it is included from this file");
        Limit::INCLUDE_DEPTH.check(self.open.len(), format_args!("`{path}`")).map_err(here)?;
        Limit::INCLUDES.check(self.paths.len(), format_args!("`{path}`")).map_err(here)?;
        Limit::TEXT_BYTES.check(self.text.len() + text.len(), "the kernels' C").map_err(here)?;

        let number = self.paths.iter().position(|known| known == path).unwrap_or(self.paths.len());
        self.paths.push(path.clone());
        let guard = self.prefix.apply(&format!("@MODEL_KERNEL_FILE_{number}"));
        let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        self.text += &format!("{}\n#ifndef {guard}\n#define {guard}\n", comment(file_name));

        self.open.push(path.clone());
        for line in text.trim_start_matches('\u{feff}').lines() {
            self.copy_line(path, line, site)?;
        }
        self.open.pop();
        // The blank line ends a last line that has a backslash.
        self.text += "\n#endif\n";
        Ok(())
    }

    fn copy_line(&mut self, path: &Name, line: &str, site: &Site) -> Checked<()> {
        // The guard does its work, and compilers warn of it in a main file.
        if directive(line, "pragma").is_some_and(|rest| rest.trim_end() == "once") {
            return Ok(());
        }
        if let Some(name) = included_name(line) {
            let included = relative_to(Some(path), name);
            if self.open.contains(&included) {
                return Ok(());
            }
            if let Ok(text) = self.files.text(&included) {
                return self.copy(&included, &text, site);
            }
        }
        self.text += line;
        self.text += "\n";
        Ok(())
    }
}

/// What follows a preprocessor directive of this name, if the line is one.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)?;
    Some(rest.trim_start())
}

/// The file that a line includes in quotes.
fn included_name(line: &str) -> Option<&str> {
    let (name, _) = directive(line, "include")?.strip_prefix('"')?.split_once('"')?;
    Some(name)
}
