//! Tracing what each value is used for.
//!
//! A **statistic**, such as a batch norm's mean, is measured from data and must not be learnt. An
//! op declares which of its inputs are statistics. Any other path of floats to a result is
//! **arithmetic**, which a gradient goes back through. One value can have both uses.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Op, Type, Value, ValueMap};
use tuck_ops::{Checked, Meaning, Oracle};

use crate::declaration::declaration_of;

/// What a value is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Uses {
    /// Some op takes it, or something that is made from it alone, as one of its `statistics`.
    pub(super) as_statistic: bool,
    /// It reaches a result by some other path of floats.
    pub(super) in_arithmetic: bool,
}

impl Uses {
    const STATISTIC: Self = Self { as_statistic: true, in_arithmetic: false };
    const ARITHMETIC: Self = Self { as_statistic: false, in_arithmetic: true };

    pub(super) fn is_only_statistic(self) -> bool {
        self == Self::STATISTIC
    }

    /// Whether training the value would also move a statistic.
    pub(super) fn is_mixed(self) -> bool {
        self.as_statistic && self.in_arithmetic
    }

    fn add(&mut self, other: Self) {
        self.as_statistic |= other.as_statistic;
        self.in_arithmetic |= other.in_arithmetic;
    }
}

/// Works out uses. It remembers what each op uses its operands for, by the op and their types.
pub(super) struct UseTracer<'a> {
    oracle: &'a dyn Oracle,
    by_signature: FxHashMap<(Op, Vec<Type>), Rc<[Uses]>>,
}

impl<'a> UseTracer<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle) -> Self {
        Self { oracle, by_signature: FxHashMap::default() }
    }

    /// The uses of each value on the way to the graph's first output.
    pub(super) fn towards_first_output(&mut self, graph: &Graph) -> Checked<ValueMap<Uses>> {
        let first = graph.outputs.first().map(|output| output.value);
        self.towards(graph, first.as_slice())
    }

    /// The uses of each value on the way to these results. It recurses only as deep as ops are
    /// defined and calls are nested.
    pub(super) fn towards(&mut self, graph: &Graph, results: &[Value]) -> Checked<ValueMap<Uses>> {
        let mut uses = graph.table(Uses::default());
        for &result in results {
            uses[result] = Uses::ARITHMETIC;
        }
        for (value, node) in graph.iter().rev().filter(|(_, node)| !node.op.is_source()) {
            let of_operands = self.of_operands(graph, value, uses[value])?;
            for (&operand, used) in node.operands.iter().zip(of_operands) {
                uses[operand].add(used);
            }
        }
        Ok(uses)
    }

    /// What one node uses each operand for, given the uses of its `result`.
    pub(super) fn of_operands(
        &mut self,
        graph: &Graph,
        value: Value,
        result: Uses,
    ) -> Checked<Vec<Uses>> {
        let node = &graph[value];
        // A cast or a reshape of a statistic is still that statistic. A statistic that is computed
        // from several values is measured from them, and they are ordinary arithmetic.
        let is_unary = node.operands.len() == 1;
        let is_same_statistic = result.as_statistic && is_unary;
        let is_arithmetic = node.ty.dtype.is_float()
            && (result.in_arithmetic || (result.as_statistic && !is_unary));

        let of_operand = |by_op: &Uses| Uses {
            as_statistic: by_op.as_statistic || is_same_statistic,
            in_arithmetic: by_op.in_arithmetic && is_arithmetic,
        };
        Ok(self.by_op(graph, value)?.iter().map(of_operand).collect())
    }

    /// What a node's op uses each operand for, by its declaration or else by its definition.
    fn by_op(&mut self, graph: &Graph, value: Value) -> Checked<Rc<[Uses]>> {
        let node = &graph[value];
        let signature = (node.op.clone(), graph.operand_types(value).to_vec());
        if let Some(known) = self.by_signature.get(&signature) {
            return Ok(known.clone());
        }

        let meaning = self.oracle.meaning(graph, value)?;
        let inside = self.inside(&node.op, &meaning)?;
        let declared = declaration_of(self.oracle, &node.op).and_then(|op| op.yaml());
        let of_operand = |position: usize| {
            if declared.is_some_and(|op| op.statistics.contains(&position)) {
                Uses::STATISTIC
            } else if let Some(inside) = &inside {
                inside[Value::at(position)]
            } else if meaning.reads(position) {
                Uses::ARITHMETIC
            } else {
                Uses::default()
            }
        };
        let uses: Rc<[Uses]> = (0..node.operands.len()).map(of_operand).collect();
        self.by_signature.insert(signature, uses.clone());
        Ok(uses)
    }

    /// The uses within the function that an op calls, or within its body. The first values there
    /// stand for the op's operands.
    fn inside(&mut self, op: &Op, meaning: &Meaning) -> Checked<Option<ValueMap<Uses>>> {
        if let Some(call) = op.invocation() {
            let callee = call.function.graph();
            let result = callee.outputs.get(call.result).map(|output| output.value);
            return self.towards(callee, result.as_slice()).map(Some);
        }
        meaning.body().map(|body| self.towards_first_output(body)).transpose()
    }
}
