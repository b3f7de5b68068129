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

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use fastrand::Rng;
use tuck::cli::Renderer;
use tuck_driver::{Database, Outcome};
use tuck_ir::Name;
use xxhash_rust::xxh3::xxh3_64;

use crate::{database, seeds};

/// Only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(120);
/// As much as the command line has.
const STACK_BYTES: usize = 8 << 20;

/// What a sample is damaged and tried with.
struct Bench {
    db: Database,
    rng: Rng,
    /// The files that differ from those on disk, the damaged one last.
    changed: Vec<(Name, Vec<u8>)>,
    /// The file whose values diagnostics name.
    model: Option<Name>,
}

impl Bench {
    fn set_file(&mut self, path: &str, content: impl Into<Vec<u8>>) {
        let content = content.into();
        self.db.set_file(path, content.clone());
        self.changed.push((path.into(), content));
    }

    /// Whether an attempt ends in a result, or else why it is a fault of tuck's. The files are then
    /// put back.
    fn judge(&mut self, attempt: impl FnOnce(&mut Self) -> Outcome<()>) -> Result<bool, String> {
        let verdict = catch_unwind(AssertUnwindSafe(|| {
            let Err(errors) = attempt(self) else { return Ok(true) };
            let renderer =
                Renderer { db: &self.db, model: self.model.as_ref(), graph: "main", colour: false };
            let shown = renderer.all(&errors);
            if errors.is_empty() || shown.contains("a bug in tuck") {
                Err(shown)
            } else {
                Ok(false)
            }
        }));
        let verdict = verdict.unwrap_or_else(|panic| {
            self.db = database();
            let why = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(format!("a panic: {}", why.unwrap_or_default()))
        });
        let changed = std::mem::take(&mut self.changed);
        changed.iter().for_each(|(path, _)| _ = self.db.reload(path));
        let quote = |(path, content): &(Name, Vec<u8>)| match str::from_utf8(content) {
            Ok(text) if !path.ends_with(".onnx") => format!("\n--- {path}\n{text}"),
            _ => {
                let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
                    .join(format!("{}.{path}", self.rng.get_seed()).replace('/', "-"));
                fs::write(&kept, content).unwrap();
                format!("\n--- {path} is kept as {}", kept.display())
            }
        };
        verdict.map_err(|why| why + &changed.iter().map(quote).collect::<String>())
    }
}

/// Tries each named sample in each round, and lists every fault.
///
/// With `TUCK_FUZZ_ONLY=WORDS`, it tries just those whose names hold these words.
fn fuzz<S: Sync + Send + 'static>(
    usual_rounds: u64,
    samples: Vec<(String, S)>,
    attempt: fn(&mut Bench, &S) -> Outcome<()>,
) {
    let only = std::env::var("TUCK_FUZZ_ONLY").unwrap_or_default();
    let work = move |started: Sender<String>| {
        let mut bench =
            Bench { db: database(), rng: Rng::with_seed(0), changed: Vec::new(), model: None };
        let (mut accepted, mut refused, mut faults) = (0, 0, Vec::new());
        for round in seeds("TUCK_FUZZ", usual_rounds) {
            for (name, sample) in samples.iter().filter(|(name, _)| name.contains(&only)) {
                let case = format!("round {round} of {name}");
                _ = started.send(case.clone());
                println!("{case}");
                bench.rng.seed(xxh3_64(case.as_bytes()));
                match bench.judge(|bench| attempt(bench, sample)) {
                    Ok(true) => accepted += 1,
                    Ok(false) => refused += 1,
                    Err(why) => {
                        println!("FAULT in {case}: {why}\n");
                        faults.push(case);
                    }
                }
            }
        }
        println!("{accepted} accepted, {refused} refused, {} faults", faults.len());
        assert!(faults.is_empty(), "tuck is at fault in {faults:#?}");
        let shows_much = if accepted + refused < 100 {
            refused + accepted > 0
        } else {
            accepted.min(refused) > 0
        };
        assert!(
            shows_much || !only.is_empty(),
            "nothing was tried, or the damage is too heavy or too light"
        );
    };
    let (started, cases) = channel();
    let worker =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || work(started)).unwrap();
    let mut latest = String::new();
    loop {
        match cases.recv_timeout(HANG) {
            Ok(case) => latest = case,
            Err(RecvTimeoutError::Timeout) => panic!("tuck hangs in {latest}"),
            Err(RecvTimeoutError::Disconnected) => return worker.join().unwrap(),
        }
    }
}

/// Whether to try a sample. Unless `TUCK_FUZZ` is set, only about one in `period` is.
fn is_tried(name: &str, period: u64) -> bool {
    std::env::var_os("TUCK_FUZZ").is_some() || xxh3_64(name.as_bytes()).is_multiple_of(period)
}

/// The files at any depth under a folder of the project whose names end in `suffix`, in order.
fn files(folder: &str, suffix: &str) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_string()]);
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
