//! `tuck check`.

use std::path::Path;

use clap::Args;
use tuck_config::{BUILT_IN, Files, Folder, Kind, OpDeclaration, Overrides, Pipeline, Rule, read_ops, read_pipeline};
use tuck_driver::{Outcome, Request};
use tuck_ir::{Diagnostic, Name, Site, counted, did_you_mean};
use tuck_ops::{Checked, Declaration, Library, Oracle, Uncached};

use super::{Session, assignment};
use crate::disk::deliver;

/// The built-in pipeline that has no ops or rules of its own.
const PLAIN: &str = "reference";

#[derive(Args)]
pub(crate) struct Arguments {
    /// A pipeline, a pass, a file of ops or a target, by path or built-in name, or an `.onnx` or `.tuck` model
    #[arg(required = true, value_name = "FILE|NAME")]
    files: Vec<String>,
    /// The pipeline whose ops the files may use
    #[arg(long, value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// Give a model's named dimension its size
    #[arg(long = "dim", value_name = "NAME=N", value_parser = assignment::<usize>)]
    dims: Vec<(String, usize)>,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut failed = 0;
        for word in &self.files {
            session.model = is_model(word).then(|| word.as_str().into());
            let checked = if is_model(word) { self.model(session, word) } else { self.yaml(session, word) };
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
            (_, all) => Err(Diagnostic::error("check", format!("{failed} of {all} files failed the check")).into()),
        }
    }

    fn context(&self) -> &str {
        self.pipeline.as_deref().unwrap_or(PLAIN)
    }

    fn model(&self, session: &Session, path: &str) -> Outcome<String> {
        let mut request = Request::new(path, self.context());
        request.bindings.dims.extend(self.dims.iter().map(|(name, size)| (name.as_str().into(), *size)));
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
                read_pipeline(&files, PLAIN, &Overrides { target: Some(path.to_string()), ..unchanged })?;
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
        let borrowed = if Kind::of(&document) == Kind::Pipeline { Vec::new() } else { context()?.ops };
        let included = |error| pipeline.with_includes(error);
        let library = library(session, borrowed, &ops).map_err(included)?;
        let has_passes = Kind::of(&document) != Kind::Ops;
        let rules = if has_passes { own_rules(&pipeline) } else { Vec::new() };

        let (oracle, mut errors, mut instances) = (Uncached(&library), Vec::new(), 0);
        for op in &ops {
            match tuck_eval::test_op(&oracle, op) {
                Ok(warning) => session.show(warning.map(included).as_slice()),
                Err(error) => errors.push(error),
            }
        }
        for rule in &rules {
            match tuck_rewrite::check_rule(&library, rule).and_then(|()| tuck_eval::test_rule(&oracle, rule)) {
                Ok(count) => instances += count,
                Err(error) => errors.push(error),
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
        let tested = format!("{} held on {}", counted(rules.len(), "rule"), counted(instances, "instance"));
        summary.extend((!rules.is_empty()).then_some(tested));
        Ok(summary.join("; "))
    }
}

fn is_model(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|it| it.eq_ignore_ascii_case("onnx") || it.eq_ignore_ascii_case("tuck"))
}

/// The path of the built-in file of this name, or else of the user's own.
fn locate(files: &dyn Files, word: &str) -> Checked<Name> {
    let folders = [Folder::Pipelines, Folder::Passes, Folder::Ops, Folder::Targets];
    let names = |folder: &Folder| folder.names(files);
    let folder = folders.iter().find(|folder| names(folder).iter().any(|name| name == word));
    folder.unwrap_or(&Folder::Pipelines).resolve(files, word, None).map_err(|_| {
        let near = did_you_mean(word, folders.iter().flat_map(names));
        Diagnostic::error("unknown-name", format!("`{word}` is no YAML file, model or built-in name"))
            .help(format!("a file's name ends in `.yaml`, `.tuck` or `.onnx`; for a built-in one, {near}"))
    })
}

/// The built-in ops and those `borrowed` from a pipeline, with `own` in place of any that come from the same files.
fn library(session: &Session, borrowed: Vec<OpDeclaration>, own: &[OpDeclaration]) -> Checked<Library> {
    let (_, plain) = session.db.pipeline(PLAIN, &Overrides::default())?;
    let built_in = plain.library().iter().filter_map(Declaration::yaml).cloned();
    // One file may be named by two paths, as when a pipeline in another folder lists it.
    let file =
        |site: &Site| site.file().map(|path| Path::new(&**path).canonicalize().unwrap_or_else(|_| (**path).into()));
    let own_files: Vec<_> = own.iter().map(|op| file(&op.site)).collect();
    let others = built_in.chain(borrowed).filter(|op| !own_files.contains(&file(&op.site)));
    Library::new(others.chain(own.iter().cloned()))
}

/// Each rule of a pipeline once. The built-in rules count only where the pipeline itself is built in.
fn own_rules(pipeline: &Pipeline) -> Vec<&Rule> {
    let is_own = |path: &Name| !path.starts_with(BUILT_IN) || pipeline.file.starts_with(BUILT_IN);
    let mut rules: Vec<&Rule> = Vec::new();
    for rule in pipeline.passes.iter().flat_map(|(pass, _)| pass.with_nested()).flat_map(|pass| pass.rules()) {
        if rule.site.file().is_some_and(is_own) && rules.iter().all(|earlier| earlier.site != rule.site) {
            rules.push(rule);
        }
    }
    rules
}
