//! An emitted program, compiled with the system's C compiler and run in a process of its own.
//!
//! Each memory of each replica is a file, such as `0.arena`. A test writes inputs into those files,
//! runs `harness.c` on them, and reads the outputs back.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tuck_c::{EmitOptions, Emitted};
use tuck_ir::{Node, Sizes, Tensor, Value, listed};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::{Resolved, Weight};

/// What emitted C promises to compile under.
const STRICT: &str =
    "-std=c99 -pedantic -O2 -Wall -Wextra -Wvla -Walloca -Wstack-usage=16384 -Werror";
/// Flags that trap undefined behaviour, and make tiles so small that every tiled loop repeats.
const CHECKED: &str = "-fsanitize=undefined -fsanitize=float-cast-overflow \
                       -fsanitize-undefined-trap-on-error -DMODEL_TILE=16";
const HARNESS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suites/compiler/c/harness.c");

/// Runs the C compiler in a folder.
#[track_caller]
pub(crate) fn cc<'a>(folder: &Path, arguments: impl IntoIterator<Item = &'a str>) {
    let output = Command::new("cc")
        .args(arguments)
        .current_dir(folder)
        .output()
        .expect("the tests need `cc`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Compiles an emitted file to its object, under the strict flags.
#[track_caller]
pub(crate) fn compile_strictly(folder: &Path, file: &str) {
    cc(folder, STRICT.split(' ').chain(["-c", file]));
}

pub(crate) struct Built<'a> {
    folder: TempDir,
    program: &'a Program,
    pub(crate) emitted: Emitted,
    /// The sizes of the next run, and of the inputs and outputs that are written and read.
    pub(crate) sizes: Sizes,
    /// Whether the next run starts with `model_reset`.
    pub(crate) resets: bool,
}

impl<'a> Built<'a> {
    /// The C for `cpu`. `weight` gives each replica's whole weights.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        program: &'a Program,
        weight: &dyn Fn(usize, &Node) -> Tensor,
    ) -> Self {
        let options = EmitOptions { has_vectors: true, ..EmitOptions::default() };
        Self::with_options(oracle, program, weight, &options)
    }

    pub(crate) fn with_options(
        oracle: &dyn Oracle,
        program: &'a Program,
        weight: &dyn Fn(usize, &Node) -> Tensor,
        options: &EmitOptions,
    ) -> Self {
        let db = crate::database();
        let emitted = tuck_c::emit(oracle, &db.yaml(), program, &Default::default(), options);
        let built = Self {
            folder: TempDir::new().unwrap(),
            program,
            emitted: emitted.unwrap(),
            sizes: Sizes::default(),
            resets: false,
        };
        for replica in 0..oracle.library().replicas() {
            built.write_memories(oracle, replica, weight);
        }
        built.compile();
        built
    }

    /// Writes a replica's weights, its remote memory, and an arena that is all poison.
    fn write_memories(
        &self,
        oracle: &dyn Oracle,
        replica: usize,
        weight: &dyn Fn(usize, &Node) -> Tensor,
    ) {
        let Emitted { weights, remote, .. } = &self.emitted;
        let owners = weights.starts.keys().chain(remote.starts.keys()).copied();
        let given = &mut |node: &Node| Ok(Weight::Tensor(weight(replica, node)));
        let resolved = Resolved::new(oracle, self.program, owners, replica, given).unwrap();
        for (memory, image) in [("weights", weights), ("remote", remote)] {
            let mut file = fs::File::create(self.path(replica, memory)).unwrap();
            image.write(&mut file, |owner| resolved.bytes(owner)).unwrap();
        }
        fs::write(self.path(replica, "arena"), vec![0xff; self.arena_file_bytes()]).unwrap();
    }

    /// Where each of the program's arenas starts in the one file that has them all, and then where
    /// another would.
    fn arena_starts(&self) -> Vec<usize> {
        let mut starts = vec![0];
        for bytes in self.program.tile_bytes() {
            starts.push((starts[starts.len() - 1] + bytes).next_multiple_of(64) + 64);
        }
        starts
    }

    fn arena_file_bytes(&self) -> usize {
        match self.program.arena_count() {
            1 => self.program.arena_bytes(),
            count => self.arena_starts()[count],
        }
    }

    /// The byte of that file at which a value starts.
    fn address(&self, value: Value) -> Option<usize> {
        Some(self.arena_starts()[self.program.arena_of(value)?] + self.program.address(value)?)
    }

    /// Builds the two binaries, `fast` and `checked`.
    fn compile(&self) {
        let folder = self.folder.path();
        fs::write(folder.join("model.h"), &self.emitted.header).unwrap();
        fs::write(folder.join("model.c"), &self.emitted.source).unwrap();
        let starts = listed(self.arena_starts());
        let bytes = self.arena_file_bytes();
        let arenas = format!("#define ARENA_STARTS {starts}\n#define ARENA_FILE_BYTES {bytes}\n");
        fs::write(folder.join("arenas.h"), arenas).unwrap();
        compile_strictly(folder, "model.c");
        cc(folder, ["-I.", HARNESS, "model.o", "-lm", "-pthread", "-o", "fast"]);
        let checked = ["-I.", HARNESS, "model.c", "-lm", "-pthread", "-o", "checked"];
        cc(folder, checked.into_iter().chain(CHECKED.split(' ')));
    }

    /// Builds `fast` again, with these flags after the strict ones.
    pub(crate) fn rebuild(&self, flags: &str) {
        let folder = self.folder.path();
        cc(folder, STRICT.split(' ').chain(flags.split(' ')).chain(["-c", "model.c"]));
        cc(folder, ["-I.", HARNESS, "model.o", "-lm", "-pthread", "-o", "fast"]);
    }

    fn path(&self, replica: usize, memory: &str) -> PathBuf {
        self.folder.path().join(format!("{replica}.{memory}"))
    }

    pub(crate) fn arena(&self, replica: usize) -> Vec<u8> {
        fs::read(self.path(replica, "arena")).unwrap()
    }

    /// The bytes of each element that the run has of a value, which starts at the byte `start`.
    fn elements(&self, value: Value, start: usize) -> impl Iterator<Item = Range<usize>> {
        let plan = &self.program.plan;
        let ty = plan.graph[value].ty.at(&self.sizes);
        let width = ty.dtype.bytes();
        let mut starts = vec![start];
        for (&extent, &(_, stride)) in ty.shape.iter().zip(plan[value].view.axes()) {
            let along =
                |first: usize| (0..extent).map(move |at| first + at * stride as usize * width);
            starts = starts.into_iter().flat_map(along).collect();
        }
        starts.into_iter().map(move |start| start..start + width)
    }

    /// Writes an input into a replica's arena.
    pub(crate) fn fill(&self, replica: usize, input: Value, tensor: &Tensor) {
        let mut arena = self.arena(replica);
        let elements = tensor.bytes().chunks(tensor.ty().dtype.bytes());
        for (bytes, element) in self.elements(input, self.address(input).unwrap()).zip(elements) {
            arena[bytes].copy_from_slice(element);
        }
        fs::write(self.path(replica, "arena"), arena).unwrap();
    }

    /// The code that a run returns. Even rounds are optimised, and odd ones trap undefined
    /// behaviour and use small tiles.
    pub(crate) fn run(&self, round: usize) -> i32 {
        let binary = self.folder.path().join(["fast", "checked"][round % 2]);
        let mut command = Command::new(binary);
        command.arg(if self.resets { "reset" } else { "continue" });
        command
            .args(self.program.chosen_dimensions().iter().map(|it| self.sizes.of(it).to_string()));
        let status = command.current_dir(&self.folder).status().unwrap();
        status
            .code()
            .unwrap_or_else(|| panic!("{status} in round {round} of\n{}", self.emitted.source))
    }

    /// Reads an output from whichever memory of a replica holds it.
    pub(crate) fn output(&self, replica: usize, value: Value) -> Tensor {
        let ty = self.program.plan.graph[value].ty.at(&self.sizes);
        let owner = self.program.plan[value].buffer;
        let (memory, offset) = if let Some(offset) = self.address(value) {
            ("arena", offset)
        } else if let Some(&offset) = self.emitted.weights.starts.get(&owner) {
            ("weights", offset)
        } else {
            ("remote", self.emitted.remote.starts[&owner])
        };
        let bytes = fs::read(self.path(replica, memory)).unwrap();
        let elements = self.elements(value, offset).flat_map(|element| bytes[element].to_vec());
        Tensor::from_bytes(ty, elements.collect()).unwrap()
    }
}
