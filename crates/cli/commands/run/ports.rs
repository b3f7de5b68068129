//! Inputs on their way into the arena, and outputs on their way out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use tuck_driver::{Outcome, Request};
use tuck_import::Ports;
use tuck_ir::{Diagnostic, Graph, Node, Tensor, Type};
use tuck_ops::Checked;
use tuck_run::{Executor, Replicas};

use crate::commands::Session;
use crate::npy::{self, Npy};
use crate::replicas::ReplicaAxis;

/// An input of up to this many elements may be fixed, where its values decide a shape.
pub(crate) const MAX_FIXED: usize = 4096;

/// Everything that succeeded, or else every refusal.
fn all<T>(results: impl Iterator<Item = Checked<T>>) -> Outcome<Vec<T>> {
    let (done, refused): (Vec<_>, Vec<_>) = results.partition(Result::is_ok);
    if refused.is_empty() {
        Ok(done.into_iter().flatten().collect())
    } else {
        Err(refused.into_iter().filter_map(Result::err).collect())
    }
}

/// Binds an ONNX model's dimensions, the optional inputs that are given, and the inputs that decide
/// its shapes, from the files in `folder`. It warns of each file whose values the model can't take.
pub(in crate::commands) fn bind_inputs(
    session: &Session,
    request: &mut Request,
    folder: &Path,
) -> Outcome<()> {
    let (pipeline, _) = session.db.pipeline(&request.pipeline, &request.overrides)?;
    let Ports { mut inputs, stored } = session.db.onnx_ports(request)?;
    // A model with no inputs at all needs no folder.
    let names = npy::names_in(folder);
    let names = if inputs.is_empty() { names.unwrap_or_default() } else { names? };
    let given: BTreeSet<&str> = names.iter().map(String::as_str).collect();

    let fixed = pipeline.fixed.keys().filter(|name| given.contains(&***name));
    let fixed = fixed.map(|name| {
        unread(folder, name, "that input is fixed", "remove the file, or don't fix the input")
    });
    let stored = stored.iter().filter(|name| given.contains(&***name)).map(|name| {
        let help = "list it among the model's inputs too, or give a weight with `--weights`";
        unread(folder, name, "it is an initializer, and not an input", help)
    });
    session.show(&fixed.chain(stored).collect::<Vec<_>>());

    inputs.retain(|input| !input.is_optional || given.contains(&*input.name));
    let axis = ReplicaAxis::of(&session.db, request)?;
    for (input, file) in
        inputs.iter().zip(all(inputs.iter().map(|input| Npy::find(folder, &input.name)))?)
    {
        let rank = input.dims.as_ref().map_or(file.ty.rank(), Vec::len);
        let part = |replica| axis.part(file.clone(), &input.name, rank, replica);
        let ty = part(0)?.ty;
        // Old models list every weight as an input. One that is given must still be trained.
        let may_be_trained = input.is_optional && ty.dtype.is_float() && ty == file.ty;
        if may_be_trained && pipeline.is_differentiated() {
            request.bindings.initializers.insert(input.name.clone(), file.read()?);
            continue;
        }
        if ty.elements() <= MAX_FIXED {
            // All the replicas run one program, so only a value that they share can decide a shape.
            let mut values = (0..axis.count())
                .map(|replica| part(replica)?.read())
                .collect::<Checked<Vec<_>>>()?;
            values.dedup();
            if let [shared] = &values[..] {
                request.bindings.values.insert(input.name.clone(), shared.clone());
            }
        }
        request.bindings.types.insert(input.name.clone(), ty);
    }
    Ok(())
}

fn unread(folder: &Path, name: &str, why: &str, help: &str) -> Diagnostic {
    let message = format!("`{}` is not read: {why}", npy::path_for(folder, name).display());
    Diagnostic::warning("ignored-input", message).help(help)
}

/// Copies the inputs into the arena one at a time, so that they are never all held outside it.
pub(in crate::commands) fn fill(
    replicas: &mut Replicas,
    graph: &Graph,
    input: impl Fn(usize, &Node) -> Checked<Tensor>,
) -> Outcome<()> {
    let copy = |executor: &mut Executor, node: &Node| -> Checked<()> {
        let replica = executor.replica();
        let missing = || Diagnostic::bug("an input is missing");
        let dtype = executor.input_dtype(&node.name).ok_or_else(missing)?;
        let place = executor.input_mut(&node.name).ok_or_else(missing)?;
        let tensor = input(replica, node)?.exactly_as(dtype).map_err(|value| {
            // Only an input that is an index is narrowed.
            let message =
                format!("the input `{}` holds {value}, which is no index of its axis", node.name);
            Diagnostic::error("index", message).help("check the inputs")
        })?;
        place.copy_from_slice(tensor.bytes());
        Ok(())
    };
    let deal = |node| replicas.iter_mut().try_for_each(|executor| copy(executor, node));
    all(graph.inputs().map(|(_, node)| node).map(deal)).map(drop)
}

/// The bytes of one replica's output, in the model's own type.
pub(in crate::commands) fn output_bytes<'e>(
    replicas: &'e Replicas,
    replica: usize,
    name: &str,
    ty: &Type,
) -> Checked<Cow<'e, [u8]>> {
    widened(replicas, name, replicas.output(replica, name)?, ty)
}

/// An output's bytes in the model's own type, which is wider than the program's if the target
/// narrows it.
pub(super) fn widened<'e>(
    replicas: &Replicas,
    name: &str,
    bytes: Cow<'e, [u8]>,
    ty: &Type,
) -> Checked<Cow<'e, [u8]>> {
    let Some(held) = replicas[0].output_dtype(name).filter(|&held| held != ty.dtype) else {
        return Ok(bytes);
    };
    let narrow = Tensor::from_bytes(ty.with_dtype(held), bytes.into_owned());
    let wide = narrow.and_then(|narrow| narrow.exactly_as(ty.dtype).ok());
    wide.map(|wide| Cow::Owned(wide.bytes().to_vec()))
        .ok_or_else(|| Diagnostic::bug("an output has the wrong size"))
}
