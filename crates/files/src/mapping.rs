//! A file's bytes in memory, with no copy.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use crate::{Source, ledger};

/// A whole file, mapped for reading.
///
/// Its bytes follow the file's, and are all zeros once a read has passed the end of a file that was
/// cut short. So check its [`Mapping::source`] before trusting what was computed from them.
pub struct Mapping {
    // It is dropped first, so that no fault is handled at an address that has been given back.
    #[cfg(unix)]
    _guard: crate::bus_error::Guard,
    memory: MmapRaw,
    source: Arc<Source>,
}

impl Mapping {
    /// Maps `file`, which was opened at `path`.
    pub fn new(path: &Path, file: &File) -> io::Result<Self> {
        let source = Source::new(path, file)?;
        let length = usize::try_from(source.length()).map_err(io::Error::other)?;
        let memory = MmapOptions::new().len(length).map_raw_read_only(file)?;
        ledger::enter_mapped(&source);
        Ok(Self {
            #[cfg(unix)]
            _guard: crate::bus_error::Guard::new(&memory, &source),
            memory,
            source,
        })
    }

    /// The mapped pages.
    pub fn memory(&self) -> &MmapRaw {
        &self.memory
    }

    /// The version of the file that was mapped.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: every page stays readable while `self` lives. Another process may change the
        // bytes, as with any mapped file, and then the source's check discards what came of them.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr(), self.memory.len()) }
    }
}

/// If these bytes lie in a [`Mapping`], gives their pages back. They are read again when they are
/// next needed. Any other memory is left as it is.
pub fn evict(bytes: &[u8]) {
    #[cfg(unix)]
    crate::bus_error::evict(bytes);
    #[cfg(not(unix))]
    let _ = bytes;
}
