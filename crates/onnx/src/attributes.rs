//! The attributes of a node, once those that refer to a function's own are resolved.

use tuck_ir::Attr;
use tuck_ops::Checked;

use crate::errors::malformed;
use crate::proto::{self, Node};

/// An attribute under the name that its node has for it. Within a function, the value may come from
/// the call, where it has another name.
#[derive(Clone, Copy)]
pub(crate) struct NamedAttribute<'m> {
    pub name: &'m str,
    pub value: &'m proto::Attribute,
}

/// A node's attributes, in the file's order.
#[derive(Clone, Default)]
pub(crate) struct Attributes<'m> {
    list: Vec<NamedAttribute<'m>>,
}

impl<'m> Attributes<'m> {
    /// The attributes of a node that lies in a function, whose call has the attributes `of_call`. A
    /// reference to one that the call lacks is dropped.
    pub(crate) fn of(node: &'m Node, of_call: &Self) -> Self {
        let resolve = |attribute: &'m proto::Attribute| {
            let value = match attribute.reference.as_str() {
                "" => attribute,
                reference => of_call.get(reference)?,
            };
            Some(NamedAttribute { name: &attribute.name, value })
        };
        Self { list: node.attributes.iter().filter_map(resolve).collect() }
    }

    /// Adds a function's defaults. [`Attributes::get`] finds one only if the call doesn't give it.
    pub(crate) fn add_defaults(&mut self, defaults: &'m [proto::Attribute]) {
        let named = defaults.iter().map(|value| NamedAttribute { name: &value.name, value });
        self.list.extend(named);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = NamedAttribute<'m>> {
        self.list.iter().copied()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'m proto::Attribute> {
        let attribute = self.list.iter().find(|attribute| attribute.name == name)?;
        Some(attribute.value)
    }

    /// Removes an attribute, and gives its value.
    pub(crate) fn take(&mut self, name: &str) -> Option<&'m proto::Attribute> {
        let position = self.list.iter().position(|attribute| attribute.name == name)?;
        Some(self.list.remove(position).value)
    }

    pub(crate) fn remove_all(&mut self, names: &[&str]) {
        self.list.retain(|attribute| !names.contains(&attribute.name));
    }
}

impl proto::Attribute {
    /// The value of the attribute called `name`. `expected` says in words what `convert` accepts.
    pub(crate) fn read<T>(
        &self,
        name: &str,
        expected: &str,
        convert: impl Fn(&Attr) -> Option<T>,
    ) -> Checked<T> {
        let value = self.to_attr().as_ref().and_then(convert);
        value.ok_or_else(|| malformed(format!("the attribute `{name}` is not {expected}")))
    }
}
