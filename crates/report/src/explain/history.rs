//! What each pass did to one name.

use tuck_config::{Engine, Pass, Pipeline};
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Name, Node, counted, did_you_mean};

use super::lookup::{Found, Lookup};

/// What a name stands for between two passes.
#[derive(Default, PartialEq)]
struct State {
    /// The name, op and maker of its value.
    value: Option<(Name, String, Option<Name>)>,
    pieces: usize,
}

impl State {
    fn of(stage: &Lookup, name: &str) -> Self {
        let Found { value, pieces } = stage.find(name);
        let describe = |node: &Node| (node.name.clone(), node.op.label(), node.origin.by.clone());
        Self { value: value.map(|value| describe(&stage.graph()[value])), pieces: pieces.len() }
    }

    /// How `pass` got here from `before`.
    fn change_from(&self, before: &Self, name: &str, pass: &Pass) -> String {
        let is_split = self.pieces > 0 && self.pieces != before.pieces;
        let Some((holder, op, maker)) = self.value.as_ref().filter(|_| !is_split) else {
            return match (&before.value, self.pieces) {
                (_, 1..) => format!("split into {}", counted(self.pieces, "piece")),
                (Some((_, op, _)), _) if op == "constant" => {
                    "taken into the ops that read it".into()
                }
                _ => "dropped, since nothing needs it".into(),
            };
        };
        let earlier = before.value.as_ref();
        let what = match earlier {
            None => format!("made, as {op}"),
            Some(_) if **holder == *name && op == "constant" => "folded to a constant".into(),
            Some(_) if **holder == *name => format!("becomes {op}"),
            Some((same, ..)) if same == holder => format!("`{holder}` becomes {op}"),
            Some(_) if matches!(pass.engine, Engine::Fuse(_)) => {
                format!("fused into `{holder}` ({op}), and never stored")
            }
            Some(_) => format!("merged into `{holder}` ({op})"),
        };
        let is_new = |maker: &&Name| {
            **maker != pass.name && earlier.is_none_or(|(.., was)| was.as_ref() != Some(maker))
        };
        match maker.as_ref().filter(is_new) {
            Some(maker) if rule_of(pass, maker).is_some() => {
                format!("{what}, by the rule `{maker}`")
            }
            Some(maker) if !matches!(pass.engine, Engine::Fuse(_)) => {
                format!("{what}, by `{maker}`")
            }
            _ => what,
        }
    }
}

fn rule_of<'p>(pass: &'p Pass, name: &Name) -> Option<&'p tuck_config::Rule> {
    pass.with_nested().into_iter().flat_map(Pass::rules).find(|rule| rule.name == *name)
}

/// The way of a name through the pipeline.
#[derive(Default)]
pub(super) struct History {
    /// Each pass that changed it, and how.
    pub(super) changes: Vec<[String; 2]>,
    /// The values that it has stood for.
    pub(super) holders: Vec<Name>,
    /// A decision for each rule that made one of those.
    pub(super) rules: Vec<Diagnostic>,
}

impl History {
    /// Refuses a name that the model has at no stage.
    pub(super) fn of(pipeline: &Pipeline, stages: &[Lookup], name: &str) -> Outcome<Self> {
        let (passes, source) = (&pipeline.passes, &stages[0]);
        let mut history = Self { holders: vec![name.into()], ..Self::default() };
        let mut before = State::of(source, name);
        let pieces = (before.pieces > 0).then(|| counted(before.pieces, "piece"));
        let written = pieces.or(before.value.as_ref().map(|(_, op, _)| op.clone()));
        history.changes.extend(written.map(|written| ["as read".into(), written]));
        for ((pass, _), stage) in passes.iter().zip(&stages[1..]) {
            let state = State::of(stage, name);
            if state == before {
                continue;
            }
            history.changes.push([pass.name.to_string(), state.change_from(&before, name, pass)]);
            if let Some((holder, _, maker)) = &state.value {
                history.holders.push(holder.clone());
                let is_new = |maker: &&Name| {
                    before.value.as_ref().is_none_or(|(.., was)| was.as_ref() != Some(maker))
                };
                history.rules.extend(
                    maker.as_ref().filter(is_new).and_then(|maker| rule_of(pass, maker)).map(
                        |rule| {
                            Diagnostic::note(
                                "rule-won",
                                format!("the rule `{}` made `{holder}`", rule.name),
                            )
                            .at_value(holder, "its result")
                            .at(rule.site.field("name"), "the rule")
                        },
                    ),
                );
            }
            before = state;
        }
        if history.changes.is_empty() {
            let last = &stages[passes.len()];
            let known =
                source.graph().nodes.iter().chain(&last.graph().nodes).map(|node| &node.name);
            let help = did_you_mean(name, known.collect::<std::collections::BTreeSet<_>>());
            return Err(Diagnostic::error(
                "unknown-name",
                format!("the model has no value called `{name}`"),
            )
            .help(help)
            .into());
        }
        Ok(history)
    }
}
