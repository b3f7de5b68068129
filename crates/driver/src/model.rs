//! The queries that read a model: a `.tuck` text or an ONNX file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tuck_import::{Bindings, InputInfo, ModelReader, Ports, WeightData};
use tuck_ir::syntax::{Form, Unit};
use tuck_ir::{Diagnostic, Limit, Name, Plan, QuantizedPorts, Roles};
use tuck_ops::{Checked, Elaborated, Elaboration, MAIN, Oracle};
use tuck_passes::{Promotions, Reasons};
use tuck_program::Program;

use crate::database::{Db, File, bytes, quote, text};
use crate::external::Beside;
use crate::oracle::Queries;
use crate::setup::{self, Setup};
use crate::{Database, Ir, Outcome, Request, interface};

/// A model as it was read, before any pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    /// Its graph, plan or program.
    pub ir: Ir,
    /// Where an ONNX model's weights lie. A `.tuck` program's are supplied like its inputs.
    pub weights: Option<BTreeMap<Name, WeightData>>,
    /// The inputs whose values were fixed, since they decide a shape.
    pub fixed: Vec<Name>,
    /// The inputs and outputs whose conversion the pipeline leaves to the caller.
    pub quantized: QuantizedPorts,
    /// What the file shows of its stored tensors.
    pub roles: Roles,
    /// The values that are weights here, but not in the file.
    pub promotions: Promotions,
}

impl Model {
    /// The names of all the values that [`Request::replaced`] could replace.
    pub fn replaceable(&self) -> BTreeSet<Name> {
        tuck_passes::replaceable(self.ir.graph())
    }
}

/// Whether a model's path names an ONNX file, and not a text.
pub(crate) fn is_onnx(path: &str) -> Checked<bool> {
    match Path::new(path).extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "onnx" || extension == "tuck" => Ok(extension == "onnx"),
        _ => Err(Diagnostic::error("unreadable", format!("`{path}` is not a model"))
            .help("give a file whose name ends in `.onnx` or `.tuck`")),
    }
}

/// Trees compare without their spans, so this result is never taken as unchanged.
#[salsa::tracked(no_eq)]
pub(crate) fn parse(db: &dyn Db, file: File) -> Checked<(Arc<Vec<Unit>>, Vec<Diagnostic>)> {
    let (path, text) = (file.path(db), text(db, file)?);
    let (units, errors) = match crate::header::check_version_of(path, text) {
        Ok(()) => file.lock_parser(db).parse(path, text),
        Err(error) => (Vec::new(), vec![error]),
    };
    Ok((Arc::new(units), errors))
}

/// The same, but taken as unchanged when only positions are, so that a comment has nothing typed
/// again.
#[salsa::tracked]
fn syntax(db: &dyn Db, file: File) -> Checked<(Arc<Vec<Unit>>, Vec<Diagnostic>)> {
    parse(db, file).clone()
}

/// One query types all the graphs of a text, for the compiler and the editor alike.
#[salsa::tracked(no_eq)]
pub(crate) fn elaboration<'db>(
    db: &'db dyn Db,
    setup: Setup<'db>,
    file: File,
) -> Checked<Elaboration> {
    let (units, _) = syntax(db, file).as_ref().map_err(Diagnostic::clone)?;
    let elaboration = Elaboration::new(&Queries::new(db, setup)?, file.path(db), units);
    hold_positions(db, file, &elaboration.errors);
    Ok(elaboration)
}

/// Unlike a graph, an error holds positions, so the running query must hear of any edit that may
/// move them.
fn hold_positions(db: &dyn Db, file: File, errors: &[Diagnostic]) {
    for error in errors {
        _ = bytes(db, file);
        error.labels.iter().for_each(|label| quote(db, &label.site));
    }
}

/// A graph of a text, or the errors of the text's syntax and types.
pub(crate) fn typed<'db>(
    db: &'db dyn Db,
    setup: Setup<'db>,
    file: File,
    name: &str,
) -> Outcome<&'db Elaborated> {
    let (units, syntax_errors) = syntax(db, file).as_ref().map_err(Diagnostic::clone)?;
    let typed = elaboration(db, setup, file).as_ref().map_err(Diagnostic::clone)?.graph(
        file.path(db),
        units,
        name,
    );
    if syntax_errors.is_empty() {
        return typed;
    }
    let later = typed.err().into_iter().flatten().filter(|error| error.code != "no-main");
    Err(syntax_errors.iter().cloned().chain(later).collect())
}

pub(crate) fn read(db: &dyn Db, setup: Setup<'_>, request: &Request) -> Outcome<Model> {
    let file = db.file(&request.model);
    let model = import_or_elaborate(db, setup, file, request)
        .inspect_err(|errors| hold_positions(db, file, errors))?;
    let model = with_promotions(db, setup, request, model)?;
    match &model.ir {
        Ir::Graph(graph) if setup::quantized_io(db, setup).clone()? => {
            let (graph, quantized) =
                tuck_passes::quantized_ports(&Queries::new(db, setup)?, graph)?;
            Ok(Model { ir: Ir::Graph(Arc::new(graph)), quantized, ..model })
        }
        _ => Ok(model),
    }
}

/// The model in which all that is to be trained or replaced is a weight. A plan stays as it is.
fn with_promotions(
    db: &dyn Db,
    setup: Setup<'_>,
    request: &Request,
    model: Model,
) -> Checked<Model> {
    let autodiff = setup::autodiff(db, setup).clone()?;
    let stores_weights = model.weights.is_some();
    let has_reasons = stores_weights || autodiff.is_some() || !request.replaced.is_empty();
    let graph = match &model.ir {
        Ir::Graph(graph) if has_reasons => graph,
        _ => return Ok(model),
    };
    let reasons = Reasons {
        roles: &model.roles,
        stores_weights,
        autodiff: autodiff.as_ref(),
        replaced: &request.replaced,
    };
    let (graph, promotions) = tuck_passes::promote(&Queries::new(db, setup)?, graph, reasons)?;
    Ok(Model { ir: Ir::Graph(Arc::new(graph)), promotions, ..model })
}

/// Gives floats to the inputs that the caller has quantized, since the model declares those.
fn undo_quantization(bindings: &mut Bindings, inputs: &[InputInfo]) {
    for input in inputs {
        let actual = bindings.types.get_mut(&input.name).filter(|ty| ty.dtype.is_integer());
        if let Some((actual, declared)) = actual.zip(input.dtype.filter(|dtype| dtype.is_float())) {
            actual.dtype = declared;
        }
    }
}

fn import_or_elaborate(
    db: &dyn Db,
    setup: Setup<'_>,
    file: File,
    request: &Request,
) -> Outcome<Model> {
    let (name, bindings) = (&*request.graph, &request.bindings);
    let (path, oracle) = (file.path(db), Queries::new(db, setup)?);
    let interface = interface::of_graph(db, setup, name)?;
    if is_onnx(path)? {
        if name != MAIN {
            return Err(Diagnostic::error(
                "unknown-name",
                format!("`{path}` has no graph called `{name}`"),
            )
            .help("an ONNX model has one graph; leave `--graph` out")
            .into());
        }
        let model = reader(db, file)?;
        let is_differentiated = interface::is_differentiated(db, setup).clone()?;
        let mut bindings = Bindings { is_differentiated, ..bindings.clone() };
        if setup::quantized_io(db, setup).clone()? {
            undo_quantization(&mut bindings, &model.inputs());
        }
        let imported = model.import(
            &oracle,
            &Beside { db, model: Path::new(&**path) },
            &bindings,
            &interface,
        )?;
        let ir = Ir::Graph(Arc::new(tuck_ops::assign_remote_buffers(&oracle, imported.graph)?));
        check_size(&oracle, &ir)?;
        return Ok(Model {
            ir,
            weights: Some(imported.weights),
            fixed: imported.fixed,
            roles: imported.roles,
            promotions: Promotions::default(),
            quantized: QuantizedPorts::new(),
        });
    }
    if let Some(name) = bindings.dims.keys().next() {
        return Err(Diagnostic::error(
            "unknown-name",
            format!("`{path}` has no dimension called `{name}`"),
        )
        .help("a `.tuck` program's shapes are fixed; leave `--dim` out")
        .into());
    }
    let (units, _) = syntax(db, file).as_ref().map_err(Diagnostic::clone)?;
    let alone = || {
        elaboration(db, setup, file)
            .as_ref()
            .ok()?
            .sound_graph(units, name)
            .filter(|_| request.is_tolerant)
    };
    let Elaborated { graph, storage } =
        typed(db, setup, file, name).or_else(|errors| alone().ok_or(errors))?.clone();
    let graph = match &storage {
        _ if interface.is_empty() => graph,
        None => interface.apply(&oracle, &graph)?,
        Some(_) => interface::check_planned(&interface, &graph).map(|()| graph)?,
    };
    let ir = match (
        storage,
        units.iter().find(|unit| &**unit.name == name && unit.form == Form::Program),
    ) {
        (None, _) => Ir::Graph(Arc::new(tuck_ops::assign_remote_buffers(&oracle, graph)?)),
        (Some(storage), None) => Ir::Plan(Arc::new(Plan { graph, storage })),
        (Some(storage), Some(unit)) => {
            Ir::Program(Arc::new(Program::read(path, Plan { graph, storage }, &unit.buffers)?))
        }
    };
    check_size(&oracle, &ir)?;
    // Passes trust the storage and the pieces that they are given, so what a user wrote is proved
    // first.
    if !ir.is_plain() {
        ir.verify(&oracle).map_err(|error| {
            error.help(
                "correct that line, or start from a `graph` without pieces and let tuck plan it",
            )
        })?;
    }
    if let Ir::Program(program) = &ir {
        tuck_program::check_lifetimes(&oracle, program).map_err(|error| {
            error.help(
                "make each member live from the step that writes it to the last one that reads it",
            )
        })?;
    }
    Ok(Model {
        ir,
        weights: None,
        fixed: Vec::new(),
        roles: Roles::new(),
        promotions: Promotions::default(),
        quantized: QuantizedPorts::new(),
    })
}

/// Decodes a model's file. This is the one place that knows which crate reads which format.
fn reader(db: &dyn Db, file: File) -> Checked<impl ModelReader> {
    tuck_onnx::Model::decode(file.path(db), bytes(db, file)?.clone())
}

/// Refuses a model that is too large once its calls and its ops' bodies are written out.
fn check_size(oracle: &dyn Oracle, ir: &Ir) -> Checked<()> {
    let graph = ir.graph();
    let ops = graph
        .values()
        .try_fold(0, |ops, value| oracle.meaning(graph, value).map(|meaning| ops + meaning.size))?;
    Limit::OPS.check(ops, "the model, with its calls and ops written out,")?;
    ir.check_bytes()
}

impl Database {
    /// As much of a `.tuck` file as parses, and the errors of the rest.
    pub fn syntax(&self, path: &Name) -> Checked<(&[Unit], &[Diagnostic])> {
        let (units, errors) = parse(self, self.file(path)).as_ref().map_err(Diagnostic::clone)?;
        Ok((units, errors))
    }

    /// What the caller of an ONNX model may supply, before its dimensions are known. A text has
    /// nothing to bind, and so lists nothing.
    pub fn onnx_ports(&self, request: &Request) -> Checked<Ports> {
        let path = &request.model;
        if !is_onnx(path)? {
            return Ok(Ports::default());
        }
        let model = reader(self, self.file(path))?;
        let setup = Setup::new(self, request.pipeline.clone(), request.overrides.clone());
        let interface = interface::of_graph(self, setup, &request.graph)?;
        Ok(model.ports(Queries::new(self, setup)?.library(), &interface))
    }
}
