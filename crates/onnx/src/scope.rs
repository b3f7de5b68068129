//! What the names of an ONNX graph stand for.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Name, Value};
use tuck_ops::Checked;

use crate::annotations::{ANNOTATIONS, Annotations};
use crate::attributes::Attributes;
use crate::demand::NeededPart;
use crate::errors::malformed;
use crate::proto::Node;

/// What an ONNX name stands for.
#[derive(Clone)]
pub(crate) enum OnnxValue {
    Tensor(Value),
    Sequence(Rc<[Value]>),
    /// An input or output that is left out, or an optional that holds nothing.
    Absent,
    /// Its definition was refused, and the reason has been reported.
    Failed,
    /// It can't be imported for this reason, which is reported only if something reads it.
    Unavailable(Rc<Diagnostic>),
}

impl OnnxValue {
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self, Self::Failed)
    }
}

/// The names of the main graph, of a branch, of one step of a loop, or of one call of a function.
#[derive(Default)]
pub(crate) struct GraphScope<'s, 'm> {
    pub values: FxHashMap<&'m str, OnnxValue>,
    /// The scope round a branch or a loop's body, whose names that can read as well.
    pub outer: Option<&'s GraphScope<'s, 'm>>,
    /// The attributes of the call, within a function.
    pub call_attributes: Attributes<'m>,
    /// What the names of its values start with in tuck's graph. The main graph has no prefix.
    pub prefix: String,
    /// What they start with in older checkpoints, which don't label branches. There is none within
    /// a branch that the caller may decide on, since such a checkpoint may be of the other.
    pub former_prefix: Option<String>,
    /// The version of ONNX's own operators, if the model imports any.
    pub opset: Option<i64>,
    /// How many calls, branches and loops it lies in.
    pub depth: usize,
    /// The part of the graph to import, unless that is all of it.
    pub demand: Option<NeededPart<'m>>,
    /// The inputs that the caller gives. Their initializers are passed over.
    pub overridden: FxHashSet<&'m str>,
}

impl<'m> GraphScope<'_, 'm> {
    pub(crate) fn is_main(&self) -> bool {
        self.depth == 0
    }

    /// The [`former_prefix`](Self::former_prefix) of a graph or a call that `node` holds.
    pub(crate) fn former_prefix_within(&self, node: &Node, label: &str) -> Option<String> {
        Some(format!("{}{}/{label}", self.former_prefix.as_ref()?, node.stem()))
    }

    /// What the values within a node of this scope are named after.
    pub(crate) fn path(&self, node: &Node) -> Name {
        format!("{}{}", self.prefix, node.stem()).into()
    }

    pub(crate) fn needs_name(&self, name: &str) -> bool {
        self.demand.as_ref().is_none_or(|demand| demand.has_name(name))
    }

    pub(crate) fn needs_node(&self, node: &Node) -> bool {
        self.demand.as_ref().is_none_or(|demand| demand.has_node(node))
    }

    /// What a name stands for, here or in a scope round this one.
    pub(crate) fn get(&self, name: &str) -> Checked<OnnxValue> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.outer);
        match scopes.find_map(|scope| scope.values.get(name)) {
            Some(value) => Ok(value.clone()),
            None if name.is_empty() => Ok(OnnxValue::Absent),
            None => {
                let error = malformed(format!("`{name}` is read, but nothing defines it"));
                Err(error.at_value(&name.into(), "undefined"))
            }
        }
    }

    pub(crate) fn define(&mut self, name: &'m str, value: OnnxValue) -> Checked<()> {
        if name.is_empty() {
            return Err(malformed("an input or an initializer has no name"));
        }
        if self.values.insert(name, value).is_some() {
            let error = malformed(format!("`{name}` is defined twice"));
            return Err(error.at_value(&name.into(), "defined here"));
        }
        Ok(())
    }

    /// The attributes that a node in this scope has for its operator.
    pub(crate) fn attributes_of(&self, node: &'m Node) -> Attributes<'m> {
        let mut attributes = Attributes::of(node, &self.call_attributes);
        attributes.remove_all(&ANNOTATIONS);
        attributes
    }

    /// Where and when a node in this scope asks to run.
    pub(crate) fn annotations_of(&self, node: &'m Node) -> Checked<Annotations> {
        Annotations::of(&Attributes::of(node, &self.call_attributes))
    }
}
