//! Reading a pipeline from start to end, with the command line's changes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_yaml::Value;
use tuck_ir::{Diagnostic, DimSize, Name, did_you_mean};

use super::draft::{self, Draft};
use super::file::Keep;
use super::interface::{Fix, Returned, Tie, read_dim, read_given, read_returned, read_ties};
use super::load::{Loader, SETTABLE};
use super::nodes::bad_pipeline;
use super::overrides::{Overrides, parse_setting};
use super::resolved::{Pipeline, with_includes};
use crate::files::{Files, Folder};
use crate::target::Target;
use crate::yaml::{Document, ReadResult};

/// Reads the pipeline of this name or path. A file that holds a pass is read as the pipeline of
/// just that pass.
pub fn read_pipeline(
    files: &dyn Files,
    name: &str,
    overrides: &Overrides,
) -> Result<Pipeline, Diagnostic> {
    let mut loader = Loader::new(files, overrides);
    loader.pipeline(name).map_err(|error| with_includes(&loader.included_from, error))
}

impl Loader<'_> {
    fn pipeline(&mut self, name: &str) -> ReadResult<Pipeline> {
        let file = Folder::Pipelines.resolve(self.files, name, None)?;
        let document = self.files.document(&file)?;
        let mut drafts = self.load_root(&file, &document)?;
        let mut target = self.load_target(&mut drafts)?;
        self.apply_settings(&mut drafts)?;
        let passes = self.build_passes(drafts, None)?;

        if let Some(replicas) = self.overrides.replicas {
            target.replicas = Target::check_replicas(replicas)?;
            target.check_is_one_machine()?;
        }
        let doc: String = match document.get("doc") {
            Some(doc) => doc.read()?,
            None => String::new(),
        };
        Ok(Pipeline {
            doc: doc.trim().into(),
            keep: self.key_or("keep", Keep::All(false))?,
            dims: self.dims()?,
            fixed: self.fixed()?,
            returned: self.returned()?,
            ties: self.ties()?,
            rounding: self.key_or("rounding", true)?,
            quantized_io: self.key_or("quantized_io", false)?,
            parameters: self.parameters.to_texts(),
            ops: std::mem::take(&mut self.ops),
            included_from: self.included_from.clone(),
            file,
            target,
            passes,
        })
    }

    /// Applies each `--set`, and refuses one that nothing reads.
    fn apply_settings(&mut self, drafts: &mut [Draft]) -> ReadResult<()> {
        let passes = draft::names(drafts);
        for (key, text) in &self.overrides.settings {
            // A parameter took its setting when it was declared.
            if self.parameters.values.contains_key(key.as_str()) {
                continue;
            }
            let setting = parse_setting(text);
            if let Some(key) = SETTABLE.into_iter().find(|settable| settable == key) {
                self.keys.insert(key, setting);
            } else if key == "dim" {
                self.dims.insert(0, setting);
            } else if key == "fix" {
                self.fixes.insert(0, setting);
            } else if let Some((pass, option)) = key.split_once('.')
                && passes.iter().any(|name| &**name == pass)
            {
                let options = as_options(option, setting);
                draft::override_options(drafts, pass, &options);
                self.set_options.push((pass.into(), options));
            } else {
                return Err(self.unknown_setting(key, &passes));
            }
        }
        Ok(())
    }

    fn unknown_setting(&self, key: &str, passes: &[Name]) -> Diagnostic {
        let help = match key.split_once('.') {
            Some(("fit", _)) => "this pipeline splits nothing: try `--pipeline smallest`".into(),
            Some((pass, _)) => did_you_mean(pass, passes),
            None if self.parameters.values.is_empty() => {
                "it has no parameters; set a pass's option as in `--set pack.align=16`".into()
            }
            None => did_you_mean(key, self.parameters.values.keys()),
        };
        let message = format!("the pipeline has no parameter or pass for `--set {key}`");
        Diagnostic::error("unknown-name", message).help(help)
    }

    /// The value of one of the pipeline's own keys.
    fn key_or<T: DeserializeOwned>(&self, key: &str, default: T) -> ReadResult<T> {
        match self.keys.get(key) {
            Some(node) => self.parameters.substitute(node)?.read(),
            None => Ok(default),
        }
    }

    /// The sizes of dimensions. The outermost file's wins.
    fn dims(&self) -> ReadResult<BTreeMap<Name, DimSize>> {
        let mut dims = BTreeMap::new();
        for mapping in self.dims.iter().filter(|mapping| !mapping.value.is_null()) {
            let entries = mapping.entries().ok_or_else(|| {
                let help = "write it as in `{ batch: 1, sequence: 1..128 }`";
                bad_pipeline(&mapping.site, "`dim` must be a mapping", help)
            })?;
            for (name, entry) in entries {
                let size = read_dim(&self.parameters.substitute(&entry)?)?;
                dims.entry(name.into()).or_insert(size);
            }
        }
        Ok(dims)
    }

    /// The inputs to fix. The command line's value wins, and then the outermost file's.
    fn fixed(&self) -> ReadResult<BTreeMap<Name, Fix>> {
        let mut fixed = BTreeMap::new();
        for (name, value) in &self.overrides.fixed {
            fixed.insert(name.clone(), Fix { value: value.clone(), site: None });
        }
        for mapping in self.fixes.iter().filter(|mapping| !mapping.value.is_null()) {
            let entries = mapping.entries().ok_or_else(|| {
                let help = "write it as in `{ sr: 16000 }`";
                bad_pipeline(&mapping.site, "`fix` must be a mapping", help)
            })?;
            for (name, entry) in entries {
                // A path that a parameter holds is relative to the file that gives it.
                let giver = self.parameters.value_of(&entry).unwrap_or(&entry);
                let value = read_given(&self.parameters.substitute(&entry)?, giver.site.file())?;
                let site = Some(mapping.site.key(&name));
                fixed.entry(name.into()).or_insert(Fix { value, site });
            }
        }
        Ok(fixed)
    }

    /// The inputs that become state. Where the command line names one too, its output wins.
    fn ties(&self) -> ReadResult<Vec<Tie>> {
        let given = &self.overrides.ties;
        let mut ties = match self.keys.get("state") {
            Some(mapping) => read_ties(&self.parameters.substitute(mapping)?)?,
            None => Vec::new(),
        };
        ties.retain(|tie| !given.iter().any(|(input, _)| *input == tie.input));
        ties.extend(given.iter().cloned().map(|(input, output)| Tie { input, output, site: None }));
        Ok(ties)
    }

    fn returned(&self) -> ReadResult<Vec<Returned>> {
        let given = &self.overrides.returned;
        match self.keys.get("return") {
            Some(list) if given.is_empty() => read_returned(&self.parameters.substitute(list)?),
            _ => Ok(given.iter().map(|name| Returned { name: name.clone(), site: None }).collect()),
        }
    }
}

/// The options that `--set pass.PATH=value` stands for, where `path` is `option` or `option.key`.
fn as_options(path: &str, setting: Document) -> Document {
    let under = |key: &str, value| Value::Mapping([(key.into(), value)].into_iter().collect());
    // A key may be a tensor's name, so any further dots belong to it.
    let value = match path.split_once('.') {
        Some((option, key)) => under(option, under(key, setting.value)),
        None => under(path, setting.value),
    };
    Document { value, site: setting.site }
}
