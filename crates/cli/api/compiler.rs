//! What to compile with, and compiling.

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

use super::sources::Sources;
use super::{BoxError, Element, Error, Graph, Program, Tensor};
use crate::disk::Disk;

/// What diagnostics call a program that was given as text.
const TEXT: &str = "<text>.tuck";

type Engine = Arc<dyn Fn(&mut Graph<'_>, &Json) -> Result<(), BoxError> + Send + Sync>;

/// A pipeline and its settings, ready to compile any number of models. Files are read anew for
/// each.
#[derive(Clone)]
#[must_use]
pub struct Compiler {
    request: Request,
    files: BTreeMap<String, String>,
    engines: BTreeMap<Name, Engine>,
}

impl Default for Compiler {
    fn default() -> Self {
        Self {
            request: Request::new(TEXT, "default"),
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

    /// Compiles for this many replicas, as `--replicas` does. A runner then deals out each input or
    /// weight that has one more leading axis, of that extent, and gives every output that axis.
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
        self.request.overrides.fixed.insert(input.into(), GivenValue::Number(value.into_scalar()));
        self
    }

    /// Makes an input this constant, as `--fix` does with a file.
    pub fn fix_tensor(mut self, input: &str, Tensor(tensor): Tensor) -> Self {
        self.request.overrides.fixed.insert(input.into(), GivenValue::Tensor(tensor));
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
        let sources = Sources::default();
        let host = Embedder {
            files: self.files.clone(),
            engines: self.engines.clone(),
            sources: sources.clone(),
        };
        Program::new(
            Database::new(Arc::new(host)),
            Request { model: model.into(), ..self.request.clone() },
            sources,
        )
    }

    /// Compiles a program in the syntax of `.tuck` files.
    pub fn compile_text(&self, text: &str) -> Result<Program, Error> {
        self.clone().file(TEXT, text).compile(TEXT)
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler").field("pipeline", &self.request.pipeline).finish_non_exhaustive()
    }
}

/// The disk, with the caller's files in front of it, and the caller's engines.
struct Embedder {
    files: BTreeMap<String, String>,
    engines: BTreeMap<Name, Engine>,
    sources: Sources,
}

impl Host for Embedder {
    fn read(&self, path: &str) -> Result<Bytes, Unread> {
        match self.files.get(path.trim_start_matches("./")) {
            Some(text) => Ok(text.clone().into()),
            None => Disk::default().read_noting(path, |mapped| self.sources.add(mapped.clone())),
        }
    }

    fn external_data(&self, path: &Path) -> Option<Metadata> {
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
        let engine =
            self.engines.get(name).ok_or_else(|| Diagnostic::bug("an engine is missing"))?;
        let mut graph = Graph::new(oracle, graph);
        engine(&mut graph, &serde_json::from_str(options).map_err(Diagnostic::bug)?).map_err(
            |why| {
                Diagnostic::error("engine", format!("the engine `{name}` failed: {why}"))
                    .help("correct the pass's options, or the engine")
            },
        )?;
        graph.finish(&name.into())
    }
}
