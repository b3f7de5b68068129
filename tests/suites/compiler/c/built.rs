//! An emitted program, compiled with the system's C compiler and run in a process of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tuck_c::{Emitted, Prefix, WeightsForm};
use tuck_ir::{Node, Tensor, Value};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::{Resolved, Weight};

/// What emitted C promises to compile under.
const STRICT: &str =
    "-std=c99 -pedantic -O2 -Wall -Wextra -Wvla -Walloca -Wstack-usage=16384 -Werror";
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
}

impl<'a> Built<'a> {
    /// `weight` gives each replica's whole weights.
    pub(crate) fn new(
        oracle: &dyn Oracle,
        program: &'a Program,
        weight: &dyn Fn(usize, &Node) -> Tensor,
    ) -> Self {
        let emitted = tuck_c::emit(
            oracle,
            program,
            &Default::default(),
            &Prefix::default(),
            WeightsForm::File,
        )
        .unwrap();
        let built = Self { folder: TempDir::new().unwrap(), program, emitted };
        let (folder, Emitted { header, source, weights, remote, .. }) =
            (built.folder.path(), &built.emitted);
        fs::write(folder.join("model.h"), header).unwrap();
        fs::write(folder.join("model.c"), source).unwrap();
        for replica in 0..oracle.library().replicas() {
            let owners = weights.starts.keys().chain(remote.starts.keys()).copied();
            let given = &mut |node: &Node| Ok(Weight::Tensor(weight(replica, node)));
            let resolved = Resolved::new(oracle, program, owners, replica, given).unwrap();
            for (memory, image) in [("weights", weights), ("remote", remote)] {
                let mut file = fs::File::create(built.path(replica, memory)).unwrap();
                image.write(&mut file, |owner| resolved.bytes(owner)).unwrap();
            }
            fs::write(built.path(replica, "arena"), vec![0xff; program.arena_bytes()]).unwrap();
        }
        compile_strictly(folder, "model.c");
        let traps = "-fsanitize=undefined -fsanitize=float-cast-overflow -fsanitize-undefined-trap-on-error -DMODEL_TILE=16";
        cc(folder, ["-I.", HARNESS, "model.o", "-lm", "-pthread", "-o", "fast"]);
        cc(
            folder,
            ["-I.", HARNESS, "model.c", "-lm", "-pthread", "-o", "checked"]
                .into_iter()
                .chain(traps.split(' ')),
        );
        built
    }

    fn path(&self, replica: usize, memory: &str) -> PathBuf {
        self.folder.path().join(format!("{replica}.{memory}"))
    }

    pub(crate) fn fill(&self, replica: usize, input: Value, tensor: &Tensor) {
        let mut arena = fs::read(self.path(replica, "arena")).unwrap();
        arena[self.program.address(input).unwrap()..][..tensor.bytes().len()]
            .copy_from_slice(tensor.bytes());
        fs::write(self.path(replica, "arena"), arena).unwrap();
    }

    /// The code that a run returns. Even rounds are optimised, and odd ones trap undefined
    /// behaviour and use small tiles.
    pub(crate) fn run(&self, round: usize) -> i32 {
        let binary = self.folder.path().join(["fast", "checked"][round % 2]);
        let status = Command::new(binary).current_dir(&self.folder).status().unwrap();
        status
            .code()
            .unwrap_or_else(|| panic!("{status} in round {round} of\n{}", self.emitted.source))
    }

    pub(crate) fn output(&self, replica: usize, value: Value) -> Tensor {
        let (ty, owner) = (&self.program.plan.graph[value].ty, self.program.plan[value].buffer);
        let within = |memory, image: &tuck_c::Image| Some((memory, *image.starts.get(&owner)?));
        let place = self.program.address(value).map(|offset| ("arena", offset));
        let (memory, offset) = place
            .or(within("weights", &self.emitted.weights))
            .or(within("remote", &self.emitted.remote))
            .unwrap();
        let bytes = fs::read(self.path(replica, memory)).unwrap();
        Tensor::from_bytes(ty.clone(), bytes[offset..][..ty.bytes()].to_vec()).unwrap()
    }
}
