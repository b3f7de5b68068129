//! Tensors, as they cross between the two languages.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyByteArray, PySlice};
use tuck::{DType, Tensor};

use crate::errors::refusal;

/// How many bytes of an array pass through Python's hands at a time. They stay in the cache.
const CHUNK_BYTES: usize = 64 << 10;

/// An array that Python has flattened to row-major, little-endian bytes.
#[derive(FromPyObject)]
pub(crate) struct GivenTensor {
    dtype: String,
    shape: Vec<usize>,
    /// A `memoryview` of the bytes.
    data: Py<PyAny>,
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
        let bytes = Python::attach(|py| copy_of(self.data.bind(py)))?;
        Tensor::from_bytes(dtype, &self.shape, bytes)
            .map_err(|error| refusal(format!("`{name}` can't be used: {error}")))
    }
}

/// Copies each of some arrays, which go by their names.
pub(crate) fn to_tensors(
    given: &BTreeMap<String, GivenTensor>,
) -> PyResult<BTreeMap<&str, Tensor>> {
    given.iter().map(|(name, array)| Ok((name.as_str(), array.to_tensor(name)?))).collect()
}

/// The stable ABI of Python 3.9 can't read a buffer where it lies, but only as `bytes`. Taking those
/// in chunks saves making a second copy of a whole array.
fn copy_of(view: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let length = view.len()?;
    let mut bytes = Vec::with_capacity(length);
    for start in (0..length).step_by(CHUNK_BYTES) {
        let range = PySlice::new(view.py(), start as isize, (start + CHUNK_BYTES) as isize, 1);
        let chunk: PyBackedBytes = view.get_item(range)?.call_method0("tobytes")?.extract()?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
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
