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

use crate::memory::{Block, allocate};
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

/// A weight that has its type, or whose file is long enough for it.
pub(crate) enum Found<F> {
    /// The file, and the position of the first byte.
    File(F, u64),
    Tensor(Tensor),
    Zeros,
}

/// The files that are in use so far, with their lengths.
#[derive(Default)]
pub(crate) struct Files {
    mapped: BTreeMap<PathBuf, (Arc<Mapping>, u64)>,
    opened: BTreeMap<PathBuf, (Arc<RemoteFile>, u64)>,
}

impl Files {
    /// The bytes of the weight `node`.
    pub(crate) fn load(&mut self, node: &Node, weight: Weight) -> Checked<Block> {
        let map = |file: File, path: &Path| Mapping::new(path, &file).map(Arc::new);
        Ok(match find(&mut self.mapped, map, node, weight)? {
            Found::File(file, start) => {
                Block::Mapped(file, start as usize..start as usize + node.ty.bytes())
            }
            Found::Tensor(tensor) => Block::Tensor(tensor),
            Found::Zeros => {
                Block::Derived(allocate(node.ty.bytes(), &format!("the weight `{}`", node.name))?)
            }
        })
    }

    /// Where to fetch the weight `node` from.
    pub(crate) fn open(&mut self, node: &Node, weight: Weight) -> Checked<Found<Arc<RemoteFile>>> {
        find(&mut self.opened, RemoteFile::of_weights, node, weight)
    }

    /// The versions of the files that have been mapped or opened.
    pub(crate) fn sources(&self) -> Sources {
        let mapped = self.mapped.values().map(|(file, _)| file.source());
        let opened = self.opened.values().filter_map(|(file, _)| file.source.as_ref());
        Sources(mapped.chain(opened).cloned().collect())
    }
}

/// Files that weights are read from.
#[derive(Clone, Default)]
pub(crate) struct Sources(Vec<Arc<Source>>);

impl Sources {
    /// Refuses to go on if any has changed, since what was read from it may be anything.
    pub(crate) fn check(&self) -> Checked<()> {
        self.0.iter().try_for_each(|source| source.check())
    }

    /// Adds a file, unless it is there already.
    pub(crate) fn insert(&mut self, source: &Arc<Source>) {
        if !self.0.iter().any(|known| Arc::ptr_eq(known, source)) {
            self.0.push(source.clone());
        }
    }
}

/// `adopt` takes a file that is not among the `known` ones, opened for reading only.
fn find<F: Clone>(
    known: &mut BTreeMap<PathBuf, (F, u64)>,
    adopt: impl Fn(File, &Path) -> io::Result<F>,
    Node { name, ty, .. }: &Node,
    weight: Weight,
) -> Checked<Found<F>> {
    let refusal = |why: String, fix: &str| {
        Diagnostic::error("weights", why).at_value(name, "this weight").help(fix)
    };
    let (path, offset) = match weight {
        Weight::File { path, offset } => (path, offset),
        Weight::Zeros => return Ok(Found::Zeros),
        Weight::Tensor(tensor) if tensor.ty() == ty => return Ok(Found::Tensor(tensor)),
        Weight::Tensor(tensor) => {
            let why = format!("the weight `{name}` is {ty}, but was given {}", tensor.ty());
            return Err(refusal(why, "give it a tensor of its own type"));
        }
    };
    let open = || {
        let file = tuck_files::open(&path)?;
        let length = file.metadata()?.len();
        io::Result::Ok((adopt(file, &path)?, length))
    };
    let shown = path.display();
    let (file, length) = known.get(&path).cloned().map_or_else(open, Ok).map_err(|cause| {
        let fix = match cause.kind() {
            io::ErrorKind::NotFound => {
                "put the weight file at that path; planning works without it, but running does not"
            }
            _ => "see that the file is whole and readable, and stays so while tuck runs",
        };
        refusal(format!("can't read the weight `{name}` from {shown}: {cause}"), fix)
    })?;
    let end = offset.saturating_add(ty.bytes() as u64);
    if end > length {
        return Err(refusal(
            format!("{shown} is too short: it has {length} bytes, but `{name}` ends at byte {end}"),
            "the file is cut short or belongs to another model; copy or export it again",
        ));
    }
    known.insert(path, (file.clone(), length));
    Ok(Found::File(file, offset))
}
