//! Making weights of values that a model doesn't hold as weights.
//!
//! There are three cases:
//!
//! 1. A constant must become a weight if it is trained, or if a saved value replaces it.
//! 2. So must a copy of a weight that is to differ from its original. Exporters store equal tensors
//!    once, and write the others as copies.
//! 3. A statistic that shares a weight with a parameter needs one of its own, or training would
//!    change it. In a fresh batch norm, the variance and the scale are both all ones.
//!
//! This is done as the model is read, so no pass can fold a value that is going to change.

use std::collections::{BTreeMap, BTreeSet};

use tuck_config::options::Autodiff;
use tuck_ir::{
    Diagnostic, Graph, Name, Names, Node, OpClass, OpKind, Role, Roles, Tensor, Value, ValueMap,
    did_you_mean,
};
use tuck_ops::{Checked, Oracle, primitive, prune, taken_names};

use super::undecided;
use super::uses::{UseTracer, Uses};
use crate::pattern::{matches, matches_any};

/// Where a promoted weight gets its values from, unless the caller gives it some.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// It was this constant.
    Constant(Tensor),
    /// It starts with the same values as this weight.
    CopyOf(Name),
    /// It holds what the model's file stores for this weight, even if that weight is replaced.
    StoredFor(Name),
}

/// What decides which values must be weights.
#[derive(Clone, Copy)]
pub struct Promoting<'a> {
    /// What the model's file shows of its tensors.
    pub roles: &'a Roles,
    /// Whether the file holds the values of its weights.
    pub stores_weights: bool,
    /// The options of the pass that takes gradients, if there is one.
    pub autodiff: Option<&'a Autodiff>,
    /// The names that the caller has values for. Those of no use to the model are ignored.
    pub replaced: &'a BTreeSet<Name>,
}

/// What [`promote`] has decided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Promotions {
    /// The new weights.
    pub starts: BTreeMap<Name, Start>,
    /// The weights that stand for constants, and so get no gradient.
    pub untrained: BTreeSet<Name>,
}

/// The graph in which everything that is to be trained or replaced is a weight of its own.
pub fn promote(
    oracle: &dyn Oracle,
    graph: &Graph,
    asked: Promoting<'_>,
) -> Checked<(Graph, Promotions)> {
    let mut tracer = UseTracer::new(oracle);
    if let Some(options) = asked.autodiff {
        check_trained_constants(graph, asked.roles, &options.constants)?;
        undecided::check(&mut tracer, graph, asked.roles, options)?;
    }

    let mut promoter =
        Promoter { tracer, graph: graph.clone(), asked, promotions: Promotions::default() };
    promoter.promote_constants()?;
    promoter.promote_named_copies();
    promoter.separate_statistics()?;

    let Promoter { graph, promotions, .. } = promoter;
    if promotions.starts.is_empty() {
        return Ok((graph, promotions));
    }
    let mut parameters_first: Vec<Value> = graph.values().collect();
    parameters_first.sort_by_key(|&value| !graph[value].op.is_parameter());
    let ordered = graph.select(&parameters_first).graph;
    Ok((prune(oracle, &ordered).graph, promotions))
}

/// The names of all the values that a caller's values could replace.
pub fn replaceable(graph: &Graph) -> BTreeSet<Name> {
    let is_copy = copies(graph);
    let mut names = Vec::new();
    for (value, node) in graph.iter() {
        let is_weight = node.op.class() == OpClass::Weight;
        if is_weight || is_copy[value] || is_stored_float(node) {
            names.push(node.name.clone());
        }
        if is_weight {
            names.push(statistic_name(&node.name));
        }
    }
    names.into_iter().collect()
}

/// The name of the weight that ops read as a statistic in place of this one.
pub fn statistic_name(weight: &str) -> Name {
    format!("{weight}.statistic").into()
}

/// Whether a node is a float weight or a float constant.
fn is_stored_float(node: &Node) -> bool {
    node.op.is_static_source() && node.ty.dtype.is_float()
}

/// For each value, whether it is a copy of a float weight or constant, or of another such copy.
fn copies(graph: &Graph) -> ValueMap<bool> {
    let copy = primitive::copy();
    let mut is_copy = graph.table(false);
    for (value, node) in graph.iter().filter(|(_, node)| node.op == copy) {
        let original = node.operands[0];
        is_copy[value] = is_stored_float(&graph[original]) || is_copy[original];
    }
    is_copy
}

/// Refuses a pattern of the option `constants` that names nothing that could be trained.
fn check_trained_constants(graph: &Graph, roles: &Roles, patterns: &[String]) -> Checked<()> {
    let names = graph.nodes.iter().filter(|node| is_stored_float(node)).map(|node| &node.name);
    for pattern in patterns {
        if roles.get(pattern.as_str()) == Some(&Role::Static) {
            let error = decides_shape(&pattern.as_str().into(), "trained");
            return Err(error.help("leave it out of `constants`"));
        }
        if !names.clone().any(|name| matches(pattern, name)) {
            let message = format!("`constants` names `{pattern}`, which is not a float constant");
            return Err(
                Diagnostic::error("unknown-name", message).help(did_you_mean(pattern, names))
            );
        }
    }
    Ok(())
}

/// The refusal to change a constant that the importer has already relied on.
fn decides_shape(name: &Name, change: &str) -> Diagnostic {
    let message = format!("`{name}` decides a shape or an attribute, so it can't be {change}");
    Diagnostic::error("not-static", message).at_value(name, "this constant")
}

/// A copy, and the weight or the constant that it is made from.
#[derive(Clone, Copy)]
struct StoredCopy {
    copy: Value,
    original: Value,
}

/// How the values of a graph are used.
struct SharedStatistics {
    uses: ValueMap<Uses>,
    /// For each value, whether it is a weight that is both a parameter and a statistic.
    is_shared: ValueMap<bool>,
}

struct Promoter<'a> {
    tracer: UseTracer<'a>,
    /// Nodes become weights where they stand, so values keep their numbers. Until the end, the
    /// parameters are therefore not all at the front.
    graph: Graph,
    asked: Promoting<'a>,
    promotions: Promotions,
}

impl Promoter<'_> {
    fn make_weight(&mut self, value: Value, start: Start) {
        let node = &mut self.graph.nodes[value];
        node.op = OpKind::Weight.into();
        node.operands.clear();
        self.promotions.starts.insert(node.name.clone(), start);
    }

    /// Case 1. Promotes the constants that are trained or replaced.
    fn promote_constants(&mut self) -> Checked<()> {
        let trained_patterns = self.asked.autodiff.map_or(&[][..], |options| &options.constants);
        for value in self.graph.values() {
            let node = &self.graph[value];
            if !is_stored_float(node) {
                continue;
            }
            let name = node.name.clone();
            let role = self.asked.roles.get(&name).copied();
            let is_replaced = self.asked.replaced.contains(&name);
            if role == Some(Role::Static) {
                if is_replaced {
                    let help = "change it in the model, and leave it out of the weights given";
                    return Err(decides_shape(&name, "replaced").help(help));
                }
                continue;
            }

            let is_trained = matches_any(trained_patterns, &name);
            let stands_for_constant = match node.op.constant().cloned() {
                Some(tensor) if is_trained || is_replaced => {
                    self.make_weight(value, Start::Constant(tensor));
                    true
                }
                Some(_) => false,
                // The importer holds a large literal as a weight already.
                None => role == Some(Role::Literal),
            };
            if stands_for_constant && !is_trained {
                self.promotions.untrained.insert(name);
            }
        }
        Ok(())
    }

    /// Case 2. Promotes the copies that are parameters in their own right, or are replaced.
    fn promote_named_copies(&mut self) {
        self.promote_copies(|promoter, StoredCopy { copy, original }| {
            let name = &promoter.graph[copy].name;
            let original = &promoter.graph[original];
            let is_parameter = promoter.asked.roles.get(name) == Some(&Role::Parameter);
            let is_replaced = promoter.is_replaced_copy(name);
            match original.op.constant() {
                Some(tensor) if is_replaced => Some(Start::Constant(tensor.clone())),
                None if is_parameter || is_replaced => Some(Start::CopyOf(original.name.clone())),
                _ => None,
            }
        });
    }

    /// Whether the caller has values for this copy. Weights and outputs may be saved in one folder,
    /// so a file that is named after an output is taken to be that output.
    fn is_replaced_copy(&self, name: &Name) -> bool {
        self.asked.replaced.contains(name)
            && self.graph.results().all(|output| output.name != *name)
    }

    /// Makes a weight of each copy for which `start_of` gives a start.
    fn promote_copies(&mut self, start_of: impl Fn(&Self, StoredCopy) -> Option<Start>) {
        let is_copy = copies(&self.graph);
        // A copy that is promoted becomes the original of its own copies.
        let mut originals: ValueMap<Value> = self.graph.values().collect();
        for copy in self.graph.values().filter(|&value| is_copy[value]) {
            let original = originals[self.graph[copy].operands[0]];
            let Some(start) = start_of(self, StoredCopy { copy, original }) else {
                originals[copy] = original;
                continue;
            };
            let original = &self.graph[original];
            if original.op.constant().is_some()
                || self.promotions.untrained.contains(&original.name)
            {
                self.promotions.untrained.insert(self.graph[copy].name.clone());
            }
            self.make_weight(copy, start);
        }
    }

    /// Case 3. Separates each weight from the statistics that share it, with as little change as
    /// will do.
    ///
    /// That is always done for a model that stores its weights, so that any one of them can be
    /// replaced alone. A text is left as it is written, unless it is being trained, or the caller
    /// has values for a statistic that an earlier training separated.
    fn separate_statistics(&mut self) -> Checked<()> {
        let Promoting { stores_weights, autodiff, replaced, .. } = self.asked;
        let separates_all =
            stores_weights || autodiff.is_some_and(|options| options.freeze_statistics);
        if !separates_all && replaced.is_empty() {
            return Ok(());
        }
        let SharedStatistics { uses, is_shared } = self.shared_statistics()?;
        if !is_shared.contains(&true) {
            return Ok(());
        }

        if separates_all {
            // Usually the statistic is the copy.
            self.promote_copies(|promoter, StoredCopy { copy, original }| {
                let is_statistic = is_shared[original] && uses[copy].is_only_statistic();
                is_statistic.then(|| promoter.start_of_statistic(original))
            });
            // Where it is the original, the parameters are the copies.
            let SharedStatistics { uses, is_shared } = self.shared_statistics()?;
            self.promote_copies(|promoter, StoredCopy { copy, original }| {
                let is_parameter = is_shared[original] && uses[copy].in_arithmetic;
                is_parameter.then(|| Start::CopyOf(promoter.graph[original].name.clone()))
            });
        }
        // What is still shared has no copy to promote.
        self.add_statistics(|name| separates_all || replaced.contains(name))
    }

    fn shared_statistics(&mut self) -> Checked<SharedStatistics> {
        let uses = self.tracer.towards_first_output(&self.graph)?;
        let is_updated = self.graph.updated();
        let mut is_shared = self.graph.table(false);
        for (weight, node) in self.graph.weights() {
            // A statistic that the program updates itself is meant to follow those updates.
            is_shared[weight] =
                node.ty.dtype.is_float() && uses[weight].is_mixed() && !is_updated[weight];
        }
        Ok(SharedStatistics { uses, is_shared })
    }

    fn start_of_statistic(&self, original: Value) -> Start {
        let name = self.graph[original].name.clone();
        if self.asked.stores_weights { Start::StoredFor(name) } else { Start::CopyOf(name) }
    }

    /// Makes each node that reads a shared weight as a statistic read a new weight instead, if that
    /// weight's name `is_wanted`.
    fn add_statistics(&mut self, is_wanted: impl Fn(&Name) -> bool) -> Checked<()> {
        let SharedStatistics { uses, is_shared } = self.shared_statistics()?;
        let mut names = taken_names(&self.graph);
        let mut statistics: ValueMap<Option<Value>> = self.graph.table(None);
        for reader in self.graph.values() {
            let operands = self.graph[reader].operands.clone();
            if !operands.iter().any(|&operand| is_shared[operand]) {
                continue;
            }
            let operand_uses = self.tracer.of_operands(&self.graph, reader, uses[reader])?;
            for (position, weight) in operands.into_iter().enumerate() {
                if is_shared[weight]
                    && operand_uses[position].is_only_statistic()
                    && is_wanted(&statistic_name(&self.graph[weight].name))
                {
                    let statistic = statistics[weight]
                        .get_or_insert_with(|| self.add_statistic(weight, &mut names));
                    self.graph.nodes[reader].operands[position] = *statistic;
                }
            }
        }
        Ok(())
    }

    /// Adds a weight that starts as `weight` does.
    fn add_statistic(&mut self, weight: Value, names: &mut Names) -> Value {
        let name = names.fresh(&statistic_name(&self.graph[weight].name));
        let start = self.start_of_statistic(weight);
        self.promotions.starts.insert(name.clone(), start);
        let node = Node { name, ..self.graph[weight].clone() };
        self.graph.nodes.push_and_get_key(node)
    }
}
