//! What each pass did to one name.
//!
//! Passes keep no log. The history comes from looking the name up after each pass, and describing
//! how what it finds differs from what it found before.

use std::collections::BTreeSet;

use tuck_config::{Engine, ListedPass, Pass, Pipeline, Rule};
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Name, Node, OpKind, counted, did_you_mean};

use super::lookup::NameIndex;

/// The way of a name through the pipeline.
pub(super) struct History {
    /// Each pass that changed it, and how, as the rows of a table.
    pub(super) changes: Vec<[String; 2]>,
    /// The names of the values that it has stood for.
    pub(super) names: Vec<Name>,
    /// A decision for each rule that made one of those.
    pub(super) rules: Vec<Diagnostic>,
}

impl History {
    /// `stages` has the model as it was read, and after each pass. It is an error if none of them
    /// has the name.
    pub(super) fn of(pipeline: &Pipeline, stages: &[NameIndex], name: &str) -> Outcome<Self> {
        let mut history = Self { changes: Vec::new(), names: vec![name.into()], rules: Vec::new() };

        let mut before = Referent::of(&stages[0], name);
        if before.pieces > 0 {
            history.changes.push(["as read".into(), counted(before.pieces, "piece")]);
        } else if let Some(value) = &before.value {
            history.changes.push(["as read".into(), value.op.clone()]);
        }

        for (ListedPass { pass, .. }, stage) in pipeline.passes.iter().zip(&stages[1..]) {
            let after = Referent::of(stage, name);
            if after == before {
                continue;
            }
            let change = describe_change(name, pass, &before, &after);
            history.changes.push([pass.name.to_string(), change]);
            if let Some(value) = &after.value {
                history.names.push(value.name.clone());
                let rule = value.new_maker(&before).and_then(|maker| rule_named(pass, maker));
                history.rules.extend(rule.map(|rule| rule_won(rule, &value.name)));
            }
            before = after;
        }

        if history.changes.is_empty() {
            return Err(unknown_name(name, stages).into());
        }
        Ok(history)
    }
}

/// What a name refers to between two passes.
#[derive(PartialEq)]
struct Referent {
    value: Option<ValueSummary>,
    /// How many pieces compute it.
    pieces: usize,
}

impl Referent {
    fn of(stage: &NameIndex, name: &str) -> Self {
        let found = stage.find(name);
        let value = found.value.map(|value| ValueSummary::of(&stage.graph()[value]));
        Self { value, pieces: found.pieces.len() }
    }
}

/// As much of a node as a history tells of. A change to anything else is passed over.
#[derive(PartialEq)]
struct ValueSummary {
    name: Name,
    /// The op's label, such as `matmul+relu`.
    op: String,
    is_constant: bool,
    /// The rule or pass that made it.
    maker: Option<Name>,
}

impl ValueSummary {
    fn of(node: &Node) -> Self {
        Self {
            name: node.name.clone(),
            op: node.op.label(),
            is_constant: matches!(node.op.kind(), OpKind::Constant(_)),
            maker: node.origin.by.as_ref().map(|by| by.as_str().into()),
        }
    }

    /// Its maker, unless that had already made the value before this pass.
    fn new_maker(&self, before: &Referent) -> Option<&Name> {
        let earlier = before.value.as_ref().and_then(|value| value.maker.as_ref());
        self.maker.as_ref().filter(|&maker| Some(maker) != earlier)
    }
}

/// Says what `pass` did to `name`.
fn describe_change(name: &str, pass: &Pass, before: &Referent, after: &Referent) -> String {
    let is_split = after.pieces > 0 && (after.pieces != before.pieces || after.value.is_none());
    if is_split {
        return format!("split into {}", counted(after.pieces, "piece"));
    }
    let Some(value) = &after.value else {
        if before.value.as_ref().is_some_and(|value| value.is_constant) {
            return "taken into the ops that read it".into();
        }
        return "dropped, since nothing needs it".into();
    };

    let is_fusion = matches!(pass.engine, Engine::Fuse(_));
    let ValueSummary { name: current, op, .. } = value;
    let keeps_name = **current == *name;
    let change = match &before.value {
        None => format!("made, as {op}"),
        Some(_) if keeps_name && value.is_constant => "folded to a constant".into(),
        Some(_) if keeps_name => format!("becomes {op}"),
        Some(earlier) if earlier.name == *current => format!("`{current}` becomes {op}"),
        Some(_) if is_fusion => format!("fused into `{current}` ({op}), and never stored"),
        Some(_) => format!("merged into `{current}` ({op})"),
    };

    // The pass's own name already heads the row.
    match value.new_maker(before).filter(|&maker| *maker != pass.name) {
        Some(maker) if rule_named(pass, maker).is_some() => {
            format!("{change}, by the rule `{maker}`")
        }
        Some(maker) if !is_fusion => format!("{change}, by `{maker}`"),
        _ => change,
    }
}

fn rule_named<'p>(pass: &'p Pass, name: &Name) -> Option<&'p Rule> {
    pass.with_nested()
        .into_iter()
        .flat_map(Pass::rules)
        .find(|rule| rule.name == *name)
        .map(|rule| &**rule)
}

fn rule_won(rule: &Rule, result: &Name) -> Diagnostic {
    Diagnostic::note("rule-won", format!("the rule `{}` made `{result}`", rule.name))
        .at_value(result, "its result")
        .at(rule.site.field("name"), "the rule")
}

/// Suggests a name from the model as it was read or from its program, which are what users see.
fn unknown_name(name: &str, stages: &[NameIndex]) -> Diagnostic {
    let mut known = BTreeSet::new();
    for stage in stages.first().into_iter().chain(stages.last()) {
        known.extend(stage.graph().nodes.iter().map(|node| &node.name));
    }
    Diagnostic::error("unknown-name", format!("the model has no value called `{name}`"))
        .help(did_you_mean(name, known))
}
