//! `tuck._native`: the Rust library, as the Python package needs it.
//!
//! It knows nothing of NumPy, and passes tensors as bytes. What users call is written in Python,
//! in `tuck/`. Every call that may take long releases the GIL.

mod errors;
mod runner;
mod settings;
mod tensor;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::runner::Runner;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `tuck` command, and gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        py.detach(|| tuck::cli::main(&words))
    }
}
