//! A pass's rules, indexed by the ops in their patterns.
//!
//! The index answers two questions without an e-graph. Which pairs of nodes could one pattern
//! cover, so that no cut may part them? And which rules could match in a segment? A segment's task
//! holds only those, so an edit to any other rule doesn't run it again.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tuck_config::Rule;
use tuck_ir::{Name, Op, OpKind, Value};
use tuck_ops::{Checked, Library};
use tuck_segment::{BySignature, Cutter, Digest, Memo, Segment, Task};

use super::distant::{tie_readers, tie_siblings};
use super::outcome::Saturation;
use super::rule::CompiledRule;
use super::rule_set::SegmentRules;

/// A pass's rules, and how far they may run.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The rules, each of which has passed [`check_rule`](super::check_rule).
    pub rules: &'a [Arc<Rule>],
    /// Whether those that change rounding take part.
    pub rounding: bool,
    /// The most rounds of matching.
    pub rounds: usize,
    /// The most forms for each node of a segment.
    pub growth: usize,
}

/// The position of an op among those that some pattern names.
type OpNumber = usize;

pub(crate) struct RuleIndex {
    rules: Vec<IndexedRule>,
    numbers: FxHashMap<Name, OpNumber>,
    /// Each op of a pattern, with an op that the pattern has as one of its operands.
    nestings: FxHashSet<Nesting>,
    /// The ops of the patterns that have several roots.
    sibling_ops: FxHashSet<OpNumber>,
    /// The ops of the rules that count readers.
    counting_ops: FxHashSet<OpNumber>,
    rounds: usize,
    growth: usize,
}

struct IndexedRule {
    rule: Arc<Rule>,
    /// The ops that each of its patterns needs.
    patterns: Vec<Vec<OpNumber>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Nesting {
    outer: OpNumber,
    inner: OpNumber,
}

/// The ops of one node that some pattern names.
pub(crate) struct NamedOps {
    /// Those that the node is made of.
    own: SmallVec<[OpNumber; 4]>,
    /// Those of its body, if that is not one kernel, and so joins the e-graph too.
    in_body: Vec<OpNumber>,
    /// The op that gives its result, and the one in its body that does.
    last: [Option<OpNumber>; 2],
}

impl NamedOps {
    /// Whether some pattern names one of the ops that the node is made of.
    pub(crate) fn is_mentioned(&self) -> bool {
        !self.own.is_empty()
    }
}

/// The [`NamedOps`] of each node of a graph.
pub(crate) type GraphOps<'a> = BySignature<'a, NamedOps>;

impl RuleIndex {
    pub(crate) fn new(library: &Library, asked: Rules<'_>) -> Checked<Self> {
        let mut index = Self {
            rules: Vec::new(),
            numbers: FxHashMap::default(),
            nestings: FxHashSet::default(),
            sibling_ops: FxHashSet::default(),
            counting_ops: FxHashSet::default(),
            rounds: asked.rounds,
            growth: asked.growth,
        };
        for rule in asked.rules.iter().filter(|rule| asked.rounding || !rule.rounding) {
            index.add(CompiledRule::new(library, rule)?);
        }
        Ok(index)
    }

    fn add(&mut self, CompiledRule { rule, patterns, counts_readers }: CompiledRule) {
        let mut needed_ops = Vec::new();
        for whole in &patterns {
            let mut ops = Vec::new();
            for pattern in whole.ops() {
                let outer = self.number(&pattern.op);
                ops.push(outer);
                for operand in pattern.inner() {
                    let inner = self.number(&operand.op);
                    self.nestings.insert(Nesting { outer, inner });
                }
            }
            if whole.roots.len() > 1 {
                self.sibling_ops.extend(&ops);
            }
            if counts_readers {
                self.counting_ops.extend(&ops);
            }
            needed_ops.push(ops);
        }
        self.rules.push(IndexedRule { rule, patterns: needed_ops });
    }

    fn number(&mut self, op: &Name) -> OpNumber {
        let next = self.numbers.len();
        *self.numbers.entry(op.clone()).or_insert(next)
    }

    /// Calls `visit` with each op that this one is made of, if some pattern names it. No rule
    /// matches inside a piece or a call.
    fn visit_ops(&self, op: &Op, visit: &mut impl FnMut(OpNumber)) {
        match op.kind() {
            OpKind::Named { name, .. } => {
                self.numbers.get(name).copied().into_iter().for_each(visit)
            }
            OpKind::Fused(body) => {
                for step in body.steps() {
                    self.visit_ops(&step.op, visit);
                }
            }
            _ => {}
        }
    }

    /// Looks up the ops of a graph.
    pub(crate) fn ops_of<'a>(&self, digest: &'a Digest) -> GraphOps<'a> {
        digest.by_signature(|value| self.named_ops(digest, value))
    }

    fn named_ops(&self, digest: &Digest, value: Value) -> NamedOps {
        let op = &digest.graph()[value].op;
        let mut own = SmallVec::new();
        self.visit_ops(op, &mut |number| own.push(number));

        let body = digest.meaning(value).inlined();
        let mut in_body = Vec::new();
        for node in body.iter().flat_map(|body| &body.nodes) {
            self.visit_ops(&node.op, &mut |number| in_body.push(number));
        }
        let last_in_body = body.and_then(|body| self.last_op(&body[body.outputs[0].value].op));
        NamedOps { own, in_body, last: [self.last_op(op), last_in_body] }
    }

    /// The op that gives this one's result, if some pattern names it.
    fn last_op(&self, op: &Op) -> Option<OpNumber> {
        match op.kind() {
            OpKind::Named { name, .. } => self.numbers.get(name).copied(),
            OpKind::Fused(body) => self.last_op(&body.steps().last()?.op),
            _ => None,
        }
    }

    /// Whether some pattern has a part of `reader` with the result of `operand` as an operand.
    pub(crate) fn nests(&self, reader: &Op, operand: &Op) -> bool {
        self.last_op(operand).is_some_and(|inner| self.is_outer_of(reader, inner))
    }

    fn is_outer_of(&self, reader: &Op, inner: OpNumber) -> bool {
        let mut nests = false;
        self.visit_ops(reader, &mut |outer| {
            nests |= self.nestings.contains(&Nesting { outer, inner })
        });
        nests
    }

    /// Ties each two nodes that one pattern might match together.
    pub(crate) fn tie_matches(&self, cutter: &mut Cutter<'_>, ops: &GraphOps<'_>) {
        let has_one_of = |value: Value, numbers: &FxHashSet<OpNumber>| {
            let NamedOps { own, in_body, .. } = &ops[value];
            own.iter().chain(in_body).any(|number| numbers.contains(number))
        };
        if !self.sibling_ops.is_empty() {
            tie_siblings(cutter, &|value| has_one_of(value, &self.sibling_ops));
        }
        if !self.counting_ops.is_empty() {
            tie_readers(cutter, &|value| has_one_of(value, &self.counting_ops));
        }

        let digest = cutter.digest();
        for reader in digest.graph().values() {
            let NamedOps { own, in_body, .. } = &ops[reader];
            let is_matched = |inner: OpNumber| {
                let nests = |&outer: &OpNumber| self.nestings.contains(&Nesting { outer, inner });
                own.iter().chain(in_body).any(nests)
            };
            for &operand in digest.operands(reader) {
                if ops[operand].last.into_iter().flatten().any(is_matched) {
                    cutter.tie(operand, reader);
                }
            }
        }
    }

    /// The task for a segment with the rules that may match in it, and its answer.
    ///
    /// It starts with the rules that the segment's own ops allow. Those rules, and the bodies of
    /// ops, may bring in more ops, which allow more rules. Then it asks again with those too.
    pub(crate) fn solve<T: Task>(
        &self,
        segment: &Segment<'_>,
        ops: &GraphOps<'_>,
        memo: Memo<'_, T>,
        task_with: impl Fn(SegmentRules) -> T,
        saturation: impl Fn(&T::Answer) -> &Saturation,
    ) -> Checked<(T, Arc<T::Answer>)> {
        let mut is_present = self.ops_in(segment, ops);
        let mut rules = self.allowed_by(&is_present);
        loop {
            let count = rules.rules.len();
            let task = task_with(rules);
            let answer = memo(&task).map_err(|error| segment.with_real_names(error))?;
            for &number in saturation(&answer).ops.iter().filter_map(|op| self.numbers.get(op)) {
                is_present[number] = true;
            }
            rules = self.allowed_by(&is_present);
            if rules.rules.len() == count {
                return Ok((task, answer));
            }
        }
    }

    /// No rules at all, for a task that has yet to get its own.
    pub(crate) fn no_rules(&self) -> SegmentRules {
        SegmentRules { rules: Vec::new(), rounds: self.rounds, growth: self.growth }
    }

    /// Every rule.
    pub(super) fn all(&self) -> SegmentRules {
        self.allowed_by(&vec![true; self.numbers.len()])
    }

    fn ops_in(&self, segment: &Segment<'_>, ops: &GraphOps<'_>) -> Vec<bool> {
        let mut is_present = vec![false; self.numbers.len()];
        for &number in segment.own_values().flat_map(|(_, in_whole)| &ops[in_whole].own) {
            is_present[number] = true;
        }
        is_present
    }

    /// The rules that have a pattern all of whose ops are present.
    fn allowed_by(&self, is_present: &[bool]) -> SegmentRules {
        let may_match = |ops: &Vec<OpNumber>| ops.iter().all(|&op| is_present[op]);
        let allowed = self.rules.iter().filter(|rule| rule.patterns.iter().any(may_match));
        SegmentRules { rules: allowed.map(|it| it.rule.clone()).collect(), ..self.no_rules() }
    }
}
