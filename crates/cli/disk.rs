//! The file system, as the database reads it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::Sender;
use std::time::Duration;

use bytes::Bytes;
use include_dir::{Dir, include_dir};
use indicatif::ProgressBar;
use memmap2::Mmap;
use tuck_config::BUILT_IN;
use tuck_driver::{Host, Unread};
use tuck_ir::{Diagnostic, Limit, Name};

static EMBEDDED: [(&str, Dir<'_>); 2] = [
    ("passes/", include_dir!("$CARGO_MANIFEST_DIR/passes")),
    ("pipelines/", include_dir!("$CARGO_MANIFEST_DIR/pipelines")),
];

/// Files on disk and in the binary.
#[derive(Default)]
pub struct Disk {
    /// Where long searches show how they are going. It draws only on a terminal.
    pub spinner: Option<ProgressBar>,
    /// Whether files may be edited while the database lives. None is then mapped, since a mapped
    /// file that is rewritten would change unnoticed, and one that is cut short would end the
    /// process.
    pub is_edited: bool,
    /// Hears the position and name of each pass that runs.
    pub passes: Option<Sender<(usize, Name)>>,
}

impl Host for Disk {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        let Some(path) = path.strip_prefix(BUILT_IN) else {
            check_length(Path::new(path))?;
            return read(Path::new(path), !self.is_edited).map_err(Unread::from);
        };
        let file =
            EMBEDDED.iter().find_map(|(folder, files)| files.get_file(path.strip_prefix(folder)?));
        file.map(|file| Bytes::from_static(file.contents()))
            .ok_or_else(|| "there is no such built-in file".into())
    }

    fn built_in(&self) -> Vec<Name> {
        let mut paths = Vec::new();
        for (folder, root) in &EMBEDDED {
            let files = root.dirs().flat_map(Dir::files).chain(root.files());
            paths
                .extend(files.map(|file| {
                    Name::from(format!("{BUILT_IN}{folder}{}", file.path().display()))
                }));
        }
        paths.sort();
        paths
    }

    fn running(&self, position: usize, pass: &Name) {
        self.passes.iter().for_each(|passes| _ = passes.send((position, pass.clone())));
    }

    fn progress(&self, message: &str) {
        match &self.spinner {
            Some(spinner) if message.is_empty() => spinner.finish_and_clear(),
            Some(spinner) => {
                spinner.reset();
                spinner.set_message(message.to_string());
                spinner.enable_steady_tick(Duration::from_millis(100));
            }
            None => {}
        }
    }
}

/// Refuses a file that is too long before any of it is read. One of any other name may be external
/// data.
fn check_length(path: &Path) -> Result<(), Unread> {
    let limit = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("onnx") => Limit::ONNX_BYTES,
        Some("tuck" | "yaml" | "yml") => Limit::TEXT_BYTES,
        _ => return Ok(()),
    };
    if fs::metadata(path)?.len() > limit.most as u64 { Err(Unread::Past(limit)) } else { Ok(()) }
}

/// An ONNX file is best mapped, since it may hold gigabytes of weights that compiling never looks
/// at. So may the file of its external data, which can have any name, and so is known by its size.
fn read(path: &Path, may_map: bool) -> io::Result<Bytes> {
    let mut file = open_file(path)?;
    let is =
        |kind: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(kind));
    if !may_map || !is("onnx") && (is("tuck") || file.metadata()?.len() < 1 << 20) {
        let mut bytes = Vec::new();
        return file.read_to_end(&mut bytes).map(|_| bytes.into());
    }
    // SAFETY: as with any mapped model, the file must not be changed in place while tuck runs.
    unsafe { Mmap::map(&file) }.map(Bytes::from_owner)
}

/// Opens a regular file. A pipe might keep its reader waiting for ever.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a file"))
    }
}

/// The refusal for a file that can't be read.
pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unreadable", format!("can't read `{}`: {why}", path.display()))
        .help("check the path")
}
