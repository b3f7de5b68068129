//! From a pass's layers of YAML to its typed options, and checking that passes fit together.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Help, Site, nearest};

use super::load::{Draft, DraftBody, Loader, Read, bad, list};
use crate::pass::OptionSource;
use crate::yaml::unknown_key;
use crate::{
    Document, Engine, EngineName, Folder, Kind, Loss, Optimiser, Pass, Priority, Rule, options,
};

/// The keys of a pass's file that are not options.
#[derive(Deserialize)]
struct Head {
    engine: EngineName,
    #[serde(default, rename = "doc")]
    _doc: String,
}

/// An option that holds the passes from a graph to a later form.
struct Inner {
    key: &'static str,
    gives: Form,
    usual: &'static str,
}

const MEASURE: Inner =
    Inner { key: "measure", gives: Form::Program, usual: "[inplace, schedule, lower, pack]" };
const REPLAN: Inner = Inner { key: "replan", gives: Form::Plan, usual: "[inplace, schedule]" };

/// The key of a pass that is `engine`, or else one that is meant to be.
pub(super) fn engine_key(pass: &Document) -> Option<String> {
    nearest("engine", pass.value.as_mapping()?.keys().filter_map(Value::as_str))
}

fn engine_of(file: &Document) -> Read<EngineName> {
    if Kind::of(file) == Kind::Pipeline && file.get("passes").or(file.get("extends")).is_some() {
        return Err(bad(
            &file.site,
            "this file is a pipeline, not a pass",
            "name it as `- include: FILE`",
        ));
    }
    if Kind::of(file) == Kind::Ops {
        return Err(bad(
            &file.site,
            "this file declares ops, not a pass",
            "list it under `ops:` in the pipeline",
        ));
    }
    if let Some(key) = engine_key(file).filter(|_| file.get("engine").is_none()) {
        return Err(unknown_key(&file.site, &key, &["engine"]));
    }
    file.read::<Head>().map(|head| head.engine)
}

impl OptionSource for (&Loader<'_>, &[Document]) {
    fn options<T: DeserializeOwned>(&self) -> Read<T> {
        self.0.options(self.1)
    }
}

impl Loader<'_> {
    /// Types each pass, and refuses one that can't take what comes before it.
    pub(super) fn passes(
        &mut self,
        drafts: Vec<Draft>,
        mut form: Option<Form>,
    ) -> Read<Vec<(Pass, Site)>> {
        let mut passes: Vec<(Pass, Site)> = Vec::new();
        for Draft { name, site, body } in drafts {
            let engine = match body {
                DraftBody::Layers(layers) => self.engine(&layers, &site)?,
                DraftBody::Repeat(inner, limit) => Engine::Repeat {
                    passes: self.passes(inner, form)?.into_iter().map(|pass| pass.0).collect(),
                    limit,
                },
            };
            let pass = Pass { name, engine };
            if matches!(&pass.engine, Engine::Repeat { passes, .. } if passes.is_empty() || !pass.takes(pass.forms().1))
            {
                return Err(bad(
                    &site,
                    "a repeated group must give the form that it takes",
                    "repeat only passes from graph to graph",
                ));
            }
            if let Some(given) = form.filter(|&given| !pass.takes(given)) {
                let maker = passes
                    .iter()
                    .find(|(earlier, _)| earlier.forms().1 == given && given != Form::Graph);
                return Err(maker.into_iter().fold(
                    pass.misplaced(given, site),
                    |error, (_, site)| {
                        error.at(site.clone(), format!("this makes a {}", given.keyword()))
                    },
                ));
            }
            form = Some(pass.forms().1);
            passes.push((pass, site));
        }
        Ok(passes)
    }

    fn engine(&mut self, layers: &[Document], site: &Site) -> Read<Engine> {
        let (named, custom) = (layers[0].get("engine"), self.files.engines());
        let word = named.as_ref().and_then(|named| named.value.as_str()).unwrap_or_default();
        let built_in = match (engine_of(&layers[0]), nearest(word, &custom)) {
            (Err(_), _) if custom.contains(&word.into()) => {
                let options: serde_json::Value = self.options(layers)?;
                return Ok(Engine::Custom { name: word.into(), options: options.to_string() });
            }
            (Err(error), Some(near)) => return Err(error.help(Help::respell(word, &near))),
            (built_in, _) => built_in?,
        };
        Ok(match built_in {
            EngineName::Loss => Engine::Loss(
                Loss::read(self.options(layers)?, &self.all_substituted(layers)?)?.into(),
            ),
            EngineName::Optimiser => {
                self.options::<options::Optimiser>(layers)?;
                Engine::Optimiser(Optimiser::read(&self.all_substituted(layers)?)?.into())
            }
            EngineName::Rewrite => {
                Engine::Rewrite { options: self.options(layers)?, rules: self.rules(layers)? }
            }
            EngineName::Fit => Engine::Fit {
                options: self.options(layers)?,
                measure: self.inner(layers, site, &MEASURE)?,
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
                replan: self.inner(layers, site, &REPLAN)?,
            },
            plain => plain.read_plain(&(&*self, layers))?,
        })
    }

    fn all_substituted(&self, layers: &[Document]) -> Read<Vec<Document>> {
        layers.iter().map(|layer| self.substituted(layer)).collect()
    }

    /// Each layer is read on its own first, so that an error lies in the file that made it.
    fn options<T: DeserializeOwned>(&self, layers: &[Document]) -> Read<T> {
        let mut merged =
            Document { value: Value::Mapping(Mapping::new()), site: layers[0].site.clone() };
        for (index, layer) in layers.iter().enumerate() {
            let mut layer = layer.clone();
            if let (0, Value::Mapping(keys)) = (index, &mut layer.value) {
                keys.retain(|key, _| key != "doc" && key != "engine");
            }
            let layer = self.substituted(&layer)?;
            layer.read::<T>()?;
            if let (Value::Mapping(merged), Value::Mapping(keys)) = (&mut merged.value, layer.value)
            {
                merged.extend(keys);
            }
        }
        merged.read()
    }

    fn rules(&mut self, layers: &[Document]) -> Read<Vec<Rule>> {
        let mut rules: Vec<Rule> = Vec::new();
        for entry in
            layers.iter().map(|layer| list(layer, "rules")).collect::<Read<Vec<_>>>()?.concat()
        {
            let read = match entry.value.is_string() {
                true => self.following(Folder::Passes, &entry, |this, file| {
                    engine_of(file).and_then(|_| this.rules(std::slice::from_ref(file)))
                })?,
                false => vec![Rule::read(&entry)?],
            };
            for rule in read {
                match rules.iter().find(|earlier| earlier.name == rule.name) {
                    Some(earlier) if earlier.site == rule.site => {}
                    Some(earlier) => {
                        return Err(Diagnostic::error(
                            "bad-rule",
                            format!("two rules of one pass are called `{}`", rule.name),
                        )
                        .at(rule.site.field("name"), "here")
                        .at(earlier.site.field("name"), "and first here")
                        .help("rename one"));
                    }
                    None => rules.push(rule),
                }
            }
        }
        Ok(rules)
    }

    fn priorities(&self, layers: &[Document], key: &str) -> Read<Vec<Priority>> {
        let mut priorities: Vec<Priority> = Vec::new();
        for mapping in layers.iter().filter_map(|layer| layer.get(key)) {
            let mapping = self.substituted(&mapping)?;
            let entries = mapping.entries().ok_or_else(|| {
                bad(
                    &mapping.site,
                    format!("`{key}` must be a mapping"),
                    "write it as in `{ relu: 0 }`",
                )
            })?;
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

    fn inner(
        &mut self,
        layers: &[Document],
        site: &Site,
        &Inner { key, gives, usual }: &Inner,
    ) -> Read<Vec<Pass>> {
        let layer = layers.iter().rfind(|layer| layer.get(key).is_some());
        let drafts = layer.map_or(Ok(Vec::new()), |layer| self.entries(layer, key))?;
        let nests = |draft: &Draft| match &draft.body {
            DraftBody::Layers(layers) => {
                matches!(engine_of(&layers[0]), Ok(EngineName::Fit | EngineName::Outline))
            }
            DraftBody::Repeat(..) => true,
        };
        if let Some(nested) = drafts.iter().find(|draft| nests(draft)) {
            return Err(bad(
                &nested.site,
                format!("`{key}` can't hold a `fit`, an `outline` or a `repeat`"),
                "remove it",
            ));
        }
        let passes = self.passes(drafts, Some(Form::Graph))?;
        if passes.last().is_none_or(|(last, _)| last.forms().1 != gives) {
            let site = layer.map_or(site.clone(), |layer| layer.site.key(key));
            let (message, help) = (
                format!("`{key}` must end in a {}", gives.keyword()),
                format!("write `{key}: {usual}`"),
            );
            return Err(bad(&site, message, help));
        }
        Ok(passes.into_iter().map(|pass| pass.0).collect())
    }
}
