//! Tensors, as they cross between the two languages.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;
use tuck::{DType, Tensor};

use crate::errors::refusal;

/// An array that Python has flattened to row-major, little-endian bytes.
#[derive(FromPyObject)]
pub(crate) struct GivenTensor {
    dtype: String,
    shape: Vec<usize>,
    data: PyBackedBytes,
}

/// A tensor whose bytes Python may keep and write.
#[derive(IntoPyObject)]
pub(crate) struct ReturnedTensor<'py> {
    dtype: &'static str,
    shape: Vec<usize>,
    data: Bound<'py, PyByteArray>,
}

impl GivenTensor {
    /// `name` is what the caller gave it as.
    pub(crate) fn to_tensor(&self, name: &str) -> PyResult<Tensor> {
        let Some(dtype) = DType::named(&self.dtype) else {
            return Err(refusal(format!("`{name}` holds {}, which tuck doesn't have", self.dtype)));
        };
        Tensor::from_bytes(dtype, &self.shape, self.data.to_vec())
            .map_err(|error| refusal(format!("`{name}` can't be used: {error}")))
    }
}

impl<'py> ReturnedTensor<'py> {
    pub(crate) fn new(py: Python<'py>, tensor: &Tensor) -> Self {
        let ty = tensor.ty();
        Self {
            dtype: ty.dtype().name(),
            shape: ty.shape().to_vec(),
            data: PyByteArray::new(py, tensor.bytes()),
        }
    }
}
