//! `tuck run`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use clap::Args;
use tuck_driver::{Ir, Model, Outcome, Request};
use tuck_ir::{Diagnostic, Graph, Name, Node, Output, Tensor, Type, counted};
use tuck_ops::{Checked, Library, Uncached};
use tuck_program::Program;
use tuck_run::{Executor, Options, Replicas, Weight};

use super::{ModelOptions, Session, Threads};
use crate::disk::{Staged, deliver};
use crate::npy::{self, Npy};
use crate::replicas::ReplicaAxis;
use crate::saved::{Saved, spare_model};
use crate::weights;

/// An input of up to this many elements may be fixed, where its values decide a shape.
const MAX_FIXED: usize = 4096;
/// As much stack as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// The folder that holds `NAME.npy` for each input, and for each weight of a `.tuck` program
    #[arg(long, value_name = "DIR")]
    inputs: PathBuf,
    /// The folder to write `NAME.npy` to for each output
    #[arg(long, value_name = "DIR")]
    outputs: PathBuf,
    /// A folder of weights and optimiser state, such as `--save` writes, to take in place of the model's
    #[arg(long, value_name = "DIR")]
    weights: Option<PathBuf>,
    /// The folder to write the updated weights and the optimiser's state to, after the last run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Run this many times in one arena, and write the last results. Under `train`, each run is a step
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    threads: Threads,
    /// Print the time of a run as JSON
    #[arg(long)]
    json: bool,
}

/// Everything that succeeded, or else every refusal.
fn all<T>(results: impl Iterator<Item = Checked<T>>) -> Outcome<Vec<T>> {
    let (done, refused): (Vec<_>, Vec<_>) = results.partition(Result::is_ok);
    if refused.is_empty() {
        Ok(done.into_iter().flatten().collect())
    } else {
        Err(refused.into_iter().filter_map(Result::err).collect())
    }
}

/// Binds an ONNX model's dimensions, and the inputs that decide its shapes, from the files in `folder`.
pub(super) fn bind_inputs(session: &Session, request: &mut Request, folder: &Path) -> Outcome<()> {
    let inputs = session.db.onnx_inputs(&request.model)?.unwrap_or_default();
    let axis = ReplicaAxis::of(&session.db, request)?;
    for (input, file) in inputs.iter().zip(all(inputs.iter().map(|input| Npy::find(folder, &input.name)))?) {
        let rank = input.dims.as_ref().map_or(file.ty.rank(), Vec::len);
        let part = |replica| axis.part(file.clone(), &input.name, rank, replica);
        let ty = part(0)?.ty;
        if ty.elements() <= MAX_FIXED {
            // All the replicas run one program, so only a value that they share can decide a shape.
            let mut values = (0..axis.count()).map(|replica| part(replica)?.read()).collect::<Checked<Vec<_>>>()?;
            values.dedup();
            if let [shared] = &values[..] {
                request.bindings.values.insert(input.name.clone(), shared.clone());
            }
        }
        request.bindings.types.insert(input.name.clone(), ty);
    }
    Ok(())
}

/// Copies the inputs into the arena one at a time, so that they are never all held outside it.
pub(super) fn fill(
    replicas: &mut Replicas,
    graph: &Graph,
    input: impl Fn(usize, &Node) -> Checked<Tensor>,
) -> Outcome<()> {
    let copy = |replica: usize, executor: &mut Executor, node: &Node| -> Checked<()> {
        let place = executor.input_mut(&node.name).ok_or_else(|| Diagnostic::bug("an input is missing"))?;
        let dtype = if place.len() < node.ty.bytes() { node.ty.dtype.narrowed() } else { node.ty.dtype };
        let tensor = input(replica, node)?.exactly_as(dtype).map_err(|value| {
            let message = format!("the input `{}` holds {value}, but the target holds it as {dtype}", node.name);
            Diagnostic::error("too-wide", message)
                .help("use smaller values, or turn the target's `narrow_integers` off")
        })?;
        place.copy_from_slice(tensor.bytes());
        Ok(())
    };
    let deal = |node| replicas.iter_mut().enumerate().try_for_each(|(replica, executor)| copy(replica, executor, node));
    all(graph.inputs().map(|(_, node)| node).map(deal)).map(drop)
}

/// The bytes of an output in the model's own type, which is wider than the program's if the target narrows integers.
pub(super) fn output_bytes<'e>(
    replicas: &'e Replicas,
    replica: usize,
    name: &str,
    ty: &Type,
) -> Checked<Cow<'e, [u8]>> {
    let widened = |bytes: Cow<'e, [u8]>| match bytes.len() < ty.bytes() {
        true => {
            let narrow = Tensor::from_bytes(ty.with_dtype(ty.dtype.narrowed()), bytes.to_vec())?;
            Some(Cow::Owned(narrow.exactly_as(ty.dtype).ok()?.bytes().to_vec()))
        }
        false => Some(bytes),
    };
    widened(replicas.output(replica, name)?).ok_or_else(|| Diagnostic::bug("an output has the wrong size"))
}

/// Compiles, and keeps only what a run needs: a search leaves more behind than many an arena holds.
///
/// A thread of its own has a heap of its own, so nothing that lasts is put among what is about to be freed.
fn compile_apart(session: &mut Session, request: &Request) -> Outcome<(Model, Ir, Arc<Program>, Library)> {
    let compile = || {
        let compilation = session.db.compile(request)?;
        let (model, program) = (compilation.model()?.clone(), session.program(&compilation)?);
        let kept = (model, compilation.source()?, program, compilation.oracle().library().clone());
        session.forget();
        Ok(kept)
    };
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile).map_err(Diagnostic::bug)?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// glibc keeps freed pages resident until it is asked not to.
fn return_freed_memory() {
    // SAFETY: it takes no pointer, and frees nothing that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::malloc_trim(0) };
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let mut request = self.options.request(session)?;
        bind_inputs(session, &mut request, &self.inputs)?;
        let axis = ReplicaAxis::of(&session.db, &request)?;
        let (model, source, program, library) = compile_apart(session, &request)?;
        session.show(&self.ignored_files(&model));
        let (graph, path) = (source.graph(), Path::new(&*request.model));
        let saved = self.weights.as_ref().map_or(Ok(Saved::default()), |folder| Saved::open(folder, graph))?;
        session.show(&saved.strays);
        let files = self.files(graph, &saved)?;
        spare_model(&model, path, &self.inputs, files.keys().cloned())?;
        let mut weight = |replica: usize, node: &Node| {
            let given = saved.weight(axis, node, replica)?.or_else(|| weights::stored(&model, path, node));
            given.map_or_else(|| axis.weight(&self.inputs, node, replica), Ok)
        };
        let mut replicas = Replicas::new(
            &Uncached(&library),
            &program,
            &mut weight,
            Options { threads: self.threads.count(), ..Options::default() },
        )?;
        let (arena_bytes, mut times) = (program.arena_bytes(), Vec::new());
        let sent_bytes = program.sent_bytes(&Uncached(&library))?;
        drop(program);
        return_freed_memory();
        for _ in 0..self.repeat {
            fill(&mut replicas, graph, |replica, node| axis.input(&self.inputs, node, replica))?;
            let start = Instant::now();
            replicas.run()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        write(&files, &replicas, axis, &mut weight)?;
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]);
        if self.json {
            let figures = serde_json::json!({ "median_ms": median, "runs": times.len(), "threads": self.threads.count(), "arena_bytes": arena_bytes, "exchanged_bytes": replicas[0].exchanged_bytes(), "replicas": replicas.len(), "sent_bytes": sent_bytes });
            return Ok(deliver(None, &format!("{figures}\n"))?);
        }
        let also = self.save.as_ref().map_or(String::new(), |folder| {
            format!(", and {} to {}", counted(files.len() - graph.results().count(), "weight"), folder.display())
        });
        eprintln!(
            "wrote {} to {}{also}; a run took {median:.2} ms",
            counted(graph.results().count(), "output"),
            self.outputs.display()
        );
        Ok(())
    }

    /// A warning for each file that is named after a value which the model itself supplies.
    fn ignored_files(&self, model: &Model) -> Vec<Diagnostic> {
        let sources = model.ir.graph().nodes.iter().filter(|node| node.op.is_static_source());
        let files = sources.filter(|_| model.weights.is_some()).map(|node| npy::path_for(&self.inputs, &node.name));
        let warn = |path: PathBuf| {
            Diagnostic::warning(
                "ignored-input",
                format!("`{}` is not read: the model holds that value itself", path.display()),
            )
            .help("remove its initializer from the model to make it an input")
        };
        files.filter(|path| path.exists()).map(warn).collect()
    }

    /// The files to write. A weight that was loaded is saved even if it is now frozen, so that the folder is whole.
    fn files<'g>(&self, graph: &'g Graph, saved: &Saved) -> Checked<BTreeMap<PathBuf, Content<'g>>> {
        let result =
            |output: &'g Output| (&self.outputs, &output.name, Content::Result(output, &graph[output.value].ty));
        let mut wanted: Vec<_> = graph.results().map(result).collect();
        if let Some(folder) = &self.save {
            let updates: BTreeMap<_, _> = graph.updates().into_iter().map(|(at, weight)| (weight, at)).collect();
            if updates.is_empty() {
                return Err(Diagnostic::error("unwritable", "no weight is updated, so there is nothing to save")
                    .help("add `--pipeline train`, or leave `--save` out"));
            }
            for (weight, node) in graph.weights() {
                let update = updates.get(&weight).map(|&at| Content::Update(&graph.outputs[at], &node.ty));
                let content = update.or(saved.has(node).then_some(Content::Unchanged(node)));
                wanted.extend(content.map(|content| (folder, &node.name, content)));
            }
        }
        let (mut files, mut names) = (BTreeMap::new(), BTreeMap::<PathBuf, &Name>::new());
        for (folder, name, content) in wanted {
            let path = npy::path_for(folder, name);
            let is_repeated = |other: &&Name| *other == name && matches!(content, Content::Result(..));
            if let Some(other) = names.insert(path.clone(), name).filter(|other| !is_repeated(other)) {
                let message =
                    format!("the outputs `{other}` and `{name}` would both be written to `{}`", path.display());
                return Err(Diagnostic::error("unwritable", message).help("rename one in the model"));
            }
            files.insert(path, content);
        }
        Ok(files)
    }
}

/// What a run writes to one file.
enum Content<'g> {
    Result(&'g Output, &'g Type),
    Update(&'g Output, &'g Type),
    Unchanged(&'g Node),
}

/// Writes all the files, or none. A weight that is the same on every replica is saved once, to suit any number of them.
fn write(
    files: &BTreeMap<PathBuf, Content<'_>>,
    replicas: &Replicas,
    axis: ReplicaAxis,
    weight: &mut dyn FnMut(usize, &Node) -> Checked<Weight>,
) -> Checked<()> {
    let mut staged = Staged::default();
    for (path, content) in files {
        let mut part = |replica: usize| match *content {
            Content::Result(output, ty) | Content::Update(output, ty) => {
                output_bytes(replicas, replica, &output.name, &ty.whole())
            }
            Content::Unchanged(node) => {
                let whole = Node { ty: node.ty.whole(), ..node.clone() };
                Ok(Cow::Owned(weights::load(weight(replica, &whole)?, &whole)?.bytes().to_vec()))
            }
        };
        let parts = (0..replicas.len()).map(&mut part).collect::<Checked<Vec<_>>>()?;
        let (ty, parts) = match *content {
            Content::Update(_, ty) | Content::Unchanged(Node { ty, .. })
                if parts.iter().all(|part| *part == parts[0]) =>
            {
                (ty.whole(), &parts[..1])
            }
            Content::Result(_, ty) | Content::Update(_, ty) | Content::Unchanged(Node { ty, .. }) => {
                (axis.stacked(&ty.whole()), &parts[..])
            }
        };
        staged.add(path, |file| npy::write(file, &ty, parts))?;
    }
    staged.commit()
}
