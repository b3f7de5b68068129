//! The order in which variants are tried.

use rustc_hash::FxHashMap;
use tuck_config::{Arity, Priority};
use tuck_ir::{Diagnostic, Graph, Node, Value, Variant, counted, did_you_mean};
use tuck_ops::{Checked, Library};
use tuck_plan::AliasModel;

use super::Inplacing;

/// How many views are looked through for the matmul or conv that made an operand.
const MAX_VIEWS: usize = 8;

/// Splits `add.1` into its name and its operand.
fn split(key: &str) -> (&str, Option<usize>) {
    key.rsplit_once('.')
        .and_then(|(name, operand)| Some((name, Some(operand.parse().ok()?))))
        .unwrap_or((key, None))
}

/// Refuses a priority for an op, or an operand, that doesn't exist.
pub fn check_priorities(library: &Library, priorities: &[Priority]) -> Checked<()> {
    for Priority { key, site, .. } in priorities {
        let (name, operand) = split(key);
        let inputs = &library
            .get(name)
            .map_err(|error| error.at(site.clone(), "unknown op"))?
            .header()
            .inputs;
        if operand.is_some_and(|operand| {
            operand >= inputs.len() && inputs.iter().all(|input| input.arity != Arity::Many)
        }) {
            return Err(Diagnostic::error(
                "unknown-variant",
                format!("`{name}` has only {}", counted(inputs.len(), "operand")),
            )
            .at(site.clone(), "unknown variant")
            .help(format!("operands count from 0; `{name}` alone means every variant")));
        }
    }
    Ok(())
}

/// A warning for each priority whose value isn't in the graph.
pub fn unknown_values<'a>(
    values: &'a [Priority],
    graph: &'a Graph,
) -> impl Iterator<Item = Diagnostic> + 'a {
    let names = || graph.nodes.iter().flat_map(Node::known_as);
    values
        .iter()
        .filter(move |priority| {
            !names().any(|name| *name == priority.key || **name == *split(&priority.key).0)
        })
        .map(move |priority| {
            Diagnostic::warning(
                "unknown-name",
                format!("the model has no value called `{}`", priority.key),
            )
            .at(priority.site.clone(), "this priority does nothing")
            .help(did_you_mean(&priority.key, names()))
        })
}

/// Priorities by name, each for one operand or for all.
struct Table<'a>(FxHashMap<(&'a str, Option<usize>), i64>);

impl<'a> Table<'a> {
    fn new(priorities: &'a [Priority]) -> Self {
        // A value's own name may end in a number, so each key is entered both ways.
        Self(
            priorities
                .iter()
                .flat_map(|given| {
                    [split(&given.key), (&*given.key, None)].map(|key| (key, given.priority))
                })
                .collect(),
        )
    }

    fn get(&self, name: &str, variant: &Variant) -> Option<i64> {
        self.0.get(&(name, Some(variant.operand()))).or_else(|| self.0.get(&(name, None))).copied()
    }
}

pub(super) struct Priorities<'a> {
    by_value: Table<'a>,
    by_op: Table<'a>,
    default: i64,
    bonus: i64,
}

impl<'a> Priorities<'a> {
    pub(super) fn new(asked: Inplacing<'a>) -> Self {
        Self {
            by_value: Table::new(asked.values),
            by_op: Table::new(asked.priorities),
            default: asked.options.priority,
            bonus: asked.options.accumulator_bonus,
        }
    }

    /// The priority that the user gave this very value's variant.
    pub(super) fn forced(&self, node: &Node, variant: &Variant) -> Option<i64> {
        node.known_as().find_map(|name| self.by_value.get(name, variant))
    }

    /// A fused op goes by its last op's name. `declared` is the priority in the op's own
    /// declaration.
    pub(super) fn of(
        &self,
        model: &AliasModel<'_>,
        value: Value,
        variant: &Variant,
        declared: Option<i64>,
    ) -> i64 {
        let graph = &model.plan().graph;
        let node = &graph[value];
        let given = self
            .forced(node, variant)
            .or_else(|| self.by_op.get(node.op.names().last()?, variant))
            .or(declared);
        given.unwrap_or_else(|| {
            let through_view =
                |&value: &Value| model.meaning(value).is_view().then(|| graph[value].operands[0]);
            let makers =
                std::iter::successors(Some(node.operands[variant.operand()]), through_view);
            let is_accumulator = node.operands.len() > 1
                && makers.take(MAX_VIEWS).any(|maker| model.meaning(maker).accumulates());
            let gains = matches!(variant, Variant::Over(_)) && is_accumulator && self.default > 0;
            self.default.saturating_add(if gains { self.bonus } else { 0 })
        })
    }
}
