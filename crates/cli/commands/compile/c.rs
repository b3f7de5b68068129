//! `tuck compile --emit c`, and `--emit weights`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tuck_c::{EmitOptions, SymbolPrefix, WeightsForm, write_weights_array};
use tuck_driver::{Compilation, Model, Outcome, Request};
use tuck_ir::{Diagnostic, Node, Severity, Size, listed};
use tuck_ops::Checked;
use tuck_program::{Image, Images, Program};
use tuck_run::Resolved;

use super::depfile;
use crate::cli::output::tell;
use crate::cli::saved::{SavedWeights, bind_weights};
use crate::cli::session::Session;
use crate::cli::staged::Staged;
use crate::support::replicas::ReplicaAxis;

#[derive(Args)]
#[command(next_help_heading = "With `--emit c` or `--emit weights`")]
pub(crate) struct COptions {
    /// What the files and the symbols begin with [default: model]
    #[arg(long)]
    name: Option<SymbolPrefix>,
    /// A folder with `NAME.npy` for each weight of a `.tuck` program, or for those to take in place
    /// of an ONNX model's
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// Also write the weights as a `const` array, for flash
    #[arg(long)]
    const_weights: bool,
    /// Call the hook `model_after_step` after each step, for a profiler or a watchdog
    #[arg(long)]
    step_hook: bool,
    /// Also write a rule for Make, Ninja or CMake, which lists every file that the C depends on
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
}

impl COptions {
    pub(super) fn are_given(&self) -> bool {
        let has_path = self.weights.is_some() || self.depfile.is_some();
        self.name.is_some() || has_path || self.const_weights || self.step_hook
    }

    /// Compiles, and writes all the files into `folder`, or none.
    pub(super) fn emit(
        &self,
        session: &Session,
        mut request: Request,
        folder: &Path,
    ) -> Outcome<()> {
        bind_weights(&mut request, self.weights.as_deref())?;
        let compilation = session.db.compile(&request)?;
        let program = session.program(&compilation)?;
        let model = compilation.model()?;
        let oracle = compilation.oracle();
        let prefix = self.name.clone().unwrap_or_default();
        let form = if self.const_weights { WeightsForm::ConstArray } else { WeightsForm::File };
        let options = EmitOptions {
            prefix: prefix.clone(),
            weights_form: form,
            stack: compilation.pipeline().target.stack.map(|size| size.bytes()),
            has_vectors: compilation.pipeline().target.vectors,
            has_step_hook: self.step_hook,
            ..EmitOptions::default()
        };
        let emitted =
            tuck_c::emit(oracle, &session.db.yaml(), &program, &model.quantized, &options)?;

        let mut files = EmittedFiles { folder, staged: Staged::default(), names: Vec::new() };
        files.add(format!("{prefix}.h"), |file| file.write_all(emitted.header.as_bytes()))?;
        files.add(format!("{prefix}.c"), |file| file.write_all(emitted.source.as_bytes()))?;
        let remote = emitted.has_remote_memory.then_some(&emitted.remote);
        let asks_for_weights = self.weights.is_some() || self.const_weights;
        match weight_without_values(model, &program).filter(|_| !asks_for_weights) {
            Some(weight) => {
                let replicas = ReplicaAxis::of(&session.db, &request)?.count();
                files.remove_images(&prefix, replicas)?;
                session.show(&[only_code_is_written(weight)]);
            }
            None => self.add_images(session, &compilation, &emitted.weights, remote, &mut files)?,
        }
        self.add_depfile(&mut files)?;
        files.staged.commit()?;

        tell(format!(
            "wrote {} to {}; the arena is {}, and the weights are {}\n",
            listed(files.names),
            folder.display(),
            Size(program.arena_bytes()),
            Size(emitted.weights.bytes)
        ));
        Ok(())
    }

    /// Compiles, and writes just the images into `folder`.
    pub(super) fn emit_weights(
        &self,
        session: &Session,
        mut request: Request,
        folder: &Path,
    ) -> Outcome<()> {
        if self.const_weights {
            let error = Diagnostic::error("emit-c", "the `const` array needs the header of the C");
            return Err(error.help("use `--emit c`, or leave `--const-weights` out").into());
        }
        if self.step_hook {
            let error = Diagnostic::error("emit-c", "only the C can call a hook");
            return Err(error.help("use `--emit c`, or leave `--step-hook` out").into());
        }
        bind_weights(&mut request, self.weights.as_deref())?;
        let compilation = session.db.compile(&request)?;
        let program = session.program(&compilation)?;
        let images = Images::of(compilation.oracle(), &program.plan)?;

        let mut files = EmittedFiles { folder, staged: Staged::default(), names: Vec::new() };
        let remote = Some(&images.remote).filter(|image| !image.starts.is_empty());
        self.add_images(session, &compilation, &images.weights, remote, &mut files)?;
        self.add_depfile(&mut files)?;
        files.staged.commit()?;
        tell(format!("wrote {} to {}\n", listed(files.names), folder.display()));
        Ok(())
    }

    /// Adds the rule by which the first of the files depends on all that has been read.
    fn add_depfile(&self, files: &mut EmittedFiles<'_>) -> Checked<()> {
        let (Some(path), Some(first)) = (&self.depfile, files.names.first()) else { return Ok(()) };
        let rule = depfile::rule(&files.folder.join(first), &tuck_files::ledger::paths())?;
        files.staged.add_text(path, &rule)
    }

    /// Adds the image of the weights, and that of remote memory if there is one.
    fn add_images(
        &self,
        session: &Session,
        compilation: &Compilation<'_>,
        local: &Image,
        remote: Option<&Image>,
        files: &mut EmittedFiles<'_>,
    ) -> Outcome<()> {
        let request = compilation.request();
        let program = compilation.program()?;
        let model = compilation.model()?;
        let prefix = self.name.clone().unwrap_or_default();
        let axis = ReplicaAxis::of(&session.db, request)?;
        let source = compilation.source()?;
        let weights =
            SavedWeights::open(self.weights.as_deref(), request, model, source.graph(), axis)?;
        session.show(&weights.warnings);

        // The replicas share their code, but each has weights of its own.
        for replica in 0..axis.count() {
            let images = std::iter::once(local).chain(remote);
            let owners = images.flat_map(|image| image.starts.keys()).copied();
            let mut weight =
                |node: &Node| weights.find(node, replica)?.or_else(|node| Err(no_values(node)));
            let resolved =
                Resolved::new(compilation.oracle(), &program, owners, replica, &mut weight)?;
            let bytes = |owner| resolved.bytes(owner);

            let stem = image_stem(&prefix, replica, axis.count());
            files.add(format!("{stem}.weights"), |file| local.write(file, bytes))?;
            if let Some(remote) = remote {
                files.add(format!("{stem}.remote"), |file| remote.write(file, bytes))?;
            }
            if self.const_weights {
                files.add(format!("{stem}.weights.c"), |file| {
                    write_weights_array(local, file, &prefix, bytes)
                })?;
            }
        }
        Ok(())
    }
}

/// The files that have been staged in the folder, and their names.
struct EmittedFiles<'a> {
    folder: &'a Path,
    staged: Staged,
    names: Vec<String>,
}

impl EmittedFiles<'_> {
    /// Removes the images of an earlier compile, which would not suit the new code.
    fn remove_images(&mut self, prefix: &SymbolPrefix, replicas: usize) -> Checked<()> {
        for replica in 0..replicas {
            let stem = image_stem(prefix, replica, replicas);
            for extension in ["weights", "remote"] {
                let path = self.folder.join(format!("{stem}.{extension}"));
                if path.is_file() {
                    self.staged.remove(&path)?;
                }
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: String,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Checked<()> {
        self.staged.add(&self.folder.join(&name), write)?;
        self.names.push(name);
        Ok(())
    }
}

/// What the names of one replica's images start with.
fn image_stem(prefix: &SymbolPrefix, replica: usize, replicas: usize) -> String {
    if replicas > 1 { format!("{prefix}.{replica}") } else { prefix.to_string() }
}

/// The first weight that a program reads, if its model is text and so holds no values for it.
fn weight_without_values<'a>(model: &Model, program: &'a Program) -> Option<&'a Node> {
    if model.weights.is_some() {
        return None;
    }
    let declared: BTreeSet<_> = model.ir.graph().weights().map(|(_, it)| &it.name).collect();
    let graph = &program.plan.graph;
    let users = graph.users();
    let mut read = graph.weights().filter(|&(value, _)| !users[value].is_empty());
    read.find(|(_, weight)| declared.contains(&weight.name)).map(|(_, weight)| weight)
}

fn only_code_is_written(weight: &Node) -> Diagnostic {
    let error = no_values(weight);
    let message = format!("{}, so only the code is written", error.message);
    Diagnostic { message, severity: Severity::Warning, ..error }
}

fn no_values(weight: &Node) -> Diagnostic {
    Diagnostic::error("missing-input", format!("the weight `{}` has no values", weight.name))
        .at_value(&weight.name, "this weight")
        .help("name a folder that holds its `.npy` file, with `--weights DIR`")
}
