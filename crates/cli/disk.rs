//! The file system: what the database reads, and how results are written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::Duration;

use bytes::Bytes;
use include_dir::{Dir, include_dir};
use indicatif::ProgressBar;
use memmap2::Mmap;
use tempfile::TempPath;
use tuck_config::BUILT_IN;
use tuck_driver::Host;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::Checked;

static EMBEDDED: [(&str, Dir<'_>); 2] = [
    ("passes/", include_dir!("$CARGO_MANIFEST_DIR/passes")),
    ("pipelines/", include_dir!("$CARGO_MANIFEST_DIR/pipelines")),
];

/// Files on disk and in the binary.
#[derive(Default)]
pub struct Disk {
    /// Where long searches show how they are going. It draws only on a terminal.
    pub spinner: Option<ProgressBar>,
    /// Whether files may be edited while the database lives. None is then mapped, since a mapped file that is
    /// rewritten would change unnoticed, and one that is cut short would end the process.
    pub is_edited: bool,
    /// Hears the position and name of each pass that runs.
    pub passes: Option<Sender<(usize, Name)>>,
}

impl Host for Disk {
    fn read(&self, path: &str) -> Result<Bytes, String> {
        let Some(path) = path.strip_prefix(BUILT_IN) else {
            return read(Path::new(path), !self.is_edited).map_err(|error| error.to_string());
        };
        let file = EMBEDDED.iter().find_map(|(folder, files)| files.get_file(path.strip_prefix(folder)?));
        file.map(|file| Bytes::from_static(file.contents())).ok_or_else(|| "there is no such built-in file".into())
    }

    fn built_in(&self) -> Vec<Name> {
        let mut paths = Vec::new();
        for (folder, root) in &EMBEDDED {
            let files = root.dirs().flat_map(Dir::files).chain(root.files());
            paths.extend(files.map(|file| Name::from(format!("{BUILT_IN}{folder}{}", file.path().display()))));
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

/// An ONNX file is best mapped, since it may hold gigabytes of weights that compiling never looks at. So may the
/// file of its external data, which can have any name, and so is known by its size.
fn read(path: &Path, may_map: bool) -> io::Result<Bytes> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let is = |kind: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(kind));
    if !may_map || !is("onnx") && (is("tuck") || metadata.len() < 1 << 20) {
        return fs::read(path).map(Bytes::from);
    }
    // SAFETY: as with any mapped model, the file must not be changed in place while tuck runs.
    unsafe { Mmap::map(&File::open(path)?) }.map(Bytes::from_owner)
}

/// The refusal for a file that can't be read.
pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unreadable", format!("can't read `{}`: {why}", path.display())).help("check the path")
}

fn unwritable(path: &Path, why: &io::Error) -> Diagnostic {
    Diagnostic::error("unwritable", format!("can't write `{}`: {why}", path.display()))
        .help("choose a place that you can write to, and that has room")
}

/// Files that appear whole and together, or not at all.
#[derive(Default)]
pub(crate) struct Staged(Vec<(TempPath, PathBuf)>);

impl Staged {
    /// Writes a file beside its place, and the folders on the way to it.
    pub(crate) fn add(&mut self, path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Checked<()> {
        let stage = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            if folder.is_file() {
                return Err(io::Error::other(format!("`{}` is a file, not a folder", folder.display())));
            }
            fs::create_dir_all(folder)?;
            match fs::metadata(path) {
                Ok(found) if !found.is_file() => {
                    return Err(io::Error::other("it is there already, and is not a file"));
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            let mut writer = BufWriter::new(file.as_file());
            write(&mut writer).and_then(|()| writer.flush())?;
            drop(writer);
            Ok(file.into_temp_path())
        };
        self.0.push((stage().map_err(|error| unwritable(path, &error))?, path.into()));
        Ok(())
    }

    /// Moves every file to its place.
    pub(crate) fn commit(self) -> Checked<()> {
        self.0
            .into_iter()
            .try_for_each(|(file, path)| file.persist(&path).map_err(|error| unwritable(&path, &error.error)))
    }
}

/// Writes a result to a file, or without one to standard output.
pub(crate) fn deliver(path: Option<&Path>, text: &str) -> Checked<()> {
    let Some(path) = path else {
        // A reader such as `head` may leave early, which is no fault.
        let written = io::stdout().lock().write_all(text.as_bytes());
        return written.or_else(|error| {
            if error.kind() == io::ErrorKind::BrokenPipe {
                Ok(())
            } else {
                Err(unwritable(Path::new("standard output"), &error))
            }
        });
    };
    let mut staged = Staged::default();
    staged.add(path, |file| file.write_all(text.as_bytes()))?;
    staged.commit()
}
