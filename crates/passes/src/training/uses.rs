//! What each value is used for: as a statistic, which is measured from data and must not be learnt,
//! or in arithmetic that a gradient goes back through.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Op, OpKind, Type, Value};
use tuck_ops::{Checked, Oracle};

/// What a value is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Uses {
    /// Some op takes it, or what is made from it alone, for one of its `statistics`.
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

/// Works out uses, and remembers those within each op's definition.
pub(super) struct Tracer<'a> {
    oracle: &'a dyn Oracle,
    within: FxHashMap<(Op, Vec<Type>), Rc<[Uses]>>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle) -> Self {
        Self { oracle, within: FxHashMap::default() }
    }

    /// The uses of each value, where the first output is the result.
    pub(super) fn towards_loss(&mut self, graph: &Graph) -> Checked<Vec<Uses>> {
        self.towards(graph, graph.outputs.iter().take(1).map(|output| output.value).collect())
    }

    /// The uses of each value. It recurses only as deep as ops are defined and calls are nested.
    pub(super) fn towards(&mut self, graph: &Graph, results: Vec<Value>) -> Checked<Vec<Uses>> {
        let mut uses = vec![Uses::default(); graph.nodes.len()];
        for result in results {
            uses[result] = Uses::ARITHMETIC;
        }
        for (value, node) in graph.iter().rev().filter(|(_, node)| !node.op.is_source()) {
            let of_operands = self.of_operands(graph, value, uses[value])?;
            for (operand, used) in node.operands.iter().zip(of_operands) {
                uses[*operand].add(used);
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
        let passes_on = node.operands.len() == 1;
        let has_gradient = node.ty.dtype.is_float()
            && (result.in_arithmetic || (result.as_statistic && !passes_on));
        let within = self.within(graph, value)?;
        let of_operand = |within: &Uses| Uses {
            as_statistic: within.as_statistic || (passes_on && result.as_statistic),
            in_arithmetic: within.in_arithmetic && has_gradient,
        };
        Ok(within.iter().map(of_operand).collect())
    }

    /// What a node's op uses each operand for, by its declaration or its definition.
    fn within(&mut self, graph: &Graph, value: Value) -> Checked<Rc<[Uses]>> {
        let oracle = self.oracle;
        let op = &graph[value].op;
        let signature = (op.clone(), graph.operand_types(value).to_vec());
        if let Some(known) = self.within.get(&signature) {
            return Ok(known.clone());
        }
        let meaning = oracle.meaning(graph, value)?;
        let inner = match (op.invocation(), meaning.body()) {
            (Some(call), _) => {
                let callee = call.function.graph();
                let result = callee.outputs.get(call.result).map(|output| output.value);
                Some(self.towards(callee, Vec::from_iter(result))?)
            }
            (None, Some(body)) => Some(self.towards_loss(body)?),
            (None, None) => None,
        };
        let declared = match op.kind() {
            OpKind::Named { name, .. } => oracle.library().find(name).and_then(|op| op.yaml()),
            _ => None,
        };
        let of_operand = |position: usize| match &inner {
            _ if declared.is_some_and(|op| op.statistics.contains(&position)) => Uses::STATISTIC,
            Some(inner) => inner[position],
            None if meaning.reads(position) => Uses::ARITHMETIC,
            None => Uses::default(),
        };
        let uses: Rc<[Uses]> = (0..graph[value].operands.len()).map(of_operand).collect();
        self.within.insert(signature, uses.clone());
        Ok(uses)
    }
}
