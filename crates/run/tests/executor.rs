//! Programs written by hand, run in their arenas.

use std::path::Path;
use std::sync::LazyLock;

use tuck_config::{Document, read_ops};
use tuck_ir::{Diagnostic, Node, Plan, Scalar, Tensor, syntax};
use tuck_ops::{Checked, Library, Uncached, elaborate};
use tuck_program::Program;
use tuck_run::{Executor, KernelCall, Options, Weight};

const OPS: &str = "
- op: boost
  doc: Only its author can compute it.
  inputs: [x]
  attributes: { by: { type: float } }
  results: [{ dtype: dtype(x), shape: shape(x) }]
  variants: [{ over: x }]
";

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    Library::new(read_ops(&Document::parse(&"ops.yaml".into(), OPS).unwrap()).unwrap()).unwrap()
});

fn program(text: &str) -> Program {
    let file = "test.tuck".into();
    let (units, errors) = syntax::parse_file(&file, text);
    assert_eq!(errors, []);
    let main = elaborate(&Uncached(&LIBRARY), &file, &units).unwrap();
    let plan = Plan { graph: (*main.graph).clone(), storage: main.storage.unwrap() };
    Program::read(&file, plan, &units[0].buffers).unwrap()
}

/// An executor whose every weight counts up from 0.
fn executor(text: &str, options: Options) -> Checked<Executor> {
    let mut counting = |node: &Node| {
        assert_ne!(&*node.name, "unused", "a weight that nothing reads was asked for");
        Ok(Weight::Tensor(Tensor::from_fn(node.ty.clone(), |position| {
            Scalar::Int(position as i128)
        })))
    };
    Executor::new(&Uncached(&LIBRARY), &program(text), &mut counting, options)
}

fn from_file(text: &str, path: &Path, offset: u64) -> Checked<Executor> {
    let mut weight = |_: &Node| Ok(Weight::File { path: path.into(), offset });
    Executor::new(&Uncached(&LIBRARY), &program(text), &mut weight, Options::default())
}

fn bytes(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// The output `y` for the input `x`.
fn run(executor: &mut Executor, x: &[f32]) -> Checked<Vec<f32>> {
    executor.input_mut("x").unwrap().copy_from_slice(&bytes(x.iter().copied()));
    executor.run()?;
    let output = executor.output("y").unwrap();
    let (elements, _) = output.as_chunks();
    Ok(elements.iter().copied().map(f32::from_le_bytes).collect())
}

/// Asserts that something is refused, with a fix, in words that are about the value `subject`.
#[track_caller]
fn assert_says<T>(outcome: Checked<T>, subject: &str, words: &[&str]) {
    let error: Diagnostic = outcome.err().expect("it was not refused");
    assert_eq!(error.subject().map_or("", |name| name), subject, "{error}");
    assert!(
        words.iter().all(|word| error.message.contains(word)) && error.help.is_some(),
        "{error}"
    );
}

const SUM: &str = "program main(x: f32[3], w: weight f32[3], unused: weight f32[3]) {
    buffer x at 0 { 0:12 live start to end }
    y = add(x, w) over x @ x
    return y
}";

#[test]
fn a_program_runs_again_on_new_inputs() {
    let executor = &mut executor(SUM, Options::default()).unwrap();
    assert_eq!(run(executor, &[1.0, 1.0, 1.0]).unwrap(), [1.0, 2.0, 3.0]);
    assert_eq!(run(executor, &[5.0, 0.0, 5.0]).unwrap(), [5.0, 1.0, 7.0]);
    assert!(executor.input_mut("w").is_none() && executor.output("x").is_err());
}

#[test]
fn a_weight_file_needs_no_alignment_but_must_be_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights.bin");
    assert_says(from_file(SUM, &path, 0), "w", &["can't read", "weights.bin"]);
    assert_says(from_file(SUM, folder.path(), 0), "w", &["it is not a file"]);
    std::fs::write(&path, []).unwrap();
    assert_says(from_file(SUM, &path, 0), "w", &["too short", "has 0 bytes"]);
    std::fs::write(&path, [vec![9; 5], bytes([10.0, 20.0, 30.0])].concat()).unwrap();
    assert_eq!(run(&mut from_file(SUM, &path, 5).unwrap(), &[1.0; 3]).unwrap(), [11.0, 21.0, 31.0]);
    assert_says(from_file(SUM, &path, 6), "w", &["too short", "weights.bin", "byte 18"]);
    assert_says(from_file(SUM, &path, u64::MAX), "w", &["too short"]);
}

#[test]
fn lazy_weights_are_derived_in_pieces() {
    let text = "program main(x: f32[1], w: weight f32[1500, 2000]) {
        buffer x at 0 { 0:4 live start to end }
        doubled = add(w, w) lazy
        turned = transpose(doubled) view @ doubled strides [1, 2000]
        y = neg(turned) lazy
        return y
    }";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes((0..3_000_000).map(|position| position as f32))).unwrap();
    let y = run(&mut from_file(text, file.path(), 0).unwrap(), &[0.0]).unwrap();
    assert!(
        y.into_iter().eq((0..3_000_000).map(|at| -2.0 * (at % 1500 * 2000 + at / 1500) as f32))
    );
}

#[test]
fn poison_shows_a_read_of_dead_memory() {
    let text = |last: &str| {
        format!(
            "program main(x: f32[2]) {{
            buffer x at 0 {{ 0:8 live start to {last} }}
            buffer a at 8 {{ 0:8 live a to end }}
            a = relu(x)
            y = add(a, x) over a @ a
            return y
        }}"
        )
    };
    let y = |last, poison| {
        run(&mut executor(&text(last), Options { poison, ..Options::default() })?, &[-1.0, 2.0])
    };
    assert_eq!(y("y", true).unwrap(), [-1.0, 4.0]);
    assert_eq!(y("a", false).unwrap(), [-1.0, 4.0]);
    assert!(y("a", true).unwrap().iter().all(|element| element.is_nan()));
}

#[test]
fn an_opaque_op_runs_its_users_kernel_through_views() {
    let text = "program main(x: f32[2, 2]) {
        buffer x at 0 { 0:16 live start to y }
        buffer y at 16 { 0:16 live y to end }
        turned = transpose(x) view @ x strides [1, 2]
        boosted = boost(turned, by=10) over turned @ x strides [1, 2]
        y = identity(boosted)
        return y
    }";
    let with = |kernel: fn(&mut KernelCall) -> Result<(), String>| {
        let mut options = Options::default();
        options.kernels.register("boost", kernel);
        run(&mut executor(text, options)?, &[1.0, 2.0, 3.0, 4.0])
    };
    let boosted = with(|call| {
        let by = call.attribute("by").and_then(|by| by.as_scalar()).ok_or("no factor")?.as_f64();
        (0..call.result_type().elements()).try_for_each(|at| {
            call.write(at, Scalar::Float(call.read(0, at)?.as_f64() * by + at as f64))
        })
    });
    assert_eq!(boosted.unwrap(), [10.0, 31.0, 22.0, 43.0]);
    assert_says(
        with(|call| call.write(4, Scalar::Int(0))),
        "boosted",
        &["`boost`", "no position 4"],
    );
    assert_says(with(|call| call.read(1, 0).map(drop)), "boosted", &["operand 1"]);
    assert_says(executor(text, Options::default()), "boosted", &["`boost`", "no kernel"]);
}

#[test]
fn a_bad_index_names_its_step() {
    let text = "program main(x: f32[2]) {
        buffer x at 0 { 0:8 live start to y }
        buffer y at 8 { 0:4 live y to end }
        y = gather(x, i64[1] {2})
        return y
    }";
    assert_says(
        run(&mut executor(text, Options::default()).unwrap(), &[0.0; 2]),
        "y",
        &["`y`", "index 2"],
    );
}

#[test]
fn a_program_that_would_stray_is_refused() {
    for (storage, why) in [
        ("@ x + 1", "outside its buffer"),
        ("@ x strides [-1]", "outside its buffer"),
        ("@ x strides [0]", "repeats"),
        ("@ x + 2 strides [-1]", "not row-major"),
        ("@ w", "outside its buffer"),
    ] {
        assert_says(executor(&SUM.replace("@ x", storage), Options::default()), "y", &[why]);
    }
    let vast = SUM.replace("at 0", &format!("at {}", 1u64 << 47));
    assert_says(executor(&vast, Options::default()), "", &["can't allocate", "the arena"]);
    assert_says(executor(SUM, Options { threads: 0, ..Options::default() }), "", &["0 threads"]);
}
