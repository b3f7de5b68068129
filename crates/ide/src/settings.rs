//! What the user has chosen, in place of a command line.

use std::collections::BTreeMap;

use tuck_config::Overrides;
use tuck_driver::Request;
use tuck_ir::Name;

use crate::paths::FileType;

/// How programs are compiled. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The name or path of the pipeline that compiles programs.
    pub pipeline: String,
    /// Another target, and values for the options of that pipeline.
    pub overrides: Overrides,
    /// The most bytes that an arena may take.
    pub budget: Option<usize>,
    /// The extents of an ONNX model's dimensions.
    pub dims: BTreeMap<Name, usize>,
    /// The program or ONNX model that a pipeline's lenses measure.
    pub model: Option<Name>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pipeline: "default".into(),
            overrides: Overrides::default(),
            budget: None,
            dims: BTreeMap::new(),
            model: None,
        }
    }
}

impl Settings {
    /// The request that compiles a model with the chosen pipeline.
    pub fn request(&self, model: &str) -> Request {
        let mut request = Request::new(model, &self.pipeline);
        request.overrides = self.overrides.clone();
        request.budget = self.budget;
        // A program's shapes are fixed, and it would refuse dimensions that were meant for an ONNX
        // model.
        if FileType::of(model).is_none() {
            request.bindings.dims =
                self.dims.iter().map(|(name, &size)| (name.clone(), size.into())).collect();
        }
        request
    }
}
