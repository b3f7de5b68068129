//! Finding the weights' bytes. Files are mapped, or for a remote weight only opened, and never
//! copied.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};
use tuck_ir::{Diagnostic, Node, Tensor};
use tuck_ops::Checked;

use crate::memory::{Block, allocate};
use crate::remote::RemoteFile;

/// Where the values of a weight are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Weight {
    /// Dense little-endian elements in a file, which must not change while the executor lives.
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
    mapped: BTreeMap<PathBuf, (Arc<MmapRaw>, u64)>,
    opened: BTreeMap<PathBuf, (Arc<RemoteFile>, u64)>,
}

impl Files {
    /// The bytes of the weight `node`.
    pub(crate) fn load(&mut self, node: &Node, weight: Weight) -> Checked<Block> {
        let map = |file: File, _: &Path| MmapOptions::new().map_raw_read_only(&file).map(Arc::new);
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
        find(
            &mut self.opened,
            |file, path| Ok(RemoteFile::new(file, path.display().to_string())),
            node,
            weight,
        )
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
        let metadata = path.metadata()?;
        // Opening a pipe would wait for ever.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok((adopt(File::open(&path)?, &path)?, metadata.len()))
    };
    let shown = path.display();
    let (file, length) = known.get(&path).cloned().map_or_else(open, Ok).map_err(|cause| {
        refusal(
            format!("can't read the weight `{name}` from {shown}: {cause}"),
            "put the weight file at that path; planning works without it, but running does not",
        )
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
