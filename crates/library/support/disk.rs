//! The file system, as the database reads it. The built-in YAML files are embedded in the binary.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use include_dir::{Dir, include_dir};
use tuck_config::BUILT_IN;
use tuck_driver::{Host, Unread};
use tuck_files::{Mapping, Source, ledger};
use tuck_ir::{Diagnostic, Limit, Name, Type};
use tuck_ops::Checked;

/// A file that is neither text nor a model is mapped if it is at least this long.
const MIN_MAPPED_BYTES: u64 = 1 << 20;

struct EmbeddedFolder {
    prefix: &'static str,
    files: Dir<'static>,
}

static EMBEDDED: [EmbeddedFolder; 2] = [
    EmbeddedFolder { prefix: "passes/", files: include_dir!("$CARGO_MANIFEST_DIR/passes") },
    EmbeddedFolder { prefix: "pipelines/", files: include_dir!("$CARGO_MANIFEST_DIR/pipelines") },
];

/// Files on disk and in the binary. By default, large files are mapped and none may change.
#[derive(Default)]
pub struct Disk {
    is_edited: bool,
}

/// All of a file.
pub(crate) struct Contents {
    pub(crate) bytes: Bytes,
    /// If the bytes are mapped, the version of the file that they follow.
    pub(crate) mapped_from: Option<Arc<Source>>,
}

impl Disk {
    /// A disk whose files may be edited while the database lives. None is mapped, since a mapped
    /// file would change under the queries that have read it.
    pub fn edited() -> Self {
        Self { is_edited: true }
    }

    /// As [`Host::read`], but also says where mapped bytes come from.
    pub(crate) fn read_contents(&self, path: &str) -> Result<Contents, Unread> {
        if let Some(embedded) = path.strip_prefix(BUILT_IN) {
            let bytes = read_embedded(embedded).ok_or("there is no such built-in file")?;
            return Ok(Contents { bytes, mapped_from: None });
        }
        let path = Path::new(path);
        check_length(path)?;
        Ok(self.read_file(path)?)
    }

    fn read_file(&self, path: &Path) -> io::Result<Contents> {
        let mut file =
            if self.is_edited { tuck_files::open_latest(path)? } else { tuck_files::open(path)? };
        if self.is_edited || !is_worth_mapping(path, file.metadata()?.len()) {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(Contents { bytes: bytes.into(), mapped_from: None });
        }
        let mapping = Mapping::new(path, &file)?;
        let mapped_from = Some(mapping.source().clone());
        Ok(Contents { bytes: Bytes::from_owner(mapping), mapped_from })
    }
}

impl Host for Disk {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        Ok(self.read_contents(path)?.bytes)
    }

    fn evict(&self, bytes: &[u8]) {
        tuck_files::evict(bytes);
    }

    fn protect(&self, path: &Path) {
        if let Ok(metadata) = path.metadata() {
            ledger::enter(path, &metadata);
        }
    }

    fn built_in(&self) -> Vec<Name> {
        let mut paths = Vec::new();
        for EmbeddedFolder { prefix, files } in &EMBEDDED {
            let nested = files.dirs().flat_map(Dir::files);
            for file in nested.chain(files.files()) {
                paths.push(Name::from(format!("{BUILT_IN}{prefix}{}", file.path().display())));
            }
        }
        paths.sort();
        paths
    }
}

fn read_embedded(path: &str) -> Option<Bytes> {
    EMBEDDED.iter().find_map(|folder| {
        let file = folder.files.get_file(path.strip_prefix(folder.prefix)?)?;
        Some(Bytes::from_static(file.contents()))
    })
}

/// What a file holds, going by its extension.
enum Format {
    Onnx,
    Tflite,
    Text,
    /// It may be a model's external data, which can have any name.
    Unknown,
}

impl Format {
    fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("onnx") => Self::Onnx,
            Some("tflite") => Self::Tflite,
            Some("tuck" | "yaml" | "yml") => Self::Text,
            _ => Self::Unknown,
        }
    }
}

/// Refuses a file that is too long, before any of it is read.
fn check_length(path: &Path) -> Result<(), Unread> {
    let limit = match Format::of(path) {
        Format::Onnx => Limit::ONNX_BYTES,
        Format::Text => Limit::TEXT_BYTES,
        Format::Tflite | Format::Unknown => return Ok(()),
    };
    if fs::metadata(path)?.len() > limit.most as u64 {
        return Err(Unread::Past(limit));
    }
    Ok(())
}

/// A model or its external data may hold gigabytes of weights that compiling never looks at.
fn is_worth_mapping(path: &Path, length: u64) -> bool {
    match Format::of(path) {
        Format::Onnx | Format::Tflite => true,
        Format::Text => false,
        Format::Unknown => length >= MIN_MAPPED_BYTES,
    }
}

/// Reads all the bytes of a dense tensor of type `ty`, which starts at `offset` in a file.
pub(crate) fn read_tensor_bytes(path: &Path, offset: u64, ty: &Type) -> Checked<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = || -> io::Result<Arc<Source>> {
        let mut file = tuck_files::open(path)?;
        let source = Source::new(path, &file)?;
        file.seek(io::SeekFrom::Start(offset))?;
        file.take(ty.bytes() as u64).read_to_end(&mut bytes)?;
        Ok(source)
    };
    let source = read().map_err(|error| unreadable(path, error))?;
    // If the file was written meanwhile, the bytes may come from two versions of it.
    source.check()?;
    if bytes.len() < ty.bytes() {
        let why = format!("it ends within the {ty} at byte {offset}");
        return Err(unreadable(path, why).help("copy the whole file again"));
    }
    Ok(bytes)
}

/// The refusal for a file that can't be read.
pub(crate) fn unreadable(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unreadable", format!("can't read `{}`: {why}", path.display()))
        .help("check the path")
}
