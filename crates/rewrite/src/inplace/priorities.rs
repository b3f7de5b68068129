//! The priorities of variants. A higher one is tried earlier, and so wins where two plans are
//! equally good. One of 0 or less is never tried.
//!
//! A variant takes the first of these that it has:
//!
//! 1. The priority that the pass gives its value.
//! 2. The priority that the pass gives its op, or else the op that it is the twin of.
//! 3. The priority in its op's declaration.
//! 4. The pass's default, with a bonus for writing over the result of a matmul or a conv.

use rustc_hash::FxHashMap;
use tuck_config::{Arity, Priority};
use tuck_ir::{Diagnostic, Graph, Name, Node, Op, Value, Variant, counted, did_you_mean};
use tuck_ops::{Checked, Library};
use tuck_plan::AliasModel;
use tuck_segment::Segment;

use super::request::Inplacing;

/// How many values are looked at, back through views, for the matmul or conv that made an operand.
const MAX_VIEWS: usize = 8;

/// What a priority is given for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PriorityKey<'a> {
    /// The name of an op or of a value.
    name: &'a str,
    /// The operand that the variant shares bytes with. Without one, it means every variant.
    operand: Option<usize>,
}

impl<'a> PriorityKey<'a> {
    /// Reads `add` or `add.1`.
    fn parse(key: &'a str) -> Self {
        if let Some((name, operand)) = key.rsplit_once('.')
            && let Ok(operand) = operand.parse()
        {
            return Self { name, operand: Some(operand) };
        }
        Self::every_variant(key)
    }

    fn every_variant(name: &'a str) -> Self {
        Self { name, operand: None }
    }
}

struct PriorityTable<'a> {
    priorities: FxHashMap<PriorityKey<'a>, i64>,
}

impl<'a> PriorityTable<'a> {
    fn new(given: &'a [NamedPriority]) -> Self {
        let mut priorities = FxHashMap::default();
        for NamedPriority { key, priority } in given {
            // A value's own name may end in a number, so each key is entered both ways.
            priorities.insert(PriorityKey::parse(key), *priority);
            priorities.insert(PriorityKey::every_variant(key), *priority);
        }
        Self { priorities }
    }

    fn get(&self, name: &str, operand: usize) -> Option<i64> {
        let lookup = |operand| self.priorities.get(&PriorityKey { name, operand }).copied();
        lookup(Some(operand)).or_else(|| lookup(None))
    }
}

/// A priority, apart from where the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct NamedPriority {
    key: Name,
    priority: i64,
}

/// The priorities that the pass gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct GivenPriorities {
    by_value: Vec<NamedPriority>,
    by_op: Vec<NamedPriority>,
    default: i64,
    accumulator_bonus: i64,
}

impl NamedPriority {
    fn of(given: &Priority) -> Self {
        Self { key: given.key.clone(), priority: given.priority }
    }
}

impl GivenPriorities {
    /// All of them, with the real names of their values.
    pub(super) fn of_graph(asked: Inplacing<'_>) -> Self {
        Self::new(asked.values.iter().map(NamedPriority::of).collect(), asked)
    }

    /// Those that bear on one segment. A priority for a value elsewhere is not among them, so
    /// setting one plans no other segment again.
    pub(super) fn of_segment(segment: &Segment<'_>, asked: Inplacing<'_>) -> Self {
        let mut by_value = Vec::new();
        for &Priority { ref key, priority, .. } in asked.values {
            let placeholders = segment.placeholders_for(key).into_iter();
            by_value.extend(placeholders.map(|key| NamedPriority { key, priority }));
        }
        Self::new(by_value, asked)
    }

    fn new(by_value: Vec<NamedPriority>, asked: Inplacing<'_>) -> Self {
        Self {
            by_value,
            by_op: asked.priorities.iter().map(NamedPriority::of).collect(),
            default: asked.options.priority,
            accumulator_bonus: asked.options.accumulator_bonus,
        }
    }
}

/// The same priorities, ready to be looked up.
pub(super) struct Priorities<'a> {
    by_value: PriorityTable<'a>,
    by_op: PriorityTable<'a>,
    default: i64,
    accumulator_bonus: i64,
}

impl<'a> Priorities<'a> {
    pub(super) fn new(given: &'a GivenPriorities) -> Self {
        Self {
            by_value: PriorityTable::new(&given.by_value),
            by_op: PriorityTable::new(&given.by_op),
            default: given.default,
            accumulator_bonus: given.accumulator_bonus,
        }
    }

    /// The priority of a variant of a value, which may be the twin of another op.
    pub(super) fn of(
        &self,
        model: &AliasModel<'_>,
        value: Value,
        variant: &Variant,
        twin_of: Option<&Op>,
    ) -> i64 {
        let node = &model.plan().graph[value];
        let operand = variant.operand();
        let of_twinned_op = || self.of_op(twin_of?, operand);
        let declared = || model.meaning(value).declared(variant)?.priority;
        if let Some(given) = self.of_node(node, operand).or_else(of_twinned_op).or_else(declared) {
            return given;
        }

        // The bonus only orders variants. It doesn't turn on those that the default turns off.
        if self.default > 0 && writes_over_accumulator(model, node, variant) {
            self.default.saturating_add(self.accumulator_bonus)
        } else {
            self.default
        }
    }

    /// Whether a node may overlap an operand. Overlaps exclude nothing, so their priorities matter
    /// only for turning them off.
    pub(super) fn allows_overlap(&self, node: &Node, operand: usize) -> bool {
        self.of_node(node, operand).is_none_or(|priority| priority > 0)
    }

    /// What the pass gives a node's value, or else its op.
    fn of_node(&self, node: &Node, operand: usize) -> Option<i64> {
        let by_value = node.known_as().find_map(|name| self.by_value.get(name, operand));
        by_value.or_else(|| self.of_op(&node.op, operand))
    }

    fn of_op(&self, op: &Op, operand: usize) -> Option<i64> {
        // A fused op goes by the name of its last op.
        self.by_op.get(op.names().last()?, operand)
    }
}

/// Whether a node has several operands, and the variant writes over one that a matmul or a conv
/// made.
fn writes_over_accumulator(model: &AliasModel<'_>, node: &Node, variant: &Variant) -> bool {
    let &Variant::Over(position) = variant else { return false };
    if node.operands.len() <= 1 {
        return false;
    }

    let mut value = node.operands[position];
    for _ in 0..MAX_VIEWS {
        let meaning = model.meaning(value);
        if meaning.accumulates() {
            return true;
        }
        if !meaning.is_view() {
            break;
        }
        value = model.plan().graph[value].operands[0];
    }
    false
}

/// Refuses a priority for an op, or an operand, that doesn't exist.
pub fn check_priorities(library: &Library, priorities: &[Priority]) -> Checked<()> {
    for Priority { key, site, .. } in priorities {
        let PriorityKey { name, operand } = PriorityKey::parse(key);
        let header = library.header(name).map_err(|error| error.at(site.clone(), "unknown op"))?;
        let inputs = &header.inputs;
        let takes_any_number = inputs.iter().any(|input| input.arity == Arity::Many);
        if !takes_any_number && operand.is_some_and(|operand| operand >= inputs.len()) {
            let message = format!("`{name}` has only {}", counted(inputs.len(), "operand"));
            return Err(Diagnostic::error("unknown-variant", message)
                .at(site.clone(), "unknown variant")
                .help(format!("operands count from 0; `{name}` alone means every variant")));
        }
    }
    Ok(())
}

/// A warning for each priority whose value isn't in the graph.
pub fn unknown_values(values: &[Priority], graph: &Graph) -> Vec<Diagnostic> {
    let names = || graph.nodes.iter().flat_map(Node::known_as);
    let mut warnings = Vec::new();
    for Priority { key, site, .. } in values {
        let without_operand = PriorityKey::parse(key).name;
        if names().any(|name| name == key || **name == *without_operand) {
            continue;
        }
        let message = format!("the model has no value called `{key}`");
        let warning = Diagnostic::warning("unknown-name", message)
            .at(site.clone(), "this priority does nothing")
            .help(did_you_mean(key, names()));
        warnings.push(warning);
    }
    warnings
}
