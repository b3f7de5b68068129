//! `tuck compile --emit c`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tuck_c::{Prefix, WeightsForm};
use tuck_driver::{Compilation, Outcome, Request};
use tuck_ir::{Diagnostic, Node, Size, listed};
use tuck_run::Resolved;

use super::Session;
use crate::output::tell;
use crate::replicas::ReplicaAxis;
use crate::saved::Saved;
use crate::staged::Staged;
use crate::weights;

#[derive(Args)]
#[command(next_help_heading = "With `--emit c`")]
pub(crate) struct Options {
    /// What the files and the symbols begin with [default: model]
    #[arg(long)]
    name: Option<Prefix>,
    /// A folder with `NAME.npy` for each weight of a `.tuck` program, or for those to take in place
    /// of an ONNX model's
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// Also write the weights as a `const` array, for flash
    #[arg(long)]
    const_weights: bool,
}

impl Options {
    pub(super) fn are_given(&self) -> bool {
        self.name.is_some() || self.weights.is_some() || self.const_weights
    }

    /// The folder that `--weights` names.
    pub(super) fn weights(&self) -> Option<&Path> {
        self.weights.as_deref()
    }

    /// Writes all the files into `folder`, or none.
    pub(super) fn emit(
        &self,
        session: &Session,
        request: &Request,
        compilation: &Compilation<'_>,
        folder: &Path,
    ) -> Outcome<()> {
        let (program, oracle, prefix) = (
            session.program(compilation)?,
            compilation.oracle(),
            self.name.clone().unwrap_or_default(),
        );
        let emitted = tuck_c::emit(
            oracle,
            &program,
            &compilation.model()?.quantized,
            &prefix,
            if self.const_weights { WeightsForm::ConstArray } else { WeightsForm::File },
        )?;
        let (model, path, axis) = (
            compilation.model()?,
            Path::new(&*request.model),
            ReplicaAxis::of(&session.db, request)?,
        );
        let source = compilation.source()?;
        let saved = Saved::open(self.weights.as_deref(), model, source.graph())?;
        session.show(&saved.strays);
        let stored = weights::Stored::of(model, path);
        let weight = |replica: usize, node: &Node| {
            stored.find(node, |node| saved.weight(axis, node, replica))?.or_else(|node| {
                let message = format!("the weight `{}` has no values", node.name);
                Err(Diagnostic::error("missing-input", message)
                    .at_value(&node.name, "this weight")
                    .help("name a folder that holds its `.npy` file, with `--weights DIR`"))
            })
        };

        let (mut staged, mut names) = (Staged::default(), Vec::new());
        let mut add = |name: String, write: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            staged.add(&folder.join(&name), write).map(|()| names.push(name))
        };
        add(format!("{prefix}.h"), &|file| file.write_all(emitted.header.as_bytes()))?;
        add(format!("{prefix}.c"), &|file| file.write_all(emitted.source.as_bytes()))?;
        for replica in 0..axis.count() {
            let owners = emitted.weights.starts.keys().chain(emitted.remote.starts.keys()).copied();
            let resolved = Resolved::new(oracle, &program, owners, replica, &mut |node| {
                weight(replica, node)
            })?;
            let (bytes, own) = (
                |owner| resolved.bytes(owner),
                if axis.count() > 1 { format!("{prefix}.{replica}") } else { prefix.to_string() },
            );
            add(format!("{own}.weights"), &|file| emitted.weights.write(file, bytes))?;
            if emitted.has_remote_memory {
                add(format!("{own}.remote"), &|file| emitted.remote.write(file, bytes))?;
            }
            if self.const_weights {
                add(format!("{own}.weights.c"), &|file| {
                    emitted.weights.write_array(file, &prefix, bytes)
                })?;
            }
        }
        staged.commit()?;
        let [arena, weights] = [program.arena_bytes(), emitted.weights.bytes].map(Size);
        tell(format_args!(
            "wrote {} to {}; the arena is {arena}, and the weights are {weights}\n",
            listed(names),
            folder.display()
        ));
        Ok(())
    }
}
