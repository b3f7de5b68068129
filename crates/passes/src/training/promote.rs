//! Making weights of values that a model doesn't hold as weights.
//!
//! A constant must become a weight if it is trained, or if a saved value replaces it. So must a
//! copy of a weight that is to part from its original: exporters store equal tensors once, so a
//! fresh batch norm's variance is a copy of its scale. This is done as the model is read, so no
//! pass can fold a value that is going to change.

use std::collections::{BTreeMap, BTreeSet};

use tuck_config::options::Autodiff;
use tuck_ir::{
    Diagnostic, Graph, Name, Node, OpKind, Operands, Role, Roles, Tensor, Value, did_you_mean,
};
use tuck_ops::{Checked, Oracle, primitive, prune, taken_names};

use super::undecided;
use super::uses::{Tracer, Uses};
use crate::autodiff::matches;

/// Where a promoted weight gets its values, unless it is given some.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// It was this constant.
    Constant(Tensor),
    /// It starts as this weight does.
    CopyOf(Name),
    /// It holds what the model's file stores for this weight, even if that weight is replaced.
    StoredFor(Name),
}

/// Why values may have to be weights.
#[derive(Clone, Copy)]
pub struct Reasons<'a> {
    /// What the model's file shows of its tensors.
    pub roles: &'a Roles,
    /// Whether the file holds the values of its weights.
    pub stores_weights: bool,
    /// The options of the pass that takes gradients, if there is one.
    pub autodiff: Option<&'a Autodiff>,
    /// The names that the caller has values for. Those of no use to the model are passed over.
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

/// The name of the copy that ops read as a statistic in place of this weight.
fn statistic_name(weight: &str) -> Name {
    format!("{weight}.statistic").into()
}

fn is_float_constant(node: &Node) -> bool {
    node.op.constant().is_some() && node.ty.dtype.is_float()
}

/// For each value, whether it is a copy of a float weight or constant, or of another such copy.
fn copies(graph: &Graph) -> Vec<bool> {
    let copy = primitive::copy();
    let mut is_copy = vec![false; graph.nodes.len()];
    for (value, node) in graph.iter().filter(|(_, node)| node.op == copy) {
        let original = node.operands[0];
        let is_stored = graph[original].op.is_static_source() || is_copy[original];
        is_copy[value] = is_stored && node.ty.dtype.is_float();
    }
    is_copy
}

/// The names of all the values that a caller's values could replace.
pub fn replaceable(graph: &Graph) -> BTreeSet<Name> {
    let is_copy = copies(graph);
    let is_replaceable = |(value, node): &(Value, &Node)| {
        is_copy[*value] || is_float_constant(node) || *node.op.kind() == OpKind::Weight
    };
    let names = graph.iter().filter(is_replaceable).map(|(_, node)| node.name.clone());
    names.chain(graph.weights().map(|(_, node)| statistic_name(&node.name))).collect()
}

/// The graph in which everything that is to be trained or replaced is a weight of its own.
pub fn promote(
    oracle: &dyn Oracle,
    graph: &Graph,
    reasons: Reasons<'_>,
) -> Checked<(Graph, Promotions)> {
    let mut promoter = Promoter {
        tracer: Tracer::new(oracle),
        graph: graph.clone(),
        reasons,
        made: Promotions::default(),
    };
    if let Some(options) = reasons.autodiff {
        check_requests(graph, reasons.roles, &options.constants)?;
        undecided::check(&mut promoter.tracer, graph, reasons.roles, options)?;
    }
    promoter.promote_constants()?;
    promoter.promote_named_copies();
    promoter.separate_statistics()?;

    let Promoter { graph, made, .. } = promoter;
    if made.starts.is_empty() {
        return Ok((graph, made));
    }
    let mut order: Vec<_> = graph.values().collect();
    order.sort_by_key(|&value| !graph[value].op.is_parameter());
    Ok((prune(oracle, &graph.select(&order).graph).graph, made))
}

/// Refuses an entry of `constants` that names nothing that could be trained.
fn check_requests(graph: &Graph, roles: &Roles, patterns: &[String]) -> Checked<()> {
    let is_candidate = |node: &&Node| {
        is_float_constant(node) || (node.op.is_static_source() && node.ty.dtype.is_float())
    };
    let names = || graph.nodes.iter().filter(is_candidate).map(|node| &node.name);
    for pattern in patterns {
        if roles.get(pattern.as_str()) == Some(&Role::Static) {
            return Err(decides_shape(&pattern.as_str().into(), "trained")
                .help("leave it out of `constants`"));
        }
        if !names().any(|name| matches(pattern, name)) {
            let message = format!("`constants` names `{pattern}`, which is no float constant");
            return Err(
                Diagnostic::error("unknown-name", message).help(did_you_mean(pattern, names()))
            );
        }
    }
    Ok(())
}

fn decides_shape(name: &Name, deed: &str) -> Diagnostic {
    let message = format!("`{name}` decides a shape or an attribute, so it can't be {deed}");
    Diagnostic::error("not-static", message).at_value(name, "this constant")
}

struct Promoter<'a> {
    tracer: Tracer<'a>,
    /// New weights lie anywhere in it until the end.
    graph: Graph,
    reasons: Reasons<'a>,
    made: Promotions,
}

impl Promoter<'_> {
    fn make_weight(&mut self, value: Value, start: Start) {
        let node = &mut self.graph.nodes[value];
        node.op = OpKind::Weight.into();
        node.operands.clear();
        self.made.starts.insert(node.name.clone(), start);
    }

    /// Whether the caller has values for this copy. A file that is named after an output is that
    /// output, since they may share a folder.
    fn is_replaced_copy(&self, name: &Name) -> bool {
        self.reasons.replaced.contains(name)
            && self.graph.results().all(|output| output.name != *name)
    }

    fn promote_constants(&mut self) -> Checked<()> {
        let requests = self.reasons.autodiff.map_or(&[][..], |options| &options.constants);
        for value in self.graph.values() {
            let node = &self.graph[value];
            if !node.op.is_static_source() || !node.ty.dtype.is_float() {
                continue;
            }
            let name = node.name.clone();
            let constant = node.op.constant().cloned();
            let role = self.reasons.roles.get(&name).copied();
            let is_replaced = self.reasons.replaced.contains(&name);
            if role == Some(Role::Static) {
                if is_replaced {
                    return Err(decides_shape(&name, "replaced")
                        .help("change it in the model, and leave it out of the weights given"));
                }
                continue;
            }
            let is_requested = requests.iter().any(|pattern| matches(pattern, &name));
            let is_untrained_weight = match constant {
                Some(tensor) if is_requested || is_replaced => {
                    self.make_weight(value, Start::Constant(tensor));
                    !is_requested
                }
                Some(_) => false,
                None => role == Some(Role::Literal) && !is_requested,
            };
            if is_untrained_weight {
                self.made.untrained.insert(name);
            }
        }
        Ok(())
    }

    /// Makes a weight of each copy for which `start` gives one. It is told the copy, and the weight
    /// or the constant that the copy is made from.
    fn promote_copies(&mut self, start: impl Fn(&Self, Value, Value) -> Option<Start>) {
        let is_copy = copies(&self.graph);
        let mut originals: Vec<Value> = self.graph.values().collect();
        for copy in self.graph.values().filter(|value| is_copy[*value]) {
            let original = originals[self.graph[copy].operands[0]];
            match start(self, copy, original) {
                Some(start) => {
                    let original = &self.graph[original];
                    if original.op.constant().is_some()
                        || self.made.untrained.contains(&original.name)
                    {
                        self.made.untrained.insert(self.graph[copy].name.clone());
                    }
                    self.make_weight(copy, start);
                }
                None => originals[copy] = original,
            }
        }
    }

    /// Promotes the copies that are parameters in their own right, and those that are replaced.
    fn promote_named_copies(&mut self) {
        self.promote_copies(|promoter, copy, original| {
            let name = &promoter.graph[copy].name;
            let original = &promoter.graph[original];
            let is_parameter = promoter.reasons.roles.get(name) == Some(&Role::Parameter);
            let is_replaced = promoter.is_replaced_copy(name);
            match original.op.constant() {
                Some(tensor) => is_replaced.then(|| Start::Constant(tensor.clone())),
                None if is_parameter || is_replaced => Some(Start::CopyOf(original.name.clone())),
                None => None,
            }
        });
    }

    /// The uses of each value, and whether it is a weight that training must part from a statistic.
    fn shared_statistics(&mut self) -> Checked<(Vec<Uses>, Vec<bool>)> {
        let uses = self.tracer.towards_loss(&self.graph)?;
        let updated = self.graph.updated();
        let is_shared = |(value, node): (Value, &Node)| {
            // A statistic that the program updates itself is meant to follow those updates.
            *node.op.kind() == OpKind::Weight
                && node.ty.dtype.is_float()
                && uses[value].is_mixed()
                && !updated[value]
        };
        let is_shared = self.graph.iter().map(is_shared).collect();
        Ok((uses, is_shared))
    }

    fn start_of_statistic(&self, original: Value) -> Start {
        let name = self.graph[original].name.clone();
        if self.reasons.stores_weights { Start::StoredFor(name) } else { Start::CopyOf(name) }
    }

    /// Parts each weight from the statistics that share it, with as little change as will do.
    ///
    /// A model that stores its weights is always taken apart, so that any one can be replaced
    /// alone. A text is left as it is written unless it is trained, or was when it was saved.
    fn separate_statistics(&mut self) -> Checked<()> {
        let Reasons { stores_weights, autodiff, replaced, .. } = self.reasons;
        let separates_all =
            stores_weights || autodiff.is_some_and(|options| options.freeze_statistics);
        if !separates_all && replaced.is_empty() {
            return Ok(());
        }
        let (uses, is_shared) = self.shared_statistics()?;
        if !is_shared.contains(&true) {
            return Ok(());
        }
        if separates_all {
            // As a rule the statistic is the copy.
            self.promote_copies(|promoter, copy, original| {
                (is_shared[original] && uses[copy].is_only_statistic())
                    .then(|| promoter.start_of_statistic(original))
            });
            // If it is the original, the parameters are the copies.
            let (uses, is_shared) = self.shared_statistics()?;
            self.promote_copies(|promoter, copy, original| {
                (is_shared[original] && uses[copy].in_arithmetic)
                    .then(|| Start::CopyOf(promoter.graph[original].name.clone()))
            });
        }
        self.add_statistics(|name| separates_all || replaced.contains(name))
    }

    /// Where a node reads a shared weight itself as a statistic, has it read a new weight, if that
    /// one's name `is_wanted`.
    fn add_statistics(&mut self, is_wanted: impl Fn(&Name) -> bool) -> Checked<()> {
        let (uses, is_shared) = self.shared_statistics()?;
        let mut names = taken_names(&self.graph);
        let mut added = BTreeMap::<Value, Value>::new();
        for reader in self.graph.values() {
            let operands = self.graph[reader].operands.clone();
            if !operands.iter().any(|operand| is_shared[*operand]) {
                continue;
            }
            let of_operands = self.tracer.of_operands(&self.graph, reader, uses[reader])?;
            for (position, weight) in operands.into_iter().enumerate() {
                let name = statistic_name(&self.graph[weight].name);
                let is_statistic = of_operands[position].is_only_statistic();
                if !is_shared[weight] || !is_statistic || !is_wanted(&name) {
                    continue;
                }
                let statistic = *added.entry(weight).or_insert_with(|| {
                    let name = names.fresh(&name);
                    let start = self.start_of_statistic(weight);
                    self.made.starts.insert(name.clone(), start);
                    let node =
                        Node { name, operands: Operands::new(), ..self.graph[weight].clone() };
                    self.graph.nodes.push(node);
                    Value::at(self.graph.nodes.len() - 1)
                });
                self.graph.nodes[reader].operands[position] = statistic;
            }
        }
        Ok(())
    }
}
