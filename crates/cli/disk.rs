//! The file system, as the database reads it.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use bytes::Bytes;
use include_dir::{Dir, include_dir};
use indicatif::ProgressBar;
use tuck_config::BUILT_IN;
use tuck_driver::{Host, Unread};
use tuck_files::{Mapping, Source, ledger};
use tuck_ir::{Diagnostic, Limit, Name};

use crate::terminal::escaped;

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
    /// file would change under the queries that have read it.
    pub is_edited: bool,
    /// Hears the position and name of each pass that runs.
    pub passes: Option<Sender<(usize, Name)>>,
}

impl Disk {
    /// As [`Host::read`]. If the bytes are mapped, `on_mapped` is given their source to check.
    pub(crate) fn read_noting(
        &self,
        path: &str,
        on_mapped: impl FnOnce(&Arc<Source>),
    ) -> Result<Bytes, Unread> {
        let Some(path) = path.strip_prefix(BUILT_IN) else {
            check_length(Path::new(path))?;
            return self.read_file(Path::new(path), on_mapped).map_err(Unread::from);
        };
        let file =
            EMBEDDED.iter().find_map(|(folder, files)| files.get_file(path.strip_prefix(folder)?));
        file.map(|file| Bytes::from_static(file.contents()))
            .ok_or_else(|| "there is no such built-in file".into())
    }

    fn read_file(&self, path: &Path, on_mapped: impl FnOnce(&Arc<Source>)) -> io::Result<Bytes> {
        let open = if self.is_edited { tuck_files::open_latest } else { tuck_files::open };
        let mut file = open(path)?;
        if self.is_edited || !is_worth_mapping(path, file.metadata()?.len()) {
            let mut bytes = Vec::new();
            return file.read_to_end(&mut bytes).map(|_| bytes.into());
        }
        let mapping = Mapping::new(path, &file)?;
        on_mapped(mapping.source());
        Ok(Bytes::from_owner(mapping))
    }
}

impl Host for Disk {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        self.read_noting(path, |_| {})
    }

    fn external_data(&self, path: &Path) -> Option<Metadata> {
        path.metadata().ok().inspect(|metadata| ledger::enter(path, metadata))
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
                spinner.set_message(escaped(message).into_owned());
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
fn is_worth_mapping(path: &Path, length: u64) -> bool {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("onnx") => true,
        Some("tuck" | "yaml" | "yml") => false,
        _ => length >= 1 << 20,
    }
}

/// The refusal for a file that can't be read.
pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unreadable", format!("can't read `{}`: {why}", path.display()))
        .help("check the path")
}
