//! Reading a pipeline's target, with those that it extends, and adding its back end.
//!
//! A target is a stack of **layers**: the file that extends nothing comes first, and the one that
//! was asked for last. A later layer overrides an earlier one's figures key by key, its ops and its
//! passes by name, and adds to its rules and edits.

use serde_json::json;
use serde_yaml::{Mapping, Value};
use tuck_ir::Name;

use super::build::engine_of;
use super::draft::{self, Draft, DraftBody};
use super::load::{CheckedEdit, Loader};
use super::nodes::{bad_pipeline, list_under};
use crate::files::Folder;
use crate::pass::EngineName;
use crate::target::Target;
use crate::yaml::{Document, ReadResult};

/// The name of the pass that runs a target's `rules`.
const RULES_PASS: &str = "kernels";
/// The built-in rules that run beside a target's, so that conversions between its kernels cancel.
const CONVERSION_RULES: [&str; 2] = ["rules/views", "rules/layouts"];

impl Loader<'_> {
    /// The target. Its ops are declared, and its passes and edits are applied to `drafts`.
    pub(super) fn load_target(&mut self, drafts: &mut Vec<Draft>) -> ReadResult<Target> {
        let layers = self.target_layers()?;
        let target = self.merge_figures(&layers)?;
        self.declare_target_ops(&layers)?;

        let passes = self.target_passes(&layers)?;
        let position = drafts.iter().position(follows_back_end).unwrap_or(drafts.len());
        drafts.splice(position..position, passes);
        for layer in &layers {
            for edit in list_under(layer, "edits")? {
                if !self.edits_absent_pass(drafts, &edit)? {
                    self.apply_edit(drafts, &edit)?;
                }
            }
        }
        Ok(target)
    }

    /// The layers of the target that the command line names, or else the pipeline's, or else `cpu`.
    fn target_layers(&mut self) -> ReadResult<Vec<Document>> {
        match (&self.overrides.target, self.keys.get("target").cloned()) {
            (None, Some(target)) if target.value.is_mapping() => self.layers_of(&target),
            (None, Some(named)) => self.follow(Folder::Targets, &named, Self::layers_of),
            (name, _) => {
                let name = name.as_deref().unwrap_or("cpu");
                let path = Folder::Targets.resolve(self.files, name, None)?;
                let document = self.files.document(&path)?;
                self.while_open(path, |loader| loader.layers_of(&document))
            }
        }
    }

    /// The layers that end in this one. `follow` bounds the recursion.
    fn layers_of(&mut self, target: &Document) -> ReadResult<Vec<Document>> {
        let mut layers = match target.get("extends").filter(|base| !base.value.is_null()) {
            Some(base) => self.follow(Folder::Targets, &base, Self::layers_of)?,
            None => Vec::new(),
        };
        layers.push(target.clone());
        Ok(layers)
    }

    /// Each layer is checked once it is merged, so that an error lies in the file that caused it.
    fn merge_figures(&self, layers: &[Document]) -> ReadResult<Target> {
        let mut merged = Mapping::new();
        let mut target = Target::default();
        for layer in layers {
            let own = with_keys(layer, |key| !Target::BACK_END.contains(&key));
            let own = self.parameters.substitute(&own)?;
            // This refuses whatever is not a mapping of the right keys.
            own.read::<Target>()?;
            for (key, value) in own.value.as_mapping().into_iter().flatten() {
                match (merged.get_mut(key), value) {
                    (Some(Value::Mapping(costs)), Value::Mapping(changed)) if key == "costs" => {
                        costs.extend(changed.clone());
                    }
                    _ => _ = merged.insert(key.clone(), value.clone()),
                }
            }
            target = Target::read(&Document { value: merged.clone().into(), site: own.site })?;
        }
        if let Some(layer) = layers.iter().rfind(|layer| layer.get("memories").is_some()) {
            target.memories_site = target.memories_site.and(Some(layer.site.clone()));
        }
        Ok(target)
    }

    fn declare_target_ops(&mut self, layers: &[Document]) -> ReadResult<()> {
        let first_of_target = self.ops.len();
        for layer in layers {
            let first_of_layer = self.ops.len();
            self.declare_listed_ops(layer)?;
            let added = self.ops.split_off(first_of_layer);
            let mut inherited = self.ops.split_off(first_of_target);
            inherited.retain(|old| added.iter().all(|new| new.header.name != old.header.name));
            self.ops.extend(inherited);
            self.ops.extend(added);
        }
        Ok(())
    }

    /// The pass of the target's rules, if it has any, and then its own passes.
    fn target_passes(&mut self, layers: &[Document]) -> ReadResult<Vec<Draft>> {
        let mut passes = Vec::from_iter(rules_pass(layers)?);
        for layer in layers {
            let inherited = passes.len();
            for pass in self.drafts_under(layer, "passes")? {
                match passes[..inherited].iter_mut().find(|old| old.name == pass.name) {
                    Some(old) => *old = pass,
                    None => passes.push(pass),
                }
            }
        }
        Ok(passes)
    }

    /// Whether an edit is of a built-in pass that this pipeline doesn't have. A target serves every
    /// pipeline, so that is no mistake, as a name that no pass has would be.
    fn edits_absent_pass(&self, drafts: &[Draft], edit: &Document) -> ReadResult<bool> {
        let CheckedEdit { pass, .. } = CheckedEdit::read(edit)?;
        let is_built_in = Folder::Passes.names(self.files).iter().any(|name| **name == *pass);
        Ok(is_built_in && !draft::names(drafts).contains(&pass))
    }
}

/// One `rewrite` pass with the rules of every layer, so that they compete in one e-graph.
fn rules_pass(layers: &[Document]) -> ReadResult<Option<Draft>> {
    let mut lists = Vec::new();
    for layer in layers {
        if !list_under(layer, "rules")?.is_empty() {
            lists.push(with_keys(layer, |key| key == "rules"));
        }
    }
    let Some(last) = lists.last() else { return Ok(None) };
    let site = last.site.key("rules");

    let head = json!({ "engine": EngineName::Rewrite, "rules": CONVERSION_RULES });
    let head = serde_yaml::to_value(head)
        .map_err(|why| bad_pipeline(&site, why.to_string(), "report this as a bug"))?;
    lists.insert(0, Document { value: head, site: site.clone() });
    Ok(Some(Draft { name: Name::from(RULES_PASS), site, body: DraftBody::Layers(lists) }))
}

/// Whether a pass must see the target's kernels, since it fuses, splits or plans.
fn follows_back_end(draft: &Draft) -> bool {
    match &draft.body {
        DraftBody::Repeat { passes, .. } => passes.iter().any(follows_back_end),
        DraftBody::Layers(layers) => matches!(
            engine_of(&layers[0]),
            Ok(EngineName::Fuse
                | EngineName::Fit
                | EngineName::Inplace
                | EngineName::Schedule
                | EngineName::Outline
                | EngineName::Lower
                | EngineName::Pack)
        ),
    }
}

/// A mapping with only some of its keys. Any other node stays as it is.
fn with_keys(node: &Document, keeps: impl Fn(&str) -> bool) -> Document {
    let mut node = node.clone();
    if let Value::Mapping(keys) = &mut node.value {
        keys.retain(|key, _| keeps(key.as_str().unwrap_or_default()));
    }
    node
}
