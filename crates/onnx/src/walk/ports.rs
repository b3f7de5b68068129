//! The main graph's inputs and outputs, as the model declares them and the caller changes them.

use rustc_hash::FxHashSet;
use tuck_config::Returned;
use tuck_ir::{Diagnostic, Name, Site, Type, Value, listed};
use tuck_ops::{Checked, FixedInput, FixedValue, Interface, return_options, unknown_value};

use super::Walk;
use crate::demand::with_nested;
use crate::dependence::NOT_STATIC;
use crate::frame::{Bound, Frame};
use crate::proto::{Graph, Node, ValueInfo};
use crate::{Bindings, inputs, malformed, order};

/// The most names that advice to use `--return` gives.
const MOST_ADVISED: usize = 8;

/// The refusals of something that tuck can't do, as opposed to a mistake in a model or an option.
const LIMITATIONS: [&str; 5] =
    ["unsupported-op", NOT_STATIC, "onnx-type", "output-type", "too-large"];

/// A value within a branch, a loop or a function, which has a name that is to be returned.
pub(super) struct InnerValue<'m> {
    /// The name under `--return`.
    pub wanted: &'m str,
    /// The name that tells it from its namesakes, such as those in other steps of a loop.
    pub path: String,
    pub bound: Bound,
    /// Whether it lies in a branch that data decides on.
    pub is_conditional: bool,
}

impl<'m> Walk<'_, 'm> {
    /// Binds the inputs that are needed, but for those that keep their initializers.
    pub(super) fn bind_inputs(
        &mut self,
        graph: &'m Graph,
        bindings: &Bindings,
        interface: &Interface,
        frame: &mut Frame<'_, 'm>,
    ) -> Checked<()> {
        let names: Vec<_> = graph.inputs.iter().map(|input| input.name.as_str()).collect();
        interface.check_fixed(&names, |name| graph.defined().any(|own| own == name))?;

        let mut actual = bindings.types.clone();
        for (name, tensor) in &bindings.initializers {
            actual.insert(name.clone(), tensor.ty().clone());
        }
        for input in &graph.inputs {
            let fixed = interface.fixed.get(input.name.as_str());
            let ty = fixed.and_then(|fixed| fixed_type(graph, input, fixed));
            actual.extend(ty.map(|ty| (input.name.as_str().into(), ty)));
        }
        let filled: FxHashSet<_> = graph.filled().collect();
        let is_given = |name: &str| actual.contains_key(name) || interface.fixed.contains_key(name);
        let open: Vec<_> = graph
            .inputs
            .iter()
            .filter(|input| is_given(&input.name) || !filled.contains(&*input.name))
            .collect();
        // An input that nothing needs is dropped, but its dimensions may still be given sizes.
        let needed: Vec<_> =
            open.iter().copied().filter(|input| frame.needs(&input.name)).collect();
        self.errors.extend(inputs::unknown_dims(&open, &bindings.dims));
        let types = inputs::types(&needed, &bindings.dims, &actual, &mut self.errors);

        for (input, ty) in needed.into_iter().zip(types) {
            let name: Name = input.name.as_str().into();
            let value = match (ty, interface.fixed.get(&name), bindings.initializers.get(&name)) {
                (None, ..) => None,
                (Some(ty), Some(fixed), _) => {
                    let constant = fixed.define(&mut self.builder, &name, &ty);
                    constant.map_err(|error| self.errors.push(error)).ok()
                }
                (Some(_), None, Some(tensor)) => {
                    Some(self.known.store_given(&mut self.builder, &name, tensor))
                }
                (Some(ty), None, None) => Some(self.builder.parameter(&name, ty, false)),
            };
            frame.bind(&input.name, value.map_or(Bound::Failed, Bound::Value))?;
            frame.overridden.insert(&input.name);
        }
        Ok(())
    }

    /// Notes a value that is not the main graph's, if it is to be returned.
    pub(super) fn note_inner(&mut self, frame: &Frame, name: &str, bound: &Bound) {
        let Some(wanted) = self.wanted.as_ref().filter(|_| frame.depth > 0) else { return };
        for &wanted in &wanted.inner {
            if wanted == name || wanted.strip_prefix(&frame.prefix) == Some(name) {
                self.inner_values.push(InnerValue {
                    wanted,
                    path: format!("{}{name}", frame.prefix),
                    bound: bound.clone(),
                    is_conditional: false,
                });
            }
        }
    }

    /// The outputs, without those that have been refused.
    pub(super) fn outputs(
        &mut self,
        graph: &'m Graph,
        interface: &'m Interface,
        frame: &Frame<'_, 'm>,
    ) -> Checked<Vec<(Name, Value)>> {
        let mut bounds = Vec::new();
        if interface.returned.is_empty() {
            let mut seen = FxHashSet::default();
            for output in graph.outputs.iter().filter(|output| seen.insert(&output.name)) {
                bounds.push((output.name.as_str(), frame.get(&output.name)?));
            }
        }
        for returned in &interface.returned {
            let own = frame.values.get(&*returned.name).cloned();
            let bound = own.map_or_else(|| self.inner_value(graph, returned), Ok);
            bounds.push((&*returned.name, bound.unwrap_or_else(|e| Bound::Unavailable(e.into()))));
        }
        if bounds.is_empty() {
            return Err(malformed("the model has no outputs"));
        }
        let mut outputs = Vec::new();
        for (name, bound) in bounds {
            let declared = graph.outputs.iter().find(|output| output.name == name);
            let name: Name = name.into();
            outputs.extend(self.output(&name, declared, bound).map(|value| (name, value)));
        }
        self.advise_cut(graph, frame, &outputs);
        Ok(outputs)
    }

    /// An output's value, or nothing once the reason has been reported.
    fn output(&mut self, name: &Name, declared: Option<&ValueInfo>, bound: Bound) -> Option<Value> {
        let refusal = |what: String, help: &str| {
            Diagnostic::error("output-type", format!("the output `{name}` is {what}"))
                .at_value(name, "this output")
                .help(help)
        };
        if matches!(bound, Bound::Sequence(_) | Bound::Absent) {
            self.report(refusal("not a tensor".into(), "export the model with tensor outputs"));
            return None;
        }
        let value = self.read(&[bound])?[0]?;
        // Exporters often declare the shape that they traced, so the computed one wins.
        let ty = &self.builder[value].ty;
        if let Some(Err(other)) = declared.map(|info| inputs::check_dtype(info, ty.dtype)) {
            let what = format!("{ty}, but the model declares {other}");
            self.report(refusal(what, "correct the declaration"));
            return None;
        }
        Some(value)
    }

    /// The one value within a branch, a loop or a function that has this name.
    fn inner_value(&self, graph: &Graph, returned: &Returned) -> Checked<Bound> {
        let name = &returned.name;
        let refusal = |why: &str, help: String| {
            let message = format!("`{name}` can't be returned, since {why}");
            let site = returned.site.clone().unwrap_or_else(|| Site::Value(name.clone()));
            Diagnostic::error("output-type", message).at(site, "here").help(help)
        };
        let found: Vec<_> =
            self.inner_values.iter().filter(|inner| *inner.wanted == **name).collect();
        let in_file = || with_nested(&graph.nodes).flat_map(Node::results).map(|(_, name)| name);
        let is_sound = self.errors.is_empty() && self.unsupported.refusal().is_none();
        match found[..] {
            [only] if !only.is_conditional => Ok(only.bound.clone()),
            _ if found.iter().any(|inner| inner.is_conditional) => Err(refusal(
                "only some runs take its branch",
                "return a result of the `If`, or use `--fix` on what decides it".into(),
            )),
            [_, _, ..] => {
                let paths = listed(found.iter().take(MOST_ADVISED).map(|inner| &inner.path));
                Err(refusal("several values have that name", format!("name one, such as {paths}")))
            }
            _ if !in_file().any(|own| own == &**name) => {
                Err(unknown_value(returned, in_file().chain(graph.defined())))
            }
            _ if is_sound => Err(refusal(
                "its branch is not taken, or its loop has no steps",
                "return another value".into(),
            )),
            _ => Ok(Bound::Failed),
        }
    }

    /// Works out which values could be returned in place of what tuck has refused: the outputs that
    /// it could import, and what the refused nodes read.
    fn advise_cut(&mut self, graph: &'m Graph, frame: &Frame<'_, 'm>, outputs: &[(Name, Value)]) {
        let has_failed = |node: &&Node| {
            node.results().any(|(_, name)| matches!(frame.values.get(name), Some(Bound::Failed)))
        };
        let mut names: Vec<&str> = outputs.iter().map(|(name, _)| &**name).collect();
        for name in graph.nodes.iter().filter(has_failed).flat_map(order::reads) {
            let Some(&Bound::Value(value)) = frame.values.get(name) else { continue };
            let node = &self.builder[value];
            // Weights, shapes and conditions are of no use to a caller.
            let is_computed = !node.op.is_source() && node.ty.elements() > 1;
            let is_useful = is_computed && self.known.dependence(&self.builder, value).on_input;
            if is_useful && names.len() < MOST_ADVISED && !names.contains(&name) {
                names.push(name);
            }
        }
        names.truncate(MOST_ADVISED);
        self.cut = (!names.is_empty()).then(|| return_options(names));
    }
}

/// Adds the options that would cut the model short to the first refusal that they get round.
pub(super) fn add_advice(errors: &mut [Diagnostic], options: &str) {
    // Without its sizes, much of a model fails for no fault of its own.
    if errors.iter().any(|error| error.code == "unbound-dim") {
        return;
    }
    let refusal = errors.iter_mut().find(|error| LIMITATIONS.contains(&error.code));
    if let Some(help) = refusal.and_then(|error| error.help.as_mut()) {
        *help += &format!("; or compile the part before it, with `{options}`");
    }
}

/// The type of a fixed input, where its declaration alone doesn't give it.
fn fixed_type(graph: &Graph, input: &ValueInfo, fixed: &FixedInput) -> Option<Type> {
    if let FixedValue::Tensor(tensor) = &fixed.value {
        return Some(tensor.ty().clone());
    }
    if input.dims().is_some() {
        return None;
    }
    let initializer = graph.initializers.iter().find(|tensor| tensor.name == input.name);
    match initializer {
        Some(tensor) => tensor.ty().ok(),
        None => Some(Type::new(crate::stored::dtype(input.tensor()?.dtype.into()).ok()?, [])),
    }
}
