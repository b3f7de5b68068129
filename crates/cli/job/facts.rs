//! What ranks must agree on. Each reads its own files and compiles for itself, so they compare
//! digests.

use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek};

use tuck_ir::{Diagnostic, Node, Variant};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;
use tuck_run::Weight;
use xxhash_rust::xxh3::Xxh3Default;

use crate::disk::unreadable;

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
        Self {
            subject: subject.into(),
            digest: digest(value),
            fix: "give every rank the same options",
        }
    }

    pub(crate) fn version() -> Self {
        let digest = digest(env!("CARGO_PKG_VERSION"));
        Self {
            subject: "the version of tuck".into(),
            digest,
            fix: "install the same build on every machine",
        }
    }

    /// A program's text names ops that YAML may declare, so what each one computes is counted too.
    pub(crate) fn program(oracle: &dyn Oracle, program: &Program) -> Checked<Self> {
        let (plan, mut hasher) = (&program.plan, Xxh3Default::new());
        program.to_string().hash(&mut hasher);
        for value in plan
            .graph
            .values()
            .filter(|&value| plan.does_work(value) || plan[value].variant == Variant::Lazy)
        {
            let meaning = oracle.meaning(&plan.graph, value)?;
            format!("{:?}", (&meaning.kernel, meaning.primitive())).hash(&mut hasher);
        }
        let fix = "give every rank the same model, pipeline, options and shapes of inputs, and the same build of tuck";
        Ok(Self { subject: "the program".into(), digest: hasher.finish(), fix })
    }

    /// A weight, given what each replica would get from this rank's files.
    pub(crate) fn weight(
        node: &Node,
        of_replicas: impl Iterator<Item = Checked<Weight>>,
    ) -> Checked<Self> {
        let (mut hasher, mut previous) = (Xxh3Default::new(), None);
        for weight in of_replicas {
            let weight = weight?;
            match &weight {
                _ if previous.as_ref() == Some(&weight) => {}
                Weight::Zeros => {}
                Weight::Tensor(tensor) => hasher.update(tensor.bytes()),
                Weight::File { path, offset } => {
                    let read = tuck_files::open(path).and_then(|mut file| {
                        file.seek(io::SeekFrom::Start(*offset))?;
                        io::copy(&mut file.take(node.ty.bytes() as u64), &mut hasher)
                    });
                    read.map_err(|error| unreadable(path, error))?;
                }
            }
            previous = Some(weight);
        }
        let fix = "copy the same file to every machine; to give each replica its own values, use a leading axis";
        Ok(Self { subject: format!("the weight `{}`", node.name), digest: hasher.finish(), fix })
    }

    /// The refusal for a rank that differs from the first.
    pub(super) fn disputed_by(&self, rank: usize) -> Diagnostic {
        Diagnostic::error("ranks", format!("ranks 0 and {rank} disagree about {}", self.subject))
            .help(self.fix)
    }
}
