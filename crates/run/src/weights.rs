//! Finding the weights' bytes. Files are mapped, or for a remote weight only opened, and never
//! copied.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tuck_files::{Mapping, Source};
use tuck_ir::{Diagnostic, Node, Tensor};
use tuck_ops::Checked;

use crate::memory::{StaticBuffer, allocate_weight};
use crate::remote::RemoteFile;

/// Where the values of a weight are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weight {
    /// Dense little-endian elements in a file. If that changes, runs are refused.
    File {
        /// The file.
        path: PathBuf,
        /// The position of the first byte, which need not be aligned.
        offset: u64,
    },
    /// A tensor in memory.
    Tensor(Tensor),
    /// All zeros, as an optimiser's state is before the first step.
    Zeros,
}

/// A weight whose tensor has the right type, or whose file is open and long enough.
pub(crate) enum OpenWeight<F> {
    File { file: Arc<F>, offset: u64 },
    Tensor(Tensor),
    Zeros,
}

/// The files of weights that are in use so far. Each is mapped or opened once.
#[derive(Default)]
pub(crate) struct WeightFiles {
    mapped: BTreeMap<PathBuf, KnownFile<Mapping>>,
    opened: BTreeMap<PathBuf, KnownFile<RemoteFile>>,
}

struct KnownFile<F> {
    file: Arc<F>,
    length: u64,
}

impl WeightFiles {
    /// The bytes of the weight `node`, in memory.
    pub(crate) fn load(&mut self, node: &Node, weight: Weight) -> Checked<StaticBuffer> {
        let map = |file: File, path: &Path| Mapping::new(path, &file).map(Arc::new);
        Ok(match open_weight(&mut self.mapped, map, node, weight)? {
            OpenWeight::File { file, offset } => {
                let start = offset as usize;
                StaticBuffer::Mapped { file, bytes: start..start + node.ty.bytes() }
            }
            OpenWeight::Tensor(tensor) => StaticBuffer::Tensor(tensor),
            OpenWeight::Zeros => StaticBuffer::Derived(allocate_weight(node)?),
        })
    }

    /// Where to fetch the weight `node` from.
    pub(crate) fn open(&mut self, node: &Node, weight: Weight) -> Checked<OpenWeight<RemoteFile>> {
        open_weight(&mut self.opened, RemoteFile::of_weights, node, weight)
    }

    /// Refuses to go on if any of the files has changed, since what was read from it may be
    /// anything.
    pub(crate) fn check_unchanged(&self) -> Checked<()> {
        let mapped = self.mapped.values().map(|known| known.file.source());
        let opened = self.opened.values().filter_map(|known| known.file.source.as_ref());
        mapped.chain(opened).try_for_each(|source| source.check())
    }
}

/// The files that runs read weights from.
#[derive(Default)]
pub(crate) struct SourceFiles {
    sources: Vec<Arc<Source>>,
}

impl SourceFiles {
    /// Refuses to go on if any has changed.
    pub(crate) fn check(&self) -> Checked<()> {
        self.sources.iter().try_for_each(|source| source.check())
    }

    /// Adds a file, unless it is there already.
    pub(crate) fn insert(&mut self, source: &Arc<Source>) {
        if !self.sources.iter().any(|known| Arc::ptr_eq(known, source)) {
            self.sources.push(source.clone());
        }
    }
}

/// Checks a weight against its node. If its file is not `known` yet, `adopt` is given that file,
/// opened for reading only.
fn open_weight<F>(
    known: &mut BTreeMap<PathBuf, KnownFile<F>>,
    adopt: impl Fn(File, &Path) -> io::Result<Arc<F>>,
    node: &Node,
    weight: Weight,
) -> Checked<OpenWeight<F>> {
    let Node { name, ty, .. } = node;
    let (path, offset) = match weight {
        Weight::File { path, offset } => (path, offset),
        Weight::Zeros => return Ok(OpenWeight::Zeros),
        Weight::Tensor(tensor) if tensor.ty() == ty => return Ok(OpenWeight::Tensor(tensor)),
        Weight::Tensor(tensor) => {
            let message = format!("the weight `{name}` is {ty}, but was given {}", tensor.ty());
            return Err(refusal(node, message).help("give it a tensor of its own type"));
        }
    };

    if !known.contains_key(&path) {
        let opened = tuck_files::open(&path).and_then(|file| {
            let length = file.metadata()?.len();
            Ok(KnownFile { file: adopt(file, &path)?, length })
        });
        known.insert(path.clone(), opened.map_err(|cause| unreadable(node, &path, &cause))?);
    }
    let KnownFile { file, length } = &known[&path];

    let end = offset.saturating_add(ty.bytes() as u64);
    if end > *length {
        let path = path.display();
        let message =
            format!("{path} is too short: it has {length} bytes, but `{name}` ends at byte {end}");
        return Err(refusal(node, message)
            .help("the file is cut short or belongs to another model; copy or export it again"));
    }
    Ok(OpenWeight::File { file: file.clone(), offset })
}

fn unreadable(weight: &Node, path: &Path, cause: &io::Error) -> Diagnostic {
    let help = match cause.kind() {
        io::ErrorKind::NotFound => {
            "put the weight file at that path; planning works without it, but running does not"
        }
        _ => "see that the file is whole and readable, and stays so while tuck runs",
    };
    let message =
        format!("can't read the weight `{}` from {}: {cause}", weight.name, path.display());
    refusal(weight, message).help(help)
}

fn refusal(weight: &Node, message: String) -> Diagnostic {
    Diagnostic::error("weights", message).at_value(&weight.name, "this weight")
}
