//! The ways to give a tensor its storage and layout, and the record of which were tried.
//!
//! A kernel lays out its own result. Nothing does that for an input, a weight, or the copy of a
//! call's argument or result. Such a tensor is **initialised** by the first method that succeeds,
//! in the order of the priorities that the pipeline gives. `calls` tries the two methods that share
//! storage, and `layouts` tries the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use tuck_config::options::Methods;
use tuck_ir::{Diagnostic, Graph, Name, Value, listed};

/// An initialisation method. Those of equal priority are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    /// A call's result takes the storage of the argument that the function wrote it over.
    Aliasing,
    /// A call's copy gets storage of its own, laid out as its source is.
    Cloning,
    /// The tensor is laid out as an op that reads it would like.
    Creator,
    /// A shard is laid out as the other shards of its linked group are.
    Sharding,
    /// The tensor is spread evenly, in runs of consecutive elements. This never fails.
    Linear,
    /// A call's copy takes the storage of its source, so that nothing is copied.
    PostIrAliasing,
}

impl Method {
    const ALL: [Self; 6] = [
        Self::Aliasing,
        Self::Cloning,
        Self::Creator,
        Self::Sharding,
        Self::Linear,
        Self::PostIrAliasing,
    ];

    /// The methods that are turned on, in the order that they are tried.
    pub(crate) fn ranked(priorities: &Methods) -> Vec<Self> {
        let priority = |method: Self| match method {
            Self::Aliasing => priorities.aliasing,
            Self::Cloning => priorities.cloning,
            Self::Creator => priorities.creator,
            Self::Sharding => priorities.sharding,
            Self::Linear => priorities.linear,
            Self::PostIrAliasing => priorities.post_ir_aliasing,
        };
        let mut methods = Self::ALL.to_vec();
        methods.retain(|&method| priority(method) > 0);
        methods.sort_by_key(|&method| (Reverse(priority(method)), method));
        methods
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Aliasing => "aliasing",
            Self::Cloning => "cloning",
            Self::Creator => "creator",
            Self::Sharding => "replicated tensor sharding",
            Self::Linear => "linear",
            Self::PostIrAliasing => "post-IR aliasing",
        })
    }
}

/// What a method did, or else why it failed. Either is a clause for the tensor's note.
pub(crate) type MethodOutcome = Result<String, String>;

/// One method that was tried.
#[derive(Clone, Debug)]
struct TriedMethod {
    method: Method,
    /// What it did, or why it failed.
    clause: String,
}

/// The methods that were tried for one tensor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attempts {
    failures: Vec<TriedMethod>,
    success: Option<TriedMethod>,
}

impl Attempts {
    pub(crate) fn record(&mut self, method: Method, outcome: MethodOutcome) {
        match outcome {
            Ok(clause) => self.success = Some(TriedMethod { method, clause }),
            Err(clause) => self.failures.push(TriedMethod { method, clause }),
        }
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.success.is_some()
    }

    /// The end of a sentence, which says why each method failed. Neighbours that failed for one
    /// reason are named together.
    pub(crate) fn failures(&self) -> String {
        let clause = |alike: &[TriedMethod]| {
            let methods = listed(alike.iter().map(|failure| failure.method));
            format!("; {methods} failed, as {}", alike[0].clause)
        };
        self.failures.chunk_by(|a, b| a.clause == b.clause).map(clause).collect()
    }

    fn decision(&self, name: &Name) -> Option<Diagnostic> {
        let TriedMethod { method, clause } = self.success.as_ref()?;
        let message = format!("`{name}` is initialised by {method}: {clause}{}", self.failures());
        Some(Diagnostic::note("initialisation", message).at_value(name, "this tensor"))
    }
}

/// A note for each tensor that a method has initialised.
pub(crate) fn decisions(graph: &Graph, attempts: &BTreeMap<Value, Attempts>) -> Vec<Diagnostic> {
    attempts.iter().filter_map(|(&value, tried)| tried.decision(&graph[value].name)).collect()
}
