//! Reading a model, from any format, into the form that the first pass takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tuck_import::{Bindings, Inventory, ModelReader, PortInfo, Ports, WeightData};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Graph, Limit, Name, Plan, QuantizedPorts, Roles};
use tuck_ops::{Checked, Elaborated, Interface, MAIN, Oracle, assign_remote_buffers};
use tuck_passes::{Promoting, Promotions};
use tuck_program::Program;
use tuck_segment::Recall;

use crate::database::{Database, Db, File};
use crate::external::ModelFolder;
use crate::files::bytes;
use crate::format::ModelFormat;
use crate::ir::Ir;
use crate::oracle::{DbOracle, with_oracle};
use crate::request::{Outcome, Request};
use crate::setup::{self, Setup};
use crate::{interface, state, text};

/// A model as it was read, before any pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    /// Its graph, plan or program.
    pub ir: Ir,
    /// Where an imported model's weights lie. A `.tuck` program's are supplied like its inputs.
    pub weights: Option<BTreeMap<Name, WeightData>>,
    /// The paths of the files of external data that constants were read from.
    pub constant_files: BTreeSet<Name>,
    /// The inputs whose values were fixed, since they decide a shape.
    pub fixed: Vec<Name>,
    /// The inputs and outputs whose conversion is left to the caller, by the file or the pipeline.
    pub quantized: QuantizedPorts,
    /// What the file shows of its stored tensors.
    pub roles: Roles,
    /// The values that are weights here, but not in the file.
    pub promotions: Promotions,
    /// The weights of the whole file, including any that `ir` leaves out.
    pub inventory: Inventory,
    /// The priorities that the file gives values, for the pass `schedule`.
    pub priorities: BTreeMap<Name, i64>,
}

impl Model {
    /// A model of which nothing is known but its form.
    fn new(ir: Ir) -> Self {
        Self {
            ir,
            weights: None,
            constant_files: BTreeSet::new(),
            fixed: Vec::new(),
            quantized: QuantizedPorts::new(),
            roles: Roles::new(),
            promotions: Promotions::default(),
            inventory: Inventory::default(),
            priorities: BTreeMap::new(),
        }
    }

    /// The names of all the values that [`Request::replaced`] could replace.
    pub fn replaceable(&self) -> BTreeSet<Name> {
        tuck_passes::replaceable(self.ir.graph())
    }
}

/// Reads the model of a request.
pub(crate) fn read(
    db: &dyn Db,
    setup: Setup,
    request: &Request,
    recall: &Recall,
) -> Outcome<Model> {
    let file = db.file(&request.model);
    with_oracle(db, setup, |oracle| {
        let loader = ModelLoader { db, setup, request, file, oracle, recall };
        let mut model =
            loader.read_file().inspect_err(|errors| text::depend_on_positions(db, file, errors))?;
        loader.promote_weights(&mut model)?;
        loader.quantize_ports(&mut model)?;
        Ok(model)
    })
}

/// Reads the text of a request just as it is written, whatever inputs and outputs the pipeline
/// asks for.
pub(crate) fn read_as_written(db: &dyn Db, setup: Setup, request: &Request) -> Outcome<Ir> {
    let file = db.file(&request.model);
    let recall = &Recall::default();
    with_oracle(db, setup, |oracle| {
        let loader = ModelLoader { db, setup, request, file, oracle, recall };
        let model = loader.read_text(&Interface::default());
        Ok(model.inspect_err(|errors| text::depend_on_positions(db, file, errors))?.ir)
    })
}

struct ModelLoader<'db> {
    db: &'db dyn Db,
    setup: Setup,
    request: &'db Request,
    file: File,
    oracle: DbOracle<'db>,
    recall: &'db Recall,
}

impl ModelLoader<'_> {
    fn read_file(&self) -> Outcome<Model> {
        let interface = interface::of_graph(self.db, self.setup, &self.request.graph)?;
        match ModelFormat::of(&self.request.model)? {
            ModelFormat::Onnx | ModelFormat::Tflite => self.import(&interface),
            ModelFormat::Text => self.read_text(&interface),
        }
    }

    fn import(&self, interface: &Interface) -> Outcome<Model> {
        let Self { db, setup, request, .. } = *self;
        let path = &request.model;
        if &*request.graph != MAIN {
            let message = format!("`{path}` has no graph called `{}`", request.graph);
            let help = "an imported model has one graph; leave `--graph` out";
            return Err(Diagnostic::error("unknown-name", message).help(help).into());
        }

        let quantized_io = setup::quantized_io(db, setup).clone()?;
        let reader = decode(db, self.file, quantized_io)?;
        let is_differentiated = setup::autodiff(db, setup).clone()?.is_some();
        let dims = setup::dims(db, setup, request)?;
        let mut bindings = Bindings { dims, is_differentiated, ..request.bindings.clone() };
        if quantized_io {
            bind_declared_floats(&mut bindings, &reader.inputs());
        }
        let folder = ModelFolder::new(db, Path::new(&**path));
        for location in reader.external_files() {
            db.host().protect(&folder.model.with_file_name(location));
        }
        let untied = state::with_next_values(&*reader, self.oracle.library(), interface)?;
        let mut imported = reader.import(&self.oracle, &folder, &bindings, &untied)?;
        interface.tie_states(&mut imported.graph)?;
        // The pages of the file would otherwise stay resident beside all that the passes make.
        db.host().evict(bytes(db, self.file)?);

        let ir = Ir::Graph(assign_remote_buffers(&self.oracle, Arc::new(imported.graph))?);
        self.check_size(&ir)?;
        Ok(Model {
            weights: Some(imported.weights),
            constant_files: folder.into_read_files(),
            fixed: imported.fixed,
            quantized: imported.quantized,
            roles: imported.roles,
            priorities: imported.priorities,
            inventory: completed(imported.inventory, ir.graph()),
            ..Model::new(ir)
        })
    }

    fn read_text(&self, interface: &Interface) -> Outcome<Model> {
        if let Some(dimension) = self.request.bindings.dims.keys().next() {
            let message = format!("`{}` has no dimension called `{dimension}`", self.request.model);
            let help = "a `.tuck` program's shapes are fixed; leave `--dim` out";
            return Err(Diagnostic::error("unknown-name", message).help(help).into());
        }

        let Elaborated { mut graph, storage } = self.typed_graph()?;
        let as_written = graph.clone();
        let ir = match storage {
            None => {
                if !interface.is_empty() {
                    graph = Arc::new(interface.apply(&self.oracle, &graph)?);
                }
                // Only a graph with effects has loads or stores. `check_size` needs this digest
                // anyway, and it tells that without looking up every op.
                if self.recall.digest(&self.oracle, graph.clone())?.has_effects() {
                    graph = assign_remote_buffers(&self.oracle, graph)?;
                }
                Ir::Graph(graph)
            }
            Some(storage) => {
                interface::check_planned(interface, &graph)?;
                self.plan_or_program(Plan { graph: Graph::clone(&graph), storage })?
            }
        };
        self.check_size(&ir)?;
        check_written_storage(&self.oracle, &ir)?;
        Ok(Model { inventory: inventory_of_text(&as_written), ..Model::new(ir) })
    }

    /// Refuses a model that is too large once its calls and its ops' bodies are written out.
    fn check_size(&self, ir: &Ir) -> Checked<()> {
        let digest = self.recall.digest(&self.oracle, ir.shared())?;
        // Every node counts as one op, and one that has a body as more.
        let sizes = digest.by_signature(|value| digest.meaning(value).size);
        let ops = ir.graph().values().map(|value| sizes[value]).fold(0, usize::saturating_add);
        Limit::OPS.check(ops, "the model, with its calls and ops written out,")?;
        ir.check_bytes()
    }

    /// The graph of the text that the request names.
    fn typed_graph(&self) -> Outcome<Elaborated> {
        let Self { db, setup, request, file, .. } = *self;
        match text::typed(db, setup, file, &request.graph) {
            Err(errors) if request.is_tolerant => {
                text::typed_alone(db, setup, file, &request.graph).cloned().ok_or(errors)
            }
            typed => typed.cloned(),
        }
    }

    /// A plan of the text, with its buffers if it is written as a program.
    fn plan_or_program(&self, plan: Plan) -> Outcome<Ir> {
        let Request { model, graph, .. } = self.request;
        let units = text::units(self.db, self.file)?;
        match units.iter().find(|unit| **unit.name == **graph && unit.form == Form::Program) {
            Some(unit) => {
                let mut program = Program::read(model, plan, &unit.buffers)?;
                program.align_for_kernels(&self.oracle)?;
                Ok(program.into())
            }
            None => Ok(plan.into()),
        }
    }

    /// Makes a weight of all that is to be trained or replaced. A plan stays as it is.
    fn promote_weights(&self, model: &mut Model) -> Checked<()> {
        let autodiff = setup::autodiff(self.db, self.setup).clone()?;
        let mut replaced = self.request.replaced.clone();
        for name in &self.request.replaced {
            replaced.extend(model.inventory.formerly_called(name).cloned());
        }
        let stores_weights = model.weights.is_some();
        let Ir::Graph(graph) = &model.ir else { return Ok(()) };
        if !stores_weights && autodiff.is_none() && replaced.is_empty() {
            return Ok(());
        }
        let asked = Promoting {
            roles: &model.roles,
            stores_weights,
            autodiff: autodiff.as_ref(),
            replaced: &replaced,
        };
        let (graph, promotions) = tuck_passes::promote(&self.oracle, graph, asked)?;
        model.ir = graph.into();
        model.promotions = promotions;
        Ok(())
    }

    /// Leaves the conversions at a graph's ports to the caller, if the pipeline asks for that and
    /// the file's own ports are not quantized.
    fn quantize_ports(&self, model: &mut Model) -> Checked<()> {
        if let Ir::Graph(graph) = &model.ir
            && model.quantized.is_empty()
            && setup::quantized_io(self.db, self.setup).clone()?
        {
            let (graph, quantized) = tuck_passes::quantized_ports(&self.oracle, graph)?;
            model.ir = graph.into();
            model.quantized = quantized;
        }
        Ok(())
    }
}

/// Decodes a model's file. This is the one place that knows which crate reads which format.
fn decode(db: &dyn Db, file: File, quantized_io: bool) -> Checked<Box<dyn ModelReader>> {
    let path = file.path(db);
    let bytes = bytes(db, file)?.clone();
    let evict = |part: &[u8]| db.host().evict(part);
    Ok(match ModelFormat::of(path)? {
        ModelFormat::Tflite => {
            let mut model = tuck_tflite::Model::decode(path, bytes)?;
            if quantized_io {
                model.remove_port_conversions();
            }
            Box::new(model)
        }
        _ => Box::new(tuck_onnx::Model::decode_mapped(path, bytes, &evict)?),
    })
}

/// A reader's inventory, with the statistics that promotion may add, and with former names only for
/// weights. `graph` is the part that was imported.
fn completed(mut inventory: Inventory, graph: &Graph) -> Inventory {
    let Inventory { weights, former_names, .. } = &mut inventory;
    let statistics: Vec<Name> = weights.iter().map(|it| tuck_passes::statistic_name(it)).collect();
    weights.extend(statistics);
    let imported = tuck_passes::replaceable(graph);
    let is_weight = |name: &Name| weights.contains(name) || imported.contains(name);
    former_names.retain(|former, current| !is_weight(former) && current.iter().all(is_weight));
    inventory
}

/// The inventory of a text's graph, before any of it is left out.
fn inventory_of_text(graph: &Graph) -> Inventory {
    let mut weights = tuck_passes::replaceable(graph);
    // An output's file may share a folder with a checkpoint, and is no part of it.
    for output in graph.results() {
        weights.remove(&output.name);
    }
    let inputs = graph.weights().map(|(_, weight)| weight.name.clone()).collect();
    Inventory { weights, inputs, ..Inventory::default() }
}

/// Binds floats to the inputs for which the caller has quantized integers. The importer must see
/// the types that the model declares, since the conversions are taken out only afterwards.
fn bind_declared_floats(bindings: &mut Bindings, inputs: &[PortInfo]) {
    for input in inputs {
        if let Some(bound) = bindings.types.get_mut(&input.name)
            && let Some(declared) = input.dtype
            && bound.dtype.is_integer()
            && declared.is_float()
        {
            bound.dtype = declared;
        }
    }
}

/// Proves the storage and the pieces that a user has written, since passes trust what they are
/// given.
fn check_written_storage(oracle: &dyn Oracle, ir: &Ir) -> Checked<()> {
    if !ir.is_plain() {
        let help = "correct that line, or start from a `graph` without pieces and let tuck plan it";
        ir.verify(oracle).map_err(|error| error.help(help))?;
    }
    if let Ir::Program(program) = ir {
        let help =
            "make each member live from the step that writes it to the last one that reads it";
        tuck_program::check_lifetimes(oracle, program).map_err(|error| error.help(help))?;
    }
    Ok(())
}

impl Database {
    /// The files of a model's external data that compiling has read so far, or has tried to.
    pub fn external_sources(&self, request: &Request) -> Vec<Name> {
        let path = &request.model;
        if !ModelFormat::is_imported(path) {
            return Vec::new();
        }
        let Ok(reader) = decode(self, self.file(path), false) else { return Vec::new() };
        let folder = ModelFolder::new(self, Path::new(&**path));
        let read = self.paths();
        let named = reader.external_files().into_iter().map(|location| folder.path_of(location));
        named.filter(|file| read.contains(file)).collect()
    }

    /// What the caller of an imported model may supply, before its dimensions are known. A text
    /// has nothing to bind, and so lists nothing.
    pub fn declared_ports(&self, request: &Request) -> Checked<Ports> {
        let path = &request.model;
        if ModelFormat::of(path)? == ModelFormat::Text {
            return Ok(Ports::default());
        }
        let setup = Setup::of_request(self, request);
        let reader = decode(self, self.file(path), setup::quantized_io(self, setup).clone()?)?;
        let interface = interface::of_graph(self, setup, &request.graph)?;
        state::ports(&*reader, DbOracle::new(self, setup)?.library(), &interface)
    }
}
