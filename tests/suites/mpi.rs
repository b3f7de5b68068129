//! `tuck run --mpi` on 4 ranks, over loopback, against the same replicas on threads.

#[path = "compiler/commands/folder.rs"]
#[expect(dead_code, reason = "the other tests of commands use the rest")]
mod folder;

use std::process::Command;
use std::sync::Mutex;

use folder::{Folder, floats, npy};
use serde_json::Value as Json;

/// Open MPI's options for TCP on loopback alone, on any number of cores, in a container. A job that
/// hangs is ended.
const LAUNCH: &str = "--allow-run-as-root --oversubscribe --bind-to none --timeout 300 --mca plm isolated \
    --mca pml ob1 --mca osc sm --mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo \
    --mca mpi_yield_when_idle 1";
const RUN: &str = "run a.tuck --replicas 4 --inputs in";

/// No size is a multiple of 4, and `w` takes several blocks to gather and several messages to save.
const LAYERS: &str =
    "graph main(x: f32[3, 1101], w: weight f32[1101, 1001], v: weight f32[1001, 7], b: weight f32[7]) {
  y = add(matmul(tanh(matmul(x, w)), v), b)
  return y
}";
/// A rank fails between the two collectives if its index is out of range.
const LOOKUP: &str = "graph main(x: f32[70001], i: i32[1], w: weight f32[1]) {
  picked = gather(all_reduce(x), i)
  y = all_reduce(mul(x, mul(picked, w)), op=\"mean\")
  return y
}";

fn random(shape: &[usize], seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let elements: Vec<_> =
        (0..shape.iter().product()).map(|_: usize| (rng.f32() - 0.5) / 4.0).collect();
    floats(
        &format!("({})", shape.iter().map(|extent| format!("{extent},")).collect::<String>()),
        &elements,
    )
}

fn indices(indices: [i32; 4]) -> Vec<u8> {
    npy("<i4", "False", "(4, 1)", &indices.map(i32::to_le_bytes).concat())
}

fn layers() -> Folder {
    let folder = Folder::with(LAYERS);
    let shapes: [&[usize]; 5] = [&[4, 3, 1101], &[4, 3, 7], &[1101, 1001], &[1001, 7], &[7]];
    for ((name, shape), seed) in ["x", "targets", "w", "v", "b"].iter().zip(shapes).zip(0..) {
        folder.write(&format!("in/{name}.npy"), random(shape, seed));
    }
    folder
}

/// A folder with the same inputs in `in` and `other`.
fn lookup() -> Folder {
    let folder = Folder::with(LOOKUP);
    for inputs in ["in", "other"] {
        folder.write(&format!("{inputs}/x.npy"), random(&[4, 70001], 0));
        folder.write(&format!("{inputs}/i.npy"), indices([0, 1, 2, 3]));
        folder.write(&format!("{inputs}/w.npy"), random(&[1], 1));
    }
    folder
}

impl Folder {
    /// The standard output and error of a job that must end with `status`. Each group of ranks has
    /// its own arguments.
    #[track_caller]
    fn launch(&self, groups: &[(usize, &str)], status: i32) -> [String; 2] {
        // Ranks spin while they wait, so jobs side by side would crawl.
        static TURN: Mutex<()> = Mutex::new(());
        let mut command = Command::new("mpirun");
        command.args(LAUNCH.split_whitespace()).current_dir(self.root());
        for (position, (count, arguments)) in groups.iter().enumerate() {
            command.args((position > 0).then_some(":")).args([
                "-n",
                &count.to_string(),
                env!("CARGO_BIN_EXE_tuck"),
            ]);
            command.args(arguments.split(' '));
        }
        let output = TURN
            .lock()
            .map(|_turn| command.output())
            .unwrap()
            .expect("Open MPI's `mpirun` is on the path");
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{groups:?}\n{}", texts.concat());
        texts
    }

    /// Runs on threads and on ranks, and asserts that they write the same. `@` in `options` stands
    /// for a folder of each.
    #[track_caller]
    fn matches_threads(&self, options: &str) -> [String; 2] {
        let arguments = |own: &str| format!("{RUN} --outputs @/out {options}").replace('@', own);
        let on_threads = self.succeeds(&arguments("threads"));
        let [on_ranks, _] = self.launch(&[(4, &(arguments("ranks") + " --mpi"))], 0);
        assert!(!self.list("threads/out").is_empty());
        for written in self.list("threads") {
            let [threads, ranks] = ["threads", "ranks"].map(|own| format!("{own}/{written}"));
            assert_eq!(self.list(&threads), self.list(&ranks));
            for file in self.list(&threads) {
                let is_same = self.read(&format!("{threads}/{file}"))
                    == self.read(&format!("{ranks}/{file}"));
                assert!(is_same, "{written}/{file} differs with `{options}`");
            }
        }
        [on_threads, on_ranks]
    }

    /// Asserts that a job writes nothing, and shows just one diagnostic, which holds each of
    /// `wanted`.
    #[track_caller]
    fn job_fails(&self, groups: &[(usize, &str)], wanted: &[&str]) {
        let [output, errors] = self.launch(groups, 1);
        assert!(
            wanted.iter().all(|part| errors.contains(part)),
            "it doesn't say {wanted:?}:\n{errors}"
        );
        assert_eq!(
            [errors.matches('×').count(), errors.matches("help:").count()],
            [1, 1],
            "{errors}"
        );
        assert_eq!((output, self.list("out")), (String::new(), vec![]));
    }

    /// As [`Folder::job_fails`], where rank 2 alone has `odd` in place of `usual` in its arguments.
    #[track_caller]
    fn odd_rank_fails(&self, options: &str, [usual, odd]: [&str; 2], wanted: &[&str]) {
        let arguments = format!("{RUN} --outputs out --mpi {options}");
        let arguments = arguments.trim_end();
        self.job_fails(
            &[(2, arguments), (1, &arguments.replace(usual, odd)), (1, arguments)],
            wanted,
        );
    }
}

#[test]
fn sharded_inference_is_the_same_as_on_threads() {
    let reports = layers().matches_threads("--pipeline sharded --repeat 2 --threads 2 --json");
    let [threads, ranks] = reports.map(|report| {
        let mut report: Json = report.parse().unwrap();
        assert!(report["median_ms"].take().as_f64().unwrap() > 0.0);
        report
    });
    assert_eq!(threads, ranks);
    assert!(ranks["sent_bytes"].as_u64().unwrap() > 3 << 20);
}

#[test]
fn sharded_training_saves_and_resumes_as_on_threads() {
    let (folder, train) = (layers(), "--pipeline train_sharded --set optimiser=adam --repeat 2");
    folder.matches_threads(&format!("{train} --save @/first"));
    folder.matches_threads(&format!("{train} --weights @/first --save @/second --set frozen=[v]"));
    let [start, first, second] =
        ["in", "ranks/first", "ranks/second"].map(|at| folder.read(&format!("{at}/w.npy")));
    assert!(start[128..] != first[128..] && first != second && start.len() == second.len());
    assert!(folder.read("ranks/first/v.npy") == folder.read("ranks/second/v.npy"));
}

#[test]
fn groups_and_weights_that_are_dealt_out_are_the_same_as_on_threads() {
    let folder = Folder::with(
        "graph main(x: f32[7, 45], w: weight f32[45, 9], none: f32[0]) {
  h = all_reduce(matmul(x, w), op=\"mean\", stride=2, in_place=true)
  part = reduce_scatter(transpose(h), op=\"square_add\", size=2)
  y = replicated_all_gather(neg(part))
  empty = all_reduce(none)
  next = add(w, 1.0)
  return y, empty, next into w
}",
    );
    folder.write("in/x.npy", random(&[7, 45], 0)).write("in/w.npy", random(&[4, 45, 9], 1));
    folder.write("in/none.npy", random(&[0], 0)).matches_threads("--repeat 3 --save @/saved");
    assert_eq!(folder.read("ranks/saved/w.npy").len(), folder.read("in/w.npy").len());
}

#[test]
fn the_first_rank_alone_writes_and_warns() {
    let folder = lookup();
    folder.write("given/w.npy", random(&[1], 2)).write("given/stray.npy", random(&[1], 2));
    let arguments = |outputs: &str| format!("{RUN} --mpi --weights given --outputs {outputs}");
    let [_, said] = folder.launch(&[(1, &arguments("out")), (3, &arguments("elsewhere"))], 0);
    assert_eq!(
        [said.matches("is not read").count(), said.matches("wrote 1 output").count()],
        [1, 1],
        "{said}"
    );
    assert_eq!((folder.list("out"), folder.list("elsewhere")), (vec!["y.npy".into()], vec![]));
}

#[test]
fn ranks_must_match_the_replicas() {
    let (folder, arguments) = (lookup(), format!("{RUN} --outputs out --mpi"));
    folder.job_fails(
        &[(3, &arguments)],
        &["× the job has 3 ranks, but the program has 4 replicas", "--replicas 3"],
    );
    folder.odd_rank_fails("", ["--replicas 4", "--replicas 2"], &["on rank 2 (", "has 2 replicas"]);
    let [_, said] = folder.launch(&[(2, &format!("{RUN} --outputs out"))], 0);
    assert!(said.contains("add `--mpi`"), "{said}");
}

#[test]
fn ranks_must_agree() {
    let folder = lookup();
    let about = |subject: &str| format!("× ranks 0 and 2 disagree about {subject}");
    folder.write("b.tuck", LOOKUP.replace("mean", "max")).write("other/w.npy", random(&[1], 2));
    folder.odd_rank_fails("", ["a.tuck", "b.tuck"], &[&about("the program")]);
    folder.odd_rank_fails("--repeat 2", ["--repeat 2", "--repeat 3"], &[&about("`--repeat`")]);
    folder.odd_rank_fails("", ["--inputs in", "--inputs other"], &[&about("the weight `w`")]);
    folder
        .write("a.tuck", "graph main(w: weight f32[1]) {\n  y = mine(w)\n  next = neg(w)\n  return y, next into w\n}");
    for body in ["exp", "sin"] {
        folder.write(
            &format!("{body}_op.yaml"),
            format!("{{ op: mine, inputs: [x], body: {body}(x) }}"),
        );
        folder.write(
            &format!("{body}.yaml"),
            format!("{{ extends: default, ops: [./{body}_op.yaml] }}"),
        );
    }
    folder.odd_rank_fails("--pipeline exp.yaml", ["exp", "sin"], &[&about("the program")]);
    folder.odd_rank_fails(
        "--pipeline exp.yaml",
        ["--mpi", "--mpi --save kept"],
        &[&about("what is saved")],
    );
}

#[test]
fn a_rank_that_fails_before_the_run_ends_the_job() {
    let folder = lookup();
    folder.write("b.tuck", LOOKUP.replace("gather", "gahter"));
    folder.odd_rank_fails("", ["a.tuck", "b.tuck"], &["on rank 2 (", "gahter", "b.tuck:2"]);
    for file in ["x", "w"] {
        folder.write(&format!("other/{file}.npy"), "cut short");
        folder.odd_rank_fails(
            "",
            ["--inputs in", "--inputs other"],
            &["on rank 2 (", &format!("other/{file}.npy")],
        );
    }
    let arguments = format!("{RUN} --outputs out --mpi");
    let [_, said] = folder.launch(&[(3, &arguments), (1, &format!("{arguments} --mistake"))], 2);
    assert!(said.contains("--mistake"), "{said}");
}

#[test]
fn the_lowest_rank_that_fails_in_the_run_ends_the_job() {
    let (folder, arguments) = (lookup(), format!("{RUN} --outputs out --mpi --repeat 3"));
    for (given, culprit) in
        [([0, 0, 0, 80000], 3), ([0, 80000, 0, 90000], 1), ([80000, 0, 0, 0], 0)]
    {
        folder.write("in/i.npy", indices(given));
        folder
            .job_fails(&[(4, &arguments)], &[&format!("on rank {culprit} ("), "80000", "a.tuck:2"]);
    }
}

#[test]
fn a_file_that_cannot_be_written_ends_the_job_with_none_written() {
    let folder = layers();
    folder.write("taken", "a file");
    let arguments = format!("{RUN} --outputs out --mpi --pipeline train_sharded --save taken");
    folder.job_fails(&[(4, &arguments)], &["on rank 0 (", "can't write `taken/"]);
}
