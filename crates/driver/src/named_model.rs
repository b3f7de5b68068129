//! The model that a test names, in place of having a program of its own.
//!
//! ```text
//! # model: ../models/bert.onnx
//! # dim: sequence=128
//! # fix: attention_mask=1
//! # return: pooled
//! # state: past.*=present.*
//! ```
//!
//! The last four lines mean what the flags of the same names do.

use std::collections::BTreeMap;

use tuck_config::{GivenValue, relative_to};
use tuck_ir::{Diagnostic, DimSize, Name, Site};
use tuck_ops::Checked;

use crate::compilation::Compilation;
use crate::directives::{Directive, HeaderKey, fault};
use crate::format::ModelFormat;
use crate::request::{Outcome, Request};

/// A model's file, and what a header says of its inputs and outputs.
pub struct NamedModel {
    /// Where the header names the file.
    pub site: Site,
    path: Name,
    dims: BTreeMap<Name, DimSize>,
    fixed: BTreeMap<Name, GivenValue>,
    returned: Vec<Name>,
    ties: Vec<(Name, Name)>,
    /// The line that gives each dimension, input, value and `.npy` file.
    lines: Vec<(Name, Site)>,
}

impl NamedModel {
    /// The model of a `# model:` line.
    pub(crate) fn new(directive: &Directive<'_>) -> Checked<Self> {
        let site = directive.value_site.clone();
        let path = relative_to(site.file(), directive.value);
        if !ModelFormat::is_imported(&path) {
            return Err(fault(&site, "this is not an ONNX or TensorFlow Lite model").help(
                "give the path from this file to one whose name ends in `.onnx` or `.tflite`",
            ));
        }
        Ok(Self::at(path, site))
    }

    /// The model at a path, of which nothing is said yet.
    pub(crate) fn at(path: Name, site: Site) -> Self {
        Self {
            site,
            path,
            dims: BTreeMap::new(),
            fixed: BTreeMap::new(),
            returned: Vec::new(),
            ties: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Carries out a `# dim:` line.
    pub(crate) fn add_dim(&mut self, directive: &Directive<'_>) -> Checked<()> {
        let site = &directive.value_site;
        let (name, size) = directive.assignment("NAME=N, as in `batch=1`")?;
        let not_a_size = |help: &str| fault(site, format!("`{size}` is not a size")).help(help);
        let size = size.parse().map_err(not_a_size)?;
        if self.dims.contains_key(name) {
            return Err(given_twice(name, site));
        }
        self.dims.insert(name.into(), size);
        self.lines.push((name.into(), site.clone()));
        Ok(())
    }

    /// Carries out a `# fix:` line.
    pub(crate) fn add_fixed(&mut self, directive: &Directive<'_>) -> Checked<()> {
        let site = &directive.value_site;
        let (name, value) = directive.assignment("NAME=VALUE, as in `sr=16000`")?;
        let mut value: GivenValue = value
            .parse()
            .map_err(|help: &str| fault(site, "an input can't be fixed to this").help(help))?;
        if self.fixed.contains_key(name) {
            return Err(given_twice(name, site));
        }
        if let GivenValue::File(path) = &mut value {
            *path = relative_to(site.file(), path);
            self.lines.push((path.clone(), site.clone()));
        }
        self.fixed.insert(name.into(), value);
        self.lines.push((name.into(), site.clone()));
        Ok(())
    }

    /// Carries out a `# return:` line.
    pub(crate) fn add_returned(&mut self, directive: &Directive<'_>) {
        self.returned.push(directive.value.into());
        self.lines.push((directive.value.into(), directive.value_site.clone()));
    }

    /// Carries out a `# state:` line.
    pub(crate) fn add_tie(&mut self, directive: &Directive<'_>) -> Checked<()> {
        let (input, output) = directive.assignment("INPUT=OUTPUT, as in `h=h_next`")?;
        self.ties.push((input.into(), output.into()));
        for name in [input, output] {
            self.lines.push((name.into(), directive.value_site.clone()));
        }
        Ok(())
    }

    /// Makes a request one for this model. Where both set something, the request wins.
    pub fn apply_to(&self, request: &mut Request) {
        request.model = self.path.clone();
        for (name, size) in &self.dims {
            request.bindings.dims.entry(name.clone()).or_insert_with(|| size.clone());
        }
        for (name, value) in &self.fixed {
            request.overrides.fixed.entry(name.clone()).or_insert_with(|| value.clone());
        }
        if request.overrides.ties.is_empty() {
            request.overrides.ties = self.ties.clone();
        }
        if request.overrides.returned.is_empty() {
            request.overrides.returned = self.returned.clone();
        }
    }

    /// Refuses a model that can't be imported as the header asks, at the header's lines.
    /// `compilation` is that of a request which this has been applied to.
    pub fn check(&self, compilation: &Compilation<'_>) -> Outcome<()> {
        match compilation.model() {
            Ok(_) => Ok(()),
            Err(errors) => Err(errors.into_iter().map(|error| self.placed(error)).collect()),
        }
    }

    /// The importer knows only the command line. This puts its error in a header's terms.
    fn placed(&self, mut error: Diagnostic) -> Diagnostic {
        error.help = error.help.as_deref().map(with_directives_for_flags);
        if error.labels.iter().any(|label| label.site.file().is_some()) {
            return error;
        }
        let is_quoted = |name: &Name| error.message.contains(&format!("`{name}`"));
        let site = match self.lines.iter().find(|(name, _)| is_quoted(name)) {
            Some((_, line)) => line,
            None => &self.site,
        };
        error.first_at(site.clone(), "named here")
    }
}

fn given_twice(name: &str, site: &Site) -> Diagnostic {
    fault(site, format!("`{name}` is given twice")).help("remove one")
}

/// The text with each quotation such as `--dim a=N --dim b=N` as the lines that a header would have.
fn with_directives_for_flags(text: &str) -> String {
    let mut parts: Vec<String> = text.split('`').map(String::from).collect();
    // Every other stretch between backticks is a quotation.
    for quotation in parts.iter_mut().skip(1).step_by(2) {
        let Some(flags) = quotation.strip_prefix("--") else { continue };
        let lines: Option<Vec<String>> = flags.split(" --").map(directive_for_flag).collect();
        if let Some(lines) = lines {
            *quotation = lines.join("`, `");
        }
    }
    parts.join("`")
}

/// The line for a flag that is written without its dashes, if a header has one.
fn directive_for_flag(flag: &str) -> Option<String> {
    let (name, value) = flag.split_once(' ').unwrap_or((flag, ""));
    HeaderKey::from_name(name)?;
    // A header is no shell, and needs no quotes.
    Some(format!("# {name}: {}", value.trim_matches('\'')).trim_end().into())
}
