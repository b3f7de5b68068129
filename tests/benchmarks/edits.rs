//! Prints the time from an edit to the new checked program, and to the editor's answer, beside a
//! fresh compile's.
//!
//! `cargo bench --bench edits -- 500` takes a program of 500 ops in place of 10,000.

#[expect(dead_code, reason = "the editor's tests use the rest")]
#[path = "../suites/editor/client.rs"]
mod client;

use std::error::Error;
use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tuck::cli::Disk;
use tuck_driver::{Database, Request};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Each time is the median of this many.
const REPEATS: usize = 7;
/// A compile is cancelled at this many moments, evenly spread.
const INTERRUPTIONS: u32 = 12;
const PIPELINE: &str = "edited.yaml";
const PROGRAM: &str = "edited.tuck";

/// `default`, with an option of its last pass.
fn pipeline(align: usize) -> String {
    format!("extends: default\nedits:\n  - {{ override: pack, with: {{ align: {align} }} }}\n")
}

/// A chain of residual blocks. The middle one has this activation.
fn program(ops: usize, activation: &str) -> Outcome<String> {
    let mut text = "graph main(x0: f32[16, 64], w: weight f32[64, 64]) {\n".to_string();
    let blocks = ops / 4;
    for block in 0..blocks {
        let activation = if block == blocks / 2 { activation } else { "relu" };
        writeln!(text, "  h{block} = matmul(x{block}, w)\n  a{block} = {activation}(h{block})")?;
        writeln!(
            text,
            "  s{block} = softmax(a{block})\n  x{} = add(s{block}, x{block})",
            block + 1
        )?;
    }
    Ok(text + &format!("  return x{blocks}\n}}\n"))
}

/// A model whose edits are timed.
struct Subject {
    request: Request,
    /// The model's text, and that text with one op changed. An ONNX model has none.
    texts: Option<[String; 2]>,
}

impl Subject {
    fn database(&self) -> Database {
        let mut db = Database::new(Arc::new(Disk::edited()));
        db.set_file(PIPELINE, pipeline(64));
        if let Some([text, _]) = &self.texts {
            db.set_file(PROGRAM, text.clone());
        }
        db
    }

    fn compile(&self, db: &Database) -> Outcome<()> {
        let compilation = db.compile(&self.request).map_err(|error| error.to_string())?;
        compilation.program().map(drop).map_err(|errors| errors[0].to_string().into())
    }

    fn fresh(&self) -> Outcome<Duration> {
        median(|_| {
            let start = Instant::now();
            let db = self.database();
            self.compile(&db).map(|()| start.elapsed())
        })
    }

    /// The time to answer an edit that takes a file from one text to the other.
    fn edit(&self, path: &str, texts: &[String; 2]) -> Outcome<Duration> {
        let mut db = self.database();
        self.compile(&db)?;
        median(|repeat| {
            let start = Instant::now();
            db.set_file(path, texts[1 - repeat % 2].clone());
            self.compile(&db).map(|()| start.elapsed())
        })
    }

    /// The longest that an edit waited for a compile to stop.
    fn longest_wait(&self, fresh: Duration) -> Duration {
        let wait = |moment: u32| {
            let mut db = self.database();
            let clone = db.clone();
            std::thread::scope(|scope| {
                scope.spawn(move || _ = clone.cancellable(|db| self.compile(db)));
                std::thread::sleep(fresh * moment / INTERRUPTIONS);
                let start = Instant::now();
                db.set_file(PIPELINE, pipeline(16));
                start.elapsed()
            })
        };
        (0..INTERRUPTIONS).map(wait).max().unwrap_or_default()
    }

    fn print_row(&self, name: &str) -> Outcome<()> {
        let fresh = self.fresh()?;
        let cell = |time: Duration| {
            format!("{} ({:.3}x)", milliseconds(time), time.div_duration_f64(fresh))
        };
        // An ONNX model takes no comment, so its pipeline does.
        let (path, text) = match &self.texts {
            Some([text, _]) => (PROGRAM, text.clone()),
            None => (PIPELINE, pipeline(64)),
        };
        let comment = cell(self.edit(path, &[text.clone(), format!("# A comment.\n{text}")])?);
        let op = match &self.texts {
            Some(texts) => cell(self.edit(PROGRAM, texts)?),
            None => String::new(),
        };
        let option = cell(self.edit(PIPELINE, &[pipeline(64), pipeline(1 << 13)])?);
        let wait = milliseconds(self.longest_wait(fresh));
        let fresh = milliseconds(fresh);
        println!("| {name} | {fresh} | {comment} | {op} | {option} | {wait} |");
        Ok(())
    }
}

/// The time from replacing a file's text in `tuck lsp` to having its diagnostics and a hover.
fn editor_answer(texts: &[String; 2]) -> Outcome<Duration> {
    let mut editor = client::Editor::new();
    editor.set(PROGRAM, &texts[0]);
    median(|repeat| {
        let start = Instant::now();
        let errors = editor.set(PROGRAM, &texts[1 - repeat % 2]);
        let hover = editor.hover(PROGRAM, 1, 3);
        let is_right = errors.is_empty() && hover.contains("f32[16, 64]");
        if is_right {
            Ok(start.elapsed())
        } else {
            Err(format!("the editor got {errors:?} and `{hover}`").into())
        }
    })
}

fn median(time: impl FnMut(usize) -> Outcome<Duration>) -> Outcome<Duration> {
    let mut times = (0..REPEATS).map(time).collect::<Outcome<Vec<_>>>()?;
    times.sort();
    Ok(times[REPEATS / 2])
}

fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1e3)
}

fn main() -> Outcome<()> {
    // cargo passes `--bench` too.
    let ops = match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(ops) => ops.parse()?,
        None => 10_000,
    };
    println!(
        "| Model | Fresh compile | A comment | One op | An option of `pack` | Longest wait to \
         cancel |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let texts = [program(ops, "relu")?, program(ops, "tanh")?];
    let written = Subject { request: Request::new(PROGRAM, PIPELINE), texts: Some(texts.clone()) };
    written.print_row(&format!("{ops} ops"))?;
    for name in ["resnet50", "vit_base"] {
        let path = format!("{}/tests/models/{name}.onnx", env!("CARGO_MANIFEST_DIR"));
        Subject { request: Request::new(&path, PIPELINE), texts: None }.print_row(name)?;
    }
    let answer = editor_answer(&texts)?;
    let ratio = answer.div_duration_f64(written.fresh()?);
    println!(
        "\nThe editor answers a changed op among {ops} in {} ({ratio:.3}x).",
        milliseconds(answer)
    );
    Ok(())
}
