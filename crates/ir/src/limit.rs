//! The limits on what tuck takes, and the refusal of what is past one. `docs/reference/limits.md`
//! has a row for each.

use std::fmt::{self, Display};

use crate::{Cause, Diagnostic};

/// The most of something that tuck takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The greatest count that is allowed.
    pub most: usize,
    /// What is counted, and in what.
    pub unit: &'static str,
    fix: &'static str,
}

/// Declares each limit as `NAME = most, "what is counted", "the fix";`.
macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident = $most:expr, $unit:literal, $fix:literal;)*) => {
        impl Limit {
            $(
                #[doc = concat!("The most ", $unit, ".")]
                $(#[$doc])*
                pub const $name: Self = Self { most: $most, unit: $unit, fix: $fix };
            )*

            /// Every limit.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

limits! {
    /// Protobuf allows no more.
    ONNX_BYTES = 1 << 31, "bytes in an ONNX file",
        "save the model with its weights as external data";
    /// Each tensor takes about three, and each operator two.
    TFLITE_TABLES = 1_000_000, "tables in a TensorFlow Lite file",
        "convert the model in parts";
    TEXT_BYTES = 1 << 26, "bytes in a text file",
        "split the file, or make its large constants weights";
    /// A token takes far more memory than its text.
    TOKENS = 8_000_000, "tokens in a program",
        "give its loops fewer turns, or make its large constants weights";
    OPS = 1_000_000, "ops in a graph",
        "compile it in parts";
    BODY_OPS = 10_000, "ops in the body of an op",
        "give it a smaller body";
    RANK = 16, "axes in a tensor",
        "merge some of its axes";
    ELEMENTS = 1 << 40, "elements in a tensor",
        "use smaller tensors";
    /// No sum of sizes, offsets and alignments can then overflow.
    TOTAL_BYTES = 1 << 56, "bytes in all buffers together",
        "use smaller tensors, or fewer";
    /// Trees are walked by recursion.
    EXPRESSION_DEPTH = 64, "levels in an expression",
        "give some of its parts names, on lines of their own";
    /// This bounds the time and the memory that evaluating one takes.
    LIST_ITEMS = 8_000_000, "list items in an expression",
        "use shorter lists";
    /// Calls are written out by recursion.
    CALL_DEPTH = 48, "levels of calls",
        "write some of the graphs out in their callers";
    /// Bodies are expanded by recursion.
    DEFINITION_DEPTH = 24, "levels of ops defined by ops",
        "write some of the bodies out";
    YAML_DEPTH = 64, "levels in a YAML file",
        "nest fewer lists and mappings";
    YAML_NODES = 200_000, "nodes in a YAML file",
        "use fewer aliases, or split the file";
    INCLUDE_DEPTH = 32, "levels of includes",
        "write some of the files out where they are included";
    INCLUDES = 2_000, "includes in a pipeline",
        "include fewer files";
    TILES = 1 << 14, "tiles",
        "use fewer tiles or devices";
    /// Each is tried for every buffer.
    MEMORIES = 16, "memories in a target",
        "merge some of them";
    PLACES = 1 << 23, "shares and members in a written program",
        "use fewer tiles, or keep the plan and not the program";
    /// Each is a thread, with a link to every other.
    REPLICAS = 256, "replicas",
        "use fewer replicas";
    /// Each has entries in a table.
    RESIZED_IN_C = 1 << 22, "indices on an axis that C resizes",
        "resize it in parts";
    UNROLLED_STEPS = 1 << 14, "steps of an unrolled loop",
        "use a shorter sequence, and carry the state from one run to the next";
    IMPORT_WORK = 1 << 27, "operations on shapes in an import",
        "use smaller dimensions, or fold the model's constants first";
    /// The rest are left to the run.
    FOLDING_WORK = 1 << 25, "operations on constants in a pass",
        "make the large constants weights";
    /// Rewriting then stops, and takes the best that it has.
    FORMS = 250_000, "forms added to an e-graph",
        "give it a `when:` that its own result doesn't meet";
}

impl Limit {
    /// Refuses `subject` if its count is past this limit.
    pub fn check(self, count: usize, subject: impl Display) -> Result<(), Diagnostic> {
        if count <= self.most { Ok(()) } else { Err(self.refusal(subject)) }
    }

    /// The refusal of something that is past this limit.
    pub fn refusal(self, subject: impl Display) -> Diagnostic {
        let message = format!("{subject} is past the limit of {self}");
        let error = Diagnostic::error("too-large", message).help(self.fix);
        Diagnostic { cause: Cause::PastLimit, ..error }
    }
}

impl Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A large power of two is easier to take in as one.
        if self.most >= 1 << 20 && self.most.is_power_of_two() {
            write!(f, "2^{} {}", self.most.ilog2(), self.unit)
        } else {
            write!(f, "{} {}", crate::grouped(self.most), self.unit)
        }
    }
}
