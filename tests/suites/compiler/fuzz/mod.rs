//! Damaged copies of the project's own files. Each must end in a result, or in a diagnostic that
//! doesn't blame tuck.
//!
//! A round damages each sample once. `TUCK_FUZZ=N` runs the rounds below `N`, and `TUCK_FUZZ=A..B`
//! a range of them. The damage depends on just the round and the sample, so a new sample changes no
//! other's.

mod data;
mod findings;
mod models;
mod protobuf;
mod stages;
mod text;
mod yaml;

use std::any::Any;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use tuck::cli::Renderer;
use tuck_driver::{Database, Outcome};
use tuck_ir::{Diagnostic, Name};
use xxhash_rust::xxh3::xxh3_64;

use crate::{database, seeds};

/// Only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(120);
/// As much as the command line has.
const STACK_BYTES: usize = 8 << 20;

/// Something to damage.
struct Sample<T> {
    /// What a fault is reported under. With the round, it also seeds the damage.
    name: String,
    content: T,
}

impl<T> Sample<T> {
    fn new(name: impl Into<String>, content: T) -> Self {
        Self { name: name.into(), content }
    }
}

/// Damages a sample, and gives it to tuck.
type Attempt<T> = fn(&mut Fuzzer, &T) -> Outcome<()>;

/// How an attempt ended.
enum Verdict {
    Accepted,
    /// With a diagnostic about the input.
    Refused,
    /// tuck panicked, blamed itself, or failed without a word.
    Fault(String),
}

/// A file that differs from the one on disk.
struct ChangedFile {
    path: Name,
    content: Vec<u8>,
}

/// What a sample is damaged and tried with.
struct Fuzzer {
    db: Database,
    rng: Rng,
    /// The files that the present attempt has set, the damaged one last.
    changed: Vec<ChangedFile>,
    /// The file whose values diagnostics name.
    model: Option<Name>,
}

impl Fuzzer {
    fn new() -> Self {
        Self { db: database(), rng: Rng::with_seed(0), changed: Vec::new(), model: None }
    }

    fn set_file(&mut self, path: &str, content: impl Into<Vec<u8>>) {
        let content = content.into();
        self.db.set_file(path, content.clone());
        self.changed.push(ChangedFile { path: path.into(), content });
    }

    /// Makes an attempt, and then puts the files back. A fault quotes the files that led to it.
    fn judge(&mut self, attempt: impl FnOnce(&mut Self) -> Outcome<()>) -> Verdict {
        let caught = catch_unwind(AssertUnwindSafe(|| match attempt(self) {
            Ok(()) => Verdict::Accepted,
            Err(errors) => self.judge_refusal(&errors),
        }));
        let mut verdict = caught.unwrap_or_else(|panic| {
            // The panic may have left a query half done.
            self.db = database();
            Verdict::Fault(format!("a panic: {}", panic_message(&*panic)))
        });
        for file in std::mem::take(&mut self.changed) {
            self.db.reload(&file.path);
            if let Verdict::Fault(why) = &mut verdict {
                *why += &self.quote(&file);
            }
        }
        verdict
    }

    /// Rendering is part of the test, since damage makes for odd spans and names.
    fn judge_refusal(&self, errors: &[Diagnostic]) -> Verdict {
        let renderer =
            Renderer { db: &self.db, model: self.model.as_ref(), graph: "main", colour: false };
        let shown = renderer.all(errors);
        if errors.is_empty() || shown.contains("a bug in tuck") {
            Verdict::Fault(shown)
        } else {
            Verdict::Refused
        }
    }

    /// A file's text, for a report. A binary file is saved, and the report says where.
    fn quote(&self, ChangedFile { path, content }: &ChangedFile) -> String {
        if let Ok(text) = str::from_utf8(content)
            && !path.ends_with(".onnx")
            && !path.ends_with(".tflite")
        {
            return format!("\n--- {path}\n{text}");
        }
        let name = format!("{}.{path}", self.rng.get_seed()).replace('/', "-");
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::write(&kept, content).unwrap();
        format!("\n--- {path} is kept as {}", kept.display())
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    match panic.downcast_ref::<String>() {
        Some(message) => message,
        None => panic.downcast_ref::<&str>().copied().unwrap_or_default(),
    }
}

/// Tries each sample in each round, and lists every fault.
///
/// The work is on a thread of its own, so that this one can name the case in which tuck hangs.
fn fuzz<T: Sync + Send + 'static>(usual_rounds: u64, samples: Vec<Sample<T>>, attempt: Attempt<T>) {
    let (started, cases) = channel();
    let work = move || run_rounds(usual_rounds, &samples, attempt, &started);
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap();
    let mut latest = String::new();
    loop {
        match cases.recv_timeout(HANG) {
            Ok(case) => latest = case,
            Err(RecvTimeoutError::Timeout) => panic!("tuck hangs in {latest}"),
            Err(RecvTimeoutError::Disconnected) => return worker.join().unwrap(),
        }
    }
}

/// Sends the name of each case to `started`, and then tries it.
///
/// With `TUCK_FUZZ_ONLY=WORDS`, it tries just the samples whose names hold these words.
fn run_rounds<T>(
    usual_rounds: u64,
    samples: &[Sample<T>],
    attempt: Attempt<T>,
    started: &Sender<String>,
) {
    let only = std::env::var("TUCK_FUZZ_ONLY").unwrap_or_default();
    let mut fuzzer = Fuzzer::new();
    let mut accepted = 0;
    let mut refused = 0;
    let mut faults = Vec::new();
    for round in seeds("TUCK_FUZZ", usual_rounds) {
        for sample in samples.iter().filter(|sample| sample.name.contains(&only)) {
            let case = format!("round {round} of {}", sample.name);
            _ = started.send(case.clone());
            println!("{case}");
            fuzzer.rng.seed(xxh3_64(case.as_bytes()));
            match fuzzer.judge(|fuzzer| attempt(fuzzer, &sample.content)) {
                Verdict::Accepted => accepted += 1,
                Verdict::Refused => refused += 1,
                Verdict::Fault(why) => {
                    println!("FAULT in {case}: {why}\n");
                    faults.push(case);
                }
            }
        }
    }
    println!("{accepted} accepted, {refused} refused, {} faults", faults.len());
    assert!(faults.is_empty(), "tuck is at fault in {faults:#?}");

    // A few cases may all end alike by chance, but a hundred should not.
    let tried = accepted + refused;
    let is_informative = if tried < 100 { tried > 0 } else { accepted > 0 && refused > 0 };
    assert!(
        is_informative || !only.is_empty(),
        "nothing was tried, or the damage is too heavy or too light"
    );
}

/// Whether to try a sample. Unless `TUCK_FUZZ` is set, only about one in `period` is.
fn is_tried(name: &str, period: u64) -> bool {
    std::env::var_os("TUCK_FUZZ").is_some() || xxh3_64(name.as_bytes()).is_multiple_of(period)
}

/// The files at any depth under a folder of the project whose names end in `suffix`, in order.
fn files(folder: &str, suffix: &str) -> Vec<String> {
    let mut files = Vec::new();
    let mut folders = vec![folder.to_string()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
            let path = format!("{folder}/{}", entry.file_name().display());
            if entry.path().is_dir() && !path.ends_with("node_modules") {
                folders.push(path);
            } else if path.ends_with(suffix) {
                files.push(path);
            }
        }
    }
    files.sort();
    files
}

/// Cuts a file short, or changes a few of its bytes, whatever they mean.
fn damage_bytes(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.is_empty() {
        return bytes;
    }
    let at = rng.usize(..bytes.len());
    match rng.u8(..5) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes[at] = rng.choice([0, 1, 0x7f, 0x80, 0xff, b'\r', b'\t']).unwrap(),
        3 => bytes.insert(at, rng.u8(..)),
        _ => _ = bytes.drain(at..bytes.len().min(at + rng.usize(1..9))),
    }
    bytes
}
