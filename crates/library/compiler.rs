//! The settings of a compilation.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;
use tuck_config::GivenValue;
use tuck_driver::Request;
use tuck_ir::{DimSize, Name};

use crate::host::{CustomEngine, LibraryHost};
use crate::open_model::OpenModel;
use crate::{BoxError, Element, Error, Graph, Program, RunnerBuilder, Tensor};

/// The file name that diagnostics show for a program that was given as text.
const TEXT_PATH: &str = "<text>.tuck";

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

    /// Takes the program in this `.tuck` file in place of planning, as `--plan` does.
    ///
    /// It must have been [saved](Program::saved) from the model that is compiled, which gives it
    /// its weights. The checker proves it again. It brings its own dimensions, state and outputs.
    pub fn plan(mut self, path: &str) -> Self {
        self.request.plan = Some(path.into());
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
        self.request.bindings.dims.insert(name.into(), size.into());
        self
    }

    /// Lets each run choose a named dimension's size from these, as `--dim NAME=LOW..HIGH` does.
    /// One plan serves them all.
    pub fn bounded_dim(mut self, name: &str, sizes: RangeInclusive<usize>) -> Self {
        let (low, high) = sizes.into_inner();
        self.request.bindings.dims.insert(name.into(), DimSize::between(low, high));
        self
    }

    /// Gives a named dimension the size of others, as `--dim total=past+sequence` does.
    pub fn derived_dim(mut self, name: &str, formula: &str) -> Self {
        self.request.bindings.dims.insert(name.into(), DimSize::Formula(formula.into()));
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

    /// Makes an output the value of an input in the next run, as `--state` does. Neither is the
    /// caller's any more. A `*` in both names ties many.
    pub fn state(mut self, input: &str, output: &str) -> Self {
        self.request.overrides.ties.push((input.into(), output.into()));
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

    /// Compiles an `.onnx`, `.tflite` or `.tuck` file. Weights stay in their files, so if one of those
    /// changes later, the program's runners give an error.
    pub fn compile(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        let model = self.open(path.as_ref())?;
        model.compile(model.request.clone()).map(Program::new)
    }

    /// Starts to set up a runner for a model whose dimensions need not all have sizes.
    ///
    /// If some have none, the runner takes them from the inputs of each run. It compiles a plan for
    /// each new shape, and keeps the latest plans, which share one copy of the weights. The same
    /// goes for an input whose values decide a shape. Any other model is compiled now.
    pub fn runner(&self, path: impl AsRef<Path>) -> Result<RunnerBuilder, Error> {
        let model = self.open(path.as_ref())?;
        match model.compile(model.request.clone()) {
            Ok(compiled) => Ok(Program::new(compiled).runner()),
            Err(error) if error.needs_inputs() => Ok(RunnerBuilder::new(model, None)),
            Err(error) => Err(error),
        }
    }

    fn open(&self, path: &Path) -> Result<Arc<OpenModel>, Error> {
        let model = path
            .to_str()
            .ok_or_else(|| Error::new(format!("the path `{}` is not UTF-8", path.display())))?;
        let request = Request { model: model.into(), ..self.request.clone() };
        OpenModel::new(LibraryHost::new(&self.files, &self.engines), request).map(Arc::new)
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
