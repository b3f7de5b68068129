//! From drafts to typed passes: merging each one's layers of YAML, and checking that each can take
//! what the one before it gives.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Help, Site, nearest};

use super::draft::{Draft, DraftBody, override_options};
use super::load::Loader;
use super::nodes::{bad_pipeline, engine_key, list_under};
use super::parameters::Parameters;
use super::resolved::ListedPass;
use crate::files::Folder;
use crate::kind::Kind;
use crate::options;
use crate::pass::{Engine, EngineName, OptionSource, Pass, Priority};
use crate::rule::Rule;
use crate::training::{Loss, Optimiser};
use crate::yaml::{Document, ReadResult, unknown_key};

/// The keys of a pass's file that are not options.
#[derive(Deserialize)]
struct PassHead {
    engine: EngineName,
    #[serde(default, rename = "doc")]
    _doc: String,
}

/// An option that holds a list of passes, which start from a graph.
struct PassesOption {
    key: &'static str,
    /// The form that they must end in.
    gives: Form,
    /// A list to suggest.
    usual: &'static str,
}

const MEASURE: PassesOption = PassesOption {
    key: "measure",
    gives: Form::Program,
    usual: "[inplace, schedule, lower, pack]",
};
const REPLAN: PassesOption =
    PassesOption { key: "replan", gives: Form::Plan, usual: "[inplace, schedule]" };

/// A pass's file and the mappings that override it, in that order.
struct LayeredOptions<'a> {
    layers: &'a [Document],
    parameters: &'a Parameters,
}

impl OptionSource for LayeredOptions<'_> {
    fn options<T: DeserializeOwned>(&self) -> ReadResult<T> {
        let mut merged = Mapping::new();
        for (index, layer) in self.layers.iter().enumerate() {
            let mut layer = layer.clone();
            if index == 0
                && let Value::Mapping(keys) = &mut layer.value
            {
                keys.retain(|key, _| key != "doc" && key != "engine");
            }
            let layer = self.parameters.substitute(&layer)?;
            // Each layer is read on its own first, so that an error lies in the file that made it.
            layer.read::<T>()?;
            if let Value::Mapping(keys) = layer.value {
                merged.extend(keys);
            }
        }
        Document { value: Value::Mapping(merged), site: self.layers[0].site.clone() }.read()
    }
}

impl Loader<'_> {
    /// Types each pass, and gives it with the line that names it. `form` is what the first pass is
    /// given, if that is known.
    pub(super) fn build_passes(
        &mut self,
        drafts: Vec<Draft>,
        mut form: Option<Form>,
    ) -> ReadResult<Vec<ListedPass>> {
        let mut passes: Vec<ListedPass> = Vec::new();
        for Draft { name, site, body } in drafts {
            let engine = match body {
                DraftBody::Layers(layers) => self.build_engine(&layers, &site)?,
                DraftBody::Repeat { passes, limit } => {
                    let passes = without_sites(self.build_passes(passes, form)?);
                    Engine::Repeat { passes, limit }
                }
            };
            let pass = Pass { name, engine };
            check_repeatable(&pass, &site)?;
            if let Some(given) = form
                && !pass.takes(given)
            {
                return Err(out_of_order(&pass, site, given, &passes));
            }
            form = Some(pass.forms().gives);
            passes.push(ListedPass { pass, site });
        }
        Ok(passes)
    }

    fn build_engine(&mut self, layers: &[Document], site: &Site) -> ReadResult<Engine> {
        let name = match engine_of(&layers[0]) {
            Ok(name) => name,
            Err(error) => return self.custom_engine(layers, error),
        };
        Ok(match name {
            EngineName::Loss => {
                let loss = Loss::read(self.options(layers)?, &self.substitute_all(layers)?)?;
                Engine::Loss(loss.into())
            }
            EngineName::Optimiser => {
                // All its options are read by hand. This only refuses unknown keys.
                self.options::<options::Optimiser>(layers)?;
                Engine::Optimiser(Optimiser::read(&self.substitute_all(layers)?)?.into())
            }
            EngineName::Rewrite => {
                let options = self.options(layers)?;
                let rules = self.rules(layers)?;
                rules.iter().try_for_each(|rule| rule.refuse_variants())?;
                Engine::Rewrite { options, rules }
            }
            EngineName::Fit => Engine::Fit {
                options: self.options(layers)?,
                measure: self.nested_passes(layers, site, &MEASURE)?,
            },
            EngineName::Inplace => Engine::Inplace {
                options: self.options(layers)?,
                rules: self.rules(layers)?,
                priorities: self.priorities(layers, "priorities")?,
                values: self.priorities(layers, "values")?,
            },
            EngineName::Schedule => Engine::Schedule {
                options: self.options(layers)?,
                priorities: self.priorities(layers, "priorities")?,
            },
            EngineName::Outline => Engine::Outline {
                options: self.options(layers)?,
                replan: self.nested_passes(layers, site, &REPLAN)?,
            },
            plain => plain.read_plain(&LayeredOptions { layers, parameters: &self.parameters })?,
        })
    }

    /// The registered engine that a pass names. `error` is why it names no built-in one.
    fn custom_engine(&self, layers: &[Document], error: Diagnostic) -> ReadResult<Engine> {
        let registered = self.files.engines();
        let named = layers[0].get("engine");
        let word = named.as_ref().and_then(|named| named.value.as_str()).unwrap_or_default();
        if registered.contains(&word.into()) {
            let options: serde_json::Value = self.options(layers)?;
            return Ok(Engine::Custom { name: word.into(), options: options.to_string() });
        }
        match nearest(word, &registered) {
            Some(near) => Err(error.help(Help::respell(word, &near))),
            None => Err(error),
        }
    }

    fn substitute_all(&self, layers: &[Document]) -> ReadResult<Vec<Document>> {
        layers.iter().map(|layer| self.parameters.substitute(layer)).collect()
    }

    fn options<T: DeserializeOwned>(&self, layers: &[Document]) -> ReadResult<T> {
        LayeredOptions { layers, parameters: &self.parameters }.options()
    }

    /// The rules of all the layers. Unlike other options, a later layer adds to them.
    fn rules(&mut self, layers: &[Document]) -> ReadResult<Vec<Arc<Rule>>> {
        let mut entries = Vec::new();
        for layer in layers {
            entries.extend(list_under(layer, "rules")?);
        }
        let mut rules = Vec::new();
        for entry in entries {
            if entry.value.is_string() {
                for rule in self.follow(Folder::Passes, &entry, Self::rules_of_pass)? {
                    add_rule(&mut rules, rule)?;
                }
            } else {
                add_rule(&mut rules, Arc::new(Rule::read(&entry)?))?;
            }
        }
        Ok(rules)
    }

    fn rules_of_pass(&mut self, file: &Document) -> ReadResult<Vec<Arc<Rule>>> {
        // This refuses a file that is not a pass.
        engine_of(file)?;
        self.rules(std::slice::from_ref(file))
    }

    /// The priorities under `key`. A later layer replaces them one by one.
    fn priorities(&self, layers: &[Document], key: &str) -> ReadResult<Vec<Priority>> {
        let mut priorities: Vec<Priority> = Vec::new();
        for mapping in layers.iter().filter_map(|layer| layer.get(key)) {
            let mapping = self.parameters.substitute(&mapping)?;
            let Some(entries) = mapping.entries() else {
                let message = format!("`{key}` must be a mapping");
                return Err(bad_pipeline(&mapping.site, message, "write it as in `{ relu: 0 }`"));
            };
            for (name, value) in entries {
                priorities.retain(|earlier| *earlier.key != *name);
                priorities.push(Priority {
                    priority: value.read()?,
                    site: mapping.site.key(&name),
                    key: name.into(),
                });
            }
        }
        Ok(priorities)
    }

    /// The passes that an option of the pass at `site` holds, in the last layer that has it.
    fn nested_passes(
        &mut self,
        layers: &[Document],
        site: &Site,
        option: &PassesOption,
    ) -> ReadResult<Vec<Pass>> {
        let PassesOption { key, gives, usual } = *option;
        let layer = layers.iter().rfind(|layer| layer.get(key).is_some());
        let mut drafts = match layer {
            Some(layer) => self.drafts_under(layer, key)?,
            None => Vec::new(),
        };
        // Refusing these before they are built keeps a pass from holding itself.
        if let Some(nested) = drafts.iter().find(|draft| holds_passes(draft)) {
            let message = format!("`{key}` can't hold a `fit`, an `outline` or a `repeat`");
            return Err(bad_pipeline(&nested.site, message, "remove it"));
        }
        // Otherwise `fit` would count on savings that the command line has turned off.
        for (name, options) in &self.set_options {
            override_options(&mut drafts, name, options);
        }
        let passes = without_sites(self.build_passes(drafts, Some(Form::Graph))?);
        if passes.last().is_none_or(|last| last.forms().gives != gives) {
            let site = layer.map_or(site.clone(), |layer| layer.site.key(key));
            let message = format!("`{key}` must end in a {}", gives.keyword());
            return Err(bad_pipeline(&site, message, format!("write `{key}: {usual}`")));
        }
        Ok(passes)
    }
}

/// The built-in engine that a pass's file names.
pub(super) fn engine_of(file: &Document) -> ReadResult<EngineName> {
    let kind = Kind::of(file);
    if kind == Kind::Pipeline && file.get("passes").or(file.get("extends")).is_some() {
        let message = "this file is a pipeline, not a pass";
        return Err(bad_pipeline(&file.site, message, "name it as `- include: FILE`"));
    }
    if kind == Kind::Ops {
        let message = "this file declares ops, not a pass";
        return Err(bad_pipeline(&file.site, message, "list it under `ops:` in the pipeline"));
    }
    if file.get("engine").is_none()
        && let Some(misspelt) = engine_key(file)
    {
        return Err(unknown_key(&file.site, &misspelt, &["engine"]));
    }
    Ok(file.read::<PassHead>()?.engine)
}

fn holds_passes(draft: &Draft) -> bool {
    match &draft.body {
        DraftBody::Layers(layers) => {
            matches!(engine_of(&layers[0]), Ok(EngineName::Fit | EngineName::Outline))
        }
        DraftBody::Repeat { .. } => true,
    }
}

fn without_sites(passes: Vec<ListedPass>) -> Vec<Pass> {
    passes.into_iter().map(|listed| listed.pass).collect()
}

/// Refuses a `repeat` whose passes couldn't run a second time.
fn check_repeatable(pass: &Pass, site: &Site) -> ReadResult<()> {
    let Engine::Repeat { passes, .. } = &pass.engine else { return Ok(()) };
    if passes.is_empty() || !pass.takes(pass.forms().gives) {
        let message = "the passes of this `repeat` can't run again on their own result";
        return Err(bad_pipeline(site, message, "repeat only passes from graph to graph"));
    }
    Ok(())
}

/// The error for a pass that can't take the form `given`. It also points at the pass that made it.
fn out_of_order(pass: &Pass, site: Site, given: Form, earlier: &[ListedPass]) -> Diagnostic {
    let error = pass.misplaced(given, site);
    match earlier.iter().find(|maker| maker.pass.forms().gives == given) {
        Some(maker) if given != Form::Graph => {
            error.at(maker.site.clone(), format!("this makes a {}", given.keyword()))
        }
        _ => error,
    }
}

fn add_rule(rules: &mut Vec<Arc<Rule>>, rule: Arc<Rule>) -> ReadResult<()> {
    match rules.iter().find(|earlier| earlier.name == rule.name) {
        None => rules.push(rule),
        // The same rule was reached through two files.
        Some(earlier) if earlier.site == rule.site => {}
        Some(earlier) => {
            let message = format!("two rules of one pass are called `{}`", rule.name);
            return Err(Diagnostic::error("bad-rule", message)
                .at(rule.site.field("name"), "here")
                .at(earlier.site.field("name"), "and first here")
                .help("rename one"));
        }
    }
    Ok(())
}
