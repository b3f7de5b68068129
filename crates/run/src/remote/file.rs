//! The files that serve as remote memory, and views of them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process;
use std::sync::Arc;

use tuck_files::Source;
use tuck_ir::{Diagnostic, Region, Size, View};
use tuck_ops::{Checked, Direction};

/// How much of a file is in memory at once while it is copied.
const COPY_BLOCK_BYTES: usize = 64 << 10;

/// A file that serves as remote memory.
pub(crate) struct RemoteFile {
    file: File,
    /// What a message calls it.
    label: String,
    /// The version of a user's file that was opened. No one else can reach a temporary one.
    pub(crate) source: Option<Arc<Source>>,
    /// The process that opened it. One that is forked from that shares the file, and may only read.
    process: u32,
}

impl RemoteFile {
    /// A file of weights, which was opened at `path`.
    pub(crate) fn of_weights(file: File, path: &Path) -> io::Result<Arc<Self>> {
        let source = Some(Source::new(path, &file)?);
        Ok(Arc::new(Self {
            file,
            label: path.display().to_string(),
            source,
            process: process::id(),
        }))
    }

    /// This many zeros, in a file that has no name and so is never left behind.
    pub(crate) fn temporary(bytes: usize) -> Checked<Arc<Self>> {
        let label = format!("the temporary file in {}", std::env::temp_dir().display());
        let refusal = |cause: io::Error| {
            no_room(format!("can't make {label} for {} of remote memory: {cause}", Size(bytes)))
        };
        let file = tempfile::tempfile().map_err(refusal)?;
        file.set_len(bytes as u64).map_err(refusal)?;
        Ok(Arc::new(Self { file, label, source: None, process: process::id() }))
    }

    /// Makes the file this long. Any new bytes are zeros.
    pub(crate) fn resize(&self, bytes: u64) -> Checked<()> {
        self.file.set_len(bytes).map_err(|cause| self.unwritable(&cause))
    }

    /// Fills `bytes` from this offset of the file, or writes them there.
    pub(crate) fn transfer(&self, direction: Direction, bytes: &mut [u8], at: u64) -> Checked<()> {
        if direction == Direction::Store && self.process != process::id() {
            let message = format!("this process was forked, and shares {}", self.label);
            return Err(Diagnostic::error("remote-io", message)
                .help("load the model again in each process, since its runs write there"));
        }
        positioned(&self.file, direction, bytes, at).map_err(|cause| match direction {
            Direction::Store => self.unwritable(&cause),
            Direction::Load => self.unreadable(&cause, at + bytes.len() as u64),
        })
    }

    fn unwritable(&self, cause: &io::Error) -> Diagnostic {
        no_room(format!("can't write to {}: {cause}", self.label))
    }

    /// The refusal for a read that should have gone on to byte `end`.
    fn unreadable(&self, cause: &io::Error, end: u64) -> Diagnostic {
        let message = match cause.kind() {
            io::ErrorKind::UnexpectedEof => format!("{} ends before byte {end}", self.label),
            _ => format!("can't read {}: {cause}", self.label),
        };
        Diagnostic::error("remote-io", message)
            .help("the file must stay whole and readable while the program runs")
    }
}

fn no_room(why: String) -> Diagnostic {
    Diagnostic::error("remote-io", why).help("set TMPDIR to a directory that exists and has room")
}

#[cfg(unix)]
fn positioned(file: &File, direction: Direction, bytes: &mut [u8], at: u64) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    match direction {
        Direction::Load => file.read_exact_at(bytes, at),
        Direction::Store => file.write_all_at(bytes, at),
    }
}

#[cfg(not(unix))]
fn positioned(mut file: &File, direction: Direction, bytes: &mut [u8], at: u64) -> io::Result<()> {
    use std::io::{Read, Seek, Write};
    file.seek(io::SeekFrom::Start(at))?;
    match direction {
        Direction::Load => file.read_exact(bytes),
        Direction::Store => file.write_all(bytes),
    }
}

/// A strided view of a buffer in a file: what a `Place` is in memory.
#[derive(Clone)]
pub(crate) struct FilePlace {
    pub(crate) file: Arc<RemoteFile>,
    /// The buffer's first byte.
    pub(crate) start: u64,
    pub(crate) view: View,
}

impl FilePlace {
    /// The same buffer through another view.
    pub(crate) fn with_view(&self, view: View) -> Self {
        Self { file: self.file.clone(), start: self.start, view }
    }

    /// Some of its elements.
    pub(crate) fn region(&self, region: &Region) -> Self {
        self.with_view(self.view.region(region))
    }

    /// Fills the start of the buffer with these bytes of another file, a block at a time.
    pub(crate) fn copy_from(&self, source: &RemoteFile, start: u64, bytes: usize) -> Checked<()> {
        let mut block = vec![0; COPY_BLOCK_BYTES];
        for done in (0..bytes).step_by(COPY_BLOCK_BYTES) {
            let block = &mut block[..COPY_BLOCK_BYTES.min(bytes - done)];
            source.transfer(Direction::Load, block, start + done as u64)?;
            self.file.transfer(Direction::Store, block, self.start + done as u64)?;
        }
        Ok(())
    }
}
