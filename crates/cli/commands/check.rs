//! `tuck check`.
//!
//! A model is only read and typed. A YAML file is read, and then its ops and rules are tested on
//! seeded instances, with the reference evaluator.

use std::path::{Path, PathBuf};

use clap::Args;
use tuck_config::{
    BUILT_IN, Engine, Files, Folder, Kind, OpDeclaration, Overrides, Pipeline, Rule, read_ops,
    read_pipeline,
};
use tuck_driver::{Outcome, Request};
use tuck_eval::RuleFault;
use tuck_ir::{Diagnostic, DimSize, Name, Severity, Site, counted, did_you_mean};
use tuck_ops::{Cached, Checked, Declaration, Library, Oracle, Uncached};

use crate::cli::catalogue::{PLAIN_PIPELINE, all_passes};
use crate::cli::options::{Assignment, InterfaceOptions};
use crate::cli::output::deliver;
use crate::cli::session::Session;

/// The folders of built-in files, in the order in which a name is looked for.
const FOLDERS: [Folder; 4] = [Folder::Pipelines, Folder::Passes, Folder::Ops, Folder::Targets];

#[derive(Args)]
pub(crate) struct Arguments {
    /// A pipeline, a pass, a file of ops or a target, by path or built-in name, or an `.onnx`,
    /// `.tflite` or `.tuck` model
    #[arg(required = true, value_name = "FILE|NAME")]
    files: Vec<String>,
    /// The pipeline whose ops the files may use. Passes and ops may also use those of any file of
    /// ops that is given
    #[arg(long, value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// Give a model's named dimension its size, or a range such as `1..128`
    #[arg(long = "dim", value_name = "NAME=N|LOW..HIGH")]
    dims: Vec<Assignment<DimSize>>,
    #[command(flatten)]
    interface: InterfaceOptions,
    /// Only warn of a rule that can't be tested, such as one with an opaque op
    #[arg(long)]
    allow_untested: bool,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut failed = 0;
        for file in &self.files {
            let summary = if tuck_driver::is_model(file) {
                self.check_model(session, file)
            } else {
                session.model = None;
                self.check_yaml(session, file)
            };
            match summary {
                Ok(summary) => deliver(&format!("{file}: {summary}\n"))?,
                Err(diagnostics) => {
                    session.show(&diagnostics);
                    failed += 1;
                }
            }
        }
        if failed == 0 {
            return Ok(());
        }
        // The faults have been shown, and for a single file a count would add nothing.
        let total = self.files.len();
        if total == 1 {
            return Err(Vec::new());
        }
        Err(Diagnostic::error("check", format!("{failed} of {total} files failed the check"))
            .into())
    }

    /// The pipeline whose ops the files may use.
    fn context(&self) -> &str {
        self.pipeline.as_deref().unwrap_or(PLAIN_PIPELINE)
    }

    fn check_model(&self, session: &mut Session, path: &str) -> Outcome<String> {
        let mut request = Request::new(path, self.context());
        request.overrides = self.interface.added_to(Overrides::default())?;
        for dim in &self.dims {
            request.bindings.dims.insert(dim.name.as_str().into(), dim.value.clone());
        }
        let named = session.follow_to_model(&mut request)?;
        let compilation = session.db.compile(&request)?;
        if let Some(model) = named {
            model.check(&compilation)?;
        }
        let ir = &compilation.model()?.ir;
        let ops = ir.graph().nodes.iter().filter(|node| !node.op.is_source()).count();
        Ok(format!("a well-typed {} of {}", ir.form().keyword(), counted(ops, "op")))
    }

    fn check_yaml(&self, session: &Session, name: &str) -> Outcome<String> {
        let files = &session.db.yaml();
        let read = |name: &str| read_pipeline(files, name, &Overrides::default());
        let path = locate(files, name)?;
        let document = files.document(&path)?;
        match Kind::of_file(files, &document) {
            Kind::Target => {
                let overrides =
                    Overrides { target: Some(path.to_string()), ..Overrides::default() };
                let context = read_pipeline(files, self.context(), &overrides)?;
                // Whose rules are tested goes by the file, and the built-in ones are not a user's.
                let pipeline = Pipeline { file: path, ..context };
                let library = build_library(session, Vec::new(), &pipeline.ops);
                let mut tests = YamlTests::new(session, &pipeline, library)?;
                tests.test_ops(&pipeline.ops);
                tests.test_passes(self);
                tests.finish("a valid target")
            }
            Kind::Ops => {
                let context = read(self.context())?;
                let ops = read_ops(&document)?;
                ops.iter().try_for_each(|op| op.check_c_file(files))?;
                let library = self.library_in_context(session, &context, &ops);
                let mut tests = YamlTests::new(session, &context, library)?;
                tests.test_ops(&ops);
                tests.finish("valid")
            }
            Kind::Pass => {
                let pass = read(&path)?;
                let library = read(self.context())
                    .and_then(|context| self.library_in_context(session, &context, &[]));
                let mut tests = YamlTests::new(session, &pass, library)?;
                tests.test_passes(self);
                tests.finish("a valid pass")
            }
            Kind::Pipeline => {
                let pipeline = read(&path)?;
                let library = build_library(session, Vec::new(), &pipeline.ops);
                let mut tests = YamlTests::new(session, &pipeline, library)?;
                tests.test_ops(&pipeline.ops);
                tests.test_passes(self);
                tests.finish("a valid pipeline")
            }
        }
    }

    /// The library for a file that is no whole pipeline: its `own` ops, those of the `context`, and
    /// those of each file of ops on the command line.
    fn library_in_context(
        &self,
        session: &Session,
        context: &Pipeline,
        own: &[OpDeclaration],
    ) -> Checked<Library> {
        let files = &session.db.yaml();
        let mut borrowed = context.ops.clone();
        for given in self.files.iter().filter_map(|name| read_users_ops(files, name)) {
            remove_ops_of_same_files(&mut borrowed, &given);
            borrowed.extend(given);
        }
        // The files given need not belong together, and this one is not to blame if their ops
        // clash.
        build_library(session, borrowed, own)
            .or_else(|_| build_library(session, context.ops.clone(), own))
    }
}

/// The tests of one YAML file, and what they have found.
struct YamlTests<'a> {
    session: &'a Session,
    pipeline: &'a Pipeline,
    library: Library,
    errors: Vec<Diagnostic>,
    ops_checked: usize,
    rules_held: usize,
    rules_untested: usize,
    /// How many instances the rules have held on, in all.
    instances: usize,
}

impl<'a> YamlTests<'a> {
    fn new(
        session: &'a Session,
        pipeline: &'a Pipeline,
        library: Checked<Library>,
    ) -> Checked<Self> {
        Ok(Self {
            session,
            pipeline,
            library: library.map_err(|error| pipeline.with_includes(error))?,
            errors: Vec::new(),
            ops_checked: 0,
            rules_held: 0,
            rules_untested: 0,
            instances: 0,
        })
    }

    fn test_ops(&mut self, ops: &[OpDeclaration]) {
        for op in ops {
            self.ops_checked += 1;
            match test_op(&Cached::new(&self.library), op) {
                Ok(None) => {}
                Ok(Some(warning)) => self.warn(warning),
                Err(error) => self.errors.push(error),
            }
        }
    }

    /// Tests the pipeline's rules, and checks that its priorities name ops that exist.
    fn test_passes(&mut self, arguments: &Arguments) {
        let on_target = self.library.clone().with_replicas(self.pipeline.target.replicas);
        for rule in own_rules(self.pipeline) {
            if let Err(error) = tuck_rewrite::check_rule(&self.library, rule) {
                self.errors.push(error);
                continue;
            }
            match tuck_eval::test_rule(&Uncached(&on_target), rule) {
                Ok(instances) => {
                    self.rules_held += 1;
                    self.instances += instances;
                }
                Err(RuleFault::Untested(error)) if arguments.allow_untested => {
                    self.rules_untested += 1;
                    self.warn(Diagnostic { severity: Severity::Warning, ..error });
                }
                Err(fault) => self.errors.push(fault.into()),
            }
        }
        for pass in all_passes(self.pipeline) {
            if let Engine::Inplace { priorities, .. } = &pass.engine
                && let Err(error) = tuck_rewrite::check_priorities(&self.library, priorities)
            {
                self.errors.push(error);
            }
        }
    }

    fn warn(&self, warning: Diagnostic) {
        self.session.show(&[self.pipeline.with_includes(warning)]);
    }

    /// The errors, or if there are none, `verdict` and a count of what was tested.
    fn finish(self, verdict: &str) -> Outcome<String> {
        if !self.errors.is_empty() {
            return Err(self
                .errors
                .into_iter()
                .map(|it| self.pipeline.with_includes(it))
                .collect());
        }
        let mut summary = verdict.to_string();
        if self.ops_checked > 0 {
            summary += &format!("; {} checked", counted(self.ops_checked, "op"));
        }
        if self.rules_held > 0 {
            let rules = counted(self.rules_held, "rule");
            summary += &format!("; {rules} held on {}", counted(self.instances, "instance"));
        }
        if self.rules_untested > 0 {
            summary += &format!("; {} untested", counted(self.rules_untested, "rule"));
        }
        Ok(summary)
    }
}

/// Tests an op, and then its gradient. It gives a warning if either can't be tested.
fn test_op(oracle: &dyn Oracle, op: &OpDeclaration) -> Checked<Option<Diagnostic>> {
    match tuck_eval::test_op(oracle, op)? {
        Some(warning) => Ok(Some(warning)),
        None => tuck_eval::test_gradient(oracle, op),
    }
}

/// The path of the built-in file of this name, or else of the user's own.
fn locate(files: &dyn Files, name: &str) -> Checked<Name> {
    let built_in = FOLDERS.iter().find(|folder| folder.names(files).iter().any(|it| it == name));
    if built_in.is_none() && Path::new(name).is_dir() {
        let message = format!("`{name}` is a folder, and `tuck check` takes files");
        return Err(Diagnostic::error("check", message).help(
            "name YAML files or models, as in `tuck check pipelines/main.yaml`; `tuck test` takes \
             a project",
        ));
    }
    // Every folder resolves a path in the same way.
    let folder = built_in.unwrap_or(&Folder::Pipelines);
    folder.resolve(files, name, None).map_err(|_| {
        let nearest = did_you_mean(name, FOLDERS.iter().flat_map(|folder| folder.names(files)));
        let message = format!("`{name}` is no YAML file, model or built-in name");
        Diagnostic::error("unknown-name", message).help(format!(
            "a file's name ends in `.yaml`, `.tuck`, `.onnx` or `.tflite`; for a built-in one, \
             {nearest}"
        ))
    })
}

/// The ops of a file, if it is a user's file of ops. If it has errors, its own check reports them.
fn read_users_ops(files: &dyn Files, name: &str) -> Option<Vec<OpDeclaration>> {
    let path = locate(files, name).ok().filter(|path| !path.starts_with(BUILT_IN))?;
    let document = files.document(&path).ok().filter(|it| Kind::of(it) == Kind::Ops)?;
    read_ops(&document).ok()
}

/// The built-in ops and the `borrowed` ones, with `own` in place of any from the same files.
fn build_library(
    session: &Session,
    borrowed: Vec<OpDeclaration>,
    own: &[OpDeclaration],
) -> Checked<Library> {
    let (_, plain) = session.db.pipeline(PLAIN_PIPELINE, &Overrides::default())?;
    let mut ops: Vec<_> = plain.library().iter().filter_map(Declaration::yaml).cloned().collect();
    ops.extend(borrowed);
    remove_ops_of_same_files(&mut ops, own);
    ops.extend_from_slice(own);
    Library::new(ops)
}

fn remove_ops_of_same_files(ops: &mut Vec<OpDeclaration>, others: &[OpDeclaration]) {
    let files: Vec<_> = others.iter().map(|op| real_file(&op.site)).collect();
    ops.retain(|op| !files.contains(&real_file(&op.site)));
}

/// One file may be named by two paths, as when a pipeline in another folder lists it.
fn real_file(site: &Site) -> Option<PathBuf> {
    let path = Path::new(&**site.file()?);
    Some(path.canonicalize().unwrap_or_else(|_| path.into()))
}

/// Each rule of a pipeline once. The built-in rules count only where the pipeline itself is built
/// in.
fn own_rules(pipeline: &Pipeline) -> Vec<&Rule> {
    let is_own = |rule: &&Rule| !rule.is_built_in() || pipeline.file.starts_with(BUILT_IN);
    pipeline.rules().into_iter().filter(is_own).collect()
}
