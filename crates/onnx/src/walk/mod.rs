//! The walk over a model's nodes, into the functions that they call and the graphs that they hold.
//!
//! A node that fails doesn't stop the walk. Its readers are passed over, so each fault is reported
//! once.

mod branch;
mod containers;
mod control;
mod ports;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Limit, Name, Origin, Site, Value, did_you_mean};
use tuck_ops::{
    Branch, Builder, Checked, CodeMove, Interface, Oracle, guard_branches, without_unread_weights,
};

use self::containers::OnSequence;
use self::control::{Holder, Stop};
use self::ports::InnerValue;
use crate::call::{Call, Source};
use crate::convert::Recipe;
use crate::demand::Wanted;
use crate::frame::{Bound, Frame};
use crate::functions::{Expansion, restore_calls};
use crate::known::Known;
use crate::proto::{self, Function, Graph, Node};
use crate::schema::{self, OPSETS};
use crate::unsupported::Unsupported;
use crate::{Bindings, Folder, Imported, Model, dependence, malformed, order};

const MAX_ERRORS: usize = 12;

/// The model as a typed graph with static shapes, or the reasons that it can't be one.
pub fn import(
    oracle: &dyn Oracle,
    model: &Model,
    folder: &dyn Folder,
    bindings: &Bindings,
    interface: &Interface,
) -> Result<Imported, Vec<Diagnostic>> {
    let mut walk = Walk {
        builder: Builder::new(oracle),
        known: Known::new(model, folder, bindings),
        functions: model
            .functions
            .iter()
            .map(|f| ([proto::domain(&f.domain), &f.name, &f.overload], f))
            .collect(),
        recipes: FxHashMap::default(),
        initializers: FxHashMap::default(),
        unsupported: Unsupported::default(),
        expansions: Vec::new(),
        branches: Vec::new(),
        wanted: Wanted::new(model, oracle.library(), interface),
        inner_values: Vec::new(),
        cut: None,
        errors: Vec::new(),
        nodes: 0,
    };
    let outputs = walk.main(model, bindings, interface).map_err(|error| walk.errors.push(error));
    let mut errors = Vec::from_iter(walk.unsupported.refusal());
    errors.extend(dependence::merge_refusals(walk.errors));
    let Some(outputs) = outputs.ok().filter(|_| errors.is_empty()) else {
        walk.cut.iter().for_each(|options| ports::add_advice(&mut errors, options));
        return Err(errors);
    };
    let graph = walk.builder.finish(outputs);
    let with_structure = |mut graph: tuck_ir::Graph| {
        if !interface.is_empty() {
            graph = without_unread_weights(&graph);
        }
        let graph = guard_branches(oracle, graph, &walk.branches, bindings.is_differentiated)?;
        restore_calls(oracle, graph, walk.expansions)
    };
    Ok(walk.known.settle(oracle, graph, with_structure)?)
}

/// The version of ONNX's own ops that a model or a function imports. Of several, the highest holds.
fn opset(opsets: &[proto::Opset], otherwise: Option<i64>) -> Checked<Option<i64>> {
    let own = opsets.iter().filter(|opset| proto::domain(&opset.domain).is_empty());
    let version = own.map(|opset| opset.version).max().or(otherwise);
    let Some(version) = version.filter(|version| !OPSETS.contains(version)) else {
        return Ok(version);
    };
    let message = format!(
        "the model uses opset {version}, and tuck knows {} to {}",
        OPSETS.start(),
        OPSETS.end()
    );
    Err(Diagnostic::error("opset", message)
        .help("export it for one of those, or use `onnx.version_converter`"))
}

fn within(error: Diagnostic, place: &str, name: &Name) -> Diagnostic {
    Diagnostic { message: format!("in {place}: {error}"), ..error }
        .first_at(Site::Value(name.clone()), "here")
}

/// An op that the walk deals with itself, since it holds a graph or works on more than tensors.
#[derive(Clone, Copy)]
pub(crate) enum Construct {
    If,
    Loop,
    Scan,
    Map,
    OnSequence((OnSequence, bool)),
    /// It gives its input, whatever that is.
    Forward,
    GetElement,
    HasElement,
}

impl Construct {
    pub(crate) fn named(op: &str) -> Option<Self> {
        Some(match op {
            "If" => Self::If,
            "Loop" => Self::Loop,
            "Optional" => Self::Forward,
            "OptionalGetElement" => Self::GetElement,
            "OptionalHasElement" => Self::HasElement,
            "Scan" => Self::Scan,
            "SequenceMap" => Self::Map,
            _ => Self::OnSequence(containers::on_sequence(op)?),
        })
    }
}

struct Walk<'o, 'm> {
    builder: Builder<'o>,
    known: Known<'m>,
    /// By domain, name and overload.
    functions: FxHashMap<[&'m str; 3], &'m Function>,
    recipes: FxHashMap<(&'m str, &'m str), Option<Recipe<'o>>>,
    /// By address, since the body of a loop or a function is walked many times and has its weights
    /// only once.
    initializers: FxHashMap<*const proto::Tensor, Bound>,
    unsupported: Unsupported<'m>,
    expansions: Vec<Expansion>,
    /// The branches that run whether or not they are taken.
    branches: Vec<Branch>,
    /// What is returned, unless it is the model's own outputs.
    wanted: Option<Wanted<'m>>,
    inner_values: Vec<InnerValue<'m>>,
    /// The options that would return the last values before what has been refused.
    cut: Option<String>,
    errors: Vec<Diagnostic>,
    nodes: usize,
}

impl<'o, 'm> Walk<'o, 'm> {
    fn main(
        &mut self,
        model: &'m Model,
        bindings: &Bindings,
        interface: &'m Interface,
    ) -> Checked<Vec<(Name, Value)>> {
        let graph = &model.graph;
        // Files named no opset before IR version 3.
        let implied = (1..3).contains(&model.ir_version).then_some(1);
        let mut frame = Frame {
            opset: opset(&model.opsets, implied)?,
            demand: self.wanted.as_ref().map(|wanted| wanted.of_main(graph)),
            ..Frame::default()
        };
        graph.defined().for_each(|name| self.builder.names().reserve(&name.into()));
        self.bind_inputs(graph, bindings, interface, &mut frame)?;
        self.graph(graph, &mut frame)?;
        self.outputs(graph, interface, &frame)
    }

    fn report(&mut self, error: Diagnostic) {
        if self.errors.len() < MAX_ERRORS && !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// The values, unless one can't be had, in which case a reason has been reported.
    fn read(&mut self, bounds: &[Bound]) -> Option<Vec<Option<Value>>> {
        let read = |bound: &Bound| match bound {
            Bound::Value(value) => Some(Some(*value)),
            Bound::Absent => Some(None),
            Bound::Failed => None,
            Bound::Sequence(_) => {
                self.report(malformed("a sequence is read where a tensor is needed"));
                None
            }
            Bound::Unavailable(why) => {
                self.report(Diagnostic::clone(why));
                None
            }
        };
        bounds.iter().map(read).collect()
    }

    /// The name in tuck's graph of an ONNX value, or of a node that has none.
    fn name(&mut self, frame: &Frame, name: Option<&str>, node: &str) -> Name {
        match name {
            Some(name) if frame.depth == 0 => name.into(),
            _ => self
                .builder
                .names()
                .fresh(&format!("{}{}", frame.prefix, name.unwrap_or(node)).into()),
        }
    }

    /// Binds a graph's initializers and the results of its nodes.
    fn graph(&mut self, graph: &'m Graph, frame: &mut Frame<'_, 'm>) -> Checked<()> {
        let sparse = graph.sparse_initializers.iter().map(|sparse| (&sparse.values, Some(sparse)));
        for (tensor, sparse) in graph.initializers.iter().map(|tensor| (tensor, None)).chain(sparse)
        {
            if !frame.needs(&tensor.name) || frame.overridden.contains(&*tensor.name) {
                continue;
            }
            let address = std::ptr::from_ref(tensor);
            if !self.initializers.contains_key(&address) {
                let name = self.name(frame, Some(&tensor.name), "");
                let stored = match sparse {
                    Some(sparse) => self.known.store_sparse(&mut self.builder, &name, sparse),
                    None => self.known.store(&mut self.builder, &name, tensor),
                };
                let refused = |error| {
                    Bound::Unavailable(
                        within(error, &format!("the initializer `{name}`"), &name).into(),
                    )
                };
                self.initializers.insert(address, stored.map_or_else(refused, Bound::Value));
            }
            frame.bind(&tensor.name, self.initializers[&address].clone())?;
        }
        self.nodes(&graph.nodes, frame)
    }

    fn recipe(&mut self, node: &'m Node) -> Option<Recipe<'o>> {
        let (library, domain) = (self.builder.oracle().library(), proto::domain(&node.domain));
        *self
            .recipes
            .entry((domain, &node.op))
            .or_insert_with(|| Recipe::find(library, domain, &node.op))
    }

    fn nodes(&mut self, nodes: &'m [Node], frame: &mut Frame<'_, 'm>) -> Checked<()> {
        // Nested functions and loops can stand for exponentially many nodes.
        self.nodes += nodes.len().max(1);
        let size = Limit::OPS
            .check(self.nodes, "the model")
            .and(Limit::CALL_DEPTH.check(frame.depth, "the model"));
        size.map_err(|error| {
            error.help("check that no function calls itself, and that loops are short")
        })?;
        frame.values.reserve(nodes.len());
        for node in order::sorted(nodes, |node| self.recipe(node).is_some_and(Recipe::has_effects))?
        {
            if frame.demand.as_ref().is_some_and(|demand| !demand.has_node(node)) {
                continue;
            }
            let results = self.node(node, frame)?;
            for (index, name) in node.results() {
                let bound = results.get(index).cloned().unwrap_or(Bound::Failed);
                self.note_inner(frame, name, &bound);
                frame.bind(name, bound)?;
            }
        }
        Ok(())
    }

    /// What each of a node's outputs stands for. There are none if it has failed.
    fn node(&mut self, node: &'m Node, frame: &Frame<'_, 'm>) -> Checked<Vec<Bound>> {
        let inputs = node.inputs.iter().map(|name| frame.get(name)).collect::<Checked<Vec<_>>>()?;
        let domain = proto::domain(&node.domain);
        // `Identity` takes sequences and optionals too.
        let is_forwarded = (domain, &*node.op) == ("", "Identity")
            && matches!(inputs[..], [Bound::Sequence(_) | Bound::Absent] if !node.inputs[0].is_empty());
        if let Some(recipe) = self.recipe(node).filter(|_| !is_forwarded) {
            let inputs = self.read(&inputs).filter(|_| self.errors.len() < MAX_ERRORS);
            return Ok(
                inputs.map_or(Vec::new(), |inputs| self.convert(node, recipe, &inputs, frame))
            );
        }
        let first = node.results().next().map_or(node.op.as_str(), |(_, name)| name);
        let place: Name = format!("{}{first}", frame.prefix).into();
        let construct =
            if is_forwarded { Some(Construct::Forward) } else { Construct::named(&node.op) };
        if let Some(&function) = self.functions.get(&[domain, &*node.op, &*node.overload]) {
            let (prefix, start) = (format!("{place}/"), self.builder.graph().nodes.len());
            let inner = Frame {
                attributes: frame.attributes_of(node),
                prefix: prefix.clone(),
                opset: opset(&function.opsets, frame.opset)?,
                depth: frame.depth + 1,
                ..Frame::default()
            };
            let results = self.function(function, inputs, inner)?;
            let results = self.rename(node, results, frame)?;
            let nodes = self.builder.graph().nodes.raw[start..]
                .iter()
                .map(|node| node.name.clone())
                .collect();
            self.expansions.push(Expansion {
                function: node.op.as_str().into(),
                prefix,
                depth: frame.depth,
                nodes,
            });
            Ok(results)
        } else if let Some(construct) = construct.filter(|_| domain.is_empty()) {
            let holder = Holder { frame, attributes: frame.attributes_of(node), place: &place };
            match self.construct(node, construct, holder, &inputs) {
                Ok(results) => return self.rename(node, results, frame),
                Err(Stop::Fatal(error)) => return Err(error),
                Err(Stop::Refused(error)) => self.report(within(error, &node.describe(), &place)),
                Err(Stop::Failed) => {}
            }
            Ok(Vec::new())
        } else {
            self.unsupported.add(node, place);
            Ok(Vec::new())
        }
    }

    fn construct(
        &mut self,
        node: &Node,
        construct: Construct,
        holder: Holder<'_, 'm>,
        inputs: &[Bound],
    ) -> Result<Vec<Bound>, Stop> {
        schema::check(node, &holder.attributes, holder.frame.opset)?;
        let first = inputs.first().cloned().unwrap_or(Bound::Absent);
        match construct {
            Construct::If => self.branch(node, &holder, &first),
            Construct::Loop => self.repeat(&holder, inputs),
            Construct::Scan => self.scan(&holder, inputs),
            Construct::Map => self.map(&holder, inputs),
            Construct::OnSequence(op) => Ok(vec![self.apply(node, holder, op, inputs)?]),
            Construct::GetElement if matches!(first, Bound::Absent) => {
                Err(malformed("its optional is empty").into())
            }
            Construct::Forward | Construct::GetElement => Ok(vec![first]),
            Construct::HasElement => Ok(vec![self.has_element(&holder, &first)?]),
        }
    }

    fn function(
        &mut self,
        function: &'m Function,
        inputs: Vec<Bound>,
        mut frame: Frame<'_, 'm>,
    ) -> Checked<Vec<Bound>> {
        if inputs.len() > function.inputs.len() {
            return Err(malformed(format!(
                "the function `{}` is called with too many inputs",
                function.name
            )));
        }
        let declared = || {
            function.attributes.iter().chain(function.defaults.iter().map(|default| &default.name))
        };
        if let Some((name, _)) =
            frame.attributes.iter().find(|given| declared().all(|own| own != given.0))
        {
            return Err(malformed(format!(
                "the function `{}` is given `{name}`, but has no such attribute",
                function.name
            )));
        }
        frame
            .attributes
            .extend(function.defaults.iter().map(|default| (default.name.as_str(), default)));
        for (name, bound) in
            function.inputs.iter().zip(inputs.into_iter().chain(std::iter::repeat(Bound::Absent)))
        {
            frame.bind(name, bound)?;
        }
        self.nodes(&function.nodes, &mut frame)?;
        function.outputs.iter().map(|name| frame.get(name)).collect()
    }

    /// Gives the results of a function or a construct the names that their node has for them.
    fn rename(
        &mut self,
        node: &Node,
        mut results: Vec<Bound>,
        frame: &Frame,
    ) -> Checked<Vec<Bound>> {
        for (index, name) in node.results() {
            let missing =
                || malformed(format!("{} has more outputs than its body", node.describe()));
            if let Bound::Value(value) = results.get_mut(index).ok_or_else(missing)? {
                let name = self.name(frame, Some(name), "");
                *value = self
                    .builder
                    .define(&name, Origin::default(), |to| to.call("identity", &[*value], []))?;
            }
        }
        Ok(results)
    }

    /// Refuses a node that moves the code of a function that the model doesn't have.
    fn check_move(&self, value: Value) -> Checked<()> {
        let moved = CodeMove::of(self.builder.oracle(), self.builder.graph(), value)?;
        let Some(CodeMove { function, .. }) = moved else { return Ok(()) };
        let known: BTreeSet<&str> = self.functions.keys().map(|key| key[1]).collect();
        if known.contains(&*function) {
            return Ok(());
        }
        let message = format!("the model has no local function called `{function}`");
        Err(Diagnostic::error("unknown-graph", message).help(did_you_mean(&function, known)))
    }

    /// Converts a node once for each of its outputs, or once for its side effect if it has none.
    fn convert(
        &mut self,
        node: &'m Node,
        recipe: Recipe<'o>,
        inputs: &[Option<Value>],
        frame: &Frame<'_, 'm>,
    ) -> Vec<Bound> {
        let (mut results, mut together) = (Vec::with_capacity(node.outputs.len()), Vec::new());
        for result in 0..node.outputs.len().max(1) {
            let output =
                node.outputs.get(result).map(String::as_str).filter(|name| !name.is_empty());
            if output.is_none() && result > 0 {
                results.push(Bound::Absent);
                continue;
            }
            let name = self.name(frame, output, &node.op);
            let made = self.builder.define(&name, Origin::default(), |builder| {
                if let Some(&value) = together.get(result) {
                    return builder.call("identity", &[value], []);
                }
                let attributes = frame.attributes_of(node);
                schema::check(node, &attributes, frame.opset)?;
                let source =
                    Source { node, name: &name, result, opset: frame.opset.unwrap_or_default() };
                let (value, all) =
                    Call::new(builder, &mut self.known, source, inputs, attributes).run(recipe)?;
                together = all;
                Ok(value)
            });
            if let Ok(value) = made {
                self.known.note_readings(self.builder.graph(), &node.op, inputs, value);
            }
            let made = made.and_then(|value| self.check_move(value).map(|()| value));
            results.push(match made.map_err(|error| within(error, &node.describe(), &name)) {
                Ok(value) => Bound::Value(value),
                Err(error) if result > 0 => Bound::Unavailable(error.into()),
                Err(error) => {
                    self.report(error);
                    return Vec::new();
                }
            });
        }
        results
    }
}
