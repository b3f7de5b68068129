//! A pass's rules, indexed by the ops in their patterns.
//!
//! The index answers two questions without an e-graph. Which pairs of nodes could one pattern
//! cover, so that no cut may part them? And which rules could match in a segment? A segment's task
//! holds only those, so an edit to any other rule doesn't run it again.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::Rule;
use tuck_ir::{Graph, Name, Op, OpKind};
use tuck_ops::{Checked, Library};
use tuck_segment::{Cutter, Memo, Segment, Task};

use super::outcome::Saturation;
use super::rule::CompiledRule;
use super::rule_set::SegmentRules;

/// A pass's rules, and how far they may run.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The rules.
    pub rules: &'a [Rule],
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

impl RuleIndex {
    pub(crate) fn new(library: &Library, asked: Rules<'_>) -> Checked<Self> {
        let mut index = Self {
            rules: Vec::new(),
            numbers: FxHashMap::default(),
            nestings: FxHashSet::default(),
            rounds: asked.rounds,
            growth: asked.growth,
        };
        for rule in asked.rules.iter().filter(|rule| asked.rounding || !rule.rounding) {
            index.add(CompiledRule::new(library, &Arc::new(rule.clone()))?);
        }
        Ok(index)
    }

    fn add(&mut self, CompiledRule { rule, patterns }: CompiledRule) {
        let mut needed_ops = Vec::new();
        for root in &patterns {
            let mut ops = Vec::new();
            for pattern in root.with_all_inner() {
                let outer = self.number(&pattern.op);
                ops.push(outer);
                for operand in pattern.inner() {
                    let inner = self.number(&operand.op);
                    self.nestings.insert(Nesting { outer, inner });
                }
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

    /// Whether some pattern names one of the ops that this one is made of.
    pub(crate) fn mentions(&self, op: &Op) -> bool {
        let mut is_mentioned = false;
        self.visit_ops(op, &mut |_| is_mentioned = true);
        is_mentioned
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
    pub(crate) fn tie_matches(&self, cutter: &mut Cutter<'_>) {
        let graph = cutter.graph();
        // For each value, the op that gives it, and the one in its body that does.
        let mut last_ops = graph.table([None; 2]);
        for (reader, node) in graph.iter() {
            // A body that is not one kernel joins the e-graph, so its ops count too.
            let body = cutter.meaning(reader).inlined();
            let body_ops: Vec<Op> =
                body.iter().flat_map(|body| &body.nodes).map(|it| it.op.clone()).collect();
            let last_in_body = body.and_then(|body| self.last_op(&body[body.outputs[0].value].op));
            last_ops[reader] = [self.last_op(&node.op), last_in_body];

            for &operand in &node.operands {
                let mut inner_ops = last_ops[operand].into_iter().flatten();
                let is_matched = |inner: OpNumber| {
                    body_ops.iter().chain([&node.op]).any(|op| self.is_outer_of(op, inner))
                };
                if inner_ops.any(is_matched) {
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
        memo: Memo<'_, T>,
        task_with: impl Fn(SegmentRules) -> T,
        saturation: impl Fn(&T::Answer) -> &Saturation,
    ) -> Checked<(T, Arc<T::Answer>)> {
        let mut is_present = self.ops_in(segment.graph());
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

    fn ops_in(&self, graph: &Graph) -> Vec<bool> {
        let mut is_present = vec![false; self.numbers.len()];
        for node in &graph.nodes {
            self.visit_ops(&node.op, &mut |number| is_present[number] = true);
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
