//! Following a pipeline's `extends`, `include`s and `edits`, to a flat list of drafts.

use std::collections::BTreeMap;

use serde_yaml::Value;
use tuck_ir::{Diagnostic, Limit, Name, Site, did_you_mean};

use super::draft::{self, Draft, DraftBody, InsertAt, pass_name};
use super::entry::Repeat;
use super::file::{Edit, PipelineFile};
use super::nodes::{bad_pipeline, engine_key, list_under};
use super::overrides::{Overrides, parse_setting};
use super::parameters::{Parameters, parameter_name};
use crate::files::{Files, Folder, is_built_in};
use crate::kind::Kind;
use crate::op::{OpDeclaration, read_ops};
use crate::yaml::{Document, ReadResult};

/// The keys of a pipeline that `--set` changes, unless it has a parameter of that name.
pub(super) const SETTABLE: [&str; 5] = ["keep", "return", "state", "rounding", "quantized_io"];
/// How often a `repeat` runs its passes at most, unless it says otherwise.
const DEFAULT_REPEATS: usize = 8;

/// What has been gathered from a pipeline's files so far.
///
/// A file is read before those that it extends or includes, and the first to set a parameter or a
/// key decides it. So the outermost file wins.
pub(super) struct Loader<'a> {
    pub(super) files: &'a dyn Files,
    pub(super) overrides: &'a Overrides,
    /// For each file but the first, the line that named it.
    pub(super) included_from: BTreeMap<Name, Site>,
    /// The files being read, outermost first.
    open: Vec<Name>,
    files_read: usize,
    pub(super) parameters: Parameters,
    /// The value of `target`, and of each key in [`SETTABLE`].
    pub(super) keys: BTreeMap<&'static str, Document>,
    /// Each `fix` mapping, outermost first. They are merged input by input.
    pub(super) fixes: Vec<Document>,
    /// Each `dim` mapping, outermost first. They are merged dimension by dimension.
    pub(super) dims: Vec<Document>,
    /// The options that `--set` gives, each with the name of its pass. They are kept for the
    /// passes within an option such as `measure`, which are read last.
    pub(super) set_options: Vec<(Name, Document)>,
    /// The files and mappings whose ops are in `ops`.
    declared: Vec<Site>,
    pub(super) ops: Vec<OpDeclaration>,
}

/// What an entry of `edits` does to the pass that it names.
enum EditAction {
    Insert(InsertAt),
    Remove,
    Override(Document),
}

/// An entry of `edits` whose keys go together.
pub(super) struct CheckedEdit {
    action: EditAction,
    pub(super) pass: Name,
    /// Where it names the pass.
    site: Site,
}

impl<'a> Loader<'a> {
    pub(super) fn new(files: &'a dyn Files, overrides: &'a Overrides) -> Self {
        Self {
            files,
            overrides,
            included_from: BTreeMap::new(),
            open: Vec::new(),
            files_read: 0,
            parameters: Parameters::default(),
            keys: BTreeMap::new(),
            fixes: Vec::new(),
            dims: Vec::new(),
            set_options: Vec::new(),
            declared: Vec::new(),
            ops: Vec::new(),
        }
    }

    /// The passes of the outermost file, which may be a pipeline or a single pass.
    pub(super) fn load_root(&mut self, path: &Name, document: &Document) -> ReadResult<Vec<Draft>> {
        self.open.push(path.clone());
        if Kind::of(document) != Kind::Pass {
            return self.load_pipeline(document);
        }
        let body = DraftBody::Layers(vec![document.clone()]);
        Ok(vec![Draft { name: pass_name(path), site: document.site.clone(), body }])
    }

    /// Opens the file that the string `named` names, and runs `read` on it.
    ///
    /// All files but the first are opened here, which bounds every recursion through them.
    pub(super) fn follow<T>(
        &mut self,
        folder: Folder,
        named: &Document,
        read: impl FnOnce(&mut Self, &Document) -> ReadResult<T>,
    ) -> ReadResult<T> {
        let here = |error: Diagnostic| {
            if error.labels.is_empty() { error.at(named.site.clone(), "named here") } else { error }
        };
        // No user's file lies beside a built-in one, so a path that such a file is given is
        // relative to its giver.
        let giver = match self.parameters.value_of(named) {
            Some(parameter) if is_built_in(&named.site) => parameter,
            _ => named,
        };
        let word: String = self.parameters.substitute(named)?.read()?;
        let path = folder.resolve(self.files, &word, giver.site.file()).map_err(here)?;

        self.files_read += 1;
        self.check_no_cycle(&path, &named.site)?;
        Limit::INCLUDE_DEPTH.check(self.open.len(), "this file").map_err(here)?;
        Limit::INCLUDES.check(self.files_read, "this file").map_err(here)?;
        if self.open.first() != Some(&path) {
            self.included_from.entry(path.clone()).or_insert_with(|| named.site.clone());
        }

        let document = self.files.document(&path).map_err(here)?;
        self.while_open(path, |loader| read(loader, &document))
    }

    /// Runs `read`, during which naming this file again is a cycle.
    pub(super) fn while_open<T>(&mut self, path: Name, read: impl FnOnce(&mut Self) -> T) -> T {
        self.open.push(path);
        let result = read(self);
        self.open.pop();
        result
    }

    fn check_no_cycle(&self, path: &Name, site: &Site) -> ReadResult<()> {
        let Some(start) = self.open.iter().position(|open| open == path) else { return Ok(()) };
        let cycle: Vec<&str> = self.open[start..].iter().chain([path]).map(|it| &**it).collect();
        let message = format!("these files include one another: {}", cycle.join(" → "));
        Err(bad_pipeline(site, message, "remove one of the includes"))
    }

    /// Gathers a pipeline's parameters, keys and ops, and gives its passes.
    fn load_pipeline(&mut self, document: &Document) -> ReadResult<Vec<Draft>> {
        let entries = document.items().unwrap_or_else(|| vec![document.clone()]);
        if entries.iter().any(|entry| entry.get("op").is_some()) {
            let help = "list it under `ops:` in a pipeline, beside `extends: default`";
            return Err(bad_pipeline(
                &document.site,
                "this is a file of ops, not a pipeline",
                help,
            ));
        }
        let file: PipelineFile = document.read()?;
        for (name, default) in file.parameters {
            let value = match self.overrides.settings.get(&*name) {
                Some(text) => parse_setting(text),
                None => Document { value: default, site: document.site.clone() },
            };
            self.parameters.values.entry(name).or_insert(value);
        }
        self.dims.extend(document.get("dim"));
        for key in ["target"].into_iter().chain(SETTABLE) {
            if let Some(value) = document.get(key) {
                self.keys.entry(key).or_insert(value);
            }
        }
        self.fixes.extend(document.get("fix"));

        // `extends:` with no value counts as absent.
        let base = document.get("extends").filter(|_| file.extends.is_some());
        let mut drafts = self.unedited_passes(document, base)?;
        self.declare_listed_ops(document)?;
        for edit in list_under(document, "edits")? {
            self.apply_edit(&mut drafts, &edit)?;
        }
        Ok(drafts)
    }

    /// The passes that a pipeline lists, or else those of the `base` that it extends.
    fn unedited_passes(
        &mut self,
        document: &Document,
        base: Option<Document>,
    ) -> ReadResult<Vec<Draft>> {
        match (base, document.get("passes")) {
            (Some(base), None) => self.follow(Folder::Pipelines, &base, Self::load_pipeline),
            (None, Some(_)) => self.drafts_under(document, "passes"),
            (Some(_), Some(_)) => Err(bad_pipeline(
                &document.site.key("passes"),
                "a pipeline can't have both `extends` and `passes`",
                "change the passes that it inherits with `edits:`",
            )),
            (None, None) => Err(bad_pipeline(
                &document.site,
                "this pipeline has no passes",
                "add `passes:`, or `extends: default`",
            )),
        }
    }

    /// Adds the ops that a pipeline or a target lists under `ops`.
    pub(super) fn declare_listed_ops(&mut self, parent: &Document) -> ReadResult<()> {
        for entry in list_under(parent, "ops")? {
            if entry.value.is_mapping() {
                self.declare_ops(&entry)?;
            } else {
                self.follow(Folder::Ops, &entry, Self::declare_ops)?;
            }
        }
        Ok(())
    }

    /// Adds ops, unless every library has them or another file has added them already.
    fn declare_ops(&mut self, ops: &Document) -> ReadResult<()> {
        if Folder::Ops.holds(&ops.site) || self.declared.contains(&ops.site) {
            return Ok(());
        }
        self.declared.push(ops.site.clone());
        for op in read_ops(ops)? {
            op.check_c_file(self.files)?;
            self.ops.push(op);
        }
        Ok(())
    }

    /// The passes that the list under `key` stands for.
    pub(super) fn drafts_under(&mut self, parent: &Document, key: &str) -> ReadResult<Vec<Draft>> {
        let mut drafts = Vec::new();
        for entry in list_under(parent, key)? {
            let PassReference { named, options } = PassReference::read(&entry)?;
            match (named.value.as_str(), options) {
                (Some("include"), Some(pipeline)) => {
                    drafts.extend(self.follow(
                        Folder::Pipelines,
                        &pipeline,
                        Self::load_pipeline,
                    )?);
                }
                (Some("repeat"), Some(group)) => drafts.push(self.repeat(&named.site, &group)?),
                // Options that name an engine are a whole pass, written in place.
                (Some(name), Some(pass)) if engine_key(&pass).is_some() => drafts.push(Draft {
                    name: name.into(),
                    site: named.site.clone(),
                    body: DraftBody::Layers(vec![pass]),
                }),
                (_, options) => drafts.push(self.named_pass(&named, options)?),
            }
        }
        Ok(drafts)
    }

    fn repeat(&mut self, site: &Site, group: &Document) -> ReadResult<Draft> {
        let repeat: Repeat = self.parameters.substitute(group)?.read()?;
        let limit = repeat.limit.unwrap_or(DEFAULT_REPEATS);
        if limit == 0 {
            let message = "a limit of 0 would run none of the passes";
            let help = "give a limit of at least 1, or remove the group";
            return Err(bad_pipeline(&group.site.field("limit"), message, help));
        }
        let body = DraftBody::Repeat { passes: self.drafts_under(group, "passes")?, limit };
        Ok(Draft { name: "repeat".into(), site: site.clone(), body })
    }

    fn named_pass(&mut self, named: &Document, options: Option<Document>) -> ReadResult<Draft> {
        let file = self.follow(Folder::Passes, named, |_, file| Ok(file.clone()))?;
        // A pass that is chosen by `$name` is called `name`, so edits find it whichever it is.
        let name = match parameter_name(named) {
            Some(parameter) => parameter.into(),
            None => file.site.file().map(|path| pass_name(path)).unwrap_or_default(),
        };
        let mut layers = vec![file];
        layers.extend(options.filter(|options| !options.value.is_null()));
        Ok(Draft { name, site: named.site.clone(), body: DraftBody::Layers(layers) })
    }

    pub(super) fn apply_edit(
        &mut self,
        drafts: &mut Vec<Draft>,
        document: &Document,
    ) -> ReadResult<()> {
        let CheckedEdit { action, pass, site } = CheckedEdit::read(document)?;
        let known = draft::names(drafts);
        if !known.contains(&pass) {
            let message = format!("the pipeline has no pass called `{pass}`");
            return Err(bad_pipeline(&site, message, did_you_mean(&pass, known)));
        }
        match action {
            EditAction::Insert(place) => {
                draft::insert(drafts, place, &pass, self.drafts_under(document, "insert")?);
            }
            EditAction::Remove => draft::remove(drafts, &pass),
            EditAction::Override(options) => draft::override_options(drafts, &pass, &options),
        }
        Ok(())
    }
}

/// An entry of a list of passes: `name`, or `name: options`.
struct PassReference {
    named: Document,
    options: Option<Document>,
}

impl PassReference {
    fn read(entry: &Document) -> ReadResult<Self> {
        match entry.entries().as_deref() {
            None if entry.value.is_string() => Ok(Self { named: entry.clone(), options: None }),
            Some([(key, options)]) => Ok(Self {
                named: Document { value: Value::String(key.clone()), site: entry.site.key(key) },
                options: Some(options.clone()),
            }),
            _ => Err(bad_pipeline(
                &entry.site,
                "expected a pass's name, or a mapping with the name as its only key",
                "indent the options under the name, as in `- pack: { align: 64 }`",
            )),
        }
    }
}

impl CheckedEdit {
    pub(super) fn read(document: &Document) -> ReadResult<Self> {
        let edit: Edit = document.read()?;
        let key_count = document.entries().unwrap_or_default().len();
        let inserts = key_count == 2 && document.get("insert").is_some();
        let checked = |action, key: &str, pass: &str| {
            Ok(Self { action, pass: pass_name(pass), site: document.site.field(key) })
        };
        match (&edit, document.get("with")) {
            (Edit { before: Some(pass), .. }, _) if inserts => {
                checked(EditAction::Insert(InsertAt::BeforeFirst), "before", pass)
            }
            (Edit { after: Some(pass), .. }, _) if inserts => {
                checked(EditAction::Insert(InsertAt::AfterLast), "after", pass)
            }
            (Edit { remove: Some(pass), .. }, _) if key_count == 1 => {
                checked(EditAction::Remove, "remove", pass)
            }
            (Edit { change: Some(pass), .. }, Some(options)) if key_count == 2 => {
                checked(EditAction::Override(options), "override", pass)
            }
            _ => Err(bad_pipeline(
                &document.site,
                "this edit has the wrong keys",
                "write `before` or `after` with `insert`, `override` with `with`, or `remove` \
                 alone",
            )),
        }
    }
}
