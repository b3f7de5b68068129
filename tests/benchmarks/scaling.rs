//! Prints the CPU time and the peak memory of each command, on graphs of a usual size and of ten
//! times that.
//!
//! `cargo bench --bench scaling -- concat train` takes only the shapes and the commands that are
//! named. The pipelines that search with `fit` take minutes, so they run only by name or with
//! `--all`.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use npyz::WriterBuilder;
use tuck_ir::{grouped, listed};

type Outcome<T> = Result<T, Box<dyn Error>>;

const ROWS: u64 = 16;
const WIDTH: u64 = 64;
const FACTOR: usize = 10;

/// A program whose input is `x` and whose weights are `w0`, `w1` and so on, and the rules to add to
/// its pipeline.
struct Case {
    weights: usize,
    lines: Vec<String>,
    outputs: String,
    rules: usize,
}

/// A kind of graph that can be made at any size.
struct Shape {
    name: &'static str,
    usual: usize,
    case: fn(usize) -> Case,
}

const SHAPES: [Shape; 7] = [
    Shape { name: "chain", usual: 1000, case: chain },
    Shape { name: "weights", usual: 300, case: weights },
    Shape { name: "fan-out", usual: 300, case: fan_out },
    Shape { name: "slices", usual: 300, case: slices },
    Shape { name: "concat", usual: 300, case: concat },
    Shape { name: "outputs", usual: 300, case: outputs },
    Shape { name: "rules", usual: 100, case: |rules| Case { rules, ..chain(200) } },
];

/// A case with one weight. Its lines start from `v0`.
fn case(lines: impl Iterator<Item = String>, outputs: String) -> Case {
    Case {
        weights: 1,
        lines: ["v0 = matmul(x, w0)".into()].into_iter().chain(lines).collect(),
        outputs,
        rules: 0,
    }
}

/// Residual blocks of four ops.
fn chain(ops: usize) -> Case {
    let block = |at: usize| format!("v{} = add(softmax(relu(matmul(v{at}, w0))), v{at})", at + 1);
    case((0..ops / 4).map(block), format!("v{}", ops / 4))
}

fn weights(weights: usize) -> Case {
    let layer = |at: usize| format!("v{at} = matmul(v{}, w{at})", at - 1);
    Case { weights, ..case((1..weights).map(layer), format!("v{}", weights - 1)) }
}

fn branches(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|at| format!("b{at} = mul(v0, {}.5)", at + 1))
}

fn branch_names(count: usize) -> String {
    listed((0..count).map(|at| format!("b{at}")))
}

fn summed(branches: impl Iterator<Item = String>, count: usize) -> Case {
    let sums = (1..count).map(|at| {
        let so_far = if at == 1 { "b0".into() } else { format!("s{}", at - 1) };
        format!("s{at} = add({so_far}, b{at})")
    });
    case(branches.chain(sums), format!("s{}", count - 1))
}

/// Readers of one value, which are then summed.
fn fan_out(readers: usize) -> Case {
    summed(branches(readers), readers)
}

/// The same, but each reads a slice of its own.
fn slices(slices: usize) -> Case {
    let whole = format!("whole_of = tanh(tile(v0, repeats=[{slices}, 1]))");
    let slice = |at: u64| {
        format!("b{at} = exp(slice(whole_of, starts=[{}], ends=[{}]))", at * ROWS, (at + 1) * ROWS)
    };
    summed([whole].into_iter().chain((0..slices as u64).map(slice)), slices)
}

fn concat(parts: usize) -> Case {
    case(
        branches(parts).chain([format!("y = concat({}, axis=0)", branch_names(parts))]),
        "y".into(),
    )
}

fn outputs(outputs: usize) -> Case {
    case(branches(outputs), branch_names(outputs))
}

fn write_zeros(path: &Path, shape: [u64; 2]) -> Outcome<()> {
    let mut writer = npyz::WriteOptions::new()
        .default_dtype()
        .shape(&shape)
        .writer(File::create(path)?)
        .begin_nd()?;
    writer.extend((0..shape[0] * shape[1]).map(|_| 0f32))?;
    Ok(writer.finish()?)
}

impl Case {
    /// Writes the program, its tensors and its rules.
    fn write(&self, folder: &Path) -> Outcome<()> {
        let weights =
            listed((0..self.weights).map(|at| format!("w{at}: weight f32[{WIDTH}, {WIDTH}]")));
        let lines = self.lines.join("\n  ");
        let outputs = &self.outputs;
        let text = format!(
            "graph main(x: f32[{ROWS}, {WIDTH}], {weights}) {{\n  {lines}\n  return {outputs}\n}}\n"
        );
        fs::write(folder.join("m.tuck"), text)?;
        let tensors = folder.join("in");
        fs::create_dir(&tensors)?;
        write_zeros(&tensors.join("x.npy"), [ROWS, WIDTH])?;
        write_zeros(&tensors.join("w0.npy"), [WIDTH, WIDTH])?;
        for at in 1..self.weights {
            fs::hard_link(tensors.join("w0.npy"), tensors.join(format!("w{at}.npy")))?;
        }
        // Each rule matches every `add`, and its condition is then false.
        let rule = |at| {
            let when = format!("rank(a) > {}", at + 2);
            format!("  - {{ name: r{at}, match: 'add(a, b)', when: '{when}', to: 'add(b, a)' }}\n")
        };
        let rules: String = (0..self.rules).map(rule).collect();
        Ok(fs::write(folder.join("rules.yaml"), format!("engine: rewrite\nrules:\n{rules}"))?)
    }

    fn measure(&self, folder: &Path, job: &Job) -> Outcome<Cost> {
        let edits =
            if self.rules > 0 { "edits: [{ after: fold, insert: [./rules.yaml] }]\n" } else { "" };
        fs::write(folder.join("p.yaml"), format!("extends: {}\n{edits}", job.pipeline))?;
        let mut tuck = Command::new(env!("CARGO_BIN_EXE_tuck"));
        tuck.args(job.command.split(' '))
            .args(["m.tuck", "--pipeline", "p.yaml"])
            .current_dir(folder);
        let log = folder.join("log");
        tuck.stdout(Stdio::null()).stderr(File::create(&log)?);
        cost_of(&mut tuck).map_err(|why| {
            format!("{why}\n{}", fs::read_to_string(&log).unwrap_or_default()).into()
        })
    }
}

/// A row of the tables.
struct Job {
    name: String,
    pipeline: String,
    command: &'static str,
}

/// `compile` under each built-in pipeline, and the other commands under `default`.
fn jobs() -> Outcome<Vec<Job>> {
    let mut jobs = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines"))? {
        if let Some(name) = entry?.file_name().to_string_lossy().strip_suffix(".yaml") {
            let command = if name.contains("sharded") { "compile --replicas 2" } else { "compile" };
            let searches = name.contains("smallest") || name.contains("offload");
            if !searches || is_given(name) || is_given("--all") {
                jobs.push(Job { name: name.into(), pipeline: name.into(), command });
            }
        }
    }
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    let others = [
        ("--emit c", "compile --emit c --weights in -o c"),
        ("run", "run --inputs in --outputs out --threads 1"),
        ("explain", "explain"),
    ];
    jobs.extend(others.map(|(name, command)| Job {
        name: name.into(),
        pipeline: "default".into(),
        command,
    }));
    Ok(jobs)
}

#[derive(Clone, Copy)]
struct Cost {
    /// In user mode.
    seconds: f64,
    /// The most that was resident.
    mebibytes: i64,
}

/// Runs a command, and waits with `wait4`, which gives the usage of that child alone.
fn cost_of(command: &mut Command) -> Outcome<Cost> {
    let child = command.spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and `wait4` writes only to the two places that it is
    // given.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child, &mut status, 0, &mut usage), usage)
    };
    if waited != child || status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    let seconds = usage.ru_utime.tv_sec as f64 + usage.ru_utime.tv_usec as f64 / 1e6;
    // macOS counts bytes, and Linux KiB.
    let shift = if cfg!(target_os = "macos") { 20 } else { 10 };
    Ok(Cost { seconds, mebibytes: usage.ru_maxrss >> shift })
}

fn is_given(word: &str) -> bool {
    std::env::args().any(|given| given == word)
}

/// Those that are named on the command line, or all if none is.
fn chosen<T>(all: impl IntoIterator<Item = T>, name: impl Fn(&T) -> &str) -> Vec<T> {
    let (named, others): (Vec<_>, _) = all.into_iter().partition(|one| is_given(name(one)));
    if named.is_empty() { others } else { named }
}

fn main() -> Outcome<()> {
    let shapes = chosen(SHAPES, |shape| shape.name);
    let jobs = chosen(jobs()?, |job| &job.name);
    // For each job, a cost for each shape at each size.
    let mut costs = vec![Vec::new(); jobs.len()];
    for case in shapes.iter().flat_map(|shape| [shape.usual, FACTOR * shape.usual].map(shape.case))
    {
        let folder = tempfile::tempdir()?;
        case.write(folder.path())?;
        for (job, row) in jobs.iter().zip(&mut costs) {
            row.push(case.measure(folder.path(), job)?);
        }
    }
    let print = |title: &str, figure: fn(Cost) -> String| {
        let heads =
            shapes.iter().map(|shape| format!(" {}, {} |", shape.name, grouped(shape.usual)));
        println!("| {title} |{}\n|---|{}", heads.collect::<String>(), "--:|".repeat(shapes.len()));
        for (job, row) in jobs.iter().zip(&costs) {
            let cells =
                row.chunks(2).map(|pair| format!(" {} → {} |", figure(pair[0]), figure(pair[1])));
            println!("| `{}` |{}", job.name, cells.collect::<String>());
        }
        println!();
    };
    print("Seconds", |cost| format!("{:.2}", cost.seconds));
    print("MiB", |cost| cost.mebibytes.to_string());
    Ok(())
}
