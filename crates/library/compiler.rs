//! The settings of a compilation, and the host through which it reads files and runs engines.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value as Json;
use tuck_config::GivenValue;
use tuck_driver::{Database, Host, Request, Unread};
use tuck_files::Source;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::{Checked, Oracle};

use crate::compiled::Compiled;
use crate::sources::Sources;
use crate::support::disk::Disk;
use crate::{BoxError, Element, Error, Graph, Program, Tensor};

/// The file name that diagnostics show for a program that was given as text.
const TEXT_PATH: &str = "<text>.tuck";

type CustomEngine = Arc<dyn Fn(&mut Graph<'_>, &Json) -> Result<(), BoxError> + Send + Sync>;

/// A pipeline and its settings, ready to compile any number of models. Files are read anew for
/// each.
#[derive(Clone)]
#[must_use]
pub struct Compiler {
    request: Request,
    files: BTreeMap<String, String>,
    engines: BTreeMap<Name, CustomEngine>,
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            request: Request::new(TEXT_PATH, "default"),
            files: BTreeMap::new(),
            engines: BTreeMap::new(),
        }
    }
}

impl Compiler {
    /// A compiler with the pipeline `default`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses a built-in pipeline, or a YAML file, as `--pipeline` does.
    pub fn pipeline(mut self, name_or_path: &str) -> Self {
        self.request.pipeline = name_or_path.into();
        self
    }

    /// Uses another machine than the pipeline's, as `--target` does.
    pub fn target(mut self, name_or_path: &str) -> Self {
        self.request.overrides.target = Some(name_or_path.into());
        self
    }

    /// Compiles for this many replicas, as `--replicas` does.
    ///
    /// An input or a weight may then have an extra leading axis, with a slice for each replica.
    /// Every output has that axis.
    pub fn replicas(mut self, count: usize) -> Self {
        self.request.overrides.replicas = Some(count);
        self
    }

    /// Sets a parameter of the pipeline, or a pass's option such as `pack.align`, as `--set` does.
    pub fn set(mut self, name: &str, yaml: &str) -> Self {
        self.request.overrides.settings.insert(name.into(), yaml.into());
        self
    }

    /// Gives a named dimension its size, as `--dim` does.
    pub fn dim(mut self, name: &str, size: usize) -> Self {
        self.request.bindings.dims.insert(name.into(), size);
        self
    }

    /// Makes an input a constant whose every element is `value`, as `--fix` does with a number.
    pub fn fix(mut self, input: &str, value: impl Element) -> Self {
        let value = GivenValue::Number(value.into_scalar());
        self.request.overrides.fixed.insert(input.into(), value);
        self
    }

    /// Makes an input this constant, as `--fix` does with a file.
    pub fn fix_tensor(mut self, input: &str, tensor: Tensor) -> Self {
        let value = GivenValue::Tensor(tensor.inner);
        self.request.overrides.fixed.insert(input.into(), value);
        self
    }

    /// Returns this value of the model, and those of earlier calls, in place of the model's own
    /// outputs, as `--return` does.
    pub fn returning(mut self, value: &str) -> Self {
        self.request.overrides.returned.push(value.into());
        self
    }

    /// Compiles the constant of this name as a weight, so that a runner can be given its trained
    /// value. `--weights` does so for each file of its folder.
    pub fn replaceable(mut self, name: &str) -> Self {
        self.request.replaced.insert(name.into());
        self
    }

    /// Limits the arena, as `--budget` does.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.request.budget = Some(bytes);
        self
    }

    /// Supplies the text of a YAML or `.tuck` file, which then needn't be on disk.
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.trim_start_matches("./").into(), text.into());
        self
    }

    /// Registers an engine, which a pass's file can then name as `engine: NAME`. A built-in name
    /// stays built in.
    ///
    /// The engine is given the graph, and the pass's other keys as a JSON object. tuck verifies
    /// that the graph it leaves is well typed; that it computes the same is the engine's own duty.
    ///
    /// ```
    /// let program = tuck::Compiler::new()
    ///     .engine("swap", |graph, options| {
    ///         let to = options["to"].as_str().ok_or("`to` must name an op")?;
    ///         for node in graph.nodes().iter().filter(|node| options["from"] == node.op()) {
    ///             graph.redefine(node.name(), &format!("{to}({})", node.operands()[0]))?;
    ///         }
    ///         Ok(())
    ///     })
    ///     .file("swap.yaml", "{ engine: swap, from: gelu, to: relu }")
    ///     .file("mine.yaml", "passes: [./swap.yaml, inplace, schedule, lower, pack]")
    ///     .pipeline("mine.yaml")
    ///     .compile_text("graph main(x: f32[8]) {\n y = gelu(x)\n return y\n}")?;
    /// assert_eq!(program.steps()[0].op(), "relu");
    /// # Ok::<(), tuck::Error>(())
    /// ```
    pub fn engine(
        mut self,
        name: &str,
        engine: impl Fn(&mut Graph<'_>, &Json) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.engines.insert(name.into(), Arc::new(engine));
        self
    }

    /// Compiles an `.onnx` or `.tuck` file. Weights stay in their files, so if one of those
    /// changes later, the program's runners give an error.
    pub fn compile(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        let path = path.as_ref();
        let model = path
            .to_str()
            .ok_or_else(|| Error::new(format!("the path `{}` is not UTF-8", path.display())))?;
        let request = Request { model: model.into(), ..self.request.clone() };
        let sources = Sources::default();
        let host = LibraryHost {
            files: self.files.clone(),
            engines: self.engines.clone(),
            sources: sources.clone(),
        };
        let db = Database::new(Arc::new(host));
        Compiled::new(db, request, sources).map(Program::new)
    }

    /// Compiles a program in the syntax of `.tuck` files.
    pub fn compile_text(&self, text: &str) -> Result<Program, Error> {
        self.clone().file(TEXT_PATH, text).compile(TEXT_PATH)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("pipeline", &self.request.pipeline).finish_non_exhaustive()
    }
}

/// The disk, with the caller's files in front of it, and the caller's engines.
struct LibraryHost {
    files: BTreeMap<String, String>,
    engines: BTreeMap<Name, CustomEngine>,
    sources: Sources,
}

impl Host for LibraryHost {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        if let Some(text) = self.files.get(path.trim_start_matches("./")) {
            return Ok(text.clone().into());
        }
        let contents = Disk::default().read_contents(path)?;
        if let Some(source) = contents.mapped_from {
            self.sources.add(source);
        }
        Ok(contents.bytes)
    }

    fn external_data(&self, path: &Path) -> Option<Metadata> {
        // Compiling may never read this file, but it does record the weights' offsets in it.
        if let Ok(source) = tuck_files::open(path).and_then(|file| Source::new(path, &file)) {
            self.sources.add(source);
        }
        path.metadata().ok()
    }

    fn built_in(&self) -> Vec<Name> {
        Disk::default().built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.engines.keys().cloned().collect()
    }

    fn run_engine(
        &self,
        name: &str,
        options: &str,
        oracle: &dyn Oracle,
        graph: &tuck_ir::Graph,
    ) -> Checked<tuck_ir::Graph> {
        let Some(engine) = self.engines.get(name) else {
            return Err(Diagnostic::bug("an engine is missing"));
        };
        let options: Json = serde_json::from_str(options).map_err(Diagnostic::bug)?;
        let mut graph = Graph::new(oracle, graph);
        if let Err(why) = engine(&mut graph, &options) {
            let message = format!("the engine `{name}` failed: {why}");
            return Err(Diagnostic::error("engine", message)
                .help("correct the pass's options, or the engine"));
        }
        Ok(graph.finish(&name.into())?.graph)
    }
}
