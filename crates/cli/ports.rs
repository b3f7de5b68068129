//! Inputs on their way from files into the arena, and outputs on their way out.
//!
//! A target may hold a 64-bit input or output in 32 bits. Files always have the model's own types,
//! so values are narrowed and widened here.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tuck_config::Pipeline;
use tuck_driver::{Outcome, Request};
use tuck_import::{PortInfo, Ports};
use tuck_ir::{Diagnostic, Graph, Name, Node, State, Tensor, Type};
use tuck_ops::Checked;
use tuck_run::{Executor, Replicas};

use super::npy::{self, Npy, NpyFolder};
use super::session::Session;
use crate::support::MAX_STATIC_INPUT_ELEMENTS;

/// Tells the importer what the files in `folder` show: the sizes of a model's dimensions,
/// which optional inputs are given, and the values that may decide a shape.
pub(crate) fn bind_inputs(
    session: &Session,
    request: &mut Request,
    folder: NpyFolder<'_>,
) -> Outcome<()> {
    let (pipeline, _) = session.db.pipeline(&request.pipeline, &request.overrides)?;
    let Ports { mut inputs, stored, states, .. } = session.db.declared_ports(request)?;
    let given: BTreeSet<Name> = match npy::files_in(folder.path) {
        Ok(files) => files.into_iter().map(|file| file.name).collect(),
        // A model with no inputs at all needs no folder.
        Err(_) if inputs.is_empty() => BTreeSet::new(),
        Err(error) => return Err(error.into()),
    };

    let mut warnings = Vec::new();
    for name in pipeline.fixed.keys().filter(|name| given.contains(*name)) {
        let help = "remove the file, or don't fix the input";
        warnings.push(ignored(folder, name, "that input is fixed").help(help));
    }
    for name in stored.iter().filter(|name| given.contains(*name)) {
        let help = "list it among the model's inputs too, or give a weight with `--weights`";
        warnings.push(ignored(folder, name, "it is an initializer, and not an input").help(help));
    }
    for name in states.iter().filter(|name| given.contains(*name)) {
        let help = "remove the file, or start from it with `tuck run --load-state`";
        warnings.push(ignored(folder, name, "that input is state").help(help));
    }
    session.show(&warnings);

    inputs.retain(|input| !input.is_optional || given.contains(&input.name));
    let files = collect_all(inputs.iter().map(|input| Npy::find(folder.path, &input.name)))?;
    for (input, file) in inputs.iter().zip(&files) {
        bind_input(request, pipeline, folder, input, file)?;
    }
    Ok(())
}

fn bind_input(
    request: &mut Request,
    pipeline: &Pipeline,
    folder: NpyFolder<'_>,
    input: &PortInfo,
    file: &Npy,
) -> Checked<()> {
    let rank = input.dims.as_ref().map_or(file.ty.rank(), Vec::len);
    let slice_for = |replica| file.slice_for(folder.axis, &input.name, rank, replica);
    let ty = slice_for(0)?.ty;

    // Old models list every weight as an input. One that is given must still be trained.
    let may_be_trained = input.is_optional && ty.dtype.is_float() && ty == file.ty;
    if may_be_trained && pipeline.autodiff().is_some() {
        request.bindings.initializers.insert(input.name.clone(), file.read()?);
        return Ok(());
    }

    if ty.elements() <= MAX_STATIC_INPUT_ELEMENTS {
        // All the replicas run one program, so only a value that they share can decide a shape.
        let first = slice_for(0)?.read()?;
        let mut is_shared = true;
        for replica in 1..folder.axis.count() {
            is_shared &= slice_for(replica)?.read()? == first;
        }
        if is_shared {
            request.bindings.values.insert(input.name.clone(), first);
        }
    }
    request.bindings.types.insert(input.name.clone(), ty);
    Ok(())
}

fn ignored(folder: NpyFolder<'_>, name: &str, why: &str) -> Diagnostic {
    let path = npy::path_for(folder.path, name);
    Diagnostic::warning("ignored-input", format!("`{}` is not read: {why}", path.display()))
}

/// Copies the inputs into the arenas one at a time, so that they are never all held outside them.
///
/// `value_of` gives the value of an input on a replica. Its shapes decide the sizes of the run.
pub(crate) fn fill_inputs(
    replicas: &mut Replicas,
    graph: &Graph,
    value_of: impl Fn(usize, &Node) -> Checked<Tensor>,
) -> Outcome<()> {
    let mut shapes = BTreeMap::new();
    for (_, input) in graph.arguments().filter(|(_, input)| input.ty.is_bounded()) {
        shapes.insert(&input.name, value_of(replicas[0].replica(), input)?.ty().shape.to_vec());
    }
    replicas.fit_inputs(&mut |name| shapes.remove(name).ok_or_else(missing_input))?;

    let fill_everywhere = |input: &Node| -> Checked<()> {
        for executor in replicas.iter_mut() {
            let value = value_of(executor.replica(), input)?;
            fill_input(executor, &input.name, &value)?;
        }
        Ok(())
    };
    collect_all(graph.arguments().map(|(_, input)| input).map(fill_everywhere))?;
    Ok(())
}

/// Sets each state of a graph from its file.
pub(crate) fn load_state(
    replicas: &mut Replicas,
    graph: &Graph,
    folder: NpyFolder<'_>,
) -> Outcome<()> {
    for executor in replicas.iter_mut() {
        let read = |state: State| {
            let node = &graph[state.input];
            Ok((node.name.clone(), folder.input(node, executor.replica())?))
        };
        let values = collect_all(graph.states().into_iter().map(read))?;
        executor.set_state(&values)?;
    }
    Ok(())
}

fn fill_input(executor: &mut Executor, name: &str, value: &Tensor) -> Checked<()> {
    let dtype = executor.input_dtype(name).ok_or_else(missing_input)?;
    let narrowed = value.exactly_as(dtype).map_err(|misfit| {
        // Only an input that is an index is narrowed, and every valid index fits.
        let message = format!("the input `{name}` holds {misfit}, which is no index of its axis");
        Diagnostic::error("index", message).help("check the inputs")
    })?;
    executor.input_mut(name).ok_or_else(missing_input)?.copy_from_slice(narrowed.bytes());
    Ok(())
}

fn missing_input() -> Diagnostic {
    Diagnostic::bug("an input is missing")
}

/// The `bytes` that the program gives for an output, as those of the model's own type `ty`.
pub(crate) fn widened<'a>(
    replicas: &Replicas,
    name: &str,
    bytes: Cow<'a, [u8]>,
    ty: &Type,
) -> Checked<Cow<'a, [u8]>> {
    let held = match replicas[0].output_dtype(name) {
        Some(held) if held != ty.dtype => held,
        _ => return Ok(bytes),
    };
    let wide = Tensor::from_bytes(ty.with_dtype(held), bytes.into_owned())
        .and_then(|narrow| narrow.exactly_as(ty.dtype).ok())
        .ok_or_else(|| Diagnostic::bug("an output has the wrong size"))?;
    Ok(Cow::Owned(wide.bytes().to_vec()))
}

/// Every value, or else every refusal, so that the user can put all the files right at once.
fn collect_all<T>(results: impl Iterator<Item = Checked<T>>) -> Outcome<Vec<T>> {
    let mut values = Vec::new();
    let mut refusals = Vec::new();
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(refusal) => refusals.push(refusal),
        }
    }
    if refusals.is_empty() { Ok(values) } else { Err(refusals) }
}
