//! The ways to give a tensor its storage and layout, and the record of which were tried.

use std::fmt;

use tuck_config::options::Methods;
use tuck_ir::{Diagnostic, Name, listed};

/// An initialisation method. Those of equal priority are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    Aliasing,
    Cloning,
    Creator,
    Sharding,
    Linear,
    PostIrAliasing,
}

impl Method {
    /// The methods that are turned on, in the order that they are tried.
    pub(crate) fn ranked(priorities: &Methods) -> Vec<Self> {
        let mut all = [
            (priorities.aliasing, Self::Aliasing),
            (priorities.cloning, Self::Cloning),
            (priorities.creator, Self::Creator),
            (priorities.sharding, Self::Sharding),
            (priorities.linear, Self::Linear),
            (priorities.post_ir_aliasing, Self::PostIrAliasing),
        ];
        all.sort_by_key(|&(priority, method)| (std::cmp::Reverse(priority), method));
        all.into_iter().filter(|entry| entry.0 > 0).map(|entry| entry.1).collect()
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            [
                "aliasing",
                "cloning",
                "creator",
                "replicated tensor sharding",
                "linear",
                "post-IR aliasing",
            ][*self as usize],
        )
    }
}

/// The methods that were tried for one tensor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attempts {
    /// Those that failed, each with its reason.
    pub(crate) failed: Vec<(Method, String)>,
    /// The one that won, and what it did.
    pub(crate) won: Option<(Method, String)>,
}

impl Attempts {
    /// Records an outcome, and says whether it was a success.
    pub(crate) fn record(&mut self, method: Method, outcome: Result<String, String>) -> bool {
        match outcome {
            Ok(what) => self.won = Some((method, what)),
            Err(why) => self.failed.push((method, why)),
        }
        self.won.is_some()
    }

    /// A clause for each reason that methods failed for.
    pub(crate) fn failures(&self) -> String {
        let clause = |alike: &[(Method, String)]| {
            format!("; {} failed, as {}", listed(alike.iter().map(|failure| failure.0)), alike[0].1)
        };
        self.failed.chunk_by(|a, b| a.1 == b.1).map(clause).collect()
    }

    /// The decision, once a method has won.
    pub(crate) fn decision(&self, name: &Name) -> Option<Diagnostic> {
        let (method, what) = self.won.as_ref()?;
        let message = format!("`{name}` is initialised by {method}: {what}{}", self.failures());
        Some(Diagnostic::note("initialisation", message).at_value(name, "this tensor"))
    }
}
