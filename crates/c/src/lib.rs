//! Lowered programs as C99 that runs in exactly the planned arena.
//!
//! Each step is a call of a function whose shapes and strides are literals, and whose parameters
//! are addresses. Steps that differ only in their addresses share one function, and calls that
//! repeat are rolled into loops.
//!
//! This crate reads no weight. It says where each must lie in an [`Image`], which its caller fills.

mod array;
mod code;
mod demands;
mod function;
mod header;
mod image;
mod memory;
mod names;
mod roll;
mod scalar;
mod source;
mod steps;
mod support;

pub use image::Image;
pub use names::Prefix;
use tuck_ir::{Diagnostic, QuantizedPorts};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

use crate::memory::Memory;

/// A program in C.
pub struct Emitted {
    /// The text of `NAME.h`.
    pub header: String,
    /// The text of `NAME.c`.
    pub source: String,
    /// What the `weights` argument points to.
    pub weights: Image,
    /// What remote memory starts with.
    pub remote: Image,
    /// Whether any step reaches remote memory.
    pub has_remote_memory: bool,
}

/// Writes a checked program as C. With `has_array`, the header declares what [`Image::write_array`]
/// defines.
pub fn emit(
    oracle: &dyn Oracle,
    program: &Program,
    quantized: &QuantizedPorts,
    prefix: &Prefix,
    has_array: bool,
) -> Checked<Emitted> {
    if program.tiles > 1 {
        return Err(Diagnostic::error(
            "emit-c",
            format!("the program is for {} tiles, but C runs on one", program.tiles),
        )
        .help("choose a target of one tile, such as `--target cpu`"));
    }
    let memory = Memory::of(oracle, program)?;
    if has_array && memory.writes_weights {
        return Err(Diagnostic::error(
            "emit-c",
            "the weights can't be a `const` array, since the program updates them",
        )
        .help("leave `--const-weights` out, and load the file"));
    }
    let (source, hooks) = source::source(oracle, program, &memory, prefix)?;
    let header = header::header(oracle, program, quantized, &memory, &hooks, prefix, has_array)?;
    Ok(Emitted {
        header,
        source,
        weights: memory.weights,
        remote: memory.remote,
        has_remote_memory: hooks.reaches_remote_memory,
    })
}
