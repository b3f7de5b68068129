//! Passes: an engine with its options.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Name, Site};

use crate::options;
use crate::rule::Rule;
use crate::training::{Loss, Optimiser};

/// A priority, and what it is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Priority {
    /// The op or the value.
    pub key: Name,
    /// The priority.
    pub priority: i64,
    /// Where it is set.
    pub site: Site,
}

/// Where an engine's options come from.
pub(crate) trait OptionSource {
    fn options<T: DeserializeOwned>(&self) -> Result<T, Diagnostic>;
}

/// Declares the engines. Each has the name of its struct in [`options`].
///
/// A plain engine holds just that struct, so it needs no code to be read or printed. A compound one
/// also holds rules, passes or expressions. `pipeline/build.rs` reads those, and
/// `pipeline/expand.rs` prints them.
macro_rules! engines {
    (plain { $($plain:ident),* $(,)? } compound { $($compound:ident $fields:tt),* $(,)? }) => {
        /// The engines that a pass can run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[allow(missing_docs)]
        pub enum EngineName {
            $($plain,)*
            $($compound,)*
        }

        /// An engine with its options.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Engine {
            $($plain(options::$plain),)*
            $($compound $fields,)*
            /// Runs passes again until they change nothing, or `limit` times.
            Repeat { passes: Vec<Pass>, limit: usize },
            /// A graph-to-graph function that is registered through the library. Its options are a
            /// JSON object.
            Custom { name: Name, options: String },
        }

        impl EngineName {
            pub(crate) fn options_schema(self, generator: &mut SchemaGenerator) -> Schema {
                match self {
                    $(Self::$plain => options::$plain::json_schema(generator),)*
                    $(Self::$compound => options::$compound::json_schema(generator),)*
                }
            }

            /// The engine, which must be a plain one.
            pub(crate) fn read_plain(
                self,
                source: &impl OptionSource,
            ) -> Result<Engine, Diagnostic> {
                match self {
                    $(Self::$plain => source.options().map(Engine::$plain),)*
                    _ => unreachable!("a compound engine has a reader of its own"),
                }
            }
        }

        impl Engine {
            /// The name and the options of the engine, which must be a plain one.
            pub(crate) fn print_plain(&self) -> (EngineName, serde_json::Value) {
                match self {
                    $(Self::$plain(options) => (EngineName::$plain, serde_json::json!(options)),)*
                    _ => unreachable!("a compound engine has a printer of its own"),
                }
            }
        }
    };
}

engines! {
    plain { Inline, Select, Autodiff, Fold, Legalize, Narrow, Fuse, Shard, Lower, Pack }
    compound {
        Loss(Box<Loss>),
        Optimiser(Box<Optimiser>),
        Rewrite { options: options::Rewrite, rules: Vec<Arc<Rule>> },
        Fit { options: options::Fit, measure: Vec<Pass> },
        Inplace {
            options: options::Inplace,
            rules: Vec<Arc<Rule>>,
            priorities: Vec<Priority>,
            values: Vec<Priority>,
        },
        Schedule { options: options::Schedule, priorities: Vec<Priority> },
        Outline { options: options::Outline, replan: Vec<Pass> },
    }
}

/// One stage of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The name of the built-in pass, or the stem of the pass's file.
    pub name: Name,
    /// What it does.
    pub engine: Engine,
}

/// The forms of the IR before and after a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forms {
    /// The latest form that the pass takes. One that takes a plan also takes a graph.
    pub takes: Form,
    /// The form that it gives.
    pub gives: Form,
}

impl Pass {
    /// The form that the pass takes, and the form that it gives.
    pub fn forms(&self) -> Forms {
        let (takes, gives) = match &self.engine {
            Engine::Inplace { .. } => (Form::Graph, Form::Plan),
            Engine::Schedule { .. } | Engine::Outline { .. } => (Form::Plan, Form::Plan),
            Engine::Lower(_) => (Form::Plan, Form::Program),
            Engine::Pack(_) => (Form::Program, Form::Program),
            Engine::Repeat { passes, .. } if !passes.is_empty() => {
                (passes[0].forms().takes, passes[passes.len() - 1].forms().gives)
            }
            _ => (Form::Graph, Form::Graph),
        };
        Forms { takes, gives }
    }

    /// Whether each function is put through the pass on its own. The other passes see the model as
    /// a whole.
    pub fn enters_functions(&self) -> bool {
        let sees_whole_model = matches!(
            self.engine,
            Engine::Inline(_)
                | Engine::Shard(_)
                | Engine::Fit { .. }
                | Engine::Outline { .. }
                | Engine::Repeat { .. }
        );
        !sees_whole_model && self.forms().gives != Form::Program && !self.changes_results()
    }

    /// Whether the pass changes what the model computes, and not just how.
    pub fn changes_results(&self) -> bool {
        self.with_nested().iter().any(|pass| {
            matches!(
                pass.engine,
                Engine::Select(_) | Engine::Autodiff(_) | Engine::Loss(_) | Engine::Optimiser(_)
            )
        })
    }

    /// Whether the pass can take this form.
    pub fn takes(&self, form: Form) -> bool {
        let takes = self.forms().takes;
        form == takes || (form == Form::Graph && takes == Form::Plan)
    }

    /// The error for a pass that can't take the form before it. `site` is the line that names it.
    pub fn misplaced(&self, given: Form, site: Site) -> Diagnostic {
        let name = &self.name;
        let takes = self.forms().takes;
        let help = if given < takes {
            format!("put `lower` before `{name}`")
        } else if given == Form::Plan {
            format!("move `{name}` before the pass that makes the plan, `inplace` or `schedule`")
        } else {
            format!("move `{name}` before `lower` and `pack`")
        };
        let message =
            format!("`{name}` takes a {}, but is given a {}", takes.keyword(), given.keyword());
        Diagnostic::error("pass-order", message).at(site, "this pass").help(help)
    }

    /// This pass, and those nested in it.
    pub fn with_nested(&self) -> Vec<&Self> {
        let nested = match &self.engine {
            Engine::Fit { measure: passes, .. } | Engine::Repeat { passes, .. } => &passes[..],
            Engine::Outline { replan, .. } => replan,
            _ => &[],
        };
        std::iter::once(self).chain(nested.iter().flat_map(Self::with_nested)).collect()
    }

    /// The pass's own rules.
    pub fn rules(&self) -> &[Arc<Rule>] {
        match &self.engine {
            Engine::Rewrite { rules, .. } | Engine::Inplace { rules, .. } => rules,
            _ => &[],
        }
    }
}
