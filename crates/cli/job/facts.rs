//! What ranks must agree on. Each reads its own files and compiles for itself, so they compare
//! digests.

use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek};
use std::path::Path;

use tuck_ir::{Diagnostic, Node, Sizes, Variant};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;
use tuck_run::Weight;
use xxhash_rust::xxh3::Xxh3Default;

use crate::support::disk::unreadable;

/// Something that must be the same on every rank.
pub(crate) struct Fact {
    subject: String,
    pub(super) digest: u64,
    fix: &'static str,
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Fact {
    /// Something that the command line decides.
    pub(crate) fn option(subject: &str, value: impl Hash) -> Self {
        let fix = "give every rank the same options";
        Self { subject: subject.into(), digest: digest(value), fix }
    }

    pub(crate) fn sizes(sizes: &Sizes) -> Self {
        let fix = "give every rank inputs of the same shapes";
        Self { subject: "the sizes of the run".into(), digest: digest(sizes), fix }
    }

    pub(crate) fn version() -> Self {
        Self {
            subject: "the version of tuck".into(),
            digest: digest(env!("CARGO_PKG_VERSION")),
            fix: "install the same build on every machine",
        }
    }

    pub(crate) fn program(oracle: &dyn Oracle, program: &Program) -> Checked<Self> {
        let mut hasher = Xxh3Default::new();
        program.to_string().hash(&mut hasher);
        // The text only names ops, and YAML may declare them. So what each computes counts too.
        let plan = &program.plan;
        for value in plan.graph.values() {
            if plan.does_work(value) || plan[value].variant == Variant::Lazy {
                let meaning = oracle.meaning(&plan.graph, value)?;
                format!("{:?} {:?}", meaning.kernel, meaning.primitive()).hash(&mut hasher);
            }
        }
        Ok(Self {
            subject: "the program".into(),
            digest: hasher.finish(),
            fix: "give every rank the same model, pipeline, options and shapes of inputs, and the \
                  same build of tuck",
        })
    }

    /// A weight, given what each replica would get from this rank's files.
    pub(crate) fn weight(
        node: &Node,
        of_replicas: impl Iterator<Item = Checked<Weight>>,
    ) -> Checked<Self> {
        let mut hasher = Xxh3Default::new();
        let mut previous = None;
        for weight in of_replicas {
            let weight = weight?;
            // The replicas usually share one tensor, which need be read only once.
            if previous.as_ref() == Some(&weight) {
                continue;
            }
            match &weight {
                Weight::Zeros => {}
                Weight::Tensor(tensor) => hasher.update(tensor.bytes()),
                Weight::File { path, offset } => {
                    hash_file(&mut hasher, path, *offset, node.ty.bytes())
                        .map_err(|error| unreadable(path, error))?;
                }
            }
            previous = Some(weight);
        }
        Ok(Self {
            subject: format!("the weight `{}`", node.name),
            digest: hasher.finish(),
            fix: "copy the same file to every machine; to give each replica its own values, use a \
                  leading axis",
        })
    }

    /// The refusal for a rank that differs from the first.
    pub(super) fn disputed_by(&self, rank: usize) -> Diagnostic {
        Diagnostic::error("ranks", format!("ranks 0 and {rank} disagree about {}", self.subject))
            .help(self.fix)
    }
}

fn hash_file(hasher: &mut Xxh3Default, path: &Path, offset: u64, bytes: usize) -> io::Result<()> {
    let mut file = tuck_files::open(path)?;
    file.seek(io::SeekFrom::Start(offset))?;
    io::copy(&mut file.take(bytes as u64), hasher)?;
    Ok(())
}
