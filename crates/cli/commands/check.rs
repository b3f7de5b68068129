//! `tuck check`.

use std::path::{Path, PathBuf};

use clap::Args;
use tuck_config::{
    BUILT_IN, Files, Folder, Kind, OpDeclaration, Overrides, Pipeline, Rule, read_ops,
    read_pipeline,
};
use tuck_driver::{Outcome, Request};
use tuck_eval::RuleFault;
use tuck_ir::{Diagnostic, Name, Severity, Site, counted, did_you_mean};
use tuck_ops::{Checked, Declaration, Library, Oracle, Uncached};

use super::{Session, assignment};
use crate::output::deliver;

/// The built-in pipeline that has no ops or rules of its own.
const PLAIN: &str = "reference";

#[derive(Args)]
pub(crate) struct Arguments {
    /// A pipeline, a pass, a file of ops or a target, by path or built-in name, or an `.onnx` or
    /// `.tuck` model
    #[arg(required = true, value_name = "FILE|NAME")]
    files: Vec<String>,
    /// The pipeline whose ops the files may use. Passes and ops may also use those of any file of
    /// ops that is given
    #[arg(long, value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// Give a model's named dimension its size
    #[arg(long = "dim", value_name = "NAME=N", value_parser = assignment::<usize>)]
    dims: Vec<(String, usize)>,
    #[command(flatten)]
    interface: super::InterfaceOptions,
    /// Only warn of a rule that can't be tested, such as one with an opaque op
    #[arg(long)]
    allow_untested: bool,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut failed = 0;
        for word in &self.files {
            session.model = is_model(word).then(|| word.as_str().into());
            let checked =
                if is_model(word) { self.model(session, word) } else { self.yaml(session, word) };
            match checked {
                Ok(summary) => deliver(None, &format!("{word}: {summary}\n"))?,
                Err(diagnostics) => {
                    session.show(&diagnostics);
                    failed += 1;
                }
            }
        }
        match (failed, self.files.len()) {
            (0, _) => Ok(()),
            (_, 1) => Err(Vec::new()),
            (_, all) => {
                Err(Diagnostic::error("check", format!("{failed} of {all} files failed the check"))
                    .into())
            }
        }
    }

    fn context(&self) -> &str {
        self.pipeline.as_deref().unwrap_or(PLAIN)
    }

    /// `ops`, and those of each other file of ops that is given. A file's own check reports its
    /// errors.
    fn with_given_ops(&self, files: &dyn Files, mut ops: Vec<OpDeclaration>) -> Vec<OpDeclaration> {
        let paths = self.files.iter().filter_map(|word| locate(files, word).ok());
        let documents = paths
            .filter(|path| !path.starts_with(BUILT_IN))
            .filter_map(|path| files.document(&path).ok());
        for given in
            documents.filter(|it| Kind::of(it) == Kind::Ops).filter_map(|it| read_ops(&it).ok())
        {
            ops.retain(|op| given.iter().all(|other| file_of(&other.site) != file_of(&op.site)));
            ops.extend(given);
        }
        ops
    }

    fn model(&self, session: &Session, path: &str) -> Outcome<String> {
        let mut request = Request::new(path, self.context());
        request.overrides = self.interface.over(Overrides::default())?;
        request
            .bindings
            .dims
            .extend(self.dims.iter().map(|(name, size)| (name.as_str().into(), *size)));
        let compilation = session.db.compile(&request)?;
        let ir = &compilation.model()?.ir;
        let ops = ir.graph().nodes.iter().filter(|node| !node.op.is_source()).count();
        Ok(format!("a well-typed {} of {}", ir.form().keyword(), counted(ops, "op")))
    }

    fn yaml(&self, session: &Session, word: &str) -> Outcome<String> {
        let (files, unchanged) = (session.db.yaml(), Overrides::default());
        let path = locate(&files, word)?;
        let document = files.document(&path)?;
        let context = || read_pipeline(&files, self.context(), &unchanged);
        let (pipeline, ops) = match Kind::of(&document) {
            Kind::Target => {
                read_pipeline(
                    &files,
                    PLAIN,
                    &Overrides { target: Some(path.to_string()), ..unchanged },
                )?;
                return Ok("a valid target".into());
            }
            Kind::Ops => (context()?, read_ops(&document)?),
            Kind::Pass => (read_pipeline(&files, &path, &unchanged)?, Vec::new()),
            Kind::Pipeline => {
                let pipeline = read_pipeline(&files, &path, &unchanged)?;
                let ops = pipeline.ops.clone();
                (pipeline, ops)
            }
        };
        let included = |error| pipeline.with_includes(error);
        let library = if Kind::of(&document) == Kind::Pipeline {
            library(session, Vec::new(), &ops)
        } else {
            // The files given need not belong together, and this one is not to blame if their ops
            // clash.
            let borrowed = context()?.ops;
            library(session, self.with_given_ops(&files, borrowed.clone()), &ops)
                .or_else(|_| library(session, borrowed, &ops))
        };
        let library = library.map_err(included)?;
        let has_passes = Kind::of(&document) != Kind::Ops;
        let rules = if has_passes { own_rules(&pipeline) } else { Vec::new() };

        let (oracle, mut errors, mut instances, mut untested) =
            (Uncached(&library), Vec::new(), 0, 0);
        for op in &ops {
            let gradient = || tuck_eval::test_gradient(&oracle, op);
            match tuck_eval::test_op(&oracle, op)
                .and_then(|warning| warning.map_or_else(gradient, |it| Ok(Some(it))))
            {
                Ok(warning) => session.show(warning.map(included).as_slice()),
                Err(error) => errors.push(error),
            }
        }
        let on_target = library.clone().with_replicas(pipeline.target.replicas);
        for rule in &rules {
            let tested = tuck_rewrite::check_rule(&library, rule)
                .map_err(RuleFault::Wrong)
                .and_then(|()| tuck_eval::test_rule(&Uncached(&on_target), rule));
            match tested {
                Ok(count) => instances += count,
                Err(RuleFault::Untested(error)) if self.allow_untested => {
                    session.show(&[included(Diagnostic { severity: Severity::Warning, ..error })]);
                    untested += 1;
                }
                Err(fault) => errors.push(fault.into()),
            }
        }
        for (pass, _) in pipeline.passes.iter().filter(|_| has_passes) {
            for pass in pass.with_nested() {
                if let tuck_config::Engine::Inplace { priorities, .. } = &pass.engine {
                    errors.extend(tuck_rewrite::check_priorities(&library, priorities).err());
                }
            }
        }
        if !errors.is_empty() {
            return Err(errors.into_iter().map(included).collect());
        }
        let mut summary = vec![match Kind::of(&document) {
            Kind::Ops => "valid".to_string(),
            Kind::Pass => "a valid pass".into(),
            _ => "a valid pipeline".into(),
        }];
        summary.extend((!ops.is_empty()).then(|| format!("{} checked", counted(ops.len(), "op"))));
        let held = rules.len() - untested;
        summary.extend((held > 0).then(|| {
            format!("{} held on {}", counted(held, "rule"), counted(instances, "instance"))
        }));
        summary.extend((untested > 0).then(|| format!("{} untested", counted(untested, "rule"))));
        Ok(summary.join("; "))
    }
}

fn is_model(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("onnx") || it.eq_ignore_ascii_case("tuck"))
}

/// The path of the built-in file of this name, or else of the user's own.
fn locate(files: &dyn Files, word: &str) -> Checked<Name> {
    let folders = [Folder::Pipelines, Folder::Passes, Folder::Ops, Folder::Targets];
    let names = |folder: &Folder| folder.names(files);
    let folder = folders.iter().find(|folder| names(folder).iter().any(|name| name == word));
    if folder.is_none() && Path::new(word).is_dir() {
        return Err(Diagnostic::error("check", format!("`{word}` is a folder, and `tuck check` takes files"))
            .help("name YAML files or models, as in `tuck check pipelines/main.yaml`; `tuck test` takes a project"));
    }
    folder.unwrap_or(&Folder::Pipelines).resolve(files, word, None).map_err(|_| {
        let near = did_you_mean(word, folders.iter().flat_map(names));
        Diagnostic::error(
            "unknown-name",
            format!("`{word}` is no YAML file, model or built-in name"),
        )
        .help(format!(
            "a file's name ends in `.yaml`, `.tuck` or `.onnx`; for a built-in one, {near}"
        ))
    })
}

/// The built-in ops and those `borrowed` from a pipeline, with `own` in place of any that come from
/// the same files.
fn library(
    session: &Session,
    borrowed: Vec<OpDeclaration>,
    own: &[OpDeclaration],
) -> Checked<Library> {
    let (_, plain) = session.db.pipeline(PLAIN, &Overrides::default())?;
    let built_in = plain.library().iter().filter_map(Declaration::yaml).cloned();
    let own_files: Vec<_> = own.iter().map(|op| file_of(&op.site)).collect();
    let others = built_in.chain(borrowed).filter(|op| !own_files.contains(&file_of(&op.site)));
    Library::new(others.chain(own.iter().cloned()))
}

/// One file may be named by two paths, as when a pipeline in another folder lists it.
fn file_of(site: &Site) -> Option<PathBuf> {
    site.file().map(|path| Path::new(&**path).canonicalize().unwrap_or_else(|_| (**path).into()))
}

/// Each rule of a pipeline once. The built-in rules count only where the pipeline itself is built
/// in.
fn own_rules(pipeline: &Pipeline) -> Vec<&Rule> {
    let is_own = |rule: &&Rule| !rule.is_built_in() || pipeline.file.starts_with(BUILT_IN);
    pipeline.rules().into_iter().filter(is_own).collect()
}
