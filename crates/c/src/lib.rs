//! Lowered programs as C99 that runs in exactly the planned arena.
//!
//! Each step is a call of a function whose shapes and strides are literals, and whose parameters
//! are addresses. Steps that differ only in their addresses share one function, and calls that
//! repeat are rolled into loops. A bounded extent is a parameter too, as `count` explains.
//!
//! To read the code, start at `source`, which goes through the steps. `steps` writes the function
//! of each from its description in `tuck_step`, `function` merges those that are the same, `roll`
//! writes the calls, and `support` adds the helpers that the text mentions. Until the very end, the
//! text says `@model` where the user's [`SymbolPrefix`] will stand. `scalar` has the C for one
//! element, and `lanes` for a vector of them.
//!
//! This crate reads no weight. It says where each must lie in an [`Image`], which its caller fills.

mod array;
mod code;
mod count;
mod float_checks;
mod function;
mod header;
mod hooks;
mod image;
mod kernel_files;
mod lanes;
mod memory;
mod names;
mod roll;
mod rows;
mod scalar;
mod sizes;
mod source;
mod stack;
mod state;
mod steps;
mod support;

use std::collections::BTreeSet;

pub use hooks::Probes;
pub use image::{WeightsForm, write_weights_array};
pub use names::SymbolPrefix;
pub use rows::RowInput;
use tuck_config::Files;
use tuck_ir::{Diagnostic, QuantizedPorts};
use tuck_ops::{Checked, Oracle};
use tuck_program::{Image, Program};

use crate::memory::MemoryMap;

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
    /// The ops for which the code calls a hook.
    pub op_hooks: BTreeSet<String>,
    /// The inputs that come by rows, in the order of their numbers.
    pub row_inputs: Vec<RowInput>,
}

/// How to write a program.
#[derive(Clone, Default)]
pub struct EmitOptions {
    /// What the files and the symbols begin with.
    pub prefix: SymbolPrefix,
    /// How the weights reach the code.
    pub weights_form: WeightsForm,
    /// The target's stack, in bytes, if it has little.
    pub stack: Option<usize>,
    /// Whether the target's loops over floats are written in vectors.
    pub has_vectors: bool,
    /// Whether the code calls `NAME_after_step`.
    pub has_step_hook: bool,
    /// Where the code calls `NAME_probe`.
    pub probes: Probes,
}

/// Writes a checked program as C. The C of its target's kernels is read from `files`.
pub fn emit(
    oracle: &dyn Oracle,
    files: &dyn Files,
    program: &Program,
    quantized: &QuantizedPorts,
    options: &EmitOptions,
) -> Checked<Emitted> {
    let EmitOptions { ref prefix, weights_form, .. } = *options;
    if program.tiles > 1 {
        let message = format!("the program is for {} tiles, but C runs on one", program.tiles);
        return Err(Diagnostic::error("emit-c", message)
            .help("choose a target of one tile, such as `--target cpu`"));
    }

    let memory = MemoryMap::of(oracle, program)?;
    if weights_form == WeightsForm::ConstArray && memory.writes_weights {
        let message = "the weights can't be a `const` array, since the program updates them";
        return Err(Diagnostic::error("emit-c", message)
            .help("leave `--const-weights` out, and load the file"));
    }

    // The source comes first, since the header declares only the hooks that it calls.
    let source = source::write(oracle, program, &memory, options)?;
    let header = header::write(oracle, program, quantized, &memory, &source.hooks, weights_form)?;
    // The kernels' files are a user's text, in which `@model` means nothing. They come before any
    // of tuck's own types and macros, which could clash with the names that they use.
    let sections = [
        prefix.apply(include_str!("support/includes.c")),
        kernel_files::gather(files, &source.kernel_functions, prefix)?,
        prefix.apply(&source.text),
    ];
    Ok(Emitted {
        header: prefix.apply(&header),
        source: sections.concat(),
        weights: memory.images.weights,
        remote: memory.images.remote,
        has_remote_memory: source.hooks.reaches_remote_memory,
        op_hooks: source.hooks.ops,
        row_inputs: memory.rows.inputs,
    })
}
