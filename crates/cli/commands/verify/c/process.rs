//! Building the emitted C with the host's compiler, and talking to the process that runs it.
//!
//! `harness.c` is the other end, and says what passes between the two.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use tempfile::TempDir;
use tuck_c::{Emitted, RowInput};
use tuck_ir::{Diagnostic, Name, listed};
use tuck_ops::Checked;

use super::memories::Memories;
use crate::cli::staged::Staged;

/// What the C is always built with. Fused multiply-adds would round otherwise than a body does, and
/// a call that doesn't match its function is an error even where the compiler would only warn.
const FLAGS: [&str; 5] = [
    "-O2",
    "-ffp-contract=off",
    "-Werror=implicit-function-declaration",
    "-Werror=incompatible-pointer-types",
    "-Werror=int-conversion",
];
/// How many lines of the compiler's errors are shown.
const SHOWN_LINES: usize = 20;

/// Why the process has stopped and sent its memories. Each is the byte that it sends first.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Event {
    /// It is just before or just after a kernel.
    Probe = b'P',
    /// The run is over.
    End = b'E',
}

pub(super) struct Process {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
    /// It holds the executable.
    _folder: TempDir,
}

impl Process {
    /// Builds the C, and starts a run on these memories.
    pub(super) fn start(emitted: &Emitted, memories: &Memories<'_>) -> Checked<Self> {
        let folder = TempDir::new().map_err(|why| cannot("make a folder for the C", &why))?;
        let mut files = Staged::default();
        files.add_text(&folder.path().join("model.h"), &emitted.header)?;
        files.add_text(&folder.path().join("model.c"), &emitted.source)?;
        files.add_text(&folder.path().join("sizes.h"), &sizes_header(emitted, memories))?;
        files.add_text(&folder.path().join("harness.c"), include_str!("harness.c"))?;
        files.commit()?;
        build(folder.path())?;

        let mut command = Command::new(folder.path().join("harness"));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|why| cannot("run the C that was built", &why))?;
        let streams = child.stdin.take().zip(child.stdout.take());
        let (input, output) = streams.ok_or_else(|| Diagnostic::bug("a process has no pipes"))?;

        let mut process = Self { child, input, output, _folder: folder };
        process.send(memories.arenas.iter().chain([&memories.weights, &memories.remote]))?;
        Ok(process)
    }

    fn send<'a>(&mut self, mut blocks: impl Iterator<Item = &'a Vec<u8>>) -> Checked<()> {
        let sent = blocks.try_for_each(|block| self.input.write_all(block));
        sent.map_err(|_| self.stopped(None))
    }

    /// Lets the process go on from a probe, with these arenas.
    pub(super) fn resume(&mut self, memories: &Memories<'_>) -> Checked<()> {
        self.send(memories.arenas.iter())
    }

    /// Waits for the next event, and takes the memories as they are then. If the process is in a
    /// kernel, that is the one of the step `running`.
    pub(super) fn wait_for(
        &mut self,
        event: Event,
        memories: &mut Memories<'_>,
        running: Option<&Name>,
    ) -> Checked<()> {
        let mut first = [0];
        if self
            .output
            .read_exact(&mut first)
            .and_then(|()| memories.receive(&mut self.output))
            .is_err()
        {
            return Err(self.stopped(running));
        }
        if first == [event as u8] {
            return Ok(());
        }
        Err(Diagnostic::error("unverified", "the C's run failed where the executor's didn't")
            .help("an index is out of range; check the kernels that compute it"))
    }

    /// The error for a process that has ended before its run did.
    fn stopped(&mut self, running: Option<&Name>) -> Diagnostic {
        let status = self.child.wait().map_or_else(|why| why.to_string(), |it| it.to_string());
        let place = running.map_or(String::new(), |step| format!(" in the step `{step}`"));
        let error = Diagnostic::error("unverified", format!("the C stopped{place} ({status})"))
            .help("to find out why, set `CFLAGS` to `-g -fsanitize=address,undefined`");
        match running {
            Some(step) => error.at_value(step, "this step"),
            None => error,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already, which is as good.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// What `harness.c` needs to know of the program.
fn sizes_header(emitted: &Emitted, memories: &Memories<'_>) -> String {
    let blocks = memories.arenas.iter().chain([&memories.weights, &memories.remote]);
    let mut text = format!("static const size_t sizes[] = {{{}}};\n", listed(blocks.map(Vec::len)));
    text += &format!("#define ARENAS {}\n", memories.arenas.len());
    text += &format!("#define ALIGNMENT {}\n", memories.alignment());
    text += &format!("#define WRITES_WEIGHTS {}\n", u8::from(memories.are_weights_written()));
    let mut sizes = String::new();
    let chosen = memories.program.chosen_dimensions();
    if !chosen.is_empty() {
        let each = listed(chosen.iter().map(|dimension| memories.sizes.of(dimension)));
        sizes = format!(", (const size_t[]){{{each}}}");
    }
    text += &format!("#define AND_SIZES {sizes}\n");
    if !emitted.row_inputs.is_empty() {
        let layouts = emitted.row_inputs.iter().map(|input| row_layout(input, memories));
        text += &format!("#define ROW_INPUTS {}\n", listed(layouts));
    }
    for op in &emitted.op_hooks {
        text += &format!("HOOK({op})\n");
    }
    text
}

/// The initialiser of an input's `struct row_input`.
fn row_layout(&RowInput { input, axis }: &RowInput, memories: &Memories<'_>) -> String {
    let ty = &memories.program.plan.graph[input].ty;
    let planes: usize = ty.shape[..axis].iter().product();
    let row_bytes = ty.with_shape(&ty.shape[axis + 1..]).bytes();
    format!("{{{}}}", listed([memories.received[&input], planes, ty.shape[axis], row_bytes]))
}

/// Builds `harness` in the folder, with the compiler in `CC` and any further flags in `CFLAGS`.
fn build(folder: &Path) -> Checked<()> {
    let compiler = std::env::var("CC").unwrap_or_default();
    let mut words = compiler.split_whitespace();
    let name = words.next().unwrap_or("cc");
    let flags = std::env::var("CFLAGS").unwrap_or_default();

    // The folder is not made the current one, so that paths in the flags keep their meaning.
    let mut command = Command::new(name);
    command.args(words).args(FLAGS).args([folder.join("model.c"), folder.join("harness.c")]);
    command.args(flags.split_whitespace()).args(["-lm", "-o"]).arg(folder.join("harness"));
    let output =
        command.output().map_err(|why| cannot(&format!("run the C compiler `{name}`"), &why))?;
    if output.status.success() {
        return Ok(());
    }

    let errors =
        String::from_utf8_lossy(&output.stderr).replace(&format!("{}/", folder.display()), "");
    let shown: Vec<&str> = errors.lines().take(SHOWN_LINES).collect();
    let message = format!("`{name}` can't build the emitted C:\n{}", shown.join("\n"));
    Err(Diagnostic::error("unverified", message).help(
        "check each kernel's `function` and `arguments` against its file; `tuck compile --emit c` \
         writes the same code",
    ))
}

fn cannot(what: &str, why: &io::Error) -> Diagnostic {
    Diagnostic::error("unverified", format!("can't {what}: {why}")).help(
        "`--c` needs a C compiler for this machine, as `cc` or in `CC`, and a temporary folder",
    )
}
