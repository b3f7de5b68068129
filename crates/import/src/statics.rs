//! Working out values while compiling.
//!
//! Model formats pass shapes, axes and bounds as tensors, where tuck's ops take attributes. Such a
//! tensor must be *static*: computed only from constants, stored tensors, and inputs whose elements
//! the caller has given. It is evaluated on demand, from just the nodes that it depends on.
//!
//! The plan then holds only for those elements. So every stored tensor that was read on the way
//! becomes a constant, and every input that was read is reported as fixed.
//!
//! Where the value comes from a choice between two branches, the condition is evaluated first, and
//! then only the branch that it takes. The other one may well fail on these inputs.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Limit, Node, Tensor, Value};
use tuck_ops::{Builder, Checked};

use crate::declared::Bindings;
use crate::dependence::{Dependence, Dependences, depends_on_data, not_known};
use crate::stored::StoredTensors;
use crate::symbolic::Symbols;

/// A value that is the result of one branch or of the other.
#[derive(Clone, Copy)]
pub(crate) struct BranchChoice {
    pub condition: Value,
    pub then: Value,
    pub otherwise: Value,
}

/// A step of the depth-first search for the values to evaluate.
enum SearchStep {
    Enter(Value),
    /// Goes on into the branch that a choice takes. Its condition has been visited.
    Decide(BranchChoice),
    /// All that the value needs has been visited.
    Leave(Value),
}

/// The values that are known while compiling.
pub struct StaticValues<'m> {
    /// The tensors that the file stores.
    pub stored: StoredTensors<'m>,
    pub(crate) symbols: Symbols,
    bindings: &'m Bindings,
    dependences: Dependences,
    choices: FxHashMap<Value, BranchChoice>,
    /// The elements of each value that has been evaluated.
    evaluated: FxHashMap<Value, Tensor>,
    /// The work so far, which counts towards [`Limit::IMPORT_WORK`].
    work_done: u64,
}

impl<'m> StaticValues<'m> {
    pub(crate) fn new(stored: StoredTensors<'m>, bindings: &'m Bindings) -> Self {
        Self {
            stored,
            symbols: Symbols::default(),
            bindings,
            dependences: Dependences::default(),
            choices: FxHashMap::default(),
            evaluated: FxHashMap::default(),
            work_done: 0,
        }
    }

    /// What a value is computed from.
    pub fn dependence(&mut self, graph: &Graph, value: Value) -> Dependence {
        let bindings = self.bindings;
        self.dependences.of(graph, value, |node| given_elements(bindings, node).is_some())
    }

    pub(crate) fn note_choice(&mut self, value: Value, choice: BranchChoice) {
        self.choices.insert(value, choice);
    }

    /// Whether the plan depends on this value's elements.
    pub(crate) fn is_evaluated(&self, value: Value) -> bool {
        self.evaluated.contains_key(&value)
    }

    /// Counts work towards the limit, before it is done. Work that is refused doesn't count, so
    /// that later nodes aren't refused on its account.
    pub fn spend(&mut self, work: u64) -> Checked<()> {
        self.check_work(work)?;
        self.work_done += work;
        Ok(())
    }

    fn check_work(&self, work: u64) -> Checked<()> {
        let total = self.work_done.saturating_add(work).try_into().unwrap_or(usize::MAX);
        Limit::IMPORT_WORK.check(total, "working out the model's shapes and ranges")
    }

    /// The elements of a value that must be static. `purpose` is what the operator calls it, such
    /// as `shape`.
    pub fn evaluate(&mut self, builder: &Builder, wanted: Value, purpose: &str) -> Checked<Tensor> {
        let dependence = self.dependence(builder.graph(), wanted);
        // Training changes the weights, so what they make of an input holds for one step only.
        let changes_in_training = self.bindings.is_differentiated && dependence.is_activation();
        if dependence.on_unknown_input || dependence.on_size || changes_in_training {
            return Err(not_known(builder.graph(), wanted, dependence, purpose));
        }
        // Evaluation is put off for as long as possible, so that too much work is refused before
        // any is done. Only a choice needs some elements before the search can go on.
        let mut batch = BTreeSet::new();
        let mut stack = vec![SearchStep::Enter(wanted)];
        while let Some(visit) = stack.pop() {
            match visit {
                SearchStep::Enter(value) if self.is_evaluated(value) || batch.contains(&value) => {}
                SearchStep::Enter(value) => {
                    stack.push(SearchStep::Leave(value));
                    if let Some(&choice) = self.choices.get(&value) {
                        stack.push(SearchStep::Decide(choice));
                        stack.push(SearchStep::Enter(choice.condition));
                    } else {
                        stack
                            .extend(builder[value].operands.iter().copied().map(SearchStep::Enter));
                    }
                }
                SearchStep::Decide(choice) => {
                    self.evaluate_batch(builder, std::mem::take(&mut batch), wanted, purpose)?;
                    stack.push(SearchStep::Enter(self.taken_result(choice)));
                }
                SearchStep::Leave(value) => {
                    batch.insert(value);
                }
            }
        }
        self.evaluate_batch(builder, batch, wanted, purpose)?;
        Ok(self.evaluated[&wanted].clone())
    }

    /// The result of the branch that a choice takes. Its condition has been evaluated.
    fn taken_result(&self, choice: BranchChoice) -> Value {
        let holds = self.evaluated[&choice.condition].get(0).as_int() != 0;
        if holds { choice.then } else { choice.otherwise }
    }

    /// Evaluates values on the way to `wanted`, or none of them if that is too much work. Whatever
    /// they need is evaluated already, or is among them.
    fn evaluate_batch(
        &mut self,
        builder: &Builder,
        batch: BTreeSet<Value>,
        wanted: Value,
        purpose: &str,
    ) -> Checked<()> {
        let mut work: u64 = 0;
        for &value in &batch {
            work = work.saturating_add(work_of(builder, value)?);
        }
        // So much work on an input is the model's own computation, and no arithmetic on shapes.
        // The fault is then the dependence on data, and not the limit.
        let with_reading = work.saturating_add(builder[wanted].ty.elements() as u64);
        let is_from_input = self.dependence(builder.graph(), wanted).on_input;
        if is_from_input && self.check_work(with_reading).is_err() {
            return Err(depends_on_data(builder.graph(), wanted, purpose));
        }
        self.spend(work)?;
        // The set is in the graph's order, so operands come before their readers.
        for value in batch {
            let tensor = self.compute(builder, value)?;
            self.evaluated.insert(value, tensor);
        }
        Ok(())
    }

    fn compute(&self, builder: &Builder, value: Value) -> Checked<Tensor> {
        let node = &builder[value];
        if let Some(stored) = self.stored.get(value) {
            let tensor = self.stored.load(stored, &node.ty);
            return tensor.map_err(|error| error.at_value(&node.name, "its values are needed"));
        }
        if let Some(tensor) = node.op.constant().or_else(|| given_elements(self.bindings, node)) {
            return Ok(tensor.clone());
        }
        if let Some(&choice) = self.choices.get(&value) {
            return Ok(self.evaluated[&self.taken_result(choice)].clone());
        }
        let operands: Vec<Tensor> =
            node.operands.iter().map(|operand| self.evaluated[operand].clone()).collect();
        tuck_eval::apply(builder.oracle(), &node.op, &operands)
    }
}

/// The elements that the caller has given for this node, if it is an input.
fn given_elements<'b>(bindings: &'b Bindings, node: &Node) -> Option<&'b Tensor> {
    let tensor = bindings.values.get(&node.name);
    tensor.filter(|tensor| node.op.is_parameter() && *tensor.ty() == node.ty)
}

/// The work of computing one value from its operands.
fn work_of(builder: &Builder, value: Value) -> Checked<u64> {
    let node = &builder[value];
    if node.op.is_source() {
        return Ok(0);
    }
    let flops = builder.oracle().meaning(builder.graph(), value)?.flops;
    Ok(flops.max(node.ty.elements() as u64))
}
