//! The functions that the emitted code calls, and that its user must supply.

use std::collections::BTreeSet;

/// Where the code calls `NAME_probe`, through which a test looks at the arena.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Probes {
    /// The code is for a user.
    #[default]
    Nowhere,
    /// Before and after each call of a kernel's function.
    AroundKernels,
}

/// Which hooks a program needs.
#[derive(Default)]
pub(crate) struct Hooks {
    /// Whether it calls `NAME_remote_load` or `NAME_remote_store`.
    pub(crate) reaches_remote_memory: bool,
    /// Whether it has a collective, and so calls `NAME_replica` and `NAME_shift`.
    pub(crate) reaches_replicas: bool,
    /// Whether it calls `NAME_input_rows`.
    pub(crate) asks_for_rows: bool,
    /// Whether it calls `NAME_after_step`.
    pub(crate) reports_steps: bool,
    pub(crate) probes: Probes,
    /// The opaque ops, and the target kernels with no C. Each has a `NAME_op_OP`.
    pub(crate) ops: BTreeSet<String>,
}

impl Hooks {
    /// The header's declarations of the hooks, with a blank line after each kind.
    pub(crate) fn declarations(&self) -> String {
        let mut text = String::new();
        if self.reaches_remote_memory {
            text += include_str!("support/remote.h");
            text += "\n";
        }
        if self.reaches_replicas {
            text += include_str!("support/replicas.h");
            text += "\n";
        }
        if self.asks_for_rows {
            text += include_str!("support/rows.h");
            text += "\n";
        }
        if self.reports_steps {
            text += include_str!("support/steps.h");
            text += "\n";
        }
        if self.probes != Probes::Nowhere {
            text += "void @model_probe(void *arena);\n\n";
        }
        if !self.ops.is_empty() {
            text += include_str!("support/ops.h");
            for op in &self.ops {
                text += &format!("int @model_op_{op}(void *arena, const @model_call *call);\n");
            }
            text += "\n";
        }
        text
    }
}
