//! Following a pipeline's includes, extensions and edits, to a list of passes whose options are
//! still YAML.

use std::collections::BTreeMap;
use std::path::Path;

use serde_yaml::Value;
use tuck_ir::{Diagnostic, Help, Limit, Name, Site, did_you_mean, listed};

use super::build::engine_key;
use super::file::{Edit, Keep, PipelineFile, Repeat};
use super::interface::{Fix, Returned, read_given, read_returned};
use super::{Overrides, Pipeline};
use crate::{Document, Files, Folder, Kind, OpDeclaration, Target, read_ops};

/// What settings from the command line are said to be in.
const COMMAND_LINE: &str = "--set";
/// The keys of a pipeline that `--set` changes, unless it has a parameter of that name.
const SETTABLE: [&str; 4] = ["keep", "return", "rounding", "quantized_io"];

pub(super) type Read<T> = Result<T, Diagnostic>;

/// A pass whose options can still be overridden.
pub(super) struct Draft {
    pub(super) name: Name,
    /// The line that names it.
    pub(super) site: Site,
    pub(super) body: DraftBody,
}

pub(super) enum DraftBody {
    /// The pass's file, and then each mapping that overrides it.
    Layers(Vec<Document>),
    Repeat(Vec<Draft>, usize),
}

pub(super) struct Loader<'a> {
    pub(super) files: &'a dyn Files,
    overrides: &'a Overrides,
    pub(super) included_from: BTreeMap<Name, Site>,
    /// The files being read, outermost first.
    open: Vec<Name>,
    files_read: usize,
    // The outermost file that sets one of these decides it.
    parameters: BTreeMap<Name, Document>,
    shared: BTreeMap<&'static str, Document>,
    /// Each `fix` mapping, outermost first. They are merged input by input.
    fixes: Vec<Document>,
    declared: Vec<Site>,
    ops: Vec<OpDeclaration>,
}

pub(super) fn bad(site: &Site, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::error("bad-pipeline", message).at(site.clone(), "here").help(help)
}

/// The items of a list that may be absent.
pub(super) fn list(parent: &Document, key: &str) -> Read<Vec<Document>> {
    match parent.get(key).filter(|list| !list.value.is_null()) {
        Some(list) => list.items().ok_or_else(|| {
            bad(&list.site, format!("`{key}` must be a list"), "start each entry with `- `")
        }),
        None => Ok(Vec::new()),
    }
}

impl<'a> Loader<'a> {
    pub(super) fn new(files: &'a dyn Files, overrides: &'a Overrides) -> Self {
        let (included_from, parameters, shared) = Default::default();
        Self {
            files,
            overrides,
            included_from,
            open: Vec::new(),
            files_read: 0,
            parameters,
            shared,
            fixes: Vec::new(),
            declared: Vec::new(),
            ops: Vec::new(),
        }
    }

    pub(super) fn pipeline(&mut self, name: &str) -> Read<Pipeline> {
        let file = Folder::Pipelines.resolve(self.files, name, None)?;
        let document = self.files.document(&file)?;
        self.open.push(file.clone());
        let mut drafts = match Kind::of(&document) {
            Kind::Pass => vec![Draft {
                name: stem(&file),
                site: document.site.clone(),
                body: DraftBody::Layers(vec![document.clone()]),
            }],
            _ => self.drafts_of(&document)?,
        };
        self.set_options(&mut drafts)?;
        let passes = self.passes(drafts, None)?;
        let target = match (&self.overrides.target, self.shared.get("target").cloned()) {
            (None, Some(target)) if target.value.is_mapping() => {
                Target::read(&self.substituted(&target)?)?
            }
            (None, Some(named)) => {
                self.following(Folder::Targets, &named, |_, target| Target::read(target))?
            }
            (name, _) => {
                let path =
                    Folder::Targets.resolve(self.files, name.as_deref().unwrap_or("cpu"), None)?;
                Target::read(&self.files.document(&path)?)?
            }
        };
        let replicas = Target::check_replicas(self.overrides.replicas.unwrap_or(target.replicas))?;
        let target = Target { replicas, ..target };
        let as_text = |(name, value): (&Name, &Document)| {
            (name.clone(), serde_json::to_string(&value.value).unwrap_or_default())
        };
        Ok(Pipeline {
            doc: document.get("doc").map_or(Ok(String::new()), |doc| doc.read())?.trim().into(),
            keep: self
                .shared
                .get("keep")
                .map_or(Ok(Keep::All(false)), |keep| self.substituted(keep)?.read())?,
            fixed: self.fixed()?,
            returned: self.returned()?,
            rounding: self
                .shared
                .get("rounding")
                .map_or(Ok(true), |rounding| self.substituted(rounding)?.read())?,
            quantized_io: self
                .shared
                .get("quantized_io")
                .map_or(Ok(false), |io| self.substituted(io)?.read())?,
            parameters: self.parameters.iter().map(as_text).collect(),
            ops: std::mem::take(&mut self.ops),
            included_from: self.included_from.clone(),
            file,
            target,
            passes,
        })
    }

    fn fixed(&self) -> Read<BTreeMap<Name, Fix>> {
        let given = self.overrides.fixed.iter();
        let mut fixed: BTreeMap<_, _> = given
            .map(|(name, value)| (name.clone(), Fix { value: value.clone(), site: None }))
            .collect();
        for mapping in self.fixes.iter().filter(|mapping| !mapping.value.is_null()) {
            let entries = mapping.entries().ok_or_else(|| {
                bad(&mapping.site, "`fix` must be a mapping", "write it as in `{ sr: 16000 }`")
            })?;
            for (name, entry) in entries {
                // A path that a parameter holds is relative to the file that gives it.
                let giver = parameter(&entry).and_then(|name| self.parameters.get(name));
                let from = giver.unwrap_or(&entry).site.file();
                let value = read_given(&self.substituted(&entry)?, from)?;
                let site = Some(mapping.site.key(&name));
                fixed.entry(name.into()).or_insert(Fix { value, site });
            }
        }
        Ok(fixed)
    }

    fn returned(&self) -> Read<Vec<Returned>> {
        let given = &self.overrides.returned;
        match self.shared.get("return") {
            Some(list) if given.is_empty() => read_returned(&self.substituted(list)?),
            _ => Ok(given.iter().map(|name| Returned { name: name.clone(), site: None }).collect()),
        }
    }

    /// Runs `read` on the file that the string `named` names.
    pub(super) fn following<T>(
        &mut self,
        folder: Folder,
        named: &Document,
        read: impl FnOnce(&mut Self, &Document) -> Read<T>,
    ) -> Read<T> {
        let here = |error: Diagnostic| {
            if error.labels.is_empty() { error.at(named.site.clone(), "named here") } else { error }
        };
        // No user's file lies beside a built-in one, so a path that such a file is given is
        // relative to its giver.
        let giver = parameter(named)
            .and_then(|name| self.parameters.get(name))
            .filter(|_| is_built_in(named));
        let from = giver.unwrap_or(named).site.file();
        let path = folder
            .resolve(self.files, &self.substituted(named)?.read::<String>()?, from)
            .map_err(here)?;
        self.files_read += 1;
        if let Some(start) = self.open.iter().position(|open| *open == path) {
            let cycle = listed(self.open[start..].iter().chain([&path])).replace(", ", " → ");
            return Err(bad(
                &named.site,
                format!("these files include one another: {cycle}"),
                "remove one of the includes",
            ));
        }
        Limit::INCLUDE_DEPTH.check(self.open.len(), "this file").map_err(here)?;
        Limit::INCLUDES.check(self.files_read, "this file").map_err(here)?;
        if self.open.first() != Some(&path) {
            self.included_from.entry(path.clone()).or_insert_with(|| named.site.clone());
        }
        let document = self.files.document(&path).map_err(here)?;
        self.open.push(path);
        let result = read(self, &document);
        self.open.pop();
        result
    }

    fn drafts_of(&mut self, document: &Document) -> Read<Vec<Draft>> {
        if document
            .items()
            .unwrap_or_else(|| vec![document.clone()])
            .iter()
            .any(|entry| entry.get("op").is_some())
        {
            let help = "list it under `ops:` in a pipeline, beside `extends: default`";
            return Err(bad(&document.site, "this is a file of ops, not a pipeline", help));
        }
        let file: PipelineFile = document.read()?;
        for (name, default) in file.parameters {
            let value = match self.overrides.settings.get(&*name) {
                Some(text) => {
                    Document { value: setting(text), site: Site::yaml(&COMMAND_LINE.into()) }
                }
                None => Document { value: default, site: document.site.clone() },
            };
            self.parameters.entry(name).or_insert(value);
        }
        for key in ["target"].into_iter().chain(SETTABLE) {
            if let Some(value) = document.get(key) {
                self.shared.entry(key).or_insert(value);
            }
        }
        self.fixes.extend(document.get("fix"));
        let mut drafts = match (
            document.get("extends").filter(|_| file.extends.is_some()),
            document.get("passes"),
        ) {
            (Some(base), None) => self.following(Folder::Pipelines, &base, Self::drafts_of)?,
            (None, Some(_)) => self.entries(document, "passes")?,
            (Some(_), Some(_)) => {
                return Err(bad(
                    &document.site.key("passes"),
                    "a pipeline that extends another takes its passes",
                    "change them with `edits:`",
                ));
            }
            (None, None) => {
                return Err(bad(
                    &document.site,
                    "this pipeline has no passes",
                    "add `passes:`, or `extends: default`",
                ));
            }
        };
        for entry in list(document, "ops")? {
            match entry.value.is_mapping() {
                true => self.declare(&entry)?,
                false => self.following(Folder::Ops, &entry, Self::declare)?,
            }
        }
        for edit in list(document, "edits")? {
            self.edit(&mut drafts, &edit)?;
        }
        Ok(drafts)
    }

    /// Adds ops, unless they are built in or have been reached by another way.
    fn declare(&mut self, ops: &Document) -> Read<()> {
        if !is_built_in(ops) && !self.declared.contains(&ops.site) {
            self.declared.push(ops.site.clone());
            self.ops.extend(read_ops(ops)?);
        }
        Ok(())
    }

    /// The passes that the list under `key` stands for.
    pub(super) fn entries(&mut self, parent: &Document, key: &str) -> Read<Vec<Draft>> {
        let mut drafts = Vec::new();
        for entry in list(parent, key)? {
            let (named, options) = match entry.entries().as_deref() {
                None if entry.value.is_string() => (entry.clone(), None),
                Some([(key, options)]) => (
                    Document { value: Value::String(key.clone()), site: entry.site.key(key) },
                    Some(options.clone()),
                ),
                _ => {
                    return Err(bad(
                        &entry.site,
                        "an entry is a pass's name, or a mapping with just that key",
                        "indent the options under the name, as in `- pack: { align: 64 }`",
                    ));
                }
            };
            match (named.value.as_str(), options) {
                (Some("include"), Some(pipeline)) => {
                    drafts.extend(self.following(Folder::Pipelines, &pipeline, Self::drafts_of)?)
                }
                (Some("repeat"), Some(group)) => {
                    let limit = self.substituted(&group)?.read::<Repeat>()?.limit.unwrap_or(8);
                    if limit == 0 {
                        let help = "give a limit of at least 1, or remove the group";
                        return Err(bad(
                            &group.site.field("limit"),
                            "a limit of 0 would run none of the passes",
                            help,
                        ));
                    }
                    drafts.push(Draft {
                        name: "repeat".into(),
                        site: named.site,
                        body: DraftBody::Repeat(self.entries(&group, "passes")?, limit),
                    });
                }
                (Some(name), Some(pass)) if engine_key(&pass).is_some() => drafts.push(Draft {
                    name: name.into(),
                    site: named.site.clone(),
                    body: DraftBody::Layers(vec![pass]),
                }),
                (_, options) => {
                    drafts.push(self.following(Folder::Passes, &named, |_, file| {
                        let layers = std::iter::once(file.clone())
                            .chain(options.filter(|options| !options.value.is_null()));
                        Ok(Draft {
                            name: parameter(&named)
                                .map(Name::from)
                                .or_else(|| file.site.file().map(stem))
                                .unwrap_or_default(),
                            site: named.site.clone(),
                            body: DraftBody::Layers(layers.collect()),
                        })
                    })?)
                }
            }
        }
        Ok(drafts)
    }

    fn edit(&mut self, drafts: &mut Vec<Draft>, document: &Document) -> Read<()> {
        let Edit { before, after, remove, change, .. } = document.read()?;
        let verbs = [
            ("before", before, Some("insert")),
            ("after", after, Some("insert")),
            ("remove", remove, None),
            ("override", change, Some("with")),
        ];
        let keys = document.entries().unwrap_or_default().len();
        let is_complete = |object: Option<&str>| {
            keys == 1 + usize::from(object.is_some())
                && object.is_none_or(|key| document.get(key).is_some())
        };
        let Some((verb, name)) = verbs
            .into_iter()
            .find_map(|(verb, name, object)| Some((verb, name.filter(|_| is_complete(object))?)))
        else {
            return Err(bad(
                &document.site,
                "this is not an edit",
                "write `before` or `after` with `insert`, `override` with `with`, or `remove` alone",
            ));
        };
        let name = stem(&name.into());
        let known = names(drafts);
        if !known.contains(&name) {
            return Err(bad(
                &document.site.field(verb),
                format!("the pipeline has no pass called `{name}`"),
                did_you_mean(&name, known),
            ));
        }
        match (verb, document.get("with")) {
            (_, Some(options)) => layer(drafts, &name, &options),
            ("remove", _) => remove_named(drafts, &name),
            _ => insert(drafts, &name, verb == "after", &mut self.entries(document, "insert")?),
        }
        Ok(())
    }

    /// Applies each `--set` that is not of a parameter, and refuses one that nothing reads.
    fn set_options(&mut self, drafts: &mut [Draft]) -> Read<()> {
        let known = names(drafts);
        for (key, text) in self
            .overrides
            .settings
            .iter()
            .filter(|(key, _)| !self.parameters.contains_key(key.as_str()))
        {
            let site = Site::yaml(&COMMAND_LINE.into());
            if let Some(shared) = SETTABLE.into_iter().find(|shared| shared == key) {
                self.shared.insert(shared, Document { value: setting(text), site });
                continue;
            }
            if key == "fix" {
                self.fixes.insert(0, Document { value: setting(text), site });
                continue;
            }
            let Some((pass, option)) =
                key.split_once('.').filter(|(pass, _)| known.iter().any(|name| &**name == *pass))
            else {
                let help = match key.split_once('.') {
                    Some((pass, _)) => did_you_mean(pass, &known),
                    None if self.parameters.is_empty() => {
                        "it has no parameters; set a pass's option as in `--set pack.align=16`"
                            .into()
                    }
                    None => did_you_mean(key, self.parameters.keys()),
                };
                return Err(Diagnostic::error(
                    "unknown-name",
                    format!("the pipeline has no parameter or pass for `--set {key}`"),
                )
                .help(help));
            };
            let under =
                |key: &str, value| Value::Mapping([(key.into(), value)].into_iter().collect());
            // A key may be a tensor's name, so any further dots belong to it.
            let value = match option.split_once('.') {
                Some((option, key)) => under(option, under(key, setting(text))),
                None => under(option, setting(text)),
            };
            layer(drafts, pass, &Document { value, site });
        }
        Ok(())
    }

    /// The node with each string `$name` replaced by that parameter's value.
    pub(super) fn substituted(&self, document: &Document) -> Read<Document> {
        let value = if let Some(items) = document.items() {
            Value::Sequence(
                items.iter().map(|item| Ok(self.substituted(item)?.value)).collect::<Read<_>>()?,
            )
        } else if let Some(entries) = document.entries() {
            Value::Mapping(
                entries
                    .iter()
                    .map(|(key, value)| Ok((key.as_str().into(), self.substituted(value)?.value)))
                    .collect::<Read<_>>()?,
            )
        } else if let Some(name) = parameter(document) {
            let help = || {
                if self.parameters.is_empty() {
                    "declare it under `parameters:`".into()
                } else {
                    did_you_mean(name, self.parameters.keys())
                }
            };
            self.parameters.get(name).map(|given| given.value.clone()).ok_or_else(|| {
                bad(&document.site, format!("there is no parameter called `{name}`"), help())
            })?
        } else {
            document.value.clone()
        };
        Ok(Document { value, site: document.site.clone() })
    }
}

/// The parameter that a node stands for, if it is `$name`. A pass that is named so goes by the
/// parameter's name.
fn parameter(document: &Document) -> Option<&str> {
    document.value.as_str()?.strip_prefix('$')
}

fn is_built_in(document: &Document) -> bool {
    document.site.file().is_some_and(|path| path.starts_with(crate::BUILT_IN))
}

/// A value from the command line: YAML if it reads as that, and otherwise a string.
fn setting(text: &str) -> Value {
    Document::parse(&COMMAND_LINE.into(), text)
        .map_or_else(|_| text.into(), |document| document.value)
}

fn stem(path: &Name) -> Name {
    let is_file = path.ends_with(".yaml") || path.ends_with(".yml");
    let path = Path::new(&**path);
    (if is_file { path.file_stem() } else { path.file_name() })
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn names(drafts: &[Draft]) -> Vec<Name> {
    let own = |draft: &Draft| match &draft.body {
        DraftBody::Repeat(inner, _) => [vec![draft.name.clone()], names(inner)].concat(),
        DraftBody::Layers(_) => vec![draft.name.clone()],
    };
    drafts.iter().flat_map(own).collect()
}

fn layer(drafts: &mut [Draft], name: &str, options: &Document) {
    for draft in drafts {
        match &mut draft.body {
            DraftBody::Layers(layers) => {
                layers.extend((&*draft.name == name).then(|| options.clone()))
            }
            DraftBody::Repeat(inner, _) => layer(inner, name, options),
        }
    }
}

fn remove_named(drafts: &mut Vec<Draft>, name: &Name) {
    drafts.retain_mut(|draft| match &mut draft.body {
        DraftBody::Repeat(inner, _) if draft.name != *name => {
            remove_named(inner, name);
            !inner.is_empty()
        }
        _ => draft.name != *name,
    });
}

fn insert(drafts: &mut Vec<Draft>, name: &Name, is_after: bool, new: &mut Vec<Draft>) {
    let holds = |draft: &Draft| names(std::slice::from_ref(draft)).contains(name);
    let Some(at) =
        (if is_after { drafts.iter().rposition(holds) } else { drafts.iter().position(holds) })
    else {
        return;
    };
    match &mut drafts[at] {
        Draft { name: own, body: DraftBody::Repeat(inner, _), .. } if own != name => {
            insert(inner, name, is_after, new)
        }
        _ => {
            let at = at + usize::from(is_after);
            drafts.splice(at..at, new.drain(..));
        }
    }
}
