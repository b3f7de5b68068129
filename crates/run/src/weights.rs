//! Finding the weights' bytes. Files are mapped, never copied.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};
use tuck_ir::{Diagnostic, Node, Tensor};
use tuck_ops::Checked;

use crate::memory::Block;

/// Where the values of a weight are.
#[derive(Clone, Debug)]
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
}

/// The files that are mapped so far.
#[derive(Default)]
pub(crate) struct Files(BTreeMap<PathBuf, Arc<MmapRaw>>);

impl Files {
    /// The bytes of the weight `node`.
    pub(crate) fn load(&mut self, node: &Node, weight: Weight) -> Checked<Block> {
        let Node { name, ty, .. } = node;
        let refusal =
            |why: String, fix: &str| Diagnostic::error("weights", why).at_value(name, "this weight").help(fix);
        match weight {
            Weight::Tensor(tensor) if tensor.ty() == ty => Ok(Block::Tensor(tensor)),
            Weight::Tensor(tensor) => Err(refusal(
                format!("the weight `{name}` is {ty}, but was given {}", tensor.ty()),
                "give it a tensor of its own type",
            )),
            Weight::File { path, offset } => {
                let shown = path.display();
                let file = self.map(&path).map_err(|cause| {
                    refusal(
                        format!("can't read the weight `{name}` from {shown}: {cause}"),
                        "put the weight file at that path; planning works without it, but running does not",
                    )
                })?;
                let end = offset.saturating_add(ty.bytes() as u64);
                if end > file.len() as u64 {
                    return Err(refusal(
                        format!("{shown} is too short: it has {} bytes, but `{name}` ends at byte {end}", file.len()),
                        "the file is cut short or belongs to another model; copy or export it again",
                    ));
                }
                Ok(Block::Mapped(file, offset as usize..end as usize))
            }
        }
    }

    fn map(&mut self, path: &Path) -> io::Result<Arc<MmapRaw>> {
        if let Some(file) = self.0.get(path) {
            return Ok(file.clone());
        }
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = Arc::new(MmapOptions::new().map_raw_read_only(&File::open(path)?)?);
        self.0.insert(path.into(), file.clone());
        Ok(file)
    }
}
