//! From the library's errors to Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyDict;

import_exception!(tuck, Error);

/// Does some work without the GIL, and raises whatever it refuses as a `tuck.Error`.
pub(crate) fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, tuck::Error> + Send,
) -> PyResult<T> {
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) => Err(exception(py, &error)?),
        // PyO3's own exception for a panic would get past `except Exception`.
        Err(_) => Err(refusal("this is a bug in tuck; please report it, with the model")),
    }
}

/// A `tuck.Error` that has a message, and no diagnostics.
pub(crate) fn refusal(message: impl Into<String>) -> PyErr {
    Error::new_err(message.into())
}

fn exception(py: Python<'_>, error: &tuck::Error) -> PyResult<PyErr> {
    let mut diagnostics = Vec::new();
    for fault in error.faults() {
        let fields = PyDict::new(py);
        fields.set_item("code", fault.code)?;
        fields.set_item("message", fault.message)?;
        fields.set_item("values", fault.values)?;
        fields.set_item("help", fault.help)?;
        diagnostics.push(fields.unbind());
    }
    Ok(Error::new_err((error.to_string(), diagnostics)))
}
