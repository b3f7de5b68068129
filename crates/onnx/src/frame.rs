//! What the names of a graph stand for.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Value};
use tuck_ops::Checked;

use crate::call::Attributes;
use crate::demand::Demand;
use crate::malformed;
use crate::proto::{self, Node};

/// What an ONNX name stands for.
#[derive(Clone)]
pub(crate) enum Bound {
    Value(Value),
    Sequence(Rc<[Value]>),
    /// An input or output that is left out, or an optional that holds nothing.
    Absent,
    /// Its definition has been refused already.
    Failed,
    /// It can't be had, which matters only if something reads it.
    Unavailable(Rc<Diagnostic>),
}

/// The names of one graph, branch or call of a function.
#[derive(Default)]
pub(crate) struct Frame<'f, 'm> {
    pub values: FxHashMap<&'m str, Bound>,
    /// The frame whose names a branch can read as well.
    pub outer: Option<&'f Frame<'f, 'm>>,
    /// The attributes of the function's call.
    pub attributes: Attributes<'m>,
    /// What the names of its values start with. The main graph's are kept as they are.
    pub prefix: String,
    /// The version of ONNX's own ops, if any is imported.
    pub opset: Option<i64>,
    pub depth: usize,
    /// The part of the graph to import, unless that is all of it.
    pub demand: Option<Demand<'m>>,
    /// The inputs that the caller gives, whose initializers are passed over.
    pub overridden: FxHashSet<&'m str>,
}

impl<'m> Frame<'_, 'm> {
    pub(crate) fn needs(&self, name: &str) -> bool {
        self.demand.as_ref().is_none_or(|demand| demand.has_name(name))
    }

    pub(crate) fn get(&self, name: &str) -> Checked<Bound> {
        let found = std::iter::successors(Some(self), |frame| frame.outer)
            .find_map(|frame| frame.values.get(name));
        found.cloned().or(name.is_empty().then_some(Bound::Absent)).ok_or_else(|| {
            malformed(format!("`{name}` is read, but nothing defines it"))
                .at_value(&name.into(), "undefined")
        })
    }

    pub(crate) fn bind(&mut self, name: &'m str, bound: Bound) -> Checked<()> {
        match self.values.insert(name, bound) {
            Some(_) => Err(malformed(format!("`{name}` is defined twice"))
                .at_value(&name.into(), "defined here")),
            None if name.is_empty() => Err(malformed("an input or an initializer has no name")),
            None => Ok(()),
        }
    }

    /// A node's attributes, with references to the function's own filled in, or dropped if it has
    /// none.
    pub(crate) fn attributes_of(&self, node: &'m Node) -> Attributes<'m> {
        let resolve = |attribute: &'m proto::Attribute| match attribute.reference.as_str() {
            "" => Some((attribute.name.as_str(), attribute)),
            outer => self
                .attributes
                .iter()
                .find(|own| own.0 == outer)
                .map(|own| (attribute.name.as_str(), own.1)),
        };
        node.attributes.iter().filter_map(resolve).collect()
    }
}
