//! Running the binary on files of a test's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A folder to run tuck in.
pub(crate) struct Folder {
    directory: TempDir,
}

impl Folder {
    /// One that holds a model, `a.tuck`.
    pub(crate) fn with(model: &str) -> Self {
        let folder = Self { directory: TempDir::new().unwrap() };
        folder.write("a.tuck", model);
        folder
    }

    pub(crate) fn root(&self) -> &Path {
        self.directory.path()
    }

    /// Where a file of this folder lies.
    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    /// Writes a file, and makes the folders that it lies in.
    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub(crate) fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    /// The names in a subfolder, in order. One that doesn't exist has none.
    pub(crate) fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The standard output and error of a command that must end with `status`.
    #[track_caller]
    pub(crate) fn tuck(&self, arguments: &str, status: i32) -> [String; 2] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
        let output = command.args(arguments.split(' ')).current_dir(self.root()).output().unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "tuck {arguments}\n{}", texts.concat());
        texts
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn succeeds(&self, arguments: &str) -> String {
        let [output, _] = self.tuck(arguments, 0);
        output
    }

    /// Asserts that a command prints no result, and a diagnostic with a fix that holds each of
    /// `wanted`.
    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, wanted: &[&str]) {
        let [output, errors] = self.tuck(arguments, 1);
        // A diagnostic is wrapped behind a gutter, which may fall inside what is wanted.
        let words: Vec<_> = errors.split_whitespace().filter(|word| *word != "│").collect();
        let unwrapped = words.join(" ");
        for part in wanted.iter().chain(&["help:"]) {
            assert!(unwrapped.contains(part), "`tuck {arguments}` doesn't say {part:?}:\n{errors}");
        }
        assert_eq!(output, "");
    }
}

/// A `.npy` file, from the fields of its header as Python writes them.
pub(crate) fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let fields =
        format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}");
    // The magic, version 1.0, and the length of the header, which is padded to 118 bytes.
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes(), data].concat()
}

/// A plain `.npy` file of f32.
pub(crate) fn floats(shape: &str, elements: &[f32]) -> Vec<u8> {
    let data: Vec<_> = elements.iter().flat_map(|element| element.to_le_bytes()).collect();
    npy("<f4", "False", shape, &data)
}
